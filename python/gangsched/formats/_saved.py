"""Saves a cluster or a scheduler to a file: one line that says what follows, and then a JSON document."""

import hashlib
import os
import re

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.queue_view import Order, Victims
from gangsched._cluster.view import Policy
from gangsched._export import replacing
from gangsched._scheduler.scheduler import Scheduler
from gangsched.formats.text._errors import one_line_errors
from gangsched.formats.text._text import AnyPath, name_of

_MAGIC = b"gangsched-state "
_VERSION = re.compile(re.escape(_MAGIC) + rb"([0-9]{1,9}) ")
_REST = re.compile(rb"([0-9]{1,18}) ([0-9a-f]{64})\n")


def save(subject: Cluster | Scheduler, path: AnyPath) -> None:
    """Saves a cluster, or a scheduler with its cluster, to a file that `load` reads.

    The file is replaced whole or not at all. It holds data and a checksum, and no code, so a policy or an order
    that is a function is not saved.

    Args:
        subject: The cluster or the scheduler.
        path: The file to write.

    Raises:
        TypeError: `subject` is neither, or a job's name is not text, a number, None or a tuple of those.
        ValueError: The state is over the limit of 2**27 resources, labels and members in all.
        OSError: The file cannot be written.

    Examples:
        >>> cluster = gs.Cluster.uniform(4, {"gpu": 8})
        >>> placement = cluster.place(gs.Gang(3))
        >>> gs.save(cluster, "cluster.state")
        >>> len(gs.load("cluster.state").placements)
        1
    """
    from gangsched._persist import documents, schema

    name = name_of(path)
    if not isinstance(subject, Cluster | Scheduler):
        raise TypeError(f"save takes a Cluster or a Scheduler, and then a path, not {subject!r}")
    cluster, scheduler = (subject, None) if isinstance(subject, Cluster) else (subject.cluster, subject)
    with cluster._reading() if scheduler is None else cluster._writing():
        if cluster._journal and cluster._journal.path == os.path.realpath(name):
            raise ValueError(f"{name}: this is the scheduler's journal, so save to another file")
        body = documents.encode(cluster, scheduler)
    with replacing(name) as file:
        (checksum := hashlib.sha256(body)).update(b"\n")
        header = f"{schema.VERSION} {len(body) + 1} {checksum.hexdigest()}\n"
        file.buffer.writelines([_MAGIC, header.encode(), body, b"\n"])


def _read_body(name: str) -> tuple[int, bytes] | None:
    """None for a journal."""
    from gangsched._journal.files import MAGIC
    from gangsched._persist.schema import check_version

    with open(name, "rb") as file:
        header = file.readline(256)
        if header.startswith(MAGIC[:11]):  # Up to where the two differ.
            return None
        if _MAGIC in header.replace(b"\0", b"") and (
            header.endswith(b"\r\n") or not header.startswith(_MAGIC)
        ):
            raise ValueError("its line ends or its encoding have been altered: copy it as a binary file")
        if not (header.startswith(_MAGIC) or (header and _MAGIC.startswith(header))):
            raise ValueError("it is not a saved cluster or scheduler" if header else "it is empty")
        if version := _VERSION.match(header):
            check_version(int(version[1]))
        if version is None or (rest := _REST.fullmatch(header, version.end())) is None:
            raise ValueError("its first line is cut off or altered")
        body = file.read()
    if len(body) < int(rest[1]):
        raise ValueError(f"it is cut off: {len(body):,} of {int(rest[1]):,} bytes follow its first line")
    if len(body) > int(rest[1]) or hashlib.sha256(body).hexdigest() != rest[2].decode():
        raise ValueError("it has been altered: its checksum does not match")
    return int(version[1]), body


@one_line_errors
def load(
    path: AnyPath,
    *,
    policy: "Policy | None" = None,
    order: "Order | None" = None,
    victims: "Victims | None" = None,
) -> Cluster | Scheduler:
    """Loads the cluster or the scheduler that `save` wrote, or recovers a scheduler from its journal.

    It runs no code from the file. A recovered scheduler goes on writing to that journal.

    Args:
        path: The file.
        policy: The scheduler's placement policy. It must be given again unless it was a name.
        order: The scheduler's queue order. It must be given again if it was a function.
        victims: The scheduler's rule for victims, in the same way.

    Returns:
        A `Cluster` or a `Scheduler`, whichever was saved.

    Raises:
        ValueError: The file is not saved state, is cut off or altered, or comes from a later version. Also if a
            policy or an order is missing, or is given for a cluster.
        OSError: The file cannot be opened, or another scheduler has the journal open.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}))
        >>> scheduler.submit("train", gs.Gang(2))
        >>> gs.save(scheduler, "scheduler.state")
        >>> len(gs.load("scheduler.state").step(0))
        1
    """
    from gangsched._journal.recovery import recover
    from gangsched._persist.documents import decode

    name = name_of(path)
    try:
        saved = _read_body(name)
        return (
            recover(name, policy, order, victims) if saved is None else decode(*saved, policy, order, victims)
        )
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
