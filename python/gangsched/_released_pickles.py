"""Keeps the pickles of earlier releases loading.

A pickle names the module of each class and function that it needs. Those modules are private, and have moved. An
import of an old name gives an empty module that looks its attributes up where they are now.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

# Both sides are below `gangsched.`.
MOVED = {
    "_cluster": "_cluster.cluster",
    "_core.nodeset": "_core",
    "_core.placement": "_core",
    "_explain": "_cluster.explain",
    "_fault_log": "_model.faults",
    "_faults": "_model.faults",
    "_fragmentation": "_analysis.fragmentation",
    "_gang": "_model.gang",
    "_node": "_model.node",
    "_optimum": "_analysis.optimum",
    "_queue_view": "_cluster.queue_view",
    "_quota": "_model.quota",
    "_result": "_sim.result _sim.record",
    "_scheduler": "_scheduler.scheduler",
    "_simulate": "_sim.simulate",
    "_state": "",
    "_state.pickles": "_persist.pickles",
    "_trace": "_model.trace",
    "_view": "_cluster.view",
    "_catalog": "_cluster.catalog",
    "_labels": "_cluster.labels",
    "_topology": "_cluster.topology",
    "_workload": "_sim.workload",
    "formats._outages": "formats._fault_logs",
    "lab": "",
    "lab._capacity": "_capacity.capacity",
    "lab._compare": "_compare.compare",
    "lab._comparison": "_compare.comparison",
    "lab._publish": "_report.publish",
    "lab._timeline": "_compare.digest",
}


def _lookup(old: str) -> Callable[[str], object]:
    def find(name: str) -> object:
        for new in MOVED[old].split():
            if not name.startswith("__") and hasattr(module := import_module(f"gangsched.{new}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'gangsched.{old}' has no attribute {name!r}")

    return find


class _Importer:
    """It comes last on `sys.meta_path`, so it is asked only for modules that do not exist."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        known = package == "gangsched" and old in MOVED
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _lookup(module.__name__.partition(".")[2])


def install() -> None:
    importer = _Importer()
    sys.modules[
        "gangsched._core"
    ].__path__ = []  # It was a package, and only a package has modules to import.
    sys.meta_path.append(importer)
    for name in ("gangsched._cluster", "gangsched._scheduler"):  # These names are now those of packages.
        importer.exec_module(sys.modules[name])
