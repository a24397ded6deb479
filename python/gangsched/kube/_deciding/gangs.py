"""Tells the Scheduler about each gang: what it holds, what is kept for it, and what it asks for."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from gangsched._model.selectors import repels
from gangsched._scheduler.rules import PRIORITIES
from gangsched.kube._api import log
from gangsched.kube._deciding.gang import GangState, Heirs
from gangsched.kube._deciding.history import History, Run
from gangsched.kube._deciding.levels import Levels
from gangsched.kube._deciding.mirror import LEAVING, RUNNING, VACANT, WAITING
from gangsched.kube._deciding.neighbours import Neighbours
from gangsched.kube._deciding.obstacles import Obstacle, Sorting, least_of, obstacle_of, sort_waiting, team_of
from gangsched.kube._deciding.progress import Progress
from gangsched.kube._deciding.request import Drafting
from gangsched.kube._deciding.roles import Request
from gangsched.kube._deciding.roll import call_roll
from gangsched.kube._deciding.setup import Setup
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.nodes import NAME_LABEL
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.selectors import both, outside
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._writing.writer import Writer

REPRIEVE_SECONDS = 300  # A gang whose eviction was refused is not preempted again for so long.
_MOST_CLASHES = 100


class Gangs(dict[GangKey, GangState]):
    """The state of each gang that has pods. Whoever makes it gives it a `setup`."""

    setup: Setup

    def __init__(
        self, store: Store, writer: Writer, levels: Levels, settings: Settings, history: History | None
    ):
        self._store, self._writer, self._levels = store, writer, levels
        self._settings, self._history = settings, history
        self.heirs = Heirs()
        self.causes: Counter[str | None] = Counter()
        self.alarms: dict[GangKey, float] = {}  # When to look at a gang again, though nothing changes.
        self.unsettled: set[GangKey] = set()  # Those that are partial, or wait for kube-scheduler.
        self.wary: set[GangKey] = set()  # Those whose requests depend on other pods, on nodes or on volumes.

    def may_evict(self, pod: Pod) -> bool:
        return pod.controller is not None or self._settings.evict_bare_pods

    def doomed(self) -> set[str]:
        """The uids of the pods whose jobs the scheduler has stopped."""
        jobs: Any = self.setup.scheduler.unconfirmed
        held = (self[key].roll.held if part == RUNNING else self[key].roll.leaving for key, part in jobs)
        return {pod.uid for pods in held for pod in pods}

    def review(self, key: GangKey, now: float) -> GangState:
        roll = call_roll(self._store, key)
        gang = self.get(key) or self.setdefault(key, GangState(roll))
        gang.roll = roll
        if live := roll.bound + roll.waiting:
            gang.team, gang.submitted = team_of(roll, self.setup.config), self.heirs.submitted(live)
        self._note_outcome(gang, now)
        self._note_progress(gang, now)
        self._note_run(gang, now)
        self._charge(gang, now)
        self._ask(gang, now)
        cause = (gang.obstacle.cause if gang.obstacle else "room") if roll.waiting else None
        self.causes.update({gang.cause: -1, cause: 1} if cause != gang.cause else {})
        gang.cause = cause
        self._set_alarm(key, now, gang.rest_until, gang.reprieved_until)
        if key not in self._store.gangs and key not in self._writer.busy:
            del self[key]
        return gang

    def _set_alarm(self, key: GangKey, now: float, *times: float) -> None:
        if (alarm := min((each for each in times if now < each), default=math.inf)) < math.inf:
            self.alarms[key] = min(alarm, self.alarms.get(key, math.inf))

    def _note_outcome(self, gang: GangState, now: float) -> None:
        key = gang.roll.key
        if key not in self._writer.outcomes:
            return
        gang.promised_since = math.inf
        if (failure := self._writer.outcomes.pop(key)) is None:
            gang.failures = 0
            return
        if failure:
            log.warning("%s: %s", key, failure)
            gang.failure, gang.rest_until = failure, now + 2 ** min(gang.failures, 6) / 4
            gang.failures += 1
        if gang.evicted:
            gang.evicted, gang.reprieved_until = frozenset(), now + REPRIEVE_SECONDS * bool(failure)
            gang.evict_again_at = gang.rest_until
            self.setup.mirror.resume((key, RUNNING))

    def _note_progress(self, gang: GangState, now: float) -> None:
        roll, idle = gang.roll, gang.roll.key not in self._writer.busy
        if gang.evicted and idle:
            gang.evicted &= {pod.uid for pod in roll.held}
        if not roll.bound:
            gang.progress = None
        elif len(roll.held) > 1 or roll.minimum != 1:  # Most gangs are single pods, which cannot be partial.
            gang.progress = gang.progress or Progress.of(roll, now)
            gang.progress.follow(roll, self._store, now)
            gang.progress.time(roll, now, busy=not idle)
        gang.promised_since = min(gang.promised_since, now) if roll.promised else math.inf
        (self.unsettled.add if roll.missing or roll.promised else self.unsettled.discard)(roll.key)

    def _note_run(self, gang: GangState, now: float) -> None:
        roll = gang.roll
        if roll.held and gang.started is None:
            gang.started = min(max(pod.bound_at or math.inf for pod in roll.held), now)
        pods = [pod for pod in roll.bound + roll.ended if pod.node and not pod.failed]
        if gang.evicted or self._history is None:
            gang.run = None
        elif gang.started and len(pods) > (len(gang.run.members) if gang.run else 0):
            terms = roll.estimate(pods), gang.team, roll.priority
            gang.run = Run(
                str(roll.key), gang.submitted, gang.started, *terms, [pod.requests for pod in pods]
            )
        if not roll.held:
            if gang.run and self._history:
                self._history.record(gang.run, now)
            gang.started = gang.run = None

    def _charge(self, gang: GangState, now: float) -> None:
        roll, store, mirror = gang.roll, self._store, self.setup.mirror
        key, held = roll.key, roll.held
        going = all(pod.terminating or pod.uid in gang.evicted for pod in held)
        vacancies = {} if going or not gang.progress else gang.progress.vacancies
        seats = {pod.uid: (store.node_of(pod) or "", pod.requests) for pod in held}
        # While a lost member is terminating, it holds its room itself.
        kept = {uid: (node, pod.requests) for uid, (pod, node) in vacancies.items() if uid not in seats}
        gang.leaving = (
            gang.leaving & seats.keys() if going else {p.uid for p in roll.leaving} - vacancies.keys()
        )
        leaving = {uid: seats.pop(uid) for uid in sorted(gang.leaving)}
        settled = key not in self._writer.busy and not roll.promised and now >= gang.reprieved_until
        willing = roll.group is None or roll.group.preemptible
        terms = {
            "started": gang.started,
            "submitted": gang.submitted,
            "team": gang.team if gang.team in self.setup.config.quotas else None,
            "priority": roll.priority,
            "preemptible": settled and willing and all(map(self.may_evict, held)),
            "estimate": roll.estimate(held),
        }
        # Whoever needs room takes that of pods which are going anyway, before any other's.
        lowest = terms | {"team": None, "priority": PRIORITIES[0], "preemptible": True, "estimate": 0}
        charges = {
            RUNNING: (seats, lowest if going else terms),
            LEAVING: (leaving, lowest),
            VACANT: (kept, terms),
        }
        if seats and going and mirror.is_stopping((key, RUNNING)) and (gang.evicted or held[0].failed):
            # Its room is freed all at once, for the gang that has the claim, unless a pod is stuck.
            until = max(pod.leaves_at or math.inf for pod in held) + self._settings.gang_timeout
            self._set_alarm(key, now, until)
            if now < until:
                del charges[RUNNING]
        mirror.charge_together({(key, part): charge for part, charge in charges.items()})
        store.revision += gang.kept != kept.keys()
        gang.kept = set(kept)

    def neighbours(self, key: GangKey, gone: Container[str] = ()) -> Neighbours:
        """Other gangs' lost members count too, as their replacements will have the same rules."""
        others = (self[other].progress for other in self.unsettled if other != key)
        kept = [seat for progress in others if progress for seat in progress.vacancies.values()]
        return Neighbours(self._store, self.setup.mirror, kept, gone)

    def _request(
        self, gang: GangState, sorting: Sorting, pods: Sequence[Pod], least: int, now: float
    ) -> Request:
        if len(gang.lessons.causes) > _MOST_CLASHES:
            raise ValueError(f"no plan was found that keeps to its {gang.lessons.causes[-1]}")
        selectors = dict(sorting.selectors)
        for pod in pods if self._settings.mode == "gate" else ():
            if shunned := self.heirs.shunned(pod, now):
                selectors[pod.uid] = both(selectors.get(pod.uid, ""), outside(NAME_LABEL, shunned))
                self._set_alarm(gang.roll.key, now, *shunned.values())
        neighbours = self.neighbours(gang.roll.key)
        drafting = Drafting(gang.roll, self._store, self._levels, neighbours, gang.lessons)
        return drafting.request(pods, least, selectors)

    def _replacements(self, gang: GangState, pods: Sequence[Pod]) -> tuple[list[Pod], list[Pod]]:
        """The pods that would make it whole, and those of them for which no usable room is kept."""
        assert gang.progress is not None
        seats, nodes = list(gang.progress.vacancies.values()), self._store.nodes
        ranks, kinds = {(pod.rank, pod.requests) for pod, _ in seats}, {pod.requests for pod, _ in seats}
        likely = sorted(
            pods, key=lambda pod: ((pod.rank, pod.requests) not in ranks, pod.requests not in kinds)
        )
        taken = self.setup.mirror.unpaid((gang.roll.key, VACANT))
        kept = Counter(
            pod.requests
            for pod, node in seats
            if node in nodes and node not in taken and not repels(nodes[node].taints, pod.shape.tolerations)
        )
        chosen, homeless = likely[: gang.roll.missing], []
        for pod in chosen:
            kept[pod.requests] -= 1
            homeless += [pod] * (kept[pod.requests] < 0)
        return chosen, homeless

    def _draft(self, gang: GangState, now: float) -> Request | None:
        """What to queue. It also sets the gang's `obstacle` and its `repair`."""
        roll, name = gang.roll, gang.roll.key.name
        sorting, least = sort_waiting(roll, self._store, self._settings.mode), least_of(roll)
        if roll.missing and gang.progress:  # A replacement need not wait for the others.
            least = 1 if gang.progress.vacancies else roll.missing
        gang.obstacle = obstacle_of(roll, sorting, self.setup.config, least)
        if gang.obstacle is None and now < gang.rest_until:
            gang.obstacle = Obstacle("refused", f"Gang {name} will be tried again, as {gang.failure}.")
        elif gang.obstacle is None and gang.evicted:
            gang.obstacle = Obstacle("evicted", f"Gang {name} waits for its evicted pods to go.")
        if gang.obstacle or gang.in_line or roll.key in self._writer.busy:
            return None
        try:
            if not roll.missing:
                return self._request(gang, sorting, sorting.placeable, least, now)
            chosen, homeless = self._replacements(gang, sorting.placeable)
            gang.repair = self._request(gang, sorting, chosen, len(chosen), now)
            return self._request(gang, sorting, homeless, len(homeless), now) if homeless else None
        except ValueError as error:
            gang.obstacle, gang.repair = (
                Obstacle("constraint", f"Gang {name} cannot be placed: {error}."),
                None,
            )
            return None

    def terms_of(self, gang: GangState, request: Request) -> dict[str, Any]:
        """A gang is submitted again when its pods change, and keeps its place."""
        pods = [member.pod for role in request.members.values() for member in role]
        # No victim dies for a gang that would still be partial, or that needs that very victim beside it.
        worthwhile = len(gang.roll.waiting) >= gang.roll.missing and "pod affinity" not in gang.lessons.causes
        return {
            "estimate": self.setup.estimate_in_queue(gang.roll.estimate(pods)),
            "priority": gang.roll.priority,
            "team": gang.team,
            "preempts": worthwhile and all(pod.preempts for pod in pods),
            "submitted": gang.submitted,
        }

    def _ask(self, gang: GangState, now: float) -> None:
        key, scheduler = gang.roll.key, self.setup.scheduler
        gang.obstacle = gang.repair = None
        request = self._draft(gang, now) if gang.roll.waiting else None
        terms = request and self.terms_of(gang, request)
        if (request and request.gang, terms) != (gang.request and gang.request.gang, gang.terms):
            if gang.terms:
                scheduler.finish((key, WAITING))
            if request and terms:
                scheduler.submit((key, WAITING), request.gang, **terms)
        gang.request, gang.terms = request, terms
        blocked = gang.obstacle and gang.obstacle.cause in ("constraint", "volume")
        is_wary = blocked or any(each and each.causes for each in (request, gang.repair))
        is_wary = is_wary or any(pod.claims for pod in gang.roll.waiting)
        (self.wary.add if is_wary else self.wary.discard)(key)
