"""Rows that repeat others: which were copied, and which are alike by chance.

A copy of a test row among the training rows inflates a hit ratio. But in a table of a few discrete
columns most rows repeat by nature, and holding out every row of a pattern would deflate it.
"""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Ints, Mask
from robustda.core.blocks import Block, over_slices

# A pattern repeats by nature if independent columns would give its class this many such rows.
NATURAL_ROWS = 1.0
# It does too if it has over this many rows and this share of its class: related columns give that.
COMMON_ROWS, COMMON_SHARE = 10, 0.1
# With this many patterns, a factor common to all their counts shows a table pasted several times.
PASTED_PATTERNS = 20
# A table of counts is cut into at most this many pieces.
MOST_CASES = 20_000


def copies(block: Block) -> Ints | None:
    """A number for each row, which its copies share. None if there are no copies."""
    keys = fingerprints(block)
    if np.diff(np.sort(keys)).all():
        return None
    _, first, pattern, counts = np.unique(keys, True, True, True)
    pasted = int(np.gcd.reduce(counts)) if len(counts) >= PASTED_PATTERNS else 1
    natural = _natural(block.take(first), counts // pasted)[pattern]
    order = np.argsort(pattern, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    start = (counts.cumsum() - counts)[pattern]
    sets = np.unique(np.where(natural, place - place % pasted, start), return_inverse=True)[1]
    return sets if sets.max() + 1 < len(sets) else None


def as_cases(block: Block) -> Block:
    """With each row that counts cases which are alike by nature cut into those cases.

    Held out with all its cases, such a row would leave a rule nothing like it to learn from.
    """
    weights = block.weights
    if weights is None or (weights % 1).any():
        return block
    pieces = np.where(_natural(block, weights.astype(np.intp)), weights, 1)
    pieces = np.ceil(pieces * min(MOST_CASES / pieces.sum(), 1)).clip(1).astype(np.intp)
    if pieces.max() == 1:
        return block
    rows = np.repeat(np.arange(len(block)), pieces)
    return block.weighted(1 / pieces).take(rows)


def fingerprints(block: Block) -> Ints:
    """A 64-bit hash of each row's cells and label."""
    n, p = block.values.shape
    factors = np.random.default_rng(0).integers(2**64, size=p, dtype=np.uint64) | np.uint64(1)

    def hashed(rows: slice) -> list[Ints]:
        bits = np.add(block.values[rows], 0.0, dtype=float).view(np.uint64)  # -0 becomes 0
        bits ^= bits >> 32
        bits *= factors
        bits ^= bits >> 29
        return [bits @ factors]

    return np.concatenate(over_slices(hashed, n, p)) + block.labels.astype(np.uint64)


def _natural(patterns: Block, counts: Ints) -> Mask:
    sizes = np.bincount(patterns.labels, counts)[patterns.labels]
    expected = sizes.astype(float)
    for column in patterns.values.T:
        if (expected[counts > 1] < NATURAL_ROWS).all():
            break
        cells = np.unique(column, return_inverse=True)[1] + patterns.labels * np.intp(len(column))
        cells = np.unique(cells, return_inverse=True)[1]
        expected *= np.bincount(cells, counts)[cells] / sizes
    return (expected >= NATURAL_ROWS) | (counts > np.maximum(COMMON_ROWS, COMMON_SHARE * sizes))
