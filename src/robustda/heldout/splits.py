"""Seeded, stratified ways to split rows into those that train a rule and those that test it."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from robustda.core.arrays import Ints, Mask
from robustda.core.blocks import Block
from robustda.data.copies import copies
from robustda.errors import InputError
from robustda.text.words import counted

SCHEMES = ("cv", "loo", "split")
# Folds by the rows in the table. Fewer are quicker, and train on less, which a large table affords.
FOLDS_UP_TO = ((20_000, 10), (200_000, 5), (np.inf, 3))
# Past this many columns a row counts for more in proportion, since it takes longer.
COLUMNS_PER_ROW = 200
# Groups that are dealt one by one for balance; the smaller ones after them are dealt in turn.
BALANCED_GROUPS = 2_000


@dataclass(frozen=True)
class Scheme:
    """Cross-validation ("cv"), leave-one-out ("loo"), or the paper's repeated "split"."""

    name: str = "cv"
    folds: int | None = None
    repeats: int = 100
    split: float = 0.7
    seed: int = 0

    @staticmethod
    def of(
        name: str | None, folds: int | None, repeats: int | None, split: float | None, seed: int
    ) -> Scheme:
        """From a user's options, none of which is ignored. None means that one was not given."""
        options: dict[str, Any] = {"repeats": repeats, "split": split}
        given = {option: value for option, value in options.items() if value is not None}
        if name is None:
            name = "split" if given else "cv"
        if given and name != "split" and name in SCHEMES:
            raise InputError(f"{next(iter(given))} belongs to the scheme split, not to {name}.")
        return Scheme(name, folds, seed=seed, **given)

    def __post_init__(self) -> None:
        if self.name not in SCHEMES:
            raise InputError(f"scheme must be one of {', '.join(SCHEMES)}. It is {self.name!r}.")
        if self.folds is not None:
            check_whole("folds", self.folds, 2)
            if self.name != "cv":
                raise InputError(f"folds belongs to the scheme cv, not to {self.name}.")
        check_whole("repeats", self.repeats, 1)
        check_whole("seed", self.seed, 0)
        check_split(self.split)


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more. It is {value!r}.")


def check_split(split: object) -> None:
    if not isinstance(split, Real) or not 0 < float(split) < 1:
        raise InputError(f"split is the share of rows that train, such as 0.7. It is {split!r}.")


@dataclass(frozen=True, eq=False)
class Splits:
    """The rows that each fold tests.

    `units` numbers the rows that stand or fall together: a group, or else a row and its copies.
    """

    tests: list[Ints]
    n_rows: int
    units: Ints | None
    copies: Ints | None
    description: str

    def training(self, test: Ints) -> Mask:
        """The rows that a fold may learn from."""
        training = np.ones(self.n_rows, dtype=bool)
        training[test] = False
        if self.copies is not None:  # A copy may be filed under another group.
            training &= ~np.isin(self.copies, self.copies[test])
        return training


def make_splits(block: Block, scheme: Scheme, groups: Ints | None = None) -> Splits:
    """Split the rows. `groups` are whole numbers, with -1 for a row that is in no group."""
    n, copied, rng = len(block), copies(block), np.random.default_rng(scheme.seed)
    shared = copied if groups is None else _group_units(groups)
    units = np.arange(n) if shared is None else shared
    count = int(units.max()) + 1
    tests: list[Ints]
    if scheme.name == "loo":
        tests = np.split(np.argsort(units, kind="stable"), np.bincount(units).cumsum()[:-1])
        description = "leave-one-out"
    elif scheme.name == "cv":
        size = n * max(min(block.values.shape) / COLUMNS_PER_ROW, 1)
        k = min(scheme.folds or next(k for rows, k in FOLDS_UP_TO if size <= rows), count)
        fold = _deal(block.labels, units, k, rng)
        tests = [rows for j in range(k) if len(rows := np.flatnonzero(fold == j))]
        description = f"{len(tests)}-fold cross-validation"
    else:
        tests = [held_out(block.labels, scheme.split, rng, shared) for _ in range(scheme.repeats)]
        description = counted(
            scheme.repeats, f"random {100 * scheme.split:g}/{100 - 100 * scheme.split:g} split"
        )
    if groups is not None:
        description += f" of {counted(count, 'group')}"
    return Splits(tests, n, shared, copied, description)


def row_units(block: Block, groups: Ints | None) -> Ints | None:
    """A number for the rows that stand or fall together: a group, or else a row and its copies."""
    return copies(block) if groups is None else _group_units(groups)


def _group_units(groups: Ints) -> Ints:
    """Groups numbered as they appear, so that the folds do not depend on how they are spelt."""
    alone = -1 - np.arange(len(groups))
    _, first, units = np.unique(np.where(groups < 0, alone, groups), True, True)
    units = first.argsort().argsort()[units]
    if not units.any():
        raise InputError("All rows are in one group, so none can be held out. Check the groups.")
    return units


def _shuffled(labels: Ints, units: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The units in random order within classes, and their classes: those of one of their rows."""
    classes = np.empty(units.max() + 1, dtype=np.int16)
    classes[units] = labels
    order = rng.permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    return order, classes[order]


def _deal(labels: Ints, units: Ints, k: int, rng: np.random.Generator) -> Ints:
    """Each row's fold. Every class is spread as evenly as its units allow."""
    order, sizes = _shuffled(labels, units, rng)[0], np.bincount(units)
    fold = np.empty(len(order), dtype=np.intp)
    if sizes.max() == 1:
        fold[order] = np.arange(len(order)) % k
        return fold[units]
    order = order[np.argsort(-sizes[order], kind="stable")]
    fold[order] = np.arange(len(order)) % k
    shares, load = 1 / np.maximum(np.bincount(labels), 1), np.zeros((k, labels.max() + 1))
    members, ends = labels[np.argsort(units, kind="stable")], sizes.cumsum()
    for unit in order[:BALANCED_GROUPS]:
        rows = np.bincount(members[ends[unit] - sizes[unit] : ends[unit]], minlength=len(shares))
        # The fold that has least of this unit's classes; on a tie, the emptiest.
        fold[unit] = (load @ (rows * shares**2 + 1e-9 * shares.min() ** 2)).argmin()
        load[fold[unit]] += rows
    return fold[units]


def held_out(
    labels: Ints, split: float, rng: np.random.Generator, units: Ints | None = None
) -> Ints:
    """The test rows of one split. Each class trains on `split` of its units, and at least one."""
    units = np.arange(len(labels)) if units is None else units
    order, classes = _shuffled(labels, units, rng)
    sizes = np.bincount(classes)
    training = np.clip(np.round(split * sizes), 1, np.maximum(sizes - 1, 1))
    tested = np.zeros(len(order), dtype=bool)
    tested[order] = np.arange(len(order)) >= (sizes.cumsum() - sizes + training)[classes]
    if not tested.any():
        tested[rng.choice(order)] = True
    return np.flatnonzero(tested[units])
