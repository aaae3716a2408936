"""A fitted additive rule: its scores, its fields in the model file, and its description."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from robustda.candidates.base import Points, Scorer
from robustda.candidates.clouds import NormalFit
from robustda.core.arrays import Floats, Ints, Mask
from robustda.core.curves import Curves, Knots
from robustda.core.expression import Cells, Expression
from robustda.data.fields import Fields
from robustda.data.transforms import Transforms
from robustda.errors import InputError


class AdditiveScorer(Scorer):
    kind = form = "additive"
    gist = "each column adds points to each class"
    source = "after Hastie and Tibshirani, 1986"
    written_out = True

    def __init__(self, fit: NormalFit, points: Points) -> None:
        super().__init__(fit)
        self._points = points
        self.width += len(points.curves.knots.values)

    def points(self) -> Points:
        return self._points

    def log_densities(self, values: Floats) -> Floats:
        return self._points.curves.scores(self._points.undone.inverse(values))

    def partial_log_densities(self, values: Floats, blank: Mask) -> Floats:
        return self._points.curves.scores(self._points.undone.inverse(values), blank)

    def expressed(self, cells: Cells) -> Expression:
        if self._points.undone.steps:
            assert cells.unscaled is not None
            cells = cells._replace(values=cells.unscaled)
        return self._points.curves.expressed(cells)

    def telling_blanks(self) -> Ints:
        sizes = np.ptp(self._points.curves.blanks, axis=0)
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]

    def methods(self) -> list[str]:
        blanks = " A missing value had a term of its own." if len(self.telling_blanks()) else ""
        return [
            "The log odds were a sum over the variables of piecewise linear functions, with knots "
            "at fixed quantiles, fitted by multinomial logistic regression with a ridge penalty "
            "that was lighter for variables with a high F ratio (after Hastie and Tibshirani, "
            f"1986). The penalty was chosen by held-out log loss.{blanks}"
        ]

    def saved(self) -> dict[str, Any]:
        curves, errors, undone = self._points
        return {
            "transforms": undone.saved(),
            "columns": curves.knots.columns,
            "knots": curves.knots.values,
            "points": curves.points,
            "errors": errors,
            "blanks": curves.blanks,
            "constants": curves.constants,
        }

    @classmethod
    def restored(cls, fields: Fields, fit: NormalFit) -> Self:
        g, p = fit.rule.centres.shape
        columns = fields.positions("columns", p)
        knots = Knots(columns, fields.array("knots", len(columns)))
        if (np.diff(columns) < 0).any() or (np.diff(knots.values)[knots.starts] <= 0).any():
            raise InputError("'knots' do not rise")
        points, blanks = fields.array("points", g, len(columns)), fields.array("blanks", g, p)
        curves = Curves(knots, points, blanks, fields.array("constants", g))
        errors = fields.optional("errors", g, len(columns), least=0)
        return cls(fit, Points(curves, errors, Transforms.restored(fields, p)))
