"""Where held-out rows fall among the classes, for separations and figures that do not flatter.

With many columns for its rows, a rule sets its own training rows far apart whatever their labels.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import memberships
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema
from robustda.errors import muted
from robustda.model.fit import fit
from robustda.model.model import Model
from robustda.model.recipe import Recipe

# With fewer columns than this for each row, training scores are taken as they are.
CROWDED = 0.05
# Otherwise they flatter if they set two classes this many times further apart than held-out ones.
FLATTERY = 1.2


def crowded(data: Dataset) -> bool:
    return data.rows.n_columns > CROWDED * data.rows.n_rows


def places_among_classes(model: Model, values: Floats) -> Floats:
    """(rows, classes): the mix of the class centres at which each row's canonical scores lie.

    Unlike the scores, these mean the same in every fold: 1 for a class at its own centre.
    """
    fisher = model.canonical
    centres = (model.scorer.normal.centres - fisher.origin) @ fisher.scalings
    middle = centres.mean(axis=0)
    steps = (model.transform(values) - middle) @ np.linalg.pinv(centres - middle, rcond=1e-9)
    return steps + 1 / len(centres)


class HeldOutScores:
    """Each row's held-out place, and the classical rule on those places, which figures can draw."""

    def __init__(self, model: Model, places: Floats, labels: Ints, sound: Mask) -> None:
        self._model, self._places, self._labels = model, places, labels
        # Ruined rows would blur a class, but a class is not judged by a minority of its rows.
        few = np.bincount(labels, sound) <= np.maximum(np.bincount(labels) / 2, 1)
        self._weights = (sound | few[labels]).astype(float)
        self.block = Block(places[:, 1:] - places.mean(axis=1, keepdims=True), labels)

    @cached_property
    def model(self) -> Model:
        classes, g = self._model.classes, len(self._model.classes)
        rows = ArrayRows(self.block.values, self._labels, g, self._weights)
        model = self._model
        event = None if model.event is None else classes.tolist()[model.event]
        recipe = Recipe(
            "classical", priors=model.priors, missing=None, event=event, threshold=model.threshold
        )
        with muted():
            found = fit(Dataset(Schema.unnamed(g - 1), classes, rows), recipe)
        return replace(found, costs=self._model.costs)

    @cached_property
    def separations(self) -> Floats:
        """Mahalanobis distances between the classes, less what sampling adds (Lachenbruch's)."""
        counts, g = self.model.moments.counts, len(self.model.classes)
        freedom = max(counts.sum() - g, 1)
        squares = self.model.separations**2 * max(freedom - g, 1) / freedom
        squares -= (g - 1) * (1 / counts + 1 / counts[:, None])
        # Without a signal, held-out rows lean to the wrong class, which is no separation.
        members = memberships(self._labels, g) * self._weights
        means = members @ self._places / counts[:, None]
        leads = means.diagonal()[:, None] - means
        return np.sqrt(np.maximum(squares, 0)) * (leads + leads.T > 0)

    @property
    def flattered(self) -> bool:
        """Whether the training scores of the model would mislead."""
        return bool((self._model.separations > FLATTERY * self.separations + 1e-9).any())
