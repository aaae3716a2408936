"""A classifier on real tables, clean and spoiled, beside what its users would pick instead.

python benchmarks/field.py FOLDER/aside               the tall tables that tables.py wrote
python benchmarks/field.py FOLDER/aside --wide        spectra and omics
python benchmarks/field.py FOLDER/aside --cache FILE  keep the peers' results for the next run

It needs `pip install catboost`. CatBoost takes text and blanks as they are. The other peers get
medians with an indicator for blanks, and a 0/1 column for each level.

Only training rows are spoiled, in their labels or number columns. The figures are means over the
tables:

error       test error in percent, in each scenario
log loss    on clean tables, with probabilities floored at 0.0001
sure wrong  on clean tables, the percentage of calls made at over 0.99 that were wrong
worst       on clean tables, the most points of error by which a table is behind its best peer
seconds     processor time for a fit to a clean table, as a geometric mean
"""

import argparse
import time
import warnings
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from dirt import split, spoiled, whole_table
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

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


class CatBoost(BaseEstimator):
    """At its defaults."""

    def fit(self, X, y):
        self.texts_ = X.select_dtypes(exclude="number").columns.tolist()
        self.model_ = CatBoostClassifier(verbose=0, allow_writing_files=False, random_seed=0)
        self.model_.fit(self._filled(X), y, cat_features=self.texts_)
        return self

    def _filled(self, X):
        return X.assign(**{name: X[name].fillna("").astype(str) for name in self.texts_})

    def predict_proba(self, X):
        return self.model_.predict_proba(self._filled(X))


def encoded(model):
    numbers = SimpleImputer(strategy="median", add_indicator=True)
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = (numbers, make_column_selector(dtype_include="number"))
    return make_pipeline(make_column_transformer(columns, remainder=levels), model)


PEERS = {
    "classical LDA": lambda: encoded(LinearDiscriminantAnalysis()),
    "random forest": lambda: encoded(RandomForestClassifier(200, random_state=0)),
    "PLS-DA": lambda: encoded(PLSDA()),
    "CatBoost": CatBoost,
}
# CatBoost is slow, so it is run on tall tables in these scenarios alone.
BOOSTED = ("clean", "labels")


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
        (table, y), name = whole_table(path), path.name.partition(".")[0]
        numbers = table.select_dtypes("number")
        X = numbers.to_numpy(float)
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
                cells = pd.DataFrame(rows[0], table.index[train], numbers.columns)
                training = cells.join(table.drop(columns=numbers.columns))[table.columns], rows[1]
                yield (name, scenario, repeat), training, (table[~train], y[~train])


def ours(name):
    """An estimator by its name, or RobustDA with the form of that name."""
    return getattr(robustda, name, None) or partial(robustda.RobustDA, name)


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
            if name != "CatBoost" or key[1] in BOOSTED:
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
    behind = errors.sub(errors.filter(PEERS).min(axis=1), axis=0)
    summary["log loss"] = totals["log loss"].mean()
    summary["sure wrong"] = 100 * totals["sure wrong"].sum() / totals["sure"].sum()
    summary["worst"], summary["worst table"] = behind.max(), behind.idxmax()
    summary["seconds"] = np.exp(np.log(clean.seconds).groupby(clean.method).mean())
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
    methods = PEERS | {name: ours(name) for name in args.estimators}
    if args.wide:
        del methods["CatBoost"]
    found = run(methods, cases(args.folder, "wide" if args.wide else "tall", args.repeats), known)
    if not found:
        parser.error(f"{args.folder} holds no such tables: write them with benchmarks/tables.py")
    if args.cache:
        as_frame({k: v for k, v in (known | found).items() if k[0] in PEERS}).to_csv(args.cache)
    results = as_frame(found).reset_index()
    print(summarise(results).round(2).to_string())
    if args.by_table:
        errors = results.pivot_table("error", ["scenario", "table"], "method", sort=False)
        print(errors.round(1).to_string())


if __name__ == "__main__":
    main()
