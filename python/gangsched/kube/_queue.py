"""Works the queue out as the leader does, from one list of the cluster. It writes nothing."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from gangsched._scheduler.plugins import BUILT_IN
from gangsched.kube._api import Api, connect
from gangsched.kube._deciding.gang import GangState
from gangsched.kube._deciding.host import Host
from gangsched.kube._leader import FLAGS_ANNOTATION, leases_of
from gangsched.kube._metrics import Metrics
from gangsched.kube._objects.fields import Object, dig
from gangsched.kube._objects.store import Store
from gangsched.kube._settings import Settings
from gangsched.kube._watching import Informers
from gangsched.kube._writing.status import Reporter
from gangsched.kube._writing.writer import Writer


class _Flags(msgspec.Struct):
    mode: Literal["bind", "gate"]
    topology: tuple[str, ...]
    backfill: str | int
    order: str
    policy: str
    preemption: bool
    evict_bare_pods: bool


async def _as_the_leader(api: Api, settings: Settings, notes: list[str]) -> Settings:
    """A function that the leader loads from a file is never loaded here."""
    path = f"{leases_of(settings)}/{settings.scheduler_name}"
    reply = await api.request("GET", path)
    if not (reply.ok and (text := dig(reply.json(), "metadata", "annotations", FLAGS_ANNOTATION))):
        notes.append(f"no leader has left its flags in {path}, so this assumes the defaults")
        return settings
    flags = msgspec.structs.asdict(msgspec.json.decode(text, type=_Flags))
    for name in ("order", "policy"):
        if flags[name] not in BUILT_IN[name]:
            notes.append(
                f"the leader's {name} is {flags.pop(name)}, and this assumes {getattr(settings, name)}"
            )
    return replace(settings, **flags)


def _date(seconds: float | None) -> str | None:
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _row(host: Host, gang: GangState, place: int | None) -> Object:
    roll = gang.roll
    account = host.account(gang, discreet=False) if roll.waiting else None
    return {
        "namespace": roll.key.namespace,
        "name": roll.key.name,
        "state": "partial" if roll.missing else "running" if roll.bound else "waiting",
        "place": place,
        "team": gang.team,
        "priority": roll.priority,
        "minimum": roll.minimum,
        "bound": len(roll.bound),
        "waiting": len(roll.waiting),
        "submitted": _date(gang.submitted),
        "started": _date(gang.started),
        "waits_for": account and account.cause,
        "message": account and account.message,
        "expected_start": _date(account.start) if account else None,
    }


def listing(host: Host) -> Object:
    """Queued gangs come first, in their order, then those that cannot be queued, and then those that run."""
    scheduler = host.setup.scheduler
    scheduler._set_now(host.now())
    pending: Any = scheduler.pending
    places = {key: place for place, (key, _) in enumerate(pending, 1)}
    gangs = [gang for gang in host.gangs.values() if gang.roll.bound or gang.roll.waiting]
    gangs.sort(
        key=lambda g: (places.get(g.roll.key, len(places) + 1), not g.roll.waiting, g.submitted, g.roll.key)
    )
    teams = [
        {
            "name": name,
            "parent": quota.parent,
            "usage": {resource: amount for resource, amount in scheduler.usage(name).items() if amount},
            "guaranteed": dict(quota.guaranteed),
            "limit": dict(quota.limit),
        }
        for name, quota in host.setup.config.quotas.items()
    ]
    return {"gangs": [_row(host, gang, places.get(gang.roll.key)) for gang in gangs], "teams": teams}


async def read_queue(settings: Settings) -> Object:
    metrics, notes = Metrics(), list[str]()
    async with connect(settings, metrics) as api:
        await api.check("/api/v1/nodes")
        await api.check("/api/v1/pods")
        settings = replace(await _as_the_leader(api, settings, notes), dry_run=True)
        store = Store(settings)
        informers = Informers(api, store, settings)
        await asyncio.gather(*(informer.list() for informer in informers.for_deciding))
        if refusal := next(filter(None, (informer.refusal for informer in informers.needed)), None):
            raise ValueError(refusal)
        notes += filter(None, (informer.refusal for informer in informers.for_deciding))
        reporter = Reporter(api, store, settings)
        rules = {name: getattr(settings, name) for name in ("backfill", "order", "policy", "preemption")}
        host = Host(
            store, Writer(api, store, reporter, settings, metrics), reporter, settings, rules, metrics
        )
        while not host.take_stock():
            pass
    notes += ["the ConfigMap's latest edit is refused: its Events say why"] * host.config_is_refused
    return listing(host) | {"notes": notes}
