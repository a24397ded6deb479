"""The figures of a report, as images that go inside the page."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from gangsched._compare.digest import COLUMNS, ROWS, Digest, Picture
from gangsched._report import draw, traffic
from gangsched._report.subjects import Totals
from gangsched._report.wording import duration
from gangsched._sim.record import USES
from gangsched._sim.result import Result
from gangsched.fanout import Timeline

NARROW, WIDE, DOTS_PER_INCH = 4.8, 10.0, 160

Draw = Callable[[Figure], object]


class Drawn(NamedTuple):
    """`narrow` and `wide` are PNG files in base 64. A wide figure has both, so that its labels fit a phone too."""

    caption: str
    alt: str
    narrow: str
    wide: str | None


def png(paint: Draw, width: float, height: float) -> bytes:
    """Sizes are in inches. A palette makes the file a third of the size."""
    with style.context("default"), warnings.catch_warnings():
        # The page has every name as text too, which the browser has fonts for.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        drawing = Figure((width, height), DOTS_PER_INCH, layout="constrained")
        paint(drawing)
        pixels, size = FigureCanvasAgg(drawing).print_to_buffer()  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(file, "PNG")
    return file.getvalue()


def _drawn(caption: str, alt: str, paint: Draw, height: float, *, wide: bool = False) -> Drawn:
    def encoded(width: float) -> str:
        return base64.b64encode(png(paint, width, height)).decode()

    return Drawn(caption, alt, encoded(NARROW), encoded(WIDE) if wide else None)


def _draw_timeline(digest: Digest, scale: Sequence[Digest], drawing: Figure) -> None:
    nodes, held, queue = drawing.subplots(3, sharex=True, height_ratios=[3.2, 1, 1])
    span = max(each.span for each in scale)
    draw.nodes(digest.picture, nodes, span).set_xlabel("")
    draw.utilization({"": digest}, held, span).set_xlabel("")
    draw.queue_length({"": digest}, queue, span).set_ylim(
        0, 1.05 * max(1, *(each.queue.max() for each in scale))
    )
    drawing.align_ylabels()


def _resolution(picture: Picture) -> str:
    rows = "every node" if picture.nodes <= ROWS else f"{ROWS} evenly spaced nodes of {picture.nodes:,}"
    return f"{rows}, every {duration((picture.end - picture.start) / COLUMNS)}"


def _timeline(name: str, digest: Digest, scale: Sequence[Digest]) -> Drawn:
    alt = (
        f"Nodes coloured by job, utilization and queue length over {duration(digest.span)}. Utilization is "
        f"{digest.summary['utilization']:.1%}, and the queue peaks at about {digest.queue.max():,.0f} jobs."
    )
    caption = name or f"The whole replay: {_resolution(digest.picture)}"
    return _drawn(caption, alt, partial(_draw_timeline, digest, scale), 5.2, wide=len(scale) == 1)


def _close_up(picture: Picture) -> Drawn:
    return _drawn(
        f"Around the longest queue: {_resolution(picture)}",
        f"Nodes coloured by job for the {duration(picture.end - picture.start)} around the longest queue.",
        lambda drawing: draw.nodes(picture, drawing.subplots()),
        3.2,
        wide=True,
    )


def timelines(named: Mapping[str, Digest]) -> list[Drawn]:
    """One for each replay, all on the same scale. A single replay may also get a close-up."""
    digests = list(named.values())
    figures = [_timeline(name, digest, digests) for name, digest in named.items()]
    if len(digests) == 1 and digests[0].close_up:
        figures.append(_close_up(digests[0].close_up))
    return figures


def waits(named: Mapping[str, Totals], statistic: str) -> Drawn:
    caption = f"{draw.STATISTICS[statistic].capitalize()} wait"
    return _drawn(
        caption,
        f"{caption} for each size of job. The figures are in the tables below.",
        lambda drawing: draw.waits_by_size(named, statistic, drawing.subplots()),
        3.2 + 0.15 * (len(named) - 1),
    )


def versus_recorded(result: Result) -> Drawn:
    alt = (
        "The recorded and the simulated mean wait over time. The figures for all jobs are in the table above."
    )
    return _drawn(
        "By the time of submission",
        alt,
        lambda drawing: draw.versus_recorded(result, drawing.subplots()),
        3.2,
        wide=True,
    )


def hours(named: Mapping[str, Totals], unit: str) -> Drawn:
    return _drawn(
        "",
        f"The shares of the {unit} that were {', '.join(USES)}. The figures are in the table below.",
        lambda drawing: draw.gpu_hours(named, drawing.subplots()),
        1.2 + 0.3 * len(named),
        wide=True,
    )


def spanning(named: Mapping[str, Digest]) -> list[Drawn]:
    rows = sum(len(each.spanning or ()) for each in named.values())
    alt = "The domains that jobs spanned and needed at each level. The figures are in the table below."
    drawn = [
        _drawn("Domains", alt, lambda drawing: draw.spanning(named, drawing.subplots()), 1.2 + 0.45 * rows)
    ]
    if any(each.lost_to_spanning for each in named.values()):
        alt = "The hours that jobs lost by running below full speed. The figures are in the table below."
        drawn.append(
            _drawn(
                "Hours lost",
                alt,
                lambda drawing: draw.lost_to_spanning(named, drawing.subplots()),
                1.2 + 0.45 * rows,
            )
        )
    return drawn


def watch_traffic(modes: Mapping[str, Timeline]) -> Drawn:
    alt = "Bytes a second that the API servers send over time, with a line for each watch mode"
    return _drawn("", alt, lambda drawing: traffic.over_time(modes, drawing.subplots()), 3.6, wide=True)
