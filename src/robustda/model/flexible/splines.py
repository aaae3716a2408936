"""Fitting splines to the labels by ridge regression, for what the densities miss.

This is flexible discriminant analysis (Hastie, Tibshirani and Buja, 1994).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import block_slices
from robustda.core.mixtures.splines import Splines, stretches
from robustda.model.flexible.subgroups import LONE_SHARE

# The ridge penalties, for terms whose squares add up to 2 in a usual row, and 1 for the products.
PENALTIES = (0.4, 4.0)
# The leading principal components of the stretches may interact. More gain nothing on real tables.
PATTERNS = 12
# Scores are scaled by this, to be about as sharp as log densities.
LOG_ODDS = 8.0


class Ranked(NamedTuple):
    """Weighted rows as normal scores, of which the `unknown` cells are not used."""

    scores: Floats
    unknown: Mask
    labels: Ints
    weights: Floats

    def take(self, rows: slice) -> Ranked:
        return Ranked(self.scores[rows], self.unknown[rows], self.labels[rows], self.weights[rows])


class SplineFit:
    """A regression for each penalty, on terms that are set by a sample.

    Attributes
    ----------
    held_out
        For each penalty, the sample's leave-one-out scores (classes, rows). `copies` counts the
        rows that are left out together.
    """

    def __init__(self, sample: Ranked, n_classes: int, copies: Floats) -> None:
        self._classes, weights, seen = (
            np.arange(n_classes)[:, None],
            sample.weights,
            ~sample.unknown.T,
        )
        shares = weights / weights.sum()
        self._means = (stretches(sample.scores) * seen) @ shares / np.maximum(seen @ shares, 1e-9)
        self._shared: Floats | float = 1.0
        lines = self._lines(sample)
        # The patterns would show the row that alone makes a stretch vary.
        squares = lines**2 * shares
        shared = squares.max(axis=1) <= LONE_SHARE * squares.sum(axis=1)
        self._shared = 1.0 * shared.reshape(*self._means.shape, 1)
        lines *= shared[:, None]
        lengths, axes = np.linalg.eigh((lines * shares) @ lines.T)
        leading = np.flatnonzero(lengths > 1e-9 * lengths[-1])[-PATTERNS:]
        self._patterns = axes[:, leading].T / np.sqrt(lengths[leading].sum() + 1e-12)
        self._unit = np.sqrt(2 / (lengths.sum() + 1e-12))
        self._pairs = np.triu_indices(len(leading))
        self._twice = np.where(np.equal(*self._pairs), 1.0, np.sqrt(2))

        terms, targets = self._terms(lines), LOG_ODDS * (sample.labels == self._classes)
        self._sums = _sums(terms, targets, weights)
        self.held_out = []
        for penalty in PENALTIES:
            coefficients, inverse = self._solved(penalty)
            leverage = np.einsum("ji,ji->i", inverse @ terms, terms) * weights * copies
            leverage = np.minimum(leverage, 0.95)
            scores = (coefficients @ terms - leverage * targets) / (1 - leverage)
            self.held_out.append(scores - LOG_ODDS * self._shares[:, None])

    def _lines(self, rows: Ranked) -> Floats:
        lines = stretches(rows.scores)
        lines -= self._means[:, :, None]
        lines *= ~rows.unknown.T * self._shared
        return lines.reshape(self._means.size, -1)

    def _terms(self, lines: Floats) -> Floats:
        """(terms, rows): a constant, the stretches, and the products of the patterns."""
        along, (first, second) = self._patterns @ lines, self._pairs
        products = along[first] * along[second] * self._twice[:, None]
        return np.concatenate([np.ones((1, lines.shape[1])), self._unit * lines, products])

    @property
    def _shares(self) -> Floats:
        return self._sums[len(self._sums[0]) :, 0] / (LOG_ODDS * self._sums[0, 0])

    def _solved(self, penalty: float) -> tuple[Floats, Floats]:
        """The coefficients, and the inverse of the penalised cross-products."""
        gram, pulls = np.split(self._sums, [len(self._sums[0])])
        inverse = np.linalg.inv(gram + np.diag(np.r_[0.0, np.full(len(gram) - 1, penalty)]))
        return pulls @ inverse, inverse

    def refit(self, rows: Ranked) -> None:
        """Estimate the coefficients from other rows, however many."""
        self._sums = np.zeros_like(self._sums)
        for part in map(rows.take, block_slices(len(rows.labels), 2 * len(self._sums))):
            targets = LOG_ODDS * (part.labels == self._classes)
            self._sums += _sums(self._terms(self._lines(part)), targets, part.weights)

    def splines(self, weights: Floats) -> Splines:
        """The sum of the regressions with those weights, less the classes' shares."""
        coefficients = np.tensordot(weights, [self._solved(p)[0] for p in PENALTIES], 1)
        constants, slopes, paired = np.split(coefficients, [1, 1 + self._means.size], axis=1)
        products = np.zeros((len(slopes), len(self._patterns), len(self._patterns)))
        products[:, *self._pairs] = paired * self._twice
        constants = constants[:, 0] - weights.sum() * LOG_ODDS * self._shares
        return Splines(
            self._means.ravel(), constants, self._unit * slopes, self._patterns, products
        )


def _sums(terms: Floats, targets: Floats, weights: Floats) -> Floats:
    """The terms' weighted cross-products with themselves, and below those, with the targets."""
    roots = terms * np.sqrt(weights)
    return np.concatenate([roots @ roots.T, (targets * np.sqrt(weights)) @ roots.T])
