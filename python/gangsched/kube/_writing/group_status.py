"""The status of a PodGroup, as its own project's scheduler would write it."""

from collections.abc import Sequence

from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.fields import Object
from gangsched.kube._objects.groups import COSCHEDULING, VOLCANO, Group
from gangsched.kube._objects.pods import Pod


def status_of(
    key: GangKey,
    group: Group,
    bound: Sequence[Pod],
    unbound: Sequence[Pod],
    ended: Sequence[Pod],
    succeeded: int,
    *,
    admits: bool,
) -> Object | None:
    """None if it has that status already, or if it is not ours to write.

    Volcano's operators create no pods until the group has left Pending. Before then nothing says whose group it is, so
    it is let in only if we are the one that `admits` groups.
    """
    live, running, failed = (
        len(bound) + len(unbound),
        sum(p.running for p in bound),
        sum(p.failed for p in ended),
    )
    counts = {"running": running, "succeeded": succeeded, "failed": failed}
    finished = not live and succeeded >= group.minimum
    if key.convention not in (VOLCANO.convention, COSCHEDULING.convention):
        return None
    if not (live or ended):
        admitted = (
            key.convention == VOLCANO.convention
            and admits
            and group.status.get("phase") in (None, "", "Pending")
        )
        return {"phase": "Inqueue"} if admitted else None
    if key.convention == VOLCANO.convention:
        placed = sum(bool(pod.node) for pod in bound) + succeeded >= group.minimum
        phase = "Completed" if finished else "Running" if placed else "Inqueue"
    elif not live:
        phase = "Finished" if finished else "Failed" if failed else "Pending"
    elif running + succeeded >= group.minimum:
        phase = "Running"
    else:
        phase = "Scheduling" if live + succeeded >= group.minimum else "Pending"
    same = group.status.get("phase") == phase and all(
        group.status.get(name, 0) == n for name, n in counts.items()
    )
    return None if same else {"phase": phase, **counts}
