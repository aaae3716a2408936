"""Three sheets that apply a model to typed rows, with nothing but formulas.

Score takes the rows and shows the results. Rule holds the numbers. Working checks and centres
each cell, and scores each class. Users' names and levels stand in cells, never inside a formula.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from xlsxwriter.utility import xl_range, xl_range_abs, xl_rowcol_to_cell

from robustda.model.model import Model
from robustda.report.contents import Contents
from robustda.report.material import Typed
from robustda.report.parts import Tab
from robustda.report.sheets.cells import MOST_COLUMNS, Sheet

# Rows that are ready for typing: fewer for a large model, so that the file opens quickly.
READY_ROWS, LEAST_READY_ROWS, FORMULAS = 200, 5, 40_000
MOST_NUMBERS = 2_000_000
# Rows of the Rule sheet. Its column j + 1 is the model's encoded column j.
NAMES, OWNERS, RANKS, ORIGIN, LOW, HIGH, FUNCTIONS = 0, 1, 2, 3, 4, 5, 7
BOUNDLESS = 1e300


def tabs(contents: Contents, typed: Typed) -> list[Tab]:
    model = contents.study.model
    g, p = len(model.classes), model.n_columns
    numbers = g * p * (p if model.densities.normal.quadratic else 1) + g * g
    if p + 3 * g + 3 > MOST_COLUMNS or numbers > MOST_NUMBERS:
        why = "This rule is too large for a spreadsheet. Use robustda predict."
        return [Tab("Score", why, lambda sheet: sheet.write(0, 0, [why]))]
    layout = Layout(model)
    guide = (
        "Type or paste new rows into the shaded cells, and formulas give each its class and "
        "probabilities. A row with a blank or impossible cell gets a note and no class. For more "
        "rows, fill the last one down on both Score and Working."
    )
    return [
        Tab("Score", guide, layout.write_score),
        Tab("Rule", "The numbers behind Score.", layout.write_rule, last=True),
        Tab("Working", "The steps behind Score.", layout.write_working, last=True),
    ]


def _rule(row: int, first: int, last: int | None = None, last_row: int | None = None) -> str:
    return "Rule!" + xl_range_abs(row, first, last_row or row, first if last is None else last)


class Layout:
    """Where everything stands. Row r of Working belongs to row r of Score."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.features = model.schema.features
        self.g, self.p = len(model.classes), model.n_columns
        self.ready = int(np.clip(FORMULAS // (self.p + 3 * self.g), LEAST_READY_ROWS, READY_ROWS))
        self.stride = self.p + 2 if model.densities.normal.quadratic else 1
        self.classes = FUNCTIONS + self.g * self.stride + 1
        self.costs = self.classes + 3
        self.levels = self.costs + (0 if model.costs is None else self.g + 1)

    def write_rule(self, sheet: Sheet) -> None:
        model, rule, labels = self.model, self.model.functions, self.model.classes.tolist()
        # A program that saves fewer digits must not move the origin: offsets can dwarf spreads.
        origin = np.array([float(f"{value:.14g}") for value in model.densities.origin])
        bound = np.full(self.p, BOUNDLESS)
        low, high = (
            (-bound, bound) if model.limits is None else (model.limits.low, model.limits.high)
        )
        sheet.widths([30] + [20] * max(self.p, self.g))
        sheet.write(NAMES, 0, ["column", *model.schema.encoded_names], "heading")
        sheet.write(
            OWNERS, 0, ["typed under", *(self.features[j].name for j in model.schema.owners)]
        )
        sheet.write(RANKS, 0, ["place from the end", *range(self.p, 0, -1)])
        sheet.write(ORIGIN, 0, ["origin, taken off each cell", *origin])
        sheet.write(LOW, 0, ["lowest possible", *low.clip(-BOUNDLESS)])
        sheet.write(HIGH, 0, ["highest possible", *high.clip(max=BOUNDLESS)])
        for k, label in enumerate(labels):
            row = FUNCTIONS + k * self.stride
            if rule is not None:
                sheet.write(row, 0, [f"coefficients of {label}", *rule.coefficients[k]])
                continue
            sheet.write(row, 0, [f"centre of {label}", *(model.moments.centres[k] - origin)])
            for j, line in enumerate(
                model.densities.normal.scatters[k].whiten(np.eye(self.p))
                * model.posteriors.sharpness**0.5
            ):
                sheet.write(
                    row + 1 + j, 0, [None if j else "root of its inverse covariance", *line]
                )
        if rule is not None:
            constants = model.posteriors.scores(model.densities.log_densities(origin[None]))[:, 0]
        else:
            constants = model.posteriors.scores(
                model.densities.log_densities(model.moments.centres)
            ).diagonal()
        sheet.write(self.classes, 0, ["class", *labels], "heading")
        sheet.write(self.classes + 1, 0, ["constant, with the prior", *constants.clip(-BOUNDLESS)])
        for k, costs in enumerate(() if model.costs is None else model.costs.T):
            sheet.write(self.costs + k, 0, [f"costs of predicting {labels[k]}", *costs])
        for j, feature in enumerate(self.features):
            if feature.levels is not None:
                sheet.write(self.levels + j, 0, [f"levels of {feature.name}", *feature.levels])

    def write_working(self, working: Sheet) -> None:
        steps = ("score", "odds", *(() if self.model.costs is None else ("cost",)))
        titles = [f"{step} of {label}" for step in steps for label in self.model.classes.tolist()]
        working.widths([16] * (self.p + 1 + len(titles)))
        working.write(0, 0, ["state", *self.model.schema.encoded_names, *titles], "heading")
        working.native.freeze_panes(1, 0)
        for row in range(1, self.ready + 1):
            working.formulas(row, 0, [self._state(row), *self._cells(row), *self._scores(row)])

    def write_score(self, score: Sheet) -> None:
        ready = self.ready
        labels, n = self.model.classes.tolist(), len(self.features)
        titles = [*self.model.schema.names, "predicted", *(f"p_{k}" for k in labels), "note"]
        score.widths([max(len(title) + 3, 12) for title in titles[:-1]] + [50])
        score.write(0, 0, titles, "heading")
        score.native.freeze_panes(1, 0)
        for j, feature in enumerate(self.features):
            if feature.levels:
                choices = "=" + _rule(self.levels + j, 1, len(feature.levels))
                menu = {"validate": "list", "source": choices, "show_error": False}
                score.native.data_validation(1, j, ready, j, menu)
        for row in range(1, ready + 1):
            score.write(row, 0, [None] * n, "input")
            predicted, *probabilities, note = self._results(row)
            score.formulas(row, n, [predicted], "predicted")
            score.formulas(row, n + 1, probabilities, "probability")
            score.formulas(row, n + 1 + self.g, [note], "text")

    def _part(self, row: int, step: int) -> str:
        """The scores (0), odds (1) or costs (2) of a row of Working."""
        first = 1 + self.p + step * self.g
        return xl_range(row, first, row, first + self.g - 1)

    def _state(self, row: int) -> str:
        """ "ok", nothing for an empty row, or what is wrong with the first bad cell."""
        typed, cells = xl_range(row, 0, row, len(self.features) - 1), xl_range(row, 1, row, self.p)
        first = f"{self.p + 1}-SUMPRODUCT(MAX(ISTEXT({cells})*{_rule(RANKS, 1, self.p)}))"
        fault = f'INDEX({_rule(OWNERS, 1, self.p)},1,{first})&" is "&INDEX({cells},1,{first})'
        return f'IF(COUNTA(Score!{typed})=0,"",IF(COUNT({cells})={self.p},"ok",{fault}))'

    def _cells(self, row: int) -> Iterator[str]:
        """Each encoded cell less the origin, or words for why it has no value."""
        column = 1
        for j, feature in enumerate(self.features):
            cell = f"Score!{xl_rowcol_to_cell(row, j)}"
            for level in range(feature.width):
                origin, low, high = (_rule(line, column) for line in (ORIGIN, LOW, HIGH))
                if feature.levels is None:
                    value = f'IF(OR({cell}<{low},{cell}>{high}),"impossible",{cell}-{origin})'
                    value = f'IF(ISNUMBER({cell}),{value},"not a number")'
                else:
                    levels = partial(_rule, self.levels + j)
                    known = f"SUMPRODUCT(--EXACT({cell},{levels(1, max(len(feature.levels), 1))}))"
                    value = f"IF(EXACT({cell},{levels(level + 2)}),1,0)-{origin}"
                    value = f'IFERROR(IF({known}>0,{value},"not a known level"),"an error")'
                yield f'IF(ISBLANK({cell}),"blank",{value})'
                column += 1

    def _scores(self, row: int) -> Iterator[str]:
        cells, p, g = xl_range(row, 1, row, self.p), self.p, self.g
        formulas = []
        for k in range(g):
            line, constant = FUNCTIONS + k * self.stride, _rule(self.classes + 1, k + 1)
            if self.model.densities.normal.quadratic:
                whitened = f"MMULT({cells}-{_rule(line, 1, p)},{_rule(line + 1, 1, p, line + p)})"
                formulas.append(f"{constant}-SUMPRODUCT({whitened}^2)/2")
            else:
                formulas.append(f"{constant}+SUMPRODUCT({cells},{_rule(line, 1, p)})")
        # Some spreadsheets call an underflow an error.
        gaps = (f"{xl_rowcol_to_cell(row, 1 + p + k)}-MAX({self._part(row, 0)})" for k in range(g))
        formulas += [f"IF({gap}<-700,0,EXP({gap}))" for gap in gaps]
        if self.model.costs is not None:
            costs = (_rule(self.costs + k, 1, g) for k in range(g))
            formulas += [f"SUMPRODUCT({self._part(row, 1)},{line})" for line in costs]
        return (f'IF($A{row + 1}="ok",{formula},"")' for formula in formulas)

    def _results(self, row: int) -> list[str]:
        state, odds = f"Working!$A{row + 1}", f"Working!{self._part(row, 1)}"
        best, step = ("MAX", 0) if self.model.costs is None else ("MIN", 2)
        merits = f"Working!{self._part(row, step)}"
        results = [f"INDEX({_rule(self.classes, 1, self.g)},1,MATCH({best}({merits}),{merits},0))"]
        for k in range(self.g):
            results.append(f"Working!{xl_rowcol_to_cell(row, 1 + self.p + self.g + k)}/SUM({odds})")
        note = f'IF(OR({state}="",{state}="ok"),"","No class: "&{state})'
        return [*(f'IF({state}="ok",{result},"")' for result in results), note]
