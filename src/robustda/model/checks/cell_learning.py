"""Learning from sound rows how far out a cell must be to be blamed."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block, block_slices
from robustda.core.classes import class_sums
from robustda.core.columns.spread import LARGEST, NORMAL_MAD, spread
from robustda.core.estimate import Estimate
from robustda.core.moments import block_estimate
from robustda.core.rows import by_columns
from robustda.data.giveaways import without_giveaways
from robustda.data.transforms import Transforms
from robustda.data.transforms.missing_codes import MissingCodes
from robustda.data.transforms.scales import ColumnScales
from robustda.data.transforms.skew import choose_scales
from robustda.methods.shared.regularise import regularise
from robustda.model.checks.cells import FARTHEST, SLACK, CellJudge, cellwise
from robustda.model.checks.checks import Bars
from robustda.model.model import Model
from robustda.text.digits import rounded

# The chance that a sound row of normal columns has a glaring cell, and a rare one, however many
# columns it has. More finds smaller slips, and lists more sound rows.
GLARING_CHANCE, RARE_CHANCE = 0.0005, 0.03
# Real tails are longer. So the bar for a glaring cell also lies this many times as far past the
# rows' upper quantile as that lies past their median, on a log scale.
UPPER, TAIL_STEPS = 0.85, 2.5
# A tail may end sooner than that, so the bar is at most this many times a higher quantile.
TOP, PAST_TOP = 0.96, 1.7
# A column's tail on each side is measured at this quantile, where a normal one has this length.
TAIL, NORMAL_TAIL = 0.975, 1.96
# A cell is far out, in the user's units, at this many times its column's tail.
FAR_OUT = 3.0
# Where such cells are common, the bar for them rises until at most this share of the rows has one
# that is not glaring. More finds more slips in skewed columns, and lists more of their real tails.
FAR_SHARE = 0.035
# A class's spread borrows the pooled one with this many rows, and is at least this share of it.
BORROWED_ROWS, LEAST_SPREAD = 10, 0.7
# With fewer rows for each column, the rest of a row predicts its own training cells too well.
ROWS_PER_COLUMN = 4
# The usual values reach this share of their range past those that were seen.
MARGIN = 0.1
# An answer is common if it has this many rows, and this share of them.
COMMON_ROWS, COMMON_SHARE = 20, 0.005
# The bars of a model that has no sample to learn them from.
UNLEARNT_GLARING, UNLEARNT_RARE = 8.0, 3.5


def unlearnt_bars(model: Model) -> Bars:
    g, p = len(model.classes), model.n_columns
    reach, usual = np.full((2, p), FARTHEST), np.outer([-FARTHEST, FARTHEST], np.ones(p))
    ones = np.ones((g, p)), np.ones((2, p))
    return Bars(None, *ones, UNLEARNT_GLARING, UNLEARNT_RARE, reach, usual)


def learn_cells(model: Model, sound: Block, slack: Floats) -> Bars:
    """From rows that fit their classes, sorted by class. Some may still hold a bad cell."""
    (n, p), g, given = sound.values.shape, len(model.classes), sound.values
    cells = CellJudge(model, unlearnt_bars(model)._replace(scaled=_own_scales(model, sound)), slack)
    values = cells.scaled(given)
    columns = spread(Block(values, sound.labels), g)
    unseen = 1 / (1 - min(p / n, 1 / ROWS_PER_COLUMN))
    if n < ROWS_PER_COLUMN * p or cellwise(model.transforms).steps != model.transforms.steps:
        steps = np.maximum(columns.steps, 1e-9 * np.abs(columns.medians).max(axis=0))
        least, unseen = np.where(steps > 0, steps, 1.0) / NORMAL_MAD, 1 + g / n
        cells = cells.with_bars(centres=columns.medians)
    else:
        least = np.ones(p)

    reach = FAR_OUT * _raw_tails(given - cells._middles[sound.labels], sound, g)
    cells = cells.with_bars(reach=reach)
    # A bad cell would pass its surprise on to the rest of its row, unless each is judged alone.
    far = cells.beyond_all(given)
    unknown = np.isnan(values) | far if cells.scatters else np.isnan(values)
    surprises = np.where(unknown, np.nan, cells.surprises(values, sound.labels, unknown)[1])
    spreads = (
        by_columns(partial(_class_spreads, labels=sound.labels, g=g), surprises / least) * least
    )
    tails = np.fmax(_tails(surprises / spreads[sound.labels]) / NORMAL_TAIL, 1)
    cells = cells.with_bars(spreads=_short(spreads), tails=_short(tails))

    blocks = block_slices(n, p)
    sizes = (cells.sizes(surprises[at], sound.labels[at]) for at in blocks)
    largest = np.concatenate([np.nan_to_num(part).max(axis=1) for part in sizes])
    del surprises
    half, upper, top = np.maximum(np.quantile(largest, [0.5, UPPER, TOP]), 1)
    judged = max(int(cells.numeric.sum()), 1)
    rare, glaring = (unseen * _bar(c / judged, n - g) for c in (RARE_CHANCE, GLARING_CHANCE))
    glaring = max(glaring, float(min(upper * (upper / half) ** TAIL_STEPS, PAST_TOP * top)))
    usual = _usual(np.where(far, np.nan, given))
    cells = cells.with_bars(glaring=glaring, rare=rare, reach=_short(reach), usual=usual)
    return cells.bars._replace(rare=_far_bar(cells, sound))


def common_answers(given: Floats) -> Floats | None:
    """Their range in each column that mostly has such answers, and else an empty one."""
    least = max(COMMON_ROWS, math.ceil(COMMON_SHARE * len(given)))
    ordered = np.sort(given, axis=0)
    firsts = ordered[: max(len(given) - least + 1, 0)]
    piled = firsts == ordered[least - 1 :]
    piles = np.count_nonzero(np.diff(piled, axis=0, prepend=False) & piled, axis=0)
    cells = np.count_nonzero(piled, axis=0) + (least - 1) * piles
    piled &= 2 * cells > np.count_nonzero(given == given, axis=0)
    if not piled.any():
        return None
    low, high = (
        firsts.min(axis=0, where=piled, initial=FARTHEST),
        firsts.max(axis=0, where=piled, initial=-FARTHEST),
    )
    return np.array([low, high]).clip(-FARTHEST, FARTHEST)


def far_piles(model: Model, given: Floats) -> Transforms:
    """A step that makes blank the common answers that lie out of the rule's range."""
    values, least = model.transforms.forward(given), max(COMMON_ROWS, COMMON_SHARE * len(given))
    if model.limits is None:
        return Transforms()
    rows, columns = np.nonzero(~model.limits.inside(values) & np.isfinite(values))
    pairs, counts = np.unique(np.c_[columns, given[rows, columns]], axis=0, return_counts=True)
    if not len(pairs := pairs[counts >= least]):
        return Transforms()
    return Transforms((MissingCodes(pairs[:, 0].astype(np.intp), pairs[:, 1]),))


def _own_scales(model: Model, sound: Block) -> tuple[Transforms, Estimate] | None:
    """A rule may do well enough with a skewed column, but there a slip looks like the tail."""
    steps, (n, p) = model.transforms.steps, sound.values.shape
    transformed = steps != model.transforms.of_codes().steps
    if transformed or n < ROWS_PER_COLUMN * p:
        return None
    given = sound.values
    usable = np.abs(given) <= LARGEST if model.limits is None else model.limits.inside(given)
    given = np.where(usable, given, np.nan)
    if not (scales := choose_scales(given, sound.labels, model.schema.number_columns)):
        return None
    step, g = ColumnScales(scales), len(model.classes)
    values = step.forward(given)
    columns = spread(Block(values, sound.labels), g)
    rows = Block(np.where(usable, values, columns.medians[sound.labels]), sound.labels)
    moments = without_giveaways(block_estimate(rows, g, False, False), rows, model.schema)
    normal = regularise(moments, min(p / n, 0.1) ** 2, 1.0).estimate
    return Transforms((*steps, step)), normal.with_slack(SLACK * columns.slack)


def _far_bar(cells: CellJudge, sound: Block) -> float:
    blocks = block_slices(*sound.values.shape)
    largest = np.concatenate([_largest_far(cells, sound.take(at)) for at in blocks])
    passed = np.sort(largest)[max(-1 - math.ceil(FAR_SHARE * len(largest)), -len(largest))]
    return max(cells.bars.rare, float(passed) * (1 + 1e-6))


def _largest_far(cells: CellJudge, sound: Block) -> Floats:
    """The size of each row's worst cell that is far out, unless the row is blamed already."""
    given, labels, values = sound.values, sound.labels, cells.scaled(sound.values)
    sizes = cells.sizes(cells.surprises(values, labels, np.isnan(values))[1], labels)
    largest = (sizes * cells.far_out(given, labels)).max(axis=1)
    largest[(sizes.max(axis=1) > cells.bars.glaring) | cells.impossible(given).any(axis=1)] = 0
    return largest


def _bar(chance: float, freedom: int) -> float:
    """The size that a normal cell passes with that chance, if its spread is estimated."""
    from scipy.special import stdtrit

    return -float(stdtrit(max(freedom, 4), chance / 2))


def _short(numbers: Floats) -> Floats:
    """With few enough digits to be cheap in the model file."""
    return rounded(numbers, 4)


def _quantiles(values: Floats, levels: list[float]) -> Floats:
    """(levels, columns), of the cells that are not blank."""
    ordered = np.sort(values, axis=0)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
    return np.take_along_axis(ordered, np.outer(levels, last).round().astype(np.intp), axis=0)


def _tails(residuals: Floats, beyond: int = 1) -> Floats:
    """(2, columns): the length of each tail, with at least that many cells beyond it."""
    level = max(min(TAIL, 1 - beyond / len(residuals)), 0.5)
    return np.maximum(_quantiles(residuals, [1 - level, level]) * [[-1], [1]], 0)


def _raw_tails(gaps: Floats, sound: Block, g: int) -> Floats:
    """No tail is shorter than a normal one. A column that mostly ties goes by its usual step."""
    columns = spread(sound, g)
    normal = NORMAL_TAIL / NORMAL_MAD * np.sqrt(1 - columns.ties)
    return np.fmax(_tails(gaps, 2), np.maximum(normal, 0.5) * columns.steps).clip(max=FARTHEST)


def _class_spreads(surprises: Floats, labels: Ints, g: int) -> Floats:
    """Root mean squares, with the far cells drawn in to their column's tail."""
    seen = ~np.isnan(surprises)
    longest = np.fmax(1.5 * _tails(surprises).max(axis=0), 3)
    squares = np.minimum(np.nan_to_num(np.abs(surprises)), longest) ** 2
    pooled = np.maximum(squares.sum(axis=0) / np.maximum(seen.sum(axis=0), 1), 1)
    own = class_sums(squares, labels, g) + BORROWED_ROWS * pooled
    own /= class_sums(seen.astype(float), labels, g) + BORROWED_ROWS
    return np.sqrt(np.maximum(own, LEAST_SPREAD**2 * pooled))


def _usual(given: Floats) -> Floats:
    """The range of the values, with a margin that does not cross zero."""
    low, high = np.nan_to_num(_quantiles(given, [0, 1])).clip(-FARTHEST, FARTHEST)
    margin = MARGIN * (high - low)
    low = np.where(low >= 0, np.maximum(low - margin, low / 2), low - margin)
    high = np.where(high <= 0, np.minimum(high + margin, high / 2), high + margin)
    return np.array([low, high])
