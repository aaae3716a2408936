"""The additive rule: its regression against scikit-learn's, and its card scored by hand."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from robustda import FisherLDA, InputError, RobustDA, load
from robustda.candidates.additive import logistic
from robustda.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")


def clinic(seed, n=800, classes=2):
    """A U-shaped risk, a skewed marker, a pile, a level, and a test that the ill are given."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n).round(),
            "marker": rng.lognormal(2, 0.8, n).round(2),
            "hours": np.where(rng.random(n) < 0.3, 0, rng.uniform(1, 60, n).round()),
            "site": rng.choice(["north", "south", "west"], n),
            "scan": rng.normal(5, 1, n).round(1),
        }
    )
    odds = (
        ((X.age - 50) / 15) ** 2 + np.log(X.marker) - 4 + 1.5 * (X.hours == 0) - (X.site == "west")
    )
    y = np.digitize(odds + rng.logistic(size=n), [0, 2][: classes - 1])
    return X.assign(scan=X.scan.mask(rng.random(n) < np.where(y, 0.1, 0.5))), y


def by_hand(card, row):
    scores = card[card.column == "(constant)"].iloc[0, 2:].to_numpy(float)
    for name, cell in row.items():
        lines = card[card.column == name].set_index("value").iloc[:, 1:]
        if pd.isna(cell) or isinstance(cell, str):
            scores = scores + lines.loc[cell if cell in lines.index else "(blank)"].to_numpy()
        else:
            lines = lines.drop("(blank)", errors="ignore")
            scores = scores + [np.interp(cell, lines.index.astype(float), lines[k]) for k in lines]
    return softmax(scores)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_card_scored_by_hand_gives_the_models_answer(classes, tmp_path):
    RobustDA("additive", priors="equal").fit(*clinic(0, classes=classes)).save(tmp_path / "m.json")
    model, new = load(tmp_path / "m.json"), clinic(1, 40)[0]
    new.loc[0, "site"], new.loc[1, "marker"], new.loc[2, "age"] = "east", np.nan, 88
    with pytest.warns(UserWarning, match="has not seen"):
        expected = model.predict_proba(new)
    card = model.scorecard()
    assert_allclose([by_hand(card, row) for _, row in new.iterrows()], expected, atol=1e-9)


@pytest.mark.parametrize("model", [FisherLDA(), RobustDA("linear", transforms={"marker": "log"})])
def test_a_linear_rule_has_a_card_in_the_users_units(model):
    X, y = clinic(2, classes=3)
    X = X.drop(columns="scan")
    card = model.fit(X, y).scorecard()
    found = [by_hand(card, row) for _, row in X[:30].iterrows()]
    assert_allclose(found, model.predict_proba(X[:30]), atol=0.004)


def test_other_forms_say_how_to_get_a_card():
    with pytest.raises(InputError, match=r'quadratic.*form="additive"'):
        RobustDA("quadratic").fit(*clinic(3)).scorecard()


def test_the_printed_card_gives_the_models_answer(tmp_path, capsys):
    X, y = clinic(4)
    X.assign(ill=y).to_csv(tmp_path / "t.csv", index=False)
    command = ["fit", str(tmp_path / "t.csv"), "--target", "ill", "--folds", "2"]
    main([*command, "--model", str(tmp_path / "m.json")])
    text = capsys.readouterr().out
    assert "counts as evidence, in scan" in text.split("\n\n")[1]
    card = text[text.index("  (constant)") : text.index("  Add each")]
    blocks = [(a.split(), b.split()[1:]) for a, b in re.findall("(.*)\n(.*)\n", card)]
    rows = [("(constant)", None, 0, float(blocks[0][1][0]))]
    for (name, *values), points in blocks[1:]:
        rows += [(name, v, 0, float(p)) for v, p in zip(values, points, strict=True)]
    card = pd.DataFrame(rows, columns=["column", "value", 0, 1])
    found = [by_hand(card, row) for _, row in X[:30].iterrows()]
    assert_allclose(found, load(tmp_path / "m.json").predict_proba(X[:30]), atol=0.002)
    main([*command, "--blanks", "random", "--json"])
    assert json.loads(capsys.readouterr().out)["telling_blanks"] == []


def test_the_default_finds_the_curves_and_stays_additive():
    forms = [RobustDA().fit(*clinic(seed)).form_ for seed in range(6)]
    assert forms.count("additive") >= 5
    card = RobustDA("additive").fit(*clinic(0, 4000)).scorecard().query("column == 'age'")[:-1]
    truth = ((card.value.astype(float) - 50) / 15) ** 2
    assert np.ptp(card[1] - card[0] - truth) < 1


@pytest.mark.parametrize("form", ["additive", "ensemble"])
def test_a_blank_is_evidence_unless_it_is_declared_random(form):
    X, y = clinic(5, 1500)
    gaps = {}
    for blanks in "auto", "random":
        model = RobustDA(form, blanks=blanks).fit(X, y)
        risks = [model.predict_proba(X.assign(scan=cell))[:, 1].mean() for cell in (5, np.nan)]
        gaps[blanks] = risks[0] - risks[1]
    assert gaps["auto"] > 0.2
    assert abs(gaps["random"]) < 0.04


def test_a_level_of_few_rows_gets_few_points():
    def points(rows):
        X, y = clinic(6)
        X.loc[np.flatnonzero(y)[:rows], "site"] = "all ill"
        card = RobustDA("additive").fit(X, y).scorecard().set_index("value")
        return card.loc["all ill", 1] - card.loc["all ill", 0]

    assert 0 < points(3) < points(60) / 2


def test_the_regression_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(logistic, "TOLERANCE", 1e-12)
    monkeypatch.setattr(logistic, "EMPHASIS", 0.0)
    rng = np.random.default_rng(7)
    X, weights = rng.normal(size=(200, 4)), rng.uniform(0.2, 1, (2, 200))
    y = (X[:, :3] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    found = logistic.Regression(X.T, np.arange(4), y, weights).solved(2.0)
    for own, scores in zip(weights, found.scores, strict=True):
        expected = LogisticRegression(C=0.5, tol=1e-10).fit(X, y, own).predict_proba(X)
        assert_allclose(softmax(scores, axis=0).T, expected, atol=1e-4)
