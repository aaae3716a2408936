"""What the wide search did, in words."""

from __future__ import annotations

from robustda.data.transforms.whole_rows import RunStep
from robustda.model.model import Model
from robustda.text.words import counted


def searched_wide(model: Model) -> bool:
    return model.settings.options.get("search") == "wide"


def preprocessing(model: Model) -> list[str]:
    """The steps on whole rows, in order, such as "logs"."""
    return [step.described() for step in model.transforms.steps if isinstance(step, RunStep)]


def wide_sentences(model: Model) -> list[str]:
    """For the terminal and the report's opening."""
    steps = ", then ".join(preprocessing(model))
    if not steps:
        steps = "the transforms that were asked for" if model.formulas else "none"
    how = "chosen on held-out rows" if _chosen(model) else "as asked"
    sentences = [f"Preprocessing ({how}): {steps}."]
    half = model.settings.options.get("half_of_emphasis")
    if isinstance(half, int) and 4 * half < model.n_columns:
        sentences.append(
            f"The rule uses all {counted(model.n_columns, 'column')}, and puts half of its "
            f"emphasis on {half:,}."
        )
    return sentences


def wide_methods(model: Model) -> list[str]:
    """For a methods paragraph, in the place of the method's own sentence and of the shrinkage."""
    steps, sentences = "; ".join(preprocessing(model)), []
    if steps:
        sentences.append(f"The variables were preprocessed, in this order, by: {steps}.")
    chosen = "The preprocessing, the ridge" if _chosen(model) else "The ridge"
    return [
        *sentences,
        "The pooled covariance of the standardised variables was regularised by a ridge, which may "
        "be lighter for variables with a high F ratio. Isolated distant observations were set "
        "aside, and labels that held-out scores put in doubt counted less. "
        f"{chosen} and the scale of the probabilities were chosen by leave-one-out log loss.",
    ]


def _chosen(model: Model) -> bool:
    asked = model.settings.recipe.flexible
    return asked is not None and asked.transforms == "auto"
