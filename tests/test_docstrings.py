"""`help()` is enough: every public name has a docstring, in Google's style, whose examples run."""

import dataclasses
import doctest
import inspect
import re
from typing import is_typeddict

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import gangsched as gs
from gangsched import fanout, plot, testing

MODULES = {"gs": gs, "fanout": fanout, "plot": plot, "testing": testing}
# Their constructors are not for users: only gangsched makes the first two, and the last is a protocol.
NOT_CONSTRUCTED = (gs.Result, gs.View, testing.Host)
# A compiled method has no annotation to say that it returns None.
COMPILED_WITHOUT_RESULT = ("gs.Cluster.release",)


def public_names():
    """Each name, its value, and the module or class that has it."""
    for prefix, module in MODULES.items():
        for key in module.__all__:
            value = getattr(module, key)
            yield f"{prefix}.{key}", value, module
            if inspect.isclass(value) and not (is_typeddict(value) or value is testing.Host):
                fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
                for member in sorted({*dir(value), *(field.name for field in fields)}):
                    if not member.startswith("_"):
                        yield f"{prefix}.{key}.{member}", getattr(value, member, None), value


NAMES = list(public_names())
CALLABLES = {name: value for name, value, _ in NAMES if callable(value)}
ATTRIBUTES = {
    name: (value, owner)
    for name, value, owner in NAMES
    if not callable(value) and not inspect.ismodule(value)
}
WITH_EXAMPLES = {
    name: value
    for name, value in [*MODULES.items(), *((name, value) for name, value, _ in NAMES if name != "gs.fanout")]
    if ">>>" in (value.__doc__ or "")
}


def section(value, title):
    found = re.search(rf"^{title}:\n((?: .*\n|\n)+)", inspect.cleandoc(value.__doc__ or "") + "\n", re.M)
    return found[1] if found else ""


def entries(value, title):
    return re.findall(r"^    \*{0,2}(\w+)(?: \(.*?\))?:\s+\S", section(value, title), re.M)


def described(owner):
    """The attributes that the docstring of a module, or of a class or its bases, describes."""
    return {
        name
        for each in getattr(owner, "__mro__", [owner])
        for name in entries(each, "Args") + entries(each, "Attributes")
    }


def signature(value):
    """None for a compiled class that does not give one."""
    try:
        return inspect.signature(value)
    except ValueError:
        return None


@pytest.mark.parametrize("name", CALLABLES)
def test_arguments_result_and_example_are_documented(name):
    value = CALLABLES[name]
    assert ">>>" in section(value, "Examples")
    if value in NOT_CONSTRUCTED or (found := signature(value)) is None:
        return
    arguments = [each for each in found.parameters if each != "self" and not each.startswith("_")]
    if inspect.isclass(value):
        assert set(arguments) <= described(value)
        assert set(entries(value, "Args")) <= set(arguments)
    else:
        assert sorted(entries(value, "Args")) == sorted(arguments)
        returns = found.return_annotation not in (None, "None") and name not in COMPILED_WITHOUT_RESULT
        assert bool(section(value, "Returns")) == returns


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_attributes_are_documented(name):
    value, owner = ATTRIBUTES[name]
    if isinstance(value, property) or inspect.isgetsetdescriptor(value):
        assert value.__doc__
    else:
        assert name.rpartition(".")[2] in described(owner)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    text, names = WITH_EXAMPLES[name].__doc__, {"gs": gs, "np": np, "fanout": fanout}
    examples, report = doctest.DocTestParser().get_doctest(text, names, name, None, None), []
    outcome = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    pyplot.close("all")
    assert outcome.attempted
    assert not outcome.failed, "".join(report)
