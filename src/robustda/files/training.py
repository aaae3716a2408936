"""Read a labelled table: choose its features, settle its labels, and hold it or stream it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import numpy as np

from robustda.core.arrays import Floats
from robustda.data.regridding import regridded
from robustda.data.table import Label, Table
from robustda.errors import InputError
from robustda.files.columns import roles
from robustda.files.columns.conversion import Conversion, Levels, Numbers, Reading
from robustda.files.columns.design import batch_notice, count_notices, is_batch
from robustda.files.columns.labels import (
    category_levels,
    class_levels,
    in_order,
    known_levels,
    order_of_codes,
)
from robustda.files.columns.scan import Scan
from robustda.files.formats.pieces import MAX_COLUMNS
from robustda.files.habits import FileHabits
from robustda.files.kept_rows import (
    LEAST_SAMPLE,
    SAMPLE_CELLS,
    SAMPLE_ROWS,
    KeptRows,
    Labelling,
    keep_rows,
)
from robustda.files.labelled import Labelled
from robustda.files.new_rows import expected_columns, model_readings, value_labels
from robustda.files.options import ReadOptions
from robustda.files.rows.choice import RowChoice
from robustda.files.rows.corrections import check_names
from robustda.files.rows.pieces import Filtered
from robustda.files.sources import Source
from robustda.files.spelling import find_columns
from robustda.model.model import Model
from robustda.output import PathLike
from robustda.text.words import counted, first_few, quote, quoted

_GIVEAWAY_ROWS = 2_000
# Whole weights with a mean above this may be a survey's, whose rows each stand for many people.
_HEAVY = 20
# Weights are plainly not counts if over this share of them are not whole numbers.
_FRACTIONS = 0.25


def read_training(
    path: PathLike,
    target: str,
    options: ReadOptions | None = None,
    *,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    covariates: Sequence[str] = (),
    group: str | None = None,
    weights: str | None = None,
    sampling: bool = False,
    order: Sequence[Label] = (),
    rows: RowChoice | None = None,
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
    ignore, covariates
        Columns to leave out, and columns to use beside the others, whatever they look like.
    group
        A column that says which rows belong together. It is not a feature. By default, an
        identifier that repeats within classes.
    weights
        A column that says how many cases each row stands for. By default, the file's own.
    sampling
        Whether those are a survey's weights. Weights that are plainly not counts always are.
    order
        Of the classes. By default, that of an ordinal variable's codes, or else sorted.
    rows
        Any metadata to join, any corrections, and which rows to use.
    if_large
        Called before any row is parsed if the input will be streamed, so that it can refuse.
    """
    rows = rows or RowChoice()
    source = rows.open(path, options or ReadOptions(), {target: False})
    (target,) = find_columns([target], source.names, source.name)
    groups = find_columns([group] if group else [], source.names, source.name)
    asked = find_columns(columns, source.names, source.name)
    beside = find_columns(covariates, source.names, source.name)
    asked += beside if asked else []
    ignored = find_columns(ignore, source.names, source.name)
    if weights is not None:
        (weights,) = find_columns([weights], source.names, source.name)
    elif source.files[0].weights not in (target, *asked, *ignored):
        weights = source.files[0].weights
    if target in (*asked, *groups, weights):
        raise InputError(
            f"{quote(target)} is the target, so it cannot be a feature, the group or the weights."
        )
    excluded = {target, weights, *groups, *ignored, *(set(rows.splitting(source)) - set(asked))}
    names = [name for name in dict.fromkeys(asked or source.names) if name not in excluded]
    if if_large is not None and source.is_large:
        if_large()
    source = rows.chosen(source, target)
    labelling, wanted = Labelling(target, weights), {*asked, *beside, *source.declared}
    scan = _scan(source, names, source.categorical & set(names), labelling)
    classes, notices = class_levels(target, scan.contents[target], source.options)
    if not order and target in source.files[0].ordinal:
        order = order_of_codes(classes, value_labels(scan, target, {}))
    if order:
        classes, labelling = in_order(classes, order), replace(labelling, ordered=True)
    readings, left_out = _choose_readings(scan, names, wanted, notices)
    conversion, kept = _keep(scan, readings, classes, labelling)
    if kept.weights is not None and (sampling or np.mean(kept.weights % 1 > 0) > _FRACTIONS):
        labelling = replace(labelling, unit=kept.scale_to_effective_size())
    guessed = kept.features.select([name for name in readings if name not in wanted])
    has_names = source.options.header_line != 0
    left_out |= roles.left_out_by_values(
        guessed, kept.labels.codes, kept.rows, scan.contents, has_names
    )
    kept.features = kept.features.select([name for name in readings if name not in left_out])
    left_out = {name: left_out[name] for name in names if name in left_out}
    notices += _left_out_notices(left_out, source, any_left=bool(kept.features.names))
    notices += scan.number_notices({name: readings[name] for name in kept.features.names})
    notices += _giveaway_notices(kept, target)
    if weights is None:
        notices += count_notices(kept.features, kept.labels.codes)
    notices = [*source.notices, *_row_notices(scan, kept, labelling), *notices]
    data = Labelled(kept, labelling, notices, left_out, scan, conversion)
    data.group_by(groups[0] if groups else None)
    if data.identifier is not None:
        check_names(source, data.identifier, [entry for log in rows.logs for entry in log])
    return data


def read_test(
    path: PathLike,
    model: Model,
    options: ReadOptions | None = None,
    target: str | None = None,
    rows: RowChoice | None = None,
    group: str | None = None,
) -> tuple[Labelled, Floats]:
    """Rows to test a model on, with labels among its classes, and their encoded cells.

    The columns of weights and of groups are by default the training table's, if this one has them.
    """
    habits = FileHabits.of(model.source)
    target = target or habits.target
    if target is None:
        raise InputError("The model does not say which column holds the labels. Give --target.")
    rows = rows or RowChoice()
    source = rows.open(path, options or ReadOptions(), expected_columns(model) | {target: False})
    schema, regridding = regridded(model.schema, source.names)
    *names, target = find_columns([*schema.needed.names, target], source.names, source.name)
    source = rows.chosen(source, target)
    pairs = zip(names, schema.needed.features, strict=True)
    labels = [name for name, feature in pairs if feature.levels is not None]
    weights = source.files[0].weights or habits.weights
    labelling = Labelling(target, weights if weights in set(source.names) - set(names) else None)
    scan = _scan(source, names, labels, labelling)
    readings, notices = model_readings(scan, names, schema.needed, model)
    meanings = value_labels(scan, target, habits.value_labels.get(habits.target or "", {}))
    classes, unseen = known_levels(scan.contents[target], model.classes.tolist(), meanings)
    if unseen:
        notices.append(f"The model has no class {quoted(unseen)}, so those rows are not tested.")
    conversion, kept = _keep(scan, readings, classes, labelling)
    notices = [*source.notices, *regridding, *_row_notices(scan, kept, labelling), *notices]
    kept.features = Table(schema.needed.names, kept.features.columns)
    data = Labelled(kept, labelling, notices, {}, scan, conversion)
    if group is not None:
        data.group_by(data.column_named(group))
    elif habits.group in source.names:
        data.group_by(habits.group, habits.group_by_stems)
    return data, schema.encode(kept.features)


def _scan(
    source: Source, names: Sequence[str], labels: Collection[str], labelling: Labelling
) -> Scan:
    target, weights = labelling.target, labelling.weights
    scan = Scan(source, [*names, *labelling.names], {target, *labels}, target, weights)
    if not scan.rows:
        raise InputError(f"{source.name} has column names but no rows of data.")
    if weights is not None and (content := scan.contents[weights]).words:
        example = f", such as {scan.shown(content.strays[0])}" if content.strays else ""
        raise InputError(
            f"The weights in {quote(weights)} must be numbers, but some are text{example}."
        )
    return scan


def _keep(
    scan: Scan, readings: dict[str, Reading], classes: Levels, labelling: Labelling
) -> tuple[Conversion, KeptRows]:
    weights = scan.numbers_of([labelling.weights] if labelling.weights else [])
    conversion = Conversion({**readings, labelling.target: classes, **weights})
    return conversion, keep_rows(scan, conversion, labelling, _sample_size(scan, conversion))


def _choose_readings(
    scan: Scan, names: Sequence[str], wanted: Collection[str], notices: list[str]
) -> tuple[dict[str, Reading], dict[str, str]]:
    """Decide how to read each column, or why not to. Notices are added to the list."""
    source, unnamed, types = scan.source, set(scan.source.unnamed), scan.types(names)
    readings: dict[str, Reading] = {}
    left_out, about_labels, keeps_na = {}, [], source.options.na_text == "keep"
    for name in names:
        content, holds, guessing = scan.contents[name], types[name], name not in wanted
        if holds == "nothing":
            left_out[name] = roles.EMPTY
        elif name in unnamed and guessing:
            left_out[name] = roles.ROW_NAMES if name == source.names[0] else roles.UNNAMED
        elif holds == "dates" and guessing:
            left_out[name] = roles.DATES
        elif holds == "dates":
            readings[name] = scan.dates_of(name)
        elif holds == "numbers":
            readings[name] = Numbers()
        elif guessing and (reason := roles.why_not_labels(name, content, scan.rows, keeps_na)):
            left_out[name] = reason
        else:
            readings[name], said = category_levels(name, content, source.options)
            about_labels += said
    notices += first_few(about_labels)
    return readings | scan.numbers_of(
        [name for name in readings if types[name] == "numbers"]
    ), left_out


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


def _left_out_notices(left_out: dict[str, str], source: Source, any_left: bool) -> list[str]:
    unnamed = set(source.unnamed)
    listed = [
        f"{quote(name)} ({reason})"
        for name, reason in left_out.items()
        if not (reason == roles.EMPTY and name in unnamed)
    ]
    notices = first_few([f"Column {entry} is left out." for entry in listed])
    if notices:
        notices[-1] += " To use such a column, name it in --numeric, --categorical or --columns."
    if not any_left:
        raise InputError(" ".join([f"{source.name} has no column to fit on.", *notices]))
    return notices


def _row_notices(scan: Scan, kept: KeptRows, labelling: Labelling) -> list[str]:
    notices, name = [], scan.source.name
    if kept.unlabelled:
        rows = counted(kept.unlabelled, "row")
        notices.append(
            f"Left out of the fit: {rows} of {name} with no label in {quote(labelling.target)}."
        )
    if labelling.weights is not None:
        column, total = quote(labelling.weights), kept.totals.counts.sum()
        notice = f"The rows of {name} are weighted by {column}"
        if labelling.unit is not None:
            notice += (
                ", as sampling weights and not as counts. Tests are at the effective sample size, "
                f"{total:,.0f}."
            )
        else:
            notice += f", and stand for {counted(total, 'case')}."
            if total > _HEAVY * kept.totals.sizes.sum():
                notice += " If those are a survey's weights, give --sampling-weights instead."
        filtered = (piece for piece in scan.source.pieces if isinstance(piece, Filtered))
        chosen = scan.rows - sum(int(np.count_nonzero(~piece.chosen)) for piece in filtered)
        if weightless := chosen - kept.unlabelled - int(kept.totals.sizes.sum()):
            notice += f" Left out {counted(weightless, 'row')} with a weight of 0 or none."
        notices.append(notice)
    return notices


def _giveaway_notices(kept: KeptRows, target: str) -> list[str]:
    features, labels = kept.features, kept.labels.codes
    if len(labels) > _GIVEAWAY_ROWS:
        rows = np.random.default_rng(0).choice(len(labels), _GIVEAWAY_ROWS, replace=False)
        features, labels = features.take(rows), labels[rows]
    found = roles.giveaways(features, labels)
    batches = [name for name in found if is_batch(features.select([name]).columns[0], labels)]
    notices = first_few(list(map(batch_notice, batches)))
    if not (found := [name for name in found if name not in batches]):
        return notices
    return [
        *notices,
        f"Column {quoted(found)} gives the label away: it tells the classes apart by itself. If it "
        f"was made from {quote(target)}, or will be unknown for new rows, drop it with --ignore.",
    ]
