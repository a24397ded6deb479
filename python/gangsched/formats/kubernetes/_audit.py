"""An API server's audit log, as JSON lines: who watches and lists what, and how often each kind is written."""

import math
import re
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from urllib.parse import parse_qsl

import msgspec
import numpy as np

from gangsched._model.selectors import parse_selector
from gangsched.fanout._usage import ONE_OBJECT, Seen, Usage
from gangsched.formats.text._text import Block, bad_row

MOST_SCOPES = 20_000
_WRITES = frozenset({"create", "update", "patch", "delete", "deletecollection"})
_WRITTEN_PARTS = frozenset(
    {"", "status", "binding", "eviction", "resize", "ephemeralcontainers", "finalize", "scale"}
)
_NODE_EXTRA = "authentication.kubernetes.io/node-name"
_NODE_USER = "system:node:"
_OWN_FIELD = re.compile(r"(?:^|,)spec\.nodeName==?([^,]+)")
_OWN_LABEL = re.compile(r"(?:^|,)[\w./-]*(?:hostname|node-?name|/node)(?:==?| in \()([^,)]+)", re.I)
_NAMED_BY_NODE = ("nodes", "csinodes", "ciliumnodes.cilium.io")
_VOLATILE = re.compile(
    r"[?&](?:resourceVersion=(?!0(?:&|$))|timeout=|timeoutSeconds=)[^&]*|(?<=[?&]continue=)[^&]+"
)
_LONGEST_WATCH = 3600  # The API server ends any watch by then, with its default --min-request-timeout.
_WATCH_RENEWAL = 600  # client-go does by then.


class _User(msgspec.Struct, gc=False):
    username: str = ""
    extra: dict[str, list[str]] | None = None


class _Reference(msgspec.Struct, gc=False, rename="camel"):
    resource: str = ""
    namespace: str = ""
    name: str = ""
    api_group: str = ""
    subresource: str = ""


class _Status(msgspec.Struct, gc=False):
    code: int = 200


class _Event(msgspec.Struct, gc=False, rename="camel"):
    """Or with `items`, a batch of them, as a webhook gets it."""

    stage: str = ""
    verb: str = ""
    audit_id: str = msgspec.field(default="", name="auditID")
    uri: str = msgspec.field(default="", name="requestURI")
    user: _User | None = None
    source_ips: list[str] | None = msgspec.field(default=None, name="sourceIPs")
    user_agent: str = ""
    object_ref: _Reference | None = None
    response_status: _Status | None = None
    request_received_timestamp: datetime | None = None
    stage_timestamp: datetime | None = None
    items: list["_Event"] | None = None


_decode = msgspec.json.Decoder(_Event).decode


def recognises(head: str) -> bool:
    return bool(re.search(r'"apiVersion"\s*:\s*"audit\.k8s\.io/|"auditID"\s*:|^\S+ AUDIT: id=', head))


@lru_cache(1024)
def kind_of(resource: str, group: str) -> str:
    """Only a custom kind has its group in its name."""
    built_in = "." not in group or (
        group.endswith(".k8s.io") and not group.endswith("gateway.networking.k8s.io")
    )
    return resource if built_in else f"{resource}.{group}"


@lru_cache(20_000)
def _query(text: str) -> dict[str, str]:
    return dict(parse_qsl(text, keep_blank_values=True))


def _scope(kind: str, about: _Reference, query: dict[str, str]) -> tuple[str, str | None]:
    """And the node, if the request names its own."""
    labels = query.get("labelSelector", "")
    if own := _OWN_FIELD.search(query.get("fieldSelector", "")) or _OWN_LABEL.search(labels):
        return "own_node", own[1]
    if about.name:
        by_node = kind in _NAMED_BY_NODE or (kind, about.namespace) == ("leases", "kube-node-lease")
        return ("own_node", about.name) if by_node else (ONE_OBJECT, None)
    try:
        parse_selector(labels)
    except ValueError:
        labels = ""
    return ",".join(filter(None, [about.namespace and f"namespace={about.namespace}", labels])) or "all", None


@dataclass(slots=True)
class _Requests:
    starts: "array[float]" = field(default_factory=lambda: array("d"))
    ends: "array[float]" = field(default_factory=lambda: array("d"))
    places: set[str] = field(default_factory=set)
    lists: int = 0
    further_pages: int = 0
    page_size: int | None = None

    def most_at_once(self) -> int:
        starts, ends = np.sort(self.starts), np.sort(self.ends)
        return int((np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts)).max(initial=0))


class AuditLog:
    """One or more files, of one cluster."""

    def __init__(self, on_progress: Callable[[int], None]) -> None:
        self._on_progress = on_progress
        self._requests: dict[tuple[str, str, str, str], _Requests] = {}
        self._open: dict[str, tuple[_Requests, float]] = {}  # The watches that have yet to end, by their ids.
        self._writes: Counter[tuple[str, str]] = Counter()
        self._nodes: set[str] = set()
        self._first, self._last = math.inf, -math.inf
        self._notes: list[str] = []
        self.names: list[str] = []

    def _requests_of(self, event: _Event, about: _Reference, kind: str, query: dict[str, str]) -> _Requests:
        user = event.user or _User()
        name, (scope, node) = user.username, _scope(kind, about, query)
        if name.startswith(_NODE_USER):
            name, node = f"{_NODE_USER}*", name.removeprefix(_NODE_USER)
        node = node or next(iter((user.extra or {}).get(_NODE_EXTRA, ())), None)
        key = event.user_agent.partition("/")[0][:100] or "unknown", name[:300], kind, scope
        if (requests := self._requests.get(key)) is None:
            if len(self._requests) >= MOST_SCOPES:
                raise ValueError(
                    f"the log is over the limit of {MOST_SCOPES:,} different agents, kinds and scopes"
                )
            requests = self._requests[key] = _Requests()
        requests.places.add(sys.intern(node or next(iter(event.source_ips or ()), "")))
        if node:
            self._nodes.add(node)
        return requests

    def _read(self, event: _Event, about: _Reference, time: float, *, failed: bool) -> None:
        kind, over = kind_of(about.resource, about.api_group), event.stage in ("ResponseComplete", "Panic")
        opened = self._open.pop(event.audit_id, None) if event.verb == "watch" else None
        if failed or not (over or event.verb == "watch"):
            return
        if event.verb in _WRITES:
            if about.subresource in _WRITTEN_PARTS and "dryRun=" not in event.uri:
                self._writes[kind, about.namespace] += 1 + (kind == "pods" and event.verb == "delete")
                self._nodes.update([about.name] if kind == "nodes" and about.name else ())
            return
        query = _query(_VOLATILE.sub("", "?" + event.uri.partition("?")[2]).lstrip("?&"))
        requests = opened[0] if opened else self._requests_of(event, about, kind, query)
        if event.verb == "list":
            requests.further_pages += "continue" in query
            requests.lists += "continue" not in query
            paged = query.get("resourceVersion") != "0" and re.fullmatch(
                "[1-9][0-9]{0,8}", query.get("limit", "")
            )
            requests.page_size = int(paged[0]) if paged else None
            return
        requests.lists += not opened and query.get("sendInitialEvents") == "true"
        began = min((event.request_received_timestamp or event.stage_timestamp).timestamp(), time)  # type: ignore[union-attr]
        if over:
            requests.starts.append(began)
            requests.ends.append(time)
        else:
            self._open[event.audit_id] = requests, began

    def _take(self, event: _Event) -> None:
        if (moment := event.stage_timestamp or event.request_received_timestamp) is None or not event.verb:
            raise msgspec.ValidationError("it is not an audit event")
        time = moment.timestamp()
        self._first, self._last = min(self._first, time), max(self._last, time)
        if (
            (about := event.object_ref)
            and about.resource
            and (event.verb in _WRITES or event.verb in ("list", "watch"))
        ):
            self._read(
                event, about, time, failed=bool(event.response_status and event.response_status.code >= 400)
            )

    def read(self, name: str, blocks: Iterator[Block]) -> None:
        self.names.append(name)
        bad, first_bad, last_bad, row = 0, 0, 0, 0
        for first, text in blocks:
            for number, line in enumerate(text.split("\n"), first):
                if not line or line.isspace():
                    continue
                row = number
                try:
                    event = _decode(line)
                    for each in (event,) if event.items is None else event.items:
                        self._take(each)
                except (msgspec.DecodeError, OverflowError, RecursionError):
                    if " AUDIT: id=" in line[:100]:
                        raise bad_row(
                            name, row, "this is the legacy format: log with --audit-log-format=json"
                        ) from None
                    bad, first_bad, last_bad = bad + 1, first_bad or row, row
                except ValueError as error:
                    raise bad_row(name, row, str(error)) from None
            self._on_progress(len(text) + 1)
        if self._last == -math.inf:
            raise ValueError(
                f"{name}: no line is a whole audit event. There must be one on each line, as `jq -c .` prints"
            )
        if last_bad == row:
            self._notes.append(f"The last line of {name} is cut off or is no audit event, and is left out.")
        if others := bad - (last_bad == row):
            self._notes.append(
                f"{name}: lines that are no audit events are left out: {others:,}, from row {first_bad:,}."
            )

    def _seen(self) -> Iterator[Seen]:
        for requests, began in self._open.values():
            requests.starts.append(began)
            requests.ends.append(min(began + _LONGEST_WATCH, self._last))
        for key, requests in self._requests.items():
            if (watchers := requests.most_at_once()) or requests.lists:
                older = int(np.count_nonzero(np.asarray(requests.starts) < self._first - 1))
                relists = max(requests.lists - max(watchers - older, 0), 0)
                only_first = not (watchers or requests.further_pages)
                yield Seen(*key, watchers, len(requests.places), relists, requests.page_size, only_first)

    def fill(self, usage: Usage) -> None:
        usage.seen, usage.writes, usage.logged_nodes = list(self._seen()), self._writes, len(self._nodes)
        if not usage.seen:
            raise ValueError(
                f"{', '.join(self.names)}: the log has no watches and no lists. Its audit policy must log those "
                "verbs at the level Metadata, as deploy/audit-policy.yaml does"
            )
        usage.seconds = max(self._last - self._first, 1)
        usage.notes += self._notes
        if not any(each.watchers for each in usage.seen):
            usage.notes.append(
                "The log has no watches, only lists. Does its audit policy log the verb watch?"
            )
        elif usage.seconds < _WATCH_RENEWAL:
            usage.notes.append(
                f"The log covers {usage.seconds:,.0f} s. A watch is logged only as it starts and ends, so a log of "
                "under 10 minutes can miss some."
            )
