"""The methods: each says where the classes are, how they spread, and which rows count."""

from __future__ import annotations

from difflib import get_close_matches
from importlib import import_module

from robustda.errors import InputError
from robustda.methods.base import Method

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

__all__ = ["NAMES", "Method", "as_method", "method_class"]


def method_class(name: str) -> type[Method]:
    if name not in CLASSES:
        close = get_close_matches(name.lower(), NAMES, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"There is no method {name!r}.{hint} The methods are {', '.join(NAMES)}.")
    return getattr(import_module(f"{__name__}.{name}"), CLASSES[name])


def as_method(method: str | Method) -> Method:
    """The method object itself, or the one of that name with its default options."""
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        raise InputError(f"method must be a name or a robustda.methods.Method object: {method!r}.")
    return method_class(method)()


def __getattr__(attribute: str) -> type[Method]:
    for name, class_name in CLASSES.items():
        if class_name == attribute:
            return method_class(name)
    raise AttributeError(f"module {__name__!r} has no attribute {attribute!r}")
