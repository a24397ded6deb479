"""Slurm's backfill cycle and a forecast plan the same waiting jobs behind the same running ones."""

import os
import shutil

import numpy as np
import pytest

from bench import hosts
from bench.peers import slurm
from bench.ratios import Timing

WAITING = 1000
MISSING = [name for name in slurm.PROGRAMS if shutil.which(name) is None]


@pytest.mark.long
@pytest.mark.skipif(bool(MISSING), reason=f"needs {', '.join(MISSING)}")
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give Slurm a network of its own")
@pytest.mark.parametrize("near", [None, "rack"], ids=["plain", "near"])
def test_planning(record, accuracy, tmp_path, near):
    """Slurm rounds to minutes and binds nodes, so single starts differ, and only their mean is compared."""
    jobs = hosts.jobs_to_plan(WAITING)
    theirs = slurm.plan(tmp_path, hosts.NODES, hosts.TREE if near else None, *jobs)
    seconds, starts = min(hosts.forecast(jobs, near) for _ in range(20))
    work = f"planning {WAITING:,} {'near' if near else 'plain'} jobs"
    record(Timing(work, None, seconds, "plan"), Timing(work, "slurmctld", theirs.seconds, "plan", 10_000))
    accuracy(f"{work}: the mean start, against Slurm's", np.mean(starts), np.mean(theirs.starts))
    assert len(theirs.starts) == WAITING
    assert np.mean(starts) == pytest.approx(np.mean(theirs.starts), rel=0.25)
