"""A whole model as expressions of one typed row. It follows `Model`, step for step."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from robustda.core.arrays import Floats
from robustda.core.columns.limits import FAR_CELLS, FAR_SHARE, Limits
from robustda.core.expression import (
    Cells,
    Expression,
    Inexpressible,
    joined,
    lifted,
    log_sum_of,
    only_if,
    softmax_of,
    where,
)
from robustda.data.schema import Picking, Schema
from robustda.data.transforms import Transforms
from robustda.data.transforms.scales import LogRatios
from robustda.data.transforms.undetected import Undetected
from robustda.data.transforms.whole_rows import RunStep
from robustda.model.model import Model
from robustda.model.scoring import MOST_DOUBTED

T = TypeVar("T")
#: A typed number is held to this size, so that no step overflows.
HUGE = 1e100
# A row is not scored if the rule would use a cell of this size.
TOO_LARGE = 1e30
#: What a printer says of each typed cell.
GIVEN, BLANK, UNREADABLE = range(3)


class Reach(NamedTuple):
    """Which rows a program scores: with `gaps` or not, and with how many doubted cells."""

    gaps: bool
    doubted: int

    @property
    def notices(self) -> list[str]:
        if self.gaps:
            return []
        return [
            "In this format the rule is too large to allow for blanks. A row with a blank, an "
            "unknown level or a value out of range gets a note and no class. An additive rule "
            "would take them."
        ]


EVERY_ROW = Reach(True, MOST_DOUBTED)
#: For a language in which each doubted cell would take another copy of the whole rule.
NARROWER = (Reach(True, 1), Reach(True, 0), Reach(False, 0))


class Program:
    """It starts from `numbers` and `states`, which have a place for each column that is typed.

    A level is given by its number, and one that is unknown is blank.

    Attributes
    ----------
    cells, scores
        The row before any logs and roots of single columns, and the classes' uncapped scores.
    chances, predicted
        The probabilities, and the place of the class that is chosen.
    refusal, reasons
        The place among the reasons of why the row has no answer. The last is empty: it has one.
    """

    def __init__(self, model: Model, reach: Reach) -> None:
        self.model, self.reach, schema = model, reach, model.schema.needed
        self.numbers, self.states = (
            Expression(kind, (), len(schema.names)) for kind in ("numbers", "states")
        )
        first, later = model.transforms.split_at_scales()
        # Logs and roots keep the order of values, so cells are set against their limits without
        # them.
        self._scales, self._refusals = later, list[Expression]()
        self.reasons: list[str] = []
        self._odd = lifted(1)
        self._refuse(self.states.equals(UNREADABLE), schema.names, "is not a number")
        # These steps could hide a cell that is unreadable or too large.
        hiding = bool(model.schema.derived) or any(
            isinstance(step, RunStep | LogRatios | Undetected) for step in first.steps
        )
        if hiding:
            self._refuse(abs(self.numbers) > TOO_LARGE, schema.names, "is too large")
        self.cells = self._transformed(
            first, _encoded(schema, self.numbers, self.states, reach.gaps)
        )
        log_priors = model.posteriors.log_priors.clip(-HUGE)
        self.scores = (self._scores(self.cells) + log_priors).named("score")
        self.chances = softmax_of(model.posteriors.expressed_cap(self.scores)).named("probability")
        self.predicted = self._chosen().named("class chosen")
        refusal = joined([*self._refusals, 1]).first()
        self.refusal = where(self._odd | hiding, refusal, len(self.reasons)).named(
            "reason for no class"
        )
        self.reasons.append("")

    def _refuse(self, cells: Expression, names: tuple[str, ...], words: str) -> None:
        self._refusals.append(cells)
        self.reasons += [f"{name} {words}" for name in names]

    def _transformed(self, transforms: Transforms, cells: Cells) -> Cells:
        schema = self.model.schema
        if schema.derived is not None:
            picking = schema.derived.work
            assert isinstance(picking, Picking)
            cells = picking.transforms.expressed(cells).run(picking.columns)
        cells = transforms.expressed(cells)
        # Nothing else shares these two, so that a calculator can try other values of them.
        return cells._replace(values=cells.values.copy(), blank=cells.blank.copy())

    def _bounds(self, bounds: ArrayLike) -> Floats:
        """(2, columns) of the transformed cells as bounds on `cells`, with room for rounding."""
        low, high = found = self._scales.inverse(np.array(bounds)).clip(-HUGE, HUGE)
        room = 1e-13 * np.array([[-1], [1]]) * (np.abs(found) + np.minimum(high - low, 1))
        return found + room * (found != np.array(bounds).clip(-HUGE, HUGE))

    def _outside(self, cells: Cells, bounds: ArrayLike) -> Expression:
        low, high = self._bounds(bounds)
        return (cells.values < low) | (cells.values > high)

    def _scores(self, cells: Cells) -> Expression:
        """Under equal priors. Where all is written out, ordinary rows take a shorter way."""
        if self.reach is EVERY_ROW or not self.reach.gaps:
            return self._careful_scores(cells)
        limits, widest = self.model.limits, np.outer([-1, 1], np.full(cells.values.size, TOO_LARGE))
        bounds = widest if limits is None else self._bounds([limits.low, limits.high]).clip(*widest)
        self._odd = (cells.blank | (cells.values < bounds[0]) | (cells.values > bounds[1])).any()
        return only_if(self._odd, lambda: self._careful_scores(cells), self._reading(cells))

    def _careful_scores(self, cells: Cells) -> Expression:
        limits, schema = self.model.limits, self.model.schema
        names, values = tuple(schema.names[j] for j in schema.owners), cells.values
        blamed = lifted(np.zeros(values.size)) if limits is None else self._blamed(limits, cells)
        unused = (cells.blank | blamed).named("unused")
        self._refuse((abs(values) > TOO_LARGE) & ~unused, names, "is too large")
        if not self.reach.gaps:
            self._refuse(cells.blank, names, "is blank, unknown or not a measurement")
            self._refuse(blamed, names, "is out of range")
            return self._reading(cells)
        scores = self._reading(cells := cells._replace(unused=unused))
        if limits is None or limits.ends is None:
            return scores
        low, high = self._scales.inverse(limits.ends)

        def doubted() -> Expression:
            return (blamed & (values > low) & (values < high)).named("doubted")

        count = only_if(blamed.any(), lambda: doubted().sum(), 0)
        if self.reach.doubted < MOST_DOUBTED:
            cell = "more than one cell" if self.reach.doubted else "a cell"
            self._refuse(count > self.reach.doubted, (cell,), "is just out of range")
        if not self.reach.doubted:
            return scores
        return scores + only_if(
            count > 0, lambda: self._gains(limits, cells, doubted(), count, scores), 0
        )

    def _blamed(self, limits: Limits, cells: Cells) -> Expression:
        """`Limits.outside` of one row."""
        outside = (self._outside(cells, [limits.low, limits.high]) & ~cells.blank).named(
            "out of range"
        )
        count, width = outside.sum(), outside.size

        def are_blamed() -> Expression:
            blanks = cells.blank.sum()
            few = count * 2 <= width - blanks
            if limits.usual is None or width < FAR_CELLS:
                return few
            unusual, wild = (
                self._outside(cells, limits.usual).sum(),
                self._outside(cells, limits.reach).any(),
            )
            far = (
                (count >= FAR_CELLS)
                & (blanks < 1)
                & (unusual - count >= (width - count) * FAR_SHARE)
            )
            return few & ~(far & ~wild)

        return outside & only_if(count > 0, are_blamed, 0)

    def _reading(self, cells: Cells) -> Expression:
        """The scores if just the unused cells are left out."""
        model, unused = self.model, cells.unused
        scaled = self._scales.expressed(cells)._replace(unscaled=cells.values)
        scores = model.scorer.expressed(scaled) * (1 / model.posteriors.temperature)
        if model.posteriors.shifts is not None:
            scores += model.posteriors.shifts
        if unused is None:
            return scores
        if (shifts := model.absences()) is not None:
            columns = np.flatnonzero(shifts.any(axis=0))
            said = cells.blank[columns] & np.isin(columns, model.scorer.telling_blanks())
            scores += shifts[:, columns] @ (unused[columns] & ~said)
        # No cell is blamed in a row that has no other, so a row with nothing in use is all blank.
        return where(cells.blank.sum() < cells.blank.size, scores, 0)

    def _gains(
        self,
        limits: Limits,
        cells: Cells,
        doubted: Expression,
        count: Expression,
        scores: Expression,
    ) -> Expression:
        """What the doubted cells add, as in `weighed_readings`."""
        assert limits.ends is not None
        low, high = self._scales.inverse(np.array([limits.low, limits.high]))
        above, scaled = cells.values > high, self._scales.expressed(cells).values
        past, left = (
            abs(scaled - where(above, own[1], own[0]))
            for own in ((limits.low, limits.high), limits.ends)
        )
        odds = where(doubted, left / where(doubted, past.at_least(1e-200), 1), 1).log() * 2
        moved = cells._replace(values=where(doubted, where(above, high, low), cells.values))
        waiting, terms = doubted, [lifted(np.zeros(scores.size))]
        for turn in range(self.reach.doubted):
            own = waiting
            if self.reach.doubted > 1:
                own = where(waiting, odds, -HUGE).argmax().equals(np.arange(doubted.size))
                waiting &= ~own

            def gain(own: Expression = own) -> Expression:
                real = self._reading(moved._replace(unused=~own & (cells.unused or 0)))
                ratios = real - scores
                return ratios + (where(own, odds, 0).sum() - (softmax_of(real) * ratios).sum())

            terms.append(only_if(count > turn, gain, -HUGE) if turn else gain())
        return joined([log_sum_of(joined([term[k] for term in terms])) for k in range(scores.size)])

    def _chosen(self) -> Expression:
        model, chances = self.model, self.chances
        merits = chances if model.costs is None else -model.costs.T @ chances
        if model.threshold is not None and model.event is not None:
            called = where(chances[model.event] >= model.threshold, HUGE, -HUGE)
            merits = merits.with_values([model.event], called)
        return merits.argmax()


def printed(model: Model, printer: Callable[[Program], T]) -> tuple[T, Reach]:
    """The program for the most rows that the printer has room for."""
    for reach in NARROWER[:-1]:
        with suppress(Inexpressible):
            return printer(Program(model, reach)), reach
    return printer(Program(model, NARROWER[-1])), NARROWER[-1]


def _encoded(schema: Schema, numbers: Expression, states: Expression, gaps: bool) -> Cells:
    values, owners = numbers[schema.owners], schema.owners
    levels = np.flatnonzero([schema.features[j].levels is not None for j in owners])
    if len(levels):
        own = np.arange(len(owners)) - owners.searchsorted(owners) + 1
        values = values.with_values(levels, values[levels].equals(own[levels]))
    return Cells(values, (states > GIVEN)[owners], gaps)
