"""Find the row of column names among titles and units, and the notes under a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from robustda.errors import InputError
from robustda.files.cells import ERROR, PLAIN, WORD, is_number, read_cell
from robustda.files.formats.delimiters import usual_width
from robustda.files.spelling import name_key
from robustda.text.words import quote

HEAD_ROWS = 200  # Rows looked at: more allows a longer preamble, and costs time on every file.
_HEAD_COLUMNS = 60
_REPEATS = 4  # Fewer would let a short table's first case pass for a header; more would miss one.
_COMMENT = re.compile(r"[#%]+ +[^\W\d]")
_NOTE_MARK = re.compile(r"\s*(?:#|\*|(?:note|source)s?\b|.*:\s*$)", re.IGNORECASE)

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """The column names, and the positions of their row and of the first row of data."""

    names: list[str]
    position: int
    data_start: int
    looks_like_data: bool = False

    def notices(self, rows: Sequence[Row], lines: Sequence[int], line_word: str) -> list[str]:
        """Say which rows were passed over."""
        notices = []
        above = [row for row in rows[: max(self.position, 0)] if _filled(row)]
        if above:
            notices.append(
                f"The column names are taken from {line_word} {lines[self.position]}, and what "
                f"stands above it ({quote(_filled(above[0])[0])}) is not read as data. "
                "--header-line picks another."
            )
        notices += [
            f"{line_word.capitalize()} {lines[position]} ({quote(', '.join(_filled(row)))}) is "
            "unlike the rows below it, and is taken as part of the header."
            for position in range(self.position + 1, self.data_start)
            if _filled(row := rows[position])
        ]
        return notices


def header_position(header_line: int | None, lines: Sequence[int], name: str) -> int | None:
    if not header_line:
        return None if header_line is None else -1
    if header_line not in lines:
        raise InputError(f"No row of {name} starts at --header-line {header_line}.")
    return lines.index(header_line)


def find_header(rows: Sequence[Row], expected: Collection[str], given: int | None) -> Header:
    """Choose the header, helped by names that it should hold. `given` is its position, or -1."""
    shapes = _RowShapes(rows)
    if given == -1:
        start = next(
            (p for p, row in enumerate(rows) if _filled(row) and not _is_note(row, shapes.width)), 0
        )
        return Header([f"V{column + 1}" for column in range(shapes.width)], -1, start)
    position = _best_row(rows, shapes, expected) if given is None else given
    end = position + 1
    while end < min(len(rows) - 1, position + 3) and shapes.is_units(end):
        end += 1
    names = list(rows[position])
    if not _names_all(names, shapes.used):
        for upper in (position, position - 1) if given is None else (position,):
            if upper >= 0 and upper + 1 < end and len(_filled(rows[upper])) > 1:
                stacked = _stack(rows[upper], rows[upper + 1])
                if _names_all(stacked, shapes.used):
                    return Header(stacked, upper, end)
    known = given is not None or 2 * count_names(names, expected) > len(names)
    return Header(names, position, end, not known and shapes.is_like_the_rest(position))


def count_names(cells: Iterable[str], expected: Collection[str]) -> int:
    return len({name_key(cell) for cell in cells} & {name_key(name) for name in expected})


def find_notes(rows: Sequence[Row], width: int) -> int:
    """Give the position at which notes start under the last rows of a table, or their number."""
    start = len(rows)
    while start > 1 and width > 1 and _is_note(rows[start - 1], width):
        start -= 1
    above = {cell for row in rows[:start] for cell in row[:_HEAD_COLUMNS]}
    for position in range(start, len(rows)):
        cells = _filled(rows[position])
        if not cells or cells[0] in above:  # A label, in a row with no measurement.
            continue
        set_off = not _filled(rows[position - 1]) and " " in " ".join(cells).strip()
        is_sentence = len(cells[0].split()) > 2 and len(" ".join(cells).split()) > 3
        if set_off or _NOTE_MARK.match(cells[0]) or is_sentence:
            return position
    return len(rows)


def notes_notice(notes: Sequence[Row]) -> list[str]:
    return [
        f"What stands under the table ({quote(', '.join(_filled(row)))}) is not read as data."
        for row in notes[:1]
    ]


def _is_note(row: Row, width: int) -> bool:
    """Whether a row could be a title, a comment or a note: it does not fill the columns."""
    cells = _filled(row)
    if cells and _COMMENT.match(cells[0]):
        return True
    narrow = len(row) != width or 2 * len(cells) <= width
    return narrow and (not any(map(is_number, cells)) or cells[0].split()[0].endswith(":"))


class _RowShapes:
    """Which columns hold numbers further down, and how each row compares."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        later = rows[len(rows) // 2 :]
        if not any(map(_filled, later)):
            later = rows
        self.width = usual_width(later)
        columns = list(zip_longest(*later, fillvalue=""))
        self.used = [place for place, column in enumerate(columns) if "".join(column).strip()]
        self.numeric = [
            place for place in self.used[:_HEAD_COLUMNS] if _mostly_numbers(columns[place])
        ]

    def _kinds(self, position: int) -> list[int]:
        row = self.rows[position]
        return [_kind(row[place]) for place in self.numeric if place < len(row)]

    def is_wide(self, position: int) -> bool:
        return 2 * len(_filled(self.rows[position])) > len(self.used)

    def is_data(self, position: int) -> bool:
        return 2 * sum(kind >= PLAIN for kind in self._kinds(position)) > len(self.numeric)

    def is_units(self, position: int) -> bool:
        """Whether the row is more of the header: units, or a survey's second row of questions."""
        kinds = self._kinds(position)
        if max(kinds, default=WORD) >= PLAIN:
            return False
        if kinds.count(WORD) > max(1, len(self.numeric) / 3) and not self._has_a_label(position):
            return True
        seen = []
        later = zip_longest(
            *(row[:_HEAD_COLUMNS] for row in self.rows[position + 1 :]), fillvalue=""
        )
        for cell, column in zip(self.rows[position], later, strict=False):
            counts = Counter(_filled(column))
            # A column of ticks repeats its heading, and so tells nothing.
            if _kind(cell) == WORD and 1 < len(counts) <= counts.total() / 4 >= _REPEATS:
                seen.append(cell in counts)
        return len(seen) > 1 and not any(seen)

    def _has_a_label(self, position: int) -> bool:
        """Whether a word of the row comes again below it, outside the number columns."""
        later = zip_longest(*self.rows[position + 1 :], fillvalue="")
        return any(
            cell in column and place not in self.numeric and _kind(cell) == WORD
            for place, (cell, column) in enumerate(zip(self.rows[position], later, strict=False))
        )

    def is_like_the_rest(self, position: int) -> bool:
        """Tell data from names that are numbers, such as wavelengths, which run in order."""
        if not self.is_data(position) or WORD in self._kinds(position):
            return False
        row = self.rows[position]
        if self._has_a_label(position):
            return len(self.rows) > 2
        cells = [cell for cell in _filled(row[:_HEAD_COLUMNS]) if _kind(cell) != WORD]
        values = [read_cell(cell)[0] for cell in cells]
        if len(set(cells)) < len(cells):
            return True
        ordered = values in (sorted(values), sorted(values, reverse=True))
        return len(cells) == len(_filled(row[:_HEAD_COLUMNS])) and not ordered


def _best_row(rows: Sequence[Row], shapes: _RowShapes, expected: Collection[str]) -> int:
    wanted = {name_key(name) for name in expected}
    scores = {}
    for position, row in enumerate(rows):
        cells = {name_key(cell) for cell in _filled(row)}
        matches = len(cells & wanted) if len(cells) > 1 or len(shapes.used) == 1 else 0
        is_data = shapes.is_data(position) and shapes.is_wide(position)
        if matches or shapes.is_wide(position):
            scores[position] = (matches, not is_data, len(cells) if shapes.numeric else 0)
        if is_data or (matches and shapes.is_wide(position) and not shapes.numeric):
            break
    first = next(position for position, row in enumerate(rows) if _filled(row))
    return max(scores, key=scores.__getitem__, default=first)


def _filled(row: Row) -> list[str]:
    return [cell for cell in row if cell.strip()]


def _kind(cell: str) -> int:
    """In a header, a band such as 10-20 is a name, and Nd is an element."""
    kind = read_cell(cell)[1]
    return WORD if ERROR < kind < PLAIN else kind


def _mostly_numbers(cells: Row) -> bool:
    kinds = Counter(min(read_cell(cell)[1], PLAIN) for cell in cells[-20:])
    return kinds[PLAIN] > kinds[WORD]


def _names_all(names: Row, used: Sequence[int]) -> bool:
    """Whether each used column has its own name. The first may be unnamed, as R leaves it."""
    given = [names[place].strip() for place in used if place < len(names)]
    return len(set(given)) == len(given) and all(given[1:])


def _stack(upper: Row, lower: Row) -> list[str]:
    """Join a row of group names, each over several columns, to the names below it."""
    groups: list[str] = []
    for cell in upper:
        groups.append(cell.strip() or "".join(groups[-1:]))
    return [f"{group} {name}".strip() for group, name in zip_longest(groups, lower, fillvalue="")]
