"""What a real cluster's audit log and dump show of its watchers and its objects."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from gangsched.fanout._kinds import Forms

ONE_OBJECT = "one_object"  # A scope, beside those of a Watch.


class Seen(NamedTuple):
    """One agent's watches and lists of one kind, in one scope."""

    agent: str  # The product in its User-Agent.
    user: str
    kind: str
    scope: str
    watchers: int  # The most that were open at once.
    nodes: int  # The different nodes, or else addresses, that it came from.
    relists: int  # Lists, beside one for each watcher that began within the log.
    page_size: int | None
    first_page_only: bool


class Sampled(NamedTuple):
    """An object of the dump. Its labels include its `namespace`."""

    labels: dict[str, str]
    sizes: Forms
    addresses: int = 0  # Of an Endpoints object.


@dataclass
class Usage:
    seen: list[Seen] = field(default_factory=list)
    seconds: float = 0
    writes: Counter[tuple[str, str]] = field(default_factory=Counter)  # By kind and namespace.
    logged_nodes: int = 0
    objects: dict[str, dict[str, Sampled]] = field(default_factory=dict)  # By kind and name.
    daemon_users: set[str] = field(default_factory=set)  # The service accounts of DaemonSets' pods.
    gpus: int = 0  # On all the nodes of the dump.
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def nodes(self) -> int:
        """0 if nothing shows them."""
        return len(self.objects.get("nodes", ())) or int(self.metrics.get("nodes", 0)) or self.logged_nodes

    def writes_to(self, kind: str) -> int:
        return sum(count for (written, _), count in self.writes.items() if written == kind)
