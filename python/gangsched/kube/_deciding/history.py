"""Appends finished gangs to a CSV file that `simulate` and `compare` read as a trace."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gangsched._model.share import is_gpu
from gangsched.kube._api import log
from gangsched.kube._objects.pods import Requests

_HEADER = (
    *("job_id", "submit", "start", "end", "estimate"),
    *("workers", "gpu_request", "cpu_milli", "memory_bytes", "team", "priority"),
)


class Run(NamedTuple):
    name: str
    submitted: float
    started: float
    estimate: float | None
    team: str | None
    priority: int
    members: Sequence[Requests]


def _gpus(requests: Requests) -> int:
    return sum(amount for name, amount in requests if is_gpu(name))


class History:
    def __init__(self, path: str) -> None:
        """Raises OSError or ValueError at the start, rather than lose rows later."""
        self._path = Path(path)
        with self._path.open("a+", encoding="utf-8", errors="replace") as file:
            file.seek(0)
            if file.readline(1000).strip() not in ("", ",".join(_HEADER)):
                raise ValueError(
                    f"{path} holds something other than a history of gangs, so nothing is added to it"
                )

    def record(self, run: Run, ended: float) -> None:
        """A row has one kind of member: that with the most GPUs in all. It takes the other kinds' GPUs too."""
        kinds = Counter(run.members)
        requests = max(kinds, key=lambda each: (_gpus(each) * kinds[each], kinds[each]))
        amounts, gpus = dict(requests), _gpus(requests)
        workers = -(-sum(map(_gpus, run.members)) // gpus) if gpus else len(run.members)
        started = max(run.started, run.submitted)
        times = (f"{time:.3f}" for time in (run.submitted, started, max(ended, started + 0.001)))
        size = workers, gpus, amounts.get("cpu", 0), amounts.get("memory", 0)
        try:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                rows = [_HEADER] * (not file.tell())
                csv.writer(file).writerows(
                    [*rows, (run.name, *times, run.estimate, *size, run.team, run.priority)]
                )
        except OSError as error:
            log.warning("could not add %s to the history: %s", run.name, error)
