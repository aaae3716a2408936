"""What the columns of a piece hold, in a form that merges with the next piece's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Ints, Mask
from robustda.data.dataset import MAX_CLASSES
from robustda.files import cells as kind
from robustda.files.columns.parsing import Parsed
from robustda.text.spelling import fold
from robustda.text.words import SHOWN

# Spellings counted in one column: room for each label of the largest allowed set to have a few.
MAX_SPELLINGS = 3 * MAX_CLASSES
# A column with more than this share of words holds labels, unless its numbers are many and varied.
_STRAY_SHARE = 0.1
_VARIED = 12
WITH_UNIT = re.compile(r"\s*[-+]?[0-9][0-9.,]* ?([^0-9\s.,][^0-9\s]{0,7}[23]?)\s*")
_NO_CELLS = np.zeros(kind.ALL_KINDS, np.int64)


class Cell(NamedTuple):
    """A cell to show in a message, with its piece and its place there, from 0."""

    text: str
    piece: int
    row: int
    line: int


@dataclass(eq=False)
class ColumnContents:
    """What one column holds."""

    counts: Ints = field(default_factory=lambda: _NO_CELLS)
    spellings: Counter[str] = field(default_factory=Counter)
    has_all_spellings: bool = True
    strays: tuple[Cell, ...] = ()
    alone: frozenset[str] = frozenset()  # Labels that stand once, in a row with no other cell.
    doubtful: Cell | None = None  # A number that can be read with either decimal mark.

    def __add__(self, other: ColumnContents) -> ColumnContents:
        spellings = self.spellings
        if other.spellings and not self.too_many:
            spellings = spellings + other.spellings
        return ColumnContents(
            self.counts + other.counts,
            spellings,
            self.has_all_spellings and other.has_all_spellings,
            (self.strays + other.strays)[:SHOWN],
            self.alone | other.alone,
            self.doubtful or other.doubtful,
        )

    @cached_property
    def kinds(self) -> list[int]:
        return list(map(int, self.counts.reshape(-1, kind.KINDS).sum(axis=0).tolist()))

    @property
    def numbers(self) -> int:
        return sum(self.kinds[kind.PLAIN :])

    @property
    def words(self) -> int:
        return sum(self.kinds[kind.LOW : kind.PLAIN])

    @property
    def low(self) -> int:
        """The words that may stand for a value too small to measure."""
        return self.kinds[kind.LOW] + self.kinds[kind.UNDETECTED]

    @property
    def unread(self) -> int:
        """The words that say nothing of a value."""
        return self.kinds[kind.WORD] + self.kinds[kind.DATE]

    @property
    def below_limit(self) -> int:
        return int(self.counts[kind.BELOW : kind.DEBIT].sum())

    @property
    def debits(self) -> int:
        return int(self.counts[kind.DEBIT :].sum())

    @cached_property
    def unit(self) -> str:
        """The text that follows the number in most of the words, in lower case, if there is one."""
        units = Counter(
            fold(found[1]) for text in self.spellings if (found := WITH_UNIT.fullmatch(text))
        )
        return next((unit for unit, count in units.most_common(1) if count > units.total() / 2), "")

    @property
    def too_many(self) -> bool:
        return len(self.spellings) > MAX_SPELLINGS

    @property
    def holds_dates(self) -> bool:
        return self.kinds[kind.DATE] > (self.words + self.numbers) / 2

    @property
    def is_plain(self) -> bool:
        """Whether every cell is empty or an ordinary number."""
        return np.count_nonzero(self.counts) == (self.kinds[kind.EMPTY] > 0) + (
            self.counts[kind.PLAIN] > 0
        )

    @property
    def is_clean(self) -> bool:
        """Whether floats can stand for the cells with nothing lost."""
        return not (self.words or self.below_limit or self.kinds[kind.ERROR])

    @cached_property
    def holds_numbers(self) -> bool:
        strays = self.words - self.low
        if strays <= max(1, _STRAY_SHARE * (self.numbers + self.words)):
            return self.numbers > strays
        if 10 * self.numbers < strays:
            return False
        varied = sum(map(kind.is_number, self.spellings))
        # Many measurements beside a few words, such as lost; or few of both, in a short table.
        return varied > len(self.spellings) / 2 and (
            varied >= min(_VARIED, self.numbers * 0.7) or self.kinds[kind.PLAIN] < self.numbers / 2
        )


@dataclass(frozen=True, eq=False)
class TableContents:
    """The contents of a run of pieces. The lists have an entry for each piece.

    Attributes
    ----------
    marks
        The cells that were read with each decimal mark.
    piece_labels
        The spellings in the target, from which each piece's labelled rows are counted later.
    """

    contents: dict[str, ColumnContents]
    marks: Counter[str]
    piece_rows: list[int]
    piece_labels: list[Counter[str]]

    @staticmethod
    def of(
        parsed: Parsed, piece: int, names: Sequence[str], target: str | None, weights: str | None
    ) -> TableContents:
        contents = {name: _contents(parsed, piece, name) for name in names}
        if target is not None and weights is not None:
            contents[target].spellings = _spellings(parsed, target, parsed.values[weights] > 0)
        if target is not None and not contents[target].too_many:
            contents[target].alone = _alone(parsed, target)
        rows = len(parsed.lines)
        marks = Counter({parsed.decimal: rows * len(names)} if parsed.decimal else {})
        # A target of measurements will be refused, and must not fill the memory until then.
        usable = target is not None and not contents[target].too_many
        labels = contents[target].spellings if target is not None and usable else Counter()
        return TableContents(contents, marks, [rows], [labels])

    def __add__(self, other: TableContents) -> TableContents:
        return TableContents(
            {name: content + other.contents[name] for name, content in self.contents.items()},
            self.marks + other.marks,
            self.piece_rows + other.piece_rows,
            self.piece_labels + other.piece_labels,
        )


def _alone(parsed: Parsed, target: str) -> frozenset[str]:
    codes, spellings = parsed.factorised(target)
    rows = np.flatnonzero(np.isin(codes, np.flatnonzero(np.bincount(codes + 1)[1:] == 1)))
    for name in (parsed.values.keys() | parsed.text.keys()) - {target}:
        if not len(rows):
            break
        if name in parsed.text:
            rows = rows[(parsed.text[name].gather(rows).fill_null("") == "").to_numpy()]
        else:
            rows = rows[np.isnan(parsed.values[name][rows])]
    return frozenset(spellings.gather(codes[rows]))


def _spellings(parsed: Parsed, name: str, rows: slice | Mask) -> Counter[str]:
    codes, spellings = parsed.factorised(name)
    counts = np.bincount(codes[rows] + 1)[1 : MAX_SPELLINGS + 2].tolist()
    return +Counter(dict(zip(spellings[: len(counts)].to_list(), counts, strict=True)))


def _contents(parsed: Parsed, piece: int, name: str) -> ColumnContents:
    def cell(text: str, row: int) -> Cell:
        return Cell(text, piece, row, int(parsed.lines[row]))

    content = ColumnContents(
        parsed.counts.get(name, _NO_CELLS), has_all_spellings=name in parsed.text
    )
    if name in parsed.text:
        content.spellings = _spellings(parsed, name, slice(None))
    if name not in parsed.kinds:
        return content
    if name in parsed.text:
        kinds = parsed.kinds[name]
        rows = np.flatnonzero((kinds == kind.WORD) | (kinds == kind.DATE))[:SHOWN].tolist()
        content.strays = tuple(cell(parsed.text[name][row][:100], row) for row in rows)
    kinds = parsed.kinds[name] % kind.KINDS
    for row in np.flatnonzero(kinds >= kind.EITHER_POINT)[:1].tolist():
        mark = "." if kinds[row] == kind.EITHER_POINT else ","
        content.doubtful = cell(f"{parsed.values[name][row]:.3f}".replace(".", mark), row)
    return content
