"""No job starves under an endless stream of jobs that come after it and stand no higher."""

import itertools
import math

import pytest

import gangsched as gs
from tests.scheduler import random_cases as cases
from tests.scheduler.hosting import RESERVING, job
from tests.scheduler.random_cases import scheduler_with, seeded, setting, starts_of, with_features

each_fair_backfill = pytest.mark.parametrize("backfill", ["none", *RESERVING])

# A job runs for at most 100 s. This is time for twelve to run one after the other, each after the cluster has drained.
PATIENCE = 2400


def streams(rng, features, teams):
    """Kinds of job. They run for as long as any other job, so that "shortest" does not put them first."""
    gangs = [gs.Gang(1), gs.Gang(1), cases.gang(rng, features), cases.gang(rng, features)]
    return [(gang, rng.choice(teams), rng.random() < 0.5) for gang in gangs]


def starts_under_stream(s, first, watched, kinds, *, estimates=True):
    """Hosts `s`, which has the jobs `first`. A job of each kind comes every 7 s, unless two are waiting already."""
    starts, ends, now, names = {}, {}, 0, itertools.count(len(first))
    waiting = [[] for _ in kinds]
    while now <= PATIENCE and not starts.keys() >= set(watched):
        for name in [name for name, end in ends.items() if end <= now]:
            s.finish(name)
            del ends[name]
        for queued, (gang, team, preemptible) in zip(waiting, kinds, strict=True):
            queued[:] = [name for name in queued if name not in starts]
            if now and now % 7 == 0 and len(queued) < 2:
                queued.append(next(names))
                s.submit(
                    queued[-1], gang, team=team, preemptible=preemptible, estimate=100 if estimates else None
                )
        passes = itertools.count()
        while decisions := s.step(now):
            assert next(passes) < 100, "the decisions do not end"
            for decision in decisions:
                name = decision.job
                if decision.kind == "start":
                    starts.setdefault(name, now)
                    ends[name] = now + (first[name]["runtime"] if name < len(first) else 100)
                elif decision.kind == "stop":
                    del ends[name]
            for name in s.unconfirmed:
                s.stopped(name)
        now = min(
            [now // 7 * 7 + 7, *ends.values(), *(w.end for w in s.reservations.values() if w.end > now)]
        )
    return [starts.get(row, math.inf) for row in watched]


def gpus_of(gang):
    return gang.size * (gang.requests.get("gpu", 0) if gang.requests else 8)


@each_fair_backfill
@with_features(
    "",
    "pools windows",
    "shared topology elastic",
    "limits",
    "limits pools shared priorities",
    "borrowers pools shared priorities",
    "rivals",
    "rivals pools shared topology",
    "teammates pools shared topology",
)
def test_every_job_that_could_run_starts(backfill, features):
    """A stream of "borrowers" has no guarantee.

    One of "rivals" or "teammates" has, so it may starve a job that is not entitled. Then only the jobs that fit team
    a's guarantee are watched, and the stream is either all of other teams or all of that one.
    """
    entitled = "rivals" in features or "teammates" in features
    waited = 0
    for seed, rng in seeded(4):
        (cluster, options), first = setting(rng, features), cases.jobs(rng, 12, features, span=0)
        quotas, teams = cases.quotas(rng), cases.TEAMS
        if "borrowers" in features:
            options["quotas"], teams = {**quotas, "c": gs.Quota()}, ["c"]
        elif entitled:
            options["quotas"] = {**quotas, "a": gs.Quota({"gpu": 32}, limit=rng.choice([None, {"gpu": 48}]))}
            teams = ["b", "c"] if "rivals" in features else ["a"]
        elif "limits" in features:
            options["quotas"] = {team: gs.Quota(limit=quota.limit) for team, quota in quotas.items()}
        options.update(backfill=backfill, order=rng.choice(["fifo", "shortest"]))
        watched = [row for row, start in enumerate(starts_of(cluster, first, **options)) if start < math.inf]
        if entitled:
            watched = [
                row for row in watched if first[row]["team"] == "a" and 0 < gpus_of(first[row]["gang"]) <= 32
            ]
        s, estimates = scheduler_with(cluster, first, **options), rng.random() < 0.5
        for row in range(0 if estimates else len(first)):
            s.update(row, estimate=None)
        starts = starts_under_stream(s, first, watched, streams(rng, features, teams), estimates=estimates)
        assert [row for row, start in zip(watched, starts, strict=True) if start == math.inf] == [], seed
        waited += any(starts)
    assert waited


@pytest.mark.parametrize(("backfill", "start"), [("easy", 100), ("greedy", math.inf)])
def test_such_a_stream_does_starve_a_job_under_greedy_backfill(backfill, start):
    first = [job(0, 100, gs.Gang(size), team=None, priority=0, preemptible=True) for size in (1, 8)]
    s = scheduler_with(gs.Cluster.uniform(8), first, backfill=backfill, reservations={})
    assert starts_under_stream(s, first, [1], [(gs.Gang(1), None, True)]) == [start]


@each_fair_backfill
@with_features("", "pools", "shared", "topology", "windows", "limits", "limits pools shared topology windows")
def test_later_jobs_do_not_delay_a_reservation(backfill, features):
    """The first job to wait has one, unless it is over its limit. Without backfill, or with all of it, each has one."""
    waited = 0
    for seed, rng in seeded(8):
        (cluster, options), first = setting(rng, features), cases.jobs(rng, 12, features, span=0)
        if "limits" in features:
            options["quotas"] = {team: gs.Quota(limit={"gpu": 64}) for team in cases.TEAMS}
        s = scheduler_with(cluster, first, backfill=backfill, **options)
        promised = {row: start for row, start in s.forecast().items() if 0 < start < math.inf}
        watched = list(promised)[: 1 if features or backfill in ("easy", 2) else None]
        if "limits" in features:
            twin = s.copy()
            twin.step(0)
            watched = [row for row in watched if twin.explain(row).reason != "quota"]
        starts = starts_under_stream(s, first, watched, streams(rng, features, cases.TEAMS))
        assert [row for row, start in zip(watched, starts, strict=True) if start > promised[row]] == [], seed
        waited += len(watched)
    assert waited
