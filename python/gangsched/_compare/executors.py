"""Carries out a grid's tasks: on this machine's cores, on a caller's executor, or on a Dask cluster."""

import importlib
import os
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from gangsched._compare.comparison import Run
from gangsched._compare.task import Stopped, Task, Workload, carry_out, carry_out_pickled
from gangsched._compare.worker import Crashed, Worker
from gangsched._scheduler.plugins import Plugin

CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_STOP_SECONDS = 0.3

Runs = list[Run]
Losses = tuple[type[BaseException], ...]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_code(rule: object) -> bool:
    return callable(rule) or isinstance(rule, Plugin) or hasattr(rule, "signature")


class Grid:
    """`progress` is told the share of the work that is done, in the caller's thread."""

    def __init__(
        self, work: Sequence[tuple[Workload, Task]], progress: Callable[[float], None] | None
    ) -> None:
        self._work, self._progress = work, progress
        self._runs: dict[int, Runs] = {}
        self._shares = [0.0] * len(work)
        self._pickles: dict[int, bytes] = {}
        self._workers: set[Worker] = set()
        self._stopped, self._lock = False, threading.Lock()
        self.notes: list[str] = []

    @property
    def runs(self) -> list[Run]:
        return [run for i in range(len(self._work)) for run in self._runs[i]]

    def _tick(self, i: int, share: float) -> None:
        if self._stopped:
            raise Stopped
        self._shares[i] = share

    def _pickled(self, i: int) -> tuple[bytes, bytes]:
        workload, task = self._work[i]
        with self._lock:
            if id(workload) not in self._pickles:
                self._pickles[id(workload)] = cloudpickle.dumps(workload)
            return self._pickles[id(workload)], cloudpickle.dumps(task)

    def _collect(self, futures: dict[Future[Runs], int], loss: Losses = ()) -> list[int]:
        """Waits for all, and returns those whose error is a `loss`: one that may be another task's doing."""
        done: queue.SimpleQueue[Future[Runs]] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        lost, left = [], len(futures)
        while left:
            try:
                future = done.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                pass
            else:
                i, left = futures[future], left - 1
                error = CancelledError() if future.cancelled() else future.exception()
                if isinstance(error, loss):
                    lost.append(i)
                else:
                    self._runs[i] = future.result() if error is None else self._work[i][1].failed(error)
                self._shares[i] = float(i in self._runs)
            if self._progress is not None:
                self._progress(sum(self._shares) / len(self._shares))
        return sorted(lost)

    def _in_thread(self, i: int) -> Runs:
        self._tick(i, 0)
        return carry_out(*self._work[i], partial(self._tick, i))

    def _in_process(self, i: int, own: list[Worker]) -> Runs:
        """`own` holds the thread's worker, if it has one."""
        try:
            pickles = self._pickled(i)
        except Exception:  # Such as a pointer to native code, or a closure over a lock.
            return self._in_thread(i)
        with self._lock:
            self._tick(i, 0)
            if not own:
                own.append(Worker())
                self._workers.update(own)
        try:
            return own[0].carry_out(*pickles, partial(self._tick, i))
        except Crashed as error:
            own[0].close()
            with self._lock:
                self._workers.remove(own.pop())
            return self._work[i][1].failed(str(error))

    def _lane(self, todo: queue.SimpleQueue[tuple[Future[Runs], int]], isolate: bool) -> None:
        own: list[Worker] = []
        while not self._stopped:
            try:
                future, i = todo.get_nowait()
            except queue.Empty:
                break
            workload, task = self._work[i]
            built_in = not any(map(_is_code, (*task.rules.values(), *workload.options.values())))
            try:
                future.set_result(
                    self._in_thread(i) if built_in and not isolate else self._in_process(i, own)
                )
            except BaseException as error:
                future.set_exception(error)
        for worker in own:
            worker.close()

    def run_here(self, count: int, only: Iterable[int] | None = None) -> None:
        """Built-in rules run in threads, as they need no GIL. A user's code runs in processes."""
        futures = {Future[Runs](): i for i in (range(len(self._work)) if only is None else only)}
        todo: queue.SimpleQueue[tuple[Future[Runs], int]] = queue.SimpleQueue()
        for item in futures.items():
            todo.put(item)
        # Daemons, so that a replay which is slow to notice the stop cannot hold up the interpreter's exit.
        lanes = [
            threading.Thread(target=self._lane, args=[todo, only is not None], daemon=True)
            for _ in range(min(count, len(futures)))
        ]
        try:
            for lane in lanes:
                lane.start()
            self._collect(futures)
        finally:
            self._stopped = True
            with self._lock:
                for worker in self._workers:
                    worker.kill()
            deadline = time.monotonic() + _STOP_SECONDS
            for lane in filter(threading.Thread.is_alive, lanes):
                lane.join(max(deadline - time.monotonic(), 0))

    def _submit(self, executor: Executor, i: int, share: Callable[[bytes], Any]) -> Future[Runs]:
        refused = Future[Runs]()
        try:
            if isinstance(executor, ThreadPoolExecutor):
                return executor.submit(self._in_thread, i)
            try:
                workload, task = self._pickled(i)
            except Exception as error:
                refused.set_result(self._work[i][1].failed(f"it cannot be sent to another process: {error}"))
                return refused
            return executor.submit(carry_out_pickled, share(workload), task)
        except BrokenExecutor as error:
            refused.set_exception(error)
            return refused

    def _send(
        self, executor: Executor, tasks: Iterable[int], share: Callable[[bytes], Any], loss: Losses
    ) -> list[int]:
        """`share` turns a pickled workload into the argument that stands for it."""
        futures: dict[Future[Runs], int] = {}
        try:
            for i in tasks:
                futures[self._submit(executor, i, share)] = i
            return self._collect(futures, loss)
        except BaseException:
            self._stopped = True
            for future in futures:
                future.cancel()
            raise

    def run_on(self, executor: Executor) -> None:
        if lost := self._send(executor, range(len(self._work)), bytes, (BrokenExecutor,)):
            runs = sum(len(self._work[i][1].runs) for i in lost)
            self.notes.append(f"The executor broke, so {runs:,} runs were made in processes on this machine.")
            self.run_here(usable_cores(), lost)

    def _send_to_dask(self, client: Any, tasks: Iterable[int], loss: Losses) -> list[int]:
        @cache
        def share(workload: bytes) -> Any:
            # A task, since scattered data would be lost with a worker that crashes.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                return client.submit(bytes, workload, pure=False)

        executor = client.get_executor(pure=False)
        try:
            return self._send(executor, tasks, share, loss)
        finally:
            executor.shutdown(wait=False)

    def run_on_dask(self, client: Any) -> None:
        """Dask blames a crash on every task that the worker had queued, so those are tried again, each alone."""
        for i in self._send_to_dask(client, range(len(self._work)), (_distributed().KilledWorker,)):
            self._send_to_dask(client, [i], ())


def _distributed() -> Any:
    try:
        return importlib.import_module("distributed")
    except ImportError:
        raise ImportError("a Dask cluster needs the dask extra: pip install 'gangsched[dask]'") from None


def connect(address: str) -> Any:
    try:
        return _distributed().Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address!r}: {error}") from None
