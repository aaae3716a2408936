"""Events and other rows, counted down the order of their scores."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask


class Roc:
    """Each array but `steps` has an entry for each distinct score, from the highest down.

    Attributes
    ----------
    events, others
        The weight of the rows of each kind that have that score.
    true, false
        The same, of the rows that have that score or a higher one.
    """

    def __init__(self, scores: Floats, positive: Mask, weights: Floats) -> None:
        self._order = order = np.argsort(scores)[::-1]
        ordered, self.positive, self.weights = scores[order], positive, weights
        self._first = first = np.r_[True, ordered[1:] != ordered[:-1]]
        self.scores, weights = ordered[first], weights[order]
        self.events = weights * positive[order]
        self.others = weights - self.events
        if len(self.scores) < len(scores):
            starts = np.flatnonzero(first)
            self.events, self.others = (
                np.add.reduceat(w, starts) for w in (self.events, self.others)
            )
        self.true, self.false = self.events.cumsum(), self.others.cumsum()

    @cached_property
    def steps(self) -> Ints:
        """Each row's place among the distinct scores."""
        steps = np.empty(len(self._order), dtype=np.intp)
        steps[self._order] = self._first.cumsum() - 1
        return steps

    @property
    def has_both(self) -> bool:
        return bool(self.true[-1] > 0 and self.false[-1] > 0)

    @cached_property
    def sensitivity(self) -> Floats:
        return self.true / (self.true[-1] or 1.0)

    @cached_property
    def false_rate(self) -> Floats:
        return self.false / (self.false[-1] or 1.0)

    @cached_property
    def precision(self) -> Floats:
        return self.true / np.maximum(self.true + self.false, 1e-300)

    @cached_property
    def beaten(self) -> Floats:
        """The share of the other rows that have a lower score. A tie counts half."""
        return 1 - self.false_rate + self.others / (2 * self.false[-1] or 1.0)

    @cached_property
    def area(self) -> float:
        return float(self.events @ self.beaten / self.true[-1]) if self.has_both else np.nan

    @cached_property
    def average_precision(self) -> float:
        return float(self.events @ self.precision / self.true[-1]) if self.has_both else np.nan

    def counts_from(self, cuts: Floats) -> tuple[Floats, Floats]:
        """The weight of the events, and of the other rows, whose score is at least each cut."""
        places = np.searchsorted(-self.scores, -cuts, "right")
        return np.r_[0, self.true][places], np.r_[0, self.false][places]

    @property
    def youden(self) -> float:
        """The cut with the highest sensitivity plus specificity, midway between two scores."""
        best = int((self.sensitivity - self.false_rate).argmax())
        return float(self.scores[best : best + 2].mean())
