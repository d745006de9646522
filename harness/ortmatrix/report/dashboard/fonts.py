"""A PNG has no browser to find fonts for it."""

import functools

from anyascii import anyascii
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

FAMILY = "DejaVu Sans"


def make_readable(figure: Figure) -> None:
    """Each character gets an installed font that has it or, failing that, its Latin spelling."""
    for text in (each for each in figure.findobj(Text) if not each.get_text().isascii()):
        families = {character: _family_with(character) for character in text.get_text()}
        text.set_fontfamily(list(dict.fromkeys([FAMILY, *filter(None, families.values())])))
        spelled = "".join(each if families[each] else anyascii(each) for each in text.get_text())
        # A tick would take its label from its axis again when it is drawn.
        text.set_text(spelled)
        text.set_text = lambda _: None  # type: ignore[assignment, method-assign]


@functools.cache
def _family_with(character: str) -> str | None:
    installed = [each for each in font_manager.fontManager.ttflist if "Last Resort" not in each.name]
    fonts = sorted(installed, key=lambda each: each.name != FAMILY)
    return next((each.name for each in fonts if font_manager.get_font(each.fname).get_char_index(ord(character))), None)
