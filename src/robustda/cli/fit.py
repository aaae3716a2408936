"""`robustda fit`: from a labelled table to a rule, its hit ratio and the rows to check."""

from __future__ import annotations

import argparse
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from robustda.cli import options
from robustda.cli.reading import add_training_arguments, reading_options, row_choice, training_from
from robustda.errors import InputError
from robustda.methods import NAMES
from robustda.progress import track

if TYPE_CHECKING:
    from robustda.analysis.specification import StudyData, TestRows
    from robustda.analysis.study import Study
    from robustda.files.labelled import Labelled
    from robustda.model.model import Model
    from robustda.model.recipe import Recipe

OUTPUTS = {
    "model": ("M.json", "save the rule, for robustda predict"),
    "report": ("R.html", "write a page with the findings, figures and tables"),
    "workbook": ("W.xlsx", "write the tables, the data, and formulas that score new rows"),
    "suspects": ("S.csv", "write every row to check (.csv, .tsv, .xlsx or .parquet)"),
    "predictions": ("P.csv", "write every row with its answer, held out if it has a label"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --target COLUMN [options]"
    rule = parser.add_argument_group("the rule")
    rule.add_argument(
        "--form",
        metavar="auto|linear|additive|quadratic|ensemble|mixture",
        help="the shape of the rule (default: the plainest that held-out rows allow)",
    )
    rule.add_argument(
        "--transform",
        type=options.transforms,
        metavar="auto|none|NAME|COLUMN=NAME,...",
        help="such as log, sqrt, log1p or clr, or for whole rows normalise, snv, smooth, "
        "derivative1 or derivative2, joined by + (default: what helps on held-out rows)",
    )
    rule.add_argument(
        "--max-columns", type=int, metavar="N", help="a sparse rule, which needs only N columns"
    )
    rule.add_argument(
        "--blanks",
        metavar="auto|random",
        help="random: that a cell is blank is never evidence (default: if held-out rows favour it)",
    )
    rule.add_argument(
        "--method",
        metavar="NAME",
        help=f"a plain rule on the columns as they are, by one of {', '.join(NAMES)}",
    )
    rule.add_argument("--quadratic", action="store_true", help="a covariance for each class")
    for flag, purpose in {
        "--shrinkage": "of the covariance towards its diagonal (default: the method's own)",
        "--pooling": "of the classes' covariances, with --quadratic (default: auto)",
    }.items():
        rule.add_argument(flag, type=options.share_or_auto, metavar="auto|0..1", help=purpose)
    rule.add_argument(
        "--missing",
        type=options.missing,
        default="auto",
        metavar="CODE|COLUMN=CODE,...|none",
        help='numbers that stand for "not measured" (default: method auto looks for them)',
    )
    options.add_decision_arguments(rule)
    output = parser.add_argument_group("output")
    for name, (metavar, purpose) in OUTPUTS.items():
        output.add_argument(f"--{name}", metavar=metavar, help=purpose)
    output.add_argument("--json", action="store_true", help="print JSON in place of the text")
    validation = options.add_validation_arguments(parser)
    validation.add_argument("--test", metavar="FILE", help="also score these labelled rows")
    validation.add_argument(
        "--test-where",
        metavar="CONDITION",
        help="leave these rows out of the fit and score them, such as site=B or 'year>=2020'",
    )
    validation.add_argument(
        "--permutations",
        type=int,
        default=0,
        metavar="N",
        help="test the whole procedure against N shuffles of the labels, such as 199",
    )
    add_training_arguments(parser)


def run(args: argparse.Namespace) -> str:
    from robustda.analysis.specification import Specification
    from robustda.analysis.study import Study
    from robustda.cli.fit_json import fit_json
    from robustda.cli.fit_text import fit_text

    recipe = _recipe(args)
    recipe.checked_method(in_memory=args.workers is None)
    other_form = bool(args.report or args.workbook)
    scheme = options.scheme_from(args)
    asked = Specification(recipe, scheme, args.select, args.permutations, other_form)
    outputs = options.given(args, OUTPUTS)
    _check_files(args, outputs)
    data = training_from(args, if_large=lambda: recipe.checked_method(in_memory=False))
    options.notify(data.notices)
    recipe = replace(recipe, costs=options.costs_from(args, data.labels.levels))
    study = Study(_study_data(args, data), replace(asked, recipe=recipe))
    options.notify(study.notices)
    text = options.as_json(fit_json(study)) if args.json else fit_text(study, outputs)
    for name, path in track(outputs.items(), "Writing"):
        _write(name, path, study, data)
    return text


def _recipe(args: argparse.Namespace) -> Recipe:
    """The flexible fit, unless a flag of the plain rules is given."""
    from robustda.model.recipe import Flexible, Recipe

    if args.pooling is not None and not args.quadratic:
        raise InputError("--pooling blends the covariances of a quadratic rule. Add --quadratic.")
    recipe = Recipe(quadratic=args.quadratic, priors=args.priors, missing=args.missing)
    plain = options.given(args, ("method", "shrinkage", "pooling"))
    if not plain and not args.quadratic:
        transforms = None if args.transform == "none" else args.transform or "auto"
        asked = Flexible(args.form or "auto", transforms, args.max_columns, args.blanks or "auto")
        return replace(recipe, flexible=asked)
    if flexible := options.given(args, ("form", "transform", "max_columns", "blanks")):
        flag = next(iter(flexible)).replace("_", "-")
        raise InputError(
            f"--{next(iter(plain), 'quadratic')} asks for a plain rule on the columns as they are, "
            f"so it cannot go with --{flag}. Leave one of them out."
        )
    return replace(recipe, **plain)


def _check_files(args: argparse.Namespace, outputs: dict[str, str]) -> None:
    from robustda.files.sources import input_files
    from robustda.files.writing import check_format

    inputs = [
        file for path in (args.data, args.test, args.join) if path for file in input_files(path)
    ]
    options.check_files(outputs, inputs)
    check_format(args.suspects)
    check_format(args.predictions)
    if args.workbook and not args.workbook.lower().endswith(".xlsx"):
        raise InputError(f"--workbook writes an Excel file, so {args.workbook} must end in .xlsx.")
    if args.test and args.test_where:
        raise InputError("--test and --test-where both name the test rows. Leave one of them out.")
    if args.data == "-" and (args.test == "-" or args.test_where):
        raise InputError("Standard input can be the data or the test rows, but not both.")


def _study_data(args: argparse.Namespace, data: Labelled) -> StudyData:
    from robustda.analysis.specification import Provenance, StudyData, Unlabelled

    source = Provenance(
        rows=data.rows,
        lines=data.lines,
        line_word=data.line_word,
        name="standard input" if args.data == "-" else args.data,
        target=data.target,
        description=data.description,
        notices=data.notices,
        left_out=data.left_out,
        unlabelled=data.unlabelled,
        sampled=data.streamed,
        command=options.command_line(args),
        file_names=data.file_names,
        identifier=data.identifier,
        identifiers=data.identifiers,
        column_labels=data.column_labels,
    )
    unlabelled = None
    if data.unlabelled:
        unlabelled = Unlabelled(
            data.unknowns.features, data.unknowns.rows, data.unknowns.identifiers
        )
    read_test = partial(_test_rows, args) if args.test or args.test_where else None
    return StudyData(data.dataset, data.held, source, data.source, unlabelled, read_test)


def _test_rows(args: argparse.Namespace, model: Model) -> TestRows:
    from robustda.analysis.specification import TestRows
    from robustda.core.blocks import Block
    from robustda.files.training import read_test
    from robustda.text.words import counted

    path, choice = args.test or args.data, replace(row_choice(args), testing=True)
    test = read_test(path, model, reading_options(args), rows=choice)
    options.notify(test.notices)
    block = Block(model.schema.encode(test.features), test.labels.codes, test.weights)
    rows = f"{counted(len(block), 'row')} of {path}"
    if args.test_where:
        rows += f" with {args.test_where}"
    if test.streamed:
        rows = f"a sample of {rows}"
    return TestRows(block, rows, test.totals.counts)


def _write(output: str, path: str, study: Study, data: Labelled) -> None:
    if output == "model":
        from robustda.model.storage import save_model

        save_model(study.model, path)
    elif output == "suspects":
        from robustda.files.writing import write_table

        write_table(path, [study.suspects()])
    elif output == "predictions":
        from robustda.analysis.unknowns import LEVEL
        from robustda.cli.answers import Answers, held_out_answers
        from robustda.files.writing import keeps_types, write_table

        rows, answers = data.every_row(study.model), Answers(study.model)
        if study.unknowns:
            answers = Answers(study.model, details=True, level=LEVEL)
        write_table(
            path, answers.chunks(rows, keeps_types(path), held_out_answers(study)), rows.count
        )
    elif output == "report":
        from robustda.report.page import write_report

        write_report(study, path)
    else:
        from robustda.report.workbook import write_workbook

        write_workbook(study, path, typed=data.typed())
