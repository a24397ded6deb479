"""A journal's file: its first record, its lock, and how it is replaced."""

import errno
import fcntl
import os
import stat
import struct
import zlib
from contextlib import suppress

MAGIC, VERSION = b"gangsched-journal ", 1
FIRST_LINE = MAGIC + b"%d\n" % VERSION
# After the kind, which is 0: whether to sync, the saved state's version, and how many serials come before that state.
STATE = struct.Struct("<B?II")


def framed(payload: bytes) -> bytes:
    length = struct.pack("<I", len(payload))
    return b"".join(
        [length, struct.pack("<I", zlib.crc32(length)), payload, struct.pack("<I", zlib.crc32(payload))]
    )


def open_locked(path: str, flags: int) -> int:
    """The lock is on the file, so it is of use only if no compaction has replaced that meanwhile."""
    while True:
        file = os.open(path, os.O_RDWR | flags, 0o666)
        try:
            if not stat.S_ISREG(os.fstat(file).st_mode):
                raise ValueError(f"{path}: a journal must be a regular file")
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(file), os.stat(path)):
                return file
        except BaseException as error:
            os.close(file)
            if isinstance(error, BlockingIOError):
                raise BlockingIOError(errno.EAGAIN, "another scheduler has this journal open", path) from None
            raise
        os.close(file)


def replace(path: str, content: bytes) -> int:
    """Returns the new file, locked. Only the lock's holder comes here, so the draft needs no name of its own."""
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name[:200]}.draft")
    with suppress(FileNotFoundError):
        os.unlink(draft)
    file = open_locked(draft, os.O_CREAT | os.O_EXCL)
    try:
        with suppress(FileNotFoundError):
            os.fchmod(file, stat.S_IMODE(os.stat(path).st_mode))
        with open(file, "wb", closefd=False) as stream:
            stream.write(content)
        os.fsync(file)
        os.replace(draft, path)
    except BaseException:
        os.close(file)
        with suppress(OSError):
            os.unlink(draft)
        raise
    return file


def sync_folder(path: str) -> None:
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
