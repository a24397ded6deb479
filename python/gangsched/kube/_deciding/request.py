"""What to ask the scheduler for, so that its answer is right for a gang's waiting pods."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from gangsched._model.selectors import repels
from gangsched.kube._deciding import spread
from gangsched.kube._deciding.levels import Levels
from gangsched.kube._deciding.members import Member, grouped, layer_pins
from gangsched.kube._deciding.neighbours import Clash, Domains, Neighbours, Ties, copies
from gangsched.kube._deciding.roles import Plan, Request, request_of
from gangsched.kube._deciding.roll import Roll
from gangsched.kube._deciding.topology import Anchors, group_keys
from gangsched.kube._objects.nodes import NAME_LABEL
from gangsched.kube._objects.pods import Pod
from gangsched.kube._objects.rules import Term
from gangsched.kube._objects.selectors import among, both, outside, split_pin
from gangsched.kube._objects.store import Store


@dataclass
class Lessons:
    """What a gang has learnt from plans that broke a rule. It holds only until the cluster changes."""

    causes: list[str] = field(default_factory=list)
    selectors: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By the uid of a pod.

    def learn(self, clash: Clash, request: Request, plan: Plan, neighbours: Neighbours) -> None:
        """Of two roles that got in each other's way, the larger keeps its domains and the other stays out of them."""
        self.causes.append(clash.cause)
        if clash.pair is None:
            return
        *pods, key = clash.pair
        roles = [role for role in request.members.values() if any(m.pod is p for m in role for p in pods)]
        if len(roles) == 2:
            staying, yielding = sorted(roles, key=len, reverse=True)
            uids = {member.pod.uid for member in staying}
            values = neighbours.by_domain([seat for seat in plan if seat[0].uid in uids], key)
            for role, selector in ((staying, among(key, values)), (yielding, outside(key, values))):
                for member in role:
                    self.selectors[member.pod.uid] = (*self.selectors.get(member.pod.uid, ()), selector)


class Drafting:
    """Builds one request. Raises ValueError with the reason why there can be none."""

    def __init__(
        self, roll: Roll, store: Store, levels: Levels, neighbours: Neighbours, lessons: Lessons
    ) -> None:
        self._roll, self._store, self._levels = roll, store, levels
        self._neighbours, self._lessons = neighbours, lessons
        self._causes = dict.fromkeys(lessons.causes)

    def _narrow(self, members: Sequence[Member], selector: str, cause: str) -> None:
        if selector:
            self._causes[cause] = None
            for member in members:
                member.narrow(selector)

    def _closed(self, members: Sequence[Member], term: Term, rivals: Domains) -> list[str]:
        """A domain is left open if its rivals' resources keep the gang out anyway.

        The core then knows that it will come free, and can reserve it or preempt for it.
        """
        if self._lessons.causes:
            return list(rivals)
        requests, nodes, closed = members[0].pod.requests, self._store.domains(term.key), []
        together = all(any(key == term.key for key, _ in member.units) for member in members)
        one_unit = together and len({member.units for member in members}) == 1
        least = max(sum(member.needed for member in members), 1) if one_unit else 1
        for value, pods in rivals.items():
            beside = defaultdict(list)
            for pod in pods:
                beside[self._store.node_of(pod)].append(pod)
            if sum(copies(requests, node, beside[node.name]) for node in nodes[value]) >= least:
                closed.append(value)
        return closed

    def _attract(self, members: Sequence[Member]) -> None:
        neighbours = self._neighbours
        for terms, own in grouped(members, lambda member: member.pod.shape.rules.attracts).items():
            if domains := neighbours.attractive_domains(terms):
                for key, values in domains.items():
                    self._narrow(own, among(key, values), "pod affinity")
            elif terms:
                mates = [m for m in members if m.needed and neighbours.is_attractive(terms, m.pod)]
                if not mates:
                    self._narrow(own, among(NAME_LABEL, ()), "pod affinity")
                for member in dict.fromkeys([*own, *mates]) if mates else ():
                    for key in dict.fromkeys(term.key for term in terms):
                        member.narrow(key)
                        member.units += ((key, terms),) * (len(members) > 1)

    def _repel(self, members: Sequence[Member]) -> None:
        neighbours, by_ties = self._neighbours, defaultdict[Ties, list[Member]](list)
        for ties, member in zip(neighbours.ties([member.pod for member in members]), members, strict=True):
            by_ties[ties].append(member)
        for ties, alike in by_ties.items():
            for term, rivals in neighbours.rivals(ties):
                self._narrow(alike, outside(term.key, self._closed(alike, term, rivals)), term.cause)
            crowded = (
                neighbours.nominated_nodes(ties)
                if "nominated pods" in self._causes
                else neighbours.crowded(ties)
            )
            self._narrow(alike, outside(NAME_LABEL, crowded), "nominated pods")
            for term in ties.shape.rules.repels:
                for member in alike:
                    member.spreads += (term.key,) * neighbours.selects(term, member.pod)

    def _room(self, pod: Pod, usable: Callable[[], set[str]], key: str, value: str) -> int:
        store, tolerations = self._store, pod.shape.tolerations
        nodes = (
            n for n in store.domains(key)[value] if n.name in usable() and not repels(n.taints, tolerations)
        )
        return sum(copies(pod.requests, node, store.on_node(node.name).values()) for node in nodes)

    def _spread(self, members: Sequence[Member]) -> bool:
        """The finest comes first. Returns whether the roles depend on just which pods they have."""
        exact, domains = False, self._store.domains
        rules = dict.fromkeys(rule for member in members for rule in member.pod.shape.rules.spreads)
        for rule in sorted(rules, key=lambda rule: -len(domains(rule.term.key))):
            own, key = [member for member in members if rule in member.pod.shape.rules.spreads], rule.term.key
            counts = self._neighbours.counts(own[0].pod.shape, rule)
            self._causes["topology spread"] = None
            counted = dict.fromkeys(m for m in own if self._neighbours.is_counted(rule, m.pod))
            spread.keep_out([member for member in own if member not in counted], rule, counts, domains(key))
            if counted:
                usable = cache(partial(self._neighbours.usable, both(*own[0].selectors)))
                room_in = partial(self._room, own[0].pod, usable, key)
                exact |= spread.share_out(list(counted), rule, counts, domains(key), room_in)
        return exact

    def request(self, pods: Sequence[Pod], least: int, selectors: Mapping[str, str]) -> Request:
        """The first pods, `least` of them, must all be placed. The rest of their roles are, as far as they fit.

        `selectors` narrow some of the pods further, by uid.
        """
        members = []
        for index, pod in enumerate(pods):
            selector, pin = split_pin(both(pod.shape.selector, selectors.get(pod.uid, "")))
            learnt = self._lessons.selectors.get(pod.uid, ())
            members.append(Member(pod, index < least, (selector, *learnt), pin))
        required, preferred = group_keys(self._roll.group, self._store)
        anchors = Anchors(self._roll, self._store, self._levels)
        if required:
            anchors.join(members, required)
        anchors.honour_podsets(members)
        self._attract(members)
        self._repel(members)
        if self._spread(members) and least < len(pods):
            return self.request(pods[:least], least, selectors)
        layer_pins(members)
        return request_of(members, self._levels, preferred, list(self._causes))
