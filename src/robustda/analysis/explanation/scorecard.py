"""A rule as a score card: the points that each value of each column adds to each class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from robustda.analysis.explanation.equation import cutoff_between, fine_print, how_to_choose, reach
from robustda.candidates.base import Points
from robustda.core.arrays import Floats, Ints
from robustda.data.transforms import Transforms
from robustda.data.transforms.scales import ColumnScales, Scale
from robustda.model.model import Model
from robustda.text.digits import ALL_DIGITS, LEAST_DIGITS, SCORE_ERROR, rounded, significant
from robustda.text.tables import Column, ResultTable, names
from robustda.text.terminal import aligned, clip, width

if TYPE_CHECKING:
    import pandas as pd

CONSTANT, BLANK = "(constant)", "(blank)"
# A stretch of a linear rule's log or root is halved at most this often.
HALVINGS = 12


class Entry(NamedTuple):
    """One column's lines. `values` are its levels, or numbers that rise.

    Attributes
    ----------
    points, errors
        (classes, values), and their standard errors if they are known.
    blank
        The points of a blank cell, unless they depend on the rest of the row.
    """

    name: str
    values: list[Any]
    of_levels: bool
    points: Floats
    errors: Floats | None = None
    blank: Floats | None = None

    def as_log_odds(self) -> Entry:
        """Of the second of two classes, whose errors mirror the first's."""
        errors = None if self.errors is None else self.errors.sum(axis=0, keepdims=True)
        blank = None if self.blank is None else np.diff(self.blank)
        return self._replace(points=np.diff(self.points, axis=0), errors=errors, blank=blank)

    def lines(self) -> Iterator[tuple[str, Floats]]:
        """Each value as it is printed, with its points. A blank without points has no line."""
        texts = map(str, self.values) if self.of_levels else _numbers(np.array(self.values))
        yield from zip(texts, self.points.T, strict=True)
        if self.blank is not None and self.blank.any():
            yield BLANK, self.blank


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A class's score is its constant plus a number of points from each entry."""

    model: Model
    constants: Floats
    entries: list[Entry]

    def frame(self) -> pd.DataFrame:
        import pandas as pd

        rows = [[CONSTANT, None, *self.constants]]
        for name, values, _, points, _, blank in self.entries:
            rows += [[name, value, *own] for value, own in zip(values, points.T, strict=True)]
            rows += [] if blank is None else [[name, BLANK, *blank]]
        return pd.DataFrame(rows, columns=["column", "value", *self.model.classes.tolist()])

    def shown(self) -> Scorecard:
        """Without the columns that have no points, and for two classes as their log odds."""
        entries = [e for e in self.entries if e.points.any() or np.any(e.blank)]
        if len(self.constants) != 2:
            return Scorecard(self.model, self.constants, entries)
        return Scorecard(self.model, np.diff(self.constants), [e.as_log_odds() for e in entries])

    @property
    def titles(self) -> list[str]:
        return ["points"] if len(self.constants) == 1 else list(map(str, self.model.classes))

    def table(self) -> ResultTable:
        lines = [(CONSTANT, "", self.constants)]
        lines += [(entry.name, *line) for entry in self.entries for line in entry.lines()]
        owners, values, points = zip(*lines, strict=True)
        by_class = zip(self.titles, np.transpose(points), strict=True)
        columns = (Column(title, own, "share") for title, own in by_class)
        stub = names("column", owners), names("value", values)
        return ResultTable("Score card", stub, tuple(columns))

    def text(self, characters: int) -> str:
        """A block for each column, with its values across."""
        titles = [clip(title, 20) for title in self.titles]
        first = max(width(clip(name)) for name in [CONSTANT, *(e.name for e in self.entries)])
        first = max(first, 2 + max(map(width, titles)))

        def block(name: str, lines: list[tuple[str, Floats]]) -> Iterator[str]:
            cells = [[clip(value), *(f"{p:+z.3f}" for p in points)] for value, points in lines]
            across = max(
                (characters - first - 2) // (max(max(map(width, c)) for c in cells) + 2), 1
            )
            stub = [clip(name), *(f"  {title}" for title in titles)]
            stub[0] += " " * (first - width(stub[0]))
            for start in range(0, len(cells), across):
                yield aligned(list(zip(stub, *cells[start : start + across], strict=True)))

        blocks = [(CONSTANT, [("", self.constants)])]
        blocks += [(entry.name, list(entry.lines())) for entry in self.entries]
        return "\n".join(part for name, lines in blocks for part in block(name, lines))

    def reading(self) -> str:
        """How to use the card of an additive rule."""
        model = self.model
        cutoff = cutoff_between(model, 0, 1) if len(model.classes) == 2 else None
        sentences = [
            "Add each column's points to the constant. Between two values the points run in a "
            "straight line, and past the first or last they stay level. A blank, a missing-value "
            "code or a new level has the points of (blank), or else none.",
            how_to_choose(model, cutoff, LEAST_DIGITS),
            *fine_print(model),
            "A cell so far out that it may be a slip needs the whole model.",
        ]
        return " ".join(sentences)


def _numbers(values: Floats) -> Iterator[str]:
    """With so many digits that rounding moves none by a thousandth of the way to the next."""
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    for value, room in zip(values.tolist(), np.minimum(gaps[1:], gaps[:-1]), strict=True):
        texts = (significant(value, digits) for digits in range(LEAST_DIGITS, ALL_DIGITS + 1))
        yield next(text for text in texts if abs(float(text) - value) <= SCORE_ERROR * room)


def scorecard(model: Model) -> Scorecard | None:
    """None unless the rule is additive or linear."""
    if (points := model.scorer.points()) is not None:
        constants = model.posteriors.scores(points.curves.constants[:, None].copy())[:, 0]
        return Scorecard(model, constants, list(_additive(model, points)))
    if model.functions is None:
        return None
    return Scorecard(model, model.functions.intercepts, list(_linear(model)))


def _features(model: Model) -> Iterator[tuple[str, tuple[Any, ...] | None, Ints]]:
    for j, feature in enumerate(model.schema.features):
        yield feature.name, feature.levels, np.flatnonzero(model.schema.owners == j)


def _fills(model: Model) -> Floats:
    """What a blank becomes in each column, which is NaN unless it is below detection."""
    return model.transforms.forward(np.full((1, model.n_columns), np.nan))[0]


def _additive(model: Model, found: Points) -> Iterator[Entry]:
    (curves, errors, undone), slope = found, 1 / model.posteriors.temperature
    knots = curves.knots
    # The points stand over their errors, so that both are read alike.
    both = slope * np.array([curves.points, 0 * curves.points if errors is None else errors])
    blanks, fills = slope * curves.blanks, _fills(model)
    if (shifts := model.absences()) is not None:
        blanks = np.where(blanks.any(axis=0), blanks, shifts)
    for name, levels, own in _features(model):
        at, blank = np.isin(knots.columns, own), blanks[:, own].sum(axis=1)
        if levels is None:
            name = name if undone.steps else model.column_names[own[0]]
            values, (points, spreads) = knots.values[at].tolist(), both[:, :, at]
            if values and not np.isnan(fill := fills[own[0]]):
                blank = np.array([np.interp(fill, values, line) for line in points])
        else:
            # Each level but the first has a column of its own, with knots at 0 and 1.
            ends = np.zeros((2, len(blank), len(own), 2))
            ends[:, :, knots.columns[at] - own[0], (knots.values[at] > 0) * 1] = both[:, :, at]
            (off, on), (off_error, on_error) = np.moveaxis(ends, 3, 1)
            values, count = list(levels), len(levels)
            points = (off.sum(axis=1, keepdims=True) + np.c_[0 * blank, on - off])[:, :count]
            spreads = np.c_[np.linalg.norm(off_error, axis=1), on_error][:, :count]
        known = None if errors is None else spreads
        yield Entry(name, values, levels is not None, points, known, blank)


def _linear(model: Model) -> Iterator[Entry]:
    assert model.functions is not None
    slopes, (low, high) = model.functions.coefficients, np.outer([-1, 1], reach(model))
    if model.limits is not None:
        low, high = np.fmax(model.limits.low, low), np.fmin(model.limits.high, 2 * high)
    scales, fills = _scales(model.transforms, model.n_columns), _fills(model)
    for name, levels, own in _features(model):
        j = own[0]
        blank = None if np.isnan(fills[j]) else slopes[:, j] * fills[j]
        if levels is not None:
            points = np.c_[0 * slopes[:, j], slopes[:, own]][:, : len(levels)]
            yield Entry(name, list(levels), True, points)
        elif j in scales:
            values = _enough_values(scales[j], low[j], high[j], float(np.ptp(slopes[:, j])))
            yield Entry(
                name,
                values.tolist(),
                False,
                slopes[:, own] * scales[j].forward(values),
                blank=blank,
            )
        else:
            values = np.unique(rounded(np.array([low[j], high[j]]), 7))
            yield Entry(
                model.column_names[j], values.tolist(), False, slopes[:, own] * values, blank=blank
            )


def _scales(transforms: Transforms, n_columns: int) -> dict[int, Scale]:
    """The log or root of each column that has no other transform."""
    formulas = transforms.formulas(n_columns)
    steps = [step for step in transforms.steps if isinstance(step, ColumnScales)]
    return {j: s for step in steps for j, s in step.scales.items() if s.formula("x") == formulas[j]}


def _enough_values(scale: Scale, low: float, high: float, slope: float) -> Floats:
    """In the user's units, so close that a straight line between two follows the curve."""
    places = np.array([low, high])
    for _ in range(HALVINGS):
        values, middles = scale.inverse(places), (places[1:] + places[:-1]) / 2
        errors = slope * np.abs(scale.forward((values[1:] + values[:-1]) / 2) - middles)
        places = np.sort(np.r_[places, middles[errors > 10 * SCORE_ERROR]])
    return np.unique(rounded(scale.inverse(places), 7))
