"""From JSON objects to the arguments that the Python API takes. The keys are those arguments' names."""

import inspect
import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import gangsched as gs
from gangsched.formats.text._documents import read_json

_T = TypeVar("_T")
NAME_BYTES = 511  # As libgangsched.h has it.
_signature = cache(inspect.signature)


def parse(text: bytes | None) -> dict[str, Any]:
    documents = [{}] if text is None else read_json("the JSON", text.decode())
    if len(documents) != 1:
        raise ValueError(f"the JSON must be one object, not {len(documents)} values")
    return fields("the JSON", documents[0])


def fields(what: str, given: object) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError(f"{what} must be an object, not {given!r:.60}")
    return given


def _each(what: str, given: object) -> list[Any]:
    if not isinstance(given, list):
        raise ValueError(f"{what} must be a list, not {given!r:.60}")
    return given


def call(what: str, function: Callable[..., _T], given: object, *first: Any) -> _T:
    """Where the key says that a value is one of the API's objects, it is made first."""
    arguments = {
        key: value if value is None or key not in _MAKERS else _MAKERS[key](value)
        for key, value in fields(what, given).items()
    }
    try:
        _signature(function).bind(*first, **arguments)
    except TypeError as error:
        known = ", ".join(list(_signature(function).parameters)[len(first) :]) or "none"
        raise ValueError(f"{what}: {error}; its keys are {known}") from None
    return function(*first, **arguments)


def gang(given: object) -> gs.Gang:
    return call("a gang", gs.Gang.of if "roles" in fields("a gang", given) else gs.Gang, given)


def job_name(name: object) -> str:
    if not isinstance(name, str) or len(name.encode()) > NAME_BYTES or "\0" in name:
        raise ValueError(f"a job's name must be text of at most {NAME_BYTES} bytes, not {name!r:.60}")
    return name


def _amount(given: Any) -> Any:
    return gs.Share(given["share"]) if isinstance(given, dict) and given.keys() == {"share"} else given


def _quota(given: object) -> gs.Quota:
    return call("a quota", gs.Quota, given)


def _by_name(what: str, make: Callable[[Any], Any]) -> Callable[[object], dict[str, Any]]:
    return lambda given: {name: make(each) for name, each in fields(what, given).items()}


def _time(given: Any) -> Any:
    return math.inf if given == "inf" else given


_MAKERS: dict[str, Callable[[Any], Any]] = {
    "gang": gang,
    "roles": _by_name("roles", gang),
    "requests": _by_name("requests", _amount),
    "segment": lambda given: tuple(_each("segment", given)),
    "quota": _quota,
    "quotas": _by_name("quotas", _quota),
    "pools": _by_name("pools", _quota),
    "limits": lambda given: [call("a limit", gs.Limit, each) for each in _each("limits", given)],
    "order": lambda given: call("an order", gs.Multifactor, given) if isinstance(given, dict) else given,
    "reservation": lambda given: call("a reservation", gs.Reservation, given),
    "end": _time,
    "half_life": _time,
    "watches": lambda given: [call("a watch", gs.fanout.Watch, each) for each in _each("watches", given)],
    "sizes": lambda given: call("sizes", gs.fanout.Sizes, given) if isinstance(given, dict) else given,
}


def all_of(what: str, kind: Callable[..., _T], given: object) -> list[_T]:
    return [call(f"one of {what}", kind, each) for each in _each(what, given)]
