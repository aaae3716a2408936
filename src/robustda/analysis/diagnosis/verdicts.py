"""What a model finds in each row, as arrays, as a table's columns, and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustda.analysis.diagnosis.slips import NOTES
from robustda.core.arrays import Floats, Ints
from robustda.model.model import Model

VERDICTS = ("ok", "bad_cell", "wrong_label", "outlier")
OK, BAD_CELL, WRONG_LABEL, OUTLIER = range(4)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One entry per row. Classes and columns are positions, with -1 for none.

    Attributes
    ----------
    distance, p_value
        The Mahalanobis distance from the nearest class, and the chance that a sound row is as far.
    column, value, expected, slip
        The worst bad cell, and the usual slip (a position in `NOTES`) that would explain it.
    other_column
        The second bad cell.
    severity
        The squared distance from the row's own class, or from the nearest if it has no label.
    cells
        Every bad cell, as row * columns + column, in rising order.
    left_out
        The number of impossible cells that the rule counted as blank.
    """

    model: Model
    labels: Ints
    predicted: Ints
    probabilities: Floats
    distance: Floats
    p_value: Floats
    verdict: Ints
    column: Ints
    value: Floats
    expected: Floats
    slip: Ints
    other_column: Ints
    suggested: Ints
    severity: Floats
    cells: Ints
    left_out: int

    def columns(self) -> dict[str, NDArray[Any]]:
        """The findings by name and label, with None or NaN where one does not apply."""
        classes, rows = self.model.classes, np.arange(len(self.verdict))
        notes = np.full(len(rows), None, dtype=object)
        explained = np.flatnonzero(self.slip)
        notes[explained] = [self._note(row) for row in explained.tolist()]
        return {
            "predicted": classes[self.predicted],
            "probability": self.probabilities[rows, self.predicted],
            "distance": self.distance,
            "p_value": self.p_value,
            "verdict": np.array(VERDICTS, dtype=object)[self.verdict],
            "column": np.array([*self.model.schema.encoded_names, None], dtype=object)[self.column],
            "value": self.value,
            "expected": self.expected,
            "suggested": np.array([*classes.tolist(), None], dtype=object)[self.suggested],
            "note": notes,
        }

    def worst(self, limit: int | None = None) -> Ints:
        """The positions of the suspects, worst first."""
        rows = np.flatnonzero(self.verdict)
        return rows[np.argsort(-self.severity[rows], kind="stable")][:limit]

    def sentence(self, row: int) -> str:
        """The finding in plain words."""
        classes, names = self.model.classes, self.model.schema.encoded_names
        if self.verdict[row] == WRONG_LABEL:
            given, better = classes[self.labels[row]], classes[self.suggested[row]]
            return f"labelled {given}, but fits {better}; wrong label?"
        if self.verdict[row] != BAD_CELL:
            return "fits no class" if self.verdict[row] == OUTLIER else "ok"
        column = self.column[row]
        deviation = self.model.densities.deviations[column]
        words = (
            f"{names[column]} is {self.value[row]:.10g}, "
            f"expected about {_rounded(self.expected[row], deviation):.10g}"
        )
        if self.slip[row]:
            words += f"; {self._note(row)}"
        if self.other_column[row] >= 0 and "{other}" not in NOTES[self.slip[row]]:
            words += f" (check {names[self.other_column[row]]} too)"
        return words

    def _note(self, row: int) -> str:
        other = self.model.schema.encoded_names[self.other_column[row]]
        return NOTES[self.slip[row]].format(other=other)


def _rounded(value: float, deviation: float) -> float:
    """To the digit after the deviation's first."""
    return round(float(value), 1 - math.floor(math.log10(deviation))) + 0.0
