"""The written rule, each row's reasons, and the columns' effects."""

import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.inspection import partial_dependence

from robustda import FisherLDA, RobustDA, RobustLDA, RobustQDA
from robustda.analysis.explanation.curves import curves
from robustda.analysis.explanation.equation import equation
from robustda.data.transforms import Transforms, whole_rows

X, Y = load_iris(return_X_y=True)


def births(seed, classes):
    rng, y = np.random.default_rng(seed), np.arange(200) % classes
    columns = {
        "born": (1960 + rng.normal(0, 1.5, 200) + y).round(),
        "mass": np.exp(rng.normal(y, 1)),
        "a-b": 1e-7 * rng.normal(y / 2, 1),
    }
    return pd.DataFrame(columns), y


def worked_out(written, frame):
    """What a reader gets from the printed text."""
    names = {"born": frame.born, "mass": frame.mass, "ab": frame["a-b"], "log": np.log}
    sums = written.text(50).replace("\n    ", " ").replace("[a-b]", "ab").split("\n")
    return np.column_stack(
        [eval(line.partition(" = ")[2], names) + 0 * frame.born for line in sums]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("costs", [None, {(1, 0): 3}])
def test_the_printed_log_odds_and_cut_off_give_the_models_answers(seed, costs):
    frame, y = births(seed, 2)
    fitted = RobustDA("linear", transforms={"mass": "log"}, costs=costs).fit(frame, y)
    written = equation(fitted.model_, frame.to_numpy())
    odds, cutoff = (
        worked_out(written, frame)[:, 0],
        re.search(r"above (\S+),", written.reading())[1],
    )
    np.testing.assert_allclose(odds, fitted.decision_function(frame), atol=1e-3)
    assert ((odds > float(cutoff)) == fitted.predict(frame)).all()
    assert written.digits < 10


def test_printed_functions_give_the_models_answers():
    frame, y = births(0, 3)
    fitted = FisherLDA().fit(frame, y)
    assert (worked_out(equation(fitted.model_), frame).argmax(1) == fitted.predict(frame)).all()
    tables = fitted.summary().tables

    def sums(key):
        numbers = np.array([column.written() for column in tables[key].columns], dtype=float)
        return frame.to_numpy() @ numbers[:, :-1].T + numbers[:, -1]

    assert (sums("classification_functions").argmax(1) == fitted.predict(frame)).all()
    np.testing.assert_allclose(sums("coefficients"), fitted.transform(frame), atol=1e-3)


@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("estimator", [RobustLDA, RobustQDA])
def test_contributions_are_shapley_values(estimator, blank):
    fitted, row = estimator().fit(X, Y), X[70].copy()
    row[3] = np.nan if blank else row[3]
    found = fitted.explain(row[None])
    pair, credits = [found.predicted[0], found.against[0]], np.zeros(4)
    for centre in fitted.means_[pair]:
        for order in permutations(range(4)):
            path = np.where(np.argsort(order) < np.arange(5)[:, None], row, centre + 0 * row)
            credits[list(order)] += np.diff(fitted.decision_function(path)[:, pair] @ [1, -1]) / 48
    np.testing.assert_allclose(found.contributions.iloc[0], credits, atol=1e-8)
    assert found.log_odds[0] == pytest.approx(
        fitted.decision_function(row[None])[0, pair] @ [1, -1]
    )


def test_a_mixture_is_explained_by_columns_with_no_linear_effect():
    rng = np.random.default_rng(0)
    signs = rng.choice([-2, 2], (400, 2))
    frame = pd.DataFrame(rng.normal(0, 0.7, (400, 5)), [f"r{i}" for i in range(400)], [*"abcde"])
    frame[["b", "d"]] += signs
    frame["site"] = rng.choice([*"xyz"], 400)
    fitted = RobustDA("mixture").fit(frame, signs.prod(axis=1) > 0)
    found = fitted.explain(frame)
    assert set(found.importance.index[:2]) == {"b", "d"}
    assert found.importance.iloc[:2].sum() > 0.6
    assert found.decisions.index.equals(frame.index)
    assert (found.decisions.predicted == fitted.predict(frame)).all()
    assert found.decisions.decided_by.str.match("[bd] ").mean() > 0.9


def test_curves_are_partial_dependence_in_the_users_units():
    fitted = RobustDA("quadratic", transforms="log").fit(X, Y)
    found = curves(fitted.model_, X, 0)
    wanted = partial_dependence(
        fitted, X, [0], custom_values={0: found.places}, response_method="predict_proba"
    )
    np.testing.assert_allclose(found.probabilities, wanted.average, atol=1e-9)


def test_a_curve_of_a_spectrum_is_of_the_transformed_column():
    steps = Transforms((whole_rows.StandardNormalVariate(np.arange(4)),))
    model = RobustLDA().fit(steps.forward(X), Y).model_.behind(steps)
    found = curves(model, X, 2)
    assert found.name == "snv(x2)"
    assert np.abs(found.places).max() < 1.5
