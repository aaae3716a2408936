"""How far a fit left the data as they were given: the rows' weights, and the priors."""

from __future__ import annotations

import numpy as np

from robustda.analysis.study import Study
from robustda.model.model import Model
from robustda.text.names import told_apart
from robustda.text.words import counted, joined, percent

# A class that loses more than this share of its weight is named first of all.
HEAVY_LOSS = 0.2


def prior_source(model: Model) -> str:
    """What the priors were, to follow the word "priors"."""
    asked = model.settings.recipe.priors
    if asked is not None:
        return "set equal" if isinstance(asked, str) else "set as given"
    if np.allclose(model.priors, model.counts / model.counts.sum()):
        return "from the classes' shares"
    if model.settings.groups:
        return "from the classes' shares, with the groups balanced"
    return "moved from the classes' shares to allow for wrong labels"


def heavy_losses(study: Study) -> str:
    """A sentence on the classes that lost much of their weight, if any did."""
    block, g = study.data.block, len(study.model.classes)
    given = np.isfinite(study.row_weights) * block.weights_or_ones
    lost = np.bincount(block.labels, given * (1 - np.nan_to_num(study.row_weights)), g)
    lost = lost / np.bincount(block.labels, given, g).clip(1e-300)
    worst = [k for k in np.argsort(-lost, kind="stable") if lost[k] > HEAVY_LOSS]
    if not worst:
        return ""
    names = told_apart(study.model.classes.tolist())
    which = joined(f"{names[k]} ({percent(lost[k], 0)})" for k in worst)
    return f"The fit took over a fifth of the weight from class {which}."


def weights_sentence(study: Study) -> str:
    """The rows that were set aside, and the weight that is left."""
    weights = study.row_weights[np.isfinite(study.row_weights)]
    among = " of the sample" if study.source.sampled else ""
    aside = counted(study.set_aside, "row") if study.set_aside else "no row"
    sentence = f"The fit set aside {aside}{among}."
    if abs(len(weights) - study.set_aside - weights.sum()) >= 0.05:
        sentence += (
            f" With the rows that count only in part, {weights.sum():,.1f} of {len(weights):,} "
            "are used."
        )
    if cells := study.diagnosis.left_out:
        sentence += f" The rule leaves out {counted(cells, 'impossible cell')}."
    return sentence
