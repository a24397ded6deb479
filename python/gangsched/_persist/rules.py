"""Quotas, limits, reservations and multifactor orders, to and from their documents."""

import math

from msgspec import structs

from gangsched._core import NodeSet
from gangsched._model.limit import Limit
from gangsched._model.multifactor import Multifactor
from gangsched._model.quantities import show_amounts
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._persist import schema
from gangsched._persist.clusters import nodes_among


def describe_quota(quota: Quota) -> schema.Quota:
    pools = {selector: describe_quota(pool) for selector, pool in quota.pools.items()}
    return schema.Quota(
        quota._guaranteed, quota._limit, quota._lend, quota.parent, quota.weight, pools, quota.max_jobs
    )


def restore_quota(saved: schema.Quota) -> Quota:
    return Quota(
        show_amounts(saved.guaranteed),
        limit=show_amounts(saved.limit),
        lend=show_amounts(saved.lend),
        parent=saved.parent,
        weight=saved.weight,
        pools={selector: restore_quota(pool) for selector, pool in saved.pools.items()},
        max_jobs=saved.max_jobs,
    )


def describe_limit(limit: Limit) -> schema.Limit:
    return schema.Limit(limit._resources, limit.max_jobs, limit.max_backfill, *limit._category)


def restore_limit(saved: schema.Limit) -> Limit:
    return Limit(
        show_amounts(saved.resources),
        max_jobs=saved.max_jobs,
        max_backfill=saved.max_backfill,
        user=saved.user,
        qos=saved.qos,
        partition=saved.partition,
    )


def describe_multifactor(order: Multifactor | None) -> schema.Multifactor | None:
    if order is None:
        return None
    return structs.replace(schema.Multifactor(**order._settings), half_life=schema.real(order.half_life))


def restore_multifactor(saved: schema.Multifactor | None) -> Multifactor | None:
    if saved is None:
        return None
    return Multifactor(**structs.asdict(structs.replace(saved, half_life=float(saved.half_life))))


def describe_reservation(given: Reservation) -> schema.Reservation:
    return schema.Reservation(
        str(given.nodes), given.start, "inf" if given.end == math.inf else given.end, given.teams
    )


def restore_reservation(saved: schema.Reservation, known: NodeSet) -> Reservation:
    return Reservation(nodes_among(saved.nodes, known), saved.start, float(saved.end), saved.teams)
