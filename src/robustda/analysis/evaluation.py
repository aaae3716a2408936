"""A fitted model on another cohort."""

from __future__ import annotations

from dataclasses import replace

from robustda.analysis.measures import tables
from robustda.analysis.measures.findings import cohort_warnings, leading, missed_classes
from robustda.analysis.tables.case_tables import confusion
from robustda.analysis.validation.hit_ratios import Validation
from robustda.data.table import Label
from robustda.errors import InputError
from robustda.model.model import Model
from robustda.model.recipe import YOUDEN, Threshold
from robustda.text.tables import Finding, ResultTable
from robustda.text.terminal import wrapped

# The terminal shows the confusion matrix of up to this many classes.
MOST_PRINTED = 12


def with_decision(model: Model, event: Label | None, threshold: Threshold) -> Model:
    """The model for another event or threshold. A saved threshold belongs to the saved event."""
    if event is None and threshold is None:
        return model
    if threshold == YOUDEN:
        raise InputError(
            "A threshold that is chosen on the rows that judge it would flatter the rule. Give a "
            f"probability here, or fit with --threshold {YOUDEN}."
        )
    recipe = model.settings.recipe
    recipe = replace(recipe, event=recipe.event if event is None else event, threshold=threshold)
    recipe.checked_method()
    if (
        recipe.event_among(model.classes.tolist(), model.counts) == model.event
        and threshold is None
    ):
        return model
    settings = replace(model.settings, recipe=recipe)
    return replace(
        model, settings=settings, threshold=None if threshold is None else float(threshold)
    )


def findings(model: Model, found: Validation) -> list[Finding]:
    """Any warning comes first, since the measures then say little of the rule."""
    measures, event = found.measured(), found.aim.event
    evidence = f"These are of {found.description}, with 95% intervals."
    if event is not None:
        calibration = map(measures.phrase, ("observed_over_expected", "calibration_slope"))
        evidence += (
            f" The probabilities of {model.classes[event]} have {' and '.join(calibration)}."
        )
    result = Finding(f"The rule gets {leading(measures, model)}.", evidence)
    return [*cohort_warnings(found), result, *filter(None, [missed_classes(found, model)])]


def confusion_table(found: Validation) -> ResultTable:
    return confusion("Confusion matrix", found.classes.tolist(), found.lead.confusion, "")


def text(model: Model, found: Validation) -> str:
    parts = [
        *(wrapped(" ".join(finding)) for finding in findings(model, found)),
        tables.measures_table(found, "Measures"),
        confusion_table(found) if len(found.classes) <= MOST_PRINTED else None,
        tables.strata_text(found, model),
        *map(wrapped, found.notes),
    ]
    return "\n\n".join(str(part) for part in parts if part is not None)
