"""The columns that decided each row, and so the columns that matter.

A row's log odds, of its predicted class against the next likeliest, are shared out among the
columns. Start at the centre of one of the two classes, and move to the row a column at a time:
each column is credited with the change that it makes. The credits are averaged over both centres
and over orders of the columns, which gives Shapley's values. For a linear rule a credit is the
coefficient times the cell's distance from midway between the centres.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.blanks import complete
from robustda.core.blocks import Block, block_slices, over_slices
from robustda.core.threads import one_blas_thread
from robustda.data.transforms import Transforms
from robustda.model.model import Model
from robustda.text.names import told_apart
from robustda.text.terminal import Printable, wrapped
from robustda.text.words import joined, percent

if TYPE_CHECKING:
    import pandas as pd

# A mixture's orders for each centre, each also taken backwards. More are steadier, and slower.
ORDERS = 2
# A report explains as many rows as take about this many multiplications, and at least a few.
EFFORT, LEAST_ROWS = 4e9, 24
# A sentence names this many columns, less those under this share of the first.
NAMED, MINOR = 3, 0.15
SHOWN_ROWS, TYPICAL = 10, 1000


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(Printable):
    """What each column added to each row's log odds. Print it, or take its frames.

    Attributes
    ----------
    contributions : DataFrame of shape (n, columns)
        Positive where a cell speaks for the predicted class, or for the one that was asked for, and
        0 where it is left out.
    decisions : DataFrame
        For each row: `predicted`, the class it is set `against`, their `log_odds`, the `start`
        to which the contributions add to make those, and the columns it was `decided_by`.
    importance : Series
        Each column's mean share of a row's evidence, largest first. The shares sum to 1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> reasons = FisherLDA().fit(X, y).explain(X)
    >>> reasons.importance.index[0]
    'petal length (cm)'
    >>> reasons.decided_by(70)
    'petal width (cm) +1.8, sepal length (cm) +1.2'
    """

    model: Model
    predicted: Ints
    against: Ints
    log_odds: Floats
    credits: Floats
    towards: int | None = None
    index: Sequence[Any] | None = None

    @cached_property
    def shares(self) -> Floats:
        """The importance, in the columns' order. Each row has one vote, however wild it is."""
        sizes = np.abs(self.credits)
        votes = (sizes / sizes.sum(axis=1, keepdims=True).clip(1e-300)).sum(axis=0)
        return votes / (votes.sum() or 1.0)

    @cached_property
    def ranking(self) -> Ints:
        return np.argsort(-self.shares, kind="stable")

    @cached_property
    def _names(self) -> list[str]:
        return told_apart(self.model.schema.names, 48)

    @cached_property
    def _rivals(self) -> NDArray[Any]:
        if self.against.min(initial=0) < 0:
            return np.full(len(self.against), "the rest", dtype=object)
        return self.model.classes[self.against]

    def leading(self, most: int) -> str:
        """The columns that matter most, with their shares, as a list in words."""
        order, names = self.ranking[:most], self.model.schema.names
        return joined((f"{names[j]} ({percent(self.shares[j], 0)})" for j in order), most)

    def decided_by(self, row: int) -> str:
        """The columns that spoke most for the predicted class, or either way for a fixed one."""
        credits = self.credits[row]
        sizes = credits if self.towards is None else np.abs(credits)
        order = np.argsort(-sizes, kind="stable")[:NAMED]
        named = [j for j in order if sizes[j] > max(MINOR * sizes.max(), 0)]
        return ", ".join(f"{self._names[j]} {_signed(credits[j])}" for j in named) or "no column"

    @property
    def contributions(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.credits, self.index, list(self.model.schema.names))

    @property
    def decisions(self) -> pd.DataFrame:
        import pandas as pd

        columns = {
            "predicted": self.model.classes[self.predicted],
            "against": self._rivals,
            "log_odds": self.log_odds,
            "start": self.log_odds - self.credits.sum(axis=1),
            "decided_by": [self.decided_by(row) for row in range(len(self.credits))],
        }
        return pd.DataFrame(columns, self.index)

    @property
    def importance(self) -> pd.Series:
        import pandas as pd

        names = pd.Index(self.model.schema.names, name="column")
        return pd.Series(self.shares, names, name="importance").iloc[self.ranking]

    def __str__(self) -> str:
        classes, n = self.model.classes.tolist(), len(self.credits)
        lines = [f"Share of the evidence: {self.leading(8)}."]
        for i in range(min(n, SHOWN_ROWS)):
            own = classes[self.predicted[i] if self.towards is None else self.towards]
            lines.append(
                f"Row {i if self.index is None else self.index[i]}: {own} "
                f"against {self._rivals[i]}, log odds {_signed(self.log_odds[i])}, by "
                f"{self.decided_by(i)}."
            )
        if n > SHOWN_ROWS:
            lines.append(f"Its frames have all {n:,} rows.")
        return "\n".join(wrapped(line, "", "  ") for line in lines)


def _signed(value: float) -> str:
    return f"{value:+.1f}" if 0.95 <= abs(value) < 1e4 else f"{value:+.2g}"


def untransformed(model: Model) -> Model:
    """The rule on rows that are transformed already, with NaN for the cells that it leaves out."""
    return replace(model, transforms=Transforms(), limits=None)


def used_cells(model: Model, values: Floats) -> Floats:
    """The rows as `untransformed` takes them."""
    cells, unused = model.as_used(np.ascontiguousarray(values, dtype=float))
    return np.where(unused, np.nan, cells)


def affordable_rows(model: Model, most: int) -> int:
    """How many rows can be explained in about a second."""
    if model.scorer.is_normal:
        return most
    stops = 4 * ORDERS * (len(model.schema.features) + 1)
    effort = stops * (model.n_columns + 30) ** 2 * model.scorer.width
    return int(min(max(EFFORT / effort, LEAST_ROWS), most))


def typical_reasons(model: Model, block: Block) -> Reasons:
    """Of as many of the labelled rows as settle the columns' importance."""
    return reasons(model, block.values[evenly_drawn(block.labels, affordable_rows(model, TYPICAL))])


def reasons(model: Model, values: Floats, towards: int | None = None) -> Reasons:
    """Explain encoded rows in the user's units: their predicted class, or else that one."""
    (n, p), g = values.shape, len(model.classes)
    with one_blas_thread(n * p * p), np.errstate(all="ignore"):
        values = np.ascontiguousarray(values, dtype=float)
        scores = np.concatenate(over_slices(lambda at: [model.block_scores(values[at])], n, p), 1)
        predicted, rivals = model.decide(scores), scores.clip(-1e300)
        rivals[predicted, np.arange(n)] = -np.inf
        pairs = [(predicted, against := rivals.argmax(axis=0))]
        if towards is not None:
            pairs = [(np.full(n, towards), np.full(n, k)) for k in range(g) if k != towards]
            against = pairs[0][1] if g == 2 else np.full(n, -1)
        log_odds, credits = np.zeros(n), np.zeros((n, len(model.schema.features)))
        for first, second in pairs:
            gaps = scores[first, np.arange(n)] - scores[second, np.arange(n)]
            log_odds += gaps / len(pairs)
            credits += _credits(model, values, first, second, gaps) / len(pairs)
    return Reasons(model, predicted, against, log_odds, credits, towards)


def _credits(model: Model, values: Floats, first: Ints, second: Ints, log_odds: Floats) -> Floats:
    bare, cells, (n, p) = untransformed(model), used_cells(model, values), values.shape
    if not model.scorer.is_normal:
        credits = _walked(bare, cells, first, second)
    else:
        credits = np.empty((n, len(model.schema.features)))
        for at in block_slices(n, p):
            credits[at] = _from_slopes(bare, cells[at], first[at], second[at])
    if model.limits is not None:
        # What a row's doubted cells add to the rest is shared among them.
        rows, columns, _ = model.limits.doubted(*model.as_used(values))
        rest, each = bare.block_scores(cells[rows]), np.arange(len(rows))
        added = log_odds[rows] - rest[first[rows], each] + rest[second[rows], each]
        credits[rows, model.schema.owners[columns]] = added / np.bincount(rows)[rows]
    return np.nan_to_num(credits, copy=False)


def _from_slopes(model: Model, cells: Floats, first: Ints, second: Ints) -> Floats:
    """The exact credits for a linear or quadratic rule: each move times its slope at half way."""
    middle = (model.moments.centres[first] + model.moments.centres[second]) / 2
    blank, credits = np.isnan(cells), np.zeros(cells.shape)
    starts = [middle] if model.functions else [model.moments.centres[k] for k in (first, second)]
    for start in starts:
        half_way = (cells + start) / 2
        slopes = _slopes(model, half_way, blank, first) - _slopes(model, half_way, blank, second)
        credits += np.where(blank, 0.0, slopes * (cells - start)) / len(starts)
    owners = model.schema.owners
    return np.add.reduceat(credits, owners.searchsorted(np.arange(owners[-1] + 1)), axis=1)


def _slopes(model: Model, cells: Floats, blank: Mask, classes: Ints) -> Floats:
    """Of each row's score in one class. Columns tied to a blank one take over its part."""
    normal, rule = model.scorer.normal, model.functions
    if rule is not None:
        slopes, gaps = rule.coefficients[classes], blank.any(axis=1)
        if gaps.any():
            pulls = complete(normal.pooled, normal.pooled.times(slopes[gaps]), blank[gaps])
            slopes[gaps] = normal.pooled.solve(pulls.residuals)
        return slopes
    slopes = np.empty(cells.shape)
    for k in np.unique(classes).tolist():
        own, scatter = classes == k, normal.scatters[k]
        pulls = complete(scatter, normal.centres[k] - cells[own], blank[own])
        slopes[own] = scatter.solve(pulls.residuals) / model.posteriors.temperature
    return slopes


def _orders(model: Model) -> list[Ints]:
    """For each order, the turn at which each feature moves."""
    count, rng = len(model.schema.features), np.random.default_rng(0)
    # Dealt over the sorted names, so that the order of the user's columns does not matter.
    places = np.argsort(np.argsort(model.schema.names, kind="stable"))
    forwards: list[Ints] = [rng.permutation(count)[places] for _ in range(ORDERS)]
    return forwards + [count - 1 - turns for turns in forwards]


def _walked(model: Model, cells: Floats, first: Ints, second: Ints) -> Floats:
    g, orders, blank = len(model.classes), _orders(model), np.isnan(cells)
    even = replace(model, posteriors=replace(model.posteriors, priors=np.full(g, 1 / g)))
    walks = [
        _walk(even, cells, blank, (first, second), start, turns)
        for start in (first, second)
        for turns in orders
    ]
    return np.mean(walks, axis=0)


def _walk(
    model: Model, cells: Floats, blank: Mask, pair: tuple[Ints, Ints], start: Ints, turns: Ints
) -> Floats:
    """(rows, features): the change in log odds as each feature leaves the centre of `start`."""
    stops, moves = len(turns) + 1, turns[model.schema.owners]

    def log_odds(at: slice) -> list[Floats]:
        rows, stop = np.divmod(np.arange(*at.indices(len(cells) * stops)), stops)
        moved = (moves < stop[:, None]) | blank[rows]
        scores = model.block_scores(
            np.where(moved, cells[rows], model.moments.centres[start[rows]])
        )
        index = np.arange(len(rows))
        return [scores[pair[0][rows], index] - scores[pair[1][rows], index]]

    width = cells.shape[1] + model.scorer.width
    path = np.concatenate(over_slices(log_odds, len(cells) * stops, width)).reshape(-1, stops)
    return np.diff(path)[:, turns]


def evenly_drawn(labels: Ints, count: int) -> Ints:
    """The positions of that many rows, in which the classes keep their shares."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    if count >= len(labels):
        return np.arange(len(labels))
    return np.sort(order[((np.arange(count) + 0.5) * len(labels) / count).astype(np.intp)])
