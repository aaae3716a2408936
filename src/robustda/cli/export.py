"""`robustda export`: a saved model as a calculator, JavaScript, SQL or a spreadsheet."""

from __future__ import annotations

import argparse

from robustda.output import check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file written by fit --model")
    parser.add_argument("file", metavar="FILE", help="ending in .html, .js, .sql or .xlsx")


def run(args: argparse.Namespace) -> str:
    from robustda.export import export_model
    from robustda.model.storage import load_model

    check_outputs([args.file], [args.model])
    export_model(load_model(args.model), args.file)
    return f"Wrote {args.file}."
