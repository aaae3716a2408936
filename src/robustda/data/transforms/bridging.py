"""Drawing in the gaps of a spectrum from the cells on either side."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.expression import Cells, Expression, lifted, only_if, where

# Across a longer gap than this a cubic may swing wide, so it is bridged by a straight line.
SHORT_GAP = 3


def bridged(run: Floats) -> Floats:
    """Spectra with each gap drawn in from the cells on either side. An empty row stays blank.

    A short gap follows the cubic through four neighbours, since derivatives would see a kink.
    """
    blank = np.isnan(run)
    blank[blank.all(axis=1)] = False
    if not blank.any():
        return run
    seen, gaps, width = np.flatnonzero(run == run), np.flatnonzero(blank), run.shape[1]
    around = seen.searchsorted(gaps) + np.arange(-2, 2)[:, None]
    places = seen.take(around, mode="clip")
    inside = (places // width == gaps // width) & (around >= 0) & (around < len(seen))
    left, right = np.where(inside[1:3], places[1:3], places[2:0:-1])
    along = (gaps - left) / np.maximum(right - left, 1) * (right > left)
    cells = run.take(left) + along * (run.take(right) - run.take(left))
    short = inside.all(axis=0) & (right - left <= SHORT_GAP + 1)
    steps = places[:, short] - gaps[short]
    others = [np.delete(steps, k, axis=0) for k in range(4)]
    lagrange = [
        (other / (other - step)).prod(axis=0) for other, step in zip(others, steps, strict=True)
    ]
    cells[short] = (run.take(places[:, short]) * lagrange).sum(axis=0)
    whole = run.copy()
    whole.put(gaps, cells)
    return whole


def expressed_bridged(run: Cells) -> Expression:
    """The same of one row, in which an empty one comes out as any numbers."""
    if not run.gaps:
        return run.values
    return only_if(run.blank.any(), lambda: _drawn_in(run), run.values).named("bridged")


def _drawn_in(run: Cells) -> Expression:
    last = run.values.size - 1
    here = lifted(np.arange(last + 1))
    # The nearest cells that are seen on each side, which are past the end if there is none.
    left = where(run.blank, -1, here).running_max()
    right = last - where(run.blank[::-1], -1, here).running_max()[::-1]
    places = left.at((left - 1).at_least(0)), left, right, right.at((right + 1).at_most(last))
    heights = [run.values.at(place.at_least(0).at_most(last)) for place in places]
    along = where(left < 0, 1, where(right > last, 0, (here - left) / (right - left).at_least(1)))
    straight = heights[1] + along * (heights[2] - heights[1])
    short = (left > 0) & (places[0] >= 0) & (right < last) & (places[3] <= last)
    short &= run.blank & (right - left <= SHORT_GAP + 1)
    cubic = lifted(0)
    for own, height in zip(places, heights, strict=True):
        for other in (other for other in places if other is not own):
            height *= (other - here) / where(short, other - own, 1)
        cubic += height
    return where(short, cubic, where(run.blank, straight, run.values))
