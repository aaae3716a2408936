"""The terms of the additive rule's regression, and the curves that their coefficients give.

A column has one term that is straight in its normal score, and one for each stretch between its
knots. A ridge on the latter makes the curve a random walk about the former.
"""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.curves import Curves, Knots

# The knots are at these quantiles, which are evenly spaced in normal scores.
QUANTILES = np.array([0.008, 0.067, 0.24, 0.5, 0.76, 0.933, 0.992])
# A value with this share of a column's cells is a pile, and gets knots just beside it.
PILE = 0.1
# Against the prior deviation of a slope: that of a stretch's own rise, for one normal score, and
# that of the effect of a level or a blank. More follows the rows more closely.
BEND, LEVEL = 0.7, 1.5
# With more columns of many values than this, their curves do not bend.
MOST_BENT = 150


class Terms:
    """Set by a sample's cells, without their labels.

    Attributes
    ----------
    blanks
        The columns that have a term for being blank. These terms come last.
    owners
        For each term, the feature that it belongs to.
    """

    def __init__(self, values: Floats, unknown: Mask, features: Ints, blanks: Ints) -> None:
        from scipy.special import ndtri

        places: list[Floats] = [np.empty(0)]
        columns, ranks = [np.arange(0)], [np.empty(0)]
        for j, column in enumerate(np.sort(np.where(unknown, np.nan, values).T)):
            seen = column[: column.searchsorted(np.inf)]
            if len(seen) and seen[0] < seen[-1]:
                places.append(own := _knots(seen))
                columns.append(np.full(len(own), j))
                ranks.append((seen.searchsorted(own) + seen.searchsorted(own, "right")) / len(seen))
        self.knots = knots = Knots(np.concatenate(columns), np.concatenate(places))
        self.blanks, self._width = blanks, values.shape[1]
        self._columns = knots.columns[knots.starts]
        self._lines = np.unique_inverse(self._columns)[1]
        several = np.bincount(self._lines) > 1
        lengths = np.diff(ndtri(np.concatenate(ranks) / 2))[knots.starts]
        self._lengths = np.where(several[self._lines], lengths, LEVEL)
        self._bent = np.flatnonzero(several[self._lines] & (several.sum() <= MOST_BENT))
        self._bends = BEND * np.sqrt(self._lengths[self._bent])
        known = ~unknown.T[self._columns]
        ramps = knots.ramps(np.where(unknown, -np.inf, values))
        self._means = ramps.sum(axis=1) / known.sum(axis=1)
        self._blank_shares = np.isnan(values[:, blanks]).mean(axis=0)
        lines = knots.columns[knots.firsts]
        self.owners = features[np.r_[lines, self._columns[self._bent], blanks]]

    def design(self, values: Floats, unknown: Mask) -> Floats:
        """(terms, rows), centred. An unknown cell's are 0."""
        ramps = self.knots.ramps(np.where(unknown, -np.inf, values)) - self._means[:, None]
        ramps *= ~unknown.T[self._columns]
        blanks = LEVEL * (np.isnan(values[:, self.blanks]) - self._blank_shares).T
        return np.concatenate([self._of_ramps(ramps), blanks])

    def _of_ramps(self, ramps: Floats) -> Floats:
        firsts = np.flatnonzero(np.diff(self._lines, prepend=-1))
        lines = np.add.reduceat(ramps * self._lengths[:, None], firsts) if len(ramps) else ramps
        return np.concatenate([lines, ramps[self._bent] * self._bends[:, None]])

    def at_knots(self) -> Floats:
        """(terms but the blanks', knots): the terms of a cell at each knot, alone in its row."""
        knots = self.knots
        passed = knots.starts[:, None] < np.arange(len(knots.columns))
        own = self._columns[:, None] == knots.columns
        return self._of_ramps(own * (passed - self._means[:, None]))

    def curves(self, constants: Floats, coefficients: Floats) -> Curves:
        """From (classes, terms) coefficients."""
        drawn, of_blanks = np.split(coefficients, [len(self.owners) - len(self.blanks)], axis=1)
        blanks = np.zeros((len(constants), self._width))
        blanks[:, self.blanks] = LEVEL * of_blanks
        constants = constants - LEVEL * of_blanks @ self._blank_shares
        return Curves(self.knots, drawn @ self.at_knots(), blanks, constants)


def _knots(ordered: Floats) -> Floats:
    """Of a sorted column that varies. They are values that it has, so they are easy to read."""
    last = len(ordered) - 1
    lower = np.floor(QUANTILES[:3] * last + 0.5).astype(np.intp)
    places = np.r_[lower, last // 2, last - lower[::-1]]
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
    sizes = np.diff(starts, append=last + 1)
    if len(starts) <= len(QUANTILES):
        inside = (ordered[starts] >= ordered[places[0]]) & (ordered[starts] <= ordered[places[-1]])
        return ordered[starts[inside] if inside.sum() > 1 else starts]
    pile = int(sizes.argmax())
    if sizes[pile] >= max(PILE * last, 5 * np.median(sizes)):
        places = np.r_[places, starts[max(pile - 1, 0) : pile + 2]]
    return np.unique(ordered[places])
