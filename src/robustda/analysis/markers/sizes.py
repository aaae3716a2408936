"""How many columns a rule needs, and how sure the choice of them is."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustda.analysis.stepwise import Selection
from robustda.analysis.validation.cross_validation import validate
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import quietly
from robustda.data.dataset import Dataset
from robustda.model.recipe import Recipe
from robustda.progress import track
from robustda.text.tables import Column, ResultTable
from robustda.text.words import counted, listed

SIZES = (1, 2, 5, 10, 20, 50, 100, 200)
# The curve goes on to this multiple of the size that was asked for, and then to all the columns.
BEYOND = 5


class SizeResult(NamedTuple):
    """The held-out hit ratio of a rule with that many columns, and its 95% interval."""

    columns: int
    hit_ratio: float
    low: float
    high: float


def by_size(data: Dataset, recipe: Recipe, plan: Plan, found: Validation) -> list[SizeResult]:
    """The recipe validated with other `max_columns`, on the folds on which it `found` its own."""
    assert recipe.flexible is not None
    width = len(data.schema.features)
    asked = min(recipe.max_columns or width, width)
    sizes = {asked, width, *(size for size in SIZES if size <= min(BEYOND * asked, width))}
    results = []
    for size in track(sorted(sizes), "Trying other numbers of columns"):
        other = found
        if size != asked:
            sized = replace(recipe, flexible=replace(recipe.flexible, max_columns=size))
            with quietly():
                other = validate(data, {"sized": sized}, replace(plan, select=None), False)
        ratio = other.lead.hit_ratio
        results.append(SizeResult(size, ratio.percent, ratio.low, ratio.high))
    return results


def disagreement(selection: Selection | None, found: Validation) -> str | None:
    """What to tell the user if the folds did not all choose the rule's own columns."""
    if selection is None or not found.selected:
        return None
    shares = {name: found.selected.get(name, 0.0) for name in selection.columns}
    if len(found.selected) == len(shares) and min(shares.values()) == 1:
        return None
    steady = [name for name, share in shares.items() if share == 1]
    rare = [name for name, share in shares.items() if 0 < share < 0.5]
    never = [name for name, share in shares.items() if not share]
    sentences = [
        f"Between them the folds chose {counted(len(found.selected), 'column')}, where the rule "
        f"has {len(shares):,}."
    ]
    for who, columns in ("Every fold", steady), ("Under half of them", rare), ("No fold", never):
        if columns:
            sentences.append(f"{who} chose {listed(columns, 6)}.")
    return " ".join([*sentences, "The hit ratio is that of the procedure, not of this very list."])


def size_table(results: list[SizeResult]) -> ResultTable:
    sizes, ratios, lows, highs = map(np.array, zip(*results, strict=True))
    figures = {"hit ratio": ratios, "low": lows, "high": highs}
    columns = tuple(Column(name, values, "percent") for name, values in figures.items())
    note = "With the 95% interval. Each fold chose its own columns."
    return ResultTable(
        "Hit ratio by number of columns", (Column("columns", sizes, "count"),), columns, note
    )
