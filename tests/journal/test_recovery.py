import json
import os
import random
import struct
from collections import Counter
from ctypes import byref, c_int64

import pytest

import gangsched as gs
from gangsched._journal import files, keeper
from tests.capi.table import NULL, Decision, api, ok
from tests.journal.busy import SAMPLE, STATE, changes, opened
from tests.persist.test_lockstep import Lockstep
from tests.support.journals import recovered, state_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal"


def history(path):
    """The file's size and the state, after each call."""
    s = opened(path)
    found = [(path.stat().st_size, state_of(s))]
    for change in changes(s):
        change()
        found.append((path.stat().st_size, state_of(s)))
    s.close()
    return found


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.slow)])
def test_a_cut_at_any_byte_loses_only_the_call_that_it_is_in(path, stride):
    states, whole = history(path), path.read_bytes()
    for size in range(len(whole), -1, -stride):
        path.write_bytes(whole[:size])
        if size < states[0][0]:  # The first record is renamed into place, so no crash leaves this.
            with pytest.raises(ValueError, match=r"cut off|empty"):
                gs.load(path)
        else:
            assert state_of(gs.load(path)) == [state for end, state in states if end <= size][-1], size


def test_zeros_at_the_end_are_a_cut_and_the_journal_goes_on(path):
    states, whole = history(path), path.read_bytes()
    path.write_bytes(whole[: states[-2][0] + 10] + bytes(4096))
    s = gs.load(path)
    assert state_of(s) == states[-2][1]
    s.submit("more", gs.Gang(1))
    assert state_of(recovered(path)) == state_of(s)


def records(data):
    start = len(files.FIRST_LINE)
    while start < len(data):
        end = start + 12 + struct.unpack_from("<I", data, start)[0]
        yield start, data[start + 8 : end - 4]
        start = end


def test_damage_anywhere_is_refused_with_its_offset(path):
    history(path)
    whole = path.read_bytes()
    starts = [start for start, _ in records(whole)]
    for at in range(starts[0], len(whole), 5):
        path.write_bytes(whole[:at] + bytes([(whole[at] + 1) % 256 or 1]) + whole[at + 1 :])
        with pytest.raises(ValueError, match=f"at byte {max(each for each in starts if each <= at)}\\b"):
            gs.load(path)


def test_records_that_were_edited_behind_their_checksums_are_refused_or_give_a_sound_scheduler(path):
    payloads, rng, outcomes = (
        [payload for _, payload in records(SAMPLE.read_bytes())],
        random.Random(0),
        Counter(),
    )
    for _ in range(400):
        edited = [bytearray(each) for each in payloads]
        record = rng.choice(edited[1:])
        record[rng.randrange(len(record))] = rng.choice([0, 1, 2, 255, rng.randrange(256)])
        if rng.random() < 0.3:
            edited.insert(rng.randrange(1, len(edited)), edited.pop(rng.randrange(1, len(edited))))
        path.write_bytes(files.FIRST_LINE + b"".join(files.framed(bytes(each)) for each in edited))
        try:
            s = gs.load(path)
        except ValueError:
            outcomes["refused"] += 1
            continue
        s.close()
        s.step(s.now)
        s.check()
        outcomes["sound"] += 1
    assert min(outcomes["refused"], outcomes["sound"]) > 40


def test_the_sample_of_version_1_is_read():
    assert state_of(recovered(SAMPLE)) == json.loads(STATE.read_text())
    assert {payload[0] for _, payload in records(SAMPLE.read_bytes())} == set(range(11))


def test_a_later_version_is_refused(path):
    path.write_bytes(SAMPLE.read_bytes().replace(b"journal 1", b"journal 2", 1))
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        gs.load(path)


def test_recovery_repeats_decisions_and_asks_no_policy(path):
    s = gs.Scheduler(gs.Cluster.uniform(8), policy=lambda view: view.nodes, journal=path)
    s.submit("a", gs.Gang(2))
    s.step(0)
    del s
    with pytest.raises(ValueError, match="pass it as policy="):
        gs.load(path)
    assert str(gs.load(path, policy=lambda view: 1 / 0).running["a"].nodes) == "6-7"


def test_the_c_api_writes_to_the_journal(path, monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_GROWTH", 0)
    s = opened(path)
    handle, gang = api.scheduler_of(s), api.gang_of(api.cluster_of(s.cluster), gs.Gang(2), NULL)
    for job in range(60):
        ok(api.submit(handle, job, gang, 5.0, job % 3, 0, 0))
        ok(api.step(handle, job, (Decision * 20)(), 20, byref(c_int64())))
        if job % 2:
            ok(api.finish(handle, job - 1))
    assert state_of(recovered(path)) == state_of(s)
    assert len(s.pending) + len(s.running) == 30


def test_compaction_bounds_the_file(path, monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_GROWTH", 20_000)
    s = opened(path)
    path.chmod(0o600)
    for job in range(1000):
        s.submit(job, gs.Gang(3))
        s.step(job)
        if job >= 5:
            s.finish(job - 5)
        assert path.stat().st_size < 24_000
    assert state_of(recovered(path)) == state_of(s)
    assert (os.listdir(path.parent), path.stat().st_mode & 0o777) == (["journal"], 0o600)


class Journaled(Lockstep):
    """Its twins are recovered from its journal."""

    def __init__(self, seed, path):
        super().__init__(seed)
        self.path, self.scheduler = path, None
        self.scheduler = gs.Scheduler(self.cluster, **self.options, journal=path)

    def take_a_twin(self):
        self.twins = [*self.twins[-1:], recovered(self.path, self.scheduler)]
        assert state_of(self.twins[-1]) == state_of(self.scheduler)
        self.seen["twin"] += 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("GANGSCHED_JOURNAL_SEEDS", 25))))
def test_a_recovered_scheduler_decides_as_the_original(seed, path, monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_GROWTH", [0, 10**9][seed % 2])
    episode = Journaled(seed, path)
    episode.run(200)
    episode.take_a_twin()


def test_a_share_that_is_placed_directly_is_the_first(path):
    s = opened(path)
    s.cluster.place_many([gs.Gang(3, {"gpu": gs.Share(0.4)})])
    assert state_of(recovered(path)) == state_of(s)


def test_nodes_wait_for_the_preflight_that_an_earlier_scheduler_asked_for(path):
    s = gs.Scheduler(opened(preflight=True).cluster, journal=path)
    s.cluster.add(gs.Node("new"))
    assert str(recovered(path).cluster.health["preflight"]) == "10"


def test_nodes_that_the_scheduler_could_not_count_are_refused(path):
    s = opened(path, quotas={"a": gs.Quota(pools={"rack=r": gs.Quota({"gpu": 1})})})
    with pytest.raises(ValueError, match="over the limit of 64"):
        s.cluster.add(gs.Node("odd", {f"r{i}": 1 for i in range(63)}))
    assert len(recovered(path).cluster) == len(s.cluster) == 10
