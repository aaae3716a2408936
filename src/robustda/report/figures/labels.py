"""Writing texts beside points so that they do not cover each other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from robustda.core.arrays import Floats
from robustda.report.figures.style import GREY, INK, literal
from robustda.text.terminal import width

# Where a text may go, in the order of trying: above, below, beside, then on the diagonals.
SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
MARK = 4.0  # half the size of a marker, in points


class LabelPlacer:
    """Keeps the boxes that marks and texts take up. Call it once the axes' limits are set."""

    def __init__(self, ax: Axes, marks: Floats) -> None:
        self._ax = ax
        self._size = np.array(ax.bbox.size) * 72 / ax.figure.dpi
        self._middles = self._in_points(marks)
        self._halves = np.full_like(self._middles, MARK)

    def _in_points(self, places: Floats) -> Floats:
        return self._ax.transLimits.transform(places) * self._size

    def _free_offsets(self, place: Floats, half: Floats, gaps: tuple[float, ...]) -> Iterator[Any]:
        for gap in gaps:
            for offset in SIDES * (half + MARK + gap):
                spot = self._in_points(place) + offset
                inside = (spot > half).all() and (spot < self._size - half).all()
                if inside and (np.abs(self._middles - spot) > self._halves + half).any(1).all():
                    yield offset, gap

    def write(self, text: str, place: Floats, edge: str | None = None) -> bool:
        """Write a row's number if there is room next to it; a name, with an `edge`, in any case.

        A name that has to stand further off gets a line to its point.
        """
        points = rcParams["font.size"] * (0.9 if edge else 0.83)
        half = points * np.array([0.29 * width(text) + 0.25, 0.72 if edge else 0.5])
        free = self._free_offsets(place, half, (1, 9, 18, 30, 45) if edge else (1,))
        offset, gap = next(free, (SIDES[0] * (half + MARK), 0))
        if not (gap or edge):
            return False
        self._middles = np.vstack([self._middles, self._in_points(place) + offset])
        self._halves = np.vstack([self._halves, half])
        line = {"arrowstyle": "-", "color": GREY, "lw": 0.6, "shrinkA": 0, "shrinkB": 2}
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": edge or "none", "lw": 0.7}
        self._ax.annotate(
            text,
            tuple(place),
            tuple(offset),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=points,
            fontweight="bold" if edge and text.isascii() else "normal",  # fallback fonts lack bold
            color=INK,
            bbox=box | {"alpha": 0.9 if edge else 0.6},
            arrowprops=line if gap > 1 else None,
            zorder=7 if edge else 6,
            in_layout=False,
            **literal(text),
        )
        return True
