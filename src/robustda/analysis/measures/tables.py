"""The measures as tables: of several rules, of each stratum, and at other thresholds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from robustda.analysis.measures.findings import leading_names
from robustda.analysis.measures.intervals import WORDS, Measures
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.rivals import CLASSICAL
from robustda.data.table import Label
from robustda.model.model import Model
from robustda.text.tables import Column, ResultTable, names
from robustda.text.terminal import aligned, clip
from robustda.text.words import figure

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def _interval(measures: Measures, name: str) -> str:
    _, low, high = measures[name]
    return (
        f"{figure(low, 3)} to {'infinity' if high == np.inf else figure(high, 3)}"
        if low == low
        else ""
    )


def _of_rule(title: str, measures: Measures) -> ResultTable:
    keys = measures.names
    columns = (
        Column("estimate", np.array([measures[key].estimate for key in keys]), "share"),
        names("95% interval", (_interval(measures, key) for key in keys)),
    )
    return ResultTable(title, (names("measure", map(WORDS.get, keys)),), columns)


def measures_table(validation: Validation, title: str) -> ResultTable:
    table, event = _of_rule(title, validation.measured()), validation.aim.event
    if validation.lead.name != CLASSICAL and CLASSICAL in validation.scores:
        table = table.beside(_of_rule(title, validation.measured(CLASSICAL)))
    if event is None:
        return table.noted("The AUC is the mean of each class's against the rest.")
    return table.noted(
        f"The event is {validation.classes[event]}. Sound probabilities have a calibration slope "
        "of 1, which is less if they are too sure, and as many events observed as expected.",
        ""
        if validation.priors is None
        else "The probabilities are for your priors, and these measures for the rows as they are.",
    )


def strata_table(name: str, strata: Mapping[Label, Measures], keys: Sequence[str]) -> ResultTable:
    """A line for each stratum and measure."""
    lines = [(level, own, key) for level, own in strata.items() for key in keys]
    stub = (
        names(name, (f"{level} ({len(own.tested.rows):,} rows)" for level, own, _ in lines)),
        names("measure", (WORDS[key] for _, _, key in lines)),
    )
    columns = (
        Column("estimate", np.array([own[key].estimate for _, own, key in lines]), "share"),
        names("95% interval", (_interval(own, key) for _, own, key in lines)),
    )
    return ResultTable(f"Measures by {name}", stub, columns)


def strata_text(validation: Validation, model: Model) -> str | None:
    """A line for each stratum, with the leading measures."""
    if validation.strata is None:
        return None
    keys = leading_names(validation.aim, model.threshold is not None)[:2]
    keys += ["observed_over_expected"] * (validation.aim.event is not None)
    rows = [[clip(validation.strata.name), "rows", *(WORDS[key] for key in keys)]]
    for level, own in validation.by_stratum.items():
        cells = (own.phrase(key).removeprefix(f"{WORDS[key]} ") for key in keys)
        rows.append([clip(level), f"{len(own.tested.rows):,}", *cells])
    return aligned(rows)


def threshold_table(measures: Measures, model: Model) -> ResultTable:
    """What predicting the event from each probability would give."""
    roc = measures.roc
    marks = {cut: "" for cut in THRESHOLDS if roc.scores[-1] < cut <= roc.scores[0]}
    marks[roc.youden] = "Youden's"
    if model.threshold is not None:
        marks[model.threshold] = "this rule's"
    cuts = np.array(sorted(marks))
    true, false = roc.counts_from(cuts)
    events, others = roc.true[-1], roc.false[-1]
    with np.errstate(all="ignore"):
        shares = {
            "called": (true + false) / (events + others),
            "sensitivity": true / events,
            "specificity": 1 - false / others,
            "positive predictive value": true / (true + false),
            "negative predictive value": (others - false) / (events + others - true - false),
        }
    columns = [Column(name, 100 * share, "percent") for name, share in shares.items()]
    note = (
        "Youden's has the highest sensitivity plus specificity on these rows, which flatters it. "
        "fit --threshold youden chooses it afresh in each fold."
    )
    stub = Column("threshold", cuts, "share"), names("mark", map(marks.get, cuts.tolist()))
    return ResultTable("Thresholds, %", stub, tuple(columns), note)
