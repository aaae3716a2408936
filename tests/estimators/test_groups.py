"""Rows that come in groups, such as several from each subject."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from robustda import FisherLDA, InputError, RobustDA, RobustLDA, RobustQDA, load

pytestmark = pytest.mark.filterwarnings("ignore::robustda.ImpossibleCellsWarning")
each = pytest.mark.parametrize("kind", [RobustLDA, RobustQDA, RobustDA])


def subjects(seed, count, rows, p=6):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    centres = rng.normal(size=(count, p)) + 1.5 * np.outer(y, np.eye(p)[0])
    subject = np.repeat(np.arange(count), rows)
    return centres[subject] + 0.3 * rng.normal(size=(len(subject), p)), y[subject], subject


@each
def test_sets_and_sure_calls_hold_for_new_subjects(kind):
    (new, truth, _), covered, wrong = subjects(99, 2000, 1), [], []
    for seed in range(4):
        X, y, subject = subjects(seed, 30, 15)
        model = kind().fit(X, y, groups=subject)
        chances = model.predict_proba(new)
        covered.append(model.predict_set(new)[np.arange(2000), truth].mean())
        wrong.append(((chances.max(axis=1) > 0.99) & (chances.argmax(axis=1) != truth)).mean())
    assert np.mean(covered) > 0.9
    assert np.mean(wrong) < 0.005


def test_a_wide_table_of_noise_with_replicates_gives_no_sure_call():
    X, y, subject = subjects(0, 24, 4, p=400)
    chances = RobustDA().fit(X[:, 1:], y, groups=subject).predict_proba(subjects(1, 200, 1, 399)[0])
    assert chances.max() < 0.95


@each
def test_a_subject_with_many_rows_does_not_outweigh_the_others(kind):
    X, y, subject = subjects(3, 40, np.r_[600, np.full(39, 5)])
    X[subject == 0, 1] += 1.5 - X[subject == 0, 1].mean()
    model = kind().fit(X, y, groups=subject)
    others = X[(y == 0) & (subject > 0), 1].mean()
    assert model.means_[0, 1] == pytest.approx(others, abs=0.2)
    assert model.priors_[0] == pytest.approx(0.5, abs=0.05)


def test_the_groups_names_and_the_rows_order_do_not_matter():
    X, y, subject = subjects(4, 20, 6)
    order = np.random.default_rng(0).permutation(len(y))
    names = np.char.add("s", (99 - subject).astype(str))
    first = RobustDA().fit(X, y, groups=subject)
    second = RobustDA().fit(X[order], y[order], groups=names[order])
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-6)


def test_groups_of_one_row_change_nothing():
    X, y, subject = subjects(5, 80, 1)
    plain, grouped = RobustDA().fit(X, y), RobustDA().fit(X, y, groups=subject)
    assert_allclose(plain.predict_proba(X), grouped.predict_proba(X))


def test_the_textbook_rule_keeps_its_numbers():
    X, y, subject = subjects(6, 20, 6)
    assert_allclose(FisherLDA().fit(X, y, groups=subject).coef_, FisherLDA().fit(X, y).coef_)


@each
def test_scikit_learn_routes_the_groups(kind):
    X, y, subject = subjects(7, 20, 6)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), kind().set_fit_request(groups=True))
        found = cross_validate(
            pipeline, X, y, cv=GroupKFold(5), params={"groups": subject}, return_estimator=True
        )
    assert [fitted[-1].model_.settings.groups for fitted in found["estimator"]] == [16] * 5


def test_the_report_takes_the_groups_of_a_fitted_or_a_loaded_model(tmp_path):
    X, y, subject = subjects(8, 20, 4)
    model = RobustDA("linear").fit(X, y, groups=subject)
    model.save(tmp_path / "m.json")
    for estimator in (model, load(tmp_path / "m.json")):
        assert "group" in estimator.report(X, y, groups=subject).methods


def test_groups_of_the_wrong_length_are_refused():
    X, y, subject = subjects(9, 10, 3)
    with pytest.raises(InputError, match="groups has shape"):
        RobustDA().fit(X, y, groups=subject[1:])
