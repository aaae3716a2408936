"""Whether robustness itself did anything for a rule.

A robust rule also differs from the classical one in its shrinkage, its use of incomplete rows, its
calibration and perhaps its form. So where it is ahead, it is set against a control that has those
too, but counts every row in full.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.analysis.validation.hit_ratios import Difference, Score, Validation
from robustda.analysis.validation.rivals import CLASSICAL, PAPERS, quietly
from robustda.core.arrays import Floats
from robustda.errors import InputError
from robustda.methods.classical import Classical
from robustda.model.fit import fit

if TYPE_CHECKING:
    from robustda.analysis.study import Study

# With enough rows any gap is more than noise. One of fewer points than this is called slight,
# whether in the hit ratio or in 100 times the Brier score.
SLIGHT = 0.5
# The factors by which the control may soften its log odds.
SOFTENINGS = np.geomspace(1 / 64, 1, 13)


@dataclass(frozen=True)
class _Control(Classical):
    blanks = "filled"  # type: ignore[assignment]


class Verdict(NamedTuple):
    answer: str
    evidence: str


class _Gaps(NamedTuple):
    """How far one rule is ahead of another, and their Brier scores."""

    hits: Difference
    probabilities: Difference
    briers: tuple[float, float]

    @property
    def ahead(self) -> bool:
        return clear(self.hits) > 0 or (clear(self.hits) == 0 and clear(self.probabilities) > 0)


def clear(gap: Difference) -> int:
    """1 or -1 for a gap that is neither noise nor slight, and else 0."""
    return int(np.sign(gap.points)) if gap.real and abs(gap.points) >= SLIGHT else 0


def _errors(score: Score, sharpness: float = 1.0) -> Floats:
    """Each row's Brier score, from 0 to 1."""
    # Classes whose probabilities were not kept share what is left evenly.
    others = score.tested.n_classes - score.probabilities.shape[1]
    top = score.probabilities.max(axis=1)
    rest = ((1 - score.probabilities.sum(axis=1)) / max(others, 1) / top).clip(0, 1) ** sharpness
    odds = (score.probabilities.clip(1e-300) / top[:, None]) ** sharpness
    total = odds.sum(axis=1) + others * rest
    return (
        ((odds / total[:, None] - score.own) ** 2).sum(axis=1) + others * (rest / total) ** 2
    ) / 2


def _gaps(first: Score, second: Score, sharpest: float | None = None) -> _Gaps:
    """With `sharpest`, the second may scale its log odds by any factor up to that."""
    tested, factors = first.tested, [1.0] if sharpest is None else [*SOFTENINGS, sharpest]
    own = _errors(first)
    other = min((_errors(second, f) for f in factors), key=lambda errors: tested.weights @ errors)
    briers = [float(np.average(errors, weights=tested.weights)) for errors in (own, other)]
    hits, probabilities = tested.difference(first.hits, second.hits), tested.difference(other, own)
    return _Gaps(hits, probabilities, (briers[0], briers[1]))


def robustness(study: Study) -> Verdict:
    validation, name = study.validation, contender(study)
    if CLASSICAL not in validation.scores or name not in validation.scores:
        why = " ".join(validation.failures.get(each, "") for each in (CLASSICAL, name))
        return Verdict("A robust and the classical rule could not be compared.", why.strip())
    gaps = _gaps(validation.scores[name], validation.scores[CLASSICAL])
    evidence = _evidence(validation, name, gaps)
    if clear(gaps.hits) < 0:
        return Verdict("The classical rule did better.", evidence)
    if clear(gaps.hits) == 0 and clear(gaps.probabilities) < 0:
        return Verdict(
            "Robustness did not help, and the classical probabilities were better.", evidence
        )
    if not gaps.ahead:
        return Verdict("Robustness made no clear difference.", evidence)
    controlled = _controlled(study)
    if controlled is None:
        return Verdict(f"Method {name} did better than the classical rule.", evidence)
    if not controlled.ahead or not study.diagnosis.verdict.any():
        cause = (
            "The gain is not from setting rows aside, but from the form, the shrinkage, the "
            "calibration or the use of incomplete rows."
        )
        return Verdict("Robustness made no clear difference.", f"{evidence} {cause}")
    if clear(gaps.hits) and clear(controlled.hits):
        return Verdict("Robustness mattered.", evidence)
    return Verdict("Robustness mattered for the probabilities.", evidence)


def contender(study: Study) -> str:
    """The robust rule that is most like the classical one."""
    if not study.model.settings.declared.robust:
        return PAPERS
    return study.other_form if study.richer and study.other_form else study.method


def _evidence(validation: Validation, name: str, gaps: _Gaps) -> str:
    sentence = validation.contrast(name, CLASSICAL)
    if not clear(gaps.probabilities):
        return f"{sentence} Their probabilities are about as good."
    better = "better" if gaps.probabilities.points > 0 else "worse"
    own, other = gaps.briers
    return (
        f"{sentence} The probabilities of {name} are {better} (Brier score {own:.3f} against "
        f"{other:.3f})."
    )


def _controlled(study: Study) -> _Gaps | None:
    """The plain robust rule against the control, on the study's folds."""
    if study.retest is None:
        return None
    recipe, validate = study.retest
    plain = replace(recipe, flexible=None)
    if not plain.checked_method().robust:
        plain = replace(plain, method=PAPERS)
    shrinkage = plain.shrinkage
    if shrinkage is None:
        shrinkage = plain.checked_method().default_shrinkage
    control = replace(plain, method=_Control(), shrinkage=shrinkage)
    try:
        with quietly():
            scores = validate({"robust": plain, "control": control}).scores
            refitted = fit(study.data, replace(study.model.settings.recipe, flexible=None))
    except InputError:
        return None
    if "control" not in scores:
        return None
    return _gaps(scores["robust"], scores["control"], max(refitted.posteriors.sharpness, 1.0))
