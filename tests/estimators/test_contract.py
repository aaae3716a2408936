"""What all estimators promise, whatever the method."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

from robustda import FisherLDA, ReweightedLDA, RobustDA, RobustLDA, RobustQDA

KINDS = [FisherLDA, ReweightedLDA, RobustDA, RobustLDA, RobustQDA]
every = pytest.mark.parametrize("kind", KINDS)


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_set_output():
    X, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), RobustLDA()).set_output(transform="pandas")
    grid = {"robustlda__method": ["auto", "mcd"], "robustlda__shrinkage": [None, 0.9]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.95
    assert list(search.transform(X).columns) == ["robustlda0", "robustlda1"]
    assert isinstance(FisherLDA().set_output(transform="polars").fit_transform(X, y), pl.DataFrame)


@every
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name_and_text_is_encoded(draw, kind, frame):
    X, y = draw(0, [[0, 0, 0], [1, 1, 1]], 80)
    site = np.array(["north", "south", "west"])[np.digitize(X[:, 2], [0.5, 1.5])]
    table = frame({"a": X[:, 0], "site": site, "b": X[:, 1]})
    dummies = np.column_stack([X[:, 0], site == "south", site == "west", X[:, 1]])
    # The other forms know that the levels belong together.
    options = {"form": "linear"} if kind is RobustDA else {}
    model = kind(**options).fit(table, frame({"y": y})["y"])
    assert model.encoded_names_.tolist() == ["a", "site=south", "site=west", "b"]
    want = kind(**options).fit(dummies, y).predict_proba(dummies)
    assert_allclose(model.predict_proba(table[["b", "site", "a"]]), want)
    with pytest.raises(ValueError, match="lacks: 'site'"):
        model.predict(table[["a", "b"]])


@every
def test_units_offsets_and_row_order_change_nothing(draw, kind):
    X, y = draw(1, [[0, 0, 0, 0], [2, 1, 0, 0], [0, 1, 2, 0]], 50, rho=0.4)
    dirty = X.copy()
    dirty[::12] *= 8
    order, units = np.random.default_rng(1).permutation(len(y)), np.array([1e-9, 1, -30, 1e9])
    want = kind().fit(dirty, y).predict_proba(X)
    got = kind().fit(((dirty + 500) * units)[order], y[order]).predict_proba((X + 500) * units)
    assert_allclose(got, want, atol=1e-7)


@every
def test_weights_count_rows(draw, kind):
    X, y = draw(2, [[0, 0], [2, 1]], 40)
    weights = np.random.default_rng(2).integers(0, 4, len(y))
    X[weights == 0] = np.nan
    model, repeated = kind().fit(X, y, weights), kind().fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(model.covariance_, repeated.covariance_)
    assert_allclose(model.priors_, repeated.priors_)
    assert not model.row_weights_[weights == 0].any()
    shares = weights / weights.sum()
    scaled = kind().fit(X, y, shares * np.count_nonzero(shares))
    assert_allclose(kind().fit(X, y, shares).covariance_, scaled.covariance_)


@every
def test_costs_change_predict_alone_and_priors_no_estimate(draw, kind):
    X, y = draw(3, [[0, 0], [1, 1]], 60)
    plain = kind(priors={1: 0.2, 0: 0.8}).fit(X, y)
    costly = kind(priors=[0.8, 0.2], costs={(1, 0): 9}).fit(X, y)
    assert_array_equal(costly.predict_proba(X), plain.predict_proba(X))
    assert_array_equal(costly.predict(X), plain.predict_proba(X)[:, 1] > 0.1)
    assert_array_equal(plain.covariance_, kind().fit(X, y).covariance_)


@every
@pytest.mark.parametrize("columns", [60, 400])
def test_degenerate_tables_fit(draw, kind, columns):
    X, y = draw(4, np.outer([0, 1.5, -1.5], np.ones(columns)), [15, 15, 1])
    new, truth = draw(5, np.outer([0, 1.5], np.ones(columns)), 50)
    for table in (X, new):
        table[:, 0], table[:, 1], table[:, 2] = 7, table[:, 3], table[:, 4] - table[:, 5]
    assert kind().fit(X, y).score(new, truth) > 0.97


@every
def test_results_do_not_depend_on_the_threads_which_are_left_as_they_were(draw, kind):
    X, y = draw(6, np.eye(30)[:3], 15_000)
    X[::50] *= 3
    found = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            before = [pool["num_threads"] for pool in threadpool_info()]
            found.append(kind().fit(X, y).predict_proba(X[1::2]))
            assert [pool["num_threads"] for pool in threadpool_info()] == before
    assert_array_equal(*found)


@pytest.mark.parametrize("kind", [FisherLDA, ReweightedLDA])
def test_the_papers_rules_refuse_blanks_by_column(draw, kind):
    X, y = draw(7, [[0, 0], [1, 1]], 20)
    table = pd.DataFrame(X, columns=["girth", "height"])
    model, table.loc[3, "height"] = kind().fit(table, y), np.nan
    for call in (lambda: kind().fit(table, y), lambda: model.predict(table)):
        with pytest.raises(ValueError, match=r"NaN.*'height'"):
            call()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": [0.5, 0.9]}, "sum to 1"),
        ({"priors": {0: 1.0}}, "no value for class 1"),
        ({"costs": {(0, 5): 2}}, "names 5"),
        ({"method": "mdc"}, "no method 'mdc'"),
        ({"shrinkage": 2}, "from 0 to 1"),
        ({"penalty": np.eye(3)}, "2 x 2"),
    ],
)
def test_bad_options_are_named(draw, options, cause):
    with pytest.raises(ValueError, match=cause):
        RobustLDA(**options).fit(*draw(8, [[0, 0], [1, 1]], 20))


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([f"id{i}" for i in range(60)], "names rows"),
        ([*map(str, np.arange(59) / 7), "?"], r"text such as '\?'"),
        (pd.date_range("2020-01-01", periods=60), "neither numbers nor categories"),
    ],
)
def test_text_that_is_not_categories_is_refused(draw, column, cause):
    X, y = draw(9, [[0], [1]], 30)
    with pytest.raises(ValueError, match=cause):
        RobustLDA().fit(pd.DataFrame({"x": X[:, 0], "odd": column}), y)


def test_a_pickle_holds_no_training_row(draw):
    X, y = draw(10, [[0, 0], [1, 1]], 30)
    model = RobustLDA().fit(X, y)
    assert "box_m" in list(model.summary())
    assert X[7].tobytes() not in pickle.dumps(model)


def test_the_model_does_not_import_scikit_learn():
    code = "import sys, robustda.model.fit, robustda.model.storage; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
