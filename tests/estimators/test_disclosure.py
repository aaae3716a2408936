"""What a saved model lets its reader work out of single rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from robustda import FisherLDA, RobustDA, RobustLDA, RobustQDA, load


def saved_quietly(model, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.save(folder / "m.json")
    return load(folder / "m.json").model_.moments


def table(draw, columns=3):
    X, y = draw(0, np.outer([0, 1], np.ones(columns)), 40)
    return pd.DataFrame(X).add_prefix("m").assign(site=["rare"] + ["a", "b"] * 39 + ["a"]), y


def test_the_textbook_rule_gives_a_lone_row_away_and_says_so(draw, tmp_path):
    X, y = table(draw)
    model = FisherLDA().fit(X, y)
    assert_allclose(model.means_[0, :3] + 78 * model.covariance_[-1, :3], X.iloc[0, :3].tolist())
    with pytest.warns(UserWarning, match="alone with its value of 'site'"):
        model.save(tmp_path / "m.json")


@pytest.mark.parametrize("kind", [RobustLDA, RobustQDA, RobustDA])
@pytest.mark.parametrize("columns", [3, 300])
@pytest.mark.parametrize("coded", [False, True])
def test_the_default_fits_keep_no_covariance_of_a_lone_level(draw, kind, columns, coded, tmp_path):
    X, y = table(draw, columns)
    if coded:
        X = X.assign(site=7.0 * (X.site == "rare"))
    for scatter in saved_quietly(kind().fit(X, y), tmp_path).scatters:
        assert not scatter.dense()[-1, :columns].any()


def test_a_level_that_is_alone_within_its_class_is_hidden_too(draw, tmp_path):
    X, y = table(draw)
    X["site"] = ["a"] + ["b"] * 19 + ["c"] * 20 + ["a"] * 40
    assert not saved_quietly(RobustQDA().fit(X, y), tmp_path).scatters[0].dense()[3:, :3].any()
    with pytest.warns(UserWarning, match="'site'"):
        RobustQDA("classical").fit(X, y).save(tmp_path / "m.json")


@pytest.mark.parametrize("columns", [3, 300])
def test_a_class_of_two_rows_borrows_its_covariance(draw, columns, tmp_path):
    X, y = draw(1, np.outer([0, 1], np.ones(columns)), [30, 2])
    large, small = saved_quietly(RobustQDA().fit(X, y), tmp_path).scatters
    assert_allclose(small.dense(), large.dense())
    with pytest.warns(UserWarning, match="two rows of class '1'"):
        RobustQDA("classical").fit(X, y).save(tmp_path / "m.json")


def test_a_class_of_one_row_is_named(draw, tmp_path):
    X, y = draw(2, [[0, 0], [3, 3]], [30, 1])
    with pytest.warns(UserWarning, match="only row that counts in class '1'"):
        RobustLDA().fit(X, y).save(tmp_path / "m.json")


def test_a_mixture_keeps_no_covariance_of_a_lone_level(draw):
    X, y = table(draw)
    model = RobustDA("mixture").fit(X, y)
    blend, lone = model.model_.scorer.blend, list(model.encoded_names_).index("site=rare")
    assert lone not in blend.columns
    assert blend.points is None or not blend.points[:, lone].any()
