"""Preferences, forecasts and the replay's guard, on seeded random jobs."""

import csv

import numpy as np
import pytest

import gangsched as gs
from gangsched._sim import replay as replay_module
from tests.scheduler import random_cases as cases
from tests.scheduler.hosting import each_backfill, job, replay
from tests.scheduler.random_cases import scheduler_with, seeded, setting, starts_of, with_features
from tests.support.samples import sample


@each_backfill
@with_features("", "priorities", "teams", "elastic", "priorities teams elastic orders")
def test_near_makes_no_job_wait(backfill, features):
    for seed, rng in seeded(6):
        (cluster, options), jobs = setting(rng, features), cases.jobs(rng, 40, features, span=300)
        levels = [rng.choice(["rack", "block", None]) for _ in jobs]
        near = [
            {**each, "gang": gs.Gang(each["gang"].size, min_size=each["gang"].min_size, near=level)}
            for each, level in zip(jobs, levels, strict=True)
        ]
        plain = starts_of(cluster, jobs, backfill=backfill, **options)
        assert any(start > each["submit"] for start, each in zip(plain, jobs, strict=True))
        assert starts_of(cluster, near, backfill=backfill, **options) == plain, seed


@each_backfill
@with_features(
    "",
    "topology",
    "windows",
    "teams priorities",
    "shared pools mixed orders",
    "topology teams priorities windows shared orders",
)
def test_a_forecast_equals_the_replay(backfill, features):
    for seed, rng in seeded(6):
        (cluster, options), jobs = setting(rng, features), cases.jobs(rng, 25, features, span=0)
        starts = dict(enumerate(starts_of(cluster, jobs, backfill=backfill, **options)))
        s = scheduler_with(cluster, jobs, backfill=backfill, **options)
        assert s.forecast() == starts, seed
        started = {decision.job for decision in s.step(0)}
        assert s.pending
        assert s.forecast() == {row: start for row, start in starts.items() if row not in started}, seed


@pytest.mark.parametrize(("name", "window"), [("plain", None), ("maintenance", (43_741, 50_941))])
def test_a_forecast_equals_exact_conservative_backfill_of_a_slurm_queue(name, window):
    def rows(suffix):
        return list(csv.DictReader(sample(f"slurm/backfill/{name}{suffix}").read_text().splitlines()))

    s = gs.Scheduler(gs.Cluster.uniform(7500), backfill="conservative")
    if window:
        s.reserve(name, gs.Reservation(range(7500), *window))
    for row in rows(".csv"):
        gang, estimate = gs.Gang(int(row["nodes"])), int(row["limit_s"])
        if row["state"] == "running":
            s.adopt(
                row["job"], gang, row["nodelist"].strip("n[]"), started=int(row["start"]), estimate=estimate
            )
        else:
            s.submit(row["job"], gang, estimate=estimate)
    assert s.step(0) == []
    assert s.forecast() == {row["job"]: int(row["start"]) for row in rows(".exact.csv")}


@each_backfill
@with_features("teams priorities elastic", "teams priorities elastic shared mixed topology windows orders")
def test_each_pass_of_a_contended_replay_makes_progress(backfill, features, monkeypatch):
    measured, progress_of = [], replay_module.progress_of
    monkeypatch.setattr(replay_module.Replayer, "_patience", 0)
    monkeypatch.setattr(replay_module, "progress_of", lambda s: measured.append(s._now) or progress_of(s))
    for seed, rng in seeded(6):
        (cluster, options), jobs = setting(rng, features), cases.jobs(rng, 60, features, span=400)
        options["grace_period"] = rng.choice([0, 0, 7])
        options["faults"] = rng.choice([None, gs.Faults(20, repair_time=30)])
        measured.clear()
        starts = replay(cluster, jobs, backfill=backfill, **options)
        assert len(measured) > 10, seed
        assert np.isfinite(starts).sum() > 20, seed


def test_a_replay_that_makes_no_progress_raises_and_names_the_rows(monkeypatch):
    jobs = [job(0, 100, gs.Gang(1), priority=5), job(0, 100, gs.Gang(2)), job(7, 100, gs.Gang(2), priority=1)]
    monkeypatch.setattr(replay_module.Replayer, "_patience", 0)
    assert replay(gs.Cluster.uniform(3), jobs) == [0, 0, 7]
    monkeypatch.setattr(replay_module, "progress_of", lambda s: ([], 0, 0))
    with pytest.raises(RuntimeError, match=r"does not settle at time 7: .* rows 2 make no progress"):
        replay(gs.Cluster.uniform(3), jobs)
