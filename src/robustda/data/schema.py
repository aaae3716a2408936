"""A model's columns, and how a table becomes the float matrix that methods see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.data.table import Categories, DataColumn, Label, Table
from robustda.data.transforms import Transforms
from robustda.errors import InputError
from robustda.text.spelling import fold, in_any_case, tidy_label
from robustda.text.words import joined, quote, quoted

# Each level but one becomes a column of the covariance matrix.
MAX_LEVELS = 1_000
# What a blank becomes, in lower case, when a column of numbers is held as text.
BLANK_WORDS = frozenset({"", "nan", "na", "n/a", "<na>", "none", "null"})


@dataclass(frozen=True)
class Feature:
    """A number column, or one of categories: a 0/1 column for each level but the first.

    One that was blank throughout the training table has no levels, and may now hold anything.
    A `covariate`, such as age beside a table of peaks, is no part of a row's profile.
    """

    name: str
    levels: tuple[Label, ...] | None = None
    covariate: bool = False

    @property
    def width(self) -> int:
        return 1 if self.levels is None else max(len(self.levels) - 1, 1)

    @property
    def encoded_names(self) -> list[str]:
        if self.levels is None or len(self.levels) < 2:
            return [self.name]
        return [f"{self.name}={level}" for level in self.levels[1:]]


def category_feature(name: str, levels: Sequence[Label], counts: Ints) -> Feature:
    """The levels that occur, the commonest first: the others are set against it."""
    seen = sorted(((level, n) for level, n in zip(levels, counts, strict=True) if n), key=_by_text)
    if len(seen) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has {len(seen):,} different labels, and the limit is "
            f"{MAX_LEVELS:,}. Leave it out, or group its labels."
        )
    if seen:
        seen.insert(0, seen.pop(int(np.argmax([n for _, n in seen]))))
    return Feature(name, tuple(level for level, _ in seen))


def _by_text(pair: tuple[Label, int]) -> str:
    return str(pair[0])


@dataclass(frozen=True, eq=False)
class Picking:
    """Some encoded `columns`, after steps that need whole rows."""

    transforms: Transforms
    columns: Ints

    def __call__(self, values: Floats) -> Floats:
        return self.transforms.forward(np.asarray(values, dtype=float))[:, self.columns]


@dataclass(frozen=True, eq=False)
class Derivation:
    """How a schema's encoded rows are worked out from those of another."""

    source: Schema
    work: Callable[[Floats], Floats]

    @property
    def transforms(self) -> Transforms:
        return self.work.transforms if isinstance(self.work, Picking) else Transforms()


@dataclass(frozen=True)
class Schema:
    """The features in order. `named` is false where the names were made up.

    They are made up for an array, and for a frame whose columns are `numbered` from 0. If the
    features were chosen `among` others, that gives the width of the whole table and their places.
    If they are `derived`, a table must have the columns from which they are worked out.
    """

    features: tuple[Feature, ...]
    named: bool = True
    numbered: bool = False
    among: tuple[int, tuple[int, ...]] | None = None
    derived: Derivation | None = None

    @staticmethod
    @lru_cache(maxsize=8)
    def unnamed(n_columns: int) -> Schema:
        return Schema(tuple(Feature(f"x{j}") for j in range(n_columns)), named=False)

    @staticmethod
    def of(table: Table) -> Schema:
        return Schema(tuple(map(feature_of, table.names, table.columns)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        return tuple(name for feature in self.features for name in feature.encoded_names)

    @cached_property
    def owners(self) -> Ints:
        """For each encoded column, the position of its feature."""
        return np.repeat(np.arange(len(self.features)), [f.width for f in self.features])

    @cached_property
    def numeric(self) -> bool:
        return not any(feature.levels for feature in self.features)

    @cached_property
    def number_columns(self) -> Ints:
        """The encoded columns that are not levels of a category."""
        return np.flatnonzero(np.array([not f.levels for f in self.features])[self.owners])

    @cached_property
    def covariate_columns(self) -> Ints:
        return np.flatnonzero(np.array([f.covariate for f in self.features])[self.owners])

    @cached_property
    def profile_columns(self) -> Ints:
        """The number columns that are not covariates."""
        return np.setdiff1d(self.number_columns, self.covariate_columns)

    @property
    def needed(self) -> Schema:
        """The columns that a new table must have."""
        return self if self.derived is None else self.derived.source.needed

    def with_covariates(self, keys: Iterable[object]) -> Schema:
        names = [column_name(key, self) for key in keys]
        if lacking := [name for name in names if name not in self.names]:
            raise InputError(
                f"covariates names {quoted(lacking)}, which is not a column that the model uses. "
                f"Those are {quoted(self.names)}."
            )
        if set(names) == set(self.names):
            names = []  # They are the whole profile.
        return replace(
            self, features=tuple(replace(f, covariate=f.name in names) for f in self.features)
        )

    def select(self, features: Sequence[int]) -> tuple[Schema, Ints]:
        """The schema of those features alone, and their encoded columns."""
        columns = np.concatenate([np.flatnonzero(self.owners == j) for j in features])
        return Schema(tuple(self.features[j] for j in features), self.named), columns

    def with_blank_columns(self, values: Floats) -> Schema:
        """With no levels for the features that these rows leave blank, whose kind is unknown."""
        maybe = np.flatnonzero(np.isnan(values[0]))
        blank = set(self.owners[maybe[np.isnan(values[:, maybe]).all(axis=0)]].tolist())
        if not blank:
            return self
        features = (Feature(f.name, ()) if j in blank else f for j, f in enumerate(self.features))
        return replace(self, features=tuple(features))

    def in_whole_table(self, by_feature: Floats) -> Floats:
        """A number for each column of the user's table, with 0 for those that were not chosen."""
        if self.among is None:
            return by_feature
        width, places = self.among
        return np.bincount(places, by_feature, width).astype(float)

    def require(self, names: Sequence[str]) -> None:
        """Refuse a table that lacks one of the features."""
        present = set(names)
        missing = [name for name in self.names if name not in present]
        if missing:
            close = get_close_matches(missing[0], present.difference(self.names), 1)
            hint = f" Is {close[0]!r} meant for {missing[0]!r}? Then rename it." if close else ""
            listed = joined(map(repr, missing))
            raise InputError(f"The model needs columns that the table lacks: {listed}.{hint}")

    def blank_error(self, columns: Mask, method: str) -> InputError:
        """The refusal of blanks in those encoded columns."""
        owners = np.unique(self.owners[columns])
        names = joined(repr(self.names[j]) for j in owners)
        unseen = ", or unseen levels" if any(self.features[j].levels for j in owners) else ""
        return InputError(
            f"There are blank (NaN) or infinite (inf) cells{unseen} in column {names}. Method "
            f"{method!r} needs complete rows: drop or fill those, or use RobustLDA."
        )

    def encode(self, table: Table) -> Floats:
        """The features, found by name. A blank or an unseen level is NaN in all its columns."""
        if self.derived is not None:
            return self.derived.work(self.derived.source.encode(table))
        self.require(table.names)
        encoded, start = np.empty((len(self.owners), len(table))), 0
        for feature, column in zip(self.features, table.select(self.names).columns, strict=True):
            part = encoded[start : start + feature.width]
            start += feature.width
            if feature.levels is None:
                part[0] = _numbers(feature.name, column)
            else:
                codes = _codes(feature.levels, _as_categories(column))
                np.equal(np.arange(1, feature.width + 1)[:, None], codes, out=part)
                part[:, codes < 0] = np.nan
        return encoded.T

    def unseen(self, table: Table) -> dict[str, Counter[str]]:
        """By feature, the rows of each label that matches none of its levels and is not a blank."""
        found = {}
        for feature, column in zip(self.features, table.select(self.names).columns, strict=True):
            if feature.levels:
                cells = _as_categories(column)
                rows = np.bincount(cells.codes + 1, minlength=len(cells.levels) + 1)[1:].tolist()
                places = _level_positions(feature.levels, cells.levels)
                found[feature.name] = Counter[str]()
                for text, count, place in zip(
                    map(tidy_label, cells.levels), rows, places, strict=True
                ):
                    if count and place < 0 and text.lower() not in BLANK_WORDS:
                        found[feature.name][text] += count
        return {name: labels for name, labels in found.items() if labels}


def feature_of(name: str, column: DataColumn) -> Feature:
    if not isinstance(column, Categories):
        return Feature(name)
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
    return category_feature(name, column.levels, counts)


def _numbers(name: str, column: DataColumn) -> Floats:
    if not isinstance(column, Categories):
        return column
    cells = (np.nan if str(c).strip().lower() in BLANK_WORDS else c for c in column.levels)
    try:
        return np.array([*cells, np.nan], dtype=float)[column.codes]
    except ValueError as error:
        raise InputError(
            f"Column {name!r} held numbers when the model was fitted, but now has text ({error}). "
            "Correct those cells, or make them blank."
        ) from None


def _as_categories(column: DataColumn) -> Categories:
    if isinstance(column, Categories):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return Categories(codes, tuple(values.tolist()))


def _codes(levels: tuple[Label, ...], column: Categories) -> Ints:
    return np.array([*_level_positions(levels, column.levels), -1])[column.codes]


def _level_positions(levels: Sequence[Label], labels: Sequence[Label]) -> list[int]:
    """As `positions`, with any padding, and in any letter case that leaves no doubt."""
    places = positions(levels, labels)
    if -1 in places:
        tidied = {tidy_label(level): k for k, level in enumerate(levels)}
        folded = in_any_case(tidied)
        for i in np.flatnonzero(np.array(places) < 0).tolist():
            text = tidy_label(labels[i])
            places[i] = tidied.get(text, folded.get(fold(text), -1))
    return places


def unseen_notice(name: str, labels: Counter[str]) -> str:
    return (
        f"Column {quote(name)} has labels that the model has not seen, read as blank: "
        f"{quoted(labels)}."
    )


def positions(known: Sequence[Label], labels: Sequence[Label]) -> list[int]:
    """Where each label stands among the known ones, or -1. The label 1 also matches "1"."""
    exact = {label: i for i, label in enumerate(known)}
    spelt = {spelling(label): i for i, label in enumerate(known)}
    return [exact.get(label, spelt.get(spelling(label), -1)) for label in labels]


def spelling(label: Label) -> str:
    """A label or a column's name as text, in which 1.0 is "1"."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def column_name(key: object, schema: Schema) -> str:
    """The columns of an array may be given by position."""
    return f"x{key}" if not schema.named and isinstance(key, int | np.integer) else str(key)


def number_columns_named(keys: Iterable[object], schema: Schema, option: str) -> list[int]:
    """The encoded columns that an option names."""
    numbers = {schema.encoded_names[j]: j for j in schema.number_columns.tolist()}
    for key in (keys := list(keys)):
        if column_name(key, schema) not in numbers:
            raise InputError(
                f"{option} names {quote(key)}, which is not a column of numbers that the model "
                f"uses. Those are {quoted(numbers) or 'none'}."
            )
    return [numbers[column_name(key, schema)] for key in keys]
