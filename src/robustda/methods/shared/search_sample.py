"""The bounded sample on which a method searches, made safe for ties and for wide tables."""

from __future__ import annotations

from functools import lru_cache, partial

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.columns.spread import NORMAL_MAD
from robustda.core.high_breakdown.concentration import nearest, subset_fits
from robustda.core.high_breakdown.standardise import Standardised, own_span
from robustda.core.rows import ArrayRows, MappedRows, Rows
from robustda.core.scatter import squared_norms
from robustda.methods.shared.pooled_rows import LEAST_WEIGHT, PASSES, Fit, PooledRows

# Cells are cut back to this many deviations, so that the least ridge still shows in the rounding
# of a covariance that holds them.
SEARCH_REACH = 1e3
LEAST_RIDGE = 1e-7
# With fewer rows per column than this, half of the rows come close to lying in a plane.
CROWDED = 3
# The condition number to which a crowded covariance is held (Boudt and others, 2020).
CONDITION = 50
# The share of the rows from which a crowded sample is judged. Fewer would bear more outliers, and
# leave too little to go on.
CENTRAL = 0.75
# The central row is a stock entry if its repeats, and the distinct other rows, each pass this
# share. Fewer repeats are rounding; fewer others are levels, or may all be outliers.
STOCK_SHARE = 0.25
LEAST_OTHERS = 10


@lru_cache(maxsize=16)
def fixed_draws(count: int, length: int) -> Floats:
    """Uniform numbers that are the same on every run."""
    return np.random.default_rng(0).random((count, length))


class SearchSample(PooledRows):
    """A pool of the table's standard sample, sorted so that the table's order does not show.

    Columns in which more than `tolerated_ties` of the rows tie get slack.

    Attributes
    ----------
    residuals
        The rows as searches see them. A wide sample is turned into its own span.
    search_ridge
        The ridge in those coordinates.
    positions
        Where each row stands in the table.
    """

    def __init__(self, table: Rows, tolerated_ties: float) -> None:
        drawn, g = table.sample(), table.n_classes
        self.table, self.standard = table, _standard(drawn, g)
        self.slices, n = self.standard.slices, len(drawn)
        values = np.clip(self.standard.residuals, -SEARCH_REACH, SEARCH_REACH)
        order, copies = _canonical_order(values, drawn.labels)
        self.residuals, self.positions = values[order], drawn.index[order]
        ties, varies = self.standard.spread.ties, values.any(axis=0)
        slack = np.where(varies & (ties > tolerated_ties), self.standard.slack, 0.0)
        tied, self.varying = bool(slack.any()), max(int(varies.sum()), 1)
        # Repeats add no direction, so rows count by Kish's effective size. Rows of a few discrete
        # columns repeat by nature.
        effective = n if tied else n * n / float(copies.sum())
        crowded = effective < CROWDED * (self.varying + g) or n < table.n_columns
        rows = ArrayRows(self.residuals, drawn.labels, g)
        ridge = np.where(varies, slack + LEAST_RIDGE, 1.0)
        super().__init__(rows, drawn.labels, np.ones(n), ridge, tied, crowded)
        self.copies = np.ones(n) if tied else copies
        self.stock = _stock_rows(self.residuals, copies)
        self._survey()

    def _survey(self) -> None:
        """Set the ridge for width and the dimension, from the rows nearest the class medians."""
        n, p = self.residuals.shape
        central = nearest(squared_norms(self.residuals)[None], self.slices, self.sizes(CENTRAL))[0]
        self.width_ridge = _width_ridge(self.residuals[central]) if self.crowded else 0.0
        self.ridge = self.search_ridge = self.ridge + self.width_ridge
        if n < p:
            self.residuals = own_span(self.residuals / np.sqrt(self.ridge))
            self.search_ridge = np.ones(n)
        fit = self.measure(central.astype(float))
        self.dimension = min(max(round(self._dimension(fit)), 1), self.varying)

    def _dimension(self, fit: Fit) -> float:
        if not self.crowded:  # The mean squared distance is the rank, less what the ridge hides.
            weights = fit.weights * ~self.stock
            return float(fit.distances @ weights / max(weights.sum(), 1))
        # Wilson and Hilferty: a chi-square's cube root has a relative variance of 2 / (9 freedom).
        roots = np.cbrt(self.left_out(fit))
        centre = self.median(roots)
        deviation = self.median(np.abs(roots - centre)) / NORMAL_MAD
        return 2 / 9 * (centre / max(deviation, 1e-9)) ** 2

    def sizes(self, share: float) -> Ints:
        """That share of each class."""
        return np.maximum(np.floor(share * self.rows.sizes + 0.4999), 1).astype(np.intp)

    def support(self, share: float) -> Ints:
        """The h rows of a subset, by class. A share of 0.5 gives the highest breakdown point."""
        n, g = len(self.labels), len(self.slices)
        half = min((n + self.varying + g) // 2, np.ceil(CENTRAL * n))
        return self.sizes(np.floor(2 * half - n + 2 * (n - half) * share) / n)

    def measure_all(self, weights: Floats) -> tuple[Floats, Floats]:
        """Plain distances and log determinants for several weightings (rows) at once."""
        # With this total, the unbiased divisor is the sum of the weights before it was applied.
        n, g = len(self.labels), len(self.slices)
        weights = weights * (n / weights.sum(axis=1, keepdims=True)) + LEAST_WEIGHT
        stretch = n / max(n - g, 1)
        ridge = self.search_ridge * stretch
        distances, volumes = subset_fits(self.residuals, self.slices, weights, ridge)
        return distances * stretch, volumes - len(ridge) * np.log(stretch)

    def measure(self, weights: Floats, centring: Floats | None = None) -> Fit:
        if centring is not None:
            return super().measure(weights, centring)
        distances, volumes = self.measure_all(weights[None])
        return Fit(weights, distances[0], float(volumes[0]))

    def covers_table(self) -> bool:
        """Whether it holds every row of the table, as often as its sample weight says."""
        if len(self.labels) != self.table.counts.sum():
            return False
        weights = self.table.collect().weights
        return weights is None or np.array_equal(np.bincount(self.positions), weights)

    def whole(self, fit: Fit) -> tuple[PooledRows, Fit]:
        """The pool of all the table's rows, and their distances from a fit to the sample."""
        rows = MappedRows(self.table, partial(standardised, self.standard), self.table.n_columns)
        blocks = (rows if self.stock.any() else self.table).reduce(_without_values)
        labels, counts, central = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
        pool = PooledRows(rows, labels, counts, self.ridge, self.tied, self.crowded)
        pool.dimension, pool.stock = self.dimension, central & self.stock.any()
        pool.copies = np.minimum(counts, 1) if self.tied else counts
        if len(labels) > 2 * len(self.labels):
            pool.steps = PASSES
        estimate = self.estimate(fit.weights)
        distances, known = pool.distances(estimate), self.distances(estimate)
        order = known.argsort()
        weights = np.interp(distances, known[order], fit.weights[order])
        return pool, pool.judged(Fit(weights, distances, fit.log_determinant))


def _standard(drawn: Block, n_classes: int) -> Standardised:
    """The sample standardised, with a class of two rows centred on the less unusual one.

    Both are equally far from their midpoint, so a search could not take one without the other.
    """
    standard = Standardised(drawn, n_classes)
    pairs = [k for k, rows in enumerate(standard.slices) if rows.stop - rows.start == 2]
    if pairs:
        gaps = np.abs(drawn.values - np.median(drawn.values, axis=0)) / standard.scales
        for k in pairs:
            rows, sizes = drawn.values[standard.slices[k]], gaps[standard.slices[k]].sum(axis=1)
            if not np.isclose(*sizes):
                standard.spread.medians[k] = rows[sizes.argmin()]
        standard.residuals = standard.residuals_of(drawn)
    return standard


def _canonical_order(values: Floats, labels: Ints) -> tuple[Ints, Floats]:
    """An order within classes that depends on the values alone, and how often each row occurs."""
    mix = fixed_draws(2, values.shape[1])
    # Sizes lead, so that reversing a column's sign leaves the order as it is.
    keys = np.einsum("ij,j->i", np.abs(values), mix[0]) + np.einsum(
        "ij,j->i", values, 1e-7 * mix[1]
    )
    order = np.lexsort((keys, labels))
    keys = keys[order]
    runs = np.r_[0, ((keys[1:] != keys[:-1]) | (labels[1:] != labels[:-1])).cumsum()]
    return order, np.bincount(runs)[runs].astype(float)


def _stock_rows(residuals: Floats, copies: Floats) -> Mask:
    """The rows at their class's medians, if they are many and the columns are not discrete."""
    central, n = squared_norms(residuals) == 0, len(copies)
    measured = round((1 / copies[~central]).sum()) > max(STOCK_SHARE * n, LEAST_OTHERS)
    return central & bool(measured and (copies[central] > 1).sum() > STOCK_SHARE * n)


def _width_ridge(central: Floats) -> float:
    """The ridge that holds the covariance of these rows to the condition number."""
    n, p = central.shape
    variances = np.linalg.eigvalsh(central @ central.T if n < p else central.T @ central) / n
    least = 0.0 if n < p else variances[0]
    return max(variances[-1] - CONDITION * least, 1.0) / (CONDITION - 1)


def standardised(standard: Standardised, block: Block) -> Block:
    """The block as a sample holds its rows."""
    residuals = standard.residuals_of(block)
    np.clip(residuals, -SEARCH_REACH, SEARCH_REACH, out=residuals)
    return block.with_values(residuals)


def _without_values(block: Block) -> list[tuple[Ints, Floats, Mask]]:
    """The labels, the sample weights, and which rows are all zeros."""
    return [(block.labels, block.weights_or_ones, squared_norms(block.values) == 0)]
