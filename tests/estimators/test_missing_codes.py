"""Values that stand for "not measured" must do just what blanks do, and real values must stay."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustda import FisherLDA, InputError, RobustLDA, RobustQDA, load

pytestmark = pytest.mark.filterwarnings("ignore:Taken for")
SHAPE = 400, 5
Y = np.arange(400) % 2

CODED = {
    "lengths": (0, lambda rng: rng.normal(120, 5, SHAPE).round()),
    "genotypes": (-9, lambda rng: rng.binomial(2, 0.4, SHAPE)),
    "answers": (9, lambda rng: rng.integers(1, 6, SHAPE)),
    "ages": (99, lambda rng: rng.integers(18, 80, SHAPE)),
    "amounts": (-1, lambda rng: rng.exponential(50, SHAPE).round(1)),
    "unusual": (-12.5, lambda rng: rng.normal(0, 1, SHAPE)),
}
REAL = {
    "counts": lambda rng, some: rng.poisson([0.3, 1, 3, 6, 9], SHAPE),
    "inflated counts": lambda rng, some: rng.poisson(5, SHAPE) * ~some,
    "inflated amounts": lambda rng, some: rng.lognormal(4, 0.6, SHAPE) * ~some,
    "traces": lambda rng, some: np.maximum(rng.lognormal(0, 1, SHAPE), 0.5),
    "second mode": lambda rng, some: (rng.normal(size=SHAPE) + 20 * some).round(),
    "one class": lambda rng, some: rng.normal(100, 5, SHAPE) * ~(some & (Y[:, None] == 1)),
    "noisy counts": lambda rng, some: rng.poisson(0.4, SHAPE) + some * rng.normal(0, 20, SHAPE),
    "clipped": lambda rng, some: np.where(some, -1, rng.normal(0.6, 0.4, SHAPE).clip(-0.8, 1)),
}


def coded(name, share=0.1):
    rng, (code, make) = np.random.default_rng(0), CODED[name]
    cells, gaps = make(rng).astype(float), rng.random(SHAPE) < share
    return np.where(gaps, code, cells), np.where(gaps, np.nan, cells), code


@pytest.mark.parametrize("kind", [RobustLDA, RobustQDA])
@pytest.mark.parametrize("name", CODED)
def test_a_code_is_a_blank_in_fitting_predicting_and_the_file(kind, name, tmp_path):
    X, blank, code = coded(name)
    with pytest.warns(UserWarning, match="'x0', 'x1', 'x2', 'x3' and 'x4'") as caught:
        model = kind().fit(X, Y)
    assert len(caught) == 1
    assert model.missing_codes_ == {f"x{j}": [code] for j in range(5)}
    model.save(tmp_path / "m.json")
    expected = kind().fit(blank, Y).predict_proba(blank)
    assert_allclose(load(tmp_path / "m.json").predict_proba(X), expected)


@pytest.mark.parametrize("name", REAL)
def test_real_values_stay(name):
    rng = np.random.default_rng(1)
    X = REAL[name](rng, rng.random(SHAPE) < 0.3)
    assert RobustLDA().fit(X, Y).missing_codes_ == {}


def test_a_plain_code_vouches_for_a_doubtful_one_but_not_for_a_count():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "births": rng.poisson(2, 400),
            "pressure": rng.normal(72, 9, 400).round() * (rng.random(400) > 0.05),
            "insulin": rng.lognormal(4.8, 0.6, 400).round() * (rng.random(400) > 0.4),
        }
    )
    assert list(RobustLDA().fit(table, Y).missing_codes_) == ["pressure", "insulin"]
    assert RobustLDA().fit(table[["births", "insulin"]], Y).missing_codes_ == {}


def test_codes_can_be_declared_or_turned_off(tmp_path):
    X = coded("answers")[0]
    assert RobustLDA(missing=None).fit(X, Y).missing_codes_ == {}
    RobustLDA(missing={1: [9, 5]}).fit(X, Y).save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").missing == {"x1": [5, 9]}
    for wrong in ("none", {"age": 9}, [np.nan]):
        with pytest.raises(InputError, match="missing"):
            RobustLDA(missing=wrong).fit(X, Y)


@pytest.mark.parametrize("method", ["classical", "reweighted"])
def test_textbook_rules_drop_rows_only_for_declared_codes(method):
    X, blank, code = coded("answers", 0.03)
    complete = ~np.isnan(blank).any(axis=1)
    assert RobustLDA(method).fit(X, Y).missing_codes_ == {}
    model = RobustLDA(method, missing=code).fit(X, Y)
    expected = RobustLDA(method).fit(X[complete], Y[complete])
    assert_allclose(model.coef_, expected.coef_)
    assert_array_equal(model.row_weights_[complete], expected.row_weights_)
    assert not model.row_weights_[~complete].any()


def test_codes_are_found_in_dask_arrays():
    dask = pytest.importorskip("dask.array")
    X, blank, _ = coded("genotypes")
    X, blank, y = np.tile(X, (10, 1)), np.tile(blank, (10, 1)), np.tile(Y, 10)
    model = RobustLDA().fit(dask.from_array(X, chunks=(900, 5)), dask.from_array(y, chunks=900))
    expected = RobustLDA().fit(blank, y)
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(model.row_weights_.compute(), expected.row_weights_)


def test_held_out_scores_are_those_of_refits_and_are_not_pickled(draw):
    X, y = draw(0, [[0, 0], [1, 1]], 10)
    model = FisherLDA(priors="equal").fit(X, y)
    held = model.model_.held_out
    for scores, row in zip(held.log_densities.T, held.sample.index, strict=True):
        refit = FisherLDA(priors="equal").fit(np.delete(X, row, 0), np.delete(y, row))
        assert_allclose(np.diff(scores), refit.decision_function(X[[row]]))
    assert pickle.loads(pickle.dumps(model)).model_.held_out is None
