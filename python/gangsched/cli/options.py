"""Options that commands share: what a made-up cluster looks like, what is replayed on it, and by which rules."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from gangsched._core import NODE_LIMIT, POLICIES
from gangsched._scheduler.rules import BACKFILLS, ORDERS, VICTIMS
from gangsched.cli.reserving import request
from gangsched.cli.site import MULTIFACTOR, SiteChoice
from gangsched.cli.values import UNITS, amount, backfill, column, duration, quota, setting, speed, topology

Options = Mapping[str, Any]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

topology_option = click.option(
    "--topology",
    metavar="LEVEL=N,...",
    callback=topology,
    help="The nodes in each domain, coarse to fine, such as block=500,rack=20. With --cluster, label keys.",
)
gpus_option = click.option("--gpus-per-node", type=click.IntRange(0), default=8, help="The GPUs in a node.")
policy_option = click.option(
    "--policy", metavar="POLICY", default="best_fit", help=f"{', '.join(POLICIES)}, or file.py:function."
)
seed_option = click.option("--seed", type=click.IntRange(0), default=0, help="Seeds whatever is random.")
encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    help="The text encoding of the files, such as cp1251, if it is not detected.",
)
set_option = click.option(
    "--set",
    "settings",
    type=setting,
    multiple=True,
    metavar="KEY=NUMBER",
    help="Override a coefficient. Repeatable.",
)


def group(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


# What `load_cluster` reads. --cluster is eager, as it settles what --topology means.
cluster_options = group(
    click.option(
        "--cluster",
        multiple=True,
        is_eager=True,
        metavar="FILE",
        help="Node pools, a node table, kubectl's nodes or pods, scontrol's nodes or topology.conf. Repeatable.",
    ),
    click.option("--empty", is_flag=True, help="Leave out the work that those files show running."),
    topology_option,
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), help="What marks decimals, as in 1,234."
    ),
    encoding_option,
)

# What `load_workload` reads, with the seed of `replay_options`.
load_option = click.option(
    "--load", type=amount, help="The part of the time that generated jobs ask for, if not 0.8."
)
workload_options = group(
    click.argument("path", metavar="[TRACE]", required=False),
    click.option("--generate", type=amount, metavar="DAYS", help="Replay a generated workload, and no file."),
    click.option("--teams", metavar="NAME,...", help="The teams among which its jobs are drawn."),
    click.option("--priorities", type=click.IntRange(1), help="How many priorities its jobs draw from."),
    click.option(
        "--nodes", type=click.IntRange(1, NODE_LIMIT), help="The cluster's size, if not the header's."
    ),
    click.option(
        "--procs-per-node", type=click.IntRange(1), default=1, help="The trace's processors in a node."
    ),
    click.option(
        "--column",
        type=column,
        multiple=True,
        metavar="FIELD=HEADER[:UNIT]",
        help="The table's column for a field, such as runtime=Took:min. Repeat it for each field.",
    ),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read a date such as 01/02/2024."),
    click.option("--shares", is_flag=True, help="Keep shares of one GPU, and do not round them up."),
    click.option(
        "--start-from-running",
        is_flag=True,
        help="Begin with the jobs that the log shows running before any ended.",
    ),
    gpus_option,
    cluster_options,
    click.option(
        "--site",
        multiple=True,
        metavar="FILE...",
        callback=SiteChoice,
        help="A Slurm site's own files, for its nodes and its rules: slurm.conf, sacctmgr's lists and more.",
    ),
    click.option("--within", metavar="LEVEL", help="Every job must fit in one domain of this level."),
    click.option("--near", metavar="LEVEL", help="Every job prefers few domains of this level."),
)

# These two are what `simulate_arguments` reads. A command that compares rules gives it each choice of the first.
rule_options = group(
    click.option(
        "--backfill",
        type=backfill,
        default="easy",
        help=f"{', '.join(BACKFILLS)}, or how many blocked jobs get a reservation.",
    ),
    click.option(
        "--order",
        metavar="ORDER",
        default="fifo",
        help=f"{', '.join(ORDERS)}, a site's {MULTIFACTOR}, or file.py:function.",
    ),
    policy_option,
)
replay_options = group(
    click.option(
        "--quota",
        type=quota,
        multiple=True,
        metavar="TEAM:gpu=N[:LIMIT]",
        help="What a team is guaranteed, and may have at most. Repeat it for each team.",
    ),
    click.option("--no-preemption", is_flag=True, help="Stop no job to make room for another."),
    click.option(
        "--victims",
        metavar="RULE",
        default="lowest",
        help=f"Whom to stop: {', '.join(VICTIMS)}, or file.py:function.",
    ),
    click.option(
        "--speed",
        type=speed,
        metavar="LEVEL=SHARE,...",
        help="The speed of a job that spans more domains than it needs, such as rack=0.9,block=0.7.",
    ),
    click.option("--no-grow", is_flag=True, help="Give no more members to an elastic job that runs."),
    click.option(
        "--reserve",
        type=request,
        multiple=True,
        metavar="KEY=VALUE,...",
        help="Set nodes aside, as in nodes=all,start=2d,duration=4h. Other keys: end, teams, name. Repeatable.",
    ),
    click.option(
        "--downtime",
        type=duration,
        help="Reserve all nodes where the log shows jobs waiting and none running for so long.",
    ),
    click.option("--min-runtime", type=duration, help="How long a job runs before it may be preempted."),
    click.option(
        "--default-estimate", type=duration, help="The estimate of a job that has none, if not its runtime."
    ),
    click.option(
        "--spares", type=click.IntRange(0, NODE_LIMIT), default=0, help="Idle nodes held for repairs."
    ),
    click.option(
        "--failure-rate", type=amount, metavar="RATE", help="Failures for each node and day, such as 0.005."
    ),
    click.option(
        "--faults", metavar="FILE", help="A fault log to replay: node, start and end, or InfiniteHBD's."
    ),
    click.option(
        "--fault-servers", type=click.IntRange(1), help="The servers that the log covers, healthy ones too."
    ),
    click.option("--fault-unit", type=click.Choice(list(UNITS)), help="The unit of the log's plain numbers."),
    click.option("--repair-time", type=duration, default="1d", help="How long a failed node is down."),
    click.option("--preflight-time", type=duration, default="0", help="How long its checks then take."),
    click.option("--checkpoint-interval", type=duration, help="How long a job computes between checkpoints."),
    click.option("--checkpoint-cost", type=duration, default="0", help="How long a checkpoint takes."),
    click.option(
        "--restart-time", type=duration, default="0", help="How long an interrupted job takes to resume."
    ),
    click.option(
        "--grace-period", type=duration, default="0", help="How long a preempted job keeps its nodes."
    ),
    click.option(
        "--overrun",
        type=click.Choice(["extend", "cut"]),
        default="extend",
        help="When a job outruns its estimate: raise the estimate, or cut the job short.",
    ),
    seed_option,
)
price_option = click.option(
    "--price", type=amount, help="The price of a GPU-hour, to give the results in money."
)
