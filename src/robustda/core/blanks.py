"""Rows with blank cells, judged on the cells that they have.

Filling a row's blanks with their conditional means gives it the Mahalanobis distance that it has
under the marginal scatter. That needs only a k x k system for k blanks, so all rows with the same
number of blanks are solved together, whatever their patterns. Rows with the same many blanks share
one system.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.scatter import FEW_BLANKS, MANY_BLANKS, MOST_BLANKS, DenseScatter, Scatter

# Bounds the memory of the systems that are solved together.
SYSTEM_CELLS = 2**21
# Up to this many cells, padding all rows' systems to one size costs less than a call for each size.
PADDED_CELLS = 4096


class Completed(NamedTuple):
    """Residuals with their blanks filled, and what each row's blanks leave uncertain."""

    residuals: Floats
    log_determinants: Floats  # of the blanks' conditional covariance


def not_finite(values: Floats) -> Mask:
    """The columns that hold a blank or an infinity."""
    return np.asarray(~np.isfinite(values).all(axis=0))


def row_counts(cells: Mask) -> Ints:
    """The true cells in each row. A product is far quicker than a sum along short rows."""
    return np.dot(cells.astype(np.float32), np.ones(cells.shape[1], np.float32)).astype(np.int32)


def _patterns(blank: Mask, rows: Ints) -> list[Ints]:
    """Those rows, grouped by their pattern of blanks."""
    if not len(rows):
        return []
    bits = np.packbits(np.ascontiguousarray(blank[rows]), axis=1)
    patterns = np.unique(bits.view(f"V{bits.shape[1]}").ravel(), return_inverse=True)[1]
    return np.split(rows[np.argsort(patterns, kind="stable")], np.bincount(patterns).cumsum()[:-1])


def mostly_blank(blank: Mask) -> list[tuple[Ints, Ints]]:
    """Rows that are quicker to judge on the few cells that they have, and those cells' columns."""
    if blank.shape[1] <= MANY_BLANKS:
        return []
    counts, p = row_counts(blank), blank.shape[1]
    rows = np.flatnonzero((counts > max(MOST_BLANKS * p, MANY_BLANKS)) & (counts < p))
    return [(own, np.flatnonzero(~blank[own[0]])) for own in _patterns(blank, rows)]


def _systems(blank: Mask) -> Iterator[tuple[Ints, Ints]]:
    """Rows (n,) that have the same number k of blanks, and the blanks' columns.

    Those are (k, n), or (k, 1) for rows that share many blanks, as the levels of a text column are.
    """
    counts = row_counts(blank)
    shared = [own for own in _patterns(blank, np.flatnonzero(counts > FEW_BLANKS)) if len(own) > 1]
    for rows in shared:
        yield rows, np.flatnonzero(blank[rows[0]])[:, None]
        counts[rows] = 0
    if shared:
        blank = blank & (counts > 0)[:, None]
    cells, ends = np.flatnonzero(blank), counts.cumsum()
    for k in (np.flatnonzero(np.bincount(counts)[1:]) + 1).tolist():
        members = np.flatnonzero(counts == k)
        step = max(SYSTEM_CELLS // k**2, 1)
        for start in range(0, len(members), step):
            part = members[start : start + step]
            yield part, cells.take(ends[part] + np.arange(-k, 0)[:, None]) - part * blank.shape[1]


def _stacked(vectors: Floats, columns: Ints) -> Floats:
    """(k, m, n) vectors, as those of a single row if the rows share their columns."""
    return vectors.reshape(len(vectors), -1, columns.shape[1])


def complete(scatter: Scatter, residuals: Floats, blank: Mask) -> Completed:
    """Replace the blank cells of the residuals by their means given the rest of the row."""
    filled = np.where(blank, 0.0, residuals)
    log_determinants = np.zeros(len(blank))
    if isinstance(scatter, DenseScatter) and (sparse := mostly_blank(blank)):
        rest = np.ones(len(blank), dtype=bool)
        for rows, seen in sparse:
            known, cells = scatter.marginal(seen), filled[np.ix_(rows, seen)]
            filled[rows] = known.solve(cells) @ scatter.matrix[seen]
            filled[np.ix_(rows, seen)], rest[rows] = cells, False
            log_determinants[rows] = scatter.log_determinant - known.log_determinant
        filled[rest], log_determinants[rest] = complete(scatter, filled[rest], blank[rest])
        return Completed(filled, log_determinants)
    pulls = scatter.solve(filled)
    for rows, columns in _systems(blank):
        cells = rows * blank.shape[1] + columns
        vectors = _stacked(-pulls.take(cells), columns)
        means, log_determinants[rows] = scatter.conditional(columns, vectors)
        filled.put(cells, means.reshape(cells.shape))
    return Completed(filled, log_determinants)


def marginal_gains(scatter: Scatter, residuals: Floats, blank: Mask, pulls: Floats) -> Floats:
    """(centres, rows): how much nearer each centre comes once the blanks are free to move.

    The residuals have zeros in their blanks, and `pulls` is the solve of each centre's residual.
    """
    solved, gains = scatter.solve(residuals), np.zeros((len(pulls), len(blank)))
    if isinstance(scatter, DenseScatter) and 0 < blank.size <= PADDED_CELLS:
        # Blank cells get negative keys, so that their columns sort first.
        n, p = blank.shape
        each = np.arange(p, dtype=np.int32)
        keys = np.where(blank, each - p, each)
        keys.sort()
        if 0 < (most := np.count_nonzero(np.minimum.reduce(keys) < 0)) <= FEW_BLANKS // 2:
            keys = keys.T[:most].astype(np.intp, order="C")
            columns = keys % p
            vectors = solved.take(columns + np.arange(0, n * p, p)) - pulls.take(columns, axis=1)
            return scatter.leading_variances(columns, vectors.swapaxes(0, 1), keys < 0)
    for rows, columns in _systems(blank):
        own, centres = solved.take(rows * blank.shape[1] + columns), pulls.take(columns, axis=1)
        if columns.shape[1] == len(rows):
            gains[:, rows] = scatter.conditional_variances(columns, (own - centres).swapaxes(0, 1))
            continue
        # With one C for all, (v - c)'C(v - c) takes a product for each row and each centre.
        vectors, n = np.c_[own, centres[:, :, 0].T], len(rows)
        products = scatter.conditional(columns, vectors[:, :, None])[0][:, :, 0]
        squares = (vectors * products).sum(axis=0)
        gains[:, rows] = squares[:n] + squares[n:, None] - 2 * products[:, n:].T @ own
    return gains


def unseen_products(scatter: Scatter, blank: Mask, weights: Floats) -> Floats:
    """The weighted sum of the blanks' conditional covariances, which filling them leaves out."""
    p = blank.shape[1]
    total = np.zeros(p * p)
    for rows, columns in _systems(blank):
        counts = weights[rows].reshape(-1, columns.shape[1]).sum(axis=0)
        units = np.eye(len(columns))[:, :, None] * counts
        cells = columns[:, None] * p + columns
        total += np.bincount(cells.ravel(), scatter.conditional(columns, units)[0].ravel(), p * p)
    return total.reshape(p, p)
