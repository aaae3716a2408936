"""Figures of what a rule of any form does with its columns."""

from __future__ import annotations

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from robustda.analysis.explanation.curves import curves
from robustda.analysis.explanation.reasons import Reasons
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


def _bars(ax: Axes, found: Reasons, order: Ints, lengths: Floats, measure: str) -> None:
    names, shown = short(found.model.schema.names, 22), order[:BARS]
    shades = np.where(lengths[shown] < 0, COLOURS[5], DARK).tolist()
    ax.barh(np.arange(len(shown)), lengths[shown], 0.62, color=shades)
    labels = [names[j] for j in shown]
    ax.set_yticks(np.arange(len(shown)), labels, **literal(*labels))
    ax.set_ylim(max(len(shown), 4) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    some = f"Leading {len(shown)} of {counted(len(order), 'column')}"
    dress(ax, measure, some if len(shown) < len(order) else "")


def importance(ax: Axes, found: Reasons) -> None:
    _bars(ax, found, found.ranking, 100 * found.shares, "Share of the evidence, %")


def row_reasons(ax: Axes, found: Reasons, row: int) -> None:
    """What each column added to one row's log odds."""
    classes, credits = short(found.model.classes.tolist(), 16), found.credits[row]
    pair = f"{classes[found.predicted[row]]} against {classes[found.against[row]]}"
    order = np.argsort(-np.abs(credits), kind="stable")
    _bars(ax, found, order, credits, f"Added to the log odds of {pair}")
    ax.axvline(0, color=GREY, lw=0.8)


def effect(ax: Axes, model: Model, values: Floats, feature: int) -> None:
    """The classes' mean probabilities along one column; of many classes, those that move most."""
    found, names = curves(model, values, feature), short(model.classes.tolist(), 16)
    many = len(names) > len(COLOURS)
    moving = np.argsort(-np.ptp(found.probabilities, axis=1), kind="stable")
    entries: list[tuple[Artist, str]] = []
    for place, k in enumerate(np.sort(moving[:5] if many else moving).tolist()):
        look: dict[str, Any] = {
            "color": colour(place),
            "ls": DASHES[place % len(DASHES)],
            "lw": 1.6,
        }
        if len(found.places) <= BARS:
            look |= {"marker": shape(place), "ms": 4.5, "lw": 0.8}
        entries.append((ax.plot(found.places, found.probabilities[k], **look)[0], names[k]))
    if found.levels is not None:
        levels = short(found.levels, 12)
        slanted: dict[str, Any] = {}
        if sum(map(len, levels)) > 36:
            slanted = {"rotation": 30, "ha": "right"}
        ax.set_xticks(found.places, levels, **literal(*levels), **slanted)
        ax.set_xlim(-0.4, len(levels) - 0.6)
    elif found.deciles is not None:
        floor = ax.get_xaxis_transform()
        ax.vlines(found.deciles, 0, 0.035, color=GREY, lw=0.8, transform=floor)
        ax.locator_params(axis="x", nbins=5)
    ax.set_ylim(0, min(1.15 * np.nan_to_num(found.probabilities).max(), 1.02))
    ax.grid(axis="y", color=FAINT, lw=0.4)
    dress(ax, fill(short([found.name], 100)[0], 50), "Mean probability")
    legend(ax, entries)
