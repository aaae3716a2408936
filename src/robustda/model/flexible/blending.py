"""Weighing sets of held-out scores by how well they predict the labels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints

# Some labels are always taken to be drawn at random, so that one row cannot decide a choice.
LEAST_NOISE, FIRST_NOISE, MOST_NOISE = 0.003, 0.05, 0.7
NEWTON_STEPS = 5
# How firmly a blend's weights are held to equal ones. More is steadier on small tables; less
# lets the best member take over sooner.
FIRMNESS = 20.0


class Trials(NamedTuple):
    """The held-out rows: their labels, how much each counts, and the classes' log shares."""

    labels: Ints
    weights: Floats
    log_shares: Floats

    def _chances(self, scores: Floats, noise: Floats) -> tuple[Floats, Floats, Floats]:
        """Of each class; of each row's label, noise and all; and that the label is no noise."""
        scores = scores + self.log_shares[:, None]
        chances = np.exp(scores - scores.max(axis=-2, keepdims=True))
        chances /= chances.sum(axis=-2, keepdims=True)
        sound = (1 - noise) * self._own(chances)
        likelihoods = sound + noise / len(self.log_shares)
        return chances, likelihoods, sound / likelihoods

    def _own(self, scores: Floats) -> Floats:
        return scores[..., self.labels, np.arange(len(self.labels))]

    def _noise(self, sound: Floats) -> Floats:
        rate = 1 - sound @ self.weights / self.weights.sum()
        return rate.clip(LEAST_NOISE, MOST_NOISE)[..., None]

    def tempered(self, scores: Floats) -> tuple[Floats, Floats]:
        """For each set of (classes, rows) scores, the best sharpness and the rows' losses."""
        gaps = scores - scores.max(axis=1, keepdims=True)
        own = self._own(gaps)
        surprise = np.minimum(-own, 20) @ self.weights / self.weights.sum()
        sharpness = np.minimum(0.7, 0.7 / (surprise + 1e-9))
        noise = np.full((len(gaps), 1), FIRST_NOISE)
        for _ in range(NEWTON_STEPS):
            chances, _, sound = self._chances(sharpness[:, None, None] * gaps, noise)
            chances *= gaps
            means = chances.sum(axis=1)
            variances = np.einsum("mkn,mkn->mn", chances, gaps) - means**2
            slope = (sound * (own - means)) @ self.weights - 2 * (sharpness - 0.6)
            curvature = (sound * variances) @ self.weights + 2
            sharpness = sharpness * np.exp(np.clip(slope / curvature / sharpness, -0.8, 0.8))
            noise = self._noise(sound)
        return sharpness, -np.log(self._chances(sharpness[:, None, None] * gaps, noise)[1])

    def blended(self, scores: Floats) -> Floats:
        """The weights, none negative, for a sum of sets of scores that are each sharp enough."""
        gaps, m = scores - scores.max(axis=1, keepdims=True), len(scores)
        weights, noise = np.full(m, 1 / m), np.array([FIRST_NOISE])
        for _ in range(NEWTON_STEPS):
            chances, _, sound = self._chances(np.tensordot(weights, gaps, 1), noise)
            centred = gaps - np.einsum("mkn,kn->mn", gaps, chances)[:, None]
            slope = self._own(centred) @ (sound * self.weights) - FIRMNESS * (weights - 1 / m)
            roots = (centred * np.sqrt(chances * sound * self.weights)).reshape(m, -1)
            curvature = roots @ roots.T + FIRMNESS * np.eye(m)
            free = (weights > 0) | (slope > 0)
            weights[free] += np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
            weights, noise = np.maximum(weights, 0), self._noise(sound)
        return weights
