"""Ways to describe the classes, each with the leave-one-out scores of the sample."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.components import Components, log_kernel, log_sum
from robustda.core.normal_scores import NormalScores
from robustda.core.scatter import DenseScatter, squared_norms
from robustda.core.spread import class_slices
from robustda.model.flexible.screening import Screened
from robustda.model.flexible.subgroups import Memberships, Shapes, Subgroups, weighted

# The rows for each column with which a component may borrow the pooled shape.
BORROWED = np.array([0.25, 1.0, 4.0])
# Of the components' t. Fewer trusts far rows less; real tables hardly tell 3 from 20.
FREEDOM = 5.0
# A component's variance in a column is at least this, times the chance that two rows tie there.
TIE_FLOOR = 0.5


class View:
    """The screened sample, as it is or as normal scores, in units of its spread within classes."""

    def __init__(self, screened: Screened, labels: Ints, n_classes: int, ranked: bool) -> None:
        filled, blind, weights = screened.filled, screened.blind, screened.weights
        self.labels, self.slices = labels, class_slices(labels, n_classes)
        self.screened, self.ranks = screened, None
        seen = np.where(screened.unknown, np.nan, filled)[weights > 0]
        if ranked:
            self.ranks = NormalScores.of(seen)
            filled = self.ranks.forward(filled)
            blind = filled if blind is screened.filled else self.ranks.forward(blind)
        self.origin = filled[weights.argmax()]
        members = (labels == np.arange(n_classes)[:, None]) * (weights + 1e-12)
        gaps, shares = filled - self.origin, weights / weights.sum()
        means = members @ gaps / members.sum(axis=1, keepdims=True)
        between = means[labels] - shares @ gaps
        self.units = np.sqrt(shares @ (gaps - means[labels]) ** 2 + 0.01 * shares @ between**2)
        flat = self.units <= 1e-14 * np.abs(self.origin)
        self.units[flat] = np.maximum(np.abs(self.origin[flat]), 1)
        self.values = gaps / self.units
        self.blind = self.values if blind is filled else (blind - self.origin) / self.units
        self.lost = shares @ screened.unknown
        self.floor = TIE_FLOOR * _tie_chances(seen)

    def bodies_and_clumps(self) -> Memberships:
        clumps = self.screened.clumps
        return [1.0 * (clumps[r] == np.arange(clumps[r].max() + 1)[:, None]) for r in self.slices]

    def whole_classes(self) -> Memberships:
        """One subgroup for each class, without its clumps."""
        return [own[:1] for own in self.bodies_and_clumps()]


def _tie_chances(values: Floats) -> Floats:
    """For each column, the chance that two of its cells are equal."""
    ordered, n = np.sort(values.T), len(values)
    places = np.arange(1, n)
    starts = np.maximum.accumulate(np.where(ordered[:, 1:] == ordered[:, :-1], 0, places), axis=1)
    return 2 * (places - starts).sum(axis=1) / np.maximum((ordered == ordered).sum(axis=1), 1) ** 2


@dataclass(frozen=True, eq=False)
class Candidate:
    """One description of the classes. With no `borrowed`, all components have the pooled shape."""

    view: View
    shapes: Shapes
    borrowed: float | None
    freedom: float | None
    log_densities: Floats
    distances: Floats

    @property
    def size(self) -> int:
        return len(self.shapes.groups.owners)

    def components(self, shapes: Shapes | None = None) -> Components:
        """In the view's own units; from its shapes, or from like ones that more rows gave."""
        shapes, units = shapes or self.shapes, self.view.units
        groups = shapes.groups
        matrices = [shapes.pooled] if self.borrowed is None else shapes.covariances(self.borrowed)
        scatters = tuple(DenseScatter(matrix).in_units(units) for matrix in matrices)
        centres = groups.centres * units + self.view.origin
        return Components(groups.owners, groups.shares, centres, scatters, self.freedom)


class Division(NamedTuple):
    """A view's rows, divided into subgroups. `copies` counts those left out together."""

    view: View
    members: Memberships
    weights: Memberships
    groups: Subgroups
    copies: Floats

    @staticmethod
    def of(view: View, members: Memberships, weights: Floats, copies: Floats) -> Division:
        shared = weighted(members, view.slices, weights)
        return Division(
            view, members, shared, Subgroups.of(view.values, view.slices, shared), copies
        )

    def candidates(
        self, shrinkage: float, *, pooled: bool = False, own: tuple[float | None, ...] = ()
    ) -> list[Candidate]:
        """With the pooled shape if asked, and with their own, at each level and those tails."""
        shapes = Shapes(self.groups, shrinkage, self.view.lost, self.view.floor)
        scorer, found = _LeaveOneOut(self, shapes), []
        if pooled:
            distances, terms = scorer.scores(None, (None,))
            found.append(Candidate(self.view, shapes, None, None, terms[0, 0], distances[0]))
        if own:
            distances, terms = scorer.scores(BORROWED, own)
            found += [
                Candidate(self.view, shapes, float(level), freedom, terms[t, i], distances[i])
                for t, freedom in enumerate(own)
                for i, level in enumerate(BORROWED)
            ]
        return found


class _LeaveOneOut:
    """Scores with each row taken out of the moments by a rank-one downdate.

    The division into subgroups is held fixed, which flatters finer ones a little.
    """

    def __init__(self, division: Division, shapes: Shapes) -> None:
        view, groups = division.view, division.groups
        self.division, self.shapes = division, shapes
        self.parts = class_slices(groups.owners, len(view.slices))
        self.rows, self.centres = view.values @ shapes.whitener, groups.centres @ shapes.whitener
        self.blind = self.rows if view.blind is view.values else view.blind @ shapes.whitener
        pairs = list(zip(division.weights, self.parts, strict=True))
        homes = np.concatenate([own.argmax(axis=0) + part.start for own, part in pairs])
        weights = np.concatenate([own.sum(axis=0) for own in division.weights]) * division.copies
        # Out of the pooled shape, a row takes its residual from its own subgroup.
        residuals = self.rows - self.centres[homes]
        rates = (1 - shapes.shrinkage) * weights / groups.freedom
        rates /= np.maximum(1 - rates * squared_norms(residuals), 0.05)
        self.plain = squared_norms(self.blind) + squared_norms(self.centres)[:, None]
        self.plain = np.maximum(self.plain - 2 * self.centres @ self.blind.T, 1e-9)
        towards = np.vecdot(self.blind, residuals) - self.centres @ residuals.T
        self.further = towards**2 * rates / self.plain

    def scores(
        self, borrowed: Floats | None, tails: tuple[float | None, ...]
    ) -> tuple[Floats, Floats]:
        """(levels, classes, rows) distances, and (tails, levels, classes, rows) log densities."""
        division, (n, p) = self.division, self.rows.shape
        levels, g = 1 if borrowed is None else len(borrowed), len(self.parts)
        nearest, terms = np.empty((levels, g, n)), np.empty((len(tails), levels, g, n))
        if borrowed is not None:
            variances, divisors = self.shapes.variances(borrowed)
        volumes: Floats | float
        own_volumes: Floats | float
        for k, (part, rows) in enumerate(zip(self.parts, division.view.slices, strict=True)):
            counts = division.groups.counts[part, None]
            taken = np.minimum(division.weights[k] * division.copies[rows], counts)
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
            for t, freedom in enumerate(tails):
                found = log_kernel(distances, freedom, p)
                found += constants
                found[:, :, rows] += own_change
                terms[t, :, k] = log_sum(found)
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
