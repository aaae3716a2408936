"""Seeded tables with awkward columns, and kinds of dirt to spoil them with."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets


def latent(rng, n, p, g, gap=2.5):
    """Correlated normal noise, each row's class centre, and its label."""
    labels = rng.choice(g, n, p=rng.dirichlet(np.full(g, 10.0)))
    mixing = np.eye(p) + rng.normal(scale=0.6 / p**0.5, size=(p, p))
    centres = rng.normal(scale=gap / p**0.5, size=(g, p))
    return rng.normal(size=(n, p)) @ mixing, centres[labels], labels


def mixed(z, rng):
    zero_inflated = np.maximum(z[:, 6:8] - 0.7, 0) ** 2
    return np.column_stack(
        [z[:, :3], z[:, 3:6] > 1, zero_inflated, rng.poisson(np.exp(z[:, 8:] / 2))]
    )


SHAPES = {
    "normal": lambda e, m, rng: e + m,
    "log-normal": lambda e, m, rng: np.exp(0.6 * (e + m)),
    "t3": lambda e, m, rng: e / np.sqrt(rng.chisquare(3, (len(e), 1)) / 3) + m,
    "likert": lambda e, m, rng: np.clip(np.round(0.8 * (e + m) + 2), 1, 5),
    "counts": lambda e, m, rng: rng.poisson(np.exp(0.6 * (e + m) - 1)).astype(float),
    "mixed": lambda e, m, rng: mixed(e + m, rng),
}


def seeded_tables(seed):
    rng = np.random.default_rng(seed)
    for name, shape in SHAPES.items():
        noise, centres, labels = latent(rng, 1500, 10, 3)
        yield name, shape(noise, centres, rng), labels


def real_tables(folder=None):
    """scikit-learn's tables, or the number columns and complete rows of a folder's CSV files."""
    if folder is None:
        for name in ("iris", "wine", "breast_cancer", "digits"):
            yield name, *getattr(datasets, f"load_{name}")(return_X_y=True)
        return
    for path in sorted(Path(folder).glob("*.csv*")):
        table, labels = whole_table(path)
        X = table.select_dtypes("number").to_numpy(float)
        complete = ~np.isnan(X).any(axis=1)
        yield path.name.partition(".")[0], X[complete], np.unique_inverse(labels[complete])[1]


def whole_table(path):
    """A frame with its text and blanks, and the codes of its last column, which is the class."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]


def split(labels, rng, share=0.7, most=1500):
    """A mask of training rows: that share of each class, up to about `most` in all."""
    share, training = min(share, most / len(labels)), np.zeros(len(labels), dtype=bool)
    for k in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == k))
        training[rows[: max(round(share * len(rows)), 2)]] = True
    return training


def deviations(X, labels):
    centres = np.array([np.nanmean(X[labels == k], axis=0) for k in range(labels.max() + 1)])
    return np.nan_to_num(centres), np.nanstd(X - centres[labels], axis=0)


KINDS = ("labels", "one-way", "noise", "units", "cluster", "clump", "cells", "codes", "blanks")


def spoiled(kind, share, X, labels, rng):
    """Spoil that share of each class's rows or, for the last three kinds, of the cells."""
    X, labels, g = X.copy(), labels.copy(), labels.max() + 1
    centres, spread = deviations(X, labels)
    rows, cells = split(labels, rng, share, np.inf), rng.random(X.shape) < share
    noise = rng.normal(size=X[rows].shape) * spread
    ways = rng.normal(size=centres.shape) * spread
    if kind == "labels":
        labels[rows] = (labels[rows] + rng.integers(1, g, rows.sum())) % g
    elif kind == "one-way":
        labels[rows] = (labels[rows] + 1) % g
    elif kind == "noise":
        X[rows] += 20 * noise
    elif kind == "units":
        X[rows] *= 10
    elif kind == "cluster":
        X[rows] += 10 * ways[labels[rows]]
    elif kind == "clump":
        X[rows] = (centres + 10 * ways)[labels[rows]] + 0.05 * noise
    elif kind == "cells":
        X += cells * rng.choice([-1, 1], X.shape) * rng.uniform(10, 30, X.shape) * spread
    elif kind in ("codes", "blanks"):
        X[cells] = -9999 if kind == "codes" else np.nan
    return X, labels
