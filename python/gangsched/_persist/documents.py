"""A cluster or a scheduler, to and from the JSON that a saved file and a journal both hold."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

import msgspec

from gangsched._cluster.cluster import Cluster
from gangsched._core import NodeSet
from gangsched._persist import clusters, schedulers, schema, version1
from gangsched._persist.names import hashable_name, plain_name
from gangsched._scheduler.scheduler import Scheduler

# A few bytes can describe many nodes, so this bounds the memory and time that a small file can ask for.
_MAX_ENTRIES = 2**27


def _members(document: schema.Document) -> Iterator[int]:
    jobs = document.scheduler.jobs if document.scheduler else []
    for placement in (*document.cluster.placements, *(job.claim for job in jobs if job.claim)):
        for *_, count, text in (seats for role in placement.roles for seats in role.nodes + role.devices):
            yield count * len(NodeSet(text))


def _check_size(cluster: schema.Cluster, members: Iterable[int]) -> None:
    entries = (cluster.numbered + len(cluster.names)) * (len(cluster.capacity) + len(cluster.topology))
    entries += sum(count for label in cluster.labels.values() for code, count in label.codes if code >= 0)
    totals = accumulate(members, initial=entries)
    entries = next((total for total in totals if total > _MAX_ENTRIES), 0)
    if entries:
        raise ValueError(
            f"a file holds at most {_MAX_ENTRIES:,} of nodes' resources, nodes' labels and members, "
            f"not {entries:,} or more"
        )


def encode(cluster: Cluster, scheduler: Scheduler | None) -> bytes:
    """The caller holds the cluster's lock."""
    saved = None if scheduler is None else schedulers.describe_scheduler(scheduler, plain_name)
    document = schema.Document(clusters.describe_cluster(cluster), saved)
    claims = (
        [scheduler._allocations(slot)[2] for slot in scheduler._exceptional()]
        if scheduler is not None
        else []
    )
    _check_size(document.cluster, map(len, filter(None, [*cluster._placements(), *claims])))
    return schema.encode(document)


def decode(version: int, body: bytes, *rules: Any) -> Cluster | Scheduler:
    """`rules` are the policy, the order and the victims that stand in for the saved ones, or None."""
    try:
        if version == 1:
            document = version1.migrate(msgspec.json.decode(body, type=version1.Document))
        else:
            document = msgspec.json.decode(body, type=schema.Document)
        _check_size(document.cluster, _members(document))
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
