"""The parts of a page. A plain `str` is always escaped, and only `Html` goes in as it is."""

import base64
import html
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from gangsched._report.wording import printable

NARROW, WIDE, DOTS_PER_INCH = 4.8, 10.0, 160
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

Draw = Callable[[Figure], object]


class Html(str):
    """Markup that is safe as it stands."""


def join(*parts: str) -> Html:
    return Html("".join(part if isinstance(part, Html) else html.escape(printable(part)) for part in parts))


def tag(element: str, /, *parts: str, **attributes: str) -> Html:
    """An attribute that is a keyword of Python takes a trailing underscore."""
    written = "".join(f' {name.rstrip("_")}="{join(value)}"' for name, value in attributes.items())
    closing = "" if element in ("img", "meta", "source") else f"</{element}>"
    return Html(f"<{element}{written}>{join(*parts)}{closing}")


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """The first column names the rows, and stays in view while a narrow screen scrolls the others."""
    head = tag("tr", *(tag("th", name, scope="col") for name in header))
    body = (tag("tr", tag("th", name, scope="row"), *(tag("td", c) for c in cells)) for name, *cells in rows)
    whole = tag("table", tag("thead", head), tag("tbody", *body))
    return tag("div", whole, class_="scroll", role="region", tabindex="0", **{"aria-label": caption})


def png(draw: Draw, width: float, height: float) -> bytes:
    """Sizes are in inches. A palette makes the file a third of the size."""
    with style.context("default"), warnings.catch_warnings():
        # The page has every name as text too, which the browser has fonts for.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        drawing = Figure((width, height), DOTS_PER_INCH, layout="constrained")
        draw(drawing)
        pixels, size = FigureCanvasAgg(drawing).print_to_buffer()  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(file, "PNG")
    return file.getvalue()


def figure(caption: str, alt: str, draw: Draw, height: float, *, wide: bool = False) -> Html:
    """A wide one is drawn twice, so that its labels keep their size on a phone."""

    def address(width: float) -> Html:
        return Html(f"data:image/png;base64,{base64.b64encode(png(draw, width, height)).decode()}")

    image = tag("img", alt=alt, src=address(NARROW))
    if wide:
        image = tag("picture", tag("source", media="(min-width: 760px)", srcset=address(WIDE)), image)
    return tag(
        "figure", tag("figcaption", caption) if caption else "", image, class_="wide" if wide else "narrow"
    )


def page(title: str, *body: str) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        tag("title", title),
        tag("style", Html(files("gangsched._report").joinpath("report.css").read_text(encoding="utf-8"))),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', tag('main', *body)), lang='en')}\n"
