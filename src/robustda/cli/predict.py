"""`robustda predict`: apply a saved model to the rows of a file."""

from __future__ import annotations

import argparse

from robustda.cli import options
from robustda.cli.reading import (
    DATA_HELP,
    add_join_arguments,
    add_reading_arguments,
    reading_options,
)
from robustda.errors import InputError, notify
from robustda.output import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file written by fit --model")
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a .csv, .tsv, .xlsx or .parquet file (default: CSV on standard output)",
    )
    parser.add_argument(
        "--details",
        action="store_true",
        help="add the canonical scores, and each class's distance and typicality",
    )
    parser.add_argument(
        "--level",
        type=options.share,
        metavar="0.95",
        help="add the classes that cannot be ruled out at this level",
    )
    parser.add_argument(
        "--explain", action="store_true", help="add the columns that decided each row"
    )
    parser.add_argument(
        "--towards", metavar="CLASS", help="explain every row's log odds of this class"
    )
    parser.add_argument(
        "--by", metavar="COLUMN", help="one answer for each specimen, from its replicates"
    )
    add_join_arguments(parser)
    add_reading_arguments(parser, fitting=False)


def run(args: argparse.Namespace) -> None:
    from robustda.analysis.new_cases import check_level
    from robustda.analysis.unknowns import LEVEL
    from robustda.cli.answers import Answers
    from robustda.cli.specimens import specimen_columns
    from robustda.files.new_rows import NewRows
    from robustda.files.rows.choice import RowChoice
    from robustda.files.sources import input_files
    from robustda.files.writing import keeps_types, write_table
    from robustda.model.recipe import class_place
    from robustda.model.storage import load_model

    output = None if args.output == "-" else args.output
    as_numbers = keeps_types(output)
    check_outputs([output], [args.model, *input_files(args.data), *filter(None, [args.join])])
    if args.level is not None:
        check_level(args.level)
    model, choice = load_model(args.model), RowChoice(args.join, args.on)
    if args.by is not None:
        if args.details or args.explain or args.towards:
            raise InputError(
                "--by gives a line for each specimen, so it has no details or reasons of rows."
            )
        model.record  # noqa: B018 - a model that has none is refused before the data are read
        rows = NewRows(args.data, model, reading_options(args), copy=args.by, choice=choice)
        notify(rows.notices)
        write_table(output, [specimen_columns(model, rows, args.level or LEVEL)])
        return
    towards = (
        None
        if args.towards is None
        else class_place("--towards", model.classes.tolist(), args.towards)
    )
    explain = args.explain or towards is not None
    answers = Answers(model, args.details, args.level, explain, towards, watch=True)
    answers.names()  # A model that cannot give them is refused before the data are read.
    rows = NewRows(args.data, model, reading_options(args), choice=choice)
    notify(rows.notices)
    write_table(output, answers.chunks(rows, as_numbers), rows=rows.count)
