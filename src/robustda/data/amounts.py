"""What a table of amounts is: which columns they are, whether counts, and what a blank means."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.columns.ranks import column_ranks
from robustda.core.columns.spread import column_medians
from robustda.data.schema import Schema

# Amounts are never negative, but this share of a column may be codes or slips.
STRAY_NEGATIVES = 0.1
# Amounts whose upper decile lies this many times further from the median than the lower one are
# always logged, or else their real tails would pass for dirt. So many columns are enough to tell.
SKEW, SKEW_COLUMNS = 1.6, 500
# However many rows there are, this many amounts are a profile, such as of genes or metabolites.
PROFILE_COLUMNS = 50
# Sequencing gives the usual sample, and some one cell, at least this many reads. They go down to a
# few in some cell, and the common features get this many times as many as the usual one.
LEAST_READS, FEW_READS, COMMON = 100, 5, 4.0
# Blanks are below detection if they go with low columns by this many standard errors. Those of one
# column are if they go with a class, at this level for the whole table.
LOW_ERRORS, CLASS_LEVEL = 3.0, 0.01


def amount_columns(schema: Schema, values: Floats) -> Ints:
    """The columns of the profile that have logs: not negative, and more than a yes or no."""
    top = np.fmax.reduce(values, axis=0)
    between = ((values > 0) & (values < top)).any(axis=0)
    positive = (values < 0).mean(axis=0) <= STRAY_NEGATIVES
    numbers = schema.profile_columns
    if 2 * np.count_nonzero(positive[numbers]) <= len(numbers):
        positive &= ~(values < 0).any(axis=0)
    return numbers[(between & positive)[numbers]]


def are_skewed(values: Floats, columns: Ints) -> bool:
    """Whether the usual column reaches much further above its median than below."""
    ordered = np.sort(values[:, columns[:: len(columns) // SKEW_COLUMNS + 1]], axis=0)
    last = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    places = np.outer([0.1, 0.5, 0.9], last).round().astype(np.intp)
    low, median, high = np.take_along_axis(ordered, places, axis=0)
    return bool(np.mean(high - median > SKEW * (median - low)) > 0.5)


def read_columns(schema: Schema, values: Floats) -> Ints | None:
    """The columns of a table of sequencing counts.

    Ratings, genotypes and pixels are whole numbers too, but they stop at a common ceiling.
    """
    columns = schema.profile_columns
    if len(columns) < PROFILE_COLUMNS or np.mean(values[0, columns] % 1 > 0) > 0.05:
        return None
    cells = np.nan_to_num(values[:, columns], posinf=0.0, neginf=0.0)
    whole = (np.floor(cells) == cells).all(axis=0) & ((cells < 0).mean(axis=0) <= STRAY_NEGATIVES)
    cells = np.maximum(cells[:, whole], 0)
    if whole.mean() < 0.9 or min(np.median(cells.sum(axis=1)), cells.max()) < LEAST_READS:
        return None
    (usual, common), tops = np.quantile(cells.mean(axis=0), [0.5, 0.95]), cells.max(axis=0)
    uneven = common > COMMON * usual and np.mean(tops == tops.max()) < 0.05
    return columns[whole] if uneven and cells[cells > 0].min() <= FEW_READS else None


def undetected_columns(sample: Block, amounts: Ints, worth: float) -> Ints:
    """The amounts whose blanks look like values below a limit of detection.

    `worth` is the independent rows that each row counts for.
    """
    from scipy.special import chdtrc, xlogy

    blank = np.isnan(sample.values[:, amounts])
    if not (some := blank.any(axis=0)).any():
        return amounts[:0]
    ranks = column_ranks(np.c_[blank.mean(axis=0), column_medians(sample.values[:, amounts])])
    rates, levels = (ranks - 0.5).T
    if rates @ levels < -LOW_ERRORS * np.sqrt((rates @ rates) * (levels @ levels) / len(amounts)):
        return amounts
    # The likelihood ratio test of one rate of blanks for all classes.
    members = sample.labels == np.unique(sample.labels)[:, None]
    sizes, blanks = members.sum(axis=1, keepdims=True), 1.0 * members @ blank[:, some]
    statistic = sum(
        2 * xlogy(own, own / sizes / np.maximum(own.sum(axis=0) / sizes.sum(), 1e-9)).sum(axis=0)
        for own in (blanks, sizes - blanks)
    )
    p_values = chdtrc(len(sizes) - 1, np.maximum(worth * statistic, 0))
    return amounts[some][p_values < CLASS_LEVEL / some.sum()]
