"""Kills, full disks and second writers."""

import errno
import os
import resource
import signal
import socket
import sys
from contextlib import contextmanager

import pytest

import gangsched as gs
from tests.journal.busy import changes, opened
from tests.support.journals import recovered, state_of
from tests.support.samples import ROOT
from tests.support.tools import run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "journal"


@pytest.mark.parametrize("kills", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_nothing_acknowledged_is_lost_to_a_kill(path, kills):
    calls = int(run(sys.executable, "-m", "tests.journal.killing", path, kills, cwd=ROOT))
    assert calls > kills / 2


@contextmanager
def room_for(size):
    """Python ignores SIGXFSZ, so a write past the limit is cut short and then fails, as on a full disk."""
    assert signal.getsignal(signal.SIGXFSZ) is signal.SIG_IGN
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("sync", [False, True])
def test_on_a_full_disk_each_call_fails_and_changes_nothing(path, sync):
    s, plain = opened(path, sync=sync), opened()
    for change, same in zip(changes(s), changes(plain), strict=True):
        before, data = state_of(s), path.read_bytes()
        with pytest.raises(OSError, match="journal could not be written") as caught, room_for(len(data) + 5):
            change()
        assert (caught.value.errno, caught.value.filename, path.read_bytes()) == (
            errno.EFBIG,
            str(path),
            data,
        )
        counts = {"passes": 0, "attempts": 0, "decided": None}  # A pass is due after any that was undone.
        assert state_of(s)["cluster"] == before["cluster"]
        assert state_of(s)["scheduler"] | counts == before["scheduler"] | counts
        change()
        same()
    assert state_of(recovered(path)) == state_of(s)
    assert state_of(s)["scheduler"]["jobs"] == state_of(plain)["scheduler"]["jobs"]


def test_a_journal_is_recovered_on_a_full_disk(path):
    opened(path).submit("a", gs.Gang(1))
    with room_for(10):
        s = gs.load(path)
        with pytest.raises(OSError, match="journal could not be written"):
            s.finish("a")
    assert (s.pending, recovered(path).pending, os.listdir(path.parent)) == (["a"], ["a"], ["journal"])
    s.finish("a")
    assert recovered(path).pending == []


def test_a_refused_call_leaves_no_record(path):
    s = opened(path)
    data = path.read_bytes()
    with pytest.raises(ValueError, match="parent"):
        s.set_quota("t", gs.Quota(parent="nobody"))
    with pytest.raises(TypeError, match="cannot hold the job name"):
        s.submit(object(), gs.Gang(1))
    with pytest.raises(ValueError, match="is the scheduler's journal"):
        gs.save(s, path)
    assert (path.read_bytes(), s.pending) == (data, [])


def test_there_is_one_writer(path):
    first = opened(path)
    for second in (opened, gs.load):
        with pytest.raises(BlockingIOError, match="another scheduler has this journal open"):
            second(path)
    with pytest.raises(ValueError, match="another scheduler keeps a journal of this cluster"):
        gs.Scheduler(first.cluster)
    first.close()
    with pytest.raises(FileExistsError, match="recover it with load"):
        opened(path)
    gs.load(path).submit("a", gs.Gang(1))
    first.submit("unrecorded", gs.Gang(1))
    assert gs.load(path).pending == ["a"]


def test_an_earlier_scheduler_may_not_change_a_journaled_cluster(path):
    other = opened()
    journaled = gs.Scheduler(other.cluster, journal=path)
    with pytest.raises(RuntimeError, match="another scheduler keeps a journal"):
        other.step(0)
    del journaled
    assert other.step(0) == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_no_second_writer(path):
    s = opened(path)
    if not (child := os.fork()):
        try:
            s.submit("a", gs.Gang(1))
        finally:
            os._exit(isinstance(sys.exception(), RuntimeError))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert recovered(path).pending == []


def test_copies_and_replays_write_nothing(path):
    s = opened(path)
    s.submit("a", gs.Gang(1))
    data = path.read_bytes()
    s.copy().step(0)
    s.forecast()
    gs.simulate(s.cluster, gs.Trace([0], [1], [1]))
    assert path.read_bytes() == data


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_hold_the_lock(path):
    s, (mine, theirs) = opened(path), socket.socketpair()
    if not (child := os.fork()):
        theirs.send(b"x")
        os._exit(len(theirs.recv(1)))
    with mine, theirs:
        mine.recv(1)
        try:
            s.close()
            assert gs.load(path).pending == []
        finally:
            mine.send(b"x")
            os.waitpid(child, 0)
