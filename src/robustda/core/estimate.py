"""What every method answers: where each class is, how it spreads, and which rows count."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block
from robustda.core.columns.spread import middle
from robustda.core.rows import Rows
from robustda.core.scatter import Scatter, combine

# A row with less weight than this is reported as set aside.
SET_ASIDE = 0.05


def full_weight(block: Block) -> Floats:
    return np.ones(len(block))


@dataclass(frozen=True, eq=False)
class Recorded:
    """The weights that the rows of a table in memory were given, looked up by position."""

    weights: Floats

    def __call__(self, block: Block) -> Floats:
        return self.weights[block.index]


def row_weights(weigh: Callable[[Block], Floats], rows: Rows) -> Floats:
    """The weight of every row of a table in memory."""
    if isinstance(weigh, Recorded):
        return weigh.weights
    if weigh is full_weight:
        return np.ones(rows.n_rows)
    return np.concatenate(rows.reduce(lambda block: [weigh(block)]), dtype=float)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A method's answer.

    Attributes
    ----------
    centres : ndarray of shape (g, p)
        One row per class.
    scatters : tuple of Scatter
        One pooled scatter, or one per class. They may be singular.
    counts : ndarray of shape (g,)
        The weight that counted in each class, which sets the degrees of freedom.
    weigh : callable
        Gives each row of a block of the training table its weight in [0, 1], apart from its
        sample weight.
    axes : ndarray of shape (k, p), optional
        Directions (rows) to which the rule is confined, if the method looks for those.

    Examples
    --------
    >>> from robustda.methods import DenseScatter
    >>> Estimate(np.array([[0.0], [2.0]]), (DenseScatter(np.eye(1)),), np.array([10, 10])).freedom
    18.0
    """

    centres: Floats
    scatters: tuple[Scatter, ...]
    counts: Floats
    weigh: Callable[[Block], Floats] = full_weight
    axes: Floats | None = None

    @property
    def quadratic(self) -> bool:
        return len(self.scatters) > 1

    @property
    def freedom(self) -> float:
        return float(self.class_freedom.sum())

    @property
    def class_freedom(self) -> Floats:
        return np.maximum(self.counts - 1, 0)

    @cached_property
    def middle(self) -> Floats:
        """The median of the centres: an origin that a class far from the rest does not move."""
        return middle(np.sort(self.centres.T))

    @cached_property
    def pooled(self) -> Scatter:
        """The pooled scatter, with the ridge of the classes' own."""
        if not self.quadratic:
            return self.scatters[0]
        shares = (self.class_freedom + 1e-9) / (self.class_freedom + 1e-9).sum()
        ridge = shares @ np.array([scatter.ridge for scatter in self.scatters])
        return combine(self.scatters, shares).with_ridge(ridge)

    def scatter_of(self, label: int) -> Scatter:
        return self.scatters[label if self.quadratic else 0]

    def unusable_columns(self) -> Mask:
        """Columns that a blank, an infinity or an overflow has left without a finite estimate."""
        return ~np.isfinite(sum(s.variances for s in self.scatters) + self.centres.sum(axis=0))

    def changed(self, **fields: Any) -> Self:
        current = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return type(self)(**current | fields)

    def with_slack(self, slack: Floats) -> Self:
        """With that much more variance in each column, as when rows are judged."""
        if not slack.any():
            return self
        return self.changed(scatters=tuple(s.with_ridge(s.ridge + slack) for s in self.scatters))

    def bare(self) -> Estimate:
        """What a model keeps: nothing that refers to the training rows."""
        return Estimate(self.centres, self.scatters, self.counts, axes=self.axes)
