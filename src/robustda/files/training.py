"""Read a labelled table: choose its features, settle its labels, and hold it or stream it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import numpy as np

from robustda.errors import InputError
from robustda.files import roles
from robustda.files.conversion import Conversion, Numbers, Reading
from robustda.files.holding import LEAST_SAMPLE, SAMPLE_CELLS, SAMPLE_ROWS, Held, hold
from robustda.files.labelled import Labelled
from robustda.files.labels import category_levels, class_levels, known_levels
from robustda.files.new_rows import expected_columns, model_readings
from robustda.files.options import ReadOptions
from robustda.files.pieces import MAX_COLUMNS
from robustda.files.sources import Source, open_source
from robustda.files.spelling import find_columns
from robustda.files.survey import Survey
from robustda.files.wording import first_few, quote, quoted
from robustda.model.model import Model
from robustda.model.table import Categories, Table
from robustda.output import PathLike
from robustda.text.words import counted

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

    Raises
    ------
    ValueError
        If the file cannot be read, or can be read in two ways.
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
    survey = _survey(source, [*names, target, *groups], [target, *groups], target)
    classes, notices = class_levels(target, survey.tallies[target], source.options)
    readings, left_out = _choose_readings(survey, names, bool(asked), notices)
    conversion = Conversion({**readings, target: classes})
    sample = _sample_size(survey, conversion)
    held = hold(survey, conversion, target, groups[0] if groups else None, sample)
    if not asked:
        left_out |= _numbers_to_leave_out(held)
    held.table = features = held.table.select([name for name in readings if name not in left_out])
    left_out = {name: left_out[name] for name in names if name in left_out}
    notices += _left_out_notices(left_out, source, any_left=bool(features.names))
    notices += survey.number_notices(
        [n for n in features.names if isinstance(readings[n], Numbers)]
    )
    notices += _giveaway_notices(features, held, target)
    notices = [*source.notices, *_unlabelled_notices(survey, held, target), *notices]
    return Labelled(target, bool(sample), tuple(notices), left_out, held, survey, conversion)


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
    survey = _survey(source, [*names, target], labels, target)
    readings, notices = model_readings(survey, names, model)
    classes, unseen = known_levels(survey.tallies[target], model.classes.tolist())
    if unseen:
        notices.append(f"The model has no class {quoted(unseen)}, so those rows are not tested.")
    conversion = Conversion({**readings, target: classes})
    sample = _sample_size(survey, conversion)
    held = hold(survey, conversion, target, None, sample)
    notices = [*source.notices, *_unlabelled_notices(survey, held, target), *notices]
    held.table = Table(model.schema.names, held.table.columns)
    return Labelled(target, bool(sample), tuple(notices), {}, held, survey, conversion)


def _survey(source: Source, names: Sequence[str], labels: Collection[str], target: str) -> Survey:
    survey = Survey(source, names, labels, target)
    if not survey.rows:
        raise InputError(f"{source.name} has column names but no rows of data.")
    return survey


def _choose_readings(
    survey: Survey, names: Sequence[str], asked: bool, notices: list[str]
) -> tuple[dict[str, Reading], dict[str, str]]:
    """Decide how to read each column, or why not to. Notices are added to the list."""
    tallies, unnamed = survey.tallies, set(survey.source.unnamed)
    texts = {n for n in names if tallies[n].holds_labels}
    survey.count_labels(texts)
    readings: dict[str, Reading] = {}
    left_out, about_labels = {}, []
    for name in names:
        tally = tallies[name]
        if not tally.numbers + tally.words:
            left_out[name] = roles.EMPTY
        elif name in unnamed and not asked:
            left_out[name] = roles.ROW_NAMES if name == survey.source.names[0] else roles.UNNAMED
        elif tally.holds_dates and not asked:
            left_out[name] = roles.DATES
        elif tally.holds_dates:
            readings[name] = survey.dates_of(name)
        elif name not in texts:
            readings[name] = Numbers(survey.decimal_of(name))
        elif not asked and (reason := roles.why_not_labels(name, tally, survey.rows)):
            left_out[name] = reason
        else:
            readings[name], said = category_levels(name, tally, survey.source.options)
            about_labels += said
    notices += first_few(about_labels)
    return readings, left_out


def _sample_size(survey: Survey, conversion: Conversion) -> int:
    """Give 0 for a table that can be held, once its categories have become 0/1 columns."""
    width = conversion.width
    if width > MAX_COLUMNS:
        raise InputError(
            f"The categories of {survey.source.name} would make {width:,} columns, and the limit "
            f"is {MAX_COLUMNS:,}. Leave some out with --ignore."
        )
    if survey.source.is_large or survey.rows * width > survey.source.options.stream_above * 1e6:
        return max(min(SAMPLE_ROWS, SAMPLE_CELLS // width), LEAST_SAMPLE)
    return 0


def _numbers_to_leave_out(held: Held) -> dict[str, str]:
    reasons = {
        name: roles.why_not_numbers(name, column, held.rows)
        for name, column in zip(held.table.names, held.table.columns, strict=True)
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


def _unlabelled_notices(survey: Survey, held: Held, target: str) -> list[str]:
    rows = survey.rows - int(held.counts[target].sum())
    if not rows:
        return []
    return [
        f"Left out {counted(rows, 'row')} of {survey.source.name} with no label in {quote(target)}."
    ]


def _giveaway_notices(features: Table, held: Held, target: str) -> list[str]:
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
