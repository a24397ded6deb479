"""The Python half of a scheduler's state: the names, gangs and quotas that the core knows only by number."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._cluster.audit import meets_gang
from gangsched._cluster.cluster import Cluster
from gangsched._core import Compiled, NodeSet, Placement, SchedulerBase
from gangsched._model.gang import Gang
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._scheduler.queue_view import QueueView, score_queue
from gangsched._scheduler.rules import Rules


@dataclass(slots=True)
class JobEntry:
    name: Hashable
    gang: Gang
    compiled: Compiled
    team: str | None


class SchedulerState(SchedulerBase):
    _shortcuts: ClassVar[bool] = (
        True  # Tests turn every cache and short cut off, and expect the same decisions.
    )
    _quota_class: ClassVar = Quota  # These two are for the C API, which may import nothing above the core.
    _reservation_class: ClassVar = Reservation
    _cluster: Cluster
    _rules: Rules
    _reservations: dict[str, Reservation]
    _any_team: bool  # Whether a team needs no quota.
    _jobs: dict[int, JobEntry]
    _quotas: dict[str, Quota] | None
    _teams: dict[str, int]
    _spares: NodeSet | int

    def _slot(self, job: Hashable) -> int:
        if job not in self._slots:
            raise ValueError(f"unknown job {job!r}")
        return self._slots[job]

    def _team(self, team: str | None) -> int:
        if team is None:
            return -1
        if _checks.text("team", team) not in self._teams:
            if not self._any_team:
                raise ValueError(
                    f"unknown team {team!r}: there are quotas for {', '.join(self._teams) or 'none'}"
                )
            self._teams[team] = self._add_team()
        return self._teams[team]

    def _catch_up(self) -> None:
        """Binds the gangs, quotas and spares to the cluster again, if its nodes have changed."""
        if self._layout is self._cluster._layout:
            return
        catalog = self._cluster._catalog
        for slot, job in self._jobs.items():
            self._recompile(slot, job, self._compiled(job.gang))
            if (claim := self._allocations(slot)[2]) is not None and not meets_gang(catalog, job.gang, claim):
                self._drop_claim(slot)  # One of its idle nodes has moved to another domain.
        self._bind_quotas(self._quotas or {})
        self._bind_reservations(self._reservations)
        if isinstance(self._spares, NodeSet):
            self._set_spares(len(self._spares), catalog.pack(self._spares.to_mask(catalog.size)))
        else:
            self._set_spares(self._spares, None)
        self._layout = self._cluster._layout

    def _bind_quotas(self, quotas: Mapping[str, Quota]) -> None:
        catalog = self._cluster._catalog
        for team, quota in quotas.items():
            bounds = [
                [units.get(name, -1) for name in catalog.resources]
                for units in (quota._guaranteed, quota._limit)
            ]
            self._set_quota(self._teams[team], *bounds)
        gpu = catalog.gpu
        self._recount(-1 if gpu is None else catalog.column(gpu))

    def _bind_reservations(self, reservations: dict[str, Reservation]) -> None:
        self._set_windows(
            [
                (
                    each.start,
                    each.end,
                    each.nodes,
                    np.array([self._team(team) for team in each.teams], np.int32),
                )
                for each in reservations.values()
            ]
        )
        self._reservations = reservations

    def _enter(
        self,
        job: JobEntry,
        terms: dict[str, Any],
        fields: dict[str, Any],
        placement: Placement | None,
        surplus: Placement | None,
        claim: Placement | None,
    ) -> None:
        self._reinstate(job, {**terms, "team": self._team(job.team)}, fields, placement, surplus, claim)

    def _job_names(self, tags: NDArray[np.int64]) -> NDArray[Any]:
        return np.fromiter((self._jobs[slot].name for slot in tags.tolist()), object, len(tags))

    def _score_queue(self, now: float, table: NDArray[np.float64]) -> NDArray[np.float64]:
        tags, size, estimate, priority, team, waited, share = table
        teams = np.array([*self._teams, None], object)[team.astype(np.int64)]
        jobs, sizes, priorities = (column.astype(np.int64) for column in (tags, size, priority))
        assert callable(self._rules.order)
        view = QueueView(now, self._job_names(jobs), sizes, estimate, priorities, teams, waited, share)
        return score_queue(self._rules.order, view)

    def _check_new(self, job: Hashable) -> None:
        if job in self._slots:
            raise ValueError(f"job {job!r} has already been submitted")

    def _named(self, slot: int, name: int, gang: Gang, team: int) -> JobEntry:
        """For a job that came through the C API."""
        job = JobEntry(name, gang, self._compiled(gang), None if team < 0 else list(self._teams)[team])
        self._recompile(slot, job, job.compiled)
        return job
