"""All-or-nothing gang scheduling and watch fan-out for large training clusters."""

import typing as _typing
from importlib import import_module as _import_module

from gangsched import _released_pickles, fanout
from gangsched._analysis.fragmentation import fragmentation
from gangsched._analysis.optimum import Optimum, optimum
from gangsched._cluster.cluster import Cluster
from gangsched._cluster.explain import Explanation
from gangsched._cluster.least_fragmentation import LeastFragmentation
from gangsched._cluster.queue_view import QueueView, VictimView
from gangsched._cluster.view import View
from gangsched._config import __version__ as __version__
from gangsched._config import get_include, show_config
from gangsched._core import Batch, NodeSet, Placement
from gangsched._core import c_api_table as _c_api_table
from gangsched._model.faults import Checkpoints, Faults
from gangsched._model.gang import Gang
from gangsched._model.limit import Limit
from gangsched._model.multifactor import Multifactor
from gangsched._model.node import Node
from gangsched._model.quota import Quota
from gangsched._model.reservation import Reservation
from gangsched._model.share import Share
from gangsched._model.trace import Trace
from gangsched._scheduler.inspection import JobStatus
from gangsched._scheduler.scheduler import Decision, Scheduler
from gangsched._sim.result import Result, Summary
from gangsched._sim.simulate import simulate
from gangsched._sim.simulation import Simulation
from gangsched._sim.workload import generate_trace
from gangsched.fanout._count import checked_stream as _checked_stream

_C_API = _c_api_table(_checked_stream)


def _pickler(_owner: object) -> _typing.Any:
    """Saved state is a layer above clusters and schedulers, and loads msgspec, so they get it from here."""
    return _import_module("gangsched._persist.pickles")


def _keep_journal(scheduler: Scheduler, path: str, *, sync: bool) -> None:
    _import_module("gangsched._journal.keeper").begin(scheduler, path, sync=sync)


Cluster._pickler = Scheduler._pickler = _pickler
Scheduler._keep_journal = _keep_journal
_released_pickles.install()

# The layers above the API are imported when one of their names is first used.
_ELSEWHERE = {
    "Comparison": "gangsched._compare.comparison",
    "ComparisonRow": "gangsched._compare.rows",
    "Sizing": "gangsched._compare.sizing",
    "capacity": "gangsched._capacity.capacity",
    "compare": "gangsched._compare.compare",
    "load": "gangsched.formats._saved",
    "read_cluster": "gangsched.formats",
    "read_faults": "gangsched.formats._fault_logs",
    "read_services": "gangsched.formats",
    "Site": "gangsched.formats._site",
    "read_site": "gangsched.formats._site",
    "read_trace": "gangsched.formats",
    "save": "gangsched.formats._saved",
    "size": "gangsched._compare.sizing",
    "write_report": "gangsched._report.publish",
}

if _typing.TYPE_CHECKING:
    from gangsched._capacity.capacity import capacity
    from gangsched._compare.compare import compare
    from gangsched._compare.comparison import Comparison
    from gangsched._compare.rows import ComparisonRow
    from gangsched._compare.sizing import Sizing, size
    from gangsched._report.publish import write_report
    from gangsched.formats import read_cluster, read_services, read_trace
    from gangsched.formats._fault_logs import read_faults
    from gangsched.formats._saved import load, save
    from gangsched.formats._site import Site, read_site
else:

    def __getattr__(name: str) -> object:
        if name not in _ELSEWHERE:
            raise AttributeError(f"module 'gangsched' has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(_ELSEWHERE[name]), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_ELSEWHERE})


__all__ = [
    "Batch",
    "Checkpoints",
    "Cluster",
    "Comparison",
    "ComparisonRow",
    "Decision",
    "Explanation",
    "Faults",
    "Gang",
    "JobStatus",
    "LeastFragmentation",
    "Limit",
    "Multifactor",
    "Node",
    "NodeSet",
    "Optimum",
    "Placement",
    "QueueView",
    "Quota",
    "Reservation",
    "Result",
    "Scheduler",
    "Share",
    "Simulation",
    "Site",
    "Sizing",
    "Summary",
    "Trace",
    "VictimView",
    "View",
    "capacity",
    "compare",
    "fanout",
    "fragmentation",
    "generate_trace",
    "get_include",
    "load",
    "optimum",
    "read_cluster",
    "read_faults",
    "read_services",
    "read_site",
    "read_trace",
    "save",
    "show_config",
    "simulate",
    "size",
    "write_report",
]
