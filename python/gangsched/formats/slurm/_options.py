"""A site's settings, as the options of a replay; and the names of those that a replay leaves out."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from gangsched._model.limit import EACH, Limit
from gangsched._model.multifactor import WEEK, Multifactor
from gangsched._model.reservation import Reservation
from gangsched.formats.slurm import _values
from gangsched.formats.slurm._conf import Entry
from gangsched.formats.slurm._hostlist import expand
from gangsched.formats.slurm._requests import JobRules

_WEIGHTS = {
    "age": "age",
    "fair_share": "fairshare",
    "size": "jobsize",
    "qos": "qos",
    "partition": "partition",
}
_RATIONS = {
    "bf_max_job_user": {"user": EACH},
    "bf_max_job_part": {"partition": EACH},
    "bf_max_job_user_part": {"user": EACH, "partition": EACH},
}
# Each with the values at which it changes nothing.
_SETTINGS = {
    "FairShareDampeningFactor": ("1",),
    "PriorityWeightAssoc": ("0",),
    "PriorityWeightTRES": (),
    "PriorityFlags": ("fair_tree",),
    "PriorityUsageResetPeriod": (),
    "PrioritySiteFactorPlugin": ("site_factor/none",),
    "JobSubmitPlugins": (),
    "Licenses": (),
    "OverTimeLimit": ("0",),
    "SuspendTime": ("-1", "infinite"),
}
_OF_PARTITIONS = {
    "OverSubscribe": ("no", "exclusive"),
    "ExclusiveUser": ("no",),
    "LLN": ("no",),
    "MaxCPUsPerNode": ("unlimited",),
    "GraceTime": ("0",),
    "State": ("up",),
}


def _parameters(rules: JobRules) -> dict[str, str]:
    listed = _values.items(rules.configuration.setting("schedulerparameters").lstrip("="))
    return {item.partition("=")[0].lower(): item.partition("=")[2] for item in listed}


def _parameter(rules: JobRules, name: str) -> int:
    if not (text := _parameters(rules).get(name)):
        return 0
    with rules.configuration.settings["schedulerparameters"].blamed():
        return _values.count(name, text)


def _backfill(rules: JobRules) -> str | int:
    if "builtin" in rules.configuration.setting("schedulertype").lower():
        return "none"
    return _parameter(rules, "bf_max_job_test") or _parameter(rules, "max_job_bf") or 500


def _rations(rules: JobRules) -> list[Limit]:
    counts = {name: _parameter(rules, name) for name in _RATIONS}
    return [Limit(max_backfill=count, **_RATIONS[name]) for name, count in counts.items() if count]  # type: ignore[arg-type]


def _billing(rules: JobRules, left_out: dict[str, None]) -> dict[str, float] | None:
    """A replay has one set of prices, so the partitions must agree."""
    partitions = list(rules.configuration.partitions.values())
    if len(texts := {each.get("tresbillingweights").lower() for each in partitions}) > 1:
        left_out["TRESBillingWeights that differ by partition"] = None
    if len(texts) != 1:
        return None
    prices = {}
    for item in _values.items(texts.pop()):
        if not (
            match := re.fullmatch(r"(?:gres/)?([\w/:-]+)=([0-9]{1,12}(?:\.[0-9]*)?|\.[0-9]+)([kmgtp]?)", item)
        ):
            raise ValueError(
                f"{partitions[0].where}: {item!r:.40} is not a weight such as cpu=1.0 or mem=0.25G"
            )
        name = "memory" if match[1] == "mem" else match[1]
        if name in rules.cluster.resources:
            prices[name] = float(match[2]) / 1024 ** " kmgtp".index(
                match[3] or ("m" if name == "memory" else " ")
            )
        else:
            left_out[f"the billing of {match[1]}"] = None
    return prices or None


def _order(rules: JobRules, left_out: dict[str, None]) -> str | Multifactor:
    configuration, accounts = rules.configuration, rules.accounts
    weights = {name: configuration.number(f"priorityweight{key}", 0) for name, key in _WEIGHTS.items()}
    if "basic" in configuration.setting("prioritytype").lower() or not any(weights.values()):
        return "fifo"
    if weights["fair_share"] and not accounts:
        left_out["the shares (taken to be equal: add sacctmgr's associations)"] = None
    if weights["qos"] and not accounts.qos:
        left_out["the priorities of QOS (add sacctmgr's QOS)"] = None
    factors = {}
    for name, partition in rules.partitions.items():
        with partition.blamed():
            factors[name] = _values.count(
                "PriorityJobFactor", partition.get("priorityjobfactor", "priority") or "1"
            )
    shares, usage = accounts.shares()
    return Multifactor(
        **weights,
        max_age=min(configuration.seconds("prioritymaxage", WEEK), 1e15) or 1,
        half_life=configuration.seconds("prioritydecayhalflife", WEEK) or math.inf,
        shares=shares,
        usage=usage,
        qos_priorities=accounts.priorities(),
        partition_priorities=factors,
        billing=_billing(rules, left_out),
        favor_small=configuration.setting("priorityfavorsmall").lower() in ("yes", "1"),
    )


def _limits(rules: JobRules, left_out: dict[str, None]) -> dict[str, Any]:
    """Slurm enforces them only if it is told to. Without its configuration, they are taken to count."""
    accounts, resources = rules.accounts, set(rules.cluster.resources)
    enforced = set(_values.items(rules.configuration.setting("accountingstorageenforce").lower()))
    if "clustername" in rules.configuration.settings and not enforced & {"limits", "safe", "all"}:
        return {}
    if enforced and not accounts and not accounts.qos:
        left_out["limits (add sacctmgr's associations and QOS)"] = None
    limits = [limit for name in accounts.qos for limit in accounts.limits(name, resources, qos=name)]
    for name, partition in rules.partitions.items():
        if (qos := partition.get("qos")) in accounts.qos:
            limits += accounts.limits(qos, resources, partition=name)
        elif qos and accounts.qos:
            raise ValueError(f"{partition.where}: the partition {name!r} has the unknown QOS {qos!r}")
    return {
        name: value
        for name, value in {"quotas": accounts.quotas(resources), "limits": limits}.items()
        if value
    }


def _preemption(rules: JobRules, left_out: dict[str, None]) -> dict[str, Any]:
    configuration = rules.configuration
    mode = configuration.setting("preemptmode", "OFF").upper()
    if rules.preempts_by not in ("partition_prio", "qos"):
        return {"preemption": False}
    if mode not in ("OFF", "REQUEUE"):
        left_out[f"PreemptMode={mode} (a preempted job is queued again)"] = None
    exempt = configuration.seconds("preemptexempttime", 0)
    return {"preemption": True} | ({"min_runtime": exempt} if 0 < exempt < math.inf else {})


def _reservations(
    rules: JobRules, entries: Iterable[Entry], left_out: dict[str, None]
) -> dict[str, Reservation]:
    found = {}
    for entry in entries:
        with entry.blamed():
            if not entry.fields["reservationname"]:
                raise ValueError("a reservation needs a name")
            start, end = (_values.instant(key, entry.get(key.lower())) for key in ("StartTime", "EndTime"))
            if math.isnan(start + end):
                raise ValueError("a reservation needs its StartTime and its EndTime")
            flags = set(_values.items(entry.get("flags").upper()))
            for flag in flags & {
                "HOURLY",
                "DAILY",
                "WEEKDAY",
                "WEEKEND",
                "WEEKLY",
                "TIME_FLOAT",
                "FLEX",
                "REPLACE",
            }:
                left_out[f"the reservation flag {flag}"] = None
            accounts, users = (set(_values.items(entry.get(key))) for key in ("accounts", "users"))
            teams = (
                rules.accounts.teams_of(accounts, users)
                if (accounts or users) and "MAINT" not in flags
                else []
            )
            hosts = entry.get("nodes")
            nodes = rules.cluster.nodes if hosts.upper() == "ALL" else rules.cluster._resolve(expand(hosts))
            if nodes and end > start:
                found[entry.fields["reservationname"]] = Reservation(nodes, start, end, teams)
    return found


def _ignored(rules: JobRules) -> Iterator[str]:
    configuration = rules.configuration
    for name, neutral in _SETTINGS.items():
        if configuration.setting(name.lower()).lower() not in ("", *neutral):
            yield name
    plugin = configuration.setting("topologyplugin").rpartition("/")[2].lower()
    if plugin in ("tree", "block") and not rules.cluster.topology:
        yield "the topology (add topology.conf)"
    elif plugin not in ("", "none", "default", "flat", "tree"):
        yield f"the rules of topology/{plugin}"
    yield from (
        name for name in _parameters(rules) if name not in ("bf_max_job_test", "max_job_bf", *_RATIONS)
    )
    for name, neutral in _OF_PARTITIONS.items():
        if any(
            each.get(name.lower()).lower() not in ("", *neutral) for each in configuration.partitions.values()
        ):
            yield f"a partition's {name}"
    if len({node.get("weight") or "1" for node in configuration.nodes}) > 1:
        yield "the nodes' Weight"


def options_of(rules: JobRules, reservations: Iterable[Entry]) -> tuple[dict[str, Any], list[str]]:
    left_out: dict[str, None] = {}
    options: dict[str, Any] = {"backfill": _backfill(rules), "order": _order(rules, left_out)}
    options |= _preemption(rules, left_out) | _limits(rules, left_out)
    if rations := _rations(rules):
        options["limits"] = [*options.get("limits", ()), *rations]
    if windows := _reservations(rules, reservations, left_out):
        options["reservations"] = windows
    return options, list(dict.fromkeys([*_ignored(rules), *left_out, *rules.accounts.not_modelled]))
