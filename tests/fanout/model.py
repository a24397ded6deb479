"""Watch fan-out done naively: each sync compares whole sets, and each write visits every watcher."""

import itertools
import math
from collections import defaultdict

FOR_WATCHES = ("heartbeat", "status_report", "pod_start", "pod_end", "server_loss")


class Refused(Exception):
    """A change that cannot happen. Its argument is the row."""


class Ledger:
    def __init__(self, interval):
        self.interval = interval
        self.parts = defaultdict(lambda: defaultdict(lambda: [0, 0]))

    def add(self, part, key, size):
        self.parts[part][key][0] += 1
        self.parts[part][key][1] += size

    def send(self, service, server, time, size):
        self.add("by_service", service, size)
        self.add("by_server", server, size)
        self.add("over_time", math.floor(time / self.interval) * self.interval, size)


class Controller:
    def __init__(self, mode, slice_size):
        self.sliced = mode in ("slices", "relay")
        self.limit = {"endpoints": math.inf, "endpoints_truncated": 1000}.get(mode, slice_size)
        self.pods = {}  # node -> (uid, ready)
        self.written = {}
        self.slices = {}  # number -> nodes
        self.touched = []
        self.due = None

    def objects(self):
        if self.sliced:
            return [len(nodes) for nodes in self.slices.values()] or [0]
        return [min(len(self.written), self.limit)]

    def sync(self, terminating):
        """The number of endpoints in each object that is written."""
        old, self.written = self.written, dict(self.pods)
        touched, self.touched, self.due = list(dict.fromkeys(self.touched)), [], None
        if not self.sliced:
            return self.objects() if old != self.pods else []
        gone = {node for node in old if node not in self.pods or self.pods[node][0] != old[node][0]}
        differ = {node for node in old if self.pods.get(node) != old[node]}
        new = [node for node in touched if node in self.pods and (node not in old or node in gone)]
        writes = [len(nodes) for nodes in self.slices.values() if terminating and nodes & gone]
        return writes + self.pack(gone, differ, new)

    def pack(self, gone, differ, new):
        before = self.slices
        slices = self.slices = {number: nodes - gone for number, nodes in before.items()}
        changed = [number for number in sorted(slices) if before[number] & differ]
        emptied = [number for number in changed if not slices[number]]
        updated = sorted(set(changed) - set(emptied), key=lambda number: (-len(slices[number]), number))

        def fill(number):
            while new and len(slices[number]) < self.limit:
                slices[number].add(new.pop(0))

        for number in updated:
            fill(number)
        while new:
            fits = [n for n in sorted(before) if n not in changed and len(slices[n]) + len(new) <= self.limit]
            if fits:
                number = max(fits, key=lambda n: len(slices[n]))
            else:
                number = emptied.pop(0) if emptied else next(n for n in itertools.count() if n not in slices)
                slices[number] = set()
            fill(number)
            updated.append(number)
        writes = [len(slices[number]) for number in updated] + [len(before[number]) for number in emptied]
        for number in emptied:
            del slices[number]
        if emptied and not slices:
            writes[-1] = 0  # The last one stays, as an empty placeholder.
        return writes


class Model:
    def __init__(self, services, *, nodes, absent, mode, sizes, slice_size, interval_seconds, **options):
        self.members = [set(service.members) for service in services]
        self.watchers = [set(service.watchers) for service in services]
        self.controllers = [Controller(mode, slice_size) for _ in services]
        self.up = set(range(nodes)) - set(absent)
        self.watching, self.joined = set(self.up), []
        self.servers, self.batch = options["servers"], options["batch_seconds"]
        self.relays = options["relays"] if mode == "relay" else None
        self.terminating = options["terminating"] and not self.batch
        sliced = mode in ("slices", "relay")
        self.base = sizes.slice_base if sliced else sizes.endpoints_base
        self.each = sizes.slice_each if sliced else sizes.endpoints_each
        self.writes, self.lists = Ledger(interval_seconds), Ledger(interval_seconds)
        self.uids = itertools.count()
        for members, controller in zip(self.members, self.controllers, strict=True):
            for node in sorted(members & self.up):
                self.change_pod(controller, 0, node, "join")
            controller.sync(False)

    def client(self, node):
        return node % self.relays if self.relays else node

    def clients(self, service):
        return {self.client(node) for node in self.watchers[service] & self.watching}

    def change_pod(self, controller, time, node, kind):
        was = controller.pods.pop(node, None)
        if kind != "leave":
            controller.pods[node] = (next(self.uids) if kind == "join" else was[0], kind != "unready")
        if controller.pods.get(node) != was:
            controller.touched.append(node)
            controller.due = time + self.batch if controller.due is None else controller.due

    def possible(self, node, kind, service):
        if kind == "server_loss":
            return service < 0 and node < self.servers
        if kind in FOR_WATCHES:
            return (service < 0 or kind.startswith("pod_")) and (node in self.up or kind == "pod_end")
        if service < 0:
            return (node in self.up) != (kind == "join")
        return node in self.up and (node in self.members[service]) != (kind == "join")

    def lose(self, time, lost):
        others = [(lost + i) % self.servers for i in range(1, self.servers)] or [lost]
        for service, controller in enumerate(self.controllers):
            size = sum(self.base + self.each * endpoints for endpoints in controller.objects())
            for client in (client for client in self.clients(service) if client % self.servers == lost):
                self.lists.send(service, others[client // self.servers % len(others)], time, size)
                if not self.relays:
                    self.lists.add("by_node", client, size)

    def change(self, time, node, kind, service):
        if kind == "server_loss":
            self.lose(time, node)
        if kind in FOR_WATCHES:
            return
        if service >= 0:
            self.change_pod(self.controllers[service], time, node, kind)
            self.members[service] ^= {node} if kind in ("join", "leave") else set()
            return
        if kind == "join":
            self.up.add(node)
            self.joined.append(node)
        elif kind == "leave":
            self.up.remove(node)
            self.watching.discard(node)
        for members, controller in zip(self.members, self.controllers, strict=True):
            if node in members:
                self.change_pod(controller, time, node, kind)

    def sync(self, is_due):
        for service, controller in enumerate(self.controllers):
            time = controller.due
            for endpoints in controller.sync(self.terminating) if time is not None and is_due(time) else ():
                size = self.base + self.each * endpoints
                for node in self.watchers[service] & self.watching:
                    self.writes.add("by_node", node, size)
                for client in self.clients(service):
                    self.writes.send(service, client % self.servers, time, size)

    def first_list(self, time, node):
        for service, controller in enumerate(self.controllers):
            if node in self.watchers[service]:
                size = sum(self.base + self.each * endpoints for endpoints in controller.objects())
                self.lists.add("by_node", node, size)
                if self.client(node) not in self.clients(service):
                    self.lists.send(service, self.client(node) % self.servers, time, size)
        self.watching.add(node)

    def run(self, rows):
        for now, group in itertools.groupby(enumerate(rows), key=lambda pair: pair[1][0]):
            self.sync(lambda due, now=now: due < now)
            for row, change in group:
                if not self.possible(*change[1:]):
                    raise Refused(row)
                self.change(*change)
            self.sync(lambda due, now=now: due <= now)
            for node in dict.fromkeys(self.joined):
                if node in self.up:
                    self.first_list(now, node)
            self.joined = []
        self.sync(lambda due: True)
        return self
