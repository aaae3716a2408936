"""The ensemble and its trees: against scikit-learn's, in a file, and without scikit-learn."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier

from robustda import InputError, RobustDA, load
from robustda.candidates.trees import growing

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")


def boxes(seed, n=500):
    """Classes that only an interaction of three columns tells apart."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(n, 4)).round(3), columns=[*"abcd"])
    X["kind"] = rng.choice(["u", "v"], n)
    return X, (((X.a > 0.5) ^ (X.b > 0.4) ^ (X.kind == "u")) * 1).to_numpy()


@pytest.fixture(scope="module")
def model():
    return RobustDA().fit(*boxes(0))


def trees_of(model):
    (voting,) = (
        v.scorer.voting for v in model.model_.scorer.mean.voices if v.scorer.kind == "trees"
    )
    return voting


def test_interactions_get_the_ensemble(model):
    assert model.form_ == "ensemble"
    assert model.score(*boxes(1)) > 0.88


def test_copied_trees_vote_as_scikit_learns():
    rng = np.random.default_rng(2)
    X, y = rng.integers(-99, 99, (300, 5)).astype(float), rng.integers(3, size=300)
    theirs = ExtraTreesClassifier(9, min_samples_leaf=3, random_state=0).fit(X, y)
    trees = [each.tree_ for each in theirs.estimators_]
    ours = growing._forest(trees, np.concatenate([tree.value[:, 0] for tree in trees]))
    new = rng.integers(-120, 120, (500, 5)).astype(float)
    assert_allclose(ours.votes(new).T, theirs.predict_proba(new), atol=0.005)


def test_no_leaf_holds_a_single_row(model):
    inputs, forest, *_ = trees_of(model)
    X = boxes(0)[0]
    cells = model.model_.as_used(model._in_memory(X))
    rows = np.bincount(forest.leaves(inputs.of(*cells)).ravel())
    assert len(rows) == len(forest.shares)
    assert rows.min() >= 2


def test_the_order_of_rows_and_columns_and_their_units_change_nothing(model):
    (X, y), new = boxes(0), boxes(3)[0]
    order = np.random.default_rng(0).permutation(len(y))

    def changed(frame):
        return frame.assign(a=frame.a * 2.54, d=frame.d * 1000)[frame.columns[::-1]]

    other = RobustDA().fit(changed(X).iloc[order], y[order])
    assert_allclose(other.predict_proba(changed(new)), model.predict_proba(new), atol=1e-6)


def test_it_is_saved_whole_and_scored_without_scikit_learn(model, tmp_path):
    X = boxes(4)[0]
    X.loc[::5, "a"] = np.nan
    model.save(tmp_path / "m.json")
    assert (load(tmp_path / "m.json").predict_proba(X) == model.predict_proba(X)).all()
    X.to_csv(tmp_path / "new.csv", index=False)
    program = (
        "import sys; from robustda.cli.main import main; "
        "main(['predict', 'm.json', 'new.csv', '--output', 'out.csv']); "
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert pd.read_csv(tmp_path / "out.csv").predicted.tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("key", "spoil"),
    [
        ("features", lambda values: values[:-1]),
        ("features", lambda values: [99, *values[1:]]),
        ("features", sorted),
        ("gaps", lambda values: [gap + 3 for gap in values]),
        ("thresholds", lambda values: values[1:]),
    ],
)
def test_broken_trees_are_refused(model, tmp_path, key, spoil):
    model.save(tmp_path / "m.json")
    saved = json.loads((tmp_path / "m.json").read_text())
    trees = saved["scorer"]["members"][-1]
    trees[key] = spoil(trees[key])
    (tmp_path / "m.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match=key):
        load(tmp_path / "m.json")


def test_what_works_for_a_mixture_works_for_it(model, tmp_path):
    (X, y), (new, truth) = boxes(0), boxes(5, 1000)
    assert model.predict_set(new, 0.9)[np.arange(1000), truth].mean() > 0.87
    reasons = model.explain(new[:40])
    assert set(reasons.importance.index[:3]) == {"a", "b", "kind"}
    assert (model.diagnose(X, y).verdict == "ok").mean() > 0.95
    assert model.transform(new).shape == (1000, 1)
