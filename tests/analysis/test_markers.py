"""Ranking columns, sparse rules, permutation tests and held-out separations."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from robustda import FisherLDA, InputError, RobustDA, compare, load, plots, rank_columns, validate
from robustda.analysis.validation.shuffling import shuffled
from robustda.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")


def planted(n=60, p=300, markers=5, gap=2.0, seed=0, gross=0.01):
    """Log-normal columns, of which the first few differ, with a share of gross cells."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    X = np.exp(rng.normal(size=(n, p)) + gap * np.outer(y, np.arange(p) < markers))
    X[rng.random(X.shape) < gross] *= 1000
    return pd.DataFrame(X, columns=[f"g{j}" for j in range(p)]), y


def fitted(capsys, tmp_path, X, y, *options):
    X.assign(kind=y).to_csv(tmp_path / "data.csv", index=False)
    main(["fit", str(tmp_path / "data.csv"), "--target", "kind", *map(str, options)])
    return capsys.readouterr().out


def test_planted_markers_come_first():
    found = rank_columns(*planted(p=1500, markers=10))
    assert list(found)[:3] == ["importance", "stability", "q_value"]
    assert set(found.index[:10]) == {f"g{j}" for j in range(10)}
    assert found.q_value.iloc[9] < 0.01
    assert found.q_value.is_monotonic_increasing
    assert found.stability[:10].mean() > 0.7 > 0.01 > found.stability[10:].mean()


def test_importance_is_kruskal_and_wallis_statistic_or_pearsons():
    rng, y = np.random.default_rng(0), np.arange(50) % 2
    X = pd.DataFrame({"tied": rng.poisson(1 + y), "gappy": rng.normal(y)})
    X.loc[:9, "gappy"] = np.nan
    X["level"] = np.where(rng.random(50) < 0.3 + 0.4 * y, "a", "b")
    found = rank_columns(X, y).importance * 49
    for name in "tied", "gappy":
        expected = stats.kruskal(X[name][y == 0], X[name][y == 1], nan_policy="omit")
        assert found[name] == pytest.approx(expected.statistic)
    pearson = stats.chi2_contingency(pd.crosstab(X.level, y), correction=False).statistic
    assert found["level"] == pytest.approx(pearson * 49 / 50)


def test_noise_gives_no_finding_though_it_is_sparse_unbalanced_or_repeated():
    alarms = np.zeros(3)
    for seed in range(20):
        rng, y = np.random.default_rng(seed), np.arange(40) < 6
        counts, repeats = rng.poisson(0.05, (40, 200)), rng.normal(size=(20, 200)).repeat(2, 0)
        repeats += rng.normal(0, 0.1, repeats.shape)
        tables = (counts, None), (repeats, np.arange(40) // 2), (repeats, None)
        alarms += [rank_columns(X, y, groups=by).q_value.min() <= 0.05 for X, by in tables]
    assert alarms[:2].max() <= 3 < 10 < alarms[2]


def test_groups_trade_labels_whole_and_mixed_ones_keep_theirs():
    labels, units = np.array([0, 0, 1, 1, 1, 0, 1, 2]), np.array([0, 0, 1, 1, 1, 2, 2, 2])
    rng = np.random.default_rng(0)
    seen = {tuple(shuffled(labels, units, rng)) for _ in range(200)}
    assert {dealt[:5] for dealt in seen} == {(0, 0, 1, 1, 1), (1, 1, 0, 0, 0)}
    assert len(seen) == 12
    assert all(sorted(dealt[5:]) == [0, 1, 2] for dealt in seen)


def test_the_permutation_test_is_by_group():
    rng, groups = np.random.default_rng(0), np.arange(60) // 5
    X, y = rng.normal(size=(12, 8))[groups] + rng.normal(0, 0.1, (60, 8)), groups % 2
    options = {"folds": 3, "permutations": 19}
    assert validate(FisherLDA(), X, y, **options).permutation_p == 0.05
    grouped = validate(FisherLDA(), X, y, groups=groups, **options)
    assert grouped.permutation_p > 0.1
    assert "shuffled by group" in str(grouped)
    assert validate(FisherLDA(), X, y).permutation_p is None


@pytest.mark.parametrize("given", [lambda X: X, np.array, lambda X: pd.DataFrame(np.array(X))])
def test_a_sparse_rule_needs_only_its_own_columns(given, tmp_path):
    (X, y), (new, truth) = planted(), planted(200, seed=1)
    X, new = X.iloc[:, ::-1], new.iloc[:, ::-1]
    model = RobustDA(max_columns=5).fit(given(X), y)
    assert model.n_features_in_ == 300
    assert np.flatnonzero(model.feature_importances_).tolist() == [295, 296, 297, 298, 299]
    assert model.score(given(new), truth) > 0.9
    model.save(tmp_path / "rule.json")
    again, expected = load(tmp_path / "rule.json"), model.predict_proba(given(new))
    assert again.max_columns == len(again.columns_) == 5
    for rows in new, new.iloc[:, -5:]:
        np.testing.assert_allclose(again.predict_proba(given(rows)), expected)


def test_a_sparse_rule_on_a_tall_table_takes_a_column_that_corrects_another():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    size = rng.normal(0, 3, 400)
    X = pd.DataFrame(rng.normal(size=(400, 4)) + np.outer(y, [0.3, 0, 0, 0]), columns=list("abcd"))
    X = X.assign(length=size + rng.normal(3 * y), size=size, site=rng.choice(["n", "s"], 400))
    assert RobustDA(max_columns=2).fit(X, y).columns_ == ["length", "size"]


def test_a_sparse_rule_on_noise_is_not_sure():
    new = planted(200, markers=0, seed=9)[0]
    for seed in range(3):
        model = RobustDA(max_columns=5).fit(*planted(40, markers=0, seed=seed))
        assert model.predict_proba(new).max(axis=1).mean() < 0.7
        assert model.predict_set(new).mean() > 0.85


def test_choosing_columns_is_validated_too():
    X, y = planted(40, markers=0)
    sparse = RobustDA(max_columns=5)
    found = validate(sparse, X, y, folds=5)
    assert found.hit_ratio < 70
    assert "folds chose different columns" in str(found)
    assert compare(X, y, [sparse, "classical"], folds=5).validation.scores[
        "flexible"
    ].hit_ratio.percent == pytest.approx(found.hit_ratio)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"max_columns": 0}, "whole number"), ({"max_columns": 3, "transforms": "clr"}, "cannot go")],
)
def test_a_sparse_rule_that_cannot_be_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        RobustDA(**options).fit(*planted())


def test_the_command_line_has_the_ranking_the_curve_and_the_test(capsys, tmp_path):
    X, y = planted(40, 60, gap=3)
    options = "--max-columns", 2, "--permutations", 9, "--folds", 3, "--model", tmp_path / "m.json"
    found = json.loads(fitted(capsys, tmp_path, X, y, "--json", *options))
    assert found["permutation_p"] == 0.1
    assert {entry["column"] for entry in found["ranking"][:5]} == set(X.columns[:5])
    assert [entry["columns"] for entry in found["hit_ratio_by_columns"]] == [1, 2, 5, 10, 60]
    assert found["hit_ratio_by_columns"][1]["hit_ratio"] == found["hit_ratio"]["auto"]
    X[found["columns"]].to_csv(tmp_path / "new.csv", index=False)
    main(["predict", str(tmp_path / "m.json"), str(tmp_path / "new.csv")])
    assert len(capsys.readouterr().out.splitlines()) == 41


def test_noise_is_not_shown_apart(capsys, tmp_path):
    X, y = planted(40, 200, markers=0)
    found = json.loads(fitted(capsys, tmp_path, np.log(X), y, "--json", "--folds", 4))
    assert found["separation_held_out"]
    assert max(found["separation"].values()) < 1
    page = tmp_path / "page.html"
    fitted(capsys, tmp_path, X, y, "--select", "--folds", 4, "--report", page)
    for words in "differ from fold to fold", "No column differs", "held-out scores":
        assert words in page.read_text()
    ax = plots.separation(FisherLDA().fit(X, y), X, y, ax=Figure().subplots())
    first, second = (line.get_xdata() for line in ax.lines if len(line.get_xdata()) > 10)
    assert 0.2 < (first[:, None] < second).mean() < 0.8


def test_the_held_out_separation_is_near_the_true_one(capsys, tmp_path):
    X, y = planted(120, 200, gap=1.5, seed=1, gross=0)
    found = json.loads(fitted(capsys, tmp_path, X, y, "--json", "--folds", 5))
    assert found["separation"]["auto"] == pytest.approx(1.5 * 5**0.5, rel=0.2)
