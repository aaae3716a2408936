import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _no_progress(monkeypatch):
    """Keep progress off standard error, where it would show only on a slow or busy machine."""
    monkeypatch.setattr("robustda.cli.console.QUIET_SECONDS", 3600)


@pytest.fixture
def draw():
    """Make normal classes 0, 1, ... with unit variances, and correlations rho between columns."""

    def make(seed, centres, sizes, rho=0.0):
        rng, centres = np.random.default_rng(seed), np.array(centres, dtype=float)
        y = np.repeat(np.arange(len(centres)), sizes)
        own, shared = rng.normal(size=(len(y), centres.shape[1])), rng.normal(size=(len(y), 1))
        return centres[y] + (1 - rho) ** 0.5 * own + rho**0.5 * shared, y

    return make
