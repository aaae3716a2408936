"""The statistical tables, against R's answers and against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris, load_wine

from robustda import FisherLDA, ReweightedLDA, RobustLDA, RobustQDA, load
from robustda.analysis.specification import Provenance, Specification, StudyData
from robustda.analysis.study import Study
from robustda.analysis.tables.summary import study_summary, summarise
from robustda.core.blocks import Block
from robustda.estimators import inputs
from robustda.model.recipe import Recipe
from robustda.text.tables import written

X, Y = load_iris(return_X_y=True)


def summary(estimator, X, y, weights=None):
    model = estimator.fit(X, y, sample_weight=weights).model_
    values = inputs.new_values(X, model.schema, "")
    return summarise(model, Block(values, inputs.known_labels(y, model.classes, len(X)), weights))


def pooled(X, y):
    residuals = X - np.array([X[y == k].mean(axis=0) for k in np.unique(y)])[y]
    return residuals.T @ residuals / (len(y) - len(np.unique(y)))


def wilks(X, y):
    total = np.atleast_2d(np.cov(X.T)) * (len(y) - 1)
    return np.linalg.det(pooled(X, y) * (len(y) - 3)) / np.linalg.det(total)


@pytest.fixture(scope="module")
def iris():
    return summary(FisherLDA(), X, Y)


def test_headline_statistics_are_those_of_r(iris):
    found = iris.to_json()
    assert_allclose(found["eigenvalues"], [32.191929198278, 0.2853910426231])
    assert_allclose(found["anova_f"], [119.264502185, 49.16004009, 1180.161182253, 960.007146802])
    assert_allclose([found["wilks_lambda"], found["box_m"]], [0.02343863065088, 146.663249212511])
    determinants = iris.log_determinants["log determinant"]
    assert_allclose(determinants[:3], [-13.06736032659, -10.87432504025, -8.92705847826])


def test_multivariate_tests_are_those_of_r_manova(iris):
    expected = [
        [2.34386306509e-02, 199.145343540, 8, 288, 1.36500583259e-112],
        [1.19189882504, 53.4664887846, 8, 290, 9.74216271943e-53],
        [32.4773202409, 580.532099306, 8, 286, 6.43617620124e-172],
    ]
    assert_allclose(iris.multivariate_tests[:3], expected)
    pair = summary(FisherLDA(), X[50:], Y[50:]).distances.iloc[0]
    assert_allclose(pair[["F", "df1", "df2", "p"]], [86.147586209, 4, 95, 9.53987626478e-31])


def test_bartlett_and_box_approximations(iris):
    assert_allclose(iris.wilks["chi-square"], 145.5 * np.log([1 / 0.02343863065, 1.28539104262]))
    assert iris.wilks["df"].tolist() == [8, 3]
    assert_allclose(iris.box_m.iloc[0][["F", "df1", "df2"]], [7.045, 20, 77566.75], rtol=1e-4)


def test_coefficient_tables_follow_their_definitions(iris):
    within, means = pooled(X, Y), X.reshape(3, 50, 4).mean(axis=1)
    scores = np.c_[X, np.ones(150)] @ iris.coefficients.to_numpy()
    assert_allclose(scores, FisherLDA().fit(X, Y).transform(X), atol=1e-10)
    assert_allclose(iris.centroids, scores.reshape(3, 50, 2).mean(axis=1))
    joint = pooled(np.c_[X, scores], Y)
    deviations = np.sqrt(within.diagonal())[:, None]
    assert_allclose(iris.structure, joint[:4, 4:] / deviations)
    assert_allclose(iris.standardised_coefficients, iris.coefficients[:4] * deviations)
    assert_allclose(iris.correlations, within / deviations / deviations.T)
    slopes = np.linalg.solve(within, means.T)
    constants = np.log(1 / 3) - (means * slopes.T).sum(axis=1) / 2
    assert_allclose(iris.classification_functions, np.vstack([slopes, constants]))


def test_group_statistics_and_contributions(iris):
    frame, table = pd.DataFrame(X).groupby(Y), iris.group_statistics.loc["x2"]
    assert_allclose(table["SD"], [*frame.std()[2], pooled(X, Y)[2, 2] ** 0.5, X[:, 2].std(ddof=1)])
    partial = [wilks(X, Y) / wilks(np.delete(X, j, axis=1), Y) for j in range(4)]
    assert_allclose(iris.contributions["added"], 1 - np.array(partial))
    assert_allclose(iris.contributions["alone"], [1 - wilks(X[:, [j]], Y) for j in range(4)])


def test_confusion_and_casewise(iris):
    assert iris.confusion.iloc[:, :3].to_numpy().tolist() == [[50, 0, 0], [0, 48, 2], [0, 1, 49]]
    wrong = iris.casewise[iris.casewise["class"] != iris.casewise["predicted"]]
    assert wrong.index.tolist() == [70, 83, 133]
    assert (wrong["second"] == wrong["class"]).all()


@pytest.mark.parametrize(
    "estimator",
    [
        RobustLDA("classical", shrinkage=0.4, penalty=np.eye(13) + 0.5),
        RobustQDA("classical", pooling=0.3, shrinkage=0.2),
        RobustQDA("classical", pooling=0),
    ],
)
def test_regularising_does_not_reach_the_tests(estimator, tmp_path):
    X, y = load_wine(return_X_y=True)
    estimator.fit(X, y).save(tmp_path / "model.json")
    found = summarise(load(tmp_path / "model.json").model_)
    assert_allclose(found.to_json()["eigenvalues"], [9.081739400358, 4.128469051533])
    assert_allclose(found.covariances, pooled(X, y))
    assert ("shrinkage" in found.tables["coefficients"].note) == bool(estimator.shrinkage)
    if isinstance(estimator, RobustQDA):
        assert_allclose(found.to_json()["box_m"], 764.80648003553)


def test_bad_cells_reach_the_classical_values_only(iris):
    dirty = X.copy()
    dirty[[3, 60, 110], [0, 1, 2]] *= 100
    found = summary(RobustLDA(), dirty, Y)
    assert_allclose(found.group_statistics["SD"], iris.group_statistics["SD"], rtol=0.15)
    assert_allclose(found.eigenvalues["eigenvalue"], iris.eigenvalues["eigenvalue"], rtol=0.2)
    assert found.box_m["M"][0] == pytest.approx(146.7, rel=0.2)
    classical = summary(FisherLDA(), dirty, Y)
    assert_allclose(found.anova["F (classical)"], classical.anova["F"])
    assert_allclose(found.box_m["M (classical)"], classical.box_m["M"])


def test_a_trimmed_fit_has_no_unchecked_p_value():
    found = summary(ReweightedLDA(), X, Y)
    for key in ("anova", "wilks", "box_m", "distances", "multivariate_tests"):
        assert "p" not in found[key]
        assert "p (classical)" in found[key]


def test_screened_tests_are_the_classical_ones_without_the_slips():
    dirty, labels, slips = X.copy(), Y.copy(), [3, 60, 110]
    dirty[slips, [0, 1, 2]] *= 100
    labels[20] = 2
    found = summary(RobustLDA(), dirty, labels)
    kept = found.casewise["verdict"].isin(["ok", "wrong_label"]).to_numpy()
    assert kept[20]
    assert not kept[slips].any()
    classical = summary(FisherLDA(), dirty[kept], labels[kept])
    assert_allclose(
        found.screened_tests, np.vstack([classical.anova, classical.multivariate_tests[:1]])
    )
    assert "p" not in found.distances


def test_approximations_give_no_p_value_on_too_few_rows():
    found = summary(FisherLDA(), np.random.default_rng(0).normal(size=(30, 8)), Y[::5])
    assert "p" not in found.box_m
    found = summary(FisherLDA(), np.random.default_rng(0).normal(size=(30, 15)), Y[::5])
    assert "p" not in found.wilks
    assert "p" in found.anova


def test_a_direction_method_has_the_statistics_of_its_axis():
    found = summary(RobustLDA("minimax"), X[50:], Y[50:])
    gap = np.ptp(found.centroids["axis 1"])
    assert found.distances["distance"].iloc[0] == pytest.approx(gap)
    assert "multivariate_tests" not in found


def test_a_study_owns_up_to_its_sample_and_its_selection():
    data, recipe = inputs.dataset(X, Y)[0], Recipe("classical")
    numbers = np.arange(1, 151, 2)
    source, sample = Provenance(numbers, numbers, sampled=True), data.take(numbers - 1)
    study = Study(StudyData(data, sample, source), Specification(recipe, stepwise=True))
    found = study_summary(study)
    assert "A sample of 75 rows" in found.notes[-1]
    assert found.casewise.index.tolist() == numbers.tolist()
    assert found.selection["column"].iloc[0] in ("x2", "x3")
    assert "p" not in found.anova


def test_weights_count_rows():
    weights = np.random.default_rng(0).integers(1, 4, 150)
    weighted = summary(FisherLDA(), X, Y, weights.astype(float))
    repeated = summary(FisherLDA(), X.repeat(weights, axis=0), Y.repeat(weights))
    for key in set(weighted) - {"casewise"}:
        pd.testing.assert_frame_equal(weighted[key], repeated[key])


def test_redundant_columns_change_no_test(iris):
    found = summary(FisherLDA(), np.c_[X, X[:, 0] - X[:, 1], np.full(150, 7.0)], Y)
    for key in ("wilks", "box_m", "multivariate_tests"):
        assert_allclose(found[key], iris[key], rtol=1e-4)
    assert np.isnan(found.anova["F"].iloc[-1])


def awkward():
    rng = np.random.default_rng(0)
    blanks = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    yield pytest.param(blanks, Y, id="blanks")
    yield pytest.param(pd.DataFrame({"a": X[:, 0], "b": rng.choice([*"uvw"], 150)}), Y, id="text")
    yield pytest.param(X[:101], Y[:101], id="a class of one")
    yield pytest.param(X[:, :1], Y, id="one column")
    yield pytest.param(np.c_[X, Y], Y, id="constant within classes")
    yield pytest.param(np.ones((150, 2)), Y, id="constant")
    yield pytest.param(rng.normal(size=(15, 40)), Y[::10], id="few rows")
    yield pytest.param(rng.normal(size=(15, 3000)), Y[::10], id="wide")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("estimator", [RobustLDA(), RobustQDA(), RobustLDA(shrinkage=1)])
@pytest.mark.parametrize(("X", "y"), list(awkward()))
def test_awkward_tables_have_every_form(estimator, X, y):
    for found in (summary(estimator, X, y), summarise(estimator.model_)):
        json.dumps(found.to_json(), allow_nan=False)
        assert "nan" not in str(found).split()
        assert "<table>" in found._repr_html_()
        assert all(len(found[key]) for key in found)
        assert X.shape[1] < 1000 or "correlations" not in found


def test_names_stay_text():
    frame = pd.DataFrame(X, columns=["<b>x</b>", "a\x1b[31m", "漢字", "d"])
    found = summary(RobustLDA(), frame, np.array(["<i>", "b", "c"])[Y])
    assert "\x1b" not in str(found)
    assert "<b>" not in found._repr_html_()
    assert "<i>" not in found._repr_html_()
    assert found.anova.index.tolist() == frame.columns.tolist()


def test_a_missing_table_says_how_to_get_it():
    with pytest.raises(KeyError, match="Give X and y"):
        summarise(FisherLDA().fit(X, Y).model_)["box_m"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(32.19193, "32.192"), (0.0234386, "0.0234"), (-2e-7, "-2.00e-07"), (77566.8, "77,567")],
)
def test_numbers_are_written_for_reading(value, text):
    assert written(value) == text
