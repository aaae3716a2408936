"""The answer of a study, in plain sentences."""

from __future__ import annotations

import numpy as np

from robustda.analysis.diagnosis.verdicts import VERDICTS
from robustda.analysis.study import Study
from robustda.analysis.tables.effects import closest_pair, column_shares
from robustda.analysis.validation.hit_ratios import Difference
from robustda.report.parts import Finding
from robustda.text.terminal import clip
from robustda.text.words import counted, figure, listed

# Words for the share of the chance rate's mistakes that the rule avoids.
GRADES = ((0.9, "very well"), (0.7, "well"), (0.35, "moderately well"), (0.0, "only weakly"))
# A column that adds less than this share to the others is called redundant.
LITTLE = 0.01
# With enough rows any gap is more than noise. One of fewer points than this is called slight.
SLIGHT = 0.5
KINDS = {
    "bad_cell": "with a cell that does not fit the rest of the row",
    "wrong_label": "that {fit} another class better",
    "outlier": "that {fit} no class",
}


def _percent(value: float) -> str:
    return f"{figure(value)}%"


def _gap(gap: Difference) -> str:
    if abs(gap.points) < 0.05:
        return "so they do equally well"
    chance = "p < 0.001" if gap.p_value < 0.001 else f"p = {gap.p_value:.2g}"
    verdict = "more than noise" if gap.real else "within noise"
    return f"a gap of {figure(abs(gap.points))} points that is {verdict} ({chance})"


def separation(study: Study) -> Finding:
    validation, model = study.validation, study.model
    ratio, chance = validation.lead.hit_ratio, validation.chance
    a, b = closest_pair(model)
    apart = model.separations[a, b]
    if ratio.low > chance:
        gain = (ratio.percent - chance) / (100 - chance)
        answer = f"The classes separate {next(word for least, word in GRADES if gain >= least)}."
    else:
        answer = f"The rule is not clearly better than {validation.chance_rule}."
    evidence = [
        f"The rule puts {_percent(ratio.percent)} of held-out rows in the right class (95% "
        f"interval {figure(ratio.low)} to {figure(ratio.high)}; {validation.description}). "
        f"{validation.chance_rule.capitalize()} gives {_percent(chance)}."
    ]
    if study.test is not None:
        evidence.append(f"On the test file it gets {_percent(study.test.hit_ratio)}.")
    if ratio.low > chance:
        which = "The closest classes, {}," if len(model.classes) > 2 else "The centres of {}"
        pair = which.format(listed(model.classes[[a, b]].tolist()))
        evidence.append(f"{pair} are {figure(apart)} standard deviations apart.")
    found = validation.lead.sensitivity
    if np.nanmin(found) < ratio.percent - 10:
        weakest = clip(validation.classes.tolist()[np.nanargmin(found)])
        evidence.append(
            f"Only {figure(float(np.nanmin(found)))}% of class {weakest} are recognised."
        )
    return Finding(answer, " ".join(evidence))


def robustness(study: Study) -> Finding:
    validation, scores = study.validation, study.validation.scores
    robust = "reweighted" if study.method == "classical" else validation.lead.name
    if "classical" not in scores or robust not in scores:
        why = " ".join(validation.failures.get(name, "") for name in ("classical", robust))
        return Finding("The robust and the classical rule could not be compared.", why.strip())
    gap = validation.difference(robust, "classical")
    if not gap.real:
        answer = "Robustness made no clear difference to the hit ratio."
    elif abs(gap.points) < SLIGHT:
        answer = "Robustness made only a slight difference to the hit ratio."
    else:
        answer = "Robustness mattered." if gap.points > 0 else "The classical rule did better."
    evidence = (
        f"The robust rule ({robust}) gets {_percent(scores[robust].hit_ratio.percent)} and the "
        f"classical rule {_percent(scores['classical'].hit_ratio.percent)}, {_gap(gap)}."
    )
    if study.method != "classical":
        among = " of the sample" * study.source.sampled
        rows = counted(study.set_aside, "row") if study.set_aside else "no row"
        evidence += f" The robust fit set aside {rows}{among}."
    return Finding(answer, evidence)


def columns(study: Study) -> Finding:
    model, names = study.model, study.model.schema.encoded_names
    alone, added, order = column_shares(model)
    leading = order[: min(3, max(len(names) // 2, 1))]
    best, most = int(alone.argmax()), int(added.argmax())
    evidence = [
        f"Taken alone, {clip(names[best])} separates best: {100 * alone[best]:.0f}% of its "
        "variance lies between the classes."
    ]
    if len(names) > 1:
        who = "it also" if most == best else clip(names[most])
        evidence.append(f"Given the other columns, {who} adds the most.")
    idle = [name for name, a, b in zip(names, alone, added, strict=True) if max(a, b) < LITTLE]
    if 0 < len(idle) < len(names):
        verb = "adds" if len(idle) == 1 else "add"
        evidence.append(f"Alone or with the others, {listed(idle, 5)} {verb} almost nothing.")
    if study.selection is not None:
        kept, candidates = len(study.selection.columns), study.selection.candidates
        evidence.append(f"Stepwise selection kept {kept:,} of {counted(candidates, 'column')}.")
    chosen = listed(names[j] for j in leading)
    if study.validation.lead.hit_ratio.low <= study.validation.chance:
        evidence.append("With a rule this weak, the order may be chance.")
    subject = "column that matters most is" if len(leading) == 1 else "columns that matter most are"
    return Finding(f"The {subject} {chosen}.", " ".join(evidence))


def suspects(study: Study) -> Finding:
    diagnosis, among = study.diagnosis, " of the sample" * study.source.sampled
    counts = dict(zip(VERDICTS, np.bincount(diagnosis.verdict, minlength=4).tolist(), strict=True))
    total = len(diagnosis.verdict) - counts["ok"]
    masked = " A classical fit can hide outliers: method auto would show them."
    masked *= study.method == "classical"
    if not total:
        return Finding(f"No row{among} needs checking.", f"Each fits its own class.{masked}")
    kinds = [
        f"{counts[verdict]:,} {kind.format(fit='fits' if counts[verdict] == 1 else 'fit')}"
        for verdict, kind in KINDS.items()
        if counts[verdict]
    ]
    worst = int(diagnosis.worst(1)[0])
    sentence = diagnosis.sentence(worst)
    return Finding(
        f"{counted(total, 'row')}{among} should be checked.",
        f"That is {100 * total / len(diagnosis.verdict):.2g}% of the rows: {', '.join(kinds)}. The "
        f"worst is {study.where(worst)}: {sentence}{'.' * (sentence[-1] not in '.?')}{masked}",
    )


def other_form(study: Study) -> Finding | None:
    validation, other = study.validation, study.other_form
    if other is None or other not in validation.scores:
        return None
    gap, quadratic = (
        validation.difference(other, validation.lead.name),
        study.model.densities.normal.quadratic,
    )
    form, remedy = ("linear", "without") if quadratic else ("quadratic", "with")
    clear = gap.real and abs(gap.points) >= SLIGHT
    better = clear and gap.points > 0
    verdict = "do better" if better else "do worse" if clear else "not do clearly better"
    evidence = (
        f"With {'one covariance for all classes' if quadratic else 'a covariance for each class'}, "
        f"the hit ratio is {_percent(validation.scores[other].hit_ratio.percent)} against "
        f"{_percent(validation.hit_ratio)}, {_gap(gap)}."
    )
    return Finding(
        f"A {form} rule would {verdict}.", evidence + f" Fit again {remedy} --quadratic." * better
    )
