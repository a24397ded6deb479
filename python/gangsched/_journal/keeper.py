"""The Python half of a journal: it compacts the file, and words what the core cannot."""

import errno
import os
import weakref
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gangsched._core import Compiled, JournalBase
from gangsched._journal import files
from gangsched._journal.calls import CALLS
from gangsched._model.gang import Gang
from gangsched._persist import documents, schema
from gangsched._persist.names import plain_name
from gangsched._persist.schedulers import describe_gang
from gangsched._scheduler.scheduler import Scheduler

# The file is compacted once its later records take this much, and twice as much as the state at its start.
LEAST_GROWTH = 4 << 20
_MOST_GANGS = 1024


def catch_up(scheduler: Scheduler) -> None:
    """At once, so that what it drops does not depend on when the scheduler is next read."""
    with scheduler.cluster._reading():
        scheduler._catch_up()


class Keeper(JournalBase):
    def __init__(self, scheduler: Scheduler, path: str, file: int, *, sync: bool) -> None:
        """It takes over `file`, which is locked. It writes that anew before the first change."""
        self._move_to(file, 0, 0, stale=True)
        self.path, self._sync, self.scheduler = path, sync, weakref.ref(scheduler)
        self._role_names, self._gangs = scheduler.cluster._role_names, dict[Compiled, bytes]()
        self._attach(scheduler, scheduler.cluster, sync)
        _KEEPERS.add(self)

    def compact(self, needed: bool) -> None:
        """Unless it is `needed`, the old file will do for a while if a new one cannot be written."""
        if (scheduler := self.scheduler()) is None:
            return
        with scheduler.cluster._reading():
            body, serials = documents.encode(scheduler.cluster, scheduler), scheduler._serials()
        listed = np.sort(serials[serials >= 0]).astype("<i8")
        state = files.STATE.pack(0, self._sync, schema.VERSION, len(listed)) + listed.tobytes() + body
        content = files.FIRST_LINE + files.framed(state)
        growth = max(LEAST_GROWTH, 2 * len(content))
        self._set_stale(True)  # An interrupt may come between the new file and the move to it.
        try:
            file = files.replace(self.path, content)
        except OSError as error:
            self._set_stale(needed)
            if needed:
                raise self.error(error.errno or errno.EIO) from None
            return self._put_off(growth)
        self._move_to(file, len(content), len(content) + growth, stale=True)
        if self._sync:
            files.sync_folder(self.path)
        self._set_stale(False)

    def error(self, number: int) -> OSError:
        return OSError(number, f"{os.strerror(number)}, so the journal could not be written", self.path)

    def gang(self, gang: Gang, compiled: Compiled) -> bytes:
        """Equal gangs are compiled once, and that is far quicker to look up."""
        if (text := self._gangs.get(compiled)) is None:
            if len(self._gangs) >= _MOST_GANGS:
                self._gangs.clear()
            text = self._gangs[compiled] = schema.encode(describe_gang(gang))
        return text

    def name(self, name: Hashable) -> bytes:
        return schema.encode(plain_name(name))

    def role_names(self, number: int) -> bytes:
        return schema.encode(self._role_names[number])

    def category(self, scheduler: Scheduler, number: int) -> bytes:
        return schema.encode(scheduler._category_at(number))

    @contextmanager
    def recording(self, caller: Scheduler | None, call: str, arguments: tuple[Any, ...]) -> Iterator[None]:
        """A call that raises ValueError or TypeError has changed nothing."""
        scheduler = self.scheduler()
        if scheduler is None or not self._begin_call(
            caller, lambda: schema.encode(CALLS[call].of(scheduler, *arguments))
        ):
            yield
            return
        made = None
        try:
            yield
            made = True
        except (ValueError, TypeError):
            made = False
            raise
        finally:
            self._end_call(made)
        if call in ("nodes", "remove"):
            catch_up(scheduler)


_KEEPERS = weakref.WeakSet[Keeper]()


def _let_go_in_child() -> None:
    """Or else a forked worker would hold the lock after its parent had died."""
    for keeper in _KEEPERS:
        keeper._move_to(-1, 0, 0, stale=True)


os.register_at_fork(after_in_child=_let_go_in_child)


def begin(scheduler: Scheduler, name: str, *, sync: bool) -> None:
    path = os.path.realpath(name)
    file = files.open_locked(path, os.O_CREAT)
    if os.fstat(file).st_size:
        os.close(file)
        raise FileExistsError(
            errno.EEXIST, "this file exists: if it is a journal, recover it with load()", name
        )
    keeper = Keeper(scheduler, path, file, sync=sync)
    try:
        keeper.compact(True)
    except BaseException:
        keeper._detach()
        raise
