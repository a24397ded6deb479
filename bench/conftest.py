"""Times gangsched beside its peers, and prints one table of ratios. Time never fails a run.

To add a benchmark, call `measure` once in each of two or more tests, with the same name for the work:

    def test_ours(measure):
        result = measure("sort", ours, count=1000, unit="item")

    def test_numpy(measure):
        result = measure("sort", theirs, count=1000, unit="item", peer="numpy", target=4)

Work that times itself, or runs in the `release` fixture's process, hands its `Timing`s to `record`.
A model's predictions go in a second table, with `accuracy("bytes", predicted, measured, within=0.03)`.

`--short` checks results in little time. It cuts the rounds, leaves out what is marked `@pytest.mark.long`, and makes
the `short` fixture true, for a benchmark to choose a smaller size.
"""

import math
from dataclasses import asdict
from pathlib import Path

import pytest

import gangsched as gs
from bench.ratios import Saved, Timing, ratios, read_saved, table
from bench.sides import Process
from tests.release.install import Unavailable, install

SAVED = pytest.StashKey[Saved | None]()
TIMINGS = pytest.StashKey[list[Timing]]()
PREDICTIONS = pytest.StashKey[list[tuple[str, ...]]]()


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="check the benchmarks' results on less work")
    parser.addoption("--against", type=Path, metavar="JSON", help="compare with the JSON of an earlier run")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: a benchmark that --short leaves out")
    config.stash[TIMINGS] = []
    config.stash[PREDICTIONS] = []
    try:
        config.stash[SAVED] = read_saved(path) if (path := config.getoption("against")) else None
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_collection_modifyitems(config, items):
    if config.getoption("short"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]


@pytest.fixture(scope="session")
def short(pytestconfig):
    return pytestconfig.getoption("short")


@pytest.fixture
def measure(benchmark, request, short):
    """Times `function()`, which does `count` units of `work`, and returns its result.

    Without `peer`, the function is gangsched's. `target` is how many times as fast as that peer gangsched
    aims to be. `rounds` fixes the number of calls, for functions that are slow. With it,
    `setup()` runs untimed before each call. `mean` is for rounds that differ in their work, where the
    fastest would flatter.
    """

    def run(
        work, function, *, count=1, unit="call", peer=None, target=None, rounds=None, setup=None, mean=False
    ):
        benchmark.group = work
        if short and not mean:
            rounds = 1 if rounds and rounds <= 5 else 5
        result = benchmark.pedantic(function, rounds=rounds, setup=setup) if rounds else benchmark(function)
        if benchmark.stats is not None:
            seconds = benchmark.stats.stats.mean if mean else benchmark.stats.stats.min
            timing = Timing(work, peer, seconds / count, unit, target)
            request.config.stash[TIMINGS].append(timing)
            benchmark.extra_info.update(count=count, timing=asdict(timing))
        return result

    return run


@pytest.fixture
def record(benchmark, request):
    """Adds timings to the table and to the saved run. Call it once in a test."""

    def add(*timings):
        # pytest-benchmark saves a test only if it has run something.
        benchmark.pedantic(request.config.stash[TIMINGS].extend, (timings,))
        benchmark.extra_info["timings"] = [asdict(timing) for timing in timings]

    return add


@pytest.fixture(scope="session")
def release():
    """`release(function, *arguments)` calls a function in a process that has imported the released gangsched."""
    try:
        folder = install()
    except Unavailable as error:
        pytest.skip(str(error))
    with Process(folder / "python") as process:
        yield process


@pytest.fixture
def accuracy(request):
    """Prints a prediction beside what was measured. A miss never fails a run.

    The error is relative to `measured`, and `within` is its target. With `share`, both values are fractions of
    a whole, and the error is their difference. `note` ends the row.
    """

    def add(what, predicted, measured, *, within=None, share=False, note=""):
        if share:
            error = predicted - measured
            cells = f"{predicted:.1%}", f"{measured:.1%}", f"{100 * error:+.1f} points"
        else:
            error = predicted / measured - 1 if measured else math.inf if predicted else 0
            cells = f"{round(predicted, 3):,}", f"{round(measured, 3):,}", f"{error:+.2%}"
        target = "" if within is None else f"{100 * within:g}% {'met' if abs(error) <= within else 'MISSED'}"
        request.config.stash[PREDICTIONS].append((what, *cells, target, note))

    return add


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["gangsched"] = gs.show_config()


def show(terminalreporter, title, headings, lines):
    if lines:
        terminalreporter.section(title)
        terminalreporter.write(table(headings, lines))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    title, saved = f"ratios, with the {gs.show_config()['kernel']} kernels", config.stash[SAVED]
    if saved is not None:
        title += f", against a saved run with {saved.kernel}"
    if config.getoption("short"):
        title += " (short: the times are rough)"
    show(terminalreporter, title, *ratios(config.stash[TIMINGS], saved))
    show(
        terminalreporter,
        "predicted against measured",
        ("what", "predicted", "measured", "error", "target", "note"),
        config.stash[PREDICTIONS],
    )
