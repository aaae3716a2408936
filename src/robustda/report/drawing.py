"""A figure as SVG that can stand inside a page, or alone in a file."""

from __future__ import annotations

import io
import re
import warnings
from typing import NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from robustda.report.figures.scene import Points
from robustda.report.figures.style import GREY, INK
from robustda.report.parts import Plate
from robustda.text.terminal import harmless

# A figure is never shown so small that its text falls below this many pixels. It scrolls instead.
LEAST_TEXT = 9
STYLE = {
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "savefig.dpi": 300,
    "savefig.transparent": True,
}


class Drawing(NamedTuple):
    """`points` has x, y and the row's position for each point, in the SVG's own units."""

    svg: Markup
    points: list[tuple[float, float, int]]
    least_width: int


def drawn(plate: Plate, size: tuple[float, float], salt: str) -> Drawing:
    """The plate at that size in inches. `salt` keeps its ids apart from other figures'."""
    text = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # A user's matplotlibrc is for their own figures.
        matplotlib.rcParams.update(STYLE | {"svg.hashsalt": salt})  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, dpi=72, layout="tight")
        plate.draw(figure.add_subplot())
        figure.savefig(text, format="svg")
    # Matplotlib escapes text, so users' names cannot look like any of these tags.
    body = text.getvalue().partition("</metadata>")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r">\n +<", "><", body))
    body = re.sub(r"<(?:use|path) [^>]*>", _rounded, body)
    body = re.sub(r"<text [^>]*>", _common_font, body)
    width, height = (72 * inches for inches in size)
    smallest = min(map(float, re.findall(r"<text [^>]*?([\d.]+)px", body)), default=LEAST_TEXT)
    points: list[tuple[float, float, int]] = []
    for found in figure.findobj(Points):
        places = np.round(found.get_transform().transform(found.places) * [1, -1] + [0, height], 1)
        points += zip(*places.T.tolist(), found.rows.tolist(), strict=True)
    start = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    svg = start.format(width, height, harmless(plate.title)) + Markup(body)
    return Drawing(svg, points, round(width * LEAST_TEXT / smallest))


def _rounded(tag: re.Match[str]) -> str:
    """Hundredths of a point are enough for any printer, and save a fifth of the bytes."""
    return re.sub(r"(?<=\.\d\d)\d+", "", tag[0])


def _common_font(tag: re.Match[str]) -> str:
    """Few machines have Matplotlib's font, and its list of others is long."""
    return re.sub(r"'DejaVu Sans'[^;\"]*", "Arial, Helvetica, sans-serif", tag[0])
