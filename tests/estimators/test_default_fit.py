"""The default fit, against the classical rule on the rows before they were spoiled."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal

from robustda import FisherLDA, ImpossibleCellsWarning, RobustLDA, RobustQDA

both = pytest.mark.parametrize("kind", [RobustLDA, RobustQDA])
CENTRES = np.eye(10)[:3] * 2.5 + 10

DIRT = {
    "noise": lambda X, rng: X + 20 * rng.normal(size=X.shape),
    "units": lambda X, rng: X * 10,
    "batch": lambda X, rng: X + 6 * rng.normal(size=X.shape[1]),
    "clump": lambda X, rng: 18 + 0.02 * rng.normal(size=X.shape),
    "huge": lambda X, rng: X * 1e300,
}


@both
@pytest.mark.parametrize("dirt", DIRT)
@pytest.mark.parametrize("size", [100, 4000])
def test_it_survives_35_percent_of_gross_rows(draw, kind, dirt, size):
    (X, y), new = draw(0, CENTRES, size, 0.3), draw(1, CENTRES, 2000, 0.3)
    bad = np.arange(len(y)) % 20 < 7
    best = FisherLDA().fit(X[~bad], y[~bad]).score(*new)
    X[bad] = DIRT[dirt](X[bad], np.random.default_rng(0))
    model = kind().fit(X, y)
    assert model.score(*new) > best - 0.015
    assert (model.row_weights_[bad] < 0.05).mean() > 0.99
    assert (model.row_weights_[~bad] < 0.05).mean() < 0.02


@pytest.mark.parametrize("size", [60, 3000])
def test_bad_cells_are_repaired_where_most_rows_have_one(draw, size):
    centres = np.outer([0, 0.5], np.ones(40))
    (X, y), rng = draw(2, centres, size), np.random.default_rng(2)
    clean = FisherLDA().fit(X, y)
    X += (rng.random(X.shape) < 0.05) * rng.uniform(10, 30, X.shape)
    model = RobustLDA().fit(X, y)
    assert model.row_weights_.mean() > 0.95
    assert_allclose(model.means_, clean.means_, atol=0.15)
    assert_allclose(model.covariance_.diagonal(), clean.covariance_.diagonal(), rtol=0.2)


@pytest.mark.parametrize("size", [300, 5000])
def test_labels_that_all_go_one_way_are_weighed_down(draw, size):
    X, y = draw(3, CENTRES, size)
    flipped = np.arange(len(y)) % 5 == 0
    model = RobustLDA().fit(X, np.where(flipped, (y + 1) % 3, y))
    assert model.row_weights_[flipped].mean() < 0.3 < 0.9 < model.row_weights_[~flipped].mean()
    assert_allclose(model.means_, CENTRES, atol=0.25)


def test_default_priors_are_corrected_for_wrong_labels(draw):
    X, y = draw(4, [[0, 0], [5, 0]], [900, 100])
    model = RobustLDA().fit(X, np.where(np.arange(1000) % 20 == 0, 1 - y, y))
    assert_allclose(model.priors_, [0.9, 0.1], atol=0.01)


@both
@pytest.mark.parametrize("size", [500, 8000])
def test_blanks_do_not_bias_the_covariance(draw, kind, size):
    X, y = draw(5, CENTRES[:2, :5], size, 0.6)
    unpooled = {"pooling": 0} if kind is RobustQDA else {}
    whole = kind("classical", **unpooled).fit(X, y).covariance_
    X[np.random.default_rng(5).random(X.shape) < 0.25] = np.nan
    model = kind(shrinkage=0, **unpooled).fit(X, y)
    assert np.abs(model.covariance_ - whole).max() < 3.5 / size**0.5


@both
@pytest.mark.parametrize("columns", [6, 300])
def test_a_row_is_classified_on_the_cells_that_it_has(draw, kind, columns):
    X, y = draw(6, np.eye(columns)[:3], [40, 30, 20], 0.4)
    model = kind(shrinkage=0.3).fit(X, y)
    rows = np.where(np.random.default_rng(6).random((8, columns)) < 0.4, np.nan, X[:8])
    rows[:, 0], rows[-1] = X[:8, 0], np.nan
    covariances = np.broadcast_to(model.covariance_, (3, columns, columns))
    found, posteriors = model.predict_proba(rows), model.model_.posteriors
    for row, got in zip(rows[:-1], found, strict=False):
        seen = ~np.isnan(row)
        densities = [
            multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)]).logpdf(row[seen])
            for mean, covariance in zip(model.means_, covariances, strict=True)
        ]
        scores = np.array(densities) / posteriors.temperature + posteriors.shifts
        assert_allclose(got, softmax(scores + np.log(model.priors_)), atol=1e-9)
    assert_allclose(found[-1], model.priors_)


@both
@pytest.mark.parametrize("copies", [1, 20])
def test_impossible_cells_count_as_blanks_but_never_most_of_a_row(draw, kind, copies):
    X, y = draw(7, CENTRES[:, :4], 100)
    model, X = kind().fit(X, y), np.tile(X, (copies, 1))
    bad, blank = X.copy(), X.copy()
    bad[0, 1], bad[1, :2], blank[0, 1], blank[1, :2] = np.inf, -9999, np.nan, np.nan
    bad[2, 1:] = blank[2, 1:] = 500
    with pytest.warns(ImpossibleCellsWarning, match="^3 cells"):
        found = model.predict_proba(bad)
    assert_array_equal(found, model.predict_proba(blank))


def test_coefficients_give_the_log_odds_of_ordinary_rows(draw):
    X, y = draw(8, CENTRES[:2], 100)
    model = RobustLDA().fit(X, y)
    assert_allclose(
        X @ model.coef_[0] + model.intercept_, np.diff(model.predict_log_proba(X))[:, 0]
    )


@pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
def test_a_long_tail_is_evidence(draw):
    (X, y), (new, truth) = (
        draw(seed, [[0, 0, 0], [2, 0.3, 0]], n) for seed, n in [(9, 200), (10, 5000)]
    )
    X[:, 0], new[:, 0] = np.exp(X[:, 0]), np.exp(new[:, 0])
    model = RobustLDA().fit(X, y)
    unguarded = np.mean((new @ model.coef_[0] + model.intercept_ > 0) == truth)
    assert model.score(new, truth) > unguarded - 0.002


@both
def test_a_rare_level_is_kept_and_an_unseen_one_is_a_blank(draw, kind):
    X, y = draw(11, [[0, 0], [2, 1]], 150)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(site=["x", "y"] * 149 + ["rare"] * 2)
    model = kind().fit(table, y)
    assert model.row_weights_[-2:].min() > 0.5
    assert (model.diagnose(table, y).verdict[-2:] == "ok").all()
    unseen, blank = (model.predict_proba(table.assign(site=site)) for site in ("new", None))
    assert_array_equal(unseen, blank)


def test_a_column_piled_up_near_zero_is_not_flattened(draw):
    X, y = draw(12, np.outer([0, 0.72], np.ones(6)), 300)
    X[:, 0] = np.maximum(X[:, 0] - 0.7, 0) ** 2
    assert RobustLDA().fit(X, y).covariance_[0, 0] > 0.2 * FisherLDA().fit(X, y).covariance_[0, 0]


def test_pooling_follows_how_alike_the_classes_are(draw):
    X, y = draw(13, [[0, 0, 0, 0], [2, 0, 0, 0]], 60)
    assert RobustQDA().fit(X, y).pooling_ >= 0.2
    X[y == 0] *= 0.1
    X[:6] += 3  # far for the narrow class, though not for the wide one
    model = RobustQDA().fit(X, y)
    assert model.pooling_ <= 0.05
    assert model.row_weights_[:6].max() < 0.05


@pytest.mark.parametrize("share", [0.03, 0.1])
def test_a_small_batch_just_past_the_cut_off_is_not_taken_for_a_tail(draw, share):
    X, y = draw(14, np.eye(20)[:2], 1000)
    bad = np.random.default_rng(14).random(len(y)) < share
    X[bad] += np.resize([3, -3], 20)
    assert RobustLDA().fit(X, y).row_weights_[bad].max() == 0
