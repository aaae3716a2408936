"""Opening a table as the user has chosen it: joined to its metadata, and with some of its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robustda.core.arrays import Mask
from robustda.errors import InputError
from robustda.files.options import ReadOptions
from robustda.files.rows.conditions import Condition
from robustda.files.rows.joining import open_joined
from robustda.files.rows.pieces import Filtered, spellings, with_pieces
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns
from robustda.output import PathLike
from robustda.text.words import counted, joined


@dataclass(frozen=True)
class RowChoice:
    """The rows that meet every condition in `where`, and not `test_where`.

    With `testing`, they are those that meet both.
    """

    join: PathLike | None = None
    on: str | None = None
    where: Sequence[str] = ()
    test_where: str | None = None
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

    def filtered(self, source: Source, target: str) -> Source:
        wanted = [(Condition.parse(text), True) for text in self.where]
        if self.test_where is not None:
            wanted.append((Condition.parse(self.test_where), self.testing))
        if not wanted or not source.pieces:
            return source
        met = [[own == side for own in self._meeting(source, each)] for each, side in wanted]
        chosen = [np.logical_and.reduce(masks) for masks in zip(*met, strict=True)]
        kept, rows = sum(map(np.count_nonzero, chosen)), sum(map(len, chosen))
        words = joined(each.text if side else f"not {each.text}" for each, side in wanted)
        if not kept:
            raise InputError(f"No row of {source.name} has {words}.")
        use = "The test" if self.testing else "The fit"
        notice = f"{use} takes {kept:,} of the {counted(rows, 'row')} of {source.name}: {words}."
        pieces = [Filtered(p, target, own) for p, own in zip(source.pieces, chosen, strict=True)]
        return replace(with_pieces(source, pieces, [notice]), before_filter=source)

    def _meeting(self, source: Source, condition: Condition) -> list[Mask]:
        (name,) = find_columns([condition.column], source.names, source.name)
        cells = spellings(source, name)
        answers = {cell: condition.holds(cell) for _, distinct in cells for cell in distinct}
        # The fit has checked the values, and a test file need not have them all.
        if not self.testing:
            condition.check(answers, source.name)
        return [np.array([answers[c] for c in own], bool)[codes] for codes, own in cells]
