"""What the rule makes of each row."""

from __future__ import annotations

from robustda.report.material import Material
from robustda.report.parts import Listing, Section


def section(material: Material) -> Section:
    table = material.summary.tables["casewise"]
    rows = material.study.source.rows.searchsorted(table.stub[0].values)
    return Section("cases", "Each row", [Listing(table, rows.tolist())])
