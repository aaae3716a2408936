"""`robustda predict`: apply a saved model to the rows of a file."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from robustda.cli.reading import DATA_HELP, add_reading_arguments, reading_options
from robustda.output import check_outputs

if TYPE_CHECKING:
    from robustda.files.new_rows import Batch, NewRows
    from robustda.model.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file written by fit --model")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a .csv, .tsv, .xlsx or .parquet file (default: CSV on standard output)",
    )
    add_reading_arguments(parser, fitting=False)


def run(args: argparse.Namespace) -> None:
    from robustda.files.new_rows import NewRows
    from robustda.files.sources import input_files
    from robustda.files.writing import keeps_types, write_table
    from robustda.model.storage import load_model

    output = None if args.output == "-" else args.output
    as_numbers = keeps_types(output)
    check_outputs([output], [args.model, *input_files(args.data)])
    model = load_model(args.model)
    rows = NewRows(args.data, model, reading_options(args))
    for notice in rows.notices:
        warnings.warn(notice, stacklevel=1)
    write_table(output, _scored(model, rows, as_numbers))


def _scored(model: Model, rows: NewRows, as_numbers: bool) -> Iterator[dict[str, Any]]:
    from robustda.text.words import counted, quoted

    added = ["predicted", *(f"p_{label}" for label in model.classes.tolist()), "verdict", "column"]
    headings = _free_names(rows.headings, added)
    if moved := [
        new for old, new in zip(rows.headings, headings, strict=True) if old and old != new
    ]:
        warnings.warn(
            f"To make way for the results, input columns are renamed {quoted(moved)}.", stacklevel=1
        )
    if not rows.count:
        yield {name: [] for name in (*headings, *added)}
    impossible = blank = 0
    for columns, left_out, empty in rows.map(partial(_results, model), as_numbers):
        impossible, blank = impossible + left_out, blank + empty
        yield dict(zip([*headings, *added], columns, strict=True))
    if impossible:
        cells = counted(impossible, "cell")
        warnings.warn(
            f"{cells} that no class could have produced counted as blank: see the verdicts.",
            stacklevel=1,
        )
    if blank:
        rows_of = counted(blank, "row")
        warnings.warn(
            f"{rows_of} had no value to go on, and got the classes' prior probabilities.",
            stacklevel=1,
        )


def _results(model: Model, batch: Batch) -> tuple[list[Any], int, int]:
    """Give the columns to write, and count the cells that the rule ignored and the blank rows."""
    import numpy as np
    import polars as pl

    from robustda.analysis.diagnosis.suspects import diagnose
    from robustda.analysis.diagnosis.verdicts import VERDICTS

    found = diagnose(model, batch.values)
    schema = model.schema
    columns = pl.Series([*(schema.names[owner] for owner in schema.owners), None])
    written = [
        *batch.columns,
        pl.Series(model.classes.tolist()).gather(found.predicted),
        *found.probabilities.T,
        pl.Series(VERDICTS).gather(found.verdict),
        columns.gather(found.column),
    ]
    return written, found.left_out, int(np.isnan(batch.values).all(axis=1).sum())


def _free_names(headings: Sequence[str], added: Sequence[str]) -> list[str]:
    """Rename the input's columns that clash, so that `predicted` is always the new prediction."""
    taken, names = set(added), []
    given = set(headings)
    for heading in headings:
        name = heading
        while name in taken or (name != heading and name in given):
            name = f"{name}_input"
        taken.add(name)
        names.append(name)
    return names
