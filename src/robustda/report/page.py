"""The HTML report of a study: one file, which needs no network."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.study import Study
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.tables.summary import refit, study_summary
from robustda.model.model import Model
from robustda.output import PathLike
from robustda.progress import track
from robustda.report.figures import outliers, performance, scores
from robustda.report.figures.scene import SUSPECTS, Scene
from robustda.report.findings import findings
from robustda.report.markup import HALF, WHOLE, Plate, write_page
from robustda.report.methods_text import study_methods
from robustda.text.tables import ResultTable, written
from robustda.text.words import counted, listed

# Bound the page's size. The workbook and the JSON have the rest.
PAGE_CELLS, TABLE_CELLS, TABLE_COLUMNS = 42_000, 8_000, 128


class Suspect(NamedTuple):
    anchor: str
    where: str
    line: str
    label: object
    verdict: str
    distance: str
    sentence: str


def write_report(study: Study, path: PathLike) -> None:
    """Write the findings, figures, tables and methods of a study as one HTML file."""
    source, summary = study.source, study_summary(study)
    scene = Scene(study.model, study.data.block, study.diagnosis.worst(SUSPECTS), source.rows, True)
    suspects = [_suspect(study, i) for i in scene.suspects.tolist()]
    tips = {f"#{s.anchor}": f"{s.where}: {s.sentence}" for s in suspects}
    write_page(
        "report.html",
        path,
        source=source,
        opening=summary.notes[0],
        notes=summary.notes[1:],
        findings=findings(study),
        figures=[(plate, plate.svg(tips)) for plate in track(_plates(study, scene), "Drawing")],
        sampling=_sampling(scene),
        suspects=suspects,
        all_suspects=int(np.count_nonzero(study.diagnosis.verdict)),
        tables=_bounded(summary.tables),
        used=listed(study.model.schema.names, 80),
        notices=[*source.notices, *study.notices],
        methods=study_methods(study),
    )


def _bounded(tables: dict[str, ResultTable]) -> dict[str, ResultTable]:
    """The tables, with the largest cut to equal shares of what the others leave of the page."""
    widths = {k: min(len(t.columns), TABLE_COLUMNS) + 2 * len(t.stub) for k, t in tables.items()}
    shown, room = dict(tables), PAGE_CELLS
    for done, key in enumerate(sorted(tables, key=lambda key: len(tables[key]) * widths[key])):
        rows = min(room // (len(tables) - done), TABLE_CELLS) // widths[key]
        shown[key] = tables[key].head(rows, TABLE_COLUMNS, "--workbook and --json have the rest")
        room -= len(shown[key]) * widths[key]
    return shown


def _suspect(study: Study, i: int) -> Suspect:
    label = study.model.classes.tolist()[study.data.block.labels[i]]
    verdict = VERDICTS[study.diagnosis.verdict[i]].replace("_", " ")
    line, sentence = str(study.source.lines[i]), study.diagnosis.sentence(i)
    distance = written(float(study.diagnosis.severity[i]) ** 0.5, "percent")
    return Suspect(f"row-{i}", study.where(i), line, label, verdict, distance, sentence)


def _sampling(scene: Scene) -> str:
    if len(scene.rows) == len(scene.block):
        return ""
    return (
        f"Points are a sample of {len(scene.sample):,} of the {counted(len(scene.block), 'row')}, "
        f"plus the {len(scene.suspects):,} worst suspects. Histograms and counts use all of them."
    )


def _rivals(study: Study) -> tuple[Model, Model | None]:
    """The robust and the classical fit."""
    if study.method != "classical":
        return study.model, study.classical
    return refit(study.model, study.data.block, "auto"), study.model


def _plates(study: Study, scene: Scene) -> list[Plate]:
    model, (robust, classical) = study.model, _rivals(study)
    g, p = len(model.classes), model.n_columns
    plates = [_plane(scene)] if p > 1 else []
    pair = closest_pair(model)
    which = f"{listed(model.classes[list(pair)].tolist())}{', the closest classes,' * (g > 2)}"
    for kind, fitted in (("robust", robust), ("classical", classical)):
        if fitted is not None:
            caption = f"Scores of {which} under method {fitted.settings.method}."
            draw = partial(scores.separation, scene=scene, model=fitted, pair=pair)
            plates.append(Plate(f"Separation by the {kind} rule", caption, draw, (HALF[0], 2.9)))
    if classical is not None:
        caption = (
            "Rows above the dashed line and left of the other are outliers that the classical fit "
            "hides. The lines are the 97.5% points for normal data."
        )
        draw = partial(outliers.distances, scene=scene, robust=robust, classical=classical)
        plates.append(Plate("Robust against classical distances", caption, draw))
    caption = (
        "Rows in the shaded half look more like another class. Those right of the dashed line are "
        "further from their own class than 99% of sound rows."
    )
    plates.append(Plate("Class map", caption, partial(outliers.class_map, scene=scene)))
    return plates + _performance(study)


def _plane(scene: Scene) -> Plate:
    g = len(scene.names)
    caption = (
        f"Each ellipse would hold {scores.tolerance(scene):.0%} of a normal class. Tinted "
        "regions show the class that these two scores alone would give"
        f"{'; the rule also uses the later axes' * (g > 3)}."
    )
    size = (WHOLE[0], 6.2) if scene.many_classes else WHOLE
    return Plate("The canonical plane", caption, partial(scores.canonical_plane, scene=scene), size)


def _performance(study: Study) -> list[Plate]:
    validation, classes = study.validation, study.validation.classes.tolist()
    caption = (
        "A column that is strong alone but adds little repeats what the others say. One that is "
        "weak alone but adds much corrects the others."
    )
    bars = partial(performance.contributions, model=study.model)
    matrix = partial(performance.confusion, classes=classes, counts=validation.lead.confusion)
    held_out = f"Held-out rows, by {validation.description}."
    size = HALF if len(classes) <= 10 else (WHOLE[0], 6.6)
    plates = [
        Plate("Contribution of each column", caption, bars),
        Plate(
            "Confusion matrix", f"{held_out} Shading is by share of the true class.", matrix, size
        ),
    ]
    if len(classes) == 2:
        # The difference of logarithms keeps the order of rows whose probability rounds to 1.
        odds = {
            name: np.diff(np.log(score.probabilities.clip(1e-300)))[:, 0]
            for name, score in validation.scores.items()
            if name in (validation.lead.name, "classical")
        }
        curve = partial(
            performance.roc, name=classes[1], positive=validation.labels == 1, scores=odds
        )
        plates.append(Plate("ROC curve", held_out, curve))
    return plates
