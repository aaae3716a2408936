"""A linear rule written out, with as many digits as give the model's own answers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from robustda.analysis.explanation.reasons import used_cells
from robustda.core.arrays import Floats, Ints
from robustda.data.transforms.scales import ColumnScales
from robustda.model.model import Model
from robustda.text.digits import ALL_DIGITS, enough_digits, rounded, significant
from robustda.text.terminal import harmless, width
from robustda.text.words import joined

# The rows on which the rounded rule is tried, at most.
TRIED_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Equation:
    """`numbers` has a row for each function: its coefficients, then its constant, as printed.

    Two classes have one function, the log odds, which `cutoff` divides. `bends` names the floors
    under which some rows lie.
    """

    model: Model
    numbers: Floats
    digits: int
    cutoff: float | None
    bends: tuple[str, ...] = ()

    def lines(self) -> list[list[str]]:
        """Each function as its terms."""
        classes = self.model.classes.tolist()
        titles = ["log odds"] if len(classes) == 2 else [f"score({label})" for label in classes]
        names, lines = [_bracketed(name) for name in self.model.column_names], []
        for title, (*slopes, constant) in zip(titles, self.numbers.tolist(), strict=True):
            terms = [
                f"{'-' if slope < 0 else '+'} {significant(abs(slope), self.digits)} * {name}"
                for slope, name in zip(slopes, names, strict=True)
                if slope
            ]
            lines.append([harmless(f"{title} = {significant(constant, self.digits)}"), *terms])
        return lines

    def text(self, characters: int) -> str:
        """The functions, wrapped between their terms."""
        lines = []
        for start, *terms in self.lines():
            lines.append(start)
            for term in terms:
                if width(lines[-1]) + width(term) >= characters:
                    lines.append("   ")
                lines[-1] += f" {term}"
        return "\n".join(lines)

    def reading(self) -> str:
        """How to use it."""
        model = self.model
        sentences = [how_to_choose(model, self.cutoff, self.digits)]
        if not model.schema.numeric:
            sentences.append("A term with [column=level] is 1 for that level, and else 0.")
        if any("log(" in formula for formula in model.formulas.values()):
            sentences.append("Logs are natural.")
        if self.bends:
            sentences.append(
                "A log or root goes on along a straight line where its argument is under a floor: "
                f"{joined(self.bends)}."
            )
        sentences += fine_print(model)
        sentences.append("A row with a blank or impossible cell needs the whole model.")
        return " ".join(sentences)


def how_to_choose(model: Model, cutoff: float | None, digits: int) -> str:
    """From a sum for each class or, for two classes, the log odds."""
    classes = model.classes.tolist()
    if len(classes) > 2:
        best = "with the largest score" if model.costs is None else "of least expected cost"
        choice = f"The class {best} is chosen."
        if model.threshold is not None:
            event = classes[model.event or 0]
            choice = (
                f"Choose {event} if its probability is {model.threshold:.3g} or more, and else the "
                f"other class {best}."
            )
        return f"{choice} Each probability is proportional to exp(score)."
    odds = f"The sum is the log odds of {classes[1]} against {classes[0]}."
    if cutoff is None:
        return odds
    least = significant(cutoff, digits)
    return f"{odds} Choose {classes[1]} if it is above {least}, and else {classes[0]}."


def fine_print(model: Model) -> list[str]:
    """What holds for any rule that is written out: its cap, and how it counts dates."""
    sentences = []
    if (cap := model.posteriors.cap) is not None and model.posteriors.caps:
        priors = ", before your priors" if model.posteriors.tilts.any() else ""
        sentences.append(
            f"In the probabilities, a class leads the next by at most {cap.log_odds:.2f} in log "
            f"odds{priors}, since the held-out rows do not bear out more."
        )
    if dates := [name for name in model.source.get("dates", ()) if name in model.schema.names]:
        sentences.append(f"Dates ({joined(dates)}) count days since 1 January 1970.")
    return sentences


def _bracketed(name: str) -> str:
    """So that a name such as a-b is not read as arithmetic."""
    plain = re.fullmatch(r"[^\W\d][\w.]*(\(.*\))?", name) and "=" not in name
    return harmless(name if plain else f"[{name}]")


def _bends(model: Model, cells: Floats) -> Iterator[str]:
    for step in model.transforms.steps:
        if isinstance(step, ColumnScales):
            for j, scale in step.scales.items():
                floor = 0.0 if scale.root else scale.floor
                bend = 0.0 if scale.root else math.log(floor)
                if "clr(" not in model.column_names[j] and (scale.sign * cells[:, j] < bend).any():
                    yield f"{floor:.7g} in {model.column_names[j]}"


def reach(model: Model) -> Floats:
    """How large each transformed column's cells get."""
    return np.abs(model.moments.centres).max(axis=0) + 5 * model.scorer.deviations


def cutoff_between(model: Model, first: int, second: int) -> float | None:
    """The log odds of the second class above which it is the cheaper call, if there are any."""
    if model.threshold is not None and model.event in (first, second):
        log_odds = math.log(model.threshold / (1 - model.threshold))
        return None if len(model.classes) > 2 else log_odds if model.event == second else -log_odds
    costs = 1 - np.eye(len(model.classes)) if model.costs is None else model.costs
    stakes = (
        costs[first, second] - costs[first, first],
        costs[second, first] - costs[second, second],
    )
    return math.log(stakes[0] / stakes[1]) if min(stakes) > 0 else None


def equation(model: Model, values: Floats | None = None) -> Equation | None:
    """None if the rule is not linear. The rounded rule classes these rows as the model does."""
    if model.functions is None:
        return None
    exact = np.column_stack(model.functions)
    two = len(exact) == 2
    numbers, cutoff = (
        (np.diff(exact, axis=0), cutoff_between(model, 0, 1)) if two else (exact, None)
    )
    rows: Floats = np.zeros((0, model.n_columns))
    if values is not None:
        rows = used_cells(model, values[: TRIED_CELLS // max(exact.shape) + 1])
    bends = tuple(_bends(model, rows))
    rows = rows[np.isfinite(rows).all(axis=1)]

    def classes(found: Equation) -> Ints:
        scores = found.numbers[:, :-1] @ rows.T + found.numbers[:, -1:]
        if found.cutoff is not None:
            return scores[0] > rounded(np.array([found.cutoff]), found.digits)
        return model.decide(np.vstack([0 * scores, scores]) if two else scores)

    whole = Equation(model, numbers, ALL_DIGITS, cutoff, bends)
    with np.errstate(all="ignore"):
        wanted = classes(whole)
        for digits in range(enough_digits(numbers, reach(model)), ALL_DIGITS):
            found = replace(whole, numbers=rounded(numbers, digits), digits=digits)
            if np.array_equal(classes(found), wanted):
                return found
    return whole
