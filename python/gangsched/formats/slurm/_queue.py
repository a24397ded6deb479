"""The jobs that run or wait now: from squeue's tables and JSON, and from `scontrol show job`."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from gangsched.formats.slurm import _json, _values
from gangsched.formats.slurm._conf import Entry, paragraphs
from gangsched.formats.slurm._hostlist import parse
from gangsched.formats.slurm._requests import Request
from gangsched.formats.slurm._tables import Printed

ADVICE = "save the output of `scontrol show job`, `squeue --json` or `squeue -l`"
MAX_TASKS = 100_000
_CODES = {
    "running": "R RUNNING CF CONFIGURING CG COMPLETING ST STOPPED SI SIGNALING RS RESIZING",
    "waiting": "PD PENDING RQ REQUEUED RH REQUEUE_HOLD RF REQUEUE_FED RD RESV_DEL_HOLD S SUSPENDED",
    "ended": "CD COMPLETED CA CANCELLED F FAILED TO TIMEOUT NF NODE_FAIL PR PREEMPTED BF BOOT_FAIL DL DEADLINE"
    " OOM OUT_OF_MEMORY RV REVOKED SE SPECIAL_EXIT SO STAGE_OUT",
}
_STATES = {code: state for state, codes in _CODES.items() for code in codes.split()}
_JSON_KEYS = {
    "jobid": "job_id",
    "arrayjobid": "array_job_id",
    "arraytaskid": "array_task_string",
    "arraytaskthrottle": "array_max_tasks",
    "state": "job_state",
    "user": "user_name",
    "numnodes": "node_count",
    "numcpus": "cpus",
    "nodelist": "nodes",
    "reason": "state_reason",
    "reservation": "resv_name",
    "timelimit": "time_limit",
    "oversubscribe": "shared",
    "alloctres": "tres_alloc_str",
    "reqtres": "tres_req_str",
    "lastschedeval": "last_sched_evaluation",
    **{f"{key}time": f"{key}_time" for key in ("submit", "eligible", "start")},
    **{key: key for key in ("account", "partition", "qos", "priority", "dependency", "features")},
}


class QueuedJob(NamedTuple):
    """A time is NaN if it is not shown. The `start` of a job that waits is what Slurm expects."""

    where: str
    name: str
    array: str  # The id that all the tasks of its array share.
    tasks: int
    at_once: int  # Or 0 for all.
    running: bool
    request: Request
    user: str = ""
    account: str = ""
    qos: str = ""
    priority: float = math.nan
    limit: float = math.nan
    elapsed: float = math.nan
    start: float = math.nan
    eligible: float = math.nan
    nodes: str = ""
    reason: str = ""
    after: str = ""
    reservation: str = ""
    seen: float = math.nan  # The time at which it was shown, or the latest that is known to be past.


def _state(text: str) -> str:
    """`squeue -l` cuts a state to eight letters."""
    word = text.upper().partition(",")[0]
    state = _STATES.get(word) or next(
        (_STATES[name] for name in _STATES if word[7:] and name.startswith(word)), None
    )
    if state is None:
        raise ValueError(f"{text!r:.40} is not a job's state")
    return state


def _request(entry: Entry) -> Request:
    listed = entry.get("alloctres", "tres", "reqtres", "tres_alloc")
    amounts = _values.tres(listed)
    nodes = max(_values.count("NODES", entry.get("numnodes", "nodes").partition("-")[0] or "1"), 1)
    cpus = _values.count("CPUS", entry.get("numcpus", "cpus").partition("-")[0] or "0")
    each = re.search(
        r"gpu(?::([^:,=(]*[^0-9:,=(][^:,=(]*))?(?:[:=]([0-9]{1,9}))?",
        entry.get("trespernode", "tres_per_node", "tres_per_n"),
    )
    memory = (
        f"{amounts['memory'] >> 20}M"
        if "memory" in amounts
        else entry.get("min_memory") and f"{entry.get('min_memory')}n"
    )
    return Request(
        entry.get("partition"),
        nodes,
        max(cpus, amounts.get("cpu", 0) // 1000),
        memory,
        amounts.get("gpu") or (nodes * int(each[2] or 1) if each else 0),
        each[1] or "" if each else "",
        entry.get("features"),
        entry.fields.get("oversubscribe", entry.get("over_subscribe")).lower() in ("no", "none"),
    )


def _name(entry: Entry) -> tuple[str, str, int, int]:
    """And its array's id, and how many tasks it stands for and may run at once."""
    name, array, tasks = entry.get("jobid"), entry.get("arrayjobid"), entry.get("arraytaskid")
    if name.isdecimal() and not tasks:
        return name, name, 1, 0
    if array and tasks and "_" not in name:
        name = f"{array}_{tasks}" if tasks.isdecimal() else f"{array}_[{tasks}]"
    array, _, tasks = name.partition("_") if "_" in name else (array or name, "", "")
    if (
        not re.fullmatch(r"[0-9]{1,18}(?:\+[0-9]+)?", array)
        or (tasks[:1] == "[" and tasks[-1] != "]")
        or "..." in tasks
    ):
        raise ValueError(f"the id {name!r:.60} is cut short or is not Slurm's: {ADVICE}")
    ranges, _, throttle = tasks.strip("[]").partition("%")
    count = 0
    for item in _values.items(ranges) or ["0"]:
        span, _, step = item.partition(":")
        count += -(-parse(f"[{span}]", 2**62).size // max(_values.count("a step", step or "1"), 1))
    if count > MAX_TASKS:
        raise ValueError(f"the array {name!r:.60} is over the limit of {MAX_TASKS:,} tasks")
    return (
        name,
        array,
        count,
        _values.count("ArrayTaskThrottle", throttle or entry.get("arraytaskthrottle") or "0"),
    )


def _seconds(entry: Entry, name: str, *keys: str) -> float:
    text = entry.get(*keys)
    return (
        math.nan
        if text.upper() in ("", "NOT_SET", "INVALID", "PARTITION_LIMIT")
        else _values.duration(name, text)
    )


def _job(entry: Entry, running: bool, shown: float) -> QueuedJob:
    def instant(*keys: str) -> float:
        return _values.instant(keys[0], entry.get(*keys))

    last = entry.get("nodelist(reason)")
    reason, nodes = (
        (last[1:-1], "") if last.startswith("(") else (entry.get("reason"), last or entry.get("nodelist"))
    )
    limit, start = (
        _seconds(entry, "TIME_LIMIT", "timelimit", "time_limit", "time_limi"),
        instant("starttime", "start_time"),
    )
    elapsed, left = _seconds(entry, "TIME", "runtime", "time"), _seconds(entry, "TIME_LEFT", "time_left")
    if math.isnan(limit):
        elapsed = 0 if math.isnan(elapsed) and not math.isnan(left) else elapsed
        limit = elapsed + left
    elif math.isnan(elapsed) and limit < math.inf:
        elapsed = limit - left
    if running and math.isnan(elapsed) and math.isnan(start):
        raise ValueError(f"nothing says how long this job has run: {ADVICE}")
    past = [
        shown,
        instant("submittime", "submit_time"),
        instant("lastschedeval"),
        *[start, start + elapsed] * running,
    ]
    priority = entry.get("priority")
    if not re.fullmatch(r"[0-9]{0,18}(?:\.[0-9]*)?", priority) or priority == ".":
        raise ValueError(f"PRIORITY must be a number, not {priority!r:.40}")
    return QueuedJob(
        entry.where,
        *_name(entry),
        running,
        _request(entry),
        entry.get("user", "userid").partition("(")[0],
        entry.get("account"),
        entry.get("qos"),
        float(priority or "nan"),
        limit,
        elapsed,
        start,
        instant("eligibletime", "eligible_time"),
        nodes,
        reason,
        entry.get("dependency"),
        entry.get("reservation"),
        max((time for time in past if not math.isnan(time)), default=math.nan),
    )


def _jobs(entries: Iterator[Entry], shown: float = math.nan) -> list[QueuedJob]:
    jobs = []
    for entry in entries:
        with entry.blamed():
            if (state := _state(entry.get("jobstate", "state", "st"))) != "ended":
                jobs.append(_job(entry, state == "running", shown))
    return jobs


def is_squeue(table: Printed) -> bool:
    return (
        "jobid" in table.keys and not {"st", "state"}.isdisjoint(table.keys) and "elapsed" not in table.keys
    )


def from_table(table: Printed) -> list[QueuedJob]:
    for what, keys in {"time limits": ("time_limit", "time_limi", "time_left"), "sizes": ("nodes",)}.items():
        if not set(keys) & set(table.keys):
            raise ValueError(f"{table.file}: this output of squeue has no {what}: {ADVICE}")
    date = table.date and datetime.strptime(table.date, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC)
    return _jobs(table.entries(), date.timestamp() if date else math.nan)


def from_scontrol(file: str, text: str) -> list[QueuedJob]:
    return _jobs(paragraphs(file, text, "jobid"))


def from_json(file: str, jobs: list[Any]) -> list[QueuedJob]:
    def entry(number: int, job: Any) -> Entry:
        fields = {key: _json.cell(_json.at(job, (name,))) for key, name in _JSON_KEYS.items()}
        if isinstance(_json.at(job, ("time",)), dict):
            raise ValueError(f"{file}: this is sacct's log, and not the queue: {ADVICE}")
        if not fields["timelimit"] or fields["timelimit"] in ("4294967295", "4294967294"):
            fields["timelimit"] = "UNLIMITED"
        return Entry(file, number, fields | {"priority": fields["priority"] or "0"})

    return _jobs(entry(*each) for each in enumerate(jobs, 1))
