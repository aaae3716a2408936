"""Tell measurements from identifiers, row numbers, dates, free text and copies of the label."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.data.schema import MAX_LEVELS
from robustda.data.table import Categories, Table
from robustda.files.cells import MISSING, is_number
from robustda.files.columns.contents import WITH_UNIT, ColumnContents

IDENTIFIER, ROW_NUMBER, ROW_NAMES = "an identifier", "a running row number", "row names"
DATES, FREE_TEXT, EMPTY, UNNAMED = "dates or times", "free text", "empty", "no name"
NOTES = "text in only a few rows"
TICKS = "one label and blanks; give the blanks a label too"
UNITS = "numbers with text after them; put units in the header"
NAMING_ROWS = (IDENTIFIER, ROW_NAMES, ROW_NUMBER)

_ID_NAME = re.compile(
    r"(.* )?(id|identifier|uuid|guid|uid)|id .*|(patient|subject|sample|row)id"
    r"|patient|subject|participant|respondent"
)
# These words also name measurements (an index, a number of rings), so the values must agree.
_NUMBERING = re.compile(
    r"(.* )?(no|nr|num|number|code|key|#)|index|idx|obs|row|case|record|serial|accession"
    r"|sample|specimen|individual|animal|ticket|catalog(ue)?"
)
# Run together, as in CUSTNUM, they also end other words, so the numbers must look like codes.
_RUN_TOGETHER = re.compile(r".*(id|no|nr|nbr|num|number|code|key)")
_SERIAL = re.compile(r"(?=.*[0-9]{3})(?=.*[A-Za-z])(?![0-9., ]+(?:[kmcµ]?[gmlL]|[ks]|lbs?)$)")
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?")
_MANY = 12  # With fewer distinct values, a column named like an identifier is a grouping.
_SPARSE = 0.2  # Text in a smaller share of the rows is remarks; as a feature it would be blanks.
_LOOKED_AT = 5_000
# Whole numbers that all have this many digits are codes: under any name (map coordinates in metres
# have seven), and under one that hints at a code.
_CODE_DIGITS = (8, 5)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).lower()


def why_not_labels(name: str, content: ColumnContents, rows: int, keeps_na: bool) -> str | None:
    """Give the reason, if any, for leaving out a column of text."""
    spellings = {text.strip() for text in content.spellings} - {""}
    filled = content.numbers + content.words + (content.kinds[MISSING] if keeps_na else 0)
    filled = (
        filled or content.spellings.total()
    )  # A column of declared labels is read only as text.
    if filled < _SPARSE * rows:
        return NOTES
    if len(spellings) == 1 and filled < rows:
        return TICKS
    with_units = sum(bool(WITH_UNIT.fullmatch(text)) for text in spellings)
    if with_units > max(_MANY, len(spellings) / 2) and not _ID_NAME.fullmatch(_words(name)):
        return UNITS
    words = sum(text.count(" ") + 1 for text in spellings) / len(spellings)
    if len(spellings) > MAX_LEVELS or (len(spellings) > filled / 2 and len(spellings) > 2):
        return FREE_TEXT if words > 2.5 else IDENTIFIER
    if len(spellings) > _MANY:
        if _is_numbering(name):
            return IDENTIFIER
        return FREE_TEXT if words > 4 else None
    return None


def left_out_by_values(
    table: Table, labels: Ints, rows: Ints, contents: Mapping[str, ColumnContents], has_names: bool
) -> dict[str, str]:
    """Give the reason for each column that its values, in those rows, show to be no feature."""
    reasons, numbers = {}, []
    for name, column in zip(table.names, table.columns, strict=True):
        if isinstance(column, Categories):
            reasons[name] = IDENTIFIER if _names_subjects(name, column.codes, labels) else None
        else:
            reasons[name] = _why_not_numbers(name, column, rows, labels)
            numbers.append((name, column))
    large = [(name, values) for name, values in numbers if _are_large_and_whole(values)]
    # Where many columns hold large whole numbers, they are counts or intensities.
    if len(large) <= max(3, len(numbers) // 10) and len(large) < max(len(numbers), 2):
        for name, values in large:
            leads = not has_names and name == table.names[0]
            if not reasons[name] and _are_serial_numbers(name, values, contents[name], leads):
                reasons[name] = IDENTIFIER
    return {name: reason for name, reason in reasons.items() if reason}


def _starts_with_fractions(values: Floats) -> bool:
    """A quick way past most columns of a wide table."""
    return any(value % 1 > 0 for value in values[:8].tolist())


def _are_large_and_whole(values: Floats) -> bool:
    if _starts_with_fractions(values):
        return False
    head = values[:_LOOKED_AT]
    head = head[~np.isnan(head)]
    return bool(
        len(head) > _MANY and not (head % 1).any() and head.min() >= 0 and np.median(head) >= 1000
    )


def _are_serial_numbers(name: str, values: Floats, content: ColumnContents, leads: bool) -> bool:
    """`leads` says that this is the first column of a file with no header."""
    values = values[:_LOOKED_AT][~np.isnan(values[:_LOOKED_AT])]
    distinct = np.unique(values)
    if len(distinct) <= _MANY or np.mean(distinct % 10 == 0) > 0.5:  # Rounded, as amounts are.
        return False
    lengths = np.bincount(np.log10(np.maximum(distinct, 1)).astype(int) + 1)
    one_length = lengths.max() > 0.85 * len(distinct)
    if one_length and lengths.argmax() >= _CODE_DIGITS[bool(_RUN_TOGETHER.fullmatch(_words(name)))]:
        return True
    lettered = sum(bool(_SERIAL.match(text)) and not is_number(text) for text in content.spellings)
    if lettered > (0 if _is_numbering(name) else max(2, len(content.spellings) / 100)):
        return len(distinct) > len(values) / 2
    return leads and len(distinct) > 0.85 * len(values)


def _is_numbering(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_words(name)) or _NUMBERING.fullmatch(_words(name)))


def _names_subjects(name: str, codes: Ints, labels: Ints) -> bool:
    """Whether each class has values of its own, as the birds of each sex have their own rings."""
    codes, labels = codes[codes >= 0], labels[codes >= 0]
    sizes, distinct = np.bincount(labels), np.count_nonzero(np.bincount(codes))
    classes = np.count_nonzero(sizes)
    # With no name to go by, the values must be many, and each in a run of rows as subjects are.
    in_runs = distinct > _MANY and np.count_nonzero(np.diff(codes)) < 1.5 * distinct
    if classes < 2 or distinct < 2 * classes or not (in_runs or _is_numbering(name)):
        return False
    pairs, rows = np.unique(codes.astype(np.int64) * len(sizes) + labels, return_counts=True)
    own = np.maximum.reduceat(rows, np.unique(pairs // len(sizes), return_index=True)[1]).sum()
    # Under a name such as subject, a few wrong labels leave no doubt.
    return bool(
        len(codes) - own <= (0.1 if _is_numbering(name) else 0) * (len(codes) - sizes.max())
    )


def repeats_within_classes(groups: Ints, labels: Ints) -> int:
    """Count the rows whose group has an earlier row in their class, if groups can be held out."""
    named = groups >= 0
    pairs = np.unique(groups[named].astype(np.int64) * (labels.max() + 1) + labels[named])
    classes = np.count_nonzero(np.bincount(labels))
    return int(named.sum()) - len(pairs) if len(pairs) >= 2 * classes else 0


def _why_not_numbers(name: str, values: Floats, rows: Ints, labels: Ints) -> str | None:
    if _DATE_NAME.fullmatch(words := _words(name)) and not (values <= 10_000).any():
        return DATES
    if _starts_with_fractions(values):
        return None
    stride = max(len(values) // _LOOKED_AT, 1)
    values, rows, neighbours = values[::stride], rows[::stride], values[:_LOOKED_AT]
    present = ~np.isnan(values)
    values, rows, labels = values[present], rows[present], labels[::stride][present]
    if len(values) < 4 or (values % 1).any():
        return None
    levels, codes = np.unique(values, return_inverse=True)
    distinct = len(levels)
    if distinct > 3 and _counts_rows(values, rows, distinct, neighbours) and "year" not in words:
        return ROW_NUMBER
    if _ID_NAME.fullmatch(words) and distinct > min(_MANY, len(values) / 2):
        return IDENTIFIER
    if _NUMBERING.fullmatch(words) and (distinct > 0.95 * len(values) or _in_runs(neighbours)):
        return IDENTIFIER
    if _ID_NAME.fullmatch(words) and _names_subjects(name, codes, labels):
        return IDENTIFIER
    return None


def _counts_rows(values: Floats, rows: Ints, distinct: int, neighbours: Floats) -> bool:
    """Whether the numbers count up or down, perhaps restarting, with gaps, or shuffled.

    A sorted measurement differs: it has ties, or else wide gaps.
    """
    steps, gaps = np.diff(values), np.diff(rows)
    if len(values) < 10:
        return bool((steps == gaps).all() and values[0] <= rows[0])
    in_step = max(
        np.mean(steps == gaps), np.mean(steps == -gaps), np.mean(np.diff(neighbours) == 1)
    )
    # Hours, months and days of the month also count up and restart.
    if in_step >= 0.9 and distinct > min(31, 0.8 * len(values)):
        return True
    if distinct < len(values) or len(values) < 20:
        return False
    if np.ptp(steps / gaps) == 0:
        return True
    spread = (np.ptp(values) + 1) / (rows[-1] - rows[0] + 1)
    if (np.diff(neighbours) > 0).all():
        return bool(0.9 <= spread <= 2)
    return bool(0.9 <= spread <= 1.25 and values.std() > 0.27 * np.ptp(values))  # 0.29 if even.


def _in_runs(values: Floats) -> bool:
    """Whether many values each fill one run of rows, as subjects with repeated measures do."""
    runs = np.count_nonzero(np.diff(values)) + 1
    return bool(runs > _MANY and runs == len(np.unique(values)) and np.ptp(values) < 1.25 * runs)


def giveaways(table: Table, labels: Ints) -> Sequence[str]:
    """Name the columns that tell the classes apart alone, with next to no mistakes."""
    sizes = np.bincount(labels)
    classes, at_stake = np.count_nonzero(sizes), len(labels) - sizes.max(initial=0)
    # Among many columns and few rows, some would do so by chance.
    if not table.names or at_stake < 4 + classes + math.log2(len(table.names)):
        return []
    shuffled = np.random.default_rng(0).permutation(len(labels))
    values = np.array([c.codes if isinstance(c, Categories) else c for c in table.columns], float)
    values = np.nan_to_num(values[:, shuffled], nan=np.finfo(float).max)
    order = np.argsort(values, axis=1, kind="stable")
    ordered = np.take_along_axis(values, order, axis=1)
    tied = ordered[:, 1:] == ordered[:, :-1]
    changes = np.diff(labels[shuffled][order], axis=1) != 0
    distinct = len(labels) - tied.sum(axis=1)
    # A row on the wrong side makes two changes of label. Codes may change label between values.
    coded = distinct <= len(labels) / 4
    mistakes = np.where(coded, (changes & tied).sum(axis=1), changes.sum(axis=1) - classes + 1) / 2
    allowed = np.where(distinct <= classes, 0.1, 0.01) * at_stake
    return [table.names[column] for column in np.flatnonzero(mistakes <= allowed)]
