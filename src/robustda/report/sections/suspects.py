"""The rows to check."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.study import Study
from robustda.analysis.tables.case_tables import FROM_OWN
from robustda.report.figures import outliers
from robustda.report.markup import LISTED_ROWS
from robustda.report.material import Material
from robustda.report.parts import Finding, Listing, Part, Plate, Section
from robustda.text.tables import Column, ResultTable, names
from robustda.text.words import counted, joined, percent

KINDS = {
    "bad_cell": "with a cell that does not fit the rest of the row",
    "wrong_label": "that {fit} another class better",
    "outlier": "that {fit} no class",
    "no_data": "with no measurement",
}
METHODS = (
    "Doubtful observations were shown in a class map (Raymaekers, Rousseeuw and Hubert, 2022)."
)
REFERENCE = (
    "Raymaekers, J., Rousseeuw, P. J. and Hubert, M. (2022). Class maps for visualizing "
    "classification results. Technometrics 64, 151-165."
)


def section(material: Material) -> Section:
    study = material.study
    parts: list[Part] = [_listing(study)] if study.diagnosis.verdict.any() else []
    parts += _plates(material)
    return Section("suspects", "Rows to check", parts, [_finding(study)], [METHODS], [REFERENCE])


def _finding(study: Study) -> Finding:
    diagnosis, among = study.diagnosis, " of the sample" if study.source.sampled else ""
    tally = np.bincount(diagnosis.verdict, minlength=len(VERDICTS)).tolist()
    total, masked = sum(tally[1:]), ""
    if not study.model.settings.declared.robust:
        masked = " A classical fit can hide outliers: method auto would show them."
    if not total:
        return Finding(f"No row{among} needs checking.", f"Each fits its own class.{masked}")
    kinds = (
        f"{count:,} {KINDS[verdict].format(fit='fits' if count == 1 else 'fit')}"
        for verdict, count in zip(VERDICTS[1:], tally[1:], strict=True)
        if count
    )
    worst = int(diagnosis.worst(1)[0])
    sentence = diagnosis.sentence(worst)
    stop = "" if sentence.endswith((".", "?")) else "."
    return Finding(
        f"{counted(total, 'row')}{among} should be checked.",
        f"That is {percent(total / sum(tally))} of the rows: {joined(kinds)}. The worst is "
        f"{study.where(worst)}: {sentence}{stop}{masked}",
    )


def _listing(study: Study) -> Listing:
    diagnosis, source = study.diagnosis, study.source
    rows, total = diagnosis.worst(LISTED_ROWS).tolist(), np.count_nonzero(diagnosis.verdict)
    columns = [
        names("class", study.model.classes[study.data.block.labels[rows]].tolist()),
        names("verdict", (VERDICTS[k].replace("_", " ") for k in diagnosis.verdict[rows])),
        Column(FROM_OWN, np.sqrt(diagnosis.severity[rows])),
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
            f"The robust distances are those of method {robust.settings.method}. Rows above the "
            "dashed line and left of the other are outliers that the classical fit "
            "hides. The lines are the 97.5% points for normal data."
        )
        draw = partial(outliers.distances, scene=scene, robust=robust, classical=classical)
        plates.append(Plate("Robust against classical distances", caption, draw))
    return plates
