"""Turns a matplotlib figure into files to save, and into markup that follows the page's theme."""

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from ortmatrix.report.dashboard.fonts import FAMILY, make_readable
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
_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a $ in a cell's id is a $
    "text.usetex": False,
    "font.family": FAMILY,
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
        make_readable(figure)
        figure.savefig(png, format="png", dpi=PNG_DPI, pil_kwargs={"compress_level": 3})
    drawing = re.sub(r"[\x00-\x08\x0b-\x1f]", "?", svg.getvalue())
    drawing = drawing[drawing.index("<svg") :].replace("'DejaVu Sans'", "'DejaVu Sans', Verdana, sans-serif")
    site.write(f"{name}.svg", drawing)
    site.write(f"{name}.png", png.getvalue())
    return Chart(Markup(re.sub(r"<[^>]+>", _for_the_page, drawing)), name)  # matplotlib has escaped its text


def _for_the_page(match: re.Match[str]) -> str:
    """A tag without the ids that every figure shares, and in the theme's colours."""
    tag = re.sub(r'(?<=<g) id="[^"]*"| xmlns(:xlink)?="[^"]*"', "", match[0])
    return re.sub(r"#[0-9a-f]{6}\b", lambda colour: _VARIABLES.get(colour[0], colour[0]), tag)
