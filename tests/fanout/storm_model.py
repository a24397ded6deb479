"""The rules of docs/reference/storms.md in plain Python. Each client's errands and heartbeats are generators."""

import heapq
import itertools
import math
from types import SimpleNamespace

REGISTRATION, LIST, HEARTBEAT = range(3)


class Model:
    """Takes what the core's `run_storm` takes. A process yields the time at which it goes on."""

    def __init__(self, clients, event_bytes, list_bytes, rules):
        self.rules, self.event_sizes, self.list_sizes = SimpleNamespace(**rules), event_bytes, list_bytes
        self.servers = [SimpleNamespace(held=0, watchers=0, free=0, calm=0) for _ in range(rules["servers"])]
        self.agenda, self.serial, self.troubles = [], itertools.count(), set()
        self.now = self.joined = self.watch_bytes = self.list_bytes = self.delay = self.last_timeout = 0
        self.requests, self.refused = [0] * 3, [0] * 3
        for index, row in enumerate(clients.tolist()):
            client = SimpleNamespace(index=index, **dict(zip(clients.dtype.names, row, strict=True)))
            client.server = self.servers[client.server]
            if client.writes + client.lists:
                self.troubles.add(("errands", index))
                self.resume(self.errands(client))
            else:
                client.server.watchers += client.watches
            if not client.writes:
                self.resume(self.heartbeats(client))

    def resume(self, process):
        if (time := next(process, None)) is not None:
            heapq.heappush(self.agenda, (time, next(self.serial), process))

    def work(self, server, seconds, stormy):
        server.free = max(server.free, self.now) + seconds
        if stormy or self.now < server.calm:
            server.calm = server.free

    def request(self, client, kind):
        rules, server, pause, since = self.rules, client.server, 0, self.now

        def waited():
            if kind == HEARTBEAT:
                self.delay = max(self.delay, self.now - since)

        while True:
            waited()
            self.requests[kind] += 1
            if server.held < rules.seats + rules.queue_length:
                if server.held < rules.seats or server.free - self.now <= rules.queue_wait_seconds:
                    break
                self.last_timeout = self.now + rules.queue_wait_seconds
                yield from self.hold(server, self.last_timeout)
                waited()
            self.refused[kind] += 1
            self.troubles.add((kind, client.index))
            pause = max(pause, min(2 * pause, rules.max_retry_seconds)) or rules.retry_seconds
            yield self.now + pause * client.stretch
        size = self.list_sizes[self.joined] if kind == LIST and not client.resumes else 0
        self.list_bytes += size
        self.work(
            server, 1 / rules.requests_per_second + size / rules.bytes_per_second, pause or kind != HEARTBEAT
        )
        yield from self.hold(server, server.free)
        waited()
        self.troubles.discard((kind, client.index))

    def hold(self, server, until):
        server.held += 1
        yield until
        server.held -= 1

    def errands(self, client):
        for done, kind in enumerate([REGISTRATION] * client.writes + [LIST] * client.lists):
            yield self.now if done else client.start
            yield from self.request(client, kind)
            if (done, kind) == (0, REGISTRATION):
                for server in self.servers:
                    if size := server.watchers * self.event_sizes[self.joined]:
                        self.watch_bytes += size
                        self.work(server, size / self.rules.bytes_per_second, True)
                self.joined += 1
                self.resume(self.heartbeats(client))
        client.server.watchers += client.watches
        self.troubles.remove(("errands", client.index))

    def heartbeats(self, client):
        period = self.rules.heartbeat_seconds
        while client.phase >= 0:
            yield max(self.now, client.phase + period * (math.floor((self.now - client.phase) / period) + 1))
            yield from self.request(client, HEARTBEAT)

    def finish(self):
        """Whether it settled, and when it ended."""
        end = self.rules.end_seconds
        while not (self.rules.until_refusal and any(self.refused)):
            calm = max(self.last_timeout, *(server.calm for server in self.servers))
            upcoming = self.agenda[0][0] if self.agenda else math.inf
            if upcoming > calm and not self.troubles and not self.rules.endless:
                return calm <= end, min(calm, end)
            if upcoming > end:
                return False, end
            self.now, _, process = heapq.heappop(self.agenda)
            self.resume(process)
        return False, self.now


def run_storm(*arguments):
    model = Model(*arguments)
    settled, seconds = model.finish()
    return {
        "settled": settled,
        "steps": None,
        "seconds": seconds,
        "requests": model.requests,
        "refused": model.refused,
        "joined": model.joined,
        "watch_bytes": model.watch_bytes,
        "list_bytes": model.list_bytes,
        "heartbeat_delay_seconds": model.delay,
    }
