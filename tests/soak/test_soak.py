import re

import pytest

import gangsched as gs
from tests.property.twins import Uncached
from tests.soak import batches


def test_a_short_soak_meets_every_kind_of_decision():
    seen = batches.run_batch("short", 20_000, 50, 4)
    assert seen["operations"] >= 20_000
    assert seen["audited"] > 2_000
    assert seen["check"] > seen["audited"] // 5
    assert {what for what, times in seen.items() if times and " for " in what} == {
        "start for room",
        "start for preemption",
        "stop for preemption",
        "stop for failure",
        "resize for room",
        "resize for preemption",
        "resize for failure",
        "repair for failure",
    }
    assert all(seen[what] for what in ("cancelled midway", "sleep", "forecast", "reload"))


def test_a_failure_gives_a_seed_that_replays_it(monkeypatch, capsys):
    step = gs.Scheduler.step
    monkeypatch.setattr(gs.Scheduler, "step", lambda s, now: [d for d in step(s, now) if d.kind != "repair"])
    with pytest.raises(batches.Failure, match="tell the host") as failure:
        batches.run_batch("short", 12_000, 1, 100)
    with pytest.raises(AssertionError, match="tell the host"):
        batches.main(["--check-every=1", "--replay", re.search(r"REPLAY=(\S+)", str(failure.value))[1]])
    assert capsys.readouterr().out.splitlines()[-1].startswith(("<lambda>", "    "))


def test_the_twin_notices_a_short_cut_that_changes_a_decision(monkeypatch):
    monkeypatch.setattr(Uncached, "step", lambda s, now: gs.Scheduler.step(s, now)[:1])
    with pytest.raises(batches.Failure, match="short cuts change no decision"):
        batches.run_batch("short", 2_000, 100, 1)


@pytest.mark.parametrize("array", ["_available", "_sharers", "_occupancy", "_marks"])
def test_check_notices_a_wrong_bit(array):
    s = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}))
    s.submit("shared", gs.Gang(3, {"gpu": 3}), team="a")
    s.submit("whole", gs.Gang(1), team="a")
    s.step(0)
    s.check()
    getattr(s.cluster, array).flat[0] ^= 1
    with pytest.raises(AssertionError, match="broken invariant"):
        s.check()
