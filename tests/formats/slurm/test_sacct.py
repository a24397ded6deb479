import itertools

import numpy as np
import pytest

import gangsched as gs
from tests.support.samples import sample

T = "2024-03-01T00:"
JOB = {
    "JobID": "7_1",
    "Submit": f"{T}00:00",
    "Elapsed": "1-02:03:04",
    "NNodes": "1.50K",
    "Timelimit": "2-00:00:00",
    "Account": "vision",
    "State": "COMPLETED",
}


def read(tmp_path, *jobs, fields=None, separator="|", end="", **options):
    rows = [JOB | job for job in jobs]
    fields = fields or list(dict.fromkeys(itertools.chain(*rows)))
    lines = [fields, *([row.get(field, "") for field in fields] for row in rows)]
    (tmp_path / "log").write_text("".join(separator.join(line) + end + "\n" for line in lines))
    return gs.read_trace(tmp_path / "log", **options)


@pytest.mark.parametrize("end", ["", "|"])
@pytest.mark.parametrize("text", ["plain", "a|b", "|1||", '"x', "one\ntwo | wc"])
def test_any_order_of_fields_and_any_text(tmp_path, end, text):
    job = {"JobName": text, "SubmitLine": f"sbatch --wrap={text}", "Constraints": "a100|h100"}
    fields = [
        "JobID",
        "JobName",
        "Submit",
        "Account",
        "Elapsed",
        "Constraints",
        "NNodes",
        "Timelimit",
        "SubmitLine",
    ]
    for turn in [0, 2, 3, 4, 6, 7] + [1, 5, 8] * ("\n" not in text):
        trace = read(tmp_path, job, job | {"JobID": "7_2"}, fields=fields[turn:] + fields[:turn], end=end)
        assert trace.job_id.tolist() == ["7_1", "7_2"]
        assert (trace.runtime[1], trace.size[1], trace.estimate[1]) == (93784, 1536, 172800)
        assert trace.team.tolist() == ["vision"] * 2


@pytest.mark.parametrize("separator", [",", ";", "\t", "^|^"])
def test_other_delimiters(tmp_path, separator):
    trace = read(tmp_path, {}, {"JobID": "7_1.batch"}, separator=separator)
    assert trace.size.tolist() == [1536]


def test_every_row_is_accounted_for(tmp_path):
    trace = read(
        tmp_path,
        {"State": "REQUEUED", "Timelimit": "UNLIMITED"},
        {"JobID": "7_1.0"},
        {"Submit": f"{T}10:00", "Elapsed": "05:30", "Timelimit": "Partition_Limit"},
        {"Submit": f"{T}10:00", "Elapsed": "05:30", "Timelimit": "Partition_Limit"},
        {"JobID": "7_[2-9%2]", "State": "PENDING", "Elapsed": "00:00:00"},
        {"JobID": "8", "State": "CANCELLED by 5", "Elapsed": "00:00:00"},
        {"JobID": "9", "State": "RUNNING", "Elapsed": "00:00:09"},
    )
    assert trace.job_id.tolist() == ["7_1", "7_1#2", "9"]
    assert trace.runtime.tolist() == [93784, 330, 9]
    assert trace.submit[1] - trace.submit[0] == 600
    np.testing.assert_equal(trace.estimate, [np.nan, np.nan, 172800])
    for word in ("step", "repeats", "pending", "cancelled", "running", "requeue"):
        assert sum(word in note and note.startswith("1 row") for note in trace.notes) == 1, word


def test_raw_fields_and_start_and_end(tmp_path):
    job = {"Start": f"{T}01:00", "End": f"{T}03:00", "TimelimitRaw": "5", "NCPUS": "9", "User": "u"}
    fields = ["Submit", "Account", *job]
    trace = read(
        tmp_path, job, job | {"Start": "None"}, fields=fields, procs_per_node=4, columns={"team": "user"}
    )
    assert (*trace.runtime, *trace.estimate, *trace.size, *trace.team) == (120, 300, 3, "u")


@pytest.mark.parametrize(
    "tres",
    ["gres/gpu=4", "gres/gpu:a100=4,gres/gpu=4,gres/gpumem=80G", "gres/gpu:a=1,gres/gpu:b=3,gres/gpuutil=9"],
)
def test_gpus_are_counted_once(tmp_path, tres):
    jobs = [{"JobID": str(i), "AllocTRES": f"cpu=8,{tres},node=1"} for i in range(4)]
    trace = read(tmp_path, *jobs, fields=["JobID", "Submit", "Elapsed", "AllocTRES"])
    result = gs.simulate(gs.Cluster.uniform(1, {"gpu": 8}), trace)
    assert result.wait.tolist() == [0, 0, 93784, 93784]


def test_a_plain_table_is_not_taken_for_sacct(tmp_path):
    (tmp_path / "log").write_text("jobid,submit,runtime,nodes,ncpus,user,state\n1,0,5,2,8,u,done\n")
    assert gs.read_trace(tmp_path / "log").runtime.tolist() == [5]


def test_text_with_two_readings_is_noted(tmp_path):
    trace = read(
        tmp_path, {"JobName": "a|b"}, fields=["Submit", "Elapsed", "NNodes", "JobName", "Account", "Comment"]
    )
    assert any("--delimiter" in note for note in trace.notes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n1|a|b|c|1|FAILED|0:0", "has no Submit"),
        (f"1|{T}00:00|00:01:00|2", "no header"),
        (f"Submit|Elapsed|NNodes\n{T}00:00|00:01:00|x", "row 2: .*NNodes.*'x'"),
        (f"Submit|Elapsed|NNodes\n{T}00:00|soon|1", "row 2: .*Elapsed.*'soon'"),
        (f"JobName|Submit|Elapsed|NNodes\na|{T}00:00|00:0\nb|{T}00:00|00:01|1", "row 2: .*cut off"),
    ],
)
def test_bad_input_is_named(tmp_path, text, cause):
    (tmp_path / "log").write_text(text)
    with pytest.raises(ValueError, match=cause):
        gs.read_trace(tmp_path / "log")


@pytest.mark.parametrize(("name", "first"), [("headerless", 912426), ("small", 84805), ("steps", 56)])
def test_samples_replay(name, first):
    path = sample(f"data/traces/sacct-{name}.log")
    trace = gs.read_trace(path)
    dropped = sum(int(note.split()[0].replace(",", "")) for note in trace.notes if "dropped" in note)
    assert len(trace) + dropped == len(path.read_text().splitlines()) - (name != "headerless")
    assert trace.runtime[0] == first
    assert not np.isnan(gs.simulate(gs.Cluster.uniform(64, {"gpu": 8}), trace).start).any()
