"""The tables that SPSS and SAS print."""

from __future__ import annotations

from robustda.report.material import Material
from robustda.report.parts import Note, Section
from robustda.report.sections import hits

ELSEWHERE = ("casewise", *hits.TABLES)


def section(material: Material) -> Section:
    summary = material.summary
    tables = [table for key, table in summary.tables.items() if not key.startswith(ELSEWHERE)]
    return Section("tables", "Statistical tables", [*map(Note, summary.notes[1:]), *tables])
