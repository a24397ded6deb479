"""Ranks a real cluster's agents by the bytes that they cost, at its own size and at another."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from gangsched.fanout._events import list_bytes
from gangsched.fanout._kinds import HEARTBEAT_SECONDS, KNOWN, STATUS_SECONDS, Forms, form_of
from gangsched.fanout._replay_watches import Weighted
from gangsched.fanout._services import RELAYS, SLICE_SIZE
from gangsched.fanout._sizes import Sizes
from gangsched.fanout._usage import ONE_OBJECT, Sampled, Seen, Usage
from gangsched.fanout._watch import DEFAULT_LABELS, SCOPES, Watch, effect_of, selects

REMEDIES = ("node_selector", "relay", "metadata_only", "protobuf", "slices")
SERVICE_KINDS = ("endpoints", "endpointslices")
_SPEAK_PROTOBUF = ("kubelet", "kube-proxy", "kube-scheduler", "kube-controller-manager", "kube-apiserver")
_BY_NODE = ("pods", "nodes", "leases")  # A field selector can narrow them to one node's.
_GROWING = (*_BY_NODE, "events", *SERVICE_KINDS)
_WRITES_PER_NODE = {
    "pods": 0.05,
    "events": 0.05,
    "nodes": 1 / STATUS_SECONDS,
    "leases": 1 / HEARTBEAT_SECONDS,
    **dict.fromkeys(SERVICE_KINDS, 0.001),
}
_OTHER_SIZES: Forms = (1500, 600, 2200, 800)
_OTHER_OBJECTS, _SELECTED_SHARE = 100, 0.1


@dataclass(frozen=True)
class Feed:
    """One agent's watch of one kind, with the numbers of the cluster as it is. `writes` are each second's."""

    seen: Seen
    watchers: float
    sizes: Forms
    objects: float
    writes: float
    share: float  # Of its kind's writes.
    lists: float  # Each second, by all watchers together.
    encoding: str
    on_every_node: bool
    grows: bool  # Whether its objects and writes grow with the nodes.
    own: bool
    relays: int = 0
    metadata_only: bool = False
    slice_share: float = 1  # What a slice's event is of a whole Endpoints object's.

    @property
    def is_quadratic(self) -> bool:
        return self.on_every_node and self.grows and not (self.own or self.relays)

    def watch(self) -> Watch:
        size = self.sizes[form_of(self.encoding, metadata_only=self.metadata_only)]
        options = {
            "encoding": self.encoding,
            "metadata_only": self.metadata_only,
            "page_size": self.seen.page_size,
        }
        return Watch(self.seen.kind, (), object_bytes=min(max(size, 1), 2**31 - 1), **options)  # type: ignore[arg-type]

    def streams(self, growth: float, nodes: int) -> float:
        """How many times each write is sent."""
        watchers = self.watchers * (growth if self.on_every_node else 1)
        return min(self.relays, watchers) if self.relays else watchers / (nodes * growth if self.own else 1)

    def bytes_per_second(self, growth: float, nodes: int) -> tuple[float, float]:
        """Of events and of lists, in a cluster that is `growth` times as large as its `nodes`."""
        watch, scale = self.watch(), growth if self.grows else 1
        events = self.writes * scale * (watch.object_bytes or 0) * self.streams(growth, nodes)
        objects = self.objects * scale / (nodes * growth if self.own else 1)
        objects = min(objects, self.seen.page_size or objects) if self.seen.first_page_only else objects
        lists = 0 if self.relays else self.lists * (growth if self.on_every_node else 1)
        return events, lists and lists * list_bytes(watch, objects)

    def job_start_bytes(self, growth: float, nodes: int, pods: int) -> float:
        each = effect_of(self.watch(), "pod_start", DEFAULT_LABELS, nodes)[
            3 if self.own and not self.relays else 1
        ]
        return pods * each * self.share * self.streams(growth, nodes)

    def remedied(self, remedy: str) -> "Feed":
        kind = self.seen.kind
        if remedy == "node_selector" and kind in _BY_NODE and self.is_quadratic:
            return replace(self, own=True)
        if remedy == "relay" and self.on_every_node:
            return replace(self, relays=RELAYS)
        if remedy == "protobuf" and "." not in kind:
            return replace(self, encoding="protobuf")
        if remedy == "slices" and kind == "endpoints":
            return replace(self, writes=self.writes * self.slice_share)
        return replace(self, metadata_only=True) if remedy == "metadata_only" else self


class Feeds:
    """Puts what the log shows of each watch beside what the dump shows of its objects."""

    def __init__(self, usage: Usage, encoding: str | None = None) -> None:
        self._usage, self._encoding, self._assumed = usage, encoding, defaultdict[str, set[str]](set)
        self.nodes = usage.nodes or max((each.nodes for each in usage.seen), default=1)
        self._matching = cache(self._matching_once)
        self.feeds = [self._feed(seen) for seen in usage.seen]

    def _matching_once(self, kind: str, scope: str) -> list[Sampled]:
        objects = list(self._usage.objects.get(kind, {}).values())
        return objects if scope == ONE_OBJECT else [each for each in objects if selects(scope, each.labels)]

    def _objects(self, kind: str) -> float:
        if kind in self._usage.objects:
            return len(self._usage.objects[kind])
        self._assumed["No dump has these, so their sizes and numbers are assumed"].add(kind)
        default = KNOWN[kind].fixed + KNOWN[kind].per_node * self.nodes if kind in KNOWN else _OTHER_OBJECTS
        return self._usage.metrics.get(kind, default)

    def _writes(self, kind: str) -> float:
        usage = self._usage
        if count := usage.writes_to(kind):
            return count / usage.seconds
        if kind in _WRITES_PER_NODE and (kind == "leases" or not usage.writes):
            self._assumed["The log has no writes to these, so their rates are assumed"].add(kind)
            return _WRITES_PER_NODE[kind] * self.nodes
        self._assumed["The log has no writes to these, so only their lists count"].add(kind)
        return 0

    def _shares(self, kind: str, scope: str, objects: float) -> tuple[float, float]:
        """Of the objects, and of the writes. The log shows a write's namespace, but not its labels."""
        if scope in SCOPES or scope == ONE_OBJECT:
            return (1, 1) if scope in SCOPES else (1 / max(objects, 1),) * 2
        usage, (first, _, labels) = self._usage, scope.partition(",")
        namespace = first.removeprefix("namespace=") if first.startswith("namespace=") else None
        inside = self._matching(kind, "all" if namespace is None else first)
        of_labels = len(self._matching(kind, scope)) / len(inside) if inside else _SELECTED_SHARE
        if not inside and (labels or namespace is None):
            self._assumed["No dump shows what these selectors match, so it is taken as a tenth"].add(scope)
        of_labels = 1 if namespace is not None and not labels else of_labels
        share = len(self._matching(kind, scope)) / objects if kind in usage.objects else _SELECTED_SHARE
        if not (total := usage.writes_to(kind)):
            return share, share
        return share, of_labels * (1 if namespace is None else usage.writes[kind, namespace] / total)

    def _slice_share(self) -> float:
        """A change is to a service in proportion to its addresses."""
        sizes, counts = Sizes.measured(), [each.addresses for each in self._matching("endpoints", "all")]
        whole = sum(n * (sizes.endpoints_base + n * sizes.endpoints_each) for n in counts)
        sliced = sum(n * (sizes.slice_base + min(n, SLICE_SIZE) * sizes.slice_each) for n in counts)
        return min(sliced / whole, 1) if whole else 1

    def _sizes(self, kind: str, scope: str) -> Forms:
        if not (sample := self._matching(kind, scope) or self._matching(kind, "all")):
            return KNOWN[kind].sizes if kind in KNOWN else _OTHER_SIZES
        weights = [each.addresses + 1 for each in sample]
        first, second, third, fourth = (
            round(fmean([e.sizes[form] for e in sample], weights)) for form in range(4)
        )
        return first, second, third, fourth

    def _feed(self, seen: Seen) -> Feed:
        kind, objects = seen.kind, self._objects(seen.kind)
        of_objects, of_writes = self._shares(kind, seen.scope, objects)
        encoding = "json" if "." in kind else "protobuf" if seen.agent in _SPEAK_PROTOBUF else self._encoding
        if encoding is None:
            self._assumed["The log shows no encoding, so these are taken to use JSON (see --encoding)"].add(
                seen.agent
            )
        widespread = max(seen.watchers, seen.nodes) >= max(3, self.nodes / 2)
        return Feed(
            seen,
            seen.watchers,
            self._sizes(kind, seen.scope),
            objects * of_objects,
            self._writes(kind) * of_writes,
            of_writes * (seen.scope != ONE_OBJECT),
            seen.relists / self._usage.seconds,
            encoding or "json",
            on_every_node=widespread or seen.user in self._usage.daemon_users,
            grows=seen.scope != ONE_OBJECT
            and (kind in _GROWING or seen.scope == "own_node" or self._is_per_node(kind)),
            own=seen.scope == "own_node",
            slice_share=self._slice_share() if kind == "endpoints" else 1,
        )

    def _is_per_node(self, kind: str) -> bool:
        """A custom kind with an object for most nodes, as network plugins have."""
        return "." in kind and len(self._usage.objects.get(kind, ())) >= max(3, self.nodes / 2)

    @property
    def notes(self) -> list[str]:
        notes = list(self._usage.notes)
        if not self._usage.nodes:
            notes.append(
                f"Nothing shows the cluster's size, so it is taken as {self.nodes:,} nodes: add them to the dump."
            )
        for what, names in self._assumed.items():
            more = f" and {len(names) - 5:,} more" * (len(names) > 5)
            notes.append(f"{what}: {', '.join(sorted(names)[:5])}{more}.")
        return notes

    def for_replay(self, nodes: int) -> list[Weighted]:
        """A replay makes its own writes to pods, nodes, leases and Events, and counts services apart."""
        growth, watches = nodes / self.nodes, []
        for feed in self.feeds:
            if feed.seen.kind in SERVICE_KINDS:
                continue
            count = max(feed.watchers or feed.seen.nodes, 1) * (growth if feed.on_every_node else 1)
            hosts, scale = min(max(round(count), 1), nodes), growth if feed.grows else 1
            base = replace(
                feed.watch(), watchers=range(hosts), name=name_of(feed.seen), scope=SCOPES[feed.own]
            )
            if feed.watchers and feed.seen.kind in ("pods", "nodes", "leases", "events"):
                watches.append(
                    Weighted(replace(base, objects=feed.objects * scale), count / hosts * feed.share)
                )
            steady = (
                0
                if feed.seen.kind in ("pods", "nodes", "leases", "events") or not feed.watchers
                else feed.writes
            )
            period = max(feed.watchers or feed.seen.nodes, 1) / feed.lists if feed.lists else None
            if steady or period:
                rest = {"writes_per_second": steady * scale, "relist_seconds": period and max(period, 1e-3)}
                other = replace(base, kind="other", objects=feed.objects * scale, **rest)  # type: ignore[arg-type]
                watches.append(Weighted(other, count / hosts))
        return watches


def name_of(seen: Seen) -> str:
    user = seen.user.removeprefix("system:serviceaccount:").replace(
        ":", "/", seen.user.startswith("system:serviceacc")
    )
    return seen.agent if user in (f"system:{seen.agent}", "system:node:*") else f"{seen.agent} ({user})"


@dataclass(frozen=True)
class WatchCost:
    kind: str
    scope: str
    encoding: str
    watchers: int
    nodes: int
    relist_seconds: float | None  # For each of its watchers or nodes.
    quadratic: bool
    watch_bytes_per_second: float
    list_bytes_per_second: float
    projected_bytes_per_second: float
    job_start_bytes: float


@dataclass(frozen=True)
class AgentCost:
    """`remedies` has the bytes a second that each would save, at the projected size, if that is any."""

    name: str
    user: str
    quadratic: bool
    bytes_per_second: float
    projected_bytes_per_second: float
    job_start_bytes: float
    remedies: dict[str, float]
    watches: list[WatchCost]


def _watch_cost(feed: Feed, growth: float, nodes: int, pods: int) -> WatchCost:
    seen = feed.seen
    return WatchCost(
        *(seen.kind, seen.scope, feed.encoding, seen.watchers, seen.nodes),
        (seen.watchers or seen.nodes) / feed.lists if feed.lists else None,
        feed.is_quadratic,
        *feed.bytes_per_second(1, nodes),
        sum(feed.bytes_per_second(growth, nodes)),
        feed.job_start_bytes(growth, nodes, pods),
    )


def rank_agents(feeds: Feeds, nodes: int, pods: int) -> list[AgentCost]:
    """Most bytes today first. The projection, the start of a job of `pods` and the remedies are for `nodes` nodes."""
    growth, by_agent, agents = nodes / feeds.nodes, defaultdict(list), []
    for feed in feeds.feeds:
        by_agent[name_of(feed.seen), feed.seen.user].append(feed)
    for (name, user), own in by_agent.items():
        costs, gains = [_watch_cost(feed, growth, feeds.nodes, pods) for feed in own], Counter[str]()
        for feed, cost in zip(own, costs, strict=True):
            for remedy in REMEDIES if cost.projected_bytes_per_second else ():
                left = sum(feed.remedied(remedy).bytes_per_second(growth, feeds.nodes))
                gains[remedy] += max(cost.projected_bytes_per_second - left, 0)  # type: ignore[assignment]
        costs.sort(
            key=lambda each: (
                -each.watch_bytes_per_second - each.list_bytes_per_second,
                -each.job_start_bytes,
            )
        )
        agents.append(
            AgentCost(
                name,
                user,
                any(each.quadratic for each in costs),
                sum(each.watch_bytes_per_second + each.list_bytes_per_second for each in costs),
                sum(each.projected_bytes_per_second for each in costs),
                sum(each.job_start_bytes for each in costs),
                dict((+gains).most_common()),
                costs,
            )
        )
    return sorted(agents, key=lambda each: (-each.bytes_per_second, -each.job_start_bytes, each.name))
