"""Batsim's workloads: https://batsim.readthedocs.io/en/latest/input-workload.html

A job names a profile, and the profile says how long it runs.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from gangsched._model.trace import MAX_SECONDS, MAX_SIZE, Trace
from gangsched.formats.tables._table import counted

MAX_PROFILE_DEPTH = 100
_DELAYS = ("delay", "DelayProfile")
_SEQUENCES = ("composed", "sequence", "SequentialCompositionProfile")
_JOB_FIELDS = {"id", "subtime", "res", "profile", "walltime"}


def _number(what: str, value: Any, least: float, most: float, *, whole: bool = False) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not least <= number <= most or (whole and not number.is_integer()):
        raise ValueError(
            f"{what} must be a {'whole ' * whole}number from {least:g} to {most:g}, not {value!r:.40}"
        )
    return number


class _Profiles:
    """How long each runs, or NaN where that depends on the platform."""

    def __init__(self, profiles: dict[str, Any]) -> None:
        self._profiles = profiles
        self._seconds: dict[str, float] = {}

    def seconds(self, name: str, depth: int = 0) -> float:
        if name not in self._seconds:
            self._seconds[name] = self._measure(name, depth)
        return self._seconds[name]

    def _measure(self, name: str, depth: int) -> float:
        profile, what = self._profiles.get(name), f"profile {name[:60]!r}"
        if not isinstance(profile, dict):
            raise ValueError(f"{what} is not defined")
        if depth > MAX_PROFILE_DEPTH:
            raise ValueError(
                f"{what} contains itself, or is nested over the limit of {MAX_PROFILE_DEPTH} deep"
            )
        if profile.get("type", "delay") in _DELAYS:
            return _number(f"the delay of {what}", profile.get("delay"), 0, MAX_SECONDS)
        if profile["type"] in _SEQUENCES:
            if not isinstance(parts := profile.get("seq"), list):
                raise ValueError(f"the seq of {what} must be a list of profiles, not {parts!r:.40}")
            repeat = _number(
                f"the repeat of {what}", profile.get("repeat", profile.get("nb", 1)), 0, MAX_SIZE
            )
            total = repeat * sum(self.seconds(str(part), depth + 1) for part in parts)
            return total if math.isnan(total) else _number(f"the length of {what}", total, 0, MAX_SECONDS)
        if "runtime" in profile:
            return _number(f"the runtime of {what}", profile["runtime"], 0, MAX_SECONDS)
        return math.nan


def _job(job: Any, profiles: _Profiles) -> tuple[float, float, int, float]:
    """Its submit time, runtime, resources and walltime."""
    if not isinstance(job, dict):
        raise ValueError(f"a job must be an object, not {job!r:.40}")
    for field in ("subtime", "res", "profile"):
        if field not in job:
            raise ValueError(f"it has no {field!r}")
    walltime = -1 if job.get("walltime") is None else _number("walltime", job["walltime"], -1, MAX_SECONDS)
    return (
        _number("subtime", job["subtime"], 0, MAX_SECONDS),
        profiles.seconds(str(job["profile"])),
        int(_number("res", job["res"], 0, MAX_SIZE, whole=True)),
        walltime if walltime > 0 else math.nan,
    )


def _notes(tally: Counter[tuple[str, str]]) -> list[str]:
    return [note for (verb, reason), rows in tally.items() for note in counted(rows, verb, reason)]


def is_meant(documents: list[Any]) -> bool:
    """Any single object is, unless it holds nothing but a list of other records."""
    if len(documents) != 1 or not isinstance(workload := documents[0], dict):
        return False
    jobs = workload.get("jobs")
    first = jobs[0] if isinstance(jobs, list) and jobs else None
    return len(workload) != 1 or not isinstance(first, dict) or "profile" in first


def read(name: str, documents: list[Any], procs_per_node: int, columns: Mapping[str, str]) -> Trace:
    if columns:
        raise ValueError(f"{name}: columns were named, but this is JSON and not a table")
    workload = documents[0] if len(documents) == 1 else None
    if not isinstance(workload, dict) or not isinstance(workload.get("jobs"), list):
        raise ValueError(f"{name}: this JSON is not a Batsim workload, which has a list of 'jobs'")
    if not isinstance(workload.get("profiles"), dict):
        raise ValueError(f"{name}: this JSON is not a Batsim workload, which has an object of 'profiles'")
    profiles, rows = _Profiles(workload["profiles"]), []
    tally: Counter[tuple[str, str]] = Counter()
    ignored: set[str] = set()
    for place, job in enumerate(workload["jobs"]):
        try:
            submit, runtime, resources, walltime = _job(job, profiles)
        except ValueError as error:
            raise ValueError(f"{name}, jobs[{place}]: {error}") from None
        ignored |= job.keys() - _JOB_FIELDS
        if not resources:
            tally["dropped", "no size"] += 1
        elif runtime == 0:
            tally["dropped", "no runtime"] += 1
        elif math.isnan(runtime) and math.isnan(walltime):
            tally["dropped", "the profile's runtime depends on a platform, and there is no walltime"] += 1
        else:
            tally["given the walltime as runtime", "the profile's depends on a platform"] += math.isnan(
                runtime
            )
            tally["cut short", "Batsim stops a job at its walltime"] += runtime > walltime
            tally["rounded up to whole nodes", f"a node has {procs_per_node:,} processors"] += bool(
                resources % procs_per_node
            )
            runtime = walltime if math.isnan(runtime) or runtime > walltime else runtime
            job_id = job.get("id", place)
            job_id = job_id if type(job_id) is int else str(job_id)
            rows.append((submit, runtime, -(-resources // procs_per_node), walltime, job_id))
    notes = _notes(tally)
    if not rows:
        raise ValueError(f"{name}: no job is left to replay. {' '.join(notes)}".strip())
    if ignored:
        notes.append(f"These fields of the jobs are not modelled: {', '.join(sorted(ignored)[:10]):.300}.")
    nodes = None
    if "nb_res" in workload:
        nodes = -(
            -int(_number(f"{name}: nb_res", workload["nb_res"], 1, MAX_SIZE, whole=True)) // procs_per_node
        )
    submits, runtimes, sizes, estimates, ids = zip(*rows, strict=True)
    return Trace(submits, runtimes, sizes, estimates, job_id=ids, nodes=nodes, notes=notes)
