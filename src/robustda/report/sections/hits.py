"""How often the rule is right on rows that it did not see."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.study import Study
from robustda.analysis.tables.case_tables import confused_pairs
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.weighting import weights_sentence
from robustda.report.figures import performance
from robustda.report.material import Material
from robustda.report.methods_text import FLEXIBLE_GIST
from robustda.report.parts import HALF, WHOLE, Part, Plate, Section
from robustda.text.tables import Column, Finding, ResultTable, names

#: The tables of the summary that stand here, by how their names start.
TABLES = ("hit_ratios", "held_out_", "test_")
# With more classes than this, the confusion matrix is hard to read, and the worst pairs are listed.
FEW_CLASSES, LISTED_PAIRS = 4, 10


def section(material: Material) -> Section:
    study = material.study
    tables = [table for key, table in material.summary.tables.items() if key.startswith(TABLES)]
    parts: list[Part] = [
        tables[0].noted(*_glossary(study).values()),
        confusion_plate(study.validation),
        *tables[1:],
    ]
    if len(study.model.classes) > FEW_CLASSES:
        parts[1:1] = _confused(study.validation)
    answer, evidence = study.robustness
    glossary = _glossary(study)
    if study.model.settings.declared.robust:
        evidence += f" {weights_sentence(study)}"
    evidence += f" {glossary.get(study.contender, '')}"
    return Section(
        "hits", "How often the rule is right", parts, [Finding(answer, evidence.strip())]
    )


def _glossary(study: Study) -> dict[str, str]:
    """What each method of the table is."""
    gists = {
        name: FLEXIBLE_GIST if model.settings.recipe.flexible else model.settings.declared.gist
        for name, model in study.models.items()
    }
    if (other := study.other_form) is not None:
        form = "linear" if study.richer or study.model.functions is None else "quadratic"
        gists[other] = f"the {form} rule from {study.model.settings.declared.gist}"
    return {name: f"Method {name} is {gist}." for name, gist in gists.items()}


def _confused(validation: Validation) -> list[ResultTable]:
    counts, classes = validation.lead.confusion, validation.classes.tolist()
    pairs = confused_pairs(counts)[:LISTED_PAIRS]
    if not pairs:
        return []
    first, second, times = np.array(pairs).T
    columns = (
        Column("taken for the other", counts[first, second], "count"),
        Column("the other taken for it", counts[second, first], "count"),
        Column("% of all mistakes", 100 * times / (counts.sum() - counts.trace()), "percent"),
    )
    stub = (
        names("class", (classes[k] for k in first)),
        names("other class", (classes[k] for k in second)),
    )
    return [ResultTable("The pairs of classes most often confused", stub, columns)]


def confusion_plate(validation: Validation) -> Plate:
    classes = validation.classes.tolist()
    matrix = partial(performance.confusion, classes=classes, counts=validation.lead.confusion)
    size = HALF if len(classes) <= 10 else (WHOLE[0], 6.6)
    caption = f"By {validation.description}. Shading is by share of the true class."
    return Plate("Confusion matrix", caption, matrix, size)
