"""How often each test of the summary rejects at 5% when there is nothing to find.

    python benchmarks/levels.py [--methods classical,auto] [--replications 1000]

Every p-value is computed, shown or not, so that `significance.CHECKED` can be set from the result.
Each data set has a first column that separates class 1 from the others, and no other difference.
The tests of all the means together get a second data set, with no difference at all.
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np

from robustda.analysis.tables import significance
from robustda.analysis.tables.summary import summarise
from robustda.analysis.validation.rivals import refuses_blanks
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema
from robustda.model.fit import fit
from robustda.model.recipe import Recipe
from robustda.text.terminal import aligned

# Class sizes, columns, and what is wrong with a tenth of the rows or cells.
DESIGNS = (
    ((10, 10, 10), 2, ""),
    ((50, 50, 50), 4, ""),
    ((15, 30, 90), 6, ""),
    ((21, 21, 21), 10, ""),
    ((20, 20, 20), 15, ""),
    ((7,) * 20, 3, ""),
    ((105, 105, 105), 40, ""),
    ((500, 500, 500), 10, ""),
    ((50, 50, 50), 4, "gross rows"),
    ((50, 50, 50), 4, "blanks"),
)
# Each test's name here, its table and row, and whether class 1 stands apart.
TESTS = (
    ("anova", "anova", 1, True),
    ("wilks, all axes", "wilks", 0, False),
    ("wilks, later axes", "wilks", 1, True),
    ("Rao's F", "multivariate_tests", 0, False),
    ("Pillai", "multivariate_tests", 1, False),
    ("Hotelling-Lawley", "multivariate_tests", 2, False),
    ("distances", "distances", -1, True),
    ("box_m", "box_m", 0, True),
    ("screened, a column", "screened_tests", 1, True),
    ("screened, all", "screened_tests", -1, False),
)


def tables(method, sizes, p, dirt, apart, rng):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    values = rng.standard_normal((len(labels), p)) + 0.7 * rng.standard_normal((len(labels), 1))
    values[labels == 0, 0] += 3 * apart
    if dirt == "blanks":
        values[rng.random(values.shape) < 0.1] = np.nan
    bad = (rng.random(len(labels)) < 0.1) & (dirt == "gross rows")
    values[bad] += 30 * rng.standard_normal((bad.sum(), p))
    rows = ArrayRows(values, labels, len(sizes))
    data = Dataset(Schema.unnamed(p), np.arange(len(sizes)), rows)
    model = fit(data.complete_rows() if refuses_blanks(Recipe(method)) else data, Recipe(method))
    return summarise(model, rows.block).tables


def levels(method, design, replications):
    rejected = defaultdict(list)
    for replication in range(replications):
        rng = np.random.default_rng([0, replication])
        found = {apart: tables(method, *design, apart, rng) for apart in (False, True)}
        for name, key, row, apart in TESTS:
            columns = found[apart][key].columns if key in found[apart] else ()
            rejected[name] += [c.values[row] < 0.05 for c in columns if c.label == "p"]
    return [f"{100 * np.mean(rejected[name]):.1f}" if rejected[name] else "-" for name, *_ in TESTS]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", default="classical,auto,reweighted")
    parser.add_argument("--replications", type=int, default=1000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for method in args.methods.split(","):
        if method != "classical":
            significance.CHECKED[method] = set.union(*significance.CHECKED.values())
        rows = [[method, *(name for name, *_ in TESTS)]]
        for sizes, p, dirt in DESIGNS:
            name = f"{len(sizes)} of {sizes[0]}" if len(set(sizes)) == 1 else str(sizes)
            name += f", p = {p}" + f", {dirt}" * bool(dirt)
            rows.append([name, *levels(method, (sizes, p, dirt), args.replications)])
        print(aligned(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
