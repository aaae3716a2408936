"""What `robustda fit` prints. Long lists are cut short: the report and the JSON have them whole."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping

import numpy as np

from robustda.analysis.diagnosis.findings import CAUTION, shared_findings, single_rows
from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.explanation import curves
from robustda.analysis.explanation.reasons import evenly_drawn
from robustda.analysis.form import blanks_sentences, form_sentences, subgroups
from robustda.analysis.markers.sizes import disagreement
from robustda.analysis.measures.findings import leading
from robustda.analysis.measures.tables import strata_text
from robustda.analysis.study import Study
from robustda.analysis.unknowns import Classified
from robustda.analysis.weighting import heavy_losses, prior_source
from robustda.model.model import Model
from robustda.text.names import told_apart
from robustda.text.terminal import aligned, clip, line_width, width, wrapped
from robustda.text.words import counted, figure, listed

MOST_CLASSES = 30
MOST_LINES = 12
MOST_MISTAKES = 6
# Classes that are set side by side, if the terminal is wide enough.
MOST_ACROSS = 12
# The coefficients of an equation that is printed; and the columns described in its place.
MOST_TERMS, DESCRIBED = 80, 3
MOST_CARD_LINES = 300


def fit_text(study: Study, written: Mapping[str, str]) -> str:
    parts = (
        _heading(study),
        *(wrapped(" ".join(finding)) for finding in study.warnings),
        wrapped(heavy_losses(study)) or None,
        wrapped(" ".join(blanks_sentences(study.model))) or None,
        _classes(study),
        study.selection and study.selection.text(MOST_LINES),
        _disagreement(study),
        _form(study),
        _rule(study),
        _column_labels(study),
        _markers(study),
        _confusion(study),
        study.validation.text(
            study.least_separations, contrast=False, held_out=bool(study.held_out_scores)
        ),
        wrapped(" ".join(study.robustness)),
        wrapped(study.clean_up) or None,
        study.test and study.test.text(contrast=False),
        strata_text(study.test or study.validation, study.model),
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
    heading += "\n" + wrapped(f"Held out: {leading(study.validation.measured(), study.model)}.")
    if study.test is not None:
        heading += "\n" + wrapped(f"Test rows: {leading(study.test.measured(), study.model)}.")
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
    names = told_apart(study.whole.classes.tolist())
    for k in shown:
        prior = study.model.priors[k]
        counts = f"{sizes[k]:,}", "<0.001" if 0 < prior < 5e-4 else f"{prior:.3f}", f"{aside[k]:,}"
        rates = figure(score.sensitivity[k]), figure(score.specificity[k])
        rows.append([names[k], *counts, *rates])
    lines = [aligned(rows)]
    if len(shown) < len(sizes):
        lines.append(f"  and {len(sizes) - len(shown):,} more")
    if study.set_aside:
        numbers = listed(study.source.rows[study.rows_set_aside], MOST_LINES + 1)
        noun = "rows" if study.set_aside > 1 else "row"
        lines.append(wrapped(f"Set aside: {noun} {numbers}.", "  "))
    return "\n".join(lines)


def _form(study: Study) -> str | None:
    model, found = study.model, subgroups(study.model)
    if not (sentences := form_sentences(model)):
        return None
    lines = [wrapped(" ".join(sentences))]
    for part in found[:MOST_LINES]:
        name = f"{clip(model.classes[part.label])}, part {part.number}"
        name += f" ({counted(part.rows, 'row')})"
        lines.append(wrapped(f"{name}: {part.text(model)}", "  ", "    "))
    if len(found) > MOST_LINES:
        lines.append(f"  and {len(found) - MOST_LINES:,} more subgroups")
    return "\n".join(lines)


def _settings(model: Model) -> str:
    parts = [f"{model.form}, method {model.settings.method}", *model.scorer.settings()]
    parts.append(f"priors {prior_source(model)}")
    if model.threshold is not None:
        parts.append(
            f"{clip(model.classes[model.event])} from a probability of {model.threshold:.3g}"
        )
    return ", ".join(parts) + ("" if model.costs is None else ", costs as given")


def _rule(study: Study) -> str:
    """The whole equation or card or none of it, since a part would be another rule."""
    model, lines = study.model, [wrapped(f"Rule: {_settings(study.model)}")]
    if model.functions is not None and model.n_columns * (len(model.classes) - 1) <= MOST_TERMS:
        assert study.equation is not None
        lines.append(textwrap.indent(study.equation.text(line_width() - 2), "  "))
        return "\n".join([*lines, wrapped(study.equation.reading(), "  ")])
    if (card := study.scorecard) is not None:
        text = card.text(line_width())
        if text.count("\n") < MOST_CARD_LINES:
            return "\n".join([*lines, text, wrapped(card.reading(), "  ")])
    if (found := study.importance) is not None:
        sentence, telling = found.sentence(MOST_MISTAKES), found.clear[:DESCRIBED]
    else:
        sentence = f"The evidence for a row comes from {study.reasons.leading(MOST_MISTAKES)}."
        telling = []
    lines.append(wrapped(sentence, "  "))
    values = study.data.block.values[evenly_drawn(study.data.block.labels, curves.ROWS)]
    effects = (curves.curves(model, values, j).sentence(model) for j in telling)
    lines += [wrapped(effect, "  ", "    ") for effect in effects if effect]
    more = "--report draws the columns' effects, and names those that decided each row."
    if model.functions is not None:
        more += " --workbook has every coefficient."
    elif card is not None:
        more += " The score card is too long to print here: the report and --json have it whole."
    return "\n".join([*lines, wrapped(more, "  ")])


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


def _fits(table: str) -> bool:
    return max(map(width, table.split("\n"))) <= line_width()


def _disagreement(study: Study) -> str | None:
    text = disagreement(study.selection, study.validation)
    return text and wrapped(f"The chosen columns differ from fold to fold. {text}")


def _markers(study: Study) -> str | None:
    if (profile := study.profile) is None:
        return None
    verdict, ranking = wrapped(profile.verdict()), profile.ranking
    if not ranking.findings:
        return verdict
    lines = min(ranking.findings, MOST_LINES)
    return f"{verdict}\n{ranking.table(study.whole.classes.tolist(), lines)}"


def _confusion(study: Study) -> str:
    counts, classes = study.validation.lead.confusion, study.whole.classes.tolist()
    if len(classes) <= MOST_ACROSS:
        rows = [
            [c, *(f"{n:,}" for n in row)]
            for c, row in zip(told_apart(classes), counts, strict=True)
        ]
        table = aligned([["true \\ predicted", *told_apart(classes, 16)], *rows])
        if _fits(table):
            return f"Confusion matrix of the held-out rows\n{table}"
    mistakes = counts - np.diag(counts.diagonal())
    if not mistakes.any():
        return "Confusion matrix: no held-out row was misclassified."
    worst, names = (
        np.argsort(-mistakes, axis=None, kind="stable")[:MOST_MISTAKES],
        told_apart(classes),
    )
    rows = [
        [names[i], names[j], f"{mistakes[i, j]:,}"]
        for i, j in zip(*np.unravel_index(worst, counts.shape), strict=True)
        if mistakes[i, j]
    ]
    table = aligned([["true", "predicted", "rows"], *rows], left=2)
    total = counted(mistakes.sum(), "mistake")
    return f"Confusion: the commonest of {total} on held-out rows\n{table}"


def _suspects(study: Study, written: bool) -> str:
    found, shared = study.diagnosis, shared_findings(study)
    tally = np.bincount(found.verdict, minlength=len(VERDICTS))[1:]
    kinds = [
        f"{n:,} with no data" if kind == "no_data" else counted(n, kind.replace("_", " "))
        for kind, n in zip(VERDICTS[1:], tally, strict=True)
        if n
    ]
    count = f"{tally.sum():,} ({', '.join(kinds)})" if kinds else "none."
    lines, rows = [f"Rows to check: {count}"], single_rows(study, shared)
    for i in rows[:MOST_LINES]:
        lines.append(wrapped(f"{study.where(i)}: {found.sentence(i)}", "  ", "    "))
    if len(rows) > MOST_LINES:
        hint = "" if written else " --suspects FILE writes them all."
        lines.append(f"  and {len(rows) - MOST_LINES:,} more.{hint}")
    lines += [wrapped(finding.text, "  ", "    ") for finding in shared]
    if kinds:
        lines.append(wrapped(CAUTION, "  ", "  "))
    return "\n".join(lines)


def _unknowns(unknowns: Classified, written: bool) -> str:
    rest = "the predictions have them all" if written else "--predictions FILE writes them all"
    table = unknowns.table()
    return str(table.head(MOST_LINES, len(table.columns), rest))
