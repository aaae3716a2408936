"""Judging and blending sets of held-out scores, by how well they predict the labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.heldout.calibration import LARGEST_GAP, Calibration, calibrate

# Some labels are always taken to be drawn at random, so that one row cannot decide a choice.
LEAST_NOISE, FIRST_NOISE, MOST_NOISE = 0.003, 0.05, 0.7
NEWTON_STEPS = 5
# How firmly a blend's weights are held to the usual ones. More is steadier on small tables; less
# lets the best part take over sooner.
FIRMNESS = 40.0
# Scores of few rows are held towards this sharpness, as firmly as by about this many rows.
USUAL_SHARPNESS, SHARPNESS_ROWS = 0.6, 2.0


class Result(NamedTuple):
    """(classes, rows) scores at the sharpness that suits them, and each row's weighted loss."""

    sharpness: float
    scores: Floats
    losses: Floats
    total: float

    def ahead(self, other: Result, among: Mask, errors: float = 0.0, margin: float = 0.0) -> bool:
        """Whether those rows' loss is lower by that many standard errors, and that much besides."""
        return clearly_positive((other.losses - self.losses)[among], errors, margin)


def clearly_positive(gains: Floats, errors: float, margin: float) -> bool:
    return bool(gains.sum() > errors * np.sqrt(len(gains)) * gains.std() + margin + 1e-9)


class Trials:
    """The held-out rows: their labels, and how much each counts, which may be not at all."""

    def __init__(self, labels: Ints, weights: Floats, n_classes: int) -> None:
        self.labels, self.weights = labels, weights
        shares = np.bincount(labels, weights, n_classes) + 1e-3
        self.log_shares = np.log(shares / shares.sum())
        self._places = labels * np.intp(len(labels)) + np.arange(len(labels))

    def _own(self, scores: Floats) -> Floats:
        return scores.reshape(*scores.shape[:-2], -1).take(self._places, axis=-1)

    def _chances(self, gaps: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Of each class; of each row's label, noise and all; and that the label is no noise.

        The gaps are at most 0, and are used up.
        """
        chances = np.exp(gaps, out=gaps)
        chances *= np.exp(self.log_shares)[:, None]
        chances /= chances.sum(axis=-2, keepdims=True)
        sound = (1 - noise) * self._own(chances)
        likelihoods = sound + noise / len(self.log_shares)
        return chances, likelihoods, sound / likelihoods

    def _noise(self, sound: Floats) -> Floats:
        rate = 1 - sound @ self.weights / self.weights.sum()
        return rate.clip(LEAST_NOISE, MOST_NOISE)[..., None]

    def results(self, sets: Sequence[Floats]) -> list[Result]:
        """For each set of (classes, rows) scores, by Newton steps on the log of its sharpness."""
        if not sets:
            return []
        gaps = np.array(sets)
        gaps = np.maximum(gaps - gaps.max(axis=1, keepdims=True), -LARGEST_GAP)
        own = self._own(gaps)
        surprise = np.minimum(-own, 20) @ self.weights / self.weights.sum()
        sharpness = 0.7 / np.maximum(surprise, 1)
        noise = np.full((len(gaps), 1), FIRST_NOISE)
        for _ in range(NEWTON_STEPS):
            chances, _, sound = self._chances(_floored(sharpness[:, None, None] * gaps), noise)
            chances *= gaps
            means = chances.sum(axis=1)
            variances = np.einsum("mkn,mkn->mn", chances, gaps) - means**2
            slope = (sound * (own - means)) @ self.weights
            slope -= SHARPNESS_ROWS * (sharpness - USUAL_SHARPNESS)
            curvature = (sound * variances) @ self.weights + SHARPNESS_ROWS
            sharpness = sharpness * np.exp(np.clip(slope / curvature / sharpness, -0.8, 0.8))
            noise = self._noise(sound)
        gaps *= sharpness[:, None, None]
        losses = -np.log(self._chances(_floored(gaps.copy()), noise)[1]) * self.weights
        return list(map(Result, sharpness.tolist(), gaps, losses, losses.sum(axis=1).tolist()))

    def blended(self, sets: Floats, usual: Floats) -> Floats:
        """The weights, none negative, for a sum of sets of scores that are each sharp enough."""
        weights, noise = usual.copy(), np.array([FIRST_NOISE])
        for _ in range(NEWTON_STEPS):
            total = np.tensordot(weights, sets, 1)
            chances, _, sound = self._chances(_floored(total - total.max(axis=0)), noise)
            centred = sets - np.einsum("mkn,kn->mn", sets, chances)[:, None]
            slope = self._own(centred) @ (sound * self.weights) - FIRMNESS * (weights - usual)
            roots = (centred * np.sqrt(chances * sound * self.weights)).reshape(len(sets), -1)
            curvature = roots @ roots.T + FIRMNESS * np.eye(len(sets))
            free = (weights > 0) | (slope > 0)
            weights[free] += np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
            weights, noise = np.maximum(weights, 0), self._noise(sound)
        return weights if weights.any() else usual

    def calibrated(self, log_densities: Floats, wrong_labels: bool) -> Calibration:
        rows = self.weights > 0
        evidence = log_densities[:, rows], self.labels[rows], self.weights[rows], self.log_shares
        return calibrate(*evidence, wrong_labels=wrong_labels)

    def hit_ratio(self, scores: Floats) -> float:
        hits = (scores + self.log_shares[:, None]).argmax(axis=0) == self.labels
        return float(100 * self.weights @ hits / self.weights.sum())


def _floored(gaps: Floats) -> Floats:
    """Lower gaps change nothing, and their exponentials are slow."""
    return np.maximum(gaps, -200, out=gaps)
