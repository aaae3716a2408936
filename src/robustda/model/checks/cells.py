"""How far a sound cell strays from what its class and the rest of its row predict."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from robustda.core import impute
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.estimate import Estimate
from robustda.core.scatter import Scatter
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.scales import ColumnScales
from robustda.data.transforms.undetected import Undetected
from robustda.data.transforms.valid_ranges import ValidRanges
from robustda.data.transforms.whole_rows import Logs
from robustda.model.checks.checks import Bars
from robustda.model.model import Model

# The share of the slack for ties that cells are allowed: a rare level is then 2 deviations off.
SLACK = 0.25
# Cells further than this many deviations are moved in, so that their squares stay finite.
FARTHEST = 1e100


@dataclass(frozen=True, eq=False)
class CellJudge:
    """Judges cells on the model's scales, short of any step that mixes a row's cells."""

    model: Model
    bars: Bars
    slack: Floats

    @cached_property
    def transforms(self) -> Transforms:
        own = self.bars.scaled
        return cellwise(self.model.transforms) if own is None else own[0]

    @property
    def _normal(self) -> Estimate:
        return self.model.scorer.normal if self.bars.scaled is None else self.bars.scaled[1]

    @cached_property
    def numeric(self) -> Mask:
        return np.isin(np.arange(self.model.n_columns), self.model.schema.number_columns)

    @cached_property
    def centres(self) -> Floats:
        own = self.bars.centres
        return self._normal.centres if own is None else own

    @cached_property
    def scatters(self) -> tuple[Scatter, ...]:
        if self.bars.centres is not None:
            return ()
        slack = SLACK * self.slack * (self.bars.scaled is None)  # Its own classes have theirs.
        return self._normal.with_slack(slack).scatters

    @cached_property
    def deviations(self) -> Floats:
        """(classes, columns): of a cell about its expected value."""
        if not self.scatters:
            return self.bars.spreads
        return self.bars.spreads / np.sqrt([scatter.precisions for scatter in self.scatters])

    @cached_property
    def _bounds(self) -> Floats:
        return self.centres[0] + np.outer([-FARTHEST, FARTHEST], self.deviations[0])

    @cached_property
    def _middles(self) -> Floats:
        return self.transforms.inverse(self.centres)

    @cached_property
    def _lowest_bars(self) -> Floats:
        """For each column, the least surprise at which a cell of any class could be blamed."""
        lowest = self.bars.rare * self.bars.spreads.min(axis=0) * self.bars.tails.min(axis=0)
        return np.where(self.numeric, lowest, np.inf)

    @cached_property
    def _floors(self) -> Floats:
        """Zero for the columns that are never negative.

        Few rows cannot show that for each of many columns, so then it must hold for them all.
        """
        never = self.bars.usual[0] >= 0
        if not self.scatters and not never[self.numeric].all():
            never = np.zeros_like(never)
        return np.where(never, 0.0, -np.inf)

    def with_bars(self, **changed: Any) -> CellJudge:
        return CellJudge(self.model, self.bars._replace(**changed), self.slack)

    def scaled(self, given: Floats, values: Floats | None = None) -> Floats:
        """The rows on the cells' scales, if they are not at hand as `values`, and within bounds."""
        values = self.transforms.forward(given) if values is None else values
        if np.vdot(given, given) < FARTHEST and np.vdot(values, values) < FARTHEST:
            return values
        return np.where(np.isinf(given), given, values).clip(*self._bounds)

    def surprises(self, values: Floats, classes: Ints, unknown: Mask) -> tuple[Floats, Floats]:
        """Residuals with the unknown cells filled, and how far each is from its expected value."""
        residuals = self.centres.take(classes, axis=0)
        np.subtract(values, residuals, out=residuals)
        if not self.scatters:
            residuals[unknown] = 0.0
            return residuals, residuals
        if len(self.scatters) == 1:
            return impute.surprises(self.scatters[0], residuals, unknown)
        surprises = np.empty_like(residuals)
        for k in np.unique(classes).tolist():
            at = np.flatnonzero(classes == k)
            residuals[at], surprises[at] = impute.surprises(
                self.scatters[k], residuals[at], unknown[at]
            )
        return residuals, surprises

    def distances(self, values: Floats, label: int, unknown: Mask) -> tuple[Floats, Floats]:
        """Squared distances from one class, and how much of each its worst cell makes."""
        residuals, surprises = self.surprises(values, np.full(len(values), label), unknown)
        if self.scatters:
            whole = self.scatters[label % len(self.scatters)].distances(residuals)
        else:
            surprises = surprises / self.bars.spreads[label]
            whole = np.vecdot(surprises, surprises)
        return whole, (surprises**2 * self.numeric).max(axis=1)

    def sizes(self, surprises: Floats, classes: Ints) -> Floats:
        """Surprises against what is usual for their class and their side of the column."""
        tails = np.where(surprises < 0, -self.bars.tails[0], self.bars.tails[1])
        return surprises / (tails * self.bars.spreads.take(classes, axis=0)) * self.numeric

    def far_out(self, given: Floats, classes: Ints) -> Mask:
        gaps = given - self._middles.take(classes, axis=0)
        return ((gaps < -self.bars.reach[0]) | (gaps > self.bars.reach[1])) & self.numeric

    def beyond_all(self, given: Floats) -> Mask:
        """The cells that are far out for every class."""
        low, high = self._middles.min(axis=0), self._middles.max(axis=0)
        outside = (given < low - self.bars.reach[0]) | (given > high + self.bars.reach[1])
        return outside & self.numeric

    def impossible(self, given: Floats) -> Mask:
        """Cells that are far out, and negative in a column that never is, whatever its scale."""
        negative = given < self._floors
        return negative & self.beyond_all(given) if negative.any() else negative

    def excesses(self, given: Floats, surprises: Floats, classes: Ints, doubted: Mask) -> Floats:
        """Each cell's size over its bar, which is lower for one that is doubted or far out."""
        lower = doubted | self.far_out(given, classes)
        sizes = self.sizes(surprises, classes)
        if (common := self.bars.common) is not None:
            sizes *= (given < common[0]) | (given > common[1])
        return sizes / np.where(lower, self.bars.rare, self.bars.glaring)

    def odd_rows(self, given: Floats, values: Floats, classes: Ints, blank: Mask) -> Ints:
        """The rows with a cell that is bad for that class."""
        surprises = self.surprises(values, classes, blank)[1]
        marked = np.abs(surprises) > self._lowest_bars
        marked |= self.impossible(given)
        rows = np.unique(np.flatnonzero(marked) // given.shape[1])
        excesses = self.excesses(given[rows], surprises[rows], classes[rows], blank[rows])
        return rows[((excesses > 1) | self.impossible(given[rows])).any(axis=1)]


def cellwise(transforms: Transforms) -> Transforms:
    kinds = (MissingCodes, ValidRanges, Undetected, ColumnScales, Logs)
    return Transforms(tuple(takewhile(lambda step: isinstance(step, kinds), transforms.steps)))
