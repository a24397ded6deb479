"""An audit log of 5 GB, read by the command in a process of its own."""

import json
import re
import subprocess
import sys
import time

import pytest

from bench.ratios import Timing
from tests.support.audit import event, lines

pytestmark = pytest.mark.long

NODES, AGENTS, SIZE = 7500, 8, 5 * 10**9
# The peak that `getrusage` gives a child starts from its parent's.
COMMAND = "import sys, gangsched.cli as cli; cli.main(sys.argv[1:]); sys.stderr.write(open('/proc/self/status').read())"


def write_log(path):
    """Each agent on each node renews its watch in each round, in which pods are also written."""
    events = [
        event("patch", "pods", 1, name=f"p{i}", namespace="ml", subresource="status")
        for i in range(NODES * 8)
    ]
    for node, agent in ((f"node-{i}", f"agent-{j}") for i in range(NODES) for j in range(AGENTS)):
        watch = {"agent": agent, "node": node, "id": f"{node}-{agent}"}
        events += [event("watch", "pods", 0, **watch), event("watch", "pods", 500, since=0, **watch)]
    text = lines(events)
    with path.open("w") as file:
        for turn in range(SIZE // len(text) + 1):
            file.write(text.replace("2026-01-01T00:0", f"2026-01-01T{turn // 6:02}:{turn % 6}"))


def test_five_gigabytes(tmp_path, record):
    write_log(log := tmp_path / "audit.log")
    start, size = time.perf_counter(), log.stat().st_size
    command = [sys.executable, "-c", COMMAND, "fanout", log, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    agents, peak = json.loads(done.stdout)["agents"], 1024 * int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1])
    seconds, start = time.perf_counter() - start, time.perf_counter()
    with log.open("rb") as file:
        parsed = sum(len(json.loads(line)) > 0 and len(line) for line in file.readlines(size // 50))
    plain = (time.perf_counter() - start) / parsed
    log.unlink()
    assert [each["watches"][0]["watchers"] for each in agents] == [NODES] * AGENTS
    work = f"an audit log of {size / 1e9:.1f} GB, at a peak of {peak / 1e6:.0f} MB"
    record(
        Timing(work, None, seconds / size * 1e6, "MB", None),
        Timing(work, "json.loads alone", plain * 1e6, "MB", None),
    )
