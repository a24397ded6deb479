import random

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from gangsched import fanout
from tests.fanout.model import FOR_WATCHES, Model, Refused
from tests.fanout.watches_model import Watching

SIZES = fanout.Sizes(endpoints_base=1009, endpoints_each=7, slice_base=10007, slice_each=11)
WORKLOADS = [{"app": "train"}, {"namespace": "ml", "app": "train"}, {"namespace": "ml"}]


def count(services, rows, options):
    columns = zip(*rows, strict=True) if rows else [()] * 4
    return fanout.count(services, fanout.Changes(*columns), **options)


def assert_same_traffic(traffic, ledger):
    for part in ("by_service", "by_node", "by_server", "over_time"):
        counts = getattr(traffic, part)
        keys = traffic.times.tolist() if part == "over_time" else range(len(counts.events))
        rows = zip(keys, counts.events.tolist(), counts.bytes.tolist(), strict=True)
        assert {key: [events, size] for key, events, size in rows if events or size} == ledger.parts[part]
        delivered = (traffic.delivered_events, traffic.delivered_bytes)
        total = delivered if part == "by_node" else (traffic.events, traffic.bytes)
        assert (counts.events.sum(), counts.bytes.sum()) == total
    assert (np.diff(traffic.times) > 0).all()


def assert_agrees(services, rows, options):
    result, model = count(services, rows, options), Model(services, **options).run(rows)
    assert_same_traffic(result, model.writes)
    assert_same_traffic(result.first_lists, model.lists)
    fills = [[len(c.slices[number]) for number in sorted(c.slices)] for c in model.controllers]
    assert [slices.tolist() for slices in result.slices] == fills
    if options.get("watches"):
        watching = Watching(**options).run(rows)
        assert_same_traffic(result.watches, watching.writes)
        assert_same_traffic(result.watches.lists, watching.lists)


node_sets = st.lists(st.booleans(), min_size=10, max_size=10).map(np.flatnonzero)
changes = st.tuples(
    st.sampled_from([0, 0, 0.5, 1, 3]),
    st.integers(0, 9),
    st.sampled_from(fanout.KINDS * 2 + FOR_WATCHES),
    st.integers(-3, 2),
)
either = {"relays": st.sampled_from([0, 0, 1, 4]), "page_size": st.sampled_from([None, 7, 500])}
watches = st.builds(
    fanout.Watch,
    st.sampled_from(["pods", "nodes", "leases", "events"]),
    node_sets,
    st.sampled_from(["all", "own_node", "namespace=ml", "app=train"]),
    encoding=st.sampled_from(["json", "protobuf"]),
    metadata_only=st.booleans(),
    **either,
) | st.builds(
    fanout.Watch,
    st.sampled_from(["secrets", "widgets.example.com"]),
    node_sets,
    object_bytes=st.sampled_from([100, 50_000]),
    writes_per_second=st.sampled_from([0, 0.5, 4]),
    relist_seconds=st.sampled_from([None, 0.5, 4]),
    **either,
)


class Stream(RuleBasedStateMachine):
    @initialize(
        services=st.lists(st.builds(fanout.Service, node_sets, node_sets), min_size=1, max_size=3),
        options=st.fixed_dictionaries(
            {
                "mode": st.sampled_from(["slices", "relay", "endpoints", "endpoints_truncated"]),
                "absent": st.sets(st.integers(0, 9)),
                "servers": st.integers(1, 3),
                "relays": st.integers(1, 4),
                "slice_size": st.integers(1, 4),
                "batch_seconds": st.sampled_from([0, 1, 2.5]),
                "terminating": st.booleans(),
                "interval_seconds": st.sampled_from([0.5, 2]),
                "watches": st.lists(watches, max_size=3),
            }
        ),
    )
    def begin(self, services, options):
        self.services, self.options = (
            services,
            {**options, "nodes": 10, "sizes": SIZES, "workloads": WORKLOADS},
        )
        self.rows, self.now = [], -2

    @rule(burst=st.lists(changes, min_size=1, max_size=5))
    def change(self, burst):
        for wait, node, kind, service in burst:
            self.now += wait
            rows = [*self.rows, (self.now, node, kind, min(max(service, -1), len(self.services) - 1))]
            try:
                Model(self.services, **self.options).run(rows)
            except Refused as refusal:
                with pytest.raises(ValueError, match=f"^change {refusal.args[0]}: "):
                    count(self.services, rows, self.options)
            else:
                self.rows = rows

    @invariant()
    def agrees_with_the_model(self):
        assert_agrees(self.services, self.rows, self.options)

    @invariant()
    def a_relay_delivers_the_same_and_adds_no_load(self):
        direct, relayed = (
            count(self.services, self.rows, {**self.options, "mode": mode}) for mode in ("slices", "relay")
        )
        lost = any(row[2] == "server_loss" for row in self.rows)  # Then relays list in place of their nodes.
        for a, b in [(direct, relayed), (direct.first_lists, relayed.first_lists)][: 2 - lost]:
            assert b.bytes <= a.bytes
            assert b.events <= a.events
            assert (b.by_service.bytes <= a.by_service.bytes).all()
            assert b.by_node.bytes.tolist() == a.by_node.bytes.tolist()
            if self.options["relays"] % self.options["servers"] == 0:  # Otherwise nodes change servers.
                assert (b.by_server.bytes <= a.by_server.bytes).all()


TestStream = Stream.TestCase
TestStream.settings = settings(max_examples=60, stateful_step_count=12)


@pytest.mark.parametrize(("batch_seconds", "slice_size"), [(0, 3), (2, 1), (5, 7), (2, 100)])
@pytest.mark.parametrize("mode", fanout.MODES)
def test_long_streams_over_many_words_of_slices(mode, batch_seconds, slice_size):
    rng = random.Random(slice_size)
    services = [fanout.Service(rng.sample(range(1300), n), rng.sample(range(1300), 40)) for n in (1020, 300)]
    options = {
        "nodes": 1300,
        "absent": (),
        "mode": mode,
        "sizes": SIZES,
        "servers": 5,
        "relays": 30,
        "slice_size": slice_size,
        "batch_seconds": batch_seconds,
        "terminating": True,
        "interval_seconds": 10,
        "watches": [
            fanout.Watch("nodes", range(60, 200)),
            fanout.Watch("pods", range(1200, 1300), relays=7),
            fanout.Watch("leases", range(1300), "own_node"),
        ]
        * (mode == "slices"),
        "workloads": WORKLOADS,
    }
    guide, rows, now = Model(services, **options), [], 0
    busy = sorted({*rng.sample(range(1300), 150), *services[0].watchers})
    while len(rows) < 600:
        change = (rng.choice(busy), rng.choice(fanout.KINDS), rng.choice([-1, -1, 0, 1]))
        if guide.possible(*change):
            now += rng.random() < 0.15
            guide.change(now, *change)
            rows.append((now, *change))
    assert_agrees(services, rows, options)
