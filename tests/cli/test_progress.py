"""Long runs on a real terminal, each in a process group of its own, which is what Ctrl-C signals."""

import os
import pty
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

pytestmark = pytest.mark.slow

LONG = ("--generate", "200", "--load", "3", "--backfill", "conservative")
HIDE_CURSOR, SHOW_CURSOR = b"\x1b[?25l", b"\x1b[?25h"


@contextmanager
def on_terminal(*arguments):
    screen, device = pty.openpty()
    command = [sys.executable, "-m", "gangsched", *map(str, arguments)]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=device, stderr=device, env=environment, start_new_session=True
    ) as child:
        os.close(device)
        try:
            yield child, screen
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            os.close(screen)


def read(screen, until=None):
    """Without `until`, it returns once no process has the terminal open: so no worker is left."""
    seen = b""
    while until is None or until not in seen:
        assert select.select([screen], [], [], 60)[0], seen
        try:
            more = os.read(screen, 65536)
        except OSError:
            more = b""
        if not more:
            assert until is None, seen
            break
        seen += more
    return seen


def interrupt(child, screen):
    sent = time.monotonic()
    os.killpg(child.pid, signal.SIGINT)
    rest = read(screen)
    assert child.wait() == 130
    # The aim is a second. This leaves room for a busy machine, and the runs would take minutes.
    assert time.monotonic() - sent < 5
    assert b"Traceback" not in rest
    return rest


@pytest.fixture
def stuck(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "rule.py"
    path.write_text("def stuck(view):\n    print('in the policy', flush=True)\n    while True: pass\n")
    return f"{path}:stuck"


@pytest.mark.parametrize("command", [("simulate", "--jobs-out"), ("compare", "--seeds", 3, "--out")])
def test_progress_shows_and_ctrl_c_leaves_no_file(command, tmp_path):
    with on_terminal(*command, tmp_path / "out.csv", *LONG) as (child, screen):
        assert HIDE_CURSOR in read(screen, b"%")
        assert SHOW_CURSOR in interrupt(child, screen)
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_ends_workers_that_never_return(stuck):
    with on_terminal("compare", "--generate", 1, "--seeds", 3, "--policy", stuck) as (child, screen):
        read(screen, b"in the policy")
        started = psutil.Process(child.pid).children()
        interrupt(child, screen)
        assert started
        for process in started:
            with suppress(psutil.NoSuchProcess):
                # Loky's resource trackers end just after the command, and then wait for init to collect them.
                assert not process.cmdline()


def test_workers_end_with_a_parent_that_is_killed(stuck):
    with on_terminal("compare", "--generate", 1, "--policy", stuck) as (child, screen):
        read(screen, b"in the policy")
        child.kill()
        assert b"Traceback" not in read(screen)
