"""One backfill cycle of a real slurmctld, on nodes that do not exist.

`plan` runs this file in namespaces of its own, which takes root. Slurm then has only loopback, nothing outside can
connect to it, and it ends when this program does. Its nodes are cloud nodes that never finish powering up, so a job
holds them with no slurmd.
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

PROGRAMS = "slurmctld", "sbatch", "scontrol", "sdiag", "squeue", "unshare", "ip", "ss"
NAMESPACES = "unshare", "--net", "--uts", "--pid", "--kill-child", "--mount-proc"
PATIENCE_SECONDS = 900
CLIENT = """
ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MessageTimeout=100
SelectType=select/cons_tres
"""
# No limit on the depth of a cycle. It plans around the running jobs, and only it starts jobs.
BACKFILL = (
    "bf_max_job_test=1000000,bf_window=43200,bf_max_time=3600,bf_running_job_reserve,bf_continue,bf_interval=2,"
    "bf_yield_interval=10000000,bf_yield_sleep=1000,defer,sched_interval=-1"
)


class Plan(NamedTuple):
    seconds: float  # The processor time of the backfill thread.
    starts: list[float]  # Of the waiting jobs, from when the running ones started.


def plan(folder: Path, nodes: int, tree: dict[str, int] | None, running: Any, waiting: Any) -> Plan:
    """A job is a number of nodes and a limit in seconds. `tree` has the nodes of a block and of a rack."""
    (folder / "slurm.conf").write_text(CLIENT)  # Each command would take long to read the nodes.
    (folder / "server.conf").write_text(CLIENT + settings(folder, nodes, bool(tree)))
    if tree:
        (folder / "topology.conf").write_text(switches(nodes, **tree))
    done = subprocess.run(
        [*NAMESPACES, sys.executable, "-I", __file__],
        input=json.dumps([running, waiting]),
        env={"PATH": os.environ["PATH"], "SLURM_CONF": str(folder / "slurm.conf"), "SLURM_TIME_FORMAT": "%s"},
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return Plan(*json.loads(done.stdout))


def settings(folder: Path, nodes: int, tree: bool) -> str:
    names = f"n[0-{nodes - 1}]"
    return f"""
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
MailProg=/bin/true
SlurmdTimeout=0
SuspendProgram=/bin/true
SuspendTime=86400
ResumeProgram=/bin/true
ResumeTimeout=36000
ResumeRate=0
SchedulerType=sched/backfill
SchedulerParameters={BACKFILL}
TopologyPlugin=topology/{"tree" if tree else "none"}
NodeName={names} NodeAddr={",".join(["127.0.0.1"] * nodes)} CPUs=8 State=CLOUD
PartitionName=all Nodes={names} Default=YES OverSubscribe=EXCLUSIVE State=DOWN
"""


def switches(nodes: int, block: int, rack: int) -> str:
    """The sizes must divide each other."""
    racks = block // rack
    lines = [f"r{k} Nodes=n[{k * rack}-{(k + 1) * rack - 1}]" for k in range(nodes // rack)]
    lines += [f"b{k} Switches=r[{k * racks}-{(k + 1) * racks - 1}]" for k in range(nodes // block)]
    lines += [f"top Switches=b[0-{nodes // block - 1}]"]
    return "".join(f"SwitchName={line}\n" for line in lines)


def call(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def wait_until(condition: Callable[[], object], slurmctld: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert slurmctld.poll() is None, "slurmctld has ended"
        assert time.monotonic() < deadline, "slurmctld took too long"
        time.sleep(0.5)


def submit(jobs: list[list[int]]) -> None:
    """While the partition is down, so that no cycle sees only some of them."""
    call("scontrol", "update", "PartitionName=all", "State=DOWN")
    for nodes, limit in jobs:
        call("sbatch", f"--nodes={nodes}", f"--time={limit // 60}", "--output=/dev/null", "--wrap=true")


def starts(states: str) -> list[int]:
    return list(
        map(int, call("squeue", "--noheader", f"--states={states}", "--sort=i", "--format=%S").split())
    )


def backfill_figure(name: str) -> int:
    found = re.search(rf"Backfilling stats.*?{re.escape(name)}: (\d+)", call("sdiag"), re.S)
    assert found, name
    return int(found[1])


def backfill_seconds(pid: int) -> float:
    (thread,) = (each for each in Path(f"/proc/{pid}/task").iterdir() if thread_name(each) == "bckfl")
    user, system = (thread / "stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def thread_name(thread: Path) -> str | None:
    try:
        return (thread / "comm").read_text().strip()
    except (FileNotFoundError, ProcessLookupError):  # Each request has a thread, which soon ends.
        return None


def main(running: list[list[int]], waiting: list[list[int]]) -> Plan:
    socket.sethostname("localhost")
    call("ip", "link", "set", "lo", "up")
    # Slurm resolves with AI_ADDRCONFIG, which needs an address other than 127.0.0.1.
    call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    slurmctld = subprocess.Popen(["slurmctld", "-D", "-f", Path("server.conf").resolve()], stdout=sys.stderr)
    wait_until(lambda: call("ss", "--no-header", "--listening", "--tcp"), slurmctld)

    submit(running)
    call("scontrol", "update", "PartitionName=all", "State=UP")
    wait_until(lambda: len(starts("configuring,running")) == len(running), slurmctld)
    began = min(starts("configuring,running"))

    submit(waiting)
    call("sdiag", "--reset")
    before = backfill_seconds(slurmctld.pid)
    call("scontrol", "update", "PartitionName=all", "State=UP")
    wait_until(lambda: backfill_figure("Total cycles"), slurmctld)
    seconds = backfill_seconds(slurmctld.pid) - before
    assert backfill_figure("Total cycles") == 1
    return Plan(seconds, [start - began for start in starts("pending")])


if __name__ == "__main__":
    print(json.dumps(main(*json.load(sys.stdin))))
