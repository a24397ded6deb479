"""From the shared options to a cluster, a trace and the arguments of a replay."""

import dataclasses
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import click
from click.core import ParameterSource

import gangsched as gs
from gangsched._core import NODE_LIMIT
from gangsched._scheduler.plugins import load_order, load_policy, load_victims, running_policy
from gangsched.cli.options import Options
from gangsched.cli.output import note
from gangsched.cli.reserving import reservations
from gangsched.cli.site import MULTIFACTOR, downtime
from gangsched.formats import read_log

_DECIMALS = {"point": ".", "comma": ","}
_FUNCTIONS = ("policy", "order", "victims")


def _spelling(options: Options) -> dict[str, Any]:
    """What every reader of a table is told about how the file is written."""
    return {"decimal": _DECIMALS.get(options["decimal"]), "encoding": options["encoding"]}


def load_cluster(options: Options) -> gs.Cluster | None:
    """From the files of --cluster, if there are any. It prints their notes."""
    if not options["cluster"]:
        return None
    if options["nodes"] is not None:
        raise ValueError("give either --cluster FILE or --nodes N, not both")
    cluster = gs.read_cluster(*options["cluster"], topology=options["topology"], **_spelling(options))
    for sentence in cluster.notes:
        note(sentence)
    if click.get_current_context().get_parameter_source("gpus_per_node") is ParameterSource.COMMANDLINE:
        note("--gpus-per-node is not used, as the files of --cluster say what each node has")
    if options["empty"]:
        for placement in cluster.placements:
            cluster.release(placement)
    elif busy := len(cluster.placements):
        note(
            f"running work holds room on {busy:,} of {len(cluster):,} nodes throughout: --empty leaves it out"
        )
    return cluster


def level_of(cluster: gs.Cluster, flag: str, name: str | None) -> str | None:
    """The last part of a key, such as rack for example.com/rack, will do."""
    levels = (*cluster.topology, "node")
    if name is None or name in levels:
        return name
    matches = [level for level in levels if level.rpartition("/")[2] == name]
    if len(matches) != 1:
        raise ValueError(f"{flag} {name!r} is not a level of --topology, which has {', '.join(levels)}")
    return matches[0]


def _cluster_size(path: str, trace: gs.Trace) -> int:
    if trace.nodes is None:
        raise ValueError(
            f"{path}: the file does not give the cluster's size: pass --nodes N or --cluster FILE"
        )
    if trace.nodes > NODE_LIMIT:
        raise ValueError(
            f"{path}: the header's {trace.nodes:,} nodes are over the limit of {NODE_LIMIT:,}:"
            " pass --procs-per-node or --nodes"
        )
    return trace.nodes


def _log(options: Options, columns: dict[str, str]) -> gs.Trace:
    """If nothing else gives the nodes, the log's own node lists may."""
    how = {name: options[name] for name in ("procs_per_node", "shares", "dayfirst")} | _spelling(options)
    choice = options["site"]
    if choice.site or options["nodes"]:
        return gs.read_trace(options["path"], columns=columns, site=choice.site, **how)
    from gangsched.formats._site import Inference

    trace = read_log(options["path"], inference := Inference(), columns=columns, **how)
    if inference.site:
        choice.use(inference.site)
    return trace


def _load_site(options: Options) -> gs.Cluster:
    for flag in ("nodes", "cluster", "topology"):
        if options[flag]:
            raise ValueError(f"the files of --site give the nodes, so leave --{flag} out")
    site = gs.read_site(*options["site"].files, encoding=options["encoding"])
    options["site"].use(site)
    return site.cluster


def _trace(options: Options) -> gs.Trace:
    path, days = options["path"], options["generate"]
    if (path is None) == (days is None):
        raise ValueError("give either a TRACE file or --generate DAYS")
    shape = {name: options[name] for name in ("load", "teams", "priorities") if options[name] is not None}
    if path is not None:
        if shape:
            raise ValueError(f"--{next(iter(shape))} is for --generate, not for a trace file")
        columns = dict(options["column"])
        if len(columns) < len(options["column"]):
            raise ValueError("--column names a field twice")
        trace = _log(options, columns)
        return trace.since() if options["start_from_running"] else trace
    if options["start_from_running"]:
        raise ValueError("--start-from-running is for a log, not for --generate")
    if "teams" in shape:
        shape["teams"] = [team.strip() for team in shape["teams"].split(",")]
    return gs.generate_trace(options["nodes"] or 7500, days, rng=options["seed"], **shape)


def _node_resources(options: Options, trace: gs.Trace) -> dict[str, int]:
    """One processor a node is only a default, and must not keep out jobs that ask for cpu."""
    if trace.gpus is not None and options["procs_per_node"] == 1:
        return {"gpu": options["gpus_per_node"], "pods": 110}
    return {"cpu": options["procs_per_node"], "gpu": options["gpus_per_node"]}


def uniform_cluster(options: Options, trace: gs.Trace, nodes: int) -> gs.Cluster:
    return gs.Cluster.uniform(nodes, _node_resources(options, trace), topology=options["topology"])


def _confined(trace: gs.Trace, within: str | None, near: str | None) -> gs.Trace:
    if trace.gang is None:
        return trace.replace(gang=lambda size: gs.Gang(size, within=within, near=near))
    confined = {gang: gang._replace(within=within, near=near) for gang in set(trace.gang)}
    return trace.replace(gang=map(confined.__getitem__, trace.gang))


def load_workload(options: Options, cluster: gs.Cluster | None = None) -> tuple[gs.Cluster, gs.Trace]:
    """Pass the cluster of an earlier call, so that its files are not read again."""
    if cluster is None:
        cluster = _load_site(options) if options["site"].files else load_cluster(options)
    # The levels are checked before a long trace is read.
    outline = gs.Cluster(topology=options["topology"]) if cluster is None else cluster
    within, near = (level_of(outline, f"--{name}", options[name]) for name in ("within", "near"))
    trace = _trace(options if cluster is None else {**options, "nodes": len(cluster)})
    if cluster is None and options["site"].site:
        cluster = options["site"].site.cluster
    elif cluster is None:
        cluster = uniform_cluster(options, trace, options["nodes"] or _cluster_size(options["path"], trace))
    if within or near:
        trace = _confined(trace, within, near)
    return cluster, trace


def check_output(flag: str, name: str | None, options: Options) -> None:
    """No result may replace a file that the command reads."""
    if name in ("", "-"):  # Standard output has the command's own table or JSON.
        raise ValueError(f"{flag} must name a file, not {name!r}")
    if name is None or not os.path.exists(name):
        return
    for key in ("path", "cluster", "site", "faults", "services", *_FUNCTIONS):
        given = options[key].files if key == "site" and key in options else options.get(key) or ()
        for path in [given] if isinstance(given, str) else given:
            file = path.rpartition(":")[0] if key in _FUNCTIONS else path
            if os.path.exists(file) and os.path.samefile(file, name):
                raise ValueError(f"{name}: {flag} would overwrite the {'trace' if key == 'path' else key}")


def _teams(trace: gs.Trace, flag: str, named: Iterable[str]) -> list[str]:
    """The trace's teams, which must include those that an option names."""
    teams = [] if trace.team is None else sorted(set(trace.team.tolist()) - {""})
    for team in named:
        if team not in teams:
            known = ", ".join(teams[:10]) + ", ..." * (len(teams) > 10)
            raise ValueError(f"{flag} names the unknown team {team!r}: the trace has {known or 'no teams'}")
    return teams


def _quotas(given: tuple[tuple[str, gs.Quota], ...], trace: gs.Trace) -> dict[str, gs.Quota] | None:
    """The trace's other teams have no guarantee and no limit."""
    if not given:
        return None
    named = [team for team, _ in given]
    for team in named:
        if named.count(team) > 1:
            raise ValueError(f"--quota names the team {team!r} twice")
    return dict.fromkeys(_teams(trace, "--quota", named), gs.Quota()) | dict(given)


def _faults(options: Options) -> gs.Faults | None:
    rate, times = (
        options["failure_rate"] or 0,
        {name: options[name] for name in ("repair_time", "preflight_time")},
    )
    if options["faults"] is None:
        if options["fault_servers"] or options["fault_unit"]:
            raise ValueError("--fault-servers and --fault-unit need --faults")
        return gs.Faults(rate, **times) if rate else None
    log = gs.read_faults(
        options["faults"],
        servers=options["fault_servers"],
        unit=options["fault_unit"],
        dayfirst=options["dayfirst"],
        repair_time=options["repair_time"],
        **_spelling(options),
    )
    return dataclasses.replace(log, rate=rate, **times)


def using_functions(options: Options) -> AbstractContextManager[None]:
    return running_policy(*(options[name] for name in _FUNCTIONS))


def _speed(given: dict[str, float] | None, cluster: gs.Cluster) -> dict[str | None, float] | None:
    return {level_of(cluster, "--speed", level): share for level, share in given.items()} if given else None


def simulate_arguments(options: Options, cluster: gs.Cluster, trace: gs.Trace) -> dict[str, Any]:
    """The keyword arguments of `gs.simulate`. Call that within `using_functions`."""
    interval, cost = options["checkpoint_interval"], options["checkpoint_cost"]
    if cost and interval is None:
        raise ValueError("--checkpoint-cost needs --checkpoint-interval")
    if teams := [team for asked in options["reserve"] for team in asked.teams]:
        _teams(trace, "--reserve", teams)
    site, order = options["site"].options(), options["order"]
    windows = site.pop("reservations", {}) | downtime(trace, cluster, options["downtime"])
    if options["min_runtime"] is not None:
        site["min_runtime"] = options["min_runtime"]
    return {
        **{name: options[name] for name in ("backfill", "spares", "restart_time", "grace_period", "overrun")},
        "order": options["site"].multifactor() if order == MULTIFACTOR else load_order(order),
        "policy": load_policy(options["policy"]),
        "victims": load_victims(options["victims"]),
        "speed": _speed(options["speed"], cluster),
        "quotas": _quotas(options["quota"], trace),
        "preemption": not options["no_preemption"],
        "grow": not options["no_grow"],
        "reservations": windows | reservations(options["reserve"], cluster, trace),
        "default_estimate": options["default_estimate"],
        "faults": _faults(options),
        "checkpoints": None if interval is None else gs.Checkpoints(interval, cost),
        "rng": options["seed"],
        **site,
    }
