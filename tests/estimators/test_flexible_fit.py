"""RobustDA: its forms, its transforms, and its arithmetic against independent answers."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax, logsumexp
from scipy.stats import multivariate_t

from robustda import InputError, RobustDA, RobustLDA, load
from robustda.candidates.mixture.shapes import Division, described
from robustda.candidates.mixture.views import SampleView
from robustda.candidates.source import Shape, Source
from robustda.core.mixtures.components import Components
from robustda.core.scatter import DenseScatter
from robustda.estimators import inputs

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")


def normal(seed, n=300, p=5):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = rng.normal(size=(n, p)) + 1.5 * np.eye(3, p)[y]
    return 10 + X @ (np.eye(p) + 0.2 * rng.normal(size=(p, p))), y, rng


def chequered(seed, n=600):
    """Each class is two opposite corners, in a skewed column and a plain one."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(2, size=(n, 2))
    X = np.c_[4 * corners + rng.normal(size=(n, 2)), rng.normal(size=(n, 2))]
    X[:, 0] = np.exp(0.6 * X[:, 0])
    return X, corners[:, 0] ^ corners[:, 1]


def spiral(seed, n=600):
    rng = np.random.default_rng(seed)
    y, turn = np.arange(n) % 2, rng.uniform(1, 8, n)
    X = turn[:, None] * np.c_[np.cos(turn + np.pi * y), np.sin(turn + np.pi * y)]
    return np.c_[X + 0.4 * rng.normal(size=(n, 2)), np.exp(rng.normal(size=n))], y


@pytest.mark.parametrize("gross", [0, 0.1])
def test_normal_classes_get_a_plain_linear_rule(gross):
    plain = 0
    for seed in range(20):
        X, y, rng = normal(seed)
        X += 20 * rng.normal(size=X.shape) * (rng.random((len(X), 1)) < gross)
        model = RobustDA().fit(X, y)
        plain += model.form_ == "linear" and not model.transforms_
    assert plain >= 18


def test_the_plain_form_is_robust_lda():
    X, y, _ = normal(0)
    assert_allclose(
        RobustDA("linear", transforms=None).fit(X, y).coef_, RobustLDA().fit(X, y).coef_
    )


def test_classes_of_unequal_spread_get_a_quadratic_rule():
    X, y, _ = normal(1, 900)
    X[y == 0] = 10 + (X[y == 0] - 10) * [3, 1, 0.4, 1, 1]
    model = RobustDA().fit(X, y)
    assert model.form_ == "quadratic"
    with pytest.raises(AttributeError, match="quadratic"):
        _ = model.coef_


def test_log_normal_columns_get_logs_and_a_rule_that_is_written_in_them():
    X, y, _ = normal(2, 600)
    X[:, :2] = np.exp(X[:, :2] - 10)
    model = RobustDA().fit(X, y)
    assert (model.form_, model.transforms_) == ("linear", {"x0": "log(x)", "x1": "log(x)"})
    logs = np.c_[np.log(X[:, :2]), X[:, 2:]]
    assert_allclose(logs @ model.coef_.T + model.intercept_, model.decision_function(X), atol=1e-9)
    assert_allclose((logs - model.xbar_) @ model.scalings_, model.transform(X), atol=1e-9)


@pytest.mark.parametrize(("make", "least"), [(chequered, 0.93), (spiral, 0.95)])
@pytest.mark.parametrize("rows", [600, 12_000])
def test_clumped_classes_are_learnt(make, least, rows):
    assert RobustDA().fit(*make(0, rows)).score(*make(1, 2000)) > least


def test_a_clump_that_lies_apart_is_kept_and_described():
    rng = np.random.default_rng(3)
    y = np.arange(1200) % 2
    X = 20 + rng.normal(size=(1200, 6)) + 2.0 * y[:, None] * np.eye(6)[0]
    apart = (y == 0) & (rng.random(1200) < 0.2)
    X[apart, 0] += 14
    model = RobustDA().fit(X[:600], y[:600])
    assert model.row_weights_[apart[:600]].min() > 0.5
    assert (model.predict(X[600:][apart[600:]]) == 0).all()
    far = RobustDA("mixture").fit(X[:600], y[:600]).subgroups_.loc[0].query("x0 > 30")
    assert far.share.sum() == pytest.approx(apart[:600].sum() / 300, abs=0.02)
    assert far.set_apart_by.str.startswith("x0").all()


def test_dirt_costs_a_mixture_little():
    (X, y), new = spiral(4, 900), spiral(5, 3000)
    rng, clean = np.random.default_rng(0), RobustDA().fit(X, y).score(*new)
    X[:60] += 200 * rng.normal(size=(60, 3))
    X[rng.random(X.shape) < 0.03] = np.nan
    y[-70:] = 1 - y[-70:]
    model = RobustDA().fit(X, y)
    assert model.score(*new) > clean - 0.03
    assert np.median(model.row_weights_[:60]) == 0


@pytest.mark.parametrize("make", [chequered, spiral])
def test_units_and_row_order_change_nothing(make):
    (X, y), new = make(6), make(7)[0]
    X[::17, 1] = np.nan
    order, units = (
        np.random.default_rng(0).permutation(len(y)),
        np.geomspace(2.54e-3, 7e4, X.shape[1]),
    )
    expected = RobustDA().fit(X, y).predict_proba(new)
    found = RobustDA().fit(X[order] * units, y[order]).predict_proba(new * units)
    assert_allclose(found, expected, atol=1e-6)


def test_a_mixture_is_saved_whole_with_its_parameters(tmp_path):
    X, y = spiral(8)
    model = RobustDA("mixture", priors="equal").fit(X, y)
    model.save(tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    X[::9, 0] = np.nan
    assert loaded.get_params() == model.get_params()
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    assert loaded.subgroups_.equals(model.subgroups_)


def test_no_component_shows_the_only_row_with_a_value(tmp_path):
    X, y = chequered(9)
    X = np.c_[X, np.isin(np.arange(len(y)), [y.argmin(), y.argmax()])]
    RobustDA("mixture", transforms=None).fit(X, y).save(tmp_path / "m.json")
    for member in json.loads((tmp_path / "m.json").read_text())["scorer"]["members"]:
        for scatter in member["scatters"]:
            assert_allclose(scatter["matrix"][-1][:-1], 0, atol=1e-12)


def test_priors_move_a_mixture_by_bayes_rule():
    X, y = spiral(10)
    even, skewed = (RobustDA(priors=p).fit(X, y) for p in ("equal", [0.2, 0.8]))
    assert_allclose(skewed.decision_function(X), even.decision_function(X) + np.log(4), atol=1e-9)
    assert_allclose(skewed.predict_proba(np.full((1, 3), np.nan)), [[0.2, 0.8]])


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("log", np.log),
        ("sqrt", np.sqrt),
        ("log1p", np.log1p),
        ("log(x - 2.5)", lambda x: np.log(x - 2.5)),
        ("-log(30 - x)", lambda x: -np.log(30 - x)),
        ("clr", lambda x: np.log(x) - np.log(x).mean(axis=1, keepdims=True)),
    ],
)
def test_a_named_transform_is_that_function(name, function):
    X, y, _ = normal(11)
    model = RobustDA("linear", transforms=name).fit(X, y)
    expected = RobustLDA().fit(function(X), y).predict_proba(function(X))
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)
    transforms = model.model_.transforms
    assert_allclose(transforms.inverse(transforms.forward(X), X), X)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"form": "cubic"}, "form must be"),
        ({"transforms": "cube"}, "no transform"),
        ({"transforms": {"z": "log"}}, "'z'"),
        ({"transforms": {"a": "clr"}}, "two or more"),
        ({"transforms": {"b": "log"}}, "'b' has values"),
        ({"transforms": 3}, "transforms must be"),
    ],
)
def test_mistakes_are_named(options, cause):
    X, y, _ = normal(12, p=3)
    with pytest.raises(InputError, match=cause):
        RobustDA(**options).fit(pd.DataFrame(X - [0, 10, 0], columns=list("abc")), y)


def test_components_are_scipys_t_on_the_cells_present():
    rng = np.random.default_rng(13)
    roots, centres, rows = (
        rng.normal(size=(3, 4, 6)),
        rng.normal(size=(3, 4)),
        rng.normal(size=(9, 4)),
    )
    shapes, shares = roots @ roots.swapaxes(1, 2), np.array([0.3, 0.7, 1.0])
    mixture = Components(
        np.array([0, 0, 1]), shares, centres, tuple(map(DenseScatter, shapes)), 5.0
    )
    blank = rng.random(rows.shape) < [0, 0.3, 0.3, 0.3]
    for row, seen, found in zip(rows, ~blank, mixture.log_densities(rows, blank).T, strict=True):
        terms = np.log(shares) + [
            multivariate_t(centre[seen], shape[np.ix_(seen, seen)], df=5).logpdf(row[seen])
            for centre, shape in zip(centres, shapes, strict=True)
        ]
        assert_allclose(log_softmax(found), log_softmax([logsumexp(terms[:2]), terms[2]]))


def test_leaving_a_row_out_is_close_to_refitting_without_it():
    X, y, _ = normal(14, 90)
    data, ones = inputs.dataset(X, y)[0], np.ones(90)
    source = Source(Shape(data), None, data.rows.sample(), None)
    view = SampleView(source.views[0])

    def descriptions(weights):
        division = Division(view, view.clumps(), weights, ones)
        return described(division, [division], source.folds.quickest, 0.01, pooled=True)

    whole = descriptions(ones)
    for row in range(0, 90, 7):
        for found, refit in zip(whole, descriptions(1.0 * (np.arange(90) != row)), strict=True):
            expected = refit.components().measure(source.sample.values[[row]])[0][:, 0]
            assert_allclose(found.distances[:, row], expected, rtol=0.06)
