"""The options by which `compare` and `bench` save a baseline, and fail against one."""

import os
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

import click

from gangsched._export import replacing
from gangsched._gate import baseline, pages
from gangsched._gate.verdict import Check, check_basis, judge, limit_of
from gangsched.cli.loading import check_output
from gangsched.cli.options import Options, group
from gangsched.cli.output import note, print_table

_OUTPUTS = ("save", "markdown", "junit")

gate_options = group(
    click.option("--save", metavar="FILE", help="Write the figures to this JSON file, as a baseline."),
    click.option("--against", metavar="FILE", help="Compare the figures with this baseline."),
    click.option(
        "--fail-if",
        multiple=True,
        metavar="LIMIT",
        help="Exit with 1 if a figure is this much worse than the baseline's, as in 'mean_wait>+5%'. Repeatable.",
    ),
    click.option("--markdown", metavar="FILE", help="Write the checks of --fail-if as Markdown."),
    click.option("--junit", metavar="FILE", help="Write them as JUnit XML."),
)


class Gate:
    """It reads its options and its baseline before the long work."""

    def __init__(
        self, command: str, options: Options, figures: Collection[str], usual: Sequence[str]
    ) -> None:
        """Without --fail-if, the `usual` limits show the change, and fail nothing."""
        self._name, self._binding = options["against"], bool(options["fail_if"])
        for flag in ("fail_if", "markdown", "junit"):
            if options[flag] and self._name is None:
                raise ValueError(
                    f"--{flag.replace('_', '-')} needs --against, with a baseline that --save wrote"
                )
        if (options["markdown"] or options["junit"]) and not self._binding:
            raise ValueError("--markdown and --junit write the checks of --fail-if: give one")
        named = [options[flag] for flag in ("against", *_OUTPUTS, "out", "report") if options.get(flag)]
        if len(set(map(os.path.realpath, named))) < len(named):
            raise ValueError("the baseline and each output need a file of their own")
        for flag in _OUTPUTS:
            check_output(f"--{flag}", options[flag], options)
        self._limits = [limit_of(text, figures) for text in options["fail_if"] or usual]
        self._baseline = None if self._name is None else baseline.read(self._name, command)
        self._paths = {flag: options[flag] for flag in _OUTPUTS if options[flag]}
        self._checks: list[Check] = []
        self._errors: Sequence[str] = ()
        self.is_wanted = bool(self._paths or self._baseline)
        for path in self._paths.values():
            if not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK) or os.path.isdir(path):
                raise ValueError(f"{path}: no file can be written there")

    def check_basis(self, basis: dict[str, str]) -> None:
        if self._baseline is not None:
            check_basis(self._name, self._baseline, basis)

    def decide(self, title: str, now: baseline.Baseline, errors: Sequence[str] = ()) -> None:
        """`errors` are of the runs that failed. With any, nothing is compared or saved."""
        self._errors = errors
        if self._baseline is not None and not errors:
            self._checks = judge(self._name, self._baseline, now, self._limits)
        for flag, path in self._paths.items():
            if flag == "save" and errors:
                note(f"{path} was not written, as a run failed.")
                continue
            with replacing(path) as file:
                if flag == "save":
                    baseline.write(file, now)
                else:
                    file.write(getattr(pages, flag)(title, self._checks, errors))

    @property
    def failed(self) -> bool:
        return bool(self._errors) or (self._binding and any(check.failed for check in self._checks))

    def document(self) -> dict[str, Any]:
        checks = [
            asdict(each) | ({} if self._binding else {"limit": None, "failed": False})
            for each in self._checks
        ]
        return {} if self._baseline is None else {"gate": {"failed": self.failed, "checks": checks}}

    def print(self) -> None:
        rows = list(map(pages.row, self._checks))
        if rows and self._binding:
            print_table(f"Against {self._name}", pages.HEADER, rows, left=3)
        elif rows:
            named = [[row[0], check.figure, *row[3:]] for row, check in zip(rows, self._checks, strict=True)]
            print_table(f"Against {self._name}", ["setting", "figure", *pages.HEADER[3:]], named, left=2)
        if self._binding:
            click.echo(pages.sentence(self._checks, self._errors))
