"""Whether a table's columns are a spectrum, and in what order."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.columns.spread import column_medians
from robustda.data.schema import Schema

# Fewer columns than this are not taken for a spectrum, however smooth they are.
LEAST_POINTS = 50
# Neighbouring columns differ by at most this share of what distant ones do. Against unrelated
# distant columns, that is a correlation of 0.9.
SMOOTH = 0.32
# Columns count as sorted if their levels have this rank correlation with their order.
SORTED = 0.9
# Columns whose spreads differ by more than this factor are not in one unit.
ONE_UNIT = 1e4
# This many cells are enough to tell, in at least this many rows.
CELLS, ROWS = 100_000, 30

_NUMBERED = re.compile(r"(\D*)(\d+(?:[.,]\d+)?)(\D*(?:-1)?\W?)")


class Axis(NamedTuple):
    """Encoded columns in the order of their wavelengths, or of the file where names give none."""

    columns: Ints
    places: Floats
    named: bool  # whether the places are wavelengths, and not a count of the columns


def axis_of(schema: Schema) -> Axis:
    """The columns whose names differ only in a number, such as nm850, if most number columns do."""
    numbers, families = schema.profile_columns, defaultdict(list)
    if not schema.named:
        return Axis(numbers, np.arange(1.0, len(numbers) + 1), False)
    for j in numbers.tolist():
        if parts := _NUMBERED.fullmatch(schema.encoded_names[j]):
            families[parts[1], parts[3]].append((float(parts[2].replace(",", ".")), j))
    family: list[tuple[float, int]] = max(families.values(), key=len, default=[])
    if 2 * len(family) <= len(numbers):
        return Axis(numbers, np.arange(1.0, len(numbers) + 1), False)
    places, columns = map(np.array, zip(*sorted(family), strict=True))
    return Axis(columns, places, bool(places[0] > 1 or (places % 1).any()))


def spectrum_of(schema: Schema, values: Floats) -> Axis | None:
    """The axis, if the rows vary smoothly along it."""
    axis = axis_of(schema)
    if len(axis.columns) < LEAST_POINTS:
        return None
    step = -(-len(values) // max(CELLS // len(axis.columns), ROWS))
    run = np.array(values[::step][:, axis.columns], dtype=float)
    run[~np.isfinite(run)] = np.nan
    with np.errstate(all="ignore"):
        typical = column_medians(run)
        run -= typical
        spreads = column_medians(np.abs(run))
        # Counts and ratings that mostly tie would look smooth, since their neighbours tie too.
        if np.mean(spreads > 0) < 0.5 or 4 * len(np.unique(typical)) < min(len(typical), 200):
            return None
        least, most = np.quantile(spreads[spreads > 0], [0.05, 0.95])
        if most > ONE_UNIT * least:
            return None
        smooth = _roughness(run / spreads, np.median) < SMOOTH
        return axis if smooth or _is_curve(typical, axis.named) else None


def _is_curve(typical: Floats, named: bool) -> bool:
    """Noise can hide that the rows are smooth, but it averages out of the typical row."""
    ranks = np.sort(typical).searchsorted(typical).astype(float)
    # Columns that were sorted by their level, as in many tables of abundances, are no curve.
    if abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > SORTED:
        return False
    return _roughness((typical if named else ranks)[None], _root_mean_square) < SMOOTH


def _roughness(run: Floats, usual: Callable[[Floats], Any]) -> float:
    """The usual step to the next column, over that to one a third of the way along."""
    near, far = np.diff(run), run - np.roll(run, run.shape[1] // 3, axis=1)
    near, far = (np.abs(steps[np.isfinite(steps)]) for steps in (near, far))
    return float(usual(near) / usual(far)) if len(near) and len(far) else np.inf


def _root_mean_square(sizes: Floats) -> float:
    return float(np.sqrt(np.mean(sizes**2)))
