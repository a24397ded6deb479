"""The folders are the layers: each imports only from those before it, and no modules import each other in a ring."""

import ast
import graphlib
import re

import pytest

from tests.support.samples import ROOT

PACKAGE = ROOT / "python/gangsched"

# From the bottom up. A module belongs to the longest entry that its name starts with.
LAYERS = """
    _core.support _core.bitmap _core.watch _core.cluster _core.placement _core.scheduler _core.journal
    _core.simulator _core.bindings _core.capi _core.library _core
    _checks _config _export _released_pickles _model _cluster _scheduler _sim _analysis _persist _journal fanout
    formats.text formats.tables formats._inventory formats.traces formats.slurm formats.kubernetes formats.clusters
    formats _forecast _compare _gate _report plot _capacity __init__ _library testing kube cli __main__
""".split()  # noqa: SIM905


def name_of(path):
    if path.suffix in (".pyx", ".pxd"):
        parts = path.relative_to(ROOT / "core").with_suffix("").parts
        return "_core" if parts == ("module",) else ".".join(["_core", *parts])
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {path: name_of(path) for path in [*ROOT.glob("core/**/*.p[xy][dx]"), *PACKAGE.rglob("*.py*")]}
SOURCES = {path: name for path, name in SOURCES.items() if path.suffix != ".pyc"}
MODULES = set(SOURCES.values())


def module_of(dotted):
    """The module that `gangsched.a.b.c` is, or is a name in."""
    parts = dotted.split(".")[1:]
    names = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((name for name in names if name in MODULES), "__init__")


def imports_of(path):
    """Wherever they stand: in functions and under TYPE_CHECKING too."""
    text = path.read_text(encoding="utf-8")
    if path.suffix in (".pyx", ".pxd"):
        names = re.findall(r"^ *(?:from|c?import) ([\w.]+)", text, re.M)
    else:
        names = re.findall(r'import_module\("([\w.]+)"', text)
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names += [prefix + alias.name for alias in node.names]
    return {module_of(name) for name in names if name.partition(".")[0] == "gangsched"} - {SOURCES[path]}


def layer_of(module):
    return LAYERS.index(max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len))


IMPORTS = [(name, other) for path, name in SOURCES.items() for other in imports_of(path)]


def test_a_layer_imports_only_from_those_below():
    assert {layer_of(name) for name in MODULES} == set(range(len(LAYERS)))
    assert [(name, other) for name, other in IMPORTS if layer_of(other) > layer_of(name)] == []


def test_there_is_no_import_cycle():
    graph = graphlib.TopologicalSorter()
    for name, other in IMPORTS:
        graph.add(name, other)
    assert list(graph.static_order())


@pytest.mark.parametrize("folder", ["core", "python/gangsched", "tests"])
def test_at_most_ten_modules_lie_loose(folder):
    assert 0 < len({path.stem for path in (ROOT / folder).glob("*.p[xy]*")}) <= 10


def test_the_architecture_page_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert {path.parent.name for path in SOURCES if f"{path.parent.name}/" not in page} == set()
