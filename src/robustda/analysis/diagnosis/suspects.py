"""Which rows to check, and why: every row is screened, and the odd ones are then examined."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from robustda.analysis.diagnosis import slips
from robustda.analysis.diagnosis.bad_cells import GLARING, MISFIT, Examiner, Explanation, surprises
from robustda.analysis.diagnosis.verdicts import BAD_CELL, OK, OUTLIER, WRONG_LABEL, Diagnosis
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.distances import class_distances
from robustda.core.rows import over_slices
from robustda.core.softmax import softmax
from robustda.core.threads import one_blas_thread
from robustda.model.model import Model

# A label is doubted if the row is in this outer share of its class, and far likelier in another:
# by the first of these odds at which overlap alone would cast doubt on few enough of its class.
DOUBTFUL = 0.25
LOG_ODDS = np.log([20, 30, 50, 100, 200, 500, 2000])
FALSE_DOUBTS = 0.006
# Among many columns such odds arise by chance, so the other class's p-value must be higher too.
BETTER_FIT = 2.5
# One bad cell, which could be any column and any size, is the better story than a wrong label
# only if it brings the row this much nearer, in squared distance.
CELL_PENALTY = 12.0
# Cells further than this many deviations are moved in, so that their squares stay finite.
FARTHEST = 1e100


class _Screened(NamedTuple):
    predicted: Ints
    probabilities: Floats
    distance: Floats
    p_value: Floats
    severity: Floats
    suggested: Ints
    rival: Floats  # the squared distance from the suggested class
    odd: Mask
    left_out: Ints


Record = TypeVar("Record", _Screened, Explanation)


def _joined(parts: Sequence[Record]) -> Record:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def diagnose(model: Model, values: Floats, labels: Ints | None = None) -> Diagnosis:
    """Judge encoded rows. Labels are positions in the model's classes, with -1 for none."""
    n, p = values.shape
    given = np.full(n, -1) if labels is None else labels
    with one_blas_thread(n * p * p):
        judge = _Judge(model)
        seen = _joined(
            over_slices(lambda at: [judge.screen(values[at], given[at])], n, p + len(model.classes))
        )
        odd = np.flatnonzero(seen.odd)
        found = _joined(
            over_slices(lambda at: [judge.examine(values[odd[at]], given[odd[at]])], len(odd), p)
        )
    chosen = found.explained & (found.rest + CELL_PENALTY < seen.rival[odd])
    rows, found = odd[chosen], found.take(chosen)
    verdict = np.select([seen.suggested >= 0, seen.p_value < MISFIT], [WRONG_LABEL, OUTLIER], OK)
    verdict[rows], seen.suggested[rows] = BAD_CELL, -1

    mended = model.transforms.forward(np.asarray(values[rows], dtype=float)).copy()
    cell = np.arange(len(rows)), found.column
    mended[cell] = found.expected
    expected = model.transforms.inverse(mended, np.asarray(values[rows], dtype=float))[cell]

    def spread_out(part: Ints | Floats, elsewhere: float) -> np.ndarray:
        whole = np.full(n, elsewhere)
        whole[rows] = part
        return whole

    places, columns = np.nonzero(found.cells)
    return Diagnosis(
        model=model,
        labels=given,
        predicted=seen.predicted,
        probabilities=seen.probabilities,
        distance=seen.distance,
        p_value=seen.p_value,
        verdict=verdict.astype(np.int8),
        column=spread_out(found.column, -1),
        value=spread_out(values[rows, found.column], np.nan),
        expected=spread_out(expected, np.nan),
        slip=spread_out(found.slip, slips.NONE),
        other_column=spread_out(found.other_column, -1),
        suggested=seen.suggested,
        severity=seen.severity,
        cells=rows[places] * p + columns,
        left_out=int(seen.left_out.sum()),
    )


class _Judge:
    def __init__(self, model: Model) -> None:
        self.model, self.tail = model, model.tail
        self.estimate = model.densities.normal.with_slack(model.tail.slack)
        numeric = np.array([feature.levels is None for feature in model.schema.features])
        self.examiners = [
            Examiner(scatter, self.tail, numeric[model.schema.owners])
            for scatter in self.estimate.scatters
        ]
        reach = FARTHEST * self.estimate.pooled.deviations
        self.bounds = model.densities.origin - reach, model.densities.origin + reach

    def _cells(self, given: Floats) -> tuple[Floats, Mask, Mask]:
        """The values within bounds, the blank cells, and the impossible ones."""
        blank = np.isnan(given)
        limits = self.model.limits
        impossible = np.zeros_like(blank) if limits is None else limits.outside(given)
        values = given if np.vdot(given, given) < FARTHEST else np.clip(given, *self.bounds)
        return values, blank, impossible

    def _by_scatter(self, classes: Ints) -> list[tuple[Examiner, Ints]]:
        if not self.estimate.quadratic:
            return [(self.examiners[0], np.arange(len(classes)))]
        groups = np.unique(classes).tolist() or [0]
        return [(self.examiners[k], np.flatnonzero(classes == k)) for k in groups]

    def screen(self, given: Floats, labels: Ints) -> _Screened:
        given, index = np.ascontiguousarray(given, dtype=float), np.arange(len(given))
        values, blank, impossible = self._cells(self.model.transforms.forward(given))
        scores, p = self.model.block_scores(given), given.shape[1]
        present = p - blank.sum(axis=1) if blank.any() else None
        distances = class_distances(self.estimate, values, blank)
        nearest = distances.min(axis=0)
        own = np.where(labels >= 0, labels, distances.argmin(axis=0))
        severity = distances[own, index]
        p_value = own_p = self.tail.p_values(nearest, present)
        if (severity != nearest).any():
            own_p = self.tail.p_values(severity, present)
        suggested = self._better_labels(scores, distances, labels, own_p, present)

        odd = own_p < MISFIT
        odd[np.flatnonzero(impossible) // p] = True
        # No cell's surprise exceeds its row's distance, so only these can hold a glaring one.
        far = np.flatnonzero(~odd & (severity > GLARING**2))
        for examiner, rows in self._by_scatter(own[far]) if len(far) else ():
            at = far[rows]
            residuals = values[at] - self.estimate.centres[own[at]]
            odd[at] = surprises(examiner.scatter, residuals, blank[at])[1].max(axis=1) > GLARING
        return _Screened(
            self.model.decide(scores),
            softmax(scores).T,
            np.sqrt(nearest),
            p_value,
            severity,
            suggested,
            np.where(suggested >= 0, distances[suggested, index], np.inf),
            odd,
            np.array([np.count_nonzero(impossible)]),
        )

    def _better_labels(
        self, scores: Floats, distances: Floats, labels: Ints, own_p: Floats, present: Ints | None
    ) -> Ints:
        """The class that each row fits in place of its own, or -1."""
        suggested = np.full(len(labels), -1)
        rows = np.flatnonzero((labels >= 0) & (own_p < DOUBTFUL))
        if not len(rows):
            return suggested
        scores, index = scores[:, rows], np.arange(len(rows))
        best = scores.argmax(axis=0)
        # The odds leave out the priors, or every row of a rare class would be doubted.
        with np.errstate(invalid="ignore"):
            posteriors = self.model.posteriors
            likelihoods = (scores - posteriors.offsets) / posteriors.sharpness
        odds = likelihoods[best, index] - likelihoods[labels[rows], index]
        cells = None if present is None else present[rows]
        other_p = self.tail.p_values(distances[best, rows], cells)
        fits = other_p >= np.maximum(BETTER_FIT * own_p[rows], MISFIT)
        suggested[rows] = np.where(fits & (odds > self._telling_odds[labels[rows]]), best, -1)
        return suggested

    @cached_property
    def _telling_odds(self) -> Floats:
        """For each class, the log odds against it that its own rows seldom reach."""
        from scipy.special import ndtr

        gaps = np.sqrt(class_distances(self.estimate, self.estimate.centres)) + 1e-9
        # Between normal classes a gap apart, the log odds are normal with that deviation.
        false = np.array([ndtr(-gaps / 2 - odds / gaps).sum(axis=0) for odds in LOG_ODDS[:-1]])
        return LOG_ODDS[(false > FALSE_DOUBTS).sum(axis=0)]

    def examine(self, given: Floats, labels: Ints) -> Explanation:
        values, blank, impossible = self._cells(
            self.model.transforms.forward(np.asarray(given, dtype=float))
        )
        classes, unlabelled = labels.copy(), labels < 0
        if unlabelled.any():
            evidence = values[unlabelled], blank[unlabelled], impossible[unlabelled]
            classes[unlabelled] = self._likeliest_classes(*evidence)
        groups = self._by_scatter(classes)
        found = _joined([
            examiner.explain(values[rows], self.estimate.centres[classes[rows]], impossible[rows])
            for examiner, rows in groups
        ])  # fmt: skip
        order = np.argsort(np.concatenate([rows for _, rows in groups]))
        return found.take(order)

    def _likeliest_classes(self, values: Floats, blank: Mask, impossible: Mask) -> Ints:
        """The nearest class without the impossible cells or, if there is none, the worst cell."""
        rests, none = [], ~impossible.any(axis=1)
        for k, centre in enumerate(self.estimate.centres):
            scatter = self.estimate.scatter_of(k)
            filled, sizes = surprises(scatter, values - centre, blank | impossible)
            # Leaving a cell out takes the square of its surprise off the distance.
            rests.append(scatter.distances(filled) - none * sizes.max(axis=1) ** 2)
        return np.argmin(rests, axis=0)
