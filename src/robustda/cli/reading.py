"""The flags for reading a table, which `fit`, `compare` and `predict` share."""

from __future__ import annotations

import argparse
from dataclasses import fields
from typing import TYPE_CHECKING

from robustda.cli.options import given, listing, valid_range
from robustda.errors import InputError, notify
from robustda.files.options import CHOICES, DECIMAL_MARKS, STREAM_ABOVE, ReadOptions
from robustda.workers import Cluster

if TYPE_CHECKING:
    from robustda.studies.protocol import StudyProtocol

_NAMES = listing(str, "A,B")
_REQUIRED = {"data": "DATA", "target": "--target"}
DATA_HELP = (
    "a CSV, TSV, xlsx, xls, ods, Parquet, SPSS, Stata, SAS or ARFF file; a folder or a quoted "
    "pattern of files; or - for standard input"
)


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the data, the choice of its columns, and the flags for reading it."""
    parser.add_argument("data", nargs="?", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--target", metavar="COLUMN", help="the column of classes")
    parser.add_argument(
        "--study", metavar="FILE", help="take the settings from a study file; other flags override"
    )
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
    parser.add_argument(
        "--sampling-weights", metavar="COLUMN", help="a survey's weights, whose scale means nothing"
    )
    parser.add_argument(
        "--order", type=_NAMES, metavar="A,B,C", help="the classes' order, such as of grades"
    )
    parser.add_argument(
        "--range",
        type=listing(valid_range, "age=0:120"),
        action="extend",
        metavar="COLUMN=LOW:HIGH",
        help="the valid values; others are listed and count as blank. Either end may be left open",
    )
    parser.add_argument("--labels", metavar="auto|certain", help="certain: no label is wrong")
    add_row_arguments(parser)
    parser.add_argument(
        "--corrections",
        action="append",
        metavar="FILE",
        help="a log of cells to correct and rows to exclude or keep, as --suspects begins it",
    )
    add_reading_arguments(parser)


def add_row_arguments(parser: argparse.ArgumentParser) -> None:
    add_join_arguments(parser)
    parser.add_argument(
        "--where",
        action="append",
        metavar="CONDITION",
        help="use only the rows that meet it, such as kind!=QC, site=A,B or 'year>=2020'",
    )


def add_join_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--join", metavar="FILE", help="add a sheet of metadata, by sample name")
    parser.add_argument(
        "--on", metavar="COLUMN", help="the names for --join (default: a column that both have)"
    )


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
        metavar="MILLIONS",
        help=f"stream input of more than this many million cells (default: {STREAM_ABOVE:g})",
    )


def reading_options(args: argparse.Namespace) -> ReadOptions:
    names = (field.name for field in fields(ReadOptions))
    return ReadOptions(**given(args, (name for name in names if name in args)))


def protocol_from(args: argparse.Namespace) -> StudyProtocol:
    """The study file's settings, if there is one, under the flags."""
    from robustda.studies.protocol import StudyProtocol
    from robustda.studies.study_file import read_protocol

    flags = given(args, (name for name in StudyProtocol.__struct_fields__ if name in args))
    flags |= {name: dict(flags[name]) for name in ("costs", "range") if name in flags}
    lacking = [word for name, word in _REQUIRED.items() if name not in flags]
    if lacking and args.study is None:
        raise InputError(
            f"the following arguments are required: {', '.join(lacking)}. "
            f"See robustda {args.words[0]} --help."
        )
    protocol, notices = read_protocol(args.study, flags)
    notify(notices)
    return protocol
