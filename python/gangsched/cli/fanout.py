"""`gangsched fanout`."""

from dataclasses import asdict
from typing import Any

import click

from gangsched.cli.agents import PODS, TOP, rank_from_log
from gangsched.cli.options import Options
from gangsched.cli.output import format_bytes, json_option, note, print_json, print_table
from gangsched.cli.traffic import audit_option, plotting, services_option
from gangsched.fanout import MODES, Ranking, Result, Services, node_change, rank
from gangsched.fanout._count import EVENTS
from gangsched.fanout._rank import Cost
from gangsched.fanout._sizes import ENCODINGS
from gangsched.formats import read_services
from gangsched.formats._usage import is_audit_log

# Measured with etcd's default request limit and names of the default length.
ETCD_REFUSES_FROM = 13_105


def _figures(result: Result) -> dict[str, Any]:
    return {
        "events": result.events,
        "bytes": result.bytes,
        "delivered_events": result.delivered_events,
        "delivered_bytes": result.delivered_bytes,
        "first_list_bytes": result.first_lists.bytes,
        **({"truncated_range": result.truncated_range} if result.truncated_range else {}),
    }


def _row(result: Result) -> list[str]:
    sizes = (result.bytes, result.by_server.bytes.max(), result.delivered_bytes, result.first_lists.bytes)
    return [result.mode, f"{result.events:,}", *(format_bytes(int(size)) for size in sizes)]


def _print_change(results: dict[str, Result], options: Options) -> None:
    audience = "every node" if options["watchers"] is None else "{watchers:,}".format(**options)
    title = "What the API servers send: {event} x {count:,}, {nodes:,} nodes, {} watching, {encoding}"
    print_table(
        title.format(audience, **options),
        ["mode", "events", "bytes", "busiest server", "nodes receive", "first lists"],
        map(_row, results.values()),
    )
    if (between := results["endpoints_truncated"].truncated_range) and len(set(between)) > 1:
        click.echo(
            "Depending on timing, endpoints_truncated is from {} to {}.".format(*map(format_bytes, between))
        )


def _share(part: float, total: float) -> str:
    return f"{part / total:.1%}" if total else "-"


def _print_ranking(ranking: Ranking, top: int) -> None:
    mode, services, watchers = ranking.mode, ranking.services, ranking.watchers
    total, received = ranking.total[mode].bytes, sum(each.bytes for each in watchers)

    def sent(costs: dict[str, Cost]) -> list[str]:
        return [*(format_bytes(cost.bytes) for cost in costs.values()), _share(costs[mode].bytes, total)]

    rows = [
        [s.name, f"{s.endpoints:,}", f"{s.watches:,}", format_bytes(s.pod_bytes), *sent(s.costs)]
        for s in services[:top]
    ]
    print_table(
        f"What the API servers send for one {ranking.event}, as a mean over {ranking.nodes:,} nodes, ranked by {mode}",
        ["service", "pods", "watches", "one pod", *MODES, "share"],
        [*rows, [f"all {len(services):,}", "", "", "", *sent(ranking.total)]],
    )
    print_table(
        f"What the watchers receive of it{f': the first {top:,} of {len(watchers):,}' * (len(watchers) > top)}",
        ["watcher", "pods", "services", "bytes", "share"],
        (
            [w.name, f"{w.pods:,}", f"{w.services:,}", format_bytes(w.bytes), _share(w.bytes, received)]
            for w in watchers[:top]
        ),
    )


def _plot(ax: Any, nodes: int, event: str, services: Services | None, options: Options) -> None:
    if ax is not None:
        from gangsched.plot import watch_bytes

        given = {"watchers": options["watchers"], "count": options["count"], "sizes": options["encoding"]}
        watch_bytes(nodes, event, services=services, ax=ax, **given)


def _note_etcd(addresses: int) -> None:
    if addresses >= ETCD_REFUSES_FROM:
        note(f"etcd refuses whole Endpoints from {ETCD_REFUSES_FROM:,} addresses; they are counted anyway")


def _rank(options: Options) -> None:
    if options["watchers"] is not None or options["count"] != 1:
        raise ValueError(
            "files name their own watchers and are ranked for one node: give no --watchers or --count"
        )
    with plotting("--plot", options["plot"], options) as ax:
        services = read_services(*options["services"], encoding=options["text_encoding"])
        event, mode = options["event"] or "unready", options["mode"] or "slices"
        ranking = rank(services, event, mode=mode, nodes=options["nodes"], sizes=options["encoding"])
        _plot(ax, ranking.nodes, event, services, options)
    for sentence in ranking.notes:
        note(sentence)
    _note_etcd(max(each.endpoints for each in ranking.services))
    if options["as_json"]:
        document = asdict(ranking)
        print_json(document.pop("total") | document)
    else:
        _print_ranking(ranking, options["top"] or TOP)


def _change(options: Options) -> None:
    for key in ("nodes", "event"):
        if options[key] is None:
            raise ValueError(f"Missing option '--{key}', which is needed unless a file of services is given.")
    if options["mode"] or options["top"]:
        raise ValueError("--mode and --top are for ranking, which needs a file of services")
    nodes, event, count = options["nodes"], options["event"], options["count"]
    with plotting("--plot", options["plot"], options) as ax:
        results = node_change(
            nodes, event, watchers=options["watchers"], count=count, sizes=options["encoding"]
        )
        _plot(ax, nodes, event, None, options)
    _note_etcd(nodes + (count if event == "join" else 0))
    if options["as_json"]:
        print_json({mode: _figures(result) for mode, result in results.items()})
    else:
        _print_change(results, options)


@click.command()
@click.argument("files", nargs=-1)
@click.option(
    "--nodes", type=int, help="Nodes before the change, or to project to. Required unless the files say."
)
@click.option("--watchers", type=int, help="So many watchers that stay throughout.  [default: every node]")
@click.option(
    "--event",
    type=click.Choice(EVENTS),
    help="leave and unready hit the lowest nodes. Required without files, and unready by default with them.",
)
@click.option("--count", default=1, help="Nodes that change, one after another.")
@click.option(
    "--encoding",
    "encodings",
    multiple=True,
    metavar="NAME",
    help="protobuf or json for the watch events, or the files' text encoding, such as cp1251. Repeat it to give both."
    "  [default: protobuf]",
)
@services_option
@audit_option
@click.option(
    "--pods",
    type=click.IntRange(0, 10_000_000),
    help=f"With an audit log, the job whose start is priced.  [default: {PODS}]",
)
@click.option("--mode", type=click.Choice(MODES), help="Rank by the bytes in this mode.  [default: slices]")
@click.option("--top", type=click.IntRange(1), help=f"Rows in a ranking's table.  [default: {TOP}]")
@click.option(
    "--plot", metavar="FILE.png", help="Plot bytes against nodes for each mode, as PNG, SVG or PDF."
)
@json_option
def fanout(files: tuple[str, ...], encodings: tuple[str, ...], **options: Any) -> None:
    """Compare what a node's change costs in each watch mode, for a service that every node belongs to.

    With FILES, or --services, rank the services and watchers in them by that cost. If one of them is an
    API server's audit log, rank the agents in it by what they watch, with sizes from kubectl's dumps.
    """
    options["services"] += files + options["audit"]
    options |= {"encoding": "protobuf", "text_encoding": None}
    for name in encodings:
        if name not in ENCODINGS and not options["services"]:
            raise ValueError(
                f"--encoding must be {' or '.join(ENCODINGS)} when no file is read, not {name!r}"
            )
        options["encoding" if name in ENCODINGS else "text_encoding"] = name
    if options["audit"] or any(map(is_audit_log, options["services"])):
        rank_from_log(options, next((name for name in encodings if name in ENCODINGS), None))
    elif options["pods"] is not None:
        raise ValueError("--pods needs an audit log")
    else:
        (_rank if options["services"] else _change)(options)
