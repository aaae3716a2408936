"""Text columns: many levels, other spellings, and none at all."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from robustda import RobustDA, load


def sites(levels=("north", "south")):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    site = np.array(levels, dtype=object)[((rng.random(200) < 0.9) == y).astype(int)]
    return pd.DataFrame({"m": rng.normal(size=200), "site": pd.Categorical(site)}), y


def chances(model, *spellings):
    return model.predict_proba(pd.DataFrame({"m": 0.0, "site": list(spellings)}))[:, 1]


@pytest.mark.parametrize(
    ("levels", "spellings"),
    [(("north", "south"), ["NORTH", " north", "North."]), ((1, 2), ["1", "1.0", "1,00"])],
)
def test_other_spellings_match_in_silence(levels, spellings):
    model = RobustDA().fit(*sites(levels))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert_allclose(chances(model, *spellings), chances(model, levels[0])[0])


def test_an_unseen_level_is_named_and_letter_case_counts_where_it_must():
    model = RobustDA().fit(*sites(("AA", "Aa")))
    with pytest.warns(UserWarning, match=r"'site' has labels that the model has not seen.*'aa'"):
        found = chances(model, "aa", None, "AA", "Aa")
    assert found[0] == found[1]
    assert found[2] < found[0] < found[3]


@pytest.mark.parametrize("blank", [None, np.nan])
def test_a_column_that_was_blank_may_hold_anything(blank, tmp_path):
    X, y = sites()
    RobustDA().fit(X.assign(coat=blank), y).save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    found = [model.predict_proba(X.assign(coat=cell)) for cell in (blank, "zinc", 3.5)]
    assert_allclose(found[1:], [found[0]] * 2)
    assert model.score(X.assign(coat="zinc"), y) == RobustDA().fit(X, y).score(X, y)


def corners(seed, n, levels):
    rng = np.random.default_rng(seed)
    place = rng.integers(2, size=(n, 2))
    X = pd.DataFrame(4 * place + rng.normal(size=(n, 2))).add_prefix("m")
    towns = rng.integers(levels, size=n)
    return X.assign(town=np.char.add("t", towns.astype(str))), place[:, 0] ^ place[:, 1], towns


@pytest.mark.filterwarnings("ignore:Column 'town' has labels")
@pytest.mark.parametrize(("rows", "levels"), [(120, 55), (1500, 400)])
def test_useless_levels_cost_nothing(rows, levels):
    (X, y, _), (new, truth, _) = corners(0, rows, levels), corners(1, 2000, levels)
    assert RobustDA().fit(X, y).score(new, truth) > 0.91


@pytest.mark.filterwarnings("ignore:Column 'town' has labels")
@pytest.mark.parametrize("form", ["linear", "mixture"])
def test_rare_levels_still_count_as_evidence(form):
    (X, _, towns), (new, _, truth) = corners(2, 1500, 150), corners(3, 1000, 150)
    assert RobustDA(form).fit(X, towns % 2).score(new, truth % 2) > 0.95
