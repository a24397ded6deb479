"""From a journal to a scheduler that goes on with it. Nothing in a journal is trusted."""

import os
import re
import struct
from collections.abc import Hashable
from typing import Any

import msgspec
import numpy as np

from gangsched._core import Recovery, end_of_record
from gangsched._journal import files
from gangsched._journal.calls import Adopt, AnyCall, Nodes, Remove
from gangsched._journal.keeper import Keeper, catch_up
from gangsched._model.gang import Gang
from gangsched._model.limit import Category
from gangsched._persist import documents, schema
from gangsched._persist.names import hashable_name
from gangsched._persist.schedulers import check_suits, restore_gang
from gangsched._scheduler.scheduler import Scheduler
from gangsched._scheduler.state import JobEntry

_decode_call = msgspec.json.Decoder(AnyCall).decode
_decode_category = msgspec.json.Decoder(tuple[str | None, str | None, str | None]).decode
_decode_gang = msgspec.json.Decoder(schema.Gang | schema.Roles).decode


class _Host:
    """What the core's `Recovery` asks of Python."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._gangs, self._teams = scheduler, dict[bytes, Gang](), list[str]()

    def name(self, text: bytes) -> Hashable:
        return hashable_name(msgspec.json.decode(text))

    def team(self, number: int) -> str | None:
        if number >= len(self._teams):
            self._teams = list(self._scheduler._teams)
        return None if number < 0 else self._teams[number]

    def entry(
        self, name: Hashable, gang_text: bytes, category_text: bytes, team: int
    ) -> tuple[JobEntry, int]:
        scheduler, category = self._scheduler, -1
        scheduler._check_new(name)
        if (gang := self._gangs.get(gang_text)) is None:
            gang = self._gangs[gang_text] = restore_gang(_decode_gang(gang_text))
        if category_text:
            category = scheduler._category(Category.checked(*_decode_category(category_text)))
        return JobEntry(name, gang, scheduler._compiled(gang), self.team(team)), category

    def role_names(self, text: bytes) -> int:
        names = msgspec.json.decode(text or b"[]", type=tuple[schema.Name, ...])
        number: int = self._scheduler.cluster._current_compiler().number(names)
        return number

    def call(self, text: bytes) -> dict[int, int]:
        """The slot of any job that it adds, by its serial."""
        (call := _decode_call(text)).make(self._scheduler)
        if isinstance(call, Nodes | Remove):
            catch_up(self._scheduler)
        return (
            {call.serial: self._scheduler._slot(hashable_name(call.name))} if isinstance(call, Adopt) else {}
        )


def _first_state(
    data: bytes, written: int, rules: tuple[Any, ...]
) -> tuple[Scheduler, dict[int, int], bool, int]:
    """With each job's slot by its serial, whether to sync, and where the record ends."""
    start = len(files.FIRST_LINE)
    if (found := re.match(re.escape(files.MAGIC) + rb"([0-9]{1,9})\n", data)) and int(
        found[1]
    ) > files.VERSION:
        raise ValueError(
            f"it is a journal of version {int(found[1])}, but this gangsched reads up to {files.VERSION}: upgrade it"
        )
    if not data.startswith(files.FIRST_LINE):
        raise ValueError("the journal's first line, at byte 0, is cut off or altered")
    try:
        if not (end := end_of_record(data, start, written)):
            raise ValueError("it is cut off")
        _, sync, version, count = files.STATE.unpack_from(data, start + 8)
        serials = np.frombuffer(data, "<i8", count, first := start + 8 + files.STATE.size).tolist()
    except (ValueError, struct.error) as error:
        raise ValueError(f"the journal's first record, at byte {start}, is damaged: {error}") from None
    schema.check_version(version)
    scheduler = documents.decode(version, data[first + 8 * count : end - 4], *rules)
    if not isinstance(scheduler, Scheduler) or len(set(serials)) != len(scheduler._jobs):
        raise ValueError(f"the journal's first record, at byte {start}, does not number a scheduler's jobs")
    return scheduler, {serial: slot for slot, serial in enumerate(serials)}, sync, end


def _audit(scheduler: Scheduler) -> None:
    scheduler.check()
    for slot in {*scheduler._placed(), *scheduler._exceptional()}:
        for placement, whole in zip(scheduler._allocations(slot), (False, False, True), strict=True):
            if placement is not None:
                check_suits(scheduler.cluster, scheduler._jobs[slot].gang, placement, whole=whole)


def _replay(data: bytes, rules: tuple[Any, ...]) -> tuple[Scheduler, bool]:
    written = len(data.rstrip(b"\0"))
    scheduler, slots, sync, start = _first_state(data, written, rules)
    recovery, first = Recovery(scheduler, _Host(scheduler), slots), start
    try:
        while end := end_of_record(data, start, written):
            recovery.repeat(data, start, end)
            start = end
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError, msgspec.MsgspecError) as error:
        cause = (
            "it names a job, a team or a placement that is unknown"
            if isinstance(error, LookupError)
            else error
        )
        raise ValueError(f"the journal's record at byte {start} is damaged: {cause}") from None
    try:
        if start > first:
            _audit(scheduler)
    except (AssertionError, LookupError) as error:
        raise ValueError(f"the journal's records lead to an impossible state: {error}") from None
    if any(rule is not None for rule in rules):
        scheduler._make_pass_due()
    return scheduler, sync


def recover(name: str, *rules: Any) -> Scheduler:
    """It leaves the file as it is, until the scheduler's first change."""
    path = os.path.realpath(name)
    file = files.open_locked(path, 0)
    try:
        with open(file, "rb", closefd=False) as stream:
            scheduler, sync = _replay(stream.read(), rules)
    except BaseException:
        os.close(file)
        raise
    Keeper(scheduler, path, file, sync=sync)
    return scheduler
