"""--reserve, --default-estimate and --no-grow."""

import json

import pytest

import gangsched as gs
from tests.support.swf import row, write

EIGHT = 1706688000  # 2024-01-31 08:00 UTC


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text("submit,runtime,nodes,team\n2024-01-31 08:00,10800,1,a\n2024-01-31 09:00,18000,2,b\n")
    return path


def figures(cli, *arguments):
    status, out, err = cli(*arguments, "--nodes", 4, "--json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize(
    "text",
    [
        "nodes=all,start=5h,duration=1h",
        "nodes=0-1,3,2,start=18000,end=6h",
        "start=2024-01-31T13:00, duration=60m, nodes=n[0-2],n3",
        "nodes=all start=2024-01-31 13:00 end=2024-01-31T15:00+01:00",
    ],
)
def test_ways_to_give_one_window(cli, log, text):
    found = figures(cli, "simulate", log, "--reserve", text)
    window = {"nodes": "0-3", "start": EIGHT + 18000, "end": EIGHT + 21600, "teams": []}
    assert found["reservations"] == {"reservation 1": window}
    assert (found["lost_to_draining"], found["mean_wait"]) == (112, 9000)


def test_a_window_for_teams_that_never_ends(cli, log):
    found = figures(cli, "simulate", log, "--reserve", "nodes=0-2,start=0,end=never,teams=a,name=for a")
    assert found["reservations"] == {"for a": {"nodes": "0-2", "start": EIGHT, "end": None, "teams": ["a"]}}
    assert found["started"] == 1
    assert "a reservation that never ends" in found["notes"][-1]


@pytest.mark.parametrize("command", ["simulate", "compare"])
def test_without_the_option_the_json_has_no_word_of_it(cli, log, command):
    assert not any(word in json.dumps(figures(cli, command, log)) for word in ("reserv", "draining"))


@pytest.mark.parametrize("command", ["simulate", "compare"])
def test_the_tables_and_the_report_show_the_windows(cli, log, tmp_path, command):
    window, report = "nodes=all,start=5h,duration=1h,name=<b>fix", tmp_path / "r.html"
    status, out, _ = cli(command, log, "--nodes", 4, "--reserve", window, "--report", report)
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "<b>fix maintenance 0-3 4 5.0 h 6.0 h 1.0 h" in lines
    assert "idle for draining, GPU-hours 112.0" in lines
    page = report.read_text()
    assert '<th scope="row">&lt;b&gt;fix</th><td>maintenance</td><td>0-3</td>' in page
    assert "<td>112.0</td>" in page


def test_the_json_of_compare(cli, log):
    found = figures(cli, "compare", log, "--reserve", "nodes=all,start=5h,duration=1h")
    assert found["summary"][0]["lost_to_draining"] == found["runs"][0]["lost_to_draining"] == 112
    assert list(found["reservations"]) == ["reservation 1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("all", "'all' is not KEY=VALUE"),
        ("nodes=all,begin=1,end=2", "'begin' is not one of nodes, start"),
        ("nodes=0,nodes=1,start=1,end=2", "has nodes twice"),
        ("nodes=,start=1,end=2", "nodes has no value"),
        ("start=1,end=2", "needs nodes="),
        ("nodes=all,end=2", "needs start="),
        ("nodes=all,start=1", "either end= or duration="),
        ("nodes=all,start=1,end=2,duration=1", "either end= or duration="),
        ("nodes=all,start=01/02/2024,end=2", "start='01/02/2024' is not a time"),
        ("nodes=all,start=2024-02-30,end=2", "start='2024-02-30' is not a time"),
        ("nodes=all,start=1,duration=long", "'long' is not a time"),
        ("nodes=all,start=2h,end=1h", "starts 7,200 s after the first submit and ends 3,600 s"),
        ("nodes=all,start=2h,duration=0", "must end after it starts"),
        ("nodes=2-9,start=1,end=2", "unknown node 4"),
        ("nodes=gpu7,start=1,end=2,name=x", "--reserve 'x': unknown node 'gpu7'"),
        ("nodes=all,start=1,end=2,teams=a,c", "unknown team 'c': the trace has a, b"),
    ],
)
def test_a_bad_window_is_refused(cli, log, text, cause):
    status, out, err = cli("simulate", log, "--nodes", 4, "--reserve", text)
    assert (status, out) == (2, "")
    assert cause in err


def test_what_a_window_cannot_go_with(cli, tmp_path):
    log = write(tmp_path, "; MaxProcs: 4", row(1, 0, 100, 3, 100))
    window = ["--reserve", "nodes=all,start=1,end=2,name=x"]
    assert "the name 'x' twice" in cli("simulate", log, *window, *window)[2]
    assert "takes no --reserve" in cli("simulate", log, *window, "--pod-by-pod")[2]
    assert "has no dates" in cli("simulate", log, "--reserve", "nodes=all,start=2024-01-31,duration=1h")[2]


def test_the_default_estimate_decides_who_clears_a_window(cli, log):
    arguments = "simulate", log, "--reserve", "nodes=all,start=10h,duration=1h"
    assert figures(cli, *arguments)["mean_wait"] == 0
    assert figures(cli, *arguments, "--default-estimate", "1d")["mean_wait"] == 10.5 * 3600


def test_no_grow_reaches_the_replay(cli, log, monkeypatch):
    elastic = gs.Trace([0, 0], [60, 600], gang=[gs.Gang(1), gs.Gang(4, min_size=2)])
    monkeypatch.setattr(gs, "read_trace", lambda *_, **__: elastic)
    assert figures(cli, "simulate", log)["resizes"] == 1
    assert figures(cli, "simulate", log, "--no-grow")["resizes"] == 0
