"""`robustda compare`: the methods, ranked on the user's table."""

from __future__ import annotations

import argparse
from dataclasses import replace

from robustda.cli import options
from robustda.cli.reading import add_training_arguments, protocol_from
from robustda.errors import notify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DATA --target COLUMN [options]"
    rules = parser.add_argument_group("the rules")
    options.add_methods_argument(rules, "all, linear and quadratic")
    rules.add_argument("--quadratic", action="store_true", help="add each one's quadratic rule")
    options.add_decision_arguments(rules)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the text")
    options.add_validation_arguments(parser)
    add_training_arguments(parser)


def run(args: argparse.Namespace) -> str:
    from robustda.analysis.validation.comparison import compare
    from robustda.analysis.validation.plan import Plan
    from robustda.analysis.validation.rivals import QUADRATIC, named
    from robustda.data.dataset import Dataset
    from robustda.model.recipe import Recipe
    from robustda.studies.running import read_rows

    protocol = protocol_from(args)
    methods, scheme = args.methods, protocol.scheme()
    if methods:
        recipes = named(methods, Recipe()).values()
        linear = [
            r.checked_method()
            for r in recipes
            if args.quadratic and not (r.quadratic or r.flexible)
        ]
        methods += [method.name + QUADRATIC for method in linear if not method.finds_direction]
    data = read_rows(protocol, args.workers)
    notify(data.notices)
    counts = None
    if data.streamed:
        counts = data.dataset.rows.counts
        notify([f"The methods are compared on a sample of {len(data.rows):,} rows."])
    known = Recipe(priors=protocol.priors, ranges=protocol.range, labels=protocol.labels)
    known = replace(known, event=protocol.event, threshold=protocol.threshold)
    found = compare(
        replace(Dataset.of(data.features, data.labels, data.weights), groups=data.held.groups),
        methods,
        replace(known, costs=protocol.costs_among(data.labels.levels)),
        Plan(scheme, replace(known, priors=None) if protocol.select else None, counts),
    )
    if not args.json:
        return str(found)
    notify([*found.validation.notes, *found.validation.omissions])
    return options.as_json(found.to_dict())
