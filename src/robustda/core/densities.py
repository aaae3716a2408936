"""How likely a row is in each class, and how far it lies from it.

Results are laid out (classes, rows), so that sums over a few classes run along memory.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blanks import complete, marginal_gains
from robustda.core.distances import class_distances
from robustda.core.estimate import Estimate
from robustda.core.expression import Cells, Expression, Inexpressible, joined, marginal, only_if
from robustda.core.scatter import Scatter

# While the origin adds less than this to a score, rows are not centred first: that saves a pass
# over them, and costs under five of the sixteen digits.
NEAR_ORIGIN = 1e5
# Rows further than this many deviations are moved in along their direction, so that no square
# overflows. Their posteriors are 0 and 1 long before.
HORIZON = 1e60
# An export writes out the whitening matrix of at most this many columns.
MOST_WHITENED = 2000


class Densities(ABC):
    """The classes' densities. Log densities leave out a constant for each row.

    Attributes
    ----------
    normal
        The classes as one normal cloud each, which the canonical axes and the classical tables
        describe. For the two subclasses in this file it is the whole model.
    """

    def __init__(self, normal: Estimate) -> None:
        self.normal = normal
        self.origin = normal.middle
        #: The numbers that scoring holds for each row, besides the row's own.
        self.width = len(normal.centres)

    @abstractmethod
    def log_densities(self, values: Floats) -> Floats:
        """Of complete rows. The caller may write to the result."""

    @abstractmethod
    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        """From the cells that are not blank."""

    def expressed(self, cells: Cells) -> Expression:
        """The log densities of one row, from the cells in use, for the exports."""
        raise Inexpressible("its form has no formulas")

    def distances(self, values: Floats, blank: Mask | None = None) -> Floats:
        """Squared Mahalanobis distances from each class, on the cells that are not blank."""
        return class_distances(self.normal, values, blank)

    def finite_distances(self, values: Floats, blank: Mask) -> Floats:
        """`distances`, with any row whose squares would overflow moved in."""
        return self.distances(self.residuals(values, blank) + self.origin, blank)

    def with_slack(self, slack: Floats) -> Densities:
        """With that much more variance in each column, as when rows are judged."""
        return normal_densities(self.normal.with_slack(slack)) if slack.any() else self

    def residuals(self, values: Floats, blank: Mask) -> Floats:
        """The rows less the origin, with 0 for a blank, moved in if squares would overflow."""
        residuals, deviations = values - self.origin, self.deviations
        np.putmask(residuals, blank, 0.0)
        if np.vdot(residuals, residuals) ** 0.5 < self._horizon:
            return residuals
        with np.errstate(over="ignore"):
            steps = np.clip(residuals / deviations, -1e308, 1e308)
        reach = np.abs(steps).max(axis=1, keepdims=True)
        moved = steps * (HORIZON / np.maximum(reach, HORIZON)) * deviations
        return np.where(reach > HORIZON, moved, residuals)

    @cached_property
    def _horizon(self) -> float:
        return HORIZON * float(self.deviations.min())

    @cached_property
    def deviations(self) -> Floats:
        """Each column's standard deviation within classes."""
        return self.normal.pooled.deviations


class LinearDensities(Densities):
    """Rao's classification functions: `coefficients @ (x - origin) + at_origin`."""

    def __init__(self, normal: Estimate) -> None:
        super().__init__(normal)
        scatter, axes, gaps = normal.pooled, normal.axes, normal.centres - self.origin
        if axes is None:
            self.coefficients = scatter.solve(gaps)
        else:
            self.coefficients = gaps @ axes.T @ np.linalg.solve(scatter.times(axes) @ axes.T, axes)
        self.at_origin = -0.5 * np.vecdot(self.coefficients, gaps)[:, None]
        self.at_zero = self.at_origin - (self.coefficients @ self.origin)[:, None]
        self._near = (np.abs(self.coefficients) @ np.abs(self.origin)).max() < NEAR_ORIGIN

    def log_densities(self, values: Floats) -> Floats:
        scores = self.coefficients @ (values if self._near else values - self.origin).T
        scores += self.at_zero if self._near else self.at_origin
        return scores

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        residuals = self.residuals(values, blank)
        gains = marginal_gains(self.normal.pooled, residuals, blank, self.coefficients)
        return self.coefficients @ residuals.T + self.at_origin + 0.5 * gains

    def expressed(self, cells: Cells) -> Expression:
        residuals, scatter = cells.values - self.origin, self.normal.pooled
        whole = self.coefficients @ cells.in_use(residuals) + self.at_origin[:, 0]
        if (unused := cells.unused) is None:
            return whole
        gaps: Floats = self.normal.centres - self.origin
        if self.normal.axes is not None:
            gaps = scatter.times(self.coefficients)
        constants = self.at_origin[:, 0] + 0.5 * np.vecdot(self.coefficients, gaps)
        return only_if(
            unused.any(),
            lambda: (
                constants - marginal(scatter, unused, [residuals - gap for gap in gaps])[:-1] / 2
            ),
            whole,
        )


class QuadraticDensities(Densities):
    def __init__(self, normal: Estimate) -> None:
        super().__init__(normal)
        self._classes = list(zip(normal.centres, normal.scatters, strict=True))
        self._at_centres = -0.5 * np.array([[s.log_determinant] for s in normal.scatters])

    def log_densities(self, values: Floats) -> Floats:
        distances = [scatter.distances(values - centre) for centre, scatter in self._classes]
        return self._at_centres - 0.5 * np.array(distances)

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        residuals, penalties = self.residuals(values, blank), []
        for centre, scatter in self._classes:
            rows = complete(scatter, residuals - (centre - self.origin), blank)
            penalties.append(scatter.distances(rows.residuals) - rows.log_determinants)
        return self._at_centres - 0.5 * np.array(penalties)

    def expressed(self, cells: Cells) -> Expression:
        measures = [measured(scatter, cells, [centre]) for centre, scatter in self._classes]
        return joined([own.sum() for own in measures]) / -2


def measured(scatter: Scatter, cells: Cells, centres: Sequence[Floats] | Floats) -> Expression:
    """One row's squared distance from each centre, and then the scatter's log determinant."""
    gaps, unused = [cells.values - centre for centre in centres], cells.unused
    if unused is not None:
        return marginal(scatter, unused, gaps)
    if gaps[0].size > MOST_WHITENED:
        raise Inexpressible(f"it has a shape in over {MOST_WHITENED:,} columns")
    root = scatter.whiten(np.eye(gaps[0].size)).T
    whitened = [root @ gap for gap in gaps]
    return joined([*((own * own).sum() for own in whitened), scatter.log_determinant])


def normal_densities(estimate: Estimate) -> Densities:
    return (QuadraticDensities if estimate.quadratic else LinearDensities)(estimate)
