"""--speed, --victims, --shares, --vary, and the size command."""

import json

import pytest

import gangsched as gs

GENERATED = ("--generate", 3, "--nodes", 64, "--topology", "block=32,rack=8")
CLUSTER = gs.Cluster.uniform(64, {"gpu": 8}, topology={"block": 32, "rack": 8})
TRACE = gs.generate_trace(64, 3, rng=0)


def answer(cli, *arguments):
    status, out, error = cli(*arguments, "--json")
    assert status == 0, error
    return json.loads(out)


def test_speed(cli, tmp_path):
    arguments = ("simulate", *GENERATED, "--speed", "rack=0.9, block=0.7", "--policy", "aligned")
    result = gs.simulate(CLUSTER, TRACE, speed={"rack": 0.9, "block": 0.7}, policy="aligned")
    found = answer(cli, *arguments)
    assert (found["lost_to_spanning"], found["spanning"]) == (result.lost_to_spanning, result.spanning())
    assert "spann" in cli(*arguments, "--report", tmp_path / "r.html")[1]
    assert "spann" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_shares(cli, tmp_path):
    (path := tmp_path / "jobs.csv").write_text("submit,runtime,gpus\n0,10,0.5\n0,10,0.5\n")
    arguments = ("simulate", path, "--nodes", 1, "--gpus-per-node", 1)
    assert [answer(cli, *arguments, *flag)["mean_wait"] for flag in ([], ["--shares"])] == [5, 0]


def test_vary(cli, tmp_path):
    varied = ("--vary", "spares=0,8", "--vary", "speed=none", "--vary", "speed=rack=0.9,block=0.7")
    rows = answer(cli, "compare", *GENERATED, *varied)["summary"]
    assert [row["mean_wait"] for row in rows] == [
        gs.simulate(CLUSTER, TRACE, spares=spares, speed=speed).summary()["mean_wait"]
        for spares in (0, 8)
        for speed in (None, {"rack": 0.9, "block": 0.7})
    ]
    assert cli("compare", *GENERATED, *varied, "--windows", 3, "--report", tmp_path / "r.html")[0] == 0
    assert "spares 8" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_size(cli, tmp_path):
    (path := tmp_path / "jobs.csv").write_text("submit,runtime,nodes\n0,7200,4\n0,7200,4\n0,7200,2\n")
    assert answer(cli, "size", path, "--p95-wait", "1h")["nodes"] == 10
    status, out, _ = cli("size", path, "--mean-wait", "40m", "--plot", tmp_path / "size.png")
    assert (status, "6 nodes" in out) == (0, True)
    assert (tmp_path / "size.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["simulate", "--speed", "rack=0"], "rack"),
        (["simulate", "--speed", "rack=nan"], "rack"),
        (["simulate", "--speed", "row=0.5"], "row"),
        (["simulate", "--speed", "0.5"], "--speed"),
        (["simulate", "--victims", "oldest"], "oldest"),
        (["compare", "--vary", "spare=1"], "unknown option 'spare'"),
        (["compare", "--vary", "spares=1,x"], "--vary spares"),
        (["compare", "--vary", "spares=1,2", "--spares", 1], "both"),
        (["size"], "exactly one"),
    ],
)
def test_mistakes_are_named(cli, arguments, cause):
    status, out, error = cli(*arguments, *GENERATED)
    assert (status, out, cause in error) == (2, "", True), error
