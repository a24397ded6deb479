"""Every state of the small worlds, and controls that show that the search can fail."""

import itertools
import os
import subprocess
import sys

import pytest

import gangsched as gs
from gangsched._scheduler.audit import progress_of
from tests.release.install import ROOT, install
from tests.worlds.search import GANGS, Search
from tests.worlds.sizes import EQUAL, SMALL, TREES
from tests.worlds.world import World

TINY = World(EQUAL, 2, "node pair triple gpu", 2)


@pytest.mark.parametrize("world", SMALL + TREES, ids=str)
def test_no_state_has_a_fault(world):
    search = Search(world, progress_of).run()
    assert search.examples == {}
    assert search.states > len(world.kinds()) ** world.jobs
    assert search.stops


@pytest.mark.parametrize(("priorities", "orders"), [(1, 1), (2, 7), (3, 13)])
def test_each_order_of_priorities_comes_once(priorities, orders):
    search = Search(World((0,), 3, "pair", priorities, teams="c")).run()
    assert sum(key[0] == 3 for key in search.seen) == orders


def built_with(**changes):
    scheduler = gs.Scheduler
    return lambda cluster, **options: scheduler(cluster, **{**options, **changes})


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"preemption": False}, "leaves a guarantee unserved"),
        ({"quotas": None}, "passes a limit"),
        ({"quotas": None}, "stops a job that is safe"),
        ({"spares": 1}, "holds nodes for a waiting job"),
        (
            {"quotas": dict.fromkeys("abc", gs.Quota(limit={"gpu": 1}))},
            "leaves room idle that the first job fits",
        ),
    ],
)
def test_a_scheduler_with_other_rules_is_caught(changes, fault, monkeypatch):
    monkeypatch.setattr(gs, "Scheduler", built_with(**changes))
    assert fault in Search(TINY).run().faults


def test_a_partial_gang_is_caught(monkeypatch):
    monkeypatch.setitem(GANGS, "pair", gs.Gang(2, min_size=1))
    assert "holds a partial gang" in Search(TINY).run().faults


def test_a_scheduler_that_never_settles_is_caught(monkeypatch):
    stopped, priorities = gs.Scheduler.stopped, itertools.count(100)

    def avenge(s, job):
        stopped(s, job)
        s.update(job, priority=next(priorities))

    monkeypatch.setattr(gs.Scheduler, "stopped", avenge)
    assert "does not settle" in Search(World(EQUAL, 2, "pair", 2, teams="c")).run().faults


def test_a_measure_that_does_not_rise_is_caught():
    assert set(Search(TINY, lambda s: ([], 0, 0)).run().faults) == {"decides without progress"}


@pytest.mark.slow
def test_the_same_search_finds_faults_in_the_release():
    environment = {**os.environ, "PYTHONPATH": str(install() / "python")}
    command = [sys.executable, "-m", "tests.worlds", "--small", "--public"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert "times the scheduler leaves a guarantee unserved" in done.stdout
