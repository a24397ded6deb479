"""Replays a grid of rules, loads, seeds and windows."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from gangsched import _checks
from gangsched._analysis.fragmentation import fragmentation
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.queue_view import Order
from gangsched._cluster.view import Policy
from gangsched._compare.axes import MAX_RUNS, checked_vary, choices, listed, once_each
from gangsched._compare.comparison import RULES, Comparison, Run
from gangsched._compare.task import Task, Workload
from gangsched._model.trace import Trace
from gangsched._scheduler.plugins import Plugin
from gangsched._sim.options import NAMES, Options, lasting
from gangsched._sim.simulate import simulate

if TYPE_CHECKING:
    from gangsched._compare.executors import Grid


def _check_options(
    cluster: Cluster, rules: Mapping[str, Mapping[str, Any]], options: Mapping[str, Any]
) -> None:
    """A replay of no jobs finds a bad argument now, which would otherwise fail every run."""
    if unknown := sorted(options.keys() - (set(NAMES) - {"rng", "pod_by_pod"})):
        raise TypeError(f"compare() takes no argument {unknown[0]!r}")
    for what, named in rules.items():
        for rule in named.values():
            if not isinstance(rule, Plugin):
                simulate(cluster, Trace([], [], []), **{what: rule}, **options)


def _offered_load(cluster: Cluster, trace: Trace) -> float:
    """A replay tells what each job weighs on this cluster, and leaves out those that can never start."""
    record = simulate(cluster, trace, backfill="none")._record
    if not record.spent["useful"] or not np.ptp(trace.submit):
        raise ValueError("load needs a trace with jobs that fit, and that are not all submitted at once")
    return record.spent["useful"] / record.capacity / float(np.ptp(trace.submit))


def _traces(
    cluster: Cluster,
    source: Trace | Callable[..., Trace],
    loads: list[Any],
    seeds: list[int],
    notes: list[str],
) -> dict[tuple[float | None, int], tuple[Trace, float]]:
    """The trace and its stretch, for each load and seed."""
    keys = list(itertools.product(loads, seeds))
    if not isinstance(source, Trace):
        made = [source(rng=seed) if load is None else source(rng=seed, load=load) for load, seed in keys]
        for trace in made:
            _checks.instance("what the trace function returns", trace, Trace)
        return {key: (trace, 1) for key, trace in zip(keys, made, strict=True)}
    if any(loads):
        own = _offered_load(cluster, source)
        notes.append(
            f"The trace's own load is {own:.3g}. The times between its submits were scaled to give each load."
        )
    return {(load, seed): (source, 1 if load is None else own / load) for load, seed in keys}


def _execute(grid: "Grid", executor: Any, workers: int | None) -> None:
    from gangsched._compare.executors import connect, usable_cores

    if executor is None:
        grid.run_here(workers or usable_cores())
    elif isinstance(executor, str):
        with connect(executor) as client:
            grid.run_on_dask(client)
    elif isinstance(executor, Executor):
        grid.run_on(executor)
    else:
        grid.run_on_dask(executor)


def _check_means(executor: Any, workers: int | None, progress: object) -> None:
    if isinstance(executor, str):
        _checks.text("executor", executor)
    elif not (executor is None or isinstance(executor, Executor) or hasattr(executor, "get_executor")):
        raise TypeError(f"executor must be an Executor, a Dask client or its address, not {executor!r}")
    if workers is not None and _checks.integer("workers", workers, 1, 4096) and executor is not None:
        raise ValueError("workers is for this machine's cores: give it or an executor, not both")
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function, not {progress!r}")


def compare(
    cluster: Cluster,
    trace: Trace | Callable[..., Trace],
    *,
    backfill: str | int | Iterable[str | int] = "easy",
    order: "Order | Iterable[Order] | Mapping[str, Order]" = "fifo",
    policy: "Policy | Iterable[Policy] | Mapping[str, Policy]" = "best_fit",
    load: float | Iterable[float | None] | None = None,
    vary: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] = 1,
    windows: int = 1,
    carry: bool = True,
    level: str | None = None,
    executor: Any = None,
    workers: int | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> Comparison:
    """Replays a trace under every combination of the rules, loads and options, for each seed and window.

    Built-in rules run in threads. Your own functions run in other processes, and what they print goes to
    standard error. Your script needs no `__main__` guard. A function that cannot be pickled runs in a thread.

    A run that raises an error, or whose process dies, goes into `Comparison.failures`, and the others carry on.
    Ctrl-C ends all the runs on this machine's cores. On your own process pool or on Dask, it cancels only the
    runs that have not begun.

    Args:
        cluster: The cluster, which is copied and not changed.
        trace: The jobs, or a function that makes them. The function is called with `rng=` for each seed, and
            with `load=` if there is one.
        backfill: One value or several, each as for `simulate`.
        order: One order, several, or a mapping from your names to orders. Each is as for `simulate`, or
            `"file.py:function"`.
        policy: One policy, several, or a mapping, in the same way.
        load: One load or several. A load is the share of the cluster's time that the jobs ask for, from the
            first submit to the last. The times between submits are scaled to reach it. None keeps them.
        vary: Several values for any other options of `simulate`, as in `{"spares": [0, 8]}`. In place of a list,
            give a mapping from your names to the values.
        seeds: How many seeds to run, or the seeds themselves. Each seeds random faults, the `"random"` policy
            and the trace function.
        windows: Into how many parts to cut the trace, in order of submission. The parts have equally many jobs.
            Each has the waits of its own jobs, and the hours from its first submit to that of the next.
        carry: Whether a window begins with the jobs that the earlier ones left running and waiting. If so, the
            windows are parts of one replay. If not, each begins on an empty cluster, which understates waits.
        level: The level at which to measure fragmentation. By default it is the topology's finest, or `"node"`.
        executor: Where to run, if not on this machine's cores: a `concurrent.futures` executor, which is left
            open, a Dask client, or the address of a Dask scheduler.
        workers: How many of this machine's cores to use. By default it uses all.
        progress: A function that is called in your thread with the share of the work that is done, from 0 to 1.
        **options: Other arguments of `simulate`, such as `faults` and `quotas`, but not `rng` or `pod_by_pod`.
            They apply to every run. Reservations keep their times, whatever the load.

    Returns:
        A `Comparison`, which has every run and a summary of each combination.

    Raises:
        TypeError: An argument has the wrong type, or `simulate` has no such option.
        ValueError: A value is not valid or is given twice, a rule's file does not load, there are more windows
            than jobs or more than 100,000 runs, or both `workers` and `executor` are given.
        OSError: A rule's file cannot be read, or no Dask scheduler answers at the address.
        ImportError: Dask is asked for, and the `dask` extra is not installed.

    Examples:
        >>> trace = gs.Trace(submit=[0, 0, 0], runtime=[100, 20, 50], size=[1, 2, 1])
        >>> comparison = gs.compare(gs.Cluster.uniform(2), trace, backfill=["none", "easy"])
        >>> [(row["label"], round(row["mean_wait"])) for row in comparison.summary()]
        [('backfill none', 73), ('backfill easy', 33)]
    """
    from gangsched._compare.executors import Grid

    _checks.instance("cluster", cluster, Cluster)
    if not isinstance(trace, Trace) and not callable(trace):
        raise TypeError(f"trace must be a Trace or a function that makes one, not {trace!r}")
    _check_means(executor, workers, progress)
    cluster = cluster.copy()
    level = ("node", *cluster.topology)[-1] if level is None else level
    fragmentation(cluster, level=level)
    given = {"backfill": backfill, "order": order, "policy": policy, "load": load}
    changed = [name for name, value in given.items() if value is not getattr(Options, name, None)]
    given |= checked_vary(vary, [*options, *changed])
    loads = [
        None if each is None else _checks.number("load", each, 1e-6, 1e4)
        for each in listed("load", given.pop("load"))
    ]
    rules = {what: choices(what, values) for what, values in given.items()}
    if not isinstance(seeds, Iterable):
        seeds = range(_checks.integer("seeds", seeds, 1, MAX_RUNS))
    seeds = once_each("seeds", [_checks.integer("a seed", seed) for seed in listed("seeds", seeds)])
    windows = _checks.integer("windows", windows, 1, MAX_RUNS)
    axes: list[Any] = [once_each("load", loads), *rules.values(), seeds]
    if (count := math.prod(map(len, axes)) * windows) > MAX_RUNS:
        raise ValueError(f"the grid has {count:,} runs; the limit is {MAX_RUNS:,}")
    # The windows that each replay has.
    axes.append([range(windows)] if _checks.flag("carry", carry) else [[each] for each in range(windows)])
    options = {name: lasting(name, value) for name, value in options.items()}
    _check_options(cluster, rules, options)

    notes: list[str] = []
    traces = _traces(cluster, trace, loads, seeds, notes)
    if windows > max(fewest := min(len(jobs) for jobs, _ in traces.values()), 1):
        raise ValueError(f"windows must be at most the trace's {fewest:,} jobs, not {windows}")
    workloads = {jobs: Workload(cluster, jobs, level, windows, options) for jobs, _ in traces.values()}
    work = []
    for each_load, *names, seed, parts in itertools.product(*axes):
        jobs, stretch = traces[each_load, seed]
        chosen = {what: rules[what][name] for what, name in zip(rules, names, strict=True)}
        varied = tuple(zip(rules, names, strict=True))[len(RULES) :]
        runs = tuple(
            Run(names[0], names[1], names[2], each_load, seed, part, varied=varied) for part in parts
        )
        work.append((workloads[jobs], Task(runs, chosen, stretch, seed == seeds[0] and not parts[0])))
    _execute(grid := Grid(work, progress), executor, workers)
    return Comparison(grid.runs, [*notes, *grid.notes], one_trace=isinstance(trace, Trace))
