"""A classifier on real tables, clean and spoiled, beside what its users would pick instead.

python benchmarks/field.py FOLDER/aside               the tall tables that tables.py wrote
python benchmarks/field.py FOLDER/aside --wide        spectra and omics
python benchmarks/field.py FOLDER/aside --cache FILE  keep the peers' results for the next run

Only training rows are spoiled. The figures are means over the tables:

error       test error in percent, in each scenario
log loss    on clean tables, with probabilities floored at 0.0001
sure wrong  on clean tables, the percentage of calls made at over 0.99 that were wrong
worst       on clean tables, the most points of error by which a table is behind its best peer
seconds     processor time for a fit
"""

import argparse
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from dirt import split, spoiled
from sklearn.base import BaseEstimator
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import robustda

SHARES = {
    "tall": {"clean": 0, "labels": 0.2, "noise": 0.2, "units": 0.1, "cluster": 0.2, "cells": 0.05},
    "wide": {"clean": 0, "labels": 0.1, "ruined": 0.1, "cells": 0.01},
}
MOST_COMPONENTS = 15


class PLSDA(BaseEstimator):
    """Autoscaled PLS-DA whose components are chosen on five folds.

    PLS gives no probabilities, so a logistic model of the held-out responses supplies them.
    """

    def fit(self, X, y):
        targets = np.eye(y.max() + 1)[y]
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        sizes = range(1, min(MOST_COMPONENTS, X.shape[1], len(folds[0][0]) - 2) + 1)
        responses = np.empty((len(sizes), *targets.shape))
        for size in sizes:
            for train, test in folds:
                model = PLSRegression(size).fit(X[train], targets[train])
                responses[size - 1, test] = model.predict(X[test])
        best = (responses.argmax(axis=2) == y).sum(axis=1).argmax()
        self.projection_ = PLSRegression(sizes[best]).fit(X, targets)
        self.link_ = LogisticRegression(C=100, max_iter=1000).fit(responses[best], y)
        return self

    def predict_proba(self, X):
        return self.link_.predict_proba(self.projection_.predict(X))


PEERS = {
    "classical LDA": LinearDiscriminantAnalysis,
    "random forest": lambda: RandomForestClassifier(200, random_state=0),
    "PLS-DA": PLSDA,
}


def ruined(share, X, y, rng):
    """Rows as an instrument ruins them: each gets a wrong gain, a sloping baseline or noise."""
    X, spread = X.copy(), X.std(axis=0)
    for row in rng.permutation(len(X))[: round(share * len(X))]:
        gain = X[row] * rng.uniform(1, 3)
        slope = np.linspace(0, rng.uniform(5, 12), X.shape[1]) * np.median(spread)
        X[row] += (gain, slope, rng.normal(scale=5 * spread))[rng.integers(3)]
    return X, y


def cases(folder, kind, repeats):
    for path in sorted((folder / kind).glob("*.csv*")):
        table, name = pd.read_csv(path), path.name.partition(".")[0]
        y, X = pd.factorize(table.pop("class"), sort=True)[0], table.to_numpy(float)
        for repeat in range(repeats):
            seed = [zlib.crc32(name.encode()), repeat]
            train = split(y, np.random.default_rng(seed), most=1000)
            for scenario, share in SHARES[kind].items():
                rng = np.random.default_rng([*seed, zlib.crc32(scenario.encode())])
                rows = X[train], y[train]
                if scenario == "ruined":
                    rows = ruined(share, *rows, rng)
                elif share:
                    rows = spoiled(scenario, share, *rows, rng)
                yield (name, scenario, repeat), rows, (X[~train], y[~train])


def trial(make, training, test):
    start = time.process_time()
    model = make().fit(*training)
    seconds = time.process_time() - start
    X, y = test
    chances = model.predict_proba(X)
    wrong, sure = chances.argmax(axis=1) != y, chances.max(axis=1) > 0.99
    return {
        "error": 100 * wrong.mean(),
        "log loss": -np.log(np.maximum(chances[np.arange(len(y)), y], 1e-4)).mean(),
        "sure": sure.sum(),
        "sure wrong": (sure & wrong).sum(),
        "seconds": seconds,
    }


def run(methods, trials, known):
    """A result for each method on each case, taken from `known` where it is there."""
    results = {}
    for key, training, test in trials:
        for name, make in methods.items():
            results[name, *key] = known.get((name, *key)) or trial(make, training, test)
    return results


def as_frame(results):
    frame = pd.DataFrame.from_dict(results, orient="index")
    return frame.rename_axis(["method", "table", "scenario", "repeat"])


def summarise(results):
    summary = results.pivot_table("error", "method", "scenario", sort=False)
    clean = results[results.scenario == "clean"]
    totals = clean.groupby("method")
    errors = clean.pivot_table("error", "table", "method")
    behind = errors.sub(errors[list(PEERS)].min(axis=1), axis=0)
    summary["log loss"] = totals["log loss"].mean()
    summary["sure wrong"] = 100 * totals["sure wrong"].sum() / totals["sure"].sum()
    summary["worst"], summary["worst table"] = behind.max(), behind.idxmax()
    summary["seconds"] = totals["seconds"].mean()
    return summary


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a folder that holds tall/ and wide/")
    parser.add_argument("--estimators", nargs="+", default=["RobustDA"], metavar="NAME")
    parser.add_argument("--wide", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--by-table", action="store_true")
    parser.add_argument("--cache", type=Path, help="a CSV file for this folder's peers")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    known = {}
    if args.cache and args.cache.exists():
        known = pd.read_csv(args.cache, index_col=[0, 1, 2, 3]).to_dict("index")
    methods = PEERS | {name: getattr(robustda, name) for name in args.estimators}
    found = run(methods, cases(args.folder, "wide" if args.wide else "tall", args.repeats), known)
    if not found:
        parser.error(f"{args.folder} holds no such tables: write them with benchmarks/tables.py")
    if args.cache:
        as_frame(known | found).loc[list(PEERS)].to_csv(args.cache)
    results = as_frame(found).reset_index()
    print(summarise(results).round(2).to_string())
    if args.by_table:
        errors = results.pivot_table("error", ["scenario", "table"], "method", sort=False)
        print(errors.round(1).to_string())


if __name__ == "__main__":
    main()
