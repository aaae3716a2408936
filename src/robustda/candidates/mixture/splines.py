"""Fitting splines to the labels by ridge regression, for what the densities miss.

This is flexible discriminant analysis (Hastie, Tibshirani and Buja, 1994).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.candidates.mixture.subgroups import LONE_SHARE
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import block_slices
from robustda.core.mixtures.splines import Splines, stretches
from robustda.heldout.folds import Folds, in_order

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
        For each penalty, the sample's out-of-fold scores (classes, rows).
    """

    def __init__(self, sample: Ranked, n_classes: int, folds: Folds) -> None:
        self._classes = np.arange(n_classes)[:, None]
        weights, seen = sample.weights, ~sample.unknown.T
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
        parts = []
        for rows, kept in folds.quickest:
            own, wanted, sums = terms[:, rows], targets[:, rows], self._sums
            if folds.grouped:
                sums = sums - _sums(own, wanted, (weights * (1 - kept))[rows])
            taken, found = (weights * kept * folds.together)[rows], []
            for penalty in PENALTIES:
                coefficients, inverse = _solved(sums, penalty)
                leverage = np.minimum(np.einsum("ji,ji->i", inverse @ own, own) * taken, 0.95)
                found.append((coefficients @ own - leverage * wanted) / (1 - leverage))
            parts.append(np.array(found) - _means(sums)[:, None])
        self.held_out = in_order(folds.quickest, parts)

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

    def splines(self, weights: Floats, rows: Ranked | None = None) -> Splines:
        """The sum of the regressions with those weights, fitted to the sample or to other rows."""
        sums = self._sums
        if rows is not None:
            sums = np.zeros_like(sums)
            for part in map(rows.take, block_slices(len(rows.labels), 2 * len(sums))):
                targets = LOG_ODDS * (part.labels == self._classes)
                sums += _sums(self._terms(self._lines(part)), targets, part.weights)
        coefficients = np.tensordot(weights, [_solved(sums, p)[0] for p in PENALTIES], 1)
        constants, slopes, paired = np.split(coefficients, [1, 1 + self._means.size], axis=1)
        products = np.zeros((len(slopes), len(self._patterns), len(self._patterns)))
        products[:, *self._pairs] = paired * self._twice
        constants = constants[:, 0] - weights.sum() * _means(sums)
        return Splines(
            self._means.ravel(), constants, self._unit * slopes, self._patterns, products
        )


def _sums(terms: Floats, targets: Floats, weights: Floats) -> Floats:
    """The terms' weighted cross-products with themselves, and below those, with the targets."""
    roots = terms * np.sqrt(weights)
    return np.concatenate([roots @ roots.T, (targets * np.sqrt(weights)) @ roots.T])


def _means(sums: Floats) -> Floats:
    """Of the targets. They are taken off the scores, which then leave the classes' shares out."""
    return sums[len(sums[0]) :, 0] / sums[0, 0]


def _solved(sums: Floats, penalty: float) -> tuple[Floats, Floats]:
    """The coefficients, and the inverse of the penalised cross-products."""
    gram, pulls = np.split(sums, [len(sums[0])])
    inverse = np.linalg.inv(gram + np.diag(np.r_[0.0, np.full(len(gram) - 1, penalty)]))
    return pulls @ inverse, inverse
