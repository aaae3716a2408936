"""The transforms that a user asks for by name."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from robustda.core.arrays import Floats
from robustda.data.schema import Schema, number_columns_named
from robustda.data.transforms import Step
from robustda.data.transforms.scales import ColumnScales, LogRatios, Scale
from robustda.errors import InputError
from robustda.text.words import quote

SHORT_NAMES = {"log": "log(x)", "sqrt": "sqrt(x)", "log1p": "log(x+1)", "clr": "clr(x)"}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_RISING = re.compile(rf"(log|sqrt)\(x([-+]{_NUMBER})?\)")
_REFLECTED = re.compile(rf"-(log|sqrt)\((-?{_NUMBER})?-x\)")
# A transform is refused if it cannot take more than this share of a column. Fewer may be slips.
MOST_OUT_OF_RANGE = 0.01
# A log that was asked for is exact down to this share of the column's lowest value.
FLOOR = 1e-3


def asked_steps(
    asked: str | Mapping[object, str | None], schema: Schema, sample: Floats
) -> tuple[Step, ...]:
    """The steps for one name for all number columns but covariates, or a name for each of some."""
    if isinstance(asked, str):
        names: dict[int, str | None] = dict.fromkeys(schema.profile_columns.tolist(), asked)
    else:
        columns = number_columns_named(asked, schema, "transforms")
        names = dict(zip(columns, asked.values(), strict=True))
    scales, parts = {}, []
    for j, name in names.items():
        if name in (None, "none"):
            continue
        formula = SHORT_NAMES.get(str(name), str(name).replace(" ", ""))
        scales[j] = _scale(formula, sample[:, j], schema.encoded_names[j])
        if formula == "clr(x)":
            parts.append(j)
    if not parts:
        return (ColumnScales(scales),) if scales else ()
    if len(parts) < 2:
        raise InputError("clr needs all the parts of a composition. Name two or more columns.")
    step = ColumnScales(scales)
    usual = np.nan_to_num(np.ma.median(np.ma.masked_invalid(step.forward(sample)[:, parts]), 0))
    return step, LogRatios(np.array(parts), np.asarray(usual))


def _scale(formula: str, column: Floats, name: str) -> Scale:
    part = formula == "clr(x)"
    found = _RISING.fullmatch("log(x)" if part else formula) or _REFLECTED.fullmatch(formula)
    if found is None:
        raise InputError(
            f"There is no transform {quote(formula)}. Use none, log, sqrt, log1p, clr, a formula "
            "such as log(x + 2), or for all columns normalise, snv, smooth, derivative1 or "
            "derivative2."
        )
    root, sign, shift = found[1] == "sqrt", -1.0 if formula[0] == "-" else 1.0, float(found[2] or 0)
    inner = sign * column[np.isfinite(column)] + shift
    outside = np.count_nonzero(inner < 0 if root or part else inner <= 0)
    if outside > MOST_OUT_OF_RANGE * len(inner):
        raise InputError(
            f"Column {quote(name)} has values that {formula} cannot take, such as "
            f"{sign * (inner.min() - shift):g}. Add a constant, as in log(x + 1), or declare them "
            "missing."
        )
    lowest = float(inner[inner > 0].min()) if (inner > 0).any() else 1.0
    # Along the tangent, a zero part comes out as its lowest value over e.
    floor = 1.0 if root or (part and (inner == 0).any()) else FLOOR
    return Scale(root, sign, shift, floor * lowest)
