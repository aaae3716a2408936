"""How one column moves the probabilities: Friedman's partial dependence."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.analysis.explanation.reasons import untransformed, used_cells
from robustda.core.arrays import Floats, Ints
from robustda.core.threads import one_blas_thread
from robustda.model.model import Model

# The rows that are averaged, and the values that are tried. More draw a smoother curve, slower.
ROWS, POINTS = 150, 40
# The curve spans the column between this quantile and its mirror, so that a slip does not set it.
EDGE = 0.02
MOST_LEVELS = 12
LEAST_EFFECT = 0.015


class Curves(NamedTuple):
    """Each class's mean probability, (classes, places), with the column set to each place.

    `levels` names the places of a column of categories. `deciles` are a number column's.
    """

    name: str
    places: Floats
    probabilities: Floats
    levels: list[object] | None = None
    deciles: Floats | None = None

    def sentence(self, model: Model) -> str:
        """What happens to the class whose probability moves most. Empty if that hardly moves."""
        k = int(np.ptp(self.probabilities, axis=1).argmax())
        own = self.probabilities[k]
        if np.ptp(own) < LEAST_EFFECT:
            return ""
        ends = sorted((int(own.argmin()), int(own.argmax())))
        places = [f"{self.places[i]:.4g}" if self.levels is None else self.levels[i] for i in ends]
        return (
            f"As {self.name} goes from {places[0]} to {places[1]}, the mean probability of "
            f"{model.classes[k]} goes from {own[ends[0]]:.2f} to {own[ends[1]]:.2f}."
        )


def curves(model: Model, values: Floats, feature: int) -> Curves:
    """From encoded rows, of which `ROWS` are enough."""
    values, bare = np.array(values, dtype=float), untransformed(model)
    name, levels = model.schema.features[feature].name, model.schema.features[feature].levels
    own, cells = np.flatnonzero(model.schema.owners == feature), used_cells(model, values)

    def scores_at(setting: Floats) -> Floats:
        cells[:, own] = setting
        return bare.block_scores(cells)

    def mean_probabilities(settings: Floats) -> Floats:
        if model.functions and levels is None and 0 < np.ptp(settings) < np.inf:
            # Its log odds are a straight line, so the two ends give all the places between.
            low, high = scores_at(settings.min()), scores_at(settings.max())
            low, high = (scores - scores.max(axis=0) for scores in (low, high))
            steps = (settings.ravel() - settings.min()) / np.ptp(settings)
            found = (low + step * np.nan_to_num(high - low) for step in steps)
        else:
            found = (scores_at(setting) for setting in settings)
        return np.transpose([model.chances(each).mean(axis=1) for each in found])

    with one_blas_thread(), np.errstate(all="ignore"):
        if levels is not None:
            # The commonest levels, of which the very commonest has no column.
            counts = np.r_[np.inf, np.nansum(values[:, own], axis=0)][: len(levels)]
            shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
            indicators = 1.0 * (shown[:, None] == np.arange(1, len(own) + 1))
            found = mean_probabilities(_transformed(model, values[0], own, indicators))
            return Curves(name, 1.0 * np.arange(len(shown)), found, [levels[k] for k in shown])
        j = own[0]
        seen, alone = np.isfinite(cells[:, j]), _stands_alone(model, values, j)
        column = (values if alone else cells)[seen, j] if seen.any() else np.zeros(1)
        low, high = np.quantile(column, [EDGE, 1 - EDGE])
        places = np.linspace(low, high, POINTS)
        if len(distinct := np.unique(column)) <= MOST_LEVELS:
            places = distinct
        settings = _transformed(model, values[0], own, places[:, None]) if alone else places
        deciles = np.quantile(column, np.arange(1, 10) / 10)
        name = name if alone else model.column_names[j]
        return Curves(name, places, mean_probabilities(settings), None, deciles)


def _transformed(model: Model, row: Floats, columns: Ints, settings: Floats) -> Floats:
    rows = np.tile(row, (len(settings), 1))
    rows[:, columns] = settings
    return model.transforms.forward(rows)[:, columns]


def _stands_alone(model: Model, values: Floats, j: int) -> bool:
    """Whether the column's transform ignores the rest of the row, as a spectrum's does not."""
    swapped = np.roll(values, 1, axis=0)
    swapped[:, j] = values[:, j]
    before, after = (model.transforms.forward(rows)[:, j] for rows in (values, swapped))
    return np.array_equal(before, after, equal_nan=True)
