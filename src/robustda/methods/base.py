"""What a method is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from robustda.core.estimate import Estimate
from robustda.core.rows import Rows


class Method(ABC):
    """A way to estimate the classes' centres and scatter.

    Subclass it as a frozen dataclass whose fields are the options, give it a `name`, and write
    `estimate`. The rule, shrinkage, pooling, diagnosis and the model file are shared.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import RobustLDA, methods
    >>> class Tapered(methods.Method):
    ...     def estimate(self, rows, quadratic):
    ...         plain = methods.regular_estimate(methods.weighted_estimate(rows))
    ...         def weigh(block):
    ...             squares = methods.own_distances(plain, block.values, block.labels)
    ...             return 9 / squares.clip(9)
    ...         return methods.weighted_estimate(rows, weigh, quadratic)
    >>> int((RobustLDA(Tapered()).fit(*load_iris(return_X_y=True)).row_weights_ < 1).sum())
    14
    """

    name: ClassVar[str] = "custom"
    #: What becomes of blank cells in the training rows: the method refuses them, has them filled
    #: beforehand from the default fit, or handles them itself.
    blanks: ClassVar[Literal["refused", "filled", "handled"]] = "filled"
    #: Whether the fitted model leaves out impossible cells of new rows.
    guards_cells: ClassVar[bool] = True
    #: Whether it takes a fixed few passes, and so can fit tables that are not in memory.
    streams: ClassVar[bool] = False
    #: Whether it looks for one direction between two classes, not for a scatter.
    finds_direction: ClassVar[bool] = False
    #: Its shrinkage when the user gives none.
    default_shrinkage: ClassVar[float | Literal["auto"]] = 0.0
    #: Whether its probabilities are fitted to held-out rows, in place of Bayes' rule as it is.
    calibrated: ClassVar[bool] = False
    #: Whether rows can count less than in full. If so, reports set the classical fit beside it.
    robust: ClassVar[bool] = True
    #: What it is, in a few words.
    gist: ClassVar[str] = "a method of the user's own"
    #: The works that `describe` cites, in full.
    references: ClassVar[tuple[str, ...]] = ()
    #: The tests that keep their level in benchmarks/levels.py, and so get p-values. Setting rows
    #: aside makes classes look tighter than they are, so a robust method has few, and those only
    #: with a linear rule.
    trusted_tests: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def estimate(self, rows: Rows, quadratic: bool) -> Estimate:
        """The centres and one pooled scatter or, if `quadratic`, one scatter per class."""

    def describe(self) -> str:
        """Its sentences for a paper's methods paragraph, with its options."""
        return f"Class centres and covariances were estimated by the method {self.name}."

    def adjusted(self, estimate: Estimate) -> Estimate:
        """The estimate on which the rule is built, if the method alters it for that alone."""
        return estimate
