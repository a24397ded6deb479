"""A plain-Python host that drives the public Scheduler through a trace, and keeps its own accounts."""

import heapq
import itertools
import math
from collections import Counter
from dataclasses import dataclass

import gangsched as gs


@dataclass
class Job:
    gang: gs.Gang
    runtime: float
    start: float = math.nan
    end: float = math.nan
    done: float = 0
    placement: object = None
    began: float = 0
    restart: float = 0
    finish: int = -1  # The serials of the events that still count.
    confirm: int = -1
    leaving: float = 0  # The GPUs that it has been told to give up.
    leaving_nodes: frozenset = frozenset()


class Host:
    def __init__(self, cluster, trace, *, faults, checkpoints, restart_time, grace_period, **options):
        self.cluster, self.trace, self.faults = cluster.copy(), trace, faults
        self.original = cluster
        self.scheduler = gs.Scheduler(self.cluster, **options)
        self.interval, self.cost = (checkpoints.interval, checkpoints.cost) if checkpoints else (math.inf, 0)
        self.restart_time, self.grace = restart_time, grace_period
        self.jobs = [Job(*job) for job in zip(trace.gang, trace.runtime, strict=True)]
        self.gpus = [cluster.node(node).resources["gpu"] for node in range(len(cluster))]
        self.offered = cluster.available("gpu").tolist()
        self.agenda, self.serials = [], itertools.count()
        self.open = {True: Counter(), False: Counter()}  # Each node's faults, by whether they evict.
        self.spent, self.so_far, self.counts = Counter(), Counter(), Counter()
        self.now = self.origin = trace.submit.min()
        self.last_end = None

    def weight(self, job, placement):
        if placement is None:
            return 0
        if job.gang.requests:
            return job.gang.requests["gpu"] * len(placement)
        return sum(self.gpus[node] for node in placement.nodes)

    def length(self, compute, restart=0):
        return restart + compute + max(math.ceil(compute / self.interval) - 1, 0) * self.cost

    def stretched(self, job):
        left = max(job.runtime - job.done, 0)
        return left if len(job.placement) == job.gang.size else left * job.gang.size / len(job.placement)

    def at(self, time, action, *arguments):
        serial = next(self.serials)
        heapq.heappush(self.agenda, (time, serial, action, arguments))
        return serial

    def end_stint(self, job, finished):
        """Walks through it phase by phase."""
        parts = Counter(restarting=min(job.restart, self.now - job.began))
        left = self.now - job.began - parts["restarting"]
        if finished:
            parts.update(useful=self.stretched(job), checkpointing=left - self.stretched(job))
        else:
            while left >= self.interval + self.cost:
                parts.update(useful=self.interval, checkpointing=self.cost)
                left -= self.interval + self.cost
            parts["lost"] = left
        self.spent.update({use: time * self.weight(job, job.placement) for use, time in parts.items()})
        job.done += parts["useful"] * len(job.placement) / job.gang.size
        job.placement, job.finish, self.last_end = None, -1, self.now

    def finish(self, serial, row):
        job = self.jobs[row]
        if serial == job.finish:
            self.end_stint(job, finished=True)
            job.end, job.leaving, job.confirm = self.now, 0, -1
            self.scheduler.finish(row)

    def confirm(self, serial, row):
        job = self.jobs[row]
        if serial == job.confirm:
            job.leaving, job.confirm, self.last_end = 0, -1, self.now
            self.scheduler.stopped(row)

    def heal(self, serial, node, evicts):
        self.open[evicts][node] -= 1
        if not self.open[evicts][node]:
            (self.scheduler.recover if evicts else self.cluster.uncordon)([node])

    def strike(self, rows):
        failed = set()
        for row in rows:
            node, evicts = self.faults.node[row], bool(self.faults.evicts[row])
            end = self.faults.end[row] + (self.faults.preflight_time if evicts else 0)
            self.at(self.origin + end, self.heal, node, evicts)
            self.open[evicts][node] += 1
            if evicts:
                failed.add(node)
            else:
                self.cluster.cordon([node])
        for row, job in enumerate(self.jobs):
            held = job.leaving_nodes.union(() if job.placement is None else job.placement.nodes)
            if job.confirm >= 0 and failed & held:
                self.confirm(job.confirm, row)
        self.scheduler.fail(failed)

    def submit(self, row):
        trace = self.trace
        if self.original.explain(trace.gang[row]).verdict == "later":
            return
        self.scheduler.submit(
            row,
            trace.gang[row],
            estimate=self.length(trace.estimate[row]),
            priority=trace.priority[row],
            team=trace.team[row],
            preemptible=trace.preemptible[row],
        )

    def act(self, decision):
        job, before = self.jobs[decision.job], self.jobs[decision.job].placement
        after = None if decision.kind == "stop" else decision.placement
        self.counts[decision.kind, decision.reason] += 1
        if before is not None:
            self.end_stint(job, finished=False)
            if after is None or len(after) < len(before):
                job.leaving = self.weight(job, before) - self.weight(job, after)
                job.leaving_nodes = frozenset(before.nodes)
                grace = self.grace if decision.reason == "preemption" else 0
                job.confirm = self.at(self.now + grace, self.confirm, decision.job)
        if after is not None:
            job.start, job.restart = (
                (self.now, 0) if math.isnan(job.start) else (job.start, self.restart_time)
            )
            job.placement, job.began = after, self.now
            job.finish = self.at(
                self.now + self.length(self.stretched(job), job.restart), self.finish, decision.job
            )

    def pass_time(self, now):
        """Idle time is read from the cluster, and is not what the other parts leave over."""
        up = [node for node in range(len(self.gpus)) if not self.open[True][node]]
        rates = {
            "idle": self.cluster.available("gpu")[up].sum(),
            "down": sum(self.gpus) - sum(self.offered[node] for node in up),
            "lost": sum(job.leaving for job in self.jobs),
        }
        self.so_far.update({use: rate * (now - self.now) for use, rate in rates.items()})
        self.now = now

    def run(self):
        """Returns the GPU-hours."""
        strikes, to_last_end = self.origin + self.faults.start, Counter()
        instants = sorted({*self.trace.submit, *strikes})
        while instants or self.agenda:
            self.pass_time(min([*instants[:1], *(event[0] for event in self.agenda[:1])]))
            while self.agenda and self.agenda[0][0] <= self.now:
                _, serial, action, arguments = heapq.heappop(self.agenda)
                action(serial, *arguments)
            if instants[:1] == [self.now]:
                del instants[0]
                self.strike((strikes == self.now).nonzero()[0])
                for row in (self.trace.submit == self.now).nonzero()[0].tolist():
                    self.submit(row)
            passes = None
            while passes != (passes := self.scheduler.stats["passes"]):
                for decision in self.scheduler.step(self.now):
                    self.act(decision)
            if self.last_end == self.now:
                to_last_end = self.so_far.copy()
        self.scheduler.check()
        to_last_end.update(self.spent)
        return {use: time / 3600 for use, time in to_last_end.items()}
