"""Split lines of text into cells, and work out which delimiter does so."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from robustda.errors import InputError
from robustda.files.cells import is_number
from robustda.files.options import DELIMITERS

GAPS = "  "  # Columns aligned by two spaces or more, so that a cell can hold single ones.
_GAP = re.compile(r"\s{2,}|\t")
_UNSPLIT = re.compile(r"[\t;|,]|\S  |[0-9] [-0-9]")


class BadQuotes(Exception):
    """Carries the line, from 0, on which the faulty record starts."""

    def explained(self, name: str, first_line: int) -> InputError:
        return InputError(
            f"Line {first_line + self.args[0]} of {name} has a quotation mark that is not closed "
            'at the end of its cell. Close it, or write "" inside quotes.'
        )


def records(
    lines: Iterable[str], delimiter: str, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line, from 0, and its cells."""
    if delimiter in (" ", GAPS):
        gap = " " if delimiter == " " else "\t"
        lines, delimiter = (_GAP.sub(gap, line.strip()) + "\n" for line in lines), gap
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 0
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num
    except csv.Error:
        raise BadQuotes(start) from None


def head_records(lines: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """Split the first lines of a file, which may stop in the middle of a quoted cell."""
    found: list[tuple[int, list[str]]] = []
    with suppress(BadQuotes):
        found.extend(records(lines, delimiter, strict=False))
    return found


def find_delimiter(lines: Sequence[str], given: str | None) -> str:
    """Take the delimiter that gives rows of one length, with no other delimiter left in them."""
    candidates = [*DELIMITERS.values(), GAPS] if given is None else [given]
    if given == " ":
        candidates.append(GAPS)
    scores = {delimiter: _score(lines, delimiter) for delimiter in candidates}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else given or _single_column_delimiter(lines)


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _score(lines: Sequence[str], delimiter: str) -> float:
    if not any(delimiter in line or (delimiter == GAPS and "\t\t" in line) for line in lines):
        return 0
    rows = [cells for _, cells in head_records(lines, delimiter)]
    width = usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    if width < 2 or (delimiter == "," and _is_one_column(rows)):
        return 0
    cells = [cell.strip() for row in regular[-10:] for cell in row[:40]]
    whole = sum(not _UNSPLIT.search(cell) or is_number(cell) for cell in cells)
    # Lines that split unevenly on spaces are more often sentences than columns.
    evenness = len(regular) / len(rows) if delimiter == " " else 1
    covered = len(regular) + sum("".join(row).count("\n") for row in regular)
    return evenness * covered * (whole + 1) / (len(cells) + 1)


def _is_one_column(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the commas are decimal marks, in a single column under a single name."""
    split = [row for row in rows if len(row) > 1]
    return len(rows[0]) == 1 and all(is_number(",".join(row)) for row in split)


def _single_column_delimiter(lines: Sequence[str]) -> str:
    return "," if "," in lines[0] or not any("," in line for line in lines) else "\t"
