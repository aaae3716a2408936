"""RobustDA on wide tables and spectra."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter

from robustda import InputError, RobustDA, load
from robustda.candidates.ridge.downdates import ridge_path
from robustda.core.classes import memberships
from robustda.data.schema import Schema
from robustda.data.spectra import spectrum_of
from robustda.data.transforms.whole_rows import bridged


def spectra(n=60, p=120, seed=0):
    """A faint peak that tells the classes apart, under wild gains and baselines."""
    rng, y, nm = np.random.default_rng(seed), np.arange(n) % 2, 1100 + 4 * np.arange(p)

    def peak(at, width):
        return np.exp(-0.5 * ((np.linspace(0, 1, p) - at) / width) ** 2)

    shape = peak(0.3, 0.1) + rng.normal(0.6, 0.05, (n, 1)) * peak(0.7, 0.08)
    shape += rng.normal(0.02 * y, 0.003)[:, None] * peak(0.55, 0.03)
    X = rng.lognormal(0, 0.3, (n, 1)) * shape + rng.normal(1, 0.2, (n, 1))
    return pd.DataFrame(X + rng.normal(0, 5e-4, (n, p)), columns=[f"nm{w}" for w in nm]), y


def omics(n=60, p=600, seed=0, gap=2.0):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    logs = rng.normal(size=(n, p)) + np.sin(np.arange(p) ** 2)
    logs[:, :10] += gap * y[:, None]
    return np.exp(logs + rng.normal(size=(n, 1))), y


@pytest.mark.parametrize("p", [4, 30])
def test_the_ridge_path_equals_refits(p):
    rng, labels, levels = np.random.default_rng(0), np.arange(15) % 3, np.array([1e-3, 2.0])
    X, weights = rng.normal(size=(15, p)), np.r_[0, rng.uniform(0.2, 2, 14)]
    found = ridge_path(
        X, memberships(labels, 3) * weights, labels, levels, np.arange(15), np.ones(15)
    )
    for scores, level in zip(found.scores, levels, strict=True):
        distances, errors = np.empty((2, 3, 15))
        for i in range(15):
            members = memberships(labels, 3) * weights * (np.arange(15) != i)
            centres = members @ X / members.sum(axis=1)[:, None]
            residuals, gaps = X - centres[labels], X[i] - centres
            scatter = residuals.T * members.sum(axis=0) @ residuals + level * np.eye(p)
            distances[:, i] = (gaps @ np.linalg.inv(scatter) * gaps).sum(axis=1)
            errors[:, i] = (members**2).sum(axis=1) / members.sum(axis=1) ** 2
        counts = np.bincount(labels, weights)[labels]
        own = distances[labels, np.arange(15)] * (counts - weights) / counts
        expected = np.average(own, weights=weights) * errors - distances
        np.testing.assert_allclose(scores, (expected - expected.mean(axis=0)) / 2, 1e-5, 1e-6)


def test_spectra_are_preprocessed_in_the_order_of_their_wavelengths():
    (X, y), (new, truth) = spectra(), spectra(200, seed=1)
    model = RobustDA().fit(X, y)
    assert model.form_ == "linear"
    assert model.score(new, truth) > 0.97
    mixed = RobustDA().fit(X.sample(frac=1, axis=1, random_state=0)[::-1], y[::-1])
    assert mixed.transforms_ == model.transforms_
    np.testing.assert_allclose(mixed.predict_proba(new), model.predict_proba(new), atol=1e-5)


def test_ties_sorting_dilution_and_mixed_units_do_not_make_a_spectrum():
    rng, amounts = np.random.default_rng(0), omics()[0]
    tables = [rng.poisson(0.2, (60, 300)), rng.integers(1, 6, (60, 80)), amounts]
    tables.append(amounts[:, np.argsort(amounts.mean(axis=0))])
    tables.append(amounts * rng.lognormal(0, 3, (60, 1)))
    tables.append(spectra()[0].to_numpy() * np.repeat([1e-6, 1, 1e6], 40))
    assert not any(spectrum_of(Schema.unnamed(X.shape[1]), X) for X in tables)
    noisy = spectra()[0] + rng.normal(0, 0.2, (60, 120))
    assert spectrum_of(Schema.unnamed(120), noisy.to_numpy())


def test_named_preprocessing_is_scipys():
    X, y = spectra()
    model = RobustDA(transforms="snv+derivative1:7").fit(X, y)
    snv = X.sub(X.mean(axis=1), axis=0).div(X.std(axis=1), axis=0)
    scores = savgol_filter(snv, 7, 2, 1) @ model.coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), scores, 1e-7, 1e-7)
    assert model.transforms_["nm1100"] == "derivative1(snv(x))"
    assert RobustDA(transforms=None).fit(X, y).transforms_ == {}


@pytest.mark.parametrize(
    ("name", "message"), [("snv+msc", "no transform 'msc'"), ("derivative1:4", "odd number")]
)
def test_wrong_preprocessing_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        RobustDA(transforms=name).fit(*spectra())


def test_short_gaps_are_bridged_by_cubics_and_others_by_lines():
    whole = np.tile(np.arange(12.0) ** 3, (3, 1))
    run = whole.copy()
    run[0, [3, 7, 8]], run[1, [0, 3, 4, 5, 6, 11]], run[2] = np.nan, np.nan, np.nan
    found = bridged(run)
    np.testing.assert_allclose(found[0], whole[0])
    np.testing.assert_allclose(found[1, [0, 3, 11]], [1, 8 + (343 - 8) / 5, 1000])
    assert np.isnan(found[2]).all()


@pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
def test_ruined_rows_spikes_and_blanks_cost_little():
    (X, y), (new, truth), rng = spectra(80), spectra(200, seed=1), np.random.default_rng(2)
    X.iloc[:4] += rng.normal(0, 2, (4, X.shape[1]))
    X, new = (t.mask(rng.random(t.shape) < 0.02) for t in (X, new))
    X, new = (t.mask(rng.random(t.shape) < 0.003, 50.0) for t in (X, new))
    model = RobustDA(missing=None).fit(X, y)
    assert (model.row_weights_[:4] == 0).all()
    assert model.score(new, truth) > 0.93


def test_omics_get_logs_and_wrong_labels_count_less():
    (X, y), (new, truth) = omics(80), omics(200, seed=1)
    y[:6] = 1 - y[:6]
    model = RobustDA().fit(X, y)
    assert model.transforms_["x0"].startswith("log(")
    assert model.row_weights_[:6].mean() < 0.3 < 0.9 < model.row_weights_[6:].mean()
    assert model.score(new, truth) > 0.95


@pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
def test_noise_and_few_rows_give_no_sure_calls():
    new = omics(200, seed=99, gap=0)[0]
    for seed in range(4):
        sureness = RobustDA().fit(*omics(30, seed=seed, gap=0)).predict_proba(new).max(axis=1)
        assert sureness.mean() < 0.8
    X, y = omics(8, gap=30)
    assert np.median(RobustDA().fit(X, y).predict_proba(X).max(axis=1)) < 0.995


def test_weights_are_copies_and_priors_move_the_odds():
    (X, y), times = omics(40), 1 + np.arange(40) % 3
    model, new = RobustDA().fit(X, y, sample_weight=times), omics(20, seed=1)[0]
    copied = RobustDA().fit(X.repeat(times, axis=0), y.repeat(times))
    np.testing.assert_allclose(model.predict_proba(new), copied.predict_proba(new), atol=1e-6)
    even, tilted = (RobustDA(priors=p).fit(X, y) for p in ([0.5, 0.5], [0.2, 0.8]))
    np.testing.assert_allclose(
        tilted.decision_function(new) - even.decision_function(new), np.log(4)
    )


def test_a_category_and_a_constant_beside_a_spectrum():
    X, y = spectra()
    X = X.assign(site=np.array(["a", "b", "c"])[np.arange(60) % 3], lamp=7.0)
    model = RobustDA(transforms="snv").fit(X, y)
    assert set(model.transforms_) == set(X.columns[:-2])
    assert model.score(X.assign(site="d"), y) > 0.95


@pytest.mark.parametrize("table", [spectra(40, 300), omics(40)])
def test_the_file_gives_the_same_answers_and_holds_no_row(table, tmp_path):
    X, y = table
    model = RobustDA().fit(X, y)
    model.save(tmp_path / "rule.json")
    again = load(tmp_path / "rule.json")
    np.testing.assert_allclose(again.predict_proba(X), model.predict_proba(X), atol=1e-9)
    factor = np.array(json.loads((tmp_path / "rule.json").read_text())["scatters"][0]["factor"])
    scales = np.sqrt(model.model_.moments.pooled.variances)
    residuals = model.model_.transforms.forward(np.array(X)) - model.means_[y]
    axes = (factor / scales)[np.argsort((factor**2).sum(axis=1))[2:-3]]
    assert np.abs(np.corrcoef(axes, residuals / scales)[: len(axes), len(axes) :]).max() < 0.9


def test_the_report_draws_the_spectra_and_the_odd_ones(tmp_path):
    X, y = spectra()
    X.iloc[4] += np.random.default_rng(0).normal(0, 1, 120)
    X.iloc[9, 60] += 3
    RobustDA().fit(X, y).report(X, y).save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    titles = "spectrum of each class", "weights along the spectrum", "Biomarkers"
    for words in *titles, "The spectrum of row 5", "The spectrum of row 10", "narrow spikes":
        assert words in page
