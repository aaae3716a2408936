"""Which of many columns differ, how many a rule needs, and how sure the choice of them is."""

from __future__ import annotations

from functools import partial

from robustda.analysis import markers
from robustda.analysis.ranking import RESAMPLES, SHUFFLES, Ranking
from robustda.analysis.study import Study
from robustda.report.figures.markers import hits_by_size
from robustda.report.material import Material
from robustda.report.parts import HALF, WHOLE, Finding, Note, Part, Plate, Section
from robustda.text.words import listed

# The table has every finding, within these lengths.
FEWEST_LINES, MOST_LINES = 20, 100
NAMED = 5
KRUSKAL = (
    "Kruskal, W. H. and Wallis, W. A. (1952). Use of ranks in one-criterion variance analysis. "
    "Journal of the American Statistical Association 47, 583-621."
)


def choice(material: Material) -> Section | None:
    """For a rule whose columns were chosen."""
    study = material.study
    if study.selection is None:
        return None
    findings, methods = [], []
    if text := markers.disagreement(study.selection, study.validation):
        findings.append(Finding("The chosen columns differ from fold to fold.", text))
    parts: list[Part] = []
    if study.by_size:
        size, chance = len(study.selection.columns), study.validation.chance
        caption = "On held-out rows, with the 95% interval. Each fold chose its own columns."
        draw = partial(hits_by_size, results=study.by_size, chosen=size, chance=chance)
        plate = Plate(
            "Hit ratio against the number of columns", caption, draw, (WHOLE[0], 3.4), HALF
        )
        parts = [plate, markers.size_table(study.by_size)]
        methods.append(
            f"Variables were only added, up to {study.model.settings.recipe.max_columns:,}, by a "
            "lambda that was taken from their normal scores (or from a spectrum as measured) with "
            "shrunken correlations."
        )
    return Section("size", "How many columns are needed", parts, findings, methods, folded=False)


def section(material: Material) -> Section | None:
    study, ranking = material.study, material.study.ranking
    if ranking is None:
        return None
    lines = min(max(ranking.findings, FEWEST_LINES), MOST_LINES)
    parts: list[Part] = [markers.ranking_table(ranking, study.whole.classes.tolist(), lines)]
    if lines < len(ranking.columns):
        parts.append(Note(f"These are the first {lines}. --json has all the columns."))
    if study.selection is None and study.model.formulas:
        parts.append(Note("The columns were ranked after the rule's preprocessing."))
    by_group = "" if study.data.groups is None else " by group"
    method = (
        "Variables were ranked by the Kruskal-Wallis statistic (Kruskal and Wallis, 1952), with "
        f"false discovery rates from {SHUFFLES} permutations of the labels{by_group}, and "
        f"stability from {RESAMPLES} random halves of the observations."
    )
    findings = [_finding(study, ranking)]
    return Section("markers", "Which columns differ", parts, findings, [method], [KRUSKAL], False)


def _finding(study: Study, ranking: Ranking) -> Finding:
    if ranking.findings:
        best = listed(ranking.columns[: min(ranking.findings, NAMED)])
        evidence = f"Taken one at a time, the strongest: {best}."
    elif study.validation.lead.hit_ratio.low > study.validation.chance:
        evidence = "The columns separate the classes together, but none does so clearly alone."
    else:
        evidence = "The best of them is no better than the best with shuffled labels often is."
    return Finding(markers.verdict(ranking), evidence)
