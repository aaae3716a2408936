"""The search for the classes' shapes, and the choice between a plain rule and a rich one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.calibration import Calibration, calibrate
from robustda.core.copies import copies
from robustda.core.estimate import Estimate
from robustda.core.rows import Block
from robustda.core.scatter import DenseScatter
from robustda.methods.shared.tuning import ledoit_wolf
from robustda.model.flexible.blending import Trials
from robustda.model.flexible.candidates import FREEDOM, Candidate, Division, View
from robustda.model.flexible.screening import Screened
from robustda.model.flexible.subgroups import split

# Besides the level that the data's own noise suggests, this shrinkage is tried.
STRONG_SHRINKAGE = 0.3
# Subgroups are halved at most this often, and while the sums stay within these many operations.
MOST_SPLITS, MOST_OPERATIONS = 4, 2e9
# Held-out rows had a say in where the subgroups lie. That flatters the log likelihood by about
# this much for each halving, as measured on real tables against rows that had none.
FLATTERY = 4.0
# The log likelihood by which wrong labels must beat none: in all, and for each row.
WRONG_LABEL_GAIN, WRONG_LABEL_GAIN_PER_ROW = 3.0, 0.002
# A member with less weight than this in the blend is not worth its time.
LEAST_WEIGHT = 0.03


class Tried(NamedTuple):
    """A candidate, the sharpness that suits it, and each trial row's loss at that."""

    candidate: Candidate
    sharpness: float
    losses: Floats
    total: float


class Blend(NamedTuple):
    """Candidates with their weights, and their summed held-out log densities."""

    candidates: list[Candidate]
    weights: Floats
    log_densities: Floats


class Search:
    """Tries descriptions of a screened sample, and scores each on the rows that are not gross."""

    def __init__(self, sample: Block, counts: Floats, screened: Screened) -> None:
        self.labels, self.n_classes = sample.labels, len(counts)
        sets = copies(sample)
        self.copies = np.ones(len(sample)) if sets is None else 1.0 * np.bincount(sets)[sets]
        rates = counts / np.bincount(self.labels)
        self.rows = np.flatnonzero(screened.weights > 0)
        weights = ((rates / rates.max())[self.labels] / self.copies)[self.rows]
        shares = np.bincount(self.labels[self.rows], weights, len(counts)) + 1e-3
        self.trials = Trials(self.labels[self.rows], weights, np.log(shares / shares.sum()))

    def tried(self, candidates: list[Candidate], splits: int = 0) -> list[Tried]:
        scores = np.array([candidate.log_densities[:, self.rows] for candidate in candidates])
        sharpness, losses = self.trials.tempered(scores)
        totals = losses @ self.trials.weights + FLATTERY * splits
        return list(map(Tried, candidates, sharpness.tolist(), losses, totals.tolist()))

    def whole(self, view: View, right: Floats, clumps: bool) -> tuple[Division, list[Tried]]:
        """With one component for each class, and one for each clump or none for any."""
        members = view.bodies_and_clumps() if clumps else view.whole_classes()
        division = Division.of(view, members, view.screened.weights * right, self.copies)
        tails = (FREEDOM,) if view.ranks else (FREEDOM, None)
        found = []
        for shrinkage in self._shrinkages(division):
            found += division.candidates(shrinkage, pooled=True, own=tails)
        return division, self.tried(found)

    def _shrinkages(self, division: Division) -> list[float]:
        groups, view = division.groups, division.view
        homes = np.concatenate([own.argmax(axis=0) for own in division.weights])
        homes += groups.owners.searchsorted(view.labels)
        weights = np.concatenate([own.sum(axis=0) for own in division.weights])
        pooled = DenseScatter(groups.products.sum(axis=0) / groups.freedom)
        kept = Block(view.values, homes).take(weights > 1e-6)
        estimate = Estimate(groups.centres, (pooled,), groups.counts)
        least = ledoit_wolf(estimate, kept, weights[weights > 1e-6])
        return [least, max(STRONG_SHRINKAGE, 2 * least)]

    def divided(self, division: Division, right: Floats, whole: Tried) -> list[Tried]:
        """Ever finer subgroups, until two halvings in a row bring nothing."""
        view, found, best, misses = division.view, [], whole.total, 0
        weights, (n, p) = view.screened.weights * right, view.values.shape
        for splits in range(1, MOST_SPLITS + 1):
            if 2 * len(division.groups.owners) * p * p * (n + 10 * p) > MOST_OPERATIONS:
                break
            members = split(view.values, view.slices, weights, division.members, division.groups)
            if members is None:
                break
            division = Division.of(view, members, weights, self.copies)
            candidates = division.candidates(whole.candidate.shapes.shrinkage, own=(FREEDOM,))
            found.append(best_of(self.tried(candidates, splits)))
            misses = 0 if found[-1].total < best else misses + 1
            best = min(best, found[-1].total)
            if misses == 2:
                break
        return found

    def members(
        self, view: View, right: Floats, start: tuple[Division, list[Tried]]
    ) -> list[Tried]:
        """The view's best candidates: with own shapes, split if it can be, and with one shape."""
        division, whole = start
        own = best_of([t for t in whole if t.candidate.freedom is not None])
        pooled = best_of([t for t in whole if t.candidate.borrowed is None])
        divided = self.divided(division, right, own)
        shaped = sorted([own, *([best_of(divided)] if divided else [])], key=lambda t: t.total)
        return [*shaped, pooled]

    def blend(self, members: list[Tried]) -> Blend:
        scores = np.array([t.sharpness * t.candidate.log_densities for t in members])
        weights = self.trials.blended(scores[:, :, self.rows])
        weights *= weights >= min(LEAST_WEIGHT, weights.max())
        if not weights.any():
            weights[0] = 1.0
        sharpness = np.array([t.sharpness for t in members])
        candidates = [t.candidate for t in members]
        return Blend(candidates, weights * sharpness, np.tensordot(weights, scores, 1))

    def calibrated(self, log_densities: Floats, wrong_labels: bool) -> Calibration:
        return calibrate(log_densities[:, self.rows], *self.trials, wrong_labels=wrong_labels)

    def label_noise(self, log_densities: Floats) -> Calibration | None:
        """The calibration with wrong labels, if it clearly beats the one without."""
        found, without = (self.calibrated(log_densities, flag) for flag in (True, False))
        weights = self.trials.weights
        least = max(WRONG_LABEL_GAIN, WRONG_LABEL_GAIN_PER_ROW * weights.sum())
        return found if (without.losses - found.losses) @ weights > least else None

    def right_labels(self, noise: Calibration, log_densities: Floats) -> Floats:
        """The chance that each row's label is right."""
        joint = noise.joint(log_densities, self.trials.log_shares, self.labels)
        return np.maximum(joint[self.labels, np.arange(len(self.labels))], 1e-4)

    def ahead(self, losses: Floats, plainer: Floats, errors: float, margin: float = 0.0) -> bool:
        """Whether the losses are lower by that many standard errors, and that much besides."""
        gains = self.trials.weights * (plainer - losses)
        return bool(gains.sum() > errors * np.sqrt(len(gains)) * gains.std() + margin)


def best_of(tried: list[Tried]) -> Tried:
    """The lowest total loss. Rounding keeps the first of equals, whatever the columns' units."""
    return min(tried, key=lambda t: round(t.total, 6))
