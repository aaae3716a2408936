"""What users pass: odd names, numbers held as text, options, and mistakes."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import robustda
from robustda import FisherLDA, InputError, ReweightedLDA, RobustLDA, RobustQDA, compare, validate
from robustda.methods import MCD, Reweighted

X, y = load_iris(return_X_y=True)


@pytest.fixture
def reloaded(tmp_path):
    def run(model):
        model.save(tmp_path / "m.json")
        return robustda.load(tmp_path / "m.json")

    return run


@pytest.mark.parametrize(
    "model",
    [
        FisherLDA(priors="equal"),
        ReweightedLDA(0.9),
        RobustLDA("classical"),
        RobustLDA("reweighted"),
        RobustLDA(Reweighted(0.9)),
        RobustQDA("classical"),
    ],
    ids=repr,
)
def test_a_loaded_estimator_is_the_one_that_was_saved(model, reloaded):
    loaded = reloaded(reloaded(model.fit(X, y)))
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()


@pytest.mark.parametrize(
    "names",
    [
        ["a", "b", 2022, "d"],
        [400.0, 400.5, 401.0, 401.5],
        [3, 1, 0, 2],
        range(4),
        pd.MultiIndex.from_product([["sepal", "petal"], ["length", "width"]]),
        pd.date_range("2020-01-01", periods=4),
    ],
)
def test_columns_are_matched_by_names_of_any_type(names, reloaded):
    table = pd.DataFrame(X, columns=names)
    model = RobustLDA().fit(table, y)
    for fitted in (model, reloaded(model)):
        assert_allclose(fitted.predict_proba(table.iloc[:, ::-1]), model.predict_proba(X))


def test_a_missing_name_is_refused_and_a_frame_without_names_goes_by_position():
    model = RobustLDA().fit(pd.DataFrame(X, columns=["a", "b", 2022, "d"]), y)
    with pytest.raises(InputError, match="lacks: '2022'"):
        model.predict(pd.DataFrame(X, columns=["a", "b", 2023, "d"]))
    assert_array_equal(model.predict(pd.DataFrame(X)), model.predict(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_numbers_held_as_text_are_numbers(frame):
    numbers, text = X.copy(), X.astype(str)
    numbers[:3, 1], text[:3, 1] = np.nan, ["", "NA", "nan"]
    table = frame(dict(zip("abcd", text.T.tolist(), strict=True)))
    want = RobustLDA().fit(numbers, y).predict_proba(numbers)
    assert_allclose(RobustLDA().fit(table, y).predict_proba(table), want)


def test_codes_stay_categories_and_spoilt_numbers_are_refused():
    def fitted(cells, dtype=object):
        column = pd.Series(np.resize(cells, len(y))).astype(dtype)
        return RobustLDA().fit(pd.DataFrame({"x": X[:, 2], "c": column}), y).encoded_names_

    assert len(fitted(["1", "2", "3"], "category")) == len(fitted(["01", "02", "03"])) == 3
    with pytest.warns(UserWarning, match="type category"):
        assert len(fitted(["1", "2", "3"])) == 3
    assert len(fitted(np.arange(15).astype(str))) == 2
    for cells in (["1.5", "2.5", "0.1", "3.2", "4.0", "?"], ["1,5", "2,5", "0,1", "3,2", "4,0"]):
        with pytest.raises(InputError, match="numbers with text"):
            fitted(cells)


def test_compare_keeps_every_entrant():
    entrants = [MCD(support=0.9), "mcd", "mcd", RobustLDA("mcd", shrinkage=0.5)]
    assert set(compare(X, y, entrants, folds=2).to_dict()) == {"mcd", "mcd (2)", "mcd (3)"}


def test_no_option_of_a_scheme_is_ignored():
    assert validate(FisherLDA(), X, y, repeats=5, split=0.2).description == "5 random 20/80 splits"
    for clash in ({"scheme": "cv"}, {"scheme": "loo"}, {"folds": 3}, {"test": (X, y)}):
        with pytest.raises(InputError, match="scheme"):
            validate(FisherLDA(), X, y, repeats=5, **clash)


RAGGED = [[1, 2], [3]] * 75
MISTAKES = {
    "one column": lambda: FisherLDA().fit(X[:, 0], y),
    "no rows": lambda: FisherLDA().fit(X[:0], y[:0]),
    "no columns": lambda: FisherLDA().fit(pd.DataFrame(index=range(150)), y),
    "text": lambda: FisherLDA().fit(np.full((150, 2), "a"), y),
    "complex": lambda: FisherLDA().fit(X * 1j, y),
    "ragged": lambda: FisherLDA().fit(RAGGED, y),
    "two targets": lambda: FisherLDA().fit(X, np.c_[y, y]),
    "one label": lambda: FisherLDA().fit(X, 1),
    "weights": lambda: FisherLDA().fit(X, y, ["a"] * 150),
    "penalty": lambda: RobustLDA(penalty="smooth").fit(X, y),
    "parameter": lambda: RobustLDA().set_params(shrinkge=1),
    "one row": lambda: FisherLDA().fit(X, y).predict(X[0]),
    "score": lambda: FisherLDA().fit(X, y).score(X, y[1:]),
    "groups": lambda: validate(FisherLDA(), X, y, groups=RAGGED),
    "test": lambda: validate(FisherLDA(), X, y, test=X),
    "method": lambda: validate(FisherLDA(), X, y).confusion("mcd"),
    "level": lambda: robustda.select_columns(X, y, level="high"),
    "sweep": lambda: robustda.simulate(sweep="all"),
    "sizes": lambda: robustda.Scenario(sizes=(10, 10, 10)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_an_input_error(name):
    with pytest.raises(InputError):
        MISTAKES[name]()


def test_a_dask_frame_is_read_as_one_in_memory_is():
    table = pd.DataFrame(X.astype(str), columns=["a", "b", 2022, "d"])
    shares = np.linspace(1, 2, 150) / 225
    lazy = dask.dataframe.from_pandas(table, 3)
    got = FisherLDA().fit(lazy, y, shares).predict_proba(lazy[["d", 2022, "b", "a"]]).compute()
    assert_allclose(got, FisherLDA().fit(X, y, 150 * shares).predict_proba(X), atol=1e-9)
