"""The 429 share of bursts of node registrations on a real API server, against `fanout.Storm`.

One coefficient, requests_per_second, is fitted to the first burst. The others are predictions, and no error
fails the run. The bursts come from one ordinary user, who has 6 queues of 50 at the level global-default.
"""

import asyncio
import json
import time
from collections import Counter

import numpy as np
import pytest

from gangsched.fanout import Storm
from tests.support.control_plane import LOOPBACK, Plane

pytestmark = pytest.mark.long

CALIBRATION, TRIALS = 800, (250, 500, 1100, 1500)
SENT_PER_SECOND = 2000
# So few seats that it matters little how many the level borrows from others.
FLAGS = ("--max-requests-inflight=20", "--max-mutating-requests-inflight=10")
KNOWN = {
    "seats": 3,
    "queue_length": 6 * 50,
    "join_requests": 1,
    "services": 0,
    "heartbeat_seconds": 1e12,
    "retry_seconds": 1e12,  # Each node tries once.
}


def let_the_user_register(plane):
    rbac, metadata = "/apis/rbac.authorization.k8s.io/v1", {"name": "register"}
    rule = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["create", "list"]}
    plane.call("POST", f"{rbac}/clusterroles", {"metadata": metadata, "rules": [rule]})
    binding = {"roleRef": {"kind": "ClusterRole", **metadata}, "subjects": [{"kind": "User", "name": "user"}]}
    plane.call("POST", f"{rbac}/clusterrolebindings", {"metadata": metadata, **binding})
    plane.wait_for(f"{plane.url}/api/v1/nodes", plane.headers("user"))


async def burst(plane, size):
    """The share of 429s. Plain sockets, opened ahead, keep the client's own work out of the burst."""
    pace = asyncio.Semaphore(32)

    async def connect():
        async with pace:
            return await asyncio.open_connection(LOOPBACK, plane.port, ssl=plane.tls)

    async def register(index, reader, writer):
        body = json.dumps({"metadata": {"name": f"burst-{size}-{index}"}})
        headers = {"Host": LOOPBACK, "Content-Type": "application/json", "Content-Length": len(body)}
        lines = (f"{name}: {value}" for name, value in (headers | plane.headers("user")).items())
        request = "\r\n".join(["POST /api/v1/nodes HTTP/1.1", *lines, "", body]).encode()
        await asyncio.sleep(start + index / SENT_PER_SECOND - time.monotonic())
        writer.write(request)
        return int((await reader.readline()).split()[1])

    async with asyncio.timeout(60):
        connections = await asyncio.gather(*(connect() for _ in range(size)))
        start = time.monotonic() + 0.2
        try:
            statuses = Counter(
                await asyncio.gather(*(register(i, *each) for i, each in enumerate(connections)))
            )
        finally:
            for _, writer in connections:
                writer.transport.abort()
    assert set(statuses) <= {201, 429}, statuses
    return statuses[429] / size


def modelled(size, rate):
    return Storm(0, joining=size, servers=1, coefficients=KNOWN | {"requests_per_second": rate})


def predict(size, rate):
    return modelled(size, rate).run(size / SENT_PER_SECOND).refused_share


def test_the_429_share_of_a_burst(tmp_path, accuracy):
    with Plane(tmp_path, *FLAGS) as plane:
        let_the_user_register(plane)
        asyncio.run(burst(plane, 100))  # Warms the server up.
        measured = {size: asyncio.run(burst(plane, size)) for size in (CALIBRATION, *TRIALS)}
    assert measured[CALIBRATION] > 0, "the burst was too small to calibrate on"
    rates = np.geomspace(20, SENT_PER_SECOND, 400)
    rate = min(rates, key=lambda rate: abs(predict(CALIBRATION, rate) - measured[CALIBRATION]))
    for size, share in measured.items():
        low, high = modelled(size, rate).refused_range(size / SENT_PER_SECOND)
        note = f"{low:.1%} to {high:.1%} {'holds' if low <= share <= high else 'MISSES'} it"
        note = f"fitted: {rate:.0f} requests a second" if size == CALIBRATION else note
        accuracy(f"429 share of {size:,} registrations", predict(size, rate), share, share=True, note=note)
