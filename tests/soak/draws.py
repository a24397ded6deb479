"""What an episode of the soak draws at random: its cluster, its options, its gangs and its reservations."""

from math import inf

import gangsched as gs

LEVELS = ("block", "rack", "node")
TEAMS = ("a", "b", "c")
ESTIMATES = (None, 0, 1, 5, 10, 10, 40, 100)
PRIORITIES = (-1, 0, 0, 0, 1, 2)
REQUESTS = (
    *({"gpu": 1}, {"gpu": 2, "cpu": "1500m"}, {"cpu": 3}, {"gpu": 4}),
    *({"gpu": gs.Share(0.6)}, {"gpu": gs.Share(1 / 3), "cpu": 1}),
)
PACKING = gs.LeastFragmentation([gs.Gang(1, each) for each in REQUESTS])
POLICIES = ("best_fit", "first_fit", "spread", "tight", "random", "aligned", PACKING)


def random_node(rng, index):
    labels = {"block": f"b{rng.randrange(2)}", "rack": f"r{rng.randrange(3)}", "model": rng.choice("xxy")}
    if rng.random() < 0.05:
        del labels["rack"]
    resources = {"gpu": rng.choice((2, 4, 4)), "cpu": rng.choice((4, 8))}
    return gs.Node(f"m{index}", resources, labels=labels, taints=["t:NoSchedule"] * (rng.random() < 0.1))


def random_cluster(rng):
    size = rng.randint(60, 140) if rng.random() < 0.05 else rng.randint(2, 16)
    if rng.random() < 0.5:
        return gs.Cluster.uniform(size, {"gpu": 4, "cpu": 8}, topology={"block": 8, "rack": 4})
    return gs.Cluster([random_node(rng, index) for index in range(size)], topology=LEVELS[:2])


def random_role(rng, largest, variety):
    def sometimes(*values):
        return rng.choice(values) if rng.random() < variety else None

    segment = sometimes(None, ("rack", 2), ("node", 2), ("block", 2))
    unit = 2 if segment else 1
    units = rng.randint(1, max(largest // unit, 1))
    return gs.Gang(
        units * unit,
        sometimes(*REQUESTS),
        min_size=rng.randint(1, units) * unit if rng.random() < 0.3 else None,
        selector=sometimes(None, "model!=y", "model!=x"),
        tolerations=sometimes(["t"]) or (),
        within=sometimes(None, "block", "rack"),
        near=sometimes(None, "block", "rack"),
        spread=None if segment else sometimes(None, "rack", "node"),
        segment=segment,
    )


def random_gang(rng, nodes, variety):
    if rng.random() < variety / 2:
        roles = {name: random_role(rng, 3, variety) for name in "pqr"[: rng.randint(1, 3)]}
        return gs.Gang.of(roles, within=rng.choice((None, None, "block")), near=rng.choice((None, "rack")))
    return random_role(rng, rng.choice((2, nodes // 2, nodes)), variety)


def random_terms(rng):
    return {
        "estimate": rng.choice(ESTIMATES),
        "priority": rng.choice(PRIORITIES),
        "team": rng.choice((None, *TEAMS)),
        "preemptible": rng.random() < 0.85,
        "preempts": rng.random() < 0.85,
        "held": rng.random() < 0.04,
    }


def random_quota(rng, nodes):
    resource, guaranteed = rng.choice(("gpu", "gpu", "cpu")), rng.randint(0, 2 * nodes)
    limit = rng.choice((None, {resource: guaranteed + rng.randint(0, 2 * nodes)}, {"gpu": 3 * nodes}))
    return gs.Quota(rng.choice((None, {resource: guaranteed}, {resource: guaranteed})), limit=limit)


def random_branch(rng, nodes, parent):
    """A team's quota at a site. Its guarantee is at most a third of what its parent's may be."""
    gpus = rng.randint(0, nodes)
    pool = gs.Quota(rng.choice((None, {"gpu": 4})), limit=rng.choice((None, {"gpu": 8})))
    return gs.Quota(
        {"gpu": gpus},
        limit=rng.choice((None, None, {"gpu": 2 * nodes})),
        parent=parent,
        weight=rng.choice((1, 2)),
        lend=rng.choice((None, None, None, {"gpu": gpus // 2})),
        pools=rng.choice((None, None, {"model=x": pool})),
        max_jobs=rng.choice((None, None, 3)),
    )


def random_site(rng, nodes):
    """Options that take the place of some others."""
    quotas = {
        "top": gs.Quota(rng.choice((None, {"gpu": 4 * nodes}))),
        "dept": gs.Quota({"gpu": 3 * nodes}, limit=rng.choice((None, {"gpu": 3 * nodes})), parent="top"),
        **{team: random_branch(rng, nodes, "dept" if team != "c" else None) for team in TEAMS},
    }
    limits = (
        gs.Limit(max_jobs=2, user="*"),
        gs.Limit({"gpu": 2 * nodes}, qos="high"),
        gs.Limit(max_backfill=2, user="*"),
    )
    order = gs.Multifactor(
        age=3, fair_share=5, size=2, qos=1, max_age=30, half_life=4, qos_priorities={"high": 2, "low": 1}
    )
    return {
        "quotas": rng.choice((None, quotas, quotas)),
        "limits": rng.sample(limits, rng.choice((0, 0, 1, 2))),
        "min_runtime": rng.choice((0, 8)),
        "order": rng.choice((order, order, "fifo", "fair")),
    }


def largest_first(view):
    return view.size


def highest_first(view):
    return view.nodes


def random_options(rng, nodes):
    return {
        "backfill": rng.choice(("none", "easy", "easy", "conservative", 2, 3, "greedy")),
        "order": rng.choice(("fifo", "fifo", "shortest", "fair", largest_first)),
        "policy": rng.choice((*POLICIES, highest_first)),
        "victims": rng.choice(("lowest", "lowest", "least_lost", largest_first)),
        "quotas": rng.choice((None, {team: random_quota(rng, nodes) for team in TEAMS})),
        "preemption": rng.random() < 0.9,
        "spares": rng.choice((0, 0, 0, 1, 2, [0])),
        "preflight": rng.random() < 0.3,
        "rng": rng.getrandbits(32),
    }


def random_reservation(rng, nodes, now):
    start = now + rng.choice((-5, 0, 1, 5, 10, 30))
    return gs.Reservation(
        rng.sample(nodes, rng.choice((1, rng.randint(1, len(nodes)), len(nodes)))),
        start,
        start + rng.choice((1, 10, 10, 40, inf)),
        teams=rng.sample(TEAMS, rng.choice((0, 0, 1, 2))),
    )
