"""The path of every robust fit: clean, try the candidates on held-out rows, choose, calibrate."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from robustda.candidates.base import Candidate, Scorer, Tuned
from robustda.candidates.source import Source
from robustda.candidates.training import Training
from robustda.cleaning.screen import Reading
from robustda.core.arrays import Floats, Ints
from robustda.core.columns.spread import FEW_TIES
from robustda.core.softmax import softmax
from robustda.heldout.calibration import (
    Calibration,
    Evidence,
    calibrate,
    even_transition,
    label_chances,
)
from robustda.heldout.grading import clearly_positive, graded
from robustda.heldout.labels import LabelNoise, label_noise
from robustda.heldout.posteriors import Posteriors, calibrated
from robustda.model.choice import HeldOutResult

# The lead that a richer kind of rule needs, in standard errors and in log likelihood. Less wins a
# little accuracy, and gives up the rule that can be written down more often.
ERRORS, MARGIN = 1.0, 1.5
# The search ends if the plainest rule misses at most this many held-out rows, and this share.
FEW_MISSES = (6, 0.025)
# The log likelihood that each step of transforms must gain. It is credited with the second number
# for each odd row that it makes ordinary, so that a few rows cannot overrule a plain skew.
STEP_COST, ODD_ROW = 1.5, 0.5
# Another reading of the dirt is not tried if it moves less than this share of the rows' weight.
DISPUTED = 0.01
# The rows from which a wide table's neighbours can speak of wrong labels.
NEIGHBOURLY_ROWS = 120
# In a comparison, at least this share of the labels is taken to be wrong, so one row cannot decide.
DOUBTED = 0.003
# The rate of wrong labels where the user says that there are none. It keeps the logs finite.
CERTAIN = 1e-50


class Outcome(NamedTuple):
    """A candidate as it would ship, and how it does on held-out rows.

    Attributes
    ----------
    untuned
        The candidate as it was handed in.
    sound, noise
        The calibration if all labels are right, and the wrong labels if any are suspected.
    weighed_by
        The wrong labels by which the rows were weighed, if they were.
    """

    untuned: Candidate
    tuned: Tuned
    data: Training
    sound: Calibration
    noise: LabelNoise | None
    weighed_by: LabelNoise | None = None

    def posteriors(self, far_larger: bool = False) -> Posteriors:
        shares = self.data.counts / self.data.counts.sum()
        data, spent = self.data, self.untuned.spent_rows
        found = self.tuned.log_densities, data.evidence, data.every_row, self.sound, self.noise
        picks = spent or not self.untuned.scorer.is_normal
        searched = len(data.screen.columns) if picks and data.screen.diagonal else 0
        return calibrated(*found, shares, spent, searched, far_larger)

    def losses(self) -> Floats:
        """Each held-out row's log loss for its label, under the probabilities that would ship."""
        evidence, counts = self.data.evidence, self.data.counts
        # Without any cap, which would hide that a rule has the wrong shape.
        scores = self.posteriors().scores(self.tuned.log_densities.copy())
        scores += (evidence.log_shares - np.log(counts))[:, None]
        transition = even_transition(DOUBTED, np.exp(evidence.log_shares))
        if self.noise is not None and self.noise.evident:
            transition = self.noise.fit.transition
        return -np.log((softmax(scores) * label_chances(transition, evidence.labels)).sum(axis=0))

    def leaves_little(self) -> bool:
        """Whether it makes too few mistakes for any other rule to be clearly ahead."""
        missed, rows = 1 - self.result().hit_ratio / 100, self.data.evidence.weights.sum()
        return missed < self.untuned.good_enough or missed * rows <= min(
            FEW_MISSES[0], FEW_MISSES[1] * rows
        )

    def result(self) -> HeldOutResult:
        return HeldOutResult.of(self.tuned.log_densities, self.data.evidence)


def best_outcome(source: Source, candidates: list[Candidate]) -> tuple[Outcome, list[Outcome]]:
    """The chosen one, and all that were tried. Each must be clearly ahead of the last choice."""
    plainest, *richer = candidates
    outcomes = [standing := tried(plainest, first := prepared(plainest, source))]
    if richer and standing.leaves_little():
        return standing, outcomes
    for candidate in richer:
        # A wide table is costly to clean, and has too few rows to choose its preprocessing twice.
        data = first if source.shape.wide else prepared(candidate, source)
        outcomes.append(rival := tried(candidate, data))
        # Far rows have no say, or dirt alone would call for heavy tails.
        weights = np.maximum(*(o.data.evidence.weights * o.data.central for o in (standing, rival)))
        gains = source.folds.by_unit((standing.losses() - rival.losses()) * weights)
        if clearly_positive(gains[source.folds.by_unit(weights) > 0], *_lead(standing, rival)):
            standing = rival
    return standing, outcomes


def _lead(standing: Outcome, rival: Outcome) -> tuple[float, float]:
    """The standard errors and log likelihood that the rival needs: more where more is given up."""
    ours, theirs = standing.untuned.scorer, rival.untuned.scorer
    # Columns that could be normal speak for a rule of normal clouds. Counts and levels do not.
    if ours.is_normal and ours.written_out and (standing.data.screen.spread.ties < FEW_TIES).all():
        return 1.5 * ERRORS, MARGIN
    return (ERRORS, 0.0) if ours.written_out and not theirs.written_out else (0.0, MARGIN)


def prepared(candidate: Candidate, source: Source) -> Training:
    """The sample under the transforms, and the reading of its dirt, that suit the candidate."""
    strictest, broadest = candidate.readings[0], candidate.readings[-1]
    best: list[Training] = []

    def rough(data: Training) -> Floats:
        return data.once((Tuned, candidate), partial(candidate.rough, data))

    def leads(data: Training, errors: float = 0.0) -> bool:
        if best:
            # Both are judged on the same rows: all that either finds sound.
            weights = np.maximum(best[0].evidence.weights, data.evidence.weights)
            evidence = Evidence.of(data.labels, weights, len(data.counts))
            old, new = graded([rough(best[0]), rough(data)], evidence)
            steps = len(data.transforms.steps) - len(best[0].transforms.steps)
            margin = STEP_COST * steps + MARGIN * errors + 1e-6
            if steps and not data.screen.diagonal:
                margin -= np.clip(ODD_ROW * (best[0].odd_rows - data.odd_rows), 0, 2 * STEP_COST)
            if not clearly_positive(source.folds.by_unit(old.losses - new.losses), errors, margin):
                return False
        best[:] = [data]
        return True

    candidate.offer_views(source, lambda view: leads(view.read_as(broadest)))
    broad, best[0] = best[0], best[0].read_as(strictest)
    # A row that fits another class is no ground for a broader reading: its label is judged later.
    disputed = np.abs(broad.weights - best[0].weights) @ (broad.verdict.nearest > 1)
    if disputed > DISPUTED * len(broad.labels) + 1:
        leads(broad)
    if (narrowed := best[0].without_long_tails()) is not None:
        # Among many plain slips, a few more need no proof.
        before, after = (np.count_nonzero(data.repaired) for data in (best[0], narrowed))
        leads(narrowed, 0.0 if 5 * (after - before) <= before else ERRORS)
    if broadest is Reading.CLUMPS:
        data = best[0]
        if (believed := data.once("telling", data.with_telling_outliers)) is not None:
            leads(believed, ERRORS)
    return best[0]


def tried(candidate: Candidate, data: Training) -> Outcome:
    """Tune the candidate. If wrong labels are evident, weigh the rows by that and tune it again.

    The test for them comes before any weighing, which makes rows agree with their labels.
    """
    first = judged(candidate, candidate.tuned(data), data)
    if first.noise is None or not first.noise.evident:
        return first
    right = np.maximum(first.noise.fit.right, 1e-3)
    # A class that has under two rows to believe is too small to be predicted, not mislabelled.
    believed = np.bincount(data.labels, right > 0.5)[data.labels]
    weighed = replace(data, trust=np.where(believed >= 2, right, 1.0))
    tuned = candidate.tuned(weighed)
    noise = first.noise.refitted(tuned.log_densities)
    return Outcome(candidate, tuned, weighed, first.sound, noise, noise)


def judged(candidate: Candidate, tuned: Tuned, data: Training) -> Outcome:
    rate = CERTAIN if data.certain_labels else None
    (sound,) = calibrate([tuned.log_densities], data.evidence, rate=rate)
    if data.certain_labels:
        return Outcome(candidate, tuned, data, sound, None)
    # Among few rows of many columns, the nearest neighbours say too little.
    points = None if data.screen.diagonal and len(data.labels) < NEIGHBOURLY_ROWS else data.points
    noise = label_noise(tuned.log_densities, data.evidence, sound, points)
    return Outcome(candidate, tuned, data, sound, noise)


def label_trust(scorer: Scorer, noise: LabelNoise, values: Floats, labels: Ints) -> Floats:
    """The chance that the labels of any repaired rows are right."""
    return noise.right(scorer.log_densities(values), labels)
