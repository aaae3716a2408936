"""The judge of a model's rows: the description that fits the table, and its held-out evidence."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.densities import Densities
from robustda.core.softmax import softmax
from robustda.data.transforms import Transforms
from robustda.heldout.calibration import even_flips
from robustda.model.judge.cell_learning import unlearnt_cells
from robustda.model.judge.cells import FARTHEST, CellJudge
from robustda.model.judge.marks import Marks
from robustda.model.judge.subgroups import SubgroupJudge
from robustda.model.model import Model
from robustda.model.posteriors import Posteriors

# A row does not fit a class below this p-value. Lower makes fewer false alarms, and finds less.
MISFIT = 0.005
# The chance of being right under which a label is doubted, where nothing better is known.
UNLEARNT_DOUBT = 0.3
# The share of wrong labels that is assumed where there are no held-out rows to show it.
UNLEARNT_FLIP_RATE = 0.02


@dataclass(frozen=True, eq=False)
class Judge:
    """Its methods take rows on the scales of its `model`.

    Attributes
    ----------
    model
        The rule itself, or a more flexible fit. Its posteriors are those of a row's true class.
    flips
        [true class, label]: the chance that a row of a class gets each label.
    worth
        What each column adds to a usual squared distance: 1, or less if it mostly ties.
    doubt
        A label is doubted if its chance of being right is under this.
    """

    model: Model
    flips: Floats
    cells: CellJudge
    marks: Marks
    subgroups: SubgroupJudge | None = None
    worth: Floats | None = None
    doubt: float = UNLEARNT_DOUBT

    @staticmethod
    def unlearnt(model: Model) -> Judge:
        """The model as its own judge, on no evidence but its tail."""
        counts = model.counts + 1e-9
        model = replace(model, posteriors=Posteriors(counts / counts.sum()))
        flips = even_flips(UNLEARNT_FLIP_RATE, counts)
        return Judge(model, flips, unlearnt_cells(model), Marks.none())

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, which is larger than the judge."""
        cells = CellJudge(self.model, self.cells.bars)
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"cells": cells}

    @cached_property
    def _densities(self) -> Densities:
        return self.model.densities.with_slack(self.model.tail.slack)

    @cached_property
    def _untransformed(self) -> Model:
        return replace(self.model, transforms=Transforms())

    def scores(self, values: Floats) -> Floats:
        """(classes, rows): log posteriors of the true class, up to a constant for each row."""
        return self._untransformed.block_scores(values)

    def distances(self, values: Floats, blank: Mask) -> Floats:
        """(classes, rows): squared, on the cells that are not blank."""
        densities = self._densities
        if not np.vdot(values, values) < FARTHEST:
            reach = FARTHEST * densities.deviations
            values = values.clip(densities.origin - reach, densities.origin + reach)
        return densities.distances(values, blank if blank.any() else None)

    def hold_out(self, nearest: Floats, scores: Floats | None) -> Floats:
        """Correct the training rows' nearest distances and scores in place. Gives the stretches."""
        (rows, marks), stretch = self.marks.find(nearest), np.ones(len(nearest))
        stretch[rows] = self.marks.stretch[marks]
        nearest *= stretch
        if scores is not None:
            scores[self.marks.classes[marks], rows] += self.marks.shift[marks]
        return stretch

    def p_values(self, distances: Floats, blank: Mask) -> Floats:
        return self.model.tail.p_values(self.as_complete(distances, blank))

    def as_complete(self, distances: Floats, blank: Mask) -> Floats:
        """The squared distances that are as rare in rows with no blank."""
        if not blank.any():
            return distances
        worth = np.ones(blank.shape[1]) if self.worth is None else self.worth
        rows, found = np.flatnonzero(row_counts(blank)), distances.copy()
        found[rows] = chi2.equivalent(distances[rows], ~blank[rows] @ worth, max(worth.sum(), 1))
        return found

    def label_probabilities(self, scores: Floats, labels: Ints) -> tuple[Floats, Ints]:
        """The chance that each label is right, and the likeliest class if it is not."""
        joint = softmax(scores)
        joint *= self.flips.take(labels, axis=1)
        own = labels, np.arange(len(labels))
        right = joint[own] / joint.sum(axis=0)
        joint[own] = -1.0
        return right, joint.argmax(axis=0)
