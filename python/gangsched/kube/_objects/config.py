"""The ConfigMap: teams and their quotas, spares, a default estimate and reservations."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from gangsched import _checks
from gangsched._model.quota import Quota, checked_quotas
from gangsched._model.reservation import Reservation
from gangsched._model.selectors import checked_selector
from gangsched.formats.text._documents import read_yaml
from gangsched.formats.text._durations import duration
from gangsched.formats.text._schemas import Count, OrNull, Schema, as_integer, convert
from gangsched.kube._objects.fields import Object, dig
from gangsched.kube._objects.nodes import NAME_LABEL
from gangsched.kube._objects.selectors import among

KEY = "config.yaml"
LAST_GOOD = "gangsched/last-good"  # An annotation, so that a new leader has it too.


class _Part(Schema, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class _Pool(_Part, frozen=True):
    guaranteed: OrNull[dict[str, str]] = {}
    limit: OrNull[dict[str, str]] = {}


class _Team(_Pool, frozen=True):
    namespaces: OrNull[tuple[str, ...]] = ()
    parent: str | None = None
    weight: OrNull[float] = 1
    lend: dict[str, str] | None = None
    pools: OrNull[dict[str, Any]] = {}


class _Window(_Part, frozen=True):
    start: str
    end: str | None = None
    nodes: tuple[str, ...] | None = None
    selector: str | None = None
    teams: OrNull[tuple[str, ...]] = ()


class _Document(_Part, frozen=True):
    team_label: str | None = None
    teams: OrNull[dict[str, Any]] = {}
    spares: Any = None
    default_estimate: str | None = None
    reservations: OrNull[dict[str, Any]] = {}
    admit_pod_groups: OrNull[bool] = True


class Window(NamedTuple):
    selector: str
    start: float
    end: float
    teams: tuple[str, ...]


@dataclass(frozen=True)
class Config:
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    team_of_namespace: Mapping[str, str] = field(default_factory=dict)
    team_label: str | None = None
    spares: int | tuple[str, ...] = 0
    default_estimate: float | None = None
    reservations: Mapping[str, Window] = field(default_factory=dict)
    admit_pod_groups: bool = True


class ConfigMap(NamedTuple):
    data: dict[str, str]
    last_good: str | None
    namespace: str
    name: str
    uid: str


def read_config_map(item: Object) -> ConfigMap:
    metadata = item["metadata"]
    last_good = dig(metadata, "annotations", LAST_GOOD)
    return ConfigMap(
        item.get("data") or {}, last_good, metadata["namespace"], metadata["name"], metadata["uid"]
    )


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def _quota(team: _Team) -> Quota:
    given = {selector: convert(pool or {}, _Pool, "a pool") for selector, pool in team.pools.items()}
    pools = {selector: Quota(pool.guaranteed, limit=pool.limit) for selector, pool in given.items()}
    return Quota(
        team.guaranteed, limit=team.limit, parent=team.parent, weight=team.weight, lend=team.lend, pools=pools
    )


def _time(text: str) -> float:
    if (moment := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError(f"the time {text!r} needs a zone, as in 2027-01-31T08:00:00Z")
    return moment.timestamp()


def _window(given: _Window, quotas: Mapping[str, Quota]) -> Window:
    if given.nodes is not None and given.selector is not None:
        raise ValueError("give nodes or a selector, not both")
    if unknown := set(given.teams) - quotas.keys():
        raise ValueError(f"there is no team {min(unknown)!r}")
    selector = checked_selector(given.selector if given.nodes is None else among(NAME_LABEL, given.nodes))
    checked = Reservation((), _time(given.start), math.inf if given.end is None else _time(given.end))
    return Window(selector, checked.start, checked.end, given.teams)


def _spares(given: Any) -> int | tuple[str, ...]:
    if isinstance(given, list):
        return tuple(_checks.text("a spare's name", name) for name in given)
    return convert(as_integer(given or 0), Count, "spares")


def read_config(data: Mapping[str, str]) -> Config:
    """Raises ValueError, which names the place and the cause."""
    if odd := data.keys() - {KEY}:
        raise ValueError(f"its one key must be {KEY}, not {min(odd)}")
    first, *others = read_yaml(KEY, data.get(KEY, "")) or [{}]
    if others:
        raise ValueError(f"{KEY} must be one YAML document")
    with _at(KEY):
        document = convert(first, _Document, strict=False)
        spares = _spares(document.spares)
    quotas, homes, windows = {}, dict[str, str](), {}
    for name, given in document.teams.items():
        with _at(f"team {name!r}"):
            team = convert(given or {}, _Team, strict=False)
            quotas[_checks.text("its name", name)] = _quota(team)
            if shared := homes.keys() & team.namespaces:
                raise ValueError(
                    f"the namespace {min(shared)} is already that of team {homes[min(shared)]!r}"
                )
            homes |= dict.fromkeys(team.namespaces, name)
    for name, given in document.reservations.items():
        with _at(f"reservation {name!r}"):
            windows[_checks.text("its name", name)] = _window(convert(given, _Window), quotas)
    with _at("defaultEstimate"):
        estimate = None if document.default_estimate is None else duration(document.default_estimate)
    return Config(
        checked_quotas(quotas),
        homes,
        document.team_label,
        spares,
        estimate,
        windows,
        document.admit_pod_groups,
    )
