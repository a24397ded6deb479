"""The calls that a host of a live scheduler feels, beside the release."""

import os
from functools import partial

import numpy as np
import pytest

import gangsched as gs
from bench import cycles, hosts
from bench.ratios import Timing
from bench.sides import fastest
from tests.support.tools import tool

RELEASE = "the release"
TAIL = {"99th percentile": partial(np.percentile, q=99), "slowest": max}


def beside(work, unit, ours, theirs, target=None):
    return Timing(work, None, float(ours), unit), Timing(work, RELEASE, float(theirs), unit, target)


def with_tail(work, ours, theirs, target=None):
    """From the times of single passes. The target is for the mean."""
    timings = beside(work, "pass", np.mean(ours), np.mean(theirs), target)
    for name, of in TAIL.items():
        timings += beside(f"{work}, {name}", "pass", of(ours), of(theirs))
    return timings


@pytest.mark.parametrize(
    ("setting", "waiting", "rounds", "target"), [("easy", 100_000, 500, 5), ("conservative", 300, 100, 50)]
)
def test_pass_after_a_finish(record, release, short, setting, waiting, rounds, target):
    arguments = (setting, min(waiting, 2000), 5) if short else (setting, waiting, rounds)
    ours, theirs = hosts.mixed_passes(*arguments), release(hosts.mixed_passes, *arguments)
    record(*with_tail(f"live: {arguments[1]:,} mixed, {setting}", ours, theirs, target))


def test_an_order_in_python(record, release, short):
    arguments = (2000, 5) if short else (100_000, 100)
    (ours, inside), (theirs, _) = hosts.ordered_passes(*arguments), release(hosts.ordered_passes, *arguments)
    work = f"live: {arguments[0]:,} plain, an order in Python"
    record(*with_tail(work, ours, theirs), Timing(work, "the function alone", inside, "pass", limit=3))


def test_planning(record, release, short):
    waiting = 1000 if short else 10_000
    many, few = hosts.jobs_to_plan(waiting, idle=1), hosts.jobs_to_plan(waiting // 10, idle=1)
    ours, tenth = fastest(
        lambda: hosts.forecast(many, "rack")[0],
        lambda: hosts.forecast(few, "rack")[0],
        rounds=1 if short else 7,
    )
    work = f"live: planning {waiting:,} near jobs"
    record(
        *beside(work, "plan", ours, release(hosts.forced_plan, many, "rack"), 50),
        Timing(work, f"{waiting // 10:,} jobs", tenth, "plan", limit=20),
    )


@pytest.mark.parametrize("change", ["add", "update"])
def test_a_changed_node(record, release, short, change):
    arguments = (change, 300, 2) if short else (change, 7500, 8)
    ours, theirs = np.array(hosts.node_changes(*arguments)), np.array(release(hosts.node_changes, *arguments))
    work = f"live: {arguments[1]:,} distinct gangs, {change} a node"
    record(
        *beside(work, "call", ours[0].mean(), theirs[0].mean()),
        *beside(f"{work}, the next step", "pass", ours[1].mean(), theirs[1].mean(), 100),
        *beside(f"{work}, the next step, slowest", "pass", ours[1].max(), theirs[1].max()),
    )


@pytest.mark.parametrize("language", ["Python", pytest.param("C", marks=pytest.mark.long)])
def test_release_and_place(record, release, short, tmp_path_factory, language):
    ours = theirs = None
    if language == "C":  # Each side builds the client with its own header.
        compiler, form = tool(os.environ.get("CC", "cc").split()[0]), gs.show_config()["kernel"]
        ours = cycles.build(compiler, tmp_path_factory.mktemp("ours"), form)
        theirs = release(cycles.build, compiler, tmp_path_factory.mktemp("theirs"), form)
    sides = partial(cycles.seconds_per_cycle, ours), partial(release, cycles.seconds_per_cycle, theirs)
    times = fastest(*sides, rounds=1 if short else 200)
    record(*beside(f"live: release and place from {language}", "cycle", *times, 1))
