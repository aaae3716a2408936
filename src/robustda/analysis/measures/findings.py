"""What the first lines say of a validation: its few leading measures, and any warning."""

from __future__ import annotations

import numpy as np

from robustda.analysis.measures.aim import Aim
from robustda.analysis.measures.intervals import Measures
from robustda.analysis.validation.hit_ratios import Validation
from robustda.model.model import Model
from robustda.text.tables import Finding
from robustda.text.terminal import clip
from robustda.text.words import counted, joined, listed, percent

# A rule all but never names a class if it finds under this share of its rows.
FEW_FOUND = 0.1
# With under this share of ordinary rows, a test set is of another kind than the training table.
FEW_ORDINARY = 0.5


def leading_names(aim: Aim, has_threshold: bool) -> list[str]:
    """The headline measure, and the few that go with it."""
    calls = ["sensitivity", "specificity"]
    if aim.headline == "expected_cost":
        return ["expected_cost", *(["hit_ratio"] if aim.event is None else calls)]
    if has_threshold:
        return [aim.headline, *calls]
    if aim.by_auc:
        return ["auc", "balanced_hit_ratio"]
    return ["hit_ratio", "weighted_kappa" if aim.ordered else "auc"]


def leading(measures: Measures, model: Model) -> str:
    """Those, with their 95% intervals, to end a sentence."""
    names = leading_names(measures.aim, model.threshold is not None)
    event = f", for class {clip(model.classes[model.event])}" if "sensitivity" in names else ""
    return joined(map(measures.phrase, names)) + event


def missed_classes(validation: Validation, model: Model) -> Finding | None:
    """A hit ratio can be high although the rule is of no use for some class."""
    lead, labels = validation.lead, model.classes.tolist()
    (right, true, called), rows = lead.margins, lead.confusion.sum(axis=1)
    never = np.flatnonzero((called == 0) & (rows > 1) & (model.priors > 0)).tolist()
    event = validation.aim.event
    if never:
        who, theirs = listed([labels[k] for k in never], 4), "its" if len(never) == 1 else "their"
        answer = (
            f"The rule never names class {who}: it finds none of {theirs} "
            f"{counted(rows[never].sum(), 'row')}."
        )
    elif event is not None and right[event] < FEW_FOUND * true[event]:
        answer = (
            f"The rule all but never names class {clip(labels[event])}: it finds "
            f"{lead.confusion[event, event] or 'none'} of its {counted(rows[event], 'row')}."
        )
    else:
        return None
    if model.threshold is not None and never in ([], [event]):
        return Finding(answer, "Lower the --threshold to find more, with more false alarms.")
    if event is None or never not in ([], [event]):
        return Finding(
            answer,
            "--priors equal treats the classes alike, and --costs says what each mistake costs.",
        )
    return Finding(
        answer,
        f"To find more, with more false alarms, give --threshold {model.priors[event]:.2g} (its "
        "prior), --threshold youden, or --costs.",
    )


def cohort_warnings(validation: Validation) -> list[Finding]:
    """Whether test rows are unlike the training table."""
    found, ordinary = [], float(validation.ok.mean())
    if ordinary < FEW_ORDINARY:
        many = (
            f"Only {percent(ordinary)} of the test rows look" if ordinary else "No test row looks"
        )
        advice = "The rule may not apply to them. Check that their columns mean the same."
        found.append(Finding(f"{many} like the training rows.", advice))
    if (drift := validation.shifts()) is not None and drift.count:
        found.append(Finding(drift.answer, drift.evidence))
    return found
