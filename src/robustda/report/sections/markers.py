"""Which of many columns differ, how many a rule needs, and how sure the choice of them is."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from robustda.analysis.markers import sizes
from robustda.analysis.markers.profile import Profile
from robustda.analysis.markers.ranking import LEVEL, RESAMPLES, SHUFFLES
from robustda.analysis.study import Study
from robustda.candidates.source import LEAST_COLUMNS
from robustda.data.spectra import spectrum_of
from robustda.data.transforms.whole_rows import RunStep
from robustda.report.figures import markers
from robustda.report.figures.scene import Scene
from robustda.report.material import Material
from robustda.report.parts import HALF, WHOLE, Note, Part, Plate, Section
from robustda.text.tables import Finding
from robustda.text.words import joined, listed

# The table has every finding, within these lengths.
FEWEST_LINES, MOST_LINES = 20, 100
NAMED = 5
KRUSKAL = (
    "Kruskal, W. H. and Wallis, W. A. (1952). Use of ranks in one-criterion variance analysis. "
    "Journal of the American Statistical Association 47, 583-621."
)


def overview(material: Material) -> Section | None:
    """Spectra have a section of their own in its place."""
    profile = material.study.profile
    if profile is None or len(profile.data.schema.profile_columns) < LEAST_COLUMNS:
        return None
    if spectrum_of(profile.data.schema, profile.data.block.values) is not None:
        return None
    scene = replace(material.scene, block=profile.block)
    how = "normalised, " if profile.total is not None else ""
    caption = (
        f"Of the {how}standardised columns, with skewed amounts on a log scale. The labels play no "
        "part, so look here for batches and odd samples. Classes that overlap may still be told "
        "apart."
    )
    draw = partial(markers.components, profile=profile, scene=scene)
    plate = Plate("Principal components", caption, draw, (WHOLE[0], 4.2), HALF)
    return Section("overview", "The samples", [plate], folded=False)


def choice(material: Material) -> Section | None:
    """For a rule whose columns were chosen."""
    study = material.study
    if study.selection is None:
        return None
    findings, methods = [], []
    if text := sizes.disagreement(study.selection, study.validation):
        findings.append(Finding("The chosen columns differ from fold to fold.", text))
    parts: list[Part] = []
    if study.by_size:
        size, chance = len(study.selection.columns), study.validation.chance
        caption = "On held-out rows, with the 95% interval. Each fold chose its own columns."
        draw = partial(markers.hits_by_size, results=study.by_size, chosen=size, chance=chance)
        plate = Plate(
            "Hit ratio against the number of columns", caption, draw, (WHOLE[0], 3.4), HALF
        )
        parts = [plate, sizes.size_table(study.by_size)]
        methods.append(
            f"Variables were only added, up to {study.model.settings.recipe.max_columns:,}, by a "
            "lambda that was taken from their normal scores (or from a spectrum as measured) with "
            "shrunken correlations."
        )
    return Section("size", "How many columns are needed", parts, findings, methods, folded=False)


def section(material: Material) -> Section | None:
    study, profile = material.study, material.study.profile
    if profile is None:
        return None
    ranking = profile.ranking
    lines = min(max(ranking.findings, FEWEST_LINES), MOST_LINES)
    parts: list[Part] = [
        *_plates(material, profile),
        ranking.table(study.whole.classes.tolist(), lines),
    ]
    if lines < len(ranking.columns):
        parts.append(Note(f"These are the first {lines}. --json has all the columns."))
    if profile.total is not None:
        parts.append(Note(profile.total_sentence()))
    steps = [step.described() for step in profile.steps.steps if isinstance(step, RunStep)]
    if profile.counts and profile.total_differs:
        steps.insert(0, "thinning each class's reads to the depth of the shallowest")
    after = f" after {', then '.join(steps)}," if steps else ""
    adjusted = f" adjusted for {joined(profile.covariates)}," if profile.covariates else ""
    by_group = "" if study.data.groups is None else " by group"
    method = (
        f"Variables were ranked by the Kruskal-Wallis statistic (Kruskal and Wallis, 1952),{after}"
        f"{adjusted} with false discovery rates from {SHUFFLES} permutations of the "
        f"labels{by_group}, and stability from {RESAMPLES} random halves of the observations."
    )
    findings = [_finding(study, profile)]
    return Section("markers", "Which columns differ", parts, findings, [method], [KRUSKAL], False)


def _plates(material: Material, profile: Profile) -> list[Plate]:
    ranking, scene = profile.ranking, Scene(material.study.model, profile.block, np.arange(0))
    if not (ranking.highest >= 0).any():
        return []
    caption = (
        "Each point is a column. Those at a false discovery rate of "
        f"{LEVEL:.0%} have the colour of the class in which they are highest."
    )
    volcano = partial(markers.volcano, ranking=ranking, scene=scene)
    leading = partial(markers.leading, profile=profile, scene=scene)
    how = "Each class's median, its middle half, and the range of nine tenths of its rows."
    return [
        Plate("Volcano plot", caption, volcano, (HALF[0], 3.9)),
        Plate("The leading columns, by class", how, leading, (HALF[0], 3.9)),
    ]


def _finding(study: Study, profile: Profile) -> Finding:
    if found := profile.ranking.findings:
        best = listed(profile.ranking.columns[: min(found, NAMED)])
        evidence = f"Taken one at a time, the strongest: {best}."
    elif study.validation.lead.hit_ratio.low > study.validation.chance and not study.ablations:
        evidence = "The columns separate the classes together, but none does so clearly alone."
    else:
        evidence = "The best of them is no better than the best with shuffled labels often is."
    return Finding(profile.verdict(), evidence)
