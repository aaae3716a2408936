import numpy as np
import pytest

from robustda.core.calibration import calibrate


def test_a_far_rare_class_with_stray_rows_does_not_flatten_the_probabilities():
    """Two classes have exact log odds. The third is 10,000 away, and some of its rows are not."""
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [490, 490, 20])
    odds = rng.normal(np.where(labels == 1, 2, -2), 2)
    scores = np.array([0 * odds, odds, np.full(1000, -1e4)])
    scores[2, -10:] = 1e4
    found = calibrate(scores, labels, np.ones(1000), np.log([0.49, 0.49, 0.02]))
    assert found.sharpness == pytest.approx(1, abs=0.2)
