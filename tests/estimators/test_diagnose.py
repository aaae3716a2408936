import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris, load_wine

from robustda import FisherLDA, RobustDA, RobustLDA, RobustQDA, load


@pytest.fixture
def birds(draw):
    X, y = draw(0, [[0, 0, 0, 0], [6, -6, 5, 5]], 100, 0.4)
    table = pd.DataFrame(X * [2.5, 1, 6, 300] + [39, 18, 190, 3700])
    return table.set_axis(["bill", "depth", "flipper", "mass"], axis=1), np.array(["a", "b"])[y]


@pytest.mark.parametrize("kind", [RobustLDA, RobustQDA])
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    ("slip", "note"),
    [
        (lambda mass: mass * 10, "decimal slip"),
        (lambda mass: mass / 1000, "1,000 times too small"),
        (lambda mass: -mass, "sign"),
        (lambda mass: -9999, "missing-value code"),
        (lambda mass: np.inf, None),
    ],
)
def test_usual_slips_are_named(birds, kind, labelled, slip, note):
    table, y = birds
    truth = table.mass[37]
    table.loc[37, "mass"] = slip(truth)
    row = kind().fit(table, y).diagnose(table, y if labelled else None).iloc[37]
    assert (row.verdict, row.column, row.value) == ("bad_cell", "mass", slip(truth))
    assert abs(row.expected - truth) < 700
    assert note in row.note if note else pd.isna(row.note)


def test_swaps_wrong_labels_and_outliers_are_told_apart(birds):
    table, y = birds
    table.loc[3, ["bill", "depth"]] = table.loc[3, ["depth", "bill"]].to_numpy()
    y[4] = "b"
    table.loc[5] *= 3
    found = RobustLDA().fit(table, y).diagnose(table, y)
    assert found.verdict[3:6].tolist() == ["bad_cell", "wrong_label", "outlier"]
    assert {found.column[3], found.note[3].split()[-1][:-1]} == {"bill", "depth"}
    assert found.suggested[4] == "a"


def test_the_frame_follows_the_input(birds):
    table, y = birds
    model = RobustLDA().fit(table, y)
    found = model.diagnose(table[::-2])
    assert found.index.equals(table.index[::-2])
    assert found.predicted.tolist() == model.predict(table[::-2]).tolist()
    assert model.diagnose(pl.DataFrame(table.to_dict("list")))["verdict"].dtype == pl.String


@pytest.mark.parametrize("loader", [load_iris, load_wine])
def test_planted_cells_and_labels_are_found_in_real_data(loader):
    (X, y), rng, cells, labels = loader(return_X_y=True), np.random.default_rng(1), [], []
    deviations = np.sqrt(FisherLDA().fit(X, y).covariance_.diagonal())
    for _ in range(16):
        rows, columns = rng.choice(len(y), 8, replace=False), rng.integers(X.shape[1], size=8)
        dirty, flipped = X.copy(), y.copy()
        dirty[rows, columns] += (
            rng.uniform(10, 30, 8) * rng.choice([-1, 1], 8) * deviations[columns]
        )
        flipped[rows] = (y[rows] + rng.integers(1, 3, 8)) % 3
        found = RobustLDA().fit(dirty, y).diagnose(dirty, y).column[rows]
        cells += list(found == [f"x{j}" for j in columns])
        labels += list(RobustLDA().fit(X, flipped).diagnose(X, flipped).suggested[rows] == y[rows])
    assert np.mean(cells) >= 0.95
    assert np.mean(labels) >= 0.8


@pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
@pytest.mark.parametrize("kind", [FisherLDA, RobustLDA, RobustQDA])
@pytest.mark.parametrize(("size", "columns", "classes"), [(30, 15, 2), (30, 400, 2), (400, 10, 10)])
def test_p_values_hold_on_new_normal_rows(draw, kind, size, columns, classes):
    centres, rates = 2.3 * np.eye(columns)[:classes], []
    for seed in range(8):
        (X, y), (new, _) = draw(seed, centres, size), draw(100 + seed, centres, 100)
        model = kind().fit(X, y)
        holed = np.where(np.random.default_rng(seed).random(new.shape) < 0.1, np.nan, new)
        small = [(model.diagnose(rows).p_value < 0.01).mean() for rows in (new, holed, 20 * new)]
        rates.append([(model.diagnose(X, y).verdict != "ok").mean(), *small])
    suspects, clean, with_blanks, wild = np.mean(rates, axis=0)
    assert suspects <= 0.015
    assert max(clean, with_blanks) <= 0.025
    assert wild > 0.99


def test_p_values_follow_heavy_tails_but_not_dirt(draw):
    rng = np.random.default_rng(2)
    (X, y), (new, _) = draw(2, np.eye(6)[:2], 600), draw(3, np.eye(6)[:2], 5000)
    for table in (X, new):
        table /= np.sqrt(rng.chisquare(5, (len(table), 1)) / 5)
    X[::5] *= 100
    model = RobustLDA().fit(X, y)
    assert 0.002 < (model.diagnose(new).p_value < 0.01).mean() < 0.02
    assert (model.diagnose(20 * new).p_value < 0.01).mean() > 0.95


def test_the_new_columns_follow_the_released_ones(birds):
    table, y = birds
    model = RobustLDA().fit(table, y)
    released = "predicted probability distance p_value verdict column value expected suggested note"
    assert list(model.diagnose(table)) == [*released.split(), "label_probability", "subgroup"]
    assert model.diagnose(table).label_probability.isna().all()


@pytest.mark.parametrize("kind", [FisherLDA, RobustDA])
def test_a_row_with_no_measurement_has_no_data(birds, kind):
    table, y = birds
    model = kind().fit(table, y)
    assert model.diagnose(table[:2].mul([np.nan, 1], axis=0), y[:2]).verdict.tolist() == [
        "no_data",
        "ok",
    ]


def test_the_classical_rule_keeps_its_textbook_distances(birds):
    table, y = birds
    model = FisherLDA().fit(table, y)
    gaps = table.to_numpy()[:, None] - model.means_
    squares = np.vecdot(gaps @ np.linalg.inv(model.covariance_), gaps)
    np.testing.assert_allclose(model.diagnose(table, y).distance ** 2, squares.min(axis=1))


def test_label_probabilities_are_close_to_those_of_bayes_rule(draw):
    X, y = draw(4, [[0, 0, 0], [3, 0, 0], [0, 3, 0]], 500)
    rng = np.random.default_rng(4)
    labels = np.where(rng.random(len(y)) < 0.2, (y + rng.integers(1, 3, len(y))) % 3, y)
    joint = np.exp(-0.5 * ((X[:, None] - [[0, 0, 0], [3, 0, 0], [0, 3, 0]]) ** 2).sum(axis=2))
    joint *= np.where(labels[:, None] == np.arange(3), 0.8, 0.1)
    truth = joint[np.arange(len(y)), labels] / joint.sum(axis=1)
    found = RobustLDA().fit(X, labels).diagnose(X, labels)
    assert np.abs(found.label_probability - truth).mean() < 0.04
    assert (labels != y)[found.verdict == "wrong_label"].mean() > 0.85


@pytest.mark.parametrize("kind", [RobustLDA, RobustQDA, RobustDA])
def test_skewed_columns_list_few_rows_and_still_show_their_slips(draw, kind):
    X, y = draw(5, [np.zeros(12), np.full(12, 0.8)], 200, 0.3)
    X = np.exp(X)
    X[:, 0] = np.maximum(X[:, 0] - 1.5, 0)
    X[[3, 250, 9], [0, 4, 7]] = [-20, 5000, -8]
    found = kind().fit(X, y).diagnose(X, y)
    assert found.column[[3, 250, 9]].tolist() == ["x0", "x4", "x7"]
    assert 0.1 < found.expected[250] < 10
    assert "times too" not in str(found.note[9])
    assert (found.verdict != "ok").mean() < 0.04


def test_a_hint_must_land_among_the_columns_values():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    X = np.c_[np.round(rng.normal(38, 6, 2000)).clip(18), rng.normal(size=2000) + y]
    X[:3, 0] = [92, 380, -4000]
    found = RobustLDA().fit(X, y).diagnose(X, y)[:3]
    assert (found.verdict == "bad_cell").all()
    assert found.note.fillna("").tolist() == ["", "decimal slip?", ""]


@pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
@pytest.mark.parametrize("kind", [RobustLDA, RobustDA])
def test_wide_training_rows_do_not_vouch_for_themselves_even_once_saved(draw, kind, tmp_path):
    X, y = draw(6, [np.zeros(600), np.r_[np.ones(100), np.zeros(500)]], 30)
    y[[2, 40]] = 1 - y[[2, 40]]
    model = kind().fit(X, y)
    found = model.diagnose(X, y)
    assert found.index[found.verdict == "wrong_label"].tolist() == [2, 40]
    assert 0.25 < found.p_value.median() < 0.75
    model.save(tmp_path / "model.json")
    for copy in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.diagnose(X, y), found, check_exact=True)
    alone = model.diagnose(X[[2]], y[[2]])
    np.testing.assert_allclose(alone.label_probability, found.label_probability[2], rtol=1e-6)
    assert X[7].tobytes() not in pickle.dumps(model)


@pytest.mark.parametrize("kind", [RobustLDA, RobustDA])
def test_a_batch_and_a_run_in_another_unit_are_subgroups(birds, kind, tmp_path):
    table, y = birds
    table.loc[10:29, ["bill", "flipper"]] += [20, -50]
    table.loc[150:161, "mass"] /= 1000
    kind().fit(table, y).save(tmp_path / "model.json")
    found = load(tmp_path / "model.json").diagnose(table, y)
    assert found.index[found.subgroup == found.subgroup[10]].tolist() == list(range(10, 30))
    assert found.index[found.subgroup == found.subgroup[150]].tolist() == list(range(150, 162))
    assert (found.verdict[10:30] == "ok").all()
    assert "batch" in found.note[10]
    assert (found.column[150:162] == "mass").all()
    assert "1,000 times too small" in found.note[150]
    np.testing.assert_allclose(found.expected[150:162], 1000 * table.mass[150:162])


@pytest.mark.filterwarnings("ignore")
def test_an_unseen_level_does_not_make_a_row_an_outlier(draw):
    X, y = draw(7, [[0, 0], [2, 2]], 300)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(site=[f"s{k % 60}" for k in range(600)])
    found = RobustLDA().fit(table, y).diagnose(table.assign(site="new"))
    assert (found.verdict != "ok").mean() < 0.03


def test_a_loaded_model_judges_its_training_rows_as_held_out(tmp_path):
    X, y = load_wine(return_X_y=True)
    model = RobustLDA().fit(X, y)
    model.save(tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    assert loaded.diagnose(X, y).equals(model.diagnose(X, y))
    assert loaded.diagnose(X[:50]).equals(model.diagnose(X[:50]))
