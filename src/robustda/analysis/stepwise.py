"""Stepwise choice of columns by Wilks' lambda, on any method's centres and scatter."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.analysis.tables.significance import FTest, rao
from robustda.core.arrays import Floats, Ints
from robustda.core.estimate import Estimate
from robustda.core.rank import ROUNDING, TRACE
from robustda.data.dataset import Dataset
from robustda.data.schema import Derivation, Picking, Schema
from robustda.data.transforms import Transforms
from robustda.errors import InputError
from robustda.model.fit import fit
from robustda.model.recipe import Recipe
from robustda.progress import track
from robustda.text.terminal import Printable, aligned, clip
from robustda.text.words import counted, figure

if TYPE_CHECKING:
    import pandas as pd

# The chance that a step lets in a column of noise, however many there are to choose from.
LEVEL = 0.05
# A column leaves at this multiple of the level, so that it does not come and go.
LEAVING = 2.0
# A column with less of its variance left than this is a copy of those already in.
TOLERANCE = 1e-6


class SelectionStep(NamedTuple):
    """A column entered or left; Wilks' lambda afterwards, and the column's partial F."""

    column: str
    entered: bool
    wilks_lambda: float
    f: float


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Printable):
    """The chosen `columns`, their positions among the `candidates`, and the steps taken.

    Attributes
    ----------
    columns : tuple of str
    features : tuple of int
    candidates : int
        The number of columns that there were to choose from.
    steps : tuple of SelectionStep

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import select_columns
    >>> select_columns(*load_iris(return_X_y=True), "classical").steps[0].column
    'x2'
    """

    columns: tuple[str, ...]
    features: tuple[int, ...]
    candidates: int
    steps: tuple[SelectionStep, ...]
    #: The steps on whole rows that come before the columns are taken.
    before: Transforms = field(default_factory=Transforms)

    def of_table(self, data: Dataset) -> Dataset:
        if not self.before.steps:
            return data.select(self.features)
        chosen = data.with_rows(data.rows.changed(self.before.of_block)).select(self.features)
        derived = Derivation(data.schema, self.picking(data.schema))
        return chosen.with_rows(chosen.rows, replace(chosen.schema, derived=derived))

    def picking(self, schema: Schema) -> Picking:
        """Takes rows that are encoded by that schema."""
        return Picking(self.before, schema.select(self.features)[1])

    def to_frame(self) -> pd.DataFrame:
        """The steps."""
        import pandas as pd

        return pd.DataFrame(self.steps, columns=SelectionStep._fields)

    def text(self, most: int | None = None) -> str:
        rows = [["step", "Wilks' lambda", "F"]]
        for column, entered, wilks, f in self.steps[:most]:
            rows.append([f"{'+' if entered else '-'} {clip(column)}", f"{wilks:.4g}", figure(f)])
        if len(self.steps) >= len(rows):
            rows.append([f"and {len(self.steps) - len(rows) + 1} more", "", ""])
        heading = f"Stepwise selection: {len(self.columns)} of {counted(self.candidates, 'column')}"
        return f"{heading}\n{aligned(rows)}"

    def __str__(self) -> str:
        return self.text()


class _PartialSums:
    """Sums of squares and products, with the chosen columns partialled out.

    They are the within-class ones, plus those of `between`. Columns are divided by `scale`.
    """

    def __init__(self, estimate: Estimate, between: Floats, scale: Floats) -> None:
        self._scatter = estimate.pooled.scaled(estimate.freedom)
        self._between, self._scale = between / scale, scale
        self._diagonal = self._scatter.variances / scale**2 + (self._between**2).sum(axis=0) + TRACE
        self._factor = np.empty((0, len(scale)))  # the chosen columns' rows of a Cholesky factor
        self._chosen: list[int] = []
        self.left = self._diagonal.copy()

    def _partial(self, columns: Ints) -> Floats:
        """Those rows of the matrix."""
        units = (columns[:, None] == np.arange(len(self._scale))).astype(float)
        rows = self._scatter.times(units / self._scale) / self._scale + TRACE * units
        rows += self._between[:, columns].T @ self._between
        return rows - self._factor[:, columns].T @ self._factor

    def useful(self, columns: Ints) -> Ints:
        """Those of a feature's columns that add something to the chosen ones and to each other."""
        matrix, kept = self._partial(columns)[:, columns], []
        for j in range(len(columns)):
            if matrix[j, j] > TOLERANCE:
                kept.append(j)
                matrix = matrix - np.outer(matrix[j], matrix[j]) / matrix[j, j]
        return columns[kept]

    def log_volume(self, columns: Ints) -> float:
        return float(np.linalg.slogdet(self._partial(columns)[:, columns])[1])

    def log_volumes_lost(self, owners: Ints, features: list[int]) -> Floats:
        """`log_volume` of each chosen feature, given the other chosen ones."""
        root, owned = np.linalg.inv(self._factor[:, self._chosen]), owners[self._chosen]
        parts = (root[owned == j] for j in features)
        return np.array([-np.linalg.slogdet(part @ part.T)[1] for part in parts])

    def choose(self, columns: list[int]) -> None:
        """Partial out those columns, keeping the work done for the ones that they start with."""
        if columns[: len(self._chosen)] != self._chosen:
            self._factor, self._chosen = self._factor[:0], []
        for j in columns[len(self._chosen) :]:
            row = self._partial(np.array([j]))[0]
            self._factor = np.vstack([self._factor, row / np.sqrt(max(row[j], TRACE))])
        self._chosen = list(columns)
        self.left = np.maximum(self._diagonal - (self._factor**2).sum(axis=0), TRACE)


class _Stepwise:
    def __init__(self, estimate: Estimate, owners: Ints) -> None:
        counts, centres = estimate.counts, estimate.centres
        gaps = centres - counts @ centres / counts.sum()
        between = gaps * np.sqrt(counts)[:, None]
        between[:, np.abs(gaps).max(axis=0) <= ROUNDING * np.abs(centres).max(axis=0)] = 0
        scale = np.sqrt(estimate.pooled.variances * estimate.freedom + (between**2).sum(axis=0))
        scale[scale == 0] = 1.0
        self.within, self.total = (
            _PartialSums(estimate, between[:0], scale),
            _PartialSums(estimate, between, scale),
        )
        self.owners, self.freedom, self.contrasts = owners, estimate.freedom, len(counts) - 1
        self.columns: list[int] = []

    @property
    def features(self) -> list[int]:
        return np.unique(self.owners[self.columns]).tolist()

    def choose(self, columns: list[int]) -> None:
        self.columns = columns
        self.within.choose(columns)
        self.total.choose(columns)

    def best(self) -> tuple[list[int], float, float, float] | None:
        """The columns of the feature that adds most; its log partial lambda, F and p-value."""
        sizes, usable = np.bincount(self.owners), self.total.left > TOLERANCE
        usable &= ~np.isin(self.owners, self.features)
        logs = np.bincount(self.owners, np.log(self.within.left / self.total.left)).astype(float)
        widths, blocks = np.bincount(self.owners, usable), {}
        for j in np.flatnonzero((sizes > 1) & (widths > 0)):
            block = blocks[j] = self.total.useful(np.flatnonzero(self.owners == j))
            logs[j] = self.within.log_volume(block) - self.total.log_volume(block)
            widths[j] = len(block)
        open_ = np.flatnonzero((widths > 0) & (widths < self.freedom - len(self.columns)))
        if not len(open_):
            return None
        f, p_values = self._test(logs[open_], widths[open_], len(self.columns))
        k = np.lexsort((-f, p_values))[0]
        columns = blocks.get(open_[k], np.flatnonzero(self.owners == open_[k]))
        return columns.tolist(), logs[open_[k]], f[k], p_values[k] * len(open_)

    def worst(self) -> tuple[list[int], float, float, float]:
        """The same for the chosen feature that adds least to the other chosen ones."""
        features, owned = self.features, self.owners[self.columns]
        within, total = (
            s.log_volumes_lost(self.owners, features) for s in (self.within, self.total)
        )
        widths = np.bincount(owned)[features]
        f, p_values = self._test(within - total, widths, len(owned) - widths)
        k = np.lexsort((-f, p_values))[-1]
        rivals = self.owners[-1] + 2 - len(features)
        columns = np.array(self.columns)[owned == features[k]]
        return columns.tolist(), (within - total)[k], f[k], p_values[k] * rivals

    def _test(
        self, logs: Floats, widths: Floats | Ints, given: int | Ints
    ) -> tuple[Floats, Floats]:
        """Rao's F for a partial lambda, which for one column is the exact F to enter."""
        ratio, freedom = rao(np.minimum(logs, 0), widths, self.contrasts, self.freedom - given)
        test = FTest.of(ratio, widths * self.contrasts, np.maximum(freedom, 1))
        return test.f, test.p_values


def select(data: Dataset, recipe: Recipe, level: float = LEVEL) -> Selection:
    """Add the column that lowers Wilks' lambda most, and drop those that it makes needless.

    P-values are multiplied by the number of columns in the running. One column is always kept.
    """
    if not isinstance(level, Real) or not 0 < level <= 1:
        raise InputError(f"level must be above 0 and at most 1, such as 0.05. It is {level!r}.")
    method = recipe.checked_method()
    plain = Recipe(
        method,
        shrinkage=None if method.finds_direction else 0.0,
        missing=recipe.missing,
        ranges=recipe.ranges,
    )
    names, owners = data.schema.names, data.schema.owners
    search, log_lambda = _Stepwise(fit(data, plain).moments, owners), 0.0
    steps: list[SelectionStep] = []
    for _ in track(iter(range(3 * len(names))), "Choosing columns"):
        found = search.worst() if len(search.features) > 1 else None
        entering = found is None or found[3] <= LEAVING * level
        if entering:
            found = search.best()
        if found is None or (entering and steps and found[3] > level):
            break
        columns, log_partial, f, _p = found
        search.choose(
            search.columns + columns
            if entering
            else [j for j in search.columns if j not in columns]
        )
        log_lambda += log_partial if entering else -log_partial
        steps.append(
            SelectionStep(names[owners[columns[0]]], entering, float(np.exp(log_lambda)), float(f))
        )
    features = tuple(search.features or [0])
    return Selection(tuple(names[j] for j in features), features, len(names), tuple(steps))


def forward(estimate: Estimate, schema: Schema, most: int) -> Selection:
    """Add the column that lowers Wilks' lambda most, that many times, after any covariates."""
    search, log_lambda = _Stepwise(estimate, schema.owners), 0.0
    given = schema.covariate_columns
    search.choose(search.total.useful(given).tolist() if len(given) else [])
    steps: list[SelectionStep] = []
    while len(steps) < most and (found := search.best()) is not None:
        columns, log_partial, f, _p = found
        search.choose(search.columns + columns)
        log_lambda += log_partial
        name = schema.names[schema.owners[columns[0]]]
        steps.append(SelectionStep(name, True, float(np.exp(log_lambda)), float(f)))
    features, names = (
        tuple(sorted({*search.features, *schema.owners[given].tolist()}) or [0]),
        schema.names,
    )
    return Selection(tuple(names[j] for j in features), features, len(names), tuple(steps))
