"""Three sheets that apply a model to typed rows, with nothing but formulas.

Score takes the rows and shows the results. Rule holds the numbers. Row r of Working takes row r
of Score through the model, from left to right. Users' names and levels stand in cells, never
inside a formula.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from robustda.heldout.posteriors import RISE
from robustda.model.model import Model
from robustda.report.contents import Contents
from robustda.report.material import Typed
from robustda.report.parts import Tab
from robustda.report.sheets.cells import Sheet
from robustda.report.sheets.scoring.forms import class_scores, odds_of
from robustda.report.sheets.scoring.grid import ROW, Grid, Line, NoRoom, at, span
from robustda.report.sheets.scoring.typed_cells import encoded, menus

# Rows that are ready for typing: fewer for a large model, so that the file opens quickly.
READY_ROWS, LEAST_READY_ROWS, FORMULAS = 200, 5, 40_000
GUIDE = (
    "Type or paste new rows into the shaded cells, and formulas give each its class and "
    "probabilities. A row with a blank or impossible cell gets a note and no class. For more "
    "rows, fill the last one down on both Score and Working."
)
REMEDY = (
    "robustda predict applies it as it is. For a rule that fits a sheet, fit again with "
    "--form linear --transform none, and with --max-columns if the table is very wide. In "
    'Python, these are form="linear", transforms=None and max_columns.'
)


def tabs(contents: Contents, typed: Typed) -> list[Tab]:
    return model_tabs(contents.study.model)


def model_tabs(model: Model) -> list[Tab]:
    grid = Grid()
    try:
        levels = menus(grid, model)
        results = _results(grid, model, encoded(grid, model, levels))
    except NoRoom as error:
        why = f"This rule does not fit a spreadsheet: {error}. {REMEDY}"
        return [Tab("Score", why, partial(_refusal, why=why))]
    ready = int(np.clip(FORMULAS // len(grid.columns), LEAST_READY_ROWS, READY_ROWS))
    score = partial(_score, model=model, levels=levels, results=results, ready=ready)
    return [
        Tab("Score", GUIDE, score),
        Tab("Rule", "The numbers behind Score.", grid.write_rule, last=True),
        Tab("Working", "The steps behind Score.", partial(grid.write_working, rows=ready), True),
    ]


def _refusal(sheet: Sheet, why: str) -> None:
    sheet.widths([100])
    sheet.native.set_row(0, 120)
    sheet.write(0, 0, [why], "paragraph")


def _results(grid: Grid, model: Model, cells: list[int]) -> list[str]:
    """The formulas of Score: the class, each probability, and the note."""
    labels, scores = model.classes.tolist(), _capped(grid, model, class_scores(grid, model, cells))
    odds = odds_of(grid, scores, labels)
    best, merits = "MAX", scores
    if model.costs is not None:
        lines = [
            grid.keep(f"costs of predicting {k}", c)
            for k, c in zip(labels, model.costs.T, strict=True)
        ]
        costs = (f"SUMPRODUCT({span(odds)},{line.whole})" for line in lines)
        best, merits = "MIN", grid.work("cost of", labels, costs)
    if model.threshold is not None:
        event, sign = model.event or 0, "-" if best == "MAX" else ""
        cut = grid.keep("threshold", [model.threshold]).at(0)
        called = f"IF({at(odds[event])}/SUM({span(odds)})>={cut},-1E+300,1E+300)"
        risks = (called if k == event else f"{sign}{at(own)}" for k, own in enumerate(merits))
        best, merits = "MIN", grid.work("risk of", labels, risks)
    state, among = f"Working!{grid.state}", f"Working!{span(merits)}"
    results = [f"INDEX({grid.keep('class', labels).whole},1,MATCH({best}({among}),{among},0))"]
    results += [f"Working!{at(own)}/SUM(Working!{span(odds)})" for own in odds]
    note = f'IF(OR({state}="",{state}="ok"),"","No class: "&{state})'
    return [*(f'IF({state}="ok",{result},"")' for result in results), note]


def _capped(grid: Grid, model: Model, scores: list[int]) -> list[int]:
    posteriors, labels = model.posteriors, model.classes.tolist()
    if posteriors.cap is None or not posteriors.caps:
        return scores
    cap = grid.keep("cap on the log odds", [posteriors.cap.log_odds]).at(0)
    tilts = grid.keep("what the priors add", posteriors.tilts[:, 0])
    even = grid.work("untilted", labels, (f"{at(x)}-{tilts.at(k)}" for k, x in enumerate(scores)))
    most = grid.one("highest score allowed", f"LARGE({span(even)},2)+{cap}")
    formulas = (
        f"MIN({at(x)},{most}+{RISE}*LN(1+MAX({at(x)}-{most},0)))+{tilts.at(k)}"
        for k, x in enumerate(even)
    )
    return grid.work("capped score of", labels, formulas)


def _score(
    sheet: Sheet, model: Model, levels: dict[int, Line], results: list[str], ready: int
) -> None:
    names, dates = model.schema.names, model.source.get("dates", ())
    titles = [*names, "predicted", *(f"p_{k}" for k in model.classes.tolist()), "note"]
    sheet.widths([max(len(title) + 3, 12) for title in titles[:-1]] + [50])
    sheet.write(0, 0, titles, "heading")
    sheet.native.freeze_panes(1, 0)
    for j, line in levels.items():
        menu = {"validate": "list", "source": f"={line.whole}", "show_error": False}
        sheet.native.data_validation(1, j, ready, j, menu)
    for row in range(1, ready + 1):
        for j, name in enumerate(names):
            sheet.write(row, j, [None], "date input" if name in dates else "input")
        predicted, *probabilities, note = (f.replace(ROW, str(row + 1)) for f in results)
        sheet.formulas(row, len(names), [predicted], "predicted")
        sheet.formulas(row, len(names) + 1, probabilities, "probability")
        sheet.formulas(row, len(titles) - 1, [note], "text")
