"""Hundreds of classes: the bounded shortcuts against the plain arithmetic."""

import numpy as np
import pytest

import robustda
from robustda import FisherLDA, RobustDA
from robustda.core import classes
from robustda.core.blocks import Block
from robustda.core.distances import LeavingOut, class_distances
from robustda.core.moments import block_estimate


def table(g, rows, p=4):
    rng = np.random.default_rng(g)
    y = np.arange(g).repeat(rows)
    return rng.normal(size=(len(y), p)) + 4 * rng.normal(size=(g, p))[y], y


def test_moments_of_many_weighted_classes():
    X, y = table(60, 5)
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    found = block_estimate(Block(X, y, weights.astype(float)), 60, False, False)
    X, y = X.repeat(weights, axis=0), y.repeat(weights)
    means = np.array([X[y == k].mean(axis=0) for k in range(60)])
    np.testing.assert_allclose(found.centres, means)
    np.testing.assert_allclose(found.pooled.dense(), np.cov((X - means[y]).T, ddof=60))


def test_rows_left_out_in_blocks_equal_refits():
    X, y = table(600, 3)
    left_out = LeavingOut(block_estimate(Block(X, y), 600, False, False), Block(X, y))
    distances, nearest = left_out.of().distances, left_out.nearest(0)
    for i in (0, 1000, 1799):
        others = np.arange(len(y)) != i
        refit = block_estimate(Block(X[others], y[others]), 600, False, False)
        wanted = refit.pooled.distances(X[i] - refit.centres)
        np.testing.assert_allclose(distances[:, i], wanted)
        np.testing.assert_allclose([left_out.own[i], nearest[i]], [wanted[y[i]], wanted.min()])


def test_distances_from_many_classes_leave_blanks_out():
    X, y = table(60, 5)
    estimate = block_estimate(Block(X, y), 60, False, False)
    blank = np.random.default_rng(0).random((30, 4)) < [0, 0.4, 0.4, 0.4]
    found = class_distances(estimate, np.where(blank, np.nan, X[:30]), blank)
    for i, seen in enumerate(~blank):
        wanted = estimate.pooled.marginal(seen).distances((X[i] - estimate.centres)[:, seen])
        np.testing.assert_allclose(found[:, i], wanted, atol=1e-9)


def test_scored_rows_are_bounded_and_keep_every_class():
    labels = np.repeat(np.arange(2000), np.arange(2000) % 20 + 1)
    assert len(classes.scored_rows(labels, 2000)) * 2000 <= classes.MOST_SCORES + 2000
    kept = np.bincount(labels[classes.scored_rows(labels, 2000, least=2)])
    np.testing.assert_array_equal(kept, np.bincount(labels).clip(max=2))


def test_validation_keeps_the_likeliest_classes_and_the_true_one(monkeypatch):
    X, y = table(120, 6)
    whole = robustda.validate(FisherLDA(), X, y, folds=2)
    monkeypatch.setattr("robustda.analysis.validation.fold_answers.MOST_SCORES", 10_000)
    kept = robustda.validate(FisherLDA(), X, y, folds=2)
    assert kept.lead.probabilities.shape == (720, 20)
    assert kept.hit_ratio == whole.hit_ratio
    np.testing.assert_array_equal(kept.lead.likeliest_hits, whole.lead.likeliest_hits)
    rows = np.arange(720)
    found, wanted = kept.mean_probabilities(rows), whole.mean_probabilities(rows)
    np.testing.assert_allclose(found[rows, y], wanted[rows, y])
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_a_model_of_600_classes_is_right_and_survives_its_file(tmp_path):
    X, y = table(600, 8, p=8)
    model, rows = RobustDA().fit(X, y), slice(None, None, 16)
    assert model.score(X[rows], y[rows]) == pytest.approx(1, abs=0.02)
    model.save(tmp_path / "model.json")
    wrong = np.roll(y[rows], 1)
    found = robustda.load(tmp_path / "model.json").diagnose(X[rows] + 0.01, wrong)
    assert (found["verdict"] == "wrong_label").mean() > 0.9
    wanted = model.diagnose(X[rows] + 0.01, wrong)["label_probability"]
    np.testing.assert_allclose(found["label_probability"], wanted, atol=1e-9)
