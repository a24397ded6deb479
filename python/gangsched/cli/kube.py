"""`gangsched kube run`."""

import asyncio
import logging
import re
from typing import Any

import click

import gangsched as gs
from gangsched._scheduler.plugins import load_policy
from gangsched.cli import options, values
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


@kube.command()
@click.option(
    "--kubeconfig",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False),
    help="Without it: KUBECONFIG, a pod's service account, or ~/.kube/config.",
)
@click.option("--context", metavar="NAME", help="The kubeconfig's context, if not its current one.")
@click.option(
    "--scheduler-name",
    type=_name,
    metavar="NAME",
    default="gangsched",
    help="The schedulerName of the pods to schedule, and the Lease's name.",
)
@click.option(
    "--topology",
    metavar="KEY,...",
    default="",
    help="Node label keys, coarse to fine. Others that pods ask for are added.",
)
@click.option(
    "--backfill", type=values.backfill, default="easy", help="none, easy, conservative, greedy, or a depth."
)
@options.policy_option
@click.option("--preemption", is_flag=True, help="Evict whole gangs of lower priority to make room.")
@click.option("--evict-bare-pods", is_flag=True, help="Also evict pods that no controller would recreate.")
@click.option("--dry-run", is_flag=True, help="Log what would be done, and write nothing.")
@click.option(
    "--gang-timeout",
    type=_timeout,
    metavar="TIME",
    default="30s",
    help="How long a gang may stay partly bound before its pods are evicted.",
)
@click.option("--concurrency", type=click.IntRange(1, 1024), default=32, help="The bindings in flight.")
@click.option(
    "--lease-namespace", type=_name, metavar="NAME", help="Without it: the pod's own, or else kube-system."
)
@click.option(
    "--lease-duration",
    type=click.IntRange(2, 3600),
    default=10,
    help="The seconds after which a silent leader is replaced.",
)
@click.option(
    "--address", type=_address, metavar="HOST:PORT", help="Where to serve /healthz, /readyz and /metrics."
)
def run(topology: str, **given: Any) -> None:
    """Bind gangs of pods all or nothing, until interrupted."""
    try:
        from gangsched.kube._run import run
    except ModuleNotFoundError as error:
        raise ImportError(f"{error.name} is missing: install the kube extra, gangsched[kube]") from None
    settings = Settings(topology=tuple(key.strip() for key in topology.split(",") if key.strip()), **given)
    policy = load_policy(settings.policy)
    # Bad options are refused before any request is made.
    gs.Scheduler(gs.Cluster(topology=settings.topology), backfill=settings.backfill, policy=policy)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)  # It also raises what it logs.
    asyncio.run(run(settings, policy))
