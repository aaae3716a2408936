"""The search that RobustDA runs on wide tables and spectra. See docs/wide-tables.md."""

from __future__ import annotations

from collections.abc import Callable

from robustda.core.arrays import Floats
from robustda.data.dataset import Dataset
from robustda.data.spectra import LEAST_POINTS, spectrum_of
from robustda.data.transforms import Transforms
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.wide.building import fit_linear

# A table is wide with fewer rows for each column than this, and at least this many columns. Then
# a class's own shape cannot be learnt.
ROWS_PER_COLUMN, LEAST_COLUMNS = 2, 20
# Spectra are searched up to this many rows for each column. With more, the ordinary fit learns
# for itself what preprocessing would take out.
SPECTRA_PER_COLUMN = 30
# With rows enough for the ordinary fit, it competes if the linear rule misses this share of them.
ROOM_TO_GAIN = 0.05


def is_wide(data: Dataset) -> bool:
    rows = data.rows
    return rows.n_columns >= LEAST_COLUMNS and rows.n_rows < ROWS_PER_COLUMN * rows.n_columns


def suits(data: Dataset, form: str) -> bool:
    """Whether the wide search is for this table."""
    rows = data.rows
    if form not in ("auto", "linear"):
        return False
    if is_wide(data):
        return True
    if rows.n_columns < LEAST_POINTS or rows.n_rows > SPECTRA_PER_COLUMN * rows.n_columns:
        return False
    return spectrum_of(data.schema, rows.sample().values) is not None


def fit_wide(
    data: Dataset, recipe: Recipe, fixed: Transforms | None, fit_tall: Callable[[], Model]
) -> Model:
    """The wide search's rule, or the ordinary fit if there are rows for it and it does better."""
    model = fit_linear(data, recipe, fixed)
    misses = _misses(model)
    if is_wide(data) or misses.mean() < ROOM_TO_GAIN:
        return model
    rival = fit_tall()
    error = misses.std() / len(misses) ** 0.5
    return rival if _misses(rival).mean() < misses.mean() - error else model


def _misses(model: Model) -> Floats:
    held_out = model.held_out
    assert held_out is not None
    chosen = model.posteriors.scores(held_out.log_densities.copy()).argmax(axis=0)
    return (chosen != held_out.labels).astype(float)
