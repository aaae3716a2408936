"""What sets each subgroup apart, and whether that is a change of unit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.model.checks.subgroups import SubgroupJudge
from robustda.model.model import Model
from robustda.text.digits import significant
from robustda.text.terminal import clip
from robustda.text.words import counted, joined, listed

# A column sets a subgroup apart if it is shifted by this many deviations.
TELLING = 2.0
MOST_TELLING = 3
# Powers of ten, and inches, pounds, feet, ounces and minutes against their usual partners.
UNITS = (10.0, 100.0, 1e3, 1e4, 1e6, 2.54, 25.4, 2.2046, 3.2808, 28.35, 453.6, 60.0)
# A ratio is such a factor if it is within this many of the column's deviations, on a log scale,
# and this share of it. More takes real differences for units.
UNIT_DEVIATIONS, UNIT_SHARE = 0.7, 0.1


class Subgroup(NamedTuple):
    """Rows that lie apart from their classes.

    Attributes
    ----------
    columns
        The encoded columns that set it apart, most telling first.
    centre, rest
        In those columns, its usual values and those of the rest of its classes.
    factor
        What they are all multiplied by, if that is the ratio of two units.
    mark
        The 0/1 column that picks out its rows, with their value of it, if one does.
    """

    classes: Ints
    columns: Ints
    centre: Floats
    rest: Floats
    factor: float | None
    mark: tuple[int, int] | None

    def sentence(self, model: Model) -> str:
        names = [model.schema.encoded_names[j] for j in self.columns.tolist()]
        if self.factor is not None:
            size = f"{max(self.factor, 1 / self.factor):,.7g}"
            verb, way = "is" if len(names) == 1 else "are", "large" if self.factor > 1 else "small"
            return f"{listed(names)} {verb} about {size} times too {way}: another unit?"
        parts = [
            f"{clip(name)} is about {significant(own, 3)} against {significant(other, 3)}"
            for name, own, other in zip(names[:MOST_TELLING], self.centre, self.rest, strict=False)
        ]
        if len(names) > MOST_TELLING:
            parts.append(f"it differs in {counted(len(names) - MOST_TELLING, 'more column')}")
        opening = f"apart from the rest, as {joined(parts)}."
        if self.mark is None:
            return f"{opening} Is it a batch, or real?"
        name, value = clip(model.schema.encoded_names[self.mark[0]]), self.mark[1]
        if self.mark[0] in model.schema.number_columns:
            return f"{opening} These are the rows with {name}={value}."
        return f"{opening} These are the rows {'with' if value else 'without'} {name}."


def described(found: SubgroupJudge | None) -> tuple[Subgroup, ...]:
    if found is None:
        return ()
    groups, deviations = [], found.scatter.deviations
    for number, shift in enumerate(found.shifts):
        sizes, classes = np.abs(shift) / deviations, found.parts[1][found.parts[0] == number]
        telling = np.argsort(-sizes, kind="stable")[: max(np.count_nonzero(sizes > TELLING), 1)]
        rest, logged = found.bodies[classes].mean(axis=0)[telling], found.logged[telling]
        centre, rest = (
            np.exp(x, out=x.copy(), where=logged) for x in (rest + shift[telling], rest)
        )
        column, value = found.marks[:, number].tolist()
        mark = None if column < 0 else (column, value)
        factor = _unit(shift[telling], deviations[telling]) if logged.all() and not mark else None
        groups.append(Subgroup(classes, found.columns[telling], centre, rest, factor, mark))
    return tuple(groups)


def _unit(shifts: Floats, deviations: Floats) -> float | None:
    """The factor between two units that all these shifts of logs come to, if there is one."""
    factors = np.r_[UNITS, 1 / np.array(UNITS)]
    slack = np.minimum(UNIT_DEVIATIONS * deviations + 0.01, UNIT_SHARE * np.abs(shifts))
    misses = (np.abs(np.log(factors)[:, None] - shifts) / (slack + 1e-300)).mean(axis=1)
    return float(factors[misses.argmin()]) if misses.min() <= 1 else None
