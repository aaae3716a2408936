"""A model as a JavaScript module, and as a calculator page around that module."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from robustda.core.arrays import Floats
from robustda.core.expression import Expression, Lines, walk
from robustda.core.scatter import LowRankScatter, Scatter, principal_axes
from robustda.export.levels import spellings
from robustda.export.program import EVERY_ROW, HUGE, Program
from robustda.model.model import Model
from robustda.text.digits import rounded
from robustda.text.terminal import harmless
from robustda.version import __version__


def module_text(model: Model) -> str:
    program, printer = Program(model, EVERY_ROW), _Printer()
    cells = {"values": program.cells.values, "blank": program.cells.blank}
    answers = {
        name: getattr(program, name) for name in ("scores", "chances", "predicted", "refusal")
    }
    typed = {"numbers": program.numbers, "states": program.states}
    return _template("rule.js").render(
        version=__version__,
        huge=HUGE,
        about=_json(_about(model) | {"reasons": program.reasons}),
        transform="\n".join(printer.body(typed, cells)),
        score="\n".join(printer.body(typed | cells, answers)),
        constants=",\n".join(printer.constants),
    )


def page_text(model: Model) -> str:
    target = model.source.get("target")
    return _template("calculator.html").render(
        title=f"Calculator for {harmless(target)}" if target else "Calculator",
        model=model,
        module=Markup(module_text(model)),
        version=__version__,
    )


def _template(name: str) -> Any:
    loader, html = PackageLoader("robustda.export"), name.endswith(".html")
    return Environment(loader=loader, autoescape=html, undefined=StrictUndefined).get_template(name)


def _json(value: Any) -> str:
    """No text in it can end the script that it stands in."""
    return str(htmlsafe_json_dumps(value, json.dumps, separators=(",", ":"), default=_plain))


def _plain(value: Floats) -> Any:
    return (
        value.astype(np.int64) if (np.abs(value) < 1e15).all() and not (value % 1).any() else value
    ).tolist()


def _ranges(model: Model) -> dict[str, list[float]]:
    """Of the number columns that are typed. An older model file has only a wider, usual range."""
    schema, baseline = model.schema, model.baseline()
    ends = rounded(model.checks().bars.usual, 4) if baseline is None else baseline.ranges
    known = [
        j for j in schema.number_columns if not schema.derived and np.abs(ends[:, j]).max() < 1e30
    ]
    return {schema.encoded_names[j]: ends[:, j].tolist() for j in known}


def _about(model: Model) -> dict[str, Any]:
    schema, columns = model.schema.needed, []
    ranges = _ranges(model)
    for feature in schema.features:
        column: dict[str, Any] = {"name": feature.name}
        if feature.levels is not None:
            exact, lower = (list(own.items()) for own in spellings(feature.levels))
            column |= {"levels": list(map(str, feature.levels)), "exact": exact, "lower": lower}
        elif feature.name in model.source.get("dates", ()):
            column["date"] = True
        columns.append(column | {"range": ranges.get(feature.name)})
    return {
        "columns": columns,
        "classes": model.classes.tolist(),
        "names": list(map(str, model.classes.tolist())),
        "used": model.schema.names,
        "owners": model.schema.owners,
        "centres": model.transforms.split_at_scales()[1].inverse(model.moments.centres),
    }


class _Printer:
    """Each operation is the function of that name in the module's own library."""

    def __init__(self) -> None:
        self.constants: dict[str, int] = {}

    def body(self, given: dict[str, Expression], results: dict[str, Expression]) -> Iterator[str]:
        """The statements of a function from some expressions to others."""
        names = {own: name for name, own in given.items()}
        for own in walk(list(results.values()), known=names):
            if own.operation == "constant":
                names[own] = self._constant(own.data)
                continue
            data = own.data if isinstance(own.data, Lines) else [own.data]
            data = [self._constant(each) for each in data if each is not None]
            call = f"f.{own.operation}({', '.join([*(names[part] for part in own.parts), *data])})"
            guard = "" if own.guard is None else f"{names[own.guard]}?.[0] ? "
            names[own] = f"v{len(names)}"
            yield f"  const {names[own]} = {guard}{call}{' : null' * bool(guard)};"
        yield (
            f"  return {{ {', '.join(f'{name}: {names[own]}' for name, own in results.items())} }};"
        )

    def _constant(self, data: Any) -> str:
        if isinstance(data, LowRankScatter):
            data = {"diagonal": data.diagonal + data.ridge, "factor": _turned(data)}
        elif isinstance(data, Scatter):
            matrix = data.dense() + np.diag(data.ridge)
            data = {"lower": [row[: i + 1] for i, row in enumerate(matrix)]}
        return f"C[{self.constants.setdefault(_json(data), len(self.constants))}]"


def _turned(scatter: LowRankScatter) -> Floats:
    """A factor that holds what the covariance does and no more, such as a row."""
    factor = scatter.factor * np.sqrt(scatter.loads)[:, None]
    return principal_axes(factor) @ factor if len(factor) else factor
