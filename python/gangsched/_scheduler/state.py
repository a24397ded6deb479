"""The Python half of a scheduler's state: the names, gangs and reservations that the core knows only by number."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from gangsched._cluster.audit import meets_gang
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.queue_view import QueueView, VictimView, score_jobs, whole_view
from gangsched._core import Compiled, NodeSet, Placement, StateOwner
from gangsched._model.gang import Gang
from gangsched._model.limit import Category
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._scheduler.scopes import Scopes

if TYPE_CHECKING:
    from gangsched._core import QueueColumns


@dataclass(slots=True)
class JobEntry:
    name: Any  # A scheduler's own type says which.
    gang: Gang
    compiled: Compiled
    team: str | None


class SchedulerState(Scopes):
    _shortcuts: ClassVar[bool] = (
        True  # Tests turn every cache and short cut off, and expect the same decisions.
    )
    _quota_class: ClassVar = Quota  # These two are for the C API, which may import nothing above the core.
    _reservation_class: ClassVar = Reservation
    _reservations: dict[str, Reservation]
    _jobs: dict[int, JobEntry]
    _spares: NodeSet | int
    _lender: Cluster | None = None  # Of a snapshot: the live cluster.
    # For an order's view: the serial and the name of each slot's job, when they were last asked for.
    _listed: tuple[NDArray[np.int64], NDArray[np.object_]] = np.empty(0, np.int64), np.empty(0, object)

    def _slot(self, job: Hashable) -> int:
        if job not in self._slots:
            raise ValueError(f"unknown job {job!r}")
        return self._slots[job]

    def _catch_up(self) -> None:
        """Binds the gangs, quotas and spares to the cluster again, if its nodes have changed."""
        if self._layout is self._cluster._layout:
            return
        catalog = self._cluster._catalog
        self._recompile_all(self._cluster._current_compiler().changes)
        for slot in self._exceptional():
            claim = self._allocations(slot)[2]
            if claim is not None and not meets_gang(catalog, self._jobs[slot].gang, claim):
                self._drop_claim(slot)  # One of its idle nodes has moved to another domain.
        self._bind_scopes()
        self._bind_reservations(self._reservations)
        if isinstance(self._spares, NodeSet):
            self._set_spares(len(self._spares), catalog.pack(self._spares.to_mask(catalog.size)))
        else:
            self._set_spares(self._spares, None)
        self._layout = self._cluster._layout

    def _mirror(self, source: Any, cluster: StateOwner, policy: Any) -> None:
        """A snapshot borrows the live cluster's requests. They follow its nodes, so an old one needs its own."""
        super()._mirror(source, cluster, policy)
        self._lender = source._cluster if source._lender is None else source._lender
        if self._lender._catalog is not cluster._catalog:
            for slot, job in self._jobs.items():
                self._jobs[slot] = own = replace(job)
                self._recompile(slot, own, self._cluster._compile(job.gang))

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
        category: Category,
        terms: dict[str, Any],
        fields: dict[str, Any],
        placement: Placement | None,
        surplus: Placement | None,
        claim: Placement | None,
    ) -> None:
        numbers = {"category": self._category(category), "team": self._team_of_job(job.team)}
        self._reinstate(job, terms | numbers, fields, placement, surplus, claim)

    def _job_name(self, tag: int) -> Any:
        return self._jobs[tag].name

    def _job_names(self, tags: NDArray[np.int64]) -> NDArray[Any]:
        (known, names), serials, jobs = self._listed, self._serials(), self._jobs
        if added := len(serials) - len(known):
            known, names = np.append(known, np.full(added, -1)), np.append(names, np.empty(added, object))
        for slot in np.flatnonzero(serials != known).tolist():
            names[slot] = jobs[slot].name if slot in jobs else None
        self._listed = serials, names
        return names[tags]

    def _column(self, columns: "QueueColumns", name: str) -> NDArray[Any]:
        column = columns.read(name)
        if name == "team":
            return np.array([*self._teams, None], object).take(column)
        return self._job_names(column) if name == "job" else column

    def _score_queue(self, now: float, columns: "QueueColumns") -> NDArray[np.float64]:
        assert callable(self._rules.order)
        return score_jobs(QueueView, self._rules.order, now, len(columns), partial(self._column, columns))

    def _score_victims(self, now: float, columns: "QueueColumns") -> NDArray[np.float64]:
        assert callable(self._rules.victims)
        return score_jobs(VictimView, self._rules.victims, now, len(columns), partial(self._column, columns))

    def _show_queue(self, now: float, columns: "QueueColumns") -> QueueView:
        return whole_view(now, partial(self._column, columns))

    def _check_new(self, job: Hashable) -> None:
        if job in self._slots:
            raise ValueError(f"job {job!r} has already been submitted")

    def _named(self, slot: int, name: int, gang: Gang, team: int) -> JobEntry:
        """For a job that came through the C API."""
        job = JobEntry(name, gang, self._compiled(gang), None if team < 0 else list(self._teams)[team])
        self._recompile(slot, job, job.compiled)
        return job
