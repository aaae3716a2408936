"""What dirty training rows cost a rule: test error, in points, over classical LDA on clean rows.

python benchmarks/accuracy.py                    seeded tables with awkward columns
python benchmarks/accuracy.py --real [FOLDER]    scikit-learn's tables, or a folder of CSV files
python benchmarks/accuracy.py --breakdown        normal tables, as the share of dirt rises
"""

import argparse
import warnings

import numpy as np
from dirt import KINDS, latent, real_tables, seeded_tables, split, spoiled

from robustda import FisherLDA, RobustDA, RobustLDA, RobustQDA

SHARES = dict(zip(KINDS, (0.1, 0.2, 0.3, 0.25, 0.3, 0.3, 0.08, 0.03, 0.2), strict=True))


def excess(model, X, y, kind, share, rng):
    train = split(y, rng, most=600)
    reference = FisherLDA().fit(X[train], y[train]).score(X[~train], y[~train])
    model.fit(*spoiled(kind, share, X[train], y[train], rng))
    return 100 * (reference - model.score(X[~train], y[~train]))


def show(results, heads):
    print(f"{'':24}" + "".join(f"{head:>9}" for head in heads))
    for name, runs in results.items():
        print(f"{name:24}" + "".join(f"{value:9.1f}" for value in np.mean(runs, axis=0)))


def by_table(model, tables, repeats):
    results, kinds = {}, {"clean": 0} | SHARES
    for seed in range(repeats):
        rng = np.random.default_rng([seed, 1])
        for name, X, y in tables(seed):
            row = [excess(model, X, y, kind, share, rng) for kind, share in kinds.items()]
            results.setdefault(name, []).append(row)
    show(results | {"mean": np.concatenate(list(results.values()))}, kinds)


def breakdown(model, repeats):
    results, shares = {}, (0.1, 0.2, 0.3, 0.35, 0.4, 0.45, 0.5)
    for kind in KINDS[:-2]:
        for p in (3, 10, 30):
            for seed in range(repeats):
                rng = np.random.default_rng([seed, p])
                noise, centres, y = latent(rng, 3000, p, 3)
                row = [excess(model, noise + centres + 10, y, kind, s, rng) for s in shares]
                results.setdefault(f"{kind}, {p} columns", []).append(row)
    show(results, [f"{share:.0%}" for share in shares])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--method", default="auto", help="a method, or flexible for RobustDA")
    parser.add_argument("--quadratic", action="store_true")
    parser.add_argument("--real", nargs="?", const="", metavar="FOLDER")
    parser.add_argument("--breakdown", action="store_true")
    parser.add_argument("--repeats", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.method == "flexible":
        model = RobustDA()
    else:
        model = (RobustQDA if args.quadratic else RobustLDA)(args.method)
    if args.breakdown:
        breakdown(model, args.repeats)
    elif args.real is None:
        by_table(model, seeded_tables, args.repeats)
    else:
        by_table(model, lambda _: real_tables(args.real or None), args.repeats)


if __name__ == "__main__":
    main()
