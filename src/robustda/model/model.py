"""A fitted model: what was estimated, and the rule that follows from it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, not_finite, row_counts
from robustda.core.distance_tail import Calibration
from robustda.core.estimate import Estimate
from robustda.core.limits import Limits
from robustda.core.rows import over_slices, take_rows
from robustda.core.rule import Canonical, Rule, canonical, log_posteriors, make_rule, posteriors
from robustda.core.spread import LARGEST
from robustda.core.threads import one_blas_thread
from robustda.errors import warn
from robustda.methods import Method
from robustda.model.recipe import Recipe
from robustda.model.schema import Schema

# Up to this many rows are scored in one go.
FEW_ROWS = 4096


class ImpossibleCellsWarning(UserWarning):
    """Cells that no class could have produced were left out."""


class _Measure(NamedTuple):
    """Maps rows to (outputs, rows): complete rows, and rows with the marked cells left out."""

    whole: Callable[[Floats], Floats]
    partly: Callable[[Floats, Mask], Floats]


_Finish = Callable[[Floats], NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Settings:
    """How a model was made: the recipe as given, and the shrinkage and pooling that it led to."""

    recipe: Recipe
    method: str
    options: dict[str, Any]
    shrinkage: float
    pooling: float

    @staticmethod
    def of(recipe: Recipe, method: Method, shrinkage: float, pooling: float) -> Settings:
        entries: tuple[Field[Any], ...] = fields(method) if is_dataclass(method) else ()
        options = {entry.name: getattr(method, entry.name) for entry in entries}
        return Settings(recipe, method.name, options, shrinkage, pooling)


@dataclass(frozen=True, eq=False)
class Model:
    """Data plus the rule. Its methods take encoded rows, in which NaN is a blank.

    With `blanks=False` they refuse blank and infinite cells.

    Attributes
    ----------
    counts
        The rows of each class, by sample weight, before any were set aside.
    limits
        The range of possible cells, for a model that leaves impossible ones out.
    source
        Notes on the training file that help to read new ones. They are saved with the model.
    """

    schema: Schema
    classes: NDArray[Any]
    counts: Floats
    settings: Settings
    estimate: Estimate
    priors: Floats
    costs: Floats | None
    limits: Limits | None
    calibration: Calibration
    source: dict[str, Any] = field(default_factory=dict)
    rule: Rule = field(init=False, repr=False)

    def __post_init__(self) -> None:
        with one_blas_thread(self.estimate.centres.shape[1] ** 3):
            object.__setattr__(self, "rule", make_rule(self.estimate, self.priors))

    @cached_property
    def canonical(self) -> Canonical:
        with one_blas_thread(self.estimate.centres.shape[1] ** 3):
            return canonical(self.estimate)

    def predict(self, values: Floats, blanks: bool = True) -> Ints:
        """The position in `classes` of the class with the least expected cost."""
        return self._apply(self._scorer, self.decide, values, blanks)

    def predict_labels(self, values: Floats, blanks: bool = True) -> NDArray[Any]:
        return self.classes[self._apply(self._scorer, self.decide, values, blanks)]

    def probabilities(self, values: Floats, blanks: bool = True) -> Floats:
        return self._apply(self._scorer, posteriors, values, blanks)

    def log_probabilities(self, values: Floats, blanks: bool = True) -> Floats:
        return self._apply(self._scorer, log_posteriors, values, blanks)

    def log_odds(self, values: Floats, blanks: bool = True) -> Floats:
        """Log posteriors up to a constant per row or, for two classes, their difference."""
        return self._apply(self._scorer, _log_odds, values, blanks)

    def transform(self, values: Floats, blanks: bool = True) -> Floats:
        """(rows, axes): canonical scores, with blanks at their expected values."""
        return self._apply(self._projector, np.asarray, values, blanks)

    def block_scores(self, values: Floats) -> Floats:
        """(classes, rows): the rule's scores for one block of doubles, with no warning."""
        return self._block(self._scorer, values, True)[0]

    def decide(self, scores: Floats) -> Ints:
        """The cheapest class for each column of (classes, rows) scores; the first on a tie."""
        if self.costs is None:
            return scores.argmax(axis=0)
        return (self.costs.T @ posteriors(scores)).argmin(axis=0)

    def left_out(self, values: Floats) -> tuple[Mask, int]:
        """The cells that the rule does not use, and how many of them are impossible, not blank."""
        blank = np.isnan(values)
        if self.limits is None:
            return blank, 0
        impossible = self.limits.outside(values)
        return blank | impossible, int(np.count_nonzero(impossible))

    def _odd_cells(self, values: Floats) -> Ints | None:
        """How many cells of each row are blank, impossible or near overflowing; None if none is."""
        if self.limits is not None:
            ordinary = self.limits.inside(values)
        elif np.vdot(values, values) < LARGEST:
            return None
        else:
            ordinary = np.abs(values) < LARGEST**0.5
        if np.count_nonzero(ordinary) == values.size:
            return None
        return values.shape[1] - row_counts(ordinary)

    @cached_property
    def _scorer(self) -> _Measure:
        return _Measure(self.rule.scores, self.rule.partial_scores)

    @cached_property
    def _projector(self) -> _Measure:
        return _Measure(self._projected, self._partly_projected)

    def _projected(self, values: Floats) -> Floats:
        return self.canonical.scalings.T @ (values - self.canonical.origin).T

    def _partly_projected(self, values: Floats, blank: Mask) -> Floats:
        residuals = self.rule.residuals(values, blank) + (self.rule.origin - self.canonical.origin)
        filled = complete(self.estimate.pooled, residuals, blank).residuals
        return self.canonical.scalings.T @ filled.T

    def _carefully(self, measure: _Measure, values: Floats, blanks: bool) -> tuple[Floats, int]:
        """Measure odd rows, and count their impossible cells."""
        if not blanks and not np.isfinite(values).all():
            raise self.schema.blank_error(not_finite(values), self.settings.method)
        blank, impossible = self.left_out(values)
        return measure.partly(values, blank), impossible

    def _block(self, measure: _Measure, values: Floats, blanks: bool) -> tuple[Floats, int]:
        counts = self._odd_cells(values)
        if counts is None:
            return measure.whole(values), 0
        odd = np.flatnonzero(counts)
        if len(odd) == len(values):
            return self._carefully(measure, values, blanks)
        with np.errstate(all="ignore"):
            measured = measure.whole(values)
        measured[:, odd], impossible = self._carefully(measure, values.take(odd, axis=0), blanks)
        return measured, impossible

    def _many(
        self, measure: _Measure, finish: _Finish, values: Floats, blanks: bool
    ) -> tuple[NDArray[Any], int]:
        """All rows as if they were ordinary, then the odd ones again, gathered into full blocks."""
        first = finish(measure.whole(self.rule.origin[None])).T
        result = np.empty((len(values), *first.shape[1:]), first.dtype)

        width = values.shape[1] + len(self.classes)

        def quickly(rows: slice) -> list[Ints]:
            block = np.ascontiguousarray(values[rows], dtype=float)
            counts, result[rows] = self._odd_cells(block), finish(measure.whole(block)).T
            if counts is None:
                return []
            odd = np.flatnonzero(counts > 0)
            return [np.array([odd + rows.start, counts[odd]])]

        def again(part: slice) -> int:
            block = np.ascontiguousarray(take_rows(values, odd[part]), dtype=float)
            measured, impossible = self._carefully(measure, block, blanks)
            result[odd[part]] = finish(measured).T
            return impossible

        with np.errstate(all="ignore"):
            found = over_slices(quickly, len(values), width)
        if not found:
            return result, 0
        # Odd rows need twice the room. Those with as many odd cells are solved together,
        # so blocks of like rows take the fewest calls.
        odd, counts = np.concatenate(found, axis=1)
        odd = odd[np.argsort(np.minimum(counts, 255).astype(np.uint8), kind="stable")]
        return result, over_slices(again, len(odd), 2 * width)

    def _apply(self, measure: _Measure, finish: _Finish, values: Floats, blanks: bool) -> Any:
        """`finish` of the measured rows, with the rows turned back to the first axis."""
        with one_blas_thread(values.size * values.shape[1]):
            if len(values) > FEW_ROWS:
                result, impossible = self._many(measure, finish, values, blanks)
            else:
                block = np.ascontiguousarray(values, dtype=float)
                measured, impossible = self._block(measure, block, blanks)
                result = finish(measured).T
        if impossible:
            warn(
                f"{impossible:,} {'cell' if impossible == 1 else 'cells'} that no class could have "
                "produced counted as blank. diagnose() names the rows and columns.",
                ImpossibleCellsWarning,
                stacklevel=5,
            )
        return result


def _log_odds(scores: Floats) -> Floats:
    return scores[1] - scores[0] if len(scores) == 2 else scores
