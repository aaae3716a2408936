"""What one rule said of the tested rows, gathered fold by fold."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from robustda.analysis.validation.held_out_scores import places_among_classes
from robustda.analysis.validation.intervals import Tested
from robustda.analysis.validation.score import Score
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.classes import MOST_SCORES
from robustda.model.model import Model

# With very many classes, a row keeps the probabilities of this many: the likeliest, and its own.
KEPT_CLASSES = 20


class FoldAnswers:
    """One rule's answers, filled in fold by fold."""

    def __init__(self, labels: Ints, n_classes: int, detailed: bool) -> None:
        n_rows, self.labels, self.n_classes = len(labels), labels, n_classes
        self.predicted = np.full(n_rows, -1, dtype=np.int16)
        self.columns: Ints | None = None
        if detailed and n_classes > 5 * KEPT_CLASSES and n_rows * n_classes > MOST_SCORES:
            self.columns = np.zeros((n_rows, KEPT_CLASSES), dtype=np.int16)
        width = n_classes if self.columns is None else KEPT_CLASSES
        self.probabilities = np.zeros((n_rows if detailed else 0, width))
        self.seconds: list[float] = []
        self.among_classes: Floats | None = None

    def note(self, places: Ints, classes: Ints, predicted: Ints, probabilities: Floats) -> None:
        """`classes` are the positions of the classes that the fold knew."""
        self.predicted[places] = classes[predicted]
        if self.columns is not None:
            every = np.zeros((len(places), self.n_classes))
            every[:, classes] = probabilities
            order = -every
            order[np.arange(len(places)), self.labels[places]] = -np.inf
            kept = self.columns[places] = order.argpartition(KEPT_CLASSES)[:, :KEPT_CLASSES]
            self.probabilities[places] = np.take_along_axis(every, kept, axis=1)
        elif len(self.probabilities) and len(classes) == self.n_classes:
            self.probabilities[places] = probabilities
        elif len(self.probabilities):
            self.probabilities[np.ix_(places, classes)] = probabilities

    def ask(self, model: Model, values: Floats, places: Ints, classes: Ints) -> None:
        step = MOST_SCORES // len(classes)
        for rows in (slice(start, start + step) for start in range(0, len(places), step)):
            scores = model.log_probabilities(values[rows])
            self.note(places[rows], classes, model.decide(scores.T), np.exp(scores))
        if self.among_classes is not None:
            self.among_classes[places] = 0.0
            self.among_classes[np.ix_(places, classes)] = places_among_classes(model, values)

    def score(self, name: str, tested: Tested, ok: Callable[[], Mask]) -> Score:
        seconds = float(np.median(self.seconds or [np.nan]))
        return Score(
            name,
            tested,
            ok,
            self.predicted,
            self.probabilities,
            seconds,
            self.among_classes,
            self.columns,
        )
