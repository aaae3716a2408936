"""All the tables of a fit, with the robust and the classical values side by side."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from robustda.analysis.diagnosis.suspects import diagnose
from robustda.analysis.diagnosis.verdicts import BAD_CELL, OK, WRONG_LABEL, Diagnosis
from robustda.analysis.study import Study
from robustda.analysis.tables import case_tables, fit_tables
from robustda.analysis.tables.class_moments import ClassMoments, model_moments
from robustda.analysis.tables.significance import checked
from robustda.analysis.validation.rivals import CLASSICAL, refuses_blanks
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.errors import InputError, muted
from robustda.model.fit import fit
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.text.tables import Column, ResultTable
from robustda.text.terminal import Printable, wrapped
from robustda.text.words import counted

if TYPE_CHECKING:
    import pandas as pd

# The casewise results of a study, beyond which suspects and mistakes are listed first.
STUDY_CASES = 1000
JSON_ROWS, JSON_COLUMNS = 100_000, 512


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Printable):
    """The tables of a discriminant analysis.

    Print it, or leave it as the last line of a notebook cell. `list(summary)` names the tables,
    and `summary["anova"]` or `summary.anova` gives one as a pandas frame. Beside a robust fit,
    the classical values are in the columns that end in " (classical)".

    Attributes
    ----------
    tables : dict of str to ResultTable
    notes : tuple of str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from robustda import FisherLDA
    >>> FisherLDA().fit(*load_iris(return_X_y=True)).summary().anova["F"].round().tolist()
    [119.0, 49.0, 1180.0, 960.0]
    """

    tables: dict[str, ResultTable]
    notes: tuple[str, ...]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def keys(self) -> list[str]:
        return list(self.tables)

    def __getitem__(self, key: str) -> pd.DataFrame:
        if key not in self.tables:
            raise KeyError(f"There is no table {key!r}, only {', '.join(self)}. {self.notes[-1]}")
        return self.tables[key].frame()

    def __getattr__(self, key: str) -> pd.DataFrame:
        if key not in vars(self).get("tables", ()):
            raise AttributeError(f"There is no table {key!r}. list(summary) names the tables.")
        return self[key]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __str__(self) -> str:
        return "\n\n".join([wrapped(" ".join(self.notes)), *map(str, self.tables.values())])

    def _repr_html_(self) -> str:
        tables = (table._repr_html_() for table in self.tables.values())
        return "\n".join([f"<p>{escape(' '.join(self.notes))}</p>", *tables])

    def to_json(self) -> dict[str, Any]:
        """The model's four headline statistics, then each table's columns and rows."""

        def first(key: str, name: str) -> list[Any]:
            columns = self.tables[key].columns if key in self.tables else ()
            return next((c.plain() for c in columns if c.label == name), [None])

        headline: dict[str, Any] = {
            "eigenvalues": first("eigenvalues", "eigenvalue"),
            "anova_f": first("anova", "F"),
            "wilks_lambda": first("wilks", "Wilks' lambda")[0],
            "box_m": first("box_m", "M")[0],
            "notes": list(self.notes),
        }
        found = dict(headline)
        for key, table in self.tables.items():
            shown = table.head(JSON_ROWS, JSON_COLUMNS, "summary() has them all")
            found[f"{key}_table" if key in headline else key] = shown.to_json()
        return found


def summarise(model: Model, block: Block | None = None) -> Summary:
    """The tables that a model determines or, given its training rows, all of them.

    Parameters
    ----------
    model : Model
    block : Block, optional
        Encoded rows, with labels as positions in the model's classes (-1 for none).
    """
    if block is None:
        with np.errstate(all="ignore"):
            tables = _fit_tables(model_moments(model), None)
        more = "Give X and y for all the tables, with the classical values beside robust ones."
        return Summary(tables, (*_opening(model), more))
    notes: list[str] = []
    classical = None
    if model.settings.declared.robust:
        try:
            classical = refit(model, block, CLASSICAL)
        except InputError as error:
            notes.append(f"The classical fit is left out. {error}")
    if not np.allclose(_counts(model, block), model.counts):
        notes.append(
            "These rows are not the ones that the model was fitted to. They give the classical "
            "values, each class's spread, Box's M, the confusion matrix and the casewise results."
        )
    diagnosis = diagnose(model, block.values, block.labels)
    every = np.arange(len(block))
    tables = _all_tables(model, classical, block, diagnosis, every, every)
    return Summary(tables, (*_opening(model), *notes))


def study_summary(study: Study) -> Summary:
    """The tables of the `fit` job, with its validation, under the file's row numbers."""
    model, block, source = study.model, study.data.block, study.source
    classical = None if study.classical is model else study.classical
    rows: Ints = np.arange(len(block))
    if len(block) > STUDY_CASES:
        rows = telling_rows(study.diagnosis, block.labels)
    tables = case_tables.validation_tables(study.validation, "", "Hit ratios")
    if study.test is not None:
        tables |= case_tables.validation_tables(study.test, "test_", "Hit ratios on the test file")
    if study.selection is not None:
        tables["selection"] = case_tables.selection_table(study.selection, study.validation)
    tables |= _all_tables(model, classical, block, study.diagnosis, rows, source.rows[rows])
    if len(rows) < len(block):
        tables["casewise"] = tables["casewise"].noted(
            f"Of {counted(len(block), 'row')}, {len(rows):,} are listed: suspects first, then "
            "misclassified rows. robustda predict scores them all."
        )
    notes = _opening(model)
    if study.selection is not None:
        notes.append(
            "The columns were chosen on these rows, so no test of the means has a p-value."
        )
        for key in ("anova", "wilks", "multivariate_tests", "distances", "screened_tests"):
            if key in tables:
                kept = tuple(column for column in tables[key].columns if column.kind != "p")
                tables[key] = replace(tables[key], columns=kept)
    if source.sampled:
        notes.append(
            f"The fit used every row. A sample of {counted(len(block), 'row')} gives the hit "
            "ratios, each class's spread, Box's M, the confusion matrices and the casewise results."
        )
    return Summary(tables, tuple(notes))


def refit(model: Model, block: Block, method: str) -> Model:
    """Another method's fit of the labelled rows, with the model's priors, costs and form."""
    given = model.settings.recipe
    recipe = Recipe(method, given.quadratic, given.priors, given.costs, pooling=given.pooling)
    recipe = replace(recipe, missing=given.missing, ranges=given.ranges, labels=given.labels)
    recipe = replace(recipe, event=given.event, threshold=given.threshold)
    counts = _counts(model, block)
    if not counts.all():
        raise InputError(f"Class {model.classes.tolist()[counts.argmin()]!r} has no rows here.")
    if block.labels.min() < 0:
        block = block.take(block.labels >= 0)
    rows = ArrayRows(block.values, block.labels, len(counts), block.weights)
    data = Dataset(model.schema, model.classes, rows)
    return fit(data.complete_rows() if refuses_blanks(recipe) else data, recipe)


def _on_its_scales(model: Model, block: Block) -> Model:
    """The classical fit of the columns as the model transforms them."""
    with muted():
        return refit(model, model.transforms.of_block(block), CLASSICAL).behind(model.transforms)


def _counts(model: Model, block: Block) -> Floats | Ints:
    return np.bincount(block.labels.astype(np.intp) + 1, block.weights, len(model.classes) + 1)[1:]


def opening(model: Model) -> str:
    how = "" if model.settings.recipe.flexible else f" by method {model.settings.method}"
    return (
        f"{model.form.capitalize()} discriminant analysis{how}: "
        f"{counted(model.counts.sum(), 'row')}, {counted(len(model.schema.features), 'column')}, "
        f"{counted(len(model.classes), 'class')}."
    )


def _subject(model: Model) -> str:
    """Which rule the tables describe."""
    columns = "the transformed columns" if model.formulas else "the columns as they are"
    if not model.scorer.is_normal:
        return (
            f"The rule's form is {model.form}, but these tables' statistics describe a linear "
            "rule, "
            f"fitted by method {model.settings.method} to {columns}. It is not the rule that "
            "classifies: only the priors, hit ratios, confusion matrices and casewise results are "
            "its own."
        )
    return f"These tables describe the {model.form} rule that classifies, in {columns}."


def _opening(model: Model) -> list[str]:
    notes = [opening(model), _subject(model)]
    if model.settings.declared.robust:
        same = ", with its statistics on the same transformed columns" if model.formulas else ""
        notes.append(
            f"Robust values are those of method {model.settings.method}. Classical ones are from "
            f"the complete rows{same}."
        )
        notes.append(
            "Setting rows aside makes the usual p-values too small, so a robust statistic has one "
            "only where simulation has confirmed its level."
        )
    return notes


def _all_tables(
    model: Model,
    classical: Model | None,
    block: Block,
    diagnosis: Diagnosis,
    cases: Ints,
    numbers: Ints,
) -> dict[str, ResultTable]:
    with np.errstate(all="ignore"):
        own = row_moments(model, block, diagnosis)
        other = None
        if classical is not None:
            with suppress(InputError):  # A class has no complete row on those scales.
                alike = _on_its_scales(model, block) if model.formulas else classical
                other = row_moments(alike, block, diagnosis).facing(own)
        tables = _fit_tables(own, other)
        if checked(model, "screened"):
            # Doubted labels stay: leaving them out would part classes that do not differ.
            passed = np.isin(diagnosis.verdict, [OK, WRONG_LABEL])
            with suppress(InputError):  # A class has no row left.
                screened = model_moments(_on_its_scales(model, block.take(passed)))
                tables["screened_tests"] = fit_tables.screened_tests(screened)
    g, labels = len(model.classes), model.classes.tolist()
    note = "The rule has seen these rows, so it does better on them than it will on new ones."

    def confusion(predicted: Ints) -> ResultTable:
        counts = case_tables.confusion_counts(block, predicted, g)
        return case_tables.confusion("Confusion matrix of the training rows", labels, counts, note)

    matrix = confusion(diagnosis.predicted)
    casewise = case_tables.casewise(model, block, diagnosis, cases, numbers)
    if classical is not None:
        matrix = matrix.beside(confusion(classical.predict(block.values)))
        more = case_tables.classical_cases(classical, block.values[cases])
        casewise = replace(casewise, columns=casewise.columns + more)
    return tables | {"confusion": matrix, "casewise": casewise}


def row_moments(model: Model, block: Block, diagnosis: Diagnosis) -> ClassMoments:
    """With each class's spread: over complete rows if classical, else over what is not suspect."""
    values = model.transforms.forward(block.values)
    unused, used = ~np.isfinite(values), block.labels >= 0
    if not model.settings.declared.robust:
        used &= ~unused.any(axis=1)
    else:
        unused.flat[diagnosis.cells] = True
        used &= np.isin(diagnosis.verdict, [OK, BAD_CELL])
    return model_moments(model).with_rows(block.weighted(used.astype(float), values), unused)


def _fit_tables(own: ClassMoments, classical: ClassMoments | None) -> dict[str, ResultTable]:
    tables = {}
    for key, build in fit_tables.TABLES.items():
        if (table := build(own)) is not None:
            other = build(classical) if classical else None
            tables[key] = table if other is None else table.beside(other)
    sizes = Column("rows", own.model.counts, "count")
    tables["classes"] = replace(tables["classes"], columns=(sizes, *tables["classes"].columns))
    return tables


def telling_rows(diagnosis: Diagnosis, labels: Ints) -> Ints:
    """The rows most worth listing: suspects, then those misclassified, then others."""
    interest = (diagnosis.predicted != labels).astype(np.int8)
    interest[diagnosis.worst(STUDY_CASES // 2)] = 2
    return np.argsort(-interest, kind="stable")[:STUDY_CASES]
