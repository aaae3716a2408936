"""From the classes' log densities to their probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robustda.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Posteriors:
    """A class's score is `sharpness * log density + shift + log prior`.

    With a sharpness of 1 and no shifts that is Bayes' rule. Other values are fitted to held-out
    rows, and make up for densities that are surer than they have a right to be.
    """

    priors: Floats
    sharpness: float = 1.0
    shifts: Floats | None = None

    @cached_property
    def log_priors(self) -> Floats:
        return np.log(self.priors, out=np.full(len(self.priors), -np.inf), where=self.priors > 0)

    @cached_property
    def offsets(self) -> Floats:
        """(classes, 1): the shifts and the log priors."""
        return (self.log_priors if self.shifts is None else self.log_priors + self.shifts)[:, None]

    def scores(self, log_densities: Floats) -> Floats:
        """Log posteriors up to a constant for each row, in the place of the log densities."""
        if self.sharpness != 1:
            log_densities *= self.sharpness
        log_densities += self.offsets
        return log_densities
