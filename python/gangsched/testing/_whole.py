"""The check against partial gangs."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import accumulate
from typing import TypeVar

from gangsched import Cluster, Gang
from gangsched._cluster.audit import audit_gang
from gangsched._cluster.compiler import suitability

_Job = TypeVar("_Job", bound=Hashable)


def _check(empty: Cluster, gang: Gang, nodes: list[int], devices: list[int] | None) -> None:
    if not gang.min_size <= len(nodes) <= gang.size:
        wanted = f"{gang.min_size} to {gang.size}" if gang.min_size < gang.size else gang.size
        raise ValueError(f"it has {len(nodes)} of its {wanted} members")
    roles = gang._parts()
    # The one role that may be elastic has the members that the others leave.
    sizes = [role.size - (gang.size - len(nodes)) * (role.min_size < role.size) for role in roles]
    cuts = [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]

    def by_role(values: list[int]) -> list[int] | dict[str, list[int]]:
        return (
            {name: values[cut] for name, cut in zip(gang.roles, cuts, strict=True)} if gang.roles else values
        )

    placement = empty.occupy(gang, by_role(nodes), devices=None if devices is None else by_role(devices))
    for role, cut in zip(roles, cuts, strict=True):
        for test, passes in suitability(empty._catalog, gang, role).items():
            if not passes[nodes[cut]].all():
                raise ValueError(f"one of its nodes fails its {test}")
    audit_gang(empty._catalog, gang, placement)


def assert_whole(
    cluster: Cluster,
    gangs: Mapping[_Job, Gang],
    members: Mapping[_Job, Iterable[int]],
    *,
    devices: Mapping[_Job, Iterable[int]] | None = None,
) -> None:
    """Checks that each job has all of its members or none, on nodes that suit it, and that no node is overcommitted.

    It goes by `members` alone, and not by what the cluster believes is placed. So give it what really runs.

    Args:
        cluster: The cluster, for its nodes. It is not changed.
        gangs: The gang of each job that may run.
        members: For each job, the index of each member's node, role by role. A job that waits has none.
        devices: For each job that has a `Share`, the GPU of each member, as `Placement.devices` has them.

    Raises:
        AssertionError: A job is partial, misplaced or unknown. The message names it and the cause.
        ValueError: A job has a `Share`, but no `devices`.

    Examples:
        >>> from gangsched import testing
        >>> testing.assert_whole(gs.Cluster.uniform(4), {"a": gs.Gang(3)}, {"a": [0, 1]})
        Traceback (most recent call last):
        AssertionError: job 'a' on nodes [0, 1]: it has 2 of its 3 members
    """
    empty = cluster.copy()
    for placement in empty.placements:
        empty.release(placement)
    for job, given in members.items():
        if not (nodes := list(map(int, given))):
            continue
        shares = job in gangs and gangs[job]._has_share
        if shares and job not in (devices or {}):
            raise ValueError(f"job {job!r} has a share of a GPU, so give its devices")
        try:
            if job not in gangs:
                raise ValueError("it has finished, or was never submitted")
            _check(empty, gangs[job], nodes, list(map(int, devices[job])) if devices and shares else None)
        except (ValueError, AssertionError) as error:
            raise AssertionError(f"job {job!r} on nodes {nodes}: {error}") from None
