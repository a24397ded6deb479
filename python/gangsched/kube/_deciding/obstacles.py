"""Why a gang's waiting pods cannot even be queued."""

from collections import Counter
from typing import NamedTuple

from gangsched.kube._deciding.roll import Roll
from gangsched.kube._objects import volumes
from gangsched.kube._objects.config import Config
from gangsched.kube._objects.conventions import NAMELESS, SIZE_FIELDS
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.store import Store

# The labels of operators that can be told to create some pods only once others run, and the setting that does so.
_STAGED = {
    "jobset.sigs.k8s.io/jobset-name": "a JobSet's dependsOn or startupPolicy, or its exclusive placement",
    "training.kubeflow.org/job-role": "an MPIJob's launcherCreationPolicy",
    "leaderworkerset.sigs.k8s.io/name": "a LeaderWorkerSet's startupPolicy, or its exclusive placement",
}


class Obstacle(NamedTuple):
    cause: str  # One of the metrics' `CAUSES`.
    message: str


class Sorting(NamedTuple):
    """The waiting pods that can be placed, the nodes that their volumes allow, and why the first other one cannot."""

    placeable: list[Pod]
    selectors: dict[str, str]
    obstacle: Obstacle | None


def sort_waiting(roll: Roll, store: Store, mode: str) -> Sorting:
    placeable, selectors, obstacle = [], {}, None
    for pod in roll.waiting:
        if pod.unmodelled:
            what = ", ".join(pod.unmodelled)
            message = f"Pod {pod.name} stays pending: gangsched does not model its {what}."
            obstacle = obstacle or Obstacle("constraint", message)
            continue
        try:
            if pod.claims:
                selectors[pod.uid] = volumes.selector_for(
                    pod, store.claims, store.volumes, alone=mode == "bind"
                )
            placeable.append(pod)
        except ValueError as error:
            obstacle = obstacle or Obstacle("volume", f"Pod {pod.name} stays pending: {error}.")
    return Sorting(_tasks_first(roll, placeable), selectors, obstacle)


def _short_tasks(roll: Roll, pods: list[Pod]) -> Counter[str | None]:
    """How many more pods each of a Volcano Job's tasks needs, beside these and those that have been placed."""
    have = Counter(pod.task for pod in (*roll.bound, *(pod for pod in roll.ended if pod.succeeded), *pods))
    return Counter[str | None](dict(roll.group.task_minimums.items()) if roll.group else {}) - have


def _tasks_first(roll: Roll, pods: list[Pod]) -> list[Pod]:
    short, first, rest = _short_tasks(roll, []), list[Pod](), list[Pod]()
    for pod in pods:
        (first if short[pod.task] > 0 else rest).append(pod)
        short[pod.task] -= 1
    return first + rest


def least_of(roll: Roll) -> int:
    """A Job whose pods come in waves starts each wave whole."""
    if roll.bound:
        return max(roll.lacking, 1)
    wave = max(len(roll.waiting), sum(each.wanted for each in roll.controllers.values() if each.succeeded))
    return max(roll.lacking, _short_tasks(roll, []).total(), min(roll.minimum or 1, wave), 1)


def team_of(roll: Roll, config: Config) -> str | None:
    """The namespace comes first, as its pods' owners can write any label."""
    if (team := config.team_of_namespace.get(roll.key.namespace)) or not config.quotas:
        return team
    labels = (pod.labels.get(config.team_label or "") for pod in (*roll.bound, *roll.waiting))
    queue = roll.group.queue if roll.group else None
    return next(filter(None, labels), queue if queue in config.quotas else None)


def _why_no_more_pods(roll: Roll) -> str:
    if ordered := next((each for each in roll.awaited() if each.one_by_one), None):
        return (
            f" StatefulSet {ordered.name} creates a pod only once the last is ready, as its podManagementPolicy is "
            "OrderedReady: make that Parallel."
        )
    labels = roll.waiting[0].labels
    setting = next((words for label, words in _STAGED.items() if label in labels), None)
    if setting and not roll.gated:
        return (
            f" If the others, such as a launcher, are created only once these are ready, they never will be: "
            f"turn off {setting}, or leave them out of the gang and its minimum."
        )
    if roll.controllers and not (roll.awaited() or roll.gated):
        names = ", ".join(f"{each.kind} {each.name}" for each in list(roll.controllers.values())[:3])
        return (
            f" No more will come from {names}. A pod that is created only once these are ready, "
            "such as a launcher, must be left out of the gang and its minimum."
        )
    return ""


def _of_size(roll: Roll) -> Obstacle:
    name, convention = roll.key.name, roll.key.convention
    if convention == NAMELESS:
        return Obstacle("podgroup", f"Pod {name} gives the size of a gang, but not the gang's name.")
    if convention in SIZE_FIELDS:
        where = SIZE_FIELDS[convention]
        return Obstacle("podgroup", f"Gang {name} needs its size, a whole number above 0, in {where}.")
    return Obstacle("podgroup", f"Gang {name} waits for its PodGroup ({convention}).")


def obstacle_of(roll: Roll, sorting: Sorting, config: Config, least: int) -> Obstacle | None:
    name = roll.key.name
    if roll.minimum is None:
        return _of_size(roll)
    if roll.group and roll.group.unmodelled:
        what = ", ".join(roll.group.unmodelled)
        return Obstacle(
            "constraint", f"Gang {name} stays pending: gangsched does not model its PodGroup's {what}."
        )
    if (team := team_of(roll, config)) is not None and team not in config.quotas:
        return Obstacle(
            "team", f"Gang {name} stays pending: its label {config.team_label} names no known team."
        )
    short = {} if roll.bound else _short_tasks(roll, sorting.placeable)
    if len(sorting.placeable) >= least and not short:
        return None
    if sorting.obstacle:
        return sorting.obstacle
    if len(sorting.placeable) >= least:
        task, count = next(iter(short.items()))
        return Obstacle("pods", f"Gang {name} waits for pods: its task {task} needs {count:,} more.")
    have = f"{roll.size + len(roll.waiting):,} of its minimum of {roll.minimum:,}"
    gated = f", and {len(roll.gated):,} more with scheduling gates" if roll.gated else ""
    return Obstacle("pods", f"Gang {name} waits for pods: it has {have}{gated}.{_why_no_more_pods(roll)}")
