"""The reliability figure, and the rows without a label on a plane of scores."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from robustda.analysis.validation.reliability import Calls
from robustda.core.arrays import Floats, Ints
from robustda.report.figures.labels import LabelPlacer
from robustda.report.figures.scene import Points
from robustda.report.figures.style import GREY, INK, Span, colour, dress, key, legend
from robustda.text.terminal import clip

# With more unknowns than this, their names would hide the classes.
NAMED = 15


def reliability(ax: Axes, bands: Sequence[Calls]) -> None:
    """How often each band of calls was right, against its mean probability."""
    promised = np.array([band.promised for band in bands])
    right, low, high = np.array([(b.right.percent, b.right.low, b.right.high) for b in bands]).T
    start = 10 * np.floor(min(promised.min(), low.min(), 80) / 10)
    ax.plot([start, 100], [start, 100], "--", color=GREY, lw=0.9)
    ax.vlines(promised, low, high, color=colour(0), lw=1)
    areas = 14 + 110 * np.array([band.share for band in bands]) / 100
    ax.scatter(promised, right, areas, colour(0), zorder=3, clip_on=False)
    limits = start - 0.02 * (100 - start), 100 + 0.02 * (100 - start)
    ax.set(xlim=limits, ylim=limits)
    dress(ax, "Probability of the likeliest class, %", "Called rightly, %")
    diagonal = Line2D([], [], color=GREY, lw=0.9, ls="--")
    legend(ax, [(key("o", colour(0)), "held-out rows"), (diagonal, "as promised")])


def unknowns(
    ax: Axes, scores: Floats, names: Sequence[object], spans: Sequence[Span], rows: Ints
) -> tuple[Artist, str]:
    """Draw the rows as stars, far ones at the margin. Gives their legend entry."""
    places = np.column_stack(
        [span.place(axis)[0] for span, axis in zip(spans, scores.T, strict=True)]
    )
    ax.add_artist(Points(places, -1 - rows))
    few = len(places) <= NAMED
    ax.plot(
        *places.T, "*", ms=9 if few else 5, mfc="white", mec=INK, mew=0.9 if few else 0.5, zorder=4
    )
    if few:
        labels = LabelPlacer(ax, places)
        for name, place in zip(names, places, strict=True):
            labels.write(clip(name, 12), place)
    return key("*", "white", INK, 9), "no label"
