"""The curves of a rule for an event: ROC, precision and recall, calibration and net benefit."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from robustda.analysis.measures.intervals import Measures
from robustda.core.arrays import Floats, Ints
from robustda.core.roc import Roc
from robustda.report.figures.style import FAINT, GREY, INK, colour, dress, key, legend, short

CURVE_POINTS = 400
DASHES = ("-", "--", ":", "-.")
# The calibration curve has a point for about so many rows of the rarer kind, within these numbers.
BAND_EVENTS, BANDS = 8, (3, 10)
UNIT = (-0.02, 1.02)


def _drawn(roc: Roc) -> Ints:
    """Steps that are evenly spread along the curve."""
    along = roc.false_rate + roc.sensitivity
    if len(along) <= CURVE_POINTS:
        return np.arange(len(along))
    return np.unique(along.searchsorted(np.linspace(0, 2, CURVE_POINTS)).clip(max=len(along) - 1))


def _line(ax: Axes, k: int, x: Floats, y: Floats, steps: bool = False) -> Artist:
    style = "steps-pre" if steps else "default"
    return ax.plot(x, y, DASHES[k % 4], c=colour(k), lw=1.5, zorder=9 - k, drawstyle=style)[0]


def roc(
    ax: Axes, name: object, curves: Mapping[str, Roc], at: tuple[float, float] | None = None
) -> None:
    """A curve for each rule. `at` is the first one's sensitivity and specificity as it is used."""
    entries = []
    for k, (rule, own) in enumerate(curves.items()):
        x, y = (np.r_[0, rates[_drawn(own)]] for rates in (own.false_rate, own.sensitivity))
        entries.append((_line(ax, k, x, y), f"{rule}, area {own.area:.3f}"))
    if at is not None:
        ax.plot(1 - at[1], at[0], "o", mfc="white", mec=INK, ms=6, zorder=10)
        entries.append((key("o", "white", INK, 6), "as it is used"))
    ax.plot([0, 1], [0, 1], color=FAINT, lw=0.8, zorder=0)
    ax.set(xlim=UNIT, ylim=UNIT)
    dress(ax, "1 - specificity", f"Sensitivity for {short([name])[0]}")
    legend(ax, entries, loc="lower right")


def precision_recall(ax: Axes, name: object, curves: Mapping[str, Roc]) -> None:
    entries = []
    for k, (rule, own) in enumerate(curves.items()):
        x, y = own.sensitivity[_drawn(own)], own.precision[_drawn(own)]
        line = _line(ax, k, np.r_[0, x], np.r_[y[0], y], steps=True)
        entries.append((line, f"{rule}, {own.average_precision:.3f}"))
    entries.append((ax.axhline(own.precision[-1], color=GREY, lw=0.8), "chance"))
    ax.set(xlim=UNIT, ylim=UNIT)
    dress(
        ax, f"Recall (sensitivity) for {short([name])[0]}", "Precision (positive predictive value)"
    )
    legend(ax, entries)


def calibration(ax: Axes, name: object, measures: Measures) -> None:
    """The share of events in bands of equally many rows, against their mean probability."""
    risks, positive, tested = measures.risks, measures.positive, measures.tested
    count = int(np.clip(min(positive.sum(), (~positive).sum()) // BAND_EVENTS, *BANDS))
    bands = np.quantile(risks, np.arange(1, count) / count).searchsorted(risks)
    points = []
    for band in np.unique(bands):
        seen, rows = tested.ratio(positive, bands == band), bands == band
        expected = np.average(risks[rows], weights=tested.weights[rows] + 1e-300)
        points.append((100 * expected, seen.percent, seen.low, seen.high))
    expected, observed, low, high = np.transpose(points)
    end = min(1.08 * max(expected.max(), high.max()), 102)
    (diagonal,) = ax.plot([0, end], [0, end], "--", color=GREY, lw=0.9)
    ax.vlines(expected, low, high, color=colour(0), lw=1)
    ax.plot(expected, observed, "o-", color=colour(0), ms=4, lw=0.8)
    ax.set(xlim=(-0.02 * end, end), ylim=(-0.02 * end, end))
    dress(ax, f"Probability of {short([name])[0]}, %", "Observed, %")
    legend(ax, [(key("o", colour(0)), "bands of rows"), (diagonal, "as promised")])


def net_benefit(ax: Axes, curves: Mapping[str, Roc]) -> None:
    """The events that are found, less the false alarms times the odds of the threshold."""
    first = next(iter(curves.values()))
    total, share = first.true[-1] + first.false[-1], first.precision[-1]
    cuts = np.linspace(0, min(max(4 * share, 0.2), 0.95), 120)
    odds, entries = cuts / (1 - cuts), []
    for k, (rule, own) in enumerate(curves.items()):
        true, false = own.counts_from(cuts)
        entries.append((_line(ax, k, 100 * cuts, (true - false * odds) / total), rule))
    entries.append(
        (ax.plot(100 * cuts, share - (1 - share) * odds, color=GREY, lw=1)[0], "act on all")
    )
    entries.append((ax.axhline(0, color=INK, lw=0.8), "on none"))
    ax.set(xlim=(0, 100 * cuts[-1]), ylim=(-0.15 * share, 1.05 * share))
    dress(ax, "Threshold, %", "Net benefit")
    legend(ax, entries)
