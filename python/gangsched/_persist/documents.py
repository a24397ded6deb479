"""A cluster or a scheduler, to and from the JSON that a saved file and a journal both hold."""

from typing import Any

import msgspec

from gangsched._cluster.cluster import Cluster
from gangsched._core import NodeSet
from gangsched._persist import clusters, schedulers, schema, version1
from gangsched._persist.names import hashable_name, plain_name
from gangsched._scheduler.scheduler import Scheduler

# A few bytes can describe many nodes, so this bounds the memory and time that a small file can ask for.
_MAX_ENTRIES = 2**27


def _check_size(document: schema.Document, *, has_claims: bool = True) -> None:
    cluster, jobs = document.cluster, document.scheduler.jobs if document.scheduler and has_claims else []
    placements = [*cluster.placements, *(job.claim for job in jobs if job.claim)]
    entries = (cluster.numbered + len(cluster.names)) * (len(cluster.capacity) + len(cluster.topology))
    entries += sum(count for label in cluster.labels.values() for code, count in label.codes if code >= 0)
    roles = [role for placement in placements for role in placement.roles]
    for *_, count, text in (seats for role in roles for seats in role.nodes + role.devices):
        if entries > _MAX_ENTRIES:
            break
        entries += count * len(NodeSet(text))
    if entries > _MAX_ENTRIES:
        raise ValueError(
            f"a file holds at most {_MAX_ENTRIES:,} of nodes' resources, nodes' labels and members, "
            f"not {entries:,} or more"
        )


def encode(cluster: Cluster, scheduler: Scheduler | None) -> bytes:
    """The caller holds the cluster's lock."""
    saved = None if scheduler is None else schedulers.describe_scheduler(scheduler, plain_name)
    document = schema.Document(clusters.describe_cluster(cluster), saved)
    _check_size(document, has_claims=scheduler is not None and bool(scheduler._exceptional()))
    return schema.encode(document)


def decode(version: int, body: bytes, *rules: Any) -> Cluster | Scheduler:
    """`rules` are the policy, the order and the victims that stand in for the saved ones, or None."""
    try:
        if version == 1:
            document = version1.migrate(msgspec.json.decode(body, type=version1.Document))
        else:
            document = msgspec.json.decode(body, type=schema.Document)
        _check_size(document)
        cluster = clusters.restore_cluster(document.cluster)
        if document.scheduler is None:
            if any(rule is not None for rule in rules):
                raise ValueError("it holds a cluster, which takes no policy or order, nor victims")
            return cluster
        for job in document.scheduler.jobs:
            job.name = hashable_name(job.name)
        blank = Scheduler.__new__(Scheduler)
        scheduler = schedulers.restore_scheduler(blank, cluster, document.scheduler, *rules)
        scheduler.check()
        return scheduler
    except (msgspec.MsgspecError, RecursionError, AssertionError) as error:
        raise ValueError(str(error)) from None
