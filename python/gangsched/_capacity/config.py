"""Turns a config, overrides and remedies into the inputs of the capacity model."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gangsched import _checks
from gangsched._capacity.budgets import REMEDIES, Inputs
from gangsched._capacity.coefficients import DEFAULTS
from gangsched._capacity.presets import NONE, Preset
from gangsched.fanout._coefficients import Coefficient, known
from gangsched.formats.text._errors import one_line_errors
from gangsched.formats.text._schemas import convert
from gangsched.formats.text._text import AnyPath, name_of

_TEAM = {
    "share": Coefficient(0, "share", "assumed", "of the nodes", high=1),
    "egress_per_node": DEFAULTS["egress_per_node"],
    "egress_limit": DEFAULTS["egress_limit"],
}


_Table = dict[Any, Any]


@dataclass
class _Settings:
    """A later setting replaces an earlier one. Remedies add up."""

    numbers: dict[str, Coefficient]
    teams: dict[str, dict[str, Coefficient]] = field(default_factory=dict)
    remedies: set[str] = field(default_factory=set)

    def switch_on(self, names: Any) -> None:
        if isinstance(names, Mapping | bytes) or not isinstance(names, Iterable):
            raise TypeError(f"remedies must be a list of names, not {names!r:.60}")
        for name in [names] if isinstance(names, str) else names:
            spelled = name.replace("-", "_") if isinstance(name, str) else name
            remedy = known("remedy", spelled, [*REMEDIES, "all"])
            self.remedies.update(REMEDIES if remedy == "all" else [remedy])

    def set_team(self, team: str, numbers: Any) -> None:
        own = self.teams.setdefault(_checks.text("a team's name", team), {})
        for key, value in convert(numbers, _Table, f"teams.{team}").items():
            default = _TEAM[known(f"key of teams.{team}", key, _TEAM)]
            own[key] = default.written(f"teams.{team}.{key}", value)

    def update(self, settings: Mapping[Any, Any]) -> None:
        for key, value in settings.items():
            if key == "remedies":
                self.switch_on(value)
            elif key == "teams":
                for team, numbers in convert(value, _Table, key).items():
                    self.set_team(team, numbers)
            elif isinstance(key, str) and key.startswith("teams.") and key.count(".") > 1:
                team, _, last = key.removeprefix("teams.").rpartition(".")
                self.set_team(team, {last: value})
            else:
                default = DEFAULTS[known("key", key, [*DEFAULTS, "remedies", "teams"])]
                self.numbers[key] = default.written(key, value)

    def read(self, name: str) -> None:
        from gangsched.formats.text._settings import read_settings  # It loads the parsers.

        settings = read_settings(name)
        try:
            self.update(settings)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name}: {error}") from None

    def inputs(self) -> Inputs:
        numbers, whole = dict(self.numbers), self.numbers["egress_limit"]
        for team, own in self.teams.items():
            if "share" not in own:
                raise ValueError(f"teams.{team}.share is missing: give the team's share of the nodes")
            fair = replace(whole, value=whole.value * own["share"].value, source="its share of egress_limit")
            filled = {"egress_per_node": numbers["egress_per_node"], "egress_limit": fair} | own
            numbers |= {f"teams.{team}.{key}": filled[key] for key in _TEAM}
        if (total := math.fsum(own["share"].value for own in self.teams.values())) > 1 + 1e-9:
            raise ValueError(f"the teams' shares must add up to at most 1, not {total:.10g}")
        return Inputs(numbers, tuple(name for name in REMEDIES if name in self.remedies), tuple(self.teams))


@one_line_errors
def gather(
    config: AnyPath | Mapping[str, Any] | None,
    overrides: Mapping[str, Any] | None,
    remedies: Iterable[str],
    start: Preset = NONE,
) -> Inputs:
    settings = _Settings(DEFAULTS | dict(start.numbers), remedies=set(start.remedies))
    if isinstance(config, Mapping):
        settings.update(config)
    elif config is not None:
        settings.read(name_of(config))
    if overrides is not None:
        settings.update(convert(overrides, _Table, "overrides"))
    settings.switch_on(remedies)
    try:
        return settings.inputs()
    except ValueError as error:
        if config is None or isinstance(config, Mapping) or overrides:
            raise
        raise ValueError(f"{name_of(config)}: {error}") from None
