"""What the pods that are already placed, or nominated, mean for a pod that waits.

The core knows resources, selectors and levels. So a rule about other pods reaches it as a selector, and every plan
that comes back is checked against the rules themselves.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gangsched._model.node import Node
from gangsched._model.selectors import repels
from gangsched.kube._deciding.mirror import Mirror
from gangsched.kube._objects.nodes import NAME_LABEL
from gangsched.kube._objects.pods import Pod, PodShape, Requests
from gangsched.kube._objects.rules import Spread, Term
from gangsched.kube._objects.store import Store

Domains = dict[str, list[Pod]]  # By the value of a label.


class Ties(NamedTuple):
    """The pods of one shape that have the same ties get the same answers."""

    shape: PodShape
    repelled_by: tuple[Term, ...]
    priority: int


class Clash(NamedTuple):
    """A plan that breaks a rule. If that is between its own pods, it has those and the label of their domain."""

    cause: str
    pair: tuple[Pod, Pod, str] | None = None


def copies(requests: Requests, node: Node, beside: Iterable[Pod]) -> int:
    """How many pods of these requests the node could hold beside the others."""
    left = Counter(node._units)
    for pod in beside:
        left.subtract(dict(pod.requests))
    return max(min(left[name] // amount for name, amount in requests), 0)


class Neighbours:
    """It remembers what it has looked up, so it lasts for one request or one plan. Pods in `gone` do not count."""

    def __init__(
        self, store: Store, mirror: Mirror, kept: Sequence[tuple[Pod, str]], gone: Container[str]
    ) -> None:
        """`kept` are the seats that wait for replacements."""
        self._store, self._mirror, self._kept, self._gone = store, mirror, kept, gone
        self._selected: dict[Term, list[tuple[Pod, str]]] = {}

    def selects(self, term: Term, pod: Pod) -> bool:
        return term.selects(pod.namespace, pod.labels, self._store.namespaces)

    def value(self, node: str, key: str) -> str | None:
        return self._store.nodes[node].labels.get(key) if node in self._store.nodes else None

    def _seated(self, pods: Iterable[Pod]) -> list[tuple[Pod, str]]:
        return [(pod, self._store.node_of(pod) or "") for pod in pods if pod.uid not in self._gone]

    def _residents(self, term: Term) -> list[tuple[Pod, str]]:
        if term not in self._selected:
            self._selected[term] = self._seated(self._store.residents.selected(term))
        return self._selected[term]

    def _nominees(self, priority: int) -> list[tuple[Pod, str]]:
        """Other schedulers' pods. Those of a lower priority may lose their room, as under kube-scheduler."""
        return [
            (pod, node)
            for node, pods in self._store.nominated.items()
            for pod in pods.values()
            if pod.gang is None and pod.priority >= priority
        ]

    def _expected(self, priority: int) -> list[tuple[Pod, str]]:
        return [*self._nominees(priority), *self._kept]

    def by_domain(self, seats: Iterable[tuple[Pod, str]], key: str) -> Domains:
        domains = defaultdict(list)
        for pod, node in seats:
            if (value := self.value(node, key)) is not None:
                domains[value].append(pod)
        return domains

    def ties(self, pods: Sequence[Pod]) -> list[Ties]:
        terms = {
            term
            for pod, _ in self._expected(min(p.priority for p in pods))
            for term in pod.shape.rules.repels
        }
        terms.update(self._store.residents.repelling)
        # Most terms are about other pods altogether, which the labels that all of these share can show.
        shared = set.intersection(*(set(pod.labels.items()) for pod in pods)) if terms else set()
        labels = dict(shared)
        likely = sorted(
            (t for t in terms if all(each.key not in labels or each.is_met(labels) for each in t.selector)),
            key=id,
        )
        return [
            Ties(pod.shape, tuple(t for t in likely if self.selects(t, pod)), pod.priority) for pod in pods
        ]

    def rivals(self, ties: Ties) -> Iterator[tuple[Term, Domains]]:
        """The pods with which it may share no domain: by its own anti-affinity, and by theirs."""
        nominees = self._expected(ties.priority)
        for term in ties.shape.rules.repels:
            selected = [seat for seat in nominees if self.selects(term, seat[0])]
            yield term, self.by_domain(self._residents(term) + selected, term.key)
        for term in ties.repelled_by:
            if term not in ties.shape.rules.repels or term.key != NAME_LABEL:  # A port's rule is mutual.
                owners = self._seated(self._store.residents.repelling.get(term, {}).values())
                owners += [seat for seat in nominees if term in seat[0].shape.rules.repels]
                yield term, self.by_domain(owners, term.key)

    def is_attractive(self, terms: Sequence[Term], pod: Pod) -> bool:
        return all(self.selects(term, pod) for term in terms)

    def attractive_domains(self, terms: Sequence[Term]) -> dict[str, Domains]:
        """By label. It is empty if no placed pod meets all of the terms."""
        seats = (
            [seat for seat in self._residents(terms[0]) if self.is_attractive(terms, seat[0])]
            if terms
            else []
        )
        domains = {term.key: self.by_domain(seats, term.key) for term in terms}
        return domains if any(domains.values()) else {}

    def crowded(self, ties: Ties, arriving: Mapping[str, list[Pod]] | None = None) -> set[str]:
        """The nodes on which a nominated pod's room leaves none for this one, or for all that are `arriving`."""
        full = set()
        for name, nominees in self.by_domain(self._nominees(ties.priority), NAME_LABEL).items():
            staying = [pod for pod, _ in self._seated(self._store.on_node(name).values())]
            others = (arriving or {}).get(name, [])[1:]
            requests = arriving[name][0].requests if arriving and name in arriving else ties.shape.requests
            if not copies(requests, self._store.nodes[name], [*staying, *nominees, *others]):
                full.add(name)
        return full

    def nominated_nodes(self, ties: Ties) -> set[str]:
        return {node for _, node in self._nominees(ties.priority)}

    def counts(self, shape: PodShape, spread: Spread) -> dict[str, int]:
        """The pods that a spread counts, in each of the domains that it counts."""
        keys = [each.term.key for each in shape.rules.spreads]
        selected = self._mirror.selected(shape.selector if spread.honours_affinity else "")
        nodes = {
            name: node.labels[spread.term.key]
            for name in selected
            if (node := self._store.nodes.get(name))
            and all(key in node.labels for key in keys)
            and not (spread.honours_taints and node.taints and repels(node.taints, shape.tolerations))
        }
        counts = dict.fromkeys(nodes.values(), 0)
        for pod, name in self._residents(spread.term) if spread.term.selector else ():
            if name in nodes and not pod.terminating:
                counts[nodes[name]] += 1
        return counts

    def is_counted(self, spread: Spread, pod: Pod) -> bool:
        """To kube-scheduler, an empty selector counts no pod."""
        return bool(spread.term.selector) and self.selects(spread.term, pod)

    def _clash_within(self, plan: Sequence[tuple[Pod, str]]) -> Clash | None:
        owners = defaultdict(list)
        for pod, node in plan:
            for term in pod.shape.rules.repels:
                owners[term].append((pod, node))
        for term, seats in owners.items():
            domains = self.by_domain(seats, term.key)
            for pod, node in plan:
                rivals = (
                    each for each in domains.get(self.value(node, term.key) or "\0", ()) if each is not pod
                )
                if (rival := next(rivals, None)) and self.selects(term, pod):
                    return Clash(term.cause, (rival, pod, term.key))
        return None

    def _clash_of_spread(self, plan: Sequence[tuple[Pod, str]]) -> Clash | None:
        """If the skew holds in the end, it holds at each step for pods that are bound to the emptiest domains first."""
        for shape in dict.fromkeys(pod.shape for pod, _ in plan):
            for spread in shape.rules.spreads:
                counts, key = self.counts(shape, spread), spread.term.key
                domains = self.by_domain(
                    [seat for seat in plan if spread in seat[0].shape.rules.spreads], key
                )
                for value in domains.keys() & counts.keys():
                    counts[value] += sum(self.is_counted(spread, pod) for pod in domains[value])
                least = min(counts.values()) if len(counts) >= spread.min_domains else 0
                for value, pods in domains.items():
                    own = [pod for pod in pods if pod.shape == shape]
                    if own and counts.get(value, 0) - least > spread.max_skew:
                        other = next((pod for pod in pods if pod.shape != shape), None)
                        return Clash("topology spread", (own[0], other, key) if other else None)
        return None

    def _is_accompanied(
        self, terms: Sequence[Term], names: Sequence[str], plan: Sequence[tuple[Pod, str]]
    ) -> bool:
        """By placed pods that meet the terms, or if there are none, by the plan's own."""
        if terms and not (domains := self.attractive_domains(terms)):
            mates = [seat for seat in plan if self.is_attractive(terms, seat[0])]
            domains = {term.key: self.by_domain(mates, term.key) for term in terms}
        return all(self.value(name, term.key) in domains[term.key] for term in terms for name in names)

    def usable(self, selector: str) -> set[str]:
        return set(self._mirror.selected(selector, ready=True))

    def clash(self, plan: Sequence[tuple[Pod, str]]) -> Clash | None:
        nodes = defaultdict(list)
        for ties, (_, node) in zip(self.ties([pod for pod, _ in plan]), plan, strict=True):
            nodes[ties].append(node)
        arriving = self.by_domain(plan, NAME_LABEL) if self._store.nominated else {}
        for ties, names in nodes.items():
            for term, domains in self.rivals(ties):
                if any(self.value(name, term.key) in domains for name in names):
                    return Clash(term.cause)
            if not self._is_accompanied(ties.shape.rules.attracts, names, plan):
                return Clash("pod affinity")
            if not self.crowded(ties, arriving).isdisjoint(names):
                return Clash("nominated pods")
        return self._clash_within(plan) or self._clash_of_spread(plan)
