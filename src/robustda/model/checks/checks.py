"""The numbers by which a model's rows are checked. They are saved, and hold no row."""

from __future__ import annotations

from typing import NamedTuple

from robustda.core.arrays import Floats
from robustda.core.distance_tail import DistanceTail
from robustda.core.estimate import Estimate
from robustda.data.transforms import Transforms
from robustda.heldout.posteriors import Posteriors
from robustda.model.checks.subgroups import SubgroupJudge


class Bars(NamedTuple):
    """How far a sound cell strays. Pairs of rows are for the low side and the high side.

    Attributes
    ----------
    centres
        (classes, columns), if each cell is judged alone; None if by the rest of its row too.
    spreads, tails
        (classes, columns) and (2, columns): a cell's surprise is divided by both to give its size.
    glaring, rare
        A cell is bad past the first size. It is bad past the second if it is also far out, or if
        its row fits no class.
    reach, usual
        (2, columns), in the user's units: how far from its class a cell is far out, and the range
        of sound values.
    scaled
        Where the rule leaves skewed columns as they are: scales on which to judge their cells, and
        the classes on those scales.
    common
        (2, columns): the range of the answers that many rows share. No cell in it is blamed.
    """

    centres: Floats | None
    spreads: Floats
    tails: Floats
    glaring: float
    rare: float
    reach: Floats
    usual: Floats
    scaled: tuple[Transforms, Estimate] | None = None
    common: Floats | None = None


class Checks(NamedTuple):
    """For labels, for whole rows and for cells.

    Attributes
    ----------
    posteriors, transition
        The probabilities of a row's true class, and the chance that it then gets each label.
    doubt
        A label is doubted if its chance of being right is under this.
    tail, worth
        How far sound rows lie, and what each column adds to a usual squared distance: 1, or less
        if it mostly ties.
    piles
        Makes blank the values that are out of range, but that too many rows share to be slips.
    """

    posteriors: Posteriors
    transition: Floats
    doubt: float
    tail: DistanceTail
    worth: Floats
    bars: Bars
    subgroups: SubgroupJudge | None = None
    piles: Transforms = Transforms()
