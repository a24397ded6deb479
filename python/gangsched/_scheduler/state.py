"""The Python half of a scheduler's state: the names, gangs and quotas that the core knows only by number."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from gangsched import _checks
from gangsched._cluster.audit import meets_gang
from gangsched._cluster.cluster import Cluster
from gangsched._core import Compiled, NodeSet, Placement, SchedulerBase
from gangsched._model.gang import Gang
from gangsched._model.quota import Quota


@dataclass(slots=True)
class JobEntry:
    name: Hashable
    gang: Gang
    compiled: Compiled
    team: str | None


class SchedulerState(SchedulerBase):
    _cluster: Cluster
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
            if self._quotas is not None:
                raise ValueError(
                    f"unknown team {team!r}: there are quotas for {', '.join(self._quotas) or 'none'}"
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
        for team, quota in (self._quotas or {}).items():
            bounds = [
                [units.get(name, -1) for name in catalog.resources]
                for units in (quota._guaranteed, quota._limit)
            ]
            self._set_quota(self._teams[team], *bounds)
        if isinstance(self._spares, NodeSet):
            self._set_spares(len(self._spares), catalog.pack(self._spares.to_mask(catalog.size)))
        else:
            self._set_spares(self._spares, None)
        self._recount()
        self._layout = self._cluster._layout

    def _enter(
        self,
        job: JobEntry,
        fields: dict[str, Any],
        placement: Placement | None,
        surplus: Placement | None,
        claim: Placement | None,
    ) -> None:
        self._reinstate(job, self._team(job.team), fields, placement, surplus, claim)

    def _check_new(self, job: Hashable) -> None:
        if job in self._slots:
            raise ValueError(f"job {job!r} has already been submitted")

    def _named(self, slot: int, name: int, gang: Gang, team: int) -> JobEntry:
        """For a job that came through the C API."""
        job = JobEntry(name, gang, self._compiled(gang), None if team < 0 else list(self._teams)[team])
        self._recompile(slot, job, job.compiled)
        return job
