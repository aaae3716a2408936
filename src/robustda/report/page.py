"""The HTML report of a study: one file, which needs no network."""

from __future__ import annotations

from robustda.analysis.study import Study
from robustda.output import PathLike
from robustda.report.contents import Contents
from robustda.report.markup import write_page
from robustda.report.privacy import without_folders


def write_report(study: Study, path: PathLike) -> None:
    """Write the findings, figures, tables and methods of a study as one HTML file."""
    study = without_folders(study)
    contents, source = Contents(study), study.source
    labels, classes = study.data.block.labels, study.model.classes.tolist()

    study_file = source.study_file() if source.study_file else ""

    def describe(i: int) -> str:
        if i < 0 and study.unknowns:
            found = {name: column[-1 - i] for name, column in study.unknowns.columns.items()}
            name = "" if found.get("id") is None else f" ({found['id']})"
            return f"row {found['row']}{name}, no label: predicted {found['predicted']}"
        row = f"{study.where(i)}, {classes[labels[i]]}"
        return f"{row}: {study.diagnosis.sentence(i)}" if study.diagnosis.verdict[i] else row

    write_page(
        path,
        title=f"Discriminant analysis of {source.target}",
        subtitle=f"{source.name}. {contents.summary.notes[0]}",
        findings=contents.findings,
        sections=[*contents.sections, contents.methods.section(source.command, study_file)],
        describe=describe,
    )
