"""The screen: learnt from a sample, it gives the verdict on any labelled row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.cleaning.clumps import CLUMP_ROWS, Clump, find_clumps, unswamped
from robustda.cleaning.core import REPAIRABLE, diagonal_core, grown_core, wild_limits
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import row_counts
from robustda.core.blocks import Block
from robustda.core.columns.limits import DEVIATIONS, Limits, cell_limits
from robustda.core.columns.spread import (
    NORMAL_MAD,
    Spread,
    class_slices,
    column_medians,
    lower_median,
)
from robustda.core.densities import LinearDensities
from robustda.core.distances import class_distances, own_distances
from robustda.core.estimate import Estimate
from robustda.core.impute import expected_values, lost_products
from robustda.core.softmax import softmax
from robustda.data.transforms.whole_rows import bridged

# In multiples of the cut-off, in squared distance: where a row's weight starts to fall and where it
# ends, if tails are distrusted and if they are believed. Further out keeps more of real tails, and
# more dirt.
CORE_TAPER, TAIL_TAPER = (2.0, 9.0), (4.0, 16.0)
# A far row is gross if most of its cells lie this many robust deviations from its class.
GROSS = 2.5
# The weight of a row in a stuck clump, which keeps a component but counts as set aside.
STUCK_WEIGHT = 0.04
# Few rows show little of a column's tail, and among thousands of cells some always lie past it. So
# without correlations, the range of possible cells grows by this share of its width on each side.
EXTRA_ROOM = 0.5
# Cells are moved in to this many deviations, so that their squares keep some digits.
HORIZON = 1e4


class Reading(Enum):
    """How much of what lies outside the classes' cores is taken to be real."""

    CORE = "rows near their own class"
    TAILS = "rows in a long tail of any class, unless they are a foreign clump"
    CLUMPS = "those, and every clump"


class Verdict(NamedTuple):
    """On a block of rows. Distances are squared, in multiples of the cut-off, and at least 1.

    Attributes
    ----------
    filled
        The values, with blank and impossible cells at their expected values.
    gapped, gaps
        The rows that have such cells, and for each of those rows which cells they are.
    own, nearest
        The distance from the row's own class, and from the nearest. A gross row's are infinite.
    clumps
        The number of the row's clump, counting from 1, or 0.
    """

    filled: Floats
    gapped: Ints
    gaps: Mask
    own: Floats
    nearest: Floats
    clumps: Ints


@dataclass(frozen=True, eq=False)
class Screen:
    """Judges the shaping `columns`, of which the core, the spread, the limits and the clumps are.

    Attributes
    ----------
    cutoffs
        For each class, the squared distance within which a row is ordinary.
    typical
        For every column, what stands in for a cell that the rest of its row does not predict.
    diagonal
        Whether correlations are ignored. Cells are then filled without their label.
    spectrum
        The columns, in order, along which gaps are bridged.
    """

    columns: Ints
    core: Estimate
    cutoffs: Floats
    spread: Spread
    limits: Limits
    typical: Floats
    diagonal: bool
    spectrum: Ints | None = None
    clumps: tuple[Clump, ...] = ()

    @staticmethod
    def of(
        sample: Block,
        n_classes: int,
        columns: Ints,
        worth: float = 1.0,
        diagonal: bool = False,
        spectrum: Ints | None = None,
    ) -> tuple[Screen, Verdict]:
        """The screen for a sample that is sorted by class, and its verdict on that sample.

        Each row is `worth` that many independent ones.
        """
        p, g = sample.values.shape[1], n_classes
        judged = sample if len(columns) == p else sample.columns(columns)
        diagonal = diagonal or len(columns) > worth * len(sample)
        core = diagonal_core(judged, g) if diagonal else grown_core(judged, g, worth)
        # A class that is wider than the others is measured against its own spread.
        usual = np.array(
            [lower_median(core.distances[at]) for at in class_slices(sample.labels, g)]
        )
        widths = np.clip(usual / (lower_median(core.distances) + 1e-9), 1, 1e4)
        cutoffs = core.cutoff * np.where(np.bincount(sample.labels) >= 2 * CLUMP_ROWS, widths, 1)

        limits, typical = cell_limits(core.estimate, judged, core.spread), np.zeros(p)
        if len(columns) < p:
            seen = np.count_nonzero(sample.values == sample.values, axis=0)
            typical = np.count_nonzero(sample.values == 1, axis=0) / np.maximum(seen, 1)
        if diagonal:
            room = EXTRA_ROOM * (limits.high - limits.low)
            limits = Limits(limits.low - room, limits.high + room)
            typical[columns] = np.nan_to_num(column_medians(judged.values), posinf=0, neginf=0)
        parts = core.estimate, cutoffs, core.spread, limits, typical, diagonal, spectrum
        screen = Screen(columns, *parts)
        verdict = screen.verdict(sample)
        if clumps := screen._clumps_among(judged, verdict, usual, worth):
            if diagonal:  # Among like columns, any subgroup would pass for a shifted batch.
                clumps = tuple(c._replace(foreign=c.stuck, small=False) for c in clumps)
            elif (moved := unswamped(screen.core, clumps)) is not screen.core:
                stayed = (moved.centres == screen.core.centres).all(axis=1)
                clumps = tuple(c for c in clumps if stayed[c.label])
                spread = core.spread._replace(
                    medians=np.where(stayed[:, None], core.spread.medians, moved.centres)
                )
                limits = cell_limits(moved, judged, spread)
                screen = replace(screen, core=moved, spread=spread, limits=limits)
            screen = replace(screen, clumps=clumps)
            verdict = screen.verdict(sample)
        return screen, verdict

    def _clumps_among(
        self, judged: Block, verdict: Verdict, usual: Floats, worth: float
    ) -> tuple[Clump, ...]:
        """A clump may lie past the limits, so here no cell counts as impossible."""
        rows, far = verdict.gapped, verdict.nearest > 1
        cells = judged.values[rows].clip(*self._horizon)
        far[rows] |= (self._shaping(verdict.gaps) & (cells == cells)).any(axis=1)
        if np.count_nonzero(far) < CLUMP_ROWS or far.all():
            return ()
        values = self._shaping(verdict.filled).copy()
        values[rows] = np.where(cells == cells, cells, values[rows])
        return find_clumps(self.core, self.cutoffs, usual, judged.with_values(values), far, worth)

    def without_long_tails(self, sample: Floats) -> Screen | None:
        """A screen that takes the sample's cells in long tails for slips, if it has any."""
        if self.diagonal:
            return None
        wild, limits, values = wild_limits(self.spread), self.limits, self._shaping(sample)
        if (wild.low <= limits.low).all() and (wild.high >= limits.high).all():
            return None
        lower = ((values >= limits.low) & (values < wild.low)).any(axis=0)
        higher = ((values <= limits.high) & (values > wild.high)).any(axis=0)
        if not (lower | higher).any():
            return None
        low, high = np.where(lower, wild.low, limits.low), np.where(higher, wild.high, limits.high)
        usual = None if limits.usual is None else limits.usual.clip(low, high)
        return replace(self, limits=Limits(low, high, usual))

    def believing(self, rows: Block) -> Screen:
        """A screen to which those rows are ordinary ones of their classes."""
        values = self._shaping(rows.values)
        values = np.where(np.abs(values) < np.abs(self._horizon).max(axis=0), values, np.nan)
        distances, cutoffs = class_distances(self.core, values, np.isnan(values)), self.cutoffs * 1
        np.maximum.at(cutoffs, rows.labels, 1.1 * distances[rows.labels, np.arange(len(rows))])
        # What such rows have shown in one column, they may yet show in any.
        middle, deviations = self.core.middle, self.core.pooled.deviations
        steps = np.nan_to_num((values - middle) / deviations)
        low, high = (middle + 1.5 * reach * deviations for reach in (steps.min(), steps.max()))
        limits = Limits(np.minimum(self.limits.low, low), np.maximum(self.limits.high, high))
        return replace(self, cutoffs=cutoffs, limits=limits)

    @np.errstate(all="ignore")
    def verdict(self, block: Block) -> Verdict:
        """Only the rows past the cut-off are examined: a bad cell in any other does no harm."""
        given, labels, n = block.values, block.labels, len(block)
        values = self._shaping(given)
        odd = ~(own_distances(self.core, values, labels) <= self.cutoffs.take(labels))
        if self.diagonal:  # Among thousands of cells, one does not show in the distance.
            odd |= ~self.limits.inside(values).all(axis=1)
        if values is not given:
            odd |= np.isnan(given).any(axis=1)
        own, nearest, clumps = np.ones(n), np.ones(n), np.zeros(n, dtype=np.intp)
        if not len(rows := np.flatnonzero(odd)):
            return Verdict(given, rows, np.zeros((0, given.shape[1]), bool), own, nearest, clumps)

        cells = values.take(rows, axis=0)
        found = self._examined(cells, labels[rows])
        repaired, unknown, own[rows], nearest[rows], clumps[rows] = found
        filled = given
        if values is not given or (repaired != cells).any():
            if values is not given:
                repaired, unknown = self._widened(repaired, unknown, given.take(rows, axis=0))
            filled = given.copy()
            filled[rows] = repaired
        counts = row_counts(unknown)
        own[rows[counts == given.shape[1]]] = nearest[rows[counts == given.shape[1]]] = np.inf
        gapped = np.flatnonzero(counts)
        return Verdict(filled, rows[gapped], unknown[gapped], own, nearest, clumps)

    def _examined(self, cells: Floats, labels: Ints) -> tuple[Floats, Mask, Floats, Floats, Ints]:
        """The rows repaired, their unknown cells, and the last three fields of their verdict."""
        blank, (n, p) = np.isnan(cells), cells.shape
        outside = self.limits.outside(cells, max(int(REPAIRABLE * p), p > 2))
        near, parts = cells.clip(*self._horizon), labels
        clumps: Ints = np.zeros(n, dtype=np.intp)
        if self.clumps:
            clumps = self._clump_of(near, labels, blank)
            outside[clumps > 0] = False
            parts = np.where(clumps > 0, len(self.cutoffs) - 1 + clumps, labels)
        near = self._filled(near, parts, blank | outside)
        distances = np.maximum(class_distances(self.core, near) / self.cutoffs[:, None], 1)
        own, nearest = distances[labels, np.arange(n)], distances.min(axis=0)

        reach = (GROSS + 2 / p) / NORMAL_MAD * self.spread.class_steps.take(labels, axis=0)
        off = np.abs(cells - self.spread.medians.take(labels, axis=0)) > reach
        gross = (2 * row_counts(off & ~outside) > p - row_counts(blank)) & (nearest > 1.0)
        gross &= clumps == 0
        clumps[nearest <= 1], own[gross], nearest[gross] = 0, np.inf, np.inf
        return near, blank | outside, own, nearest, clumps

    def weights(self, verdict: Verdict, reading: Reading) -> Floats:
        """How much each row counts under that reading, from 0 to 1."""
        if reading is Reading.CORE:
            weights = _tapered(verdict.own, *CORE_TAPER) ** 2
        else:
            weights = _tapered(verdict.nearest, *TAIL_TAPER)
        for number, clump in enumerate(self.clumps, 1):
            if reading is Reading.CLUMPS and not clump.small:
                weights[verdict.clumps == number] = STUCK_WEIGHT if clump.stuck else 1.0
            elif reading is Reading.CORE or clump.foreign:
                weights[verdict.clumps == number] = 0.0
        return weights

    def limits_for(self, verdict: Verdict, weights: Floats) -> Limits:
        """For every column, and wide enough for the clumps whose rows have any weight."""
        limits, counted = self.limits, np.unique(verdict.clumps[weights > 0]) if self.clumps else ()
        if centres := [self.clumps[number - 1].centre for number in counted if number]:
            reach = DEVIATIONS * self.core.pooled.deviations
            low, high = np.min(centres, axis=0), np.max(centres, axis=0)
            limits = Limits(
                np.where(low - reach / 2 < limits.low, low - reach, limits.low),
                np.where(high + reach / 2 > limits.high, high + reach, limits.high),
            )
        if len(self.columns) == len(self.typical):
            return limits
        bounds = np.outer([-1.0, 2.0, -1.0, 2.0], np.ones(len(self.typical)))
        bounds[:2, self.columns] = limits.low, limits.high
        if limits.usual is None:
            return Limits(bounds[0], bounds[1])
        bounds[2:, self.columns] = limits.usual
        return Limits(bounds[0], bounds[1], bounds[2:])

    def lost_products(
        self, verdict: Verdict, labels: Ints, weights: Floats, by_class: bool
    ) -> Floats | None:
        """The cross-products that the filled cells lack, pooled or by class: EM's correction."""
        if self.diagonal or not len(verdict.gapped):
            return None
        g, p, rows = len(self.cutoffs), len(self.typical), verdict.gapped
        core = self.core.changed(scatters=self.core.scatters * g) if by_class else self.core
        lost = lost_products(core, labels[rows], self._shaping(verdict.gaps), weights[rows])
        if len(self.columns) == p:
            return lost
        whole = np.zeros((len(lost), p, p))
        whole[:, self.columns[:, None], self.columns] = lost
        return whole

    def blind(self, verdict: Verdict) -> Floats:
        """The shaping columns, filled without the labels, which held-out scores must not learn."""
        values, rows = self._shaping(verdict.filled), verdict.gapped
        if self.diagonal or not len(rows):
            return values
        parts, unknown, blind = self._parts, self._shaping(verdict.gaps), values.copy()
        scores = LinearDensities(parts).partial_log_densities(values[rows], unknown)
        centres = softmax(scores + np.log(parts.counts + 1e-9)[:, None]).T @ parts.centres
        each = np.arange(len(rows))
        blind[rows] = expected_values(parts.changed(centres=centres), values[rows], each, unknown)
        return blind

    @cached_property
    def _parts(self) -> Estimate:
        """The classes' cores and then the clumps, as centres with one scatter."""
        if not self.clumps:
            return self.core
        centres = np.vstack([self.core.centres, *(clump.centre for clump in self.clumps)])
        counts = np.r_[self.core.counts, [clump.rows for clump in self.clumps]]
        return Estimate(centres, self.core.scatters, counts)

    @cached_property
    def _horizon(self) -> tuple[Floats, Floats]:
        reach, centres = HORIZON * self.core.pooled.deviations, self.core.centres
        return centres.min(axis=0) - reach, centres.max(axis=0) + reach

    def _shaping(self, cells: np.ndarray) -> np.ndarray:
        return cells if len(self.columns) == cells.shape[1] else cells.take(self.columns, axis=1)

    def _clump_of(self, cells: Floats, labels: Ints, blank: Mask) -> Ints:
        centres = self._parts.centres[len(self.cutoffs) :]
        distances = class_distances(self._parts.changed(centres=centres), cells, blank)
        distances /= np.array([[clump.reach] for clump in self.clumps])
        distances[np.array([[clump.label] for clump in self.clumps]) != labels] = np.inf
        far = own_distances(self.core, cells, labels, blank) > self.cutoffs.take(labels)
        return np.where(far & (distances.min(axis=0) <= 1), distances.argmin(axis=0) + 1, 0)

    def _filled(self, cells: Floats, parts: Ints, unknown: Mask) -> Floats:
        if not unknown.any():
            return cells
        if not self.diagonal:
            return expected_values(self._parts, cells, parts, unknown)
        typical = self.typical[self.columns]
        gaps = np.where(unknown, np.nan, cells - typical)
        if self.spectrum is not None:
            run = self.columns.searchsorted(self.spectrum)
            gaps[:, run] = bridged(gaps[:, run])
        return np.where(unknown, typical + np.nan_to_num(gaps), cells)

    def _widened(self, cells: Floats, unknown: Mask, given: Floats) -> tuple[Floats, Mask]:
        """The shaping columns' cells among those of the rare levels."""
        gaps = np.isnan(given)
        filled = np.where(gaps, self.typical, given)
        filled[:, self.columns], gaps[:, self.columns] = cells, unknown
        return filled, gaps


def _tapered(distances: Floats, full: float, end: float) -> Floats:
    return np.where(distances <= end, full / np.maximum(distances, full), 0.0)
