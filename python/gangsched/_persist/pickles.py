"""Pickles hold the same versioned documents as files do, so that they too open in later releases.

A pickle names the functions here: keep their names and their arguments. A scheduler's or a placement's cluster is
pickled as an object of its own, so that those pickled together still belong together.
"""

from typing import Any, TypeVar

import msgspec

from gangsched._cluster.cluster import Cluster
from gangsched._core import Batch, NodeSet, Placement
from gangsched._persist import schema, version1
from gangsched._persist.clusters import (
    describe_cluster,
    describe_placement,
    restore_cluster,
    restore_placement,
)
from gangsched._persist.schedulers import describe_scheduler, restore_scheduler
from gangsched._scheduler.scheduler import Scheduler

_T = TypeVar("_T")


def _decode(version: int, document: bytes, kind: type[_T]) -> _T:
    schema.check_version(version)
    return msgspec.json.decode(document, type=kind)


def reduce_cluster(cluster: Cluster) -> tuple[Any, ...]:
    return load_cluster, (schema.VERSION, schema.encode(describe_cluster(cluster)))


def load_cluster(version: int, document: bytes) -> Cluster:
    return restore_cluster(_decode(version, document, schema.Cluster))


def reduce_placement(cluster: Cluster, placement: Placement, live: bool) -> tuple[Any, ...]:
    return load_placement, (
        schema.VERSION,
        cluster,
        schema.encode(describe_placement(cluster, placement)),
        live,
    )


def load_placement(version: int, cluster: Cluster, document: bytes, live: bool) -> Placement:
    saved = _decode(version, document, schema.Placement)
    with cluster._writing():
        found = cluster._find(saved.serial) if live else None
        everything = NodeSet(range(0 if found else cluster._catalog.size))
        return found or restore_placement(cluster, saved, everything, charged=False)


def load_batch(cluster: Cluster, placements: list[Placement | None]) -> Batch:
    return cluster._batch(placements)


def reduce_scheduler(scheduler: Scheduler) -> tuple[Any, ...]:
    """It is made blank and then filled in, since its jobs' names and its functions may refer back to it."""
    with scheduler.cluster._writing():
        saved = describe_scheduler(scheduler)
    names = [job.name for job in saved.jobs]
    for job in saved.jobs:
        job.name = None
    rules = scheduler._rules.functions.values()
    return blank_scheduler, (), (schema.VERSION, scheduler.cluster, schema.encode(saved), names, *rules)


def blank_scheduler() -> Scheduler:
    return Scheduler.__new__(Scheduler)


def fill_scheduler(scheduler: Scheduler, state: tuple[Any, ...]) -> None:
    version, cluster, document, names, policy, order, *victims = state
    if version == 1:
        saved = version1.migrate_scheduler(_decode(version, document, version1.Scheduler))
    else:
        saved = _decode(version, document, schema.Scheduler)
    for job, name in zip(saved.jobs, names, strict=True):
        job.name = name
    restore_scheduler(scheduler, cluster, saved, policy, order, victims[0] if victims else None)


def copy_scheduler(scheduler: Scheduler) -> Scheduler:
    with scheduler.cluster._writing():
        cluster, saved = scheduler.cluster.copy(), describe_scheduler(scheduler)
    return restore_scheduler(blank_scheduler(), cluster, saved, *scheduler._rules.functions.values())
