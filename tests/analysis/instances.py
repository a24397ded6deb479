"""Seeded placement problems, with a checker and a brute force that know nothing of the core or the solver."""

import itertools
import random
from collections import Counter

import gangsched as gs

LEVELS = ["block", "rack", "node"]


class Instance:
    """Nodes are (block, rack, colour, room, idle). A node that is not idle has a tenant."""

    def __init__(self, nodes, gang):
        self.nodes, self.gang = nodes, gang
        self.roles = list(gang.roles.values()) or [gang]
        self.cluster = gs.Cluster(
            [
                gs.Node(
                    f"n{i}",
                    room | {"tenant": int(not idle)},
                    labels={"block": f"b{block}", "rack": f"r{rack}", "colour": colour},
                )
                for i, (block, rack, colour, room, idle) in enumerate(nodes)
            ],
            topology=LEVELS,
        )
        if tenants := sum(not node[4] for node in nodes):
            assert self.cluster.place(gs.Gang(tenants, {"tenant": 1}))

    def domains(self, members, level):
        return Counter(n if level == "node" else self.nodes[n][: LEVELS.index(level) + 1] for n in members)

    def suits(self, role, members):
        return (
            role.min_size <= len(members) <= role.size
            and all(f"!={self.nodes[n][2]}" not in role.selector for n in members)
            and (not role.within or len(self.domains(members, role.within)) == 1)
            and (not role.spread or len(self.domains(members, role.spread)) == len(members))
            and not (
                role.segment
                and any(n % role.segment[1] for n in self.domains(members, role.segment[0]).values())
            )
        )

    def has_room(self, placed):
        everyone, used = Counter(itertools.chain(*placed)), Counter()
        for role, members in zip(self.roles, placed, strict=False):
            requests = role.requests
            for n in members:
                if requests is None and (everyone[n] > 1 or not self.nodes[n][4]):
                    return False
                for name, amount in (requests or {}).items():
                    used[n, name] += amount
        together = not self.gang.within or len(self.domains(everyone, self.gang.within)) == 1
        return together and all(amount <= self.nodes[n][3][name] for (n, name), amount in used.items())

    def is_valid(self, placement):
        placed = [placement.roles[name].tolist() for name in self.gang.roles] or [placement.members.tolist()]
        return all(map(self.suits, self.roles, placed)) and self.has_room(placed)

    def placements(self, placed=()):
        if len(placed) == len(self.roles):
            yield list(itertools.chain(*placed))
            return
        role = self.roles[len(placed)]
        for size in range(role.min_size, role.size + 1):
            for members in itertools.combinations_with_replacement(range(len(self.nodes)), size):
                if self.suits(role, members) and self.has_room((*placed, members)):
                    yield from self.placements((*placed, members))


def _role(rng, largest, whole, shaped, unit):
    options = {"selector": f"colour!={rng.choice('xyz')}"} if rng.random() < 0.4 else {}
    step = 1
    if rng.random() < shaped:
        for name in rng.sample(["within", "spread", "segment", "near"], rng.choice([1, 1, 1, 2])):
            options[name] = rng.choice(LEVELS[:2] if whole else LEVELS)
        if "segment" in options:
            step = 2
            options["segment"] = options["segment"], step
    size = rng.randint(1, max(largest // step, 1))
    least = rng.randint(1, size) if rng.random() < 0.2 else size
    names = rng.choice(["a", "b", "ab", "ab"])
    requests = (
        None if whole else {name: rng.randint(1, 6) * unit + rng.randint(0, unit > 1) for name in names}
    )
    return gs.Gang(size * step, requests, min_size=least * step, **options)


def mixed(seed, count, roles, largest, whole, shaped):
    """Roles of every shape. One in four has quantities that differ only in their seventeenth digit."""
    rng = random.Random(seed)
    unit, racks = rng.choice([1, 1, 1, 10**16]), max(count // 8, 2)
    nodes = [
        (
            rng.randrange(2),
            rng.randrange(racks),
            rng.choice("xyz"),
            {name: rng.randint(2, 10) * unit + rng.randint(0, unit > 1) for name in "ab"},
            rng.random() < 0.8,
        )
        for _ in range(count)
    ]
    parts = {
        f"r{i}": _role(rng, largest, rng.random() < whole, shaped, unit) for i in range(rng.randint(*roles))
    }
    if len(parts) == 1:
        return Instance(nodes, parts["r0"])
    return Instance(nodes, gs.Gang.of(parts, within=rng.choice([None, None, "block"])))


def tight(seed, bins=(3, 7), spare=(0, 0, 1, 3)):
    """Bin packing that is known to fit: each node is cut into members, with little or nothing to spare."""
    rng = random.Random(seed)
    names, nodes, items = rng.choice(["a", "ab"]), [], Counter()
    for _ in range(rng.randint(*bins)):
        pieces = rng.randint(2, 4)
        cuts = [[0, *sorted(rng.sample(range(1, 100), pieces - 1)), 100] for _ in names]
        items.update(tuple(cut[i + 1] - cut[i] for cut in cuts) for i in range(pieces))
        nodes.append((0, 0, "x", dict.fromkeys(names, 100 + rng.choice(spare)), True))
    roles = [gs.Gang(count, dict(zip(names, item, strict=True))) for item, count in items.items()]
    rng.shuffle(roles)
    return Instance(nodes, gs.Gang.of({f"r{i}": role for i, role in enumerate(roles)}))


FAMILIES = {
    "small": lambda seed: mixed(seed, 5, (1, 3), 2, 0.3, 0.5),
    "identical": lambda seed: mixed(seed, 32, (1, 1), 30, 0.4, 0.8),
    "whole": lambda seed: mixed(seed, 32, (2, 5), 9, 1, 0),
    "whole-shaped": lambda seed: mixed(seed, 32, (2, 5), 8, 1, 0.6),
    "shared": lambda seed: mixed(seed, 16, (3, 6), 9, 0.15, 0.25),
    "medium": lambda seed: mixed(seed, 64, (3, 5), 32, 0.2, 0.25),
    "singles": lambda seed: mixed(seed, 12, (8, 20), 1, 0.1, 0),
    "whole-large": lambda seed: mixed(seed, 200, (3, 6), 40, 1, 0.4),
    "tight": tight,
    "tight-large": lambda seed: tight(seed, (8, 16)),
}
