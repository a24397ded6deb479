"""What the API server has said, and what has changed since the host last looked."""

import asyncio
from collections import defaultdict

from gangsched._model.node import Node
from gangsched.kube._api import Object, log
from gangsched.kube._groups import GangKey, GroupKind
from gangsched.kube._pods import Pod, read_live_node, read_pod

# Pods are charged by the gang, or if they are another scheduler's, each by its uid.
Owner = GangKey | str


class Store:
    def __init__(self, scheduler_name: str) -> None:
        self._scheduler_name = scheduler_name
        self.nodes: dict[str, Node] = {}
        self.pods: dict[str, Pod] = {}
        self.gangs: dict[GangKey, dict[str, Pod]] = {}
        self.minimums: dict[GangKey, int] = {}  # From PodGroups.
        self.on_node: dict[str, set[str]] = defaultdict(set)
        self._assumed: dict[str, str] = {}  # The nodes of pods whose bindings the watch has yet to show.
        self._node_names: dict[str, str] = {}
        self._group_keys: dict[str, GangKey] = {}
        # The uid that has each name. A list shows it before the old one goes.
        self._latest: dict[str | GangKey, str] = {}
        self.stale_nodes: set[str] = set()
        self.stale_owners: dict[Owner, None] = {}
        self.changed = asyncio.Event()

    def touch(self, owner: Owner) -> None:
        self.stale_owners[owner] = None
        self.changed.set()

    def node_of(self, pod: Pod) -> str | None:
        return pod.node or self._assumed.get(pod.uid)

    def has_node(self, name: str) -> bool:
        return name in self._latest

    def set_node(self, uid: str, item: Object | None) -> None:
        name = self._node_names.pop(uid) if item is None else item["metadata"]["name"]
        node, existed = None, self.has_node(name)
        if item is not None:
            self._node_names[uid], self._latest[name] = name, uid
            try:
                node = read_live_node(item)
            except (ValueError, TypeError) as error:
                log.warning("node %s is left out: %s", name, error)
        elif self._latest.get(name) == uid:
            del self._latest[name]
        else:
            return
        for resident in self.on_node.get(name, ()) if existed != self.has_node(name) else ():
            self.touch(self.pods[resident].gang or resident)
        if node != self.nodes.pop(name, None):
            self.stale_nodes.add(name)
            self.changed.set()
        if node is not None:
            self.nodes[name] = node

    def set_group(self, kind: GroupKind, uid: str, item: Object | None) -> None:
        if item is not None:
            key = GangKey(kind.api_group, item["metadata"]["namespace"], item["metadata"]["name"])
            self._group_keys[uid], self._latest[key], self.minimums[key] = key, uid, kind.minimum(item)
        elif self._latest.get(key := self._group_keys.pop(uid)) == uid:
            del self._latest[key], self.minimums[key]
        self.touch(key)

    def _index(self, pod: Pod, *, present: bool) -> None:
        if node := self.node_of(pod):
            (self.on_node[node].add if present else self.on_node[node].discard)(pod.uid)
            if not self.on_node[node]:
                del self.on_node[node]
            if pod.permanent:
                self.stale_nodes.add(node)
        if pod.gang is not None and present:
            self.gangs.setdefault(pod.gang, {})[pod.uid] = pod
        elif pod.gang is not None:
            del self.gangs[pod.gang][pod.uid]
            if not self.gangs[pod.gang]:
                del self.gangs[pod.gang]
        self.touch(pod.gang or pod.uid)

    def set_pod(self, uid: str, item: Object | None) -> None:
        pod, old = None if item is None else read_pod(item, self._scheduler_name), self.pods.get(uid)
        if pod is not None and old is not None and pod == old:
            old.version, old.told = pod.version, pod.told
            return
        if old is not None:
            self._index(self.pods.pop(uid), present=False)
        if pod is None or pod.node:
            self._assumed.pop(uid, None)
        if pod is not None:
            self.pods[uid] = pod
            self._index(pod, present=True)

    def assume(self, uid: str, node: str | None) -> None:
        """Counts a pod as bound to a node, or with None no longer so."""
        if (pod := self.pods.get(uid)) is None or pod.node:
            return
        self._index(pod, present=False)
        self._assumed.pop(uid, None)
        if node is not None:
            self._assumed[uid] = node
        self._index(pod, present=True)
