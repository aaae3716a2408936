from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from robustda.core import chi2
from robustda.core.blanks import complete, unseen_products
from robustda.core.blocks import Block
from robustda.core.columns.spread import spread
from robustda.core.distances import leave_one_out
from robustda.core.moments import block_estimate, block_moments
from robustda.core.rows import ArrayRows, MappedRows
from robustda.core.scatter import DenseScatter, LowRankScatter, combine
from robustda.methods.shared.regularise import regularise

P = 24


@pytest.fixture(params=["dense", "low rank"])
def scatter(request):
    rng = np.random.default_rng(0)
    low = LowRankScatter(rng.normal(size=(5, P)), rng.uniform(1, 2, 5), rng.uniform(0.5, 2, P))
    return low if request.param == "low rank" else DenseScatter(low.dense())


def test_scatter_matches_plain_linear_algebra(scatter):
    matrix, x = scatter.dense(), np.random.default_rng(1).normal(size=(40, P))
    inverse = np.linalg.inv(matrix)
    assert_allclose(scatter.solve(x), x @ inverse, atol=1e-12)
    assert_allclose(scatter.times(x), x @ matrix, atol=1e-12)
    assert_allclose(scatter.distances(x), np.einsum("ij,jk,ik->i", x, inverse, x))
    assert_allclose(scatter.precisions, inverse.diagonal())
    assert_allclose(scatter.log_determinant, np.linalg.slogdet(matrix)[1])
    assert_allclose(scatter.marginal(np.array([3, 1])).dense(), matrix[np.ix_([3, 1], [3, 1])])
    assert_allclose(
        combine([scatter, scatter.scaled(2, 1.0)], np.ones(2)).dense(), 3 * matrix + np.eye(P)
    )


def test_filled_rows_have_the_marginal_distance_and_volume(scatter):
    rng = np.random.default_rng(2)
    x, blank = rng.normal(size=(30, P)), rng.random((30, P)) < np.linspace(0, 0.85, 30)[:, None]
    found, matrix, lost = complete(scatter, x, blank), scatter.dense(), np.zeros((P, P))
    for i, gone in enumerate(blank):
        seen = scatter.marginal(~gone)
        assert_allclose(scatter.distances(found.residuals[[i]]), seen.distances(x[[i]][:, ~gone]))
        volume = scatter.log_determinant - found.log_determinants[i]
        assert_allclose(volume, seen.log_determinant)
        lost += matrix - matrix[:, ~gone] @ np.linalg.solve(seen.dense(), matrix[~gone])
    assert_allclose(unseen_products(scatter, blank, np.ones(30)), lost, atol=1e-9)


@pytest.mark.parametrize("by_class", [False, True])
def test_moments_merge_however_the_rows_are_split(draw, by_class):
    X, y = draw(3, [[1e9, 0], [1e9, 5], [1e9, -5]], [40, 25, 9])
    block = Block(X, y, np.random.default_rng(3).integers(0, 4, len(y)).astype(float))
    moments = partial(block_moments, n_classes=3, by_class=by_class)
    merged = moments(block.take(slice(7))) + moments(block.take(slice(7, 50)))
    merged += moments(block.take(slice(50, None)))
    parts = [(X[y == k] - [1e9, 0], block.weights[y == k].astype(int)) for k in range(3)]
    products = np.array([np.cov(x.T, fweights=w, ddof=0) * w.sum() for x, w in parts])
    assert_allclose(merged.products, products if by_class else [products.sum(axis=0)], atol=1e-4)
    assert_allclose(merged.means[:, 1], [np.average(x[:, 1], weights=w) for x, w in parts])


def test_pooled_leave_one_out_equals_refitting(draw):
    X, y = draw(4, [[0, 0, 0], [2, 0, 1], [0, 2, 1]], [12, 9, 5], rho=0.5)
    found = leave_one_out(block_estimate(Block(X, y), 3, False, False), Block(X, y)).distances
    for i in range(len(y)):
        rest = block_estimate(Block(np.delete(X, i, 0), np.delete(y, i)), 3, False, False)
        assert_allclose(found[:, i], rest.pooled.distances(X[i] - rest.centres))


@pytest.mark.parametrize("pooling", [0, 0.3])
def test_quadratic_leave_one_out_equals_refitting(draw, pooling):
    X, y = draw(5, [[0, 0], [2, 1]], [14, 9])

    def fitted(rows):
        return regularise(block_estimate(Block(X[rows], y[rows]), 2, True, False), 0, pooling)

    whole = fitted(slice(None))
    found = leave_one_out(whole.estimate, Block(X, y), whole.influence)
    for i in range(len(y)):
        rest = fitted(np.arange(len(y)) != i).estimate
        for k, scatter in enumerate(rest.scatters):
            assert_allclose(found.distances[k, i], scatter.distances(X[i] - rest.centres[k]))
            assert_allclose(found.log_determinants[k, i], scatter.log_determinant)


def test_sample_is_bounded_keeps_rare_classes_and_ignores_the_blocks():
    y = np.repeat([0, 1, 2], [150_000, 50_000, 7])
    rows = ArrayRows(np.arange(len(y), dtype=float)[:, None], y, 3)
    sample = rows.sample()
    assert_allclose(np.bincount(sample.labels), [1125, 375, 7], rtol=0.15)
    assert_array_equal(sample.values[:, 0], sample.index)
    assert_array_equal(MappedRows(rows, lambda block: block, 1).sample().index, sample.index)


@pytest.mark.parametrize("period", [2, 144, 500, 1024])
def test_sample_has_every_class_whatever_the_labels_period(period):
    y = np.arange(60_000) % period
    assert np.bincount(ArrayRows(np.zeros((len(y), 1)), y, period).sample().labels).min() > 0


def test_sample_repeats_rows_by_their_weights():
    rows = ArrayRows(np.arange(4.0)[:, None], np.array([1, 0, 0, 1]), 2, np.array([2.0, 3, 0, 1]))
    assert rows.sample().values[:, 0].tolist() == [1, 1, 1, 0, 0, 3]


def test_step_of_a_tied_column_is_its_level_not_its_codes():
    rng = np.random.default_rng(6)
    flag = np.r_[np.ones(12), np.full(30, -9999), np.zeros(358)]
    values = np.column_stack([rng.normal(size=400), flag, 40 * (rng.random(400) < 0.2)])
    found = spread(Block(values, np.zeros(400, int)), 1)
    assert_allclose(found.steps, [0.6745, 1, 40], rtol=0.1)
    assert found.slack[0] == 0


def test_equivalent_distances_are_equally_rare():
    chances = np.array([0.5, 0.05, 0.005])
    found = chi2.equivalent(stats.chi2.isf(chances, 4), np.full(3, 4), 10)
    assert_allclose(stats.chi2.sf(found, 10), chances, rtol=0.05)
