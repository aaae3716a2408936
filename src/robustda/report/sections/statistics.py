"""The tables that SPSS and SAS print."""

from __future__ import annotations

from functools import partial

from robustda.report.figures import performance
from robustda.report.material import Material
from robustda.report.parts import Note, Part, Plate, Section
from robustda.report.sections import hits

ELSEWHERE = ("casewise", *hits.TABLES)
BOX = "Equality of covariances was assessed by Box's M (Box, 1949)."


def section(material: Material) -> Section:
    summary = material.summary
    tables = [table for key, table in summary.tables.items() if not key.startswith(ELSEWHERE)]
    caption = (
        "In a linear rule, a column that is strong alone but adds little repeats what the others "
        "say. One that is weak alone but adds much corrects the others."
    )
    bars = partial(performance.contributions, model=material.study.model)
    parts: list[Part] = [summary.notes[1], *map(Note, summary.notes[2:]), *tables]
    parts.append(Plate("Contribution of each column", caption, bars))
    methods = [BOX] if "box_m" in summary.tables else []
    return Section("tables", "Statistical tables", parts, methods=methods)
