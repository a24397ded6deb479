"""Services, and the stream of changes to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gangsched._core import NODE_LIMIT, NodeSet

KINDS = ("join", "leave", "unready", "ready")  # In the order of the core's Kind.
# With those that only a Watch hears of. These codes are the core's too.
CODES = {
    **{kind: code for code, kind in enumerate(KINDS)},
    **{
        kind: code
        for code, kind in enumerate(("heartbeat", "status_report", "pod_start", "pod_end", "server_loss"), 32)
    },
}
MAX_SECONDS = 1e18

Nodes: TypeAlias = Iterable[SupportsIndex] | str


def node_set(name: str, nodes: Nodes) -> NodeSet:
    if isinstance(nodes, NodeSet):
        return nodes
    if not isinstance(nodes, Iterable):
        raise TypeError(f"{name} must be a set of nodes, such as range(8), not {nodes!r}")
    try:
        return NodeSet(nodes)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: {error}") from None


@dataclass(frozen=True, init=False)
class Service:
    """A service for `count`: the nodes that run its pods, and the nodes that watch it.

    Each argument may be anything that makes a `NodeSet`, and is kept as an attribute of that type.

    Args:
        members: The nodes that each have one pod of the service while they are in the cluster.
        watchers: The nodes that each have one watch on it while they are in the cluster.

    Raises:
        TypeError: An argument is not a collection of indices.
        ValueError: An index is out of range, or text is not of the form `"0-63,128"`.

    Examples:
        >>> dns = gs.fanout.Service(members="0-9", watchers=range(7500))
        >>> len(dns.members), len(dns.watchers)
        (10, 7500)
    """

    members: NodeSet
    watchers: NodeSet

    def __init__(self, members: Nodes, watchers: Nodes) -> None:
        object.__setattr__(self, "members", node_set("members", members))
        object.__setattr__(self, "watchers", node_set("watchers", watchers))


def _column(name: str, values: ArrayLike, dtypes: str, wanted: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        if array.dtype == object:  # As a data frame's columns may be.
            array = np.asarray(array.tolist())
    except ValueError:
        raise ValueError(f"{name} must be one value or one-dimensional, not ragged") from None
    if np.ma.isMaskedArray(values) and np.ma.getmaskarray(values).any():
        raise ValueError(f"{name} has masked values")
    if array.ndim > 1:
        raise ValueError(f"{name} must be one value or one-dimensional, not of shape {array.shape}")
    if array.size == 0:
        return np.empty(0, np.int64)
    if array.dtype.kind not in dtypes:
        raise TypeError(
            f"{name} must hold {wanted}, not {array.dtype} such as {array.ravel()[:1].tolist()[0]!r}"
        )
    return array


def _require(name: str, array: NDArray[Any], good: NDArray[np.bool_], wanted: str) -> None:
    if not good.all():
        row = int(np.argmin(good))
        raise ValueError(f"change {row}: {name} must be {wanted}, not {array.item(row)!r}")


def _indices(name: str, values: ArrayLike, low: int, high: int) -> NDArray[np.int32]:
    array = _column(name, values, "iu", "integers")
    _require(name, array, (array >= low) & (array <= high), f"from {low} to {high}")
    return array.astype(np.int32)


def _kinds(values: ArrayLike) -> NDArray[np.int8]:
    array = _column("kind", values, "iuUT", "names or their indices in KINDS")
    codes = np.full(array.shape, -1, np.int8)
    for name, code in CODES.items():
        codes[array == (code if array.dtype.kind in "iu" else name)] = code
    _require("kind", array, codes >= 0, f"one of {', '.join(map(repr, CODES))} or its index")
    return codes


def _times(values: ArrayLike) -> NDArray[np.float64]:
    array = _column("time", values, "iuf", "seconds as numbers").astype(np.float64)
    _require("time", array, np.abs(array) <= MAX_SECONDS, f"finite and within {MAX_SECONDS:g} of zero")
    if array.ndim and (backwards := array[1:] < array[:-1]).any():
        row = int(np.argmax(backwards)) + 1
        raise ValueError(f"change {row}: time goes backwards, from {array[row - 1]} to {array[row]}")
    return array


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Changes:
    """A stream of changes for `count`, as columns in order of time.

    A single value stands for a whole column. Each argument is kept as a read-only array, with `kind` as
    numbers, which for the four `KINDS` are their indices.

    Args:
        time: When each change happens, in seconds.
        node: The index of its node.
        kind: `"join"`, `"leave"`, `"unready"` or `"ready"`, or the index of that in `KINDS`. A pod is ready
            when it joins. For one that is not, give `"join"` and `"unready"` at the same time. Repeating a
            pod's readiness is allowed, and costs nothing. For watches there are also `"heartbeat"`,
            `"status_report"`, `"pod_start"`, `"pod_end"`, and `"server_loss"`, whose `node` is an API server.
        service: With -1, the whole node changes: all of its pods, and its watches. With the index of a
            service, only that service's pod on the node changes. For `"pod_start"` and `"pod_end"` it is the
            index of the pod's workload, where -1 is the first.

    Raises:
        TypeError: A column has values of the wrong type.
        ValueError: The columns differ in length, time goes backwards, or a value is out of range.

    Examples:
        >>> changes = gs.fanout.Changes(time=[0, 30], node=[3, 4], kind="leave")
        >>> [gs.fanout.KINDS[kind] for kind in changes.kind]
        ['leave', 'leave']
    """

    time: NDArray[np.float64]
    node: NDArray[np.int32]
    kind: NDArray[np.int8]
    service: NDArray[np.int32]

    def __init__(self, time: ArrayLike, node: ArrayLike, kind: ArrayLike, service: ArrayLike = -1) -> None:
        columns: dict[str, NDArray[Any]] = {
            "time": _times(time),
            "node": _indices("node", node, 0, NODE_LIMIT - 1),
            "kind": _kinds(kind),
            "service": _indices("service", service, -1, 2**31 - 1),
        }
        lengths = {name: len(column) for name, column in columns.items() if column.ndim}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise ValueError(f"the columns must be equally long, but {found}")
        for name, column in columns.items():
            whole = column if column.ndim else np.full(max(lengths.values(), default=1), column)
            whole.flags.writeable = False
            object.__setattr__(self, name, whole)

    def __reduce__(self) -> tuple[Any, ...]:
        return Changes, (self.time, self.node, self.kind, self.service)

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        span = f" from {self.time[0]:g} s to {self.time[-1]:g} s" if len(self) else ""
        return f"<Changes: {len(self):,}{span}>"
