"""Saves a cluster or a scheduler to a file: one line that says what follows, and then a JSON document."""

import hashlib
import math
import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from gangsched._cluster.cluster import Cluster
from gangsched._cluster.view import Policy
from gangsched._core import NodeSet
from gangsched._export import replacing
from gangsched._scheduler.queue_view import Order, Victims
from gangsched._scheduler.scheduler import Scheduler
from gangsched.formats.text._errors import one_line_errors
from gangsched.formats.text._text import AnyPath, name_of

if TYPE_CHECKING:
    from gangsched._persist.schema import Document

_MAGIC = b"gangsched-state "
_VERSION = re.compile(re.escape(_MAGIC) + rb"([0-9]{1,9}) ")
_REST = re.compile(rb"([0-9]{1,18}) ([0-9a-f]{64})\n")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MAX_NAME_DEPTH = 32
_MAX_NAME_BITS = 256
# A few bytes can describe many nodes, so this bounds the memory and time that a small file can ask for.
_MAX_ENTRIES = 2**27


def _plain_name(name: object, depth: int = 0) -> Any:
    """As JSON that reads back equal to it."""
    if isinstance(name, tuple) and depth < _MAX_NAME_DEPTH:
        return [_plain_name(part, depth + 1) for part in name]
    plain = name.item() if isinstance(name, np.integer | np.floating | np.str_ | np.bool_) else name
    if (
        plain is None
        or type(plain) is bool
        or (type(plain) is int and plain.bit_length() <= _MAX_NAME_BITS)
        or (type(plain) is float and math.isfinite(plain))
        or (type(plain) is str and not _SURROGATE.search(plain))
    ):
        return plain
    shown = f"of {plain.bit_length():,} bits" if type(plain) is int else f"{name!r:.80}"
    raise TypeError(
        f"a file cannot hold the job name {shown}: use text, numbers or tuples of them, or pickle"
    )


def _hashable_name(name: Any, depth: int = 0) -> Hashable:
    if isinstance(name, dict) or depth > _MAX_NAME_DEPTH:
        raise ValueError("a job's name is not text, a number or a list of them")
    if isinstance(name, int) and name.bit_length() > _MAX_NAME_BITS:
        raise ValueError(f"a job's name is a number of over {_MAX_NAME_BITS} bits")
    return tuple(_hashable_name(part, depth + 1) for part in name) if isinstance(name, list) else name


def _check_size(document: "Document") -> None:
    cluster, jobs = document.cluster, document.scheduler.jobs if document.scheduler else []
    placements = [*cluster.placements, *(job.claim for job in jobs if job.claim)]
    entries = (cluster.numbered + len(cluster.names)) * (len(cluster.capacity) + len(cluster.topology))
    entries += sum(count for label in cluster.labels.values() for code, count in label.codes if code >= 0)
    roles = [role for placement in placements for role in placement.roles]
    for *_, count, text in (seats for role in roles for seats in role.nodes + role.devices):
        if entries > _MAX_ENTRIES:
            break
        entries += count * len(NodeSet(text))
    if entries > _MAX_ENTRIES:
        raise ValueError(
            f"a file holds at most {_MAX_ENTRIES:,} of nodes' resources, nodes' labels and members, "
            f"not {entries:,} or more"
        )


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
    from gangsched._persist import clusters, schedulers, schema

    name = name_of(path)
    if isinstance(subject, Cluster):
        document = schema.Document(clusters.describe_cluster(subject))
    elif isinstance(subject, Scheduler):
        with subject.cluster._writing():
            saved = schedulers.describe_scheduler(subject)
            document = schema.Document(clusters.describe_cluster(subject.cluster), saved)
        for job in saved.jobs:
            job.name = _plain_name(job.name)
    else:
        raise TypeError(f"save takes a Cluster or a Scheduler, and then a path, not {subject!r}")
    _check_size(document)
    body = schema.encode(document) + b"\n"
    with replacing(name) as file:
        file.write(f"{_MAGIC.decode()}{schema.VERSION} {len(body)} {hashlib.sha256(body).hexdigest()}\n")
        file.write(body.decode())


def _read_body(name: str) -> tuple[int, bytes]:
    from gangsched._persist.schema import check_version

    with open(name, "rb") as file:
        header = file.readline(256)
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


def _restore(version: int, body: bytes, *rules: Any) -> Cluster | Scheduler:
    import msgspec

    from gangsched._persist import clusters, schedulers, schema, version1

    try:
        if version == 1:
            document = version1.migrate(msgspec.json.decode(body, type=version1.Document))
        else:
            document = msgspec.json.decode(body, type=schema.Document)
        _check_size(document)
        cluster = clusters.restore_cluster(document.cluster)
        if document.scheduler is None:
            if any(rule is not None for rule in rules):
                raise ValueError("it holds a cluster, which takes no policy or order, nor victims")
            return cluster
        for job in document.scheduler.jobs:
            job.name = _hashable_name(job.name)
        blank = Scheduler.__new__(Scheduler)
        scheduler = schedulers.restore_scheduler(blank, cluster, document.scheduler, *rules)
        scheduler.check()
        return scheduler
    except (msgspec.MsgspecError, RecursionError, AssertionError) as error:
        raise ValueError(str(error)) from None


@one_line_errors
def load(
    path: AnyPath,
    *,
    policy: "Policy | None" = None,
    order: "Order | None" = None,
    victims: "Victims | None" = None,
) -> Any:
    """Loads the cluster or the scheduler that `save` wrote. It runs no code from the file.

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
        OSError: The file cannot be opened.

    Examples:
        >>> scheduler = gs.Scheduler(gs.Cluster.uniform(4, {"gpu": 8}))
        >>> scheduler.submit("train", gs.Gang(2))
        >>> gs.save(scheduler, "scheduler.state")
        >>> len(gs.load("scheduler.state").step(0))
        1
    """
    name = name_of(path)
    try:
        return _restore(*_read_body(name), policy, order, victims)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
