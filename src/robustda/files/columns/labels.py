"""Decide which spellings in a column of labels are one label, and which are blanks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from robustda.data.dataset import MAX_CLASSES
from robustda.data.schema import MAX_LEVELS
from robustda.data.table import Label
from robustda.errors import InputError
from robustda.files.cells import is_number, may_be_blank, read_cell
from robustda.files.columns.contents import ColumnContents
from robustda.files.columns.conversion import NOT_A_CASE, Levels
from robustda.files.options import ReadOptions
from robustda.model.recipe import class_order
from robustda.text.spelling import fold, tidy_label
from robustda.text.words import counted, joined, quote, quoted

# A spelling with at most this share of its label's rows is a slip; a commoner one may be meant.
_RARE_SHARE = 0.1
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "sd")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")


def class_levels(
    name: str, content: ColumnContents, options: ReadOptions
) -> tuple[Levels, list[str]]:
    """Read the target column, refusing what could be two things."""
    _refuse_continuous(name, content)
    merger = _Merger(name, content, options, is_target=True)
    classes = list(merger.counts)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target {quote(name)} has more than {MAX_CLASSES:,} different labels, which is "
            "the limit on classes. Choose the column that holds each row's class."
        )
    for label in [label for label in classes if merger.counts[label] == 1][:5]:
        common = [other for other in classes if merger.counts[other] > 4]
        for near in get_close_matches(label, common, n=1, cutoff=0.8):
            merger.notices.append(
                f"The class {quote(label)} has a single row. If it means {quote(near)}, correct it."
            )
    return merger.levels(), merger.notices


def in_order(classes: Levels, order: Sequence[Label]) -> Levels:
    places = class_order(classes.levels, order)
    moved = {old: new for new, old in enumerate(places)}
    codes = {spelling: moved.get(code, code) for spelling, code in classes.codes.items()}
    return Levels(tuple(classes.levels[k] for k in places), codes)


def order_of_codes(classes: Levels, value_labels: Mapping[str, str]) -> list[Label]:
    """The classes of an ordinal variable, by the codes that their labels stand for."""
    codes = {label: read_cell(code)[0] for code, label in value_labels.items()}
    return sorted(classes.levels, key=lambda k: codes.get(str(k), read_cell(str(k))[0]))


def category_levels(
    name: str, content: ColumnContents, options: ReadOptions
) -> tuple[Levels, list[str]]:
    merger = _Merger(name, content, options, is_target=False)
    if len(merger.counts) > MAX_LEVELS:
        raise InputError(
            f"Column {quote(name)} has more than {MAX_LEVELS:,} different labels, which is the "
            "limit on levels. Leave it out, or group its labels."
        )
    return merger.levels(), merger.notices


def known_levels(
    content: ColumnContents, levels: Sequence[Label], value_labels: Mapping[str, str]
) -> tuple[Levels, Counter[str]]:
    """Match a new file's spellings to a model's labels. Also count those that match none.

    A code stands for its value label, and the label for its code.
    """
    codes = {tidy_label(level): position for position, level in enumerate(levels)}
    pairs = [*value_labels.items(), *((label, code) for code, label in value_labels.items())]
    known = Levels(tuple(levels), {a: codes[b] for a, b in pairs if b in codes} | codes)
    unseen = Counter[str]()
    for spelling, rows in content.spellings.items():
        if known.code(spelling) < 0 and (text := tidy_label(spelling)) and not may_be_blank(text):
            unseen[text] += rows
    return known, unseen


def _refuse_continuous(name: str, content: ColumnContents) -> None:
    counts = Counter[float]()
    for spelling, rows in content.spellings.items():
        if is_number(spelling):
            counts[read_cell(spelling)[0]] += rows
    if 2 * counts.total() <= content.spellings.total():
        return
    fractions = not all(value.is_integer() for value in counts)
    single = sum(rows == 1 for rows in counts.values())
    scattered = len(counts) > (5 if fractions else 12) and 5 * single > len(counts)
    if content.too_many or scattered or (fractions and len(counts) > 20):
        many = f"over {MAX_CLASSES:,}" if content.too_many else f"{len(counts):,}"
        raise InputError(
            f"The target {quote(name)} looks continuous: it holds {many} different numbers. "
            "Choose the column that holds each row's class, or group these numbers into classes."
        )


class _Merger:
    """Holds the labels that remain, with their counts, and what became of the others."""

    def __init__(
        self, name: str, content: ColumnContents, options: ReadOptions, is_target: bool
    ) -> None:
        self.name, self.options, self.is_target = name, options, is_target
        self.tidied = {spelling: tidy_label(spelling) for spelling in content.spellings}
        self.counts = Counter[str]()
        for spelling, text in self.tidied.items():
            self.counts[text] += content.spellings[spelling]
        self.counts.pop("", None)
        self.merged: dict[str, str] = {}
        self.notices: list[str] = []
        self.not_cases: dict[str, int] = {}
        if options.na_text != "keep":
            self._drop_blanks()
        if is_target:
            self._drop_other_rows(set(map(tidy_label, content.alone)))
        if options.letter_case != "keep":
            self._merge_cases()

    def levels(self) -> Levels:
        whole = all(map(_INTEGER.fullmatch, self.counts))
        texts = sorted(self.counts, key=int if whole else str)
        positions = {text: code for code, text in enumerate(texts)} | self.not_cases
        codes = {
            spelling: positions.get(self.merged.get(text, text), -1)
            for spelling, text in self.tidied.items()
        }
        return Levels(tuple(map(int, texts)) if whole else tuple(texts), codes)

    def _is_rare_class(self, text: str) -> bool:
        return self.counts[text] < max(3, self.counts.total() / len(self.counts) / 4)

    def _drop_other_rows(self, alone: set[str]) -> None:
        """A header comes again where files were joined, and sheets hold totals and headings."""
        few_classes = self.counts.total() > 5 * len(self.counts)
        for text, rows in list(self.counts.items()):
            if text == self.name and self._is_rare_class(text):
                notice = (
                    f"The header is repeated in {counted(rows, 'row')}, which is not read as data."
                )
            elif rows == 1 and text in alone:
                notice = f"The row that holds only {quote(text)} is taken as a note."
            elif rows == 1 and few_classes and fold(text).rstrip(":") in _TOTALS:
                notice = f"The one row labelled {quote(text)} is taken as a summary."
            else:
                continue
            del self.counts[text]
            self.not_cases[text] = NOT_A_CASE
            self.notices.append(notice)

    def _drop_blanks(self) -> None:
        blanks = []
        for text in filter(may_be_blank, self.counts):
            common = self.options.na_text is None and not self._is_rare_class(text)
            if self.options.na_text is None and text == "-" and "+" in "".join(self.counts):
                continue
            if text.lower() in ("none", "null", "missing") and common:
                continue
            if text.lower() == "none" and not self.is_target and self.options.na_text is None:
                continue
            if text.upper() in ("NA", "N/A") and common and self.is_target:
                raise InputError(
                    f"The target {quote(self.name)} is {quote(text)} in {self.counts[text]:,} "
                    "rows, which could be a class or a missing label. Give --na-text keep if it "
                    "is a class, or --na-text blank to leave those rows out."
                )
            blanks.append(text)
        worth_saying = self.is_target or not all(map(self._is_rare_class, blanks))
        listed = joined(
            f"{quote(text)} ({counted(self.counts.pop(text), 'row')})" for text in blanks
        )
        if blanks and worth_saying and self.options.na_text is None:
            self.notices.append(
                f"In column {quote(self.name)}, {listed} is read as blank. If it is a real label, "
                "give --na-text keep."
            )

    def _merge_cases(self) -> None:
        families: dict[str, list[str]] = {}
        for text, _ in self.counts.most_common():
            families.setdefault(fold(text), []).append(text)
        for key, (usual, *others) in families.items():
            genotype = bool(_GENOTYPE.fullmatch(key))  # aa beside AA is meant, however rare.
            if not others or (genotype and not (self.is_target or self.options.letter_case)):
                continue
            total = sum(self.counts[text] for text in (usual, *others))
            slip = max(min(2, self.counts[usual] - 1), 0 if genotype else _RARE_SHARE * total)
            if self.options.letter_case or self.counts[others[0]] <= slip:
                self._merge(usual, others)
                continue
            problem = f"Column {quote(self.name)} has the labels {quoted([usual, *others])}"
            if self.is_target:
                raise InputError(
                    f"{problem}, which differ only in letter case. Give --letter-case keep if they "
                    "are different classes, or --letter-case merge if they are one."
                )
            self.notices.append(f"{problem}, which are kept apart. --letter-case merge joins them.")

    def _merge(self, usual: str, others: list[str]) -> None:
        listed = joined(f"{quote(text)} ({counted(self.counts[text], 'row')})" for text in others)
        self.notices.append(
            f"In column {quote(self.name)}, {listed} is read as {quote(usual)}. "
            "--letter-case keep holds them apart."
        )
        for text in others:
            self.merged[text] = usual
            self.counts[usual] += self.counts.pop(text)
