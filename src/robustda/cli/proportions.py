"""`robustda proportions`: the classes' shares in a new sample."""

from __future__ import annotations

import argparse
import operator
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

from robustda.cli import options
from robustda.cli.reading import DATA_HELP, add_reading_arguments, reading_options
from robustda.errors import InputError, notify
from robustda.text.terminal import aligned, clip, wrapped
from robustda.text.words import counted, figure, first_few, quote

if TYPE_CHECKING:
    from robustda.analysis.proportions import ClassShares, ShareEvidence
    from robustda.files.new_rows import Batch
    from robustda.model.model import Model

NO_VALUE = "(blank)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file written by fit --model")
    add("data", metavar="DATA", help=DATA_HELP)
    add("--by", metavar="COLUMN", help="one estimate for each value here, such as a site or year")
    add("--level", type=options.share, default=0.95, help="of the intervals (default: 0.95)")
    add("--json", action="store_true", help="print JSON in place of the text")
    add_reading_arguments(parser, fitting=False)


def run(args: argparse.Namespace) -> str:
    from robustda.analysis.new_cases import check_level
    from robustda.analysis.proportions import mixing_of
    from robustda.files.new_rows import NewRows
    from robustda.model.storage import load_model

    check_level(args.level)
    model = load_model(args.model)
    mixing_of(model)
    rows = NewRows(args.data, model, reading_options(args), by=args.by, copy=False)
    notify(rows.notices)
    if not rows.count:
        raise InputError(f"{rows.source.name} has no rows.")
    names = [*map(str, rows.by_levels), NO_VALUE]
    mixtures = reduce(operator.add, rows.map(partial(_mixtures, model, len(names))))
    found = {
        name: mixtures.shares(model, args.level, k)
        for k, name in enumerate(names)
        if mixtures.kinds[k].any()
    }
    notices = {name: shares.notice for name, shares in found.items() if shares.notice}
    if args.by:
        notices = {name: f"{clip(args.by)} {quote(name)}: {text}" for name, text in notices.items()}
    notify(first_few(list(notices.values())))
    classes = model.classes.tolist()
    if args.json:
        samples = {name: _plain(classes, shares) for name, shares in found.items()}
        result = {"by": args.by, "groups": samples} if args.by else samples[NO_VALUE]
        return options.as_json({"level": args.level} | result)
    tables = (
        _text(
            f"{clip(args.by)} {clip(name)}" if args.by else rows.source.name,
            classes,
            shares,
            args.level,
        )
        for name, shares in found.items()
    )
    return "\n\n".join(tables)


def _mixtures(model: Model, n_samples: int, batch: Batch) -> ShareEvidence:
    from robustda.analysis.new_cases import by_blocks
    from robustda.analysis.proportions import ShareEvidence, evidence

    samples = None if batch.by is None else batch.by.astype(int) % n_samples
    return ShareEvidence.of(by_blocks(evidence, model, batch.values), samples, n_samples)


def _plain(classes: list[Any], shares: ClassShares) -> dict[str, Any]:
    rows = zip(classes, shares.share, shares.low, shares.high, strict=True)
    by_class = {label: {"share": s, "low": low, "high": high} for label, s, low, high in rows}
    return {"classes": by_class} | shares.counts


def _text(title: str, classes: list[Any], shares: ClassShares, level: float) -> str:
    rows = [["class", "share, %", f"{100 * level:g}% interval"]]
    for label, *numbers in zip(classes, shares.share, shares.low, shares.high, strict=True):
        share, low, high = (figure(100 * number) for number in numbers)
        rows.append([clip(label), share, f"{low} to {high}"])
    lines = [wrapped(f"{title}: shares from {counted(shares.rows, 'row')}"), aligned(rows)]
    if shares.left_out:
        lines.append(wrapped(shares.left_out, "  "))
    return "\n".join(lines)
