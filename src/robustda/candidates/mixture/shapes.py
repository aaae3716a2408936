"""Ways to describe the classes as components, each with the sample's out-of-fold scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.candidates.mixture.subgroups import Memberships, Shapes, Subgroups, weighted
from robustda.candidates.mixture.views import SampleView
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.columns.spread import class_slices
from robustda.core.estimate import Estimate
from robustda.core.mixtures.components import Components, log_kernel, log_sum
from robustda.core.scatter import DenseScatter, squared_norms
from robustda.core.softmax import softmax
from robustda.heldout.folds import Fold, in_order
from robustda.methods.shared.correlations import Correlations

# The rows for each column with which a component may borrow the pooled shape.
BORROWED = np.array([0.25, 1.0, 4.0])
# Of the components' t. Fewer trusts far rows less; real tables hardly tell 3 from 20.
FREEDOM = 5.0


class Division:
    """A view's weighted rows, divided into subgroups. `copies` counts those left out together."""

    def __init__(
        self, view: SampleView, members: Memberships, weights: Floats, copies: Floats
    ) -> None:
        self.view, self.copies = view, copies
        self.weights = weighted(members, view.slices, weights)
        self.groups = Subgroups.of(view.values, view.slices, self.weights)
        homes = np.concatenate([own.argmax(axis=0) for own in members])
        self.homes = homes + self.groups.owners.searchsorted(view.labels)
        self.totals = np.concatenate([own.sum(axis=0) for own in self.weights])

    def least_shrinkage(self) -> float:
        groups = self.groups
        pooled = DenseScatter(groups.products.sum(axis=0) / groups.freedom)
        estimate = Estimate(groups.centres, (pooled,), groups.counts)
        rows = Block(self.view.values, self.homes, self.totals * (self.totals > 1e-6))
        return Correlations(estimate, rows).least_shrinkage(estimate.freedom)


@dataclass(frozen=True, eq=False)
class Description:
    """Components with a t's tails or, with no `borrowed`, normal ones with the pooled shape."""

    division: Division
    shrinkage: float
    borrowed: float | None
    distances: Floats
    log_densities: Floats

    @property
    def view(self) -> SampleView:
        return self.division.view

    def components(self) -> Components:
        """In the view's own units."""
        view = self.view
        groups = Subgroups.of(view.values, view.slices, self.division.weights, private=True)
        return self._components(Shapes(groups, self.shrinkage, view.lost, view.floor))

    def refitted(self, rows: Block, unknown: Mask) -> Components:
        """After one EM step on many weighted rows, which are complete and sorted by class."""
        view, start, weights = self.view, self.components(), rows.weights_or_ones
        values = rows.values if view.ranks is None else view.ranks.forward(rows.values)
        slices = class_slices(rows.labels, len(start.slices))
        shares: Memberships = [
            softmax(own.measure(values[part])[1]) * weights[part]
            for own, part in zip(start.by_class, slices, strict=True)
        ]
        groups = Subgroups.of((values - view.origin) / view.units, slices, shares, private=True)
        # The noise that shrinkage makes up for falls as the rows grow.
        shrinkage = self.shrinkage * min(len(view.labels) / len(rows), 1) ** 0.5
        return self._components(Shapes(groups, shrinkage, unknown.mean(axis=0), view.floor))

    def _components(self, shapes: Shapes) -> Components:
        groups, units = shapes.groups, self.view.units
        matrices = [shapes.pooled] if self.borrowed is None else shapes.covariances(self.borrowed)
        scatters = tuple(DenseScatter(matrix).in_units(units) for matrix in matrices)
        centres = groups.centres * units + self.view.origin
        freedom = None if self.borrowed is None else FREEDOM
        return Components(groups.owners, groups.shares, centres, scatters, freedom)


def described(
    whole: Division, divisions: list[Division], folds: list[Fold], shrinkage: float, pooled: bool
) -> list[Description]:
    """With own shapes at each level and, if asked, with the pooled shape.

    Each fold is scored on its own division.
    """
    parts, view = [], whole.view
    for division, fold in zip(divisions, folds, strict=True):
        shapes = Shapes(division.groups, shrinkage, view.lost, view.floor)
        scorer = _LeaveOneOut(division, shapes, fold.rows)
        found = [scorer.scores(None, None)] if pooled else []
        parts.append(np.concatenate([*found, scorer.scores(BORROWED, FREEDOM)], axis=1))
    levels = zip([None] * pooled + BORROWED.tolist(), *in_order(folds, parts), strict=True)
    return [Description(whole, shrinkage, *level) for level in levels]


class _LeaveOneOut:
    """Scores of some rows, with each taken out of the moments by a rank-one downdate."""

    def __init__(self, division: Division, shapes: Shapes, rows: Ints) -> None:
        view, groups, g = division.view, division.groups, len(division.view.slices)
        self.shapes, self.counts = shapes, groups.counts
        self.parts, self.slices = class_slices(groups.owners, g), class_slices(view.labels[rows], g)
        self.rows = view.values[rows] @ shapes.whitener
        self.centres = groups.centres @ shapes.whitener
        self.blind = self.rows if view.blind is view.values else view.blind[rows] @ shapes.whitener
        self.taken = [
            own[:, rows[some] - whole.start] * division.copies[rows[some]]
            for own, some, whole in zip(division.weights, self.slices, view.slices, strict=True)
        ]
        # Out of the pooled shape, a row takes its residual from its own subgroup.
        residuals = self.rows - self.centres[division.homes[rows]]
        rates = (1 - shapes.shrinkage) * (division.totals * division.copies)[rows] / groups.freedom
        rates /= np.maximum(1 - rates * squared_norms(residuals), 0.05)
        self.plain = squared_norms(self.blind) + squared_norms(self.centres)[:, None]
        self.plain = np.maximum(self.plain - 2 * self.centres @ self.blind.T, 1e-9)
        towards = np.vecdot(self.blind, residuals) - self.centres @ residuals.T
        self.further = towards**2 * rates / self.plain

    def scores(self, borrowed: Floats | None, freedom: float | None) -> tuple[Floats, Floats]:
        """(levels, classes, rows): distances from the nearest subgroup, and log densities."""
        (n, p), levels = self.rows.shape, 1 if borrowed is None else len(borrowed)
        nearest, terms = np.empty((2, levels, len(self.parts), n))
        if borrowed is not None:
            variances, divisors = self.shapes.variances(borrowed)
        volumes: Floats | float
        own_volumes: Floats | float
        for k, (part, rows) in enumerate(zip(self.parts, self.slices, strict=True)):
            counts = self.counts[part, None]
            taken = np.minimum(self.taken[k], counts)
            stretch = np.maximum(counts / np.maximum(counts - taken, 0.5), 1)[:, None]
            if borrowed is None:
                distances, volumes, own_volumes = self._pooled(part, rows, stretch), 0.0, 0.0
            else:
                volumes = np.log(variances[part]).sum(axis=2, keepdims=True)
                rates = (1 - self.shapes.shrinkage) * taken[:, None] / divisors[part, :, None]
                distances, own_volumes = self._own(part, rows, 1 / variances[part], stretch, rates)
                lent = (borrowed * (p + 2) / divisors[part])[:, :, None]
                distances *= 1 + lent * self.further[part, None]
            constants = np.log(counts / counts.sum())[:, None] - 0.5 * volumes
            left = (counts - taken + 1e-3) / (counts.sum() - taken.sum(axis=0) + 1e-3 * len(counts))
            own_change = np.log(left * counts.sum() / counts)[:, None] - 0.5 * own_volumes
            nearest[:, k] = distances.min(axis=0)
            found = log_kernel(distances, freedom, p)
            found += constants
            found[:, :, rows] += own_change
            terms[:, k] = log_sum(found)
        return nearest, terms

    def _pooled(self, part: slice, rows: slice, stretch: Floats) -> Floats:
        distances = self.plain[part, None].copy()
        centres = self.centres[part, None]
        gaps = (
            self.blind[rows] - centres + (stretch[:, 0, :, None] - 1) * (self.rows[rows] - centres)
        )
        distances[:, 0, rows] = squared_norms(gaps)
        return distances * (1 + self.further[part, None])

    def _own(
        self, part: slice, rows: slice, precisions: Floats, stretch: Floats, rates: Floats
    ) -> tuple[Floats, Floats]:
        """(subgroups, levels, rows) distances, and what a class's own rows do to its volumes."""
        axes = self.shapes.spectra[1][part].swapaxes(1, 2)
        centres = axes @ self.centres[part, :, None]
        gaps = axes @ self.blind.T
        gaps -= centres
        if self.blind is not self.rows:
            residuals = axes @ self.rows[rows].T - centres
            own_gaps = gaps[:, :, rows] + (stretch - 1) * residuals
        distances = precisions @ np.square(gaps, out=gaps)
        # With r the residual and e the gap to the centre without the row, Sherman and Morrison
        # give e'(S - a r r')^-1 e = e'S^-1 e + a (r'S^-1 e)^2 / (1 - a r'S^-1 r).
        if self.blind is self.rows:
            near = distances[:, :, rows]
            across, apart = near * stretch, near * stretch**2
        else:
            pairs = residuals**2, residuals * own_gaps, own_gaps**2
            near, across, apart = (precisions @ products for products in pairs)
        remainder = np.maximum(1 - rates * stretch * near, 0.01)
        rescale = np.maximum(1 - rates, 0.5)  # The divisor loses the row too.
        distances[:, :, rows] = (apart + rates * stretch * across**2 / remainder) * rescale
        return distances, np.log(remainder) - axes.shape[1] * np.log(rescale)
