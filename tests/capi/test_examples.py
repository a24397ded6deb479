"""The examples of docs/guides/embed.md. tests/test_packaging.py builds the two clients against a wheel."""

import runpy
from pathlib import Path

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

import gangsched as gs
from gangsched import fanout
from tests.capi.table import compiled
from tests.cluster.test_native_policies import EXAMPLES, load


@pytest.mark.parametrize("include", [None, Path(__file__).with_name("version1")], ids=["now", "version 1"])
def test_the_c_client(tmp_path, include):
    client = load("c_client", compiled(EXAMPLES / "c_client.c", tmp_path, include))
    cluster = gs.Cluster.uniform(100)
    assert (client.fill(cluster, gs.Gang(8)), len(cluster.free)) == (12, 100)
    services = [fanout.Service(range(300), range(300))]
    assert client.drain(services, 3) == fanout.node_change(300, "leave", count=3)["slices"].bytes
    with pytest.raises(RuntimeError, match="unknown node 300"):
        client.drain(services, 301)
    with pytest.raises(TypeError, match="must be a Gang"):
        client.fill(cluster, 8)


@pytest.mark.parametrize("backfill", ["none", "easy", "conservative"])
def test_simpy_starts_jobs_when_the_replay_does(backfill, capsys):
    run = runpy.run_path(str(EXAMPLES / "simpy_model.py"), run_name="__main__")["run"]
    assert "mean wait" in capsys.readouterr().out
    jobs = range(200)  # In whole seconds, so that much happens at once.
    trace = gs.Trace(
        submit=[job // 2 for job in jobs],
        runtime=[1 + job * 7 % 5 for job in jobs],
        size=[1 + job * 5 % 13 for job in jobs],
        estimate=[5 + job % 3 for job in jobs],
    )
    starts = run(gs.Cluster.uniform(16), trace, backfill=backfill)
    assert [starts[job] for job in jobs] == gs.simulate(
        gs.Cluster.uniform(16), trace, backfill=backfill
    ).start.tolist()


def test_gymnasium_accepts_the_environment():
    example = runpy.run_path(str(EXAMPLES / "gymnasium_env.py"), run_name="__main__")
    env = gymnasium.make("gangsched/Queue-v0")
    check_env(env.unwrapped)
    env.reset(seed=0)
    always_the_first = sum(env.step(0)[1] for _ in range(example["STEPS"]))
    assert always_the_first < example["total"] < 0
    env.unwrapped.simulation.scheduler.check()


def test_looking_ahead_beats_each_fixed_rule():
    hours = runpy.run_path(str(EXAMPLES / "look_ahead.py"), run_name="__main__")["hours"]
    assert hours.pop("looking ahead") < min(hours.values())


@pytest.mark.slow
def test_the_tuned_order_beats_fifo_on_jobs_that_it_has_not_seen(monkeypatch):
    monkeypatch.setattr("sys.argv", ["tune_order.py"])
    fifo, _, tuned = runpy.run_path(str(EXAMPLES / "tune_order.py"), run_name="__main__")["rows"]
    assert tuned["mean_wait"] < fifo["mean_wait"]
