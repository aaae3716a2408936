"""The first lines: any warning, and how well the classes separate."""

from __future__ import annotations

import numpy as np

from robustda.analysis.form import blanks_sentences
from robustda.analysis.study import Study
from robustda.analysis.tables.case_tables import confused_pairs
from robustda.analysis.tables.effects import closest_pair
from robustda.analysis.weighting import heavy_losses
from robustda.report.material import Material
from robustda.report.parts import Finding, Section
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
    findings.append(_separation(study))
    findings += [Finding(own.answer, own.evidence) for own in study.ablations.values()]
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
    evidence = [
        f"The rule puts {figure(ratio.percent)}% of held-out rows in the right class (95% "
        f"interval {figure(ratio.low)} to {figure(ratio.high)}; {validation.description}). "
        f"{validation.chance_rule.capitalize()} gives {figure(chance)}%."
    ]
    if study.test is not None:
        evidence.append(f"On the test file it gets {figure(study.test.hit_ratio)}%.")
    if ratio.low <= chance:
        answer = f"The rule is not clearly better than {validation.chance_rule}."
    else:
        gain = (ratio.percent - chance) / (100 - chance)
        answer = f"The classes separate {next(word for least, word in GRADES if gain >= least)}."
        evidence += _hardest(study, names)
    if validation.permutations is not None:
        evidence.append(validation.permutations.sentence)
    found = validation.lead.sensitivity
    if np.nanmin(found) < ratio.percent - LAGGING:
        k = int(np.nanargmin(found))
        if found[k]:
            evidence.append(f"Only {percent(found[k] / 100)} of class {names[k]} are recognised.")
        else:
            evidence.append(f"No row of class {names[k]} is recognised.")
    return Finding(answer, " ".join(evidence))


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
