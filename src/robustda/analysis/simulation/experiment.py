"""The paper's experiment: fit on part of each fresh data set, and count the hits on the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robustda.analysis.simulation.scenarios import SCENARIOS, Draw, Scenario, as_scenario
from robustda.analysis.validation.rivals import Entrant, named, quietly
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.rows import ArrayRows
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema
from robustda.errors import InputError, users_input
from robustda.heldout.splits import check_whole
from robustda.methods import Method
from robustda.model.fit import fit
from robustda.model.model import Model
from robustda.model.recipe import Recipe
from robustda.progress import track
from robustda.text.tables import Column, ResultTable, names
from robustda.text.terminal import Printable, wrapped
from robustda.text.words import counted, figure

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("classical", "reweighted", "auto")
ORACLE = "oracle"
SWEEP = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45)


class MethodResult(NamedTuple):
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
    results: dict[str, MethodResult]
    failures: dict[str, str]
    example: Example


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Printable):
    """What `simulate` gives. Print it for its tables.

    Attributes
    ----------
    outcomes : dict of str to Outcome
        By scenario. Each has `results` by method, with `hit_ratio` and `separation`.
    methods : tuple of str
    replications, seed : int
    swept : bool
        Whether each scenario comes at several shares of spoiled rows.

    Examples
    --------
    >>> simulate("clean", "classical", replications=2).to_frame().index.tolist()
    [('clean', 'classical'), ('clean', 'oracle')]
    """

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

    @property
    def papers(self) -> list[ResultTable]:
        """The paper's tables, beside the results of the scenarios that match them."""
        matched = (o for o in self.outcomes.values() if o.scenario.paper and o.results)
        return [] if self.swept else list(map(_papers_table, matched))

    def tables(self) -> list[ResultTable]:
        """The tables that are printed, and that the page shows."""
        scenarios = [outcome.scenario for outcome in self.outcomes.values()]
        legend = [
            Column("true separation", np.array([s.separation for s in scenarios]), "error"),
            Column("spoiled, %", np.array([100 * s.contamination for s in scenarios]), "percent"),
            names("with", (s.spoiling if s.contamination else "" for s in scenarios)),
        ]
        designs = [scenario.design for scenario in scenarios]
        note = f"Each has {designs[0]}."
        if len(set(designs)) > 1:
            note = " ".join(f"{n} has {d}." for n, d in zip(self.outcomes, designs, strict=True))
        return [
            *self.papers,
            self._by_scenario("Mean hit ratio, %", 0, 1),
            self._by_scenario("Separation of the fitted centres, as a Mahalanobis distance", 2, 2),
            ResultTable("Scenarios", (names("scenario", self.outcomes),), tuple(legend), note),
        ]

    def _by_scenario(self, title: str, field: int, digits: int) -> ResultTable:
        def cell(outcome: Outcome, method: str) -> str:
            if (found := outcome.results.get(method)) is None:
                return "failed"
            return f"{figure(found[field], digits)} ({figure(found[field + 1], 2)})"

        outcomes = self.outcomes.values()
        columns = tuple(names(m, (cell(o, m) for o in outcomes)) for m in self.methods)
        return ResultTable(
            title, (names("scenario", self.outcomes),), columns, "With standard errors."
        )

    @property
    def opening(self) -> str:
        return f"{counted(self.replications, 'replication')}, seed {self.seed}."

    def __str__(self) -> str:
        notes = [f"{self.opening} The oracle is the classical rule trained on the unspoiled rows."]
        if self.papers:
            notes.append(
                "The paper does not give its data: its tables are matched, not reproduced."
            )
        return "\n\n".join(
            [*map(str, self.tables()), "\n".join(map(wrapped, notes + self.omissions))]
        )


def _papers_table(outcome: Outcome) -> ResultTable:
    title, printed = outcome.scenario.paper or ("", {})
    found = np.array(list(outcome.results.values()))
    columns = (
        Column(
            "in the paper", np.array([printed.get(m, np.nan) for m in outcome.results]), "percent"
        ),
        Column("hit ratio, %", found[:, 0], "percent"),
        Column("s.e.", found[:, 1], "error"),
        Column("separation", found[:, 2], "error"),
        Column("s.e.", found[:, 3], "error"),
    )
    title = f"The paper's {title}, matched by scenario {outcome.scenario.name}"
    note = f"The true separation is {outcome.scenario.separation:.2f}."
    return ResultTable(title, (names("method", outcome.results),), columns, note)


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
    scenarios : str, Scenario or a list of them, optional
        Names or `Scenario` objects. The default is all the named ones, or "unit-error" in a sweep.
    methods : str, Method or a list of them
        Names, such as "mcd" or "mcd-quadratic", or method objects. All see the same data.
    replications : int, default=100
    seed : int, default=0
    sweep : bool or list of float, default=False
        Shares of spoiled rows at which to run each scenario, or True for 0 to 45%. The results
        trace each method's breakdown curve.

    Returns
    -------
    Simulation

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


def _result(measured: Floats) -> MethodResult:
    n, means = len(measured), measured.mean(axis=0).tolist()
    errors = (measured.std(axis=0, ddof=1) / n**0.5).tolist() if n > 1 else [np.nan, np.nan]
    return MethodResult(means[0], errors[0], means[1], errors[1])
