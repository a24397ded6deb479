"""`gangsched capacity`."""

from collections.abc import Iterator

import click

from gangsched._capacity import capacity as model
from gangsched._capacity.budgets import REMEDIES
from gangsched._capacity.capacity import NOTICE, Budget, Capacity, Part, breaking_order
from gangsched._capacity.doubt import FACTOR
from gangsched._capacity.presets import PRESETS
from gangsched._core import NODE_LIMIT
from gangsched.cli.agents import load_usage
from gangsched.cli.options import encoding_option, set_option
from gangsched.cli.output import format_bytes, json_option, note, print_json, print_table


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _amount(value: float, unit: str) -> str:
    return format_bytes(value) + unit[1:] if unit in ("B", "B/s") else f"{format_number(value)} {unit}"


def _size(nodes: int | None) -> str:
    return f"{nodes:,}" if nodes else f"> {NODE_LIMIT:,}"


def _figures(part: Part) -> list[str]:
    breaks = _size(part.breaks_at_nodes)
    return [_amount(part.value, part.unit), _amount(part.limit, part.unit), breaks, "OVER" * part.broken]


def _rows(budget: Budget) -> Iterator[list[str]]:
    first, *others = sorted(budget.parts, key=breaking_order)
    yield [budget.name, budget.remedy, first.name, *_figures(first)]
    for part in others:
        yield ["", "", part.name, *_figures(part)]


def _verdict(result: Capacity) -> str:
    if (first := result.breaks_first) is None:
        return f"Nothing breaks up to {NODE_LIMIT:,} nodes."
    over = sum(budget.broken for budget in result.budgets)
    return (
        f"Breaks first: {first.name}, at {first.breaks_at_nodes:,} nodes. "
        f"Over the limit at {result.nodes:,} nodes: {over} of {len(result.budgets)} budgets."
    )


def _print_coefficients(result: Capacity) -> None:
    rows = (
        [name, c.label, c.source, f"{format_number(c.value)} {c.unit}"]
        for name, c in result.coefficients.items()
    )
    print_table("Coefficients", ["key", "label", "source or meaning", "value"], rows, left=3)


def _print_ranges(result: Capacity) -> None:
    rows = (
        [budget.name, budget.worth_measuring, *map(_size, budget.breaks_between)]
        for budget in sorted(result.budgets, key=breaking_order)
        if budget.breaks_between
    )
    title = f"Where each breaks, if its assumed numbers may be out by a factor of {FACTOR}"
    print_table(title, ["budget", "most worth measuring", "from", "to"], rows, left=2)


def _print_labels(result: Capacity) -> None:
    title = "What each budget rests on (--coefficients gives values and sources)"
    print_table(title, ["", ""], ([budget.name, budget.source] for budget in result.budgets), left=2)


@click.command()
@click.argument("files", nargs=-1)
@click.option("--preset", metavar="NAME", help=f"Start from a real kind of cluster: {', '.join(PRESETS)}.")
@click.option("--nodes", type=int, required=True, help="The cluster's size.")
@click.option("--config", metavar="FILE", help="Your own numbers, in TOML, YAML or JSON.")
@encoding_option
@set_option
@click.option(
    "--remedy",
    "remedies",
    metavar="NAME[,NAME]",
    multiple=True,
    help=f"Switch on: {', '.join(REMEDIES)}, or all. Repeatable.",
)
@click.option("--coefficients", is_flag=True, help="List every coefficient's value, label and source.")
@json_option
def capacity(
    files: tuple[str, ...],
    preset: str | None,
    nodes: int,
    config: str | None,
    encoding: str | None,
    settings: tuple[tuple[str, str], ...],
    remedies: tuple[str, ...],
    coefficients: bool,
    as_json: bool,
) -> None:
    """Model what breaks first as a Kubernetes cluster grows, and what fixes it.

    FILES are your own audit logs, kubectl's dumps and scrapes of /metrics. What they measure replaces what is assumed.
    """
    names = [name.strip() for listed in remedies for name in listed.split(",")]
    try:
        usage = load_usage(files, encoding) if files else None
        result = model.estimate(nodes, config, dict(settings), names, encoding, preset, usage)
    except TypeError as error:  # A number where a mapping belongs, as in --set teams=1.
        raise ValueError(str(error)) from None
    for sentence in result.notes:
        note(sentence)
    if as_json:
        print_json(result.to_dict())
        return
    print_table(
        f"A capacity model of {nodes:,} nodes, in the order of breaking",
        ["budget", "remedy", "part", "value", "limit", "breaks at", ""],
        (row for budget in sorted(result.budgets, key=breaking_order) for row in _rows(budget)),
        left=3,
    )
    _print_ranges(result)
    (_print_coefficients if coefficients else _print_labels)(result)
    if preset is None:
        click.echo(
            f"Every remedy starts off, as in no cluster today. Start from a --preset: {', '.join(PRESETS)}."
        )
    click.echo(f"{_verdict(result)}\n{NOTICE}")
