"""Checks a scheduler's invariants, by working its totals out again from the placements."""

from gangsched._cluster.audit import audit_gang, meets_gang, nodes_of_word, require
from gangsched._cluster.catalog import Catalog
from gangsched._core import ROLES, Placement
from gangsched._model.gang import Gang
from gangsched._model.quantities import charge_unit
from gangsched._scheduler.state import SchedulerState

# The standings of the jobs that run or have a claim, highest first; minus the claims; and the members that run.
Progress = tuple[list[tuple[int, int, float, int]], int, int]


def progress_of(scheduler: SchedulerState) -> Progress:
    """Without news, each pass that decides anything raises this. That is why the decisions come to an end."""
    standings, claims, members = scheduler._standings()
    return sorted(standings, reverse=True), -claims, members


def _charge(used: list[int], catalog: Catalog, capacity: list[list[int]], placement: Placement) -> None:
    pieces, needs, _ = placement._record()
    units = [charge_unit(name) for name in catalog.resources]
    for bits, word, seat, each in pieces.tolist():
        if each:
            for of, resource, amount in needs.tolist():
                charge = amount * units[resource] if amount > 0 else -amount
                used[resource] += charge * each * bits.bit_count() * (of == seat % ROLES)
        else:
            for node in nodes_of_word(bits, word):
                for resource, column in enumerate(capacity):
                    used[resource] += column[node] * units[resource]


def audit_scheduler(scheduler: SchedulerState) -> None:
    catalog, jobs = scheduler._cluster._catalog, scheduler._jobs
    queued, placed = scheduler._queued() + scheduler._held(), scheduler._placed()
    require(sorted(queued + placed) == sorted(jobs), "each job either waits or holds room")
    require(
        all(scheduler._allocations(slot)[:2] == (None, None) for slot in queued),
        "a waiting job holds nothing",
    )
    live = set(scheduler._cluster._placements())
    usage = {team: [0] * len(catalog.resources) for team in scheduler._teams}
    capacity = catalog.capacity[:, : catalog.size].tolist() if usage else []
    for slot in placed:
        placement, surplus, claim = scheduler._allocations(slot)
        require(placement in live and (surplus is None or surplus in live), "a job's room is charged")
        require(claim is None, "only a waiting job has a claim")
        assert placement is not None
        audit_gang(catalog, jobs[slot].gang, placement)
        if (team := jobs[slot].team) is not None:
            for held in filter(None, (placement, surplus)):
                _charge(usage[team], catalog, capacity, held)
    for team, used in usage.items():
        require(used == scheduler._usage(scheduler._teams[team]), "usage is the sum of the placements")


def audit_adoption(scheduler: SchedulerState, gang: Gang, placement: Placement, team: str | None) -> None:
    """Raises ValueError if a job that ran so would break an invariant."""
    cluster = scheduler._cluster
    if not meets_gang(cluster._catalog, gang, placement):
        raise ValueError(f"nodes {placement.nodes} do not meet the topology of {gang!r}")
    if not scheduler._any_team:  # Or else to look a team up would be to add it.
        scheduler._team(team)
    quota = None if team is None else (scheduler._quotas or {}).get(team)
    limit = {} if quota is None else quota._limit
    usage = scheduler._usage(scheduler._team(team)) if limit else []
    if limit:
        _charge(
            usage, cluster._catalog, cluster._catalog.capacity[:, : cluster._catalog.size].tolist(), placement
        )
    for name, used in zip(cluster.resources, usage, strict=False):
        if used > limit.get(name, used) * charge_unit(name):
            raise ValueError(f"team {team!r} would be over its limit of {name!r}")
