"""The form of a rule in words: what was chosen, what it gained, and each class's subgroups."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.data.transforms.scales import ColumnScales
from robustda.data.transforms.undetected import Undetected
from robustda.data.transforms.whole_rows import RunStep
from robustda.model.choice import Choice
from robustda.model.model import Model
from robustda.text.terminal import clip
from robustda.text.words import counted, listed

if TYPE_CHECKING:
    import pandas as pd

# A column sets a subgroup apart if it lies this many deviations from the rest of its class.
TELLING = 0.5
MOST_TELLING = 3


class ClassSubgroup(NamedTuple):
    """Part of a class. Its `centre` and that of the `rest` are in the user's units.

    Attributes
    ----------
    number
        From 1 within its class, largest first.
    apart
        The encoded columns that set it apart from the rest of its class, most telling first.
    """

    label: int
    number: int
    rows: float
    share: float
    centre: Floats
    rest: Floats
    apart: list[int]

    def text(self, model: Model) -> str:
        """Such as "mass is 4100 against 3350"."""
        names = model.schema.encoded_names
        parts = (
            f"{clip(names[j])} is {self.centre[j]:.4g} against {self.rest[j]:.4g}"
            for j in self.apart
        )
        return "; ".join(parts) or "it differs in shape more than in place"


def subgroups(model: Model) -> list[ClassSubgroup]:
    """The subgroups of the classes that have more than one."""
    found: list[ClassSubgroup] = []
    for k, share, centre, rest, gaps in model.scorer.parts():
        number = 1 + sum(earlier.label == k for earlier in found)
        apart = [j for j in np.argsort(-gaps)[:MOST_TELLING].tolist() if gaps[j] > TELLING]
        centre, rest = model.transforms.inverse(np.array([centre, rest]))
        found.append(ClassSubgroup(k, number, share * model.counts[k], share, centre, rest, apart))
    return found


def preprocessing(model: Model) -> list[str]:
    """The steps on whole rows, in order, such as "logs"."""
    first = () if model.schema.derived is None else model.schema.derived.transforms.steps
    return [
        step.described() for step in first + model.transforms.steps if isinstance(step, RunStep)
    ]


def transformed(model: Model) -> list[str]:
    """The columns that have a transform, such as "log(mass)"."""
    if (points := model.scorer.points()) is not None and points.undone.steps:
        return []  # They served only to find the dirt.
    pairs = zip(model.schema.encoded_names, model.column_names, strict=True)
    return [new for old, new in pairs if new != old]


def subgroup_frame(model: Model) -> pd.DataFrame:
    """A row for each subgroup: its size, what sets it apart, and its centre."""
    import pandas as pd

    found, classes = subgroups(model), model.classes.tolist()
    index = pd.MultiIndex.from_tuples(
        [(classes[s.label], s.number) for s in found], names=["class", "subgroup"]
    )
    rows = [[s.rows, s.share, s.text(model), *s.centre] for s in found]
    return pd.DataFrame(rows, index, ["rows", "share", "set_apart_by", *model.schema.encoded_names])


def telling_blanks(model: Model) -> list[str]:
    """The columns whose being blank counts as evidence, the most telling first."""
    return [model.schema.names[j] for j in model.schema.owners[model.scorer.telling_blanks()]]


def undetected(model: Model) -> list[str]:
    """The columns in which a blank is below the limit of detection."""
    schema, transforms = model.schema, model.transforms
    if model.schema.derived is not None and transforms.find(Undetected) is None:
        schema, transforms = schema.needed, model.schema.derived.transforms
    step = transforms.find(Undetected)
    return [] if step is None else [schema.encoded_names[j] for j in step.columns]


def blanks_sentences(model: Model) -> list[str]:
    """A statement and its caveat, if a blank is evidence."""
    low, names, said = undetected(model), telling_blanks(model), []
    if low:
        where = listed(low, 4) if len(low) <= 4 else counted(len(low), "column")
        said.append(f"A blank counts as below the limit of detection, in {where}.")
    if names:
        said.append(f"Whether a cell is blank counts as evidence, in {listed(names, 4)}.")
    if not said:
        return []
    return [
        " ".join(said),
        "That holds only if new rows have blanks for the same reasons. If they do not, use "
        '--blanks random (in Python, blanks="random").',
    ]


def form_sentences(model: Model) -> list[str]:
    """Which form and transforms a flexible fit has, and what they gained. Empty for other fits."""
    asked = model.settings.recipe.flexible
    if asked is None:
        return []
    notes, choice, sentences = model.settings.notes, model.choice, []
    how = " (as asked)" if asked.form == model.form else ""
    if asked.form == "auto" and choice is not None and choice.compared:
        how = " (chosen on held-out rows)"
    sentences += [f"The form is {model.form}{how}: {model.scorer.gist}.", *notes]
    if classes := {s.label for s in subgroups(model)}:
        verb = "has" if len(classes) == 1 else "have"
        sentences.append(f"{counted(len(classes), 'class')} {verb} subgroups.")
    if steps := preprocessing(model):
        how = "the fit's choice" if asked.transforms == "auto" else "as asked"
        sentences.append(f"Preprocessing ({how}): {', then '.join(steps)}.")
    if model.transforms.find(ColumnScales) and (changed := transformed(model)):
        sentences.append(f"Transformed: {listed(changed)}.")
    elif model.scorer.is_normal and not steps:
        sentences.append("No column is transformed.")
    sentences += model.scorer.remarks()
    return sentences + ([] if choice is None else _gains(model, choice))


def _gains(model: Model, choice: Choice) -> list[str]:
    """The chosen rule beside the plainest one and the richest."""
    chosen, rivals = choice.chosen, []
    if chosen != choice.linear:
        rivals.append(("A linear rule in the columns as they are gets", choice.linear))
    if choice.richest is not None:
        rivals.append((f"The {choice.compared[-1]} form would get", choice.richest))
    sentences = [f"{who} {own.hit_ratio:.1f}% and {own.log_loss:.3f}." for who, own in rivals]
    if rivals:
        rows = counted(choice.rows, "row")
        held = f"{rows} held out in whole groups" if model.settings.groups else f"{rows} held out"
        sentences.insert(
            0,
            f"On the {held} for the fit's own choices, which flatter it a little, the hit ratio is "
            f"{chosen.hit_ratio:.1f}% and the log loss {chosen.log_loss:.3f}.",
        )
    if len(choice.compared) == 1:
        sentences.append(
            f"It misses {100 - chosen.hit_ratio:.1f}% of the held-out rows, which leaves an "
            "ensemble too little to gain, so no richer form was tried."
        )
    elif choice.richest is not None and choice.richest.log_loss < chosen.log_loss:
        sentences.append(f"That is not clearly ahead, but --form {choice.compared[-1]} fits it.")
    return sentences
