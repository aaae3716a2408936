"""A model's judge in the model file."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.classes import MANY_CLASSES
from robustda.data.fields import Fields
from robustda.errors import InputError
from robustda.heldout.calibration import flips_to
from robustda.model.judge.cells import Bars, CellJudge
from robustda.model.judge.judge import Judge
from robustda.model.judge.marks import Marks
from robustda.model.judge.subgroups import SubgroupJudge
from robustda.model.model import Model
from robustda.model.posteriors import Posteriors
from robustda.model.storage.document import document_of, model_from, tail_from
from robustda.model.storage.scatters import ScatterReader, ScatterWriter

# The judge's own fit takes these from the model, so that a name stands once in the file.
SHARED = ("columns", "named", "numbered", "levels", "classes", "class_type")
TINY = 1e-300


def judge_fields(model: Model) -> dict[str, Any] | None:
    judge = model.any_judge
    if judge is None:
        return None
    fit = None
    if judge.model.densities is not model.densities:
        bare = replace(judge.model, moments=judge.model.densities.normal)
        fit = {key: value for key, value in document_of(bare).items() if key not in SHARED}
    posteriors, subgroups = judge.model.posteriors, judge.subgroups
    return {
        "fit": fit,
        "shares": posteriors.priors,
        "sharpness": posteriors.sharpness,
        "shifts": posteriors.shifts,
        "tail": vars(judge.model.tail) if fit is None else None,
        "worth": judge.worth,
        "doubt": judge.doubt,
        "flips": judge.flips if len(judge.flips) <= MANY_CLASSES else judge.flips.min(axis=0),
        "cells": judge.cells.bars._asdict(),
        "subgroups": subgroups and _subgroup_fields(subgroups),
    }


def _subgroup_fields(subgroups: SubgroupJudge) -> dict[str, Any]:
    return {
        "columns": subgroups.columns,
        "logged": np.flatnonzero(subgroups.logged),
        "bodies": subgroups.bodies,
        "scatters": ScatterWriter()([subgroups.scatter]),
        "shifts": subgroups.shifts,
        "owners": subgroups.parts[0],
        "classes": subgroups.parts[1],
        "reach": subgroups.reach,
    }


def with_saved_judge(model: Model, document: Fields) -> Model:
    if not document.has("judge"):
        return model
    fields, g, p = document.section("judge"), len(model.classes), model.n_columns
    if fields.has("fit"):
        shared = {key: document.value(key) for key in SHARED}
        fit = model_from(Fields({**fields.section("fit").entries, **shared}))
    else:
        fit = replace(model, saved_record=None, tail=tail_from(fields.section("tail"), p))
    shares, shifts = fields.array("shares", g, least=TINY), fields.array("shifts", g)
    fit = replace(fit, posteriors=Posteriors(shares, fields.number("sharpness", 0), shifts))
    judge = Judge(
        fit,
        _flips(fields, g),
        CellJudge(fit, _bars(fields.section("cells"), g, p)),
        Marks.none(),
        _subgroups(fields.section("subgroups"), g, p) if fields.has("subgroups") else None,
        fields.array("worth", p, least=0),
        fields.number("doubt", 0),
    )
    return replace(model, saved_judge=judge)


def _flips(fields: Fields, g: int) -> Floats:
    """Those of very many classes are even, so one number for each label is saved."""
    if g <= MANY_CLASSES:
        return fields.array("flips", g, g, least=TINY)
    return flips_to(fields.array("flips", g, least=TINY)).clip(TINY)


def _bars(fields: Fields, g: int, p: int) -> Bars:
    return Bars(
        fields.optional("centres", g, p),
        fields.array("spreads", g, p, least=TINY),
        fields.array("tails", 2, p, least=TINY),
        fields.number("glaring", TINY),
        fields.number("rare", TINY),
        fields.array("reach", 2, p, least=0),
        fields.array("usual", 2, p),
    )


def _subgroups(fields: Fields, g: int, p: int) -> SubgroupJudge:
    columns = fields.positions("columns", p)
    width, reach = len(columns), fields.array("reach", -1, least=0)
    owners, scatters = fields.positions("owners", len(reach)), ScatterReader(width)(fields)
    if not width or not len(owners) or len(scatters) != 1:
        raise InputError("'subgroups' lacks a part")
    return SubgroupJudge(
        columns,
        np.isin(np.arange(width), fields.positions("logged", width)),
        fields.array("bodies", g, width),
        scatters[0],
        fields.array("shifts", len(reach), width),
        np.array([owners, fields.positions("classes", g, len(owners))]),
        reach,
    )
