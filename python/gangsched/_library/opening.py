"""What libgangsched opens, from JSON or from files."""

import os
from typing import Any

import gangsched as gs
from gangsched._library.arguments import all_of, call, gang, job_name, parse


def _is_ours(paths: list[str]) -> bool:
    """Whether it is saved state or a journal."""
    if len(paths) > 1 or not os.path.isfile(paths[0]):
        return False
    with open(paths[0], "rb") as file:
        return file.read(18).startswith((b"gangsched-state ", b"gangsched-journal "))


def open_cluster(text: bytes | None) -> gs.Cluster:
    """A number of nodes is for `Cluster.uniform`. Anything else is as in a cluster file."""
    if type((given := parse(text)).get("nodes")) is int and "name" not in given:
        return call("a uniform cluster", gs.Cluster.uniform, given)
    from gangsched.formats.clusters._detect import read_document

    return read_document("the JSON", given)


def read_cluster(paths: list[str]) -> gs.Cluster:
    found = gs.load(paths[0]) if _is_ours(paths) else gs.read_cluster(*paths)
    if not isinstance(found, gs.Cluster):
        raise ValueError(f"{paths[0]} holds a scheduler: open it with gsched_scheduler_read")
    return found


def open_gang(text: bytes | None) -> tuple[gs.Gang, Any]:
    policy = (given := parse(text)).pop("policy", None)
    return gang(given), policy


def open_scheduler(cluster: gs.Cluster, text: bytes | None) -> gs.Scheduler:
    return call("a scheduler's options", gs.Scheduler, parse(text), cluster)


def _scheduler_of(site: gs.Site) -> gs.Scheduler:
    options = dict(site.options)
    reservations = options.pop("reservations", {})
    scheduler = gs.Scheduler(site.cluster, **options)
    for name, reservation in reservations.items():
        scheduler.reserve(name, reservation)
    return scheduler


def read_scheduler(paths: list[str]) -> gs.Scheduler:
    if not _is_ours(paths):
        return _scheduler_of(gs.read_site(*paths))
    if not isinstance(found := gs.load(paths[0]), gs.Scheduler):
        raise ValueError(f"{paths[0]} holds a cluster: open it with gsched_cluster_read")
    names = [job_name(str(name) if type(name) is int else name) for name in found._slots]
    if len(set(names)) < len(names):
        raise ValueError(f"{paths[0]}: two jobs have the same name as text, such as 7 and '7'")
    return found


def open_fanout(text: bytes | None) -> tuple[list[gs.fanout.Service], dict[str, Any]]:
    given = parse(text)
    services = all_of("services", gs.fanout.Service, given.pop("services", []))
    return services, call("a fan-out", lambda **options: options, given)
