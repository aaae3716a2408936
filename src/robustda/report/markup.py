"""Findings and sections as one HTML file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from robustda.output import PathLike, whole_file
from robustda.progress import track
from robustda.report.drawing import Drawing, drawn
from robustda.report.parts import Listing, Part, Plate, Section
from robustda.text.tables import Finding, ResultTable
from robustda.text.terminal import harmless
from robustda.version import __version__

# Bound the page's size. The workbook and the JSON have the rest.
PAGE_CELLS, TABLE_CELLS, TABLE_COLUMNS, LISTED_ROWS = 36_000, 8_000, 128, 1000
REST = "the workbook has more"


class _Figure(NamedTuple):
    number: int
    plate: Plate
    drawings: list[Drawing]


class _NumberedTable(NamedTuple):
    number: int
    table: ResultTable
    grids: Markup
    sortable: bool


def write_page(
    path: PathLike,
    title: str,
    subtitle: str,
    findings: Sequence[Finding],
    sections: Sequence[Section],
    describe: Callable[[int], str] | None = None,
) -> None:
    """`describe` says what pointing at a row in a figure shows, given the row's position."""
    sections = [section for section in sections if section.parts]
    parts = [part for section in sections for part in section.parts]
    figures = list(_figures([part for part in parts if isinstance(part, Plate)]))
    tables = _tables([part for part in parts if isinstance(part, ResultTable | Listing)])
    rows = {row for f in figures for drawing in f.drawings for _, _, row in drawing.points}
    ready = {Plate: iter(figures), ResultTable: tables, Listing: tables}

    def blocks(parts: Sequence[Part]) -> list[tuple[str, list[object]]]:
        """Runs of parts of one kind, so that figures can stand side by side."""
        return [
            (kind.__name__, [next(ready[kind]) if kind in ready else part for part in run])
            for kind, run in groupby(parts, type)
        ]

    environment = Environment(
        loader=PackageLoader("robustda.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else harmless(value),
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").render(
        version=__version__,
        title=title,
        subtitle=subtitle,
        findings=findings,
        sections=[(section, blocks(section.parts)) for section in sections],
        tips={row: harmless(describe(row)) for row in sorted(rows)} if describe else {},
    )
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _figures(plates: list[Plate]) -> Iterator[_Figure]:
    for number, plate in enumerate(track(plates, "Drawing"), 1):
        sizes = [plate.size, plate.narrow] if plate.narrow else [plate.size]
        yield _Figure(number, plate, [drawn(plate, size, f"{number} {size}") for size in sizes])


def _tables(parts: list[ResultTable | Listing]) -> Iterator[_NumberedTable]:
    bounded = iter(_bounded([part for part in parts if isinstance(part, ResultTable)]))
    for number, part in enumerate(parts, 1):
        if isinstance(part, Listing):
            table = part.table.head(LISTED_ROWS, TABLE_COLUMNS, REST)
            yield _NumberedTable(number, table, Markup(table.listing(part.rows)), True)
        else:
            table = next(bounded)
            yield _NumberedTable(number, table, Markup(table.grids()), False)


def _bounded(tables: list[ResultTable]) -> list[ResultTable]:
    """The tables, with the largest cut to equal shares of what the others leave of the page."""
    widths = [min(len(table.columns), TABLE_COLUMNS) + 2 * len(table.stub) for table in tables]
    shown, room = list(tables), PAGE_CELLS
    for done, i in enumerate(sorted(range(len(tables)), key=lambda i: len(tables[i]) * widths[i])):
        rows = min(room // (len(tables) - done), TABLE_CELLS) // widths[i]
        shown[i] = tables[i].head(rows, TABLE_COLUMNS, REST)
        room -= len(shown[i]) * widths[i]
    return shown
