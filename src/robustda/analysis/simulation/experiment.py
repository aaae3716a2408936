"""The paper's experiment: fit on part of each fresh data set, and count the hits on the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.analysis.simulation.scenarios import SCENARIOS, Draw, Scenario, as_scenario
from robustda.analysis.validation.folds import check_whole
from robustda.analysis.validation.rivals import Entrant, named, quietly
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.rows import ArrayRows
from robustda.errors import InputError, users_input
from robustda.methods import Method
from robustda.model.dataset import Dataset
from robustda.model.fit import fit
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.model.schema import Schema
from robustda.progress import track
from robustda.text.terminal import Printable, aligned, line_width, wrapped
from robustda.text.words import counted, figure

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("classical", "reweighted", "auto")
ORACLE = "oracle"
SWEEP = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45)


class Result(NamedTuple):
    """Means over the replications, each with its standard error."""

    hit_ratio: float
    standard_error: float
    separation: float
    separation_error: float


class Example(NamedTuple):
    """The first replication's data, and the rules fitted to its training rows."""

    values: Floats
    labels: Ints
    spoiled: Mask
    training: Mask
    models: dict[str, Model]


class Outcome(NamedTuple):
    scenario: Scenario
    results: dict[str, Result]
    failures: dict[str, str]
    example: Example


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Printable):
    """`outcomes` by scenario. If `swept`, each scenario comes at several shares of spoiled rows."""

    outcomes: dict[str, Outcome]
    methods: tuple[str, ...]
    replications: int
    seed: int
    swept: bool = False

    @property
    def omissions(self) -> list[str]:
        """A sentence for each method that could not be fitted."""
        pairs = self.outcomes.items()
        return [f"{m} failed in {s}. {why}" for s, o in pairs for m, why in o.failures.items()]

    def to_dict(self) -> dict[str, dict[str, dict[str, float]]]:
        """Results by scenario, then by method."""
        return {
            name: {
                method: result._asdict() | {"contamination": outcome.scenario.contamination}
                for method, result in outcome.results.items()
            }
            for name, outcome in self.outcomes.items()
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each scenario and method."""
        import pandas as pd

        rows = {(s, m): row for s, part in self.to_dict().items() for m, row in part.items()}
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["scenario", "method"])

    def _table(self, heading: str, field: int, digits: int) -> str:
        """A mean and its error by scenario and method, in as many panels as the width needs."""

        def cell(result: Result | None) -> str:
            return (
                f"{figure(result[field], digits)} ({figure(result[field + 1], 2)})"
                if result
                else "-"
            )

        columns = [["scenario", *self.outcomes]]
        panels, room = [columns], line_width() - 2 - max(map(len, columns[0]))
        left = room
        for method in self.methods:
            column = [method, *(cell(o.results.get(method)) for o in self.outcomes.values())]
            left -= (needed := 2 + max(map(len, column)))
            if left < 0 and len(panels[-1]) > 1:
                panels.append(columns[:1])
                left = room - needed
            panels[-1].append(column)
        return f"{heading}\n" + "\n\n".join(aligned(list(zip(*p, strict=True))) for p in panels)

    def _legend(self) -> str:
        scenarios = {o.scenario.name: o.scenario for o in self.outcomes.values()}
        designs = {scenario.design for scenario in scenarios.values()}
        rows = [["scenario", "true separation", "spoiled", "design" if len(designs) > 1 else ""]]
        for name, s in scenarios.items():
            spoiled = f"rows with {s.spoiling}" if self.swept else s.description
            rows.append([name, figure(s.separation, 2), spoiled, s.design if rows[0][3] else ""])
        design = f" of {designs.pop()}" if len(designs) == 1 else ""
        heading = f"{counted(self.replications, 'replication')}{design}, seed {self.seed}"
        return f"{heading}\n{aligned(rows, {0, 2, 3})}"

    def _papers(self) -> Iterable[str]:
        for outcome in self.outcomes.values():
            title, printed = outcome.scenario.paper or ("", {})
            rows = [
                [method, figure(printed[method]), figure(r.hit_ratio), figure(r.standard_error, 2)]
                for method, r in outcome.results.items()
                if method in printed
            ]
            if rows and not self.swept:
                table = aligned([["method", "paper", "here", "s.e."], *rows])
                yield f"The paper's {title}, matched by scenario {outcome.scenario.name}\n{table}"

    def __str__(self) -> str:
        papers = list(self._papers())
        notes = ["The oracle is the classical rule trained on the unspoiled rows."]
        if papers:
            notes.append(
                "The paper does not give its data: its tables are matched, not reproduced."
            )
        parts = (
            self._legend(),
            self._table("Hit ratio, % (standard error)", 0, 1),
            self._table("Separation of the fitted centres, as a Mahalanobis distance", 2, 2),
            *papers,
            "\n".join(map(wrapped, notes + self.omissions)),
        )
        return "\n\n".join(parts)


def simulate(
    scenarios: str | Scenario | Iterable[str | Scenario] | None = None,
    methods: str | Method | Iterable[Entrant] = METHODS,
    *,
    replications: int = 100,
    seed: int = 0,
    sweep: bool | Sequence[float] = False,
) -> Simulation:
    """Run the paper's experiment.

    Parameters
    ----------
    scenarios
        Names or `Scenario` objects. The default is all the named ones, or "unit-error" in a sweep.
    methods
        Names, such as "mcd" or "mcd-quadratic", or method objects. All see the same data.
    sweep
        Shares of spoiled rows at which to run each scenario, or True for 0 to 45%. The results
        trace each method's breakdown curve.

    Examples
    --------
    >>> found = simulate("unit-error", replications=20).outcomes["unit-error"].results
    >>> found["classical"].hit_ratio < 65 < 95 < found["reweighted"].hit_ratio
    True
    """
    check_whole("replications", replications, 1)
    check_whole("seed", seed, 0)
    with users_input("sweep must be True, False or a list of shares: "):
        shares = sorted(
            map(float, np.ravel(SWEEP if sweep is True else () if sweep is False else sweep))
        )
    if scenarios is None:
        scenarios = ["unit-error"] if shares else SCENARIOS
    cases: dict[str, Scenario] = {}
    for scenario in map(
        as_scenario, [scenarios] if isinstance(scenarios, str | Scenario) else scenarios
    ):
        swept = {
            f"{scenario.name} {100 * s:g}%": replace(scenario, contamination=s) for s in shares
        }
        for name, case in (swept or {scenario.name: scenario}).items():
            if cases.setdefault(name, case) != case:
                raise InputError(f"Two scenarios are named {name!r}. Give each its own name.")
    recipes = named([methods] if isinstance(methods, str | Method) else methods, Recipe())
    recipes[ORACLE] = Recipe("classical")
    runs = {name: _Run(case, recipes) for name, case in cases.items()}
    for replication in track(range(replications), "Simulating"):
        with quietly():
            for run in runs.values():
                # One stream for each replication, so that no scenario depends on which others run.
                run.add(run.scenario.draw(np.random.default_rng([seed, replication])))
    outcomes = {name: run.outcome() for name, run in runs.items()}
    return Simulation(outcomes, tuple(recipes), replications, seed, bool(shares))


class _Run:
    """One scenario's replications so far."""

    def __init__(self, scenario: Scenario, recipes: dict[str, Recipe]) -> None:
        self.scenario, self.recipes = scenario, dict(recipes)
        self.measured: dict[str, list[tuple[float, float]]] = {name: [] for name in recipes}
        self.failures: dict[str, str] = {}
        self.example: Example | None = None

    def add(self, draw: Draw) -> None:
        schema, rows = (
            Schema.unnamed(self.scenario.dimension),
            ArrayRows(draw.values, draw.labels, 2),
        )
        data, models = Dataset(schema, np.array([1, 2]), rows), {}
        training, test = data.take(draw.training), rows.block.take(~draw.training)
        for name, recipe in list(self.recipes.items()):
            try:
                known = data.take(draw.training & ~draw.spoiled) if name == ORACLE else training
                model = models[name] = fit(known, recipe)
            except InputError as error:
                self.failures[name] = str(error)
                del self.recipes[name]
                continue
            hits = np.count_nonzero(model.predict(test.values) == test.labels)
            self.measured[name].append((100 * hits / len(test), model.separations[0, 1]))
        self.example = self.example or Example(*draw, models)

    def outcome(self) -> Outcome:
        assert self.example is not None
        results = {name: _result(np.array(self.measured[name])) for name in self.recipes}
        return Outcome(self.scenario, results, self.failures, self.example)


def _result(measured: Floats) -> Result:
    n, means = len(measured), measured.mean(axis=0).tolist()
    errors = (measured.std(axis=0, ddof=1) / n**0.5).tolist() if n > 1 else [np.nan, np.nan]
    return Result(means[0], errors[0], means[1], errors[1])
