"""Whether prediction sets, typicality and shares keep their promises on real tables.

python benchmarks/new_cases.py FOLDER/tall                   every figure, for RobustDA
python benchmarks/new_cases.py FOLDER/wide --estimator RobustLDA --only strangers
python benchmarks/new_cases.py FOLDER/tall --only sizes      needs `pip install mapie`

FOLDER holds CSV files whose last column is the class, such as those that tables.py writes. Each is
split 70/30 within classes, with at most 1,000 training rows. Figures are percentages, by table:

sets       coverage of 95% sets, and of the classes with fifty training rows (their mean and their
           least) and of the others; the new rows with a typicality under 0.05 for their own class,
           also as a mean over classes; and the coverage after training with 20% of wrong labels
strangers  the rows of a class left out of training whose typicality is under 0.05 for every class,
           and the same for the classical rule, with the rows of known classes that each rejects
shares     on samples with random shares: the mean absolute error, that of counting predictions,
           and the coverage of 95% intervals
sizes      the mean set size at the level that covers 95% of the test rows, that of MAPIE's
           five-fold sets on a random forest, and that of the forest with a limit for each class;
           then the coverage of the worst class at the level 0.95, ours and MAPIE's
"""

import argparse
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from dirt import real_tables, split, spoiled

import robustda

LEFT_OUT_CLASSES = 4
MIXTURES, MIXTURE_ROWS = 10, 300


def sets(make, X, y, new, truth, rng):
    own = np.arange(len(truth)), truth
    model, noisy = make().fit(X, y), make().fit(*spoiled("labels", 0.2, X, y, rng))
    chosen, odd = model.predict_set(new), model.typicality(new)[own] < 0.05
    large = [chosen[truth == k, k].mean() for k in np.flatnonzero(np.bincount(y) >= 50)]
    small = [chosen[truth == k, k].mean() for k in np.flatnonzero(np.bincount(y) < 50)]
    return {
        "coverage": 100 * chosen[own].mean(),
        "large classes": 100 * np.mean(large or np.nan),
        "least": 100 * min(large, default=np.nan),
        "small classes": 100 * np.mean(small or np.nan),
        "size": chosen.sum(axis=1).mean(),
        "atypical": 100 * odd.mean(),
        "by class": 100 * np.mean(np.bincount(truth, odd) / np.bincount(truth)),
        "wrong labels": 100 * noisy.predict_set(new)[own].mean(),
    }


def strangers(make, X, y, new, truth, rng):
    found = []
    for k in rng.permutation(y.max() + 1)[:LEFT_OUT_CLASSES] if y.max() > 1 else ():
        row = {}
        for name, kind in {"": make, "classical ": robustda.FisherLDA}.items():
            odd = 100 * (kind().fit(X[y != k], y[y != k]).typicality(new).max(axis=1) < 0.05)
            row |= {
                f"{name}noticed": odd[truth == k].mean(),
                f"{name}false": odd[truth != k].mean(),
            }
        found.append(row)
    return pd.DataFrame(found).mean().to_dict()


def shares(make, X, y, new, truth, rng):
    model, g, found = make().fit(X, y), y.max() + 1, []
    pools = [np.flatnonzero(truth == k) for k in range(g)]
    for wanted in rng.dirichlet(np.ones(g), MIXTURES):
        # No row is drawn twice, so the sample is as large as its scarcest class allows.
        n = int(min(MIXTURE_ROWS, (np.bincount(truth) / wanted).min()))
        counts = rng.multinomial(n, wanted)
        rows = np.concatenate([rng.permutation(p)[:c] for p, c in zip(pools, counts, strict=True)])
        actual, frame = (
            np.bincount(truth[rows], minlength=g) / len(rows),
            model.proportions(new[rows]),
        )
        counted = np.bincount(model.predict(new[rows]), minlength=g) / len(rows)
        covered = (frame["low"] <= wanted) & (wanted <= frame["high"])
        errors = abs(frame["share"] - actual).mean(), abs(counted - actual).mean()
        found.append([*errors, covered.mean(), (frame["high"] - frame["low"]).mean()])
    names = "error", "counting", "covered", "width"
    return dict(zip(names, 100 * np.mean(found, axis=0), strict=True))


def sizes(make, X, y, new, truth, _):
    from mapie.classification import CrossConformalClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_predict

    def size_at_95(all_sets):
        covered = [chosen[np.arange(len(truth)), truth].mean() for chosen in all_sets]
        return np.interp(0.95, covered, [chosen.sum(axis=1).mean() for chosen in all_sets])

    def least_at_95(all_sets):
        chosen = all_sets[levels.index(0.95)]
        return 100 * min(chosen[truth == k, k].mean() for k in np.unique(truth))

    levels, model = np.round(np.arange(0.8, 0.981, 0.01), 2).tolist(), make().fit(X, y)
    forest = RandomForestClassifier(100, random_state=0)
    peer = CrossConformalClassifier(forest, levels, "lac", cv=5, random_state=0)
    theirs = peer.fit_conformalize(X, y).predict_set(new)[1].transpose(2, 0, 1)
    held = cross_val_predict(forest, X, y, cv=5, method="predict_proba")[np.arange(len(y)), y]
    votes, classes = forest.fit(X, y).predict_proba(new), range(y.max() + 1)
    by_class = [
        votes >= [np.quantile(held[y == k], 1 - level, method="weibull") for k in classes]
        for level in levels
    ]
    ours = [model.predict_set(new, level) for level in levels]
    return {
        "size": size_at_95(ours),
        "MAPIE": size_at_95(theirs),
        "forest by class": size_at_95(by_class),
        "least": least_at_95(ours),
        "MAPIE least": least_at_95(theirs),
    }


MEASURES = {measure.__name__: measure for measure in (sets, strangers, shares, sizes)}


def splits(folder, names, repeats):
    for name, X, y in real_tables(folder):
        if names and name not in names:
            continue
        for repeat in range(repeats):
            rng = np.random.default_rng([zlib.crc32(name.encode()), repeat])
            train = split(y, rng, most=1000)
            yield name, (X[train], y[train], X[~train], y[~train], rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--estimator", default="RobustDA")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES)[:3])
    parser.add_argument("--tables", nargs="+", help="by name (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    make = getattr(robustda, args.estimator)
    for title in args.only:
        cases = splits(args.folder, args.tables, args.repeats)
        rows = [{"table": name} | MEASURES[title](make, *case) for name, case in cases]
        table = pd.DataFrame(rows).groupby("table").mean().dropna(how="all")
        table.loc["mean"] = table.mean()
        print(f"\n{title}\n{table.round(2).to_string(na_rep='')}")


if __name__ == "__main__":
    main()
