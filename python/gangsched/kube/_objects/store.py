"""What the API server has said, and what has changed since the host last looked."""

import asyncio
from collections import defaultdict
from functools import partial

from gangsched._model.node import Node
from gangsched.kube._api import log
from gangsched.kube._objects import controllers, guards, volumes
from gangsched.kube._objects.cache import Cache
from gangsched.kube._objects.config import read_config_map
from gangsched.kube._objects.conventions import GangKey
from gangsched.kube._objects.fields import Name, Object, name_of
from gangsched.kube._objects.groups import GROUP_KINDS, WORKLOAD, Group
from gangsched.kube._objects.nodes import has_nominated_taint, read_hypernode, read_live_node, tier_labels
from gangsched.kube._objects.pods import Pod, read_pod
from gangsched.kube._objects.residents import Pods, Residents, enter
from gangsched.kube._settings import Settings

# Our pods are charged by the gang, and other schedulers' by the name of their node.
Owner = GangKey | str


def _name(item: Object) -> str:
    return name_of(item)[1]


def _uid(item: Object) -> str:
    return str(item["metadata"]["uid"])


class Store:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.stale_nodes: set[str] = set()
        self.stale_owners: dict[Owner, None] = {}
        self.changed = asyncio.Event()
        self.revision = 0  # It rises with whatever may change the nodes that a waiting pod can have.

        self.listed_nodes = Cache(_name, self._read_node, self._note_node)
        self.hypernodes = Cache(_name, read_hypernode, self._note_tiers)
        self.namespaces = Cache(_name, lambda item: item["metadata"].get("labels") or {}, self._note)
        self.claims = Cache(name_of, volumes.read_claim, self._note)
        self.volumes = Cache(_name, volumes.read_volume, self._note)
        self.budgets = Cache(name_of, guards.read_budget)
        self.admission = Cache(_uid, partial(guards.inspects_writes, settings.mode))
        self.config_maps = Cache(_name, read_config_map, self._note)
        self.jobs = Cache(_uid, controllers.read_job, self._note_controller)
        self.stateful_sets = Cache(_uid, controllers.read_stateful_set, self._note_controller)
        self.groups = {
            kind.convention: Cache(name_of, kind.read, partial(self._note_group, kind.convention))
            for kind in GROUP_KINDS
        }

        self.nodes: dict[str, Node] = {}  # Those that could be read, with their tiers.
        self.tainted: set[str] = set()  # The nodes that have our taint.
        self._tiers: dict[str, dict[str, str]] = {}
        self._tiers_are_stale = False
        self._domains: dict[str, dict[str, list[Node]]] = {}

        self.pods: Pods = {}
        self.gangs: dict[GangKey, Pods] = {}
        self.residents = Residents(self.namespaces)
        self.nominated: dict[str, Pods] = {}  # Unbound pods, by the node that is nominated for them.
        self._controlled: dict[str, Pods] = {}
        self._assumed: dict[str, str] = {}  # The nodes of pods whose bindings the watch has yet to show.

    def touch(self, owner: Owner) -> None:
        self.stale_owners[owner] = None
        self.changed.set()

    def _note(self, _: object = None) -> None:
        self.revision += 1

    def node_of(self, pod: Pod) -> str | None:
        return pod.node or pod.promised or self._assumed.get(pod.uid)

    def on_node(self, name: str) -> Pods:
        return self.residents.on_node.get(name, {})

    def domains(self, key: str) -> dict[str, list[Node]]:
        """The nodes that have each value of a label."""
        if key not in self._domains:
            found = defaultdict(list)
            for node in self.nodes.values():
                if (value := node.labels.get(key)) is not None:
                    found[value].append(node)
            self._domains[key] = dict(found)
        return self._domains[key]

    def controller_of(self, pod: Pod) -> controllers.Controller | None:
        return self.jobs.get(pod.controller or "") or self.stateful_sets.get(pod.controller or "")

    def group_of(self, key: GangKey) -> Group | None:
        name, inner, *_ = (
            (*key.name.split("/"), "") if key.convention == WORKLOAD.convention else (key.name, "")
        )
        cache = self.groups.get(key.convention)
        return None if cache is None else cache.get((key.namespace, name), {}).get(inner)

    def _note_group(self, convention: str, name: Name) -> None:
        if convention != WORKLOAD.convention:
            self.touch(GangKey(convention, *name))
            return
        for key in self.gangs:
            if (key.convention, key.namespace, key.name.partition("/")[0]) == (convention, *name):
                self.touch(key)

    def _note_controller(self, uid: str) -> None:
        for key in {pod.gang for pod in self._controlled.get(uid, {}).values()}:
            assert key is not None
            self.touch(key)

    def _read_node(self, item: Object) -> tuple[Node | None, bool]:
        try:
            return read_live_node(item), has_nominated_taint(item)
        except (ValueError, TypeError) as error:
            log.warning("node %s is left out: %s", _name(item), error)
            return None, has_nominated_taint(item)

    def _note_node(self, name: str) -> None:
        node, tainted = self.listed_nodes.get(name, (None, False))
        (self.tainted.add if tainted else self.tainted.discard)(name)
        if node is not None and name in self._tiers:
            node = Node(name, node.resources, labels={**node.labels, **self._tiers[name]}, taints=node.taints)
        if node == self.nodes.get(name):
            return
        if node is None:
            del self.nodes[name]
        else:
            self.nodes[name] = node
        for pod in self.on_node(name).values():
            self.touch(pod.gang or name)
        self._domains.clear()
        self.stale_nodes.add(name)
        self._note_tiers()

    def _note_tiers(self, _: object = None) -> None:
        self._tiers_are_stale = True
        self._note()
        self.changed.set()

    def settle_tiers(self) -> None:
        """Labels the nodes with their HyperNodes, once for many changes."""
        if self._tiers_are_stale and (self.hypernodes or self._tiers):
            before, self._tiers = self._tiers, dict(tier_labels(self.hypernodes.values(), self.nodes))
            for name in before.keys() | self._tiers.keys():
                if before.get(name) != self._tiers.get(name):
                    self._note_node(name)
        self._tiers_are_stale = False

    def _index(self, pod: Pod, *, present: bool) -> None:
        node = None if pod.ended else self.node_of(pod)
        if node:
            self.residents.enter(pod, node, present=present)
        elif pod.nominated:
            enter(self.nominated, pod.nominated, pod, present=present)
        self.revision += bool(node or pod.nominated)
        if pod.gang is not None:
            enter(self.gangs, pod.gang, pod, present=present)
            self.touch(pod.gang)
        elif node and pod.permanent:
            self.stale_nodes.add(node)
            self.changed.set()
        elif node:
            self.touch(node)
        if pod.controller is not None:
            enter(self._controlled, pod.controller, pod, present=present)

    def set_pod(self, uid: str, item: Object | None) -> None:
        pod, old = None if item is None else read_pod(item, self._settings), self.pods.get(uid)
        if pod is not None and old is not None and pod == old:
            old.version, old.ready, old.told = pod.version, pod.ready, pod.told
            return
        if old is not None:
            self._index(self.pods.pop(uid), present=False)
        if pod is None or pod.node or pod.promised or pod.terminating:
            self._assumed.pop(uid, None)
        if pod is not None:
            if old is not None:
                old.become(pod)
            self.pods[uid] = old or pod
            self._index(old or pod, present=True)

    def assume(self, uid: str, node: str | None) -> None:
        """Counts a pod as bound to a node, or with None no longer so."""
        if (pod := self.pods.get(uid)) is None or pod.node or pod.promised:
            return
        self._index(pod, present=False)
        self._assumed.pop(uid, None)
        if node is not None:
            self._assumed[uid] = node
        self._index(pod, present=True)
