"""Watches done naively: each write and each list visits every watcher, at its own time.

What a change writes to each kind is a table of measurements, which the model takes from the package.
"""

import itertools
import math

from gangsched.fanout._kinds import LIST_BYTES
from gangsched.fanout._watch import effect_of, objects_of, size_of
from tests.fanout.model import Ledger


class Watching:
    def __init__(self, watches, workloads, *, nodes, absent, servers, interval_seconds, **_):
        self.watches, self.workloads, self.servers = watches, workloads, servers
        self.up, self.unready = set(range(nodes)) - set(absent), set()
        self.first_nodes, self.interval = len(self.up), interval_seconds
        self.objects = [objects_of(watch, len(self.up)) for watch in watches]
        self.writes, self.lists = Ledger(interval_seconds), Ledger(interval_seconds)

    def relays(self, watch):
        return range(min(watch.relays, len(watch.watchers)))

    def write(self, index, time, everyone, own=(0, 0), node=None):
        """`everyone` and `own` are events and bytes."""
        watch = self.watches[index]
        for watcher in self.up & set(watch.watchers):
            events, size = everyone if watch.scope != "own_node" else own if watcher == node else (0, 0)
            for each in [size, *[0] * events][:events]:
                self.writes.add("by_node", watcher, each)
                if not self.relays(watch):
                    self.writes.send(index, watcher % self.servers, time, each)
        for relay, each in itertools.product(
            self.relays(watch), [everyone[1], *[0] * everyone[0]][: everyone[0]]
        ):
            self.writes.send(index, relay % self.servers, time, each)

    def list(self, index, time, objects, node, server):
        watch = self.watches[index]
        pages = max(math.ceil(objects / watch.page_size), 1) if watch.page_size else 1
        size = objects * size_of(watch) + pages * LIST_BYTES[watch.encoding]
        size *= watch.compression if size / pages > 128 * 1024 else 1
        for each in [int(size + 0.5), *[0] * (pages - 1)]:
            if node is not None:
                self.lists.add("by_node", node, each)
            if server is not None:
                self.lists.send(index, server, time, each)

    def visible(self, index):
        return max(self.objects[index], 0) / (
            max(len(self.up), 1) if self.watches[index].scope == "own_node" else 1
        )

    def server_of(self, watch, node):
        return None if self.relays(watch) else node % self.servers

    def lose(self, index, time, lost):
        watch, others = (
            self.watches[index],
            [(lost + i) % self.servers for i in range(1, self.servers)] or [lost],
        )
        for client in self.relays(watch) or self.up & set(watch.watchers):
            if client % self.servers == lost:
                server = others[client // self.servers % len(others)]
                if self.relays(watch):
                    self.list(index, time, max(self.objects[index], 0), None, server)
                else:
                    self.list(index, time, self.visible(index), client, server)

    def pass_time(self, origin, before, now):
        """What falls on the end of an interval is in that interval."""

        def times(period):
            steps = range(math.floor((before - origin) / period) + 1, math.floor((now - origin) / period) + 1)
            return [origin + step * period - 1e-6 for step in steps]

        for index, watch in enumerate(self.watches):
            for time in times(1 / watch.writes_per_second) if watch.writes_per_second else ():
                self.write(index, time, (1, size_of(watch)))
            for time in times(watch.relist_seconds) if watch.relist_seconds else ():
                for node in self.up & set(watch.watchers):
                    self.list(index, time, self.visible(index), node, self.server_of(watch, node))

    def change(self, time, node, kind, workload):
        if kind in ("ready", "unready") and (node in self.unready) == (kind == "unready"):
            return
        if kind in ("join", "leave", "ready", "unready"):
            (self.up.discard if kind == "leave" else self.up.add)(node)
            (self.unready.add if kind == "unready" else self.unready.discard)(node)
        for index, watch in enumerate(self.watches):
            if kind == "server_loss":
                self.lose(index, time, node)
                continue
            if kind == "join" and node in watch.watchers:
                objects = 0 if watch.scope == "own_node" else self.visible(index)
                self.list(index, time, objects, node, self.server_of(watch, node))
            *counts, growth = effect_of(watch, kind, self.workloads[max(workload, 0)], self.first_nodes)
            self.write(index, time, counts[:2], counts[2:], node)
            self.objects[index] += growth

    def run(self, rows):
        before = rows[0][0] if rows else 0
        for time, node, kind, service in rows:
            self.pass_time(rows[0][0], before, before := time)
            if service < 0 or kind.startswith("pod_"):
                self.change(time, node, kind, service)
        return self
