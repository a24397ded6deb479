"""Makes a Scheduler from the flags and the ConfigMap, and keeps its spares and reservations on the right nodes."""

from collections.abc import Mapping
from typing import Any

from gangsched._cluster.cluster import Cluster
from gangsched._core import NodeSet
from gangsched._model.reservation import Reservation
from gangsched._scheduler.scheduler import Scheduler
from gangsched.kube._deciding.levels import Levels
from gangsched.kube._deciding.mirror import Mirror
from gangsched.kube._objects.config import Config
from gangsched.kube._objects.store import Store

# Work whose end is unknown is taken to end in the distant future, and not never. A gang that waits for it then has a
# reservation, so that pods which are known to end can use the idle nodes.
DISTANT = 3e8


class Setup:
    """It is thrown away when the levels or the ConfigMap change. `rules` are the Scheduler's other arguments."""

    def __init__(self, store: Store, levels: Levels, config: Config, rules: Mapping[str, Any]) -> None:
        self._store, self.config = store, config
        self.scheduler = Scheduler(
            Cluster(topology=levels.names),
            quotas=config.quotas or None,
            spares=config.spares if isinstance(config.spares, int) else 0,
            default_estimate=config.default_estimate or DISTANT,
            **rules,
        )
        self._spares = NodeSet()
        self.mirror = Mirror(store, self.scheduler, levels)

    def estimate_in_queue(self, own: float | None) -> float:
        """A gang with no estimate must not seem to end before that distant future."""
        return own or self.config.default_estimate or 2 * DISTANT

    def note_spares(self) -> None:
        """A spread is shared out over the nodes that are not spares."""
        if self.config.spares and (spares := self.scheduler.cluster.health["spare"]) != self._spares:
            self._spares = spares
            self._store.revision += 1

    def update_nodes(self, names: set[str]) -> None:
        if not self.mirror.update_nodes(names):
            return
        scheduler = self.scheduler
        for name, window in self.config.reservations.items():
            if name in scheduler.reservations:
                scheduler.unreserve(name)
            nodes = self.mirror.selected(window.selector)
            scheduler.reserve(name, Reservation(nodes, window.start, window.end, window.teams))
        if not isinstance(self.config.spares, int):
            scheduler._name_spares([name for name in self.config.spares if name in self._store.nodes])
