"""One answer for each specimen, from its replicates.

Replicates share their specimen's own oddities, so ten of them are not ten times the evidence. Their
probabilities are averaged, and never multiplied.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustda.analysis.new_cases import Cases, by_blocks, spelt_sets
from robustda.core.arrays import Floats, Ints
from robustda.errors import muted
from robustda.model.model import Model

INDETERMINATE, NONE = "indeterminate", "none of these"


def specimen_codes(names: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each row's number, and the specimens in their order. A row named None is one of its own."""
    places: dict[Any, int] = {}
    codes = [
        places.setdefault((None, i) if name is None else (name,), len(places))
        for i, name in enumerate(names)
    ]
    return np.array(codes, dtype=np.intp), [key[0] for key in places]


def replicate_sums(model: Model, values: Floats, specimens: Ints, level: float) -> Floats:
    """A line for each specimen. Lines of one specimen from several batches add up."""

    def lines(cases: Cases) -> Floats:
        scores, sets, measured = model.block_scores(cases.given), cases.sets(level), cases.cells > 0
        chances, fitting = model.chances(scores), measured & sets.any(axis=0)
        votes = model.decide(scores) == np.arange(len(scores))[:, None]
        counts = np.array([np.ones(len(measured)), measured, fitting])
        return np.vstack([counts, chances, fitting * chances, fitting * sets, fitting * votes])

    with muted():
        return summed(by_blocks(lines, model, values), specimens)


def summed(lines: Floats, specimens: Ints) -> Floats:
    sums = np.zeros((specimens.max(initial=-1) + 1, lines.shape[1]))
    np.add.at(sums, specimens, lines)
    return sums


def specimen_answers(model: Model, sums: Floats) -> dict[str, Any]:
    """The columns of the answers. Replicates that fit no class have no say, unless all are so."""
    (rows, measured, fitting), classes = sums.T[:3], model.classes
    every, chances, sets, votes = np.split(sums.T[3:], 4)
    chances = np.where(fitting > 0, chances / np.maximum(fitting, 1), every / rows)
    predicted, each = model.risks(chances).argmin(axis=0), np.arange(len(rows))
    strange = 2 * fitting < measured
    sets = 2 * sets >= fitting
    sets[predicted, each], sets[:, strange] = True, False
    labels = classes.astype(object)[predicted]
    answers = np.where(strange, NONE, np.where(sets.sum(axis=0) > 1, INDETERMINATE, labels))
    texts, codes = spelt_sets(sets, classes)
    agreeing = votes[predicted, each]
    disagree = (agreeing < measured) & (fitting > 0)
    notes = np.full(len(rows), None, dtype=object)
    for i in np.flatnonzero(disagree):
        parts = [f"{votes[k, i]:.0f} {classes[k]}" for k in np.flatnonzero(votes[:, i])]
        others = measured[i] - fitting[i]
        notes[i] = ", ".join(parts + [f"{others:.0f} of no class"] * bool(others))
    return {
        "answer": answers,
        "predicted": classes[predicted],
        **{f"p_{label}": own for label, own in zip(classes.tolist(), chances, strict=True)},
        "set": np.array(texts, dtype=object)[codes],
        "replicates": rows.astype(int),
        "disagree": disagree,
        "votes": notes,
    }
