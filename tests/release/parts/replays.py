"""Replays of generated jobs with features alone and combined, and of public logs."""

import random
from functools import partial

import gangsched as gs
from gangsched import fanout
from tests.release.observe import observe
from tests.release.parts.placements import fullest_rack

# A case takes at most one of each group.
GROUPS = (
    ("near", "within", "segment"),
    ("shared", "gpus"),
    ("elastic", "roles"),
    ("first_fit", "tight", "spread", "random", "policy_function"),
    ("none", "greedy", "depth8", "conservative"),
    ("shortest", "fair", "order_function"),
    ("teams", "limits"),
    ("priorities",),
    ("no_preemption", "grace"),
    ("faults", "outages"),
    ("overrun", "cut", "no_estimates"),
)
FULL_SIZE = ("plain", "near", "shared", "tight", "depth8", "near+shared+teams+priorities+faults")
LOGS = ("KTH-SP2.swf", "theta-15k.swf", "CEA-Curie-sample.swf", "lublin_256.swf")
TEAMS = [f"t{number}" for number in range(5)]


def longest_waiting(view):
    return view.waited * view.size


def _gang(features, size):
    shape = {"near": "rack"} if "near" in features else {}
    if "within" in features:
        shape["within"] = "rack" if size <= 8 else "block" if size <= 32 else None
    if "roles" in features and size == 4:
        return gs.Gang.of({"head": gs.Gang(1, {"gpu": 1}), "workers": gs.Gang(size)}, **shape)
    if "segment" in features and size % 8 == 0:
        shape["segment"] = ("rack", 4)
    if "elastic" in features and size % 8 == 0:
        shape["min_size"] = size // 2
    if "shared" in features and size < 8:
        return gs.Gang(3 * size, {"gpu": 2}, **shape)
    return gs.Gang(size, **shape)


def _trace(features, nodes, days, seed):
    teams = TEAMS if features & {"teams", "limits", "fair"} else ()
    priorities = 3 if features & {"priorities", "no_preemption", "grace"} else 1
    trace = gs.generate_trace(nodes, days, load=0.95, teams=teams, priorities=priorities, rng=seed)
    if "gpus" in features:
        trace = trace.replace(size=None, gpus=trace.size * 5)
    elif features & {"near", "within", "segment", "shared", "elastic", "roles"}:
        trace = trace.replace(gang=partial(_gang, features))
    if features & {"overrun", "cut"}:
        trace = trace.replace(estimate=trace.estimate / 2)
    return trace.replace(estimate=None) if "no_estimates" in features else trace


def _options(features, nodes):
    share = 8 * nodes // len(TEAMS)
    recovery = {"checkpoints": gs.Checkpoints(1800, 30), "restart_time": 300}
    outages = {"node": range(0, 60, 3), "start": range(0, 80_000, 4000), "evicts": [True, False] * 10}
    known = {
        **{name: {"policy": name} for name in ("first_fit", "tight", "spread", "random")},
        **{name: {"backfill": name} for name in ("none", "greedy", "conservative")},
        **{name: {"order": name} for name in ("shortest", "fair")},
        "policy_function": {"policy": fullest_rack},
        "order_function": {"order": longest_waiting},
        "depth8": {"backfill": 8},
        "teams": {"quotas": dict.fromkeys(TEAMS, gs.Quota({"gpu": share}))},
        "limits": {"quotas": dict.fromkeys(TEAMS, gs.Quota({"gpu": share}, limit={"gpu": 2 * share}))},
        "priorities": recovery,
        "no_preemption": {"preemption": False},
        "grace": {"grace_period": 120},
        "faults": {"faults": gs.Faults(0.02, repair_time=7200), "spares": 4, **recovery},
        "outages": {"faults": gs.Faults(preflight_time=600, **outages), **recovery},
        "cut": {"overrun": "cut"},
        "pod_by_pod": {"pod_by_pod": True},
    }
    return {key: value for name in sorted(features & known.keys()) for key, value in known[name].items()}


def _replay(name, nodes, days, seed):
    features = set(name.split("+"))
    topology = {"block": 500, "rack": 20} if nodes > 1000 else {"block": 64, "rack": 8}
    cluster = gs.Cluster.uniform(nodes, {"gpu": 8}, topology=topology)
    result = gs.simulate(cluster, _trace(features, nodes, days, seed), rng=seed, **_options(features, nodes))
    return observe(result) | ({"traffic": observe(fanout.replay(result))} if nodes < 1000 else {})


def _replay_log(path, backfill):
    trace = gs.read_trace(path)
    return observe(gs.simulate(gs.Cluster.uniform(trace.nodes), trace, backfill=backfill))


def cases(setting):
    for name in ("plain", "pod_by_pod", *(feature for group in GROUPS for feature in group)):
        yield f"alone/{name}", partial(_replay, name, 256, 1, 0)
    for seed in range(10 if setting.short else 100):
        rng = random.Random(seed)
        name = "+".join(rng.choice(group) for group in GROUPS if rng.random() < 0.5) or "plain"
        yield f"combined/{seed}/{name}", partial(_replay, name, rng.choice((100, 256, 520)), 1, seed)
    for name in FULL_SIZE[-1:] if setting.short else FULL_SIZE:
        yield f"7500-nodes/{name}", partial(_replay, name, 7500, 1 if setting.short else 3, 0)
    for log in LOGS[:1] if setting.short else LOGS:
        if (path := setting.samples / "data/traces" / log).exists():
            for backfill in ("easy",) if setting.short else ("none", "easy", 4):
                yield f"logs/{log}/{backfill}", partial(_replay_log, path, backfill)
