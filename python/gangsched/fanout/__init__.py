"""Counts what a change in a cluster costs its watchers.

When every node belongs to a service and also watches it, one node's change is sent to all of them. This is a
model of Kubernetes' controllers, with sizes measured on Kubernetes 1.34.3. Its mode says what a watcher gets:

- `"endpoints"`: the whole Endpoints object, as older controllers sent it.
- `"endpoints_truncated"`: the same, cut at 1,000 addresses, as today's controller sends it.
- `"slices"`: the EndpointSlice that changed.
- `"relay"`: the same slice, from a caching relay. The API servers send it once to each relay.

A `Watch` counts the watchers of pods, nodes or any other kind in the same way.

Attributes:
    MODES: The names of those four modes.
    KINDS: The kinds of change: `"join"`, `"leave"`, `"unready"` and `"ready"`.

Examples:
    >>> costs = gs.fanout.node_change(7500, "unready")
    >>> costs["endpoints"].bytes // costs["slices"].bytes
    66
"""

from gangsched.fanout._count import MODES, count, node_change
from gangsched.fanout._events import event_cost, job_start
from gangsched.fanout._inputs import KINDS, Changes, Service
from gangsched.fanout._rank import Ranking, rank
from gangsched.fanout._replay import Timeline, replay
from gangsched.fanout._results import Result, Traffic, WatchTraffic
from gangsched.fanout._services import Services
from gangsched.fanout._sizes import Sizes
from gangsched.fanout._storm import Storm, StormResult
from gangsched.fanout._watch import Watch

__all__ = [
    "KINDS",
    "MODES",
    "Changes",
    "Ranking",
    "Result",
    "Service",
    "Services",
    "Sizes",
    "Storm",
    "StormResult",
    "Timeline",
    "Traffic",
    "Watch",
    "WatchTraffic",
    "count",
    "event_cost",
    "job_start",
    "node_change",
    "rank",
    "replay",
]
