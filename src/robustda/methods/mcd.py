"""The minimum covariance determinant."""

from __future__ import annotations

from dataclasses import dataclass

from robustda.methods.shared.pooled_rows import Fit
from robustda.methods.shared.rejection import SubsetSearch
from robustda.methods.shared.search_sample import SearchSample
from robustda.methods.shared.subsets import least_determinant


@dataclass(frozen=True)
class MCD(SubsetSearch):
    """Find the h rows whose pooled covariance has the least determinant, then reweight.

    Where ties or width would make that covariance singular, it gets a ridge, as in MRCD.

    Parameters
    ----------
    support : float, default=0.5
        The share of each class in the subset. 0.5 gives h = (n + p + 1) / 2 for one class, and the
        highest breakdown point.
    quantile : float, default=0.975
        The share of normal rows that reweighting keeps.
    reweightings : int, default=3
        0 gives the raw estimate, and 1 the usual reweighted one. Further steps win back more of
        the sound rows of a small sample.

    References
    ----------
    M. Hubert and K. Van Driessen (2004). Fast and robust discriminant analysis.

    K. Boudt, P. J. Rousseeuw, S. Vanduffel and T. Verdonck (2020). The minimum regularized
    covariance determinant estimator.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA
    >>> X, y = load_iris(return_X_y=True)
    >>> RobustLDA(MCD(support=0.75)).fit(X, y).score(X, y) > 0.9
    True
    """

    name = "mcd"
    gist = "the minimum covariance determinant"
    references = (
        "Hubert, M. and Van Driessen, K. (2004). Fast and robust discriminant analysis. "
        "Computational Statistics & Data Analysis 45, 301-320.",
    )

    def describe(self) -> str:
        return (
            "Class centres and covariances were estimated by the minimum covariance determinant "
            f"(Hubert and Van Driessen, 2004). {self._refinement()}"
        )

    def search(self, sample: SearchSample) -> Fit:
        # The last of the determinant is a row or two, which reweighting would undo.
        thorough = not self.reweightings
        subset = least_determinant(sample, sample.support(self.support), thorough)
        return sample.fit(subset.astype(float))
