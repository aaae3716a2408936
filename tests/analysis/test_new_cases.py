"""Typicality, prediction sets and shares, against formulas and against fresh rows."""

import json
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robustda
from robustda import FisherLDA, InputError, ReweightedLDA, RobustDA, RobustLDA, RobustQDA, validate
from robustda.analysis import proportions

KINDS = [FisherLDA, ReweightedLDA, RobustLDA, RobustQDA, RobustDA]
every = pytest.mark.parametrize("kind", KINDS)
CENTRES = np.array([[0, 0, 0, 0], [2.5, 0, 0, 0], [0, 3, 1, 0]])
OLD = Path(__file__).parent.parent / "estimators/formats/1-linear.json"


def own(answers, y):
    return answers[np.arange(len(y)), y]


@pytest.mark.parametrize("needless", [False, True])
def test_the_classical_typicality_is_the_f_formula(draw, needless):
    (X, y), (new, _) = draw(0, CENTRES, [12, 20, 31], 0.3), draw(1, CENTRES, 5)
    sizes, means = np.bincount(y), np.array([X[y == k].mean(axis=0) for k in range(3)])
    pooled, gaps = (X - means[y]).T @ (X - means[y]) / 60, new[:, None] - means
    squares = np.einsum("ikp,pq,ikq->ik", gaps, np.linalg.inv(pooled), gaps)
    want = stats.f.sf(squares * sizes / (sizes + 1) * 57 / (4 * 60), 4, 57)
    if needless:
        X, new = (np.c_[t, t[:, 0] - t[:, 1], np.full(len(t), 7)] for t in (X, new))
    assert_allclose(FisherLDA().fit(X, y).typicality(new), want, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_typicality_is_calibrated_in_each_class_of_a_skewed_table(draw, kind):
    (X, y), (new, truth) = draw(2, CENTRES, 900), draw(3, CENTRES, 3000)
    model = kind().fit(np.exp(0.4 * X), y)
    odd = own(model.typicality(np.exp(0.4 * new)), truth) < 0.05
    assert_allclose(np.bincount(truth, odd) / 3000, 0.05, atol=0.018)


@every
def test_sets_cover_each_class_and_are_empty_for_strangers(draw, kind):
    (X, y), (new, truth) = draw(4, CENTRES, [1200, 400, 400]), draw(5, CENTRES, 3000)
    model = kind().fit(X, y)
    for level in (0.8, 0.95):
        covered = np.bincount(truth, own(model.predict_set(new, level), truth)) / 3000
        # The predicted class is always in the set, so no class is covered less than it is hit.
        hits = np.bincount(truth, model.predict(new) == truth) / 3000
        assert_allclose(covered, np.maximum(level + 0.01, hits), atol=0.035)
    assert (model.predict_set(new, 0.99) >= model.predict_set(new, 0.9)).all()
    strangers = new + np.array([0, 0, 0, 9])
    assert not model.predict_set(strangers).any()
    assert model.typicality(strangers).max() < 0.01


@pytest.mark.parametrize("dirt", ["labels", "noise"])
def test_dirty_training_rows_leave_sets_small_and_strangers_noticed(draw, dirt):
    (X, y), (new, truth) = draw(6, 1.5 * CENTRES, 500), draw(7, 1.5 * CENTRES, 2000)
    rng = np.random.default_rng(6)
    rows = rng.permutation(1500)[:300]
    if dirt == "labels":
        y[rows] = (y[rows] + rng.integers(1, 3, 300)) % 3
    else:
        X[rows] += 30 * rng.normal(size=(300, 4))
    model = RobustLDA().fit(X, y)
    sets = model.predict_set(new)
    assert 0.945 < own(sets, truth).mean() < 0.99
    assert sets.sum(axis=1).mean() < 1.4
    assert (model.typicality(new + np.array([0, 0, 0, 6])).max(axis=1) < 0.05).mean() > 0.9


def test_priors_and_costs_only_add_the_predicted_class(draw):
    X, y = draw(8, CENTRES, 60)
    plain, other = (
        RobustLDA(**options).fit(X, y)
        for options in ({}, {"priors": [0.9, 0.1, 0], "costs": {(1, 0): 9}})
    )
    called = np.eye(3, dtype=bool)[other.predict(X)] & other.predict_set(X).any(axis=1)[:, None]
    assert_array_equal(plain.predict_set(X) | called, other.predict_set(X))
    assert_allclose(plain.proportions(X[:100]), other.proportions(X[:100]))


def test_blank_and_wild_cells(draw):
    (X, y), (new, truth) = draw(9, CENTRES, 600), draw(10, CENTRES, 1500)
    model, new[:, 3] = RobustLDA().fit(X, y), np.nan
    assert np.mean(own(model.typicality(new), truth) < 0.05) == pytest.approx(0.05, abs=0.015)
    odd = np.array([[np.nan] * 4, [0, 0, 0, np.inf], [0, 0, 1e300, np.nan]])
    assert_allclose(model.typicality(odd), [[1] * 3, [0] * 3, [0] * 3], atol=1e-12)
    assert model.predict_set(odd).sum(axis=1).tolist() == [3, 0, 0]
    with pytest.raises(InputError, match="NaN"):
        FisherLDA().fit(X, y).predict_set(odd)


@pytest.mark.filterwarnings("ignore:Every row", "ignore:Left out")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@every
@pytest.mark.parametrize(("sizes", "columns"), [([1, 2], 1), ([3, 3, 1], 4), ([15, 15], 300)])
def test_tiny_and_wide_tables_give_answers(draw, kind, sizes, columns):
    X, y = draw(11, np.outer(np.arange(len(sizes)), np.ones(columns)), sizes)
    model = kind().fit(X, y)
    assert ((model.typicality(X) >= 0) & (model.typicality(X) <= 1)).all()
    assert own(model.predict_set(X), y).all()
    found = model.proportions(X)
    assert found["share"].sum() == pytest.approx(1)
    assert ((found["low"] <= found["share"]) & (found["share"] <= found["high"])).all()


@pytest.mark.filterwarnings("ignore:Left out")
def test_shares_beat_counting_and_their_intervals_cover(draw):
    rng, centres, errors, covered = np.random.default_rng(12), [[0, 0], [1.6, 0.5]], [], []
    for seed in range(60):
        model = FisherLDA().fit(*draw(seed, centres, 100))
        new, _ = draw(seed + 100, centres, rng.multinomial(1000, [0.9, 0.1]))
        share, low, high = model.proportions(new).loc[1]
        errors.append([share - 0.1, model.predict(new).mean() - 0.1])
        covered.append(low <= 0.1 <= high)
    ours, counting = np.abs(errors).mean(axis=0)
    assert ours < 0.4 * counting
    assert np.mean(covered) >= 0.9


def test_classes_that_cannot_be_told_apart_get_no_sure_shares(draw):
    centres = [[0, 0], [0, 0], [6, 0]]
    found = (
        RobustLDA().fit(*draw(13, centres, 200)).proportions(draw(14, centres, [700, 0, 300])[0])
    )
    assert (found["high"] - found["low"]).iloc[:2].min() > 0.6
    assert found["share"].iloc[2] == pytest.approx(0.3, abs=0.02)


def test_rows_that_fit_no_class_are_reported_and_not_shared_out(draw):
    model, (new, _) = RobustLDA().fit(*draw(15, CENTRES, 400)), draw(16, CENTRES, [400, 80, 20])
    mixed = np.r_[new, new[:100] + np.array([9, 0, 0, 9]), np.full((3, 4), np.nan)]
    with pytest.warns(UserWarning, match="fitting no class"):
        found = model.proportions(mixed)
    assert found.equals(model.proportions(new))
    assert 100 <= found.attrs["fit_no_class"] <= 105
    assert found.attrs["blank"] == 3


def test_fragments_do_not_pull_the_shares_towards_equality(draw, monkeypatch):
    centres = [[0, 0, 0, 0], [1.4, 1.4, 1.4, 1.4]]
    model, (new, _) = RobustLDA().fit(*draw(17, centres, 1500)), draw(18, centres, [9000, 1000])
    new[:, 1:] = np.nan
    monkeypatch.setattr(proportions, "FRAGMENT_CELLS", 12_000)
    for rows in (new, da.from_array(new, (1000, 4))):
        share, low, high = model.proportions(rows).loc[1]
        assert share == pytest.approx(0.1, abs=0.03)
        assert low < 0.1 < high


@every
def test_saved_pickled_and_lazy_answers_are_the_same(draw, kind, tmp_path):
    X, y = draw(19, CENTRES, 50)
    model, lazy = kind().fit(X, y), da.from_array(X, (40, 4))
    model.save(tmp_path / "m.json")
    for other in (robustda.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.typicality(X), model.typicality(X))
        assert_array_equal(other.predict_set(X), model.predict_set(X))
        assert other.proportions(X).equals(model.proportions(X))
    assert_allclose(model.typicality(lazy).compute(), model.typicality(X))
    assert_array_equal(model.predict_set(lazy).compute(), model.predict_set(X))
    assert_allclose(model.proportions(lazy), model.proportions(X), atol=1e-7)


def test_the_saved_summaries_do_not_grow_with_the_rows(draw, tmp_path):
    shapes = []
    for rows in (10, 300):
        RobustLDA().fit(*draw(20, CENTRES, rows)).save(tmp_path / "m.json")
        record = json.loads((tmp_path / "m.json").read_text())["record"]
        shapes.append([np.shape(part) for part in (record | record.pop("mixing")).values()])
    assert shapes[0] == shapes[1]


def test_a_version_1_file_is_told_to_refit_and_a_bad_level_is_named(draw):
    old, model = robustda.load(OLD), FisherLDA().fit(*draw(21, CENTRES, 9))
    row = np.zeros((1, old.n_features_in_))
    for call in (old.predict_set, old.proportions):
        with pytest.raises(InputError, match="Fit the model again"):
            call(row)
    for call in (model.predict_set, model.proportions):
        with pytest.raises(InputError, match="between 0 and 1"):
            call(CENTRES, 95)


def test_validation_honours_weights_and_priors(draw):
    X, y = draw(22, [[0, 0], [1, 1]], [160, 40])
    weights = np.random.default_rng(22).integers(0, 4, 200) * (1 + 2 * y)
    found = validate(FisherLDA(), X, y, sample_weight=weights, scheme="loo")
    rows, shares = np.flatnonzero(weights), np.bincount(y, weights) / weights.sum()
    rule = FisherLDA(priors=shares)
    calls = [rule.fit(X, y, weights * (np.arange(200) != i)).predict(X[[i]])[0] for i in rows]
    assert_array_equal(found.rows, rows)
    assert found.hit_ratio == pytest.approx(
        100 * np.average(calls == y[rows], weights=weights[rows])
    )
    assert found.chance == pytest.approx(100 * shares.max())
    assert validate(FisherLDA(priors="equal"), X, y).chance == pytest.approx(50)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [RobustLDA, RobustQDA, RobustDA])
def test_training_cells_near_overflow_leave_a_model_that_loads(draw, kind, tmp_path):
    (X, y), (new, truth) = draw(23, CENTRES, 40), draw(24, CENTRES, 200)
    X[3, 3], X[5, 1], X[50] = 1e300, -1e140, 1e200
    kind().fit(X, y).save(tmp_path / "m.json")
    model = robustda.load(tmp_path / "m.json")
    assert own(model.predict_set(new), truth).mean() > 0.9
    assert_allclose(model.proportions(new)["share"], 1 / 3, atol=0.1)
