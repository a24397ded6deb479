"""A loky pool of one process. When a pool's process dies, all the pool's tasks fail, so each has only one."""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, wait
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection

from gangsched._compare.comparison import Run
from gangsched._compare.task import Tick, carry_out_pickled

TICK_SECONDS = 0.1
# Otherwise loky warns of a leak after a large replay, and prints the stack of a process that crashes.
_QUIET = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18", "PYTHONFAULTHANDLER": ""}
_STARTING = threading.Lock()
_to_parent: Connection  # Set only in a worker's process.


class Crashed(Exception):
    pass


@contextmanager
def _starting_processes() -> Iterator[None]:
    """Sets what new processes inherit, and then puts it back."""
    host = multiprocessing.current_process()
    with _STARTING:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        daemon, safe_path = host.daemon, os.environ.get("PYTHONSAFEPATH")
        try:
            # A daemon may have no children, for fear of orphans. These end with their parent.
            host.daemon = False
            # A policy in the current folder may have the name of a standard module, such as random.py.
            os.environ["PYTHONSAFEPATH"] = "1"
            # Ctrl-C must reach only the host, which then ends the workers. Starting the tracker unblocks it.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            host.daemon = daemon
            if safe_path is None:
                del os.environ["PYTHONSAFEPATH"]
            else:
                os.environ["PYTHONSAFEPATH"] = safe_path


def _ending(error: BrokenExecutor) -> str:
    """Loky has the exit status only in its message, as {EXIT(3)} or {SIGKILL(-9)}."""
    if not (found := re.search(r"\((-?\d+)\)\}", str(error))):
        return "ended without a result"
    status = int(found[1])
    return f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"


class Worker:
    """One thread gives it tasks and closes it. Any thread may kill it."""

    def __init__(self) -> None:
        import loky  # type: ignore[import-untyped]

        self._lock = threading.Lock()
        self._pipe, self._their_pipe = multiprocessing.Pipe()
        with _starting_processes():
            self._pool = loky.ProcessPoolExecutor(
                max_workers=1,
                context=loky.backend.get_context("loky"),  # It does not run the main script again.
                initializer=_prepare,
                initargs=(self._their_pipe,),
                env=_QUIET | dict(os.environ),
            )
            self._pool.submit(int)  # The first task starts the process.

    def carry_out(self, workload: bytes, task: bytes, tick: Tick) -> list[Run]:
        try:
            with self._lock:
                future = self._pool.submit(_carry_out, workload, task)
            while not future.done():
                wait([future], TICK_SECONDS)
                while self._pipe.poll():
                    tick(self._pipe.recv())
            runs: list[Run] = future.result()
        except BrokenExecutor as error:
            raise Crashed(f"its process {_ending(error)}") from None
        return runs

    def kill(self) -> None:
        with self._lock:
            self._pool.shutdown(kill_workers=True)

    def close(self) -> None:
        with self._pipe, self._their_pipe:
            self.kill()


def _end_with_parent() -> None:
    """The parent sends nothing. Its end of the pipe closes when it goes, even by SIGKILL."""
    with suppress(EOFError, OSError):
        _to_parent.recv()
    os._exit(1)


def _prepare(pipe: Connection) -> None:
    global _to_parent
    _to_parent = pipe
    os.dup2(2, 1)  # What a policy prints stays out of the host's output.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _carry_out(workload: bytes, task: bytes) -> list[Run]:
    told = 0.0

    def tick(share: float) -> None:
        nonlocal told
        if time.monotonic() > told + TICK_SECONDS:
            told = time.monotonic()
            _to_parent.send(share)

    try:
        return carry_out_pickled(workload, task, tick)
    finally:
        sys.stdout.flush()
