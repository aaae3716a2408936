"""The folds within one fit: which rows of its sample are held out together, and what each is worth.

A row is held out with its copies by a rank-one downdate, which needs no refit. Groups are held
out by refitting, with their weights at zero. The folds depend on the rows' values alone, so they
are the same in any order and in any units.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.columns.spread import LARGEST, column_medians
from robustda.data.copies import copies
from robustda.data.groups import Design

# More folds train on more of the rows, and take longer.
FOLDS = 5


class Fold(NamedTuple):
    """The rows to score, and a factor on each row's weight in the fit that scores them."""

    rows: Ints
    kept: Floats


@dataclass(frozen=True, eq=False)
class Folds:
    """Of a sample that is sorted by class.

    Attributes
    ----------
    units
        A number for the rows that are held out together, unless each row stands alone.
    together
        The rows that a downdate takes out with each row: its copies.
    balance
        Factors, averaging 1, that keep a group of many rows from outweighing the others.
    worth
        The independent rows that an average row is worth.
    """

    sample: Block
    units: Ints | None
    design: Design | None
    together: Floats
    balance: Floats
    worth: float

    @staticmethod
    def of(sample: Block, design: Design | None = None) -> Folds:
        ones = np.ones(len(sample))
        if design is not None:
            units = np.unique_inverse(design.groups[sample.index])[1]
            return Folds(sample, units, design, ones, *design.weights(units, sample.labels))
        if (sets := copies(sample)) is None:
            return Folds(sample, None, None, ones, ones, 1.0)
        together = np.bincount(sets)[sets].astype(float)
        return Folds(sample, sets, None, together, ones, float(np.mean(1 / together)))

    @property
    def grouped(self) -> bool:
        return self.design is not None

    @cached_property
    def testable(self) -> Mask:
        """The rows whose class has another unit to be learnt from."""
        labels = self.sample.labels
        if self.units is None:
            return (np.bincount(labels) > 1)[labels]
        one_of_them = np.empty(labels.max() + 1, dtype=np.intp)
        one_of_them[labels] = self.units
        return (np.bincount(labels, self.units != one_of_them[labels]) > 0)[labels]

    @cached_property
    def dealt(self) -> list[Fold]:
        """Folds that need a refit. A class that lies in one fold alone stays in every fit."""
        labels, numbers = self.sample.labels, self.turns % FOLDS
        folds = []
        for number in np.unique(numbers):
            held = numbers == number
            kept = ~held | (np.bincount(labels, ~held) == 0)[labels]
            folds.append(Fold(np.flatnonzero(held), kept.astype(float)))
        return folds

    @cached_property
    def quickest(self) -> list[Fold]:
        """The folds for a fit that can leave a row out in closed form: one, unless in groups."""
        n = len(self.sample)
        return self.dealt if self.grouped else [Fold(np.arange(n), np.ones(n))]

    def by_unit(self, gains: Floats) -> Floats:
        """The rows' gains, added up so that the sums are independent."""
        return gains if self.units is None else np.bincount(self.units, gains).astype(float)

    @cached_property
    def turns(self) -> Ints:
        """A number for each row's unit: class by class, and from the most central outward."""
        labels = self.sample.labels
        units = np.arange(len(labels)) if self.units is None else self.units
        sizes = np.bincount(units)
        keys = (np.bincount(units, _remoteness(self.sample.values)) / sizes).astype(np.float32)
        classes = np.empty(len(sizes), dtype=np.intp)
        classes[units] = labels
        classes[np.bincount(units, labels != classes[units]) > 0] = -1
        return np.argsort(np.lexsort((keys, classes)))[units]


def gathered(folds: list[Fold], score: Callable[[Fold], Floats]) -> Floats:
    """What `score` gives for each fold's rows, which are its last axis, in the sample's order."""
    return in_order(folds, [score(fold) for fold in folds])


def in_order(folds: list[Fold], parts: list[Floats]) -> Floats:
    if len(parts) == 1:
        return parts[0]
    whole = np.empty((*parts[0].shape[:-1], len(folds[0].kept)))
    for fold, part in zip(folds, parts, strict=True):
        whole[..., fold.rows] = part
    return whole


def _remoteness(values: Floats) -> Floats:
    """A number for each row that does not depend on the columns' units, signs or order."""
    gaps = values - column_medians(values)
    gaps = np.where(np.abs(gaps) < LARGEST, gaps, 0.0)
    gaps /= np.abs(gaps).mean(axis=0) + 1e-300
    # A little more for the side of the longer tail, or rows that mirror each other would tie.
    sizes = np.abs(gaps) + 0.1 * gaps * np.sign(gaps.sum(axis=0).round(6))
    return np.log1p(sizes, out=sizes).sum(axis=1)
