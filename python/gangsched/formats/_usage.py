"""A cluster's audit logs, dumps and scrapes of /metrics, each told by its content."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain

from gangsched.fanout._usage import Usage
from gangsched.formats._services import documents_of
from gangsched.formats.kubernetes import _audit, _kubectl, _object_sizes, _scrape
from gangsched.formats.text._documents import whole_text
from gangsched.formats.text._encoding import decoding
from gangsched.formats.text._errors import one_line_errors
from gangsched.formats.text._text import Block, Limits, first_text, read_blocks

# A line holds a whole object if the log is of requests' bodies, and a whole dump if that is compact.
_LIMITS = Limits(line=1 << 31, text=1 << 40)
_HEAD = 100_000


def is_audit_log(name: str) -> bool:
    """A pipe cannot be looked at, and a file that cannot be read is left for its reader to refuse."""
    try:
        return os.path.isfile(name) and _audit.recognises(first_text(name, _HEAD))
    except (OSError, ValueError):
        return False


def _read(name: str, blocks: Iterator[Block], usage: Usage, log: _audit.AuditLog) -> None:
    first = next((block for block in blocks if block.text.strip()), Block(1, ""))
    head, blocks = first.text.lstrip()[:_HEAD], chain([first], blocks)
    if _audit.recognises(head):
        log.read(name, blocks)
    elif _scrape.recognises(head.partition("\n")[0]):
        _scrape.read(name, blocks, usage)
    else:
        for document in documents_of(name, whole_text(name, blocks)):
            if not _kubectl.recognises(document):
                raise ValueError(f"{name}: this is not an audit log, kubectl's dump or a scrape of /metrics")
            _object_sizes.read(name, document, usage)


@one_line_errors
def read_usage(
    names: Iterable[str],
    encoding: str | None = None,
    on_progress: Callable[[int], None] = lambda characters: None,
) -> Usage:
    usage, log = Usage(), _audit.AuditLog(on_progress)
    with decoding(encoding) as notes:
        for name in dict.fromkeys(names):
            with closing(read_blocks(name, _LIMITS)) as blocks:
                _read(name, blocks, usage, log)
    if log.names:
        log.fill(usage)
    usage.notes += notes
    return usage
