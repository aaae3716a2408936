"""The methods: each says where the classes are, how they spread, and which rows count."""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING, Any

from robustda.core.blocks import Block
from robustda.core.distances import own_distances
from robustda.core.estimate import Estimate
from robustda.core.moments import weighted_estimate
from robustda.core.rank import regular_estimate
from robustda.core.rows import Rows
from robustda.core.scatter import DenseScatter
from robustda.errors import InputError
from robustda.methods.base import Method

if TYPE_CHECKING:
    from robustda.methods.auto import Auto
    from robustda.methods.classical import Classical
    from robustda.methods.huber import Huber
    from robustda.methods.mcd import MCD
    from robustda.methods.minimax import Minimax
    from robustda.methods.mm import MM
    from robustda.methods.mve import MVE
    from robustda.methods.mwcd import MWCD
    from robustda.methods.ogk import OGK
    from robustda.methods.pursuit import Pursuit
    from robustda.methods.reweighted import Reweighted
    from robustda.methods.s import S
    from robustda.methods.t import StudentT

# Each method's name is that of its module. They are imported on first use.
CLASSES = {
    "classical": "Classical",
    "reweighted": "Reweighted",
    "auto": "Auto",
    "mcd": "MCD",
    "mwcd": "MWCD",
    "mve": "MVE",
    "ogk": "OGK",
    "huber": "Huber",
    "t": "StudentT",
    "s": "S",
    "mm": "MM",
    "pursuit": "Pursuit",
    "minimax": "Minimax",
}
NAMES = tuple(CLASSES)

__all__ = [
    "MCD",
    "MM",
    "MVE",
    "MWCD",
    "NAMES",
    "OGK",
    "Auto",
    "Block",
    "Classical",
    "DenseScatter",
    "Estimate",
    "Huber",
    "Method",
    "Minimax",
    "Pursuit",
    "Reweighted",
    "Rows",
    "S",
    "StudentT",
    "as_method",
    "method_class",
    "own_distances",
    "regular_estimate",
    "weighted_estimate",
]


def method_class(name: str) -> type[Method]:
    """The class of the method that has that name.

    Parameters
    ----------
    name : str
        One of `NAMES`.

    Returns
    -------
    type

    Examples
    --------
    >>> method_class("mcd")(support=0.9).support
    0.9
    """
    if name not in CLASSES:
        close = get_close_matches(name.lower(), NAMES, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"There is no method {name!r}.{hint} The methods are {', '.join(NAMES)}.")
    return getattr(import_module(f"{__name__}.{name}"), CLASSES[name])


def restored_method(name: str, options: dict[str, Any]) -> Method:
    """From a model's record. A file holds no code, so a user's own method is a name alone."""
    if name not in CLASSES:
        return type("Unloaded", (Method,), {"name": name, "estimate": None})()
    try:
        return method_class(name)(**options)
    except (TypeError, ValueError):
        return method_class(name)()


def as_method(method: str | Method) -> Method:
    """The method object itself, or the one of that name with its default options.

    Parameters
    ----------
    method : str or Method

    Returns
    -------
    Method

    Examples
    --------
    >>> type(as_method("t")).__name__
    'StudentT'
    """
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        raise InputError(f"method must be a name or a robustda.methods.Method object: {method!r}.")
    return method_class(method)()


def options_of(method: Method) -> dict[str, Any]:
    return {f.name: getattr(method, f.name) for f in fields(method)} if is_dataclass(method) else {}


def with_options(method: str | Method, options: dict[str, Any]) -> Method:
    """A copy of the method with those options changed."""
    found: Any = as_method(method)
    if unknown := sorted(options.keys() - options_of(found)):
        known = ", ".join(options_of(found)) or "none"
        raise InputError(f"Method {found.name!r} has no option {unknown[0]!r}. It has: {known}.")
    return replace(found, **options)


def __dir__() -> list[str]:
    return __all__


def __getattr__(attribute: str) -> type[Method]:
    for name, class_name in CLASSES.items():
        if class_name == attribute:
            return method_class(name)
    raise AttributeError(f"module {__name__!r} has no attribute {attribute!r}")
