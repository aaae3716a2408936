"""What a candidate learns from: a transformed sample, the verdict on it, and its folds."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from robustda.candidates.clouds import CloudRule, Clouds
from robustda.candidates.tuning import Tuning
from robustda.cleaning.moments import Cleaner, unflattened
from robustda.cleaning.screen import CORE_TAPER, Reading, Screen, Verdict
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import expansion
from robustda.core.columns.limits import Limits
from robustda.core.estimate import SET_ASIDE, Estimate
from robustda.core.moments import block_estimate
from robustda.core.rows import NARROW, Rows
from robustda.data.giveaways import without_giveaways
from robustda.data.levels import prior_rows
from robustda.data.schema import Schema
from robustda.data.transforms import Transforms
from robustda.heldout.calibration import Evidence
from robustda.heldout.folds import Fold, Folds

T = TypeVar("T")
# Cells in long tails are real if more than this share of the rows has one.
SLIPS = 0.2
# Odd rows may be what makes a class, if it has this many times the others' rate, and this share.
TELLING, TELLING_SHARE = 4, 0.2
# Of a table that is larger than its sample, a rule that cannot be fitted in one pass gets up to
# this many rows and cells, with at least this many rows of a class.
FITTED_ROWS, FITTED_CELLS, CLASS_ROWS = 40_000, 600_000, 100


@dataclass(frozen=True, eq=False)
class Training:
    """A sample that is sorted by class.

    Attributes
    ----------
    chooses_transforms
        Whether the user left the columns' scales to the fit.
    given
        Its rows after the transforms, with NaN for a blank.
    counts
        Each class's rows in the whole table.
    trust
        Factors on the rows' weights, such as the chance that each label is right.
    table
        For the final fit to a table that is larger than the sample: all its rows, transformed, and
        what cleans them as the sample was.
    """

    schema: Schema
    transforms: Transforms
    chooses_transforms: bool
    given: Block
    counts: Floats
    folds: Folds
    screen: Screen
    verdict: Verdict
    reading: Reading = Reading.TAILS
    trust: Floats | float = 1.0
    table: tuple[Rows, Cleaner] | None = None
    certain_labels: bool = False

    @property
    def labels(self) -> Ints:
        return self.given.labels

    @cached_property
    def weights(self) -> Floats:
        """How much each row counts, from 0 to 1. A class keeps its rows if it would have none."""
        weights = self.screen.weights(self.verdict, self.reading)
        if not (totals := np.bincount(self.labels, weights)).all():
            weights = np.where(totals[self.labels] > 0, weights, 1.0)
        return weights * self.trust

    @cached_property
    def rows(self) -> Block:
        """As they are fitted: repaired, weighed, and with their groups balanced."""
        return Block(self.verdict.filled, self.labels, self.weights * self.folds.balance)

    @cached_property
    def worths(self) -> Floats:
        """The independent rows that each row counts for."""
        return self.rows.weights_or_ones * self.folds.worth

    @cached_property
    def more(self) -> Training:
        """A larger sample of the table, cleaned alike. Where there is no more, this one."""
        if self.table is None:
            return self
        (table, cleaner), shares = self.table, self.counts / self.counts.sum()
        cells = FITTED_CELLS / max(len(self.screen.columns), table.n_columns / 20)
        wanted = max(min(FITTED_ROWS, cells), len(self.labels))
        least = min(CLASS_ROWS, max(FITTED_ROWS // len(shares), 10))
        given = table.sample(np.maximum(wanted * shares, least))
        verdict, trust = self.screen.verdict(given), np.ones(len(given))
        if cleaner.trust is not None:
            trust = np.nan_to_num(cleaner.trust(verdict.filled, given.labels)).clip(1e-3)
        folds = Folds.of(given, self.folds.design)
        return replace(self, given=given, folds=folds, verdict=verdict, trust=trust, table=None)

    @cached_property
    def unknown(self) -> Mask:
        """The cells that were filled in."""
        unknown = np.zeros(self.given.values.shape, dtype=bool)
        unknown[self.verdict.gapped] = self.verdict.gaps
        return unknown

    @property
    def repaired(self) -> Mask:
        """Those of them that were not blank, but impossible."""
        return self.unknown & ~np.isnan(self.given.values)

    @cached_property
    def limits(self) -> Limits:
        return self.screen.limits_for(self.verdict, self.weights)

    @cached_property
    def evidence(self) -> Evidence:
        """The rows that new data could well bring, on which scores are judged."""
        verdict = self.verdict
        if self.reading is Reading.CLUMPS:
            sound = self.screen.weights(verdict, self.reading) > SET_ASIDE
        else:
            sound = self.screen.weights(verdict, Reading.TAILS) > 0
            sound &= verdict.nearest <= CORE_TAPER[1]
        return self._evidence(sound)

    @cached_property
    def every_row(self) -> Evidence:
        """Those, and the rest of the classes' long tails, in which probabilities must hold too."""
        far = self.screen.weights(self.verdict, Reading.TAILS) > 0
        return self._evidence(far | (self.evidence.weights > 0))

    def _evidence(self, rows: Mask) -> Evidence:
        folds, labels = self.folds, self.labels
        weights = rows * folds.testable * folds.balance * folds.worth
        weights *= expansion(labels, self.counts, folds.balance)
        return Evidence.of(labels, weights, len(self.counts))

    @property
    def central(self) -> Mask:
        """The rows within the cut-off of some class, or in a clump."""
        return (self.verdict.nearest <= 1) | (self.verdict.clumps > 0)

    @property
    def odd_rows(self) -> float:
        """The independent rows that fit no class, or have an impossible cell."""
        odd = (self.verdict.nearest > 1) | self.repaired.any(axis=1)
        return self.folds.worth * float(self.folds.balance @ odd)

    def points(self) -> Floats:
        """The rows in coordinates where distances are comparable."""
        return self.screen.core.pooled.whiten(self.verdict.filled[:, self.screen.columns])

    def read_as(self, reading: Reading) -> Training:
        if reading is self.reading:
            return self
        return self.once(reading, lambda: replace(self, reading=reading))

    def without_long_tails(self) -> Training | None:
        """With the cells in long tails taken for slips, if they are few."""

        def narrowed() -> Training | None:
            counted = self.given.values[self.weights > 0]
            if (screen := self.screen.without_long_tails(counted)) is None:
                return None
            verdict = screen.verdict(self.given)
            rare = len(verdict.gapped) - len(self.verdict.gapped) <= SLIPS * len(self.given)
            return replace(self, screen=screen, verdict=verdict) if rare else None

        return self.once(Screen, narrowed)

    def with_telling_outliers(self) -> Training | None:
        """With a class's odd cells and rows taken as real, if it has far more than the others."""
        if self.screen.diagonal:
            return None
        verdict, labels, sizes = self.verdict, self.labels, np.bincount(self.labels)
        odd = (verdict.nearest > 1) | self.repaired.any(axis=1)
        odd &= np.isfinite(verdict.nearest) & (verdict.clumps == 0)
        counts = np.bincount(labels, odd)
        expected = sizes * (counts.sum() - counts + 1) / (sizes.sum() - sizes + 1)
        telling = counts > np.maximum(TELLING * expected, TELLING_SHARE * sizes + TELLING)
        if not telling.any():
            return None
        screen = self.screen.believing(self.given.take(odd & telling[labels]))
        return replace(self, screen=screen, verdict=screen.verdict(self.given))

    def without(self, fold: Fold) -> Training:
        return replace(self, trust=self.trust * fold.kept, table=None)

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of work on this sample, kept for whoever asks with the same key."""
        if key not in self._kept:
            self._kept[key] = work()
        return self._kept[key]

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def weigh(self) -> Callable[[Block], Floats]:
        """Gives the rows of the table their weights, from the pass over it if one has been made."""
        assert self.table is not None
        made = [self._kept[key] for key in [(Clouds, False), (Clouds, True)] if key in self._kept]
        return made[0].moments.weigh if made else self.table[1]

    def clouds(self, by_class: bool) -> Clouds:
        return self.once((Clouds, by_class), partial(self._clouds, by_class))

    @cached_property
    def summary(self) -> CloudRule:
        """The classes as clouds with one scatter, for a rule that has no such clouds of its own."""
        data = self
        if self.reading is Reading.CLUMPS and self.screen.clumps:
            table = self.table and (self.table[0], replace(self.table[1], reading=Reading.TAILS))
            data = replace(self, reading=Reading.TAILS, table=table)
        return Tuning(data.clouds(False), "auto", 1.0, None).rough()

    def _clouds(self, by_class: bool) -> Clouds:
        (n, p), g = self.given.values.shape, len(self.counts)
        given, rows, screen, verdict = self.given, self.rows, self.screen, self.verdict

        def refit(kept: Floats | None) -> Estimate:
            used, wide = rows if kept is None else rows.weighted(kept), p > max(n, NARROW)
            weights = used.weights_or_ones
            lost = None if wide else screen.lost_products(verdict, rows.labels, weights, by_class)
            return unflattened(block_estimate(used, g, by_class, wide, lost), screen, given)

        if self.table is None:
            moments = refit(None)
        else:
            moments = unflattened(self.table[1].estimate(self.table[0], by_class), screen, given)
        moments = without_giveaways(moments, rows, self.schema)
        adjusted = partial(_with_rare_levels_shrunk, self.schema, screen.columns, self.folds.worth)
        return Clouds(moments, given.values, rows, self.folds, self.limits, refit, adjusted)


def _with_rare_levels_shrunk(
    schema: Schema, shaping: Ints, worth: float, estimate: Estimate
) -> Estimate:
    """With a ridge on each rare level, as though more rows had shown it to have no effect."""
    if len(shaping) == len(schema.owners):
        return estimate
    rare, counts = np.delete(np.arange(len(schema.owners)), shaping), worth * estimate.counts + 1e-9
    ridge = np.zeros(len(schema.owners))
    rows = prior_rows(counts[:, None] * estimate.centres[:, rare], counts, schema.owners[rare])
    ridge[rare] = rows / counts.sum()
    return estimate.changed(scatters=tuple(s.scaled(1, ridge) for s in estimate.scatters))
