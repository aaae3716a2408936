"""A statistical table, and its forms: text, HTML, JSON and a frame."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustda.text.digits import significant
from robustda.text.names import told_apart
from robustda.text.terminal import (
    LONGEST_CELL,
    Printable,
    aligned,
    clip,
    harmless,
    line_width,
    width,
    wrapped,
)

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["text", "count", "number", "share", "percent", "error", "p"]
#: What a column's `fit` is called where it holds the classical values.
CLASSICAL = "classical"

# A table of more characters than this is broken into parts, so that it fits a sheet of paper.
PAGE_WIDTH = 112
# In a page, a heading longer than this is wrapped.
WRAPPED_HEADING = 14
# What a terminal or a notebook shows of a long table. Its frame has the rest.
WHOLE_ROWS, SHOWN_ROWS, SHOWN_COLUMNS = 100, 20, 40


class Finding(NamedTuple):
    """One of the answers with which a report opens."""

    answer: str
    evidence: str


@dataclass(frozen=True, eq=False)
class Column:
    """Values of one kind. `fit` is "robust" or "classical" where two fits stand side by side."""

    name: str
    values: NDArray[Any]
    kind: Kind = "number"
    fit: str = ""
    #: Significant digits, for coefficients whose sums must come out right.
    digits: int = 0

    @property
    def label(self) -> str:
        return f"{self.name} (classical)" if self.fit == CLASSICAL else self.name

    def plain(self) -> list[Any]:
        """The values as JSON has them: None where there is no finite number."""
        values = self.values.tolist()
        return [None if isinstance(v, float) and not math.isfinite(v) else v for v in values]

    def written(self, most: int | None = None) -> list[str]:
        values = self.values[:most].tolist()
        if self.digits:
            return [significant(value, self.digits) if value == value else "" for value in values]
        return [written(value, self.kind) for value in values]


def names(name: str, values: Iterable[Any]) -> Column:
    return Column(name, np.array(list(values), dtype=object), "text")


def written(value: Any, kind: Kind = "number") -> str:
    """A value as a reader wants it: three decimals, or what its size calls for."""
    if value is None or value != value:
        return ""
    if kind == "text":
        return harmless(value)
    size = abs(value)
    if kind == "p" and size < 0.001:
        return "<0.001"
    if kind in ("p", "share"):
        return f"{value:z.3f}"
    if kind == "error" and size < 1e4:
        return f"{value:.2f}"
    if size >= 1e9 or (kind == "number" and 0 < size < 1e-4):
        return f"{value:.2e}"
    if size >= 1e4 or (kind == "count" and value == round(value)):
        return f"{value:,.0f}"
    if kind != "number" or size >= 1000:
        return f"{value:,.1f}"
    return f"{value:#.3g}" if 0 < size < 0.1 else f"{value:z.3f}"


@dataclass(frozen=True, eq=False, repr=False)
class ResultTable(Printable):
    """`stub` names the rows. In a `matrix`, each fit's columns stay together."""

    title: str
    stub: tuple[Column, ...]
    columns: tuple[Column, ...]
    note: str = ""
    matrix: bool = False

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def noted(self, *sentences: str) -> ResultTable:
        return replace(self, note=" ".join(filter(None, (self.note, *sentences))))

    def beside(self, classical: ResultTable) -> ResultTable:
        """This robust table with the classical values of the same rows."""
        own = [replace(column, fit="robust") for column in self.columns]
        columns = own + [replace(column, fit=CLASSICAL) for column in classical.columns]
        if not self.matrix:
            longer = max(classical.columns, self.columns, key=len)
            order = {column.name: place for place, column in enumerate(longer)}
            columns.sort(key=lambda column: order.get(column.name, len(order)))
        return replace(self, columns=tuple(columns))

    def head(self, rows: int, columns: int, rest: str) -> ResultTable:
        """At most that many rows and columns, with a note that says where the rest are."""
        kept = self.columns[:columns]
        if self.matrix:
            blocks = [list(block) for _, block in groupby(self.columns, lambda c: c.fit)]
            kept = tuple(column for block in blocks for column in block[: columns // len(blocks)])
        sizes = (rows, len(self), "rows"), (len(kept), len(self.columns), "columns")
        cut = " and ".join(f"{shown:,} of {n:,} {noun}" for shown, n, noun in sizes if shown < n)
        if not cut:
            return self
        stub, kept = (
            tuple(replace(c, values=c.values[:rows]) for c in part) for part in (self.stub, kept)
        )
        return replace(self, stub=stub, columns=kept).noted(f"The first {cut} are shown; {rest}.")

    def headings(self) -> list[list[tuple[str, int]]]:
        """One or two rows of headings over the columns, each with the number that it spans."""
        lower = [(c.fit if c.fit and not self.matrix else c.name, 1) for c in self.columns]
        if not any(column.fit for column in self.columns):
            return [lower]
        upper = [c.fit if self.matrix or not c.fit else c.name for c in self.columns]
        return [[(text, len(list(run))) for text, run in groupby(upper)], lower]

    def cells(self, repeat: bool = False) -> list[list[str]]:
        """The rows as text. Unless `repeat`, a stub's name is written only where it changes."""
        columns = [column.written() for column in self.stub + self.columns]
        if len(self.stub) > 1 and not repeat:
            first = columns[0]
            columns[0] = ["" if i and v == first[i - 1] else v for i, v in enumerate(first)]
        return [list(row) for row in zip(*columns, strict=True)]

    def parts(self, characters: int, heading: int = LONGEST_CELL) -> Iterator[ResultTable]:
        """The table in pieces of about that width, keeping a heading's columns together."""
        room = characters - sum(_width([column], False, heading) for column in self.stub)
        spanned = not self.matrix and any(column.fit for column in self.columns)
        groups = [list(run) for _, run in groupby(self.columns, lambda column: column.name)]
        widths = [_width(group, spanned, heading) for group in groups]
        part: list[Column] = []
        used, whole = 0, sum(widths) <= room
        for group, needed in zip(groups, widths, strict=True):
            other_fit = self.matrix and part and part[-1].fit != group[0].fit
            if part and not whole and (used + needed > room or other_fit):
                yield replace(self, columns=tuple(part))
                part, used = [], 0
            part += group
            used += needed
        yield replace(self, columns=tuple(part))

    def frame(self) -> pd.DataFrame:
        """A pandas frame, in which the classical fit's columns end in " (classical)"."""
        import pandas as pd

        frame = pd.DataFrame(dict(enumerate(column.values for column in self.stub + self.columns)))
        if self.stub:
            frame = frame.infer_objects().set_index(list(range(len(self.stub))))
            frame.index.names = [column.name for column in self.stub]
        return frame.set_axis([column.label for column in self.columns], axis=1)

    def to_json(self) -> dict[str, Any]:
        columns = self.stub + self.columns
        return {
            "title": self.title,
            "columns": [column.label for column in columns],
            "rows": [list(row) for row in zip(*(c.plain() for c in columns), strict=True)],
            "note": self.note,
        }

    def grids(self) -> str:
        """The HTML tables of the parts, without the title and note."""
        parts = self.parts(PAGE_WIDTH, WRAPPED_HEADING)
        return "\n".join(f'<div class="scroll">{_html(part)}</div>' for part in parts)

    def listing(self, rows: Sequence[int]) -> str:
        """One HTML table, whose lines carry those numbers. Its type shrinks to fit the paper."""
        sizes = [[*map(width, column.written(100))] for column in self.stub + self.columns]
        shown = [[n if n <= LONGEST_CELL else WRAPPED_HEADING for n in own] for own in sizes]
        fit = min(PAGE_WIDTH / sum(max([WRAPPED_HEADING // 2, *own]) + 2 for own in shown), 1)
        prose = " prose" if max(sizes[-1], default=0) > LONGEST_CELL else ""
        return f'<div class="scroll{prose}" style="--fit: {fit:.2f}">{_html(self, rows)}</div>'

    def _shown(self) -> ResultTable:
        return self.head(
            SHOWN_ROWS if len(self) > WHOLE_ROWS else WHOLE_ROWS,
            SHOWN_COLUMNS,
            "its frame has them all",
        )

    def _repr_html_(self) -> str:
        shown = self._shown()
        note = f"<p><small>{escape(shown.note)}</small></p>" if shown.note else ""
        return f"<h4>{escape(shown.title)}</h4>\n{shown.grids()}{note}"

    def __str__(self) -> str:
        shown = self._shown()
        grids = "\n\n".join(_text(part) for part in shown.parts(line_width()))
        note = wrapped(shown.note, "  ")
        return "\n".join(filter(None, (shown.title, grids, note)))


def _width(columns: list[Column], spanned: bool, longest_heading: int = LONGEST_CELL) -> int:
    """The characters that columns of one name take, if the name is written once or over each."""
    heading = min(width(columns[0].name), longest_heading)
    total = 0
    for column in columns:
        longest = min(max(map(width, column.written(100)), default=0), LONGEST_CELL)
        total += max(longest, width(column.fit) if spanned else heading) + 2
    return max(total, heading + 2)


def _text(table: ResultTable) -> str:
    columns = table.stub + table.columns
    *upper, lower = table.headings()
    titles = [column.name for column in table.stub] + [text for text, _ in lower]
    body = zip(*map(told_apart, zip(*table.cells(), strict=True)), strict=True)
    rows = [told_apart(titles), *map(list, body)]
    widths = [max(map(width, cells)) + 2 for cells in zip(*rows, strict=True)]
    start = len(table.stub)
    over = " " * sum(widths[:start])
    for text, span in upper[0] if upper else ():
        start, heading = start + span, clip(text)
        spare = sum(widths[start - span : start]) - 2 - width(heading)
        if spare < 0:
            last = rows[0][start - 1]
            rows[0][start - 1] = " " * (widths[start - 1] - 2 - spare - width(last)) + last
        over += "  " + " " * spare + heading
    left = {j for j, column in enumerate(columns) if column.kind == "text"}
    return f"{over}\n{aligned(rows, left)}" if upper else aligned(rows, left)


def _html(table: ResultTable, rows: Sequence[int] = ()) -> str:
    """No heading is empty: a word processor would drop it, and move the others left."""
    columns, styles = table.stub + table.columns, []
    for column in columns:
        applies = {"text": column.kind == "text", "classical": column.fit == CLASSICAL}
        styles.append([name for name in applies if applies[name]])
    *upper, lower = table.headings()
    titles = [column.name for column in table.stub] + [text for text, _ in lower]
    over, under, start = list[str](), list[str](), 0
    for text, span in [("", len(table.stub)), *upper[0]] if upper else [("", len(columns))]:
        if text:
            over.append(_html_cell("th", ["span"], text, f' colspan="{span}"'))
        tall = ' rowspan="2"' if upper and not text else ""
        for j in range(start, start + span):
            heading = _html_cell("th", styles[j], titles[j], f'{tall} data-column="{j}"')
            (under if text else over).append(heading)
        start += span
    head = "".join(f"<tr>{''.join(line)}</tr>" for line in (over, under) if line)
    body = []
    for i, texts in enumerate(table.cells(repeat=bool(rows))):
        cells = (_html_cell("td", s, text) for s, text in zip(styles, texts, strict=True))
        place = f' data-row="{rows[i]}"' if rows else ""
        body.append(f"<tr{place}>{''.join(cells)}</tr>\n")
    return f"<table><thead>{head}</thead>\n<tbody>{''.join(body)}</tbody></table>"


def _html_cell(tag: str, styles: list[str], text: str, more: str = "") -> str:
    """A long text is wrapped, never cut."""
    if len(text) > (WRAPPED_HEADING if tag == "th" else LONGEST_CELL):
        styles = [*styles, "long"]
    if styles:
        more = f' class="{" ".join(styles)}"{more}'
    return f"<{tag}{more}>{escape(harmless(text))}</{tag}>"
