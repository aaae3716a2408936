"""The HTML report of a model on another cohort."""

from __future__ import annotations

from dataclasses import replace

from robustda.analysis.evaluation import confusion_table, findings
from robustda.analysis.validation.hit_ratios import Validation
from robustda.model.model import Model
from robustda.output import PathLike
from robustda.report.markup import write_page
from robustda.report.methods_text import cited
from robustda.report.parts import Section
from robustda.report.privacy import folder_remover, public_command
from robustda.report.sections import hits, measures
from robustda.text.words import counted
from robustda.version import __version__


def write_evaluation(model: Model, found: Validation, path: PathLike, command: str = "") -> None:
    found = replace(found, description=folder_remover(command)(found.description))
    rule = (
        f"{model.form} discriminant rule of {counted(len(model.schema.features), 'variable')}, "
        f"fitted to {counted(model.counts.sum(), 'observation')}"
    )
    sentences = [
        f"The {rule}, was applied unchanged to {counted(len(found.rows), 'other observation')}, "
        f"with robustda {__version__}.",
        measures.METHOD,
    ]
    if model.threshold is not None:
        event = model.classes[model.event]
        sentences.insert(
            1, f"Class {event} was predicted from a probability of {model.threshold:.3g}."
        )
    sections = [
        Section("measures", "Measures", measures.parts(found, model, "Measures"), folded=False),
        Section(
            "classes",
            "Class by class",
            [hits.confusion_plate(found), confusion_table(found), *found.notes],
            folded=False,
        ),
        cited(sentences, [measures.DELONG]).section(public_command(command)),
    ]
    subtitle = f"The {rule}, on {found.description}."
    write_page(path, "Evaluation of a saved rule", subtitle, findings(model, found), sections)
