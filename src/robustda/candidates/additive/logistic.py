"""Multinomial logistic regression with a ridge, for several weightings of the rows at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.classes import memberships

# A term's prior deviation grows as this power of its feature's F ratio, plus the second number.
# More leans on the few strongest columns, and also on chance.
EMPHASIS, EVEN = 0.25, 2.0
# A fit ends when a step promises less than this gain in log likelihood.
TOLERANCE, MOST_STEPS = 0.2, 60
# No step moves a row's score by more than this.
LONGEST_STEP = 6.0


class Solution(NamedTuple):
    """(weightings, classes, terms), with the constant first, and (weightings, classes, rows)."""

    coefficients: Floats
    scores: Floats


class Regression:
    """Of (terms, rows) centred terms and (weightings, rows) weights. The last weighting is whole.

    Each weighting sets its own emphasis, so a row that it leaves out has no say in that either.
    """

    def __init__(self, design: Floats, owners: Ints, labels: Ints, weights: Floats) -> None:
        self._design = np.concatenate([np.ones((1, len(labels))), design])
        self._members, self._weights = memberships(labels, labels.max() + 1) * 1.0, weights
        self._sizes = weights @ self._members.T + 1e-3
        ratios = self._f_ratios(design)
        best = np.zeros((owners.max(initial=0) + 1, len(weights)))
        np.maximum.at(best, owners, ratios.T)
        variances = (best[owners].T + EVEN) ** (2 * EMPHASIS)
        variances /= variances.sum(axis=1, keepdims=True) / max(len(owners), 1)
        self._precisions = 1 / np.c_[np.full(len(weights), 1e4), variances][:, None]
        deviations = self._precisions[-1, 0] ** -0.5
        roots = self._design * np.sqrt(weights[-1]) * deviations[:, None]
        self._lengths, axes = np.linalg.eigh(roots @ roots.T)
        self._axes = axes * deviations[:, None]

    def _f_ratios(self, design: Floats) -> Floats:
        """(weightings, terms): the variance between classes over that of all rows."""
        found = []
        for weights, sizes in zip(self._weights, self._sizes, strict=True):
            sums = (self._members * weights) @ design.T
            mean = sums.sum(axis=0) / sizes.sum()
            between = sizes @ (sums / sizes[:, None] - mean) ** 2 / (len(sizes) - 1)
            found.append(between / (design**2 @ weights / sizes.sum() - mean**2).clip(1e-6))
        return np.array(found)

    @property
    def log_sizes(self) -> Floats:
        """(weightings, classes): the part of the scores that is the classes' shares."""
        logs = np.log(self._sizes)
        return logs - logs.mean(axis=1, keepdims=True)

    def solved(self, ridge: float, start: Solution | None = None) -> Solution:
        """By conjugate gradients, preconditioned by the terms' cross-products."""
        design, weights, precisions = self._design, self._weights, ridge * self._precisions
        if start is None:
            coefficients: Floats = np.zeros((*self._sizes.shape, len(design)))
            coefficients[:, :, 0] = self.log_sizes
            start = Solution(coefficients, _times(coefficients, design))
        coefficients, scores = start.coefficients.copy(), start.scores.copy()
        promised: Floats = np.ones(len(weights))
        direction, last = 0 * coefficients, 0 * coefficients
        for _ in range(MOST_STEPS):
            chances = _chances(scores)
            gradient = _times((self._members - chances) * weights[:, None], design.T)
            gradient -= precisions * coefficients
            spread = np.einsum("bkn,bkn,bn->bk", chances, 1 - chances, weights) / weights[-1].sum()
            curvature = spread[:, :, None] * self._lengths.clip(0) + ridge
            move = _times(gradient, self._axes) / curvature
            move = _times(move - move.mean(axis=1, keepdims=True), self._axes.T)
            promise = _dot(gradient, move)
            if promise.max() < TOLERANCE:
                break
            carried = np.maximum(promise - _dot(last, move), 0) / promised
            direction = move + carried[:, None, None] * direction
            last, promised = gradient, promise + 1e-300
            change = _times(direction, design)
            pulls = chances * change
            bend = np.vecdot(np.einsum("bkn,bkn->bn", pulls, change) - pulls.sum(1) ** 2, weights)
            step = _dot(gradient, direction) / (
                bend + _dot(precisions * direction, direction) + 1e-99
            )
            step = step.clip(0, LONGEST_STEP / (np.abs(change).max(axis=(1, 2)) + 1e-9))
            coefficients += step[:, None, None] * direction
            scores += step[:, None, None] * change
        return Solution(coefficients, scores)

    def errors(self, ridge: float, solution: Solution, terms: Floats) -> Floats:
        """(classes, places): the standard errors of the whole fit's points for those first terms.

        They are Laplace's approximation, taken for one class at a time.
        """
        chances, found = _chances(solution.scores[-1:])[0], []
        # Each of two classes has half of the log odds, and so is known twice as well.
        pair = len(chances) == 2
        places = np.zeros((len(self._design), terms.shape[1]))
        places[1 : 1 + len(terms)] = terms
        for own in chances[:1] if pair else chances:
            roots = self._design * np.sqrt((1 + pair) * own * (1 - own) * self._weights[-1])
            information = roots @ roots.T + np.diag(ridge * self._precisions[-1, 0])
            found.append(np.einsum("tk,tk->k", np.linalg.solve(information, places), places))
        return np.sqrt(np.array(found * (1 + pair)).clip(0) / (1 + pair))


def _chances(scores: Floats) -> Floats:
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def _times(stack: Floats, matrix: Floats) -> Floats:
    """As one product, which is much quicker than one for each weighting.

    Every stack here sums to 0 over the classes, so the last class needs no product.
    """
    found = np.empty((*stack.shape[:-1], matrix.shape[1]))
    first = stack[:, :-1].reshape(-1, len(matrix)) @ matrix
    found[:, :-1] = first.reshape(len(stack), -1, matrix.shape[1])
    found[:, -1] = -found[:, :-1].sum(axis=1)
    return found


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("bkt,bkt->b", first, second)
