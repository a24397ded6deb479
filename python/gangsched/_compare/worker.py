"""A process that carries out one task at a time, so that a crash costs only that task.

The standard pools lose every pending task when one worker dies, cannot stop a running one, and either fork a
threaded program or run its main script again.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection, Pipe

from gangsched._compare.comparison import Run
from gangsched._compare.task import Tick, carry_out_pickled
from gangsched._scheduler.plugins import describe_failure

_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; from gangsched._compare.worker import serve; serve(int(sys.argv[1]))"


class Crashed(Exception):
    pass


class Worker:
    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        # The worker inherits the mask, so Ctrl-C reaches only this process, which then ends the worker.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=2,
                    pass_fds=[theirs.fileno()],
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def carry_out(self, workload: bytes, task: bytes, tick: Tick) -> Run | str:
        """The run, or why the task could not be read."""
        try:
            self._pipe.send_bytes(workload)
            self._pipe.send_bytes(task)
            while isinstance(message := self._pipe.recv(), float):
                tick(message)
        except (EOFError, OSError):
            status = self._process.wait()
            how = f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"
            raise Crashed(f"its process {how}") from None
        answer: Run | str = message
        return answer

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """Only for the thread that uses the worker."""
        with self._pipe, self._process:
            self._process.kill()


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os._exit(1)


def serve(descriptor: int) -> None:
    # Standard input closes when the parent goes, even by SIGKILL. A policy that reads it gets an empty file.
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(descriptor, False)
    pipe: Connection[object, object] = Connection(descriptor)
    told = 0.0

    def tick(share: float) -> None:
        nonlocal told
        if time.monotonic() > told + 0.1:
            told = time.monotonic()
            pipe.send(float(share))

    try:
        while True:
            workload, task = pipe.recv_bytes(), pipe.recv_bytes()
            try:
                answer: Run | str = carry_out_pickled(workload, task, tick)
            except Exception as error:
                answer = describe_failure(error, [])
            sys.stdout.flush()
            pipe.send(answer)
    except (EOFError, OSError):
        pass
