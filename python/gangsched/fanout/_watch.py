"""A watch of any kind of object, and the table by which the core counts it."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gangsched import _checks
from gangsched._core import NODE_LIMIT, NodeSet
from gangsched._model.selectors import Requirement, parse_selector
from gangsched.fanout._coefficients import known
from gangsched.fanout._inputs import KINDS, MAX_SECONDS, Nodes, node_set
from gangsched.fanout._kinds import KNOWN, LIST_BYTES, Kind, form_of
from gangsched.fanout._sizes import ENCODINGS

SCOPES = ("all", "own_node")
MOST_WORKLOADS = 1000
DEFAULT_LABELS = {"namespace": "default"}
_SELECTED_SHARE = 0.1
EFFECT = np.dtype([(name, np.int64) for name in ("events", "bytes", "own_events", "own_bytes", "objects")])
NODE_SLOTS = (
    *KINDS,
    "heartbeat",
    "status_report",
)  # Then each workload has two, as in core/watch/fanout.pxd.
Labels = Mapping[str, str]
Row = tuple[NodeSet, dict[str, Any], NDArray[np.void]]


@dataclass(frozen=True)
class Watch:
    """Some nodes each watch one kind of object, as the pods of a DaemonSet do.

    Each argument is also an attribute.

    Args:
        kind: `"pods"`, `"nodes"`, `"leases"`, `"events"`, `"configmaps"` or `"secrets"`. Any other name is a custom
            kind, which needs `object_bytes`.
        watchers: The nodes that each have one such watch, as anything that makes a `NodeSet`.
        scope: `"all"`, `"own_node"`, or a label selector in which the key `namespace` is the object's namespace, such
            as `"namespace=ml,app=train"`.
        name: Its name in results. The default is the kind.
        relist_seconds: How often each watcher lists again, if it does.
        relays: The number of caching relays through which the nodes watch, or 0. A relay watches every node's objects.
        encoding: `"protobuf"` or `"json"`. The default is protobuf, and JSON for a custom kind.
        metadata_only: Whether only the objects' metadata is sent.
        object_bytes: The size of one event in that form, for a running pod or a ready node. The default is that of a
            plain training pod, or of a node with 20 images.
        objects: How many objects match, on all nodes together, for lists. The default is 20 pods and 20 Events for
            each node, 500 ConfigMaps or Secrets, and one of a custom kind for each node. A selector matches a tenth.
        writes_per_second: Steady writes to those objects, on all nodes together, beside the changes that are counted.
        page_size: The objects in each page of a list, or None for one page.
        compression: The share that gzip leaves of a page above 128 KiB. The default is assumed, and 1 means no gzip.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: A value is out of range, the scope is not valid, or a custom kind has no size.

    Examples:
        >>> agent = gs.fanout.Watch("pods", watchers=range(7500), scope="all")
        >>> gs.fanout.job_start(7500, 2000, [agent])["pods"].events
        60000000
    """

    kind: str
    watchers: Nodes
    scope: str = "all"
    _: KW_ONLY
    name: str = ""
    relist_seconds: float | None = None
    relays: int = 0
    encoding: str = ""
    metadata_only: bool = False
    object_bytes: int | None = None
    objects: float | None = None
    writes_per_second: float = 0
    page_size: int | None = 500
    compression: float = 0.1

    def __post_init__(self) -> None:
        kind = _checks.text("kind", self.kind)
        if self.object_bytes is None and kind not in KNOWN:
            try:
                known("kind", kind, KNOWN)
            except ValueError as error:
                raise ValueError(f"{error} (a custom kind needs object_bytes)") from None
        encoding = self.encoding or ("protobuf" if kind in KNOWN else "json")
        checked = {
            "watchers": node_set("watchers", self.watchers),
            "scope": _checked_scope(self.scope),
            "name": _checks.text("name", kind if self.name in ("", None) else self.name),
            "relays": _checks.integer("relays", self.relays, 0, NODE_LIMIT),
            "encoding": _checks.choice("encoding", encoding, ENCODINGS),
            "metadata_only": _checks.flag("metadata_only", self.metadata_only),
            "writes_per_second": _checks.number("writes_per_second", self.writes_per_second, 0, 1e12),
            "compression": _checks.number("compression", self.compression, 0, 1),
        }
        for name, low, high in (("relist_seconds", 1e-3, MAX_SECONDS), ("objects", 0, 1e12)):
            if (value := getattr(self, name)) is not None:
                checked[name] = _checks.number(name, value, low, high)
        for name in ("object_bytes", "page_size"):
            if (value := getattr(self, name)) is not None:
                checked[name] = _checks.integer(name, value, 1, 2**31 - 1)
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def _checked_scope(scope: object) -> str:
    """A bare word would be a valid selector, but is far more likely a scope that is misspelt."""
    if (text := _checks.text("scope", scope)) not in SCOPES:
        if not re.search(r"[=!<>,(]", text):
            raise ValueError(
                f"scope must be 'all', 'own_node' or a selector such as 'namespace=ml', not {text!r:.60}"
            )
        parse_selector(text)
    return text


def _is_met(requirement: Requirement, labels: Labels) -> bool:
    key, test, values = requirement
    if test in ("<", ">"):
        value, compare = labels.get(key, ""), operator.lt if test == "<" else operator.gt
        return bool(re.fullmatch(r"[+-]?[0-9]{1,19}", value)) and compare(int(value), int(values[0]))
    found = labels.get(key) in values if test in ("in", "notin") else key in labels
    return found == (test in ("in", "exists"))


def selects(scope: str, labels: Labels) -> bool:
    return scope in SCOPES or any(
        all(_is_met(each, labels) for each in term) for term in parse_selector(scope)
    )


def kind_of(watch: Watch) -> Kind:
    return KNOWN.get(watch.kind) or Kind((0, 0, 0, 0), per_node=1)


def size_of(watch: Watch) -> int:
    return (
        watch.object_bytes or kind_of(watch).sizes[form_of(watch.encoding, metadata_only=watch.metadata_only)]
    )


def objects_of(watch: Watch, nodes: int) -> float:
    kind, share = kind_of(watch), 1 if watch.scope in SCOPES else _SELECTED_SHARE
    return share * (kind.fixed + kind.per_node * nodes) if watch.objects is None else watch.objects


def effect_of(watch: Watch, change: str, labels: Labels, nodes: int) -> tuple[int, int, int, int, int]:
    """The fields of `EFFECT`, for a change to a node or a pod that has those labels."""
    kind, form, size = (
        kind_of(watch),
        form_of(watch.encoding, metadata_only=watch.metadata_only),
        size_of(watch),
    )
    writes, times = kind.writes.get(change, ()), 1
    if watch.kind == "pods" and change in KINDS:
        times = round(objects_of(watch, nodes) / max(nodes, 1))
    elif watch.kind in ("events", "leases"):  # They have no labels.
        times = selects(
            watch.scope, {"namespace": kind.namespace or (DEFAULT_LABELS | dict(labels))["namespace"]}
        )
    else:
        times = selects(watch.scope, labels if kind.namespace == "" else DEFAULT_LABELS | dict(labels))
    # However small the object, a write is taken to have at least a third of it.
    sizes = [(max(size + write.difference[form], size // 3), write.is_on_node) for write in writes]
    own = [each for each, is_on_node in sizes if is_on_node]
    totals = len(sizes), sum(each for each, _ in sizes), len(own), sum(own), kind.growth.get(change, 0)
    return tuple(min(total * times, 2**52) for total in totals)  # type: ignore[return-value]


def checked_watches(watches: Iterable[Watch]) -> tuple[Watch, ...]:
    if not isinstance(watches, Iterable):
        raise TypeError(f"watches must be a list of Watch, not {watches!r:.80}")
    given = tuple(watches)
    for index, watch in enumerate(given):
        if not isinstance(watch, Watch):
            raise TypeError(f"watches[{index}] must be a Watch, not {watch!r:.80}")
    return given


def checked_labels(name: str, labels: object) -> Labels:
    if not (
        isinstance(labels, Mapping) and all(isinstance(text, str) for pair in labels.items() for text in pair)
    ):
        raise TypeError(
            f"{name} must map strings to strings, such as {{'namespace': 'ml'}}, not {labels!r:.80}"
        )
    return labels


def checked_workloads(workloads: Sequence[Labels]) -> list[Labels]:
    if isinstance(workloads, str) or not isinstance(workloads, Sequence):
        raise TypeError(f"workloads must be a list of mappings of labels, not {workloads!r:.80}")
    _checks.integer("the number of workloads", len(workloads), 0, MOST_WORKLOADS)
    return [checked_labels("a workload", labels) for labels in workloads] or [{}]


def row_of(watch: Watch, workloads: Sequence[Labels], nodes: int) -> Row:
    """Nodes have the labels of the first workload. `nodes` are those that are there at the start."""
    slots = [(change, workloads[0]) for change in NODE_SLOTS]
    slots += [(change, labels) for labels in workloads for change in ("pod_start", "pod_end")]
    watchers = node_set("watchers", watch.watchers)
    rules = {
        "own": watch.scope == "own_node",
        "relays": min(watch.relays, len(watchers)),
        "objects": objects_of(watch, nodes),
        "object_bytes": size_of(watch),
        "writes_per_second": watch.writes_per_second,
        "relist_seconds": watch.relist_seconds or 0,
        "page_size": watch.page_size or 0,
        "page_bytes": LIST_BYTES[watch.encoding],
        "compression": watch.compression,
    }
    return watchers, rules, np.array([effect_of(watch, *slot, nodes) for slot in slots], EFFECT)
