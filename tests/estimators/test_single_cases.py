"""Seeded properties of the answer for one case, under default settings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from robustda import FisherLDA, RobustDA, RobustLDA, load

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
forms = pytest.mark.parametrize("form", ["linear", "additive", "quadratic", "ensemble"])


def fevers(seed, n=500):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.2
    X = {
        "marker": np.where(ill, rng.normal(70, 10, n), rng.normal(35, 5, n)),
        "age": rng.normal(50, 9, n),
    }
    return pd.DataFrame(X).round(), ill


@forms
def test_evidence_fades_smoothly_to_that_of_a_blank(form, tmp_path):
    RobustDA(form).fit(*fevers(0)).save(tmp_path / "m.json")
    model, rows = (
        load(tmp_path / "m.json"),
        pd.DataFrame({"marker": np.arange(80, 2000), "age": 50}),
    )
    risks = model.predict_proba(rows)[:, 1]
    assert risks[rows.marker <= 200].min() > 0.6
    assert np.abs(np.diff(risks)).max() < 0.03
    assert_allclose(risks[-1], model.predict_proba(rows[:1].assign(marker=np.nan))[0, 1])
    doubtful = rows[(risks > 0.6) & (risks < 0.9)]
    assert model.predict_set(doubtful).all()
    reasons = model.explain(doubtful).decisions
    assert_allclose(reasons.log_odds, model.decision_function(doubtful))
    assert reasons.decided_by.str.startswith("marker").all()


def test_a_slip_in_a_column_that_says_nothing_changes_little():
    model = RobustDA().fit(*fevers(1))
    rows = pd.DataFrame({"marker": 48, "age": [np.nan, 140, 500, -50]})
    assert np.ptp(model.predict_proba(rows)[:, 1]) < 0.05


def test_spikes_that_fall_on_one_class_are_evidence_and_others_are_not():
    rng, y = np.random.default_rng(2), (np.arange(1200) % 4 == 0) * 1
    X = rng.normal(size=(1200, 6))
    spikes = np.eye(6)[rng.integers(6, size=1200)] * rng.uniform(10, 25, (1200, 1))
    faults = X + spikes * y[:, None]
    assert RobustDA().fit(faults[:160], y[:160]).score(faults[160:], y[160:]) > 0.96
    X[:, 0] += 2 * y
    dirty = X + spikes * (rng.random((1200, 1)) < 0.1)
    best = FisherLDA().fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert RobustDA().fit(dirty[:400], y[:400]).score(X[400:], y[400:]) > best - 0.02


@pytest.mark.parametrize("seed", range(4))
def test_minus_one_is_a_code_among_counts_and_real_on_a_scale(seed):
    rng, y = np.random.default_rng(seed), np.arange(240) % 2
    counts = rng.binomial(2, rng.uniform(0.15, 0.85, (2, 16))[y])
    coded = np.where(rng.random(counts.shape) < 0.1, -1, counts)
    assert len(RobustLDA().fit(coded, y).missing_codes_) == 16
    scale = np.clip(np.round(rng.normal(size=(240, 16)) + 0.8 * y[:, None]), -1, 2)
    assert not RobustLDA().fit(scale, y).missing_codes_


@forms
def test_the_mean_probability_of_a_rare_class_is_its_share(form):
    rng = np.random.default_rng(3)
    X = np.c_[rng.lognormal(size=(6000, 2)), rng.standard_t(3, 6000), rng.integers(2, size=6000)]
    y = np.log(X[:, 0]) + 0.3 * X[:, 2] + X[:, 3] + rng.logistic(size=6000) > 3.3
    risks = RobustDA(form).fit(X[:2000], y[:2000]).predict_proba(X)[:, 1]
    assert risks.mean() == pytest.approx(y[:2000].mean(), rel=0.08)


def test_sure_calls_are_capped_in_long_tails_alone():
    rng, y = np.random.default_rng(4), np.arange(21_000) % 2
    normal, gap = rng.normal(size=(len(y), 4)), np.outer(y, [2.5, 0, 0, 0])
    heavy = normal / np.sqrt(rng.chisquare(3, (len(y), 1)) / 3) + gap
    chances = RobustLDA().fit(heavy[:1000], y[:1000]).predict_proba(heavy[1000:])
    wrong = chances.argmax(axis=1) != y[1000:]
    assert np.mean(wrong & (chances.max(axis=1) > 0.99)) < 0.0005
    model = RobustLDA().fit((normal + gap)[:1000], y[:1000])
    odds = model.decision_function(normal)
    assert_allclose(model.predict_proba(normal), softmax(np.c_[0 * odds, odds], axis=1))


@pytest.mark.parametrize("options", [{}, {"costs": {(1, 0): 30}}, {"priors": [0.05, 0.95]}])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_verdict_the_set_and_the_class_tell_one_story(options, level):
    model, new = RobustDA(**options).fit(*fevers(5)), fevers(6, 2000)[0]
    new[:200] *= np.random.default_rng(0).lognormal(0, 0.8, (200, 2))
    sets, found = model.predict_set(new, level), model.diagnose(new)
    empty = ~sets.any(axis=1)
    assert empty.any()
    assert (found.verdict[empty] != "ok").all()
    assert sets[np.arange(2000), model.predict(new) * 1][~empty].all()


def test_an_outcome_that_like_rows_share_is_no_wrong_label():
    rng = np.random.default_rng(7)
    X = pd.DataFrame({"exposed": rng.integers(2, size=1500), "noise": rng.normal(size=1500)})
    y = rng.random(1500) < 0.18 + 0.6 * X.exposed
    assert (RobustDA().fit(X, y).diagnose(X, y).verdict == "wrong_label").mean() < 0.01


def test_a_subgroup_that_a_level_picks_out_is_not_another_unit():
    rng, y = np.random.default_rng(8), np.arange(300) % 2
    diesel = rng.random(300) < 0.12
    X = pd.DataFrame(rng.normal(20, 1, (300, 3)) + y[:, None]).add_prefix("m")
    X["ratio"] = np.where(diesel, 22.9, 9) * rng.normal(1, 0.04, 300)
    unexplained = RobustDA().fit(X, y).diagnose(X, y)[diesel]
    assert unexplained.note.str.contains("another unit").all()
    X["fuel"] = np.where(diesel, "diesel", "gas")
    found = RobustDA().fit(X, y).diagnose(X, y)[diesel]
    assert (found.verdict == "ok").all()
    assert found.note.str.endswith("with fuel=diesel.").all()


def test_the_columns_that_matter_are_those_that_held_out_rows_need():
    rng, y = np.random.default_rng(9), np.arange(400) % 2
    X = pd.DataFrame(
        {"sex": rng.integers(2, size=400), "a": rng.normal(1.5 * y), "b": rng.normal(size=400)}
    )
    assert "The column that matters most is a." in str(RobustLDA().fit(X, y).report(X, y))
    X = X.drop(columns="a")
    assert "No one column stands out" in str(RobustLDA().fit(X, y).report(X, y))


@forms
def test_without_the_column_that_decides_the_answer_is_the_prior(form):
    X, ill = fevers(10)
    risks = RobustDA(form).fit(X, ill).predict_proba(X.assign(marker=np.nan))[:, 1]
    assert risks.mean() == pytest.approx(ill.mean(), abs=0.04)


def test_a_repaired_cell_does_not_make_an_exact_sum_decide():
    rng, y = np.random.default_rng(11), np.arange(240) % 2
    X = 20 + 3 * rng.normal(size=(240, 5)) + 3 * y[:, None]
    X[:, 0] = X[:, 1] + X[:, 2]
    dirty = X.copy()
    dirty[:3, 1], dirty[3, 4] = np.nan, 900
    model = RobustLDA().fit(dirty, y)
    assert np.abs(model.predict_proba(X.round(1)) - model.predict_proba(X)).max() < 0.05


def test_a_far_value_that_many_rows_share_lists_none_of_them(tmp_path):
    rng, y = np.random.default_rng(12), np.arange(500) % 2
    X = np.c_[rng.normal(size=(500, 4)) + y[:, None], np.zeros((500, 2))]
    X[rng.random(500) < 0.08, 4:] = 640, 55.5
    X[rng.random(500) < 0.3, 4:] += rng.normal(size=2)
    RobustDA().fit(X, y).save(tmp_path / "m.json")
    assert (load(tmp_path / "m.json").diagnose(X).verdict != "ok").mean() < 0.04


def test_rows_that_are_set_aside_do_not_move_the_shares():
    rng, y = np.random.default_rng(13), np.arange(2600) % 2
    logs = 0.6 * rng.normal(size=(2600, 8)) + 0.5 * y[:, None]
    X, batch = np.exp(logs[:600]), rng.random(600) < 0.3
    X[batch, :3] += np.where(y[:600][batch, None], 12, -12)
    best = FisherLDA().fit(logs[:600], y[:600]).score(logs[600:], y[600:])
    assert RobustDA("linear").fit(X, y[:600]).score(np.exp(logs[600:]), y[600:]) > best - 0.03
