"""What a user should know before sharing a model's file."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Mask
from robustda.core.estimate import SET_ASIDE
from robustda.core.scatter import Scatter
from robustda.data.giveaways import ONE_ROW, ROUNDING, lone_levels, rows_off
from robustda.data.schema import Schema
from robustda.model.model import Model
from robustda.text.words import quoted


def disclosures(model: Model) -> list[str]:
    """A sentence for each kind of row that can be worked out from it."""
    moments, schema, found = model.moments, model.schema, []
    if (alone := (moments.counts > 0) & _one_row(model)).any():
        found.append(f"the only row that counts in class {quoted(model.classes[alone].tolist())}")
    pairs = (moments.class_freedom > ROUNDING) & (moments.class_freedom <= 1 + ROUNDING)
    # A default fit gives such a class the others' covariance, if there is one to give.
    shown = (
        model.settings.declared.blanks != "handled" or not (moments.class_freedom > ONE_ROW).any()
    )
    if pairs.any() and ((moments.quadratic and shown) or moments.freedom <= 1 + ROUNDING):
        found.append(f"the two rows of class {quoted(model.classes[pairs].tolist())}")
    lone = np.abs(rows_off(moments, moments.centres.round()) - 1) < ROUNDING
    if not schema.numeric:
        lone |= lone_levels(moments, schema, 1 + ROUNDING)
    features: set[int] = set()
    for scatter, columns in zip(moments.scatters, lone, strict=True):
        features |= {
            schema.owners[j] for j in np.flatnonzero(columns).tolist() if _tells(scatter, j, schema)
        }
    if features:
        names = quoted(schema.names[j] for j in sorted(features))
        found.append(f"a row that is alone with its value of {names}")
    return [
        f"The file gives away {what}: it can be worked out from the means and covariances. "
        "Share the file only as you would the data."
        for what in found
    ]


def _one_row(model: Model) -> Mask:
    """The classes whose centre is a row: perhaps one with copies, a weight or empty neighbours."""
    alone = model.moments.counts <= 1 + ROUNDING
    if (held := model.held_out) is None:
        return alone
    values = model.transforms.forward(held.sample.values)
    counted = (held.weights > SET_ASIDE) & ~np.isnan(values).all(axis=1)
    for k in np.unique(held.labels[counted]):
        rows = values[counted & (held.labels == k)]
        alone[k] |= not (np.fmax.reduce(rows) > np.fmin.reduce(rows)).any()
    return alone


def _tells(scatter: Scatter, column: int, schema: Schema) -> bool:
    """Whether a column has a covariance with another feature."""
    unit = (np.arange(len(schema.owners)) == column)[None].astype(float)
    return bool(scatter.times(unit)[0, schema.owners != schema.owners[column]].any())
