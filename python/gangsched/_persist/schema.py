"""Version 4 of the saved state, which docs/reference/saved-state.md describes. It only adds to versions 2 and 3.

What a release has written must open in every later one: to change this, move the parts that change to a
module like version1.py, with a migration, and raise the version.
"""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, json

from gangsched._core import DEVICE_LIMIT, DEVICE_PARTS
from gangsched._model.share import is_gpu

VERSION = 4

Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Index = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Positive = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Name = Annotated[str, Meta(min_length=1)]
Real = float | Literal["inf", "-inf"]  # JSON has no infinity.
Serial = Annotated[int, Meta(ge=0, le=2**62)]
Time = Annotated[float, Meta(gt=-1e300, lt=1e300)]
Share = Annotated[float, Meta(ge=0, le=1e18)]
Usage = Annotated[float, Meta(ge=0, lt=1e200)]
Portion = tuple[Name, Annotated[int, Meta(ge=1, le=DEVICE_PARTS)]]  # A resource, and the parts of one device.
Device = Annotated[int, Meta(ge=0, lt=DEVICE_LIMIT)]
# A value, and how many nodes in a row have it.
Runs = list[tuple[Annotated[int, Meta(ge=-1, le=2**63 - 1)], Index]]


def real(value: float) -> Real:
    return value if math.isfinite(value) else "inf" if value > 0 else "-inf"


def _plain_text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"saved state cannot hold {value!r}")
    return str.__str__(value)


def encode(part: object) -> bytes:
    """Any name may be of a subclass of str, such as numpy's."""
    return json.encode(part, enc_hook=_plain_text)


def check_version(version: int) -> None:
    if not 1 <= version <= VERSION:
        advice = ": upgrade gangsched" if version > VERSION else ""
        raise ValueError(
            f"it has format version {version}, but this gangsched reads versions 1 to {VERSION}{advice}"
        )


class Part(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Amounts are thousandths for cpu and whole units for the rest. Sets of nodes are written as "0-63,128"."""


def split_needs(needs: Iterable[tuple[str, int]]) -> tuple[dict[str, int], tuple[str, int] | None]:
    """Into `requests` and a `share`."""
    return {name: n for name, n in needs if n > 0}, next(((name, -n) for name, n in needs if n < 0), None)


def join_needs(part: "Role | Gang") -> dict[str, int]:
    if part.share is not None and (part.share[0] in part.requests or not is_gpu(part.share[0])):
        raise ValueError(f"a member cannot have a share of {part.share[0]!r}")
    return part.requests | ({part.share[0]: -part.share[1]} if part.share else {})


class Label(Part):
    values: list[str]
    codes: Runs


class Role(Part):
    requests: dict[Name, Positive] = {}
    nodes: list[tuple[Annotated[int, Meta(ge=1, le=2**31 - 1)], str]] = []
    # With a share, `devices` takes the place of `nodes`. It has a device before each count.
    share: Portion | None = None
    devices: list[tuple[Device, Annotated[int, Meta(ge=1, le=DEVICE_PARTS)], str]] = []


class Placement(Part):
    serial: Serial
    roles: Annotated[list[Role], Meta(min_length=1, max_length=256)]
    names: tuple[Name, ...] = ()


class Cluster(Part):
    topology: list[Name]
    numbered: Index
    names: list[Name]
    capacity: dict[Name, Runs]
    labels: dict[Name, Label]
    taints: list[tuple[tuple[str, ...], str]]
    present: str
    cordoned: str
    failed: str
    preflight: str
    placements: list[Placement]
    placements_made: Serial
    notes: tuple[str, ...] = ()


class Gang(Part, tag="members"):
    size: int
    min_size: int
    requests: dict[Name, Positive] = {}
    selector: str = ""
    tolerations: tuple[str, ...] = ()
    within: str | None = None
    near: str | None = None
    segment: tuple[str, int] | None = None
    spread: str | None = None
    share: Portion | None = None


class Roles(Part, tag="roles"):
    roles: dict[Name, Gang]
    within: str | None = None
    near: str | None = None


class JobBase(Part, gc=False):
    name: Any
    gang: Index
    estimate: Real = "inf"
    priority: Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)] = 0
    team: Name | None = None
    preemptible: bool = True
    rank: Real = 0.0
    placement: Count | None = None
    ends: float | Literal["inf"] = "inf"
    stopping: bool = False
    surplus: Count | None = None
    lost: str | None = None
    claim: Placement | None = None


class Job(JobBase):
    submitted: Time | None = None
    started: Time | None = None
    preempts: bool = True
    held: bool = False
    checkpointed: Time | None = None
    after: list[Index] | None = (
        None  # Places in the list of jobs. It is empty until the step after the last ends.
    )
    eligible: Time | None = None
    user: Name | None = None
    qos: Name | None = None
    partition: Name | None = None


class Reservation(Part):
    nodes: str
    start: Time
    end: Time | Literal["inf"]
    teams: tuple[Name, ...] = ()


class Quota(Part):
    guaranteed: dict[Name, Count] = {}
    limit: dict[Name, Count] = {}
    lend: dict[Name, Count] = {}
    parent: Name | None = None
    weight: float = 1.0
    pools: dict[Name, "Quota"] = {}
    max_jobs: Count | None = None


class Limit(Part):
    resources: dict[Name, Count] = {}
    max_jobs: Count | None = None
    max_backfill: Count | None = None
    user: Name | None = None
    qos: Name | None = None
    partition: Name | None = None


class Multifactor(Part):
    age: float
    fair_share: float
    size: float
    qos: float
    partition: float
    max_age: float
    half_life: Real
    shares: dict[Name, float]
    usage: dict[Name, float]
    qos_priorities: dict[Name, float]
    partition_priorities: dict[Name, float]
    billing: dict[Name, float]
    favor_small: bool


class SchedulerBase(Part):
    backfill: str | int
    order: str | None
    policy: str | None
    quotas: dict[str, Quota] | None
    preemption: bool
    spares: Index | str
    preflight: bool
    held_spare: str
    teams: dict[str, Share]
    served: Share
    gangs: list[Gang | Roles]
    now: Time | None
    settled_until: Real
    random: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    passes: Serial
    attempts: Serial


class Scheduler(SchedulerBase):
    jobs: list[Job]
    default_estimate: Time | None = None
    grow: bool = True
    any_team: bool = False
    reservations: dict[Name, Reservation] = {}
    overdue: Index = 0
    decided: bool = False
    victims: str | None = "lowest"
    min_runtime: Time = 0.0
    limits: list[Limit] = []
    multifactor: Multifactor | None = None  # Then `order` is None.
    usage_epoch: Time | None = None
    usage: dict[str, tuple[Usage, Usage, Usage, Usage]] = {}


class Document(Part):
    cluster: Cluster
    scheduler: Scheduler | None = None
