"""Seeded random tables, and the changes to them that must not change the answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustda import FisherLDA, ReweightedLDA, RobustDA, RobustLDA, RobustQDA

KINDS = [FisherLDA, ReweightedLDA, RobustLDA, RobustQDA, RobustDA]
pytestmark = [pytest.mark.parametrize("seed", range(4)), pytest.mark.filterwarnings("ignore")]
every = pytest.mark.parametrize("kind", KINDS)


def table(seed):
    """A few unequal, correlated classes with some gross rows, and new rows without those."""
    rng = np.random.default_rng(seed)
    g, p = rng.integers(2, 5), rng.integers(2, 7)
    y = np.repeat(np.arange(g), rng.integers(25, 70, g))
    centres, mixing = 1.5 * rng.normal(size=(g, p)), np.eye(p) + 0.3 * rng.normal(size=(p, p))
    X, new = (centres[y] + rng.normal(size=(len(y), p)) @ mixing for _ in range(2))
    X[rng.random(len(y)) < 0.04] += 15 * rng.normal(size=p)
    return rng, X, y, new


def answers(model, X, y, new):
    return model.fit(X, y).predict_proba(new)


@every
def test_the_order_of_rows_and_columns(kind, seed):
    rng, X, y, new = table(seed)
    rows, columns = rng.permutation(len(y)), rng.permutation(X.shape[1])
    got = answers(kind(), X[rows][:, columns], y[rows], new[:, columns])
    assert_allclose(got, answers(kind(), X, y, new), atol=1e-6)


@every
def test_the_names_of_the_classes(kind, seed):
    rng, X, y, new = table(seed)
    order = rng.permutation(y.max() + 1)
    got = answers(kind(), X, np.array(list("abcd"))[order[y]], new)[:, order]
    assert_allclose(got, answers(kind(), X, y, new), atol=1e-6)


@every
def test_units_signs_and_origins(kind, seed):
    rng, X, y, new = table(seed)
    p = X.shape[1]
    units, origin = rng.choice([-1, 1], p) * 10 ** rng.uniform(-6, 6, p), 100 * rng.normal(size=p)
    got = answers(kind(), (X - origin) * units, y, (new - origin) * units)
    assert_allclose(got, answers(kind(), X, y, new), atol=1e-6)


@pytest.mark.parametrize("kind", [FisherLDA, ReweightedLDA])
def test_any_linear_map_of_the_columns_for_the_papers_rules(kind, seed):
    rng, X, y, new = table(seed)
    mixing = rng.normal(size=(X.shape[1],) * 2)
    got = answers(kind(), X @ mixing, y, new @ mixing)
    assert_allclose(got, answers(kind(), X, y, new), atol=1e-6)


@every
def test_a_rows_answer_does_not_depend_on_the_rows_beside_it(kind, seed):
    rng, X, y, new = table(seed)
    model, rows = kind().fit(X, y), rng.integers(len(y), size=5000)
    assert_allclose(model.predict_proba(new[rows]), model.predict_proba(new)[rows], atol=1e-12)


@every
def test_priors_act_by_bayes_rule(kind, seed):
    rng, X, y, new = table(seed)
    priors = rng.dirichlet(np.full(y.max() + 1, 5))
    want = answers(kind(priors="equal"), X, y, new) * priors
    got = answers(kind(priors=priors), X, y, new)
    assert_allclose(got, want / want.sum(axis=1, keepdims=True), atol=1e-9)
