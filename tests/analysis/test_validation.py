import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from robustda import FisherLDA, ReweightedLDA, RobustLDA, RobustQDA
from robustda.analysis.validation import cross_validation as validation
from robustda.analysis.validation import intervals
from robustda.core.blocks import Block
from robustda.data.copies import copies
from robustda.estimators.evaluation import compare, validate
from robustda.estimators.inputs import dataset
from robustda.heldout.splits import Scheme, make_splits
from robustda.methods.reweighted import Reweighted
from robustda.model.recipe import Recipe


def normal(n, p, gap=0.0, g=2, seed=0):
    y = np.arange(n) % g
    return np.random.default_rng(seed).normal(size=(n, p)) + gap * y[:, None], y


def independent(n):
    return intervals.Tested(np.arange(n), np.zeros(n, int), np.arange(n), np.ones(n), 2)


def test_folds_are_stratified_seeded_and_cover_each_row_once():
    y = np.repeat([0, 1, 2], [53, 21, 4])
    block = Block(normal(78, 3)[0], y)
    tests = make_splits(block, Scheme()).tests
    assert sorted(np.concatenate(tests)) == list(range(78))
    assert np.ptp([np.bincount(y[t], minlength=3) for t in tests], axis=0).max() == 1
    assert np.array_equal(tests[0], make_splits(block, Scheme()).tests[0])
    assert not np.array_equal(tests[0], make_splits(block, Scheme(seed=1)).tests[0])


def test_held_out_predictions_are_scikit_learns_on_the_same_folds():
    X, y = normal(200, 4, gap=0.5)
    found = validate(FisherLDA(priors="equal"), X, y)
    expected = []
    for test in make_splits(Block(X, y), Scheme()).tests:
        peer = LinearDiscriminantAnalysis().fit(np.delete(X, test, 0), np.delete(y, test))
        expected += list(peer.predict(X[test]))
    assert list(found.lead.predicted) == expected
    truth, said = y[found.rows], np.array(expected)
    assert found.hit_ratio == pytest.approx(100 * np.mean(truth == said))
    assert found.by_class()["sensitivity"][1] == pytest.approx(100 * said[truth == 1].mean())
    assert found.by_class()["specificity"][1] == pytest.approx(100 - 100 * said[truth == 0].mean())
    assert found.confusion().loc[0, 1] == np.sum((truth == 0) & (said == 1))
    assert found.chance == 50


@pytest.mark.parametrize("scheme", ["cv", "loo", "split"])
def test_a_group_is_never_on_both_sides(scheme):
    rng = np.random.default_rng(1)
    groups = rng.integers(25, size=300)
    splits = make_splits(Block(normal(300, 2)[0], groups % 3), Scheme(scheme, repeats=5), groups)
    for test in splits.tests:
        assert not set(groups[test]) & set(groups[splits.training(test)])
        assert set(groups[splits.training(test)] % 3) == {0, 1, 2}


def test_groups_remove_the_leak_and_widen_the_interval():
    subjects, y = normal(40, 30)
    groups = np.repeat(np.arange(40), 8)
    X = subjects[groups] + 0.1 * normal(320, 30, seed=1)[0]
    assert validate(FisherLDA(), X, y[groups]).hit_ratio > 90
    ratio = validate(FisherLDA(), X, y[groups], groups=groups.astype(str)).lead.hit_ratio
    assert ratio.low < 50 < ratio.high
    assert ratio.high - ratio.low > 25


@pytest.mark.parametrize("kind", ["numbers", "scores", "other groups"])
def test_duplicates_do_not_inflate(kind):
    X, y = normal(60, 40)
    rows = np.r_[0:60, 0:60, 0:55]
    groups = np.arange(len(rows)) // 2 if kind == "other groups" else None
    found = validate(
        FisherLDA(), (X.round() if kind == "scores" else X)[rows], y[rows], groups=groups
    )
    assert found.hit_ratio < 66
    assert "115 duplicate rows" in str(found)


def test_rows_alike_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    level = rng.integers(6, size=600)
    y = np.where(rng.random(600) < 0.9, level % 2, 1 - level % 2)
    X = pd.DataFrame({"level": level.astype(str)})
    assert validate(FisherLDA(), X, y).hit_ratio == pytest.approx(100 * np.mean(y == level % 2))


def test_a_discrete_table_pasted_three_times_is_cut_back_to_one():
    values, y = np.random.default_rng(0).integers(2, size=(200, 4)), np.arange(200) % 2
    assert copies(Block(values, y)) is None
    sets = copies(Block(np.tile(values, (3, 1)), np.tile(y, 3)))
    assert set(np.bincount(sets)) == {3}


def test_leave_one_out_equals_refitting_with_fixed_priors(monkeypatch):
    X, y = load_wine(return_X_y=True)
    priors = np.bincount(y) / len(y)
    expected = [
        FisherLDA(priors=priors).fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0]
        for i in range(len(y))
    ]
    monkeypatch.setattr(validation.FoldRunner, "fold", None)
    found = validate(FisherLDA(), X, y, scheme="loo")
    np.testing.assert_allclose(found.lead.probabilities, np.array(expected)[found.rows], atol=1e-9)


def test_the_papers_split_tests_thirty_percent_of_each_class():
    found = validate(ReweightedLDA(), *normal(200, 3, gap=1), scheme="split", repeats=20)
    assert list(found.lead.confusion.sum(axis=1)) == [600, 600]
    assert found.lead.hit_ratio.standard_error > 2  # Repeats do not add rows.


def test_intervals_are_wilsons_and_differences_mcnemars():
    rows = np.arange(1000)
    for right in (700, 1000):
        ratio = independent(1000).ratio(rows < right)
        wilson = stats.binomtest(right, 1000).proportion_ci(method="wilson")
        assert (ratio.low, ratio.high) == pytest.approx(100 * np.array(wilson), abs=0.02)
    gap = independent(1000).difference(rows < 40, (rows >= 40) & (rows < 62))
    assert gap.points == pytest.approx(1.8)
    assert gap.p_value == pytest.approx(stats.chi2.sf(17**2 / 62, 1))


def test_a_class_absent_from_a_fold_keeps_priors_and_costs_working():
    X, y = normal(41, 2, gap=6)
    y[-1], X[-1] = 2, -9
    model = RobustQDA(priors={0: 0.4, 1: 0.4, 2: 0.2}, costs={(2, 0): 5, (0, 1): 2})
    found = validate(model, X, y)
    assert list(found.lead.sensitivity) == [100, 100, 0]
    assert "one row" in str(found)
    np.testing.assert_allclose(found.lead.probabilities.sum(axis=1), 1)


def test_three_rows_can_be_validated():
    found = validate(FisherLDA(), [[0.0], [1.0], [5.0]], ["a", "a", "b"])
    assert found.lead.confusion.sum() == 3


def test_all_methods_share_the_ok_rows_and_robustness_shows():
    X, y = normal(300, 4, gap=2)
    X[::17] *= 200
    found = validate(RobustLDA(), X, y)
    assert not found.ok[np.isin(found.rows, np.arange(0, 300, 17))].any()
    assert len({score.ok_hit_ratio.rows for score in found.scores.values()}) == 1
    assert found.difference("auto", "classical").real
    assert "more than noise" in repr(found)


def test_blanks_leave_the_classical_rule_in_until_too_few_rows_are_complete():
    X, y = normal(120, 6, gap=2)
    X[::4, 0] = np.nan
    assert validate(RobustLDA(), X, y).scores["classical"].hit_ratio.rows == 120
    X[np.arange(4, 120), np.arange(4, 120) % 6] = np.nan
    found = validate(RobustLDA(), X, y)
    assert list(found.scores) == ["auto"]
    assert "Too few rows are complete" in found.failures["classical"]


def test_a_sample_that_favours_a_rare_class_is_weighted_back():
    X, y = normal(400, 1, gap=0.3)
    plan = validation.Plan(counts=np.array([9900.0, 100.0]))
    found = validation.validate(dataset(X, y)[0], {"classical": Recipe("classical")}, plan)
    assert (found.hit_ratio, found.chance) == pytest.approx((99, 99))


def test_a_test_table_is_scored_by_the_fit_on_all_rows():
    (X, y), test = normal(100, 3, gap=1), normal(80, 3, gap=1, seed=1)
    expected = 100 * FisherLDA().fit(X, y).score(*test)
    assert validate(FisherLDA(), X, y, test=test).hit_ratio == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "boot"}, "scheme must be"),
        ({"folds": 1}, "folds must be"),
        ({"groups": [1, 2]}, "groups has shape"),
        ({"groups": np.ones(150)}, "one group"),
        ({"scheme": "split", "split": 70}, "share of rows"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        validate(FisherLDA(), *load_iris(return_X_y=True), **options)


def test_compare_ranks_on_the_folds_of_validate():
    X, y = normal(300, 3)
    X[y == 1] *= 4
    found = compare(X, y, ["classical", "classical-quadratic", Reweighted(), ReweightedLDA(0.9)])
    table = found.to_frame()
    assert found.best == "classical-quadratic"
    assert table["hit_ratio"].is_monotonic_decreasing
    assert list(table["within_noise"]) == [True, False, False, False]
    assert table.loc["classical", "hit_ratio"] == validate(FisherLDA(), X, y).hit_ratio
    assert {"reweighted", "reweighted (2)"} < set(table.index)
    assert (table["seconds"] > 0).all()


def test_compare_goes_on_past_a_method_that_fails():
    found = compare(*load_wine(return_X_y=True), [Reweighted(alpha=1e-12), "classical"])
    assert list(found.to_dict()) == ["classical"]
    assert "Left out: reweighted. alpha" in str(found)
