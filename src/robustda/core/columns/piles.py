"""Piles of one value that are cut off from the rest of their column, as missing-value codes are."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from robustda.core import chi2
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import Block
from robustda.core.classes import memberships
from robustda.core.columns.spread import LARGEST, NORMAL_MAD
from robustda.core.softmax import log_softmax

_NINES = [10**digits - less for digits in range(1, 10) for less in (1, 2, 3)]
_REPEATS = [digit * (10**digits // 9) for digits in range(2, 7) for digit in (7, 8)]
_DECIMALS = [9.9, 9.99, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99]
_POSITIVE = np.array([*_NINES, *_REPEATS, *_DECIMALS], dtype=float)
_CUSTOMARY = np.r_[np.arange(-6, 1), _POSITIVE, -_POSITIVE]
#: The values that people choose for a code, in double and single precision.
CUSTOMARY = np.unique(np.r_[_CUSTOMARY, _CUSTOMARY.astype(np.float32)])

# The cells that make a pile of a customary value, and of any other. Fewer are left to the limits.
PILE, OTHER_PILE = 3, 10
# A pile is far from this many deviations of the rest, measured on its side. Less takes the zeros
# of an amount for a code; more misses those of a blood pressure.
FAR = 4.0
# From here on it is remote, and may be any value.
REMOTE = 8.0
NORMAL_DECILE = 1.2816
# Slips near a far pile may number this share of it, or of a quarter of the other cells.
STRAYS = 0.1
# A column needs this many different values for its spread to say what is far.
MANY_LEVELS = 8
# Its middle three fifths need this many, since slips alone can supply the others.
BULK_LEVELS = 3
# The log odds against a falling tail that skips the empty steps and then piles up.
SKIPPING = 5.0
# A code that is plain in this share of the columns where it piles up is taken in the others too,
# if the gap to it is at least this share of its distance from the median.
PLAIN_SHARE = 0.25
LEAST_GAP = 0.08
# The log likelihood by which -1 among counts must look more like a code than a count.
NOT_CALLED = 8.0
# The chance below which a pile's classes are not those of the other rows.
BY_CHANCE = 1e-3
# The information, in nats a row, from which a doubtful pile is worth keeping for its classes.
TELLING = 0.01
# A pile belongs to a class if it has this share of the class, or the class this share of it.
OWNED = 0.95


class _Pile(NamedTuple):
    plain: bool  # on this column's evidence alone
    possible: bool  # if other columns have that code
    doubtful: bool  # since a real amount could look the same


def cut_off_piles(sample: Block, columns: Ints) -> list[tuple[int, float]]:
    """The (column, value) pairs, among those columns, that stand for "not measured".

    A value that tells the classes apart stays, since a blank would lose what it says.
    """
    values = sample.values if len(columns) == sample.values.shape[1] else sample.values[:, columns]
    ordered = np.array(values.T, order="C")
    ordered.sort()
    piles = {pair: _judged(ordered[pair[0]], pair[1]) for pair in _candidates(ordered)}
    plain = Counter(value for (_, value), pile in piles.items() if pile.plain)
    for value, count in plain.items():
        holding = np.count_nonzero(ordered == value, axis=1)
        if _customary(value) and count >= PLAIN_SHARE * np.count_nonzero(holding >= PILE):
            for j in np.flatnonzero(holding).tolist():
                pile = piles.get((j, value)) or _judged(ordered[j], value)
                piles[j, value] = pile._replace(plain=pile.plain or pile.possible)
    codes = {
        (j, value)
        for (j, value), pile in piles.items()
        if pile.plain and not _tells_classes(values[:, j], value, sample.labels, pile.doubtful)
    }
    codes.update((j, -1.0) for j in _not_called(values, ordered, sample.labels).tolist())
    return [(int(columns[j]), value) for j, value in sorted(codes)]


def _not_called(values: Floats, ordered: Floats, labels: Ints) -> Ints:
    """The columns of counts in which -1 is a code, although no gap shows it.

    Two readings are weighed on the classes of its rows, in all such columns together. A code's are
    like any others. A real -1 goes on with the trend from the higher values.
    """
    columns = np.flatnonzero(ordered[:, 0] == -1)
    columns = columns[~(ordered[columns] % 1 > 0).any(axis=1)]
    if not len(columns):
        return columns
    cells, members = values[:, columns], memberships(labels, labels.max() + 1) * 1.0
    counts = np.where(cells >= 0, cells, 0.0)
    sizes, sums = members @ (cells >= 0) + 1e-9, members @ counts
    mean = sums.sum(axis=0) / sizes.sum(axis=0)
    variance = ((counts**2).sum(axis=0) - (sums**2 / sizes).sum(axis=0)) / sizes.sum(axis=0) + 0.1
    gaps = sums / sizes - mean
    # Chance gaps would make a trend where there is none, so they are shrunk by their noise.
    gaps *= np.maximum(1 - len(sizes) * variance / ((sizes * gaps**2).sum(axis=0) + 1e-9), 0)
    shares = sizes / sizes.sum(axis=0)
    trend = log_softmax(np.log(shares) + (gaps * (-1 - mean) - gaps**2 / 2) / variance)
    piled = members @ (cells == -1)
    return columns if np.vdot(piled, np.log(shares) - trend) > NOT_CALLED else columns[:0]


def _customary(values: Floats | float) -> Mask:
    places = np.minimum(CUSTOMARY.searchsorted(values), len(CUSTOMARY) - 1)
    return np.asarray(CUSTOMARY[places] == values)


def _candidates(ordered: Floats) -> list[tuple[int, float]]:
    """A quick sieve of the sorted columns, for piles well outside the other cells' quartiles."""
    n = ordered.shape[1]
    piled = np.zeros(ordered.shape, dtype=bool)
    piled[:, 1 : n - PILE + 2] = ordered[:, PILE - 1 :] == ordered[:, : n - PILE + 1]
    if n < 2 * PILE or not piled.any():
        return []
    starts, stops = np.flatnonzero(np.diff(piled.ravel(), append=False)).reshape(-1, 2).T
    cells, sizes, columns = ordered.ravel(), stops - starts + PILE - 1, starts // n
    values = cells[starts]
    others = (n - np.isnan(ordered).sum(axis=1))[columns] - sizes
    places = columns * n + (np.array([[0.25], [0.5], [0.75]]) * (others - 1)).astype(np.intp)
    low, middle, high = cells.take(places + sizes * (places >= starts), mode="clip")
    with np.errstate(all="ignore"):
        steps = (values - middle) / np.abs(np.where(values < middle, low, high) - middle)
    steps = np.abs(steps) * NORMAL_MAD
    chosen = np.where(
        _customary(values),
        np.where(values == 0, steps >= FAR, (values < low) | (values > high)),
        (steps >= REMOTE) & (sizes >= OTHER_PILE),
    )
    # Whole numbers with a neighbour one step inward are a scale, unless both may be codes.
    inward = cells.take(np.where(values < middle, starts + sizes, starts - 1), mode="clip")
    scale = (np.abs(values - inward) == 1) & (low % 1 + middle % 1 + high % 1 == 0)
    chosen &= ~scale | (np.abs(values) > 7)
    chosen &= (others >= PILE) & (np.abs(values) < LARGEST)
    return list(zip(columns[chosen].tolist(), values[chosen].tolist(), strict=True))


def _judged(ordered: Floats, value: float) -> _Pile:
    """How a value stands to the other cells of its sorted column."""
    size, customary = int(np.count_nonzero(ordered == value)), bool(_customary(value))
    rest = ordered[(ordered != value) & (np.abs(ordered) < LARGEST)]
    if len(rest) < PILE:
        return _Pile(False, False, True)
    inward = 1 if rest[len(rest) // 2] > value else -1
    rest = rest[::inward]
    # Codes come in families, such as 8 for "refused" beside 9, or 97 to 99.
    gaps = (rest - value) * inward
    if customary and abs(value) > 6:
        family = _customary(rest) & (gaps >= -2) & (gaps <= (1 if abs(value) <= 9 else 2))
        gaps = gaps[~family] - gaps[family].max(initial=0)
    levels = np.unique(gaps[gaps > 0])
    # Whatever else a column holds, a value with a level one step away is part of a count.
    counted = value >= 0 and np.count_nonzero(gaps == 1) > max(1, size // 100)
    if len(levels) < 2 or counted:
        return _Pile(False, False, True)
    many = len(levels) >= MANY_LEVELS
    middle = gaps[len(gaps) // 2]
    spacings = np.sort(np.diff(levels[:MANY_LEVELS]))
    spacing = spacings[len(spacings) // 2]
    quartile, decile = middle - gaps[[len(gaps) // 4, len(gaps) // 10]]
    deviation = max(quartile / NORMAL_MAD, min(decile, 4 * quartile + spacing) / NORMAL_DECILE)
    deviation = max(deviation, spacings[0])
    empty = max(deviation, middle / REMOTE, 2.5 * spacing)
    beyond, strays = int(np.count_nonzero(gaps < 0)), STRAYS * min(size, len(gaps) / 4)
    far = bool(
        many
        and len(np.unique(gaps[len(gaps) // 5 : -(len(gaps) // 5) or None])) >= BULK_LEVELS
        and middle >= FAR * deviation
        and np.count_nonzero(np.abs(gaps) < empty) <= strays
        and beyond <= min(size, len(gaps) / 5)
    )
    remote = far and middle >= REMOTE * deviation
    # A positive code lies above a column and a small negative one below a column with no sign.
    signed = -9 <= value < 0 and rest.min() < 0 and not _customary(rest[rest < 0]).all()
    if not customary or signed or value * inward > 0:
        width = gaps[9 * len(gaps) // 10] - gaps[len(gaps) // 10]
        alone = int(np.count_nonzero(gaps < max(width, 2 * middle / 3))) <= strays
        return _Pile(remote and alone and size >= OTHER_PILE, remote and customary, True)
    inner = gaps[gaps > 0]
    gap = inner[min(size, len(inner)) // 100]  # A slip or two may lie in it.
    steps = gap / spacing
    on_a_scale = value != 0 and spacing == 1
    apart = (beyond <= strays and steps >= 3 and many) or (not beyond and steps >= 2 and on_a_scale)
    skips = apart and value != 0 and (size - 1) * np.log(steps) >= SKIPPING
    possible = far or (apart and gap >= LEAST_GAP * middle)
    return _Pile(
        (far or skips) and size >= PILE, possible, not remote and (value == 0 or steps < 3)
    )


def _tells_classes(column: Floats, value: float, labels: Ints, doubtful: bool) -> bool:
    """Whether the pile's classes differ from the rest's: usefully if doubtful, or else outright."""
    seen = np.bincount(labels, column == column)
    piled = np.bincount(labels, column == value)[seen > 0]
    seen = seen[seen > 0]
    table = np.array([piled, seen - piled])
    expected = np.outer(table.sum(axis=1), seen) / seen.sum()
    ratio = 2 * np.vdot(table, np.log(np.maximum(table, 1e-300) / expected))
    if len(seen) < 2 or ratio < chi2.quantile(1 - BY_CHANCE, len(seen) - 1):
        return False
    if doubtful and ratio >= 2 * TELLING * seen.sum():
        return True
    return bool(piled.max() >= OWNED * piled.sum() or (piled >= OWNED * seen).any())
