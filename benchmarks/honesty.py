"""Check by simulation that validation's figures mean what they say.

    python benchmarks/honesty.py [--replications 400]

The true hit ratio of a fitted rule is measured on 20,000 new rows.
"""

import argparse

import numpy as np

from robustda import RobustLDA
from robustda.estimators.evaluation import validate


def draw(rng, rows, columns, separation, group_size=1):
    """Two normal classes. Rows of one group share their class and 80% of their variance."""
    groups = np.arange(rows) // group_size
    shared = rng.normal(size=(groups[-1] + 1, columns))[groups]
    values = 0.8**0.5 * shared + 0.2**0.5 * rng.normal(size=(rows, columns))
    return values + (groups % 2)[:, None] * separation / columns**0.5, groups % 2, groups


def coverage(rng, rows, columns, group_size):
    X, y, groups = draw(rng, rows, columns, 2, group_size)
    found = validate(RobustLDA(), X, y, groups=groups if group_size > 1 else None)
    truth = 100 * RobustLDA().fit(X, y).score(*draw(rng, 20_000, columns, 2)[:2])
    ratio = found.lead.hit_ratio
    covered, differ = ratio.low <= truth <= ratio.high, found.difference("auto", "classical").real
    return ratio.percent, truth, 100 * covered, 100 * differ


def on_noise(rng, columns, copies, select):
    X, y, _ = draw(rng, 60, columns, 0)
    return validate(
        RobustLDA(), np.tile(X, (copies, 1)), np.tile(y, copies), select=select
    ).hit_ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=400)
    count, rng = parser.parse_args().replications, np.random.default_rng(0)
    print("| rows | columns | rows per group | reported | true | covered, % | differ, % |")
    for design in (60, 4, 1), (200, 10, 1), (1000, 10, 1), (240, 4, 8):
        means = np.mean([coverage(rng, *design) for _ in range(count)], axis=0)
        print("|", " | ".join([*map(str, design), *(f"{mean:.1f}" for mean in means)]), "|")
    print("\n| columns | copies | select | reported | s.e. |")
    for design in (200, 1, True), (40, 3, False):
        ratios = [on_noise(rng, *design) for _ in range(count // 4)]
        error = np.std(ratios, ddof=1) / len(ratios) ** 0.5
        print("|", " | ".join(map(str, design)), f"| {np.mean(ratios):.1f} | {error:.1f} |")


if __name__ == "__main__":
    main()
