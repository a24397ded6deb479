"""`gangsched fanout` with an audit log, and the reading of such logs for other commands."""

import os
from collections.abc import Sequence
from dataclasses import asdict

import click

from gangsched import _checks
from gangsched._core import NODE_LIMIT
from gangsched.cli.options import Options
from gangsched.cli.output import format_bytes, note, print_json, print_table
from gangsched.cli.progress import progress_bar
from gangsched.fanout._agents import AgentCost, Feeds, rank_agents
from gangsched.fanout._usage import Usage
from gangsched.formats._usage import read_usage

TOP, PODS = 20, 2000
_CAVEAT = "The log has no sizes, so the bytes are a model's: its rates, times the dump's objects, times its watchers."


def load_usage(names: Sequence[str], encoding: str | None) -> Usage:
    """The bar goes by the files' sizes, so it is full too soon if they are compressed."""
    total, done = sum(os.path.getsize(name) for name in names if os.path.isfile(name)), 0
    with progress_bar("Reading") as show:

        def advance(characters: int) -> None:
            nonlocal done
            done += characters
            show(min(done / max(total, 1), 1))

        return read_usage(names, encoding, advance)


def _rate(value: float) -> str:
    return f"{format_bytes(value)}/s"


def _print(agents: Sequence[AgentCost], feeds: Feeds, nodes: int, pods: int, top: int) -> None:
    shown, cut = agents[:top], f": the first {top:,} of {len(agents):,}" * (len(agents) > top)
    today, later = f"on {feeds.nodes:,} nodes", f"on {nodes:,}"

    def costs(rate: float, projected: float, start: float) -> list[str]:
        return [_rate(rate), _rate(projected), format_bytes(start)]

    def own(agent: AgentCost) -> tuple[float, float, float]:
        return agent.bytes_per_second, agent.projected_bytes_per_second, agent.job_start_bytes

    rows = [[each.name, "N²" * each.quadratic, *costs(*own(each))] for each in shown]
    rows.append([f"all {len(agents):,}", "", *costs(*map(sum, zip(*map(own, agents), strict=True)))])
    header = ["agent", "grows as", today, later, f"a job of {pods:,} pods {later}"]
    print_table(f"What the API servers send to each agent{cut}", header, rows, left=2)
    print_table(
        "What they watch and list",
        ["agent", "kind", "scope", "watches", "nodes", "lists every", "events", "lists"],
        (
            [
                *(agent.name * (index == 0), each.kind, each.scope, f"{each.watchers:,}", f"{each.nodes:,}"),
                "" if each.relist_seconds is None else f"{each.relist_seconds:,.0f} s",
                *(_rate(each.watch_bytes_per_second), _rate(each.list_bytes_per_second)),
            ]
            for agent in shown
            for index, each in enumerate(agent.watches[:top])
        ),
        left=3,
    )
    print_table(
        f"What each remedy alone would save {later} nodes",
        ["agent", "remedy", "saves", "share"],
        (
            [agent.name * (index == 0), remedy, _rate(gain), f"{gain / agent.projected_bytes_per_second:.1%}"]
            for agent in shown
            for index, (remedy, gain) in enumerate(agent.remedies.items())
        ),
        left=2,
    )
    click.echo(_CAVEAT)


def rank_from_log(options: Options, encoding: str | None) -> None:
    """`encoding` is that of the agents' watches, if the user knows it."""
    if (
        options["watchers"] is not None
        or options["count"] != 1
        or any(options[k] for k in ("event", "mode", "plot"))
    ):
        raise ValueError("with an audit log, give no --watchers, --count, --event, --mode or --plot")
    if options["nodes"] is not None:
        _checks.integer("--nodes", options["nodes"], 1, NODE_LIMIT)
    usage = load_usage(options["services"], options["text_encoding"])
    if not usage.seen:
        raise ValueError(f"{options['services'][-1]}: this is not an audit log in JSON lines")
    feeds, pods = Feeds(usage, encoding), PODS if options["pods"] is None else options["pods"]
    nodes = options["nodes"] or feeds.nodes
    agents = rank_agents(feeds, nodes, pods)
    for sentence in feeds.notes:
        note(sentence)
    if options["as_json"]:
        sizes = {"nodes": feeds.nodes, "projected_nodes": nodes, "pods": pods, "seconds": usage.seconds}
        print_json(sizes | {"agents": [asdict(agent) for agent in agents], "notes": feeds.notes})
    else:
        _print(agents, feeds, nodes, pods, options["top"] or TOP)
