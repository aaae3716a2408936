"""What the rule makes of each row, and why."""

from __future__ import annotations

import numpy as np

from robustda.analysis.explanation.reasons import affordable_rows, reasons
from robustda.analysis.tables.summary import STUDY_CASES
from robustda.report.material import Material
from robustda.report.parts import Listing, Section
from robustda.text.tables import Column, ResultTable, names
from robustda.text.words import counted

DECISIONS = "What decided each row"


def section(material: Material) -> Section:
    return Section("cases", "Each row", [material.casewise, _decisions(material)])


def _decisions(material: Material) -> Listing:
    study, block = material.study, material.study.data.block
    rows = np.sort(material.telling_rows[: affordable_rows(study.model, STUDY_CASES)])
    found = study.reasons
    if not len(rows) == len(found.credits) == len(block):
        found = reasons(study.model, block.values[rows])
    classes = study.model.classes.astype(object)
    columns = (
        names("class", classes[block.labels[rows]]),
        names("predicted", classes[found.predicted]),
        names("against", classes[found.against]),
        Column("log odds", found.log_odds, "percent"),
        names("decided by", map(found.decided_by, range(len(rows)))),
    )
    note = "The columns that added most to the log odds of the predicted class, and how much."
    if len(rows) < len(block):
        note += (
            f" Of {counted(len(block), 'row')}, {len(rows):,} are listed, taking suspects and "
            "misclassified rows first. In Python, explain(X) does them all."
        )
    table = ResultTable(DECISIONS, material.row_names(rows), columns, note)
    return Listing(table, rows.tolist())
