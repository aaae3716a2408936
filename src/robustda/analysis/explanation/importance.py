"""Which columns matter: the log likelihood that held-out rows lose without each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.analysis.validation.hit_ratios import Validation
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.threads import one_blas_thread
from robustda.model.model import Model
from robustda.text.words import joined

# A row is scored once for each column. These are the most scorings in all, and the fewest rows.
MOST_SCORINGS, LEAST_ROWS = 60_000, 300
# A column stands out if its loss is this many standard errors above 0, and at least this much.
ERRORS, LEAST_LOSS = 2.0, 0.001
# No row's label counts as less likely than this, so that one row cannot decide.
LEAST_CHANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Importance:
    """For each column, the rise in the mean log loss of so many `rows`, and its standard error."""

    names: Sequence[str]
    losses: Floats
    errors: Floats
    rows: int

    @cached_property
    def ranking(self) -> Ints:
        return np.argsort(-self.losses, kind="stable")

    @property
    def clear(self) -> list[int]:
        """The columns that stand out, in order."""
        clear = self.losses > np.maximum(ERRORS * self.errors, LEAST_LOSS)
        return self.ranking[clear[self.ranking]].tolist()

    def sentence(self, most: int) -> str:
        if not (clear := self.clear[:most]):
            return "No one column stands out: held-out rows do about as well without any of them."
        costs = joined(f"{self.losses[j]:.3f} without {self.names[j]}" for j in clear)
        return f"The log loss of held-out rows rises by {costs}."


def importance(names: Sequence[str], found: Validation) -> Importance:
    """From a validation that has kept its folds' rules. A column that a fold left out costs 0."""
    tested, places = found.lead.tested, {name: j for j, name in enumerate(names)}
    wanted = max(MOST_SCORINGS // len(names), LEAST_ROWS)
    step = max(sum(len(fold.places) for fold in found.folds) // wanted, 1)
    losses, seen = np.zeros((len(tested.labels), len(names))), np.zeros(len(tested.labels), bool)
    for model, values, rows, classes in found.folds:
        rows, values = rows[::step], np.ascontiguousarray(values[::step], dtype=float)
        own = classes[:, None] == tested.labels[rows]
        with one_blas_thread(), np.errstate(all="ignore"):
            cells, unused = model.as_used(values)
            whole = _log_chances(model, cells, unused, own)
            for j, name in enumerate(model.schema.names):
                if name in places:
                    without = unused | (model.schema.owners == j)
                    losses[rows, places[name]] = whole - _log_chances(model, cells, without, own)
        seen[rows] = True
    shares = tested.weights * seen / (tested.weights @ seen + 1e-300)
    means = shares @ losses
    # The rows of one subject are not independent, so their gaps are added up first.
    gaps = np.zeros((tested.units.max() + 1, len(names)))
    np.add.at(gaps, tested.units, shares[:, None] * (losses - means))
    return Importance(names, means, np.linalg.norm(gaps, axis=0), len(np.unique(tested.rows[seen])))


def _log_chances(model: Model, cells: Floats, unused: Mask, own: Mask) -> Floats:
    """Of each row's label. An unused cell is not a blank, which could be evidence itself."""
    chances = model.chances(model.scores_without(cells, unused))
    return np.log((chances * own).sum(axis=0) + LEAST_CHANCE)
