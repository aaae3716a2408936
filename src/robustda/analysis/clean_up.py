"""What a user's corrections changed, and what they did to the hit ratio on the same rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robustda.analysis.validation.hit_ratios import Validation
from robustda.core.arrays import Floats, Ints
from robustda.data.schema import positions
from robustda.text.words import counted, figure, joined


@dataclass(frozen=True)
class Changes:
    """How many cells and labels were corrected, and the rows that were excluded or found right."""

    cells: int = 0
    labels: int = 0
    excluded: frozenset[int] = frozenset()
    kept: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def text(self, unit: str = "row") -> str:
        tallies = (
            (self.cells, "cell", "corrected"),
            (self.labels, "label", "corrected"),
            (len(self.excluded), unit, "excluded"),
            (len(self.kept), unit, "checked and kept"),
        )
        return joined(
            f"{counted(count, noun)} {'was' if count == 1 else 'were'} {fate}"
            for count, noun, fate in tallies
            if count
        )


class BeforeAfter(NamedTuple):
    """Held-out hit ratios on the rows that both studies tested, against the corrected labels.

    `excluded` is the earlier hit ratio of the excluded rows, if any of them was tested.
    """

    rows: int
    before: float
    after: float
    excluded: float | None

    def text(self) -> str:
        words = (
            f"On the same {counted(self.rows, 'row')} and their present labels, the held-out hit "
            f"ratio was {figure(self.before)}% before these changes and is {figure(self.after)}% "
            "after."
        )
        if self.excluded is None:
            return words
        words += f" Neither figure counts the excluded rows, which scored {figure(self.excluded)}%."
        if self.excluded < self.before:
            words += " If such rows will turn up again, both are too good."
        return words


def before_and_after(
    before: Validation, rows_before: Ints, after: Validation, rows_after: Ints, changes: Changes
) -> BeforeAfter | None:
    """Each validation comes with its data's row numbers. None if no row was tested in both."""
    earlier, later = rows_before[before.rows], rows_after[after.rows]
    if not len(shared := np.intersect1d(earlier, later)):
        return None
    labels = np.full(max(earlier.max(), later.max()) + 1, -1)
    labels[later] = after.labels
    classes = np.array(positions(after.classes.tolist(), before.classes.tolist()))
    weights = np.bincount(later, after.lead.tested.weights) / np.bincount(later).clip(1)

    def percent(numbers: Ints, hits: Floats) -> float:
        """A row counts once, however often it was tested."""
        means = np.bincount(numbers, hits)[shared] / np.bincount(numbers)[shared]
        return 100 * float(np.average(means, weights=weights[shared]))

    was_right = classes[before.lead.predicted] == labels[earlier]
    gone = np.isin(earlier, list(changes.excluded))
    excluded = before.lead.tested.ratio(before.lead.hits, gone).percent if gone.any() else None
    ratios = percent(earlier, 1.0 * was_right), percent(later, 1.0 * after.lead.hits)
    return BeforeAfter(len(shared), *ratios, excluded)
