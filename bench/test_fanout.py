"""A million changes to the pods of 10 services, each of which all 7,500 nodes watch."""

import random
from functools import cache

import numpy as np
import pytest

from bench.peers.watching import bytes_by_node
from gangsched import fanout

NODES, SERVICES, EVENTS, MOST_DOWN = 7500, 10, 1_000_000, 16
SIZES = fanout.Sizes.measured()
SHAPES = {
    "slices": {"base": SIZES.slice_base, "each": SIZES.slice_each, "limit": 100},
    "endpoints": {"base": SIZES.endpoints_base, "each": SIZES.endpoints_each, "limit": NODES},
}
STEPS = {"join": 1, "leave": -1, "unready": 0, "ready": 0}


@cache
def rows():
    """Random pods leave or turn unready, and come back in random order. Each row is one write."""
    rng, down, made = random.Random(0), [{} for _ in range(SERVICES)], []
    while len(made) < EVENTS:
        service, node = rng.randrange(SERVICES), rng.randrange(NODES)
        cures = down[service]
        if rng.randrange(MOST_DOWN) < len(cures):
            node = rng.choice(list(cures))
        if node in cures:
            kind = cures.pop(node)
        else:
            kind, cures[node] = rng.choice([("leave", "join"), ("unready", "ready")])
        made.append((node, kind, service))
    return made


@cache
def ours(mode):
    changes = fanout.Changes(np.arange(EVENTS) / 100, *zip(*rows(), strict=True))
    services = [fanout.Service(range(NODES), range(NODES))] * SERVICES
    return lambda: fanout.count(services, changes, mode=mode, terminating=False)


@pytest.mark.parametrize("mode", SHAPES)
def test_ours(measure, mode):
    result = measure(f"fan-out, {mode}", ours(mode), count=EVENTS, unit="event", rounds=20)
    assert result.events == EVENTS * NODES


@pytest.mark.parametrize("mode", SHAPES)
def test_numpy(measure, mode):
    events = [(node, service, STEPS[kind]) for node, kind, service in rows()]

    def theirs():
        return bytes_by_node(events, nodes=NODES, services=SERVICES, **SHAPES[mode])

    received = measure(
        f"fan-out, {mode}", theirs, count=EVENTS, unit="event", peer="numpy", target=50, rounds=3
    )
    result = ours(mode)()
    assert result.by_node.bytes.tolist() == received.tolist()
    assert result.bytes == received.sum()


def watched(nodes, kinds):
    """A million starts and ends of pods, heartbeats and status reports, with one node's leave and join in 500."""
    rng, index = np.random.default_rng(0), np.arange(EVENTS)
    kind = rng.choice(["pod_start", "pod_end", "heartbeat", "status_report"], EVENTS)
    node = rng.integers(0, nodes, EVENTS)
    kind[::1000], kind[1::1000], node[1::1000] = "leave", "join", node[::1000]
    changes = fanout.Changes(index / 1000, node, kind)
    watches = [
        fanout.Watch(
            ("pods", "nodes", "leases", "events")[i % 4],
            range(i, nodes),
            ("all", "own_node", "namespace=default")[i % 3],
            relays=5 * (i % 7 == 6),
            relist_seconds=600 if i % 5 == 4 else None,
        )
        for i in range(kinds)
    ]
    return lambda: fanout.count([], changes, nodes=nodes, watches=watches).watches


# The work, its nodes and kinds of watcher, and the peer: itself, with less to count.
GROWTH = [
    ("watches, 20 kinds", NODES, 20, None, None),
    ("watches, 20 kinds", NODES, 1, "one kind", 1 / 3),
    ("watches, 75,000 nodes", 10 * NODES, 20, None, None),
    ("watches, 75,000 nodes", NODES, 20, "7,500 nodes", 1 / 2),
]


@pytest.mark.parametrize(("work", "nodes", "kinds", "peer", "target"), GROWTH)
def test_watches(measure, work, nodes, kinds, peer, target):
    run = watched(nodes, kinds)
    result = measure(work, run, count=EVENTS, unit="change", peer=peer, target=target, rounds=20)
    assert result.by_node.bytes.sum() == result.delivered_bytes > 0
    assert result.by_server.bytes.sum() == result.bytes
