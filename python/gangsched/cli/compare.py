"""`gangsched compare`."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from itertools import chain
from typing import Any

import click
from click.core import ParameterSource

import gangsched as gs
from gangsched._compare.axes import MAX_RUNS
from gangsched._compare.comparison import FIGURES, LOSSES, RULES
from gangsched._core import POLICIES
from gangsched._export import exporting
from gangsched._gate import baseline
from gangsched._scheduler.rules import BACKFILLS, ORDERS
from gangsched.cli.gate import Gate, gate_options
from gangsched.cli.loading import check_output, level_of, load_workload, simulate_arguments
from gangsched.cli.options import Decorator, Options, replay_options, workload_options
from gangsched.cli.output import json_option, note, print_json, print_table
from gangsched.cli.progress import progress_bar
from gangsched.cli.reporting import open_report, report_option
from gangsched.cli.reserving import print_windows, reservation_figures
from gangsched.cli.site import MULTIFACTOR
from gangsched.cli.values import backfills, loads, rules, varied
from gangsched.cli.varying import read_vary, vary_argument, with_first_values

_MOST_NOTES = 20
_GATED = tuple(name for name in (*FIGURES, *LOSSES) if name != "jobs")
_METRICS = {
    "mean_wait": ("mean wait, s", ",.1f"),
    "median_wait": ("median wait, s", ",.1f"),
    "p99_wait": ("p99 wait, s", ",.1f"),
    "mean_bounded_slowdown": ("bounded slowdown", ",.2f"),
    "utilization": ("utilization", ".1%"),
    "goodput": ("goodput", ".1%"),
    "fragmentation": ("fragmentation", ".1%"),
}

Row = Mapping[str, Any]


def _shown(figure: float, spec: str) -> str:
    return "-" if math.isnan(figure) else format(figure, spec)


def _print_columns(title: str, corner: str, rows: Sequence[Row], cells: Mapping[str, Sequence[str]]) -> None:
    """A column for each setting, four to a table so that they fit a terminal."""
    for first in range(0, len(rows), 4):
        part = slice(first, first + 4)
        header = [corner, *(row["label"] for row in rows[part])]
        print_table(title, header, [[name, *line[part]] for name, line in cells.items()])


def _print_differences(row: Row) -> None:
    lines = [
        [label, *(_shown(row["differences"][metric][key], f"+{spec}") for key in ("mean", "low", "high"))]
        for metric, (label, spec) in _METRICS.items()
    ]
    if any(line[2] != "-" for line in lines):
        header = ["", "difference", "95% from", "to"]
        print_table(f"{row['label']} against {row['baseline']}", header, lines)


def _print_tables(title: str, comparison: gs.Comparison) -> None:
    rows: Sequence[Row] = comparison.summary()
    first = next((run.digest for run in comparison.runs if run.digest), None)
    cells = {label: [_shown(row[key], spec) for row in rows] for key, (label, spec) in _METRICS.items()}
    if first and first.picture.windows:
        print_windows(first.picture.windows)
    if first and "lost_to_draining" in rows[0]:
        hours = [_shown(row["lost_to_draining"], ",.1f") for row in rows]
        cells[f"idle for draining, {first.unit}-hours"] = hours
    if first and "lost_to_spanning" in rows[0]:
        cells[f"lost to spanning, {first.unit}-hours"] = [
            _shown(row["lost_to_spanning"], ",.1f") for row in rows
        ]
    if any(row["failed"] for row in rows):
        cells["failed runs"] = [f"{row['failed']:,}" for row in rows]
    _print_columns(title, "", rows, cells)
    waits = [row["waits_by_size"] for row in rows]
    sizes = sorted({size for each in waits for size in each}, key=lambda size: int(size.partition("-")[0]))
    cells = {
        size: [_shown(each[size]["mean"], ",.1f") if size in each else "-" for each in waits]
        for size in sizes
    }
    _print_columns("Mean wait by size, seconds", "size", rows, cells)
    for row in rows:
        if row["differences"] is not None:
            _print_differences(row)


def _document(comparison: gs.Comparison, nodes: int) -> dict[str, Any]:
    runs = [
        {**run.setting, "seed": run.seed, "window": run.window, **run.figures, "error": run.error}
        for run in comparison.runs
    ]
    return {"nodes": nodes, "summary": comparison.summary(), "runs": runs, "notes": comparison.notes}


def _print_notes(comparison: gs.Comparison) -> None:
    for sentence in comparison.notes[:_MOST_NOTES]:
        note(sentence)
    if len(comparison.notes) > _MOST_NOTES:
        note(f"--json has {len(comparison.notes) - _MOST_NOTES:,} more notes.")
    for run in comparison.failures[:_MOST_NOTES]:
        note(f"{comparison._name(run)} failed: {run.error}")
    if comparison.failures:
        note(f"{len(comparison.failures):,} of {len(comparison):,} runs failed.")


def _basis(
    options: Options, cluster: gs.Cluster, traces: Iterable[gs.Trace], grid: Mapping[str, Any]
) -> dict[str, str]:
    windows = f"{grid['windows']:,}" + ", each on an empty cluster" * (
        grid["windows"] > 1 and not grid["carry"]
    )
    return {
        "nodes": baseline.of_nodes(cluster),
        "seeds": f"{len(grid['seeds']):,} from {grid['seeds'][0]}",
        "loads": ", ".join(f"{load:g}" for load in sorted(options["load"])) or "the trace's own",
        "jobs": baseline.of_jobs(traces),
        "windows": windows,
    }


def _baseline(comparison: gs.Comparison, basis: dict[str, str]) -> baseline.Baseline:
    settings = []
    for runs in comparison._groups.values():
        samples: dict[str, baseline.Figures] = {
            f"seed {seed}, window {window}": {key: None if math.isnan(x) else x for key, x in figures.items()}
            for (seed, window), figures in comparison._sample(runs, _GATED).items()
        }
        rules = {name: str(value) for name, value in runs[0].setting.items()}
        settings.append(baseline.Setting(comparison._label(runs[0]), rules["load"], rules, samples))
    return baseline.Baseline(command="compare", basis=basis, settings=settings)


def _compare(
    options: Options, gate: Gate, basis: dict[str, str], **grid: Any
) -> tuple[gs.Cluster, Mapping[str, gs.Reservation], gs.Comparison]:
    """It fills `basis` in, if the gate is wanted."""
    settings, lists = read_vary(options["vary"])
    for name in (*settings, *lists):
        flag = f"no_{name}" if name in ("preemption", "grow") else name
        if click.get_current_context().get_parameter_source(flag) is ParameterSource.COMMANDLINE:
            raise ValueError(f"--{flag.replace('_', '-')} is given both by itself and in --vary")
    options = {**with_first_values(options, settings), **lists}
    plain = {**options, "load": None, "backfill": "easy", "order": "fifo", "policy": "best_fit"}
    cluster, trace = load_workload(plain)
    arguments: dict[str, Any] = simulate_arguments(plain, cluster, trace)
    arguments |= {
        rule: options[rule] for rule in RULES if rule in lists or rule not in options["site"].options()
    }
    if isinstance(orders := arguments["order"], tuple | list):
        arguments["order"] = [
            options["site"].multifactor() if each == MULTIFACTOR else each for each in orders
        ]
    vary = vary_argument(settings, plain, cluster, trace)
    reserved = {} if "reservations" in vary else arguments["reservations"]
    arguments = {name: value for name, value in arguments.items() if name not in (*vary, "rng")}
    arguments |= {"level": level_of(cluster, "--level", options["level"]), "vary": vary}

    def generate(rng: int, load: float | None = None) -> gs.Trace:
        return load_workload({**plain, "seed": rng, "load": load}, cluster)[1]

    if gate.is_wanted:
        drawn = (generate(seed, load) for load in sorted(options["load"]) or [None] for seed in grid["seeds"])
        basis |= _basis(options, cluster, drawn if options["path"] is None else [trace], grid)
        gate.check_basis(basis)
    # What a policy's file prints stays out of the result.
    with redirect_stdout(sys.stderr), progress_bar("Comparing") as progress:
        source = generate if options["path"] is None else trace
        return (
            cluster,
            reserved,
            gs.compare(cluster, source, load=options["load"] or None, progress=progress, **grid, **arguments),
        )


def _title(options: Options, nodes: int, runs_each: int) -> str:
    source = options["path"] or f"{options['generate']:g} generated days"
    return f"{source} on {nodes:,} nodes" + f", means of {runs_each:,} runs" * (runs_each > 1)


def _choices(flag: str, parse: Callable[[str], list[Any]], default: str | None, help: str) -> Decorator:
    return click.option(
        flag,
        type=parse,
        metavar=f"{flag[2:].upper()}[,...]",
        multiple=True,
        default=[default] if default else [],
        callback=lambda context, option, lists: tuple(chain.from_iterable(lists)),
        help=f"{help} To compare several, repeat it or separate them with commas.",
    )


@click.command()
@workload_options
@_choices("--backfill", backfills, "easy", f"{', '.join(BACKFILLS)}, or a depth.")
@_choices("--order", rules, "fifo", f"{', '.join(ORDERS)}, or file.py:function.")
@_choices("--policy", rules, "best_fit", f"{', '.join(POLICIES)}, or file.py:function.")
@_choices("--load", loads, None, "The part of the cluster's time that jobs ask for.")
@replay_options
@click.option(
    "--seeds", type=click.IntRange(1, MAX_RUNS), default=1, help="How many seeds to run, from --seed on."
)
@click.option(
    "--vary",
    type=varied,
    multiple=True,
    metavar="OPTION=VALUE,...",
    help="Compare values of a replay's option, as in spares=0,8. For quota, reserve, speed and faults, repeat it.",
)
@click.option(
    "--windows", type=click.IntRange(1), default=1, help="Take figures for this many parts of the trace."
)
@click.option("--no-carry", is_flag=True, help="Begin each window on an empty cluster.")
@click.option(
    "--level", metavar="LEVEL", help="Where to take fragmentation, if not the topology's finest level."
)
@click.option("--workers", type=click.IntRange(1), help="How many cores to use, if not all.")
@click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@click.option(
    "--out", type=click.Path(dir_okay=False), help="Write each run's figures to this CSV or .parquet file."
)
@report_option
@gate_options
@json_option
def compare(seeds: int, dask: str | None, out: str | None, as_json: bool, **options: Any) -> int:
    """Replay TRACE, or a generated workload, under every combination of the rules and loads given.

    Several seeds or windows give intervals for the differences from the first combination.
    The exit status is 1 if a run failed or a figure is over its --fail-if, and 2 if the baseline is of other jobs,
    nodes or windows. A DURATION is in seconds, or has a unit: 90, 5m, 1.5h, 2d.
    """
    check_output("--out", out, options)
    if dask is not None and options["workers"]:
        raise ValueError("--workers is for this machine's cores: give it or --dask, not both")
    grid = {name: options[name] for name in ("windows", "workers")} | {"carry": not options["no_carry"]}
    usual = ("mean_wait>+0", "p99_wait>+0", "utilization<-0")
    gate, basis = Gate("compare", options | {"out": out}, _GATED, usual), dict[str, str]()
    # The files are opened first, so that a bad path is refused before a long replay.
    with exporting(out) if out else nullcontext() as write, open_report(options, out) as report:
        cluster, reservations, comparison = _compare(
            options, gate, basis, seeds=range(options["seed"], options["seed"] + seeds), executor=dask, **grid
        )
        if write is not None:
            write(comparison.to_arrays())
        title = _title(options, len(cluster), seeds * options["windows"])
        if report is not None:
            report(comparison, title, None)
    _print_notes(comparison)
    if gate.is_wanted:
        errors = [f"{comparison._name(run)}: {run.error}" for run in comparison.failures]
        gate.decide(title, _baseline(comparison, basis), errors)
    if as_json:
        reserved = {"reservations": reservation_figures(reservations)} if reservations else {}
        print_json(_document(comparison, len(cluster)) | reserved | gate.document())
    else:
        _print_tables(title, comparison)
        gate.print()
    return int(bool(comparison.failures) or gate.failed)
