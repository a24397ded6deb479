"""`gangsched bench`."""

import sys
from contextlib import redirect_stdout
from statistics import fmean
from typing import Any

import click

from gangsched._core import POLICIES
from gangsched._gate import baseline, timing
from gangsched._scheduler.plugins import load_order, load_policy, running_policy
from gangsched._scheduler.rules import ORDERS
from gangsched.cli.gate import Gate, gate_options
from gangsched.cli.options import policy_option
from gangsched.cli.output import json_option, print_json, print_table
from gangsched.cli.progress import progress_bar

Rounds = list[tuple[timing.Side, timing.Side]]


def _setting(workload: str, rounds: Rounds) -> baseline.Setting:
    samples: dict[str, baseline.Figures] = {
        str(number): {"ratio": ours.seconds / peer.seconds, "mean_wait": ours.mean_wait}
        for number, (ours, peer) in enumerate(rounds)
    }
    return baseline.Setting(workload, workload, {}, samples)


def _row(workload: str, jobs: int, rounds: Rounds) -> dict[str, Any]:
    ours, peer = zip(*rounds, strict=True)
    return {
        "workload": workload,
        "jobs": jobs,
        "seconds_per_job": fmean(side.seconds for side in ours),
        "peer_seconds_per_job": fmean(side.seconds for side in peer),
        "ratio": fmean(a.seconds / b.seconds for a, b in rounds),
        "mean_wait": ours[0].mean_wait,
        "peer_mean_wait": peer[0].mean_wait,
    }


def _print(title: str, rows: list[dict[str, Any]]) -> None:
    header = ["workload", "jobs", "µs a job", "the peer's", "ratio", "mean wait, s", "the peer's"]
    cells = (
        [
            *(row["workload"], f"{row['jobs']:,}"),
            *(f"{1e6 * row[key]:,.1f}" for key in ("seconds_per_job", "peer_seconds_per_job")),
            *(f"{row['ratio']:,.2f}", f"{row['mean_wait']:,.1f}", f"{row['peer_mean_wait']:,.1f}"),
        ]
        for row in rows
    )
    print_table(title, header, cells)


@click.command()
@policy_option
@click.option("--order", metavar="ORDER", default="fifo", help=f"{', '.join(ORDERS)}, or file.py:function.")
@click.option(
    "--peer", type=click.Choice(list(POLICIES)), default="best_fit", help="The policy beside it, under fifo."
)
@click.option(
    "--workload",
    "workloads",
    type=click.Choice(list(timing.WORKLOADS)),
    multiple=True,
    help="Run only this one. Repeatable.",
)
@click.option("--nodes", type=click.IntRange(16, 100_000), default=1024, help="The cluster's size.")
@click.option("--rounds", type=click.IntRange(1, 1000), default=10, help="How often each side is timed.")
@gate_options
@json_option
def bench(workloads: tuple[str, ...], nodes: int, rounds: int, as_json: bool, **options: Any) -> int:
    """Time your policy or order beside a built-in policy, on standard workloads.

    The ratio is how many times as long yours takes, so it hardly depends on the machine. --fail-if can limit
    `ratio` and `mean_wait`.
    """
    gate = Gate("bench", options, ("ratio", "mean_wait"), ("ratio>+0", "mean_wait>+0"))
    cluster = timing.cluster_of(nodes)
    traces = {
        name: timing.trace_of(name, nodes) for name in timing.WORKLOADS if name in workloads or not workloads
    }
    basis = {"nodes": baseline.of_nodes(cluster), "jobs": baseline.of_jobs(traces.values())}
    basis |= {"workloads": ", ".join(traces), "peers": options["peer"], "rounds": str(rounds)}
    gate.check_basis(basis)
    timings: dict[str, Rounds] = {name: [] for name in traces}
    specs = options["policy"], options["order"]
    with redirect_stdout(sys.stderr), progress_bar("Timing") as progress, running_policy(*specs):
        sides = {"policy": load_policy(specs[0]), "order": load_order(specs[1])}, {"policy": options["peer"]}
        for turn in range(rounds):  # In turns, so that a change in the machine's speed meets both sides.
            for name, trace in traces.items():
                timings[name].append(
                    (timing.timed(cluster, trace, sides[0]), timing.timed(cluster, trace, sides[1]))
                )
            progress((turn + 1) / rounds)
    title = f"Policy {specs[0]} and order {specs[1]}, beside {options['peer']}, on {nodes:,} nodes"
    settings = [_setting(*pair) for pair in timings.items()]
    gate.decide(title, baseline.Baseline(command="bench", basis=basis, settings=settings))
    rows = [_row(name, len(traces[name]), timings[name]) for name in traces]
    if as_json:
        print_json({"nodes": nodes, "peer": options["peer"], "workloads": rows} | gate.document())
    else:
        _print(title, rows)
        gate.print()
    return int(gate.failed)
