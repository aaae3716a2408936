"""For spectra: each class's own, the rule's weights along them, and the odd ones."""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.form import preprocessing
from robustda.core.arrays import Floats, Ints
from robustda.data.spectra import Axis, spectrum_of
from robustda.data.transforms.whole_rows import Despiked
from robustda.model.model import Model
from robustda.report.figures import spectra
from robustda.report.figures.scene import Scene
from robustda.report.material import Material
from robustda.report.parts import HALF, WHOLE, Note, Part, Plate, Section

# The odd spectra that are drawn, worst first.
MOST_ODD = 24
STRIP = WHOLE[0], 3.2


def section(material: Material) -> Section | None:
    study = material.study
    data = study.candidates
    axis = spectrum_of(data.schema, data.block.values)
    if axis is None:
        return None
    # The rule may have only some of the columns, but the spectra are drawn whole.
    scene = Scene(study.model, data.block, material.scene.suspects)
    caption = "The median of each class"
    if not scene.many_classes:
        caption += f", and a band that holds {spectra.BAND:.0%} of its spectra at each point"
    draw = partial(spectra.class_spectra, scene=scene, axis=axis)
    parts: list[Part] = [Plate("The spectrum of each class", f"{caption}.", draw, STRIP, HALF)]
    if study.model.functions is not None and study.selection is None:
        steps = ", then ".join(preprocessing(study.model))
        caption = (
            f"The weights apply after {steps or 'no preprocessing'}. Neighbouring points say much "
            "the same, so read regions, not single points."
        )
        draw = partial(spectra.weights, scene=scene, axis=axis)
        parts.append(Plate("The rule's weights along the spectrum", caption, draw, STRIP, HALF))
    return Section("spectra", "The spectra", [*parts, *_odd(material, scene, axis)], folded=False)


def _spiked(model: Model, values: Floats) -> Ints:
    for step in model.transforms.steps:
        given, values = values, step.forward(values)
        if isinstance(step, Despiked):
            return np.flatnonzero((np.isnan(values) & np.isfinite(given)).any(axis=1))
    return np.arange(0)


def _odd(material: Material, scene: Scene, axis: Axis) -> list[Part]:
    """The rows to check, those that the fit set aside, and those that lost a spike."""
    study = material.study
    spiked = _spiked(study.model, study.data.block.values)
    rows = list(
        dict.fromkeys(np.r_[study.diagnosis.worst(), study.rows_set_aside, spiked].tolist())
    )
    parts: list[Part] = []
    for row in rows[:MOST_ODD]:
        caption = "A narrow spike was left out." if row in spiked else "The fit set it aside."
        if VERDICTS[study.diagnosis.verdict[row]] != "ok":
            sentence = study.diagnosis.sentence(row)
            sentence = f"To check: {sentence}"
            caption = sentence if sentence[-1] in ".?" else f"{sentence}."
        name = f"row {study.source.rows[row]}"
        draw = partial(spectra.odd_spectrum, scene=scene, axis=axis, row=row, name=name)
        parts.append(Plate(f"The spectrum of {study.where(row)}", caption, draw, (HALF[0], 2.6)))
    if len(rows) > MOST_ODD:
        parts.append(Note(f"These are the worst {MOST_ODD} of {len(rows):,} odd spectra."))
    return parts
