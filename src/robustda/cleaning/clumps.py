"""Clumps: rows of one class that lie together, and apart from every class.

A real subgroup and a bad batch look alike, so a clump is only described here. Each kind of rule
decides on held-out rows what to make of it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.distances import class_distances
from robustda.core.estimate import Estimate
from robustda.core.scatter import squared_norms

# A clump has at least this many rows, and this share of its class. With under twice as many
# different rows it is too small to describe, and its centre would give those rows away.
CLUMP_ROWS, CLUMP_SHARE = 4, 0.02
MOST_CLUMPS = 3
# Its centre is at least this many cut-offs from every class, and this many times as far as its
# rows usually are from that centre. Less takes the far end of a tail for a clump.
APART, COMPACT = 1.5, 3.0
# A clump with under this share of its class's variance looks like a stuck instrument.
STUCK = 0.15
# A shifted batch keeps its class's shape: it has at most this many times its variance, give or take
# the sampling error.
SAME_SHAPE = 1.1
# It lies outside the range of all classes in the first share of the columns, as real subgroups
# seldom do. The second will do if it is a large share of its class, or another class has one too.
OUTSIDE, LARGE_BATCH = (0.4, 0.15), 0.1
# A class may be swamped by the wrong labels of one with this many times its rows.
SWAMPING = 3


class Clump(NamedTuple):
    """Its rows are the far ones of its class within `reach` of its centre, in squared distance.

    It is `foreign` if it looks like a stuck instrument or a shifted batch.
    """

    label: int
    centre: Floats
    reach: float
    rows: int
    stuck: bool
    foreign: bool
    small: bool


def find_clumps(
    core: Estimate, cutoffs: Floats, usual: Floats, rows: Block, far: Mask, worth: float
) -> tuple[Clump, ...]:
    """Among the `far` ones of complete rows. `usual` is each class's median squared distance."""
    sizes = np.bincount(rows.labels)
    least, found, outside = np.maximum(CLUMP_ROWS / worth, CLUMP_SHARE * sizes), [], []
    for k in np.flatnonzero(np.bincount(rows.labels, far) >= least).tolist():
        outsiders = rows.values[far & (rows.labels == k)]
        for members, reach in _clumps_of_class(core, cutoffs, usual, k, outsiders, int(least[k])):
            cells, count = outsiders[members], len(members)
            centre, stuck = cells.mean(axis=0), bool(reach < cutoffs[k])
            spread = np.median(core.pooled.distances(cells - centre)) * count / (count - 1)
            alike = spread <= (SAME_SHAPE + 2.5 / np.sqrt(cells.size)) * usual[k]
            outside.append(_outside(centre, rows.values[~far]) if alike else 0.0)
            small = len(set(map(bytes, cells))) < 2 * CLUMP_ROWS / worth
            found.append(Clump(k, centre, reach, count, stuck, stuck, small))
    several = len({c.label for c, share in zip(found, outside, strict=True) if share >= OUTSIDE[1]})
    for i, clump in enumerate(found):
        likely = several > 1 or clump.rows >= LARGE_BATCH * sizes[clump.label]
        if outside[i] >= OUTSIDE[1 if likely else 0]:
            found[i] = clump._replace(foreign=True)
    return tuple(clump for clump in found if clump.foreign or not clump.small)


def unswamped(core: Estimate, clumps: tuple[Clump, ...]) -> Estimate:
    """With a rare class moved to its largest clump, if its core is just a copy of a large class.

    Wrong labels from the large class can outnumber the rare one's true rows.
    """
    centres, counts = core.centres.copy(), np.maximum(core.counts, 1)
    chance = 2 * chi2.quantile(0.999, centres.shape[1])
    for clump in sorted(clumps, key=lambda clump: clump.rows):
        k = clump.label
        same = class_distances(core, core.centres[[k]])[:, 0] < chance / counts[k]
        if not clump.stuck and (same & (counts > SWAMPING * counts[k])).any():
            centres[k] = clump.centre
    return core if np.array_equal(centres, core.centres) else core.changed(centres=centres)


def _outside(centre: Floats, sound: Floats) -> float:
    """The share of the columns in which a centre lies beyond 99% of the sound rows."""
    below = (sound < centre).mean(axis=0) + (sound == centre).mean(axis=0) / 2
    return float(np.mean(np.abs(below - 0.5) > 0.49))


def _clumps_of_class(
    core: Estimate, cutoffs: Floats, usual: Floats, label: int, values: Floats, least: int
) -> Iterator[tuple[Ints, float]]:
    """Each is grown from the row that has `least` others nearest, among some 400 that are tried."""
    points, cutoff = core.pooled.whiten(values - core.centres[label]), float(cutoffs[label])
    left, tight = np.arange(len(points)), 2 * STUCK * float(usual[label])
    for _ in range(MOST_CLUMPS):
        if len(points) < least:
            return
        lengths = squared_norms(points)
        seeds = np.argsort(lengths)[:: 1 + len(points) // 400]
        gaps = lengths[seeds, None] + lengths - 2 * points[seeds] @ points.T
        gaps = gaps[np.partition(gaps, least - 1, axis=1)[:, least - 1].argmin()]
        if (near := gaps <= cutoff).sum() < least / 2:
            return
        stuck = np.count_nonzero(gaps <= tight) >= max(least, near.sum() / 2)
        near, reach = (gaps <= tight, min(2 * tight, cutoff / 2)) if stuck else (near, 2 * cutoff)
        for _ in range(2):
            spreads = squared_norms(points - points[near].mean(axis=0))
            near = spreads <= reach
        if near.sum() >= least:
            apart = class_distances(core, values[left[near]].mean(axis=0, keepdims=True))[:, 0]
            separate = (apart > APART * cutoffs).all() and apart[label] > COMPACT * spreads[
                near
            ].mean()
            # Else it is only the middle of a cloud of gross rows.
            narrow = np.median(spreads[near | (spreads < apart[label] / 4)]) <= 0.75 * cutoff
            if stuck or (separate and narrow):
                yield left[near], reach
        points, left = points[~near], left[~near]
