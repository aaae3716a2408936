"""Normal-theory test statistics, and when their p-values can be trusted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustda.analysis.tables.class_moments import ClassMoments
from robustda.core.arrays import Floats
from robustda.core.rank import COLLINEAR
from robustda.model.model import Model

# Bartlett's and Box's approximations fail as columns and classes catch up with the rows. These
# bound the first term that each neglects. More shows p-values for smaller tables, at a true level
# further above the stated one.
BARTLETT_REMAINDER = 0.4
BOX_REMAINDER = 3.5


def checked(model: Model, test: str) -> bool:
    """Whether the test keeps its level, and so gets a p-value."""
    method = model.settings.declared
    return test in method.trusted_tests and not (method.robust and model.moments.quadratic)


def enough_rows(p: int, q: int, freedom: float) -> bool:
    """Whether the approximate tests of equal means hold, for p columns and q + 1 classes."""
    return bool(np.sqrt(p * q) * (p * p + q * q) <= BARTLETT_REMAINDER * freedom**2)


class FTest(NamedTuple):
    f: Floats
    df1: Floats
    df2: Floats

    @staticmethod
    def of(ratio: ArrayLike, df1: ArrayLike, df2: ArrayLike) -> FTest:
        """From the ratio of the two sums of squares."""
        ratio, df1, df2 = np.broadcast_arrays(np.atleast_1d(ratio), df1, df2)
        df2 = np.where(df2 > 0, df2, np.nan)
        return FTest(ratio * df2 / df1, df1, df2)

    @property
    def p_values(self) -> Floats:
        from scipy.special import fdtrc

        return fdtrc(self.df1, self.df2, self.f)


def sequential_lambdas(eigenvalues: Floats) -> Floats:
    """The logarithm of Wilks' lambda for each axis with those after it."""
    return -np.log1p(eigenvalues)[::-1].cumsum()[::-1]


def bartlett(eigenvalues: Floats, p: int, q: int, freedom: float) -> tuple[Floats, Floats, Floats]:
    """Chi-square, its degrees of freedom and p for each sequential lambda; q is classes less 1."""
    from scipy.special import chdtrc

    before = np.arange(len(eigenvalues))
    degrees = np.where(before < min(p, q), (p - before) * (q - before), np.nan)
    statistics = -(freedom - (p - q + 1) / 2) * sequential_lambdas(eigenvalues)
    return statistics, degrees, chdtrc(degrees, statistics)


def rao(log_wilks: Any, p: Any, q: int, freedom: Any) -> tuple[Any, Any]:
    """Rao's F for Wilks' lambda of p columns: its ratio of sums of squares, and its second df."""
    t = np.sqrt(np.where(p * q > 2, (p * p * q * q - 4) / np.maximum(p * p + q * q - 5, 1), 1))
    return np.expm1(-log_wilks / t), (freedom - (p - q + 1) / 2) * t - p * q / 2 + 1


def multivariate(eigenvalues: Floats, p: int, q: int, freedom: float) -> tuple[Floats, FTest]:
    """Wilks' lambda, Pillai's trace, the Hotelling-Lawley trace and Roy's root, with F tests.

    The F of Wilks' lambda is Rao's, and those of the traces are Pillai's. Roy's root has none.
    """
    s, larger = min(p, q), max(p, q)
    log_wilks, pillai = sequential_lambdas(eigenvalues)[0], (eigenvalues / (1 + eigenvalues)).sum()
    wilks_ratio, wilks_freedom = rao(log_wilks, p, q, freedom)
    ratios = [wilks_ratio, pillai / (s - pillai), eigenvalues.sum() / s, np.nan]
    df2 = [
        wilks_freedom,
        s * (freedom - p + s),
        s * (freedom - p - 1) + 2,
        np.nan,
    ]
    values = np.array([np.exp(log_wilks), pillai, eigenvalues.sum(), eigenvalues.max()])
    return values, FTest.of(ratios, [p * q, s * larger, s * larger, np.nan], df2)


def hotelling(distances: Floats, sizes: tuple[Floats, Floats], p: int, freedom: float) -> FTest:
    """The test that two classes of those sizes, that far apart, have one centre."""
    squares = distances**2 * sizes[0] * sizes[1] / (sizes[0] + sizes[1])
    return FTest.of(squares / freedom, p, freedom - p + 1)


class Box(NamedTuple):
    """Box's M on the classes whose covariance is not singular, as SPSS takes it."""

    ranks: Floats  # of each class, then of the pooled covariance
    log_determinants: Floats
    m: float
    test: FTest
    enough_rows: bool


def box(moments: ClassMoments) -> Box | None:
    basis, covariances, counts = moments.basis, moments.class_covariances, moments.class_counts
    if basis is None or covariances is None or counts is None or not basis.size:
        return None
    p = basis.shape[1]
    whitened = basis.T @ np.nan_to_num(covariances) @ basis
    lengths = np.linalg.eigvalsh(whitened)
    ranks = (lengths * COLLINEAR > 1).sum(axis=1)
    full = ranks == p
    volumes = np.where(full, np.log(lengths).sum(axis=1), np.nan)
    m, pooled, test = np.nan, np.nan, FTest.of(np.nan, np.nan, np.nan)
    freedom = counts[full] - 1
    if len(freedom) > 1:
        pooled = np.linalg.slogdet(np.tensordot(freedom / freedom.sum(), whitened[full], 1))[1]
        m = float(freedom @ (pooled - volumes[full]))
        test = _box_f(m, p, freedom)
    # The pooled correlations have determinant prod(lengths), and basis has 1 / sqrt(lengths).
    shift = np.log(moments.variances[moments.varying]).sum()
    shift -= np.log(moments.variances @ basis**2).sum()
    q, least = len(freedom) - 1, freedom.min(initial=np.inf)
    enough = bool(q > 0 and least >= 2 * p and q**0.5 * p**4 <= BOX_REMAINDER * least**3)
    return Box(np.r_[ranks, p], np.r_[volumes, pooled] + shift, m, test, enough)


def _box_f(m: float, p: int, freedom: Floats) -> FTest:
    """Box's (1949) F approximation."""
    q, total = len(freedom) - 1, freedom.sum()
    c1 = ((1 / freedom).sum() - 1 / total) * (2 * p * p + 3 * p - 1) / (6 * (p + 1) * q)
    c2 = ((1 / freedom**2).sum() - 1 / total**2) * (p - 1) * (p + 2) / (6 * q)
    df1 = q * p * (p + 1) / 2
    df2 = (df1 + 2) / abs(c2 - c1**2)
    if c2 > c1**2:
        return FTest.of(m * (1 - c1 - df1 / df2) / df2, df1, df2)
    return FTest.of(m / max(df2 / (1 - c1 + 2 / df2) - m, 0), df1, df2)
