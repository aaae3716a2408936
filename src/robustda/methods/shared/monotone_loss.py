"""What the M-estimators with monotone losses share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from robustda.core.arrays import Floats
from robustda.methods.mcd import MCD
from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.search import Search, Weighting
from robustda.methods.shared.search_sample import SearchSample
from robustda.methods.shared.smooth_weights import iterate


@dataclass(frozen=True, kw_only=True)
class Monotone(Search):
    """An M-estimator that sets gross rows aside first.

    Under a monotone loss a row keeps its pull however far it lies, and one such row in p + 1 can
    carry the scatter off. So rows that would weigh under `gross` at the MCD fit get no weight.
    """

    gross: float = 0.1

    tolerated_ties = 0.6
    references: ClassVar[tuple[str, ...]] = MCD.references

    def __post_init__(self) -> None:
        check_number(self, "gross", 0, 0.5)

    @abstractmethod
    def weights(self, distances: Floats, dimension: int) -> Floats:
        """The scatter's weights for these squared distances, about 1 for a typical row."""

    @abstractmethod
    def step(self, pool: PooledRows, distances: Floats, kept: Floats) -> Weighting:
        """The next weighting of the rows that are kept."""

    def _first_rejection(self) -> str:
        start = "a minimum covariance determinant fit (Hubert and Van Driessen, 2004)"
        if not self.gross:
            return f" It started from {start}."
        return (
            " Unlike the published estimator, it first set aside the observations that would "
            f"weigh less than {self.gross:g} at {start}."
        )

    def search(self, sample: SearchSample) -> Fit:
        start = MCD()
        # The same rows in the same order, but with slack for the ties that MCD cannot bear.
        eased = SearchSample(sample.table, start.tolerated_ties)
        return sample.fit(start.refine(eased, start.search(eased)).weights)

    def refine(self, pool: PooledRows, fit: Fit) -> Weighting:
        distances = fit.distances / max(pool.median_scale(fit.distances), 1)
        kept = (self.weights(distances, pool.dimension) >= self.gross).astype(float)
        kept = pool.keeping_half(kept, distances)
        return iterate(pool, fit, lambda fit: self.step(pool, fit.distances, kept))
