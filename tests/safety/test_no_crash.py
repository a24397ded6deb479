"""No call from Python can end the interpreter. Each case runs in a process of its own."""

import json
import os
import sys
from pathlib import Path

import pytest

import gangsched as gs
from tests.safety.walk import PUBLIC, methods
from tests.support.tools import run

ROOT = Path(__file__).parents[2]


def python(*arguments):
    return run(sys.executable, *arguments, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "0"})


@pytest.mark.parametrize(("seed", "rounds"), [(0, 3), pytest.param(1, 40, marks=pytest.mark.slow)])
def test_hostile_arguments_to_everything_public(seed, rounds):
    lines = python("-m", "tests.safety.walk", seed, rounds).splitlines()  # scipy's solver may print too.
    (calls,) = [json.loads(line) for line in lines if line.startswith("{")]
    assert calls["tried"].keys() >= PUBLIC.keys()
    # A call that is always refused at its first check would prove little.
    deep = {f"gangsched.{name}" for name in ("simulate", "load", "save", "fanout.count", "fanout.Storm")}
    assert calls["returned"].keys() >= deep
    for kind in (gs.Cluster, gs.Scheduler, gs.NodeSet, gs.Placement, gs.Batch, gs.Gang, gs.Trace):
        assert calls["tried"].keys() >= {f"{kind.__name__}.{name}" for name in methods(kind)}
    assert all(calls["returned"][f"Scheduler.{name}"] for name in ("submit", "step", "finish", "fail"))


def test_cases_that_chance_would_seldom_meet():
    python("-X", "faulthandler", "-m", "tests.safety.cases")
