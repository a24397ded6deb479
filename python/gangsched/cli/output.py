"""What every command prints: tables or one JSON document on standard output, notes on standard error."""

from collections.abc import Iterable, Sequence

import click
import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gangsched._export import printable
from gangsched._report.wording import format_bytes as format_bytes

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def _plain(value: object) -> Text:
    """Users' text is neither markup nor a terminal's control sequence."""
    return Text(printable(str(value)))


def print_json(document: object) -> None:
    """NaN and infinity become null."""
    click.echo(msgspec.json.format(msgspec.json.encode(document), indent=2).decode())


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1
) -> None:
    """The first `left` columns are text, and the others are aligned as numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_header=any(header), pad_edge=False)
    for i, name in enumerate(header):
        table.add_column(_plain(name), justify="left" if i < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    console = Console()
    if not console.is_terminal:
        console.width = 160
    console.print(_plain(title), style="bold")
    console.print(table)


def print_lines(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table that may have many thousands of rows, without the columns that are empty."""
    columns = [
        [cell if cell.isprintable() else str(_plain(cell)) for cell in column]
        for column in zip(header, *rows, strict=True)
        if any(column[1:]) or not rows
    ]
    form = "  ".join(f"{{:{max(map(len, column))}}}" for column in columns)
    click.echo("\n".join(form.format(*row).rstrip() for row in zip(*columns, strict=True)))


def note(message: str) -> None:
    click.echo(f"note: {_plain(message)}", err=True)
