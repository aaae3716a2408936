"""From the user's columns to those that the densities describe, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeVar

from robustda.core.arrays import Floats
from robustda.core.blocks import Block
from robustda.core.expression import Cells
from robustda.data.fields import Fields
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.scales import ColumnScales, LogRatios
from robustda.data.transforms.step import Step
from robustda.data.transforms.undetected import Undetected
from robustda.data.transforms.valid_ranges import ValidRanges
from robustda.data.transforms.whole_rows import RUN_STEPS, Normalised
from robustda.errors import InputError

S = TypeVar("S", bound=Step)
#: The kinds of step that a model file can hold.
STEPS: tuple[type[Step], ...] = (
    MissingCodes,
    ValidRanges,
    Undetected,
    *RUN_STEPS,
    ColumnScales,
    LogRatios,
)


@dataclass(frozen=True, eq=False)
class Transforms:
    """Steps that are taken in turn. Each keeps the number of columns."""

    steps: tuple[Step, ...] = ()

    def saved(self) -> list[dict[str, Any]]:
        return [{"kind": step.kind} | step.saved() for step in self.steps]

    @staticmethod
    def restored(fields: Fields, n_columns: int) -> Transforms:
        """From a section's "transforms"."""
        kinds, steps = {step.kind: step for step in STEPS}, []
        for section in fields.sections("transforms"):
            if (kind := section.value("kind", str)) not in kinds:
                raise InputError(f"there is no transform {kind!r}")
            steps.append(kinds[kind].restored(section, n_columns))
        return Transforms(tuple(steps))

    def forward(self, values: Floats) -> Floats:
        """Encoded rows, transformed. The result may be the same array, so do not write to it."""
        for step in self.steps:
            values = step.forward(values)
        return values

    def expressed(self, cells: Cells) -> Cells:
        for step in self.steps:
            cells = step.expressed(cells)
        return cells

    def of_block(self, block: Block) -> Block:
        return block.with_values(self.forward(block.values))

    def inverse(self, values: Floats, given: Floats | None = None) -> Floats:
        """Back in the user's units. `given` are the rows that the values were made from, if any."""
        inputs = [given]
        for step in self.steps[:-1]:
            inputs.append(None if inputs[-1] is None else step.forward(inputs[-1]))
        for step, rows in reversed(list(zip(self.steps, inputs, strict=False))):
            values = step.inverse(values, rows)
        return values

    def find(self, kind: type[S]) -> S | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    def of_codes(self) -> Transforms:
        """The steps that make missing-value codes and invalid cells blank, which come first."""
        return Transforms(tuple(s for s in self.steps if isinstance(s, MissingCodes | ValidRanges)))

    def as_measured(self) -> Transforms:
        """Those, and any normalising that follows them: dilution says nothing to such a rule."""
        kinds = MissingCodes, ValidRanges, Normalised
        return Transforms(tuple(takewhile(lambda step: isinstance(step, kinds), self.steps)))

    def split_at_scales(self) -> tuple[Transforms, Transforms]:
        """The steps before any last logs and roots of single columns, and those."""
        first = len(self.steps) - bool(self.steps and isinstance(self.steps[-1], ColumnScales))
        return Transforms(self.steps[:first]), Transforms(self.steps[first:])

    def of_single_columns(self) -> Transforms:
        """These if they are only logs and roots, which can be undone cell by cell. Else none."""
        return self if all(isinstance(step, ColumnScales) for step in self.steps) else Transforms()

    def formulas(self, n_columns: int) -> dict[int, str]:
        """A formula in x, such as "log(x)", for each encoded column that is changed."""
        found: dict[int, str] = {}
        for step in self.steps:
            for j in range(n_columns):
                inner = found.get(j, "x")
                if (formula := step.formula(j, inner)) != inner:
                    found[j] = formula
        return found

    def names(self, names: Sequence[str]) -> list[str]:
        """The transformed columns' names, such as "log(mass)"."""
        shown = list(names)
        for step in self.steps:
            shown = [step.formula(j, name) for j, name in enumerate(shown)]
        return shown
