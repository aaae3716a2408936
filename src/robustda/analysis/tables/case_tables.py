"""The tables that need rows: confusion matrices, hit ratios and casewise results."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS, Diagnosis
from robustda.analysis.stepwise import Selection
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.rivals import CLASSICAL
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.classes import MANY_CLASSES
from robustda.errors import muted
from robustda.model.model import Model
from robustda.text.tables import Column, ResultTable, names

# Later axes seldom separate anything, and `transform` has them all.
CASEWISE_AXES = 4
FROM_OWN = "from own class"


def confusion_counts(block: Block, predicted: Ints, n_classes: int) -> Floats:
    """By true class (rows) and predicted class (columns). Rows without a label are left out."""
    known = block.labels >= 0
    cells = block.labels[known].astype(np.intp) * n_classes + predicted[known]
    weights = None if block.weights is None else block.weights[known]
    return np.bincount(cells, weights, n_classes**2).reshape(n_classes, -1).astype(float)


def confused_pairs(counts: Ints) -> list[tuple[int, int, int]]:
    """The pairs of classes that are taken for each other, with how often, commonest first."""
    first, second = np.nonzero(np.triu(counts + counts.T, 1))
    times = counts[first, second] + counts[second, first]
    order = np.argsort(-times, kind="stable")
    return list(
        zip(first[order].tolist(), second[order].tolist(), times[order].tolist(), strict=True)
    )


def confusion(title: str, classes: list[object], counts: Floats | Ints, note: str) -> ResultTable:
    if len(classes) > MANY_CLASSES:  # Millions of small counts need no more digits.
        counts = counts.astype("float32" if counts.dtype.kind == "f" else "int32")
    columns = [Column(str(c), v, "count") for c, v in zip(classes, counts.T, strict=True)]
    right = 100 * counts.diagonal() / np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
    columns.append(Column("% right", right, "percent"))
    return ResultTable(title, (names("true class", classes),), tuple(columns), note, matrix=True)


def casewise(
    model: Model, block: Block, diagnosis: Diagnosis, rows: Ints, numbers: Ints
) -> ResultTable:
    """What the model makes of those rows of the block, which the reader knows by `numbers`."""
    labels = np.array([*model.classes.tolist(), None], dtype=object)
    with muted():
        probabilities = model.probabilities(block.values[rows])
        scores = model.transform(block.values[rows])[:, :CASEWISE_AXES]
    predicted = diagnosis.predicted[rows]
    own = np.arange(len(rows)), predicted
    chosen = probabilities[own]
    probabilities[own] = -1
    columns = (
        Column("predicted", labels[predicted], "text"),
        Column("probability", chosen, "share"),
        Column("second", labels[probabilities.argmax(axis=1)], "text"),
        Column("its probability", probabilities.max(axis=1), "share"),
        Column("distance", diagnosis.distance[rows]),
        Column("p", diagnosis.p_value[rows], "p"),
        Column(FROM_OWN, np.where(block.labels[rows] < 0, np.nan, diagnosis.from_own[rows])),
        Column("verdict", np.array(VERDICTS, dtype=object)[diagnosis.verdict[rows]], "text"),
        *(Column(f"axis {k + 1}", axis, "share") for k, axis in enumerate(scores.T)),
    )
    given = Column("class", labels[block.labels[rows]], "text")
    note = (
        "Distance is the Mahalanobis distance from the nearest class, and p the chance that a "
        "sound "
        f"row lies as far. {FROM_OWN.capitalize()} is that from the class of the row's label."
    )
    stub = Column("row", numbers, "text")
    return ResultTable("Casewise results", (stub,), (given, *columns), note)


def classical_cases(classical: Model, values: Floats) -> tuple[Column, ...]:
    predicted, probabilities = classical.predict(values), classical.probabilities(values)
    return (
        Column("predicted", classical.classes.astype(object)[predicted], "text", "classical"),
        Column(
            "probability", probabilities[np.arange(len(values)), predicted], "share", "classical"
        ),
    )


def _hit_ratios(validation: Validation, title: str) -> ResultTable:
    found = validation.to_dict()
    headings = {
        "hit_ratio": "all rows",
        "standard_error": "standard error",
        "low": "95% from",
        "high": "95% to",
        "ok_hit_ratio": "ok rows",
    }
    columns = tuple(
        Column(heading, np.array([ratio[key] for ratio in found.values()]), "percent")
        for key, heading in headings.items()
    )
    return ResultTable(f"{title}, %", (names("method", found),), columns).noted(
        f"By {validation.description}. {validation.chance_rule.capitalize()} gives "
        f"{validation.chance:.1f}%. The ok rows are the {100 * validation.ok.mean():.1f}% that "
        "look sound without their labels.",
        *validation.notes,
        *validation.omissions,
    )


def _held_out(validation: Validation, method: str) -> Mapping[str, ResultTable]:
    """One method's confusion matrix and class rates on rows that it did not see."""
    score, classes = validation.scores[method], validation.classes.tolist()
    note = f"By {validation.description}."
    rates = (
        Column("sensitivity", score.sensitivity, "percent"),
        Column("specificity", score.specificity, "percent"),
    )
    return {
        "class_rates": ResultTable("Rates by class, %", (names("class", classes),), rates, note),
        "confusion": confusion("Confusion matrix of held-out rows", classes, score.confusion, note),
    }


def validation_tables(validation: Validation, prefix: str, title: str) -> dict[str, ResultTable]:
    tables = {f"{prefix}hit_ratios": _hit_ratios(validation, title)}
    lead = validation.lead.name
    for key, table in _held_out(validation, lead).items():
        if lead != CLASSICAL and CLASSICAL in validation.scores:
            table = table.beside(_held_out(validation, CLASSICAL)[key])
        tables[f"{prefix or 'held_out_'}{key}"] = table
    return tables


def selection_table(selection: Selection, validation: Validation) -> ResultTable:
    steps, shares = selection.steps, validation.selected or {}
    columns = (
        names("column", (step.column for step in steps)),
        names("action", ("entered" if step.entered else "removed" for step in steps)),
        Column("Wilks' lambda", np.array([step.wilks_lambda for step in steps])),
        Column("F", np.array([step.f for step in steps])),
        Column("% of folds", np.array([100 * shares.get(s.column, 0) for s in steps]), "percent"),
    )
    note = "The last column says how often the folds of the validation chose the same column."
    return ResultTable(
        "Stepwise selection", (names("step", range(1, len(steps) + 1)),), columns, note
    )
