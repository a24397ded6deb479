"""The compiled core. Its sources are in core/; nothing here is public."""

from gangsched._core import kernels
from gangsched._core.capi import table
from gangsched._core.cluster import ClusterBase
from gangsched._core.fanout_arrays import count_stream
from gangsched._core.memory import fail_allocation
from gangsched._core.nodeset import NODE_LIMIT, NodeSet
from gangsched._core.placement import (
    DEPTH_LIMIT,
    NEED,
    PIECE,
    RESOURCE_LIMIT,
    Batch,
    Placement,
    unpack_pieces,
)
from gangsched._core.podwise import replay_pods
from gangsched._core.policy import POLICIES
from gangsched._core.replay import address_of, replay_trace
from gangsched._core.scheduler import BookOwner
from gangsched._core.shape import Compiled, Eligible, GangBase
from gangsched._core.storm import CLIENT, run_storm

__all__ = [
    "CLIENT",
    "DEPTH_LIMIT",
    "NEED",
    "NODE_LIMIT",
    "PIECE",
    "POLICIES",
    "RESOURCE_LIMIT",
    "Batch",
    "BookOwner",
    "ClusterBase",
    "Compiled",
    "Eligible",
    "GangBase",
    "NodeSet",
    "Placement",
    "address_of",
    "count_stream",
    "fail_allocation",
    "kernels",
    "replay_pods",
    "replay_trace",
    "run_storm",
    "table",
    "unpack_pieces",
]
