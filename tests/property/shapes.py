"""Small mixed clusters and gangs of every shape, drawn from a `random.Random`."""

from dataclasses import replace
from fractions import Fraction
from math import inf

from tests.reference.specs import GangSpec, NodeSpec, Requirement, RolesSpec, Scores, Taint, Toleration

KEYS = ("zone", "block", "rack", "shelf")
HARDWARE = [
    {"gpu": 4, "cpu": 6},
    {"gpu": 4, "cpu": 6},
    {"gpu": 2, "cpu": 3, "disk": 2},
    {"cpu": 4},
    {"gpu": 7, "cpu": 5},
]
REQUESTS = [
    {"gpu": 1},
    {"gpu": 2},
    {"cpu": 1},
    {"cpu": 3},
    {"gpu": 1, "cpu": 2},
    {"gpu": 3, "cpu": 1},
    {"disk": 1},
]
POLICIES = ["best_fit", "first_fit", "spread", "tight", "random", "aligned"]
SHARES = [Fraction(1, 4), Fraction(3, 8), Fraction(1, 2), Fraction(5, 8), Fraction(3, 4)]


def sometimes(rng, value, one_in, otherwise=None):
    return value if rng.randrange(one_in) == one_in - 1 else otherwise


def topology(rng):
    return KEYS[: rng.choice([2, 1, 3, 0, 2, 4])]


def node(rng):
    """Domains are scattered, their names repeat, and a few labels are missing."""
    labels = {key: rng.choice(values) for key, values in zip(KEYS, ["aab", "abc", "ab", "ab"], strict=True)}
    labels.pop(sometimes(rng, rng.choice(KEYS), 6), None)
    taints = sometimes(rng, (Taint("team", "a", "NoSchedule"),), 12, ())
    return NodeSpec(rng.choice(HARDWARE), labels | {"model": rng.choice("abc")}, taints)


def level(rng, keys, one_in):
    return sometimes(rng, rng.choice([*keys, *keys, "node"]), one_in)


def role(rng, keys, largest, rarity=3):
    """Each option comes up once in `rarity` times, or a little less."""
    segment_level = level(rng, keys, rarity)
    unit = min(rng.choice([2, 2, 3, 1]), largest) if segment_level else 1
    size = rng.randint(1, rng.randint(1, largest // unit))
    return GangSpec(
        size * unit,
        sometimes(rng, ((Requirement("model", "!=", (rng.choice("abc"),)),),), 3, ()),
        sometimes(rng, (Toleration("team"),), 2, ()),
        sometimes(rng, tuple(rng.choice(REQUESTS).items()), 2, ()),
        min_size=sometimes(rng, rng.randint(1, size) * unit, 3),
        within=level(rng, keys, rarity),
        near=level(rng, keys, rarity),
        segment=segment_level and (segment_level, unit),
        spread=level(rng, keys, rarity + 2),
    )


def roles(rng, keys):
    each = tuple(role(rng, keys, 3, rarity=6) for _ in range(rng.choice([2, 2, 3, 1])))
    return RolesSpec(each, within=level(rng, keys, 3), near=level(rng, keys, 3))


def loose_roles(rng, keys):
    """Small and with few constraints, so that many run at once."""
    return RolesSpec(tuple(role(rng, keys, 2, rarity=20) for _ in range(rng.choice([1, 1, 2, 2, 3]))))


def sharing(rng, keys):
    """Mostly with a share of one GPU. It has one role, since the search over several with shares is not exact."""
    requests = ("gpu", rng.choice(SHARES)), *sometimes(rng, [("cpu", 1)], 3, [])
    usual = role(rng, keys, 8, rarity=8)
    return sometimes(rng, usual, 3, replace(usual, requests=requests))


def gang(rng, keys):
    return roles(rng, keys) if sometimes(rng, True, 4) else role(rng, keys, 8, rarity=4)


def whole(rng, keys):
    """Plain whole nodes, for which the rules settle nearly every decision."""
    return GangSpec(rng.choice([1, 1, 2, 3, rng.randint(1, 8)]))


def simple(rng, keys):
    """Whole nodes or shares of them, in any pool or in one."""
    pool = sometimes(rng, ((Requirement("model", rng.choice(["=", "!="]), ("a",)),),), 3, ())
    return GangSpec(
        rng.randint(1, 4), pool, requests=sometimes(rng, tuple(rng.choice(REQUESTS).items()), 2, ())
    )


def scores(rng):
    """Ties and extremes are common."""
    values = rng.choice([range(-50, 50), [0, 1], [-inf, -1e300, -0.0, 0.0, 5e-324, 0.5, inf]])
    return Scores(tuple(rng.choice(values) for _ in range(rng.randint(1, 17))))


def policy(rng):
    return sometimes(rng, scores(rng), 3, rng.choice(POLICIES))
