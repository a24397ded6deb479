"""Watch traffic in `simulate`, and the options that it shares with `fanout`."""

import importlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

import gangsched as gs
from gangsched._export import replacing
from gangsched._report.wording import TRAFFIC_HEADER, WATCHES_HEADER, traffic_rows, watch_rows
from gangsched.cli.agents import TOP, load_usage
from gangsched.cli.loading import check_output
from gangsched.cli.options import Options, group
from gangsched.cli.output import note, print_table
from gangsched.cli.values import duration
from gangsched.fanout import Timeline
from gangsched.fanout._agents import Feeds
from gangsched.fanout._replay import BURSTS, FAILURES, counter
from gangsched.fanout._replay_watches import usual_watches
from gangsched.fanout._sizes import ENCODINGS

_PICTURES = ("png", "svg", "pdf")
_SETTINGS = {
    "fanout_encoding": "sizes",
    "fanout_failure": "failure",
    "fanout_burst": "burst",
    "fanout_interval": "interval_seconds",
}

services_option = click.option(
    "--services",
    multiple=True,
    metavar="FILE",
    help="Services and watchers: a short TOML, YAML or JSON file, or kubectl's dump. Repeat it for more files.",
)
audit_option = click.option(
    "--audit",
    multiple=True,
    metavar="FILE",
    help="An API server's audit log, for its watchers, or kubectl's dump, for their objects. Repeatable.",
)
traffic_options = group(
    click.option(
        "--fanout",
        is_flag=True,
        help="Count watch traffic. --services, --audit and each --fanout-* imply it.",
    ),
    services_option,
    audit_option,
    click.option(
        "--fanout-encoding", type=click.Choice(ENCODINGS), help="Of watch events.  [default: protobuf]"
    ),
    click.option(
        "--fanout-failure",
        type=click.Choice(list(FAILURES)),
        help="What a failed node's pods do.  [default: unready]",
    ),
    click.option(
        "--fanout-burst",
        type=click.Choice(BURSTS),
        help="How a gang's pods are written.  [default: together]",
    ),
    click.option(
        "--fanout-interval",
        type=duration,
        metavar="DURATION",
        help="The step of the traffic over time.  [default: 60]",
    ),
    click.option("--fanout-plot", metavar="FILE.png", help="Plot the traffic over time, as PNG, SVG or PDF."),
)


@contextmanager
def plotting(flag: str, path: str | None, options: Options, *others: str | None) -> Iterator[Any]:
    """Axes that are saved if the block ends without an error, or None without a path. It fails before a long run."""
    if path is None:
        yield None
        return
    check_output(flag, path, options)
    if (kind := path.rpartition(".")[2].lower()) not in _PICTURES:
        raise ValueError(f"{path}: {flag} must name a .png, .svg or .pdf file")
    if os.path.realpath(path) in (os.path.realpath(other) for other in others if other):
        raise ValueError(f"{path}: {flag} would overwrite the command's other output")
    importlib.import_module("gangsched._report.draw")  # Which names the extra, if it is missing.
    from matplotlib.figure import Figure

    with replacing(path) as file:
        figure = Figure((8, 4.5), 160, layout="constrained")
        yield figure.subplots()
        figure.savefig(file.buffer, format=kind)


def traffic_counter(
    options: Options, cluster: gs.Cluster
) -> Callable[[gs.Result], dict[str, Timeline]] | None:
    """None if no traffic was asked for. The files are read and checked now, before a long replay."""
    settings = {name: options[key] for key, name in _SETTINGS.items() if options[key] is not None}
    if not (
        settings or options["fanout"] or options["services"] or options["audit"] or options["fanout_plot"]
    ):
        return None
    if options["fanout_interval"] == 0:
        raise ValueError("--fanout-interval must be above 0")
    services = (
        gs.read_services(*options["services"], encoding=options["encoding"]) if options["services"] else None
    )
    nodes = cluster._catalog.size
    watches = usual_watches(nodes, options["fanout_encoding"] or "protobuf")
    if options["audit"]:
        if not (usage := load_usage(options["audit"], options["encoding"])).seen:
            raise ValueError("--audit needs an API server's audit log, and not only a dump")
        feeds = Feeds(usage, options["fanout_encoding"])
        watches = feeds.for_replay(nodes)
        for sentence in feeds.notes:
            note(sentence)
    return counter(nodes, services, watches=watches, **settings)


def traffic_figures(traffic: Mapping[str, Timeline]) -> dict[str, Any]:
    """For JSON."""
    totals = (
        "events",
        "bytes",
        "delivered_bytes",
        "first_list_bytes",
        "peak_bytes_per_second",
        "interval_seconds",
    )
    return {
        mode: {
            **{key: getattr(each, key) for key in totals},
            "by_cause": {cause: int(part.bytes.sum()) for cause, part in each.by_cause.items()},
            "by_service": each.by_service,
            "by_watch": each.by_watch,
            "over_time": {
                "times": each.times.tolist(),
                "events": each.over_time.events.tolist(),
                "bytes": each.over_time.bytes.tolist(),
            },
        }
        for mode, each in traffic.items()
    }


def print_traffic(traffic: Mapping[str, Timeline]) -> None:
    title = f"Watch traffic from the API servers, a model; the peak is over {traffic['slices'].interval_seconds:g} s"
    print_table(title, TRAFFIC_HEADER, traffic_rows(traffic))
    print_table(
        "What they also send to the watchers of pods, nodes and other kinds",
        WATCHES_HEADER,
        watch_rows(traffic, TOP),
    )
