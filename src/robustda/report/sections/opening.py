"""The first lines: any warning, and how well the classes separate."""

from __future__ import annotations

import numpy as np

from robustda.analysis.form import blanks_sentences
from robustda.analysis.measures.findings import leading
from robustda.analysis.measures.intervals import WORDS
from robustda.analysis.study import Study
from robustda.analysis.tables.case_tables import confused_pairs
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.validation.hit_ratios import Validation
from robustda.analysis.weighting import heavy_losses
from robustda.report.material import Material
from robustda.report.parts import Section
from robustda.text.tables import Finding
from robustda.text.words import counted, figure, joined, percent

# Words for the share of the chance rate's mistakes that the rule avoids.
GRADES = ((0.9, "very well"), (0.7, "well"), (0.35, "moderately well"), (0.0, "only weakly"))
# A class is named if it is recognised this many points less often than the rows as a whole.
LAGGING = 10
NAMED_PAIRS = 3


def section(material: Material) -> Section:
    study, findings = material.study, []
    if losses := heavy_losses(study):
        advice = "Those rows may be dirt, or a real part of their class. See the rows to check."
        findings.append(Finding(losses, advice))
    findings += [_separation(study), *study.warnings]
    if blanks := blanks_sentences(study.model):
        findings.append(Finding(*blanks))
    if study.source.sampled:
        sample = counted(study.data.rows.n_rows, "row")
        evidence = f"A sample of {sample} gives the hit ratios, the figures and the rows to check."
        findings.append(Finding("The rule was fitted on all rows.", evidence))
    return Section("opening", "", findings=findings)


def _separation(study: Study) -> Finding:
    validation, model = study.validation, study.model
    ratio, chance = validation.lead.hit_ratio, validation.chance
    names = [str(label) for label in model.classes.tolist()]
    if validation.aim.headline == "hit_ratio":
        evidence = [
            f"The rule puts {figure(ratio.percent)}% of held-out rows in the right class (95% "
            f"interval {figure(ratio.low)} to {figure(ratio.high)}; {validation.description}). "
            f"{validation.chance_rule.capitalize()} gives {figure(chance)}%."
        ]
    else:
        evidence = [
            f"Held-out rows give {leading(validation.measured(), model)}, with 95% intervals "
            f"({validation.description}). Without the columns, the "
            f"{WORDS[validation.aim.headline]} would be {figure(validation.headline_by_chance, 3)}."
        ]
    if study.test is not None:
        evidence.append(f"The test rows give {leading(study.test.measured(), model)}.")
    if (gain := _gain(validation)) is None:
        rival = (
            validation.chance_rule
            if validation.aim.headline == "hit_ratio"
            else "ignoring the columns"
        )
        answer = f"The rule is not clearly better than {rival}."
    else:
        answer = f"The classes separate {next(word for least, word in GRADES if gain >= least)}."
        evidence += _hardest(study, names)
    if validation.permutations is not None:
        evidence.append(validation.permutations.sentence)
    found = validation.lead.sensitivity
    if 0 < np.nanmin(found) < ratio.percent - LAGGING:
        k = int(np.nanargmin(found))
        evidence.append(f"Only {percent(found[k] / 100)} of class {names[k]} are recognised.")
    return Finding(answer, " ".join(evidence))


def _gain(validation: Validation) -> float | None:
    """The share of the way from chance to no mistakes. None if the interval reaches chance."""
    name, chance = validation.aim.headline, validation.headline_by_chance
    estimate, low, high = validation.measured()[name]
    if name == "expected_cost":
        return 1 - estimate / chance if high < chance else None
    return (estimate - chance) / (1 - chance) if low > chance else None


def _hardest(study: Study, names: list[str]) -> list[str]:
    """The classes that are hardest to tell apart."""
    model, pairs = study.model, confused_pairs(study.validation.lead.confusion)[:NAMED_PAIRS]
    if len(names) > 3 and pairs:
        mixed = (f"{names[a]} with {names[b]} ({counted(n, 'time')})" for a, b, n in pairs)
        return [f"It most often confuses {joined(mixed)}."]
    if model.functions is None:
        return []  # Such a rule can part classes whose centres coincide.
    apart = study.separations[study.method]
    a, b = closest_pair(apart)
    pair = f"{names[a]} and {names[b]}"
    which = f"The closest classes, {pair}," if len(names) > 2 else f"The centres of {pair}"
    among = " among held-out rows" if study.held_out_scores else ""
    return [f"{which} are {figure(apart[a, b])} standard deviations apart{among}."]
