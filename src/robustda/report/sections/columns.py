"""Which columns matter, and how each moves the probabilities."""

from __future__ import annotations

from functools import partial

from robustda.analysis.explanation import curves
from robustda.analysis.explanation.importance import Importance
from robustda.analysis.explanation.reasons import evenly_drawn
from robustda.analysis.study import Study
from robustda.report.figures import explaining
from robustda.report.material import Material
from robustda.report.parts import HALF, Note, Part, Plate, Section
from robustda.text.tables import Finding
from robustda.text.words import counted, joined

NAMED, DRAWN = 3, 5
IMPORTANCE = (
    "The variables were ranked by the rise in the log loss of held-out observations when each was "
    "left out of their scores."
)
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
    study, found = material.study, material.study.importance
    if found is None:
        shares = study.reasons
        caption = (
            "Each row's log odds, of its predicted class against the next likeliest, are shared "
            "out among the columns. These are the mean shares over "
            f"{counted(len(shares.credits), 'row')}."
        )
        title, draw = "Share of the evidence", partial(explaining.importance, found=shares)
        order = shares.ranking
    else:
        caption = (
            f"Over {counted(found.rows, 'held-out row')}, with two standard errors each way. Of "
            "two columns that say the same, each may make up for the other."
        )
        title, draw = "What each column is worth", partial(explaining.losses, found=found)
        order = found.ranking
    parts: list[Part] = [Plate(title, caption, draw, (HALF[0], 2.9))]
    values = study.data.block.values[evenly_drawn(study.data.block.labels, curves.ROWS)]
    for j in order[:DRAWN].tolist():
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
    if found is not None and (study.profile is None or study.selection is not None):
        findings, title = [_finding(study, found)], "Which columns matter"
    else:
        findings, title = [], "What the rule leans on"
        parts.insert(0, "Among so many columns, the leaders may owe their places to chance.")
    methods = [METHODS] if found is None else [IMPORTANCE, METHODS]
    return Section("columns", title, parts, findings, methods, REFERENCES)


def _finding(study: Study, found: Importance) -> Finding:
    leading = found.clear[: min(NAMED, max(len(found.names) // 2, 1))]
    evidence = [found.sentence(len(leading) + 1)]
    if study.selection is not None:
        kept, candidates = len(study.selection.columns), study.selection.candidates
        evidence.append(f"Stepwise selection kept {kept:,} of {counted(candidates, 'column')}.")
    if not leading:
        return Finding(evidence[0], " ".join(evidence[1:]))
    subject = "column that matters most is" if len(leading) == 1 else "columns that matter most are"
    return Finding(f"The {subject} {joined(found.names[j] for j in leading)}.", " ".join(evidence))
