"""The rows that came without a label."""

from __future__ import annotations

from collections import Counter

from robustda.report.material import Material
from robustda.report.parts import Listing, Section
from robustda.text.tables import Finding
from robustda.text.terminal import clip
from robustda.text.words import counted, joined

METHODS = (
    "Rows without a label were classified by the rule from the others. Their prediction sets are "
    "class-conditional, with limits from held-out training rows (after Vovk, 2012)."
)
REFERENCE = (
    "Vovk, V. (2012). Conditional validity of inductive conformal predictors. Proceedings of "
    "Machine Learning Research 25, 475-490."
)


def section(material: Material) -> Section | None:
    unknowns = material.study.unknowns
    if unknowns is None:
        return None
    called = Counter(unknowns.columns["predicted"]).most_common()
    evidence = f"The rule assigns {joined(f'{n:,} to {clip(label)}' for label, n in called)}."
    answer = f"{counted(unknowns.count, 'row')} came without a label."
    table = unknowns.table()
    return Section(
        "unknowns",
        table.title,
        [Listing(table, range(-1, -1 - len(table), -1))],
        [Finding(answer, f"{evidence} {unknowns.sentence}")],
        [METHODS],
        [REFERENCE],
        folded=False,
    )
