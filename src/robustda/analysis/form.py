"""The form of a rule in words: what was chosen, what it gained, and each class's subgroups."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.core.arrays import Floats
from robustda.core.mixtures.mixture import Member, MixtureDensities
from robustda.model.model import Model
from robustda.model.wide.description import searched_wide, wide_sentences
from robustda.text.terminal import clip
from robustda.text.words import counted, listed

if TYPE_CHECKING:
    import pandas as pd

# A column sets a subgroup apart if it lies this many deviations from the rest of its class.
TELLING = 0.5
MOST_TELLING = 3
FORMS = {
    "linear": "one normal shape that all classes share",
    "quadratic": "a normal shape for each class",
    "mixture": "a blend of shapes with heavy tails",
}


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


def _divided_member(densities: MixtureDensities) -> Member | None:
    """The member with subgroups that carries most weight."""
    g = len(densities.normal.centres)
    divided = [m for m in densities.members if len(m.components.owners) > g and m.weight]
    shaped = [m for m in divided if len(m.components.scatters) > 1]
    return max(shaped or divided, key=lambda member: member.weight, default=None)


def subgroups(model: Model) -> list[ClassSubgroup]:
    """The subgroups of the classes that have more than one."""
    densities = model.densities
    if not isinstance(densities, MixtureDensities) or not (member := _divided_member(densities)):
        return []

    def in_units(centres: Floats) -> Floats:
        ranks = densities.ranks if member.ranked else None
        return model.transforms.inverse(centres if ranks is None else ranks.inverse(centres))

    found = []
    for k, own in enumerate(member.components.by_class):
        if len(own.shares) < 2:
            continue
        shares = own.shares[:, None]
        rest = (own.shares @ own.centres - shares * own.centres) / np.maximum(1 - shares, 1e-9)
        variances = np.array([own.scatter_of(j).deviations ** 2 for j in range(len(shares))])
        gaps = np.abs(own.centres - rest) / np.sqrt(own.shares @ variances)
        centres, others = in_units(own.centres), in_units(rest)
        for number, j in enumerate(np.argsort(-own.shares, kind="stable"), 1):
            apart = [
                c for c in np.argsort(-gaps[j])[:MOST_TELLING].tolist() if gaps[j, c] > TELLING
            ]
            share = float(own.shares[j])
            found.append(
                ClassSubgroup(
                    k, number, share * model.counts[k], share, centres[j], others[j], apart
                )
            )
    return found


def subgroup_frame(model: Model) -> pd.DataFrame:
    """A row for each subgroup: its size, what sets it apart, and its centre."""
    import pandas as pd

    found, classes = subgroups(model), model.classes.tolist()
    index = pd.MultiIndex.from_tuples(
        [(classes[s.label], s.number) for s in found], names=["class", "subgroup"]
    )
    rows = [[s.rows, s.share, s.text(model), *s.centre] for s in found]
    return pd.DataFrame(rows, index, ["rows", "share", "set_apart_by", *model.schema.encoded_names])


def form_sentences(model: Model) -> list[str]:
    """Which form and transforms a flexible fit has, and what they gained. Empty for other fits."""
    asked = model.settings.recipe.flexible
    if asked is None:
        return []
    if searched_wide(model):
        return wide_sentences(model)
    how = "as asked" if asked.form != "auto" else "chosen on held-out rows"
    sentences = [f"The form is {model.form} ({how}): {FORMS[model.form]}."]
    if classes := {s.label for s in subgroups(model)}:
        verb = "has" if len(classes) == 1 else "have"
        sentences.append(f"{counted(len(classes), 'class')} {verb} subgroups.")
    names = model.schema.encoded_names
    changed = [new for old, new in zip(names, model.column_names, strict=True) if new != old]
    sentences.append(f"Transformed: {listed(changed)}." if changed else "No column is transformed.")
    densities = model.densities
    if isinstance(densities, MixtureDensities) and densities.ranks is not None:
        smooth = "" if densities.splines is None else ", with splines for what the shapes miss"
        sentences.append(f"Part of the blend works on the columns' ranks{smooth}.")
    choice = model.choice
    if choice is not None and (model.form != "linear" or choice.chosen != choice.linear):
        sentences.append(
            f"With each of {counted(choice.rows, 'row')} left out in turn, the hit ratio is "
            f"{choice.chosen.hit_ratio:.1f}% against {choice.linear.hit_ratio:.1f}% for a linear "
            f"rule without chosen transforms, and the log loss {choice.chosen.log_loss:.3f} "
            f"against {choice.linear.log_loss:.3f}. These rows made the choice, so they flatter it."
        )
    elif choice is not None and asked.form == "auto":
        sentences.append("No richer form was ahead by more than noise.")
    return sentences
