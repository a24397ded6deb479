"""A host that makes every kind of change. `python -m tests.journal.busy` wrote the sample, which must stay as it is."""

import json
from pathlib import Path

import gangsched as gs
from tests.support.journals import state_of

SAMPLE = Path(__file__).with_name("version-1.journal")
STATE = Path(__file__).with_name("version-1.json")


def opened(path=None, **options):
    cluster = gs.Cluster.uniform(10, {"gpu": 8}, topology={"rack": 5})
    return gs.Scheduler(cluster, journal=path, spares=1, **options)


def changes(s):
    """Each is one call."""
    cluster, pair = (
        s.cluster,
        gs.Gang.of({"a": gs.Gang(1, {"gpu": 1}), "b": gs.Gang(1, {"gpu": gs.Share(0.5)})}),
    )
    return [
        lambda: s.set_quota("t", gs.Quota({"gpu": 8})),
        lambda: s.submit("élastic", gs.Gang(5, min_size=2), estimate=50),
        lambda: s.submit(7, pair, team="t", user="u"),
        lambda: s.submit(("later", 1), gs.Gang(1), after=[7], eligible=3),
        lambda: cluster.place(pair),
        lambda: s.step(0),
        lambda: s.submit("urgent", gs.Gang(4), priority=5),
        lambda: s.step(1),
        lambda: s.stopped("élastic"),
        lambda: s.step(2),
        lambda: s.fail(s.running["urgent"].members[0]),
        lambda: s.update("urgent", estimate=9, checkpointed=2),
        lambda: s.step(3),
        lambda: s.recover(cluster.health["failed"]),
        lambda: s.finish(7),
        lambda: cluster.release(cluster.placements[0]),
        lambda: cluster.add([gs.Node(name, {"gpu": 4}, labels={"rack": "new"}) for name in "xyz"]),
        lambda: cluster.update(gs.Node("x", {"gpu": 2}, labels={"rack": "new"})),
        lambda: cluster.remove("z"),
        lambda: cluster.occupy(gs.Gang(1), ["x"]),
        lambda: s.adopt("found", gs.Gang(1), ["y"], started=1, team="t"),
        lambda: cluster.cordon("x"),
        lambda: s.retest(),
        lambda: s.report(cluster.health["preflight"], "passed"),
        lambda: s.reserve("window", gs.Reservation("0-1", 100, 200)),
        lambda: cluster.place_many([1, 100]),
        lambda: s.step(4),
        lambda: s.unreserve("window"),
        lambda: s.finish("found"),
    ]


if __name__ == "__main__":
    for change in changes(scheduler := opened(SAMPLE)):
        change()
    STATE.write_text(json.dumps(state_of(scheduler)) + "\n")
