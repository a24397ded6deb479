"""Each command's --json, with its exit status, what it says on standard error and the table that it writes.

`kube` has no --json.
"""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

from gangsched.cli import main
from tests.release.parts.files import seeds

JOBS = "--generate 1 --nodes 128"
RACKS = "--topology block=32,rack=8"
TEAMS = "--teams a,b --priorities 2 --quota a:gpu=400:800 --quota b:gpu=400"
FAULTS = (
    "--failure-rate 0.05 --repair-time 2h --checkpoint-interval 30m --checkpoint-cost 30 --restart-time 5m"
)
COMMANDS = {
    "demo": "demo --seed 1",
    "place/plain": "place --nodes 100 --size 8",
    "place/too-large": "place --nodes 100 --size 101",
    "place/segment": f"place --nodes 128 {RACKS} --size 24 --segment rack=4 --within block",
    "place/shared": f"place --nodes 128 {RACKS} --size 40 --request gpu=3 --near rack --policy random --seed 3",
    "place/elastic": f"place --nodes 128 {RACKS} --size 40 --min-size 4 --spread rack --policy tight",
    "place/pools": "place --cluster {seeds}/clusters/pools.toml --size 2 --selector model=h100 --toleration team",
    "place/kubectl": "place --cluster {seeds}/clusters/kubectl.json --size 1 --request gpu=1 --empty",
    "place/scontrol": "place --cluster {seeds}/clusters/scontrol.txt --size 1",
    "place/bad-level": "place --nodes 8 --size 2 --within hall",
    "simulate/plain": f"simulate {JOBS} --jobs-out out.csv --price 2.5",
    "simulate/teams": f"simulate {JOBS} {TEAMS} --order fair --grace-period 2m --backfill 4",
    "simulate/faults": f"simulate {JOBS} {FAULTS} --spares 2 --preflight-time 10m --seed 5",
    "simulate/fault-log": f"simulate {JOBS} --faults {{seeds}}/faults/events.json --fault-servers 4 --fault-unit h",
    "simulate/near": f"simulate {JOBS} {RACKS} --near rack --backfill conservative --load 1.1",
    "simulate/policy-file": f"simulate {JOBS} {RACKS} --policy {{examples}}/numpy_policy.py:fullest_rack",
    "simulate/pod-by-pod": f"simulate {JOBS} --pod-by-pod",
    "simulate/fanout": f"simulate {JOBS} {FAULTS} --fanout --fanout-burst one_by_one --fanout-encoding json",
    "simulate/services": f"simulate {JOBS} {FAULTS} --services {{seeds}}/services/short.toml",
    "simulate/swf": "simulate {seeds}/traces/log.swf --procs-per-node 4 --overrun cut",
    "simulate/sacct": "simulate {seeds}/traces/sacct.txt --nodes 2000 --column team=JobName",
    "simulate/dates": "simulate {seeds}/traces/dates.csv --nodes 4 --dayfirst --decimal comma --jobs-out out.csv",
    "simulate/on-pools": "simulate {seeds}/traces/pods.csv --cluster {seeds}/clusters/nodes.csv",
    "simulate/no-file": "simulate absent.swf",
    "compare/backfill": f"compare {JOBS} --backfill none --backfill easy --seeds 3 --workers 2 --out out.csv",
    "compare/windows": f"compare {JOBS} {TEAMS} --order fifo --order fair --windows 3 --workers 1",
    "compare/loads": f"compare {JOBS} {RACKS} {FAULTS} --load 0.5 --load 1 --policy tight --level block --workers 1",
    "compare/file": "compare {seeds}/traces/batsim.json --backfill 2 --backfill greedy --workers 1",
    "fanout/join": "fanout --nodes 500 --event join --count 3",
    "fanout/leave": "fanout --nodes 1500 --event leave --watchers 10 --encoding json",
    "fanout/unready": "fanout --nodes 7500 --event unready",
    "fanout/short": "fanout {seeds}/services/short.toml --mode endpoints",
    "fanout/services": "fanout --services {seeds}/services/short.json --nodes 300 --event leave",
    "fanout/kubectl": "fanout {seeds}/services/kubectl.json --nodes 50",
    "storm/join": "storm --nodes 500 --join 50 --over 10",
    "storm/lose": "storm --nodes 300 --servers 3 --lose 1 --mode relay --encoding json --seed 2",
    "storm/set": "storm --nodes 200 --join 100 --mode endpoints --set requests_per_second=50",
    "capacity/plain": "capacity --nodes 7500",
    "capacity/remedies": "capacity --nodes 7500 --remedy slices,alias_addresses --set etcd_quota=8e9",
    "capacity/config": "capacity --nodes 2000 --config {seeds}/capacity/teams.toml --coefficients",
    "capacity/bad-remedy": "capacity --nodes 10 --remedy hope",
}


def _run(command, **folders):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as errors:
        status = main([*(word.format(**folders) for word in shlex.split(command)), "--json"])
    seen = {
        "status": status,
        "json": json.loads(out.getvalue() or "null"),
        "stderr": errors.getvalue().splitlines(),
    }
    if (table := Path("out.csv")).exists():
        seen["table"] = table.read_text(encoding="utf-8").splitlines()
        table.unlink()
    return seen


def _backfills():
    start = f"compare {JOBS} --workers 1 --backfill none"
    return {"listed": _run(f"{start},easy"), "repeated": _run(f"{start} --backfill easy")}


def cases(setting):
    for name, command in COMMANDS.items():
        yield name, partial(_run, command, seeds=seeds(setting), examples=setting.release / "docs/examples")
    yield "compare/backfills-with-commas", _backfills
