"""`gangsched storm`."""

from dataclasses import asdict

import click

from gangsched.cli.options import set_option
from gangsched.cli.output import format_bytes, json_option, note, print_json, print_table
from gangsched.fanout import MODES, Sizes, Storm, StormResult
from gangsched.fanout._coefficients import Coefficient, known
from gangsched.fanout._sizes import ENCODINGS
from gangsched.fanout._storm_coefficients import COEFFICIENTS

CAVEAT = (
    "This is a model, not a measurement of your cluster. Override its coefficients with --set KEY=NUMBER."
)


def _size_coefficients(encoding: str) -> dict[str, Coefficient]:
    source = f"Watch events of Kubernetes 1.34.3, in {encoding}."
    return {
        name: Coefficient(size, "bytes", "measured", source, whole=True, high=2**31 - 1)
        for name, size in asdict(Sizes.measured(encoding)).items()
    }


def _rows(
    result: StormResult, between: tuple[float, float], smallest: float | None, joining: int
) -> list[tuple[str, str]]:
    settle = result.settle_seconds
    rows = [
        ("429 share", f"{result.refused_share:.1%}"),
        ("  as the servers' speed varies", "{:.1%} to {:.1%}".format(*between)),
        *((f"  {kind}s", f"{result.refused[kind]:,} of {sent:,}") for kind, sent in result.requests.items()),
        ("time to settle", f"not in {result.seconds:,.1f} s" if settle is None else f"{settle:,.1f} s"),
        ("slowest heartbeat", f"{result.heartbeat_delay_seconds:,.1f} s"),
        ("watch events", format_bytes(result.watch_bytes)),
        ("lists", format_bytes(result.list_bytes)),
    ]
    if joining:
        rows.append(
            ("smallest spread without a 429", "none found" if smallest is None else f"{smallest:,g} s")
        )
    return rows


@click.command()
@click.option("--nodes", type=int, required=True, help="Nodes in the cluster before the storm.")
@click.option("--join", "joining", default=0, help="Nodes that join.")
@click.option("--over", "spread", default=0.0, help="Seconds over which they join, evenly.")
@click.option("--servers", default=5, help="API servers.")
@click.option("--lose", default=0, help="API servers that fail at the start.")
@click.option("--mode", type=click.Choice(MODES), default="slices", help="How services are watched.")
@click.option("--encoding", type=click.Choice(ENCODINGS), default="protobuf", help="Of lists and events.")
@set_option
@click.option("--seed", type=click.IntRange(0), default=0, help="For heartbeats, retries and reconnections.")
@json_option
def storm(
    nodes: int,
    joining: int,
    spread: float,
    servers: int,
    lose: int,
    mode: str,
    encoding: str,
    settings: tuple[tuple[str, str], ...],
    seed: int,
    as_json: bool,
) -> None:
    """Model the 429s and the time to settle when nodes join together or an API server is lost."""
    if not (joining or lose):
        raise ValueError("nothing happens: give --join K, --lose 1, or both")
    sizes = _size_coefficients(encoding)
    coefficients = COEFFICIENTS | sizes
    for key, text in settings:
        coefficients[key] = coefficients[known("key", key, coefficients)].written(key, text)
    model = Storm(
        nodes,
        joining=joining,
        servers=servers,
        lost_servers=lose,
        mode=mode,
        sizes=Sizes(**{name: int(coefficients[name].value) for name in sizes}),
        coefficients={key: coefficients[key].value for key, _ in settings if key not in sizes},
        rng=seed,
    )
    result, between = model.run(spread), model.refused_range(spread)
    smallest = model.smallest_spread() if joining else None
    if result.outcome == "overloaded":
        note(
            f"the servers can never catch up: heartbeats alone need {model.heartbeat_load:.0%} of the busiest"
        )
    elif result.outcome == "gave_up":
        note(f"the servers had not caught up after {result.seconds:,.1f} s, where the model stopped")
    labelled = {
        name: {"value": each.value, "unit": each.unit, "label": each.label, "source": each.source}
        for name, each in coefficients.items()
    }
    if as_json:
        figures = {
            "refused_share": result.refused_share,
            "refused_range": between,
            "settle_seconds": result.settle_seconds,
            "smallest_spread_seconds": smallest,
            "heartbeat_load": model.heartbeat_load,
        }
        print_json({"model": CAVEAT, **figures, **asdict(result), "coefficients": labelled})
        return
    joins = f"{joining:,} join {f'over {spread:,g} s' if spread else 'at once'}, " if joining else ""
    title = f"Modelled storm: {nodes:,} nodes, {joins}{servers - lose} of {servers} API servers up, {mode}"
    print_table(title, ["", ""], _rows(result, between, smallest, joining))
    rows = ((name, f"{c.value:,.12g}", c.unit, c.label, c.source) for name, c in coefficients.items())
    print_table(CAVEAT, ["coefficient", "value", "unit", "label", "source"], rows, left=5)
