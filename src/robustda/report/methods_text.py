"""A methods paragraph that can go into a paper, built from what the fit did."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robustda.analysis.form import preprocessing, transformed, undetected
from robustda.analysis.study import Study
from robustda.analysis.weighting import prior_source
from robustda.core.rank import invertible
from robustda.model.model import Model
from robustda.model.recipe import YOUDEN
from robustda.report.parts import Code, Note, Part, Section
from robustda.text.words import counted, joined, percent
from robustda.version import __version__

MOST_NAMES = 12
COMPARISONS = {
    "hit_ratio": "McNemar's test",
    "auc": "DeLong's test of their AUCs",
    "expected_cost": "a paired test of their costs",
}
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
    "Geurts, Ernst and Wehenkel, 2006": "Geurts, P., Ernst, D. and Wehenkel, L. (2006). Extremely "
    "randomized trees. Machine Learning 63, 3-42.",
    "Hastie and Tibshirani, 1986": "Hastie, T. and Tibshirani, R. (1986). Generalized additive "
    "models. Statistical Science 1, 297-310.",
    "Hastie and Tibshirani, 1996": "Hastie, T. and Tibshirani, R. (1996). Discriminant analysis "
    "by Gaussian mixtures. Journal of the Royal Statistical Society B 58, 155-176.",
    "Hastie, Tibshirani and Buja, 1994": "Hastie, T., Tibshirani, R. and Buja, A. (1994). Flexible "
    "discriminant analysis by optimal scoring. Journal of the American Statistical Association 89, "
    "1255-1270.",
    "Kish, 1965": "Kish, L. (1965). Survey Sampling. Wiley, New York.",
    "Rao, 1948": "Rao, C. R. (1948). The utilization of multiple measurements in problems of "
    "biological classification. Journal of the Royal Statistical Society B 10, 159-203.",
    "Wolpert, 1992": "Wolpert, D. H. (1992). Stacked generalization. Neural Networks 5, 241-259.",
}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]

    def section(self, command: str, study_file: str = "") -> Section:
        parts: list[Part] = [self.paragraph]
        if command:
            parts += ["This command reproduces the analysis:", Code([command])]
        if study_file:
            parts += ["This is its study file:", Code(study_file.strip().split("\n"))]
        return Section("methods", "Methods", [*parts, "References:", *map(Note, self.references)])


def cited(sentences: Iterable[str], references: Iterable[str]) -> Methods:
    """The paragraph, with ours that it cites, and those others whose first author it names."""
    paragraph = " ".join(sentences)
    ours = {entry for name, entry in REFERENCES.items() if name in paragraph}
    others = {entry for entry in references if entry.partition(",")[0] in paragraph}
    return Methods(paragraph, sorted(ours | others))


def study_methods(study: Study, sections: Sequence[Section]) -> Methods:
    model = study.model
    sentences = [
        f"{counted(sum(study.class_counts.values()), 'observation')} in "
        f"{counted(len(model.classes), 'class')} were analysed by {model.form} discriminant "
        f"analysis ({model.scorer.source}) of "
        f"{counted(len(model.schema.features), 'variable')}, with robustda "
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
    if changes := study.source.changes:
        yield f"After the data were checked, {changes.text('observation')}."
    if study.selection is not None:
        yield (
            f"The variables were chosen from {study.selection.candidates:,} by stepwise Wilks' "
            "lambda."
        )
    if not model.schema.numeric:
        yield "Categorical variables were coded as indicators against their commonest level."
    if study.source.sampling_weights:
        yield (
            "Observations had sampling weights, which were scaled to sum to the effective sample "
            "size (Kish, 1965)."
        )
    elif block.weights is not None:
        yield "Observations were weighted by the frequencies given."
    if (groups := model.settings.groups) and model.posteriors.calibrated:
        yield (
            f"The observations came in {groups:,} groups, which were weighted by their effective "
            "sizes and held out whole in every choice."
        )
    if model.missing_codes:
        codes = sorted({code for own in model.missing_codes.values() for code in own})
        yield (
            f"In {joined(model.missing_codes, MOST_NAMES)}, the codes for values not measured "
            f"({joined(f'{code:.10g}' for code in codes)}) were treated as missing."
        )
    if low := undetected(model):
        yield (
            f"In {counted(len(low), 'variable')}, a missing value was taken to be below the limit "
            "of detection, and set to half the variable's lowest value (or nearer, if it varied "
            "little)."
        )
    if model.ranges:
        columns = joined(model.ranges, MOST_NAMES)
        yield f"Values outside the valid ranges given for {columns} were treated as missing."
    if model.settings.recipe.labels == "certain":
        yield "All labels were taken to be right."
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
    yield from _choices(model)
    if own := model.scorer.methods():
        certain = model.settings.recipe.labels == "certain"
        yield (
            "A high-breakdown fit first set gross observations aside and left out single outlying "
            "cells" + ("." if certain else ", and evidently wrong labels counted less.")
        )
        yield from own
        return
    settings, moments = model.settings, model.moments
    yield settings.declared.describe()
    if moments.quadratic and model.pooling:
        yield (
            "Each class's covariance was blended with the pooled one, giving the other classes' "
            f"observations the weight {model.pooling:.2g} (Friedman, 1989)."
        )
    if model.shrinkage:
        yield f"Correlations were shrunk towards zero by a share of {model.shrinkage:.2g}."
    if settings.recipe.penalty is not None:
        yield "A penalty matrix was added to the covariance."
    elif not model.shrinkage and not invertible(moments.pooled):
        yield "The covariance was singular, and a ridge was added to it."


def _choices(model: Model) -> Iterator[str]:
    asked = model.settings.recipe.flexible
    if asked is None:
        return
    changed = joined(transformed(model), MOST_NAMES)
    if steps := preprocessing(model):
        yield f"The variables were preprocessed, in this order, by: {'; '.join(steps)}."
        if asked.transforms == "auto":
            yield (
                "Steps were chosen by held-out log loss, but counts of reads are always normalised."
            )
    elif asked.transforms == "auto" and model.choice is not None:
        yield (
            "Logarithms and square roots were tried for each numeric variable, and kept where they "
            "raised the likelihood within classes and did not worsen held-out predictions; "
            + (f"the analysis used {changed}." if changed else "none was kept.")
        )
    elif changed:
        yield f"Variables were transformed to {changed}."
    if "clr(" in changed:
        yield "Here clr is the centred log-ratio (Aitchison, 1982)."
    if model.choice is not None and model.choice.compared:
        yield (
            f"The form was chosen among {joined(model.choice.compared)} rules by held-out log "
            "loss, a richer form being taken only if it was ahead by more than noise."
        )


def _weights(study: Study) -> Iterator[str]:
    if study.model.settings.declared.robust:
        among = " of the sample used for validation" if study.source.sampled else ""
        count = counted(study.set_aside, "observation") if study.set_aside else "no observation"
        yield f"The fit set aside {count}{among}."


def _decision(model: Model) -> Iterator[str]:
    if model.posteriors.calibrated:
        yield (
            "Posterior probabilities were calibrated on held-out observations, by dividing the log "
            f"densities by a temperature of {model.posteriors.temperature:.2g} and adding a "
            "constant for each class."
        )
    yield f"The analysis used priors {prior_source(model)}."
    if model.threshold is not None:
        chosen = model.settings.recipe.threshold == YOUDEN
        how = ", which maximised Youden's index among held-out observations" if chosen else ""
        yield (
            f"Class {model.classes[model.event]} was predicted from a probability of "
            f"{model.threshold:.3g}{how}."
        )
    elif model.costs is not None:
        yield "Each observation went to the class of least expected cost, under the costs given."


def _validation(study: Study) -> Iterator[str]:
    among = (
        f" on a sample of {study.data.rows.n_rows:,} observations" if study.source.sampled else ""
    )
    yield (
        f"The hit ratio was estimated by {study.validation.description}{among}, with every choice "
        "made afresh without the held-out observations. Rules were compared on the same "
        "observations, by "
        f"{COMPARISONS[study.validation.aim.headline]} and by their Brier scores."
    )
