"""Checks a document against a msgspec schema, with errors in words for the file's author."""

import re
from abc import ABC
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

import msgspec

from gangsched._core import NODE_LIMIT

_T = TypeVar("_T")

if TYPE_CHECKING:  # What a field holds once it has been read.
    Text: TypeAlias = str
    OrNull: TypeAlias = _T
else:  # What a file may give for it.

    class Text(ABC):  # noqa: B024
        """Any scalar, as a str: a file written by hand may leave out the quotes. Null is empty text."""

    Text.register(str)
    OrNull = _T | None

Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=NODE_LIMIT)]
PositiveCount: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=NODE_LIMIT)]

_WORDS = {
    "object": "a mapping",
    "array": "a list",
    "str": "text",
    "int": "an integer",
    "float": "a number",
    "bool": "true or false",
    "int | float | str": "an amount such as 8 or 512Gi",
    ">=": "at least",
    "<=": "at most",
}
_INTEGER = re.compile(r"\s*([+-]?\d+(?:_\d+)*)(?:\.0)?\s*")


class Schema(msgspec.Struct, frozen=True):
    """An `OrNull` field that is null gets its default, as if it had been left out."""

    def __post_init__(self) -> None:
        for name, default in _defaults(type(self)):
            if getattr(self, name) is None:
                msgspec.structs.force_setattr(self, name, default)


@cache
def _defaults(schema: type) -> list[tuple[str, Any]]:
    return [
        (field.name, field.default_factory() if callable(field.default_factory) else field.default)
        for field in msgspec.structs.fields(schema)
        if field.default is not None
    ]


def _text(_: type, value: object) -> str:
    if isinstance(value, dict | list):
        raise TypeError("Expected `str`")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _requirement(cause: str) -> str | None:
    """What msgspec expected, or None if its error is of another kind."""
    if bound := re.match(r"Expected `\w+` ([<>]=) (\S+)", cause):
        return f"{_WORDS[bound[1]]} {bound[2].removesuffix('.0')}"
    if "multiple of 1" in cause:
        return "a whole number"
    if expected := re.match(r"Expected `(.*?)(?: \| null)?`", cause):
        return _WORDS.get(expected[1]) or " or ".join(_WORDS.get(k, k) for k in expected[1].split(" | "))
    return None


def _reworded(message: str, value: Any, name: str) -> Exception:
    """From, say, "Expected `array`, got `str` - at `$.spec.taints`". The path has [...] for a mapping's key."""
    cause, _, path = message.partition(" - at `")
    of_key, _, path = path.removesuffix("`").partition("$")
    path, of_value, _ = path.partition("[...]")
    for key, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path):
        value = value[key] if key else value[int(index)]
    place = (name + path).removeprefix(".")
    field = path.rpartition(".")[2] if "." in path else place or "it"
    where = f" (at {place})" if path.count(".") > 1 else ""
    if missing := re.match(r"Object missing required field `(.*)`", cause):
        return ValueError(f"{field} has no {missing[1]!r}{where}")
    if (requirement := _requirement(cause)) is None:
        return ValueError(f"{field} is {value!r:.60}: {cause.lower()}{where}")
    if of_key or of_value:
        return TypeError(
            f"each {'key' if of_key else 'value'} of {field} must be {requirement}: {value!r:.60}{where}"
        )
    kind = ValueError if requirement.startswith("at ") else TypeError
    return kind(f"{field} must be {requirement}, not {value!r:.60}{where}")


def convert(value: object, schema: type[_T], name: str = "", *, strict: bool = True) -> _T:
    """Raises TypeError or ValueError, which names the field and its value. `name` stands for the whole.

    Without `strict`, a number may be given as text.
    """
    try:
        return msgspec.convert(value, schema, strict=strict, dec_hook=_text)
    except msgspec.ValidationError as error:
        raise _reworded(str(error), value, name) from None


def as_integer(value: Any) -> Any:
    """YAML's numbers arrive as text. What is not a whole number stays as it is, for the schema to refuse.

    msgspec's own lax mode would refuse 010 and 1_000, and read 1.000 as 1.
    """
    if isinstance(value, str) and (found := _INTEGER.fullmatch(value)):
        return int(found[1])
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_list(value: Any) -> list[Any]:
    """One item will do for a list of one."""
    return value if isinstance(value, list) else [value]


def as_mapping(given: object, keys: Sequence[str]) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError(f"expected keys such as {', '.join(keys[:3])}, not {given!r:.60}")
    return given


def respell(given: object, keys: Sequence[str], meaning: Callable[[str, Any], str]) -> dict[str, Any]:
    """A mapping written by hand, with its keys as the schema spells them, and without its nulls.

    `meaning` is given each key as lower-case letters and digits, and its value. Keys that start with x- or $ are
    for other tools.
    """
    fields = {}
    for spelling, value in as_mapping(given, keys).items():
        key = meaning("".join(filter(str.isalnum, spelling.lower())), value)
        if key in fields:
            raise ValueError(f"{spelling!r} gives {key} a second time")
        if key not in keys and not spelling.startswith(("x-", "$")):
            raise ValueError(f"unknown key {spelling!r:.60}: the keys are {', '.join(keys)}")
        if key in keys and value is not None:
            fields[key] = value
    return fields
