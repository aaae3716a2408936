"""The rule: its form and transforms, and its equation, its score card or its subgroups."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.explanation.equation import Equation
from robustda.analysis.explanation.scorecard import Scorecard
from robustda.analysis.form import form_sentences, preprocessing, subgroups, transformed
from robustda.analysis.robustness import clear
from robustda.analysis.study import Study
from robustda.analysis.weighting import prior_source
from robustda.model.model import Model
from robustda.report.figures import explaining
from robustda.report.material import Material
from robustda.report.parts import HALF, Note, Part, Plate, Section, Sums
from robustda.text.tables import Column, Finding, ResultTable, names
from robustda.text.words import counted, joined

# A rule of more numbers than the first is a table only, and past the second it is folded away.
MOST_IN_EQUATION, MOST_IN_SIGHT = 400, 120
# The subgroups' centres are listed in up to this many columns.
MOST_CENTRE_COLUMNS = 40
MOST_CURVES = 60


def section(material: Material) -> Section:
    study, model, written = material.study, material.study.model, material.study.equation
    parts: list[Part] = []
    if written is not None and written.numbers.size <= MOST_IN_EQUATION:
        parts += [Sums(written.lines()), written.reading()]
    elif written is not None:
        parts.append(f"The rule is a sum of too many terms to write on a line. {written.reading()}")
    elif study.scorecard is not None:
        parts += _card(study.scorecard)
    else:
        parts.append(
            f"The {model.form} form has no short equation. The next sections show what it does "
            "with each column, and the workbook applies it to new rows."
        )
    sentences = [*form_sentences(model), f"The priors are {prior_source(model)}."]
    parts.insert(0 if written is None else len(parts), " ".join(sentences))
    parts += _subgroups(model) if written is None else []
    if written is not None and written.numbers.size > MOST_IN_EQUATION:
        parts.append(coefficients(written))
    long = len(subgroups(model)) > 12 if written is None else written.numbers.size > MOST_IN_SIGHT
    return Section("rule", "The rule", parts, _findings(study), folded=long)


def _card(card: Scorecard) -> list[Part]:
    """The curves, from the widest range of points to the narrowest, and then the table."""
    entries = [entry for entry in card.entries if entry.values]
    entries.sort(key=lambda entry: -np.ptp(entry.points, axis=1).max())
    parts: list[Part] = [card.reading()]
    for entry in entries[:MOST_CURVES]:
        draw = partial(explaining.points, card=card, entry=entry)
        parts.append(Plate(f"The points of {entry.name}", "", draw, (HALF[0], 2.4)))
    note = (
        "Bands and bars reach two standard errors each way. A column's points average 0 over the "
        "training rows. They are shrunk towards 0, and are its effect with the others held fixed."
    )
    if len(entries) > MOST_CURVES:
        note += f" These are the {MOST_CURVES} largest of {len(entries):,} curves."
    return [*parts, Note(note), card.table()]


def coefficients(written: Equation) -> ResultTable:
    """The equation as a table."""
    model = written.model
    titles = ["log odds"] if len(model.classes) == 2 else map(str, model.classes.tolist())
    columns = tuple(
        Column(title, np.roll(numbers, 1), digits=written.digits)
        for title, numbers in zip(titles, written.numbers, strict=True)
    )
    stub = names("term", ["(constant)", *model.column_names])
    return ResultTable("Coefficients of the rule", (stub,), columns)


def _subgroups(model: Model) -> list[Part]:
    found, classes = subgroups(model), model.classes.tolist()
    if not found:
        return []
    stub = (
        names("class", (classes[s.label] for s in found)),
        names("subgroup", (s.number for s in found)),
    )
    columns = (
        Column("rows", np.round([s.rows for s in found]), "count"),
        Column("% of class", np.array([100 * s.share for s in found]), "percent"),
        names("set apart from the rest of its class by", (s.text(model) for s in found)),
    )
    note = (
        "A subgroup may be a real kind, a batch, or just a way to follow a skewed class. A level "
        "of a category is given as the share of the rows that have it."
    )
    telling = sorted({j for s in found for j in s.apart})[:MOST_CENTRE_COLUMNS]
    centres = tuple(
        Column(model.schema.encoded_names[j], np.array([s.centre[j] for s in found]))
        for j in telling
    )
    tables: list[Part] = [ResultTable("Subgroups", stub, columns, note)]
    if centres:
        note = "In the units of the data, for the columns that set some subgroup apart."
        tables.append(ResultTable("Centres of the subgroups", stub, centres, note))
    return tables


def _findings(study: Study) -> list[Finding]:
    validation, other, model = study.validation, study.other_form, study.model
    if other is None:
        return []
    gap = validation.gap(other, study.method)
    if study.richer:
        changed = transformed(model)
        uses = ", then ".join(preprocessing(model)) or joined(changed, 5)
        evidence = [f"It uses {uses}."] if uses else []
        if divided := {s.label for s in subgroups(model)}:
            evidence.append(
                "It finds subgroups in class "
                f"{joined(map(str, model.classes[sorted(divided)]), 5)}."
            )
        evidence.append(
            f"With the whole choice made afresh in each fold, and set against a linear rule in the "
            f"columns as they are, it gets {validation.versus(study.method, other)}."
        )
        how = f", with {counted(len(changed), 'column')} transformed" if changed else ""
        return [Finding(f"The rule's form is {model.form}{how}.", " ".join(evidence))]
    quadratic, chosen = model.moments.quadratic, model.settings.recipe.flexible is not None
    verdict = {1: "do better", -1: "do worse", 0: "not do clearly better"}[clear(gap)]
    shape = "one covariance for all classes" if quadratic else "a covariance for each class"
    evidence = [f"With {shape}, it gets {validation.versus(other, study.method)}."]
    if clear(gap) > 0:
        remedy = "without --quadratic" if quadratic else "with --quadratic"
        evidence.append(f"Fit again {'with --form quadratic' if chosen else remedy}.")
    answer = f"A {'linear' if quadratic else 'quadratic'} rule would {verdict}."
    if chosen:
        answer = f"The rule is linear, in the columns as they are. {answer}"
    return [Finding(answer, " ".join(evidence))]
