"""When bound pods are evicted: for a preemption, or as the last resort for a gang that cannot be made whole."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from gangsched.kube._api import log
from gangsched.kube._deciding.gang import GangState
from gangsched.kube._deciding.gangs import REPRIEVE_SECONDS, Gangs
from gangsched.kube._deciding.mirror import RUNNING, VACANT, Job
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.guards import Budget, overspent
from gangsched.kube._objects.pods import PlanRecord, Pod
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._writing.status import Reporter
from gangsched.kube._writing.writer import Writer

_WITNESSES = 3  # The pods on which a lowered minimum is recorded, for the next leader.


class Evicting:
    def __init__(
        self, gangs: Gangs, store: Store, writer: Writer, reporter: Reporter, settings: Settings
    ) -> None:
        self._gangs, self._store, self._writer, self._reporter = gangs, store, writer, reporter
        self._timeout = settings.gang_timeout

    def _evict(
        self,
        victims: dict[GangKey, list[Pod]],
        cause: str,
        message: str,
        now: float,
        shunned: Iterable[str] = (),
    ) -> None:
        for key, pods in victims.items():
            gang = self._gangs[key]
            gang.evicted |= {pod.uid for pod in pods}
            self._gangs.heirs.bequeath(pods, gang.submitted, shunned, now)
            self._store.touch(key)
        self._writer.evict(victims, cause, message)

    def victims_of(self, jobs: Iterable[Job]) -> dict[GangKey, list[Pod]]:
        """The pods that have yet to be evicted, for these jobs to stop."""
        gangs = (self._gangs[key] for key, part in jobs if part == RUNNING)
        victims = {
            g.roll.key: [p for p in g.roll.bound + g.roll.lost if p.uid not in g.evicted] for g in gangs
        }
        return {key: pods for key, pods in victims.items() if pods}

    def is_affordable(self, victims: dict[GangKey, list[Pod]], now: float) -> bool:
        """Whether the disruption budgets let all of them go. If not, one gets a reprieve, so that others are tried."""
        alone = ((key, overspent(self._store.budgets, pods)) for key, pods in victims.items())
        spared = {key: budget for key, budget in alone if budget}
        if not spared and (
            budget := overspent(self._store.budgets, (p for each in victims.values() for p in each))
        ):
            covered = (key for key, pods in victims.items() if overspent({budget: self._spent(budget)}, pods))
            spared = {max(covered, key=lambda key: self._gangs[key].roll.priority): budget}
        for key, (_, name) in spared.items():
            log.info(
                "%s is not preempted, as its disruption budget %s would not let all the victims go", key, name
            )
            self._gangs[key].reprieved_until = now + REPRIEVE_SECONDS
            self._store.touch(key)
        return not spared

    def _spent(self, budget: tuple[str, str]) -> Budget:
        return self._store.budgets[budget]._replace(allowed=0)

    def preempt(self, jobs: Sequence[Job], now: float) -> None:
        victims = self.victims_of(jobs)
        for key, part in jobs:
            if part == VACANT and (progress := self._gangs[key].progress):
                progress.vacancies.clear()
            self._store.touch(key)
        if victims:
            self._evict(victims, "preemption", "Gang {} is preempted by one that ranks higher.", now)

    def _leave(self, gang: GangState, pod: Pod, message: str) -> None:
        if not gang.reported:
            gang.reported = True
            log.warning("%s", message)
            self._reporter.tell(pod, "GangIncomplete", message, warning=True)

    def _reason_to_spare(self, gang: GangState, pods: Sequence[Pod]) -> str | None:
        for uid, count in Counter(pod.controller for pod in pods).items():
            job = gang.roll.controllers.get(uid or "")
            spent = max(pod.failures for pod in pods if pod.controller == uid)
            if job and (count > job.retries or spent >= job.index_retries):
                return (
                    f"Evicting them would use up the retries of Job {job.name}, so they stay. "
                    "Give the Job a podFailurePolicy that ignores DisruptionTarget."
                )
        if budget := overspent(self._store.budgets, pods):
            return f"The disruption budget {budget[1]} would not let all of them go, so they stay."
        return None

    def _give_up(self, gang: GangState, pods: list[Pod], cause: str, state: str, now: float) -> None:
        evictable, state = (
            list(filter(self._gangs.may_evict, pods)),
            f"Gang {{}} {state} for {self._timeout:g} s",
        )
        if reason := self._reason_to_spare(gang, evictable):
            self._leave(gang, pods[0], f"{state.format(gang.roll.key.name)}. {reason}")
            return
        if bare := [pod for pod in pods if not self._gangs.may_evict(pod)]:
            advice = (
                f"No controller would recreate {len(bare):,} of them, so those stay: "
                "delete them, or run with --evict-bare-pods."
            )
            self._leave(gang, bare[0], f"{state.format(gang.roll.key.name)}. {advice}")
        if evictable:
            shunned = [pod.promised for pod in evictable if self._gangs.setup.mirror.is_sound(pod.promised)]
            self._evict({gang.roll.key: evictable}, cause, f"{state}, so they are evicted.", now, shunned)

    def _give_up_promises(self, gang: GangState, now: float) -> None:
        """The pods that were placed with the unbound ones go too, unless the gang is whole without those."""
        roll, stuck = gang.roll, gang.roll.promised
        plans = {pod.plan for pod in stuck}
        whole = roll.size - len(stuck) >= max(roll.floor, 1)
        pods = stuck if whole else [pod for pod in roll.bound if pod.plan in plans]
        state = f"has had {len(stuck):,} of {len(pods):,} pods left unbound by kube-scheduler"
        self._give_up(gang, pods, "unbound", state, now)

    def _give_up_members(self, gang: GangState, now: float) -> None:
        roll, progress = gang.roll, gang.progress
        assert progress is not None
        if roll.succeeded:
            message = (
                f"Gang {roll.key.name} has lost pods, but is left alone, as others have already succeeded."
            )
            self._leave(gang, roll.bound[0], message)
            progress.floor = roll.size
        elif progress.harmed or roll.awaited() or len(roll.waiting) >= roll.missing:
            state = f"has had only {len(roll.bound):,} of its {roll.floor:,} pods bound"
            self._give_up(gang, roll.bound + roll.lost, "incomplete", state, now)
            if progress.vacancies and not (gang.evicted or roll.waiting or roll.awaited()):
                progress.vacancies.clear()  # It stays, and no replacement is coming.
                self._store.touch(roll.key)
            return
        else:
            progress.floor = roll.size + len(roll.waiting)  # Its owner wants no more.
        progress.restart_clock(now)
        for pod in [pod for pod in roll.bound if pod.node][:_WITNESSES]:
            self._reporter.keep_plan(
                pod, replace(pod.plan or PlanRecord(), minimum=progress.floor, time=int(now))
            )
        self._store.touch(roll.key)

    def enforce_timeout(self, gang: GangState, now: float, *, has_claim: bool) -> None:
        if gang.roll.key in self._writer.busy or gang.evicted or now < gang.evict_again_at or has_claim:
            return
        if now >= gang.promised_since + self._timeout:
            self._give_up_promises(gang, now)
        elif gang.progress and gang.roll.missing and now >= gang.progress.deadline(self._timeout):
            self._give_up_members(gang, now)

    def explain_shortfall(self, gang: GangState) -> None:
        """For a gang that runs below its minimum, and is left alone."""
        roll = gang.roll
        if not (roll.bound and roll.lacking):
            gang.reported &= bool(roll.promised)
        elif not roll.missing:
            self._leave(
                gang,
                roll.bound[0],
                f"Gang {roll.key.name} runs with {roll.size:,} pods, below its minimum of {roll.minimum:,}. It is left "
                "alone, as it was scaled down or its minimum was raised, and no pod is known to have failed.",
            )
