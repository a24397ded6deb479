"""A replay that can be paused, read and copied."""

import math
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, NoReturn, Self

import numpy as np

from gangsched import _checks
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.marks import SPARE
from gangsched._core import Playback
from gangsched._model.faults import Faults
from gangsched._model.gang import Gang
from gangsched._model.limit import Category
from gangsched._model.trace import Trace
from gangsched._scheduler.scheduler import Scheduler
from gangsched._scheduler.state import JobEntry
from gangsched._sim.fault_fitting import fault_arrays, fit_faults
from gangsched._sim.fitting import fit, settle_overruns
from gangsched._sim.history import History
from gangsched._sim.jobs import Jobs
from gangsched._sim.options import Options
from gangsched._sim.record import Obstacles, Record
from gangsched._sim.replay import (
    Monitor,
    Replayer,
    Weights,
    calendar_of,
    check_pod_by_pod,
    guarded,
    replay_pod_by_pod,
    scheduler_for,
)
from gangsched._sim.result import Result
from gangsched._sim.spanning import Topology
from gangsched._sim.speeds import speeds_for

_NO_FAULTS = Faults()


def _inherit(scheduler: Scheduler, source: Scheduler, now: float, *, draws: bool) -> None:
    """What the teams have been served and have used, and perhaps the policy's random draws."""
    scheduler._inherit(source, [source._teams.get(team, -1) for team in scheduler._teams], draws)
    if scheduler._rules.multifactor:
        scheduler._take_usage(source.order, *source._describe_usage(now), now)


class Simulation:
    """A replay that you can run to a time, look into, and copy with other rules.

    `simulate(...)` is `Simulation(...).run().result()`. Pausing, reading and copying change no result.

    Args:
        cluster: The cluster, which is copied and not changed.
        trace: The jobs.
        **options: Any options of `simulate`.

    Raises:
        TypeError: An argument has the wrong type, or there is no such option.
        ValueError: `simulate` would refuse the arguments.

    Examples:
        What if backfill had been turned off after 15 seconds?

        >>> trace = gs.Trace(submit=[0, 10, 20], runtime=[100, 50, 30], size=[3, 4, 1])
        >>> simulation = gs.Simulation(gs.Cluster.uniform(4), trace).run(until=15)
        >>> list(simulation.scheduler.running), simulation.scheduler.pending
        ([0], [1])
        >>> simulation.copy(backfill="none").run().result().start.tolist()
        [0.0, 100.0, 150.0]
        >>> simulation.run().result().start.tolist()
        [0.0, 100.0, 20.0]
    """

    def __init__(self, cluster: Cluster, trace: Trace, **options: Any) -> None:
        _checks.instance("cluster", cluster, Cluster)
        _checks.instance("trace", trace, Trace)
        self._options = Options().changed(options)
        self._given, self._before = cluster, cluster.copy()
        runtime, estimate, self._overrun_notes = self._settle_overruns(trace)
        self._trace, self._fitting_notes = fit(self._before, trace)
        self._origin = float(trace.submit.min()) if len(trace) else 0.0
        self._weights, self._topology = Weights.of(self._before), Topology.of(self._before)
        self._now, self._broken = min(self._origin, 0.0), False
        self._history: History | None = None
        self._rng = deepcopy(self._options.rng)  # As it is before anything is drawn.
        self._open_scheduler(self._before._vacant_twin(), self._options.rng)
        self._scheduler.cluster._copy_allocations(self._before)
        jobs = Jobs.of(self._scheduler.cluster, self._trace, runtime, estimate)
        self._jobs = replace(
            jobs,
            team=self._scheduler._team_column(self._trace),
            category=self._scheduler._category_column(self._trace),
        )
        self._find_speeds()
        seed = self._find_faults(self._options.rng)
        self._open_playback()
        self._playback.begin(self._origin)
        self._playback.begin_faults(seed, self._origin, 0)

    def _settle_overruns(self, trace: Trace) -> tuple[Any, Any, list[str]]:
        return settle_overruns(trace, self._options.overrun, self._options.finite_default)

    def _open_scheduler(self, cluster: Cluster, rng: Any) -> None:
        options = self._options
        rules = {
            name: guarded(self._given, getattr(options, name)) for name in ("order", "policy", "victims")
        }
        self._scheduler = scheduler_for(Replayer, cluster, options, rng=rng, **rules)
        self._shown: tuple[Scheduler, object] | None = None

    def _find_speeds(self) -> None:
        speed = guarded(self._given, self._options.speed)
        self._speeds = speeds_for(speed, self._before._catalog, self._topology, self._jobs)

    def _find_faults(self, rng: Any) -> int:
        """Returns their seed. It is the second draw, since the "random" policy takes a seed's first."""
        faults, seed = self._options.faults, 0
        if faults:
            seed = int(np.random.default_rng(0 if rng is None else rng).integers(2**63, size=2)[1])
        fitted = fit_faults(faults or _NO_FAULTS, self._before, self._trace, seed)
        self._faults = fault_arrays(fitted, self._before, self._origin, self._weights.of_node)
        self._fault_notes = fitted.notes
        return seed

    def _open_playback(self) -> None:
        scheduler, options = self._scheduler, self._options
        if options.pod_by_pod:
            check_pod_by_pod(scheduler, self._jobs, options)
        host = {
            "costs": options.costs,
            "grace": options.grace_period,
            "unit": self._weights.unit,
            "capacity": float(self._weights.of_node.sum()),
            "one_node": scheduler._compiled(Gang(1)),
            "guard": scheduler._guard,
            "patience": scheduler._patience,
        }
        compiler = scheduler._compiler_of(self._jobs.gangs)
        self._playback = Playback(scheduler, self._jobs, self._faults, self._speeds, compiler, host)
        self._pods: Result | None = None

    def __repr__(self) -> str:
        return f"<Simulation of {len(self._trace):,} jobs, {'done' if self.done else 'paused'} at {self.now:,.15g}>"

    @property
    def now(self) -> float:
        """The time that the replay has come to. It begins at 0, or at the first submit if that is earlier."""
        return max(self._now, self._playback.now) if self._playback.arrived else self._now

    @property
    def done(self) -> bool:
        """Whether nothing is left to happen: each job has ended, or can never start."""
        return self._pods is not None if self._options.pod_by_pod else self._playback.over

    def _check_usable(self, what: str | None = None) -> None:
        if self._broken:
            raise RuntimeError("this simulation ran out of memory, and cannot go on")
        if what and self._options.pod_by_pod:
            raise ValueError(f"a pod_by_pod replay has no scheduler, so it cannot {what}")

    def run(self, until: float | None = None) -> Self:
        """Replays up to a time, including all that happens at that time.

        If your policy raises an error, or you press Ctrl-C, the replay stays where it had come to and can go on.

        Args:
            until: A time on the trace's clock. By default it runs to the end.

        Returns:
            This simulation.

        Raises:
            ValueError: `until` is NaN, or is before `now`.

        Examples:
            >>> simulation = gs.Simulation(gs.Cluster.uniform(4), gs.Trace([0], [100], [4]))
            >>> simulation.run(until=60).now, simulation.done, simulation.run().now, simulation.done
            (60.0, False, 100.0, True)
        """
        return self._run(until, None)

    def _run(self, until: float | None, monitor: Monitor | None) -> Self:
        time = math.inf if until is None or until == math.inf else _checks.number("until", until, -math.inf)
        cluster = self._scheduler.cluster
        with cluster._writing():  # So that a policy that gets hold of this cluster cannot change it.
            self._check_usable("be paused" if time < math.inf else None)
            if time < self.now:
                raise ValueError(
                    f"time cannot go backwards: until is {until!r}, but the replay is at {self.now}"
                )
            if self._options.pod_by_pod:
                record, deadlock = replay_pod_by_pod(self._before, self._jobs)
                self._pods = Result(self._trace, record, self._notes(), deadlock, self._obstacles())
                self._now = float(record.runs["end"].max(initial=self._now))
                return self
            self._shown = None
            try:
                self._playback.run(time, monitor and (lambda now, finished: monitor(cluster, now, finished)))
            except MemoryError:
                self._broken = True
                raise
            self._now = self.now if time == math.inf else time
        return self

    @property
    def scheduler(self) -> Scheduler:
        """The scheduler as it is now, with its cluster. Each job's name is its row of the trace.

        It is a copy, so nothing that you do to it reaches the replay. Read this again after each `run`.
        """
        with self._scheduler.cluster._writing():
            self._check_usable("show one")
            if self._shown is None or self._shown[0]._version != self._shown[1]:
                shown = self._show()
                self._shown = shown, shown._version
            return self._shown[0]

    def _show(self) -> Scheduler:
        shown = scheduler_for(Scheduler, self._scheduler.cluster._vacant_twin(), self._options)
        names = [getattr(self._trace, name) for name in ("team", *Category._fields)]
        gangs: dict[int, Gang] = {}

        def entry_for(row: int) -> tuple[JobEntry, int]:
            key = int((self._jobs.size if self._jobs.gang is None else self._jobs.gang)[row])
            gang = gangs.get(key) or gangs.setdefault(key, self._jobs.gang_of(row))
            team, *category = (None if column is None else str(column[row]) or None for column in names)
            return JobEntry(row, gang, shown._compiled(gang), team), shown._category(Category(*category))

        with shown.cluster._writing():
            for team in self._scheduler._teams if shown._rules.multifactor else ():
                shown._team(team)
            self._playback.show(shown, entry_for, self.now)
            _inherit(shown, self._scheduler, self.now, draws=True)
        return shown

    def _seal(self) -> History:
        self._history = History(*self._playback.give_up_record(), self._history)
        return self._history

    def copy(self, **changes: Any) -> Self:
        """Returns an independent simulation that goes on from here. Its cost does not grow with the past.

        New rules apply from `now`, and the copy's scheduler makes a pass at that time. Some options wait for
        their turn. A job that runs keeps its speed and its checkpoints until it is interrupted. A node that is down
        comes back when it would have. `overrun` and `default_estimate` apply to the jobs that have yet to come.

        Args:
            **changes: New values for any options of `simulate`. A new `rng` draws other faults from now on.

        Returns:
            The copy. It shares your functions with this simulation, and nothing else that can change.

        Raises:
            TypeError: A value has the wrong type, or there is no such option.
            ValueError: `simulate` would refuse a value, or `pod_by_pod` changes after the replay has begun.

        Examples:
            >>> simulation = gs.Simulation(gs.Cluster.uniform(4), gs.Trace([0, 0], [100, 10], [2, 2]))
            >>> [simulation.copy(spares=spares).run().now for spares in (0, 1)]
            [100.0, 110.0]
        """
        options = self._options.changed(changes)
        changed = options.differences(self._options)
        with self._scheduler.cluster._writing():
            self._check_usable()
            if "pod_by_pod" in changed and (self._playback.arrived or self._pods):
                raise ValueError("pod_by_pod cannot change once the replay has begun")
            self._seal()
            twin = object.__new__(type(self))
            vars(twin).update(vars(self), _options=options, _now=self.now)
            twin._follow(self, changed)
            return twin

    def _follow(self, source: "Simulation", changed: set[str]) -> None:
        """Replaces what it shares with its source and could change."""
        arrived, now = source._playback.arrived, max(source.now, self._origin)
        if "rng" in changed:
            self._rng = deepcopy(self._options.rng)
        cluster, rng = source._scheduler.cluster._vacant_twin(), deepcopy(self._rng)
        if "spares" in changed:
            cluster._mark(SPARE, cluster.nodes, False)
        self._open_scheduler(cluster, rng)
        self._number_teams(source)
        if changed & {"limits", "order"}:
            self._jobs = replace(self._jobs, category=self._scheduler._category_column(self._trace))
        else:
            for category in source._scheduler._category_list:
                self._scheduler._category(category)
        if changed & {"overrun", "default_estimate"}:
            runtime, estimate, self._overrun_notes = self._settle_overruns(self._trace)
            self._jobs = self._jobs.retimed(runtime, estimate, arrived)
        if "speed" in changed:
            self._find_speeds()
        seed = self._find_faults(rng) if changed & {"faults", "rng"} else None
        self._faults = copy(self._faults)
        self._faults.failures, self._faults.cordons = (
            source._faults.failures.copy(),
            source._faults.cordons.copy(),
        )
        self._open_playback()
        new_costs = bool(changed & {"speed", "checkpoints", "restart_time"})
        self._playback.follow(source._playback, new_costs, now if changed and arrived else math.inf)
        _inherit(self._scheduler, source._scheduler, now, draws=not changed & {"policy", "rng"})
        if seed is not None:
            past = int(self._faults.start.searchsorted(now, "right")) if arrived else 0
            self._playback.begin_faults(seed, now, past)
        self._pods = None if changed else source._pods

    def _number_teams(self, source: "Simulation") -> None:
        """As the source has, if that can be: to number them anew takes a pass over the trace."""
        scheduler, theirs = self._scheduler, source._scheduler
        known = list(theirs._teams)
        alike = known[: len(scheduler._teams)] == list(scheduler._teams)
        if (
            alike
            and scheduler._rules.multifactor in (None, theirs.order)
            and self._jobs.team is not None
            and (scheduler._any_team or len(known) == len(scheduler._teams))
        ):
            for team in known:
                scheduler._team(team)
        else:
            self._jobs = replace(self._jobs, team=scheduler._team_column(self._trace))

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Simulation cannot be pickled: pickle its arguments, its scheduler or its result")

    def _notes(self) -> list[str]:
        return [*self._overrun_notes, *self._fitting_notes, *self._fault_notes]

    def _obstacles(self) -> Obstacles:
        limits = bool(self._scheduler.limits) or any(
            each._holds_back for each in (self._scheduler.quotas or {}).values()
        )
        return Obstacles(self._jobs.crowded_out(self._before), bool(self._scheduler.spares), limits)

    def _totals(self, last_end: float) -> tuple[dict[str, float], dict[str, int]]:
        """Where the time went, and counts of what happened. Once it is done, they stop at the last end."""
        spent, counts = self._playback.totals(self.now)
        if unoffered := self._weights.capacity - float(self._weights.of_node.sum()):
            spent["down"] += unoffered * max((last_end if self.done else self.now) - self._origin, 0)
        return spent, counts

    def result(self) -> Result:
        """Returns what has happened so far.

        While the replay is paused, a job that has yet to start or end has NaN for that time. The hours go up to
        `now`, and the work of running jobs counts as useful.

        Returns:
            A `Result`, which does not follow the replay any further.

        Examples:
            >>> simulation = gs.Simulation(gs.Cluster.uniform(4), gs.Trace([0, 0], [100, 100], [4, 4]))
            >>> simulation.run(until=60).result().start.tolist()
            [0.0, nan]
        """
        with self._scheduler.cluster._writing():
            self._check_usable(None if self.done else "give a result before it has run")
            if self._pods is not None:
                return self._pods
            paused_at = None if self.done else self.now
            runs, pieces, outages = self._seal().join(paused_at)
            spent, counts = self._totals(float(runs["end"].max(initial=self._origin)))
            growth, spanning, weights = spent.pop("growth"), spent.pop("spanning"), self._weights
            record = Record(
                runs,
                pieces,
                self._jobs.runtime,
                weights.capacity,
                "node" if weights.unit < 0 else "GPU",
                spent,
                counts,
                self._before._catalog.size,
                outages,
                growth,
                spanning,
                self._topology,
                paused_at,
            )
            slowest = self._speeds.slowest
            estimate = self._jobs.estimate if slowest is None else self._jobs.estimate / slowest
            calendar = calendar_of(
                self._scheduler, self._before, self._trace, estimate, self._options.costs, record
            )
            return Result(self._trace, record, self._notes(), None, self._obstacles(), calendar)
