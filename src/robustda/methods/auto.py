"""The default method. docs/fit.md gives the recipe."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.cleaning.moments import Cleaner, unflattened
from robustda.cleaning.screen import Reading, Screen
from robustda.core.estimate import Estimate
from robustda.core.rows import Rows
from robustda.methods.base import Method


@dataclass(frozen=True)
class Auto(Method):
    """Find the core of each class, grow it back, and repair stray cells.

    `estimate` gives that much. An estimator with this method goes on to try on held-out rows how
    far to believe long tails, and weighs doubtful labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(Auto()).fit(X, y).score(X, y) > 0.9
    True
    """

    name = "auto"
    blanks = "handled"
    streams = True
    calibrated = True
    default_shrinkage = "auto"
    gist = "a robust fit that sets gross rows aside, repairs stray cells and weighs doubtful labels"
    trusted_tests = frozenset({"box_m", "screened"})
    references = (
        "Hubert, M., Rousseeuw, P. J. and Verdonck, T. (2012). A deterministic algorithm for "
        "robust location and scatter. Journal of Computational and Graphical Statistics 21, "
        "618-637.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by robustda's default method: a "
            "high-breakdown fit from deterministic starts (after Hubert, Rousseeuw and Verdonck, "
            "2012), reweighted with a cut-off that adapts to the tails, in which single outlying "
            "cells are replaced and evidently wrong labels count less. Long tails were given more "
            "weight if that classified held-out observations better."
        )

    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        sample = rows.sample()
        screen = Screen.of(sample, rows.n_classes, np.arange(rows.n_columns))[0]
        return unflattened(Cleaner(screen, Reading.CORE).estimate(rows, quadratic), screen, sample)
