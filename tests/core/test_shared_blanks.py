"""Rows that share many blanks take shorter ways to the same numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import robustda
from robustda.core.blanks import complete, marginal_gains, unseen_products
from robustda.core.distances import class_distances
from robustda.core.estimate import Estimate
from robustda.core.scatter import DenseScatter, LowRankScatter


@pytest.mark.parametrize("dense", [True, False])
def test_every_pattern_agrees_with_the_textbook_formulas(dense):
    rng, p = np.random.default_rng(0), 130
    scatter = LowRankScatter(rng.normal(size=(9, p)), diagonal=rng.uniform(1, 2, p))
    matrix = scatter.dense() + 0.1 * np.eye(p)
    scatter = (DenseScatter(scatter.dense()) if dense else scatter).with_ridge(np.full(p, 0.1))
    counts = np.array([0, 3, 30, 30, 30, 31, 120, 120, 121, p, p])
    blank = (np.arange(p) < counts[:, None])[:, rng.permutation(p)]
    values, centres = np.where(blank, 0, rng.normal(size=blank.shape)), rng.normal(size=(2, p))
    weights, lost = rng.random(len(blank)), np.zeros((p, p))

    filled, volumes = complete(scatter, values, blank)
    distances = class_distances(Estimate(centres, (scatter,), np.ones(2)), values, blank)
    gains = marginal_gains(scatter, values, blank, scatter.solve(centres))
    for i, gone in enumerate(blank):
        inverse, across = np.linalg.inv(matrix[~gone][:, ~gone]), matrix[gone][:, ~gone]
        unseen = matrix[gone][:, gone] - across @ inverse @ across.T
        lost[np.ix_(gone, gone)] += weights[i] * unseen
        gaps = values[i] - centres
        near = np.vecdot(gaps[:, ~gone] @ inverse, gaps[:, ~gone])
        assert_allclose(filled[i, gone], across @ inverse @ values[i, ~gone], atol=1e-9)
        assert_allclose(volumes[i], np.linalg.slogdet(unseen)[1], atol=1e-9)
        assert_allclose(distances[:, i], near, atol=1e-8)
        assert_allclose(gains[:, i], scatter.distances(gaps) - near, atol=1e-8)
    assert_allclose(unseen_products(scatter, blank, weights), lost, atol=1e-9)


def test_a_row_that_is_far_as_a_whole_is_scored_as_it_is(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 2
    robustda.RobustLDA().fit(rng.normal(size=(1000, 30)) + 0.3 * y[:, None], y).save(tmp_path / "m")
    model = robustda.load(tmp_path / "m")
    slips = np.r_[[14.0] * 6, [0.0] * 24]
    far = np.r_[[14.0] * 6, [-4.0] * 12, [0.0] * 12]
    coded = np.r_[-999, far[1:]]
    for copies in (1, 2000):  # Few rows and many take different ways.
        rows = np.repeat([slips, coded, far], copies, axis=0)
        with pytest.warns(robustda.ImpossibleCellsWarning, match=f"^{12 * copies:,} cells"):
            found = model.decision_function(rows)[::copies]
        blanked = np.array([np.r_[[np.nan] * 6, row[6:]] for row in (slips, coded)])
        np.testing.assert_allclose(found[:2], model.decision_function(blanked))
        np.testing.assert_allclose(found[2], (model.coef_ @ far + model.intercept_)[0])
