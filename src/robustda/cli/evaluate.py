"""`robustda evaluate`: a saved model on another labelled cohort."""

from __future__ import annotations

import argparse

from robustda.cli import options
from robustda.cli.reading import (
    DATA_HELP,
    add_reading_arguments,
    add_row_arguments,
    reading_options,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file written by fit --model")
    add("data", metavar="DATA", help=DATA_HELP)
    add("--target", metavar="COLUMN", help="the column of classes (default: as in the fit)")
    add(
        "--group",
        metavar="COLUMN",
        help="a subject's rows, for the intervals (default: as in the fit)",
    )
    options.add_event_arguments(parser)
    options.add_by_argument(parser)
    add("--report", metavar="R.html", help="write a page with the measures, curves and drift")
    add("--json", action="store_true", help="print JSON in place of the text")
    add_row_arguments(parser)
    add_reading_arguments(parser, fitting=False)


def run(args: argparse.Namespace) -> str:
    from robustda.analysis import evaluation
    from robustda.analysis.validation.cross_validation import assess
    from robustda.cli.fit_json import measures_json
    from robustda.files.rows.choice import RowChoice
    from robustda.files.sources import input_files
    from robustda.model.storage import load_model
    from robustda.studies.running import read_cohort

    inputs = args.model, *input_files(args.data), *filter(None, [args.join])
    options.check_files(options.given(args, ["report"]), inputs)
    model = evaluation.with_decision(load_model(args.model), args.event, args.threshold)
    choice = RowChoice(args.join, args.on, args.where or ())
    rows = read_cohort(
        args.data, model, reading_options(args), choice, args.target, args.group, args.by
    )
    found = assess({model.settings.method: model}, *rows)
    if args.report:
        from robustda.report.evaluation_page import write_evaluation

        write_evaluation(model, found, args.report, options.command_line(args))
    if not args.json:
        return evaluation.text(model, found)
    return options.as_json(
        {"rows": len(found.rows), "classes": found.classes, "threshold": model.threshold}
        | measures_json(found)
        | {"confusion": found.lead.confusion, "ok_rows": 100 * found.ok.mean()}
        | {"findings": [" ".join(own) for own in evaluation.findings(model, found)]}
    )
