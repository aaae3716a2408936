"""A methods paragraph that can go into a paper, built from what the fit did."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robustda import __version__
from robustda.analysis.form import subgroups
from robustda.analysis.study import Study
from robustda.analysis.weighting import prior_source
from robustda.core.mixtures.mixture import MixtureDensities
from robustda.core.rank import invertible
from robustda.model.model import Model
from robustda.model.wide.description import searched_wide, wide_methods
from robustda.report.parts import Code, Note, Part, Section
from robustda.text.words import counted, joined, percent

MOST_NAMES = 12
FLEXIBLE_GIST = "RobustDA, a robust fit that also chooses its transforms and its form"
# By the words with which a paragraph cites them. Each method and each section brings its own.
REFERENCES = {
    "Aitchison, 1982": "Aitchison, J. (1982). The statistical analysis of compositional data. "
    "Journal of the Royal Statistical Society B 44, 139-177.",
    "Box, 1949": "Box, G. E. P. (1949). A general distribution theory for a class of likelihood "
    "criteria. Biometrika 36, 317-346.",
    "Fisher, 1936": "Fisher, R. A. (1936). The use of multiple measurements in taxonomic "
    "problems. Annals of Eugenics 7, 179-188.",
    "Friedman, 1989": "Friedman, J. H. (1989). Regularized discriminant analysis. Journal of the "
    "American Statistical Association 84, 165-175.",
    "Hastie and Tibshirani, 1996": "Hastie, T. and Tibshirani, R. (1996). Discriminant analysis "
    "by Gaussian mixtures. Journal of the Royal Statistical Society B 58, 155-176.",
    "Hastie, Tibshirani and Buja, 1994": "Hastie, T., Tibshirani, R. and Buja, A. (1994). Flexible "
    "discriminant analysis by optimal scoring. Journal of the American Statistical Association 89, "
    "1255-1270.",
    "Rao, 1948": "Rao, C. R. (1948). The utilization of multiple measurements in problems of "
    "biological classification. Journal of the Royal Statistical Society B 10, 159-203.",
}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]

    def section(self, command: str) -> Section:
        parts: list[Part] = [self.paragraph]
        if command:
            parts += ["This command reproduces the analysis:", Code(command)]
        return Section("methods", "Methods", [*parts, "References:", *map(Note, self.references)])


def cited(sentences: Iterable[str], references: Iterable[str]) -> Methods:
    """The paragraph, with ours that it cites, and those others whose first author it names."""
    paragraph = " ".join(sentences)
    ours = {entry for name, entry in REFERENCES.items() if name in paragraph}
    others = {entry for entry in references if entry.partition(",")[0] in paragraph}
    return Methods(paragraph, sorted(ours | others))


def study_methods(study: Study, sections: Sequence[Section]) -> Methods:
    model = study.model
    source = (
        "after Hastie and Tibshirani, 1996"
        if model.form == "mixture"
        else "Fisher, 1936; Rao, 1948"
    )
    sentences = [
        f"{counted(sum(study.class_counts.values()), 'observation')} in "
        f"{counted(len(model.classes), 'class')} were analysed by {model.form} discriminant "
        f"analysis ({source}) of {counted(len(model.schema.features), 'variable')}, with robustda "
        f"{__version__}.",
        *_variables(study),
        *_estimation(model),
        *_weights(study),
        *_decision(model),
        *_validation(study),
        *(sentence for section in sections for sentence in section.methods),
    ]
    more = [reference for section in sections for reference in section.references]
    return cited(sentences, [*model.settings.declared.references, *more])


def _variables(study: Study) -> Iterator[str]:
    model, block = study.model, study.data.block
    if study.selection is not None:
        yield (
            f"The variables were chosen from {study.selection.candidates:,} by stepwise Wilks' "
            "lambda."
        )
    if not model.schema.numeric:
        yield "Categorical variables were coded as indicators against their commonest level."
    if block.weights is not None:
        yield "Observations were weighted by the frequencies given."
    if model.missing_codes:
        codes = sorted({code for own in model.missing_codes.values() for code in own})
        yield (
            f"In {joined(model.missing_codes, MOST_NAMES)}, the codes for values not measured "
            f"({joined(f'{code:.10g}' for code in codes)}) were treated as missing."
        )
    if incomplete := np.isnan(model.transforms.forward(block.values)).any(axis=1).sum():
        fate = {
            "refused": "were left out of the fit",
            "filled": "had them filled with their expected values under robustda's default fit",
            "handled": "entered the fit with the values that they had",
        }[model.settings.declared.blanks]
        share = percent(incomplete / len(block))
        yield (
            f"Observations with missing values ({share}) {fate}, and were classified from the rest."
        )


def _estimation(model: Model) -> Iterator[str]:
    if searched_wide(model):
        yield from wide_methods(model)
        return
    yield from _choices(model)
    if isinstance(model.densities, MixtureDensities):
        yield from _mixture(model, model.densities)
        return
    settings, moments = model.settings, model.moments
    yield settings.declared.describe()
    if model.form == "quadratic" and settings.pooling:
        yield (
            "Each class's covariance was blended with the pooled one, giving the other classes' "
            f"observations the weight {settings.pooling:.2g} (Friedman, 1989)."
        )
    if settings.shrinkage:
        yield f"Correlations were shrunk towards zero by a share of {settings.shrinkage:.2g}."
    if settings.recipe.penalty is not None:
        yield "A penalty matrix was added to the covariance."
    elif not settings.shrinkage and not invertible(moments.pooled):
        yield "The covariance was singular, and a ridge was added to it."


def _choices(model: Model) -> Iterator[str]:
    asked = model.settings.recipe.flexible
    if asked is None:
        return
    pairs = zip(model.schema.encoded_names, model.column_names, strict=True)
    changed = joined((new for old, new in pairs if new != old), MOST_NAMES)
    if asked.transforms == "auto" and model.choice is not None:
        yield (
            "Logarithms and square roots were tried for each numeric variable, and kept where they "
            "raised the likelihood within classes and did not worsen held-out predictions; "
            + (f"the analysis used {changed}." if changed else "none was kept.")
        )
    elif changed:
        yield f"Variables were transformed to {changed}."
    if "clr(" in changed:
        yield "Here clr is the centred log-ratio (Aitchison, 1982)."
    if asked.form == "auto" and model.choice is not None:
        yield (
            "The form was chosen among linear, quadratic and mixture rules by held-out log "
            "loss, a richer form being taken only if it was ahead by more than noise."
        )


def _mixture(model: Model, densities: MixtureDensities) -> Iterator[str]:
    members = [member for member in densities.members if member.weight]
    most = max(int(np.bincount(member.components.owners).max()) for member in members)
    kinds = {member.components.freedom for member in members}
    shapes = sorted(
        "normal" if k is None else f"Student's t with {k:g} degrees of freedom" for k in kinds
    )
    yield (
        "A high-breakdown fit first set gross observations aside and replaced single outlying "
        "cells. Each class's log density was then a weighted sum of those of "
        f"{counted(len(members), 'mixture')}, with at most {counted(most, 'component')} in a class "
        f"({' or '.join(shapes)})."
    )
    if ranked := sum(member.ranked for member in members):
        yield f"The variables' normal scores took the place of their values in {ranked} of these."
    if densities.splines is not None:
        yield (
            "To this was added a ridge regression of the classes on piecewise linear functions of "
            "the normal scores and on products of such functions (after Hastie, Tibshirani and "
            "Buja, 1994)."
        )
    yield (
        "The components' covariances were blended with the pooled one (Friedman, 1989), and the "
        "mixtures and their weights were chosen by held-out log loss."
    )
    if found := subgroups(model):
        yield f"The subgroups reported are {len(found):,} components of one of these mixtures."


def _weights(study: Study) -> Iterator[str]:
    if study.model.settings.declared.robust:
        among = " of the sample used for validation" if study.source.sampled else ""
        count = counted(study.set_aside, "observation") if study.set_aside else "no observation"
        yield f"The fit set aside {count}{among}."


def _decision(model: Model) -> Iterator[str]:
    if model.posteriors.sharpness != 1 or model.posteriors.shifts is not None:
        shifted = (
            " and adding a constant for each class" if model.posteriors.shifts is not None else ""
        )
        yield (
            "Posterior probabilities were calibrated on held-out observations, by scaling the log "
            f"densities by {model.posteriors.sharpness:.2g}{shifted}."
        )
    yield f"The analysis used priors {prior_source(model)}."
    if model.costs is not None:
        yield "Each observation went to the class of least expected cost, under the costs given."


def _validation(study: Study) -> Iterator[str]:
    among = (
        f" on a sample of {study.data.rows.n_rows:,} observations" if study.source.sampled else ""
    )
    yield (
        f"The hit ratio was estimated by {study.validation.description}{among}, with every choice "
        "made afresh without the held-out observations. Rules were compared on the same "
        "observations, by McNemar's test and by their Brier scores."
    )
