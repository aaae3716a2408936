"""What a report is made of. The page, the workbook and the notebook all read these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from robustda.text.tables import Finding, ResultTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


#: Sizes of figures in inches: two to a row, and one to a row.
HALF, WHOLE = (4.2, 3.4), (7.6, 4.9)


class Note(NamedTuple):
    """A paragraph in small print."""

    text: str


class Code(NamedTuple):
    """Lines in a fixed font, such as a command."""

    lines: Sequence[str]


class Sums(NamedTuple):
    """Equations, each as its terms, between which it may be wrapped."""

    lines: Sequence[Sequence[str]]


class Facts(NamedTuple):
    """Terms, each with what is said of it."""

    entries: Sequence[tuple[str, str]]


class Plate(NamedTuple):
    """A figure, before it is drawn. With a `narrow` size it is drawn again for a phone."""

    title: str
    caption: str
    draw: Callable[[Axes], None]
    size: tuple[float, float] = HALF
    narrow: tuple[float, float] | None = None

    @property
    def wide(self) -> bool:
        return self.size[0] > HALF[0]


class Listing(NamedTuple):
    """A table of the data's rows, which the reader can sort and filter.

    `rows` has each line's position in the study's data, so that a figure's point can lead to it.
    """

    table: ResultTable
    rows: Sequence[int] = ()


#: A plain string is a paragraph.
Part = str | Note | Code | Sums | Facts | Plate | ResultTable | Listing


@dataclass(frozen=True, eq=False)
class Section:
    """One entry of the contents. All its text is plain, and is escaped when it is written.

    Attributes
    ----------
    key
        Its anchor in the page.
    parts
        In the order in which they are shown. Tables also go to the workbook's Tables sheet.
        Without parts, a section adds only its findings and methods.
    findings
        For the opening of the page, the workbook's Answer sheet and the notebook.
    methods
        Sentences for the methods paragraph.
    references
        Those that the sentences cite, in full.
    """

    key: str
    title: str
    parts: Sequence[Part] = ()
    findings: Sequence[Finding] = ()
    methods: Sequence[str] = ()
    references: Sequence[str] = ()
    folded: bool = True
