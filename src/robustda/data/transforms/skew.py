"""Choosing each column's scale, by the likelihood of its values within the classes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.data.transforms.scales import Scale

# The gain in log likelihood that a transform must bring: for each row, and in all. Less
# transforms columns that are only a little skewed, and normal ones by chance.
GAIN_PER_ROW = 0.02
LEAST_GAIN = 5.0
# A plain log or root is preferred to one with a constant that is better by this much for each row.
PLAINNESS = 0.015
# A column needs this many different values to have a shape.
LEAST_VALUES = 4
# A shifted log bends near one of these quantiles of the values that lie above the column's start.
BENDS = (0.03, 0.2, 0.7)
# The share of the values that may lie before the start, as slips do.
STRAYS = 0.01
# A class's spread borrows the pooled one with this many rows.
BORROWED_ROWS = 20
FREEDOM = 8.0
# A plain log goes straight below this share of the lowest value that it was fitted to.
FLOOR = 0.25


def choose_scales(values: Floats, groups: Ints, columns: Ints) -> dict[int, Scale]:
    """The scales that clearly make those columns more alike to a t within groups. NaN is unused."""
    chosen = {}
    for j in columns.tolist():
        seen, negative = np.isfinite(values[:, j]), values[:, j] < 0
        if np.count_nonzero(negative) <= STRAYS * np.count_nonzero(seen):
            seen &= ~negative
        scale = _best_scale(values[seen, j], groups[seen])
        if scale is not None:
            chosen[j] = scale
    return chosen


def _best_scale(column: Floats, groups: Ints) -> Scale | None:
    ordered, n = np.sort(column), len(column)
    if np.count_nonzero(np.diff(ordered)) < LEAST_VALUES - 1:
        return None
    sizes = np.maximum(np.bincount(groups), 1)
    members = (groups == np.arange(len(sizes))[:, None]).astype(float)
    residuals = column - (members @ column / sizes)[groups]
    residuals /= np.abs(residuals).max() + 1e-300
    # Classes may differ in spread too, which a log evens out, so the whole column has a say.
    skew = _skew(residuals) + 0.5 * _skew((column - column.mean()) / (ordered[-1] - ordered[0]))
    sign = 1.0 if skew >= 0 else -1.0
    options = list(_options(ordered if sign > 0 else -ordered[::-1], sign))
    if not options:
        return None
    changed = np.array([column, *(scale.forward(column) for scale in options)])
    gaps = changed - (changed @ members.T / sizes)[:, groups]
    totals = np.abs(gaps) @ members.T
    pooled = totals.sum(axis=1, keepdims=True) / n
    if not (pooled > 1e-12 * np.abs(changed).max(axis=1, keepdims=True)).all():
        return None
    spreads = (totals + BORROWED_ROWS * pooled) / (sizes + BORROWED_ROWS)
    kernels = np.log(FREEDOM + (gaps / (1.1 * spreads[:, groups])) ** 2).sum(axis=1)
    gains = -np.log(spreads) @ members.sum(axis=1) - 0.5 * (FREEDOM + 1) * kernels
    gains = gains[1:] - gains[0] + [_log_slopes(scale, column) for scale in options]
    best = int(np.argmax(gains - PLAINNESS * n * np.array([s.shift != 0 for s in options])))
    if gains[best] <= GAIN_PER_ROW * n + LEAST_GAIN:
        return None
    # Likelihood is also gained by squeezing one of a class's humps, which makes nothing plainer.
    before, after = (_unevenness(gaps[i], spreads[i], groups) for i in (0, best + 1))
    return options[best] if after < before else None


def _unevenness(gaps: Floats, spreads: Floats, groups: Ints) -> float:
    """About the log likelihood that a row loses to skew, and to spreads that differ by class."""
    return _skew(gaps / spreads[groups]) ** 2 / 12 + float(np.log(spreads)[groups].var())


def _skew(residuals: Floats) -> float:
    squares = residuals * residuals
    return float(squares @ residuals / len(residuals) / (squares.mean() ** 1.5 + 1e-300))


def _options(ordered: Floats, sign: float) -> Iterator[Scale]:
    """For a sorted column with its long tail to the right. Constants are gaps between values."""
    start = float(ordered[int(STRAYS * len(ordered))])
    above = ordered[ordered.searchsorted(start, "right") :]
    if not len(above):
        return
    if start > 0:
        lowest = float(ordered[ordered.searchsorted(0, "right")])
        yield Scale(False, sign, 0.0, FLOOR * lowest)
    if start >= 0:
        yield Scale(True, sign, 0.0, start or float(above[0]))
    for bend in BENDS:
        reach = float(above[int(bend * len(above))]) - start
        # Its pole is no true zero, so a value a little under the start must stay near.
        run = float(above[len(above) // 2]) - start + reach
        yield Scale(False, sign, reach - start, reach / 2, run)


def _log_slopes(scale: Scale, column: Floats) -> float:
    """The log Jacobian, which puts likelihoods on different scales side by side."""
    inner = scale.sign * column + scale.shift
    logs = float(np.log(np.where(inner < scale.floor, scale.run or scale.floor, inner)).sum())
    return -0.5 * logs - len(column) * np.log(2) if scale.root else -logs
