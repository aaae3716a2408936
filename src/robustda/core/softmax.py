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
