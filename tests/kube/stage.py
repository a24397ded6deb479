"""The Store and the Host with no server: the test plays the watch, the writer and the clock."""

import copy
import itertools
from datetime import UTC, datetime

import msgspec

from gangsched.kube._groups import GROUP_KINDS
from gangsched.kube._host import Host
from gangsched.kube._metrics import Metrics
from gangsched.kube._pods import PLAN_ANNOTATION
from gangsched.kube._settings import Settings
from gangsched.kube._store import Store
from tests.kube.objects import pod_group

DEFAULTS = dict.fromkeys(Settings.__dataclass_fields__) | {
    "scheduler_name": "gangsched",
    "topology": (),
    "backfill": "easy",
    "preemption": False,
    "evict_bare_pods": False,
    "gang_timeout": 30,
}


class Stage:
    """It is the host's Writer and Reporter. `pods` and `nodes` are the server's objects, by name."""

    def __init__(self, nodes=(), **settings):
        self.settings, self.now, self._serials = Settings(**DEFAULTS | settings), 1e9, itertools.count()
        self.nodes, self.pods, self.evictions, self.events = {}, {}, [], []
        self.refused = set()  # The names of pods whose bindings and evictions the server refuses.
        self.restart()
        self.put_nodes(nodes)

    def restart(self):
        self.store, self.busy, self.outcomes, self.work, self._words = Store("gangsched"), set(), {}, [], {}
        self.host = Host(self.store, self, self, self.settings, "best_fit", Metrics())
        self.host._now = lambda: self.now
        self.put_nodes(list(self.nodes.values()))
        for pod in self.pods.values():
            self._show(pod)

    def put_nodes(self, nodes):
        for node in nodes:
            name = node["metadata"]["name"]
            self.nodes[name] = node
            self.store.set_node(name, node)

    def remove_node(self, name):
        del self.nodes[name]
        self.store.set_node(name, None)

    def put_group(self, api_version, name, minimum):
        (kind,) = (kind for kind in GROUP_KINDS if api_version.startswith(f"{kind.api_group}/"))
        group = pod_group(api_version, name, minimum)
        group["metadata"]["namespace"] = "default"
        self.store.set_group(kind, f"{api_version}/{name}", group)

    def _show(self, pod):
        pod["metadata"]["resourceVersion"] = str(next(self._serials))
        self.store.set_pod(pod["metadata"]["uid"], pod)

    def add(self, pods, namespace="default"):
        self.now += 1
        created = datetime.fromtimestamp(self.now, UTC).isoformat()
        for pod in copy.deepcopy(pods):
            uid = f"uid-{next(self._serials)}"
            pod["metadata"] |= {"uid": uid, "namespace": namespace, "creationTimestamp": created}
            self.pods[pod["metadata"]["name"]] = pod
            self._show(pod)
        return self

    def change(self, names, part, **fields):
        for name in names:
            self.pods[name].setdefault(part, {}).update(fields)
            self._show(self.pods[name])
        return self

    def end(self, names, phase="Succeeded"):
        return self.change(names, "status", phase=phase)

    def delete(self, names):
        for name in list(names):
            self.store.set_pod(self.pods.pop(name)["metadata"]["uid"], None)
        return self

    def bind(self, key, plan, minimum):
        for pod, node in plan:
            self.store.assume(pod.uid, node)
        self._begin(key, [(pod, self._bind, node) for pod, node in plan])

    def evict(self, key, pods, cause, message):
        self._begin(key, [(pod, self._evict, cause) for pod in pods])

    def _begin(self, key, writes):
        assert key not in self.busy
        self.busy.add(key)
        self.work.append((key, writes))

    def _bind(self, pod, node):
        record = msgspec.json.encode({"time": int(self.now)}).decode()
        self.pods[pod.name]["metadata"]["annotations"][PLAN_ANNOTATION] = record
        self.change([pod.name], "spec", nodeName=node)

    def _evict(self, pod, cause):
        self.evictions.append((pod.name, cause))
        self.change([pod.name], "metadata", deletionTimestamp="soon")

    def write(self):
        """Does the oldest work: all of it, or if the server refuses any, none."""
        key, writes = self.work.pop(0)
        there = [write for write in writes if write[0].uid in self.store.pods]
        is_binding = writes[0][1] == self._bind
        spoilt = is_binding and (there != writes or not all(self.is_sound(node) for *_, node in writes))
        failed = spoilt or any(pod.name in self.refused for pod, *_ in writes)
        for pod, act, argument in there:
            self.store.assume(pod.uid, None) if failed else act(pod, argument)
        self.outcomes[key] = "the server said no" if failed else None
        self.busy.remove(key)
        self.store.touch(key)

    def explain(self, key, pods, cause, word):
        self._words[key] = word

    def forget(self, key):
        self._words.pop(key, None)

    def tell(self, pod, reason, message, *, warning=False):
        self.events.append((reason, message))

    def said(self):
        return {key.name: word() for key, word in self._words.items()}

    def run(self, seconds=0):
        """Until nothing is left to do, and so again after each of the seconds."""
        for tick in range(seconds + 1):
            self.now += bool(tick)
            for _ in range(100):
                self.host.reconcile()
                self.host._scheduler.check()
                if not (self.work or self.store.stale_owners):
                    break
                while self.work:
                    self.write()
            else:
                raise AssertionError("the host never comes to rest")
        return self

    def bound(self, prefix=""):
        specs = {name: pod["spec"] for name, pod in self.pods.items() if name.startswith(prefix)}
        return {name: spec["nodeName"] for name, spec in specs.items() if "nodeName" in spec}
