import csv
import gzip
import io
import itertools
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gangsched as gs
from gangsched.formats.text import _text
from tests.support.samples import sample

CLEAN = "job_id,submit,runtime,nodes,estimate,team,priority\n1,0,1500.5,2,3600,Zoë,1\n2,30,60,1,,007,0\n"
NOON = datetime(2024, 1, 31, 12, 5, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "jobs"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gs.read_trace(path, **options)

    return run


def assert_clean(trace):
    assert trace.job_id.tolist() == [1, 2]
    assert (trace.submit.tolist(), trace.runtime.tolist()) == ([0, 30], [1500.5, 60])
    assert (trace.size.tolist(), trace.priority.tolist()) == ([2, 1], [1, 0])
    assert trace.team.tolist() == ["Zoë", "007"]
    np.testing.assert_equal(trace.estimate, [3600, np.nan])
    assert (trace.gpus, trace.gang, trace.notes) == (None, None, ())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ", ").replace("Zoë", '"Zoë"'),
        CLEAN.replace(",", ", ").replace("007", '"007"'),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1500.5", "1.500,5").replace("3600", "3.600"),
        CLEAN.replace("1500.5", '"1,500.5"').replace("3600", '"3,600"'),
        CLEAN.replace(",,", ",NA,").replace(",", "   "),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        gzip.compress(CLEAN.encode()),
        "Jobs, by team\n2024 1 2 export\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# " + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n", "\n\n,,,,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("job_id,submit,runtime,nodes", " Job ID ,submitTime, Run Time (s),# Nodes"),
    ],
)
def test_however_it_was_saved(read, content):
    assert_clean(read(content))


def test_tables_in_memory_and_parquet(tmp_path):
    pandas, parquet = pytest.importorskip("pandas"), pytest.importorskip("pyarrow.parquet")
    frame = pandas.read_csv(io.StringIO(CLEAN), dtype={"team": str})
    frame.to_parquet(path := tmp_path / "jobs")
    others = frame.set_index("job_id"), frame.convert_dtypes(), frame.to_records(), frame.to_dict("records")
    for source in (frame, *others, frame.to_dict("list"), path, parquet.read_table(path)):
        assert_clean(gs.read_trace(source))
    submit = pandas.to_datetime(["2024-01-31 13:05+01:00", None])
    timed = pandas.DataFrame({"submit": submit, "runtime": [timedelta(hours=25)] * 2, "gpus": 1})
    timed.to_parquet(path)
    for trace in map(gs.read_trace, (timed, path)):
        assert (trace.submit.tolist(), trace.runtime.tolist()) == ([NOON], [90000])
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="Parquet data is cut off"):
        gs.read_trace(path)


@pytest.mark.parametrize(
    "date",
    [
        *("2024-01-31 12:05:00", "2024-01-31T12:05:00.000Z", "2024-01-31T17:35:00+05:30", "2024/1/31 12:05"),
        *(
            "31/01/2024 12:05",
            "1/31/24 12:05 PM",
            "31.01.2024 12:05:00",
            "31-Jan-2024 12:05",
            "20240131120500",
        ),
        *(
            "January 31, 2024 at 12:05\u202fpm",
            "Wed Jan 31 12:05:00 UTC 2024",
            "Wed, 31 Jan 2024 07:05:00 -0500",
        ),
        *("31/Jan/2024:13:05:00 +0100", "2024-01-31_12.05.00", "31. 1. 2024 13.05 CET", "31JAN24:12:05:00"),
        *(
            "2024-01-31 15:05 UTC+3",
            "Jan 31st, 2024 7:05 a.m. EST",
            "2024-01-31 12:05:00.000000000 +0000 UTC",
        ),
        *("20240131T120500Z", f"{NOON:.0f}", f"{NOON:.0f}000", f"{NOON:.0f}000000000"),
    ],
)
def test_dates(read, date):
    assert read(f'submit,runtime,nodes\n"{date}",1,1').submit.tolist() == [NOON]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.datetimes(datetime(1970, 1, 1)), st.floats(1e-3, 1e9)), min_size=1))
def test_dates_and_numbers_agree_with_python(jobs):
    dates = [date.replace(microsecond=0, tzinfo=UTC) for date, _ in jobs]
    runtimes = [f"{runtime:.5f}" for _, runtime in jobs]
    trace = gs.read_trace({"submit": dates, "runtime": runtimes, "nodes": [1] * len(jobs)})
    assert trace.submit.tolist() == [date.timestamp() for date in dates]
    assert trace.runtime.tolist() == list(map(float, runtimes))


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[
            ("runtime", c)
            for c in ("25:30:00", "1-01:30:00", "1-01:30", "1 day, 1:30:00", "1d1h30m", "P1DT1H30M")
        ],
        *[
            ("runtime", "25.5 hours"),
            ("runtime", "9.18E+04"),
            ("Duration (min)", "1530"),
            ("elapsed_ms", "91800000"),
        ],
        *[("Runtime [h]", "25:30"), ("run time in hours", "25.5"), ("walltime", "91800"), ("End", "91800")],
    ],
)
def test_durations_and_units(read, header, cell):
    assert read(f'submit,{header},nodes\n0,"{cell}",1').runtime.tolist() == [91800]


def test_what_is_ambiguous_names_its_option(read):
    dated = "submit,runtime,nodes\n01/02/1970,1,1\n"
    with pytest.raises(ValueError, match=r"row 2: .*'01/02/1970' is ambiguous.*--dayfirst"):
        read(dated)
    assert [read(dated, dayfirst=first).submit[0] / 86400 for first in (True, False)] == [31, 1]
    assert read(dated + "13/02/1970,1,1").submit[0] == 31 * 86400
    grouped = "submit;runtime;nodes\n0;1.500;1\n"
    with pytest.raises(ValueError, match=r"row 2: .*'1.500'.*--decimal"):
        read(grouped)
    assert [read(grouped, decimal=mark).runtime[0] for mark in ".,"] == [1.5, 1500]


def test_every_dropped_or_changed_row_is_counted(read):
    header = "submit,start,end,gpus,dependency\n"
    trace = read(
        f"{header}0,5,9,0.5,\n,5,9,1,\n0,,9,1,\n{header}0,5,4,1,\n0,5,9,0,\n1,2,8,3,\nTotal,,,7,\n(6 rows)"
    )
    assert (trace.runtime.tolist(), trace.gpus.tolist(), trace.job_id.tolist()) == ([4, 6], [1, 3], [0, 5])
    reasons = ["a repeat of the header", "a total", "a remark", "no submit time", "the job never started"]
    assert trace.notes == (
        *(f"1 row was dropped: {reason}." for reason in [*reasons, "no runtime", "no size"]),
        "1 row was rounded up to whole GPUs: a share of one GPU is not modelled.",
        "These columns are not modelled: dependency.",
    )


def test_named_columns_win(read):
    content = "In,Took,Cards,nodes,team\n5,2,3,9,a\n"
    trace = read(content, columns={"submit": "in", "runtime": "Took:min", "gpus": "Cards", "team": ""})
    assert (trace.submit[0], trace.runtime[0], trace.gpus[0], trace.team) == (5, 120, 3, None)
    with pytest.raises(ValueError, match="no column 'Tok' for runtime; the columns are 'In', 'Took'"):
        read(content, columns={"runtime": "Tok"})
    with pytest.raises(ValueError, match="a field in columns must be one of"):
        read(content, columns={"colour": "In"})


def test_processors_become_nodes(read):
    assert read("arrival,duration,cores\n0,1,33\n", procs_per_node=32).size.tolist() == [2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3", "no header with known column names.*--column"),
        ("submit,nodes\n1,2", "no column gives the runtime.*--column runtime="),
        ("submit,runtime,nodes\n", "there are no jobs"),
        ("submit,runtime,nodes,Nodes\n1,1,1,2", "two columns are called 'Nodes'"),
        ("submit,runtime,nodes\n1,1,1\n\n1,soon,1", "row 4: 'runtime' must be a duration.*'soon'"),
        ("submit,runtime,nodes\n1,1,1.5", "row 2: 'nodes' must be a whole number"),
        ("submit,runtime,nodes\n43007.33231,1,1", "day numbers.*--column submit=submit:d"),
        ("submit,runtime,nodes\n1e99,1,1", "row 2: 'submit' must be at most"),
        ("submit,runtime,nodes\n2023-02-29,1,1", "row 2: 'submit' must be a date that exists"),
        ("submit,runtime,nodes\n2023-02-29 10:00:00,1,1", "row 2: 'submit' must be a date that exists"),
        ("submit,runtime,nodes\n01 02 2024,1,1", "row 2: the date '01 02 2024' is ambiguous"),
        *(
            (f"submit,runtime,nodes\n{cell},1,1", "row 2: 'submit' must be a number or a date")
            for cell in ("Jan 2024", "240131 12:05", "1-2-3", "2024-01-31 12:05 XYZ", "0x10")
        ),
        ('submit,runtime,nodes,team\n1,1,1,"a\n\nb"\n\n1,1,1\n1,soon,1,c', "row 7: 'runtime' must be"),
        pytest.param(
            'submit,runtime,nodes,team\n1,1,1,"a\n' + "1,1,1,b\n" * 20_000, "row 2: a cell is over", id="open"
        ),
        ("submit,runtime,nodes\n13/01/2023,1,1\n01/13/2023,1,1", "row 2: the day comes first.*row 3"),
        ("submit,runtime,nodes\n1,1,5,1", "row 2: the header has 3 cells, but this row has 4"),
        ("submit,runtime,nodes\n1,1,1\n1,1", "row 3: .*cut off"),
        ('submit,runtime,nodes,team\n1,1,1,"a\n1,1,1,b\n', "row 2: a quote is never closed"),
        pytest.param("submit,runtime,nodes" + ",x" * 10_000, "limit of 10,000 columns", id="wide"),
    ],
)
def test_bad_tables(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("length", [16, 61, 500])
def test_blocks_may_end_anywhere(read, monkeypatch, length):
    monkeypatch.setattr(_text, "BLOCK_LENGTH", length)
    teams = ["a", 'b\n\n"c",', "d,e"]
    rows = [(i, i + 1 + 0.5 * (i > 400), 1, teams[i % 3] if i % 50 < 9 else "a") for i in range(500)]
    csv.writer(text := io.StringIO()).writerows([("submit", "runtime", "nodes", "team"), *rows])
    trace = read(text.getvalue())
    assert list(zip(trace.submit, trace.runtime, trace.size, trace.team, strict=True)) == rows


def test_rows_of_other_widths_keep_their_order(read):
    trace = read('submit,runtime,nodes,team\n1,1,1,a,,\n2,1,1\n# why\n3,1,1,"b\nc",""\n4,1,1,5" disk\n')
    assert (trace.submit.tolist(), trace.team.tolist()) == ([1, 2, 3, 4], ["a", "", "b\nc", '5" disk'])
    assert trace.notes == (
        "1 row was dropped: a comment.",
        "1 row was filled with empty cells: fewer cells than the header.",
    )


def test_ids_keep_their_spelling_and_sum_may_be_one(read):
    for odd in ("007", "0x1F", "sum", "2024-01-31 12:05:00"):
        ids = ["1", odd, *map(str, range(2, 200))]
        assert read("id,submit,runtime,nodes\n" + "".join(f"{i},0,1,1\n" for i in ids)).job_id.tolist() == ids


def test_a_column_may_change_its_date_format(read):
    dates = ["2024-01-31 12:05:00", "2024-01-31T13:05:00+01:00", "31 Jan 2024 12:05"]
    for mixed in itertools.permutations(dates, 2):
        assert (
            read("submit,runtime,nodes\n" + "".join(f"{d},1,1\n" for d in mixed)).submit.tolist()
            == [NOON] * 2
        )


def test_a_table_is_read_without_importing_pandas(tmp_path):
    (path := tmp_path / "jobs").write_text(CLEAN + "\nTotal,,,3\n", encoding="utf-8")
    program = "import sys, gangsched as gs; gs.read_trace(sys.argv[1]); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == 0


def test_philly():
    trace = gs.read_trace(sample("data/traces/philly.csv"))
    assert (len(trace), trace.runtime[0], trace.gpus[0], trace.team[0]) == (82_247, 66, 1, "11cb48")
    assert gs.simulate(gs.Cluster.uniform(300, {"gpu": 8}), trace).summary()["started"] == 82_247


def test_alibaba():
    trace = gs.read_trace(sample("data/traces/openb_pod_list_gpuspec33.csv"))
    assert (len(trace), trace.notes[0]) == (8152 - 897, "897 rows were dropped: the job never started.")
    assert trace.gang[0] == gs.Gang(1, {"cpu": 12, "memory": "16Gi"})
    assert "model in (V100M16,V100M32)" in {gang.selector for gang in trace.gang}


def test_the_command_line(cli, tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text("submit;Took;gpus;cpus;gpu_spec\n01/02/2024;1,500;8;12;T4\n01/02/2024;1;1;12;\n")
    options = path, "--column", "runtime=Took:min", "--dayfirst", "--decimal", "comma", "--json"
    status, _, error = cli("simulate", *options)
    assert status != 0
    assert "pass --nodes" in error
    status, output, error = cli("simulate", *options, "--nodes", 1, "--within", "node")
    assert (status, json.loads(output)["mean_wait"]) == (0, 45)
    assert "the resource 'cpu', which no node has" in error
