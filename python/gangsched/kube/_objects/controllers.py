"""What Jobs and StatefulSets say of their pods' futures."""

import math
from typing import NamedTuple

from gangsched.kube._objects.fields import Object, dig, is_true

_ENDINGS = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")


class Controller(NamedTuple):
    kind: str
    name: str
    wanted: int  # The pods that it means to run now.
    succeeded: int = 0
    deadline: float | None = None
    retries: float = math.inf  # How many more evictions it would survive,
    index_retries: float = math.inf  # and how many in all of any one index.
    one_by_one: bool = False  # Whether it creates a pod only once the last is ready.


def _ignores_disruptions(spec: Object) -> bool:
    """The first rule that matches decides, and an earlier one on exit codes may match a pod that was killed."""

    for rule in dig(spec, "podFailurePolicy", "rules") or ():
        if any(each.get("type") == "DisruptionTarget" for each in rule.get("onPodConditions") or ()):
            return bool(rule.get("action") == "Ignore")
        if (
            rule.get("onExitCodes")
            and rule.get("action") != "Ignore"
            and _may_match_a_kill(rule["onExitCodes"])
        ):
            return False
    return False


def _may_match_a_kill(codes: Object) -> bool:
    return any((code in codes["values"]) == (codes["operator"] == "In") for code in (137, 143))


def _count(indices: str) -> int:
    """Of text such as "1,3-5"."""
    return sum(
        int(part.rpartition("-")[2]) - int(part.partition("-")[0]) + 1 for part in indices.split(",") if part
    )


def read_job(item: Object) -> Controller:
    spec, status = item["spec"], item.get("status") or {}
    succeeded, wanted = status.get("succeeded", 0), spec.get("parallelism", 1)
    if (completions := spec.get("completions")) is not None:
        wanted = min(wanted, completions - succeeded - _count(status.get("failedIndexes") or ""))
    idle = (
        spec.get("suspend") or (completions is None and succeeded) or any(is_true(item, c) for c in _ENDINGS)
    )
    retries = index_retries = math.inf
    if not _ignores_disruptions(spec):
        index_retries = spec.get("backoffLimitPerIndex", math.inf)
        retries = spec.get("backoffLimit", 6 if index_retries == math.inf else math.inf) - status.get(
            "failed", 0
        )
    name, deadline = item["metadata"]["name"], spec.get("activeDeadlineSeconds")
    return Controller("Job", name, 0 if idle else wanted, succeeded, deadline, retries, index_retries)


def read_stateful_set(item: Object) -> Controller:
    spec = item["spec"]
    one_by_one = spec.get("podManagementPolicy") != "Parallel"
    return Controller("StatefulSet", item["metadata"]["name"], spec.get("replicas", 1), one_by_one=one_by_one)
