"""The flags for reading a table, which `fit`, `compare` and `predict` share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING

from robustda.cli.options import given, listing
from robustda.files.options import CHOICES, DECIMAL_MARKS, STREAM_ABOVE, ReadOptions
from robustda.workers import Cluster

if TYPE_CHECKING:
    from robustda.files.labelled import Labelled
    from robustda.files.rows.choice import RowChoice

_NAMES = listing(str, "A,B")
DATA_HELP = (
    "a CSV, TSV, xlsx, xls, ods, Parquet, SPSS, Stata, SAS or ARFF file; a folder or a quoted "
    "pattern of files; or - for standard input"
)


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the data, the choice of its columns, and the flags for reading it."""
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column of classes")
    for flag, purpose in {
        "--columns": "use just these columns, even those that would be left out",
        "--ignore": "leave these columns out",
    }.items():
        parser.add_argument(flag, type=_NAMES, action="extend", metavar="A,B", help=purpose)
    parser.add_argument(
        "--group",
        metavar="COLUMN",
        help="keep rows with the same value here, such as one subject's, together in validation",
    )
    parser.add_argument(
        "--weights",
        metavar="COLUMN",
        help="how many cases each row stands for (default: an SPSS file's weight variable)",
    )
    parser.add_argument("--join", metavar="FILE", help="add a sheet of metadata, by sample name")
    parser.add_argument(
        "--on", metavar="COLUMN", help="the names for --join (default: a column that both have)"
    )
    parser.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help="use only the rows that meet it, such as kind!=QC, site=A,B or 'year>=2020'",
    )
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser, fitting: bool = True) -> None:
    """Add the flags that settle what a file leaves in doubt, and where it is read."""
    parser.add_argument(
        "--scheduler",
        dest="workers",
        type=Cluster,
        metavar="ADDRESS",
        help="work on a running Dask cluster that sees the files, such as tcp://HOST:8786",
    )
    add = parser.add_argument_group("reading (worked out from the file unless given)").add_argument
    add("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    add("--encoding", metavar="NAME", help="the text's encoding, such as cp1251")
    add("--delimiter", metavar="NAME", help="comma, semicolon, tab, bar, spaces or a character")
    add("--decimal", metavar="{" + ",".join(DECIMAL_MARKS) + "}", help="the decimal mark")
    add("--header-line", type=int, metavar="N", help="the line with the column names; 0 for none")
    if not fitting:
        return
    for kind, purpose in {"numeric": "numbers", "categorical": "labels"}.items():
        add(
            f"--{kind}",
            type=_NAMES,
            action="extend",
            metavar="A,B",
            help=f"use these columns as {purpose}",
        )
    add("--letter-case", choices=CHOICES["letter_case"], help="for labels such as AA and Aa")
    add("--na-text", choices=CHOICES["na_text"], help="for labels such as NA and None")
    add(
        "--stream-above",
        type=float,
        default=STREAM_ABOVE,
        metavar="MILLIONS",
        help="stream input of more than this many million cells (default: %(default)g)",
    )


def reading_options(args: argparse.Namespace) -> ReadOptions:
    names = (field.name for field in fields(ReadOptions))
    return ReadOptions(**given(args, (name for name in names if name in args)))


def row_choice(args: argparse.Namespace) -> RowChoice:
    from robustda.files.rows.choice import RowChoice

    return RowChoice(args.join, args.on, args.where or (), getattr(args, "test_where", None))


def training_from(
    args: argparse.Namespace, if_large: Callable[[], object] | None = None
) -> Labelled:
    from robustda.files.training import read_training

    return read_training(
        args.data,
        args.target,
        reading_options(args),
        columns=args.columns or (),
        ignore=args.ignore or (),
        group=args.group,
        weights=args.weights,
        rows=row_choice(args),
        if_large=if_large,
    )
