"""What a step of a model's transforms offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from robustda.core.arrays import Floats
from robustda.core.expression import Cells
from robustda.data.fields import Fields


class Step(ABC):
    """A change to encoded rows that was learnt from the training rows, or asked for."""

    #: Its name in the model file.
    kind: ClassVar[str]

    @abstractmethod
    def forward(self, values: Floats) -> Floats:
        """A block of doubles, changed. The block is not written to."""

    def inverse(self, values: Floats, given: Floats | None) -> Floats:
        """The rows that would give these values.

        A step that loses something, such as a row's level, takes that from the `given` rows.
        """
        return values

    @abstractmethod
    def expressed(self, cells: Cells) -> Cells:
        """`forward` of one row, for the exports."""

    def formula(self, column: int, name: str) -> str:
        """What becomes of a column of that name, such as "log(name)"."""
        return name

    @abstractmethod
    def saved(self) -> dict[str, Any]:
        """The fields for the model file."""

    @classmethod
    @abstractmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self: ...
