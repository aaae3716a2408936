"""Class scores that add up over the columns, each of which has a broken line for each class."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.expression import Cells, Expression, broken_lines, joined


@dataclass(frozen=True, eq=False)
class Knots:
    """The `values` at which the `columns`' lines bend. Both rise, and a column has none or two."""

    columns: Ints
    values: Floats

    @cached_property
    def starts(self) -> Ints:
        """The knots from which a stretch leads to the next one."""
        return np.flatnonzero(np.diff(self.columns) == 0)

    @cached_property
    def firsts(self) -> Ints:
        """Each column's first knot."""
        return np.flatnonzero(np.diff(self.columns, prepend=-1))

    def ramps(self, values: Floats) -> Floats:
        """(stretches, rows): how far along each stretch a cell lies, from 0 to 1."""
        low, high = self.values[self.starts, None], self.values[self.starts + 1, None]
        ramps = np.ascontiguousarray(values.T).take(self.columns[self.starts], axis=0)
        ramps.clip(low, high, out=ramps)
        ramps -= low
        ramps /= high - low
        return ramps


@dataclass(frozen=True, eq=False)
class Curves:
    """A curve is straight between its knots and flat beyond them. It averages 0 over the rows.

    Attributes
    ----------
    points
        (classes, knots)
    blanks
        (classes, columns): the points of a blank cell.
    """

    knots: Knots
    points: Floats
    blanks: Floats
    constants: Floats

    @cached_property
    def rises(self) -> Floats:
        """(classes, stretches)"""
        return np.diff(self.points).take(self.knots.starts, axis=1)

    @cached_property
    def lowest(self) -> Floats:
        """The scores of a row whose every cell is at its first knot."""
        return self.constants + self.points[:, self.knots.firsts].sum(axis=1)

    def scores(self, values: Floats, unused: Mask | None = None) -> Floats:
        """(classes, rows). An unused cell that is not blank has no points."""
        knots, firsts = self.knots, self.points[:, self.knots.firsts]
        if unused is None:
            return self.rises @ knots.ramps(values) + self.lowest[:, None]
        ramps = knots.ramps(np.where(unused, -np.inf, values))
        scores = self.rises @ ramps + firsts @ ~unused.T[knots.columns[knots.firsts]]
        return scores + self.blanks @ np.isnan(values).T + self.constants[:, None]

    def expressed(self, cells: Cells) -> Expression:
        """Less the first class's scores, which halves the work for two classes."""
        columns, points = self.knots.columns[self.knots.firsts], self.points - self.points[0]
        knots, run = np.split(self.knots.values, self.knots.firsts[1:]), cells.run(columns)
        sums = [
            run.in_use(broken_lines(run.values, knots, np.split(own, self.knots.firsts[1:]))).sum()
            for own in points[1:]
            if len(columns)
        ]
        scores = joined([0, *sums]) + (self.constants - self.constants[0])
        blanks = self.blanks - self.blanks[0]
        telling = np.flatnonzero(blanks.any(axis=0))
        return scores + blanks[:, telling] @ cells.blank[telling] if len(telling) else scores
