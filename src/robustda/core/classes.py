"""Work over rows and classes whose memory stays bounded, however many the classes."""

from __future__ import annotations

import numpy as np

from robustda.core.arrays import Floats, Ints, Mask

# Up to this many classes, a product with their indicators is the quickest way to sum by class.
FEW_CLASSES = 32
# Past this many, the rows that can be scored are too few to learn anything of each class apart.
MANY_CLASSES = 300
# The most scores, classes times rows, on which a choice is made. More is steadier, and slower.
MOST_SCORES = 2**20


def memberships(labels: Ints, n_classes: int) -> Mask:
    """(classes, rows): whether each row is of each class."""
    return labels == np.arange(n_classes)[:, None]


def expansion(labels: Ints, counts: Floats, weights: Floats | None = None) -> Floats:
    """Factors up to 1 that undo a sample's favour to rare classes, given the table's counts."""
    rates = counts / np.maximum(np.bincount(labels, weights, len(counts)), 1)
    return (rates / rates.max())[labels]


def class_sums(values: Floats, labels: Ints, n_classes: int) -> Floats:
    """(classes, columns): the sum of each class's rows."""
    if n_classes <= FEW_CLASSES:
        return memberships(labels, n_classes).astype(float) @ values
    p = values.shape[1]
    cells = labels.astype(np.intp)[:, None] * p + np.arange(p)
    sums = np.bincount(cells.ravel(), values.ravel(), n_classes * p)
    return np.asarray(sums, dtype=float).reshape(n_classes, p)


def places_in_class(labels: Ints) -> Ints:
    """For each row, how many rows of its class come before it."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    places = np.empty(len(labels), dtype=np.intp)
    places[order] = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return places


def heaviest_rows(labels: Ints, weights: Floats | None, n_classes: int, count: int) -> Ints:
    """(classes, count): each class's heaviest rows. The first stands in for any that it lacks."""
    order = np.arange(len(labels))
    if weights is not None:
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    places, rows = places_in_class(labels[order]), np.zeros((n_classes, count), dtype=np.intp)
    for place in range(count):
        found = order[places == place]
        if place:
            rows[:, place] = rows[:, 0]
        rows[labels[found], place] = found
    return rows


def scored_rows(labels: Ints, n_classes: int, least: int = 0) -> slice | Ints:
    """The rows that can be scored against every class: all, or an even share of them.

    Each class keeps at least `least` rows.
    """
    share = MOST_SCORES / max(n_classes * len(labels), 1)
    if share >= 1:
        return slice(None)
    turns = np.arange(len(labels))
    if least:
        sizes = np.bincount(labels)[labels]
        wanted = np.minimum(np.maximum(np.round(share * sizes), least), sizes)
        return np.flatnonzero(places_in_class(labels) * wanted % sizes < wanted)
    return np.flatnonzero(turns * share % 1 < share)
