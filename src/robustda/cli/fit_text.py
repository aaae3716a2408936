"""What `robustda fit` prints. Long lists are cut short: the report and the JSON have them whole."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.form import form_sentences, subgroups
from robustda.analysis.study import Study
from robustda.analysis.unknowns import Classified
from robustda.core.arrays import Floats
from robustda.model.model import Model
from robustda.text.terminal import aligned, clip, line_width, width, wrapped
from robustda.text.words import counted, figure, listed

MOST_CLASSES = 30
MOST_LINES = 12
MOST_MISTAKES = 6
# Classes that are set side by side, if the terminal is wide enough.
MOST_ACROSS = 12


def fit_text(study: Study, written: Mapping[str, str]) -> str:
    parts = (
        _heading(study),
        _classes(study),
        study.selection and study.selection.text(MOST_LINES),
        _form(study),
        _rule(study),
        _column_labels(study),
        _confusion(study),
        study.validation.text(study.least_separations),
        study.test and study.test.text(),
        _suspects(study, "suspects" in written),
        study.unknowns and _unknowns(study.unknowns, "predictions" in written),
        written and wrapped(f"Wrote {', '.join(written.values())}."),
    )
    return "\n\n".join(part for part in parts if isinstance(part, str))


def _heading(study: Study) -> str:
    source, whole = study.source, study.whole
    heading = wrapped(
        f"{source.name}: {counted(whole.rows.n_rows, 'row')}, "
        f"{counted(len(whole.schema.features), 'column')}, "
        f"{counted(len(whole.classes), 'class')} of {clip(source.target)}"
    )
    if not source.sampled:
        return heading
    sample = f"The rule is fitted on all rows. A sample of {study.data.rows.n_rows:,} gives the "
    chosen = "choice of columns, " if study.selection else ""
    return f"{heading}\n{wrapped(f'{sample}{chosen}hit ratios, rows set aside and rows to check.')}"


def _classes(study: Study) -> str:
    score, sizes = study.validation.lead, study.whole.rows.sizes
    aside = np.bincount(study.data.block.labels[study.rows_set_aside], minlength=len(sizes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    rows = [["class", "rows", "prior", "set aside", "sensitivity", "specificity"]]
    for k in shown:
        prior = study.model.priors[k]
        counts = f"{sizes[k]:,}", "<0.001" if 0 < prior < 5e-4 else f"{prior:.3f}", f"{aside[k]:,}"
        rates = figure(score.sensitivity[k]), figure(score.specificity[k])
        rows.append([clip(study.whole.classes[k]), *counts, *rates])
    lines = [aligned(rows)]
    if len(shown) < len(sizes):
        lines.append(f"  and {len(sizes) - len(shown):,} more")
    if study.set_aside:
        numbers = listed(study.source.rows[study.rows_set_aside], MOST_LINES + 1)
        lines.append(wrapped(f"Set aside: row{'s' * (study.set_aside > 1)} {numbers}.", "  "))
    return "\n".join(lines)


def _form(study: Study) -> str | None:
    model, found = study.model, subgroups(study.model)
    if not (sentences := form_sentences(model)):
        return None
    lines = [wrapped(" ".join(sentences))]
    for part in found[:MOST_LINES]:
        name = f"{clip(model.classes[part.label])} {part.number} ({counted(part.rows, 'row')})"
        lines.append(wrapped(f"{name}: {part.text(model)}", "  ", "    "))
    if len(found) > MOST_LINES:
        lines.append(f"  and {len(found) - MOST_LINES:,} more subgroups")
    return "\n".join(lines)


def _settings(model: Model) -> str:
    settings, priors = model.settings, model.settings.recipe.priors
    parts = [f"{model.form}, method {settings.method}"]
    if settings.shrinkage:
        parts.append(f"shrinkage {settings.shrinkage:.2g}")
    if model.form == "quadratic":
        parts.append(f"pooling {settings.pooling:.2g}")
    if priors is None:
        parts.append("priors from the classes' shares")
    else:
        parts.append("equal priors" if isinstance(priors, str) else "priors as given")
    return ", ".join(parts) + ("" if model.costs is None else ", costs as given")


def _rule(study: Study) -> str:
    model, names = study.model, study.model.column_names
    ranked = np.argsort(-model.pulls, kind="stable")
    heading, rule = wrapped(f"Rule: {_settings(model)}"), model.functions
    if rule is not None and len(model.classes) <= MOST_ACROSS:
        titles, functions = model.classes.tolist(), np.c_[rule.coefficients, rule.intercepts]
        reading = "The class with the largest sum is the most probable."
        if len(titles) == 2:
            reading = f"The sum is the log odds of {clip(titles[1])} against {clip(titles[0])}."
            titles, functions = ["coefficient"], np.diff(functions, axis=0)
        shown = np.sort(ranked[:MOST_LINES])
        cells = zip(*map(_by_point, functions[:, [*shown, -1]]), strict=True)
        terms = [*(clip(names[j]) for j in shown), "constant"]
        rows = [[term, *row] for term, row in zip(terms, cells, strict=True)]
        if len(shown) < len(names):
            rows.insert(-1, [f"({len(names) - len(shown):,} of less weight)", *[""] * len(titles)])
        table = aligned([["column", *(clip(title, 16) for title in titles)], *rows])
        if _fits(table):
            return "\n".join([heading, table, wrapped(reading, "  ")])
    order = f"Columns, by their weight: {listed(names[j] for j in ranked)}."
    return f"{heading}\n{wrapped(order, '  ')}"


def _column_labels(study: Study) -> str | None:
    """What the file says that the weightiest columns mean."""
    schema, labels = study.model.schema, study.source.column_labels
    pulls = study.model.pulls
    if not labels or len(pulls) != len(schema.owners):
        return None
    owners = dict.fromkeys(schema.owners[np.argsort(-pulls, kind="stable")[:MOST_LINES]])
    names = [name for j in sorted(owners) if (name := schema.names[j]) in labels]
    rows = [[clip(name), clip(labels[name], line_width() // 2)] for name in names]
    return f"Variable labels\n{aligned(rows, left=2)}" if rows else None


def _by_point(values: Floats) -> list[str]:
    """Five digits each, padded so that the decimal points line up."""
    texts = [f"{value + 0.0:.5g}" for value in values]
    tails = [len(text.lstrip("-0123456789")) for text in texts]
    return [text + " " * (max(tails) - tail) for text, tail in zip(texts, tails, strict=True)]


def _fits(table: str) -> bool:
    return max(map(width, table.split("\n"))) <= line_width()


def _confusion(study: Study) -> str:
    counts, classes = study.validation.lead.confusion, study.whole.classes.tolist()
    if len(classes) <= MOST_ACROSS:
        rows = [[clip(c), *(f"{n:,}" for n in row)] for c, row in zip(classes, counts, strict=True)]
        table = aligned([["true \\ predicted", *(clip(label, 16) for label in classes)], *rows])
        if _fits(table):
            return f"Confusion matrix of the held-out rows\n{table}"
    mistakes = counts - np.diag(counts.diagonal())
    if not mistakes.any():
        return "Confusion matrix: no held-out row was misclassified."
    worst = np.argsort(-mistakes, axis=None, kind="stable")[:MOST_MISTAKES]
    rows = [
        [clip(classes[i]), clip(classes[j]), f"{mistakes[i, j]:,}"]
        for i, j in zip(*np.unravel_index(worst, counts.shape), strict=True)
        if mistakes[i, j]
    ]
    table = aligned([["true", "predicted", "rows"], *rows], left=2)
    total = counted(mistakes.sum(), "mistake")
    return f"Confusion: the commonest of {total} on held-out rows\n{table}"


def _suspects(study: Study, written: bool) -> str:
    found = study.diagnosis
    tally = np.bincount(found.verdict, minlength=len(VERDICTS))[1:]
    if not tally.any():
        return "Rows to check: none."
    kinds = [
        counted(n, kind.replace("_", " ")) for kind, n in zip(VERDICTS[1:], tally, strict=True) if n
    ]
    lines = [f"Rows to check: {tally.sum():,} ({', '.join(kinds)})"]
    for i in found.worst(MOST_LINES):
        lines.append(wrapped(f"{study.where(i)}: {found.sentence(i)}", "  ", "    "))
    if tally.sum() > MOST_LINES:
        hint = "" if written else " --suspects FILE writes them all."
        lines.append(f"  and {tally.sum() - MOST_LINES:,} more.{hint}")
    return "\n".join(lines)


def _unknowns(unknowns: Classified, written: bool) -> str:
    rest = "the predictions have them all" if written else "--predictions FILE writes them all"
    table = unknowns.table()
    return str(table.head(MOST_LINES, len(table.columns), rest))
