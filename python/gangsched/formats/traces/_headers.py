"""What the columns of a job table are called."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gangsched import _checks
from gangsched.formats.tables._cells import layouts
from gangsched.formats.tables._table import Table, key
from gangsched.formats.tables._times import UNITS

_WHEN = "_time _at _ts _timestamp _date _datetime _on _date_time _epoch"
_COUNT = (
    "num_{0}s num_{0} n_{0}s n_{0} {0}s {0}_count {0}_num number_of_{0}s no_of_{0}s total_{0}s nb_{0}s {0}"
)


def _moments(words: str) -> str:
    forms = ["{}" + ending for ending in _WHEN.split()] + ["{}", "time_{}", "date_{}"]
    return " ".join(form.format(word) for word in words.split() for form in forms)


def _counts(words: str) -> str:
    asked = "requested_{0}s req_{0}s {0}s_requested {0}s_req {0}_request num_{0}s_req"
    given = "allocated_{0}s alloc_{0}s {0}s_allocated {0}s_alloc {0}s_used num_{0}s_alloc"
    return " ".join(f"{asked} {_COUNT} {given}".format(word) for word in words.split())


# Each field's names, best first. Underscores do not count, and "job" may come before any.
_NAMES = {
    "job_id": "job_id id id_job job_number job_no job_num job uid uuid task_id pod_id job_name name pod_name pod task",
    "submit": _moments("submit submitted submission sub arrival arrive arrived creation created create")
    + f" {_moments('queued enqueue enqueued release')} qtime timestamp ts datetime date time",
    "runtime": "runtime duration elapsed elapsed_time elapsed_raw run_duration actual_runtime actual_duration"
    " execution_time exec_time running_time run walltime_used used_walltime wallclock wallclock_time"
    " wall_duration service_time length",
    "start": _moments("start started starting begin scheduled launch launched dispatch"),
    "end": _moments("end ended finish finished completion completed complete stop deletion deleted"),
    "wait": "wait wait_time waiting_time queue_wait wait_duration",
    "estimate": "estimate time_limit estimated_runtime runtime_estimate est_runtime estimated_duration"
    " estimated_time estimated est user_estimate requested_time req_time time_requested time_req"
    " requested_walltime req_walltime walltime_req walltime_requested walltime_limit wallclock_limit"
    " wallclock_req requested_runtime expected_runtime expected_duration max_runtime max_time limit timeout walltime",
    "nodes": f"{_counts('node host machine server')} size gang_size",
    "gpus": _counts("gpu accelerator") + " gres",
    "gpus_per_node": "gpus_per_node gpu_per_node gpus_per_worker gpus_per_pod gpus_per_replica",
    "workers": _counts("worker replica") + " pods num_pods members",
    "gpu_milli": "gpu_milli",
    "cpus": _counts("cpu core proc processor vcpu") + " cpu_cores cpu_milli requested_number_of_resources",
    "memory": "memory mem ram req_mem requested_memory memory_request",
    "model": "gpu_spec gpu_model gpu_models gpu_type accelerator_type",
    "team": "team team_name team_id tenant account project group group_name group_id vc virtual_cluster namespace"
    " department org organization user user_name user_id owner",
    "priority": "priority prio pri priority_class",
    "preemptible": "preemptible preemptable is_preemptible",
}
FIELDS = tuple(field for field in _NAMES if field != "gpu_milli")
_TIMES = ("submit", "runtime", "start", "end", "wait", "estimate")
_BYTES = {"b": 1.0, "bytes": 1.0} | {
    letter + ending: float(base**power)
    for power, letter in enumerate("kmgt", 1)
    for ending, base in (("ib", 1024), ("i", 1024), ("b", 1000))
}
_UNITS: dict[str, Mapping[str, float]] = {
    **dict.fromkeys(_TIMES, UNITS),
    "memory": _BYTES,
    "cpus": {"milli": 1e-3},
}
_FIELD_OF = {
    prefix + name.replace("_", ""): (field, rank)
    for prefix in ("job", "")
    for field, names in _NAMES.items()
    for rank, name in reversed(list(enumerate(names.split())))
}
_REMARK = re.compile(r"(?:_(?:in|utc|gmt|local|iso|unix|epoch|count|hh?_mm_ss|hms|d_hh_mm_ss))+$")
_HARDWARE = re.compile("node|host|machine|server|worker|gpu|accelerator")
_NOT_MODELLED = re.compile(
    r"dependenc(y|ies)|depends_on|deps|constraints?|features?|partition|qos|reservation|licenses?|deadline"
    r"|(node_|anti_)?(selector|affinity)|exclusive|min_(nodes|gpus)|max_(nodes|gpus)"
)


class Choice(NamedTuple):
    column: str
    unit: float | None


def _unit(field: str, column: str) -> tuple[str, float | None]:
    """The key without its unit, and that unit."""
    column = _REMARK.sub("", column)
    stem, _, name = column.rpartition("_")
    if stem and name in _UNITS.get(field, ()):
        return _REMARK.sub("", stem), _UNITS[field][name]
    return column, None


def meaning(column: str) -> tuple[str, int] | None:
    """The field that a key names, and its rank among that field's names."""
    if found := _FIELD_OF.get(column.replace("_", "")):
        return found
    for kind in ("submit", "memory"):
        stem, unit = _unit(kind, column)
        found = _FIELD_OF.get(stem.replace("_", ""))
        if found and (unit is None or _UNITS.get(found[0]) is _UNITS[kind]):
            return found
    return None


def checked(columns: object) -> dict[str, str]:
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise TypeError(f"columns must map fields to the table's headers, not {columns!r:.60}")
    chosen = {}
    for given, header in columns.items():
        field = given if given in FIELDS else (meaning(key(str(given))) or (given,))[0]
        _checks.choice("a field in columns", field, FIELDS)
        if not isinstance(header, str):
            raise TypeError(f"the column for {field!r} must be a header, not {header!r}")
        chosen[field] = header
    return chosen


def named(columns: Mapping[str, str]) -> set[str]:
    """The keys that a mapping may mean."""
    return {key(part) for header in columns.values() for part in (header, header.rpartition(":")[0])} - {""}


def _given(table: Table, field: str, header: str) -> Choice:
    stem, _, unit = header.rpartition(":")
    if (unit := unit.strip().lower()) in _UNITS.get(field, ()) and key(stem) in table.columns:
        return Choice(key(stem), _UNITS[field][unit])
    if key(header) not in table.columns:
        raise ValueError(f"{table.name}: there is no column {header!r} for {field}; {listing(table)}")
    return Choice(key(header), _unit(field, key(header))[1])


def listing(table: Table) -> str:
    headers = [repr(header[:40]) for header in table.headers.values()]
    return f"the columns are {', '.join(headers[:30])}" + ", ..." * (len(headers) > 30)


def _names_hardware(table: Table, column: str) -> bool:
    """A column such as "node" or "gpu" may say which one a job had, and not how many."""
    if not _HARDWARE.fullmatch(column) or table.columns[column].dtype.kind != "T":
        return False
    forms = [layout.form for layout in layouts(table.columns[column])]
    return bool(forms) and all(re.search("[a-z]", form) and not form.startswith("gpu:") for form in forms)


def is_squeue(table: Table) -> bool:
    return {"jobid", "time", "nodes"} <= table.headers.keys() and not table.headers.keys().isdisjoint(
        ("state", "st")
    )


def _mind_slurm(table: Table, columns: Mapping[str, str], chosen: dict[str, Choice]) -> None:
    """Its own tables use common headers in their own ways."""
    if {"time_submit", "timelimit"} <= table.headers.keys() and chosen.get("estimate") == ("timelimit", None):
        chosen["estimate"] = Choice("timelimit", UNITS["min"])
    if is_squeue(table) and columns.keys().isdisjoint(("runtime", "end", "submit")):
        chosen["runtime"] = Choice("time", None)
        chosen.pop("end", None)  # It is when the limit runs out.
        if chosen.get("submit") == ("time", None):
            raise ValueError(f"{table.name}: this squeue output has no submit times: add %V to its format")


def choose(table: Table, columns: Mapping[str, str]) -> dict[str, Choice]:
    """The column for each field that the table has. An empty header in `columns` leaves its field out."""
    chosen = {field: _given(table, field, header) for field, header in columns.items() if header}
    taken = {choice.column for choice in chosen.values()}
    # A field that the user names is not overruled by another way to say the same.
    barred = set(columns)
    for field, rivals in {"gpus": ["nodes"], "end": ["runtime"]}.items():
        barred.update(rivals if field in chosen else ())
    if "cpus" in chosen and "gpus" not in chosen:
        barred.add("nodes")
    found = [
        (what[1], what[0], each) for each in table.columns if each not in taken and (what := meaning(each))
    ]
    for _, field, column in sorted(found):
        if field not in barred and not _names_hardware(table, column):
            chosen.setdefault(field, Choice(column, _unit(field, column)[1]))
    _mind_slurm(table, columns, chosen)
    if "runtime" not in chosen and "end" not in chosen and "estimate" not in columns:
        limit = chosen.get("estimate")
        if limit and _unit("estimate", limit.column)[0].replace("_", "") == "walltime":
            chosen["runtime"] = chosen.pop("estimate")
    if "team" not in chosen and "team" not in barred and {"gpu_time", "cluster"} <= table.headers.keys():
        chosen["team"] = Choice("cluster", None)  # Philly's virtual clusters.
    return chosen


def not_modelled(table: Table, chosen: Mapping[str, Choice]) -> list[str]:
    used = {choice.column for choice in chosen.values()}
    unused = [column for column in table.headers if column not in used]
    return [column for column in unused if _NOT_MODELLED.fullmatch(column) or _HARDWARE.fullmatch(column)]
