"""`gangsched simulate`."""

import math
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import click

import gangsched as gs
from gangsched._compare.digest import windows_of
from gangsched._export import exporting
from gangsched._sim.record import EVENTS
from gangsched.cli.loading import check_output, load_workload, simulate_arguments, using_functions
from gangsched.cli.options import (
    Options,
    load_option,
    price_option,
    replay_options,
    rule_options,
    workload_options,
)
from gangsched.cli.output import json_option, note, print_json, print_table
from gangsched.cli.progress import progress_bar
from gangsched.cli.reporting import open_report, report_option
from gangsched.cli.reserving import print_windows, reservation_figures
from gangsched.cli.site import MULTIFACTOR
from gangsched.cli.traffic import plotting, print_traffic, traffic_counter, traffic_figures, traffic_options

_MOST_ROWS = 20
_FIGURES = {
    "jobs": ("jobs", ",d"),
    "started": ("started", ",d"),
    "mean_wait": ("mean wait, seconds", ",.1f"),
    "mean_bounded_slowdown": ("mean bounded slowdown", ",.2f"),
    "utilization": ("utilization", ".1%"),
    "makespan": ("makespan, seconds", ",.0f"),
}


def _shown(figure: float, spec: str) -> str:
    return "-" if math.isnan(figure) else format(figure, spec)


def summary_rows(*summaries: Mapping[str, Any]) -> list[list[str]]:
    """A row for each figure, with a column for each summary."""
    return [
        [label, *(_shown(summary[key], spec) for summary in summaries)]
        for key, (label, spec) in _FIGURES.items()
    ]


def outcome(result: gs.Result) -> dict[str, Any]:
    """The summary and the deadlock, for JSON."""
    return {**result.summary(), "deadlock": None if result.deadlock is None else str(result.deadlock)}


def accounts(result: gs.Result, price: float | None) -> dict[str, Any]:
    """Where the time and the money went, and who waited, for JSON."""
    return {
        "unit": result.unit,
        "gpu_hours": result.gpu_hours(),
        "cost": None if price is None else result.cost(price),
        "waits_by_size": result.waits_by_size(),
        "waits_by_team": result.waits_by_team(),
    }


def _print_hours(figures: Mapping[str, Any]) -> None:
    hours, cost = figures["gpu_hours"], figures["cost"]
    total = sum(hours.values())
    rows = [
        [use, f"{part:,.1f}", f"{part / total:.1%}" if total else "-"]
        for use, part in {**hours, "total": total}.items()
    ]
    header = ["", f"{figures['unit']}-hours", "share"]
    if cost is not None:
        header.append("cost")
        for row, money in zip(rows, [*cost.values(), sum(cost.values())], strict=True):
            row.append(f"{money:,.2f}")
    print_table("Where the time went", header, rows)


def _print_waits(by: str, groups: Mapping[str, Mapping[str, float]], most: int | None = None) -> None:
    largest = set(sorted(groups, key=lambda name: -groups[name]["jobs"])[:most])
    rows = [
        [name or "(none)", f"{waits['jobs']:,}", f"{waits['started']:,}"]
        + [_shown(waits[key], ",.1f") for key in ("mean", "median", "p99")]
        for name, waits in groups.items()
        if name in largest
    ]
    cut = f": the {most} of {len(groups):,} with most jobs" if len(rows) < len(groups) else ""
    print_table(f"Waits by {by}, seconds{cut}", [by, "jobs", "started", "mean", "median", "p99"], rows)


def _print_recorded(figures: Mapping[str, Any]) -> None:
    names = {"mean_wait": "mean wait, s", "p95_wait": "95th percentile wait, s"}
    rows = [[name, *(_shown(wait, ",.1f") for wait in figures[key])] for key, name in names.items()]
    rows.append(["rank correlation", "", _shown(figures["rank_correlation"], ".2f")])
    print_table(f"Beside the log, for {figures['jobs']:,} jobs", ["", "recorded", "simulated"], rows)
    for by in ("size", "partition"):
        rows = [
            [
                name or "(none)",
                f"{each['jobs']:,}",
                *(_shown(wait, ",.1f") for key in names for wait in each[key]),
            ]
            for name, each in figures[f"by_{by}"].items()
        ]
        if len(rows) > 1:
            header = [by, "jobs", "recorded mean", "simulated mean", "recorded p95", "simulated p95"]
            print_table(f"Beside the log by {by}, seconds", header, rows)


def _print_tables(title: str, figures: Mapping[str, Any]) -> None:
    if (recorded := figures.get("versus_recorded")) and recorded["warning"]:
        click.echo(recorded["warning"])
    rows = [*summary_rows(figures), ["goodput", _shown(figures["goodput"], ".1%")]]
    rows += [[event.replace("_", " "), f"{figures[event]:,}"] for event in EVENTS if figures[event]]
    if "lost_to_draining" in figures:
        rows.append([f"idle for draining, {figures['unit']}-hours", f"{figures['lost_to_draining']:,.1f}"])
    if "lost_to_spanning" in figures:
        rows.append([f"lost to spanning, {figures['unit']}-hours", f"{figures['lost_to_spanning']:,.1f}"])
    print_table(title, ["", ""], rows)
    if recorded:
        _print_recorded(recorded)
    if spanning := figures.get("spanning"):
        rows = [
            [
                level,
                _shown(each["spanned"], ",.2f"),
                _shown(each["needed"], ",.2f"),
                _shown(each["wider"], ".1%"),
            ]
            for level, each in spanning.items()
        ]
        print_table("Domains, by the hours held", ["level", "spanned", "needed", "hours spanning more"], rows)
    _print_hours(figures)
    _print_waits("size", figures["waits_by_size"])
    if any(figures["waits_by_team"]):
        _print_waits("team", figures["waits_by_team"], _MOST_ROWS)


def _check(options: Options, pod_by_pod: bool, jobs_out: str | None) -> None:
    check_output("--jobs-out", jobs_out, options)
    if pod_by_pod and (options["within"] or options["near"] or options["policy"] != "best_fit"):
        raise ValueError("--pod-by-pod places no gangs, so it takes no --within, --near or --policy")
    if pod_by_pod and (options["order"] != "fifo" or options["priorities"]):
        raise ValueError("--pod-by-pod takes jobs as they come, so it takes no --order or --priorities")
    if pod_by_pod and options["reserve"]:
        raise ValueError("--pod-by-pod knows no estimates, so it takes no --reserve")


def _replay(cluster: gs.Cluster, trace: gs.Trace, **arguments: Any) -> gs.Result:
    with progress_bar("Replaying") as progress:

        def monitor(cluster: gs.Cluster, now: float, finished: int) -> float:
            progress(finished / len(trace))
            return math.inf

        return gs.Simulation(cluster, trace, **arguments)._run(None, monitor).result()


def _title(options: Options, nodes: int, pod_by_pod: bool) -> str:
    source = options["path"] or f"{options['generate']:g} generated days"
    site = {
        name: MULTIFACTOR if isinstance(rule, gs.Multifactor) else rule
        for name, rule in options["site"].options().items()
    }
    rule = (
        "pod by pod"
        if pod_by_pod
        else "backfill {backfill}, order {order}, policy {policy}".format(**{**options, **site})
    )
    return f"{source} on {nodes:,} nodes, {rule}"


@click.command()
@workload_options
@load_option
@rule_options
@replay_options
@price_option
@click.option("--pod-by-pod", is_flag=True, help="Place members one at a time, which can deadlock.")
@click.option(
    "--jobs-out", type=click.Path(dir_okay=False), help="Write each job's times to this CSV or .parquet file."
)
@traffic_options
@report_option
@json_option
def simulate(
    price: float | None, pod_by_pod: bool, jobs_out: str | None, as_json: bool, **options: Any
) -> None:
    """Replay TRACE, a job log (SWF, CSV, TSV, Parquet, sacct or Batsim), or a generated workload.

    A DURATION is in seconds, or has a unit: 90, 5m, 1.5h, 2d.
    """
    _check(options, pod_by_pod, jobs_out)
    # The files are opened first, so that a bad path is refused before a long replay.
    with (
        exporting(jobs_out) if jobs_out else nullcontext() as write,
        open_report(options, jobs_out) as report,
        plotting("--fanout-plot", options["fanout_plot"], options, jobs_out, options["report"]) as ax,
    ):
        cluster, trace = load_workload(options)
        count_traffic = traffic_counter(options, cluster)
        arguments = simulate_arguments(options, cluster, trace)
        with using_functions(options):
            result = _replay(cluster, trace, pod_by_pod=pod_by_pod, **arguments)
        if write is not None:
            write(result.to_arrays())
        title = _title(options, len(cluster), pod_by_pod)
        traffic = count_traffic(result) if count_traffic else {}
        if ax is not None:
            from gangsched.plot import watch_traffic

            watch_traffic(traffic, ax=ax)
        if report is not None:
            report(result, title, price, traffic)

    deadlock = [] if result.deadlock is None else [str(result.deadlock)]
    assumed = traffic["slices"].notes if traffic else ()
    notes = list(dict.fromkeys([*trace.notes, *result.notes, *deadlock, *assumed]))
    for sentence in notes:
        note(sentence)
    figures = {**outcome(result), **accounts(result, price), "nodes": len(cluster), "notes": notes}
    if result.reservations:
        figures["reservations"] = reservation_figures(result.reservations)
        figures["lost_to_draining"] = result.lost_to_draining
    if cluster.topology:
        figures["spanning"] = result.spanning()
    if options["speed"]:
        figures["lost_to_spanning"] = result.lost_to_spanning
    if trace.recorded_start is not None:
        figures["versus_recorded"] = result.versus_recorded()
    if as_json:
        print_json(figures | ({"fanout": traffic_figures(traffic)} if traffic else {}))
    else:
        _print_tables(title, figures)
        if result.reservations:
            print_windows(windows_of(result))
        if traffic:
            print_traffic(traffic)
