"""A stand-in for every node's kubelet. It runs no container.

It admits a pod if the node has room, reports it as running and ready, and ends and deletes it when it is terminating.
The annotation `test/runs-for` has the seconds after which it succeeds, and `test/stops-in` those that it needs to stop.
"""

import threading
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from gangsched._model.quantities import parse_amounts
from gangsched.formats.kubernetes._objects import ENDED, pod_units
from gangsched.formats.kubernetes._schemas import Pod
from gangsched.formats.text._schemas import convert


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def path_of(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def has_ended(pod):
    return pod["status"].get("phase") in ENDED


def conditions(pod, **values):
    kept = [each for each in pod["status"].get("conditions", ()) if each["type"] not in values]
    return kept + [
        {"type": kind, "status": str(value), "lastTransitionTime": now()} for kind, value in values.items()
    ]


class Kubelet:
    def __init__(self, plane):
        self.plane, self.rejected, self.error = plane, [], None
        self._started, self._stopping, self._done = {}, {}, threading.Event()

    def __enter__(self):
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        assert self.error is None

    def _report(self, pod, status):
        """Its version keeps it from undoing another's change."""
        body = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
        return self.plane.call("PATCH", f"{path_of(pod)}/status", body, allow=[404, 409])

    def end(self, pod, code):
        state = {"terminated": {"exitCode": code, "startedAt": now(), "finishedAt": now()}}
        containers = [
            {
                "name": each["name"],
                "image": each["image"],
                "imageID": "",
                "ready": False,
                "restartCount": 0,
                "state": state,
            }
            for each in pod["spec"]["containers"]
        ]
        phase = "Failed" if code else "Succeeded"
        return self._report(
            pod, {"phase": phase, "conditions": conditions(pod, Ready=False), "containerStatuses": containers}
        )

    def _stop(self, pod, waited):
        metadata = pod["metadata"]
        if not has_ended(pod):
            if waited >= float(metadata.get("annotations", {}).get("test/stops-in", 0)):
                self.end(pod, 143)
        elif metadata.get("deletionGracePeriodSeconds"):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
            self.plane.call("DELETE", path_of(pod), options, allow=[404, 409])

    def _admit(self, pod, free):
        units = Counter(pod_units(convert(pod, Pod)))
        if units - free:
            if self._report(pod, {"phase": "Failed", "reason": "OutOfResources"}):
                self.rejected.append(pod["metadata"]["name"])
        elif self._report(pod, {"phase": "Running", "conditions": conditions(pod, Ready=True)}):
            self._started[pod["metadata"]["uid"]] = time.monotonic()
            free.subtract(units)

    def _sync(self):
        pods, nodes = (self.plane.call("GET", f"/api/v1/{kind}")["items"] for kind in ("pods", "nodes"))
        on_node = defaultdict(list)
        for pod in pods:
            on_node[pod["spec"].get("nodeName")].append(pod)
        for node in nodes:
            free = Counter(parse_amounts("allocatable", node["status"]["allocatable"]))
            for pod in sorted(
                on_node[node["metadata"]["name"]], key=lambda pod: pod["status"]["phase"] != "Running"
            ):
                metadata, running = pod["metadata"], pod["status"]["phase"] == "Running"
                if running:
                    free.subtract(pod_units(convert(pod, Pod)))
                if "deletionTimestamp" in metadata:
                    self._stop(
                        pod, time.monotonic() - self._stopping.setdefault(metadata["uid"], time.monotonic())
                    )
                elif running:
                    ran = time.monotonic() - self._started.setdefault(metadata["uid"], time.monotonic())
                    if ran >= float(metadata.get("annotations", {}).get("test/runs-for", "inf")):
                        self.end(pod, 0)
                elif not has_ended(pod):
                    self._admit(pod, free)

    def _run(self):
        try:
            while not self._done.wait(0.2):
                self._sync()
        except Exception as error:
            self.error = error
            raise
