"""Slurm's commands as they print by default, and fields that are easily misread."""

import json

import pytest

import gangsched as gs
from tests.support.samples import sample

NINE = "2024-05-06T09:00:00"


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (path := tmp_path / "output").write_text("\n".join(lines) + "\n")
        return path

    return save


def aligned(widths, *rows):
    """As sacct does it."""
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return [
        "".join(f"{c if len(c) <= w else c[: w - 1] + '+':>{w}} " for c, w in zip(row, widths, strict=True))
        for row in rows
    ]


def test_the_dashes_give_the_columns(saved):
    lines = aligned(
        [8, 8, 19, 8, 9, 6],
        ["JobID", "JobName", "Submit", "Elapsed", "Timelimit", "NNodes"],
        ["123456789", "my job", NINE, "00:01:00", "00:05:00", "3"],
        ["123456789.0", "", NINE, "00:01:00", "", "1"],
        ["7", "", NINE, "00:02:00", "00:05:00", "2"],
        ["7.extern", "", NINE, "00:02:00", "", "2"],
    )
    trace = gs.read_trace(saved(*lines, *lines[:2]))
    assert (trace.size.tolist(), trace.runtime.tolist()) == ([3, 2], [60, 120])
    with pytest.raises(ValueError, match="row 7: its cells are not under"):
        gs.read_trace(saved(*lines, lines[2].strip()[3:] + " 1234"))


def test_a_cut_id_is_a_step_only_below_its_job(saved):
    def log(*ids):
        rows = ([each, NINE, "00:01:00", "2"] for each in ids)
        return saved(*aligned([8, 19, 8, 6], ["JobID", "Submit", "Elapsed", "NNodes"], *rows))

    assert gs.read_trace(log("5000_12", "5000_12.batch", "5000_12.0")).job_id.tolist() == ["5000_12"]
    with pytest.raises(ValueError, match=r"row 4: the id 5000_13\+ is cut"):
        gs.read_trace(log("5000_12", "5000_1300"))


@pytest.mark.parametrize("limit", [30, {"set": True, "infinite": False, "number": 30}])
def test_json(saved, limit):
    job = {
        "job_id": 4.0,
        "account": "a|b",
        "allocation_nodes": 1,
        "time": {"submission": 1_700_000_000, "eligible": 0, "elapsed": 90, "limit": limit},
        "tres": {
            "allocated": [
                {"type": "cpu", "name": "", "count": 8},
                {"type": "gres", "name": "gpu", "count": 2},
            ]
        },
    }
    trace = gs.read_trace(saved(json.dumps({"meta": {}, "jobs": [job]})))
    columns = trace.job_id, trace.submit, trace.runtime, trace.estimate, trace.gpus, trace.team
    assert [column[0] for column in columns] == [4, 1_700_000_000, 90, 1800, 2, "a|b"]
    with pytest.raises(ValueError, match="sacct -a --json"):
        gs.read_trace(saved(json.dumps({"meta": {}, "jobs": [{"job_id": 4, "job_state": "RUNNING"}]})))


def test_a_real_slurm_gives_the_same_jobs_in_json_and_in_text():
    text, same = (gs.read_trace(sample(f"slurm/samples/{name}")) for name in ("sacct-X-P.txt", "sacct.json"))
    for column in ("runtime", "size", "gpus", "team"):
        assert sorted(getattr(text, column).tolist()) == sorted(getattr(same, column).tolist())


def test_a_job_arrives_when_it_is_eligible(saved):
    path = saved(
        "JobID|Submit|Eligible|Elapsed|NNodes",
        f"1|{NINE}|Unknown|01:00:00|1",
        f"2|{NINE}|2024-05-06T10:00:00|01:00:00|1",
    )
    waits = [
        gs.simulate(gs.Cluster.uniform(1), gs.read_trace(path, columns=columns)).wait.tolist()
        for columns in ({}, {"submit": "Submit"})
    ]
    assert waits == [[0, 0], [0, 3600]]


def test_requested_nodes_are_only_a_minimum(saved):
    path = saved("JobID|Submit|Elapsed|NCPUS|ReqNodes", f"1|{NINE}|01:00:00|100|1", f"2|{NINE}|01:00:00|3|3")
    assert gs.read_trace(path, procs_per_node=32).size.tolist() == [4, 3]
    assert "1 row was perhaps given too few nodes" in gs.read_trace(path).notes[0]


def test_spaces_around_cells_and_units_for_fields(saved):
    path = saved(
        "JobID| Submit| Elapsed| NNodes| Account", "1| 45000.25| 01:00:00| 2| a ", "2|45000.5|01:00:00|1|a"
    )
    trace = gs.read_trace(path, columns={"submit": "submit:d"})
    assert (trace.submit[1] - trace.submit[0], trace.team.tolist()) == (6 * 3600, ["a", "a"])


def test_the_end_time_of_squeue_is_not_a_runtime(saved):
    header, row = (
        "JOBID|SUBMIT_TIME|START_TIME|END_TIME|TIME|NODES|ST",
        f"9|{NINE}|{NINE}|2024-05-09T09:00:00|1:00:05|2|R",
    )
    assert gs.read_trace(saved(header, row)).runtime.tolist() == [3605]
    with pytest.raises(ValueError, match="no submit times"):
        gs.read_trace(saved("JOBID|TIME|NODES|ST", "9|1:00:05|2|R"))


@pytest.mark.parametrize(
    ("states", "free", "health"),
    [
        ("idle idle~ idle# plnd pow_up", 1, "ready"),
        ("alloc allocated+ alloc# mix mixed- comp", 0, "ready"),
        ("drain drng resv maint idle$ pow_dn npc boot strange", 0, "cordoned"),
        ("down idle* fail failg futr unk inval", 0, "failed"),
    ],
)
def test_the_states_of_sinfo(saved, states, free, health):
    for state in states.split():
        cluster = gs.read_cluster(saved("PARTITION NODES STATE NODELIST", f"main* 1 {state} a1"))
        assert (len(cluster.free), len(cluster.health[health])) == (free, 1), state


def test_the_long_form_of_sinfo(saved):
    lines = [
        "Mon May  6 09:00:00 2024",
        "\x1b[1mNODELIST\x1b[0m NODES PARTITION STATE CPUS MEMORY REASON",
        "a[1-2] 2 main* idle 64+ 1000 none",
        "a1 1 debug idle 64 1000 none",
        "a3 1 main* drained 64 1000 a bad cable",
    ]
    cluster = gs.read_cluster(saved(*lines))
    assert (len(cluster), cluster.node("a1").resources) == (3, {"cpu": 64, "memory": 1000 << 20})
    assert [cluster.explain(gs.Gang(3, selector=f"partition/{each}")).fit for each in ("main", "debug")] == [
        2,
        1,
    ]
    with pytest.raises(ValueError, match="two nodes are named 'a3'"):
        gs.read_cluster(saved(*lines, lines[-1]))


def test_the_topology_field_of_a_node(saved):
    lines = (f"NodeName=a{i} CPUTot=4 State=IDLE Topology=ib:s{i // 4}:l{i // 2},nvl:b{i}" for i in range(8))
    cluster = gs.read_cluster(saved(*lines))
    assert cluster.topology == ("ib-tier2", "ib")
    assert cluster.node("a5").labels == {"ib-tier2": "s1", "ib": "l2", "nvl": "b5"}


def test_aggregated_blocks(saved):
    blocks = (f"BlockName=b{i} BlockIndex={i} Nodes=a[{3 * i}-{3 * i + 2}] BlockSize=3" for i in range(3))
    cluster = gs.read_cluster(saved(*blocks, "AggregatedBlock=b[0-1] BlockIndex=3 Nodes=a[0-5] BlockSize=6"))
    assert cluster.topology == ("block6", "block")
    assert [cluster.explain(gs.Gang(9, within=level)).fit for level in cluster.topology] == [6, 3]


def test_a_ring_is_refused_by_name(saved):
    with pytest.raises(ValueError, match="ring"):
        gs.read_cluster(saved("RingName=r Nodes=a[1-4]"))
