"""Which columns matter, and how each moves the probabilities."""

from __future__ import annotations

from functools import partial

from robustda.analysis.explanation import curves
from robustda.analysis.explanation.reasons import evenly_drawn
from robustda.analysis.study import Study
from robustda.report.figures import explaining
from robustda.report.material import Material
from robustda.report.parts import HALF, Finding, Note, Part, Plate, Section
from robustda.text.words import counted, joined

NAMED, DRAWN = 3, 5
# A column with less than this part of an equal share of the evidence is called idle.
IDLE = 0.1
METHODS = (
    "Each observation's log odds were shared out among the variables by Shapley values, taken from "
    "the centres of its two likeliest classes (after Štrumbelj and Kononenko, 2014), and the "
    "variables' effects were drawn as partial dependence curves (Friedman, 2001)."
)
REFERENCES = (
    "Friedman, J. H. (2001). Greedy function approximation: a gradient boosting machine. Annals of "
    "Statistics 29, 1189-1232.",
    "Štrumbelj, E. and Kononenko, I. (2014). Explaining prediction models and individual "
    "predictions with feature contributions. Knowledge and Information Systems 41, 647-665.",
)


def section(material: Material) -> Section:
    study, found = material.study, material.study.reasons
    caption = (
        "Each row's log odds, of its predicted class against the next likeliest, are shared out "
        f"among the columns. These are the mean shares over {counted(len(found.credits), 'row')}."
    )
    draw = partial(explaining.importance, found=found)
    parts: list[Part] = [Plate("Share of the evidence", caption, draw, (HALF[0], 2.9))]
    values = study.data.block.values[evenly_drawn(study.data.block.labels, curves.ROWS)]
    for j in found.ranking[:DRAWN].tolist():
        name = study.model.schema.names[j]
        draw = partial(explaining.effect, model=study.model, values=values, feature=j)
        caption = (
            "The mean probabilities if every row had that value, and its other cells as they are."
        )
        parts.append(Plate(f"The effect of {name}", caption, draw, (HALF[0], 2.9)))
    note = (
        "Ticks under a curve mark the column's deciles. Where columns are closely tied, a curve "
        "passes through combinations that no row has. It describes the rule, not a cause."
    )
    parts.append(Note(note))
    if study.ranking is None or study.selection is not None:
        findings, title = [_finding(study)], "Which columns matter"
    else:
        findings, title = [], "What the rule leans on"
        parts.insert(0, "Among so many columns, the leaders may owe their places to chance.")
    return Section("columns", title, parts, findings, [METHODS], REFERENCES)


def _finding(study: Study) -> Finding:
    found, columns = study.reasons, study.model.schema.names
    count = min(NAMED, max(len(columns) // 2, 1))
    evidence = [f"The evidence for a row comes on average from {found.leading(count + 1)}."]
    idle = [columns[j] for j in found.ranking[::-1] if found.shares[j] * len(columns) < IDLE]
    if 0 < len(idle) < len(columns):
        evidence.append(f"The rule makes almost no use of {joined(idle, 5)}.")
    if study.selection is not None:
        kept, candidates = len(study.selection.columns), study.selection.candidates
        evidence.append(f"Stepwise selection kept {kept:,} of {counted(candidates, 'column')}.")
    if study.validation.lead.hit_ratio.low <= study.validation.chance:
        evidence.append("With a rule this weak, the order may be chance.")
    subject = "column that matters most is" if count == 1 else "columns that matter most are"
    chosen = joined(columns[j] for j in found.ranking[:count])
    return Finding(f"The {subject} {chosen}.", " ".join(evidence))
