"""Work out the layout of a CSV or other text file, and cut it into pieces at row ends."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from robustda.errors import InputError
from robustda.files.cells import COMMA, MISSING, POINT, is_number, read_cell
from robustda.files.formats.decoding import LocalFile, as_utf8, decode, wrong_encoding
from robustda.files.formats.delimiters import (
    GAPS,
    BadQuotes,
    find_delimiter,
    head_records,
    records,
    usual_width,
)
from robustda.files.formats.header import (
    HEAD_ROWS,
    Row,
    count_names,
    find_header,
    find_notes,
    header_position,
    notes_notice,
)
from robustda.files.formats.pieces import PIECE_CELLS, OpenFile, name_columns, no_header
from robustda.files.formats.text_pieces import Bulk, TextLayout, TextPiece, count_byte
from robustda.files.formats.transposed import has_samples_in_columns, transposed_copy, turned
from robustda.files.options import DELIMITERS, ReadOptions
from robustda.progress import track

_HEAD_BYTES = 1 << 21
_LONGEST_LINE = 1 << 24
_BULK_BYTES = 1 << 17  # Below this size, reading cell by cell is as fast as calling Polars.
_PIECE_BYTES = 1 << 24
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def open_text(
    file: LocalFile, name: str, options: ReadOptions, expected: Mapping[str, bool]
) -> OpenFile:
    file, encoding = as_utf8(file, name, options.encoding)
    raw = _head_lines(file, name, options.header_line or 0)
    head = [decode(line, name, number) for number, line in enumerate(raw, 1)]
    given = options.delimiter
    if head:
        head[0] = head[0].lstrip("\ufeff")
        if declared := _SEP_LINE.fullmatch(head[0]):
            given, head[0] = given or declared[1], "\n"
    if not "".join(head).strip():
        raise InputError(f"{name} is empty.")
    delimiter = find_delimiter(head[max((options.header_line or 0) - 1, 0) :] or head, given)
    found = head_records(head, delimiter)
    lines, rows = [start + 1 for start, _ in found], [cells for _, cells in found]
    if not any("".join(row).strip() for row in rows):
        raise InputError(f"{name} has no column names, or a quotation mark in them is not closed.")
    if options.header_line is None and has_samples_in_columns(
        rows, (row for _, row in _all_records(file, name, delimiter)), expected
    ):
        mark = "\t" if delimiter.isspace() else delimiter
        copy = transposed_copy(_all_records(file, name, delimiter), usual_width(rows), mark, name)
        settled = replace(options, encoding="utf-8", delimiter=mark, header_line=1)
        return turned(open_text(copy, name, settled, expected))
    header = find_header(rows, expected, header_position(options.header_line, lines, name))
    if header.looks_like_data:
        raise no_header(name, "line", lines[header.position])
    rows_end = find_notes(rows, usual_width(rows[header.data_start :]))
    body = [row for row in rows[header.data_start : rows_end] if "".join(row).strip()]
    headings = name_columns(_line_up(header.names, body, expected), name)
    skipped = _lines_before(header.data_start, lines, rows)
    start = sum(map(len, raw[:skipped])) or 3 * raw[0].startswith(b"\xef\xbb\xbf")
    bulk = None
    if file.path.stat().st_size > _BULK_BYTES:
        bulk = _plan_bulk(list(headings), body, delimiter, options.decimal)
    named = max((place for place, text in enumerate(headings.values(), 1) if text), default=0)
    keeps_blank_rows = options.keeps_blank_rows(headings.values(), expected)
    layout = TextLayout(
        file.opened(), name, delimiter, tuple(headings), named, bulk, keeps_blank_rows
    )
    cell_bytes = sum(map(len, raw[skipped:])) / max(len(body) * len(headings), 1)
    size = min(max(int(PIECE_CELLS * cell_bytes), PIECE_CELLS), _PIECE_BYTES)
    end, notes = _end_of_rows(layout, start)
    notices = header.notices(rows, lines, "line") + notes_notice(notes)
    if not encoding.startswith("utf-8") and options.encoding is None:
        notices.append(
            f"{name} is not in UTF-8, and was read as {encoding.upper()}. If its letters look "
            "wrong, give its --encoding, such as cp1250, cp1251 or cp932."
        )
    words = {GAPS: "spaces"} | {mark: word for word, mark in DELIMITERS.items()}
    where = f"names on line {lines[header.position]}" if header.position >= 0 else "no header"
    description = (
        f"text in {encoding.upper()}, delimiter {words.get(delimiter, delimiter)}, {where}"
    )
    pieces = list(track(_cut(layout, start, end, skipped + 1, size), f"Scanning {name}"))
    usual = None if delimiter == ";" else "."
    return OpenFile(name, headings, pieces, description, "line", notices, usual)


def _head_lines(file: LocalFile, name: str, skipped: int) -> list[bytes]:
    lines: list[bytes] = []
    with file.path.open("rb") as stream:
        while len(lines) < skipped + HEAD_ROWS and (line := stream.readline(_LONGEST_LINE)):
            if len(line) == _LONGEST_LINE:
                raise InputError(
                    f"Line {len(lines) + 1} of {name} is longer than the limit of 16 MB. "
                    "Each case should be a line of its own."
                )
            lines.append(line)
            if stream.tell() > _HEAD_BYTES and len(lines) > skipped + 12:
                break
    return lines


def _all_records(file: LocalFile, name: str, delimiter: str) -> Iterator[tuple[int, Row]]:
    with file.path.open(encoding="utf-8-sig", newline="") as lines:
        try:
            yield from records(lines, delimiter, strict=False)
        except UnicodeError:
            raise wrong_encoding(name, "utf-8") from None
        except BadQuotes as error:
            raise error.explained(name, 1) from None


def _lines_before(position: int, lines: Sequence[int], rows: Sequence[Row]) -> int:
    """Count the lines above a record, which may be one past those that were split."""
    if position < len(lines):
        return lines[position] - 1
    return lines[-1] + "".join(rows[-1]).count("\n")


def _line_up(names: list[str], body: Sequence[Row], expected: Mapping[str, bool]) -> list[str]:
    """Add the header cells that row names, the class, or delimiters after the last cell lack."""
    width = usual_width(body)
    full = [row for row in body if len(row) == width]
    if not any("".join(row[len(names) :]).strip() for row in full):
        return names + [""] * (width - len(names))
    if width != len(names) + 1 or len(full) < len(body):
        return names
    first, last = ([row[end] for row in full] for end in (0, -1))
    labels = [name for name, is_numbers in expected.items() if not is_numbers]
    # R's row names may be numbers too, but those are whole and distinct.
    are_names = len(set(first)) == len(first) and all(cell.strip().isdigit() for cell in first)
    ends_in_label = all(map(is_number, first)) and not any(map(is_number, last))
    if ends_in_label and not are_names and not count_names(names[-1:], labels):
        return [*names, ""]
    return (
        ["", *names] if len(set(first)) == len(first) or not any(map(is_number, first)) else names
    )


def _plan_bulk(
    names: Sequence[str], body: Sequence[Row], delimiter: str, decimal: str | None
) -> Bulk | None:
    """Pick the columns that look like plain numbers. A piece that disagrees is read as text."""
    if delimiter in (" ", GAPS) or len(names) < 2:
        return None
    columns = dict(zip(names, zip_longest(*body, fillvalue=""), strict=False))
    seen = Counter(read_cell(cell)[1] for row in body[:50] for cell in row[:100])
    marks = {mark for mark, kind in ((".", POINT), (",", COMMA)) if seen[kind]}
    mark = decimal or (marks.pop() if len(marks) == 1 else None)
    proven = mark is not None
    if mark is None and delimiter == "," and not marks:
        mark = "."
    if mark is None or mark == delimiter:
        return Bulk({}, None, False)
    plain = re.compile(rf" ?[+-]?[0-9]*(?:\{mark}[0-9]+)?(?:[eE][+-]?[0-9]+)?")
    numbers = {}
    for name, cells in columns.items():
        others = {cell for cell in cells if not plain.fullmatch(cell) or cell == "-"}
        if any(cells) and len(others) < 2 and all(read_cell(c)[1] == MISSING for c in others):
            numbers[name] = others.pop() if others else "NA"
    return Bulk(numbers, mark, proven)


def _cut(layout: TextLayout, start: int, end: int, line: int, size: int) -> Iterator[TextPiece]:
    buffer = bytearray(min(size, end))
    with layout.file.path.open("rb") as stream:
        while stream.seek(start) < end:
            block = memoryview(buffer)[: min(stream.readinto(buffer), end - start)]
            rest = stream.readline()
            quoted = buffer.find(b'"', 0, len(block)) >= 0 or b'"' in rest
            if quoted and (count_byte(block, '"') + rest.count(b'"')) % 2:
                # Inside a quoted cell, or after a stray mark such as 5" that nothing will close.
                ahead = stream.read(_BULK_BYTES) + stream.readline()
                rest += ahead[: _end_of_quote(ahead)]
            rest = rest[: end - start - len(block)]
            stop = start + len(block) + len(rest)
            lines = count_byte(block, "\n") + rest.count(b"\n") + (stop == end)
            yield TextPiece(layout, start, stop - start, line, lines, quoted, stop == end)
            start, line = stop, line + lines


def _end_of_rows(layout: TextLayout, first: int) -> tuple[int, Sequence[Row]]:
    """Leave off any notes, and the closing line ends, which would make a piece look irregular."""
    start = max(layout.file.path.stat().st_size - _BULK_BYTES, first)
    lines = layout.file.read(_BULK_BYTES, start).rstrip(b"\r\n\x1a").split(b"\n")
    rows: list[Row] = []
    for line in lines[-HEAD_ROWS:]:
        # A line that opens or closes a quoted cell belongs to a row of data.
        text = "0" if line.count(b'"') % 2 else line.decode(errors="replace")
        rows += [row for _, row in head_records([text], layout.delimiter)] or [[]]
    notes = rows[find_notes(rows, len(layout.names)) :]
    return start + len(b"\n".join(lines[: len(lines) - len(notes)]).rstrip(b"\r\n")), notes


def _end_of_quote(text: bytes) -> int:
    """Find the first line end after the open quotation closes, or give 0."""
    end, quotes = 0, 1
    for line in text.split(b"\n"):
        end, quotes = end + len(line) + 1, quotes + line.count(b'"')
        if quotes % 2 == 0:
            return end
    return 0
