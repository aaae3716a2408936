"""Classes as mixtures of normal or heavy-tailed components."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete, row_counts
from robustda.core.columns.spread import class_slices
from robustda.core.densities import measured
from robustda.core.expression import Cells, Expression, joined, lifted, log_sum_of
from robustda.core.scatter import Scatter


def log_kernel(distances: Floats, freedom: float | None, cells: int | Ints) -> Floats:
    """The part of a normal (no `freedom`) or t log density that depends on the squared distance."""
    if freedom is None:
        return -0.5 * distances
    kernel = np.log(distances + freedom)
    kernel *= -0.5 * (freedom + cells)
    return kernel


def log_sum(terms: Floats) -> Floats:
    """The log of the sum of the exponentials, along the first axis."""
    if len(terms) == 1:
        return terms[0]
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


@dataclass(frozen=True, eq=False)
class Components:
    """Components in the order of their classes. Results are laid out (components, rows).

    Attributes
    ----------
    owners
        The class of each. Every class has at least one.
    shares
        Of its class.
    scatters
        One for each component, or one for all.
    freedom
        The degrees of freedom of Student's t, or None for normal components.
    """

    owners: Ints
    shares: Floats
    centres: Floats
    scatters: tuple[Scatter, ...]
    freedom: float | None

    @cached_property
    def slices(self) -> list[slice]:
        """Each class's components."""
        return class_slices(self.owners, int(self.owners[-1]) + 1)

    @cached_property
    def at_centres(self) -> Floats:
        """Each one's log share, less half its log determinant."""
        return np.log(self.shares) - 0.5 * np.array([s.log_determinant for s in self.scatters])

    def scatter_of(self, component: int) -> Scatter:
        return self.scatters[component if len(self.scatters) > 1 else 0]

    @cached_property
    def by_class(self) -> list[Components]:
        """Each class's components, as a mixture with a single class."""
        return [self._taken(own) for own in self.slices]

    def _taken(self, own: slice) -> Components:
        scatters = self.scatters[own] if len(self.scatters) > 1 else self.scatters
        owners = np.zeros(own.stop - own.start, dtype=np.intp)
        return Components(owners, self.shares[own], self.centres[own], scatters, self.freedom)

    def with_slack(self, slack: Floats) -> Components:
        return replace(self, scatters=tuple(s.with_ridge(s.ridge + slack) for s in self.scatters))

    def measure(self, values: Floats, blank: Mask | None = None) -> tuple[Floats, Floats]:
        """Squared distances, and log densities with the shares, on the cells that are not blank."""
        gapped = np.arange(0) if blank is None else np.flatnonzero(row_counts(blank))
        if blank is not None and len(gapped) == len(values):
            return self._partly(values, blank)
        distances = self._distances(values)
        terms = log_kernel(distances, self.freedom, values.shape[1])
        terms += self.at_centres[:, None]
        if blank is not None and len(gapped):
            distances[:, gapped], terms[:, gapped] = self._partly(values[gapped], blank[gapped])
        return distances, terms

    def _partly(self, values: Floats, blank: Mask) -> tuple[Floats, Floats]:
        distances, unseen = np.empty((2, len(self.owners), len(values)))
        for j, centre in enumerate(self.centres):
            rows = complete(self.scatter_of(j), values - centre, blank)
            distances[j] = self.scatter_of(j).distances(rows.residuals)
            unseen[j] = rows.log_determinants
        terms = log_kernel(distances, self.freedom, values.shape[1] - row_counts(blank))
        return distances, terms + self.at_centres[:, None] + 0.5 * unseen

    def log_densities(self, values: Floats, blank: Mask | None = None) -> Floats:
        """(classes, rows), up to a constant for each row."""
        terms = self.measure(values, blank)[1]
        if len(terms) == len(self.slices):
            return terms
        return np.array([log_sum(terms[own]) for own in self.slices])

    def expressed(self, cells: Cells) -> Expression:
        """`log_densities` of one row."""
        if len(self.scatters) == 1:
            found = measured(self.scatters[0], cells, self.centres)
            distances, volumes = found[:-1], found[-1]
        else:
            each = [
                measured(s, cells, [c]) for s, c in zip(self.scatters, self.centres, strict=True)
            ]
            distances, volumes = (joined([own[k] for own in each]) for k in (0, 1))
        if self.freedom is not None:
            seen = cells.values.size if cells.unused is None else (~cells.unused).sum()
            distances = (distances + self.freedom).log() * (lifted(seen) + self.freedom)
        terms = (np.log(self.shares) - (distances + volumes) / 2).named("part of a class")
        return joined([log_sum_of(terms[own]) for own in self.slices])

    def _distances(self, values: Floats) -> Floats:
        rows = np.ones((values.shape[1] + 1, len(values)))
        np.subtract(values.T, self.centres[0][:, None], out=rows[:-1])
        distances = np.empty((len(self.owners), len(values)))
        whitened = np.empty_like(rows[1:])
        for j, whitener in enumerate(self._whiteners):
            np.matmul(whitener, rows, out=whitened)
            np.einsum("ji,ji->i", whitened, whitened, out=distances[j])
        return distances

    @cached_property
    def _whiteners(self) -> Floats:
        """For each component, the matrix that whitens (x - the first centre, 1)."""
        units = np.eye(self.centres.shape[1])
        gaps = self.centres[0] - self.centres
        return np.array(
            [self.scatter_of(j).whiten(np.vstack([units, gap])).T for j, gap in enumerate(gaps)]
        )
