"""Recognising a model's own training rows, so that they are judged as if held out.

A row that helped to shape its class looks more at home there than a new one would.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.rows import ArrayRows
from robustda.core.threads import one_blas_thread
from robustda.data.copies import fingerprints
from robustda.data.dataset import Dataset
from robustda.errors import InputError, muted
from robustda.heldout.rows import HeldOut
from robustda.methods import NAMES
from robustda.model.checks.judge import Judge
from robustda.model.checks.learning import stretches
from robustda.model.fit import fit
from robustda.model.model import Model

# In a table of more rows than this, none has enough pull on the rule to be worth a refit.
MOST_ROWS = 10_000
# These methods give the distances of their textbooks.
TEXTBOOK = ("classical", "reweighted")


class TrainingRows(NamedTuple):
    """In rising order of their `keys`: the rows' out-of-fold scores, and `stretches`."""

    keys: Ints
    scores: Floats
    stretches: Floats

    def find(self, values: Floats, labels: Ints) -> tuple[Ints, Ints]:
        """Those of the rows, with codes made blank, that are training rows, and their places."""
        keys = _keys(Block(values, labels))
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        rows = np.flatnonzero(self.keys[places] == keys)
        return rows, places[rows]


def training_rows(judge: Judge, values: Floats, labels: Ints) -> TrainingRows | None:
    """A model file holds none, so they are scored again if these rows are its training table."""
    model = judge.model
    held = model.held_out or _held_out_again(model, values, labels)
    if held is None or model.counts.sum() > max(2 * len(held.labels), MOST_ROWS):
        return None
    keys, first = np.unique(_keys(held.sample), return_index=True)
    with one_blas_thread(), np.errstate(all="ignore"):
        scores = held.listing().sample_scores[:, first]
    if model.settings.method in TEXTBOOK:
        return TrainingRows(keys, scores, np.ones(len(keys)))
    with np.errstate(all="ignore"):
        found = stretches(judge, held, model.transforms.forward(held.sample.values))
    return TrainingRows(keys, scores, found[first])


def _keys(rows: Block) -> Ints:
    return fingerprints(rows.with_values(np.where(np.isnan(rows.values), np.nan, rows.values)))


def _held_out_again(model: Model, values: Floats, labels: Ints) -> HeldOut | None:
    g, known, settings = len(model.classes), np.flatnonzero(labels >= 0), model.settings
    if len(known) > MOST_ROWS or settings.groups or settings.method not in NAMES:
        return None
    if (np.bincount(labels[known], minlength=g) != model.counts).any():
        return None
    data = Dataset(model.schema, model.classes, ArrayRows(values[known], labels[known], g))
    try:
        with muted():
            again = fit(data, replace(settings.recipe, method=settings.declared))
    except InputError:
        return None
    same = type(again.scorer) is type(model.scorer) and again.formulas == model.formulas
    same = same and np.allclose(again.moments.centres, model.moments.centres, 1e-6, 0)
    return again.held_out if same else None
