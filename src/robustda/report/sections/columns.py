"""Which columns matter."""

from __future__ import annotations

from functools import partial

from robustda.report.figures import performance
from robustda.report.material import Material
from robustda.report.parts import Plate, Section
from robustda.report.sections import answers


def section(material: Material) -> Section:
    study = material.study
    caption = (
        "A column that is strong alone but adds little repeats what the others say. One that is "
        "weak alone but adds much corrects the others."
    )
    bars = partial(performance.contributions, model=study.model)
    parts = [Plate("Contribution of each column", caption, bars)]
    return Section("columns", "Which columns matter", parts, [answers.columns(study)])
