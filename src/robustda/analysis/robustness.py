"""Whether robustness itself did anything for a rule.

A robust rule also differs from the classical one in its shrinkage, its use of incomplete rows, its
calibration and perhaps its form. So where it is ahead, it is set against a control that has those
too, but counts every row in full.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from robustda.analysis.diagnosis.verdicts import Diagnosis
from robustda.analysis.validation.hit_ratios import Score, Validation
from robustda.analysis.validation.intervals import Difference
from robustda.analysis.validation.rivals import CLASSICAL, PAPERS
from robustda.core.arrays import Floats
from robustda.errors import InputError, muted
from robustda.methods.classical import Classical
from robustda.model.recipe import Recipe

# With enough rows any gap is more than noise. One of fewer points than this is called slight,
# whether in the hit ratio or in 100 times the Brier score.
SLIGHT = 0.5


class _Control(Classical):
    blanks = "filled"  # type: ignore[assignment]


class _CalibratedControl(_Control):
    calibrated = True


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


@dataclass(frozen=True, eq=False)
class Contest:
    """A robust rule, by its `name` in the validation, against the classical one.

    Attributes
    ----------
    diagnosis, set_aside
        What the study's own rule made of the rows.
    recipe, searched
        That rule's recipe, and whether the named rule's folds searched for transforms and a form.
    retest
        Validates other recipes on the same folds.
    """

    validation: Validation
    name: str
    diagnosis: Diagnosis
    set_aside: int
    recipe: Recipe
    searched: bool
    retest: Callable[[dict[str, Recipe]], Validation]

    def verdict(self) -> Verdict:
        validation, name = self.validation, self.name
        if CLASSICAL not in validation.scores or name not in validation.scores:
            why = " ".join(validation.failures.get(each, "") for each in (CLASSICAL, name))
            return Verdict("A robust and the classical rule could not be compared.", why.strip())
        gaps = _gaps(validation.scores[name], validation.scores[CLASSICAL])
        evidence = _evidence(validation, name, gaps)
        if clear(gaps.hits) < 0:
            return Verdict("The classical rule did better.", evidence)
        if clear(gaps.hits) == 0 and clear(gaps.probabilities) < 0:
            answer = "Robustness did not help, and the classical probabilities were better."
            return Verdict(answer, evidence)
        if not gaps.ahead:
            return Verdict("Robustness made no clear difference.", evidence)
        if (controlled := self._controlled()) is None:
            return Verdict(f"Method {name} did better than the classical rule.", evidence)
        explained = not controlled.ahead or not self.diagnosis.verdict.any()
        if explained and (clear(gaps.hits) or not self._blunted()):
            cause = (
                "The gain is not from setting rows aside, but from the form, the shrinkage, the "
                "calibration or the use of incomplete rows."
            )
            return Verdict("Robustness made no clear difference.", f"{evidence} {cause}")
        if clear(gaps.hits) and clear(controlled.hits):
            return Verdict("Robustness mattered.", evidence)
        return Verdict("Robustness mattered for the probabilities.", evidence)

    def _blunted(self) -> bool:
        """Whether gross values left the classical rule too unsure. Calibration only masks that."""
        score = self.validation.scores[CLASSICAL]
        promised = 100 * np.average(score.probabilities.max(axis=1), weights=score.tested.weights)
        return bool(self.set_aside or self.diagnosis.left_out) and promised < score.hit_ratio.low

    def _controlled(self) -> _Gaps | None:
        """The plain robust rule against the control, on the study's folds."""
        plain = replace(self.recipe, flexible=None)
        if not plain.checked_method().robust:
            plain = replace(plain, method=PAPERS)
        method = plain.checked_method()
        shrinkage = method.default_shrinkage if plain.shrinkage is None else plain.shrinkage
        kind = _CalibratedControl if method.calibrated else _Control
        wanted = {"control": replace(plain, method=kind(), shrinkage=shrinkage)}
        try:
            with muted():
                scores = self.retest({"robust": plain} | wanted if self.searched else wanted).scores
        except InputError:
            return None
        if "control" not in scores:
            return None
        return _gaps(scores.get("robust", self.validation.scores[self.name]), scores["control"])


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
