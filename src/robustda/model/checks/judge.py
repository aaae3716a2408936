"""Judging whole rows and their labels, by a model's own geometry and scores."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.densities import Densities
from robustda.data.transforms import Transforms
from robustda.heldout.calibration import class_given_label
from robustda.model.checks.cells import FARTHEST, CellJudge
from robustda.model.checks.checks import Checks
from robustda.model.model import Model

# A row does not fit a class below this p-value. Lower makes fewer false alarms, and finds less.
MISFIT = 0.005


@dataclass(frozen=True, eq=False)
class Judge:
    """Its methods take rows that have been through the model's transforms."""

    model: Model
    checks: Checks

    @staticmethod
    def of(model: Model) -> Judge:
        return Judge(model, model.checks())

    @cached_property
    def cells(self) -> CellJudge:
        return CellJudge(self.model, self.checks.bars, self.checks.tail.slack)

    @cached_property
    def _geometry(self) -> Densities:
        return self.model.scorer.with_slack(self.checks.tail.slack)

    @cached_property
    def _true_classes(self) -> Model:
        return replace(self.model, transforms=Transforms(), posteriors=self.checks.posteriors)

    def scores(self, values: Floats) -> Floats:
        """(classes, rows): log posteriors of the true class, up to a constant for each row."""
        return self._true_classes.block_scores(values)

    def distances(self, values: Floats, blank: Mask, slack: bool = True) -> Floats:
        """(classes, rows): squared, on the cells that are not blank."""
        geometry = self._geometry if slack else self.model.scorer
        if not np.vdot(values, values) < FARTHEST:
            reach = FARTHEST * geometry.deviations
            values = values.clip(geometry.origin - reach, geometry.origin + reach)
        return geometry.distances(values, blank if blank.any() else None)

    def p_values(self, distances: Floats, blank: Mask) -> Floats:
        return self.checks.tail.p_values(self.as_complete(distances, blank))

    def as_complete(self, distances: Floats, blank: Mask) -> Floats:
        """The squared distances that are as rare in rows with no blank."""
        if not blank.any():
            return distances
        rows, found, worth = np.flatnonzero(row_counts(blank)), distances.copy(), self.checks.worth
        found[rows] = chi2.equivalent(distances[rows], ~blank[rows] @ worth, max(worth.sum(), 1))
        return found

    def label_probabilities(self, scores: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """The chance that each label is right, and the likeliest class if it is not."""
        joint = class_given_label(scores, self.checks.transition, labels)
        own = labels, np.arange(len(labels))
        right, joint[own] = joint[own], -1.0
        return right, joint.argmax(axis=0)
