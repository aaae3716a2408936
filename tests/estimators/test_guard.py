"""The default fit on clean tables that are not one normal cloud, and its probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustda import FisherLDA, RobustLDA, RobustQDA, validate

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
both = pytest.mark.parametrize("kind", [RobustLDA, RobustQDA])


@both
@pytest.mark.parametrize("copies", [1, 30])
def test_a_rare_wide_class_keeps_its_rows_and_its_prior(draw, kind, copies):
    X, y = draw(0, np.zeros((2, 4)), [150 * copies, 30 * copies])
    X[y == 1] = X[y == 1] * [8, 8, 1, 1] + [10, 10, 0, 0]
    model = kind().fit(X, y)
    assert model.row_weights_[y == 1].mean() > 0.85
    assert_allclose(model.priors_, [5 / 6, 1 / 6])


@pytest.mark.parametrize("size", [400, 4000])
def test_a_real_subgroup_is_learnt(draw, size):
    def table(seed):
        X, y = draw(seed, [[0, 0, 0, 0, 0], [3, 0, 0, 0, 0]], size)
        X[(y == 1) & (np.arange(len(y)) % 12 == 0)] += [-4, 10, 0, 0, 0]
        return X, y

    X, y = table(1)
    assert RobustLDA().fit(X, y).score(*table(2)) > FisherLDA().fit(X, y).score(*table(2)) - 0.005


@pytest.mark.parametrize("gap", [5, 15])
def test_a_rare_class_is_recovered_from_a_large_one_that_swamps_it(draw, gap):
    centres = np.outer([0, gap], np.eye(6)[0])
    (X, y), (new, truth) = draw(3, centres, [900, 25]), draw(4, centres, 500)
    model = RobustLDA().fit(X, np.where(np.arange(925) % 10 == 0, 1, y))
    assert model.score(new, truth) > 0.95
    assert model.predict_proba(new)[truth == 0, 1].mean() < 0.15


@both
@pytest.mark.parametrize(("size", "filled"), [(200, 40), (200, 4), (10_000, 400)])
def test_a_mostly_blank_column_does_no_harm(draw, kind, size, filled):
    centres = np.outer([0, 1], np.ones(4))
    (X, y), (new, truth) = draw(5, centres, size, 0.7), draw(6, centres, 3000, 0.7)
    whole = FisherLDA().fit(X, y).covariance_
    X[np.random.default_rng(5).permutation(len(y))[filled:], -1] = np.nan
    model = kind().fit(X, y)
    assert model.score(new, truth) > kind().fit(X[:, :-1], y).score(new[:, :-1], truth) - 0.015
    if filled > 100:
        assert np.abs(model.covariance_ - whole).max() < 0.15


@both
def test_sure_calls_are_as_right_as_they_claim(draw, kind):
    (X, y), (new, truth) = (
        draw(seed, [[0, 0, 0], [1.5, 0, 0]], n) for seed, n in [(7, 600), (8, 9000)]
    )
    chances = (
        kind().fit(X * (1 + 0.5 * y[:, None]), y).predict_proba(new * (1 + 0.5 * truth[:, None]))
    )
    sure = chances.max(axis=1) > 0.95
    wrong, claimed = (chances.argmax(axis=1) != truth)[sure], 1 - chances.max(axis=1)[sure]
    assert wrong.sum() < 2 * claimed.sum() + 10


def test_noise_gets_no_sure_calls():
    rng = np.random.default_rng(9)
    model = RobustLDA().fit(rng.normal(size=(40, 500)), np.arange(40) % 2)
    assert model.predict_proba(rng.normal(size=(300, 500))).max() < 0.95


@both
def test_priors_move_calibrated_posteriors_by_bayes_rule(draw, kind):
    X, y = draw(10, np.eye(3), [120, 60, 20])
    plain, given = kind().fit(np.exp(X), y), kind(priors=[0.2, 0.3, 0.5]).fit(np.exp(X), y)
    moved = plain.predict_proba(np.exp(X)) * given.priors_ / plain.priors_
    assert_allclose(given.predict_proba(np.exp(X)), moved / moved.sum(axis=1, keepdims=True))


def test_shrinkage_goes_as_low_as_spectra_need():
    rng, grid = np.random.default_rng(11), np.linspace(0, 1, 300)
    y = np.arange(580) % 2
    bands = np.exp(-(((grid - np.linspace(0, 1, 12)[:, None]) / 0.1) ** 2))
    X = rng.normal(size=(580, 12)) @ bands + 0.002 * rng.normal(size=(580, 300))
    X += 0.002 * y[:, None] * np.sin(60 * grid) + 0.5 * y[:, None] * bands[3]
    model = RobustLDA().fit(X[:80], y[:80])
    assert RobustLDA(shrinkage=0.02).fit(X[:80], y[:80]).score(X[80:], y[80:]) < 0.9
    assert model.score(X[80:], y[80:]) > 0.97


def test_rows_with_no_measurement_are_counted_and_not_tested(draw):
    X, y = draw(12, [[0, 0], [9, 9]], 40)
    X[::8] = np.nan
    found = validate(RobustLDA(), X, y)
    assert (found.hit_ratio, found.lead.hit_ratio.rows) == (100, 70)
    assert "10 rows with no measurement" in str(found)


@pytest.mark.parametrize("seed", range(4))
def test_a_shifted_batch_in_each_class_is_not_taken_for_a_subgroup(draw, seed):
    (X, y), rng = draw(seed, np.eye(20)[:3] * 2, 500, 0.2), np.random.default_rng(seed)
    bad = rng.random(len(y)) < 0.08
    X[bad] += 5 * rng.normal(size=(3, 20))[y[bad]]
    assert RobustLDA().fit(X, y).row_weights_[bad].mean() < 0.02
