"""What the HTML pages share: figures as inline SVG, and the templates."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robustda import __version__
from robustda.output import PathLike, whole_file
from robustda.report.figures.style import GREY, INK
from robustda.text.terminal import harmless

HALF, WHOLE = (4.5, 3.5), (7.6, 4.9)
STYLE = {
    "svg.fonttype": "none",  # The browser draws the text, in any script.
    "svg.hashsalt": "robustda",  # The same study gives the same file.
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "savefig.dpi": 150,
    "savefig.transparent": True,
}


class Plate(NamedTuple):
    """A figure of a page, before it is drawn."""

    title: str
    caption: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = HALF

    @property
    def wide(self) -> bool:
        return self.size[0] > HALF[0]

    def svg(self, tips: Mapping[str, str] | None = None) -> Markup:
        """The drawing, with a title on each link that has a tip."""
        text = io.StringIO()
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()  # A user's matplotlibrc is for their own figures.
            matplotlib.rcParams.update(STYLE)  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = Figure(self.size, layout="tight")
            self.draw(figure.add_subplot())
            figure.savefig(text, format="svg")
        # Matplotlib escapes text, so users' names cannot look like any of these tags.
        body = text.getvalue().partition("</metadata>")[2]
        body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r">\n +<", "><", body))
        body = re.sub(r"<(?:use|path) [^>]*>", _rounded, body)
        body = re.sub(
            r'<a xlink:href="(#row-\d+)"[^>]*>',
            lambda link: f'<a href="{link[1]}"><title>{escape((tips or {})[link[1]])}</title>',
            body,
        )
        width, height = (72 * inches for inches in self.size)
        start = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
        return start.format(width, height, self.title) + Markup(body)


def _rounded(tag: re.Match[str]) -> str:
    """Hundredths of a point are enough for any printer, and save a fifth of the bytes."""
    return re.sub(r"(?<=\.\d\d)\d+", "", tag[0])


def write_page(template: str, path: PathLike, **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader("robustda.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else harmless(value),
    )
    page = environment.get_template(template).render(version=__version__, **content)
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
