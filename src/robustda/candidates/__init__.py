"""The kinds of rule. To add one, write its `Candidate` and its `Scorer`, and list it here."""

from __future__ import annotations

from robustda.candidates.additive import Additive
from robustda.candidates.base import Candidate, Scorer
from robustda.candidates.ensemble import Ensemble
from robustda.candidates.mixture import Mixture
from robustda.candidates.normal import Linear, Quadratic
from robustda.candidates.ridge import Ridge

#: From the plainest to the richest.
CANDIDATES: list[type[Candidate]] = [Ridge, Linear, Additive, Quadratic, Mixture, Ensemble]


def forms() -> tuple[str, ...]:
    """What a user can ask for."""
    return ("auto", *dict.fromkeys(kind.scorer.form for kind in CANDIDATES))


def scorer_of(kind: str) -> type[Scorer] | None:
    """By its name in a model file."""
    return next((each.scorer for each in CANDIDATES if each.scorer.kind == kind), None)
