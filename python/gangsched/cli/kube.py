"""`gangsched kube run` and `gangsched kube queue`."""

import asyncio
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

import gangsched as gs
from gangsched._scheduler.plugins import load_order, load_policy
from gangsched._scheduler.rules import ORDERS
from gangsched.cli import options, output, values
from gangsched.kube._settings import Settings


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and host and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"{text!r} is not a host and a port, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _name(text: str) -> str:
    if len(text) > 253 or not re.fullmatch(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?", text):
        raise ValueError(f"{text!r} is not a Kubernetes name, of lower-case letters, digits, '-' and '.'")
    return text


def _timeout(text: str) -> float:
    if not (seconds := values.duration(text)):
        raise ValueError("it must be above 0, or no gang that is cut short could be finished")
    return seconds


@click.group()
def kube() -> None:
    """Schedule the pods of a Kubernetes cluster."""


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)  # It also raises what it logs.
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"{error.name} is missing: install the kube extra, gangsched[kube]") from None


_cluster_options = options.group(
    click.option(
        "--kubeconfig",
        metavar="FILE",
        type=click.Path(exists=True, dir_okay=False),
        help="Without it: KUBECONFIG, a pod's service account, or ~/.kube/config.",
    ),
    click.option("--context", metavar="NAME", help="The kubeconfig's context, if not its current one."),
    click.option(
        "--scheduler-name",
        type=_name,
        metavar="NAME",
        default=Settings.scheduler_name,
        help="The schedulerName of the pods to schedule. It also names the Lease, the ConfigMap and the gate.",
    ),
    click.option(
        "--lease-namespace",
        type=_name,
        metavar="NAME",
        help="That of the Lease and the ConfigMap. Without it: the pod's own, or else kube-system.",
    ),
)


@kube.command()
@_cluster_options
@click.option(
    "--mode",
    type=click.Choice(["bind", "gate"]),
    default=Settings.mode,
    help="Bind the pods, or narrow each to its node and lift its gate, for kube-scheduler to bind.",
)
@click.option(
    "--topology",
    metavar="KEY,...",
    default="",
    help="Node label keys, coarse to fine. Others that pods ask for are added.",
)
@click.option(
    "--backfill",
    type=values.backfill,
    default=Settings.backfill,
    help="none, easy, conservative, greedy, or a depth.",
)
@click.option(
    "--order", metavar="ORDER", default=Settings.order, help=f"{', '.join(ORDERS)}, or file.py:function."
)
@options.policy_option
@click.option("--preemption", is_flag=True, help="Evict whole gangs that rank lower, to make room.")
@click.option("--evict-bare-pods", is_flag=True, help="Also evict pods that no controller would recreate.")
@click.option("--dry-run", is_flag=True, help="Log what would be done, and write nothing.")
@click.option(
    "--gang-timeout",
    type=_timeout,
    metavar="TIME",
    default=f"{Settings.gang_timeout}s",
    help="How long a gang may stay partly bound before its pods are evicted.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    default=Settings.concurrency,
    help="The bindings in flight.",
)
@click.option(
    "--lease-duration",
    type=click.IntRange(2, 3600),
    default=Settings.lease_duration,
    help="The seconds after which a silent leader is replaced.",
)
@click.option(
    "--address", type=_address, metavar="HOST:PORT", help="Where to serve /healthz, /readyz and /metrics."
)
@click.option(
    "--history",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Add each finished gang to this CSV file, which simulate and compare read.",
)
def run(topology: str, **given: Any) -> None:
    """Place gangs of pods all or nothing, until interrupted."""
    with _needing_the_extra():
        from gangsched.kube._run import run
    settings = Settings(topology=tuple(key.strip() for key in topology.split(",") if key.strip()), **given)
    rules: dict[str, Any] = {"backfill": settings.backfill, "preemption": settings.preemption}
    rules |= {"order": load_order(settings.order), "policy": load_policy(settings.policy)}
    gs.Scheduler(
        gs.Cluster(topology=settings.topology), **rules
    )  # Bad options are refused before any request.
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(run(settings, rules))


def _amounts(amounts: Mapping[str, object]) -> str:
    return ",".join(f"{name}={amount}" for name, amount in amounts.items())


def _gang_line(gang: Mapping[str, Any]) -> list[str]:
    cells = (
        *(
            gang["place"],
            f"{gang['namespace']}/{gang['name']}",
            gang["state"],
            gang["team"],
            gang["priority"],
        ),
        f"{gang['bound']}/{gang['minimum'] or '?'}",
        gang["waits_for"],
        gang["expected_start"] or ("unknown" if gang["waits_for"] else None),
        gang["message"],
    )
    return ["" if cell is None else str(cell) for cell in cells]


@kube.command()
@_cluster_options
@output.json_option
def queue(*, as_json: bool, **given: Any) -> None:
    """Show each gang, its place, what it waits for and its expected start, and each team's usage."""
    with _needing_the_extra():
        from gangsched.kube._queue import read_queue
    logging.getLogger("gangsched.kube").setLevel(logging.ERROR)  # What matters is among the notes.
    listing = asyncio.run(read_queue(Settings(**given)))
    for note in listing["notes"]:
        output.note(note)
    if as_json:
        output.print_json(listing)
        return
    header = "PLACE", "GANG", "STATE", "TEAM", "PRIORITY", "BOUND", "WAITS FOR", "EXPECTED START", "WHY"
    output.print_lines(header, [_gang_line(gang) for gang in listing["gangs"]])
    if teams := listing["teams"]:
        columns = "usage", "guaranteed", "limit"
        rows = [[team["name"], team["parent"] or "", *(_amounts(team[c]) for c in columns)] for team in teams]
        click.echo()
        output.print_lines(("TEAM", "PARENT", *map(str.upper, columns)), rows)
