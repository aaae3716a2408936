"""How often the measures' intervals cover the truth, how often drift raises an alarm, and the time.

python benchmarks/measures.py [--replications N] [TABLE.csv ...]

A table's labels are in its column "class".
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from robustda import RobustLDA, evaluate

DESIGNS = {
    "200 rows, even": {"units": 200},
    "600 rows, 8% events": {"units": 600, "share": 0.08},
    "60 subjects of 8 rows": {"units": 60, "rows": 8},
    "400 rows, sampling weights": {"units": 400, "weighted": True},
}


def cohort(rng, units, share=0.5, rows=1, weighted=False):
    y = rng.random(units) < share
    centres = rng.normal(size=(units, 3)) * 0.9 + np.outer(y, [1.2, 0.6, 0])
    subject = np.repeat(np.arange(units), rows)
    X = centres[subject] + 0.44 * rng.normal(size=(len(subject), 3))
    design = {"groups": subject} if rows > 1 else {}
    if weighted:
        design["sample_weight"] = np.exp(rng.normal(0, 0.6, len(X)))
    return X, y[subject], design


def coverage(replications, **design):
    """The percentage of cohorts whose interval holds the measure on 400,000 rows."""
    rng, share = np.random.default_rng(0), design.get("share", 0.5)
    model = RobustLDA(costs={(True, False): 3}, threshold=share).fit(*cohort(rng, 300, share)[:2])
    truth = evaluate(model, *cohort(rng, 400_000, share)[:2]).measures.estimate
    covered = []
    for _ in range(replications):
        X, y, told = cohort(rng, **design)
        found = evaluate(model, X, y, **told).measures
        covered.append((found.low <= truth) & (truth <= found.high))
    return 100 * pd.concat(covered, axis=1).mean(axis=1)


def alarms(path, splits=10):
    """The percentage of halves of a table that raise one, as they are and when they are changed."""
    X = pd.read_csv(path)
    y, rng, found = X.pop("class"), np.random.default_rng(0), []
    for _ in range(splits):
        first = rng.random(len(X)) < 0.5
        model, new = RobustLDA().fit(X[first], y[first]), X[~first]
        rates = dict(
            zip(y.unique(), rng.permutation(np.geomspace(0.1, 1, y.nunique())), strict=True)
        )
        column = rng.choice(
            [name for name in X.select_dtypes("number") if X[name].nunique() > 10] or [""]
        )
        own = {"fresh": new, "other shares": new[rng.random(len(new)) < y[~first].map(rates)]}
        found.append({name: model.drift(rows).shifted.any() for name, rows in own.items()})
        for name, factor in {"over 100": 0.01, "blanked": np.nan}.items() if column else ():
            found[-1][name] = model.drift(new.assign(**{column: new[column] * factor})).shifted[
                column
            ]
    return 100 * pd.DataFrame(found).mean()


def seconds():
    X, y, _ = cohort(np.random.default_rng(0), 1_000_000, 0.2)
    model = RobustLDA().fit(X[:2000], y[:2000])
    risks, times = model.predict_proba(X)[:, 1], {}
    for _ in range(3):
        found = evaluate(model, X, y)
        jobs = {
            "roc_auc_score": lambda: roc_auc_score(y, risks),
            "all the measures": lambda found=found: found.measures,
            "with the predictions": lambda: evaluate(model, X, y).measures,
        }
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name] = min(times.get(name, np.inf), time.perf_counter() - start)
    return pd.Series(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--replications", type=int, default=1000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        pd.DataFrame({name: coverage(args.replications, **own) for name, own in DESIGNS.items()})
        .round(1)
        .to_string()
    )
    print(seconds().round(2))
    if args.tables:
        rates = pd.DataFrame({path.split("/")[-1]: alarms(path) for path in args.tables}).T
        print(rates.round().to_string(), rates.mean().round(1), sep="\n")
