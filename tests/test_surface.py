"""The public surface is kept for good, so it changes only on purpose: by a new line in surface.txt.

`python -m tests.test_surface` prints the lines as they are now.
"""

import dataclasses
import inspect
from pathlib import Path
from typing import is_typeddict

import click

import gangsched as gs
from gangsched import cli, plot, testing


def call(name, function):
    """A line for each argument, with its position if it has one, so that a new one changes no old line."""
    yield name
    try:
        parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    except ValueError:
        return
    for position, each in enumerate(parameters):
        if not each.name.startswith("_") and each.name not in ("args", "kwargs"):
            yield f"{name}({'' if each.kind == each.KEYWORD_ONLY else f'{position}:'}{each.name})"


def members(name, value):
    if not inspect.isclass(value):
        yield from call(name, value) if callable(value) else [name]
        return
    if is_typeddict(value):
        yield from [name, *(f"{name}[{key}]" for key in value.__annotations__)]
        return
    yield from call(name, value)
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for key in {*dir(value), *fields} - {*dir(tuple)}:
        if not key.startswith("_"):
            member = None if key in fields else getattr(value, key)
            yield from call(f"{name}.{key}", member) if inspect.isroutine(member) else [f"{name}.{key}"]


def flags(name, command):
    yield from (f"{name} {flag}" for each in command.params for flag in each.opts + each.secondary_opts)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for key in command.list_commands(context):
            yield from flags(f"{name} {key}", command.get_command(context, key))


def surface():
    modules = {"gs": gs, "fanout": gs.fanout, "plot": plot, "testing": testing}
    lines = [
        line
        for prefix, module in modules.items()
        for key in module.__all__
        for line in members(f"{prefix}.{key}", getattr(module, key))
    ]
    (group,) = (value for value in vars(cli).values() if isinstance(value, click.Group))
    return sorted({*lines, *flags("gangsched", group)})


KEPT = Path(__file__).with_name("surface.txt")


def test_nothing_public_has_gone_or_come_unnoticed():
    assert surface() == KEPT.read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
