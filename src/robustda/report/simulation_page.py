"""The HTML page of a simulation: the paper's tables and figures, or breakdown curves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from robustda.analysis.simulation.experiment import ORACLE, Outcome, Simulation
from robustda.core.blocks import Block
from robustda.methods.reweighted import Reweighted
from robustda.output import PathLike
from robustda.report.figures import performance, scores
from robustda.report.figures.scene import SUSPECTS, Scene
from robustda.report.markup import write_page
from robustda.report.methods_text import FLEXIBLE_GIST, Methods, cited
from robustda.report.parts import HALF, WHOLE, Note, Plate, Section
from robustda.report.privacy import public_command
from robustda.text.tables import Finding
from robustda.text.words import figure

PAPERS_METHODS = ("classical", "reweighted")
# The paper draws two rules on two data sets.
DRAWN_SCENARIOS, DRAWN_METHODS = 2, 4
# A method has broken down once it is this many points behind the oracle.
BROKEN = 5.0


def write_simulation(simulation: Simulation, path: PathLike, command: str = "") -> None:
    """Write a simulation's results, figures and methods as one HTML file."""
    outcomes = simulation.outcomes.values()
    if simulation.swept:
        findings, plates = zip(*_breakdowns(simulation), strict=True)
    else:
        findings = tuple(_findings(simulation))
        plates = tuple(
            _separations(simulation, sorted(outcomes, key=lambda o: not o.scenario.paper))
        )
    matched = Note(
        "The paper does not give its data, so its tables are matched, not reproduced. The "
        "separation and the spoiling of table2-fit were tuned for that match."
    )
    notes = [matched] if simulation.papers else []
    write_page(
        path,
        title="Classical and robust discriminant rules, by simulation",
        subtitle=f"{simulation.opening} The oracle is the classical rule trained on the unspoiled "
        "rows.",
        findings=[*findings, *(Finding("", omission) for omission in simulation.omissions)],
        sections=[
            Section("figures", "Figures", plates, folded=False),
            Section("tables", "Tables", [*notes, *simulation.tables()], folded=False),
            _methods(simulation).section(public_command(command)),
        ],
    )


def _findings(simulation: Simulation) -> Iterator[Finding]:
    """Each method's worst scenario, measured against the oracle."""
    for method in (method for method in simulation.methods if method != ORACLE):
        ratios = {
            name: (outcome.results[method].hit_ratio, outcome.results[ORACLE].hit_ratio)
            for name, outcome in simulation.outcomes.items()
            if {method, ORACLE} <= set(outcome.results)
        }
        if ratios:
            worst = min(ratios, key=lambda name: ratios[name][0] - ratios[name][1])
            own, oracle = ratios[worst]
            lag = f"falls up to {figure(oracle - own)} points behind"
            yield Finding(
                f"Method {method} {lag if oracle - own > 0.05 else 'keeps up with'} the oracle.",
                f"In scenario {worst} ({simulation.outcomes[worst].scenario.description}) its hit "
                f"ratio is {figure(own)}% against {figure(oracle)}%.",
            )


def _separations(simulation: Simulation, outcomes: list[Outcome]) -> Iterator[Plate]:
    methods = [method for method in simulation.methods if method != ORACLE][:DRAWN_METHODS]
    if outcomes[:DRAWN_SCENARIOS][-1].scenario.paper and set(PAPERS_METHODS) <= set(
        simulation.methods
    ):
        methods = list(PAPERS_METHODS)
    for outcome in outcomes[:DRAWN_SCENARIOS]:
        example = outcome.example
        block, spoiled = Block(example.values, example.labels), np.flatnonzero(example.spoiled)
        for method in (method for method in methods if method in example.models):
            model = replace(example.models[method], classes=np.array(["group 1", "group 2"]))
            rings = spoiled[:: len(spoiled) // SUSPECTS + 1]
            scene = Scene(model, block, rings, ringed="spoiled")
            yield Plate(
                f"Method {method} in scenario {outcome.scenario.name}",
                f"Scores of the two groups in the first replication, with "
                f"{outcome.scenario.description}.",
                partial(scores.separation, scene=scene, model=model, pair=(0, 1)),
                (HALF[0], 2.9),
            )


def _breakdowns(simulation: Simulation) -> Iterator[tuple[Finding, Plate]]:
    for name in dict.fromkeys(o.scenario.name for o in simulation.outcomes.values()):
        outcomes = [o for o in simulation.outcomes.values() if o.scenario.name == name]
        shares = np.array([100 * outcome.scenario.contamination for outcome in outcomes])
        curves = {
            method: np.array([o.results.get(method, [np.nan] * 2)[:2] for o in outcomes]).T
            for method in simulation.methods
        }
        fates = []
        for method in (method for method in curves if method != ORACLE):
            broken = ~(curves[method][0] >= curves[ORACLE][0] - BROKEN)
            share = shares[broken.argmax() if broken.any() else -1]
            fates.append(f"{method} {'breaks at' if broken.any() else 'holds up to'} {share:g}%")
        spoiling = outcomes[0].scenario.spoiling
        evidence = f"among rows with {spoiling}, {', '.join(fates)}."
        caption = (
            f"Mean hit ratio as more rows come with {spoiling}. Bars are two standard errors. Test "
            "rows are spoiled too, so the oracle falls as well. A method is said to break where it "
            f"first falls {BROKEN:g} points behind the oracle."
        )
        draw = partial(performance.breakdown, shares=shares, curves=curves, reference=ORACLE)
        yield (
            Finding(f"{name}:", evidence),
            Plate(f"Breakdown in {name}", caption, draw, WHOLE, HALF),
        )


def _methods(simulation: Simulation) -> Methods:
    used = {
        name: model.settings
        for outcome in simulation.outcomes.values()
        for name, model in outcome.example.models.items()
        if name != ORACLE
    }
    design = (
        "The design follows Okwonu and Othman. Each replication draws two normal groups with "
        "identity covariance, spoils a fixed share of each, and splits each at random. Every rule "
        "is fitted to the same training rows, and its hit ratio is taken on the rest, of which "
        "some are spoiled too. The rules are forms of Fisher's discriminant (Fisher, 1936). The "
        "oracle is the classical rule fitted to the unspoiled training rows."
    )
    accounts = (
        f"Method {name}: {FLEXIBLE_GIST}."
        if settings.recipe.flexible
        else f"Method {name}: {settings.declared.describe()}"
        for name, settings in used.items()
    )
    references = [entry for settings in used.values() for entry in settings.declared.references]
    return cited([design, *accounts], [*Reweighted.references, *references])
