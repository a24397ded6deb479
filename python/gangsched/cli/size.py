"""`gangsched size`."""

import math
from typing import Any

import click
import numpy as np

import gangsched as gs
from gangsched._compare.sizing import TARGETS, checked_target, search
from gangsched._report.wording import duration as show_duration
from gangsched.cli.loading import load_workload, simulate_arguments, uniform_cluster, using_functions
from gangsched.cli.options import load_option, replay_options, rule_options, workload_options
from gangsched.cli.output import json_option, note, print_json, print_table
from gangsched.cli.reserving import reservations
from gangsched.cli.traffic import plotting
from gangsched.cli.values import duration

_ROWS, _BAR = 16, 40


def _print_curve(sizing: gs.Sizing) -> None:
    """Some of the sizes, with a bar on a logarithmic scale."""
    waits = {
        int(n): float(wait) for n, wait in zip(sizing.sizes, sizing.waits, strict=True) if wait < math.inf
    }
    sizes = np.array([nodes for nodes in waits if nodes <= 1.25 * sizing.steady + 1])
    even = sizes[np.searchsorted(sizes, np.linspace(sizes[0], sizes[-1], _ROWS))].tolist()
    longest = math.log1p(max(waits.values())) or 1
    rows = [
        [
            f"{nodes:,}",
            show_duration(waits[nodes]),
            "meets" if waits[nodes] <= sizing.target else "",
            ("#" * round(_BAR * math.log1p(waits[nodes]) / longest)).ljust(_BAR),
        ]
        for nodes in sorted({*even, sizing.nodes - 1, sizing.nodes, sizing.steady} & waits.keys())
    ]
    what = TARGETS[sizing.statistic]
    title = f"{sizing.nodes:,} nodes are the fewest with a {what} of at most {show_duration(sizing.target)}"
    print_table(title, ["nodes", what, "", ""], rows, left=0)


@click.command()
@workload_options
@click.option("--p95-wait", type=duration, help="The target for the 95th percentile of the waits.")
@click.option("--p99-wait", type=duration, help="The target for the 99th percentile.")
@click.option("--mean-wait", type=duration, help="The target for the mean.")
@load_option
@rule_options
@replay_options
@click.option(
    "--plot", type=click.Path(dir_okay=False), help="Draw wait against size in this PNG, SVG or PDF file."
)
@json_option
def size(as_json: bool, **options: Any) -> None:
    """Find the fewest nodes on which TRACE, or a generated workload, meets a target for its waits.

    Give one target. With --generate, --nodes is the size that the workload is made for.
    A DURATION is in seconds, or has a unit: 90, 5m, 1.5h, 2d.
    """
    flag, target = checked_target({f"--{name.replace('_', '-')}": options[name] for name in TARGETS})
    if options["cluster"] or (options["nodes"] and options["path"]):
        raise ValueError(
            "size makes clusters of equal nodes, so it takes no --cluster, and with a trace no --nodes"
        )
    with plotting("--plot", options["plot"], options) as ax:
        if options["site"].files:
            raise ValueError("a site has its own nodes, so `size` takes no --site")
        largest, trace = load_workload({**options, "nodes": options["nodes"] or (options["path"] and 1)})
        arguments = simulate_arguments({**options, "reserve": ()}, largest, trace)

        def replay(nodes: int) -> gs.Result:
            cluster = uniform_cluster(options, trace, nodes)
            arguments["reservations"] = reservations(options["reserve"], cluster, trace)
            return gs.simulate(cluster, trace, **arguments)

        with using_functions(options):
            sizing = search(replay, trace, flag[2:].replace("-", "_"), target)
        if ax is not None:
            from gangsched.plot import waits_by_nodes

            waits_by_nodes(sizing, ax=ax)
    notes = list(dict.fromkeys([*trace.notes, *sizing.notes]))
    for sentence in notes:
        note(sentence)
    if as_json:
        figures = {name: getattr(sizing, name) for name in ("nodes", "steady", "statistic", "target")}
        print_json(figures | {"sizes": sizing.sizes.tolist(), "waits": sizing.waits.tolist(), "notes": notes})
    else:
        _print_curve(sizing)
