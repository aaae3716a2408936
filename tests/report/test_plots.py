import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score

from robustda import FisherLDA, RobustLDA, RobustQDA, plots
from robustda.core.roc import Roc
from robustda.report.figures.scene import POINTS, SUSPECTS
from robustda.report.figures.scores import pair_scores

X, Y = load_iris(return_X_y=True)


def drawn(name, estimator, X, y, **options):
    ax = Figure().add_subplot()
    data = {"contributions": (), "importance": (X,), "effect": (X,), "reasons": (X,)}.get(
        name, (X, y)
    )
    assert getattr(plots, name)(estimator, *data, ax=ax, **options) is ax
    return ax


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:1 cell that no class")
@pytest.mark.parametrize("name", plots.__all__)
def test_every_figure_takes_blanks_categories_and_odd_names(name):
    frame = pd.DataFrame(X[50:], columns=[r"$\oops$", "_b", "c\x1b", "d"]).assign(e=[*"uv"] * 50)
    frame.iloc[3, 1], frame.iloc[60, 2] = np.nan, 1e100
    labels = np.array(["", r"$\no$", "_hidden"])[Y[50:]]
    ax = drawn(name, RobustQDA().fit(frame, labels), frame, labels)
    ax.figure.savefig(io.BytesIO(), format="png")
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()
    if name in ("canonical_plane", "distances", "class_map"):
        assert "_hidden" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", ["separation", "canonical_plane", "distances"])
def test_a_wild_row_sits_at_the_margin(name):
    dirty = X.copy()
    dirty[70] *= 1e6
    clean, ax = (drawn(name, RobustLDA().fit(rows, Y), rows, Y) for rows in (X, dirty))
    assert np.ptp(ax.get_xlim()) < 1.5 * np.ptp(clean.get_xlim())
    assert np.ptp(ax.get_ylim()) < 1.5 * np.ptp(clean.get_ylim())
    (label,) = [text for text in ax.texts if text.get_text() == "70"]
    place = ax.transLimits.transform(label.xy)
    assert 0.47 < np.abs(place - 0.5).max() < 0.5


@pytest.mark.parametrize("estimator", [FisherLDA, RobustQDA])
def test_the_cut_off_is_where_predict_changes(estimator):
    fitted = estimator(priors=[0.6, 0.4], costs={(1, 2): 2}).fit(X[50:, :2], Y[50:])
    scores, cutoff = pair_scores(fitted.model_, X[50:, :2], (0, 1))
    assert ((scores > cutoff) == (fitted.predict(X[50:, :2]) == 2)).all()
    assert 0 < (scores > cutoff).sum() < 50


def test_the_plane_shows_the_scores_of_transform():
    fitted = FisherLDA().fit(X, Y)
    points = drawn("canonical_plane", fitted, X, Y).lines[0].get_xydata()
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(fitted.transform(X[:50]), axis=0))


def test_roc_area_with_ties():
    rng = np.random.default_rng(0)
    positive = rng.random(300) < 0.3
    scores = (rng.normal(size=300) + positive).round()
    assert Roc(scores, positive, np.ones(len(scores))).area == pytest.approx(
        roc_auc_score(positive, scores)
    )


def test_a_large_table_is_sampled_without_losing_a_rare_class():
    y = np.r_[np.arange(40_000) % 2, [2] * 10]
    values = np.random.default_rng(0).normal(size=(len(y), 3)) + 3 * y[:, None]
    ax = drawn("class_map", FisherLDA().fit(values, y), values, y)
    assert sum(len(line.get_xdata()) for line in ax.lines) < 1.1 * POINTS + SUSPECTS
    assert any(line.get_marker() == "^" and len(line.get_xdata()) > 7 for line in ax.lines)


def test_mistakes_are_named():
    fitted = FisherLDA().fit(X, Y)
    with pytest.raises(ValueError, match="two classes"):
        plots.roc(fitted, X, Y)
    with pytest.raises(ValueError, match="7 is not one of"):
        plots.separation(fitted, X, Y, classes=(0, 7))


def test_the_two_classes_of_a_separation_differ_in_colour():
    y = np.arange(160) % 8
    values = np.random.default_rng(0).normal(size=(160, 2)) + y[:, None]
    ax = drawn("separation", FisherLDA().fit(values, y), values, y, classes=(0, 7))
    assert len({patch.get_facecolor() for patch in ax.patches}) == 2
    assert len({line.get_color() for line in ax.lines if line.get_marker() in "os"}) == 2


def test_the_separation_is_in_the_printed_log_odds():
    fitted = RobustLDA(priors=[0.8, 0.2]).fit(X[50:], Y[50:])
    scores, cutoff = pair_scores(fitted.model_, X[50:], (0, 1))
    np.testing.assert_allclose(scores, X[50:] @ fitted.coef_[0] + fitted.intercept_)
    assert cutoff == 0
