"""The rows to check."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.diagnosis.findings import CAUTION, shared_findings
from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.study import Study
from robustda.analysis.tables.case_tables import FROM_OWN
from robustda.report.figures import outliers
from robustda.report.markup import LISTED_ROWS
from robustda.report.material import Material
from robustda.report.parts import Listing, Part, Plate, Section
from robustda.text.tables import Column, Finding, ResultTable, names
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
    parts: list[Part] = [study.clean_up] if study.clean_up else []
    parts += [finding.text for finding in shared_findings(study)]
    if study.diagnosis.verdict.any():
        parts += [CAUTION, _listing(study)]
    parts += _plates(material)
    return Section("suspects", "Rows to check", parts, [_finding(study)], [METHODS], [REFERENCE])


def _finding(study: Study) -> Finding:
    diagnosis, among = study.diagnosis, " of the sample" if study.source.sampled else ""
    tally = np.bincount(diagnosis.verdict, minlength=len(VERDICTS)).tolist()
    total, more = sum(tally[1:]), ""
    if not study.model.settings.declared.robust:
        more = " A classical fit can hide outliers: method auto would show them."
    if apart := sum(1 for finding in shared_findings(study) if finding.kind == "subgroup"):
        more = f" See also {counted(apart, 'subgroup')} lying apart.{more}"
    if not total:
        return Finding(f"No row{among} needs checking.", f"Each fits its own class.{more}")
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
        f"{study.where(worst)}: {sentence}{stop}{more}",
    )


def _listing(study: Study) -> Listing:
    diagnosis, source = study.diagnosis, study.source
    rows, total = diagnosis.worst(LISTED_ROWS).tolist(), np.count_nonzero(diagnosis.verdict)
    columns = [
        names("class", study.model.classes[study.data.block.labels[rows]].tolist()),
        names("verdict", (VERDICTS[k].replace("_", " ") for k in diagnosis.verdict[rows])),
        Column(FROM_OWN, diagnosis.from_own[rows]),
        Column("label probability", diagnosis.label_probability[rows], "share"),
        names("finding", map(diagnosis.sentence, rows)),
    ]
    if source.line_word != "row":
        columns.insert(0, Column(source.line_word, source.lines[rows], "text"))
    stub = names("row", (study.where(i).removeprefix("row ") for i in rows))
    note = (
        "Surest first: evident slips, wrong labels, other bad cells, outliers. The label "
        "probability is the chance that the label is right. Rows count the data from 1, without "
        "the header."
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
