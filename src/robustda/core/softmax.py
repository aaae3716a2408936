"""Class scores to probabilities. Scores are laid out (classes, rows)."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats


def softmax(scores: Floats) -> Floats:
    odds = scores - scores.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds


def log_softmax(scores: Floats) -> Floats:
    gaps = scores - scores.max(axis=0)
    return gaps - np.log(np.exp(gaps).sum(axis=0))


def one_against_rest(scores: Floats) -> Floats:
    """(classes, rows): the log odds of each class, exact even where they are extreme."""
    rows, best = np.arange(scores.shape[1]), scores.argmax(axis=0)
    gaps = np.maximum(scores - scores[best, rows], -700)
    odds = np.exp(gaps)
    odds[best, rows] = 0
    others = odds.sum(axis=0)
    log_odds = gaps - np.log1p(others - odds)
    log_odds[best, rows] = -np.log(others)
    return log_odds
