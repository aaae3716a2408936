"""Opening a table as the user has chosen it: joined to its metadata, and with some of its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Mask
from robustda.errors import InputError
from robustda.files.options import ReadOptions
from robustda.files.rows.conditions import Condition
from robustda.files.rows.corrections import Entry, corrected, read_log
from robustda.files.rows.joining import open_joined
from robustda.files.rows.pieces import Filtered, spellings, texts, with_pieces
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns
from robustda.output import PathLike
from robustda.text.words import counted, joined


@dataclass(frozen=True)
class RowChoice:
    """The rows that meet every condition in `where`, and not `test_where`.

    With `testing`, they are those that meet both. The logs of `corrections` come first, in order.
    """

    join: PathLike | None = None
    on: str | None = None
    where: Sequence[str] = ()
    test_where: str | None = None
    corrections: Sequence[PathLike] = ()
    testing: bool = False

    def __post_init__(self) -> None:
        if self.on is not None and self.join is None:
            raise InputError("--on names the column by which --join matches rows. Add --join FILE.")
        for text in filter(None, (*self.where, self.test_where)):
            Condition.parse(text)

    def open(self, path: PathLike, options: ReadOptions, expected: Mapping[str, bool]) -> Source:
        if self.join is None:
            return open_source(path, options, expected)
        return open_joined(path, options, expected, self.join, self.on)

    def splitting(self, source: Source) -> list[str]:
        """The column that sets the test rows apart, and so cannot help to classify them."""
        names = [Condition.parse(self.test_where).column] if self.test_where else []
        return find_columns(names, source.names, source.name)

    @cached_property
    def logs(self) -> list[list[Entry]]:
        return [read_log(path) for path in self.corrections]

    def chosen(self, source: Source, target: str) -> Source:
        """The table with its corrections, and without the labels of the rows that are not used."""
        if not source.pieces:
            return source
        for log in self.logs:
            source = corrected(source, target, log)
        notices = [
            f"No line of {path} has an action, so it changes nothing."
            for path, log in zip(self.corrections, self.logs, strict=True)
            if not log
        ]
        wanted = [(Condition.parse(text), True) for text in self.where]
        if self.test_where is not None:
            wanted.append((Condition.parse(self.test_where), self.testing))
        met = [[own == side for own in self._meeting(source, each)] for each, side in wanted]
        if wanted:
            notices.append(self._notice(source.name, wanted, _all(met)))
        if source.changes.excluded:
            met.append(_not_excluded(source, target))
        if not met:
            return with_pieces(source, source.pieces, notices) if notices else source
        pieces = [Filtered(p, target, own) for p, own in zip(source.pieces, _all(met), strict=True)]
        return replace(with_pieces(source, pieces, notices), before_filter=source)

    def _notice(self, name: str, wanted: list[tuple[Condition, bool]], chosen: list[Mask]) -> str:
        kept, rows = sum(map(np.count_nonzero, chosen)), sum(map(len, chosen))
        words = joined(each.text if side else f"not {each.text}" for each, side in wanted)
        if not kept:
            raise InputError(f"No row of {name} has {words}.")
        use = "The test" if self.testing else "The analysis"
        return f"{use} takes {kept:,} of the {counted(rows, 'row')} of {name}: {words}."

    def _meeting(self, source: Source, condition: Condition) -> list[Mask]:
        (name,) = find_columns([condition.column], source.names, source.name)
        cells = spellings(source, name)
        answers = {cell: condition.holds(cell) for _, distinct in cells for cell in distinct}
        # The fit has checked the values, and a test file need not have them all.
        if not self.testing:
            condition.check(answers, source.name)
        return [np.array([answers[c] for c in own], bool)[codes] for codes, own in cells]


def _all(met: list[list[Mask]]) -> list[Mask]:
    """For each piece, the rows that meet every condition."""
    return [np.logical_and.reduce(masks) for masks in zip(*met, strict=True)]


def _not_excluded(source: Source, target: str) -> list[Mask]:
    ends = np.cumsum([len(part) for part in texts(source, target)])
    staying = np.ones(ends[-1], dtype=bool)
    staying[[row - 1 for row in source.changes.excluded]] = False
    return np.split(staying, ends[:-1])
