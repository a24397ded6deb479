"""An order written in Python: what it sees, when it reads it, and how its scores sort the queue."""

import copy
import dataclasses
import math
import pickle
import random
import weakref

import pytest

import gangsched as gs

SCORES = {
    "few": lambda rng: rng.choice((0.0, -0.0, 1, -1, math.inf, -math.inf)),
    "even": lambda rng: rng.uniform(-1, 1),
    "wide": lambda rng: rng.choice((-1, 1)) * 2.0 ** rng.randint(-1074, 1023),
    "close": lambda rng: rng.choice((1, 1e300)) + rng.randrange(300) * 2.0**-52,
}
SEEN = {
    "now": 10,
    "job": [("b", 2), "a"],
    "size": [3, 2],
    "estimate": [math.inf, 5],
    "priority": [1, 0],
    "team": [None, "x"],
    "waited": [0, 6],
    "team_share": [0, 0],
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("priorities", [(0,), (-(2**31), -1, 0, 2**31 - 1)])
@pytest.mark.parametrize("backdated", [False, True])
def test_a_long_queue_is_shown_by_age_and_sorted_by_score(kind, priorities, backdated):
    rng, ages, scores, shown = random.Random(0), {}, {}, []

    def order(view):
        shown[:] = view.job
        scores.update({job: SCORES[kind](rng) for job in shown})
        return [scores[job] for job in shown]

    scheduler = gs.Scheduler(gs.Cluster.uniform(1), order=order)
    for now in range(3):
        for job in range(300 * now, 300 * now + 300):
            priority, submitted = rng.choice(priorities), rng.randint(-20, 0) if backdated else now
            scheduler.submit(job, gs.Gang(2), priority=priority, submitted=submitted)
            ages[job] = -priority, submitted, job
        scheduler.step(now)
        assert shown == sorted(ages, key=ages.get)
        assert scheduler.pending == sorted(shown, key=lambda job: (ages[job][0], -scores[job]))
        for job in rng.sample(shown, 100):
            scheduler.finish(job)
            del ages[job]
        scheduler.check()


def two_jobs(order):
    scheduler = gs.Scheduler(gs.Cluster.uniform(4), order=order)
    scheduler.submit("a", gs.Gang(2), estimate=5, team="x", submitted=4)
    scheduler.submit(("b", 2), gs.Gang(3), priority=1)
    return scheduler


def listed(fields):
    return {name: value if name == "now" else value.tolist() for name, value in fields.items()}


@pytest.mark.parametrize("fails", [False, True])
def test_a_view_that_is_kept_still_shows_its_step(fails):
    views = []

    def order(view):
        views.append(view)
        return [math.nan if fails and len(views) == 1 else 0] * len(view)

    scheduler = two_jobs(order)
    if fails:
        with pytest.raises(ValueError, match="NaN"):
            scheduler.step(10)
    scheduler.step(10)
    scheduler.finish("a")
    scheduler.submit("c", gs.Gang(4), team="y")
    scheduler.step(20)
    alive = weakref.ref(scheduler)
    del scheduler
    assert alive() is None
    assert listed({name: getattr(views[0], name) for name in SEEN}) == SEEN
    assert views[-1].job.tolist() == ["c"]


@pytest.mark.parametrize(
    "fields_of",
    [
        vars,
        dataclasses.asdict,
        lambda view: vars(dataclasses.replace(view)),
        lambda view: vars(copy.copy(view)),
        lambda view: vars(pickle.loads(pickle.dumps(view))),
    ],
)
def test_a_view_is_a_plain_dataclass_before_any_column_is_read(fields_of):
    found = []
    two_jobs(lambda view: found.append(fields_of(view)) or [0] * len(view)).step(10)
    assert listed(found[0]) == SEEN


def test_only_the_columns_that_are_read_are_made(monkeypatch):
    made, column = [], gs.Scheduler._column
    monkeypatch.setattr(gs.Scheduler, "_column", lambda *given: made.append(given[-1]) or column(*given))
    two_jobs(lambda view: view.size + view.size * len(view)).step(10)
    assert made == ["size"]
