"""Turns a matplotlib figure into files to save, and into markup that follows the page's theme."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from ortmatrix.report.dashboard.site import Site

# The light theme's; the page has a variable of each name. Blue and orange stay apart in every kind of colour vision.
COLOURS = {
    "ink": "#1c2330",
    "soft": "#586274",
    "line": "#d9dee7",
    "card": "#ffffff",
    "band": "#edf0f5",
    "good": "#0b62c4",
    "bad": "#b34700",
}
PNG_DPI = 150
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a $ in a cell's id is a $
    "text.usetex": False,
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": COLOURS["ink"],
    "figure.facecolor": COLOURS["card"],
    "axes.facecolor": COLOURS["card"],
    "axes.edgecolor": COLOURS["line"],
    "axes.labelcolor": COLOURS["soft"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": COLOURS["line"],
    "xtick.color": COLOURS["line"],
    "xtick.labelcolor": COLOURS["soft"],
    "ytick.left": False,
    "ytick.labelcolor": COLOURS["ink"],
}


@dataclass(frozen=True)
class Chart:
    svg: Markup
    name: str  # of its files, without the ending


def draw(site: Site, name: str, make: Callable[[], Figure]) -> Chart:
    svg, png = io.StringIO(), io.BytesIO()
    with rc_context(_STYLE | {"svg.hashsalt": name}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has more fonts
        figure = make()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        figure.savefig(png, format="png", dpi=PNG_DPI, pil_kwargs={"compress_level": 3})
    drawing = re.sub(r"[\x00-\x08\x0b-\x1f]", "?", svg.getvalue())
    drawing = drawing[drawing.index("<svg") :].replace("'DejaVu Sans'", "'DejaVu Sans', Verdana, sans-serif")
    site.write(f"{name}.svg", drawing)
    site.write(f"{name}.png", png.getvalue())
    return Chart(_inline(drawing), name)


def _inline(drawing: str) -> Markup:
    drawing = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:xlink)?="[^"]*"', "", drawing)  # every figure has the same ids
    for name, colour in COLOURS.items():
        drawing = re.sub(rf"(fill|stroke): {colour}", rf"\1: var(--{name})", drawing)
    return Markup(drawing)  # matplotlib has escaped the text in it
