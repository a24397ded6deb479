"""The Store and the Host with no server: the test plays the watch, the writer and the clock."""

import copy
import itertools
from datetime import UTC, datetime

import msgspec
import yaml

from gangsched.kube._deciding.history import History
from gangsched.kube._deciding.host import Host
from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.config import LAST_GOOD
from gangsched.kube._objects.groups import GROUP_KINDS
from gangsched.kube._objects.pods import NODE_ANNOTATION, PLAN_ANNOTATION, PlanRecord
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._writing.binding import narrowed
from gangsched.kube._writing.nominating import Nominator
from tests.kube.objects import pod_group

DISRUPTED = [{"type": "DisruptionTarget", "status": "True"}]


def date(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Stage:
    """It is the host's Writer and Reporter. `pods` and `nodes` are the server's objects, by name."""

    def __init__(self, nodes=(), **settings):
        self.settings, self.now, self._serials = Settings(**settings), 1e9, itertools.count()
        self.nodes, self.pods, self.others, self.evictions, self.events = {}, {}, {}, [], []
        self.refused = set()  # The names of pods whose bindings and evictions the server refuses.
        self.restart()
        self.put_nodes(nodes)

    def restart(self):
        settings, self.store, self.metrics = self.settings, Store(self.settings), Metrics()
        self.busy, self.outcomes, self.work, self._words, self.statuses = set(), {}, [], {}, {}
        self.nominator = Nominator(None, self.store)
        rules = {name: getattr(settings, name) for name in ("backfill", "order", "policy", "preemption")}
        history = settings.history and History(settings.history)
        self.host = Host(self.store, self, self, settings, rules, self.metrics, history)
        self.host.now = lambda: self.now
        self.put_nodes(list(self.nodes.values()))
        for (kind, _), item in list(self.others.items()):
            self.put(kind, item)
        for pod in self.pods.values():
            self._show(pod)
        return self

    def put_nodes(self, nodes):
        for node in nodes:
            name = node["metadata"]["name"]
            self.nodes[name] = node
            self.store.listed_nodes.set(name, node)
        return self

    def remove_node(self, name):
        del self.nodes[name]
        self.store.listed_nodes.set(name, None)
        return self

    def put(self, kind, item):
        """`kind` names a cache of the store, or a convention. The object's uid is its name."""
        name = item["metadata"]["name"]
        item["metadata"] = {"namespace": "default", "uid": name} | item["metadata"]
        self.others[kind, name] = item
        (self.store.groups[kind] if kind in self.store.groups else getattr(self.store, kind)).set(name, item)
        return self

    def put_group(self, api_version, name, minimum, **spec):
        kind = next(kind for kind in GROUP_KINDS if api_version.startswith(f"{kind.api_group}/"))
        return self.put(kind.convention, pod_group(api_version, name, minimum, **spec))

    def configure(self, config):
        """With a document, or its text."""
        old = self.others.get(("config_maps", "gangsched"), {"metadata": {"name": "gangsched"}})
        text = config if isinstance(config, str) else yaml.safe_dump(config)
        return self.put("config_maps", old | {"data": {"config.yaml": text}})

    def _show(self, pod):
        pod["metadata"]["resourceVersion"] = str(next(self._serials))
        self.store.set_pod(pod["metadata"]["uid"], pod)

    def add(self, pods, namespace="default"):
        self.now += 1
        for pod in copy.deepcopy(pods):
            uid = f"uid-{next(self._serials)}"
            pod["metadata"] |= {"uid": uid, "namespace": namespace, "creationTimestamp": date(self.now)}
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

    def make_ready(self, names):
        return self.change(names, "status", phase="Running", conditions=[{"type": "Ready", "status": "True"}])

    def terminate(self, names, grace=30):
        return self.change(names, "metadata", deletionTimestamp=date(self.now + grace))

    def disrupt(self, names, grace=30):
        return self.change(names, "status", conditions=DISRUPTED).terminate(names, grace)

    def delete(self, names):
        for name in list(names):
            self.store.set_pod(self.pods.pop(name)["metadata"]["uid"], None)
        return self

    def reap(self):
        return self.delete(
            [name for name, pod in self.pods.items() if "deletionTimestamp" in pod["metadata"]]
        )

    def bind(self, key, plan, minimum):
        record = PlanRecord(str(next(self._serials)), key.name, len(plan), minimum, int(self.now))
        for pod, node in plan:
            self.store.assume(pod.uid, node)
        self._begin({key: [(pod, self._bind, (node, record)) for pod, node in plan]})

    def evict(self, victims, cause, message):
        self._begin({key: [(pod, self._evict, cause) for pod in pods] for key, pods in victims.items()})

    def _begin(self, writes):
        assert self.busy.isdisjoint(writes)
        self.busy.update(writes)
        self.work.append(writes)

    def _bind(self, pod, seat):
        annotations = self.pods[pod.name]["metadata"]["annotations"]
        annotations[PLAN_ANNOTATION] = msgspec.json.encode(seat[1]).decode()
        if self.settings.mode == "gate":
            annotations[NODE_ANNOTATION] = seat[0]
            self.change([pod.name], "spec", **narrowed(pod, seat[0]))
        else:
            self.change([pod.name], "spec", nodeName=seat[0])

    def _evict(self, pod, cause):
        self.evictions.append((pod.name, cause))
        self.disrupt([pod.name])

    def write(self):
        """Does the oldest work: all of it, or if the server refuses any, none."""
        work = self.work.pop(0)
        writes = [write for each in work.values() for write in each]
        there = [write for write in writes if write[0].uid in self.store.pods]
        is_binding = writes[0][1] == self._bind
        spoilt = is_binding and (there != writes or not all(self.is_sound(seat[0]) for *_, seat in writes))
        refused = {
            key for key, each in work.items() if spoilt or any(p.name in self.refused for p, *_ in each)
        }
        for pod, act, argument in there:
            self.store.assume(pod.uid, None) if refused else act(pod, argument)
        for key in work:
            self.outcomes[key] = "the server said no" if key in refused else "" if refused else None
            self.busy.remove(key)
            self.store.touch(key)

    def explain(self, key, pods, cause, word):
        self._words[key] = word

    def forget(self, key):
        self._words.pop(key, None)

    def tell(self, subject, reason, message, *, warning=False):
        self.events.append((reason, message))

    def set_group_status(self, key, status):
        self.statuses[key.name] = status

    def keep_plan(self, pod, plan):
        self.pods[pod.name]["metadata"]["annotations"][PLAN_ANNOTATION] = msgspec.json.encode(plan).decode()

    def keep_config(self, config, text):
        self.others["config_maps", config.name]["metadata"]["annotations"] = {LAST_GOOD: text}

    def said(self):
        return {key.name: word()[0] for key, word in self._words.items()}

    def reasons(self):
        return {key.name: word()[1] for key, word in self._words.items()}

    def run(self, seconds=0):
        """Until nothing is left to do, and so again after each of the seconds."""
        for tick in range(seconds + 1):
            self.now += bool(tick)
            for _ in range(100):
                self.host.reconcile()
                self.host.setup.scheduler.check()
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

    def promised(self):
        """The node of each pod whose gate has been lifted, and that is not yet bound."""
        return {pod.name: pod.promised for pod in self.store.pods.values() if pod.promised}

    def let_the_stock_scheduler_bind(self, names=None):
        for name, node in self.promised().items():
            if names is None or name in names:
                self.change([name], "spec", nodeName=node)
        return self
