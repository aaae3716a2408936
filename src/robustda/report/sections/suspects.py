"""The rows to check."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.study import Study
from robustda.report.figures import outliers
from robustda.report.markup import LISTED_ROWS
from robustda.report.material import Material
from robustda.report.parts import Listing, Part, Plate, Section
from robustda.report.sections import answers
from robustda.text.tables import Column, ResultTable, names


def section(material: Material) -> Section:
    study = material.study
    parts: list[Part] = [_listing(study)] if study.diagnosis.verdict.any() else []
    parts += _plates(material)
    return Section("suspects", "Rows to check", parts, [answers.suspects(study)])


def _listing(study: Study) -> Listing:
    diagnosis, source = study.diagnosis, study.source
    rows, total = diagnosis.worst(LISTED_ROWS).tolist(), np.count_nonzero(diagnosis.verdict)
    columns = [
        names("class", study.model.classes[study.data.block.labels[rows]].tolist()),
        names("verdict", (VERDICTS[k].replace("_", " ") for k in diagnosis.verdict[rows])),
        Column("distance from own class", np.sqrt(diagnosis.severity[rows]), "percent"),
        names("finding", map(diagnosis.sentence, rows)),
    ]
    if source.line_word != "row":
        columns.insert(0, Column(source.line_word, source.lines[rows], "text"))
    stub = names("row", (study.where(i).removeprefix("row ") for i in rows))
    note = (
        "Worst first, by Mahalanobis distance from the labelled class. Rows count the data from 1, "
        "without the header."
    )
    if total > len(rows):
        note += f" These are the worst {len(rows):,} of {total:,}; --suspects writes them all."
    return Listing(ResultTable("Rows to check", (stub,), tuple(columns), note), rows)


def _plates(material: Material) -> list[Plate]:
    scene, (robust, classical) = material.scene, material.rivals
    caption = (
        "Rows in the shaded half look more like another class. Those right of the dashed line are "
        "further from their own class than 99% of sound rows."
    )
    plates = [Plate("Class map", caption, partial(outliers.class_map, scene=scene))]
    if classical is not None:
        caption = (
            "Rows above the dashed line and left of the other are outliers that the classical fit "
            "hides. The lines are the 97.5% points for normal data."
        )
        draw = partial(outliers.distances, scene=scene, robust=robust, classical=classical)
        plates.append(Plate("Robust against classical distances", caption, draw))
    return plates
