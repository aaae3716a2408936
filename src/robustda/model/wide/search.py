"""Choosing the preprocessing, the columns' weights and the ridge, all on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.classes import memberships
from robustda.core.scatter import squared_norms
from robustda.data.schema import Schema
from robustda.data.spectra import Axis, spectrum_of
from robustda.data.transforms import Transforms
from robustda.heldout.calibration import Calibration, calibrate, promise_keeping
from robustda.model.wide.averaging import averaged, likeness, shares_of, unit_sized
from robustda.model.wide.cleaning import cleaned
from robustda.model.wide.ridge import RidgePath, ridge_path
from robustda.model.wide.views import Preprocessed, offer_views

# Ridges for standardised columns whose weights sum to 1. Spectra need the lowest.
LEVELS = 10.0 ** np.arange(-7, 2.1, 0.5)
# The log loss that each step of preprocessing must save.
STEP_COST = 2.0
# The shares of the columns that the focused candidates keep, and the fewest columns.
FOCUS, FEWEST = (0.1, 0.01), 5
FOLDS = 5
# The rows' worth of evidence that the choices use up. More is safer on the smallest tables.
SPENT_ROWS = 6
# The usual log odds between the best and the worst class at which calibration starts.
FIRST_GAP = 4.0
# The log loss that each narrower focus must save.
FOCUS_COST = 2.0
# If a label is trusted less than this, rows are weighed by their trust and tuned once more.
TRUSTED = 0.8
# Wrong labels must explain this much log loss for each further class before rows are weighed, and
# before the probabilities allow for them. Less takes classes that overlap for wrong labels.
REWEIGHING_COST, DOUBTING_COST = 1.0, 2.0


@dataclass(frozen=True, eq=False)
class View:
    """One preprocessing of the training rows.

    Attributes
    ----------
    values, origin, scales
        The cleaned rows are `values * scales + origin`. A constant column has a scale of 0.
    counted
        Each row's sample weight, or 0 if it is ruined. Losses are summed with these.
    weights
        Each row's weight in the fit.
    """

    transforms: Transforms
    values: Floats
    origin: Floats
    scales: Floats
    labels: Ints
    counted: Floats
    weights: Floats

    @staticmethod
    def of(given: Preprocessed, block: Block, spectrum: Axis | None) -> View:
        values, ruined = cleaned(given.values, block.labels, spectrum)
        weights = np.where(ruined, 0.0, block.weights_or_ones)
        shares = weights / weights.sum()
        origin = shares @ values
        values -= origin
        scales = np.sqrt(np.einsum("i,ij,ij->j", shares, values, values))
        scales[scales <= 1e-12 * np.abs(origin)] = 0.0
        values /= np.where(scales > 0, scales, np.inf)
        return View(given.transforms, values, origin, scales, block.labels, weights, weights)

    @cached_property
    def members(self) -> Floats:
        return memberships(self.labels, self.labels.max() + 1) * self.weights

    @cached_property
    def even(self) -> Floats:
        """The emphasis that weighs all columns alike."""
        varying = self.scales > 0
        return varying / max(varying.sum(), 1)

    @cached_property
    def plain(self) -> RidgePath:
        return self.path(self.even, np.arange(len(self.labels)))

    def path(self, emphasis: Floats, rows: Ints) -> RidgePath:
        used = np.flatnonzero(emphasis) if emphasis.any() else np.arange(1)
        values = self.values.take(used, axis=1)
        values *= np.sqrt(emphasis[used])
        return ridge_path(values, self.members, self.labels, LEVELS, rows)

    def emphases(self, left_out: Ints) -> Floats:
        """(candidates, columns): even weights, then the root of F for the best columns alone."""
        members = self.members.copy()
        members[:, left_out] = 0.0
        counts, sums = members.sum(axis=1) + 1e-300, members @ self.values
        level = sums.sum(axis=0) ** 2 / counts.sum()
        between = np.maximum((sums**2 / counts[:, None]).sum(axis=0) - level, 0)
        total = np.einsum("i,ij,ij->j", members.sum(axis=0), self.values, self.values) - level
        ratios = between / (np.maximum(total - between, 0) + 0.01 * counts.sum())
        ordered, found = np.sort(ratios), [self.even]
        for share in FOCUS:
            kept = min(max(round(share * len(ratios)), FEWEST), len(ratios))
            focused = np.sqrt(ratios) * (ratios >= ordered[-kept])
            found.append(focused / focused.sum() if focused.any() else self.even)
        return np.array(found)

    @cached_property
    def folds(self) -> list[tuple[Ints, Floats]]:
        """Each fold's rows, and the emphases in which they had no say."""
        # Dealt by size, the folds do not depend on the order of the rows or columns.
        order = np.lexsort((squared_norms(self.values).astype(np.float32), self.labels))
        return [(order[k::FOLDS], self.emphases(order[k::FOLDS])) for k in range(FOLDS)]

    def path_by_folds(self, mix: Floats) -> RidgePath:
        """Under that mix of the emphases."""
        scores, shifts = np.empty_like(self.plain.scores), []
        for rows, emphases in self.folds:
            scores[:, :, rows], shift = self.path(mix @ emphases, rows)
            shifts.append(shift)
        return RidgePath(scores, np.mean(shifts, axis=0))

    def calibrated(self, scores: Floats, wrong_labels: bool) -> Calibration:
        # The scores' scale follows the ridge, and where the fit starts decides whom it doubts.
        scale = FIRST_GAP / (float(np.median(np.ptp(scores, axis=0))) or 1.0)
        given = scale * scores, self.labels, self.counted, self.log_shares
        found = calibrate(*given, wrong_labels=wrong_labels)
        return found._replace(sharpness=found.sharpness * scale)

    @property
    def log_shares(self) -> Floats:
        return np.log(np.bincount(self.labels, self.counted) / self.counted.sum())


class Tuned(NamedTuple):
    """The rule's scatter is W + diag(level / emphasis), on the view's standardised columns.

    The emphasis is that `mix` of the view's. The scores and shifts are `RidgePath`'s at that level.
    """

    view: View
    mix: Floats
    emphasis: Floats
    level: float
    scores: Floats
    shifts: Floats


def search(schema: Schema, block: Block, fixed: Transforms | None) -> tuple[Tuned, Calibration]:
    """The tuned rule, and the map from its scores to probabilities."""
    spectrum = spectrum_of(schema, block.values)
    if fixed is None:
        view = _best_view(schema, block, spectrum)
    else:
        view = View.of(Preprocessed(fixed, fixed.forward(block.values)), block, spectrum)
    # With rows to spare, the ridge finds the telling part of a spectrum by itself.
    focus = spectrum is None or len(block) < block.values.shape[1]
    choice = _tuned(view, focus)
    trusting, doubting = (view.calibrated(choice.scores, doubt) for doubt in (False, True))
    joint = doubting.joint(choice.scores, view.log_shares, view.labels)
    trust = np.maximum(joint[view.labels, np.arange(len(block))], 1e-3)
    gain, g = float((trusting.losses - doubting.losses) @ view.counted), len(view.members)
    if trust[view.counted > 0].min() > TRUSTED or gain < REWEIGHING_COST * (g - 3):
        return choice, _cautious(choice, trusting, False)
    choice = _tuned(replace(view, weights=view.counted * trust), focus)
    doubts = gain > DOUBTING_COST * (g - 1)
    return choice, _cautious(choice, view.calibrated(choice.scores, doubts), doubts)


def _cautious(choice: Tuned, found: Calibration, wrong_labels: bool) -> Calibration:
    """With all log odds scaled down, since the rows that calibrate the rule also chose it."""
    view = choice.view
    scale, offsets = 1 / (1 + SPENT_ROWS / view.counted.sum()), found.shifts + view.log_shares
    if not wrong_labels:
        scores = found.sharpness * choice.scores + offsets[:, None]
        scale = min(scale, promise_keeping(scores, view.labels, view.counted))
    return found._replace(
        sharpness=scale * found.sharpness, shifts=scale * offsets - view.log_shares
    )


def _best_view(schema: Schema, block: Block, spectrum: Axis | None) -> View:
    best: list[View] = []

    def leads(given: Preprocessed) -> bool:
        view = View.of(given, block, spectrum)
        # Two views are judged on the same rows: all that either finds sound.
        counted = np.max([each.counted for each in (*best, view)], axis=0)
        if best and _loss(best[0], counted) <= _loss(view, counted):
            return False
        best[:] = [view]
        return True

    offer_views(schema, block, spectrum, leads)
    return best[0]


def _loss(view: View, counted: Floats) -> float:
    steps = len(view.transforms.steps)
    return averaged(view.plain.scores, view.labels, counted).loss + STEP_COST * steps


def _tuned(view: View, focus: bool) -> Tuned:
    """The one rule that comes closest to an average of the good ones."""
    paths, emphasis = [view.plain], view.even
    if focus:
        paths += map(view.path_by_folds, np.eye(1 + len(FOCUS))[1:])
    averages = [averaged(path.scores, view.labels, view.counted) for path in paths]
    mix, path = (
        shares_of(np.array([average.loss + FOCUS_COST * k for k, average in enumerate(averages)])),
        view.plain,
    )
    if focus:
        emphasis, path = mix @ view.emphases(np.arange(0)), view.path_by_folds(mix)
    target = np.tensordot(mix, [average.scores for average in averages], 1)
    best = likeness(unit_sized(path.scores, view.counted), target, view.counted).argmax()
    return Tuned(view, mix, emphasis, float(LEVELS[best]), path.scores[best], path.shifts[best])
