"""Checks a scheduler's invariants, by working its totals out again from the placements."""

from collections.abc import Iterable
from itertools import product

from gangsched._cluster.audit import audit_gang, meets_gang, nodes_of_word, require
from gangsched._cluster.catalog import Catalog
from gangsched._core import ROLES, Placement
from gangsched._model.gang import Gang
from gangsched._model.quantities import charge_unit
from gangsched._model.quota import Meter, ancestors
from gangsched._scheduler.state import SchedulerState

# The standings of the jobs that run or have a claim, highest first; minus the claims; and the members that run.
Progress = tuple[list[tuple[int, int, float, int]], int, int]


def progress_of(scheduler: SchedulerState) -> Progress:
    """Without news, each pass that decides anything raises this. That is why the decisions come to an end."""
    standings, claims, members = scheduler._standings()
    return sorted(standings, reverse=True), -claims, members


class _Charges:
    """Works out what placements are charged, by meter."""

    def __init__(self, catalog: Catalog, meters: list[Meter]) -> None:
        self.capacity = catalog.capacity[:, : catalog.size].tolist()
        self.meters = [
            (catalog.column(name), charge_unit(name), catalog.selected(pool) if pool else None)
            for pool, name in meters
        ]

    def add(self, used: list[int], placement: Placement) -> None:
        pieces, needs, _ = placement._record()
        asked = {(role, resource): amount for role, resource, amount in needs.tolist()}
        for bits, word, seat, each in pieces.tolist():
            nodes = list(nodes_of_word(bits, word))
            for meter, (resource, unit, pool) in enumerate(self.meters):
                inside = nodes if pool is None else [node for node in nodes if pool[node]]
                if each:
                    amount = asked.get((seat % ROLES, resource), 0)
                    used[meter] += (amount * unit if amount > 0 else -amount) * each * len(inside)
                else:
                    used[meter] += unit * sum(self.capacity[resource][node] for node in inside)


def _upwards(scheduler: SchedulerState, teams: Iterable[str]) -> dict[str, list[str]]:
    """Each team, and those above it."""
    parents = {team: quota.parent for team, quota in (scheduler._quotas or {}).items()}
    return {team: [team, *(ancestors(parents, team) if team in parents else ())] for team in teams}


def audit_scheduler(scheduler: SchedulerState) -> None:
    catalog, jobs = scheduler._cluster._catalog, scheduler._jobs
    queued, placed = scheduler._queued() + scheduler._aside(), scheduler._placed()
    require(sorted(queued + placed) == sorted(jobs), "each job either waits or holds room")
    require(
        all(scheduler._allocations(slot)[:2] == (None, None) for slot in queued),
        "a waiting job holds nothing",
    )
    live = set(scheduler._cluster._placements())
    usage = {team: [0] * len(scheduler._meters) for team in scheduler._teams}
    charges, upwards = _Charges(catalog, scheduler._meters) if usage else None, _upwards(scheduler, usage)
    for slot in placed:
        placement, surplus, claim = scheduler._allocations(slot)
        require(placement in live and (surplus is None or surplus in live), "a job's room is charged")
        require(claim is None, "only a waiting job has a claim")
        assert placement is not None
        audit_gang(catalog, jobs[slot].gang, placement)
        if (team := jobs[slot].team) is not None and charges:
            for held, scope in product(filter(None, (placement, surplus)), upwards[team]):
                charges.add(usage[scope], held)
    for team, used in usage.items():
        require(used == scheduler._usage(scheduler._teams[team]), "usage is the sum of the placements")


def audit_adoption(scheduler: SchedulerState, gang: Gang, placement: Placement, team: str | None) -> None:
    """Raises ValueError if a job that ran so would break an invariant."""
    cluster = scheduler._cluster
    if not meets_gang(cluster._catalog, gang, placement):
        raise ValueError(f"nodes {placement.nodes} do not meet the topology of {gang!r}")
    if not scheduler._any_team:  # Or else to look a team up would be to add it.
        scheduler._team(team)
    quotas = scheduler._quotas or {}
    for scope in _upwards(scheduler, [team])[team] if team in quotas and team is not None else ():
        if limit := quotas[scope]._by_meter("_limit"):
            usage = scheduler._usage(scheduler._teams[scope])
            _Charges(cluster._catalog, scheduler._meters).add(usage, placement)
            for (pool, name), used in zip(scheduler._meters, usage, strict=True):
                if used > limit.get((pool, name), used) * charge_unit(name):
                    raise ValueError(
                        f"team {scope!r} would be over its limit of {name!r}{f' on {pool!r}' * bool(pool)}"
                    )
