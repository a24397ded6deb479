"""Single calls that the other parts do not make: fan-out, optima, changes to clusters, and refusals."""

import itertools
import math
import random
from functools import partial

import gangsched as gs
from gangsched import fanout
from tests.release.host import soak
from tests.release.observe import attempt, observe

MODES = ("endpoints", "endpoints_truncated", "slices", "relay")
REFUSALS = {
    "gang-of-none": lambda: gs.Gang(0),
    "gang-of-text": lambda: gs.Gang("two"),
    "uneven-segment": lambda: gs.Gang(5, segment=("rack", 2)),
    "selector": lambda: gs.Gang(1, selector="model in (a"),
    "quantity": lambda: gs.Node("a", {"memory": "lots"}),
    "unknown-resource": lambda: gs.Cluster.uniform(2).place(gs.Gang(1, {"tpu": 1})),
    "unknown-level": lambda: gs.Cluster.uniform(2).place(gs.Gang(1, within="hall")),
    "unknown-policy": lambda: gs.Cluster.uniform(2).place(gs.Gang(1), "worst_fit"),
    "unknown-node": lambda: gs.Cluster.uniform(2).cordon("n7"),
    "unknown-job": lambda: gs.Scheduler(gs.Cluster.uniform(2)).finish("job"),
    "unknown-backfill": lambda: gs.Scheduler(gs.Cluster.uniform(2), backfill="bold"),
    "negative-runtime": lambda: gs.Trace([0], [-1], [1]),
    "infinite-runtime": lambda: gs.Trace([0], [math.inf], [1]),
    "ragged-trace": lambda: gs.Trace([0, 1], [1], [1]),
    "node-set": lambda: gs.NodeSet("3-1"),
    "time-backwards": lambda: fanout.Changes([1, 0], [0, 0], "leave"),
}


def _cordon(names, nodes):
    cluster = gs.Cluster([gs.Node(name, {"gpu": 8}) for name in names])
    cluster.cordon(nodes)
    return cluster.health["cordoned"]


def _count(seed, mode):
    rng, nodes = random.Random(seed), 250
    services = [
        fanout.Service(*(rng.sample(range(nodes), rng.randint(1, nodes)) for _ in "mw")) for _ in range(3)
    ]
    down = rng.sample(range(nodes), 20)
    kinds = [rng.choice((("leave", "join"), ("unready", "ready"))) for _ in down]
    times = sorted(rng.uniform(0, 30) for _ in down * 2)
    changes = fanout.Changes(times, down * 2, [pair[half] for half in (0, 1) for pair in kinds])
    options = {"slice_size": rng.choice((7, 100)), "batch_seconds": rng.choice((0, 2)), "nodes": nodes}
    return observe(
        fanout.count(services, changes, mode=mode, sizes=rng.choice(("json", "protobuf")), **options)
    )


def _optimum(host, seed):
    """The solver may choose any of several best placements."""
    rng = random.Random(seed)
    cluster = gs.Cluster([host.random_node(rng, index) for index in range(10)], topology=["block", "rack"])
    best = gs.optimum(cluster, host.random_gang(rng, 10, 0.5), level="rack")
    return observe([best.fits, best.size, best.domains, best.proven])


def _restart(host, seed):
    """A new scheduler adopts what ran, on a cluster in which a node has changed."""
    rng = random.Random(seed)
    cluster = host.random_cluster(rng)
    twin, gangs = cluster.copy(), [host.random_gang(rng, len(cluster), 0.5) for _ in range(6)]
    scheduler, seen = gs.Scheduler(twin, rng=0), []
    seen.append(
        attempt(twin.update, gs.Node(twin.node(0).name, {"gpu": 2, "cpu": 8}, labels=twin.node(0).labels))
    )
    for job, gang in enumerate(gangs):
        if (placement := cluster.place(gang)) is None:
            scheduler.submit(job, gang, estimate=10, priority=job % 2)
        else:
            members = placement.roles if gang.roles else placement.members
            seen.append(attempt(scheduler.adopt, job, gang, members, started=-job, estimate=20))
    return {"adopted": seen, "decisions": observe(scheduler.step(0)), "then": observe(scheduler)}


def cases(setting):
    yield (
        "infinite-estimate",
        partial(attempt, lambda: gs.Trace([0, 0], [1, 1], [1, 1], [math.inf, 5]).estimate),
    )
    yield "cordon-a-range", partial(attempt, _cordon, "abcdef", "0-3")
    yield "cordon-a-name-like-a-range", partial(attempt, _cordon, [*"abcde", "0-3"], "0-3")
    for name, call in REFUSALS.items():
        yield f"refusals/{name}", partial(attempt, call)
    seeds, host = range(4 if setting.short else 25), soak(setting.release)
    for seed, mode in itertools.product(seeds, MODES):
        yield f"count/{mode}/{seed}", partial(_count, seed, mode)
    for seed in seeds:
        yield f"optimum/{seed}", partial(_optimum, host, seed)
        yield f"restart/{seed}", partial(_restart, host, seed)
