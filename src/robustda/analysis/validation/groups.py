"""What to expect of a new group's rows.

A model's own held-out scores leave out one row at a time. Where rows come in groups, such as one
subject's, the rest of the group gives a row away. The folds of a validation hold out whole groups.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.analysis.new_cases import Assessor
from robustda.core.arrays import Floats, Ints
from robustda.core.softmax import log_softmax
from robustda.model.certainty.record import TrackRecord, log_distances
from robustda.model.model import Model
from robustda.model.posteriors import HeldOut

# The log probability, and the log distance, of a class that a fold did not have.
ABSENT = 600.0


def _usual_distance(model: Model) -> float:
    """The log distance of the median training row, which makes different fits comparable."""
    held = model.held_out
    assert held is not None
    return float(np.median(log_distances(held.distances.min(axis=0), held.cells, model.n_columns)))


class GroupScores:
    """The tested rows' log posteriors and relative log distances, filled in fold by fold."""

    def __init__(self, n_rows: int, n_classes: int) -> None:
        self._scores = np.full((n_classes, n_rows), -ABSENT)
        self._distances = np.full((n_classes, n_rows), ABSENT)
        self._present = np.zeros(n_rows)

    def note(self, model: Model, values: Floats, places: Ints, classes: Ints) -> None:
        cases, where = Assessor(model).cases(values), np.ix_(classes, places)
        self._scores[where] = log_softmax(cases.scores)
        logs = log_distances(cases.distances, cases.cells, model.n_columns)
        self._distances[where] = np.minimum(logs - _usual_distance(model), ABSENT - 1)
        self._present[places] = cases.cells / model.n_columns

    def with_record(self, model: Model, rows: Ints, labels: Ints, weights: Floats) -> Model:
        """The model of all the rows with this track record, and no surer than that allows.

        `weights` are those of its fit.
        """
        known = np.flatnonzero(self._distances[labels, np.arange(len(rows))] < ABSENT)
        if not len(known):
            return model
        posteriors, p = Assessor(model).neutral.posteriors, model.n_columns
        held = HeldOut(
            log_densities=(self._scores[:, known] - posteriors.offsets) / posteriors.sharpness,
            distances=np.exp(self._distances[:, known] + _usual_distance(model)),
            labels=labels[known],
            weights=np.nan_to_num(weights[rows[known]]),
            cells=np.full(len(known), p),
            positions=rows[known],
        )
        # Only the fits that calibrate themselves did so on single rows; the others are textbook.
        if model.posteriors.shifts is not None:
            evidence = self._scores[:, known], labels[known], np.ones(len(known)), model.counts
            model = replace(model, posteriors=model.posteriors.cautious(*evidence), choice=None)
            posteriors = Assessor(model).neutral.posteriors
        with np.errstate(all="ignore"):
            record = TrackRecord.of(held, posteriors, model.counts, p)
        cells = p * float(np.median(self._present[known]))
        return replace(model, saved_record=replace(record, cells=cells))
