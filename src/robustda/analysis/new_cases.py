"""How typical new rows are of each class, and which classes cannot be ruled out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.analysis.diagnosis.suspects import sound_rows
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import over_slices
from robustda.core.columns.spread import LARGEST
from robustda.core.rank import COLLINEAR, varying_columns
from robustda.core.softmax import one_against_rest
from robustda.core.threads import in_threads, one_blas_thread
from robustda.errors import InputError
from robustda.heldout.record.record import log_distances, strangeness
from robustda.model.model import Model
from robustda.model.scoring import unused_cells

# Doubted cells matter if they move some log odds by this much.
TELLING = 1.5
# With more of the training rows than this, a cell out of range does not make a case a stranger.
COMMON_SLIPS = 0.03


def check_level(level: object) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95. It is {level!r}.")


class Assessor:
    """What is worked out once for a model, before its `cases`. It can be pickled."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def cases(self, values: Floats) -> Cases:
        return Cases(self, np.ascontiguousarray(values, dtype=float))

    @cached_property
    def neutral(self) -> Model:
        """The model under the training shares, so that a user's priors rule no class out."""
        model = self.model
        shares = model.counts / model.counts.sum()
        return replace(model, posteriors=replace(model.posteriors, priors=shares))

    @cached_property
    def hotelling(self) -> tuple[Floats, int] | None:
        """Each class's degrees of freedom, and the needless columns, where the F formula holds."""
        model, settings, moments = self.model, self.model.settings, self.model.moments
        if settings.declared.robust or model.shrinkage or settings.recipe.penalty is not None:
            return None
        freedom = np.full(len(model.classes), moments.freedom)
        if moments.quadratic and model.pooling == 0:
            freedom = moments.class_freedom
        elif model.pooling < 1:
            return None
        varying = varying_columns(moments.pooled.variances, moments.centres)
        if freedom.min() < varying.sum() or not varying.any():
            return None
        if not model.scorer.normal.pooled.ridge.any():
            return freedom, 0
        units = moments.pooled.deviations[varying]
        correlations = moments.pooled.dense()[np.ix_(varying, varying)] / np.outer(units, units)
        rank = np.count_nonzero(np.linalg.eigvalsh(correlations) * COLLINEAR > 1)
        return freedom, model.n_columns - int(rank)


class Cases:
    """One block of encoded rows. Results are (classes, rows).

    Distances count every cell that is not blank, so that a stranger cannot pass as typical by
    being impossible in some columns.
    """

    def __init__(self, assessor: Assessor, values: Floats) -> None:
        self._assessor, self.model, self.given = assessor, assessor.model, values
        self._values = self.model.transforms.forward(values)
        blank, shaping = np.isnan(self._values), self.model.shaping
        blank = blank if len(shaping) == values.shape[1] else blank[:, shaping]
        self.cells: Ints = len(shaping) - row_counts(blank)

    @cached_property
    def distances(self) -> Floats:
        """Squared."""
        densities, values = self.model.scorer, self._values
        with np.errstate(all="ignore"):
            odd = np.flatnonzero(~(np.vecdot(values, values) < LARGEST))
            distances = densities.distances(values)
        if len(odd):
            distances[:, odd] = densities.finite_distances(values[odd], np.isnan(values[odd]))
        return distances

    @cached_property
    def measured_typicality(self) -> Floats:
        """By the held-out rows' distances. A row with no cell is typical of every class."""
        logs = log_distances(self.distances, self.cells, len(self.model.shaping))
        return np.where(self.cells > 0, self.model.record.distances.chances(logs), 1.0)

    @property
    def typicality(self) -> Floats:
        if self._assessor.hotelling is None:
            return self.measured_typicality
        from scipy.special import fdtrc

        freedom, needless = self._assessor.hotelling
        m, n = freedom[:, None], self.model.moments.counts[:, None]
        p = np.maximum(self.cells - needless, 1)
        f = self.distances * n / (n + 1) * (m - p + 1) / (p * m)
        chances = in_threads(lambda k: fdtrc(p, m[k] - p + 1, f[k]), range(len(f)))
        return np.where(self.cells > 0, list(chances), 1.0)

    @cached_property
    def scores(self) -> Floats:
        """Log posteriors under the training shares, up to a constant for each row."""
        return self._assessor.neutral.block_scores(self.given)

    def sets(self, level: float) -> Mask:
        """Empty only for a row that `diagnose` lists. Any other set holds the predicted class."""
        model, given, sets = self.model, self.given, self._conformal(level)
        outside = unused_cells(model.limits, self._values)[0] & ~np.isnan(self._values)
        if len(rows := np.flatnonzero(row_counts(outside))):
            rest = self._assessor.cases(np.where(outside[rows], np.nan, given[rows]))
            sets[:, rows] |= self._either_reading(rows, rest, level)
        called = np.asarray(sets.any(axis=0))
        if not called.all():
            called[~called] = sound_rows(model, given[~called])
        moved = model.posteriors.offsets - self._assessor.neutral.posteriors.offsets
        sets[model.decide(self.scores + moved)[called], called] = True
        return sets

    def _either_reading(self, rows: Ints, rest: Cases, level: float) -> Mask:
        """Cells out of range are slips, or they are real and then as typical as any.

        That is allowed for where the cells matter, or where the training rows often had them.
        """
        as_slips, scores = rest._conformal(level), self.scores[:, rows]
        allowed = np.ptp(scores - rest.scores, axis=0) > TELLING
        allowed |= self.model.record.slips > COMMON_SLIPS
        return allowed & as_slips.any(axis=0) & (as_slips | self._within(scores, np.ones(1), level))

    def _conformal(self, level: float) -> Mask:
        return self._within(self.scores, self.measured_typicality, level) | (self.cells == 0)

    def _within(self, scores: Floats, typicality: Floats, level: float) -> Mask:
        limits = self.model.record.strangeness.limits(1 - level)
        return strangeness(one_against_rest(scores), typicality) <= limits[:, None]


def by_blocks(
    answer: Callable[[Cases], NDArray[Any]], model: Model, values: Floats, blanks: bool = True
) -> NDArray[Any]:
    """An answer for any number of rows, with the rows on the first axis."""
    if not blanks:
        model.refuse_blanks(values)
    (n, p), assessor = values.shape, Assessor(model)
    width = p + 4 * model.scorer.width
    with one_blas_thread(n * p * width):
        parts = over_slices(lambda rows: [answer(assessor.cases(values[rows])).T], n, width)
    return np.concatenate(parts)


def typicality(model: Model, values: Floats, blanks: bool = True) -> Floats:
    """(rows, classes): the chance that a member of the class lies this far out."""
    return by_blocks(lambda cases: cases.typicality, model, values, blanks)


def prediction_sets(model: Model, values: Floats, blanks: bool = True, *, level: float) -> Mask:
    """(rows, classes): whether the class cannot be ruled out."""
    check_level(level)
    return by_blocks(lambda cases: cases.sets(level), model, values, blanks)


def spelt_sets(sets: Mask, classes: NDArray[Any]) -> tuple[list[str | None], Ints]:
    """The different (classes, rows) sets as text, such as "a | b" or None, and each row's."""
    packed = np.ascontiguousarray(np.packbits(sets, axis=0).T)
    keys = packed[:, 0] if packed.shape[1] == 1 else packed.view(f"V{packed.shape[1]}")[:, 0]
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return [" | ".join(map(str, classes[sets[:, i]].tolist())) or None for i in first], codes
