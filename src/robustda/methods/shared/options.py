"""Checks on a method's options, made when the method object is built."""

from __future__ import annotations

from numbers import Integral, Real

from robustda.errors import InputError
from robustda.methods.base import Method


def check_number(method: Method, option: str, low: float, high: float, whole: bool = False) -> None:
    """Refuse an option that is not a number from `low` to `high`."""
    value = getattr(method, option)
    if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        kind = "whole number" if whole else "number"
        raise InputError(
            f"Option {option} of method {method.name!r} must be a {kind} from "
            f"{low:g} to {high:g}, such as {getattr(type(method), option)}. It is {value!r}."
        )
