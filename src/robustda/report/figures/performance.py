"""Figures of how well a rule does, and of what it rests on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from robustda.analysis.tables.effects import column_shares
from robustda.core.arrays import Floats, Ints
from robustda.model.model import Model
from robustda.report.figures.style import (
    COLOURS,
    FAINT,
    INK,
    colour,
    dress,
    legend,
    literal,
    shape,
    short,
)
from robustda.text.words import counted

BARS = 15
# Up to this many classes, each has its name and each cell its count.
NAMED_CLASSES = 40
# With more classes than this, a square of the confusion matrix shows the largest of several.
MOST_SQUARES = 250


def confusion(ax: Axes, classes: Sequence[object], counts: Floats | Ints) -> None:
    """Counts by true and predicted class, shaded by their share of the true class."""
    g = len(classes)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    starts = np.arange(0, g, -(-g // MOST_SQUARES))
    shares = np.maximum.reduceat(np.maximum.reduceat(shares, starts), starts, axis=1)
    edges = np.append(starts, g) - 0.5
    # The root lets the few rows off the diagonal show.
    shading = {"cmap": "Blues", "vmin": 0, "vmax": 1.15, "rasterized": g > NAMED_CLASSES}
    ax.pcolormesh(edges, edges, np.sqrt(shares), edgecolors="none", **shading)  # type: ignore[arg-type]
    ax.set_ylim(g - 0.5, -0.5)
    dress(ax, "Predicted class", "True class")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    size = "medium" if g <= 8 else "small"
    ticks = range(0, g, -(-g // NAMED_CLASSES))
    names = short([classes[k] for k in ticks], 20 if g <= 8 else 14)
    slanted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = max(map(len, names)) * len(names) > (45 if g <= 14 else 80)
    ax.set_xticks(ticks, names, fontsize=size, **literal(*names), **(slanted if crowded else {}))
    ax.set_yticks(ticks, names, fontsize=size, **literal(*names))
    if g > NAMED_CLASSES:
        return
    thousands = g > 8 and counts.max() >= 10_000
    texts = {
        (i, j): f"{n / 1e3:.0f}k" if thousands and n >= 1e3 else f"{n:,.0f}"
        for (i, j), n in np.ndenumerate(counts)
        if n
    }
    cell = ax.bbox.width * 72 / ax.figure.dpi / g
    points = min(rcParams["font.size"], 1.45 * cell / max(map(len, texts.values()), default=1))
    for (i, j), text in texts.items():
        ink = "white" if shares[i, j] > 0.5 else INK
        ax.text(j, i, text, ha="center", va="center", size=points, c=ink, in_layout=False)


def contributions(ax: Axes, model: Model) -> None:
    """For the leading columns, the share of variance between classes: alone, and added."""
    alone, added, order = column_shares(model)
    order = order[: BARS if len(order) > 1.25 * BARS else None]
    places = np.arange(len(order))
    entries = [
        (ax.barh(places + shift, 100 * shares[order], 0.38, color=shade)[0], name)
        for shift, shares, shade, name in (
            (-0.2, alone, COLOURS[4], "alone"),
            (0.2, added, "#0b4f7c", "added to the others"),
        )
    ]
    names = np.array(short(model.column_names, 24))[order].tolist()
    ax.set_yticks(places, names, **literal(*names))
    ax.set_ylim(max(len(order), 3) - 0.4, -0.6)
    ax.set_xlim(left=0)
    ax.tick_params(axis="y", length=0)
    some = f"Leading {len(order)} of {counted(len(alone), 'column')}"
    dress(ax, "Variance between classes, %", some if len(order) < len(alone) else "")
    legend(ax, entries)


def breakdown(ax: Axes, shares: Floats, curves: Mapping[str, Floats], reference: str) -> None:
    """Hit ratios against the percentage of spoiled rows. A curve is (means, standard errors)."""
    entries: list[tuple[Artist, str]] = []
    for k, (name, (means, errors)) in enumerate(curves.items()):
        look: dict[str, Any] = {"color": colour(k), "marker": shape(k), "ms": 4.5, "lw": 1.4}
        if name == reference:
            look = {"color": INK, "ls": "--", "lw": 1, "zorder": 5}
        entries.append((ax.errorbar(shares, means, 2 * errors, elinewidth=0.7, **look)[0], name))
    ax.grid(axis="y", color=FAINT, lw=0.4)
    dress(ax, "Spoiled rows, %", "Hit ratio, %")
    legend(ax, entries, loc="center left", bbox_to_anchor=(1, 0.5))
