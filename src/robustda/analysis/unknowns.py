"""The rows of a training file that have no label, classified by the rule from the others."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from robustda.analysis.new_cases import prediction_sets, spelt_sets, typicality
from robustda.core.arrays import Floats, Ints, Mask
from robustda.errors import muted
from robustda.model.model import Model
from robustda.text.tables import Column, ResultTable, names
from robustda.text.words import counted, joined

LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class Classified:
    """Encoded rows, with their data-row numbers. They are the first of `count`."""

    model: Model
    values: Floats
    rows: Ints
    identifiers: list[Any] | None
    count: int

    @cached_property
    def _sets(self) -> Mask:
        return prediction_sets(self.model, self.values, level=LEVEL)

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Each row's class, that class's probability and typicality, and its prediction set."""
        model = self.model
        with muted():
            scores = model.log_probabilities(self.values)
        predicted = model.decide(scores.T)
        own, (texts, codes) = (
            (np.arange(len(scores)), predicted),
            spelt_sets(self._sets.T, model.classes),
        )
        columns = {"row": self.rows.tolist()}
        if self.identifiers is not None:
            columns["id"] = self.identifiers
        return columns | {
            "predicted": model.classes[predicted].tolist(),
            "probability": np.exp(scores[own]).tolist(),
            "typicality": typicality(model, self.values)[own].tolist(),
            "set": [texts[code] for code in codes],
        }

    @property
    def sentence(self) -> str:
        sizes = self._sets.sum(axis=1)
        kinds = {"one class": sizes == 1, "several classes": sizes > 1, "no class": sizes == 0}
        parts = (
            f"{what} for {counted(rows.sum(), 'row')}" for what, rows in kinds.items() if rows.any()
        )
        opening = (
            "The"
            if len(sizes) == self.count
            else f"Among the first {len(sizes):,} of {self.count:,}, the"
        )
        return f"{opening} {LEVEL:.0%} set holds {joined(parts)}."

    def table(self) -> ResultTable:
        found = self.columns
        stub = tuple(names(name, found[name]) for name in ("row", "id") if name in found)
        columns = (
            names("predicted", found["predicted"]),
            Column("probability", np.array(found["probability"]), "share"),
            Column("typicality", np.array(found["typicality"]), "p"),
            names("not ruled out", (text or "(none)" for text in found["set"])),
        )
        note = (
            f"{self.sentence} Typicality is the chance that a member of the predicted class lies "
            "this far out."
        )
        return ResultTable("Rows without a label", stub, columns, note)
