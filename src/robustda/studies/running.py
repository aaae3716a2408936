"""From a protocol to its labelled rows and its `Study`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import msgspec

from robustda.analysis.specification import (
    Provenance,
    Specification,
    StudyData,
    TestRows,
    Unlabelled,
)
from robustda.analysis.study import Study
from robustda.analysis.validation.hit_ratios import Strata
from robustda.core.arrays import Ints
from robustda.core.blocks import Block
from robustda.data.dataset import Dataset
from robustda.errors import notify
from robustda.files.columns.design import tidied
from robustda.files.labelled import Labelled
from robustda.files.options import ReadOptions
from robustda.files.rows.choice import RowChoice
from robustda.files.spelling import find_columns
from robustda.files.training import read_test, read_training
from robustda.model.model import Model
from robustda.studies.protocol import StudyProtocol
from robustda.studies.study_file import public_text
from robustda.text.words import counted
from robustda.workers import Workers


def specification(
    protocol: StudyProtocol, workers: Workers | None, other_form: bool
) -> Specification:
    """What is asked of the data, checked before they are read."""
    recipe = protocol.recipe()
    recipe.checked_method(in_memory=workers is None)
    scheme = protocol.scheme()
    return Specification(recipe, scheme, protocol.select, protocol.permutations, other_form)


def read_rows(
    protocol: StudyProtocol, workers: Workers | None, if_large: Callable[[], object] | None = None
) -> Labelled:
    return read_training(
        protocol.data,
        protocol.target,
        protocol.reading(workers),
        columns=protocol.columns,
        ignore=protocol.ignore,
        covariates=protocol.covariates,
        group=protocol.group,
        weights=protocol.sampling_weights or protocol.weights,
        sampling=protocol.sampling_weights is not None,
        order=protocol.order,
        rows=protocol.rows(),
        if_large=if_large,
    )


def open_study(
    protocol: StudyProtocol, asked: Specification, workers: Workers | None = None, command: str = ""
) -> tuple[Study, Labelled]:
    """Read the rows and fit the rules, with a warning for each notice."""
    data = read_rows(protocol, workers, partial(asked.recipe.checked_method, in_memory=False))
    notify(data.notices)
    unlabelled = None
    if data.unlabelled:
        found = data.unknowns
        unlabelled = Unlabelled(found.features, found.rows, found.identifiers)
    given = StudyData(
        data.dataset,
        data.held,
        _provenance(protocol, data, command),
        data.source,
        unlabelled,
        partial(_test_rows, protocol, workers) if protocol.test or protocol.test_where else None,
        partial(_uncorrected, protocol, workers),
        _strata(data, protocol.by),
    )
    costs, ordered = protocol.costs_among(data.labels.levels), data.labelling.ordered
    covariates = find_columns(protocol.covariates, data.features.names, "The table as it is used")
    recipe = replace(asked.recipe, costs=costs, ordered=ordered, covariates=covariates)
    study = Study(given, replace(asked, recipe=recipe))
    notify(study.notices)
    return study, data


def _provenance(protocol: StudyProtocol, data: Labelled, command: str) -> Provenance:
    return Provenance(
        rows=data.rows,
        lines=data.lines,
        line_word=data.line_word,
        name="standard input" if protocol.data == "-" else protocol.data,
        target=data.target,
        description=data.description,
        notices=data.notices,
        left_out=data.left_out,
        unlabelled=data.unlabelled,
        sampled=data.streamed,
        command=command,
        inputs=tuple(protocol.inputs),
        study_file=partial(public_text, protocol),
        changes=data.changes,
        sampling_weights=data.labelling.unit is not None,
        file_names=data.file_names,
        identifier=data.identifier,
        identifiers=data.identifiers,
        column_labels=data.column_labels,
    )


def _test_rows(protocol: StudyProtocol, workers: Workers | None, model: Model) -> TestRows:
    path, choice = protocol.test or protocol.data, replace(protocol.rows(), testing=True)
    if protocol.test:
        choice = replace(choice, corrections=())
    found = read_cohort(path, model, protocol.reading(workers), choice, by=protocol.by)
    where = f" with {protocol.test_where}" if protocol.test_where else ""
    return found._replace(description=found.description + where)


def read_cohort(
    path: str,
    model: Model,
    options: ReadOptions,
    choice: RowChoice,
    target: str | None = None,
    group: str | None = None,
    by: str | None = None,
) -> TestRows:
    """Read labelled rows for a model, with a warning for each notice."""
    test, values = read_test(path, model, options, target, choice, group)
    notify(test.notices)
    block = Block(values, test.labels.codes, test.weights)
    rows = f"{'a sample of ' * test.streamed}{counted(len(block), 'row')} of {path}"
    groups = None if test.groups is None else test.groups.codes
    return TestRows(block, rows, test.totals.counts, groups, _strata(test, by))


def _strata(data: Labelled, by: str | None) -> Strata | None:
    if by is None:
        return None
    name = data.column_named(by)
    return Strata(name, tidied(data.text_of(name, data.rows)))


def _uncorrected(protocol: StudyProtocol, workers: Workers | None) -> tuple[Dataset, Ints]:
    data = read_rows(msgspec.structs.replace(protocol, corrections=()), workers)
    return data.held, data.rows
