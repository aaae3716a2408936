"""One rule's answers for the rows that it was tested on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.analysis.validation.intervals import Ratio, Tested
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.deferred import Deferred


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """What one method said of the tested rows.

    Attributes
    ----------
    name : str
    predicted : ndarray of shape (tested,)
        Positions in the classes.
    probabilities : ndarray of shape (tested, g)
        Empty in a comparison. With hundreds of classes and many rows, a row has only those of its
        likeliest classes and of its own, and `columns` says which they are.
    seconds : float
        The median time of a fit.
    places : ndarray of shape (tested, g), or None
        With many columns for the rows: where each row fell, as a mix of the classes' centres.
    columns : ndarray of the shape of `probabilities`, or None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA, validate
    >>> validate(FisherLDA(), *load_iris(return_X_y=True)).lead.probabilities.shape
    (150, 3)
    """

    name: str
    tested: Tested
    sound: Callable[[], Mask]
    predicted: Ints
    probabilities: Floats
    seconds: float
    places: Floats | None = None
    columns: Ints | None = None

    def __repr__(self) -> str:
        return f"Score({self.name!r}, {self.hit_ratio})"

    def among(self, rows: Ints) -> Score:
        """Of those of the tested rows alone."""
        own = self.tested
        tested = Tested(
            own.rows[rows], own.labels[rows], own.units[rows], own.weights[rows], own.n_classes
        )
        return replace(
            self,
            tested=tested,
            sound=Deferred(lambda: self.ok[rows]),
            predicted=self.predicted[rows],
            probabilities=self.probabilities[rows],
            columns=None if self.columns is None else self.columns[rows],
        )

    @property
    def ok(self) -> Mask:
        return self.sound()

    @cached_property
    def hits(self) -> Mask:
        return np.asarray(self.predicted == self.tested.labels)

    @property
    def own(self) -> Mask:
        """Which of the probabilities are those of each row's label."""
        classes = np.arange(self.tested.n_classes) if self.columns is None else self.columns
        return np.asarray(classes == self.tested.labels[:, None])

    @cached_property
    def own_probabilities(self) -> Floats:
        if self.columns is not None:
            return self.probabilities[self.own]
        return np.take_along_axis(self.probabilities, self.tested.labels[:, None], axis=1)[:, 0]

    @cached_property
    def squared_errors(self) -> Floats:
        """Each row's Brier score, from 0 to 1."""
        chances, own = self.probabilities, self.own_probabilities
        errors = np.einsum("ij,ij->i", chances, chances) - own**2 + (1 - own) ** 2
        # Classes whose probabilities were not kept share what is left evenly.
        if others := self.tested.n_classes - chances.shape[1]:
            errors += (1 - chances.sum(axis=1)) ** 2 / others
        return np.maximum(errors, 0) / 2

    @cached_property
    def likeliest_hits(self) -> Mask:
        """Whether the likeliest class, whatever the costs, is the row's label."""
        return self.own[np.arange(len(self.predicted)), self.probabilities.argmax(axis=1)]

    @cached_property
    def hit_ratio(self) -> Ratio:
        return self.tested.ratio(self.hits)

    @cached_property
    def ok_hit_ratio(self) -> Ratio | None:
        """Over the rows that looked sound to the fold's model, which did not see their labels."""
        return self.tested.ratio(self.hits, self.ok) if self.ok.any() else None

    @cached_property
    def margins(self) -> tuple[Floats, Floats, Floats]:
        """By class, the weight of its hits, of its rows, and of the rows that were put in it."""
        labels, weights, g = self.tested.labels, self.tested.weights, self.tested.n_classes
        right, true = np.bincount(labels, weights * self.hits, g), np.bincount(labels, weights, g)
        return (
            right.astype(float),
            true.astype(float),
            np.bincount(self.predicted, weights, g).astype(float),
        )

    @property
    def confusion(self) -> Ints:
        """Counts by true class (rows) and predicted class (columns)."""
        g = self.tested.n_classes
        cells = self.tested.labels.astype(np.intp) * g + self.predicted
        return np.bincount(cells, minlength=g * g).reshape(g, g)

    @cached_property
    def sensitivity(self) -> Floats:
        """The percentage of each class's rows that were put in it."""
        right, true, _ = self.margins
        return _percent(right, true)

    @cached_property
    def specificity(self) -> Floats:
        """The percentage of the other classes' rows that were kept out of each class."""
        right, true, called = self.margins
        return 100 - _percent(called - right, true.sum() - true)


def _percent(part: NDArray[Any], whole: NDArray[Any]) -> Floats:
    return 100 * part / np.where(whole > 1e-9, whole, np.nan)
