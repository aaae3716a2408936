"""Class scores that are broken lines of the columns, and products of a few sums of those.

No fit gives these, but a mixture in a model file of format version 2 can hold them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.expression import Cells, Expression, joined

# The lines bend at these normal scores: about the 12th, 27th, 50th, 73rd and 88th percentiles.
BENDS = (-1.2, -0.6, 0.0, 0.6, 1.2)
_EDGES = (-np.inf, *BENDS, np.inf)
STRETCHES = len(BENDS) + 1


def stretches(normal_scores: Floats) -> Floats:
    """(stretches, columns, rows): each score, held to each stretch between two bends."""
    columns = np.ascontiguousarray(normal_scores.T)
    found = np.empty((STRETCHES, *columns.shape))
    for part, low, high in zip(found, _EDGES, _EDGES[1:], strict=False):
        columns.clip(low, high, out=part)
    return found


@dataclass(frozen=True, eq=False)
class Splines:
    """With h a row's stretches less their means, and u = patterns @ h, class k scores

        constants[k] + slopes[k] @ h + u @ products[k] @ u.

    A blank cell's stretches are at their means.

    Attributes
    ----------
    means
        (stretches x columns)
    slopes, patterns
        (classes or patterns, stretches x columns)
    products
        (classes, patterns, patterns)
    """

    means: Floats
    constants: Floats
    slopes: Floats
    patterns: Floats
    products: Floats

    def scores(self, normal_scores: Floats, blank: Mask | None = None) -> Floats:
        """(classes, rows)"""
        found, g = stretches(normal_scores), len(self.slopes)
        if blank is not None:
            found = np.where(blank.T, self.means.reshape(STRETCHES, -1, 1), found)
        both = np.vstack([self.slopes, self.patterns])
        sums = both @ found.reshape(len(self.means), -1) - (both @ self.means)[:, None]
        scores, patterns = sums[:g] + self.constants[:, None], sums[g:]
        for score, products in zip(scores, self.products, strict=True):
            score += np.einsum("ji,ji->i", products @ patterns, patterns)
        return scores

    def expressed(self, normal_scores: Cells) -> Expression:
        count = normal_scores.values.size
        run = normal_scores.run(np.tile(np.arange(count), STRETCHES))
        low, high = np.repeat(_EDGES[:-1], count), np.repeat(_EDGES[1:], count)
        found = run.in_use(run.values.at_least(low).at_most(high) - self.means)
        scores = self.slopes @ found + self.constants
        if not len(self.patterns):
            return scores
        patterns = self.patterns @ found
        return scores + joined([((own @ patterns) * patterns).sum() for own in self.products])
