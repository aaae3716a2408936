"""What is dirt: gross rows and impossible cells, as against tails and clumps that lie apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, row_counts
from robustda.core.blocks import Block
from robustda.core.columns.limits import cell_limits
from robustda.core.columns.spread import class_slices
from robustda.core.densities import LinearDensities
from robustda.core.distances import class_distances
from robustda.core.estimate import Estimate
from robustda.core.impute import expected_values, surprises
from robustda.core.scatter import Scatter, squared_norms
from robustda.core.softmax import softmax
from robustda.methods.auto.growth import core_rows, grow
from robustda.methods.auto.workspace import Workspace

# In multiples of the core's cut-off, in squared distance: where a row's weight starts to fall,
# and where it is gross. Further out keeps more of real tails, and more dirt.
FULL, GROSS = 4.0, 16.0
# Cells are repaired in a row with one impossible cell, or up to this share of them.
REPAIRABLE = 0.2
# A cell is stray if it is this many deviations from its class, and from what its row predicts.
STRAY, MOST_STRAYS = 7.0, 3
# A clump has at least this many rows, and this share of its class.
CLUMP_ROWS, CLUMP_SHARE = 8, 0.05
# Its centre is at least this many cut-offs from every class, and this many times as far as its
# rows usually are from that centre. Less takes the far end of a tail for a clump.
APART, TIGHT = 1.5, 3.0
MOST_CLUMPS = 3
# The rows about it, out to halfway to the class, usually lie within this share of the cut-off.
# Else it is the middle of a cloud of gross rows.
WIDEST = 0.75
# A clump whose variance is under this share of its class's looks more like a stuck instrument
# than a subgroup. It keeps a component, but its rows count for this little, as if set aside.
TIGHTEST, TIGHT_WEIGHT = 0.15, 0.04
# Clumps are looked for among at most this many rows of a class.
MOST_OUTSIDERS = 400
# Cells are moved in to this many deviations, so that their squares keep some digits.
REACH = 1e4


class Screened(NamedTuple):
    """A sample, sorted by class, as the search may use it.

    Attributes
    ----------
    filled
        The rows with their `unknown` cells, blank or impossible, filled from their own class.
    blind
        The same, filled without the label, so that held-out scores learn nothing from it.
    weights
        From 1, down to 0 for a gross row.
    clumps
        0 for the body of a class, and from 1 up for its clumps that lie apart.
    ordinary
        The rows that are in a clump, or within the cut-off of some class.
    """

    filled: Floats
    blind: Floats
    unknown: Mask
    weights: Floats
    clumps: Ints
    ordinary: Mask


def taper(distances: Floats) -> Floats:
    """Weights for squared distances that are in multiples of the cut-off."""
    return np.where(distances <= GROSS, FULL / np.maximum(distances, FULL), 0.0)


def screen(sample: Block, counts: Floats) -> Screened:
    """Judge the rows from a core of each class that dirt cannot be in."""
    space, labels = Workspace(sample, counts, False, False), sample.labels
    trial, cutoff = grow(space, core_rows(space))
    judge, blank = space.in_original_units(trial), np.isnan(sample.values)
    reach = REACH * judge.pooled.deviations
    values = sample.values.clip(
        judge.centres.min(axis=0) - reach, judge.centres.max(axis=0) + reach
    )
    slices = class_slices(labels, len(counts))
    # A class that is wider than the others is measured against its own spread.
    usual = np.array([np.median(trial.distances[rows]) for rows in slices])
    cutoffs = cutoff * np.maximum(usual / (np.median(trial.distances) + 1e-9), 1)

    filled = expected_values(judge, values, labels, blank) if blank.any() else values
    farness = (class_distances(judge, filled) / cutoffs[:, None]).min(axis=0)
    clumps, groups, centres = np.zeros(len(labels), dtype=np.intp), labels.copy(), [judge.centres]
    tight = np.zeros(len(labels), dtype=bool)
    for k, rows in enumerate(slices):
        outsiders = rows.start + np.flatnonzero(farness[rows] > 1)
        least = max(CLUMP_ROWS, CLUMP_SHARE * (rows.stop - rows.start))
        for number, members in enumerate(_clumps(judge, filled, outsiders, least, cutoffs, k), 1):
            clumps[members], groups[members] = number, sum(map(len, centres))
            centres.append(filled[members].mean(axis=0, keepdims=True))
            spread = judge.pooled.distances(filled[members] - centres[-1]).mean()
            tight[members] = spread < TIGHTEST * usual[k]

    limits = cell_limits(judge, sample, space.standard.spread)
    most = max(int(REPAIRABLE * values.shape[1]), values.shape[1] > 2)
    unknown = blank | (limits.outside(values, most) & (clumps == 0)[:, None])
    if len(far := np.flatnonzero((farness > 1) & (clumps == 0))):
        residuals, spare = values[far] - judge.centres[labels[far]], most + row_counts(blank[far])
        unknown[far] = _with_strays(
            judge.pooled, residuals, unknown[far], spare, cutoffs[labels[far]]
        )
    blind = filled
    if len(rows_with_gaps := np.flatnonzero(row_counts(unknown))):
        places = np.concatenate(centres)
        parts = Estimate(places, judge.scatters, 1.0 * np.bincount(groups, minlength=len(places)))
        filled = expected_values(parts, values, groups, unknown)
        farness = (class_distances(judge, filled) / cutoffs[:, None]).min(axis=0)
        blind = filled.copy()
        blind[rows_with_gaps] = _blindly(parts, values[rows_with_gaps], unknown[rows_with_gaps])
    weights = np.select([tight, clumps > 0], [TIGHT_WEIGHT, 1.0], taper(farness))
    weights[row_counts(unknown) == values.shape[1]] = 0.0
    # A class must have rows to be described by, however odd they are.
    weights[np.bincount(labels, weights)[labels] == 0] = 1.0
    return Screened(filled, blind, unknown, weights, clumps, (farness <= 1) | (clumps > 0))


def _with_strays(
    scatter: Scatter, residuals: Floats, unknown: Mask, most: Ints, cutoffs: Floats
) -> Mask:
    """The unknown cells, and those few stray ones without which a row would fit its class."""
    found, stray = unknown.copy(), np.abs(residuals) > STRAY * scatter.deviations
    for _ in range(MOST_STRAYS):
        sizes = np.abs(surprises(scatter, residuals, found)[1]) * (stray & ~found)
        rows = np.flatnonzero(sizes.max(axis=1) > STRAY)
        if not len(rows):
            break
        found[rows, sizes[rows].argmax(axis=1)] = True
    fits = scatter.distances(complete(scatter, residuals, found).residuals) <= cutoffs
    return np.where((fits & (row_counts(found) <= most))[:, None], found, unknown)


def _blindly(parts: Estimate, values: Floats, unknown: Mask) -> Floats:
    """The rows with unknown cells at their means, whichever part of whichever class they are in."""
    scores = LinearDensities(parts).partial_log_densities(values, unknown)
    centres = softmax(scores + np.log(parts.counts + 1e-9)[:, None]).T @ parts.centres
    return expected_values(parts.changed(centres=centres), values, np.arange(len(values)), unknown)


def _clumps(
    judge: Estimate, values: Floats, outsiders: Ints, least: float, cutoffs: Floats, label: int
) -> list[Ints]:
    """Groups of one class's outsiders that are no wider than the class, and apart from all."""
    found: list[Ints] = []
    if len(outsiders) < least:
        return found
    points, cutoff = judge.pooled.whiten(values[outsiders] - judge.centres[label]), cutoffs[label]
    for _ in range(MOST_CLUMPS):
        if len(points) < least:
            break
        lengths = squared_norms(points)
        seeds = np.argsort(lengths)[:: 1 + len(points) // MOST_OUTSIDERS]
        gaps = lengths[seeds, None] + lengths - 2 * points[seeds] @ points.T
        nearest = np.partition(gaps, int(least) - 1, axis=1)[:, int(least) - 1]
        near = gaps[nearest.argmin()] <= cutoff
        if near.sum() < least / 2:
            break
        for _ in range(2):
            spreads = squared_norms(points - points[near].mean(axis=0))
            near = spreads <= 2 * cutoff
        members = outsiders[near]
        apart = class_distances(judge, values[members].mean(axis=0, keepdims=True))[:, 0]
        separate = (apart > APART * cutoffs).all() and apart[label] > TIGHT * spreads[near].mean()
        compact = np.median(spreads[near | (spreads < apart[label] / 4)]) <= WIDEST * cutoff
        # The centre of a few rows and their copies would give those rows away.
        distinct = len(np.unique(values[members], axis=0)) >= CLUMP_ROWS
        if len(members) >= least and distinct and separate and compact:
            found.append(members)
        points, outsiders = points[~near], outsiders[~near]
    return found
