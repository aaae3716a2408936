"""Taking spectra that were measured on a slightly different grid from a model's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.data.schema import Derivation, Feature, Schema
from robustda.data.spectra import LEAST_POINTS, Axis, axis_of
from robustda.errors import InputError

# A new grid may be this many times as coarse, and may stop this many steps short at either end.
COARSER, SHORT = 2.05, 2.0


@dataclass(frozen=True, eq=False)
class _Interpolation:
    """Each column is that `share` of the way from one source column to another."""

    left: Ints
    right: Ints
    share: Floats

    def __call__(self, values: Floats) -> Floats:
        left, right = values[:, self.left], values[:, self.right]
        return np.where(self.share > 0, left + self.share * (right - left), left)


def regridded(schema: Schema, names: Sequence[str]) -> tuple[Schema, list[str]]:
    """The schema for a table of those columns, and a notice if it has to interpolate them."""
    if (derived := schema.derived) is not None:
        source, notices = regridded(derived.source, names)
        return replace(schema, derived=replace(derived, source=source)), notices
    if not schema.named or len(schema.names) < LEAST_POINTS or set(schema.names) <= set(names):
        return schema, []
    given = Schema(tuple(map(Feature, names)))
    old, new = axis_of(schema), axis_of(given)
    if not (_is_grid(old) and _is_grid(new)):
        return schema, []
    step, new_step = (float(np.median(np.diff(axis.places))) for axis in (old, new))
    # On the same grid a column is simply absent, and its neighbours may be no guide to it.
    if np.isclose(step, new_step) and np.isin(old.places, new.places).any():
        return schema, []
    grids = f"run from {_span(new)}, and the model's from {_span(old)}"
    short = max(new.places[0] - old.places[0], old.places[-1] - new.places[-1])
    if new_step > COARSER * step or short > SHORT * max(step, new_step):
        raise InputError(
            f"These spectra {grids}. That is too short or too coarse to interpolate. Measure on "
            "the model's grid, or fit again on the part that both have."
        )
    others = np.delete(np.arange(len(schema.owners)), old.columns)
    points = [given.features[j] for j in new.columns]
    source = Schema((*points, *(schema.features[j] for j in np.unique(schema.owners[others]))))
    places = np.empty(len(schema.owners))
    places[old.columns] = np.interp(old.places, new.places, np.arange(len(points)))
    places[others] = len(points) + np.arange(len(others))
    left = places.astype(np.intp)
    steps = _Interpolation(left, np.ceil(places).astype(np.intp), places - left)
    notice = f"These spectra {grids}. They were interpolated to the model's grid."
    return replace(schema, derived=Derivation(source, steps)), [notice]


def _is_grid(axis: Axis) -> bool:
    """The masses of a table of peaks are numbers too, but their gaps are uneven."""
    if not axis.named or len(axis.places) < LEAST_POINTS / COARSER:
        return False
    steps = np.diff(axis.places)
    return bool(steps.all() and np.mean(np.abs(np.diff(np.log(steps))) < 0.75) > 0.95)


def _span(axis: Axis) -> str:
    return f"{axis.places[0]:g} to {axis.places[-1]:g} in {len(axis.places):,} points"
