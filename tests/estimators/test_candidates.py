"""The engine's contract with a kind of rule, and what it says of the kinds that it left out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustda import RobustDA, candidates, load
from robustda.analysis.form import form_sentences
from robustda.candidates.base import Candidate, Scorer


class RingScorer(Scorer):
    """Each class lies at its own distance from the origin."""

    kind = form = "rings"
    gist = "a ring for each class"

    def __init__(self, fit, radii):
        super().__init__(fit)
        self.radii = radii

    def log_densities(self, values):
        return -((np.linalg.norm(values, axis=1) - self.radii[:, None]) ** 2)

    def partial_log_densities(self, values, blank):
        return self.log_densities(np.where(blank, 0, values))

    def saved(self):
        return {"radii": self.radii}

    @classmethod
    def restored(cls, fields, fit):
        return cls(fit, fields.array("radii", -1))


class Rings(Candidate):
    scorer = RingScorer

    def fit(self, data):
        lengths, weights = np.linalg.norm(data.rows.values, axis=1), data.rows.weights
        radii = np.bincount(data.labels, weights * lengths) / np.bincount(data.labels, weights)
        return RingScorer(data.summary.fit, radii)


def test_a_new_kind_of_rule_needs_nothing_but_its_entry(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    X = rng.normal(size=(150, 6))
    X *= (rng.normal(4 + y, 0.15) / np.linalg.norm(X, axis=1))[:, None]
    candidates.CANDIDATES.append(Rings)
    try:
        model = RobustDA().fit(X, y)
        model.save(tmp_path / "m.json")
        assert_allclose(load(tmp_path / "m.json").predict_proba(X), model.predict_proba(X))
        model.report(X, y).save(tmp_path / "r.html")
        model.report(X, y).save(tmp_path / "r.xlsx")
    finally:
        candidates.CANDIDATES.remove(Rings)
    assert model.form_ == "rings"
    assert model.predict_set(X)[np.arange(150), y].mean() > 0.9
    assert (model.diagnose(X, y).verdict == "ok").mean() > 0.95
    assert "a ring for each class" in (tmp_path / "r.html").read_text(encoding="utf-8")


def many_classes():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(220), 10)
    return np.exp(rng.normal(size=(220, 5))[y] + 0.2 * rng.normal(size=(len(y), 5))), y


def test_many_classes_keep_their_transforms_and_the_output_names_the_limit():
    model = RobustDA().fit(*many_classes())
    assert len(model.transforms_) == 5
    said = " ".join(form_sentences(model.model_))
    assert "220 classes are too many" in said


def test_a_form_that_cannot_be_had_is_said():
    with pytest.warns(UserWarning, match="The form mixture was asked for, but 220 classes"):
        assert RobustDA("mixture").fit(*many_classes()).form_ == "linear"
