"""Older format versions, brought up to the next one."""

from __future__ import annotations

from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter
from robustda.data.fields import Fields
from robustda.methods.shared.regularise import diagonal_target
from robustda.model.storage.document import normal_from
from robustda.model.storage.scatters import ScatterReader, ScatterWriter


def from_version_1(fields: Fields) -> Fields:
    """Version 1 had no transforms, took Bayes' rule as it is, and kept no plain moments."""
    centres = fields.array("centres", -1, -1)
    rule = normal_from(fields, ScatterReader(centres.shape[1]), *centres.shape)
    with np.errstate(all="ignore"):
        moments = ScatterWriter()(_unregularised(fields, rule))
    added: dict[str, Any] = {
        "estimator": None,
        "numbered": False,
        "transforms": [],
        "sharpness": 1.0,
        "shifts": None,
        "moments": {"scatters": moments},
        "tail": fields.value("calibration"),
    }
    return Fields({**fields.entries, **added})


def _unregularised(fields: Fields, rule: Estimate) -> list[Scatter]:
    """Undo epsilon, the penalty, the shrinkage and the pooling, as far as they can be undone."""
    shrinkage, pooling = fields.number("shrinkage"), fields.number("pooling")
    p, options = rule.centres.shape[1], fields.section("options")
    penalty = fields.section("asked").optional("penalty", p, p)
    variances = np.array([scatter.variances for scatter in rule.scatters])
    if penalty is not None:
        variances -= penalty.diagonal()
    if rule.quadratic and shrinkage < 1:
        # Shrinkage leaves the pooled variances, and each class's overall size, as they were.
        pooled = _unpooled(variances, rule, 1.0, pooling)[0]
        targets = np.array([diagonal_target(own, pooled) for own in variances])
        variances = (variances - shrinkage * targets) / (1 - shrinkage)
    if shrinkage == 1 or isinstance(rule.scatters[0], LowRankScatter):
        diagonals = _unpooled(variances, rule, pooling, pooling).clip(0)
        no_factor = np.empty((0, p))
        return [LowRankScatter(no_factor, diagonal=diagonal) for diagonal in diagonals]
    blends = np.array([scatter.dense() for scatter in rule.scatters])
    blends = (blends if penalty is None else blends - penalty) / (1 - shrinkage)
    blends[:, np.eye(p, dtype=bool)] = variances
    matrices = _unpooled(blends, rule, pooling, pooling)
    if fields.value("method") == "reweighted" and options.has("epsilon"):
        matrices = np.linalg.solve(np.eye(p) - options.number("epsilon") * matrices, matrices)
    return [DenseScatter(matrix) for matrix in matrices]


def _unpooled(blends: Floats, rule: Estimate, wanted: float, pooling: float) -> Floats:
    """The classes' own spreads from Friedman's blends of them; the pooled one if `wanted` is 1.

    With cross-products W_k that sum to W, blend k is ((1 - pooling) W_k + pooling W) / d_k.
    """
    if not rule.quadratic:
        return blends
    freedom = rule.class_freedom.reshape(-1, *[1] * (blends.ndim - 1))
    sums = blends * ((1 - pooling) * freedom + pooling * freedom.sum())
    measured = rule.class_freedom > 0
    total = sums[measured].sum(axis=0) / (1 + pooling * (measured.sum() - 1))
    if wanted == 1:
        return total[None] / freedom.sum()
    return (sums - pooling * total) / (1 - pooling) / np.where(freedom > 0, freedom, np.inf)
