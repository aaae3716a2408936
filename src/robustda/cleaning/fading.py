"""How far past its limit a cell may still be real, and so how slowly its evidence fades."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.columns.limits import Limits
from robustda.core.columns.spread import LARGEST, NORMAL_MAD, Spread, column_medians
from robustda.data.transforms import Transforms
from robustda.data.transforms.skew import FLOOR
from robustda.data.transforms.valid_ranges import OPEN, ValidRanges

# Evidence ends this many times as far past a limit as that lies from its class: in a tail that all
# classes share, and in one that a class has to itself. More keeps extreme cases in their class, and
# lets slips count.
SHARED_TAIL, OWN_TAIL = 0.3, 8.0
# Among more columns than this, only so many tails fade: those most their classes' own. A cell in
# any other weighs too little to be worth a second reading.
MOST_FADING = 150
# A positive column is an amount if it reaches this many times as far above its median as below.
SKEWED = 2.0
# Whole numbers that start at this or less are counts, of which there may well be none.
FEW = 3.5
# Evidence ends this many times as far past a limit as the end of a valid range lies.
PAST_VALID = 10.0


@np.errstate(all="ignore")
def with_ends(
    limits: Limits, spread: Spread, columns: Ints, values: Floats, transforms: Transforms
) -> Limits:
    """From sound, transformed rows, and the spread of those of their `columns` that have tails.

    Lengths are taken in the user's units, where a slipped decimal point is far on any scale.
    """
    undone, bounds = transforms.of_single_columns(), np.array([limits.low, limits.high])
    centres, shares = bounds.copy(), np.zeros_like(bounds)
    for side, sign in enumerate((-1, 1)):
        centres[side, columns], shares[side, columns] = _owners(spread, sign)
    given, centres = undone.inverse(bounds), undone.inverse(centres)
    lengths = SHARED_TAIL + (OWN_TAIL - SHARED_TAIL) * shares**3
    if len(columns) > MOST_FADING:
        lengths *= shares >= max(np.sort(shares, axis=None)[-MOST_FADING], 0.5)
    ends = given + (given - centres) * lengths
    if undone.steps == transforms.steps and len(values):
        cells = undone.inverse(np.where(limits.inside(values), values, np.nan))
        least, middle, most = np.fmin.reduce(cells), column_medians(cells), np.fmax.reduce(cells)
        # Nothing of an amount is no measurement: it is a code, or too little to detect.
        amounts = (least > 0) & (most - middle > SKEWED * (middle - least))
        amounts &= (least > FEW) | (np.nan_to_num(cells).round(6) % 1).any(axis=0)
        lowest = undone.forward(FLOOR * least[None])[0]
        bounds[0] = np.where(amounts, np.fmax(bounds[0], lowest), bounds[0])
        ends[0] = np.where(amounts | (given[0] > 0), np.fmax(ends[0], 0), ends[0])
    ends = undone.forward(ends).clip(-LARGEST, LARGEST)
    ends = np.where(lengths > 0, ends, bounds)
    ends = np.array([np.fmin(ends[0], bounds[0]), np.fmax(ends[1], bounds[1])])
    return replace(limits, low=bounds[0], ends=ends)


@np.errstate(all="ignore")
def over_valid_ranges(
    limits: Limits | None, ranges: ValidRanges | None, transforms: Transforms
) -> Limits | None:
    """With ends so far out that a cell in a declared range all but surely counts as real."""
    if limits is None or limits.ends is None or ranges is None:
        return limits
    if transforms.of_single_columns().steps != transforms.steps:
        return limits
    valid, bounds = np.full(limits.ends.shape, np.nan), np.array([limits.low, limits.high])
    valid[:, ranges.columns] = np.where(np.abs(ranges.bounds) < OPEN, ranges.bounds, np.nan)
    low, high = bounds + PAST_VALID * (transforms.forward(valid) - bounds)
    ends = np.array([np.fmin(limits.ends[0], low), np.fmax(limits.ends[1], high)])
    return replace(limits, ends=ends.clip(-LARGEST, LARGEST))


def _owners(spread: Spread, sign: int) -> tuple[Floats, Floats]:
    """The median of the class that reaches furthest, and how much of its tail is its own."""
    lengths, each = 2 / NORMAL_MAD * spread.class_steps, np.arange(len(spread.steps))
    reaches = sign * spread.medians + lengths
    owner = reaches.argmax(axis=0), each
    others = (reaches.sum(axis=0) - reaches[owner]) / (len(reaches) - 1)
    shares = np.nan_to_num((reaches[owner] - others) / lengths[owner]).clip(0, 1)
    return spread.medians[owner], shares * np.isinf(spread.levels[0])  # Levels have no tail.
