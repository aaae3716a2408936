"""Time the reader, and `robustda predict`, against Polars alone on CSV files."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from robustda import read_table
from robustda.files.training import read_training


def table(rows: int, columns: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    classes = random.integers(3, size=rows)
    values = (random.normal(size=(rows, columns)) + classes[:, None] / 2).round(5)
    return pl.DataFrame(values).with_columns(label=pl.Series(["a", "b", "c"]).gather(classes))


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def time_reading(path: Path, rows: int, columns: int, repeats: int = 7) -> None:
    table(rows, columns).write_csv(path)
    jobs = (
        lambda: pl.read_csv(path),
        lambda: read_training(path, "label"),
        lambda: read_table(path),
    )
    alone, *ours = np.min([[seconds(job) for job in jobs] for _ in range(repeats)], axis=0)
    print(f"{rows:,} x {columns:,} CSV: Polars {alone:.2f} s")
    for name, taken in zip(("for fit", "read_table"), ours, strict=True):
        print(f"  {name}: {taken:.2f} s, {taken / alone:.2f}x")


# The same file, copied with as many columns added as `predict` adds for three classes.
COPY = """
import sys, polars as pl
numbers = {name: pl.nth(place) / 7 for place, name in enumerate(("p_a", "p_b", "p_c"))}
texts = {"predicted": pl.lit("a"), "verdict": pl.lit("ok"), "column": pl.lit(None, pl.String)}
pl.scan_csv(sys.argv[1]).with_columns(**numbers, **texts).sink_csv(sys.argv[2])
"""


def time_predicting(folder: Path, rows: int, columns: int) -> None:
    training, new, model, output = (folder / n for n in ("t.csv", "n.csv", "m.json", "o.csv"))

    def python(*words: object) -> None:
        subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)

    table(5000, columns).write_csv(training)
    table(rows, columns).write_csv(new)
    python(
        "-m", "robustda", "fit", training, "--target", "label", "--form", "linear", "--model", model
    )
    alone = seconds(lambda: python("-c", COPY, new, output))
    output.unlink()
    ours = seconds(lambda: python("-m", "robustda", "predict", model, new, "--output", output))
    print(f"{rows:,} x {columns:,} CSV: Polars copies it in {alone:.2f} s")
    print(f"  predict: {ours:.2f} s, {ours / alone:.2f}x")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_reading(Path(folder, "long.csv"), 1_000_000, 20)
        time_reading(Path(folder, "wide.csv"), 100, 20_000, repeats=3)
        time_predicting(Path(folder), 5_000_000, 20)


if __name__ == "__main__":
    main()
