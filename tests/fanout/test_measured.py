"""The model against a real control plane's recordings, and against KEP-752."""

import csv
import json
import re

import numpy as np
import pytest

from gangsched import fanout
from tests.support.samples import sample


def pods(rows, members, **options):
    """One watcher's traffic when one service's pods change; rows are (time, node, kind)."""
    changes = fanout.Changes(*zip(*rows, strict=True), service=0)
    return fanout.count([fanout.Service(members, [0])], changes, nodes=25_000, **options)


def since(result, time):
    late = result.times >= time
    return result.over_time.events[late].sum(), result.over_time.bytes[late].sum()


def test_packing_equals_every_recorded_sync():
    syncs = [json.loads(line) for line in sample("kubernetes/packing_trace.jsonl").read_text().splitlines()]
    assert len(syncs) == 40
    for sync in syncs:
        rows, size = [], 100 * len(sync["fill"])
        for i, (fill, removed, changed) in enumerate(
            zip(sync["fill"], sync["removed"], sync["changed"], strict=True)
        ):
            nodes = range(100 * i, 100 * i + 100)
            rows += [(0, node, "leave") for node in nodes[fill:]]
            rows += [(1, node, "leave") for node in nodes[:removed]]
            rows += [(1, node, "unready") for node in nodes[removed : removed + changed]]
        rows += [(1, size + i, "join") for i in range(sync["added"])]
        result = pods(sorted(rows), range(size), terminating=False)
        assert sorted(result.slices[0], reverse=True) == sync["fill_after"], sync
        assert since(result, 1)[0] == sync["writes"], sync


# What the recording's variants did to the summed length of names. Its zones are not modelled.
NAME_BYTES = {"namespace+10": 67, "pod+10": 67, "node+10": 67, "ip-2": 55, "pod+40": 97}
KINDS = {
    "add_one": "join",
    "handwritten_add_one": "join",
    "remove_one": "leave",
    "graceful_delete_start": "leave",
    "not_ready": "unready",
    "ready_again": "ready",
}


def in_fullest_hundred(alive):
    """The recording doesn't name the pod that was hit, but it was always in a nearly full slice."""
    hundreds = np.array(alive) // 100
    return alive[np.searchsorted(hundreds, np.bincount(hundreds).argmax())]


def recorded_actions(kind, encoding):
    """Single actions, each with the stream since its service was made."""
    with sample("kubernetes/fanout.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["kind"], row["encoding"]) == (kind, encoding)]
    alive, stream, start = [], [], 0
    for i, row in enumerate(rows):
        action, variant = re.fullmatch(r"(\w+)(?:\[(.*)\])?", row["action"]).groups()
        n, events, size = int(row["n"]), int(row["events"]), int(row["bytes"])
        if action in ("service_created", "handwritten_create"):
            start, alive, stream = 0, list(range(n)), [(i, node, "join") for node in range(n)]
        elif action in KINDS:
            if variant:
                start, alive, stream = n, list(range(n)), []
            assert len(alive) == n
            if KINDS[action] == "join":
                alive.append(alive[-1] + 1)
            node = alive[-1] if KINDS[action] == "join" else in_fullest_hundred(alive)
            if KINDS[action] == "leave":
                alive.remove(node)
            if KINDS[action] == "ready":
                node = stream[-1][1]
            stream = [*stream, (i, node, KINDS[action])]
            if action == "graceful_delete_start":  # The next row is the other half of the leave.
                events, size = events + int(rows[i + 1]["events"]), size + int(rows[i + 1]["bytes"])
        else:
            continue
        yield action, variant, range(start), stream, events, size


@pytest.mark.parametrize("encoding", ["protobuf", "json"])
@pytest.mark.parametrize(("kind", "rows", "unusual"), [("endpoints", 64, 4), ("endpointslices", 60, 3)])
def test_bytes_are_within_3_percent_of_the_recorded_single_actions(kind, encoding, rows, unusual):
    errors, other_counts = [], 0
    for action, variant, members, stream, events, size in recorded_actions(kind, encoding):
        if variant == "zone10":
            continue
        by_hand = action.startswith("handwritten")
        sizes = fanout.Sizes.measured(
            encoding,
            name_bytes=NAME_BYTES.get(variant, 57),
            managed_fields=variant != "no_managed_fields" and not by_hand,
        )
        mode = "slices" if kind == "endpointslices" else "endpoints" if by_hand else "endpoints_truncated"
        counted_events, counted_bytes = since(pods(stream, members, mode=mode, sizes=sizes), stream[-1][0])
        if counted_events == events:
            errors.append(abs(counted_bytes / size - 1))
        else:
            other_counts += 1
    assert (len(errors) + other_counts, other_counts) == (rows, unusual)
    assert max(errors) <= 0.03


def test_a_longer_service_name_counts_as_often_as_the_recorded_events_hold_it():
    lines = sample("kubernetes/sample_events.jsonl").read_text().splitlines()
    copies = [json.dumps(json.loads(line)["object"]["metadata"]).count("node-exporter") for line in lines[:2]]
    for encoding in ("protobuf", "json"):
        usual = fanout.Sizes.measured(encoding)
        longer = fanout.Sizes.measured(encoding, service_bytes=len("node-exporter") + 1)
        assert [longer.endpoints_base - usual.endpoints_base, longer.slice_base - usual.slice_base] == copies


def test_a_batch_period_of_a_second_makes_10_writes_of_200_changes():
    rows = [(i / 20, 250 + i, "join") for i in range(200)]
    assert pods(rows, range(250), mode="endpoints").events == 200
    assert pods(rows, range(250), mode="endpoints", batch_seconds=1).events == 10


@pytest.mark.parametrize(
    ("mode", "creation_events", "update", "rolling"),
    [("endpoints", 5000, 10e9, 200e12), ("slices", 1_000_000, 50e6, 1e12)],
)
def test_kep_752s_figures_come_from_its_parameters(mode, creation_events, update, rolling):
    sizes = fanout.Sizes(endpoints_base=0, endpoints_each=100, slice_base=0, slice_each=100)
    every = np.arange(20_000)

    def count(members, changes):
        service = fanout.Service(members, range(5000))
        return fanout.count([service], changes, mode=mode, sizes=sizes, nodes=20_000)

    created = count((), fanout.Changes(0, every, "join", service=0))
    assert (created.events, created.bytes) == (creation_events, 10e9)
    assert count(every, fanout.Changes(0, 0, "unready")).bytes == update
    assert count(every, fanout.Changes(every, every, "unready")).bytes == rolling


@pytest.mark.parametrize(
    ("encoding", "name_bytes", "each"),
    [
        ("json", 97, (218, 290)),
        ("protobuf", 60, (123, 129)),
        ("protobuf", 61, (124, 131)),
        ("protobuf", 66, (129, 136)),
        ("protobuf", 67, (131, 137)),
    ],
)
def test_long_names_take_a_second_length_byte_in_protobuf(encoding, name_bytes, each):
    sizes = fanout.Sizes.measured(encoding, name_bytes=name_bytes)
    assert (sizes.endpoints_each, sizes.slice_each) == each


@pytest.mark.parametrize(
    ("nodes", "event", "count", "gains"),
    [
        (7500, "join", 1, [871, 846]),
        (7550, "join", 1, [124, 96]),
        (7500, "join", 100, [124, 96]),
        (7500, "unready", 1, [67, 51]),
        (7500, "leave", 1, [33, 25]),
    ],
)
def test_the_manuals_gains_from_slices(nodes, event, count, gains):
    costs = [fanout.node_change(nodes, event, count=count, sizes=sizes) for sizes in ("protobuf", "json")]
    assert [round(cost["endpoints"].bytes / cost["slices"].bytes) for cost in costs] == gains
