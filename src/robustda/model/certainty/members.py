"""Which held-out rows show how a class's new rows will look: not mislabelled, and not gross."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.classes import memberships
from robustda.core.distance_tail import end_of_tail
from robustda.heldout.calibration import calibrate
from robustda.model.posteriors import HeldOut

# The log likelihood by which wrong labels must beat none. Less makes smaller sets on noisy tables,
# and takes the hard rows of clean ones for wrong labels.
LEAST_GAIN = 4.0
# The share of the other classes' rows, those least like a class, that show its wrong labels.
UNLIKE = 0.5
# No label is wrong more than this many times as often as the average one.
MOST_UNEVEN = 2.0
# Heavy overlap looks like wrong labels. So these must explain half of the held-out mistakes, more
# with two or three classes, and the mistakes must be fewer than this.
EXPLAINED = {2: 0.85, 3: 0.6}
MOST_MISTAKES = 0.45
# Frequencies up to this times the floor are chance. More makes sets smaller, and risks the level.
FLOOR_MARGIN = 1.1
# At most this share of the labels is discounted. Any more only make the sets larger.
MOST_WRONG = 0.24
# Where more than this share of a class lies past the end of its tail, it may be a real subgroup, so
# the end is sought again this many times further out. Less of either notices more strangers after
# dirty training, and takes more real members for strangers.
STRAYS = 0.06
REAL_TAIL = 6.0
# Rows beyond that end count for at most this share of their class. More keeps the level on tables
# whose new rows are as dirty, and makes sets larger where they are not.
MOST_GROSS = 0.01


def rightly_labelled(held: HeldOut, log_odds: Floats) -> Floats:
    """The chance that each row's label is right.

    Labels that went wrong at random turn up at one rate among all rows that are unlike the class.
    A rule's own mistakes do not: they thin out, or gather far from every class. So that rate is a
    floor under the label's frequency, and only what rises above the floor is the class itself.
    """
    g, n = log_odds.shape
    right, marks = np.ones(n), memberships(held.labels, g)
    orders = np.argsort(log_odds, axis=1, kind="stable")
    floors = _floors(held, marks, orders)
    wrong = floors @ (1 - marks.mean(axis=1))
    mistakes = np.mean(log_odds.argmax(axis=0) != held.labels)
    plausible = 0 < EXPLAINED.get(g, 0.5) * mistakes <= wrong and mistakes < MOST_MISTAKES
    if not plausible or not _shows_wrong_labels(held):
        return right
    from scipy.optimize import isotonic_regression

    # The mistakes that the floor leaves unexplained are overlap, which has raised the floor too.
    floors *= min(wrong - max(mistakes - wrong, 0) / (2 * g - 2), MOST_WRONG) / wrong
    for floor, mark, order in zip(floors, marks, orders, strict=True):
        frequencies = isotonic_regression(mark[order].astype(float)).x[mark[order]]
        chances = (1 - FLOOR_MARGIN * floor / frequencies).clip(0) / (1 - floor)
        if chances.sum() >= 1:
            right[order[mark[order]]] = chances.clip(max=1)
    return right


def _floors(held: HeldOut, marks: Mask, orders: Ints) -> Floats:
    """Each label's frequency among rows that are unlike its class.

    It is also measured on their central half and on their least like half. Wrong labels show in
    all three, so the lowest counts.
    """
    nearest = held.distances.min(axis=0)
    found, seen = np.zeros((2, len(marks), 3))
    for k, (mark, order) in enumerate(zip(marks, orders, strict=True)):
        rows = order[: max(int(UNLIKE * np.count_nonzero(~mark)), 2)]
        central = rows[np.argsort(nearest[rows], kind="stable")[: len(rows) // 2]]
        for j, part in enumerate((rows, central, rows[: len(rows) // 2])):
            found[k, j], seen[k, j] = np.count_nonzero(mark[part]), len(part)
    rates = found.sum(axis=0) / seen.sum(axis=0)
    if not rates.all():
        return np.zeros(len(marks))
    errors = np.sqrt(rates[0] * (1 / seen.sum(axis=0) - 1 / seen[:, 0].sum()))
    common = (rates + errors).min()
    return np.minimum(found[:, 0] / seen[:, 0] * common / rates[0], MOST_UNEVEN * common).clip(
        max=0.45
    )


def _shows_wrong_labels(held: HeldOut) -> bool:
    g, n = held.log_densities.shape
    shares = np.bincount(held.labels, minlength=g).clip(0.5) / n
    rows = held.log_densities, held.labels, np.ones(n), np.log(shares)
    gain = calibrate(*rows).losses.sum() - calibrate(*rows, wrong_labels=True).losses.sum()
    return bool(gain >= LEAST_GAIN)


def within_tails(held: HeldOut, distances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The rows' own distances and weights, with gross rows drawn in and mostly discounted."""
    distances, weights = distances.copy(), weights.copy()
    sound = weights >= 0.5
    kept = sound & (held.weights >= 0.5)
    if held.mended is not None:
        kept &= ~held.mended
    if not kept.any():
        return distances, weights
    edge = np.quantile(distances[kept], 0.99, method="lower")
    for k in np.unique(held.labels):
        own = held.labels == k
        if not (own & kept).any() or distances[own].max() <= edge:
            continue
        reach = float(max(edge, np.quantile(distances[own & kept], 0.99)))
        end = end_of_tail(distances[own & sound], reach)
        if (distances[own & sound] > end).mean() > STRAYS:
            end = end_of_tail(distances[own & sound], REAL_TAIL * reach)
        gross = own & (distances > end)
        if weights[gross].any():
            distances[gross] = distances[own & ~gross].max()
            weights[gross] *= min(
                MOST_GROSS * weights[own & ~gross].sum() / weights[gross].sum(), 1
            )
    return distances, weights
