"""Figures of a table of many columns: its rows, its markers, and how many a rule needs."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from robustda.analysis.markers.profile import Profile
from robustda.analysis.markers.ranking import Ranking
from robustda.analysis.markers.sizes import SizeResult
from robustda.core.arrays import Floats, Ints
from robustda.core.columns.spread import NORMAL_MAD, column_medians
from robustda.data.amounts import amount_columns, are_skewed
from robustda.report.figures.labels import LabelPlacer
from robustda.report.figures.scene import Scene
from robustda.report.figures.style import (
    FAINT,
    GREY,
    INK,
    colour,
    dress,
    key,
    legend,
    literal,
    shape,
    short,
)

LEADING, NAMED = 8, 6
SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
# Among more columns than this, only a sample of those that are no finding is drawn.
POINTS = 1500
# The components are found from this many columns at most.
COMPONENT_COLUMNS = 5000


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


@np.errstate(all="ignore")
def standardised(profile: Profile, columns: Ints) -> Floats:
    """On a log scale if they are skewed amounts, in robust deviations from each column's median."""
    values = profile.block.values
    cells, amounts = values[:, columns], amount_columns(profile.data.schema, values)
    if len(amounts) and are_skewed(values, amounts):
        floors = np.where(cells > 0, cells, np.inf).min(axis=0) / 2
        cells = np.where(np.isin(columns, amounts), np.log(np.maximum(cells, floors)), cells)
    cells = np.where(np.isfinite(cells), cells - column_medians(cells), np.nan)
    spreads = column_medians(np.abs(cells)) / NORMAL_MAD
    return cells / np.fmax(spreads, np.nan_to_num(np.abs(cells)).mean(axis=0) + 1e-300)


def components(ax: Axes, profile: Profile, scene: Scene) -> None:
    """The rows on their first two principal components, which know nothing of the labels."""
    columns = profile.data.schema.profile_columns
    cells = standardised(profile, columns[:: len(columns) // COMPONENT_COLUMNS + 1])[scene.rows]
    cells = np.nan_to_num(cells).clip(-5, 5)  # One gross cell must not make a component.
    left, sizes, _ = np.linalg.svd(cells - cells.mean(axis=0), full_matrices=False)
    x, y = (left * sizes).T[:2]
    shares = sizes**2 / (sizes @ sizes + 1e-300)
    entries = scene.plot(ax, x, y, (scene.span(x), scene.span(y)))
    dress(ax, *(f"Component {j + 1} ({shares[j]:.0%} of the variance)" for j in range(2)))
    scene.class_legend(ax, entries)


def volcano(ax: Axes, ranking: Ranking, scene: Scene) -> None:
    """With two classes the second lies to the right. Without amounts, the axis is the AUC."""
    folds = np.isfinite(ranking.fold_change).mean() > 0.5
    x = np.log2(ranking.fold_change) if folds else ranking.auc - 0.5
    against = "the highest class against the rest"
    if len(scene.names) == 2:
        x, against = np.where(ranking.highest, x, -x), " against ".join(scene.names[::-1])
    x, y = x + (0 if folds else 0.5), -np.log10(ranking.p_values.clip(1e-300))
    drawn = np.unique(np.r_[: min(len(x), POINTS // 2), : len(x) : len(x) // POINTS + 1])
    found = drawn < ranking.findings
    ax.plot(x[drawn[~found]], y[drawn[~found]], "o", c=FAINT, ms=3, mew=0)
    for k in range(len(scene.names)):
        own = drawn[found & (ranking.highest[drawn] == k)]
        ax.plot(x[own], y[own], shape(k), c=colour(k), ms=4, mew=0, alpha=0.8)
    ax.margins(0.12)
    ax.set_ylim(bottom=-0.03 * y.max(initial=1))
    ax.autoscale(False)
    dress(ax, f"{'Log2 fold change' if folds else 'AUC'}, {against}", "-log10 of the p-value")
    scene.class_legend(ax, [(key("o", FAINT), "no finding")])
    places = np.c_[x, y][: min(ranking.findings, NAMED)]
    labels = LabelPlacer(ax, np.nan_to_num(np.c_[x, y][drawn]))
    for name, place in zip(short(ranking.columns[:NAMED], 16), places, strict=False):
        if np.isfinite(place).all():
            labels.write(name, place)


def leading(ax: Axes, profile: Profile, scene: Scene) -> None:
    ranking, schema, g = profile.ranking, profile.data.schema, len(scene.names)
    names = [ranking.columns[i] for i in np.flatnonzero(ranking.highest >= 0)]
    names = names[: int(np.clip(4 * LEADING // g, 3, LEADING))]
    cells = standardised(profile, np.array([schema.encoded_names.index(name) for name in names]))
    for k, shift in enumerate(np.linspace(-0.4, 0.4, g + 2)[1:-1]):
        own = np.ma.masked_invalid(cells[scene.block.labels == k])
        marks = np.array(
            [np.quantile(c.compressed() if c.count() else np.nan, SHARES) for c in own.T]
        ).T
        lanes = np.arange(len(names)) + shift
        ax.hlines(lanes, marks[0], marks[4], colour(k), lw=0.7)
        ax.hlines(lanes, marks[1], marks[3], colour(k), lw=min(3.5, 14 / g))
        ax.plot(marks[2], lanes, shape(k), mfc="white", mec=colour(k), ms=min(4.5, 30 / g))
    ax.set_yticks(range(len(names)), short(names, 20), **literal(*names))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    dress(ax, "Deviations from the median", "")
    scene.class_legend(ax, [])
