"""Calibration, against the probabilities from which the labels were drawn."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax

from robustda.heldout.calibration import Evidence, calibrate

EVEN = np.log(np.full(3, 1 / 3))


def fitted(scores, labels, weights, log_shares, wrong_labels="none"):
    return calibrate([scores], Evidence(labels, weights, log_shares), wrong_labels)[0]


def drawn(n, spread=3.0):
    rng = np.random.default_rng(0)
    scores = spread * rng.normal(size=(3, n))
    return scores, (scores + rng.gumbel(size=scores.shape)).argmax(axis=0), rng


def test_it_undoes_any_scale_and_shift():
    scores, labels, _ = drawn(20_000)
    shifts = np.array([0.6, -0.6, 0.0])
    for scale in (1e-4, 1, 1e4):
        found = fitted(scale * (scores - shifts[:, None]), labels, np.ones(20_000), EVEN)
        assert_allclose(scale / found.temperature, 1, rtol=0.03)
        assert_allclose(found.shifts, shifts, atol=0.06)


def test_wrong_labels_do_not_blunt_it():
    scores, labels, rng = drawn(20_000, 6.0)
    labels = np.where(rng.random(20_000) < 0.2, (labels + 1) % 3, labels)
    found = fitted(4 * scores, labels, np.ones(20_000), EVEN, "any")
    assert_allclose(4 / found.temperature, 1, rtol=0.15)
    assert_allclose(found.transition, 0.8 * np.eye(3) + 0.2 * np.roll(np.eye(3), 1, 1), atol=0.02)


def test_rows_that_are_all_right_leave_half_a_row_of_doubt():
    for n in (12, 120):
        labels = np.arange(n) % 3
        scores = 5000.0 * np.eye(3)[:, labels]
        found = fitted(scores, labels, np.ones(n), EVEN)
        doubt = 1 - softmax(scores / found.temperature, axis=0).max(axis=0)
        assert 0.35 < doubt.sum() < 0.7


def test_scores_that_say_nothing_give_the_priors():
    scores, labels, rng = drawn(600)
    found = fitted(100 * scores, rng.permutation(labels), np.ones(600), EVEN)
    assert found.temperature > 0
    assert softmax(100 * scores / found.temperature, axis=0).max() < 0.5


def test_a_far_rare_class_with_stray_rows_does_not_flatten_the_probabilities():
    """Two classes have exact log odds. The third is 10,000 away, and some of its rows are not."""
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [470, 470, 60])
    odds = rng.normal(np.where(labels == 1, 2, -2), 2)
    scores = np.array([0 * odds, odds, np.full(1000, -1e4)])
    scores[2, -30:] = 1e4
    found = fitted(scores, labels, np.ones(1000), np.log([0.47, 0.47, 0.06]))
    assert abs(1 / found.temperature - 1) < 0.2
