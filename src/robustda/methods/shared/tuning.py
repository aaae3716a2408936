"""Choosing shrinkage and pooling, by leave-one-out scores on the sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.classes import expansion, scored_rows
from robustda.core.distances import leave_one_out
from robustda.core.estimate import Estimate, SearchedEstimate
from robustda.core.softmax import softmax
from robustda.heldout.calibration import calibrate
from robustda.methods.shared.regularise import Regularised, regularise

SHRINKAGES = (0.1, 0.5)
POOLINGS = (1.0, 0.5, 0.2, 0.05, 0.005)
# The standard errors by which a candidate must lower the loss to replace the cautious choice.
SHRINKAGE_EVIDENCE = 0.5
POOLING_EVIDENCE = 1.0
# Past this many rows per column a covariance is well measured: shrinking it takes ever stronger
# evidence, and pooling is no longer the cautious choice.
PLENTY = 60
# Losses within this many rows are alike, and the likelihood settles the pooling.
ALIKE = 0.25
# With rows to spare, shrinkage stays within this many sampling errors of the smallest eigenvalue,
# since near-collinear columns often differ between classes in just that direction.
EIGENVALUE_ERRORS = 5
LEAST_SHRINKAGE = 1e-6
# Up to this many rows per column that eigenvalue is no guide, and lower levels are tried instead:
# each this many times less than the last.
FEW_ROWS = 3
DESCENT = 10


class _Setting(NamedTuple):
    shrinkage: float
    pooling: float
    losses: Floats
    deviance: float


def tune(
    estimate: SearchedEstimate,
    evidence: Block,
    shrinkage: float | str,
    pooling: float | str,
    penalty: Floats | None,
) -> Regularised:
    """Regularise the estimate, choosing whichever of shrinkage and pooling is "auto"."""
    if not estimate.quadratic:
        pooling = 1.0
    if not isinstance(shrinkage, str) and not isinstance(pooling, str):
        return regularise(estimate, shrinkage, pooling, penalty)
    rows = evidence if evidence.weights is None else evidence.take(evidence.weights > 0)
    weights = rows.weights_or_ones * expansion(
        rows.labels, estimate.counts + 1e-9, rows.weights_or_ones
    )
    shares = estimate.counts + 1e-9 if estimate.shares is None else estimate.shares
    log_shares = np.log(shares / shares.sum())
    picked = scored_rows(rows.labels, len(shares))
    scored, counted = rows.take(picked), weights[picked]
    own, plenty = (scored.labels, np.arange(len(scored))), PLENTY * rows.values.shape[1]

    few_rows = estimate.freedom <= FEW_ROWS * rows.values.shape[1]
    # Such rules differ most in how sure they are, which says nothing of which is right.
    overconfident = few_rows or estimate.quadratic

    def attempt(shrinkage: float, pooling: float) -> _Setting:
        fit = regularise(estimate, shrinkage, pooling, penalty)
        scores = leave_one_out(fit.estimate, scored, fit.influence).log_densities
        if overconfident:
            doubts = -np.expm1(-calibrate(scores, scored.labels, counted, log_shares).losses)
        else:
            doubts = 1 - softmax(scores + log_shares[:, None])[own]
        return _Setting(shrinkage, pooling, counted * doubts**2, float(-counted @ scores[own]))

    # In a table far larger than its sample, the least pooling leaves a large class its own spread
    # and still gives a small one the pooled.
    if isinstance(pooling, str) and estimate.counts.max() > max(plenty, len(evidence)):
        pooling = POOLINGS[-1]
    least = ledoit_wolf(estimate, rows, weights) if isinstance(shrinkage, str) else shrinkage
    if isinstance(pooling, str):
        candidates = [attempt(least, level) for level in POOLINGS]
        likeliest = min(candidates, key=_deviance)
        best = likeliest if estimate.counts.min() > plenty else candidates[0]
        best = _better(best, candidates, POOLING_EVIDENCE)
        best = min((c for c in candidates if _alike(c, best)), key=_deviance)
    else:
        best = attempt(least, pooling)
    if isinstance(shrinkage, str):
        stronger = [attempt(level, best.pooling) for level in SHRINKAGES if level > least]
        weaker = []
        if few_rows:
            # Shrinkage below the least eigenvalue changes little more.
            floor = _least_eigenvalue(_standardised(estimate, rows, weights)[1])
            weaker = _descent(best, attempt, floor)
        needed = SHRINKAGE_EVIDENCE * max(estimate.freedom / plenty, 1) ** 0.5
        best = _better(best, stronger + weaker, needed)
    return regularise(estimate, best.shrinkage, best.pooling, penalty)


def _descent(
    start: _Setting, attempt: Callable[[float, float], _Setting], floor: float
) -> list[_Setting]:
    """Ever less shrinkage, until the loss rises. Spectra differ in their faintest directions."""
    tried = [start]
    while tried[-1].shrinkage > max(floor, DESCENT * LEAST_SHRINKAGE):
        tried.append(attempt(tried[-1].shrinkage / DESCENT, start.pooling))
        if _better(tried[-1], tried[:-1], POOLING_EVIDENCE) is not tried[-1]:
            break
    return tried[1:]


def _deviance(candidate: _Setting) -> float:
    return candidate.deviance


def _alike(candidate: _Setting, best: _Setting) -> bool:
    return bool(np.abs(candidate.losses - best.losses).sum() <= ALIKE)


def _better(cautious: _Setting, others: Sequence[_Setting], evidence: float) -> _Setting:
    """The lowest loss among those that beat the cautious choice by that many standard errors."""

    def beats(candidate: _Setting) -> bool:
        gains = cautious.losses - candidate.losses
        return bool(gains.sum() > evidence * np.sqrt(gains @ gains) + 1e-3)

    return min(filter(beats, others), key=lambda c: float(c.losses.sum()), default=cautious)


def _standardised(estimate: Estimate, rows: Block, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted residuals of the varying columns at unit length, and their smaller product."""
    varying = estimate.pooled.variances > 0
    residuals = (rows.values - estimate.centres.take(rows.labels, axis=0))[:, varying]
    residuals *= np.sqrt(weights / weights.sum())[:, None]
    residuals /= np.sqrt(np.maximum(np.einsum("ij,ij->j", residuals, residuals), 1e-300))
    tall = residuals.shape[1] <= len(residuals)
    return residuals, residuals.T @ residuals if tall else residuals @ residuals.T


def _least_eigenvalue(gram: Floats) -> float:
    eigenvalues = np.linalg.eigvalsh(gram)
    return float(eigenvalues[eigenvalues > 1e-9].min(initial=1.0))


def ledoit_wolf(estimate: Estimate, rows: Block, weights: Floats) -> float:
    """Half the level at which Ledoit and Wolf would shrink the correlations, or less."""
    residuals, gram = _standardised(estimate, rows, weights)
    n, p = estimate.freedom, residuals.shape[1]
    if p < 2:
        return 0.0
    correlation = max(float(np.vdot(gram, gram)) - p, 1e-12)
    squares = residuals**2
    fourth = (squares.sum(axis=1) ** 2 - np.einsum("ij,ij->i", squares, squares)) / weights
    level = 0.5 * min((weights.sum() * fourth.sum() - correlation) / n / correlation, 1)
    if n > FEW_ROWS * p:
        level = min(level, EIGENVALUE_ERRORS * _least_eigenvalue(gram) * p / n)
    return max(float(level), LEAST_SHRINKAGE)
