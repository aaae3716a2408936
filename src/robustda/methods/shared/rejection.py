"""Reweighting by hard rejection, which gives a subset estimator back its efficiency."""

from __future__ import annotations

from dataclasses import dataclass

from robustda.core import chi2
from robustda.core.arrays import Floats
from robustda.methods.shared.options import check_number
from robustda.methods.shared.pooled_rows import Fit, PooledRows
from robustda.methods.shared.search import Search, Weighting


def rejecting(pool: PooledRows, distances: Floats, cutoff: float, quantile: float) -> Weighting:
    """Keep the rows within the cut-off, and make up for the normal tail that goes with the rest."""
    kept = pool.keeping_half((distances <= cutoff).astype(float), distances)
    count, p = float(pool.counts @ kept), pool.dimension
    unbiased = count / max(count - 1, 1)
    return Weighting(kept, unbiased / chi2.trimmed_variance(chi2.quantile(quantile, p), p))


@dataclass(frozen=True)
class SubsetSearch(Search):
    """The options and the reweighting that `MCD`, `MWCD` and `MVE` share."""

    support: float = 0.5
    quantile: float = 0.975
    reweightings: int = 3

    def __post_init__(self) -> None:
        check_number(self, "support", 0.5, 1)
        check_number(self, "quantile", 0.5, 1)
        check_number(self, "reweightings", 0, 100, whole=True)

    def _refinement(self) -> str:
        subset = f"The subset held about {self.support:.0%} of each class"
        if not self.reweightings:
            return f"{subset}, and the estimate was not reweighted."
        steps = "once" if self.reweightings == 1 else f"up to {self.reweightings} times"
        return (
            f"{subset}. The estimate was then reweighted {steps}, by setting aside the "
            f"observations beyond the {self.quantile:g} quantile of the distances and refitting."
        )

    def refine(self, pool: PooledRows, fit: Fit) -> Weighting:
        if not self.reweightings:
            return Weighting(fit.weights, pool.bounded(pool.median_scale(fit.distances)))
        found = self._reweighted(pool, fit)
        for _ in range(min(self.reweightings, pool.steps) - 1):
            fit = pool.fit(found.weights)
            found = self._reweighted(pool, fit)
            if (found.weights == fit.weights).all():
                break
        return found

    def _reweighted(self, pool: PooledRows, fit: Fit) -> Weighting:
        """A row's distance from a fit that it had no part in follows F, not chi-square."""
        from scipy.special import fdtri

        p, distances = pool.dimension, fit.distances
        cutoff = chi2.quantile(self.quantile, p)
        if not pool.crowded:
            distances = pool.left_out(fit)
            distinct = float((pool.counts / pool.copies) @ (fit.weights > 0))
            freedom = max(distinct - pool.rows.n_classes - p, 1)
            tail = fdtri(p, freedom, self.quantile) / fdtri(p, freedom, 0.5)
            cutoff = tail * chi2.quantile(0.5, p) * pool.bounded(pool.median_scale(distances))
        return rejecting(pool, distances, cutoff, self.quantile)
