import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustda import FisherLDA, InputError, ReweightedLDA, RobustLDA, RobustQDA, load
from robustda.methods import MCD

ESTIMATORS = [
    FisherLDA(priors="equal"),
    ReweightedLDA(0.9, 0.1),
    RobustLDA(costs={("a", "b"): 4.0}),
    RobustLDA(MCD(support=0.75), shrinkage=0.2),
    RobustQDA(pooling=0.3),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("columns", [4, 300])
def test_a_loaded_model_is_the_same_bit_for_bit(draw, tmp_path, estimator, columns):
    X, y = draw(0, np.eye(columns)[:3] * 2, 30)
    table = pd.DataFrame(X).add_prefix("größe ").assign(site=["x", "y", "漢"] * 30)
    labels = np.array(["a", "b", "c"])[y]
    estimator.fit(table, labels).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert type(loaded) is type(estimator)
    assert loaded.get_params() == estimator.get_params()
    assert_array_equal(loaded.predict_log_proba(table), estimator.predict_log_proba(table))
    assert_array_equal(loaded.predict(table), estimator.predict(table), strict=True)
    assert loaded.diagnose(table, labels).equals(estimator.diagnose(table, labels))


def test_a_wide_model_holds_no_training_row(draw, tmp_path):
    X, y = draw(1, np.zeros((2, 300)), 20)
    model = FisherLDA().fit(X, y)
    model.save(tmp_path / "model.json")
    factor = json.loads((tmp_path / "model.json").read_text())["scatters"][0]["factor"]
    likeness = np.corrcoef(X - model.means_[y], np.array(factor)[2:])[:40, 40:]
    assert np.abs(likeness).max() < 0.8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "[1, 2]", "not a robustda model"),
        (lambda text: text.replace('"version": 3', '"version": 99'), "newer robustda"),
        (lambda text: text.replace('"centres"', '"centers"'), "damaged.*centres"),
        (lambda text: text.replace('"x0", ', ""), "damaged"),
        (lambda text: text.replace("[0.5, 0.5]", "[-0.5, 1.5]"), "damaged.*priors"),
        (lambda text: text.replace("[0.5, 0.5]", "[0, 0]"), "damaged.*priors"),
    ],
)
def test_a_bad_file_is_named(draw, tmp_path, change, cause):
    path = tmp_path / "model.json"
    FisherLDA().fit(*draw(2, [[0, 0], [1, 1]], 10)).save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=cause):
        load(path)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("formats/*.json")), ids=lambda p: p.stem
)
@pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
def test_every_released_format_opens(path):
    """Each file holds a model as it was saved, and under `source` what it said of some rows."""
    model = load(path)
    saved = model.model_.source
    rows = pd.DataFrame(saved["rows"])
    assert_allclose(model.predict_proba(rows), saved["probabilities"], rtol=1e-9)
    if "p_values" in saved:
        assert_allclose(model.diagnose(rows).p_value, saved["p_values"], rtol=1e-9)
    if not path.name.startswith("1-"):
        assert model.diagnose(rows).verdict.tolist() == saved["verdicts"]
        assert_allclose(model.typicality(rows), saved["typicality"], rtol=1e-9)
        assert_array_equal(model.predict_set(rows), saved["sets"])


@pytest.mark.parametrize("empty", [None, [], {}, "", 0])
@pytest.mark.filterwarnings("ignore")
def test_an_emptied_field_is_refused_or_harmless(draw, tmp_path, empty):
    X, y = draw(3, [[0, 0], [2, 2]], 20)
    path = tmp_path / "model.json"
    RobustQDA().fit(X, y).save(path)
    document = json.loads(path.read_text())
    for section in [document, *(v for v in document.values() if isinstance(v, dict))]:
        for key, kept in list(section.items()):
            section[key] = empty
            path.write_text(json.dumps(document))
            section[key] = kept
            try:
                model = load(path)
            except InputError:
                continue
            assert np.isfinite(model.diagnose(X).p_value).all(), key


def test_renamed_classes_keep_their_whole_names(draw, tmp_path):
    X, y = draw(4, [[0, 0], [2, 2]], 20)
    path = tmp_path / "model.json"
    FisherLDA().fit(X, np.array(["a", "b"])[y]).save(path)
    path.write_text(path.read_text().replace('"a"', '"site north"').replace('"b"', '"site south"'))
    assert load(path).classes_.tolist() == ["site north", "site south"]


def test_labels_of_variable_width_are_saved(draw, tmp_path):
    X, y = draw(4, [[0, 0], [2, 2]], 20)
    model = FisherLDA().fit(X, np.array(["a", "long"], np.dtypes.StringDType())[y])
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "changed", [ReweightedLDA(epsilon=5), RobustLDA("reweighted", shrinkage=1)]
)
def test_regularising_leaves_the_tests_as_they_are(draw, tmp_path, changed):
    X, y = draw(5, [[0, 0, 0], [2, 2, 1]], 30)
    ReweightedLDA().fit(X, y).save(tmp_path / "plain.json")
    changed.fit(X, y).save(tmp_path / "changed.json")
    plain, found = (load(tmp_path / name).summary() for name in ("plain.json", "changed.json"))
    assert list(found) == list(plain)
    assert_allclose(found.multivariate_tests["F"], plain.multivariate_tests["F"])
    assert_allclose(found.anova["F"], plain.anova["F"])
