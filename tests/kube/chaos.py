"""Jobs on a real control plane, while workers crash, nodes go, leaders die, replies fail and kube-scheduler competes.

`python -m tests.kube.chaos` runs it. The seed fixes the dice, but not the timing of the programs.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tests.kube.conftest import JOBS, NODES, PODS, SERVER_FLAGS, Kube, install
from tests.kube.objects import GATED, IGNORING_DISRUPTIONS, gang, job, node, pod, topology
from tests.kube.proxy import Proxy, hang_up, refusal
from tests.support.control_plane import Plane

TIMEOUT, LEASE, NODE_COUNT, JOB_COUNT = 8, 4, 16, 7
BACK_OFF = 15  # For which the timeout's clock waits on a Job.
SLACK = 8  # For retries, and for the polling here.
START_WITHIN = 45  # Of a preemption.
LIFETIME = 240


@dataclass
class Work:
    size: int
    born: float
    crashes: Counter = field(default_factory=Counter)  # By index.
    live: frozenset = frozenset()
    whole: bool = False
    partial_since: float | None = None
    clock: float = 0  # When it last lost a member, or had one terminating.
    evicted_at: float = 0


class Chaos:
    def __init__(self, kube, proxy, mode, seed):
        self.kube, self.proxy, self.mode = kube, proxy, mode
        self.dice, self.network, self.serials = random.Random(seed), random.Random(seed), itertools.count()
        self.jobs, self.pods, self.nodes, self.undoings = {}, {}, set(), []
        self.seen, self.faults, self.longest_partial = Counter(), [], 0
        self.leader_changed, self.nominees, self.preemptions, self.hit = 0, {}, [], {}
        proxy.rule = self.interfere

    # The faults.

    async def interfere(self, call):
        luck = self.network.random()
        if luck < 0.04:
            self.seen["replies of 429"] += 1
            return refusal(429)
        self.witness(call)
        if luck < 0.07 and call.kind != "watch":
            self.seen["replies lost"] += 1
            await self.proxy.forward(call)
            return hang_up(call)
        return None

    def start_replica(self):
        flags = "--mode", self.mode, "--preemption", "--gang-timeout", TIMEOUT, "--lease-duration", LEASE
        self.kube.start(*flags, url=self.proxy.url, wait=False)

    def add_node(self):
        index = next(self.serials)
        self.kube.add_nodes([node(f"n{index}", labels={"rack": f"r{index % 2}"})])

    def submit(self):
        name, size = f"j{next(self.serials)}", self.dice.choice([2, 2, 3, 4, 6])
        annotations = {
            "test/runs-for": str(self.dice.randint(20, 60)),
            "test/stops-in": str(self.dice.randint(0, 3)),
        }
        options = {
            "annotations": annotations | (topology("required", "rack") if self.dice.random() < 0.3 else {}),
            "priorityClassName": self.dice.choice(["low", "low", "high"]),
            "gpus": self.dice.choice([8, 8, 4]),
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 10,
        }
        template = gang(name, size, **options, **(GATED if self.mode == "gate" else {}))[0]
        policy = {"podFailurePolicy": IGNORING_DISRUPTIONS, "backoffLimitPerIndex": 3, "maxFailedIndexes": 0}
        self.jobs[name] = Work(size, time.monotonic())
        self.kube.call("POST", JOBS, job(name, size, template=template, **policy))

    def crash(self):
        names = sorted(uid for work in self.jobs.values() for uid in work.live)
        if names and (victim := self.pods[self.dice.choice(names)]):
            work, index = self.jobs[job_of(victim)], victim["metadata"]["name"].split("-")[1]
            if not work.crashes[index] and self.kube.kubelet.end(victim, 1):
                work.crashes[index] += 1
                self.seen["crashes"] += 1

    def some_node(self, what):
        self.hit[name := self.dice.choice(sorted(self.nodes))] = time.monotonic()
        self.seen[what] += 1
        return name

    def later(self, undo):
        self.undoings.append((time.monotonic() + self.dice.randint(5, 30), undo))

    def drain(self):
        self.kube.drain(name := self.some_node("drains"))
        self.later(
            lambda: self.kube.call(
                "PATCH", f"{NODES}/{name}", {"spec": {"unschedulable": False}}, allow=[404]
            )
        )

    def vanish(self):
        self.kube.call("DELETE", f"{NODES}/{self.some_node('nodes deleted')}")
        self.later(self.add_node)

    def kill_leader(self):
        for replica in self.kube.replicas:
            if replica.process.poll() is None and replica.log.rfind("leading, as") > replica.log.rfind(
                "no longer"
            ):
                replica.kill()
                self.seen["leaders killed"] += 1
                self.start_replica()
                return

    def compete(self):
        options = {
            "gpus": self.dice.choice([1, 8]),
            "annotations": {"test/runs-for": str(self.dice.randint(3, 12))},
        }
        self.kube.add_pods(
            [pod(name := f"stock{next(self.serials)}", schedulerName="default-scheduler", **options)]
        )
        self.later(lambda: self.kube.call("DELETE", f"{PODS}/{name}", allow=[404]))
        self.seen["pods of kube-scheduler"] += 1

    # The promises.

    def witness(self, call):
        """From the requests alone: who is nominated where, and whose pods are evicted."""
        now, name = time.monotonic(), call.pod.partition("-")[0]
        if call.kind == "pods" and "continue" not in call.request.query:
            self.leader_changed = now
        if call.kind == "status" and (place := call.body.get("status", {}).get("nominatedNodeName")):
            self.nominees[place] = name, now
        if call.kind != "eviction" or call.body["deleteOptions"]["dryRun"] or name not in self.jobs:
            return
        work = self.jobs[name]
        if now > work.evicted_at + TIMEOUT:
            work.evicted_at = now
            self.seen["whole gangs evicted" if work.whole else "partial gangs evicted"] += 1
            places = {each["spec"].get("nodeName") for each in self.pods.values() if job_of(each) == name}
            claimants = {
                self.nominees[p][0] for p in places & self.nominees.keys() if self.nominees[p][1] > now - 60
            }
            if work.whole and not claimants:
                self.faults.append(f"{name} was whole, and was evicted for nobody")
            elif work.whole:
                self.preemptions.append(
                    (now, name, claimants, {p for p, n in self.nominees.items() if n[0] in claimants})
                )

    def check_preemptions(self, now):
        for entry in list(self.preemptions):
            since, victim, claimants, places = entry
            if any(name in self.jobs and self.jobs[name].whole for name in claimants):
                self.seen["preemptions that started their job"] += 1
            elif now < since + START_WITHIN:
                continue
            elif any(self.hit.get(each, 0) > since - 1 for each in places | claimants):
                self.seen["preemptions whose room or job was then lost"] += 1
            else:
                self.faults.append(f"{victim} was preempted for {claimants}, which did not start")
            self.preemptions.remove(entry)

    def check_gang(self, name, work, pods, now):
        placed = [each for each in pods if each["spec"].get("nodeName") in self.nodes]
        active = [each for each in placed if each["status"]["phase"] in ("Pending", "Running")]
        live = frozenset(
            each["metadata"]["name"] for each in active if "deletionTimestamp" not in each["metadata"]
        )
        finishing = any(each["status"]["phase"] == "Succeeded" for each in pods)
        if work.live - live:
            self.hit[name] = now
        if (
            work.live - live
            or len(active) > len(live)
            or any(each["status"].get("nominatedNodeName") for each in pods)
        ):
            work.clock = now
        work.live, work.whole = (
            live,
            len(live) + sum(p["status"]["phase"] == "Succeeded" for p in pods) >= work.size,
        )
        if work.whole or finishing or not live:
            work.partial_since = None
            return
        work.partial_since = work.partial_since or now
        self.longest_partial = max(self.longest_partial, now - work.partial_since)
        allowed = BACK_OFF + TIMEOUT * (2 if self.mode == "gate" else 1) + SLACK
        if now > max(work.partial_since, work.clock, self.leader_changed) + allowed:
            self.faults.append(f"{name} has been partial for {now - work.partial_since:.0f} s")
            work.clock = now

    def check_job(self, made, now):
        name, status = made["metadata"]["name"], made["status"]
        work, endings = self.jobs[name], {each["type"] for each in status.get("conditions", ())}
        rejected = sum(each.startswith(f"{name}-") for each in self.kube.kubelet.rejected)
        spent = status.get("failed", 0) > work.crashes.total() + rejected
        if "Failed" in endings or spent:
            self.faults.append(
                f"{name} {'failed' if 'Failed' in endings else 'paid for an eviction'}: {status}"
            )
        if spent or endings & {"Failed", "Complete"} or now > work.born + LIFETIME:
            self.seen["Jobs complete" if "Complete" in endings else "Jobs cancelled"] += 1
            self.hit[name] = now
            del self.jobs[name]
            self.kube.call("DELETE", f"{JOBS}/{name}?propagationPolicy=Background")
            self.kube.call("DELETE", f"{PODS}?labelSelector=job-name%3D{name}")

    def observe(self):
        self.nodes = {each["metadata"]["name"] for each in self.kube.call("GET", NODES)["items"]}
        self.pods, now, by_job = self.kube.pods(), time.monotonic(), defaultdict(list)
        for each in self.pods.values():
            by_job[job_of(each)].append(each)
        for name, work in self.jobs.items():
            self.check_gang(name, work, by_job[name], now)
        self.check_preemptions(now)
        for made in self.kube.call("GET", JOBS)["items"]:
            self.check_job(made, now)
        del self.proxy.calls[:]

    def run(self, seconds, pace=1):
        """Returns the promises that were broken. `pace` multiplies the rate of faults."""
        for _ in range(NODE_COUNT):
            self.add_node()
        self.kube.run_workloads()
        self.kube.run_stock_scheduler()
        self.start_replica()
        self.start_replica()
        pauses = {self.crash: 12, self.drain: 35, self.vanish: 70, self.kill_leader: 60, self.compete: 6}
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            self.observe()
            if len(self.jobs) < JOB_COUNT and self.dice.random() < 0.3:
                self.submit()
            for fault, pause in pauses.items():
                if self.dice.random() < 0.5 * pace / pause:
                    fault()
            for entry in [each for each in self.undoings if each[0] < now]:
                self.undoings.remove(entry)
                entry[1]()
            time.sleep(max(now + 0.5 - time.monotonic(), 0))
        self.seen["pods that a kubelet rejected"] = len(self.kube.kubelet.rejected)
        return self.faults + [
            f"a replica crashed: {r.log[-2000:]}" for r in self.kube.replicas if "Traceback" in r.log
        ]


def job_of(item):
    return item["metadata"].get("labels", {}).get("job-name")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["bind", "gate"], default="bind")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0)
    given, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"The logs are in {folder}.", flush=True)
    with Plane(folder, *SERVER_FLAGS) as plane, Proxy(plane) as proxy:
        plane.home, kube = install(plane), Kube(plane, folder)
        chaos = Chaos(kube, proxy, given.mode, given.seed)
        try:
            with kube.helpers:
                faults = chaos.run(given.minutes * 60)
        finally:
            for replica in kube.replicas:
                replica.kill()
    print(*(f"{count:6,} {what}" for what, count in sorted(chaos.seen.items())), sep="\n")
    print(f"The longest that a gang was partial: {chaos.longest_partial:.0f} s.")
    print(*faults or ["Every promise held."], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
