"""`--vary`: from what was typed to the values of a replay's options."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import click

import gangsched as gs
from gangsched.cli.loading import simulate_arguments
from gangsched.cli.options import Options
from gangsched.cli.values import parts

# Each flag that can vary, and the option of a replay that it goes into.
_OPTIONS = {
    **{name: name for name in ("spares", "speed", "victims", "preemption", "grow", "overrun")},
    **{name: name for name in ("default_estimate", "restart_time", "grace_period")},
    **dict.fromkeys(("checkpoint_interval", "checkpoint_cost"), "checkpoints"),
    **dict.fromkeys(("failure_rate", "faults", "repair_time", "preflight_time"), "faults"),
    "quota": "quotas",
    "reserve": "reservations",
}
_ALIASES = {"quotas": "quota", "reservations": "reserve", "checkpoints": "checkpoint_interval"}
_HAVE_COMMAS = ("quota", "reserve", "speed", "faults")
GRID_FLAGS = ("backfill", "order", "policy", "load")


def _parameter(name: str) -> click.Parameter:
    return next(each for each in click.get_current_context().command.params if each.name == name)


def _setting(name: str, text: str) -> dict[str, Any]:
    """The command's options that one value of a flag stands for."""
    if name in ("preemption", "grow"):
        return {f"no_{name}": not click.BOOL.convert(text, None, None)}
    parameter = _parameter(name)
    if text == "none" and not isinstance(parameter.default, str | int):
        return {name: () if parameter.multiple else None}
    if parameter.multiple:
        return {name: tuple(parameter.type.convert(each.strip(), None, None) for each in text.split(";"))}
    return {name: parameter.type.convert(text, None, None)}


def read_vary(given: Sequence[tuple[str, str]]) -> tuple[dict[str, dict[str, Any]], dict[str, list[Any]]]:
    """For each flag, the setting that each text stands for; and the values of flags that take lists anyway."""
    varied: dict[str, dict[str, Any]] = {}
    grid: dict[str, list[Any]] = {}
    for flag, values in given:
        name = flag.lstrip("-").replace("-", "_")
        name = _ALIASES.get(name, name)
        if name not in (*_OPTIONS, *GRID_FLAGS):
            known = ", ".join(each.replace("_", "-") for each in (*GRID_FLAGS, *_OPTIONS))
            raise ValueError(f"--vary has the unknown option {flag!r}: it takes {known}")
        try:
            if name in GRID_FLAGS:
                grid.setdefault(name, []).extend(_parameter(name).type.convert(values, None, None))
                continue
            for text in [values] if name in _HAVE_COMMAS else parts(values):
                if text in varied.setdefault(name, {}):
                    raise ValueError(f"it has {text!r} twice")
                varied[name][text] = _setting(name, text)
        except (click.BadParameter, ValueError) as error:
            raise ValueError(f"--vary {flag}: {error}") from None
    return varied, grid


def with_first_values(options: Options, varied: dict[str, dict[str, Any]]) -> dict[str, Any]:
    firsts = [next(iter(settings.values())) for settings in varied.values()]
    return {**options, **{name: value for setting in firsts for name, value in setting.items()}}


def vary_argument(
    varied: dict[str, dict[str, Any]], options: Options, cluster: gs.Cluster, trace: gs.Trace
) -> dict[str, Any]:
    """For `gs.compare`. Flags that go into one option, such as a checkpoint's interval and cost, are combined."""
    vary: dict[str, Any] = {}
    for option in dict.fromkeys(_OPTIONS[name] for name in varied):
        names, values = [name for name in varied if _OPTIONS[name] == option], {}
        for texts in product(*(varied[name] for name in names)):
            chosen = dict(zip(names, texts, strict=True))
            changed = {
                key: value for name, text in chosen.items() for key, value in varied[name][text].items()
            }
            if changed.get("checkpoint_interval", 1) is None:
                changed["checkpoint_cost"] = 0
            label = " ".join(f"{name.replace('_', '-')}={text}" for name, text in chosen.items())
            named = len(names) == 1 and names[0] in (option, "quota", "reserve")
            values[texts[0] if named else label] = simulate_arguments({**options, **changed}, cluster, trace)[
                option
            ]
        plain = all(value is None or isinstance(value, int | float | str) for value in values.values())
        vary[option] = list(values.values()) if plain else values
    return vary
