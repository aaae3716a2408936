"""How short and how right the list of rows to check is, and what impossible cells cost.

python benchmarks/suspects.py [FOLDER]    scikit-learn's tables, or a folder of CSV files
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from dirt import deviations, real_tables, split, spoiled
from sklearn.metrics import average_precision_score

import robustda
from robustda import RobustLDA

BINS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1]


def own_rows(kind, X, y):
    return kind().fit(X, y).diagnose(X, y)


def wrong_labels(kind, X, y, share, rng):
    """The findings with that share of the labels changed at random, and which those are."""
    g, changed = y.max() + 1, rng.permutation(len(y)) < share * len(y)
    labels = np.where(changed, (y + rng.integers(1, g, len(y))) % g, y)
    return own_rows(kind, X, labels).assign(changed=changed)


def label_figures(found):
    called = found.verdict == "wrong_label"
    return {
        "ranking": average_precision_score(found.changed, -found.label_probability),
        "precision": found.changed[called].mean(),
        "recall": called[found.changed].mean(),
    }


def planted_cells(kind, X, y, rng):
    """One cell is off by 10 to 30 deviations in 5% of the rows."""
    spread, dirty = deviations(X, y)[1], X.copy()
    rows = rng.choice(len(y), round(0.05 * len(y)), replace=False)
    columns = rng.choice(np.flatnonzero(spread), len(rows))
    sizes = rng.choice([-1, 1], len(rows)) * rng.uniform(10, 30, len(rows))
    dirty[rows, columns] += sizes * spread[columns]
    found = own_rows(kind, dirty, y)
    return {
        "cells found": (found.verdict[rows] != "ok").mean(),
        "right column": (found.column[rows] == [f"x{j}" for j in columns]).mean(),
    }


def new_rows(kind, X, y, rng):
    """Percentages of new rows with p under 0.01; and the error of bad cells over blank ones."""
    train, spread = split(y, rng), deviations(X, y)[1]
    few = split(y, rng, 60 / len(y))
    tables = (X[train], y[train]), spoiled("noise", 0.2, X[train], y[train], rng), (X[few], y[few])
    clean, dirty, small = (kind().fit(*table) for table in tables)
    new, truth = X[~train], y[~train]
    wild, bad = new + 20 * spread * rng.normal(size=new.shape), rng.random(new.shape) < 0.05
    slips = new + bad * rng.choice([-1, 1], bad.shape) * rng.uniform(10, 30, bad.shape) * spread

    def rare(model, rows):
        return (model.diagnose(rows).p_value < 0.01).mean()

    return {
        "new, p < 0.01": rare(clean, new),
        "new, dirty fit": rare(dirty, new),
        "wild, p < 0.01": rare(clean, wild),
        "wild, dirty fit": rare(dirty, wild),
        "wild, 60 rows": rare(small, wild),
        "bad over blank": clean.score(np.where(bad, np.nan, new), truth)
        - clean.score(slips, truth),
    }


def normal_suspects(kind, n, p, rng):
    y = np.arange(n) % 3
    X = rng.normal(size=(n, p)) + 2.5 * np.eye(p)[y]
    return (own_rows(kind, X, y).verdict != "ok").mean()


def long_tail_cost(sigma, rng):
    """The error that leaving out cells adds, where a log-normal marker carries the signal."""
    y = np.arange(10_400) % 2
    X = rng.normal(size=(len(y), 4)) + np.outer(y, [1.5, 0.3, 0.3, 0.3])
    X[:, 0] = np.exp(sigma * X[:, 0])
    model = RobustLDA().fit(X[:400], y[:400]).model_
    guarded, plain = (m.predict(X[400:]) != y[400:] for m in (model, replace(model, limits=None)))
    return guarded.mean() - plain.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--estimator", default="RobustDA")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", default="own,new,normal", help="any of these, with commas")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    warnings.simplefilter("ignore")
    kind, repeats, runs, labelled = getattr(robustda, args.estimator), range(args.repeats), [], []
    for name, X, y in real_tables(args.folder):
        if "own" in args.parts:
            runs.append({"table": name, "listed": (own_rows(kind, X, y).verdict != "ok").mean()})
        for _ in repeats:
            if "own" in args.parts:
                labelled += [wrong_labels(kind, X, y, share, rng) for share in (0.05, 0.2)]
                figures = label_figures(labelled[-1]) | planted_cells(kind, X, y, rng)
                runs.append({"table": name, "recall at 5%": label_figures(labelled[-2])["recall"]})
                runs.append({"table": name} | figures)
            if "new" in args.parts:
                runs.append({"table": name} | new_rows(kind, X, y, rng))
    if runs:
        means = 100 * pd.DataFrame(runs).groupby("table").mean()
        print(pd.concat([means, means.agg(["mean", "min", "max"])]).round(1).to_string())
    if labelled:
        found = pd.concat(labelled).eval("right = 1 - changed")
        bins = pd.cut(found.label_probability, BINS, include_lowest=True)
        print(found.groupby(bins)[["label_probability", "right"]].mean().round(3).to_string())
    if "normal" not in args.parts:
        return
    for n, p in ((60, 15), (1000, 5), (1000, 50), (100, 2000), (100_000, 20)):
        share = np.mean([normal_suspects(kind, n, p, rng) for _ in range(10)])
        print(f"Listed among {n:,} x {p:,} normal rows: {share:.2%}")
    for sigma in (0.5, 1, 1.5, 2):
        cost = 100 * np.mean([long_tail_cost(sigma, rng) for _ in range(20)])
        print(f"Cost on a log-normal marker with sigma {sigma}: {cost:.2f} points")


if __name__ == "__main__":
    main()
