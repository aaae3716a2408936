import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

from robustda import FisherLDA, RobustLDA
from robustda.core.blocks import Block
from robustda.estimators.evaluation import select_columns, validate
from robustda.heldout.splits import Scheme, make_splits


def noise(n, p, seed=0):
    return np.random.default_rng(seed).normal(size=(n, p)), np.arange(n) % 2


def wilks(X, y):
    X = np.asarray(X, dtype=float)
    within = np.vstack([X[y == k] - X[y == k].mean(axis=0) for k in np.unique(y)])
    total = X - X.mean(axis=0)
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_each_step_takes_the_least_lambda_by_determinants(load):
    X, y = load(return_X_y=True, as_frame=True)
    chosen, before = [], 1.0
    for step in select_columns(X, y, "classical").steps:
        lambdas = {name: wilks(X[[*chosen, name]], y) for name in X if name not in chosen}
        assert step.column == min(lambdas, key=lambdas.get)
        after = lambdas[step.column]
        assert step.wilks_lambda == pytest.approx(after, rel=1e-5)
        f = (before / after - 1) * (len(y) - 3 - len(chosen)) / 2
        assert step.f == pytest.approx(f, rel=1e-5)
        chosen, before = [*chosen, step.column], after
    assert len(chosen) >= 4


def test_a_column_that_others_make_needless_leaves():
    X, y = noise(600, 3)
    X[:, :2] += y[:, None]
    X[:, 2] = X[:, 0] + X[:, 1] + 0.6 * X[:, 2]
    found = select_columns(X, y, "classical")
    assert [step.entered for step in found.steps] == [True, True, True, False]
    assert found.features == (0, 1)
    assert found.steps[-1].wilks_lambda == pytest.approx(wilks(X[:, :2], y), rel=1e-5)


def test_categories_enter_whole_and_copies_and_constants_stay_out():
    X, y = noise(300, 2)
    kind = np.where(X[:, 1] + 2 * y > 1, "a", np.where(np.arange(300) % 3, "b", "c"))
    frame = pd.DataFrame({"flat": 0.1, "x": X[:, 0] + y, "kind": kind}).eval("twice = 2 * x")
    found = select_columns(frame, y, "classical")
    assert found.columns in (("x", "kind"), ("kind", "twice"))
    expected = wilks(np.c_[frame["x"], kind == "a", kind == "b"], y)
    assert found.to_frame()["wilks_lambda"].iloc[-1] == pytest.approx(expected, rel=1e-5)


def test_gross_cells_hide_a_column_from_the_classical_choice_alone():
    X, y = noise(200, 8)
    X[:, 3] += 3 * y
    X[:, 5] += y
    X[:4, 3] = 1e4
    assert select_columns(X, y).features == (3, 5)
    assert select_columns(X, y, "classical").features == (5,)


def test_a_wide_table_gives_its_few_real_columns():
    X, y = noise(60, 2000)
    X[:, [7, 1500]] += 2.5 * y[:, None]
    assert select_columns(X, y, "classical").features == (7, 1500)


def test_selection_on_noise_stays_at_chance():
    found = [
        validate(RobustLDA(), *noise(60, 200, seed), select=True, folds=5) for seed in range(6)
    ]
    assert 40 < np.mean([each.hit_ratio for each in found]) < 59


def test_a_fold_chooses_its_columns_from_its_training_rows():
    X, y = noise(60, 40)
    expected = []
    for test in make_splits(Block(X, y), Scheme()).tests:
        rows, labels = np.delete(X, test, 0), np.delete(y, test)
        kept = list(select_columns(rows, labels, "classical").features)
        expected += list(FisherLDA().fit(rows[:, kept], labels).predict_proba(X[test][:, kept]))
    found = validate(FisherLDA(), X, y, select=True)
    np.testing.assert_allclose(found.lead.probabilities, expected, atol=1e-12)
