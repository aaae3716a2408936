"""What `robustda fit --json` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from robustda.analysis.diagnosis.findings import CAUTION, shared_findings
from robustda.analysis.form import telling_blanks
from robustda.analysis.tables.summary import study_summary
from robustda.analysis.validation.reliability import sure_calls, under_priors
from robustda.analysis.weighting import prior_source

if TYPE_CHECKING:
    from robustda.analysis.study import Study
    from robustda.analysis.validation.hit_ratios import Validation


def fit_json(study: Study) -> dict[str, Any]:
    model, suspects = study.model, study.suspects()
    profile, classes = study.profile, model.classes.tolist()
    return {
        "rows": study.whole.rows.n_rows,
        "sampled_rows": study.data.rows.n_rows if study.source.sampled else None,
        "columns": model.schema.names,
        "column_labels": study.source.column_labels,
        "left_out": study.source.left_out,
        "missing_codes": model.missing_codes,
        "classes": study.class_counts,
        "method": study.method,
        "form": model.form,
        "transforms": model.formulas,
        "scorecard": study.scorecard and study.scorecard.table().to_json(),
        "telling_blanks": telling_blanks(model),
        "choice": model.choice and model.choice.saved(),
        "quadratic": model.moments.quadratic,
        "priors": dict(zip(study.class_counts, model.priors, strict=True)),
        "threshold": model.threshold,
        "prior_source": prior_source(model),
        "hit_ratio": {name: s.hit_ratio.percent for name, s in study.validation.scores.items()},
        "separation": study.least_separations,
        "separation_held_out": bool(study.held_out_scores),
        "permutation_p": study.validation.permutation_p,
        "validation": _validation(study.validation),
        "test": study.test and _validation(study.test),
        "selection": study.selection and [step._asdict() for step in study.selection.steps],
        "selected_in_folds": study.validation.selected,
        "hit_ratio_by_columns": [result._asdict() for result in study.by_size],
        "ranking": profile and _records(profile.ranking.listed(classes)),
        "total": profile and profile.total and _records(profile.total.listed(classes))[0],
        "hit_ratio_by_ablation": {name: own.record() for name, own in study.ablations.items()},
        "corrections": _corrections(study),
        "set_aside": study.source.rows[study.rows_set_aside],
        "suspects": _records(suspects),
        "findings": [finding.record(study) for finding in shared_findings(study)],
        "suspects_caution": CAUTION,
        "unknowns": _records(study.unknowns.columns) if study.unknowns else [],
        "warnings": [" ".join(finding) for finding in study.warnings],
        "notices": [*study.source.notices, *study.notices],
        "tables": study_summary(study).to_json(),
    }


def _corrections(study: Study) -> dict[str, Any] | None:
    if not (changes := study.source.changes):
        return None
    return {
        "cells": changes.cells,
        "labels": changes.labels,
        "excluded": sorted(changes.excluded),
        "kept": sorted(changes.kept),
        "hit_ratio": study.before_after and study.before_after._asdict(),
    }


def _records(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def measures_json(found: Validation) -> dict[str, Any]:
    event, drift = found.aim.event, found.shifts()
    strata = {
        level: {"rows": len(own.tested.rows), "measures": own.to_dict()}
        for level, own in found.by_stratum.items()
    }
    return {
        "event": None if event is None else found.classes.tolist()[event],
        "headline": found.aim.headline,
        "measures": found.measured().to_dict(),
        "by": strata or None,
        "drift": drift and _records(drift.listed()),
    }


def _validation(found: Validation) -> dict[str, Any]:
    methods: dict[str, dict[str, Any]] = found.to_dict()
    for name, score in found.scores.items():
        methods[name] |= {
            "sensitivity": score.sensitivity,
            "specificity": score.specificity,
            "confusion": score.confusion,
        }
        if score is not found.lead:
            methods[name]["p_value"] = found.gap(found.lead.name, name).p_value
    return {
        "description": found.description,
        **measures_json(found),
        "chance": found.chance,
        "sure_calls": {
            least: {"rows": c.rows, "rightly": c.rightly, "promised": c.promised}
            for least, c in sure_calls(under_priors(found)).items()
        },
        "ok_rows": 100 * found.ok.mean(),
        "methods": methods,
        "left_out": found.failures,
        "permutation_p": found.permutation_p,
        "shuffled_hit_ratios": found.permutations and found.permutations.hit_ratios,
        "notes": found.notes,
    }
