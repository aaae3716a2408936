"""What the text of a cell means: a number in some local spelling, a blank, a date or a word."""

from __future__ import annotations

import math
import re
import unicodedata

import numpy as np
import polars as pl

from robustda.core.arrays import Floats, Ints

# Kinds of cell. Those up to ERROR are blanks, and those from PLAIN on are numbers. Between them
# are words, some of which say something of a value: LOW (bdl), UNDETECTED (ND) and RANGE (3+, 2-4).
EMPTY, MISSING, ERROR, LOW, UNDETECTED, RANGE, WORD, DATE = range(8)
# POINT and COMMA prove their decimal mark. In the EITHER kinds (1.234 and 1,234) the mark may be
# a thousands separator: their value assumes that it is not.
PLAIN, POINT, COMMA, EITHER_POINT, EITHER_COMMA, KINDS = range(8, 14)
# Added to the kind of a value under a detection limit (<0.01), and of a negative written (5) or 5-.
BELOW, DEBIT, ALL_KINDS = KINDS, 2 * KINDS, 3 * KINDS

# These patterns are for text in lower case, and serve both Python and Polars.
_SAYINGS = {
    MISSING: r"n[/.]?a\.?|-?nan|null|missing|<na>|\\n|nat|\?|[-\u2013\u2014\u2212]{1,3}|\.{1,3}",
    ERROR: r"#n/[ad]|#nv|#[^ ]+[!?]|#getting_data|err:[0-9]+",
    LOW: r"[<≤][a-z. =]*|b\.?d\.?l?\.?|bl{1,2}o?[dq]|b[mqr]d?l|l?lo[dq]|tr\.?|traces?"
    r"|below [a-z ]*(?:limit|lo[dq]|dl|detection)|(?:not |non-?|un)detect(?:ed|able)?",
    UNDETECTED: r"n[./]?d\.?",
}
_SAYING = re.compile("|".join(f"({pattern})" for pattern in _SAYINGS.values()))
_FIGURE = r"([0-9]+(?:[.,][0-9]{1,2})?)"
_RANGE = re.compile(
    rf"(?:>=?|≥|over|above|more than|at least) ?{_FIGURE}"
    rf"|{_FIGURE} ?(?:\+|(?:or |and |& )?(?:more|over|above|older|higher|up|plus))"
    rf"|(?:under|below|less than|up to) {_FIGURE}"
    rf"|{_FIGURE} (?:or|and) (?:less|fewer|under|below|younger)"
    rf"|{_FIGURE} ?(?:-|to) ?{_FIGURE}"
)

_EITHER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY)"
_NUMBER = re.compile(
    rf"'?(?P<below><=?|≤)? ?(?P<sign>[+-]?) ?{_CURRENCY}? ?(?P<late_sign>-?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?:[eE](?P<power>[+-]?[0-9]{{1,4}}))?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?"
)
# Thousands in threes, or in the Indian twos, with one separator throughout.
_GROUPED = re.compile(
    r"([1-9][0-9]{0,2}([.,' ])(?:[0-9]{2,3}\2)*[0-9]{3})(?:(?!\2)([.,])([0-9]*))?"
)
_SIMPLE = re.compile(r"[0-9]*([.,]?)[0-9]*")
_DEBIT = re.compile(rf"({_CURRENCY}? ?)\(([^-+]+)\)|([^-+]+)-")
_SIGNS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'", "\0\u200b"
)
_WIDE_AND_SPACES = re.compile("[\uff01-\uffe6\xa0\u2000-\u200a\u202f\u3000]")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DATE = (
    r"(?i-u)^(?:(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?)(?:[ T,].*)?"
    r"|(?:19|20)\d\d-[01]\d|\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)?"
    rf"|\d\d?[- ]{_MONTH}(?:[- ]\d{{2,4}})?|{_MONTH}\.?[- ](?:\d\d?, ?)?\d{{2,4}})$"
).replace(".*", "(?u:.*)")


def read_cell(text: str) -> tuple[float, int]:
    """Give the value of a cell and its kind. A date counts as a word here."""
    if not text.isascii():
        text = _WIDE_AND_SPACES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = text.translate(_SIGNS).strip()
    if not text:
        return math.nan, EMPTY
    debit = _DEBIT.fullmatch(text)
    found = _NUMBER.fullmatch("-" + "".join(debit.groups("")) if debit else text)
    digits, kind = _read_digits(found["digits"]) if found else ("", WORD)
    if found is None or kind == WORD:
        return _read_words(text.lower())
    power = int(found["power"] or 0) - (2 if found["percent"] else 0)
    value = float(f"{found['late_sign'] or found['sign']}{digits}e{power}")
    if math.isinf(value) or (found["below"] and value <= 0):
        return math.nan, WORD
    if found["power"] and kind >= EITHER_POINT:
        kind += POINT - EITHER_POINT
    return (value / 2, kind + BELOW) if found["below"] else (value, kind + DEBIT * bool(debit))


def _read_words(text: str) -> tuple[float, int]:
    """A range counts as its middle, or with no top as its start. Low is 0 until more is known."""
    if saying := _SAYING.fullmatch(text):
        kind = list(_SAYINGS)[(saying.lastindex or 0) - 1]
        return 0.0 if kind == LOW else math.nan, kind
    if found := _RANGE.fullmatch(text):
        *single, start, end = (float(figure.replace(",", ".")) for figure in found.groups("0"))
        if start < end or not found[5]:
            return sum(single[:2]) + (sum(single[2:]) + start + end) / 2, RANGE
    return math.nan, WORD


def _read_digits(digits: str) -> tuple[str, int]:
    if simple := _SIMPLE.fullmatch(digits):
        kinds = (EITHER_POINT, EITHER_COMMA) if re.match(_EITHER, digits) else (POINT, COMMA)
        return digits.replace(",", "."), kinds[simple[1] == ","] if simple[1] else PLAIN
    if grouped := _GROUPED.fullmatch(digits):
        whole, separator, mark, fraction = grouped.groups("")
        mark = mark or {",": ".", ".": ","}.get(separator, "")
        kind = {".": POINT, ",": COMMA, "": PLAIN}[mark]
        return f"{whole.replace(separator, '')}.{fraction}", kind
    return "", WORD


def is_number(text: str) -> bool:
    return read_cell(text)[1] >= PLAIN


def is_blank(text: str) -> bool:
    return read_cell(text)[1] <= ERROR


def may_be_blank(label: str) -> bool:
    """Whether a label is a usual way to write a blank. Na is sodium, and Nan and Nat are names."""
    saying = _SAYING.fullmatch(label.lower())
    blank = bool(saying and (saying[1] or saying[2])) or label.lower() == "none"
    return blank and label not in ("Na", "Nan", "Nat")


def read_cells(cells: pl.Series) -> tuple[Floats, Ints]:
    """Do `read_cell` for a long series, with ordinary numbers and words done in bulk."""
    text = pl.col("text")
    value = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    point, comma = (text.str.contains(mark, literal=True).cast(pl.UInt8) for mark in ".,")
    either = text.str.contains(_EITHER).cast(pl.UInt8)
    kind = PLAIN + point + 2 * comma + (EITHER_POINT - POINT) * either
    stripped = cells.str.strip_chars()
    read = stripped.to_frame("text").select(value=value, kind=kind.fill_null(EMPTY))
    values, kinds = (column.to_numpy(writable=True) for column in read)
    rest = np.flatnonzero(~np.isfinite(values) & (kinds != EMPTY))
    if len(rest):
        codes, distinct = factorise(stripped.gather(rest))
        rest_values, rest_kinds = _read_distinct(distinct)
        values[rest], kinds[rest] = rest_values[codes], rest_kinds[codes]
    return values, kinds


def _read_distinct(cells: pl.Series) -> tuple[Floats, Ints]:
    values = np.full(len(cells), np.nan)
    kinds = np.where(cells.str.contains(_DATE).to_numpy(), DATE, WORD).astype(np.uint8)
    lettered = cells.str.replace(_CURRENCY, "").str.contains("[a-df-zA-DF-Z]")
    telling = f"^(?:{_SAYING.pattern}|{_RANGE.pattern})$"
    words = lettered & ~cells.str.to_lowercase().str.contains(telling)
    doubtful = np.flatnonzero(~words.to_numpy() & (kinds == WORD))
    for position, text in zip(doubtful, cells.gather(doubtful).to_list(), strict=True):
        values[position], kinds[position] = read_cell(text)
    return values, kinds


def factorise(cells: pl.Series) -> tuple[Ints, pl.Series]:
    """Give each cell's position among the distinct texts, and those texts. Null is -1."""
    if len(cells) < 2000:  # A call into Polars costs as much as hashing this many in Python.
        seen: dict[str | None, int] = {None: -1}
        codes = [seen.setdefault(text, len(seen) - 1) for text in cells.to_list()]
        return np.array(codes, dtype=np.int32), pl.Series(list(seen)[1:], dtype=pl.String)
    # Labels are few, so a thin sample usually holds them all, and saves hashing each cell twice.
    for sample in (cells.gather_every(97), cells):
        distinct = sample.unique(maintain_order=True).drop_nulls()
        positions = cells.cast(pl.Enum(distinct), strict=False)
        if positions.null_count() == cells.null_count():
            break
    return positions.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(), distinct
