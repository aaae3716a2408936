"""Arithmetic on one row, written down so that it can be printed in other languages.

An expression is a vector of a known length, and one of length 1 goes with any other. Every value is
a finite number: a truth is 1 or 0, and whether a cell is blank is a value of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustda.core.arrays import Floats
from robustda.core.scatter import Scatter

#: Stands for infinity.
BOUNDLESS = 1e300

_serials = count()


class Inexpressible(Exception):
    """A language cannot hold the rule. The message says why, as a clause."""


@dataclass(eq=False, repr=False)
class Expression:
    """An operation on other expressions, with any constants that it needs as `data`.

    It is worked out only in rows where its `guard` holds, if it has one.
    """

    operation: str
    parts: tuple[Expression, ...]
    size: int
    data: Any = None
    name: str = ""
    guard: Expression | None = None
    serial: int = field(default_factory=lambda: next(_serials))

    # NumPy then leaves `array * expression` to the methods below.
    __array_ufunc__ = None

    def __add__(self, other: Operand) -> Expression:
        return each("add", self, other)

    def __sub__(self, other: Operand) -> Expression:
        return each("subtract", self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return each("subtract", other, self)

    def __mul__(self, other: Operand) -> Expression:
        return each("multiply", self, other)

    def __truediv__(self, other: Operand) -> Expression:
        return each("divide", self, other)

    def __lt__(self, other: Operand) -> Expression:
        return each("less", self, other)

    def __gt__(self, other: Operand) -> Expression:
        return each("less", other, self)

    def __le__(self, other: Operand) -> Expression:
        return ~(self > other)

    def __ge__(self, other: Operand) -> Expression:
        return ~(self < other)

    def __and__(self, other: Operand) -> Expression:
        return each("and", self, other)

    def __or__(self, other: Operand) -> Expression:
        return each("or", self, other)

    def __invert__(self) -> Expression:
        return each("not", self)

    def __abs__(self) -> Expression:
        return each("abs", self)

    def __getitem__(self, places: Any) -> Expression:
        taken = np.atleast_1d(np.arange(self.size)[places])
        whole = np.array_equal(taken, np.arange(self.size))
        return self if whole else Expression("take", (self,), len(taken), taken)

    def __rmatmul__(self, matrix: Floats) -> Expression:
        return Expression("times", (self,), len(matrix), np.asarray(matrix, dtype=float))

    def copy(self) -> Expression:
        return Expression("take", (self,), self.size, np.arange(self.size))

    def named(self, name: str) -> Expression:
        """For the heading of its columns in a spreadsheet."""
        self.name = name
        return self

    def equals(self, other: Operand) -> Expression:
        return each("equal", self, other)

    def at_least(self, other: Operand) -> Expression:
        return each("max", self, other)

    def at_most(self, other: Operand) -> Expression:
        return each("min", self, other)

    def log(self) -> Expression:
        return each("log", self)

    def exp(self) -> Expression:
        return each("exp", self)

    def sqrt(self) -> Expression:
        return each("sqrt", self)

    def sum(self) -> Expression:
        return Expression("sum", (self,), 1)

    def max(self) -> Expression:
        return Expression("top", (self,), 1)

    def any(self) -> Expression:
        return self.sum() > 0

    def first(self) -> Expression:
        """The place of the first truth, of which there must be one."""
        return Expression("first", (self,), 1)

    def argmax(self) -> Expression:
        return self.equals(self.max()).first()

    def median(self, among: Expression) -> Expression:
        """Of the values where `among` holds, which it must somewhere."""
        return Expression("median", (self, among), 1)

    def running_max(self) -> Expression:
        return Expression("running", (self,), self.size)

    def at(self, places: Expression) -> Expression:
        """The values at places that depend on the row."""
        return Expression("gather", (self, places), places.size)

    def with_values(self, places: ArrayLike, values: Operand) -> Expression:
        """With other values at those places."""
        order = np.arange(self.size)
        order[np.asarray(places)] = self.size + np.arange(np.size(places)) % lifted(values).size
        return joined([self, values])[order]


Operand = Expression | ArrayLike


def lifted(value: Operand) -> Expression:
    if isinstance(value, Expression):
        return value
    numbers = np.atleast_1d(np.asarray(value, dtype=float)).clip(-BOUNDLESS, BOUNDLESS)
    return Expression("constant", (), len(numbers), numbers)


def each(operation: str, *operands: Operand) -> Expression:
    """An operation on the operands' values, place by place."""
    parts = tuple(map(lifted, operands))
    return Expression(operation, parts, np.broadcast_shapes(*(part.size for part in parts))[0])


def where(condition: Operand, then: Operand, otherwise: Operand) -> Expression:
    """Both sides may be worked out, so neither may fail."""
    return each("where", condition, then, otherwise)


def only_if(
    condition: Expression, work: Callable[[], Expression], otherwise: Operand
) -> Expression:
    """As `where`, but the work is skipped in the rows that do not need it."""
    since = next(_serials)
    found = work()
    for part in walk([found], since):
        if part.guard is None and part.parts:
            part.guard = condition
    return where(condition, found, otherwise)


def joined(operands: Sequence[Operand]) -> Expression:
    parts = tuple(map(lifted, operands))
    return parts[0] if len(parts) == 1 else Expression("join", parts, sum(p.size for p in parts))


class Lines(NamedTuple):
    knots: Sequence[Floats]
    heights: Sequence[Floats]

    def each(self) -> list[Floats]:
        """(3, knots) for each line: its knots, its heights, and its slopes from them on."""
        return [
            np.array([x, y, np.r_[np.diff(y) / np.diff(x), 0]]) for x, y in zip(*self, strict=True)
        ]


def broken_lines(x: Expression, knots: Sequence[Floats], heights: Sequence[Floats]) -> Expression:
    """Each value along its own line, which is straight between its knots and level beyond them."""
    places, firsts = zip(*(np.unique(own, return_index=True) for own in knots), strict=True)
    lines = Lines(places, [own[first] for own, first in zip(heights, firsts, strict=True)])
    return Expression("lines", (x,), x.size, lines)


def marginal(scatter: Scatter, unused: Expression, gaps: Sequence[Expression]) -> Expression:
    """On the cells in use: each gap's squared Mahalanobis length, and then the log determinant."""
    deviations = scatter.deviations
    scaled = [where(unused, 0, gap / deviations) for gap in gaps]
    found = Expression(
        "marginal", (unused, *scaled), len(gaps) + 1, scatter.in_units(1 / deviations)
    )
    return joined([found[:-1], found[-1] + where(unused, 0, 2 * np.log(deviations)).sum()])


def softmax_of(scores: Expression) -> Expression:
    odds = (scores - scores.max()).exp().named("odds")
    return odds / odds.sum()


def log_sum_of(terms: Expression) -> Expression:
    if terms.size == 1:
        return terms
    top = terms.max()
    return top + (terms - top).exp().sum().log()


def walk(
    roots: Sequence[Expression], since: int = -1, known: Container[Expression] = ()
) -> list[Expression]:
    """All that they are made of, each after its parts and its guard.

    It stops at those that are `known`, or whose serial number is no later than `since`.
    """
    found: set[Expression] = set()
    waiting = list(roots)
    while waiting:
        if (own := waiting.pop()) not in found and own not in known and own.serial > since:
            found.add(own)
            waiting += own.parts if own.guard is None else (*own.parts, own.guard)
    return sorted(found, key=lambda own: own.serial)


class Cells(NamedTuple):
    """A row. The value of a cell that is blank, or unused, is any harmless number.

    Attributes
    ----------
    unused
        The blank cells and those that are left out. It is None if rows with any go unscored.
    gaps
        Whether steps must allow for blanks, which they need not if such rows go unscored.
    unscaled
        The values before their logs and roots, for a rule that has no other transform.
    """

    values: Expression
    blank: Expression
    gaps: bool = True
    unused: Expression | None = None
    unscaled: Expression | None = None

    def run(self, columns: ArrayLike) -> Cells:
        """Of those columns alone."""
        unused = None if self.unused is None else self.unused[columns]
        return Cells(self.values[columns], self.blank[columns], self.gaps, unused)

    def changed(self, columns: ArrayLike, values: Operand) -> Cells:
        return self._replace(values=self.values.with_values(columns, values))

    def blanked(self, columns: ArrayLike, more: Expression) -> Cells:
        return self._replace(blank=self.blank.with_values(columns, self.blank[columns] | more))

    def in_use(self, values: Expression, otherwise: Operand = 0) -> Expression:
        return values if self.unused is None else where(self.unused, otherwise, values)
