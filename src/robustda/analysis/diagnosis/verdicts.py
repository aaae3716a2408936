"""What a model finds in each row, as arrays, as a table's columns, and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.analysis.diagnosis.bad_cells import GROSS
from robustda.analysis.diagnosis.slips import NOTES
from robustda.analysis.diagnosis.subgroups import Subgroup
from robustda.core.arrays import Floats, Ints, Mask
from robustda.model.model import Model
from robustda.text.words import percent

VERDICTS = ("ok", "bad_cell", "wrong_label", "outlier", "no_data")
OK, BAD_CELL, WRONG_LABEL, OUTLIER, NO_DATA = range(5)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One entry per row. Classes and columns are positions, with -1 for none.

    Attributes
    ----------
    probability, probabilities
        Of the predicted class and, only if they were asked for, of every class.
    distance, p_value
        The Mahalanobis distance from the nearest class, and the chance that a sound row is as far.
    from_own
        The distance from the row's own class, or from the nearest if it has no label.
    column, value, expected, deviation, slip
        The worst bad cell, in the user's units, and the usual slip (a position in `NOTES`) that
        would explain it.
    other_column
        The second bad cell.
    excess
        How many times further the worst cell is than one that is only just glaring.
    label_probability
        The chance that the label is right, or NaN if there is none.
    subgroup
        A position in `subgroups`.
    cells
        Every bad cell, as row * columns + column, in rising order.
    coded, coded_cells
        The row's first cell with a missing-value code, and each column's number of those.
    ignored, left_out
        The row's first cell that the rule counted as blank for being impossible, and their number.
    """

    model: Model
    labels: Ints
    predicted: Ints
    probability: Floats
    probabilities: Floats
    distance: Floats
    p_value: Floats
    from_own: Floats
    verdict: Ints
    column: Ints
    value: Floats
    expected: Floats
    deviation: Floats
    slip: Ints
    other_column: Ints
    excess: Floats
    suggested: Ints
    label_probability: Floats
    subgroup: Ints
    subgroups: tuple[Subgroup, ...]
    cells: Ints
    coded: Ints
    coded_cells: Ints
    ignored: Ints
    left_out: int

    def cleared(self, rows: Mask) -> Diagnosis:
        """With nothing against those rows, which the user has checked."""
        sound: dict[str, float] = {"verdict": OK, "slip": 0, "value": np.nan, "expected": np.nan}
        sound |= dict.fromkeys(("column", "other_column", "suggested", "subgroup"), -1)
        parts: dict[str, Any] = {
            name: np.where(rows, value, getattr(self, name)) for name, value in sound.items()
        }
        return replace(self, **parts, cells=self.cells[~rows[self.cells // self.model.n_columns]])

    def columns(self) -> dict[str, NDArray[Any]]:
        """The findings by name and label, with None or NaN where one does not apply."""
        classes = self.model.classes
        return {
            "predicted": classes[self.predicted],
            "probability": self.probability,
            "distance": self.distance,
            "p_value": self.p_value,
            "verdict": np.array(VERDICTS, dtype=object)[self.verdict],
            "column": np.array([*self.model.schema.encoded_names, None], dtype=object)[self.column],
            "value": self.value,
            "expected": self.expected,
            "suggested": np.array([*classes.tolist(), None], dtype=object)[self.suggested],
            "note": self._notes(),
            "label_probability": self.label_probability,
            "subgroup": np.where(self.subgroup < 0, np.nan, self.subgroup + 1.0),
        }

    def _notes(self) -> NDArray[Any]:
        """A bad cell's slip, or else the row's subgroup, or else a cell that counted as blank."""
        notes, names = (
            np.full(len(self.verdict), None, dtype=object),
            self.model.schema.encoded_names,
        )
        for columns, words in (
            (self.ignored, "{} is beyond the rule's range, and counted in part or as blank"),
            (self.coded, "{} holds a missing-value code, and counted as blank"),
        ):
            rows = np.flatnonzero((columns >= 0) & (self.verdict != BAD_CELL))
            notes[rows] = np.array([words.format(name) for name in names], object)[columns[rows]]
        for number, group in enumerate(self.subgroups):
            notes[self.subgroup == number] = group.sentence(self.model)
        explained = np.flatnonzero(self.slip)
        notes[explained] = [self.hint(row) for row in explained.tolist()]
        return notes

    def worst(self, limit: int | None = None) -> Ints:
        """The positions of the suspects, surest first.

        Gross cells and those with a likely slip lead. Then come wrong labels, other bad cells,
        outliers, and last the rows that are one finding together.
        """
        rows = np.flatnonzero(self.verdict)
        verdict, excess = self.verdict[rows], self.excess[rows]
        evident = (excess >= GROSS) | ((self.slip[rows] > 0) & (excess >= 1))
        together = self.together(rows)
        kinds = [together, evident, verdict == WRONG_LABEL, verdict == BAD_CELL]
        rank = np.select(kinds, [4, 0, 1, 2], 3)
        strength = np.select(
            [together, verdict == WRONG_LABEL, verdict == BAD_CELL],
            [-self.subgroup[rows] - 1, -self.label_probability[rows], excess],
            self.distance[rows],
        )
        return rows[np.lexsort((-strength, rank))][:limit]

    def together(self, rows: Ints) -> Mask:
        """Which of those suspects belong to a finding that is said once for them all."""
        in_other_unit = (self.subgroup[rows] >= 0) & (self.verdict[rows] == BAD_CELL)
        return in_other_unit | (self.verdict[rows] == NO_DATA)

    def sentence(self, row: int) -> str:
        """The finding in plain words."""
        classes, names = self.model.classes, self.model.schema.encoded_names
        if self.verdict[row] == WRONG_LABEL:
            given, better = classes[self.labels[row]], classes[self.suggested[row]]
            chance = percent(max(float(self.label_probability[row]), 1e-9), 0)
            return f"labelled {given}, but fits {better}; wrong label? (chance right: {chance})"
        if self.verdict[row] != BAD_CELL:
            return {OK: "ok", OUTLIER: "fits no class", NO_DATA: "has no measurement"}[
                int(self.verdict[row])
            ]
        if self.subgroup[row] >= 0:
            return self.subgroups[self.subgroup[row]].sentence(self.model)
        words = (
            f"{names[self.column[row]]} is {self.value[row]:.10g}, "
            f"expected about {_rounded(self.expected[row], self.deviation[row]):.10g}"
        )
        if self.slip[row]:
            words += f"; {self.hint(row)}"
        if self.other_column[row] >= 0 and "{other}" not in NOTES[self.slip[row]]:
            words += f" (check {names[self.other_column[row]]} too)"
        return words

    def remark(self, row: int) -> str | None:
        """The finding or, for a sound row of a subgroup, that subgroup's number."""
        if self.verdict[row]:
            return self.sentence(row)
        return f"subgroup {self.subgroup[row] + 1}" if self.subgroup[row] >= 0 else None

    def hint(self, row: int) -> str:
        other = self.model.schema.encoded_names[self.other_column[row]]
        return NOTES[self.slip[row]].format(other=other)


def _rounded(value: float, deviation: float) -> float:
    """To the digit after the deviation's first."""
    if not 0 < deviation < math.inf:
        return float(value)
    return round(float(value), 1 - math.floor(math.log10(deviation))) + 0.0
