"""Three sheets that apply a model to typed rows, with nothing but formulas."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from robustda.core.expression import Inexpressible
from robustda.data.schema import Feature
from robustda.export.formulas import ROW, Formulas, cell
from robustda.export.levels import spellings
from robustda.export.program import BLANK, GIVEN, HUGE, UNREADABLE, Program, printed
from robustda.model.model import Model
from robustda.text.sheets import Book, Sheet, Tab
from robustda.text.spreadsheet import MOST_COLUMNS, new_workbook

# Rows that are ready for typing: fewer for a large model, so that the file opens quickly.
READY_ROWS, LEAST_READY_ROWS, FORMULAS = 200, 5, 40_000
# A rule of more working columns than this is not written twice over, for a cell just out of range.
MOST_DOUBLED = 5000
GUIDE = (
    "Type or paste new rows into the shaded cells, and formulas give each its class and "
    "probabilities, or else a note. For more rows, fill the last one down on both Score and "
    "Working."
)


def scoring_tabs(model: Model) -> tuple[list[Tab], list[str]]:
    """Score, Rule and Working, and a notice if there are rows that they do not score."""
    sheets, reach = printed(model, _Sheets)
    tabs = [
        Tab("Score", " ".join([GUIDE, *reach.notices]), sheets.write_score),
        Tab("Rule", "The numbers behind Score.", sheets.write_rule, last=True),
        Tab("Working", "The steps behind Score.", sheets.write_working, last=True),
    ]
    return tabs, reach.notices


def write_book(model: Model, path: Path) -> list[str]:
    tabs, notices = scoring_tabs(model)
    with new_workbook(path) as native:
        book = Book(native)
        for tab in tabs:
            tab.write(book.sheet(tab.name))
    return notices


class _Sheets:
    def __init__(self, program: Program) -> None:
        model = program.model
        self.features, self.labels = model.schema.needed.features, model.classes.tolist()
        if 2 * len(self.features) + len(self.labels) > MOST_COLUMNS:
            raise Inexpressible(f"it needs over {MOST_COLUMNS:,} columns")
        self.dates, self.menus = model.source.get("dates", ()), dict[int, str]()
        self.formulas = own = Formulas(f"COUNTA(Score!{cell(0)}:{cell(len(self.features) - 1)})")
        read = own.work(
            "typed", [self._reading(j, feature) for j, feature in enumerate(self.features)]
        )
        own.of[program.numbers] = [f"N({x})" for x in read]
        own.of[program.states] = [
            f'IF(ISNUMBER({x}),{GIVEN},IF({x}="",{BLANK},{UNREADABLE}))' for x in read
        ]
        own.add([program.chances, program.predicted, program.refusal])
        if program.reach.doubted and len(own.columns) > MOST_DOUBLED:
            raise Inexpressible("it would be slow to open")
        (predicted,), (refusal,) = (
            [f"Working!{x}" for x in own.of[root]] for root in (program.predicted, program.refusal)
        )
        results = [f"INDEX({own.keep('class', [self.labels])},1,{predicted}+1)"]
        results += [f"Working!{x}" for x in own.of[program.chances]]
        reason = f"INDEX({own.keep('reason for no class', [program.reasons[:-1]])},1,{refusal}+1)"
        used, scored = f"Working!{cell(0)}", f"{refusal}={len(program.reasons) - 1}"
        self.results = [f'IF(AND({used}>0,{scored}),{result},"")' for result in results]
        self.results.append(f'IF(OR({used}=0,{scored}),"","No class: "&{reason})')
        self.ready = int(np.clip(FORMULAS // len(own.columns), LEAST_READY_ROWS, READY_ROWS))

    def _reading(self, j: int, feature: Feature) -> str:
        """A cell as a number or a level's number, as "" if it is blank, and else as "?"."""
        typed, keep = f"Score!{cell(j)}", self.formulas.keep
        if feature.levels is None:
            number = (
                f"{typed}-DATE(1970,1,1)"
                if feature.name in self.dates
                else f"MAX(MIN({typed}*1,{HUGE}),-{HUGE})"
            )
            found = (
                f'IF(OR(ISNUMBER({typed}),ISLOGICAL({typed})),{number},IF(TRIM({typed})="","","?"))'
            )
            return f'IFERROR(IF(ISBLANK({typed}),"",{found}),"?")'
        if not feature.levels:
            return '""'
        self.menus[j] = keep(f"levels of {feature.name}", [map(str, feature.levels)])
        (exact, lower), found = spellings(feature.levels), '""'
        # A spreadsheet turns a true that is pasted into a value of its own.
        text = f'IF(ISLOGICAL({typed}),IF({typed},"true","false"),{typed}&"")'
        for subject, known in (
            (f"LOWER(TRIM({text}))", lower),
            (f"TRIM({text})", exact),
            (text, exact),
        ):
            if known:
                texts, places = (
                    keep("spellings", [known]),
                    keep("their levels", [[k + 1 for k in known.values()]]),
                )
                place = f"SUMPRODUCT(EXACT({subject},{texts})*{places})"
                found = f"IF({place}>0,{place}-1,{found})"
        return f'IFERROR({found},"?")'

    def write_score(self, sheet: Sheet) -> None:
        names, width = [feature.name for feature in self.features], len(self.features)
        titles = [*names, "predicted", *(f"p_{label}" for label in self.labels), "note"]
        sheet.widths([max(len(title) + 3, 12) for title in titles[:-1]] + [50])
        sheet.write(0, 0, titles, "heading")
        sheet.native.freeze_panes(1, 0)
        for j, levels in self.menus.items():
            menu = {"validate": "list", "source": f"={levels}", "show_error": False}
            sheet.native.data_validation(1, j, self.ready, j, menu)
        for row in range(1, self.ready + 1):
            for j, name in enumerate(names):
                # In a cell that is not text, Excel would make a date of 3-5, and 1 of 01.
                sheet.write(
                    row,
                    j,
                    [None],
                    "text input"
                    if j in self.menus
                    else "date input"
                    if name in self.dates
                    else "input",
                )
            predicted, *probabilities, note = (f.replace(ROW, str(row + 1)) for f in self.results)
            sheet.formulas(row, width, [predicted], "predicted")
            sheet.formulas(row, width + 1, probabilities, "probability")
            sheet.formulas(row, len(titles) - 1, [note], "text")

    def write_rule(self, sheet: Sheet) -> None:
        lines = self.formulas.lines
        sheet.widths([44] + [20] * max(len(values) for _, values in lines))
        for row, (label, values) in enumerate(lines):
            sheet.write(row, 0, [label, *values])

    def write_working(self, sheet: Sheet) -> None:
        columns = self.formulas.columns
        sheet.widths([18] * len(columns))
        sheet.write(0, 0, [title for title, _ in columns], "heading")
        sheet.native.freeze_panes(1, 0)
        for row in range(1, self.ready + 1):
            sheet.formulas(row, 0, (formula.replace(ROW, str(row + 1)) for _, formula in columns))
