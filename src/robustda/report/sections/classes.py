"""How well the classes separate, with the rows drawn in the rule's own coordinates."""

from __future__ import annotations

from functools import partial

from robustda.analysis.tables.effects import closest_pair
from robustda.report.figures import scores
from robustda.report.figures.scene import Scene
from robustda.report.material import Material
from robustda.report.parts import HALF, WHOLE, Note, Part, Plate, Section
from robustda.text.words import counted, joined

HELD_OUT = (
    "With this many columns, a rule sets its own training rows apart whatever their labels. So "
    "each row is drawn where a rule that had not seen it put it, and the separations are those of "
    "these held-out rows."
)


def section(material: Material) -> Section:
    scene, study = material.scene, material.study
    if study.held_out_scores:
        scene = scene.held_out(study.held_out_scores[study.method])
    plates = [_plane(scene)] if scene.model.n_columns > 1 else []
    parts: list[Part] = [*plates, *_separations(material), _key(scene)]
    if study.held_out_scores:
        parts.insert(0, Note(HELD_OUT))
    return Section("classes", "How the classes lie", parts, folded=False)


def _key(scene: Scene) -> Note:
    sentences = ["On screen, point at any point to see its row."]
    if len(scene.suspects):
        sentences.append(
            "Suspect rows are ringed, and the worst carry their row numbers. A cell that the rule "
            "leaves out does not move its row's score."
        )
    if len(scene.rows) < len(scene.block):
        sentences.append(
            f"Points are a sample of {len(scene.sample):,} of the "
            f"{counted(len(scene.block), 'row')}, plus the {len(scene.suspects):,} worst suspects. "
            "Histograms and counts use all of them."
        )
    return Note(" ".join(sentences))


def _plane(scene: Scene) -> Plate:
    caption = (
        f"Each ellipse would hold {scores.tolerance(scene):.0%} of a normal class. Tinted "
        "regions show the class that these two scores alone would give."
    )
    if len(scene.names) > 3:
        caption += " The rule also uses the later axes."
    if not scene.model.scorer.is_normal:
        caption = "The axes are those of a linear rule. This rule also uses the other directions."
    size = (WHOLE[0], 6.2) if scene.many_classes else WHOLE
    draw = partial(scores.canonical_plane, scene=scene)
    return Plate("The canonical plane", caption, draw, size, (HALF[0], 4.6))


def _separations(material: Material) -> list[Plate]:
    study, plates = material.study, []
    model, pair = study.model, closest_pair(study.separations[study.method])
    which = joined(map(str, model.classes[list(pair)]))
    if len(model.classes) > 2:
        which += ", the closest classes"
    for fitted in sorted(material.rivals, key=lambda fitted: fitted is not model):
        if fitted is None:
            continue
        scene, method = material.scene, fitted.settings.method
        name = "the rule" if fitted is model else f"method {method}"
        caption = f"The log odds that {name} gives the rows of {which}."
        if study.held_out_scores:
            if method not in study.held_out_scores:
                continue
            scene = scene.held_out(study.held_out_scores[method])
            caption = f"The held-out scores, scaled as log odds, that {name} gives {which}."
            fitted = scene.model
        draw = partial(scores.separation, scene=scene, model=fitted, pair=pair)
        plates.append(Plate(f"Separation by {name}", caption, draw, (HALF[0], 2.9)))
    return plates
