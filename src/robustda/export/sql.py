"""A model as one query that SQLite, DuckDB and PostgreSQL all run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from robustda.core.expression import Inexpressible
from robustda.data.schema import Feature
from robustda.data.table import Label
from robustda.errors import InputError
from robustda.export.levels import spellings
from robustda.export.program import BLANK, GIVEN, HUGE, UNREADABLE, Program, printed
from robustda.export.scalars import TRUTHS, Scalar, Scalars, Value
from robustda.model.model import Model
from robustda.text.words import quoted
from robustda.version import __version__

# PostgreSQL selects at most 1,664 columns, and the table may have others than the rule's.
MOST_COLUMNS = 1580
# A value that is used twice gets a column, unless it has at most this many operations and few uses.
# So does one that lies this deep, since SQLite's parser has a short stack.
SMALL, DEEP = 2, 10
# Without a window function or a limit, SQLite and PostgreSQL would put each step's formulas into
# the next step's. A window that nothing reads costs DuckDB nothing, but SQLite takes only so many.
WINDOW, MOST_WINDOWS, LIMIT = "ROW_NUMBER() OVER ()", 30, " LIMIT 1000000000000000 OFFSET 0"
HEADING = f"""\
-- A discriminant rule, written by robustda {__version__}. It reads a table or view named data.
-- NULL is a blank, and a date is its number of days since 1 January 1970.
-- A row that cannot be scored gets NULL, and a note that says why.
-- To keep a column such as an identifier, add it to the last SELECT.
"""
FORMS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} * 1e0 / {1})",
    "min": "CASE WHEN {0} < {1} THEN {0} ELSE {1} END",
    "max": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
    "less": "({0} < {1})",
    "equal": "({0} = {1})",
    "and": "({0} AND {1})",
    "or": "({0} OR {1})",
    "not": "(NOT {0})",
    "abs": "ABS({0})",
    "log": "LN({0})",
    # PostgreSQL calls an underflow an error.
    "exp": "CASE WHEN {0} < -600 THEN 0 ELSE EXP({0}) END",
    "sqrt": "SQRT({0})",
    "where": "CASE WHEN {0} THEN {1} ELSE {2} END",
}
# These write a part more than once.
REPEATING = ("min", "max", "exp", "lines")


def query(model: Model) -> tuple[str, list[str]]:
    """The text, and a notice if there are rows that it does not score."""
    names = Counter(name.lower() for name in model.schema.needed.names)
    if twins := [name for name in model.schema.needed.names if names[name.lower()] > 1]:
        raise InputError(
            f"SQL cannot tell the columns {quoted(twins)} apart, since they differ only in letter "
            "case. Rename one, and fit again."
        )
    text, reach = printed(model, lambda program: _Printer(program).text())
    return text, reach.notices


def _name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _literal(label: Label) -> str:
    if isinstance(label, str):
        return "'" + label.replace("'", "''") + "'"
    return str(label).upper() if isinstance(label, bool) else repr(label)


def _number(value: float) -> str:
    """With an exponent, without which DuckDB would take it for a decimal of limited digits."""
    text = repr(value)
    text = (
        str(int(value))
        if value.is_integer() and abs(value) < 1000
        else text
        if "e" in text
        else f"{text}e0"
    )
    return f"({text})" if value < 0 else text


def _case(pairs: Iterable[tuple[str, object]], otherwise: object = None, subject: str = "") -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in pairs)
    rest = "" if otherwise is None else f" ELSE {otherwise}"
    return f"CASE {subject}{' ' * bool(subject)}{whens}{rest} END" if whens else str(otherwise)


class _Printer:
    """Values that get a column are dealt into steps, each of which adds to the one before."""

    def __init__(self, program: Program) -> None:
        self.program, self.features = program, program.model.schema.needed.features
        roots = program.chances, program.predicted, program.refusal
        scalars = Scalars(roots)
        self.chances, (self.predicted,), (self.refusal,) = (scalars.of[root] for root in roots)
        self.prefix = "_r"
        while any(feature.name.lower().startswith(self.prefix) for feature in self.features):
            self.prefix += "r"
        self.steps: dict[int, list[str]] = defaultdict(list)
        self.count = 0
        self._read = [self._reading(feature) for feature in self.features]
        # For each value: its text, the step after which that can be worked out, its size and depth.
        self._written: dict[Value, tuple[str, int, int, int]] = {}
        uses = self._uses(scalars.values)
        for value in scalars.values:
            if uses[value]:
                self._write(value, uses[value])

    def _uses(self, values: list[Value]) -> Counter[Scalar]:
        uses = Counter([*self.chances, self.predicted, self.refusal, self.refusal])
        for value in reversed(values):
            if uses[value]:
                uses.update(value.parts * (1 + (value.operation in REPEATING)))
                uses.update([] if value.guard is None else [value.guard] * 2)
        return uses

    def _column(self, text: str, step: int) -> str:
        self.count += 1
        if self.count + len(self.features) > MOST_COLUMNS:
            raise Inexpressible(f"it needs over {MOST_COLUMNS:,} columns")
        self.steps[step].append(f"{text} AS {self.prefix}{self.count}")
        return f"{self.prefix}{self.count}"

    def _reading(self, feature: Feature) -> tuple[str, str]:
        """A cell's number or its level's, and its state."""
        # SQLite would take a name that is no column for text, unless its table's name comes first.
        cell = f"data.{_name(feature.name)}"
        text, number = f"CAST({cell} AS TEXT)", f"CAST({cell} AS DOUBLE PRECISION)"
        if feature.levels is not None:
            found, (exact, lower) = "-1", spellings(feature.levels)
            for subject, known in (
                (f"LOWER(TRIM({text}))", lower),
                (f"TRIM({text})", exact),
                (text, exact),
            ):
                found = _case(((_literal(own), k) for own, k in known.items()), found, subject)
            level = self._column(found, 0)
            return level, _case([(f"{level} < 0", BLANK)], GIVEN)
        # A NaN is over every number, and so is its negative. In SQLite, text is unequal to its
        # cast.
        sizes = [
            (f"ABS({number}) <= {HUGE}", number),
            (f"{number} < 0", -HUGE),
            (f"-{number} < 0", HUGE),
        ]
        words = _case([(f"TRIM({text}) = ''", BLANK)], UNREADABLE)
        states = [
            (f"{cell} <> {number}", words),
            (f"-{number} < {2 * HUGE} OR {number} < 0", GIVEN),
        ]
        return self._column(_case(sizes, 0), 0), self._column(_case(states, BLANK), 0)

    def _write(self, value: Value, uses: int) -> None:
        parts = [self._written[part] for part in value.parts if isinstance(part, Value)]
        text, step = self._formula(value), max((part[1] for part in parts), default=1)
        size = sum(part[2] for part in parts) + (
            SMALL + 1 if value.operation in REPEATING else bool(parts)
        )
        depth = max((part[3] for part in parts), default=0) + 1
        if (uses > 1 and (size > SMALL or size * uses > 4 * SMALL)) or depth >= DEEP:
            if isinstance(value.guard, Value):
                text = _case([(self.truth(value.guard), text)])
                step = max(step, self._written[value.guard][1])
            text, step, size, depth = self._column(text, step), step + 1, 0, 0
        self._written[value] = text, step, size, depth

    def number(self, value: Scalar) -> str:
        if not isinstance(value, Value):
            return _number(value)
        text = self._written[value][0]
        return f"CAST({text} AS INTEGER)" if value.operation in TRUTHS else text

    def truth(self, value: Scalar) -> str:
        if not isinstance(value, Value):
            return "(1 = 1)" if value else "(1 = 0)"
        text = self._written[value][0]
        return text if value.operation in TRUTHS else f"({text} <> 0)"

    def _formula(self, value: Value) -> str:
        operation, parts = value.operation, value.parts
        match operation:
            case "numbers" | "states":
                return self._read[value.data][operation == "states"]
            case "sum":
                return f"({' + '.join(map(self.number, parts))})"
            case "first":
                return _case((self.truth(part), i) for i, part in enumerate(parts) if part != 0)
            case "median":
                pairs = zip(parts[: len(parts) // 2], parts[len(parts) // 2 :], strict=True)
                return _median(
                    _case([(self.truth(among), self.number(own))]) for own, among in pairs
                )
            case "lines":
                return _line(self.number(parts[0]), *value.data.tolist())
        tests = {"and": 2, "or": 2, "not": 1, "where": 1}.get(operation, 0)
        texts = [*map(self.truth, parts[:tests]), *map(self.number, parts[tests:])]
        if operation == "where" and texts[2].startswith("CASE WHEN "):
            return f"CASE WHEN {texts[0]} THEN {texts[1]} {texts[2].removeprefix('CASE ')}"
        return FORMS[operation].format(*texts)

    def text(self) -> str:
        labels, reasons = self.program.model.classes.tolist(), self.program.reasons
        refusal = self.number(self.refusal)
        predicted = _case(
            ((str(k), _literal(c)) for k, c in enumerate(labels)), None, self.number(self.predicted)
        )
        names = ["predicted", *(_name(f"p_{label}") for label in labels)]
        results = [
            f"{_case([(f'{refusal} = {len(reasons) - 1}', result)])} AS {name}"
            for result, name in zip(
                [predicted, *map(self.number, self.chances)], names, strict=True
            )
        ]
        note = _case(
            ((str(i), _literal(reason)) for i, reason in enumerate(reasons[:-1])), None, refusal
        )
        table, steps = "data", []
        for step in sorted(self.steps):
            window = (
                [f"{WINDOW} AS {self.prefix}ow{step}"] if len(self.steps) <= MOST_WINDOWS else []
            )
            columns = ",\n  ".join(self.steps[step] + window)
            steps.append(
                f"step{step} AS (SELECT *,\n  {columns}\nFROM {table}{LIMIT * (not window)})"
            )
            table = f"step{step}"
        selected, steps_text = ",\n  ".join([*results, f"{note} AS note"]), ",\n".join(steps)
        return f"{HEADING}WITH {steps_text}\nSELECT\n  {selected}\nFROM {table}\n"


def _line(x: str, knots: list[float], heights: list[float], slopes: list[float]) -> str:
    stretches = [(f"{x} < {_number(knots[0])}", _number(heights[0]))]
    for start, end, height, slope in zip(knots, knots[1:], heights, slopes, strict=False):
        # The stretch's own start is taken off only where that saves digits.
        along, at_zero = f"({x} - {_number(start)})", height
        if abs(slope * start) < 100:
            along, at_zero = x, height - slope * start
        stretches.append(
            (f"{x} < {_number(end)}", f"{_number(at_zero)} + {_number(slope)} * {along}")
        )
    return _case(stretches, _number(heights[-1]))


def _median(values: Iterable[str]) -> str:
    """Of those that are not NULL."""
    rows = ", ".join(f"({value})" for value in values)
    ranked = (
        "SELECT v, ROW_NUMBER() OVER (ORDER BY v) AS i, COUNT(*) OVER () AS n FROM cells WHERE v "
        "IS NOT NULL"
    )
    return (
        f"(WITH cells(v) AS (VALUES {rows}) SELECT AVG(v) FROM ({ranked}) AS ranked WHERE 2 * i "
        "BETWEEN n AND n + 2)"
    )
