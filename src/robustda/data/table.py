"""Named columns of numbers or categories: what frames and files are turned into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from robustda.core.arrays import Floats, Ints, Mask

Label = str | int | float | bool


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of labels, as positions in `levels`. The code -1 is a blank."""

    codes: Ints
    levels: tuple[Label, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Ints | Mask) -> Categories:
        return Categories(self.codes[rows], self.levels)


DataColumn = Floats | Categories


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of one length. In a number column, NaN is a blank."""

    names: tuple[str, ...]
    columns: tuple[DataColumn, ...]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: slice | Ints | Mask) -> Table:
        return Table(self.names, tuple(column[rows] for column in self.columns))

    def select(self, names: Sequence[str]) -> Table:
        by_name = dict(zip(self.names, self.columns, strict=True))
        return Table(tuple(names), tuple(by_name[name] for name in names))
