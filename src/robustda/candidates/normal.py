"""The linear and the quadratic rule: each class is one normal cloud."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from robustda.candidates.base import Candidate, Scorer, Tuned
from robustda.candidates.clouds import CloudRule, NormalFit
from robustda.candidates.source import Shape
from robustda.candidates.training import Training
from robustda.candidates.tuning import Tuning
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats
from robustda.core.densities import LinearDensities, QuadraticDensities


class LinearScorer(Scorer, LinearDensities):
    kind = form = "linear"
    gist = "one normal shape that all classes share"
    is_normal = written_out = True

    def functions(self) -> tuple[Floats, Floats]:
        return self.coefficients, self.at_zero

    def settings(self) -> list[str]:
        return _shrinkage(self.fit)


class QuadraticScorer(Scorer, QuadraticDensities):
    kind = form = "quadratic"
    gist = "a normal shape for each class"
    is_normal = True

    def settings(self) -> list[str]:
        return [*_shrinkage(self.fit), f"pooling {self.fit.pooling:.2g}"]


def _shrinkage(fit: NormalFit) -> list[str]:
    return [f"shrinkage {fit.shrinkage:.2g}"] if fit.shrinkage else []


def normal_scorer(fit: NormalFit) -> Scorer:
    return (QuadraticScorer if fit.rule.quadratic else LinearScorer)(fit)


@dataclass(frozen=True, eq=False)
class Linear(Candidate):
    """Settings that are "auto" are chosen by `tuned`."""

    shrinkage: float | str = "auto"
    pooling: float | str = "auto"
    penalty: Floats | None = None

    scorer: ClassVar[type[Scorer]] = LinearScorer
    by_class: ClassVar[bool] = False
    readings = (Reading.CORE, Reading.TAILS)

    def fit(self, data: Training) -> Scorer:
        return self.scorer(self._rule(data).fit)

    def held_out(self, data: Training) -> Floats:
        return self._rule(data).log_densities

    def rough(self, data: Training) -> Floats:
        return self._tuning(data).rough().log_densities

    def retuned(self, data: Training, found: Tuned) -> Tuned:
        return self.tuned(data)

    def distances(self, data: Training, scorer: Scorer) -> Floats:
        return self._rule(data).distances()

    def _rule(self, data: Training) -> CloudRule:
        return self._tuning(data).best

    def _tuning(self, data: Training) -> Tuning:
        settings = self.shrinkage, self.pooling, self.penalty
        return data.once(self, lambda: Tuning(data.clouds(self.by_class), *settings))


@dataclass(frozen=True, eq=False)
class Quadratic(Linear):
    scorer = QuadraticScorer
    by_class = True

    def obstacle(self, shape: Shape, asked: bool) -> str | None:
        return None if asked else shape.too_many_shapes(shape.data.rows.n_columns)
