"""Which columns of a new batch are spread otherwise than in the training table.

The batch is set against a mixture of the training classes, with the shares that suit it best. So
more cases of one class are not taken for a change in the columns that mark that class.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import erfc
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.data.baseline import Baseline
from robustda.errors import InputError, warn
from robustda.model.model import Model
from robustda.text.tables import Column, ResultTable, names
from robustda.text.terminal import clip
from robustda.text.words import counted, joined, percent

if TYPE_CHECKING:
    import pandas as pd

# The most that chance may raise an alarm for a whole batch, and the least shift that is worth one,
# as a share of the rows.
LEVEL, LEAST_SHIFT = 0.02, 0.1
# So many rows of a batch are enough to look at, drawn at random.
ENOUGH_ROWS = 20_000
# The shares are found again, without the columns that stood out most, at most this often.
ROUNDS = 4
NAMED = 4


@dataclass(frozen=True)
class Tally:
    """Some rows, and how many of them have each of the baseline's traits. Tallies add up."""

    rows: int = 0
    counts: Floats = field(default_factory=lambda: np.zeros(1))

    @staticmethod
    def of(model: Model, values: Floats, whole: int | None = None) -> Tally:
        """Of encoded rows, which may be part of a batch of `whole` rows."""
        if (baseline := model.baseline()) is None:
            return Tally()
        if (rate := ENOUGH_ROWS / max(whole or len(values), 1)) < 1:
            values = values[np.random.default_rng(0).random(len(values)) < rate]
        cells = model.transforms.as_measured().forward(np.asarray(values, dtype=float))
        return Tally(len(cells), baseline.tally(cells))

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.rows + other.rows, self.counts + other.counts)


class _Tests(NamedTuple):
    """By trait: its share of the rows, the share expected, and the likelihood ratio statistic."""

    observed: Floats
    expected: Floats
    statistics: Floats


@dataclass(frozen=True, eq=False)
class Drift:
    """The features, most shifted first. `shifts` are the largest gaps in a share of the rows."""

    columns: list[str]
    shifted: Mask
    kinds: list[str]
    shifts: Floats
    p_values: Floats
    notes: list[str]

    @staticmethod
    def of(model: Model, tally: Tally) -> Drift:
        baseline, count = model.baseline(), len(model.schema.features)
        if baseline is None:
            raise InputError(
                "This needs the summaries that robustda 0.2 did not save with a model. Fit the "
                "model again, and save it anew."
            )
        owners, trusted = np.r_[np.arange(count), baseline.features], np.ones(count, dtype=bool)
        for _ in range(ROUNDS):
            tests = _tested(baseline, tally, _shares(baseline, tally, trusted[owners]))
            gaps = np.abs(tests.observed - tests.expected)
            p_values = np.array([erfc(z) for z in np.sqrt(tests.statistics / 2).tolist()])
            found = (p_values < LEVEL / len(owners)) & (gaps >= LEAST_SHIFT)
            worst = found & trusted[owners]
            if not worst.any():
                break
            trusted[owners[worst & (tests.statistics >= tests.statistics[worst].max() / 2)]] = False
        order = np.lexsort((-np.where(found, gaps, tests.statistics), ~found))
        traits = order[np.sort(np.unique(owners[order], return_index=True)[1])]
        words = [_words(baseline, tests, trait, owners[trait]) for trait in traits.tolist()]
        return Drift(
            [model.schema.names[j] for j in owners[traits]],
            found[traits],
            [kind for kind, _ in words],
            gaps[traits],
            np.minimum(p_values[traits] * len(owners), 1),
            [note for _, note in words],
        )

    def listed(self) -> dict[str, list[Any]]:
        return {
            "column": self.columns,
            "shifted": self.shifted.tolist(),
            "kind": self.kinds,
            "shift": self.shifts.tolist(),
            "p_value": self.p_values.tolist(),
            "note": self.notes,
        }

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.listed()).set_index("column")

    @property
    def count(self) -> int:
        return int(self.shifted.sum())

    @property
    def answer(self) -> str:
        if not self.count:
            return "No column has shifted from the training table."
        verb = "has" if self.count == 1 else "have"
        return f"{counted(self.count, 'column')} {verb} shifted from the training table."

    @property
    def evidence(self) -> str:
        pairs = zip(self.columns, self.notes[: min(self.count, NAMED)], strict=False)
        named = joined((f"{clip(name)} ({note})" for name, note in pairs), NAMED + 1, self.count)
        return f"Unless the cases themselves differ, check {named}." if self.count else ""

    def table(self) -> ResultTable:
        shown = slice(max(self.count, 10))
        columns = (
            names("shifted", np.where(self.shifted, "yes", "no")[shown]),
            Column("largest gap, % of rows", 100 * self.shifts[shown], "percent"),
            Column("p", self.p_values[shown], "p"),
            names("where", self.notes[shown]),
        )
        note = (
            "The expected shares are the training table's, with the classes in the shares that "
            "suit these rows best. The p-values allow for the number of tests."
        )
        return ResultTable("Drift", (names("column", self.columns[shown]),), columns, note)


def drift_of(model: Model, values: Floats) -> Drift | None:
    """None for a model file that has no baseline."""
    return None if model.baseline() is None else Drift.of(model, Tally.of(model, values))


def warn_of_drift(model: Model, tally: Tally) -> None:
    if tally.rows and (drift := Drift.of(model, tally)).count:
        warn(f"{drift.answer} {drift.evidence}")


def _shares(baseline: Baseline, tally: Tally, trusted: Mask) -> Floats:
    """The classes' shares, by least squares on the traits in which the classes clearly differ."""
    sizes, prior = np.maximum(baseline.sizes, 1)[:, None], baseline.shares
    rates, pooled = baseline.counts / sizes, (baseline.counts.sum(axis=0) + 0.5) / (sizes.sum() + 1)
    variances, freedom = pooled * (1 - pooled), len(sizes) - 1
    between = baseline.worth * (sizes * (rates - pooled) ** 2).sum(axis=0) / variances
    room = np.log(len(pooled))
    telling = trusted & (between > freedom + 2 * np.sqrt(freedom * room) + room)
    if not (telling.any() and tally.rows):
        return prior
    scale = np.sqrt(variances[telling])
    design = (rates - prior @ rates)[:, telling] / scale
    target = (tally.counts / tally.rows - prior @ rates)[telling] / scale
    # The ridge holds classes that the traits do not tell apart at their training shares.
    gram, pull = design @ design.T + 0.01 * np.eye(len(prior)), design @ target + 0.01 * prior
    present: Ints = np.arange(len(prior))
    while True:
        ones = np.ones(len(present))
        free, spread = np.linalg.solve(gram[np.ix_(present, present)], np.c_[pull[present], ones]).T
        shares = free + spread * (1 - free.sum()) / spread.sum()
        if (shares >= 0).all():
            return np.bincount(present, shares, len(prior)).astype(float)
        present = present[shares > shares.min() / 2]


@np.errstate(all="ignore")
def _tested(baseline: Baseline, tally: Tally, shares: Floats) -> _Tests:
    """Two-sample tests. A value's or a level's share is of the cells that are not blank."""
    count, sizes = len(baseline.schema.features), np.maximum(baseline.sizes, 1)
    rates = shares / sizes @ baseline.counts
    among, filled = (
        np.r_[np.full(count, whole), own[baseline.features]]
        for whole, own in ((tally.rows, tally.counts), (1.0, rates))
    )
    # A model that was fitted to groups is likely to be given such groups again.
    new, old = baseline.worth * among, baseline.worth * filled / (shares**2 / sizes).sum()
    observed, expected = tally.counts / among, rates / filled
    pooled, statistics = (new * observed + old * expected) / (new + old), np.zeros(len(rates))
    for size, share in (new, observed), (old, expected):
        for own, both in (share, pooled), (1 - share, 1 - pooled):
            statistics += 2 * size * np.nan_to_num(own * np.log(own / both), posinf=0.0, neginf=0.0)
    known = np.isfinite(observed + expected)
    return _Tests(*(np.where(known, own, 0).clip(0) for own in (observed, expected, statistics)))


def _words(baseline: Baseline, tests: _Tests, trait: int, owner: int) -> tuple[str, str]:
    """Whether it is of "blanks", "values" or "levels", and what was seen."""
    count, levels = len(baseline.schema.features), baseline.schema.features[owner].levels
    shares = np.array([tests.observed[trait], tests.expected[trait]])
    if trait < count:
        kind, what, shares = "blanks", "blank or a new level" if levels else "blank", 1 - shares
    elif levels:
        kind, what = "levels", f"are {clip(levels[int(baseline.marks[trait - count])])}"
    else:
        kind, what = "values", f"under {baseline.marks[trait - count]:.6g}"
    observed, expected = (percent(round(share, 9), 0) for share in shares.tolist())
    return kind, f"{observed} {what}, against {expected}"
