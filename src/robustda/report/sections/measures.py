"""The measures with their intervals and, for an event, its curves and thresholds."""

from __future__ import annotations

from functools import partial

from robustda.analysis.measures import tables
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.validation.rivals import CLASSICAL
from robustda.model.model import Model
from robustda.report.figures import event
from robustda.report.material import Material
from robustda.report.parts import Part, Plate, Section

METHOD = (
    "The 95% intervals allow for any groups and weights by the delta method, which for the AUC "
    "gives DeLong's variance (DeLong, DeLong and Clarke-Pearson, 1988). Those of shares are "
    "Wilson's."
)
DELONG = (
    "DeLong, E. R., DeLong, D. M. and Clarke-Pearson, D. L. (1988). Comparing the areas under two "
    "or more correlated receiver operating characteristic curves: a nonparametric approach. "
    "Biometrics 44, 837-845."
)


def held_out(material: Material) -> Section:
    study = material.study
    title, aim = "Measures of held-out rows", study.validation.aim
    found = parts(study.validation, study.model, title)
    return Section("measures", title, found, (), [METHOD], [DELONG], aim.headline == "hit_ratio")


def of_test_rows(material: Material) -> Section | None:
    study, title = material.study, "Measures of the test rows"
    if study.test is None:
        return None
    return Section("test", title, parts(study.test, study.model, title), folded=False)


def parts(validation: Validation, model: Model, title: str) -> list[Part]:
    measures = validation.measured()
    found: list[Part] = [tables.measures_table(validation, title)]
    if validation.aim.event is not None and measures.roc.has_both:
        found += [*_plates(validation), tables.threshold_table(measures, model)]
    if validation.strata is not None:
        found.append(
            tables.strata_table(validation.strata.name, validation.by_stratum, measures.names)
        )
    if (drift := validation.shifts()) is not None:
        found += [drift.answer, drift.table()]
    return found


def _plates(validation: Validation) -> list[Plate]:
    measures, name = validation.measured(), validation.classes[validation.aim.event]
    curves = {"this rule": measures.roc}
    if validation.lead.name != CLASSICAL and CLASSICAL in validation.scores:
        curves["classical"] = validation.measured(CLASSICAL).roc
    at = measures.sensitivity.estimate, measures.specificity.estimate
    return [
        Plate(
            "ROC curve",
            f"By {validation.description}.",
            partial(event.roc, name=name, curves=curves, at=at),
        ),
        Plate(
            "Precision and recall",
            "The figure beside each rule is its average precision.",
            partial(event.precision_recall, name=name, curves=curves),
        ),
        Plate(
            "Calibration",
            "Bands of equally many rows, with 95% intervals. Above the dashed line, risks are too "
            "low.",
            partial(event.calibration, name=name, measures=measures),
        ),
        Plate(
            "Decision curve",
            "A rule is of use at the thresholds where it lies above acting on all rows and on "
            "none.",
            partial(event.net_benefit, curves=curves),
        ),
    ]
