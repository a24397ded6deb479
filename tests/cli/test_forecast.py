"""`gangsched forecast`."""

import json

import pytest

from gangsched.cli import main
from tests.fuzz.harnesses import SEEDS

CONF, QUEUES = SEEDS / "sites" / "slurm.conf", SEEDS / "queues"


def forecast(capsys, *arguments):
    assert main(["forecast", *map(str, arguments), "--json"]) == 0
    return {job["job"]: job for job in json.loads(capsys.readouterr().out)["jobs"]}


def waits(capsys, *arguments):
    return {name: job["wait"] for name, job in forecast(capsys, *arguments).items()}


def test_each_waiting_job_gets_a_start_and_a_cause(capsys):
    jobs = forecast(capsys, QUEUES / "squeue-l.txt", CONF)
    assert {name: (job["start"], job["waits_for"]) for name, job in jobs.items()} == {
        "3_[0-3%1]": ("2024-01-31T08:00:00", "can start now"),
        "2": ("2024-01-31T09:00:00", "waits for room"),
        "4": (None, "is held (JobHeldUser)"),
        "5": ("2024-01-31T11:00:00", "waits behind job 2"),
    }


def test_shared_nodes_and_dependencies_count(capsys):
    assert waits(capsys, QUEUES / "scontrol.txt", "--site", CONF) == {"2": 3600, "3": 3 * 3600}
    assert waits(capsys, QUEUES / "squeue.json", CONF) == {"2": 3600}


def test_a_new_job_comes_last_and_keeps_clear_of_a_maintenance(capsys):
    files = QUEUES / "squeue-l.txt", CONF
    assert waits(capsys, *files, "--size", 1, "--time", "60") == {"new": 0}
    assert waits(capsys, *files, "--size", 1, "--time", "61") == {"new": 3 * 3600}
    new = "--size", 2, "--time", "1h", "--partition", "gpu"
    assert waits(capsys, *files, *new) == {"new": 4 * 3600}  # After the array's four tasks, one at a time.
    assert waits(capsys, *files, *new, "--reserve", "nodes=all,start=270m,duration=1h") == {"new": 5.5 * 3600}
    assert waits(capsys, *files, "--size", 3, "--time", "1h") == {"new": None}


# A real Slurm 22.05 had these jobs on 64 nodes, and expected these starts in seconds, which it rounds to minutes.
RUNNING = [("n[40-55]", 16, "2-0"), ("n[32-39,56-57,60-61]", 12, "UNLIMITED"), ("n[20-27]", 8, "12:00:00")]
RUNNING += [("n[28-31]", 4, "90"), ("n[0-1]", 2, "240"), ("n2", 1, "30")]
EXPECTED = [(32, 42968), (32, 64566), (48, 172568), (24, 14168), (24, 86166), (40, 194166), (32, 107766)]


def test_the_starts_are_those_that_a_real_slurm_expected(capsys, tmp_path):
    rows = [f"R|3:52|{limit}|{size}|{nodes}" for nodes, size, limit in RUNNING]
    rows += [f"PD|0:00|6:00:00|{size}|" for size, _ in EXPECTED]
    queue, nodes = tmp_path / "queue", tmp_path / "nodes"
    queue.write_text(
        "JOBID|ST|TIME|TIME_LIMIT|NODES|NODELIST\n" + "".join(f"{i}|{row}\n" for i, row in enumerate(rows))
    )
    nodes.write_text("NODES STATE NODELIST\n62 idle n[0-61]\n2 down n[62-63]\n")
    reserved = "--reserve", "nodes=n[58-59],start=0,duration=7d"
    assert list(waits(capsys, queue, nodes, *reserved).values()) == pytest.approx(
        [s for _, s in EXPECTED], abs=2
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n",
            "no time limits: save the output of `scontrol",
        ),
        ("JOBID|ST|TIME_LIMIT|NODES\n1|R|10|1\n", "row 2: nothing says how long this job has run"),
        ("JOBID|ST|TIME_LIMIT|NODES|PARTITION\n1|PD|10|1|old\n", "row 2: unknown partition 'old'"),
        ("JOBID|ST|TIME_LIMIT|NODES\n1_[1-5,7|PD|10|1\n", "row 2: the id '1_[1-5,7' is cut short"),
        (
            "JOBID|ST|TIME_LIMIT|NODES|DEPENDENCY\n1|PD|9|1|afterok:2\n2|PD|9|1|afterany:1\n",
            "cycle: job 1 after 2",
        ),
        ("JOBID|ST|TIME_LIMIT|NODES\n1|PD|10|1\n1|PD|10|2\n", "row 3: job 1 is listed twice, first in"),
        ("ClusterName=x\n", "no file has the queue"),
    ],
)
def test_what_is_lacking_is_named(capsys, tmp_path, text, cause):
    (tmp_path / "queue").write_text(text)
    assert main(["forecast", str(tmp_path / "queue"), str(CONF)]) == 2
    assert cause in capsys.readouterr().err


def test_a_throttle_above_the_size_of_its_array_holds_nothing_back(capsys, tmp_path):
    (tmp_path / "queue").write_text("JOBID|ST|TIME_LIMIT|NODES\n3_[0-1%21474836471]|PD|10|1\n4|PD|10|2\n")
    assert list(waits(capsys, tmp_path / "queue", CONF).values()) == [0, 600]
