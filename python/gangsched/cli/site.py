"""`--site`, and the two options that take a log's own word for how its machine was."""

from collections.abc import Sequence
from typing import Any

import click
from click.core import ParameterSource

import gangsched as gs
from gangsched.cli.output import note

# The flag that takes the place of each of a site's options.
_FLAGS = {"backfill": "backfill", "order": "order", "preemption": "no_preemption", "quotas": "quota"}
MULTIFACTOR = "multifactor"


class SiteChoice:
    """The value of --site. `site` is None until its files have been read, or a site has been inferred."""

    def __init__(self, context: click.Context, option: click.Parameter, files: tuple[str, ...]) -> None:
        self.files = files
        self.site: gs.Site | None = None

    def use(self, site: "gs.Site") -> None:
        self.site = site
        for sentence in site.notes:
            note(sentence)

    def options(self) -> dict[str, Any]:
        """Those that the command line does not replace."""
        source = click.get_current_context().get_parameter_source
        given = {name for name, flag in _FLAGS.items() if source(flag) is ParameterSource.COMMANDLINE}
        return (
            {name: value for name, value in self.site.options.items() if name not in given}
            if self.site
            else {}
        )

    def multifactor(self) -> gs.Multifactor:
        order = self.site.options["order"] if self.site else None
        if not isinstance(order, gs.Multifactor):
            raise ValueError(f"--order {MULTIFACTOR} needs a --site whose configuration has priority weights")
        return order


def spread_files(arguments: Sequence[str]) -> list[str]:
    """Turns `TRACE --site a b` into `TRACE --site a --site b`. If no TRACE comes first, each file needs its flag."""
    if len(arguments) < 2 or (arguments[1].startswith("-") and "--generate" not in arguments):
        return list(arguments)
    spread: list[str] = []
    for word in arguments:
        if spread[-2:-1] == ["--site"] and not word.startswith("-"):
            spread.append("--site")
        spread.append(word)
    return spread


def downtime(trace: gs.Trace, cluster: gs.Cluster, shortest: float | None) -> dict[str, gs.Reservation]:
    if shortest is None:
        return {}
    stretches = trace.downtime(shortest)
    hours = sum(end - start for start, end in stretches) / 3600
    note(f"The log shows {len(stretches):,} stretches of downtime, of {hours:,.1f} hours in all.")
    return {f"downtime {i}": gs.Reservation(cluster.nodes, *each) for i, each in enumerate(stretches, 1)}
