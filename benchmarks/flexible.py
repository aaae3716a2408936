"""RobustDA's times beside a random forest's and gradient boosting's, in one run.

python benchmarks/flexible.py                  large tables, skewed and clumped
python benchmarks/flexible.py --tables FOLDER  CSV files whose last column is the class
"""

import argparse
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from dirt import split, whole_table
from field import PEERS
from sklearn.ensemble import HistGradientBoostingClassifier

from robustda import RobustDA


def clumped(n, p=20, g=3, seed=0):
    """Each class is three correlated clumps, and half of the columns are log-normal."""
    rng = np.random.default_rng(seed)
    centres, mix = rng.normal(size=(g, 3, p)) * 0.6, np.eye(p) + rng.normal(size=(p, p)) / 9
    y = rng.integers(g, size=n)
    X = (rng.normal(size=(n, p)) + centres[y, rng.integers(3, size=n)]) @ mix
    X[:, ::2] = np.exp(0.7 * X[:, ::2])
    return X, y


def timed(job, runs=1):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def large(n):
    X, y = clumped(n + 20_000)
    X, y, new, truth = X[:n], y[:n], X[n:], y[n:]
    row = {}
    for name, model, runs in (
        ("ours", RobustDA(), 2),
        ("boosting", HistGradientBoostingClassifier(), 1),
    ):
        row[f"{name} fit"] = timed(lambda model=model: model.fit(X, y), runs)[0]
        row[f"{name} proba"] = timed(lambda model=model: model.predict_proba(X), runs)[0]
        row[f"{name} error"] = 100 - 100 * model.score(new, truth)
        row.setdefault("form", getattr(model, "form_", None))
    tracemalloc.start()
    RobustDA().fit(X, y)
    row["memory / data"] = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    for job in ("fit", "proba"):
        row[f"{job} ratio"] = row[f"boosting {job}"] / row[f"ours {job}"]
    return row


def small(path):
    X, y = whole_table(path)
    train = split(y, np.random.default_rng(0), most=1000)
    X, y = X[train], y[train]
    ours = timed(lambda: RobustDA().fit(X, y), 2)[0]
    forest = timed(lambda: PEERS["random forest"]().fit(X, y), 2)[0]
    return {"ours": ours, "forest": forest, "ratio": forest / ours}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.tables is None:
        print(pd.DataFrame([large(n) for n in args.rows], args.rows).round(2).T)
        return
    times = pd.DataFrame({path.stem: small(path) for path in sorted(args.tables.glob("*.csv"))}).T
    times.loc["geometric mean"] = np.exp(np.log(times).mean())
    print(times.round(3))


if __name__ == "__main__":
    main()
