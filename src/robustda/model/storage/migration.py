"""Older format versions, brought up to the next one."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter, Scatter
from robustda.data.fields import Fields
from robustda.data.saved_scatters import ScatterReader, ScatterWriter, estimate_from
from robustda.heldout.record.curves import CHANCES
from robustda.methods.shared.regularise import diagonal_target
from robustda.model.checks.cells import SLACK


def from_version_1(fields: Fields) -> Fields:
    """Version 1 had no transforms, took Bayes' rule as it is, and kept no plain moments."""
    centres = fields.array("centres", -1, -1)
    rule = estimate_from(fields, ScatterReader(centres.shape[1]), *centres.shape)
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


def from_version_2(fields: Fields) -> Fields:
    """Version 2 had no section for the scorer, and might judge rows by a second fit."""
    p, options = fields.array("centres", -1, -1).shape[1], dict(fields.section("options").entries)
    scorer: dict[str, Any] = {
        "kind": "linear" if len(fields.sections("scatters")) == 1 else "quadratic"
    }
    if fields.has("mixture"):
        parts = fields.section("mixture").entries
        scorer = {**parts, "kind": "mixture", "columns": list(range(p)), "points": None}
    elif options.get("search") == "wide":
        shifts = [0.0] * len(fields.value("classes", list))
        scorer, options = {**options, "kind": "ridge", "shifts": shifts}, {}
    asked = dict(fields.section("asked").entries)
    if fields.section("asked").has("flexible"):
        asked["flexible"] = {
            **fields.section("asked").section("flexible").entries,
            "blanks": "auto",
        }
    added: dict[str, Any] = {
        "asked": asked,
        "options": options,
        "groups": None,
        "notes": [],
        "temperature": _temperature(fields),
        "scorer": scorer,
        "rare_levels": [],
        "choice": _choice(fields) if fields.has("choice") else None,
        "checks": _checks(fields, p) if fields.has("judge") else {"tail": fields.value("tail")},
    }
    return Fields({**fields.entries, **added})


#: The first takes version 1 to version 2, and so on.
MIGRATIONS = from_version_1, from_version_2


def _choice(fields: Fields) -> dict[str, Any]:
    chosen = fields.section("asked").section("flexible").value("form") == "auto"
    compared = ["linear", "quadratic", "mixture"] if chosen else []
    return {**fields.section("choice").entries, "compared": compared}


def _temperature(fields: Fields) -> float:
    return 1 / max(fields.number("sharpness", 0), 1e-300)


def _checks(fields: Fields, p: int) -> dict[str, Any]:
    """Of a second fit, the scales and classes by which it judged cells are kept."""
    judge = scores = fields.section("judge")
    cells, rows = dict(judge.section("cells").entries), {}
    if judge.has("fit"):
        scores, rows = fields, {"tail": _tail(fields.section("record"), p), "worth": [1.0] * p}
        cells["scaled"] = _cell_scales(judge.section("fit"), len(fields.value("classes", list)), p)
    labels = {
        "shares": judge.value("shares"),
        "temperature": _temperature(scores),
        "shifts": scores.value("shifts") or [0.0] * len(judge.value("shares", list)),
        "transition": judge.value("flips"),
        "doubt": judge.value("doubt"),
    }
    return {**judge.entries, **rows, "labels": labels, "cells": cells}


def _tail(record: Fields, p: int) -> dict[str, Any]:
    """How far rows lie under the rule itself, from the curves that give their typicality."""
    sizes = record.array("sizes", -1, least=0) + 1e-9
    logs = np.average(record.array("distances", len(sizes), len(CHANCES)), axis=0, weights=sizes)
    seen = min(1 / sizes.sum(), 0.5) <= CHANCES
    slope = np.clip((logs[-1] - logs[-2]) / np.log(CHANCES[-2] / CHANCES[-1]), 0.05, 1)
    distances, chances = np.exp(logs[seen]).tolist(), CHANCES[seen].tolist()
    return {"distances": distances, "chances": chances, "power": 1 / slope, "slack": [0.0] * p}


def _cell_scales(fit: Fields, g: int, p: int) -> dict[str, Any]:
    def cellwise(step: Fields) -> bool:
        return step.value("kind") in ("missing codes", "scales", "logs")

    normal = estimate_from(fit, ScatterReader(p), g, p)
    normal = normal.with_slack(SLACK * fit.section("tail").array("slack", p, least=0))
    steps = [step.entries for step in takewhile(cellwise, fit.sections("transforms"))]
    return {**fit.entries, "transforms": steps, "scatters": ScatterWriter()(normal.scatters)}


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
