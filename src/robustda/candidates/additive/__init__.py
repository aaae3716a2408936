"""The additive rule: a logistic regression on a curve for each column, which is a score card."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from robustda.candidates.additive.logistic import Regression, Solution
from robustda.candidates.additive.scorer import AdditiveScorer
from robustda.candidates.additive.terms import Terms
from robustda.candidates.base import Candidate, Points, Scorer
from robustda.candidates.source import Shape, Source
from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading
from robustda.core import chi2
from robustda.core.arrays import Floats, Ints
from robustda.core.classes import memberships
from robustda.heldout.folds import in_order
from robustda.heldout.grading import Grade, clearly_positive, graded
from robustda.text.digits import rounded

# The ridges, tried from the first until one gains less than this log likelihood.
RIDGES, LEAST_GAIN = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1), 0.3
# Blanks are tried as evidence if their spread over the classes passes this point of the chi-square
# law in some column. They are kept if held-out rows gain these standard errors and log likelihood.
BLANKS_LEVEL, BLANKS_GAIN = 0.99, (0.5, 1.0)
# A column has a term for its blanks only with this many, so that it gives no row away.
LEAST_BLANKS = 3
# A card for more classes or columns than these could be neither fitted quickly nor read.
MOST_CLASSES, MOST_COLUMNS = 50, 2500


class _Found(NamedTuple):
    terms: Terms
    regression: Regression
    ridge: float
    solution: Solution
    log_densities: Floats
    grade: Grade


@dataclass(frozen=True)
class Additive(Candidate):
    """`drawn` says whether its curves need their standard errors."""

    random_blanks: bool = False
    drawn: bool = True
    scorer = AdditiveScorer
    readings = (Reading.CLUMPS,)

    @classmethod
    def of(cls, shape: Shape) -> Self:
        return cls(shape.random_blanks)

    def suits(self, shape: Shape) -> bool:
        return not shape.very_wide

    def obstacle(self, shape: Shape, asked: bool) -> str | None:
        g, p = len(shape.data.classes), shape.data.rows.n_columns
        if g > MOST_CLASSES:
            return f"{g:,} classes are too many for a score card"
        return f"{p:,} columns are too many for a score card" if p > MOST_COLUMNS else None

    def offer_views(self, source: Source, leads: Callable[[Training], bool]) -> None:
        """Its curves are the same on any scale, and rows are best judged on the plainest."""
        leads(source.views[-1])

    def held_out(self, data: Training) -> Floats:
        return self._found(data).log_densities

    def telling_blanks(self, data: Training) -> tuple[int, ...]:
        """The columns whose blanks it takes as evidence."""
        return tuple(self._found(data).terms.blanks.tolist())

    def fit(self, data: Training) -> Scorer:
        terms, regression, ridge, solution, _, _ = self._found(data)
        undone = data.transforms.of_single_columns()
        if data.table is not None:
            more = data.more
            design = terms.design(undone.inverse(more.given.values), more.unknown)
            regression = Regression(design, terms.owners, more.labels, more.worths[None])
            solution = regression.solved(ridge)
        constants, coefficients = solution.coefficients[-1, :, 0], solution.coefficients[-1, :, 1:]
        curves, errors = terms.curves(constants - regression.log_sizes[-1], coefficients), None
        if self.drawn:
            errors = rounded(regression.errors(ridge, solution, terms.at_knots()), 3)
        return AdditiveScorer(data.summary.fit, Points(curves, errors, undone))

    def _found(self, data: Training) -> _Found:
        return data.once((Additive, self.random_blanks), partial(self._search, data))

    def _search(self, data: Training) -> _Found:
        plain = _best_ridge(data, np.arange(0), RIDGES)
        if self.random_blanks or not len(blanks := _uneven_blanks(data)):
            return plain
        rival = _best_ridge(data, blanks, RIDGES[max(RIDGES.index(plain.ridge) - 1, 0) :])
        gains = data.folds.by_unit(plain.grade.losses - rival.grade.losses)
        return rival if clearly_positive(gains, *BLANKS_GAIN) else plain


def _best_ridge(data: Training, blanks: Ints, ridges: tuple[float, ...]) -> _Found:
    # Logs and roots are undone, so that the curves are straight in the user's units.
    undone = data.transforms.of_single_columns().steps
    values = data.folds.sample.values if undone else data.given.values
    terms, folds = Terms(values, data.unknown, data.schema.owners, blanks), data.folds.dealt
    weights = np.array([*(fold.kept * data.worths for fold in folds), data.worths])
    regression = Regression(terms.design(values, data.unknown), terms.owners, data.labels, weights)
    tried: list[_Found] = []
    for ridge in ridges:
        solution = regression.solved(ridge, tried[-1].solution if tried else None)
        scores = solution.scores - regression.log_sizes[:, :, None]
        held = in_order(folds, [own[:, f.rows] for own, f in zip(scores, folds, strict=False)])
        (grade,) = graded([held], data.evidence)
        tried.append(_Found(terms, regression, ridge, solution, held, grade))
        if len(tried) > 1 and grade.total > tried[-2].grade.total - LEAST_GAIN:
            break
    return min(tried, key=lambda found: found.grade.total)


def _uneven_blanks(data: Training) -> Ints:
    """A column of each feature with blanks, or none if they fall alike in all classes."""
    firsts = np.flatnonzero(np.diff(data.schema.owners, prepend=-1))
    blank = np.isnan(data.given.values[:, firsts])
    counts = blank.sum(axis=0)
    some = (counts >= LEAST_BLANKS) & (counts <= len(blank) - LEAST_BLANKS)
    if not some.any():
        return firsts[some]
    members = memberships(data.labels, len(data.counts)) * data.worths
    sizes, seen = members.sum(axis=1, keepdims=True) + 1e-9, members @ blank[:, some]
    shares = seen.sum(axis=0) / sizes.sum()
    squares = ((seen - sizes * shares) ** 2 / (sizes * shares * (1 - shares) + 1e-9)).sum(axis=0)
    return firsts[some & (squares.max() > chi2.quantile(BLANKS_LEVEL, len(sizes) - 1))]
