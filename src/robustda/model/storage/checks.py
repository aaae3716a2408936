"""A model's checks in the model file."""

from __future__ import annotations

from typing import Any

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.distance_tail import DistanceTail
from robustda.data.fields import Fields
from robustda.data.saved_scatters import ScatterReader, ScatterWriter, estimate_from
from robustda.data.transforms import Transforms
from robustda.errors import InputError
from robustda.heldout.posteriors import Posteriors
from robustda.model.checks.checks import Bars, Checks
from robustda.model.checks.learning import assumed_checks
from robustda.model.checks.subgroups import SubgroupJudge
from robustda.model.model import Model

TINY = 1e-300


def checks_fields(checks: Checks) -> dict[str, Any]:
    posteriors, bars, scaled = checks.posteriors, checks.bars, None
    if bars.scaled is not None:
        transforms, normal = bars.scaled
        scaled = {
            "transforms": transforms.saved(),
            "centres": normal.centres,
            "counts_kept": normal.counts,
            "scatters": ScatterWriter()(normal.scatters),
            "axes": None,
        }
    return {
        "tail": vars(checks.tail),
        "worth": checks.worth,
        "labels": {
            "shares": posteriors.priors,
            "temperature": posteriors.temperature,
            "shifts": posteriors.shifts,
            "transition": checks.transition,
            "doubt": checks.doubt,
        },
        "piles": {"transforms": checks.piles.saved()},
        "cells": bars._asdict() | {"scaled": scaled},
        "subgroups": checks.subgroups and _subgroup_fields(checks.subgroups),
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
        "marks": subgroups.marks,
    }


def checks_from(fields: Fields, model: Model) -> Checks:
    """A file of format version 1 has the tail alone."""
    g, p = len(model.classes), model.n_columns
    tail = _tail(fields.section("tail"), p)
    if not fields.has("labels"):
        return assumed_checks(model, tail)
    labels = fields.section("labels")
    shares, temperature = labels.array("shares", g, least=TINY), labels.number("temperature", TINY)
    return Checks(
        Posteriors(shares, temperature, labels.array("shifts", g)),
        _transition(labels, g),
        labels.number("doubt", 0),
        tail,
        fields.array("worth", p, least=0),
        _bars(fields.section("cells"), g, p),
        _subgroups(fields.section("subgroups"), g, p) if fields.has("subgroups") else None,
        Transforms.restored(fields.section("piles"), p) if fields.has("piles") else Transforms(),
    )


def _tail(fields: Fields, p: int) -> DistanceTail:
    distances = fields.array("distances", -1, least=TINY)
    if not len(distances):
        raise InputError("'distances' is empty")
    chances = fields.array("chances", len(distances), least=TINY)
    slack = fields.array("slack", p, least=0)
    return DistanceTail(distances, chances, fields.number("power", 0), slack)


def _transition(fields: Fields, g: int) -> Floats:
    """A matrix, or one chance for each label."""
    nested = any(isinstance(row, list) for row in fields.value("transition", list))
    return fields.array("transition", *[g] * (1 + nested), least=TINY)


def _bars(fields: Fields, g: int, p: int) -> Bars:
    scaled = None
    if fields.has("scaled"):
        own = fields.section("scaled")
        scaled = Transforms.restored(own, p), estimate_from(own, ScatterReader(p), g, p)
    return Bars(
        fields.optional("centres", g, p),
        fields.array("spreads", g, p, least=TINY),
        fields.array("tails", 2, p, least=TINY),
        fields.number("glaring", TINY),
        fields.number("rare", TINY),
        fields.array("reach", 2, p, least=0),
        fields.array("usual", 2, p),
        scaled,
        fields.array("common", 2, p) if fields.has("common") else None,
    )


def _subgroups(fields: Fields, g: int, p: int) -> SubgroupJudge:
    columns = fields.positions("columns", p)
    width, reach = len(columns), fields.array("reach", -1, least=0)
    owners, scatters = fields.positions("owners", len(reach)), ScatterReader(width)(fields)
    if not width or not len(owners) or len(scatters) != 1:
        raise InputError("'subgroups' lacks a part")
    marks = np.full((2, len(reach)), -1)
    if fields.has("marks"):
        marks = fields.array("marks", 2, len(reach), least=-1).clip(max=p - 1).astype(np.intp)
    return SubgroupJudge(
        columns,
        np.isin(np.arange(width), fields.positions("logged", width)),
        fields.array("bodies", g, width),
        scatters[0],
        fields.array("shifts", len(reach), width),
        np.array([owners, fields.positions("classes", g, len(owners))]),
        reach,
        marks,
    )
