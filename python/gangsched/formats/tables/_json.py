"""Tells a log in JSON from one in lines, and reads its records."""

import json
import re
from collections.abc import Iterable
from typing import Any

from gangsched.formats.tables._table import Known, Table, from_memory, key
from gangsched.formats.text._text import Block

_START = re.compile(r'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[\[\]{]|$))')


def begins(lines: list[str]) -> bool:
    """A title such as "[draft] jobs" is not JSON."""
    return bool(_START.match(next((line for line in lines if line.strip()), "")))


def table(name: str, documents: list[Any], known: Known, expected: str) -> Table:
    """A list of records, alone or under one key, or a record on each line."""
    if len(documents) == 1 and isinstance(documents[0], dict) and len(documents[0]) == 1:
        documents = list(documents[0].values())
    records = [each for part in documents for each in (part if isinstance(part, list) else [part])]
    if not records or not all(isinstance(record, dict) for record in records):
        raise ValueError(f"{name}: this JSON is not {expected}")
    flat = [
        {
            k: json.dumps(v, sort_keys=True) if isinstance(v, dict | list) else v
            for k, v in each.items()
            if known(key(k))
        }
        for each in records
    ]
    return from_memory(flat, known, name=name)


def load(name: str, blocks: Iterable[Block]) -> list[Any]:
    """The file's documents."""
    from gangsched.formats.text._documents import read_json  # It loads PyYAML.

    return read_json(name, "\n".join(block.text for block in blocks))
