"""What a notebook shows of a fitted model: the findings that need no validation."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

import numpy as np

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.explanation.equation import Equation, equation
from robustda.analysis.explanation.reasons import typical_reasons
from robustda.analysis.explanation.scorecard import Scorecard, scorecard
from robustda.analysis.form import blanks_sentences, form_sentences
from robustda.analysis.tables.summary import opening
from robustda.core.blocks import Block
from robustda.model.model import Model
from robustda.text.tables import Finding
from robustda.text.terminal import harmless

MOST_NUMBERS, LINE = 60, 90


def paragraphs(findings: Iterable[Finding]) -> str:
    return "".join(
        "<p><strong>{}</strong> {}</p>\n".format(*(escape(harmless(text)) for text in finding))
        for finding in findings
    )


def _written_out(rule: Equation | Scorecard) -> str:
    return f"<pre>{escape(rule.text(LINE))}</pre><p>{escape(harmless(rule.reading()))}</p>"


def glance(model: Model, training: Block | None) -> str:
    sentences = blanks_sentences(model) + form_sentences(model)
    html = paragraphs([Finding(opening(model), " ".join(sentences))])
    if model.functions is not None and model.functions.coefficients.size <= MOST_NUMBERS:
        written = equation(model, None if training is None else training.values)
        assert written is not None
        html += _written_out(written)
    elif model.functions is None and (card := scorecard(model)) is not None:
        html += f"<details><summary>Score card</summary>{_written_out(card.shown())}</details>"
    findings = []
    if training is not None:
        leading = typical_reasons(model, training).leading(4)
        findings.append(Finding("The evidence comes from", f"{leading}."))
        count = np.count_nonzero(diagnose(model, training.values, training.labels).verdict)
        evidence = f"{count:,} of {len(training):,}. diagnose(X, y) says which, and why."
        findings.append(Finding("Rows to check:", evidence if count else "none."))
    findings.append(Finding("", "report(X, y) adds the held-out hit ratio, figures and tables."))
    return html + paragraphs(findings)
