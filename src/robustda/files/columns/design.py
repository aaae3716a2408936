"""What a table's columns show of the study's design: replicates, batches and counts."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Ints
from robustda.data.table import Categories, DataColumn, Table
from robustda.files.cells import may_be_blank
from robustda.files.columns.roles import repeats_within_classes
from robustda.text.spelling import tidy_label
from robustda.text.words import quote

# Such as 309_1, S12-b or "mouse 7 rep2".
_REPLICATE = re.compile(r"(.*[^\W_])[-_. ]+(?:(?:rep|r)?[-_ ]?[0-9]{1,2}|[a-f])", re.IGNORECASE)
_COUNT_NAME = re.compile(r"freq(uency)?|counts?|n|cases|number|w(eigh)?ts?", re.IGNORECASE)
# Each class has at least this many subjects or batches on average, and a batch this many rows.
SUBJECTS, BATCHES, BATCH_ROWS = 3, 2, 3
# Replicates differ by at most this share of their class's variance. More takes in weaker kinship.
ALIKE = 0.8
# So many columns are looked at. In a table of counts, none has more than so many values.
LOOKED_AT, CROSSED = 50, 30


class Grouping(NamedTuple):
    """The column that says which rows belong together: as it is, or less replicates' numbers."""

    column: str
    by_stems: bool = False
    notice: str = ""

    def groups(self, cells: Categories) -> Categories:
        return (self.by_stems and subjects_of(cells)) or tidied(cells)


def guessed_grouping(
    identifiers: Mapping[str, Categories], labels: Ints, features: Table
) -> Grouping | None:
    """The identifier that repeats most within the classes, or else one that names replicates."""
    most, found = 0, None
    remedy = "together. --ignore it to treat all rows as separate cases, or choose another --group."
    for name, cells in identifiers.items():
        if np.bincount(cells.codes + 1)[1:].max(initial=0) > 1:
            if (repeats := repeats_within_classes(tidied(cells).codes, labels)) > most:
                notice = (
                    f"Column {quote(name)} repeats within classes, so the fit and its validation "
                    f"keep the rows of each of its values {remedy}"
                )
                most, found = repeats, Grouping(name, False, notice)
        # A glance at a few names spares most tables the reading of them all.
        elif not most and subjects_of(Categories(np.arange(0), cells.levels[:100])) is not None:
            groups = subjects_of(cells)
            if groups is not None and are_replicates(groups.codes, labels, features):
                notice = (
                    f"The names in column {quote(name)}, such as {quote(cells.levels[0])}, look "
                    "like those of replicates. So the fit and its validation keep each subject's "
                    f"rows {remedy}"
                )
                found = Grouping(name, True, notice)
    return found


def tidied(column: Categories) -> Categories:
    """Join the spellings that cannot be told apart. NA and its like name no group."""
    texts = ("" if may_be_blank(text := tidy_label(level)) else text for level in column.levels)
    positions = {"": -1}
    recode = [positions.setdefault(text, len(positions) - 1) for text in texts]
    return Categories(np.array([*recode, -1])[column.codes], tuple(positions)[1:])


def subjects_of(names: Categories) -> Categories | None:
    """Each name less its replicate's number, if nearly all have one."""
    matches = [_REPLICATE.fullmatch(str(level)) for level in names.levels]
    if sum(map(bool, matches)) < 0.9 * len(matches):
        return None
    stems = (
        match[1] if match else level for match, level in zip(matches, names.levels, strict=True)
    )
    places: dict[object, int] = {}
    codes = np.array([*(places.setdefault(stem, len(places)) for stem in stems), -1])
    return Categories(codes[names.codes], tuple(map(str, places)))


def are_replicates(groups: Ints, labels: Ints, features: Table) -> bool:
    """Whether rows of one group and class are more alike than those of one class."""
    known = groups >= 0
    groups, labels = groups[known].astype(np.int64), labels[known]
    cells = np.unique_inverse(groups * (labels.max(initial=0) + 1) + labels)[1]
    if not SUBJECTS * len(np.unique(labels)) <= len(np.unique(cells)) < 0.8 * len(cells):
        return False
    numbers = [c[known] for c in features.columns if not isinstance(c, Categories)][:LOOKED_AT]
    ranks = [np.unique_inverse(column)[1] * 1.0 for column in numbers]
    ratios = [_within(own, cells) / total for own in ranks if (total := _within(own, labels))]
    return bool(ratios) and float(np.mean(ratios)) < ALIKE


def _within(values: np.ndarray, parts: Ints) -> float:
    sizes = np.bincount(parts)
    gaps = values - (np.bincount(parts, values) / np.maximum(sizes, 1))[parts]
    return float(gaps @ gaps) / max(len(values) - int(np.count_nonzero(sizes)), 1)


def is_batch(column: DataColumn, labels: Ints) -> bool:
    """Whether it has several values for each class, each in that class alone, as tanks have."""
    cells = column.codes if isinstance(column, Categories) else column
    if (cells % 1 > 0).any():
        return False
    known = cells >= 0
    batches, classes = len(np.unique(cells[known])), len(np.unique(labels))
    pairs = len(np.unique(np.c_[cells, labels][known], axis=0))
    return BATCHES * classes <= batches == pairs <= known.sum() / BATCH_ROWS


def batch_notice(name: str) -> str:
    return (
        f"Column {quote(name)} gives the label away: each of its values belongs to one class. If "
        f"it names tanks, batches or subjects, give --group {quote(name)}: dropping it would leave "
        "a hit ratio that is too good for new ones. If it was made from the label, use --ignore."
    )


def count_notices(features: Table, labels: Ints) -> list[str]:
    """For a column that is named like a count, where no two rows are alike without it."""
    numbers = [
        (name, column)
        for name, column in zip(features.names, features.columns, strict=True)
        if _COUNT_NAME.fullmatch(name) and not isinstance(column, Categories)
    ]
    if not numbers or not 1 < len(features.names) <= LOOKED_AT:
        return []
    name, counts = numbers[0]
    others = features.select([other for other in features.names if other != name]).columns
    cells = np.column_stack(
        [labels, *(c.codes if isinstance(c, Categories) else c for c in others)]
    )
    few_values = all(len(np.unique(own)) <= min(len(cells) / 2, CROSSED) for own in cells.T)
    if (counts % 1 > 0).any() or not few_values or len(np.unique(cells, axis=0)) < len(cells):
        return []
    return [
        f"Column {quote(name)} is used as a measurement, but looks like the number of cases in "
        f"each row. If it is, give --weights {quote(name)}."
    ]
