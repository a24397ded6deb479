"""`--report`, which `simulate` and `compare` share."""

import os
from contextlib import AbstractContextManager, nullcontext

import click

from gangsched._report.publish import Write, reporting
from gangsched.cli.loading import check_output
from gangsched.cli.options import Options

report_option = click.option(
    "--report", type=click.Path(dir_okay=False), metavar="FILE.html", help="Write a page of tables and plots."
)


def open_report(options: Options, other_output: str | None) -> AbstractContextManager[Write | None]:
    """Enter it before a long run. It refuses any file that the command also reads or writes."""
    if (path := options["report"]) is None:
        return nullcontext()
    check_output("--report", path, options)
    if other_output and os.path.realpath(path) == os.path.realpath(other_output):
        raise ValueError(f"{path}: --report would overwrite the command's other output")
    return reporting(path)
