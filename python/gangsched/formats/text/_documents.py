"""JSON, YAML and TOML as plain dicts and lists, within limits. A key that is given twice is an error."""

import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import yaml

from gangsched.formats.text._text import Block, Limits, bad_row, read_blocks

MAX_CHARACTERS = 2**30
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
_TOO_DEEP = f"the nesting is over the limit of {MAX_DEPTH} levels"
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_FENCE = re.compile(r"^```\w*+ *+$", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*+m")
_PROMPT = re.compile(r"\A\s*+(?:\S*[$%>] +)?(?:kubectl|oc|sinfo|cat) .*")
FIRST_LINE = re.compile(r"^[ \t]*+(?!//)[^#\s].*", re.MULTILINE)
TOML_START = re.compile(r"""\[\[?\s*+[A-Za-z_"][\w."' -]*+\]\]?\s*+(?:#.*)?$|[\w."'-]++\s*+=""")
YAML_START = re.compile(r"""---|%YAML|-(?:\s|$)|["']?[\w$-]++["']?\s*+:(?:\s|$)""")


def whole_text(name: str, blocks: Iterable[Block] | None = None) -> str:
    """`blocks` are the file's, if it is open already."""
    # The API server's JSON is all one line.
    blocks = blocks or read_blocks(name, Limits(line=MAX_CHARACTERS, text=MAX_CHARACTERS))
    text = "\n".join([*("\n".join(block.lines) for block in blocks), ""])
    # What was pasted from a page or a terminal can have no-break spaces, colour codes, and a code fence around it.
    text = _COLOUR.sub("", text.replace("\xa0", " "))
    return _PROMPT.sub("", _FENCE.sub("", text) if "```" in text[:200] else text)


def _checked(name: str, documents: list[Any]) -> list[Any]:
    level: list[Any] = [documents]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
    if level:
        raise ValueError(f"{name}: {_TOO_DEEP}")
    return documents


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(key for key, following in pairwise(keys) if key == following)
        raise ValueError(f"the key {twice!r:.60} is given twice")
    return mapping


def _check_characters(document: Any) -> None:
    """JSON can escape half of a surrogate pair, which could then be neither printed nor saved."""
    if found := _SURROGATE.search(json.dumps(document, ensure_ascii=False)):
        raise ValueError(f"the escape {found[0]!r} is half of a character")


def read_json(name: str, text: str) -> list[Any]:
    """One document, or several in a row."""
    decoder, documents, position = json.JSONDecoder(object_pairs_hook=_mapping), [], 0
    try:
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            document, position = decoder.raw_decode(text, space.end())
            if _SURROGATE_ESCAPE.search(text, space.end(), position):
                _check_characters(document)
            documents.append(document)
    except json.JSONDecodeError as error:
        raise bad_row(name, error.lineno, f"this is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise ValueError(f"{name}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return _checked(name, documents)


def read_toml(name: str, text: str) -> list[Any]:
    # The parser's time grows with the square of a dotted key's parts.
    if re.search(rf"(?m)(?:^|[{{,])(?:[^.,{{=#\n]*+\.){{{MAX_DEPTH}}}", text):
        raise ValueError(f"{name}: {_TOO_DEEP}")
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise ValueError(f"{name}: this is not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(f"{name}: {_TOO_DEEP}") from None
    return _checked(name, [document])


@dataclass
class _Open:
    """A collection whose end has not come yet. A mapping's items are keys and values in turn."""

    items: list[Any]
    anchor: str | None = None
    values_before: int = 0


def _yaml_mapping(items: list[Any]) -> dict[str, Any]:
    if not all(isinstance(key, str) for key in items[::2]):
        raise ValueError("the mapping that ends here has a key that is not text")
    mapping = _mapping(list(zip(items[::2], items[1::2], strict=True)))
    merged = mapping.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        if not isinstance(other, dict):
            raise ValueError(f"<< must merge mappings, not {other!r:.60}")
        mapping = other | mapping
    return mapping


def _compose(name: str, events: Iterable[Any]) -> list[Any]:
    stack, values, aliased = [_Open([])], 0, 0
    anchors: dict[str | None, tuple[Any, int]] = {}
    try:
        for event in events:
            value: Any
            if isinstance(event, yaml.ScalarEvent):
                value = None if not event.style and event.value in ("", "~", "null") else event.value
                values += 1
                anchors[event.anchor] = value, 1
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append(_Open([], event.anchor, values))
                values += 1
                if len(stack) > MAX_DEPTH + 1:
                    raise ValueError(_TOO_DEEP)
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                done = stack.pop()
                value = _yaml_mapping(done.items) if isinstance(event, yaml.MappingEndEvent) else done.items
                anchors[done.anchor] = value, values - done.values_before
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise ValueError(f"the alias *{event.anchor} has no complete anchor before it")
                value, size = anchors[event.anchor]
                values, aliased = values + size, aliased + size
                if aliased > MAX_ALIASED_VALUES:
                    raise ValueError(f"the aliases are over the limit of {MAX_ALIASED_VALUES:,} values")
            else:
                continue
            stack[-1].items.append(value)
    except ValueError as error:
        raise bad_row(name, event.start_mark.line + 1, str(error)) from None
    return stack[0].items


def read_yaml(name: str, text: str) -> list[Any]:
    """Every scalar but null stays text, so that a rack named 010 or a zone named no keeps its name.

    PyYAML's own composer recurses in C, and deep nesting would crash it.
    """
    try:
        documents = _compose(name, yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = (
            _TOO_DEEP
            if "nesting depth" in str(error.problem)
            else f"this is not valid YAML ({error.problem})"
        )
        if "".join(text.split("\n", row)[row - 1 : row]).lstrip(" ").startswith("\t"):
            cause += ": indent with spaces, not tabs"
        raise bad_row(name, row, cause) from None
    except yaml.YAMLError as error:
        raise ValueError(f"{name}: this is not valid YAML ({str(error).splitlines()[0]})") from None
    return _checked(name, [document for document in documents if document is not None])


def read_bracketed(name: str, text: str, start: int) -> list[Any]:
    """JSON from `start` on. YAML can start with a bracket too, but then its first key has no quotes."""
    # Comments above it become empty rows, so that the others keep their numbers.
    text = "\n" * text.count("\n", 0, start) + text[start:].rstrip()
    return (read_yaml if re.match(r"[\s\[]*+\{\s*+\w", text) else read_json)(name, text)
