"""A covariance matrix and its factors: dense, or diagonal plus low rank for wide tables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blocks import column_slices

# Up to this many blanks in a row, elimination across all rows at once beats LAPACK row by row.
FEW_BLANKS = 16
# Past this many, and this share of the row, it is quicker to factor the cells that are seen.
MANY_BLANKS, MOST_BLANKS = 100, 0.6
# A triangular matrix whose halves are smaller than this is inverted in one call.
SMALL_HALF = 24


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("...j,...j->...", rows, rows)


def upper_inverse(upper: Floats) -> Floats:
    """The inverse of upper triangular matrices, by halves: NumPy's own would work on the zeros."""
    half = upper.shape[-1] // 2
    if half < SMALL_HALF:
        return np.linalg.inv(upper)
    inverse = np.zeros(upper.shape)
    first = inverse[..., :half, :half] = upper_inverse(upper[..., :half, :half])
    second = inverse[..., half:, half:] = upper_inverse(upper[..., half:, half:])
    inverse[..., :half, half:] = -first @ upper[..., :half, half:] @ second
    return inverse


class Scatter(ABC):
    """A covariance S, and a `ridge` on its diagonal that makes it invertible.

    `dense` and `variances` give S as estimated. Everything that inverts it includes the ridge.
    Vectors are rows.
    """

    ridge: Floats

    @property
    @abstractmethod
    def variances(self) -> Floats: ...

    @property
    @abstractmethod
    def log_determinant(self) -> float: ...

    @property
    @abstractmethod
    def precisions(self) -> Floats:
        """The diagonal of the inverse: one over each column's variance given all the others."""

    @abstractmethod
    def dense(self) -> Floats: ...

    @abstractmethod
    def times(self, vectors: Floats) -> Floats:
        """The vectors times the matrix, ridge included."""

    @abstractmethod
    def whiten(self, residuals: Floats) -> Floats:
        """Residuals times W, where W W' is the inverse: coordinates of unit covariance."""

    @abstractmethod
    def coefficients(self, directions: Floats) -> Floats:
        """Directions in whitened coordinates times W': their coefficients on the columns."""

    @abstractmethod
    def marginal(self, columns: Ints | Mask) -> Scatter: ...

    @abstractmethod
    def conditional(self, columns: Ints, vectors: Floats) -> tuple[Floats, Floats]:
        """For each of n rows, the covariance C of k columns given all the others.

        Takes columns (k, n) and vectors (k, m, n); gives C times the vectors, and log det C.
        """

    @abstractmethod
    def scaled(self, factor: float, diagonal: Floats | float = 0.0) -> Scatter:
        """factor * S + diag(diagonal), with no ridge."""

    @abstractmethod
    def in_units(self, scales: Floats) -> Scatter:
        """The scatter, and its ridge, of the columns times these scales."""

    @abstractmethod
    def with_ridge(self, ridge: Floats) -> Scatter: ...

    @property
    def deviations(self) -> Floats:
        """Each column's standard deviation, which the ridge keeps above zero."""
        return np.sqrt(self.variances + self.ridge)

    def conditional_variances(self, columns: Ints, vectors: Floats) -> Floats:
        """(m, n): v'Cv for each of the vectors that `conditional` takes."""
        return (vectors * self.conditional(columns, vectors)[0]).sum(axis=0)

    def solve(self, vectors: Floats) -> Floats:
        return self.coefficients(self.whiten(vectors))

    def distances(self, residuals: Floats) -> Floats:
        """Squared Mahalanobis distances."""
        return squared_norms(self.whiten(residuals))


class DenseScatter(Scatter):
    """A covariance matrix, held in full.

    Parameters
    ----------
    matrix : ndarray of shape (p, p)
    ridge : ndarray of shape (p,), optional
        Added to the diagonal.

    Examples
    --------
    >>> DenseScatter(np.diag([4.0, 1.0])).distances(np.array([[2.0, 1.0]]))
    array([2.])
    """

    def __init__(self, matrix: Floats, ridge: Floats | None = None) -> None:
        self.matrix = np.ascontiguousarray(matrix, dtype=float)
        self.ridge = np.zeros(len(matrix)) if ridge is None else ridge

    @property
    def variances(self) -> Floats:
        return self.matrix.diagonal()

    @cached_property
    def whitener(self) -> Floats:
        """W, from the Cholesky factor of the correlations, so that units do not matter."""
        deviations = self.deviations[:, None]
        correlations = self.matrix / deviations / deviations.T
        correlations.flat[:: len(deviations) + 1] = 1.0
        return upper_inverse(np.linalg.cholesky(correlations).T) / deviations

    @cached_property
    def inverse(self) -> Floats:
        return self.whitener @ self.whitener.T

    @property
    def log_determinant(self) -> float:
        return -2 * float(np.log(self.whitener.diagonal()).sum())

    @property
    def precisions(self) -> Floats:
        return squared_norms(self.whitener)

    def dense(self) -> Floats:
        return self.matrix

    def times(self, vectors: Floats) -> Floats:
        return vectors @ self.matrix + vectors * self.ridge

    def whiten(self, residuals: Floats) -> Floats:
        return residuals @ self.whitener

    def coefficients(self, directions: Floats) -> Floats:
        return directions @ self.whitener.T

    def marginal(self, columns: Ints | Mask) -> Scatter:
        return DenseScatter(self.matrix[np.ix_(columns, columns)], self.ridge[columns])

    def solve(self, vectors: Floats) -> Floats:
        return vectors @ self.inverse if len(vectors) > len(self.ridge) else super().solve(vectors)

    def _blocks(self, columns: Ints) -> Floats:
        """(k, k, n): those columns' block of the inverse, which is the inverse of their C."""
        return self.inverse.take(columns[:, None] * len(self.ridge) + columns)

    def _eliminated(self, columns: Ints, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        """Gaussian elimination down the blocks: the upper triangles, their pivots, the vectors."""
        k = len(columns)
        system = np.concatenate([self._blocks(columns), vectors], axis=1)
        for i in range(k - 1):
            system[i + 1 :, i + 1 :] -= (system[i, i + 1 : k] / system[i, i])[:, None] * system[
                i, i + 1 :
            ]
        return system[:, :k], system.diagonal().T, system[:, k:]

    def _given_few(self, missing: Ints, vectors: Floats) -> tuple[Floats, float]:
        """One row's `conditional`, as S_MM - S_MO S_OO^-1 S_OM, where O are the few cells seen."""
        seen = np.setdiff1d(np.arange(len(self.ridge)), missing, assume_unique=True)
        padded = np.zeros((vectors.shape[1], len(self.ridge)))
        padded[:, missing] = vectors.T
        products, known = self.times(padded), self.marginal(seen)
        if not len(seen):
            return products.T, self.log_determinant
        products -= known.solve(products[:, seen]) @ self.matrix[seen]
        return products[:, missing].T, self.log_determinant - known.log_determinant

    def conditional(self, columns: Ints, vectors: Floats) -> tuple[Floats, Floats]:
        if len(columns) > max(MOST_BLANKS * len(self.ridge), MANY_BLANKS):
            rows = [self._given_few(own, vectors[:, :, i]) for i, own in enumerate(columns.T)]
            return np.stack([row[0] for row in rows], axis=2), np.array([row[1] for row in rows])
        if len(columns) > FEW_BLANKS:
            blocks = self._blocks(columns).transpose(2, 0, 1)
            solved = np.linalg.solve(blocks, vectors.transpose(2, 0, 1))
            return solved.transpose(1, 2, 0), -np.linalg.slogdet(blocks)[1]
        upper, pivots, solved = self._eliminated(columns, vectors)
        for i in reversed(range(len(columns))):
            solved[i] /= pivots[i]
            solved[:i] -= upper[:i, i, None] * solved[i]
        return solved, -np.log(pivots).sum(axis=0)

    def conditional_variances(self, columns: Ints, vectors: Floats) -> Floats:
        if len(columns) > FEW_BLANKS:
            return super().conditional_variances(columns, vectors)
        return self.leading_variances(columns, vectors, True)

    def leading_variances(self, columns: Ints, vectors: Floats, used: Mask | bool) -> Floats:
        """`conditional_variances` of the columns that are used; those after them are padding."""
        _, pivots, reduced = self._eliminated(columns, vectors)
        return np.einsum("kmn,kmn,kn->mn", reduced, reduced, used / pivots)

    def scaled(self, factor: float, diagonal: Floats | float = 0.0) -> Scatter:
        matrix = factor * self.matrix
        matrix.flat[:: len(matrix) + 1] += diagonal
        return DenseScatter(matrix)

    def in_units(self, scales: Floats) -> Scatter:
        return DenseScatter(self.matrix * np.outer(scales, scales), self.ridge * scales**2)

    def with_ridge(self, ridge: Floats) -> Scatter:
        return DenseScatter(self.matrix, ridge)


class LowRankScatter(Scatter):
    """S = diag(diagonal) + F' diag(loads) F, where the factor F has fewer rows than columns.

    The classes of a quadratic rule share one factor, and differ in their loads.
    """

    def __init__(
        self,
        factor: Floats,
        loads: Floats | None = None,
        diagonal: Floats | None = None,
        ridge: Floats | None = None,
    ) -> None:
        self.factor = factor
        self.loads = np.ones(len(factor)) if loads is None else loads
        self.diagonal = np.zeros(factor.shape[1]) if diagonal is None else diagonal
        self.ridge = np.zeros(factor.shape[1]) if ridge is None else ridge

    @cached_property
    def variances(self) -> Floats:
        return self.diagonal + np.einsum("i,ij,ij->j", self.loads, self.factor, self.factor)

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """D^(1/2); the turn that gives A from the factor over that; A's rows' squared lengths.

        A has orthogonal rows. It is as large as the table, so it is never held whole.
        """
        root, loads = np.sqrt(self.diagonal + self.ridge), np.sqrt(self.loads)
        runs = column_slices(len(root))
        gram = sum(part @ part.T for part in (self.factor[:, at] / root[at] for at in runs))
        turn = np.linalg.eigh(gram * np.outer(loads, loads))[1].T * loads
        lengths = np.sum([squared_norms(turn @ (self.factor[:, at] / root[at])) for at in runs], 0)
        return root, turn, lengths

    def _axes(self, columns: Ints | slice) -> Floats:
        root, turn, _ = self._parts
        return turn @ (self.factor[:, columns] / root[columns])

    @property
    def log_determinant(self) -> float:
        root, _, lengths = self._parts
        return float(2 * np.log(root).sum() + np.log1p(lengths).sum())

    @cached_property
    def precisions(self) -> Floats:
        root, _, lengths = self._parts
        shares = [1 / (1 + lengths) @ self._axes(at) ** 2 for at in column_slices(len(root))]
        return (1 - np.concatenate(shares)) / root**2

    def dense(self) -> Floats:
        matrix = (self.factor.T * self.loads) @ self.factor
        matrix.flat[:: len(matrix) + 1] += self.diagonal
        return matrix

    def times(self, vectors: Floats) -> Floats:
        return (vectors @ self.factor.T * self.loads) @ self.factor + vectors * (
            self.diagonal + self.ridge
        )

    def _flatten(self, vectors: Floats) -> Floats:
        """Vectors times (I + A'A)^(-1/2), in a form that does not divide by A's lengths."""
        root, turn, lengths = self._parts
        if not len(lengths):
            return vectors
        stretch = np.sqrt(1 + lengths)
        along = (
            vectors / root @ self.factor.T @ turn.T / (stretch * (1 + stretch)) @ turn @ self.factor
        )
        along /= root
        return np.subtract(vectors, along, out=along)

    def whiten(self, residuals: Floats) -> Floats:
        return self._flatten(residuals / self._parts[0])

    def coefficients(self, directions: Floats) -> Floats:
        return self._flatten(directions) / self._parts[0]

    def marginal(self, columns: Ints | Mask) -> Scatter:
        factor = self.factor[:, columns]
        return LowRankScatter(factor, self.loads, self.diagonal[columns], self.ridge[columns])

    def conditional(self, columns: Ints, vectors: Floats) -> tuple[Floats, Floats]:
        # Woodbury: C = D^(1/2) (I + A_M' (I + A_O A_O')^-1 A_M) D^(1/2), M missing and O seen.
        root, _, lengths = self._parts
        products, log_determinants = np.empty(vectors.shape), np.empty(columns.shape[1])
        for row, missing in enumerate(columns.T):
            part, scale = self._axes(missing), root[missing, None]
            seen = np.diag(1 + lengths) - part @ part.T
            scaled = vectors[:, :, row] * scale
            products[:, :, row] = (scaled + part.T @ np.linalg.solve(seen, part @ scaled)) * scale
            log_determinants[row] = 2 * np.log(scale).sum() - np.linalg.slogdet(seen)[1]
        return products, log_determinants + np.log1p(lengths).sum()

    def scaled(self, factor: float, diagonal: Floats | float = 0.0) -> Scatter:
        return LowRankScatter(self.factor, factor * self.loads, factor * self.diagonal + diagonal)

    def in_units(self, scales: Floats) -> Scatter:
        diagonal, ridge = self.diagonal * scales**2, self.ridge * scales**2
        return LowRankScatter(self.factor * scales, self.loads, diagonal, ridge)

    def with_ridge(self, ridge: Floats) -> Scatter:
        return LowRankScatter(self.factor, self.loads, self.diagonal, ridge)


def diagonal_scatter(variances: Floats) -> LowRankScatter:
    return LowRankScatter(np.empty((0, len(variances))), diagonal=variances)


def principal_axes(rows: Floats) -> Floats:
    """The rotation that makes the rows orthogonal."""
    return np.linalg.eigh(rows @ rows.T)[1].T


def combine(scatters: Sequence[Scatter], weights: Floats) -> Scatter:
    """The weighted sum of scatters, with no ridge."""
    parts = [scatter.scaled(w) for scatter, w in zip(scatters, weights, strict=True)]
    low_rank = [part for part in parts if isinstance(part, LowRankScatter)]
    if len(low_rank) < len(parts):
        return DenseScatter(np.sum([part.dense() for part in parts], axis=0))
    factor, diagonal = low_rank[0].factor, np.sum([part.diagonal for part in low_rank], axis=0)
    if all(part.factor is factor for part in low_rank):
        return LowRankScatter(factor, np.sum([part.loads for part in low_rank], axis=0), diagonal)
    factor = np.concatenate([part.factor[part.loads > 0] for part in low_rank])
    loads = np.concatenate([part.loads[part.loads > 0] for part in low_rank])
    return LowRankScatter(factor, loads, diagonal)
