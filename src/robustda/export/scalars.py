"""Expressions taken apart into single values, for a language that has no vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustda.core.expression import Expression, Inexpressible, walk

# A covariance is factored in each row only up to this many columns, and a rule has at most this
# many operations.
MOST_FACTORED, MOST_OPERATIONS = 50, 400_000
TRUTHS = ("less", "equal", "and", "or", "not")


@dataclass(eq=False, repr=False)
class Value:
    """An operation on numbers and other values. It is needed only where its `guard` holds."""

    operation: str
    parts: tuple[Scalar, ...]
    data: Any = None
    guard: Scalar | None = None


Scalar = Value | float


class Scalars:
    """Gives each expression as a list of values, with whatever is constant worked out."""

    def __init__(self, roots: Sequence[Expression]) -> None:
        self.of: dict[Expression, list[Scalar]] = {}
        self.values: list[Value] = []
        self._guard: Scalar | None = None
        for own in walk(roots):
            self._guard = None if own.guard is None else self.of[own.guard][0]
            self.of[own] = self._expanded(own, [self.of[part] for part in own.parts])

    def _expanded(self, own: Expression, parts: list[list[Scalar]]) -> list[Scalar]:
        make = self.make
        match own.operation:
            case "constant":
                return list(own.data.tolist())
            case "numbers" | "states":
                return [make(own.operation, data=j) for j in range(own.size)]
            case "take":
                return [parts[0][i] for i in own.data.tolist()]
            case "join":
                return [value for part in parts for value in part]
            case "times":
                return [
                    self.total(
                        [make("multiply", *pair) for pair in zip(line, parts[0], strict=True)]
                    )
                    for line in own.data.tolist()
                ]
            case "sum":
                return [self.total(parts[0])]
            case "top":
                return [self.top(parts[0])]
            case "first":
                return [make("first", *parts[0])]
            case "median":
                return [make("median", *parts[0], *parts[1])]
            case "middle":
                return [
                    make("median", *values, *[1.0] * len(values))
                    for values in zip(*parts, strict=True)
                ]
            case "lines":
                return [
                    make("lines", x, data=line)
                    for x, line in zip(parts[0], own.data.each(), strict=True)
                ]
            case "marginal":
                return self._marginal(own, parts[0], parts[1:])
            case "gather" | "running":
                raise Inexpressible("it looks values up by their place, as trees do")
        return [
            make(own.operation, *(part[i % len(part)] for part in parts)) for i in range(own.size)
        ]

    def make(self, operation: str, *parts: Scalar, data: Any = None) -> Scalar:
        if (plain := _simplified(operation, parts, data)) is not None:
            return plain
        self.values.append(Value(operation, parts, data, self._guard))
        if len(self.values) > MOST_OPERATIONS:
            raise Inexpressible(f"it takes over {MOST_OPERATIONS:,} operations")
        return self.values[-1]

    def total(self, terms: Sequence[Scalar]) -> Scalar:
        """In runs, since databases limit how deep an expression may be."""
        terms = [term for term in terms if term != 0] or [0.0]
        if len(terms) > 50:
            return self.total([self.total(terms[i : i + 50]) for i in range(0, len(terms), 50)])
        return terms[0] if len(terms) == 1 else self.make("sum", *terms)

    def top(self, values: Sequence[Scalar]) -> Scalar:
        half = len(values) // 2
        return (
            self.make("max", self.top(values[:half]), self.top(values[half:]))
            if half
            else values[0]
        )

    def _marginal(
        self, own: Expression, unused: list[Scalar], gaps: list[list[Scalar]]
    ) -> list[Scalar]:
        """Gaussian elimination, with the identity's row in the covariance for an unused cell."""
        make, p = self.make, len(unused)
        if p > MOST_FACTORED:
            raise Inexpressible(f"it would factor a covariance of over {MOST_FACTORED} columns")
        matrix = (own.data.dense() + np.diag(own.data.ridge)).tolist()
        lines: list[list[Scalar]] = []
        for i, given in enumerate([*(row[: i + 1] for i, row in enumerate(matrix)), *gaps]):
            lines.append(line := list[Scalar]())
            for j, entry in enumerate(given):
                products = (make("multiply", line[k], lines[j][k]) for k in range(j))
                taken = self.total(
                    [make("divide", each, lines[k][k]) for k, each in enumerate(products)]
                )
                left_out = make("or", unused[i], unused[j]) if j < i < p else unused[j]
                line.append(make("where", left_out, float(i == j), make("subtract", entry, taken)))
        pivots = [lines[j][j] for j in range(p)]
        squares = (
            [make("divide", make("multiply", x, x), d) for x, d in zip(line, pivots, strict=True)]
            for line in lines[p:]
        )
        return [*map(self.total, squares), self.total([make("log", pivot) for pivot in pivots])]


def _simplified(operation: str, parts: tuple[Scalar, ...], data: Any) -> Scalar | None:
    """What the operation comes to, if it need not be done."""
    whole: tuple[Any, ...] = operation, *parts
    match whole:
        case (
            ("add", 0, x)
            | ("add" | "subtract", x, 0)
            | ("multiply", 1, x)
            | ("multiply" | "divide", x, 1)
        ):
            return x
        case ("multiply" | "and" | "divide", 0, _) | ("multiply" | "and", _, 0):
            return 0.0
        case ("or", 0, x) | ("or", x, 0) | ("and", 1, x) | ("and", x, 1):
            return x
        case "where", float() as test, then, otherwise:
            return then if test else otherwise
        case "where", _, then, otherwise if then == otherwise:
            return then
        case "not", float() as x:
            return float(not x)
        case "not", Value(operation="not") as x:
            return x.parts[0]
        case "less", float() as x, float() as y:
            return float(x < y)
        case "lines", _ if np.ptp(data[1]) == 0:
            return float(data[1][0])
    return None
