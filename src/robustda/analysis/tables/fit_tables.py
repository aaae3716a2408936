"""The tables of one fit, as SPSS DISCRIMINANT and SAS DISCRIM print them.

Each function gives None where the fit does not determine its table.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from robustda.analysis.explanation.equation import reach
from robustda.analysis.tables import significance
from robustda.analysis.tables.class_moments import MOST_PAIRED, ClassMoments
from robustda.analysis.tables.effects import anova_ratios, between_squares, column_shares
from robustda.analysis.tables.significance import FTest, checked
from robustda.analysis.weighting import prior_source
from robustda.core.arrays import Floats
from robustda.core.rows import NARROW
from robustda.text.digits import enough_digits
from robustda.text.tables import Column, Kind, ResultTable, names


def _classes(fit: ClassMoments, *more: str) -> Column:
    return names("class", [*fit.model.classes.tolist(), *more])


def _columns(fit: ClassMoments, *more: str) -> Column:
    return names("column", [*fit.model.column_names, *more])


def _axes(count: int) -> list[str]:
    return [f"axis {k + 1}" for k in range(count)]


def _matrix(titles: Sequence[object], values: Floats, kind: Kind = "number") -> tuple[Column, ...]:
    return tuple(Column(str(t), v, kind) for t, v in zip(titles, values.T, strict=True))


def _functions(fit: ClassMoments, titles: Sequence[object], values: Floats) -> tuple[Column, ...]:
    """Coefficients, ending in their constant, with the digits that keep their sums right."""
    digits = enough_digits(values.T, reach(fit.model))
    return tuple(replace(column, digits=digits) for column in _matrix(titles, values))


def _f_test(test: FTest, trusted: bool) -> tuple[Column, ...]:
    if not trusted:
        return (Column("F", test.f),)
    degrees = Column("df1", test.df1, "count"), Column("df2", test.df2, "count")
    return Column("F", test.f), *degrees, Column("p", test.p_values, "p")


def _sizes(fit: ClassMoments) -> tuple[int, int, float] | None:
    """The rank, and the freedom between and within classes, where a multivariate test exists."""
    estimate = fit.model.scorer.normal
    if fit.basis is None or not fit.basis.size or estimate.axes is not None:
        return None
    return fit.basis.shape[1], len(estimate.counts) - 1, estimate.freedom


def _shrunk(fit: ClassMoments) -> str:
    """Says how the rule's covariance differs from the plain one."""
    settings, quadratic = fit.model.settings, fit.model.scorer.normal.quadratic
    changes = {
        f"shrinkage of {fit.model.shrinkage:.2g}": fit.model.shrinkage > 0,
        "the penalty": settings.recipe.penalty is not None,
        "a ridge, as the rows are too few for the columns": (
            fit.model.moments.freedom < fit.varying.sum() and not fit.model.shrinkage
        ),
    }
    made = " and ".join(change for change, applies in changes.items() if applies)
    note = f"The values of method {settings.method} include {made}." if made else ""
    if quadratic:
        note += " They use the pooled covariance; the rule itself is quadratic."
    return note.strip()


def classes(fit: ClassMoments) -> ResultTable:
    model = fit.model
    columns = Column("rows used", model.moments.counts, "count"), Column("prior", model.priors)
    note = "Rows used is the sum of the weights that the fit gave to the class's rows."
    note += f" The priors are {prior_source(model)}."
    return ResultTable("Classes", (_classes(fit),), columns, note)


def group_statistics(fit: ClassMoments) -> ResultTable:
    estimate, (g, p) = fit.model.scorer.normal, fit.model.moments.centres.shape
    within = np.full((g, p), np.nan) if fit.class_variances is None else fit.class_variances
    squares = between_squares(fit) + fit.variances * estimate.freedom
    variances = np.vstack([within, fit.variances, squares / (estimate.counts.sum() - 1)])
    means = np.vstack([estimate.centres, np.full(p, np.nan), fit.model.canonical.origin])
    stub = (
        Column("column", _columns(fit).values.repeat(g + 2), "text"),
        Column("class", np.tile(_classes(fit, "(pooled)", "(total)").values, p), "text"),
    )
    columns = Column("mean", means.T.ravel()), Column("SD", np.sqrt(variances).T.ravel())
    note = ""
    if fit.model.settings.declared.robust and fit.class_variances is not None:
        note = "A class's robust SD leaves out its outliers, bad cells and wrong labels."
    return ResultTable("Group statistics", stub, columns, note)


def anova(fit: ClassMoments) -> ResultTable:
    ratios, estimate = anova_ratios(fit), fit.model.scorer.normal
    test = FTest.of(ratios, len(estimate.counts) - 1, estimate.freedom)
    columns = Column("Wilks' lambda", 1 / (1 + ratios)), *_f_test(test, checked(fit.model, "anova"))
    return ResultTable("Equality of class means, column by column", (_columns(fit),), columns)


def contributions(fit: ClassMoments) -> ResultTable:
    scatter, shares = fit.model.scorer.normal.pooled, column_shares(fit.model)
    columns = (
        Column("alone", shares.alone, "share"),
        Column("added", shares.added, "share"),
        Column("tolerance", 1 / (scatter.precisions * scatter.deviations**2), "share"),
    )
    note = (
        "The share of a column's variance that lies between the classes: alone, and once the "
        "other columns are allowed for (one less its partial Wilks' lambda). Tolerance is the "
        "share of its variance within classes that the others do not explain."
    )
    table = ResultTable("Contribution of each column", (_columns(fit),), columns, note)
    return table.noted(_shrunk(fit))


def covariances(fit: ClassMoments) -> ResultTable | None:
    if fit.covariance is None or len(fit.covariance) > NARROW:
        return None
    columns = _matrix(fit.model.column_names, fit.covariance)
    return ResultTable("Pooled within-class covariances", (_columns(fit),), columns, matrix=True)


def correlations(fit: ClassMoments) -> ResultTable | None:
    if fit.covariance is None or len(fit.covariance) > NARROW:
        return None
    deviations = np.where(fit.varying, np.sqrt(fit.variances), np.nan)
    values = fit.covariance / deviations / deviations[:, None]
    columns = _matrix(fit.model.column_names, values, "share")
    return ResultTable("Pooled within-class correlations", (_columns(fit),), columns, matrix=True)


def log_determinants(fit: ClassMoments) -> ResultTable | None:
    if (box := significance.box(fit)) is None:
        return None
    columns = Column("rank", box.ranks, "count"), Column("log determinant", box.log_determinants)
    return ResultTable("Log determinants of the covariances", (_classes(fit, "(pooled)"),), columns)


def box_m(fit: ClassMoments) -> ResultTable | None:
    if (box := significance.box(fit)) is None:
        return None
    trusted = checked(fit.model, "box_m") and box.enough_rows
    columns = Column("M", np.array([box.m])), *_f_test(box.test, trusted)
    singular = int((box.ranks < box.ranks[-1]).sum())
    notes = ["The test assumes normal classes, and long tails alone make it significant."]
    if singular:
        notes.append(f"Classes left out because their covariance is singular: {singular}.")
    if not box.enough_rows:
        notes.append("The smallest class has too few rows for a p-value.")
    return ResultTable("Box's test of equal covariances", (), columns).noted(*notes)


def eigenvalues(fit: ClassMoments) -> ResultTable:
    values = fit.eigenvalues
    percent = 100 * values / values.sum()
    columns = (
        Column("eigenvalue", values),
        Column("% of variance", percent, "percent"),
        Column("cumulative %", percent.cumsum(), "percent"),
        Column("canonical r", np.sqrt(values / (1 + values)), "share"),
    )
    stub = names("axis", range(1, len(values) + 1))
    table = ResultTable("Eigenvalues and canonical correlations", (stub,), columns)
    return table.noted(_shrunk(fit)) if fit.basis is None else table


def wilks(fit: ClassMoments) -> ResultTable:
    values, sizes = fit.eigenvalues, _sizes(fit)
    last = len(values)
    stub = names("axes", [f"{k} to {last}" for k in range(1, last)] + [str(last)])
    columns = [Column("Wilks' lambda", np.exp(significance.sequential_lambdas(values)))]
    if sizes is not None:
        statistics, degrees, p_values = significance.bartlett(values, *sizes)
        columns.append(Column("chi-square", statistics))
        if checked(fit.model, "wilks") and significance.enough_rows(*sizes):
            columns += [Column("df", degrees, "count"), Column("p", p_values, "p")]
    table = ResultTable("Wilks' lambda, with sequential tests", (stub,), tuple(columns))
    if fit.basis is None:
        return table.noted(_shrunk(fit))
    if sizes is not None and not significance.enough_rows(*sizes):
        return table.noted("The rows are too few for a p-value.")
    return table


def multivariate_tests(fit: ClassMoments) -> ResultTable | None:
    if (sizes := _sizes(fit)) is None:
        return None
    values, test = significance.multivariate(fit.eigenvalues, *sizes)
    titles = "Wilks' lambda", "Pillai's trace", "Hotelling-Lawley trace", "Roy's largest root"
    trusted = checked(fit.model, "multivariate") and significance.enough_rows(*sizes)
    columns = Column("value", values), *_f_test(test, trusted)
    return ResultTable("Multivariate tests of equal means", (names("statistic", titles),), columns)


def screened_tests(screened: ClassMoments) -> ResultTable:
    """The tests of equal means, from a classical fit of the rows that a robust one passes."""
    estimate, sizes = screened.model.scorer.normal, _sizes(screened)
    ratios = anova_ratios(screened)
    tests = np.array(
        [1 / (1 + ratios), *FTest.of(ratios, len(estimate.counts) - 1, estimate.freedom)]
    )
    more = []
    if sizes is not None and significance.enough_rows(*sizes):
        values, test = significance.multivariate(screened.eigenvalues, *sizes)
        tests, more = np.c_[tests, np.array([values, *test])[:, 0]], ["(all together)"]
    columns = Column("Wilks' lambda", tests[0]), *_f_test(FTest(*tests[1:]), True)
    note = (
        f"Classical tests on the {estimate.counts.sum():,.0f} complete rows that the robust fit "
        "calls neither outliers nor bad cells."
    )
    title = "Equality of class means, without the outliers"
    return ResultTable(title, (_columns(screened, *more),), columns, note)


def _by_axis(
    fit: ClassMoments, title: str, stub: Column, values: Floats, kind: Kind = "number"
) -> ResultTable:
    columns = _matrix(_axes(values.shape[1]), values, kind)
    return ResultTable(title, (stub,), columns).noted(_shrunk(fit))


def standardised_coefficients(fit: ClassMoments) -> ResultTable:
    values = fit.scalings * np.sqrt(fit.variances)[:, None]
    return _by_axis(fit, "Standardised canonical coefficients", _columns(fit), values, "share")


def coefficients(fit: ClassMoments) -> ResultTable:
    values = np.vstack([fit.scalings, -fit.model.canonical.origin @ fit.scalings])
    stub = _columns(fit, "(constant)")
    title = "Unstandardised canonical coefficients"
    note = "Scores are zero at the mean of all rows, which is not a cut-off."
    return ResultTable(title, (stub,), _functions(fit, _axes(values.shape[1]), values), note).noted(
        _shrunk(fit)
    )


def structure(fit: ClassMoments) -> ResultTable:
    scatter = fit.model.scorer.normal.pooled
    values = scatter.times(fit.scalings.T) / scatter.deviations
    values = np.where(fit.varying, values, np.nan).T
    title = "Structure matrix: within-class correlations of columns with axes"
    return _by_axis(fit, title, _columns(fit), values, "share")


def centroids(fit: ClassMoments) -> ResultTable:
    return _by_axis(fit, "Class centroids", _classes(fit), fit.centroids, "share")


def distances(fit: ClassMoments) -> ResultTable:
    estimate, labels = fit.model.scorer.normal, _classes(fit).values
    first, second = fit.pairs
    apart = fit.model.separations[first, second]
    columns = [Column("distance", apart), Column("squared", apart**2)]
    if (sizes := _sizes(fit)) is not None and fit.basis is not None:
        places = (estimate.centres - fit.model.canonical.origin) @ fit.basis
        plain = np.linalg.norm(places[first] - places[second], axis=1)
        pairs = estimate.counts[first], estimate.counts[second]
        test = significance.hotelling(plain, pairs, sizes[0], sizes[2])
        columns += _f_test(test, checked(fit.model, "distances"))
    stub = Column("class", labels[first], "text"), Column("from", labels[second], "text")
    table = ResultTable("Mahalanobis distances between classes", stub, tuple(columns))
    if len(labels) > MOST_PAIRED:
        table = table.noted("Each class is listed with its nearest alone.")
    return table.noted(_shrunk(fit))


def classification_functions(fit: ClassMoments) -> ResultTable | None:
    """Fisher's functions about zero, where the rule keeps them about the mean of the centres."""
    model, rule = fit.model, fit.model.functions
    if rule is None:
        return None
    slopes, constants = rule.coefficients, rule.intercepts
    if model.scorer.normal.axes is None:
        origin = np.where(fit.varying, model.scorer.origin, 0.0)
        common = model.scorer.normal.pooled.solve(origin) / model.posteriors.temperature
        slopes, constants = slopes + common, constants - 0.5 * common @ origin
    columns = _functions(fit, model.classes.tolist(), np.vstack([slopes.T, constants]))
    note = (
        "The most probable class is the one whose function is largest. These are in the form that "
        "SPSS prints: they differ from the rule's equation by a term that all classes share."
    )
    table = ResultTable("Classification functions", (_columns(fit, "(constant)"),), columns, note)
    return table.noted(_shrunk(fit))


TABLES = {
    "classes": classes,
    "group_statistics": group_statistics,
    "anova": anova,
    "contributions": contributions,
    "correlations": correlations,
    "covariances": covariances,
    "log_determinants": log_determinants,
    "box_m": box_m,
    "eigenvalues": eigenvalues,
    "wilks": wilks,
    "multivariate_tests": multivariate_tests,
    "standardised_coefficients": standardised_coefficients,
    "coefficients": coefficients,
    "structure": structure,
    "centroids": centroids,
    "distances": distances,
    "classification_functions": classification_functions,
}
