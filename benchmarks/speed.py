"""Seconds for each Python call, beside scikit-learn's LDA and, with --rscript, rrcov's Linda.

    python benchmarks/speed.py [--rscript PATH] [ROWSxCOLUMNSxCLASSES ...]
    python benchmarks/speed.py --flexible [ROWSxCOLUMNSxCLASSES ...]

A tenth of the rows come from a shifted batch. Each time is the best of at least three runs.
`--flexible` times RobustDA and what is asked of it, once each, on skewed classes in two clumps.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import robustda
from robustda import FisherLDA, ReweightedLDA, RobustDA, RobustLDA, RobustQDA

SHAPES = ["200x4x2", "2000x10x3", "100000x20x3", "20000x100x5", "1000000x20x3"]
FLEXIBLE_SHAPES = ["200x5x3", "2000x10x3", "20000x10x3", "2000x100x3", "2000x10x30", "100x5000x2"]
TIME_LINDA = """
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- readBin(arguments[1], "numeric", file.size(arguments[1]) / 8)
cells <- matrix(numbers, ncol = as.integer(arguments[2]), byrow = TRUE)
once <- function(i) system.time(rrcov::Linda(cells[, -1], as.factor(cells[, 1])))["elapsed"]
cat(min(sapply(seq_len(if (nrow(cells) < 5000) 6 else 1), once)))
"""


def table(n, p, g):
    """Training rows, their labels, and the same rows before a tenth were shifted."""
    rng = np.random.default_rng(n)
    y, mixing = rng.integers(g, size=n), np.eye(p) + rng.normal(scale=0.5 / p**0.5, size=(p, p))
    clean = (rng.normal(size=(n, p)) + rng.normal(scale=2 / p**0.5, size=(g, p))[y]) @ mixing
    shifts = rng.normal(scale=5, size=(g, p)) @ mixing
    return clean + shifts[y] * (np.arange(n) % 10 == 9)[:, None], y, clean


def best(call):
    first = timeit.timeit(call, number=1)
    return min(timeit.repeat(call, number=1, repeat=int(np.clip(0.5 / first, 3, 2000))))


def linda(rscript, X, y):
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, X]).tofile(path := Path(folder, "cells"))
        (script := Path(folder, "linda.R")).write_text(TIME_LINDA)
        return float(subprocess.check_output([rscript, script, path, str(X.shape[1] + 1)]))


def extra_memory(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(shape, rscript):
    X, y, clean = table(*map(int, shape.split("x")))
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(site=np.array(list("abcd"))[np.arange(len(y)) % 4])
    )
    peer, ours = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y), RobustLDA().fit(X, y)
    calls = {
        "scikit-learn LDA fit": lambda: LinearDiscriminantAnalysis(solver="lsqr").fit(X, y),
        "FisherLDA fit": lambda: FisherLDA().fit(X, y),
        "ReweightedLDA fit": lambda: ReweightedLDA().fit(X, y),
        "RobustLDA fit": lambda: RobustLDA().fit(X, y),
        "  with 5% blanks": lambda: RobustLDA().fit(holed, y),
        "  on a frame with text": lambda: RobustLDA().fit(frame, y),
        "scikit-learn QDA fit": lambda: QuadraticDiscriminantAnalysis().fit(X, y),
        "RobustQDA fit": lambda: RobustQDA().fit(X, y),
        "scikit-learn predict_proba": lambda: peer.predict_proba(clean),
        "RobustLDA predict_proba": lambda: ours.predict_proba(clean),
        "  with the shifted rows": lambda: ours.predict_proba(X),
        "  and 5% blanks": lambda: ours.predict_proba(holed),
        "scikit-learn, one row": lambda: peer.predict(clean[:1]),
        "RobustLDA, one row": lambda: ours.predict(clean[:1]),
        "diagnose": lambda: ours.diagnose(X, y),
        "validate": lambda: robustda.validate(ours, X, y),
        "select_columns": lambda: robustda.select_columns(X, y),
    }
    found = {f"{name}, ms": 1000 * best(call) for name, call in calls.items()}
    found["RobustLDA fit, memory / data"] = extra_memory(calls["RobustLDA fit"]) / X.nbytes
    if rscript:
        found["Linda fit, ms"] = 1000 * linda(rscript, X, y)
    return found


def skewed_table(n, p, g):
    """The first class is in two clumps, every third column is log-normal, and 1% of cells slip."""
    _, y, X = table(n, p, g)
    rng = np.random.default_rng(0)
    X[:, 1] += (y == 0) * rng.choice([-3, 3], n)
    X[:, ::3] = np.exp(X[:, ::3])
    return np.where(rng.random(X.shape) < 0.01, 100 * X, X), y


def measure_flexible(shape, folder):
    X, y = skewed_table(*map(int, shape.split("x")))
    model, path = RobustDA(), folder / "model.json"
    calls = {
        "fit": lambda: model.fit(X, y),
        "- linear": lambda: RobustDA("linear").fit(X, y),
        "- quadratic": lambda: RobustDA("quadratic").fit(X, y),
        "- additive": lambda: RobustDA("additive").fit(X, y),
        "- ensemble": lambda: RobustDA("ensemble").fit(X, y),
        "- no transforms": lambda: RobustDA(transforms=None).fit(X, y),
        "- three columns": lambda: RobustDA(max_columns=3).fit(X, y),
        "predict_proba": lambda: model.predict_proba(X),
        "predict_set": lambda: model.predict_set(X),
        "typicality": lambda: model.typicality(X),
        "proportions": lambda: model.proportions(X),
        "diagnose": lambda: model.diagnose(X, y),
        "explain, 200 rows": lambda: model.explain(X[:200]),
        "rank_columns": lambda: robustda.rank_columns(X, y),
        "save": lambda: model.save(path),
        "load": lambda: robustda.load(path),
        "report": lambda: model.report(X, y).save(folder / "report.html"),
        "9 permutations, RobustLDA": lambda: robustda.validate(RobustLDA(), X, y, permutations=9),
    }
    found = {}
    for name, call in calls.items():
        found[f"{name}, ms"] = 1000 * timeit.timeit(call, number=1)
        print(f"{shape} {name}: {found[f'{name}, ms']:.0f} ms", file=sys.stderr)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*")
    parser.add_argument("--flexible", action="store_true", help="time RobustDA")
    parser.add_argument("--rscript", help="an Rscript that has rrcov")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.flexible:
        with tempfile.TemporaryDirectory() as folder:
            measure_flexible("60x3x2", Path(folder))  # So that no time is an import's.
            found = {s: measure_flexible(s, Path(folder)) for s in args.shapes or FLEXIBLE_SHAPES}
    else:
        found = {shape: measure(shape, args.rscript) for shape in args.shapes or SHAPES}
    print(pd.DataFrame(found).to_string(float_format=lambda value: f"{value:.4g}"))


if __name__ == "__main__":
    main()
