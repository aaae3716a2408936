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
from robustda.analysis.measures.aim import Aim
from robustda.analysis.measures.intervals import Measures
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.intervals import Difference
from robustda.analysis.validation.rivals import CLASSICAL, PAPERS
from robustda.analysis.validation.score import Score
from robustda.errors import InputError, muted
from robustda.methods.classical import Classical
from robustda.model.recipe import Recipe
from robustda.text.tables import Finding

# With enough rows any gap is more than noise. One of fewer points than this is called slight,
# whether in the hit ratio or in 100 times the Brier score.
SLIGHT = 0.5


class _Control(Classical):
    blanks = "filled"  # type: ignore[assignment]


class _CalibratedControl(_Control):
    calibrated = True


class _Gaps(NamedTuple):
    """How far one rule is ahead of another, and their Brier scores."""

    headline: Difference
    probabilities: Difference
    briers: tuple[float, float]

    @property
    def ahead(self) -> bool:
        return clear(self.headline) > 0 or (
            clear(self.headline) == 0 and clear(self.probabilities) > 0
        )


def clear(gap: Difference) -> int:
    """1 or -1 for a gap that is neither noise nor slight, and else 0."""
    return int(np.sign(gap.points)) if gap.real and abs(gap.points) >= SLIGHT else 0


def _gaps(first: Score, second: Score, aim: Aim) -> _Gaps:
    tested, own, other = first.tested, first.squared_errors, second.squared_errors
    briers = [float(np.average(errors, weights=tested.weights)) for errors in (own, other)]
    headline, probabilities = (
        Measures(first, aim).gap(Measures(second, aim)),
        tested.difference(other, own),
    )
    return _Gaps(headline, probabilities, (briers[0], briers[1]))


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

    def verdict(self) -> Finding:
        validation, name = self.validation, self.name
        if CLASSICAL not in validation.scores or name not in validation.scores:
            why = " ".join(validation.failures.get(each, "") for each in (CLASSICAL, name))
            return Finding("A robust and the classical rule could not be compared.", why.strip())
        gaps = _gaps(validation.scores[name], validation.scores[CLASSICAL], validation.aim)
        evidence = _evidence(validation, name, gaps)
        if clear(gaps.headline) < 0:
            return Finding("The classical rule did better.", evidence)
        if clear(gaps.headline) == 0 and clear(gaps.probabilities) < 0:
            answer = "Robustness did not help, and the classical probabilities were better."
            return Finding(answer, evidence)
        if not gaps.ahead:
            return Finding("Robustness made no clear difference.", evidence)
        if (controlled := self._controlled()) is None:
            return Finding(f"Method {name} did better than the classical rule.", evidence)
        explained = not controlled.ahead or not self.diagnosis.verdict.any()
        if explained and (clear(gaps.headline) or not self._blunted()):
            cause = (
                "The gain is not from setting rows aside, but from the form, the shrinkage, the "
                "calibration or the use of incomplete rows."
            )
            return Finding("Robustness made no clear difference.", f"{evidence} {cause}")
        if clear(gaps.headline) and clear(controlled.headline):
            return Finding("Robustness mattered.", evidence)
        return Finding("Robustness mattered for the probabilities.", evidence)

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
        return _gaps(
            scores.get("robust", self.validation.scores[self.name]),
            scores["control"],
            self.validation.aim,
        )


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
