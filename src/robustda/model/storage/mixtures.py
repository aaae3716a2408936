"""A mixture's members in the model file."""

from __future__ import annotations

from typing import Any

import numpy as np

from robustda.core.estimate import Estimate
from robustda.core.mixtures.components import Components
from robustda.core.mixtures.mixture import Member, MixtureDensities
from robustda.core.mixtures.normal_scores import NormalScores
from robustda.core.mixtures.splines import STRETCHES, Splines
from robustda.data.fields import Fields
from robustda.errors import InputError
from robustda.model.storage.scatters import ScatterReader, ScatterWriter


def mixture_fields(densities: MixtureDensities) -> dict[str, Any]:
    members = [
        {
            "weight": weight,
            "on_normal_scores": ranked,
            "freedom": components.freedom,
            "classes": components.owners,
            "shares": components.shares,
            "centres": components.centres,
            "scatters": ScatterWriter()(components.scatters),
        }
        for weight, components, ranked in densities.members
    ]
    ranks = densities.ranks
    scores = None if ranks is None else {"knots": ranks.knots, "scores": ranks.scores}
    return {
        "members": members,
        "normal_scores": scores,
        "splines": densities.splines and vars(densities.splines),
    }


def mixture_from(fields: Fields, normal: Estimate) -> MixtureDensities:
    (g, p), ranks = normal.centres.shape, None
    if fields.has("normal_scores"):
        section = fields.section("normal_scores")
        knots = section.array("knots", p, -1)
        ranks = NormalScores(knots, section.array("scores", *knots.shape))
        if not knots.size or (np.diff(knots) < 0).any():
            raise InputError("'knots' do not rise")
    members = tuple(_member(entry, g, p) for entry in fields.sections("members"))
    if not members or members[0].ranked or (ranks is None and any(m.ranked for m in members)):
        raise InputError("'members' lacks a part")
    splines = _splines(fields.section("splines"), g, p) if ranks and fields.has("splines") else None
    return MixtureDensities(normal, members, ranks, splines)


def _splines(fields: Fields, g: int, p: int) -> Splines:
    patterns = fields.array("patterns", -1, STRETCHES * p)
    return Splines(
        fields.array("means", STRETCHES * p),
        fields.array("constants", g),
        fields.array("slopes", g, STRETCHES * p),
        patterns,
        fields.array("products", g, len(patterns), len(patterns)),
    )


def _member(fields: Fields, g: int, p: int) -> Member:
    owners, scatters = fields.positions("classes", g), ScatterReader(p)(fields)
    count = len(owners)
    if (np.diff(owners) < 0).any() or len(set(owners)) < g or len(scatters) not in (1, count):
        raise InputError("a member does not have components for each class in turn")
    components = Components(
        owners,
        fields.array("shares", count, least=1e-300),
        fields.array("centres", count, p),
        scatters,
        None if fields.value("freedom") is None else fields.number("freedom", 1e-3),
    )
    components.at_centres  # noqa: B018 - a matrix that is no covariance fails here, not later
    return Member(fields.number("weight", 0), components, fields.value("on_normal_scores", bool))
