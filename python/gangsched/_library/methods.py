"""The methods that libgangsched calls by name."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

import gangsched as gs
from gangsched._library.arguments import all_of, call, job_name, parse

Methods = dict[type, dict[str, Callable[..., Any]]]


def _named(owner: type, names: str) -> dict[str, Callable[..., Any]]:
    found = {name: getattr(owner, name) for name in names.split()}
    return {name: getattr(each, "fget", each) for name, each in found.items()}


def _save(subject: gs.Cluster | gs.Scheduler, path: str) -> None:
    gs.save(subject, path)


def _add(cluster: gs.Cluster, nodes: object) -> None:
    cluster.add(all_of("nodes", gs.Node, nodes))


def _update(cluster: gs.Cluster, nodes: object) -> None:
    cluster.update(all_of("nodes", gs.Node, nodes))


_CHANGES: Methods = {
    gs.Cluster: _named(gs.Cluster, "cordon uncordon remove")
    | {"add": _add, "update": _update, "save": _save},
    gs.Scheduler: {"save": _save}
    | _named(gs.Scheduler, "submit update adopt set_quota reserve unreserve fail recover retest report"),
}
_QUESTIONS: Methods = {
    gs.Cluster: _named(gs.Cluster, "nodes free health topology resources names node explain"),
    gs.Scheduler: _named(
        gs.Scheduler,
        "now pending running unconfirmed job explain forecast reservations usage fair_shares stats",
    ),
}


def _job(scheduler: gs.Scheduler, given: object) -> Hashable:
    """A job that Python has named by an integer goes by its digits."""
    name = job_name(given)
    with suppress(ValueError):
        if str(int(name)) == name and int(name) in scheduler:
            return int(name)
    return name


def _call(methods: Methods, subject: object, method: bytes | None, text: bytes | None) -> Any:
    if type(subject) not in methods:
        raise ValueError("only a cluster or a scheduler has methods")
    name, own, given = (method or b"").decode(), methods[type(subject)], parse(text)
    if name not in own:
        verb = "told" if methods is _CHANGES else "asked"
        raise ValueError(
            f"a {type(subject).__name__.lower()} can be {verb} {', '.join(own)}; not {name!r:.60}"
        )
    if isinstance(subject, gs.Scheduler) and "job" in given:
        given["job"] = _job(subject, given["job"])
        if isinstance(given.get("after"), list):
            given["after"] = [_job(subject, each) for each in given["after"]]
    answer = call(name, own[name], given, subject)
    return list(map(str, answer)) if name == "pending" else answer


def _plain(value: Any) -> Any:
    """Sets of nodes are text such as "0-3,8", a placement is the node of each member, and infinity is null."""
    match value:
        case gs.NodeSet():
            return str(value)
        case gs.Placement():
            return value.members.tolist()
        case gs.Share():
            return {"share": float(value.fraction)}
        case gs.Explanation():
            keys = "verdict", "fit", "causes", "reason", "start"
            return {key: _plain(getattr(value, key)) for key in keys} | {"text": str(value)}
        case gs.JobStatus():
            found = {
                each.name: getattr(value, each.name)
                for each in dataclasses.fields(value)
                if each.name != "gang"
            }
            return _plain(found | {"after": list(map(str, value.after))})
        case gs.Reservation():
            return _plain({key: getattr(value, key) for key in ("nodes", "start", "end", "teams")})
        case gs.Node():
            return _plain({key: getattr(value, key) for key in ("name", "resources", "labels", "taints")})
        case Mapping():
            return {str(key): _plain(each) for key, each in value.items()}
    return None if value == math.inf else value


def tell(subject: object, method: bytes | None, text: bytes | None) -> None:
    _call(_CHANGES, subject, method, text)


def ask(subject: object, method: bytes | None, text: bytes | None) -> bytes:
    return msgspec.json.encode(_plain(_call(_QUESTIONS, subject, method, text)))
