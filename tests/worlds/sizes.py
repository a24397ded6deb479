"""The worlds that `make test` and `make soak` search. Each varies a few things: all at once would be too many."""

from tests.worlds.world import SHAPES, World

EVERY_SHAPE = " ".join(SHAPES)
EQUAL, MIXED, LARGER = (2, 2, 0), (2, 1, 0), (2, 0, 2, 2)
EVERYTHING = {"ends": True, "batches": True}

SMALL = [
    World(EQUAL, 3, "node pair gpu", 2),
    World(MIXED, 2, EVERY_SHAPE, 2, **EVERYTHING),
    World(EQUAL, 3, "pair elastic", 2, estimates=(10,), backfill="conservative", ends=True),
    World(MIXED, 3, "node gpus", 1, backfill="none", order="fair", batches=True),
    World(LARGER, 3, "pair gpus", 2, estimates=(10,), backfill="greedy"),
]

# The release has no trees, so these are not among the small ones.
TREES = [
    World((2, 2, 2), 3, "node pair", 2, tree=True),
    World((2, 2, 1), 3, "pair gpu gpus", 1, teams="ab", tree=True),
]

LARGE = [
    *TREES,
    World((2, 2, 2), 4, "node pair", 2, estimates=(10,), tree=True),
    World((2, 2, 1), 3, "node pair gpu gpus", 2, tree=True, **EVERYTHING),
    World(EQUAL, 3, "node pair gpu cpu", 3, **EVERYTHING),
    World(MIXED, 3, "node pair elastic gpus elastic-gpus", 2, estimates=(10,), ends=True),
    World(EQUAL, 4, "node pair", 4, teams="ac"),
    World(EQUAL, 4, "pair gpu", 2, teams="ab", estimates=(10,), backfill="conservative"),
    World(LARGER, 3, "triple gpus", 2, estimates=(10, 20), backfill=2, order="shortest"),
    World(EQUAL, 3, "pair gpu", 2, preemptible=(True, False), ends=True),
    World(MIXED, 3, "node pair gpu", 2, estimates=(10,), order="fair", batches=True),
    *(
        World(MIXED, 3, "node pair gpu", 2, estimates=(10,), backfill=backfill, ends=True)
        for backfill in ("none", "conservative", "greedy")
    ),
]
