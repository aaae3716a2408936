"""How often the rule is right on rows that it did not see."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.validation.hit_ratios import Validation
from robustda.report.figures import performance
from robustda.report.material import Material
from robustda.report.parts import HALF, WHOLE, Plate, Section
from robustda.report.sections import answers

#: The tables of the summary that stand here, by how their names start.
TABLES = ("hit_ratios", "held_out_", "test_")


def section(material: Material) -> Section:
    study = material.study
    tables = [table for key, table in material.summary.tables.items() if key.startswith(TABLES)]
    findings = [found for found in (answers.robustness(study), answers.other_form(study)) if found]
    parts = [tables[0], *_plates(study.validation), *tables[1:]]
    return Section("hits", "How often the rule is right", parts, findings)


def _plates(validation: Validation) -> list[Plate]:
    classes, held_out = validation.classes.tolist(), f"Held-out rows, by {validation.description}."
    matrix = partial(performance.confusion, classes=classes, counts=validation.lead.confusion)
    size = HALF if len(classes) <= 10 else (WHOLE[0], 6.6)
    caption = f"{held_out} Shading is by share of the true class."
    plates = [Plate("Confusion matrix", caption, matrix, size)]
    if len(classes) == 2:
        # The difference of logarithms keeps the order of rows whose probability rounds to 1.
        odds = {
            name: np.diff(np.log(score.probabilities.clip(1e-300)))[:, 0]
            for name, score in validation.scores.items()
            if name in (validation.lead.name, "classical")
        }
        positive = validation.labels == 1
        curve = partial(performance.roc, name=classes[1], positive=positive, scores=odds)
        plates.append(Plate("ROC curve", held_out, curve))
    return plates
