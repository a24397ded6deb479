import gzip

import numpy as np
import pytest

import gangsched as gs
from gangsched.formats.text import _text
from tests.support.samples import sample
from tests.support.swf import row, write


@pytest.fixture(params=[50, _text.BLOCK_LENGTH], ids=["many blocks", "one block"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK_LENGTH", request.param)
    return lambda *lines, **options: gs.read_trace(write(tmp_path, *lines), **options)


def test_fields_become_columns(read):
    trace = read(
        "; MaxProcs: 64",
        "",
        row(7, 30, 2.5, 4, 1, allocated=8) + " ; a remark",
        "  ; MaxProcs: 5",
        " \t",
        row(9, 10, 6, -1, -1, allocated=2).replace(" ", "\t"),
    )
    assert (trace.job_id.tolist(), trace.submit.tolist()) == ([7, 9], [30, 10])
    assert (trace.runtime.tolist(), trace.size.tolist(), trace.nodes) == ([2.5, 6], [4, 2], 64)
    np.testing.assert_array_equal(trace.estimate, [1, np.nan])
    assert trace.notes == ("1 row was sized by allocated processors: none were requested.",)


def test_each_dropped_row_is_counted_once(read):
    trace = read(
        "; MaxRecords: 12",
        row(1),
        row(1, status=2),
        row(1, status=3),
        row(2, runtime=0),
        row(3, runtime=-1, requested=-1),
        row(4, requested=0),
        row(5, submit=-1),
        row(6, status=4),
    )
    assert trace.job_id.tolist() == [1, 6]
    assert trace.notes == (
        "2 rows were dropped: part of a job that another row sums up.",
        "2 rows were dropped: no runtime.",
        "1 row was dropped: no size.",
        "1 row was dropped: no submit time.",
        "The header counts 12 rows, but the file has 8: it was filtered or cut off.",
    )


@pytest.mark.parametrize(
    ("header", "procs_per_node", "nodes", "note"),
    [
        ([], 1, None, ""),
        (["; MaxNodes: 16"], 1, 16, ""),
        ([";maxprocs:4,392 (two partitions)"], 1, 4392, ""),
        (["; MaxProcs: -1", "; MaxNodes: 16"], 1, 16, ""),
        (["; MaxNodes: 16", "; MaxProcs: 64"], 4, 16, ""),
        (
            ["; MaxNodes: 16", "; MaxProcs: 64"],
            1,
            64,
            "16 nodes, but its 64 processors make 64 at 1 per node",
        ),
        (["; MaxProcs: 10"], 4, 3, "10 processors were rounded up to 3 nodes"),
    ],
)
def test_the_header_gives_the_cluster(read, header, procs_per_node, nodes, note):
    trace = read(*header, row(requested=4), procs_per_node=procs_per_node)
    assert trace.nodes == nodes
    assert [note in each for each in trace.notes] == [True] * bool(note)


def test_sizes_round_up_to_whole_nodes(read):
    trace = read(*(row(requested=n) for n in (1, 8, 9)), procs_per_node=8)
    assert trace.size.tolist() == [1, 1, 2]
    assert trace.notes == ("2 rows were rounded up to whole nodes: a node has 8 processors.",)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "there are no jobs"),
        (["; MaxProcs: 4"], "there are no jobs"),
        (["some words"], "row 1: not an SWF trace.* 'some words'"),
        (["", '{"jobs": []}'], "not a Batsim workload"),
        (["1;2;3"], "row 1: not an SWF trace"),
        (["1 2 3", "4 5 6"], "row 1: .* has 3: the file is cut off, or is not SWF"),
        ([";", row(), "", row()[:11]], "row 4: .* has 5: the file is cut off"),
        ([row(), row()[:-1]], "row 2: .* cut off"),
        ([row(), row() + " 5"], "row 2: .* has 19"),
        ([row(), row(runtime="1,5")], "row 2: field 4 must be a number, not '1,5'"),
        ([row(), ";", row(submit="nan")], r"row 3: field 2 \(submit time\) .* not nan"),
        ([row(runtime="1e999")], r"row 1: field 4 \(runtime\) .* not 1e999"),
        ([row(requested=1.5)], "row 1: field 8 .* whole number .* not 1.5"),
        ([row(job=2**53 + 1)], "row 1: field 1 .* not 9007199254740993"),
        ([row(runtime=-1)], "no job is left to replay. 1 row was dropped: no runtime"),
        (["; MaxProcs: 99999999999", row()], "99,999,999,999 processors are over the limit"),
    ],
)
def test_errors_name_the_file_the_row_and_the_cause(read, lines, message):
    with pytest.raises(ValueError, match=rf"log\.swf[,:] .*{message}"):
        read(*lines)


def test_a_cut_anywhere_inside_a_row_is_noticed(tmp_path):
    path = tmp_path / "cut"
    for length in range(1, len(row())):
        path.write_text(f"{row()}\n{row()[:length]}")
        with pytest.raises(ValueError, match=r"row 2: .*cut off"):
            gs.read_trace(path)


def test_gzip_is_told_from_the_content(tmp_path):
    (tmp_path / "packed.txt").write_bytes(gzip.compress(row(5).encode()))
    (tmp_path / "plain.gz").write_text(row(5))
    assert [gs.read_trace(path).job_id.tolist() for path in tmp_path.iterdir()] == [[5], [5]]


def test_bad_arguments(tmp_path):
    with pytest.raises(TypeError, match="source must be a path or a table with named columns, not 0"):
        gs.read_trace(0)
    with pytest.raises(FileNotFoundError, match="absent"):
        gs.read_trace(tmp_path / "absent")
    with pytest.raises(ValueError, match="procs_per_node must be at least 1, not 0"):
        gs.read_trace(write(tmp_path, row()), procs_per_node=0)


@pytest.mark.parametrize(
    ("name", "jobs", "nodes", "has_estimates"),
    [
        ("KTH-SP2.swf", 28_481, 100, True),
        ("CEA-Curie-sample.swf", 29_998, 93_312, True),
        ("theta-15k.swf", 15_000, 4392, True),
        ("NASA-iPSC-1993-3.1-cln.swf.gz", 18_066, 128, False),
        ("lublin_256.swf", 10_000, 256, False),
    ],
)
def test_public_traces_load(name, jobs, nodes, has_estimates):
    trace = gs.read_trace(sample(f"data/traces/{name}"))
    assert (len(trace), trace.nodes, np.isfinite(trace.estimate).any()) == (jobs, nodes, has_estimates)


def test_the_group_is_the_team(tmp_path):
    rows = [row(job, group=group) for job, group in enumerate([7, -1, 0, "nan", "12.0"])]
    assert gs.read_trace(write(tmp_path, *rows)).team.tolist() == ["7", "", "0", "", "12"]
    assert gs.read_trace(write(tmp_path, row())).team is None
