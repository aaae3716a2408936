"""Figures of what a rule of any form does with its columns."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from robustda.analysis.explanation.curves import curves
from robustda.analysis.explanation.importance import Importance
from robustda.analysis.explanation.reasons import Reasons
from robustda.analysis.explanation.scorecard import Entry, Scorecard
from robustda.core.arrays import Floats, Ints
from robustda.model.model import Model
from robustda.report.figures.style import (
    COLOURS,
    FAINT,
    GREY,
    colour,
    dress,
    legend,
    literal,
    shape,
    short,
)
from robustda.text.words import counted

BARS = 12
DASHES = ("-", "--", "-.", ":")
DARK = "#0b4f7c"


def _bars(ax: Axes, columns: Sequence[str], order: Ints, lengths: Floats, measure: str) -> None:
    names, shown = short(columns, 22), order[:BARS]
    shades = np.where(lengths[shown] < 0, COLOURS[5], DARK).tolist()
    ax.barh(np.arange(len(shown)), lengths[shown], 0.62, color=shades)
    labels = [names[j] for j in shown]
    ax.set_yticks(np.arange(len(shown)), labels, **literal(*labels))
    ax.set_ylim(max(len(shown), 4) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    some = f"Leading {len(shown)} of {counted(len(order), 'column')}"
    dress(ax, measure, some if len(shown) < len(order) else "")


def importance(ax: Axes, found: Reasons) -> None:
    _bars(
        ax, found.model.schema.names, found.ranking, 100 * found.shares, "Share of the evidence, %"
    )


def losses(ax: Axes, found: Importance) -> None:
    _bars(ax, found.names, found.ranking, found.losses, "Rise in log loss without the column")
    middles, margins = (values[found.ranking[:BARS]] for values in (found.losses, 2 * found.errors))
    ax.hlines(np.arange(len(middles)), middles - margins, middles + margins, color=GREY, lw=1.2)
    ax.axvline(0, color=GREY, lw=0.8)
    ax.locator_params(axis="x", nbins=5)


def row_reasons(ax: Axes, found: Reasons, row: int) -> None:
    """What each column added to one row's log odds."""
    classes, credits = short(found.model.classes.tolist(), 16), found.credits[row]
    pair = f"{classes[found.predicted[row]]} against {classes[found.against[row]]}"
    order = np.argsort(-np.abs(credits), kind="stable")
    _bars(ax, found.model.schema.names, order, credits, f"Added to the log odds of {pair}")
    ax.axvline(0, color=GREY, lw=0.8)


def effect(ax: Axes, model: Model, values: Floats, feature: int) -> None:
    """The classes' mean probabilities along one column."""
    found = curves(model, values, feature)
    _lines(ax, model.classes.tolist(), found.places, found.probabilities, found.levels)
    if found.deciles is not None:
        floor = ax.get_xaxis_transform()
        ax.vlines(found.deciles, 0, 0.035, color=GREY, lw=0.8, transform=floor)
    ax.set_ylim(0, min(1.15 * np.nan_to_num(found.probabilities).max(), 1.02))
    dress(ax, fill(short([found.name], 100)[0], 50), "Mean probability")


def points(ax: Axes, card: Scorecard, entry: Entry) -> None:
    """A column's curve on a score card, or its commonest and most telling levels."""
    kept, levels = np.arange(len(entry.values)), None
    if entry.of_levels:
        kept = np.sort(np.r_[0, 1 + np.argsort(-np.abs(entry.points[:, 1:]).max(axis=0))][:BARS])
        levels = [entry.values[i] for i in kept]
    places = np.array(entry.values if levels is None else range(len(kept)), dtype=float)
    margins = None if entry.errors is None else 2 * entry.errors[:, kept]
    ax.axhline(0, color=GREY, lw=0.8)
    _lines(ax, card.titles, places, entry.points[:, kept], levels, margins)
    # One scale for all the columns, so that an idle one looks flat.
    largest = 1.15 * max(np.abs(other.points).max(initial=0) for other in card.entries)
    ax.set_ylim(min(-largest, ax.get_ylim()[0]), max(largest, ax.get_ylim()[1]))
    one = f"Points for {short(card.model.classes.tolist(), 16)[-1]}"
    dress(ax, fill(short([entry.name], 100)[0], 50), one if len(card.titles) == 1 else "Points")


def _lines(
    ax: Axes,
    classes: Sequence[object],
    places: Floats,
    heights: Floats,
    levels: Sequence[object] | None,
    margins: Floats | None = None,
) -> None:
    """A line for each class along a column; of many classes, for those that move most."""
    names, moving = short(classes, 16), np.argsort(-np.ptp(heights, axis=1), kind="stable")
    drawn = np.sort(moving[:5] if len(names) > len(COLOURS) else moving).tolist()
    entries: list[tuple[Artist, str]] = []
    few = len(places) <= BARS
    for place, k in enumerate(drawn):
        look: dict[str, Any] = {"color": colour(place), "ls": DASHES[place % len(DASHES)]}
        look |= {"marker": shape(place), "ms": 4.5, "lw": 0.8} if few else {"lw": 1.6}
        x, y = places, heights[k]
        if margins is not None and levels is None:
            ax.fill_between(
                x, y - margins[k], y + margins[k], color=colour(place), alpha=0.15, lw=0
            )
        elif margins is not None:
            x, look["ls"] = x + 0.6 * ((place + 0.5) / len(drawn) - 0.5), "none"
            ax.vlines(x, y - margins[k], y + margins[k], color=colour(place), lw=1)
        entries.append((ax.plot(x, y, **look)[0], names[k]))
    if levels is None:
        ax.locator_params(axis="x", nbins=5)
    else:
        labels = short(levels, 12)
        slanted: dict[str, Any] = {}
        if sum(map(len, labels)) > 36:
            slanted = {"rotation": 30, "ha": "right"}
        ax.set_xticks(places, labels, **literal(*labels), **slanted)
        ax.set_xlim(-0.4, len(labels) - 0.6)
    ax.grid(axis="y", color=FAINT, lw=0.4)
    if len(entries) > 1:
        legend(ax, entries)
