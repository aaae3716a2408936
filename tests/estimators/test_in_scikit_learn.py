"""The estimators inside scikit-learn's tools, and beside other threads."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

import robustda
from robustda import FisherLDA, InputError, ReweightedLDA, RobustDA, RobustLDA, RobustQDA, methods
from robustda.core import threads

X, y = load_iris(return_X_y=True)


def test_a_methods_options_are_nested_parameters():
    given = methods.MCD(reweightings=0)
    model = RobustLDA(given).set_params(method__support=0.7)
    assert model.method == methods.MCD(support=0.7, reweightings=0) != given
    assert clone(model).get_params()["method__support"] == 0.7
    grid = {"robustqda__method": ["mcd"], "robustqda__method__support": [0.6, 0.9]}
    search = GridSearchCV(make_pipeline(RobustQDA()), grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_[0].method.support in (0.6, 0.9)
    for estimator in (RobustLDA("mcd"), FisherLDA()):
        with pytest.raises(InputError, match="suport"):
            estimator.set_params(method__suport=0.7)


@pytest.mark.parametrize("kind", [FisherLDA, ReweightedLDA, RobustLDA, RobustQDA, RobustDA])
def test_boosting(kind):
    boosted = AdaBoostClassifier(kind(), n_estimators=5).fit(X[:, :2], y)
    assert max(boosted.staged_score(X[:, :2], y)) > 0.75


@pytest.mark.parametrize("kind", [FisherLDA, RobustLDA, RobustQDA, RobustDA])
def test_a_selector_takes_a_text_column_whole(draw, kind):
    cells, labels = draw(0, [[0, 0, 0], [0, 3, 2]], 150)
    site = np.array(["north", "south", "east", "west"])[np.digitize(cells[:, 1], [0, 1.5, 3])]
    table = pd.DataFrame({"noise": cells[:, 0], "site": site, "size": cells[:, 2]})
    selector = SelectFromModel(kind(), threshold=-np.inf, max_features=2).fit(table, labels)
    assert selector.get_feature_names_out().tolist() == ["site", "size"]
    assert selector.transform(table).shape == (300, 2)
    if kind is FisherLDA:
        coefficients = selector.estimator_.coef_
        assert_array_equal(np.linalg.norm(coefficients, axis=0), abs(coefficients[0]))


def test_a_selector_keeps_the_columns_of_a_sparse_rule(draw):
    cells, labels = draw(0, [[0] * 6, [0, 0, 2, 0, 2, 0]], 100)
    selector = SelectFromModel(RobustDA("linear", max_columns=2)).fit(cells, labels)
    assert selector.get_support(indices=True).tolist() == [2, 4]
    assert_array_equal(selector.transform(cells), cells[:, [2, 4]])


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("rows", [[0], [0, 1], [3, 140]])
def test_a_small_batch_can_follow_a_fit(rows, saved, tmp_path):
    model = FisherLDA().fit(X, y)
    if saved:
        model.save(tmp_path / "m.json")
        model = robustda.load(tmp_path / "m.json")
    model.partial_fit(X[rows], y[rows])
    assert_allclose(model.coef_, FisherLDA().fit(np.r_[X, X[rows]], np.r_[y, y[rows]]).coef_)
    assert 0.4 < model.diagnose(X)["p_value"].mean() < 0.65


def test_a_users_method_needs_public_names_alone_and_gives_its_weights():
    @dataclass(frozen=True)
    class Near(methods.Method):
        limit: float = 9.0

        def estimate(self, rows, quadratic):
            plain = methods.regular_estimate(methods.weighted_estimate(rows))

            def weigh(block):
                return 1.0 * (methods.own_distances(plain, block.values, block.labels) < self.limit)

            return methods.weighted_estimate(rows, weigh, quadratic)

    classical = FisherLDA().fit(X, y)
    gaps = X - classical.means_[y]
    distances = np.vecdot(gaps, np.linalg.solve(classical.covariance_, gaps.T).T)
    assert_array_equal(RobustLDA(Near()).fit(X, y).row_weights_, distances < 9)
    assert (distances >= 9).any()


def test_public_names_are_listed():
    assert set(methods.CLASSES.values()) <= set(methods.__all__) & set(dir(methods))
    for module in (robustda, methods):
        assert all(getattr(module, name) for name in module.__all__)


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_the_last_thread_out_restores_the_blas_limit():
    entered, left = threading.Event(), threading.Event()

    def second():
        with threads.one_blas_thread():
            entered.set()
            left.wait()

    with threadpool_limits(2):
        OpenBLASController.clear_controlling_thread()
        before = blas_threads()
        with threads.one_blas_thread():
            (other := threading.Thread(target=second)).start()
            entered.wait()
        assert 1 in blas_threads()
        left.set()
        other.join()
        assert blas_threads() == before
        with joblib.parallel_config("threading", n_jobs=3):
            cross_val_score(RobustLDA(), X.repeat(10, 1).repeat(4, 0), y.repeat(4), cv=6)
        assert blas_threads() == before


def test_a_limit_that_belongs_to_a_thread_is_restored_in_that_thread(monkeypatch):
    class Library(threading.local):
        num_threads = 2

        def set_num_threads(self, count):
            self.num_threads = count

    library = Library()
    monkeypatch.setattr(threads, "_libraries", lambda: ([], [library]))
    assert set(threads.in_threads(lambda _: library.num_threads, range(4))) == {1}
    assert library.num_threads == 2


def test_joblibs_limit_holds_for_a_blas_that_cannot_be_seen(monkeypatch):
    monkeypatch.setattr(threads, "_libraries", lambda: ([], []))
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "1")
    used = set(threads.in_threads(lambda _: threading.get_ident(), range(8)))
    assert used == {threading.get_ident()}


def test_validating_in_threads_leaves_the_warning_filters_alone():
    robustda.validate(RobustLDA(), X, y, folds=2)
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda k: robustda.validate(RobustLDA(), X, y, folds=k), [3, 6, 2, 4]))
    assert warnings.filters == before
