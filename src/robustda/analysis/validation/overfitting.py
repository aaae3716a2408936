"""Whether training scores would flatter a study's rules, and the held-out ones to show if so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robustda.analysis.validation.cross_validation import validate
from robustda.analysis.validation.held_out_scores import HeldOutScores, crowded
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.plan import Plan
from robustda.analysis.validation.rivals import quietly
from robustda.analysis.validation.score import Score
from robustda.core.arrays import Floats
from robustda.data.dataset import Dataset
from robustda.heldout.splits import Scheme
from robustda.model.model import Model


def flattered_scores(
    data: Dataset, models: Mapping[str, Model], plan: Plan, found: Validation | None = None
) -> dict[str, HeldOutScores]:
    """The held-out scores of all the models if any one flatters, so that they can be compared."""
    if not crowded(data):
        return {}
    n = data.rows.n_rows
    if found is None or any(_by_row(score, n) is None for score in found.scores.values()):
        # Random splits may miss a row, and leave-one-out in closed form places none.
        recipes = {name: model.settings.recipe for name, model in models.items()}
        with quietly():
            found = validate(data, recipes, replace(plan, scheme=Scheme(seed=plan.scheme.seed)))
    sound, scores = np.bincount(found.rows, found.ok, n) > 0, {}
    for name, model in models.items():
        if name in found.scores and (places := _by_row(found.scores[name], n)) is not None:
            scores[name] = HeldOutScores(model, places, data.block.labels, sound)
    if next(iter(models)) not in scores or not any(each.flattered for each in scores.values()):
        return {}
    return scores


def _by_row(score: Score, n_rows: int) -> Floats | None:
    """Each row's first place, if all have one. A mean of several would hide their spread."""
    rows, first = np.unique(score.tested.rows, return_index=True)
    if score.places is None or len(rows) < n_rows or not np.isfinite(score.places).all():
        return None
    return score.places[first]
