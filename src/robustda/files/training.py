"""Read a labelled table: choose its features, settle its labels, and hold it or stream it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from robustda.errors import InputError
from robustda.files.columns import roles
from robustda.files.columns.conversion import Conversion, Numbers, Reading
from robustda.files.columns.labels import category_levels, class_levels, known_levels
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import MAX_COLUMNS
from robustda.files.kept_rows import LEAST_SAMPLE, SAMPLE_CELLS, SAMPLE_ROWS, KeptRows, keep_rows
from robustda.files.labelled import Labelled
from robustda.files.new_rows import expected_columns, model_readings
from robustda.files.options import ReadOptions
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns
from robustda.model.model import Model
from robustda.model.table import Categories, Table
from robustda.output import PathLike
from robustda.text.words import counted, first_few, quote, quoted

_GIVEAWAY_ROWS = 2_000


def read_training(
    path: PathLike,
    target: str,
    options: ReadOptions | None = None,
    *,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
    if_large: Callable[[], object] | None = None,
) -> Labelled:
    """Read a file, a folder, a pattern of files or standard input (``"-"``) for fitting.

    Parameters
    ----------
    target
        The column of labels.
    columns
        The features to use, whatever they look like. By default, every column that looks like
        a measurement or a category.
    ignore
        Columns to leave out.
    group
        A column that says which rows belong together. It is not a feature.
    if_large
        Called before any row is parsed if the input will be streamed, so that it can refuse.
    """
    source = open_source(path, options or ReadOptions(), {target: False})
    (target,) = find_columns([target], source.names, source.name)
    groups = find_columns([group] if group else [], source.names, source.name)
    asked = find_columns(columns, source.names, source.name)
    if target in (*asked, *groups):
        raise InputError(f"{quote(target)} is the target, so it cannot be a feature or the group.")
    excluded = {target, *groups, *find_columns(ignore, source.names, source.name)}
    names = [name for name in dict.fromkeys(asked or source.names) if name not in excluded]
    if if_large is not None and source.is_large:
        if_large()
    scan = _scan(source, [*names, target, *groups], [target, *groups], target)
    classes, notices = class_levels(target, scan.contents[target], source.options)
    readings, left_out = _choose_readings(scan, names, bool(asked), notices)
    conversion = Conversion({**readings, target: classes})
    sample = _sample_size(scan, conversion)
    held = keep_rows(scan, conversion, target, groups[0] if groups else None, sample)
    if not asked:
        left_out |= _numbers_to_leave_out(held)
    held.features = features = held.features.select(
        [name for name in readings if name not in left_out]
    )
    left_out = {name: left_out[name] for name in names if name in left_out}
    notices += _left_out_notices(left_out, source, any_left=bool(features.names))
    notices += scan.number_notices([n for n in features.names if isinstance(readings[n], Numbers)])
    notices += _giveaway_notices(features, held, target)
    notices = [*source.notices, *_unlabelled_notices(scan, held, target), *notices]
    return Labelled(*vars(held).values(), target, tuple(notices), left_out, scan, conversion)


def read_test(
    path: PathLike, model: Model, options: ReadOptions | None = None, target: str | None = None
) -> Labelled:
    """Read labelled rows to test a model on. Labels are positions in the model's classes."""
    target = target or model.source.get("target")
    if not isinstance(target, str):
        raise InputError("The model does not say which column holds the labels. Name the target.")
    source = open_source(path, options or ReadOptions(), expected_columns(model) | {target: False})
    *names, target = find_columns([*model.schema.names, target], source.names, source.name)
    pairs = zip(names, model.schema.features, strict=True)
    labels = [target, *(name for name, feature in pairs if feature.levels is not None)]
    scan = _scan(source, [*names, target], labels, target)
    readings, notices = model_readings(scan, names, model)
    classes, unseen = known_levels(scan.contents[target], model.classes.tolist())
    if unseen:
        notices.append(f"The model has no class {quoted(unseen)}, so those rows are not tested.")
    conversion = Conversion({**readings, target: classes})
    held = keep_rows(scan, conversion, target, None, _sample_size(scan, conversion))
    notices = [*source.notices, *_unlabelled_notices(scan, held, target), *notices]
    held.features = Table(model.schema.names, held.features.columns)
    return Labelled(*vars(held).values(), target, tuple(notices), {}, scan, conversion)


def _scan(source: Source, names: Sequence[str], labels: Collection[str], target: str) -> Scan:
    scan = Scan(source, names, labels, target)
    if not scan.rows:
        raise InputError(f"{source.name} has column names but no rows of data.")
    return scan


def _choose_readings(
    scan: Scan, names: Sequence[str], asked: bool, notices: list[str]
) -> tuple[dict[str, Reading], dict[str, str]]:
    """Decide how to read each column, or why not to. Notices are added to the list."""
    contents, unnamed = scan.contents, set(scan.source.unnamed)
    texts = {n for n in names if contents[n].holds_labels}
    scan.count_labels(texts)
    readings: dict[str, Reading] = {}
    left_out, about_labels = {}, []
    for name in names:
        content = contents[name]
        if not content.numbers + content.words:
            left_out[name] = roles.EMPTY
        elif name in unnamed and not asked:
            left_out[name] = roles.ROW_NAMES if name == scan.source.names[0] else roles.UNNAMED
        elif content.holds_dates and not asked:
            left_out[name] = roles.DATES
        elif content.holds_dates:
            readings[name] = scan.dates_of(name)
        elif name not in texts:
            readings[name] = Numbers(scan.decimal_of(name))
        elif not asked and (reason := roles.why_not_labels(name, content, scan.rows)):
            left_out[name] = reason
        else:
            readings[name], said = category_levels(name, content, scan.source.options)
            about_labels += said
    notices += first_few(about_labels)
    return readings, left_out


def _sample_size(scan: Scan, conversion: Conversion) -> int:
    """Give 0 for a table that can be held, once its categories have become 0/1 columns."""
    width = conversion.width
    if width > MAX_COLUMNS:
        raise InputError(
            f"The categories of {scan.source.name} would make {width:,} columns, and the limit "
            f"is {MAX_COLUMNS:,}. Leave some out with --ignore."
        )
    if scan.source.is_large or scan.rows * width > scan.source.options.stream_above * 1e6:
        return max(min(SAMPLE_ROWS, SAMPLE_CELLS // width), LEAST_SAMPLE)
    return 0


def _numbers_to_leave_out(held: KeptRows) -> dict[str, str]:
    reasons = {
        name: roles.why_not_numbers(name, column, held.rows)
        for name, column in zip(held.features.names, held.features.columns, strict=True)
        if not isinstance(column, Categories)
    }
    return {name: reason for name, reason in reasons.items() if reason}


def _left_out_notices(left_out: dict[str, str], source: Source, any_left: bool) -> list[str]:
    unnamed = set(source.unnamed)
    listed = [
        f"{quote(name)} ({reason})"
        for name, reason in left_out.items()
        if not (reason == roles.EMPTY and name in unnamed)
    ]
    notices = first_few([f"Column {entry} is left out." for entry in listed])
    if notices:
        notices[-1] += " To use such a column, list it with the others in --columns."
    if not any_left:
        raise InputError(" ".join([f"{source.name} has no column to fit on.", *notices]))
    return notices


def _unlabelled_notices(scan: Scan, held: KeptRows, target: str) -> list[str]:
    rows = scan.rows - int(held.counts[target].sum())
    if not rows:
        return []
    return [
        f"Left out {counted(rows, 'row')} of {scan.source.name} with no label in {quote(target)}."
    ]


def _giveaway_notices(features: Table, held: KeptRows, target: str) -> list[str]:
    labels = held.labels.codes
    if len(labels) > _GIVEAWAY_ROWS:
        rows = np.random.default_rng(0).choice(len(labels), _GIVEAWAY_ROWS, replace=False)
        features, labels = features.take(rows), labels[rows]
    found = roles.giveaways(features, labels)
    if not found:
        return []
    return [
        f"Column {quoted(found)} gives the label away: it tells the classes apart by itself. If it "
        f"was made from {quote(target)}, or will be unknown for new rows, drop it with --ignore."
    ]
