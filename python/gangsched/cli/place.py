"""`gangsched place`."""

from collections import Counter
from typing import Any

import click

import gangsched as gs
from gangsched._core import NODE_LIMIT
from gangsched._model.quantities import Quantity
from gangsched._scheduler.plugins import load_policy, running_policy
from gangsched.cli.loading import level_of, load_cluster
from gangsched.cli.options import Options, cluster_options, gpus_option, policy_option, seed_option
from gangsched.cli.output import json_option, note, print_json, print_table

_SPELLINGS = {"gpu": "gpu", "gpus": "gpu", "cpu": "cpu", "cpus": "cpu", "memory": "memory", "mem": "memory"}


def segment(text: str) -> tuple[str, int]:
    level, _, size = text.replace(":", "=").replace(",", "=").rpartition("=")
    if not level.strip() or not size.strip().isdecimal():
        raise ValueError(f"{text!r} is not a level and a size, as in rack=8")
    return level.strip(), int(size)


def _requests(given: tuple[str, ...], cluster: gs.Cluster) -> dict[str, Quantity] | None:
    requests: dict[str, Quantity] = {}
    for item in (item for text in given for item in text.split(",")):
        resource, _, amount = (word.strip() for word in item.partition("="))
        if not resource or not amount:
            raise ValueError(f"--request {item!r} is not a resource and an amount, as in gpu=2")
        if resource not in cluster.resources:
            resource = _SPELLINGS.get(resource.lower(), resource)
        if resource == "gpu":
            resource = cluster._catalog.gpu or resource
        if resource in requests:
            raise ValueError(f"--request has {resource!r} twice")
        if resource not in cluster.resources:
            note(f"no node has the resource {resource!r}: there are {', '.join(cluster.resources) or 'none'}")
        requests[resource] = amount
    return requests or None


def _gang(options: Options, cluster: gs.Cluster) -> gs.Gang:
    requests, groups = _requests(options["request"], cluster), options["segment"]
    if requests and "pods" in cluster.resources and any(gs.Node("n", requests).resources.values()):
        requests.setdefault("pods", 1)  # On Kubernetes, each member is a pod.
    return gs.Gang(
        options["size"],
        requests,
        min_size=options["min_size"],
        selector=options["selector"],
        tolerations=options["toleration"],
        segment=groups and (str(level_of(cluster, "--segment", groups[0])), groups[1]),
        **{name: level_of(cluster, f"--{name}", options[name]) for name in ("within", "near", "spread")},
    )


def _cluster(options: Options) -> gs.Cluster:
    if (cluster := load_cluster(options)) is not None:
        return cluster
    if options["nodes"] is None:
        raise ValueError("give either --cluster FILE or --nodes N")
    return gs.Cluster.uniform(
        options["nodes"], {"gpu": options["gpus_per_node"]}, topology=options["topology"]
    )


def _print_nodes(cluster: gs.Cluster, members: Counter[str]) -> None:
    rows = []
    for name, count in members.items():
        labels = cluster.node(name).labels if cluster.topology else {}
        rows.append([name, *(labels.get(level, "-") for level in cluster.topology), f"{count:,}"])
    title = f"Placed {members.total():,} on {len(members):,} of {len(cluster):,} nodes"
    print_table(title, ["node", *cluster.topology, "members"], rows, left=1 + len(cluster.topology))


@click.command()
@cluster_options
@click.option("--nodes", type=click.IntRange(1, NODE_LIMIT), help="So many identical nodes, and no file.")
@gpus_option
@click.option("--size", type=click.IntRange(1), required=True, help="The gang's members.")
@click.option("--min-size", type=click.IntRange(1), help="Take as many as fit, but no fewer than this.")
@click.option(
    "--request",
    multiple=True,
    metavar="RESOURCE=N,...",
    help="What each member takes, such as gpu=2,memory=64Gi. Without it, a whole node.",
)
@click.option("--selector", help="The nodes that suit, such as 'model in (h100,h200),!spot'.")
@click.option(
    "--toleration", multiple=True, metavar="KEY[=VALUE][:EFFECT]", help="A taint to tolerate. Repeatable."
)
@click.option("--within", metavar="LEVEL", help="It must fit in one domain of this level.")
@click.option("--near", metavar="LEVEL", help="It prefers few domains of this level.")
@click.option("--segment", type=segment, metavar="LEVEL=N", help="In groups of N, each inside one domain.")
@click.option("--spread", metavar="LEVEL", help="At most one member in each domain of this level.")
@policy_option
@seed_option
@json_option
def place(as_json: bool, **options: Any) -> None:
    """Show where a gang would go on a cluster, or why it would not.

    The exit status is 0 either way. The resource gpu stands for the cluster's own, such as nvidia.com/gpu.
    """
    cluster = _cluster(options)
    gang, policy = _gang(options, cluster), load_policy(options["policy"])
    why = cluster.explain(gang)
    with running_policy(options["policy"]):
        placement = cluster.place(gang, policy, rng=options["seed"])
    members = [] if placement is None else cluster.names(placement.members)
    if as_json:
        answer = {
            "placed": placement is not None,
            "verdict": why.verdict,
            "fit": why.fit,
            "causes": why.causes,
        }
        where = {"nodes": list(dict.fromkeys(members)), "members": members}
        print_json({**answer, **where, "explanation": str(why), "notes": cluster.notes})
    elif placement is None:
        click.echo(str(why))
    else:
        _print_nodes(cluster, Counter(members))
