"""Whether the whole procedure does better than it does on shuffled labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from robustda.analysis.validation.cross_validation import validate
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import quietly
from robustda.analysis.validation.shuffling import Permutations, shuffled
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.heldout.splits import row_units
from robustda.model.recipe import Recipe
from robustda.progress import track


def with_permutations(found: Validation, data: Dataset, recipe: Recipe, plan: Plan) -> Validation:
    """Validate the recipe again on each of the plan's shuffles, with every choice made afresh."""
    if not plan.permutations:
        return found
    block, rng = data.block, np.random.default_rng([plan.scheme.seed, 1])
    units, ratios = row_units(block, data.groups), []
    for _ in track(range(plan.permutations), "Shuffling labels"):
        labels = shuffled(block.labels, units, rng)
        rows = ArrayRows(block.values, labels, len(data.classes), block.weights)
        with quietly():
            again = validate(replace(data, rows=rows), {found.lead.name: recipe}, plan, False)
        ratios.append(again.hit_ratio)
    test = Permutations(found.hit_ratio, np.array(ratios), data.groups is not None)
    return replace(found, permutations=test)
