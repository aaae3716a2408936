"""`robustda fit`: from a labelled table to a rule, its hit ratio and the rows to check."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from robustda.cli import options
from robustda.cli.reading import add_training_arguments, protocol_from
from robustda.errors import InputError
from robustda.methods import NAMES
from robustda.progress import track

if TYPE_CHECKING:
    from robustda.analysis.study import Study
    from robustda.files.labelled import Labelled
    from robustda.studies.protocol import StudyProtocol

OUTPUTS = {
    "model": ("M.json", "save the rule, for robustda predict"),
    "report": ("R.html", "write a page with the findings, figures and tables"),
    "workbook": ("W.xlsx", "write the tables, the data, and formulas that score new rows"),
    "suspects": ("S.csv", "write every row to check (.csv, .tsv, .xlsx or .parquet)"),
    "predictions": ("P.csv", "write every row with its answer, held out if it has a label"),
    "save_study": ("S.toml", "save the settings, for --study"),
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
        metavar="auto|random|low",
        help="a blank is never evidence, or is below detection (default: as the rows show)",
    )
    rule.add_argument(
        "--covariates",
        type=options.listing(str, "age,sex"),
        action="extend",
        metavar="A,B",
        help=(
            "columns such as age or batch: never normalised, and the markers' tests allow for them"
        ),
    )
    rule.add_argument(
        "--method",
        metavar="NAME",
        help=f"a plain rule on the columns as they are, by one of {', '.join(NAMES)}",
    )
    rule.add_argument(
        "--quadratic", action="store_true", default=None, help="a covariance for each class"
    )
    for flag, purpose in {
        "--shrinkage": "of the covariance towards its diagonal (default: the method's own)",
        "--pooling": "of the classes' covariances, with --quadratic (default: auto)",
    }.items():
        rule.add_argument(flag, type=options.share_or_auto, metavar="auto|0..1", help=purpose)
    rule.add_argument(
        "--missing",
        type=options.missing,
        metavar="CODE|COLUMN=CODE,...|none",
        help='numbers that stand for "not measured" (default: method auto looks for them)',
    )
    options.add_decision_arguments(rule)
    output = parser.add_argument_group("output")
    for name, (metavar, purpose) in OUTPUTS.items():
        output.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=purpose)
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
        metavar="N",
        help="test the whole procedure against N shuffles of the labels, such as 199",
    )
    options.add_by_argument(validation)
    add_training_arguments(parser)


def run(args: argparse.Namespace) -> str:
    from robustda.cli.fit_json import fit_json
    from robustda.cli.fit_text import fit_text
    from robustda.studies.running import open_study, specification

    protocol, outputs = protocol_from(args), options.given(args, OUTPUTS)
    asked = specification(protocol, args.workers, other_form=bool(args.report or args.workbook))
    _check_files(args, protocol, outputs)
    study, data = open_study(protocol, asked, args.workers, options.command_line(args))
    text = options.as_json(fit_json(study)) if args.json else fit_text(study, outputs)
    for name, path in track(outputs.items(), "Writing"):
        _write(name, path, protocol, study, data)
    return text


def _check_files(
    args: argparse.Namespace, protocol: StudyProtocol, outputs: dict[str, str]
) -> None:
    from robustda.files.writing import check_format
    from robustda.model.storage import check_model_name
    from robustda.studies.study_file import check_repeatable

    options.check_files(outputs, protocol.files())
    if args.study:
        # A study may be saved again over its own file, but nothing else may.
        options.check_files({k: v for k, v in outputs.items() if k != "save_study"}, [args.study])
    if args.save_study:
        check_repeatable(protocol)
    check_model_name(args.model)
    check_format(args.suspects)
    check_format(args.predictions)
    if args.workbook and not args.workbook.lower().endswith(".xlsx"):
        raise InputError(f"--workbook writes an Excel file, so {args.workbook} must end in .xlsx.")


def _write(output: str, path: str, protocol: StudyProtocol, study: Study, data: Labelled) -> None:
    if output == "model":
        from robustda.model.storage import save_model

        save_model(study.model, path)
    elif output == "save_study":
        from robustda.studies.study_file import write_protocol

        write_protocol(protocol, path)
    elif output == "suspects":
        from robustda.files.writing import write_table

        write_table(path, [study.suspects_sheet()])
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
