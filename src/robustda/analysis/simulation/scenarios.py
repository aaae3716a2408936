"""Two normal groups with some rows spoiled: the data of the paper's experiment."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.errors import InputError
from robustda.heldout.splits import check_split, check_whole, held_out
from robustda.text.words import counted

# The second group's mean in every column. It matters where whole values are multiplied.
CENTRE = 10.0
# The spread of a cluster of outliers. A tight one is the hardest for a robust fit to reject.
CLUSTER_SPREAD = 0.1
MOST_CELLS = 50_000_000

KINDS = {
    "units": "values times {:g}",
    "spread": "deviations times {:g}",
    "cells": "one cell times {:g}",
    "cluster": "a cluster {:g} deviations off",
    "labels": "the wrong label",
}


class Draw(NamedTuple):
    values: Floats
    labels: Ints
    spoiled: Mask
    training: Mask


@dataclass(frozen=True)
class Scenario:
    """Two groups with identity covariance, of which a fixed share is spoiled before the split.

    Parameters
    ----------
    sizes : (int, int)
        The rows in each group.
    dimension : int
        The number of columns.
    separation : float
        The Mahalanobis distance between the true centres.
    contamination : float
        The share of each group's rows that is spoiled.
    kind : {"units", "spread", "cells", "cluster", "labels"}
    factor : float
        How: "units" multiplies a row by `factor`, "spread" its deviation from the centre, and
        "cells" one of its cells. "cluster" moves it `factor` deviations towards the other group
        and beyond. "labels" draws it from the other group.
    split : float
        The share of each group that trains the rule.

    Examples
    --------
    >>> Scenario(contamination=0.1, kind="spread", factor=20).description
    '10% of rows with deviations times 20'
    """

    name: str = "custom"
    sizes: tuple[int, int] = (100, 100)
    dimension: int = 3
    separation: float = 3.2 * sqrt(3)
    contamination: float = 0.0
    kind: str = "units"
    factor: float = 10.0
    split: float = 0.7

    def __post_init__(self) -> None:
        if np.shape(self.sizes) != (2,):
            raise InputError(f"sizes must be those of two groups, such as 100, 100: {self.sizes}.")
        for size in self.sizes:
            check_whole("Each size", size, 3)
        check_whole("dimension", self.dimension, 1)
        check_split(self.split)
        if sum(self.sizes) * self.dimension > MOST_CELLS:
            raise InputError(f"A scenario has at most {MOST_CELLS:,} cells. Lower the sizes.")
        if self.kind not in KINDS:
            raise InputError(f"kind must be one of {', '.join(KINDS)}. It is {self.kind!r}.")
        if not 0 <= self.contamination < 1:
            raise InputError(
                f"contamination is a share of the rows, such as 0.1. It is {self.contamination:g}."
            )
        if not (isfinite(self.separation + self.factor) and self.separation >= 0):
            raise InputError("separation and factor must be finite, and separation 0 or more.")

    @property
    def spoiling(self) -> str:
        return KINDS[self.kind].format(self.factor)

    @property
    def description(self) -> str:
        if not self.contamination:
            return "no spoiled rows"
        return f"{100 * self.contamination:g}% of rows with {self.spoiling}"

    @property
    def design(self) -> str:
        return (
            f"{self.sizes[0]:,} + {self.sizes[1]:,} rows, {counted(self.dimension, 'column')}, "
            f"{100 * self.split:g}/{100 - 100 * self.split:g} split"
        )

    @property
    def paper(self) -> tuple[str, dict[str, float]] | None:
        """The paper's table that this scenario was made to match, and its hit ratios."""
        return PAPER.get(self.name) if self == SCENARIOS.get(self.name) else None

    def draw(self, rng: np.random.Generator) -> Draw:
        labels, p = np.repeat([0, 1], self.sizes), self.dimension
        gap = self.separation / sqrt(p)
        centres = CENTRE + gap * (labels == 0)[:, None]
        noise, training = rng.standard_normal((len(labels), p)), np.ones(len(labels), dtype=bool)
        training[held_out(labels, self.split, rng)] = False
        spoiled = np.concatenate([np.arange(n) < round(self.contamination * n) for n in self.sizes])
        values, towards = centres + noise, np.where(labels == 0, -1, 1)[:, None]
        if self.kind == "units":
            bad = values * self.factor
        elif self.kind == "spread":
            bad = centres + noise * self.factor
        elif self.kind == "cells":
            cells = rng.integers(p, size=(len(labels), 1)) == np.arange(p)
            bad = np.where(cells, values * self.factor, values)
        elif self.kind == "cluster":
            bad = centres + towards * self.factor / sqrt(p) + noise * CLUSTER_SPREAD
        else:
            bad = values + towards * gap
        return Draw(np.where(spoiled[:, None], bad, values), labels, spoiled, training)


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("clean"),
        # These two numbers were tuned to match the paper's second table.
        Scenario("table2-fit", separation=2.0, contamination=0.05, factor=2.54),
        Scenario("overlap", separation=sqrt(3)),
        Scenario("heavy-tails", separation=sqrt(3), contamination=0.1, kind="spread"),
        Scenario("gross-scale", contamination=0.2, kind="spread", factor=100),
        Scenario("unit-error", contamination=0.05),
        Scenario("masking", contamination=0.2),
    )
}
PAPER = {
    "clean": ("Table 1", {"classical": 99.7, "reweighted": 100.0}),
    "table2-fit": ("Table 2", {"classical": 60.8, "reweighted": 81.1}),
}


def as_scenario(scenario: str | Scenario) -> Scenario:
    if isinstance(scenario, Scenario):
        return scenario
    if scenario not in SCENARIOS:
        close = get_close_matches(str(scenario).lower(), SCENARIOS, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(
            f"There is no scenario {scenario!r}.{hint} The scenarios are {', '.join(SCENARIOS)}."
        )
    return SCENARIOS[scenario]
