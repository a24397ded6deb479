"""Batsim's workloads: https://batsim.readthedocs.io/en/latest/input-workload.html

A job names a profile, and the profile says how long it runs.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct

from gangsched._model.trace import MAX_SECONDS, MAX_SIZE, Trace
from gangsched.formats._inventory import reading
from gangsched.formats.tables._table import counted
from gangsched.formats.text._schemas import Text, convert

MAX_PROFILE_DEPTH = 100
_DELAYS = ("delay", "DelayProfile")
_SEQUENCES = ("composed", "sequence", "SequentialCompositionProfile")

_Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
_Times = Annotated[float, Meta(ge=0, le=MAX_SIZE)]


class _Workload(Struct):
    """Jobs are checked one by one, and a profile only if a job uses it."""

    jobs: list[Any]
    profiles: dict[str, Any]
    nb_res: Annotated[float, Meta(ge=1, le=MAX_SIZE, multiple_of=1)] | None = None


class _Job(Struct):
    subtime: _Seconds
    res: Annotated[float, Meta(ge=0, le=MAX_SIZE, multiple_of=1)]
    profile: Text
    walltime: Annotated[float, Meta(ge=-1, le=MAX_SECONDS)] | None = None
    id: Any = UNSET


class _Delay(Struct):
    delay: _Seconds


class _Sequence(Struct):
    """`nb` is an older name of `repeat`."""

    seq: list[Text]
    repeat: _Times | None = None
    nb: _Times = 1


class _OnPlatform(Struct):
    runtime: _Seconds = math.nan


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
        kind = profile.get("type", "delay")
        if "delay" in profile and kind not in (*_DELAYS, *_SEQUENCES) and "runtime" not in profile:
            raise ValueError(f"{what} has a delay, so its type must be 'delay', not {kind!r:.40}")
        schema: Any = _Delay if kind in _DELAYS else _Sequence if kind in _SEQUENCES else _OnPlatform
        with reading(what):
            found: _Delay | _Sequence | _OnPlatform = convert(profile, schema, strict=False)
        if isinstance(found, _Delay):
            return found.delay
        if isinstance(found, _OnPlatform):
            return found.runtime
        repeat = found.nb if found.repeat is None else found.repeat
        total = repeat * sum(self.seconds(part, depth + 1) for part in found.seq)
        return total if math.isnan(total) else convert(total, _Seconds, f"the length of {what}")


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
    document = documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else {}
    for key, kind in {"jobs": "a list", "profiles": "an object"}.items():
        if key not in document:
            raise ValueError(f"{name}: this JSON is not a Batsim workload, which has {kind} of {key!r}")
    with reading(name):
        workload = convert(document, _Workload, strict=False)
    profiles, rows = _Profiles(workload.profiles), []
    tally: Counter[tuple[str, str]] = Counter()
    ignored: set[str] = set()
    for place, given in enumerate(workload.jobs):
        try:
            job = convert(given, _Job, strict=False)
            runtime = profiles.seconds(job.profile)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name}, jobs[{place}]: {error}") from None
        ignored |= given.keys() - _Job.__struct_fields__
        resources, walltime = int(job.res), job.walltime if job.walltime and job.walltime > 0 else math.nan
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
            job_id = place if job.id is UNSET else job.id if type(job.id) is int else str(job.id)
            rows.append((job.subtime, runtime, -(-resources // procs_per_node), walltime, job_id))
    notes = _notes(tally)
    if not rows:
        raise ValueError(f"{name}: no job is left to replay. {' '.join(notes)}".strip())
    if ignored:
        notes.append(f"These fields of the jobs are not modelled: {', '.join(sorted(ignored)[:10]):.300}.")
    nodes = None if workload.nb_res is None else -(-int(workload.nb_res) // procs_per_node)
    submits, runtimes, sizes, estimates, ids = zip(*rows, strict=True)
    return Trace(submits, runtimes, sizes, estimates, job_id=ids, nodes=nodes, notes=notes)
