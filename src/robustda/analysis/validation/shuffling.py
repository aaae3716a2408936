"""Labels dealt afresh, in a way that keeps what the design of the study ties together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.text.words import counted, figure


class Permutations(NamedTuple):
    """The held-out hit ratio with the true labels, and with each shuffle of them."""

    observed: float
    hit_ratios: Floats
    by_group: bool

    @property
    def p_value(self) -> float:
        """The true labels count as one of the shuffles, so it is never 0."""
        as_good = np.count_nonzero(self.hit_ratios >= self.observed - 1e-9)
        return (1 + as_good) / (1 + len(self.hit_ratios))

    @property
    def sentence(self) -> str:
        how = " by group" if self.by_group else ""
        return (
            f"Permutation test: p = {self.p_value:.3g}. In {counted(len(self.hit_ratios), 'run')} "
            f"of the whole procedure with the labels shuffled{how}, the hit ratio was "
            f"{figure(self.hit_ratios.mean())}% on average and {figure(self.hit_ratios.max())}% "
            "at best."
        )


def shuffled(labels: Ints, units: Ints | None, rng: np.random.Generator) -> Ints:
    """`units` number the groups from 0.

    Groups of one class, such as a patient's samples, trade their labels whole. A group of several
    classes, such as a batch or a matched pair, has its own labels shuffled.
    """
    if units is None:
        return rng.permutation(labels)
    own = np.empty(units.max() + 1, dtype=labels.dtype)
    own[units] = labels
    pure = np.bincount(units, labels != own[units]) == 0
    own[pure] = rng.permutation(own[pure])
    dealt, mixed = own[units], np.flatnonzero(~pure[units])
    places = mixed[np.argsort(units[mixed], kind="stable")]
    dealt[places] = labels[mixed[np.lexsort((rng.random(len(mixed)), units[mixed]))]]
    return dealt
