"""Whether robustness itself did anything for a rule.

A robust rule also differs from the classical one in its shrinkage, its use of incomplete rows, its
calibration and perhaps its form. So where it is ahead, it is set against a control that has those
too, but counts every row in full.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.analysis.validation.hit_ratios import Score, Validation
from robustda.analysis.validation.intervals import Difference
from robustda.analysis.validation.rivals import CLASSICAL, PAPERS
from robustda.core.arrays import Floats
from robustda.core.estimate import Checks, Estimate, SearchedEstimate
from robustda.core.rows import Rows
from robustda.errors import InputError, muted
from robustda.methods.classical import Classical
from robustda.model.wide.description import searched_wide

if TYPE_CHECKING:
    from robustda.analysis.study import Study

# With enough rows any gap is more than noise. One of fewer points than this is called slight,
# whether in the hit ratio or in 100 times the Brier score.
SLIGHT = 0.5


@dataclass(frozen=True)
class _Control(Classical):
    calibrated: bool = False

    blanks = "filled"  # type: ignore[assignment]

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        found = SearchedEstimate.of(super().estimate(rows, quadratic))
        if not self.calibrated:
            return found
        return found.changed(checks=Checks(np.ones(len(rows.sample()), dtype=bool), False))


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


def _errors(score: Score) -> Floats:
    """Each row's Brier score, from 0 to 1."""
    # Classes whose probabilities were not kept share what is left evenly.
    others = score.tested.n_classes - score.probabilities.shape[1]
    rest = (1 - score.probabilities.sum(axis=1)) ** 2 / others if others else 0.0
    return (((score.probabilities - score.own) ** 2).sum(axis=1) + rest) / 2


def _gaps(first: Score, second: Score) -> _Gaps:
    tested, own, other = first.tested, _errors(first), _errors(second)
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
    explained = not controlled.ahead or not study.diagnosis.verdict.any()
    if explained and (clear(gaps.hits) or not _blunted(study)):
        cause = (
            "The gain is not from setting rows aside, but from the form, the shrinkage, the "
            "calibration or the use of incomplete rows."
        )
        return Verdict("Robustness made no clear difference.", f"{evidence} {cause}")
    if clear(gaps.hits) and clear(controlled.hits):
        return Verdict("Robustness mattered.", evidence)
    return Verdict("Robustness mattered for the probabilities.", evidence)


def _blunted(study: Study) -> bool:
    """Whether gross values left the classical rule too unsure. Calibration only masks that."""
    score = study.validation.scores[CLASSICAL]
    promised = 100 * np.average(score.probabilities.max(axis=1), weights=score.tested.weights)
    return bool(study.set_aside or study.diagnosis.left_out) and promised < score.hit_ratio.low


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
    posteriors = study.model.posteriors
    calibrated = posteriors.sharpness != 1 or posteriors.shifts is not None
    control = replace(plain, method=_Control(calibrated), shrinkage=shrinkage)
    known = study.validation.scores[contender(study)]
    wanted = {"control": control} if _is_plain(study) else {"robust": plain, "control": control}
    try:
        with muted():
            scores = validate(wanted).scores
    except InputError:
        return None
    return _gaps(scores.get("robust", known), scores["control"]) if "control" in scores else None


def _is_plain(study: Study) -> bool:
    """Whether the contender's folds were fitted with no search."""
    model, recipe = study.model, study.model.settings.recipe
    if recipe.flexible is None or contender(study) != study.method:
        return True
    return model.choice is None and not (searched_wide(model) or recipe.max_columns or study.richer)
