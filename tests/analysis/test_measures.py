import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from robustda import FisherLDA, InputError, RobustDA, RobustLDA, compare, evaluate, load, validate
from robustda.analysis.measures.aim import Aim
from robustda.analysis.measures.intervals import Measures
from robustda.analysis.validation import intervals
from robustda.analysis.validation.score import Score


def cohort(seed, n=400, share=0.3, gap=1.3):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    X = pd.DataFrame(rng.normal(size=(n, 3)) + np.outer(y, [gap, gap / 2, 0]), columns=list("abc"))
    return X, np.where(y, "died", "alive")


def measures_of(y, risks):
    rows = np.arange(len(y))
    tested = intervals.Tested(rows, y, rows, np.ones(len(y)), 2)
    score = Score("rule", tested, lambda: y >= 0, 1 * (risks > 0.5), np.c_[1 - risks, risks], 0.0)
    return Measures(score, Aim(1, by_auc=True))


def test_the_auc_and_the_slope_are_those_of_r():
    """The figures are from pROC 1.19 (auc, var, roc.test, coords) and glm, on these rows."""
    rng = np.random.default_rng(0)
    y = (rng.random(250) < 0.3) * 1
    x = (rng.normal(size=250) + 1.2 * y).round(1)
    z = (rng.normal(size=250) + 0.9 * y + 0.5 * x).round(1)
    first, second = (measures_of(y, 1 / (1 + np.exp(own))) for own in (1.8 - 1.5 * x, 1.5 - z))
    assert first.auc.estimate == pytest.approx(0.8099665606394)
    assert first.tested.error(first._auc.influence).variance == pytest.approx(
        8.464259577e-4, rel=0.005
    )
    assert first.auc[1:] == pytest.approx((0.7529, 0.8670), abs=0.008)
    assert first.gap(second).p_value == pytest.approx(0.251884376686, abs=0.002)
    assert first.roc.youden == pytest.approx(0.218672794151)
    assert first.calibration_slope.estimate == pytest.approx(0.803930706050)
    assert first.calibration_slope[1:] == pytest.approx((0.5633, 1.0445), abs=0.025)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_estimates_are_those_of_scikit_learn(weighted):
    model, (X, y) = RobustLDA(costs={("died", "alive"): 4}).fit(*cohort(0)), cohort(1)
    X, weights = X.round(), np.random.default_rng(0).uniform(0.2, 3, 400) if weighted else None
    found = evaluate(model, X, y, threshold=0.2, sample_weight=weights).measures.estimate
    risks, died, told = model.predict_proba(X)[:, 1], y == "died", {"sample_weight": weights}
    called = risks >= 0.2
    ratios = metrics.class_likelihood_ratios(died, called, **told)
    expected = {
        "expected_cost": np.average(4 * (died & ~called) + (called & ~died), weights=weights),
        "hit_ratio": metrics.accuracy_score(died, called, **told),
        "balanced_hit_ratio": metrics.balanced_accuracy_score(died, called, **told),
        "auc": metrics.roc_auc_score(died, risks, **told),
        "average_precision": metrics.average_precision_score(died, risks, **told),
        "sensitivity": metrics.recall_score(died, called, **told),
        "specificity": metrics.recall_score(~died, ~called, **told),
        "ppv": metrics.precision_score(died, called, **told),
        "npv": metrics.precision_score(~died, ~called, **told),
        "positive_likelihood_ratio": ratios[0],
        "negative_likelihood_ratio": ratios[1],
        "brier": metrics.brier_score_loss(died, risks, **told),
        "log_loss": metrics.log_loss(died, risks, **told),
        "observed_over_expected": np.average(died, weights=weights)
        / np.average(risks, weights=weights),
    }
    assert found.drop("calibration_slope").to_dict() == pytest.approx(expected)


def test_several_ordered_classes_have_a_mean_auc_and_a_kappa():
    rng, grades = np.random.default_rng(0), np.array(["low", "medium", "high"])
    place = np.arange(300) % 3
    found = validate(FisherLDA(), rng.normal(place)[:, None], grades[place], order=grades)
    lead, measures = found.lead, found.measures
    assert "sensitivity" not in measures.index
    assert measures.estimate["auc"] == pytest.approx(
        metrics.roc_auc_score(found.labels, lead.probabilities, multi_class="ovr")
    )
    kappa = metrics.cohen_kappa_score(found.labels, lead.predicted, weights="quadratic")
    assert measures.estimate["weighted_kappa"] == pytest.approx(kappa)
    again = [
        metrics.cohen_kappa_score(found.labels[i], lead.predicted[i], weights="quadratic")
        for i in rng.integers(300, size=(300, 300))
    ]
    assert measures.loc["weighted_kappa", ["low", "high"]].tolist() == pytest.approx(
        np.quantile(again, [0.025, 0.975]), abs=0.02
    )


def test_the_intervals_cover_with_groups_and_weights():
    model = FisherLDA().fit(*cohort(0))
    truth, covered = evaluate(model, *cohort(1, 100_000)).measures.estimate, []
    for seed in range(2, 152):
        (X, y), subject = cohort(seed, 150), np.repeat(np.arange(150), 4)
        weights = np.random.default_rng(seed + 999).uniform(0.5, 2, 600)
        found = evaluate(
            model, X.to_numpy()[subject], y[subject], groups=subject, sample_weight=weights
        ).measures
        covered.append((found.low <= truth) & (truth <= found.high))
    rates = pd.concat(covered, axis=1).mean(axis=1)
    assert rates.min() > 0.88
    assert 0.93 < rates.mean() < 0.97


@pytest.mark.filterwarnings("error")
def test_a_faultless_rule_or_a_cohort_of_one_class_has_honest_measures():
    model, (X, y) = FisherLDA().fit(*cohort(0, gap=12)), cohort(1, 40, gap=12)
    found = evaluate(model, X, y).measures
    assert (found.loc[["auc", "sensitivity", "balanced_hit_ratio"], "low"] < 0.95).all()
    assert np.isnan(found.estimate["calibration_slope"])
    alone = evaluate(model, X[y == "died"], y[y == "died"])
    assert alone.measures.estimate[["auc", "specificity"]].isna().all()
    assert "hit ratio 100.0%" in str(alone)


def test_rules_are_compared_on_the_headline():
    X, y = cohort(0, 1500, 0.06, 0.9)
    assert validate(RobustLDA(), X, y).aim.headline == "auc"
    blind, dear = RobustLDA(priors=[0.999, 0.001]), {("died", "alive"): 15}
    found = compare(X, y, [RobustLDA("classical", costs=dear), blind], folds=3)
    ranked = found.to_frame()
    assert found.best == "classical"
    assert ranked.hit_ratio.iloc[0] < ranked.hit_ratio.iloc[1]
    assert ranked.expected_cost.is_monotonic_increasing
    assert "Expected cost" in str(found)


def test_a_rule_that_never_names_a_class_says_so_first():
    X, y = cohort(0, 800, 0.04, 0.3)
    answers = [" ".join(finding) for finding in RobustLDA().fit(X, y).report().findings[:2]]
    assert "AUC" in answers[0]
    assert "never names class died" in answers[1]
    assert "--threshold" in answers[1]


def test_a_threshold_is_saved_and_followed(tmp_path):
    X, y = cohort(0)
    RobustDA(event="died", threshold=0.1).fit(X, y).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    assert (model.event, model.threshold) == ("died", 0.1)
    assert np.array_equal(model.predict(X) == "died", model.predict_proba(X)[:, 1] >= 0.1)
    assert evaluate(model, X, y).measures.estimate["sensitivity"] > 0.9
    assert evaluate(model, X, y, event="alive").lead.predicted.mean() < 0.3


def test_among_several_classes_the_rest_go_to_the_likeliest():
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(y)[:, None]
    model = RobustLDA(event=1, threshold=0.42).fit(X, y)
    chances = model.predict_proba(X)
    assert np.array_equal(
        model.predict(X), np.where(chances[:, 1] >= 0.42, 1, 2 * (chances[:, 2] > chances[:, 0]))
    )
    with pytest.raises(InputError, match="needs an event"):
        RobustLDA(threshold=0.2).fit(X, y)


def test_a_threshold_from_the_data_is_chosen_inside_the_folds():
    X, y = cohort(0, 2000, 0.1)
    assert RobustLDA(threshold="youden").fit(X, y).threshold_ == pytest.approx(0.1, abs=0.05)
    honest, flattered = [], []
    for seed in range(12):
        X, y = cohort(seed, 80, 0.4, 0.5)
        found = validate(FisherLDA(), X, y, threshold="youden", folds=5)
        roc = found.measured().roc
        honest.append(2 * found.measures.estimate["balanced_hit_ratio"] - 1)
        flattered.append((roc.sensitivity - roc.false_rate).max())
    assert np.mean(honest) < np.mean(flattered) - 0.05
    with pytest.raises(InputError, match="flatter"):
        evaluate(FisherLDA().fit(X, y), X, y, threshold="youden")


def test_the_measures_of_a_stratum_are_those_of_its_rows():
    model, (X, y) = FisherLDA().fit(*cohort(0)), cohort(1)
    X["site"] = np.resize(["north", "south", None], 400)
    found = evaluate(model, X, y, by="site").measures_by
    assert found.index.unique(0).tolist() == ["north", "south", "(blank)"]
    south = (X.site == "south").to_numpy()
    pd.testing.assert_frame_equal(found.loc["south"], evaluate(model, X[south], y[south]).measures)


@pytest.mark.parametrize("form", ["linear", "additive"])
def test_reasons_towards_one_class_keep_their_sign(form):
    X, y = cohort(0)
    model = RobustDA(form).fit(X, y)
    found = model.explain(X, towards="died")
    assert np.corrcoef(found.contributions.a, X.a)[0, 1] > 0.95
    assert np.allclose(found.decisions.log_odds, model.decision_function(X))
    assert found.decisions.start.std() < 1e-9
    three = RobustDA(form).fit(X, np.where(X.c > 0.5, "lost", y)).explain(X, towards="lost")
    assert np.corrcoef(three.contributions.c, X.c)[0, 1] > 0.9
    assert "lost against the rest" in str(three)
