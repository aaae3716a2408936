"""The hit ratio against the number of columns."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from robustda.analysis.markers import SizeResult
from robustda.report.figures.style import GREY, INK, colour, dress, key, legend


def hits_by_size(ax: Axes, results: list[SizeResult], chosen: int, chance: float) -> None:
    """The sizes are evenly spaced, so that all the columns fit beside a few."""
    sizes, ratios, lows, highs = map(np.array, zip(*results, strict=True))
    places, own = np.arange(len(sizes)), int(np.abs(sizes - chosen).argmin())
    ax.fill_between(places, lows, highs, color=colour(0), alpha=0.15, lw=0)
    ax.plot(places, ratios, "o-", color=colour(0), ms=4, lw=1.2)
    ax.plot(own, ratios[own], "o", mfc="none", mec=INK, ms=10)
    ax.axhline(chance, color=GREY, lw=1, ls="--")
    ax.set_xticks(places, [*map(str, sizes[:-1]), f"all\n{sizes[-1]:,}"])
    ax.set_ylim(top=min(ax.get_ylim()[1], 102))
    dress(ax, "Number of columns", "Hit ratio, %")
    line = Line2D([], [], color=GREY, lw=1, ls="--")
    legend(ax, [(key("o", "none", INK, 8), "this rule"), (line, "chance")])
