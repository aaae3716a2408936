"""Which rows to check, and why: every row is screened, and the odd ones are then examined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from robustda.analysis.diagnosis import slips
from robustda.analysis.diagnosis.bad_cells import GROSS, Explanation, Odd, explain
from robustda.analysis.diagnosis.subgroups import described
from robustda.analysis.diagnosis.training_rows import TrainingRows, training_rows
from robustda.analysis.diagnosis.verdicts import (
    BAD_CELL,
    NO_DATA,
    OK,
    OUTLIER,
    WRONG_LABEL,
    Diagnosis,
)
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import over_slices
from robustda.core.threads import one_blas_thread
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.valid_ranges import ValidRanges
from robustda.model.checks.judge import MISFIT, Judge
from robustda.model.model import Model


class _FirstLook(NamedTuple):
    predicted: Ints
    probability: Floats
    probabilities: Floats
    nearest: Floats  # the squared distance, held out
    own: Floats
    stretch: Floats
    p_value: Floats
    label_probability: Floats
    suggested: Ints
    subgroup: Ints
    odd: Mask
    empty: Mask
    coded: Ints
    ignored: Ints
    tallies: Ints  # one row: the coded cells of each column, then the impossible cells


Record = TypeVar("Record", _FirstLook, Explanation)


def _joined(parts: Sequence[Record]) -> Record:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def sound_rows(model: Model, values: Floats) -> Mask:
    """The rows that are "ok" without their labels."""
    return diagnose(model, values).verdict == OK


def diagnose(
    model: Model,
    values: Floats,
    labels: Ints | None = None,
    every_class: bool = False,
) -> Diagnosis:
    """Judge encoded rows. Labels are positions in the model's classes, with -1 for none."""
    (n, p), judge = values.shape, Judge.of(model)
    given = np.full(n, -1) if labels is None else labels
    known = None if labels is None else training_rows(judge, values, labels)
    screen, groups = _Screener(judge, known, every_class), described(judge.checks.subgroups)
    with one_blas_thread(n * p * p), np.errstate(over="ignore", invalid="ignore"):
        seen = _joined(
            over_slices(
                lambda at: [screen(values[at], given[at])],
                n,
                p + len(model.classes),
                "Checking rows",
            )
        )
        doubted, misfit = seen.label_probability < judge.checks.doubt, seen.p_value < MISFIT
        rows = np.flatnonzero(seen.odd & (seen.subgroup < 0))

        def examined(part: slice) -> list[Explanation]:
            at = rows[part]
            cells = screen.without_codes(values[at])
            return [
                explain(judge, Odd(cells, given[at], doubted[at], misfit[at], seen.stretch[at]))
            ]

        found = _joined(over_slices(examined, len(rows), 4 * p))
        rows, found = rows[found.explained], found.take(found.explained)
        # A bad cell says nothing of its row's label.
        labelled = given[rows] >= 0
        rest = np.where(found.cells[labelled], np.nan, values[rows[labelled]])
        scores = judge.scores(judge.model.transforms.forward(np.asarray(rest, dtype=float)))
        chances = judge.label_probabilities(scores, given[rows[labelled]])[0]
        seen.label_probability[rows[labelled]] = chances

    verdict = np.zeros(n, dtype=np.int8)
    verdict[doubted] = WRONG_LABEL
    verdict[misfit] = np.where(seen.subgroup[misfit] < 0, OUTLIER, OK)
    verdict[rows], verdict[seen.empty] = BAD_CELL, NO_DATA
    places, columns = np.nonzero(found.cells)

    def spread_out(part: Ints | Floats, elsewhere: float) -> np.ndarray:
        whole = np.full(n, elsewhere)
        whole[rows] = part
        return whole

    tallies = seen.tallies.sum(axis=0)
    diagnosis = Diagnosis(
        model=model,
        labels=given,
        predicted=seen.predicted,
        probability=seen.probability,
        probabilities=seen.probabilities,
        distance=np.sqrt(seen.nearest),
        p_value=seen.p_value,
        from_own=np.sqrt(seen.own),
        verdict=verdict,
        column=spread_out(found.column, -1),
        value=spread_out(values[rows, found.column], np.nan),
        expected=spread_out(found.expected, np.nan),
        deviation=spread_out(found.deviation, np.nan),
        slip=spread_out(found.slip, slips.NONE),
        other_column=spread_out(found.other_column, -1),
        excess=spread_out(found.excess, 0.0),
        suggested=np.where(verdict == WRONG_LABEL, seen.suggested, -1),
        label_probability=seen.label_probability,
        subgroup=seen.subgroup,
        subgroups=groups,
        cells=rows[places] * p + columns,
        coded=seen.coded,
        coded_cells=tallies[:-1],
        ignored=seen.ignored,
        left_out=int(tallies[-1]),
    )
    return _with_invalid_cells(_with_units(diagnosis, values), values)


def _with_invalid_cells(diagnosis: Diagnosis, values: Floats) -> Diagnosis:
    """A cell outside a declared range is bad, although the rule took it for a blank."""
    model = diagnosis.model
    if (ranges := model.transforms.find(ValidRanges)) is None:
        return diagnosis
    codes = model.transforms.find(MissingCodes)
    outside = ranges.outside(values if codes is None else codes.forward(values))
    rows = np.flatnonzero(outside.any(axis=1))
    columns, labels = outside[rows].argmax(axis=1), diagnosis.labels[rows]
    centres = model.transforms.inverse(model.moments.centres)
    expected = centres[np.where(labels < 0, diagnosis.predicted[rows], labels), columns]
    diagnosis.verdict[rows], diagnosis.slip[rows] = BAD_CELL, slips.INVALID
    diagnosis.column[rows], diagnosis.value[rows] = columns, values[rows, columns]
    diagnosis.expected[rows], diagnosis.deviation[rows] = expected, np.abs(expected) / 10
    diagnosis.suggested[rows], diagnosis.subgroup[rows], diagnosis.excess[rows] = -1, -1, np.inf
    return replace(diagnosis, cells=np.union1d(diagnosis.cells, np.flatnonzero(outside)))


def _with_units(diagnosis: Diagnosis, values: Floats) -> Diagnosis:
    """The cells of a subgroup that is in another unit are bad, although the fit may allow them."""
    cells, p = [diagnosis.cells], values.shape[1]
    for number, group in enumerate(diagnosis.subgroups):
        if group.factor is None:
            continue
        rows, column = np.flatnonzero(diagnosis.subgroup == number), group.columns[0]
        diagnosis.verdict[rows], diagnosis.suggested[rows] = BAD_CELL, -1
        diagnosis.column[rows], diagnosis.value[rows] = column, values[rows, column]
        diagnosis.expected[rows] = values[rows, column] / group.factor
        diagnosis.deviation[rows], diagnosis.excess[rows] = diagnosis.expected[rows] / 10, GROSS
        cells.append((rows[:, None] * p + group.columns).ravel())
    return replace(diagnosis, cells=np.sort(np.concatenate(cells)))


class _Screener:
    """The rule's answer and the judge's first look, for one block of rows."""

    def __init__(self, judge: Judge, known: TrainingRows | None, every_class: bool) -> None:
        self.model = model = judge.model
        self.judge, self.known, self.every_class = judge, known, every_class
        self.rule = replace(model, transforms=Transforms())
        self.codes = model.transforms.of_codes()

    def without_codes(self, given: Floats) -> Floats:
        given = self.codes.forward(np.ascontiguousarray(given, dtype=float))
        return self.judge.checks.piles.forward(given)

    def __call__(self, raw: Floats, labels: Ints) -> _FirstLook:
        model, judge, (n, p) = self.model, self.judge, raw.shape
        raw = np.ascontiguousarray(raw, dtype=float)
        measured = self.codes.forward(raw)
        later = Transforms(model.transforms.steps[len(self.codes.steps) :])
        whole, given = later.forward(measured), judge.checks.piles.forward(measured)
        values = whole if given is measured else later.forward(given)
        scores, blank = self.rule.block_scores(whole), np.isnan(values)
        distances = judge.distances(values, blank)
        nearest, labelled = distances.min(axis=0), labels >= 0
        classes = labels if labelled.all() else np.where(labelled, labels, distances.argmin(axis=0))
        right, suggested, stretch = np.full(n, np.nan), np.full(n, -1), np.ones(n)
        if labelled.any():
            judged = self._judged(whole, scores)
            if self.known is not None:
                rows, places = self.known.find(measured, labels)
                judged[:, rows] = self.known.scores[:, places]
                stretch[rows] = self.known.stretches[places]
                nearest *= stretch
            right, suggested = judge.label_probabilities(judged, classes)
            right[~labelled] = np.nan
        p_value = judge.p_values(nearest, blank)
        alike = judge.cells.transforms.steps == model.transforms.steps
        odd, cells = p_value < MISFIT, judge.cells.scaled(given, values if alike else None)
        gaps = blank if cells is values else np.isnan(cells)
        odd[judge.cells.odd_rows(given, cells, classes, gaps)] = True

        empty, tallies = np.zeros(n, dtype=bool), np.zeros((1, p + 1), dtype=np.intp)
        coded, ignored = np.full((2, n), -1, dtype=np.int32)
        if gaps.any():
            empty = row_counts(np.isnan(measured)) == p
        if measured is not raw and (codes := self.codes.find(MissingCodes)):
            known = measured if len(self.codes.steps) == 1 else codes.forward(raw)
            rows, columns = np.divmod(np.flatnonzero(np.isnan(known) & (raw == raw)), p)
            coded[rows[::-1]], tallies[0, :p] = columns[::-1], np.bincount(columns, minlength=p)
        if model.limits is not None:
            rows, columns = np.divmod(np.flatnonzero(model.limits.outside(whole)), p)
            ignored[rows[::-1]], tallies[0, p] = columns[::-1], len(rows)
        subgroups = judge.checks.subgroups
        subgroup = np.full(n, -1) if subgroups is None else subgroups.of(given)
        predicted, chances = model.decide(scores), model.chances(scores).T
        kept = chances if self.every_class else np.empty((n, 0))
        return _FirstLook(
            predicted,
            chances[np.arange(n), predicted],
            kept,
            nearest,
            distances[classes, np.arange(n)] * stretch,
            stretch,
            p_value,
            right,
            suggested,
            subgroup,
            odd & ~empty,
            empty,
            coded,
            ignored,
            tallies,
        )

    def _judged(self, values: Floats, scores: Floats) -> Floats:
        """The scores of the true classes, from the rule's own unless it rules a class out."""
        own = self.model.posteriors
        if not own.priors.all():
            return self.judge.scores(values)
        return self.judge.checks.posteriors.scores((scores - own.offsets) * own.temperature)
