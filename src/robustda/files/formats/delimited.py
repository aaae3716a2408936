"""Work out the layout of a CSV or other text file, and cut it into pieces at row ends."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest

from robustda.errors import InputError
from robustda.files.cells import COMMA, MISSING, POINT, read_cell
from robustda.files.formats.decoding import LocalFile, as_utf8, decode
from robustda.files.formats.delimiters import GAPS, find_delimiter, head_records, usual_width
from robustda.files.formats.header import HEAD_ROWS, Row, find_header, header_position
from robustda.files.formats.pieces import PIECE_CELLS, OpenFile, name_columns, no_header
from robustda.files.formats.text_pieces import Bulk, TextLayout, TextPiece, count_byte
from robustda.files.options import DELIMITERS, ReadOptions
from robustda.progress import track

_HEAD_BYTES = 1 << 21
_LONGEST_LINE = 1 << 24
_BULK_BYTES = 1 << 17  # Below this size, reading cell by cell is as fast as calling Polars.
_PIECE_BYTES = 1 << 24
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def open_text(
    file: LocalFile, name: str, options: ReadOptions, expected: Collection[str]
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
    header = find_header(rows, expected, header_position(options.header_line, lines, name))
    if header.looks_like_data:
        raise no_header(name, "line", lines[header.position])
    body = [row for row in rows[header.data_start :] if "".join(row).strip()]
    headings = name_columns(_line_up(header.names, body), name)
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
    notices = header.notices(rows, lines, "line")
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
    pieces = list(track(_cut(layout, start, skipped + 1, size), f"Scanning {name}"))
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


def _lines_before(position: int, lines: Sequence[int], rows: Sequence[Row]) -> int:
    """Count the lines above a record, which may be one past those that were split."""
    if position < len(lines):
        return lines[position] - 1
    return lines[-1] + "".join(rows[-1]).count("\n")


def _line_up(names: list[str], body: Sequence[Row]) -> list[str]:
    """Add the header cells that R's row names, or delimiters after the last cell, go without."""
    width = usual_width(body)
    full = [row for row in body if len(row) == width]
    if not any("".join(row[len(names) :]).strip() for row in full):
        return names + [""] * (width - len(names))
    if width == len(names) + 1 and len({row[0] for row in full}) == len(body):
        return ["", *names]
    return names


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


def _cut(layout: TextLayout, start: int, line: int, size: int) -> Iterator[TextPiece]:
    end = _end_of_rows(layout.file)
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


def _end_of_rows(file: LocalFile) -> int:
    """Leave off the closing line ends, which would make the last piece look irregular."""
    start = max(file.path.stat().st_size - _BULK_BYTES, 0)
    return start + len(file.read(_BULK_BYTES, start).rstrip(b"\r\n\x1a"))


def _end_of_quote(text: bytes) -> int:
    """Find the first line end after the open quotation closes, or give 0."""
    end, quotes = 0, 1
    for line in text.split(b"\n"):
        end, quotes = end + len(line) + 1, quotes + line.count(b'"')
        if quotes % 2 == 0:
            return end
    return 0
