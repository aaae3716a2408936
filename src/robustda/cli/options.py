"""The flags that `fit`, `compare` and `simulate` share, and their JSON."""

from __future__ import annotations

import argparse
import csv
import json
import math
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from robustda.errors import InputError
from robustda.output import check_outputs

if TYPE_CHECKING:
    from robustda.model.recipe import Missing, Priors

T = TypeVar("T")


def listing(kind: Callable[[str], T], example: str) -> Callable[[str], list[T]]:
    """A flag's type for A,B,C. An entry that has a comma goes in quotation marks."""

    def parse(text: str) -> list[T]:
        rows = csv.reader(text.splitlines(), skipinitialspace=True)
        try:
            if entries := [kind(entry.strip()) for row in rows for entry in row if entry.strip()]:
                return entries
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form {example}")

    return parse


def share(text: str) -> float:
    """0.05 or 5%."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def share_or_auto(text: str) -> float | str:
    try:
        return text if text == "auto" else share(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither auto nor from 0 to 1") from None


def _valued(entry: str) -> tuple[str, float]:
    name, value = _named(entry)
    return name, share(value)


def _priors(text: str) -> Priors:
    if text == "equal":
        return text
    pairs = listing(_valued, "equal, or a=0.3,b=0.7")(text)
    if len(dict(pairs)) < len(pairs):
        raise argparse.ArgumentTypeError(f"{text!r} names a class twice")
    return dict(pairs)


def missing(text: str) -> Missing:
    """auto, none, CODE,CODE or COLUMN=CODE,COLUMN=CODE."""
    if text in ("auto", "none"):
        return text
    example = "none, -9 or age=99,income=-1"
    if "=" not in text:
        return listing(float, example)(text)
    codes: dict[str, list[float]] = {}
    for name, code in listing(_valued, example)(text):
        codes.setdefault(name, []).append(code)
    return codes


def transforms(text: str) -> str | dict[str, str]:
    """auto, none, NAME or COLUMN=NAME,COLUMN=NAME."""
    return dict(listing(_named, "log or mass=log,count=sqrt")(text)) if "=" in text else text


def _named(entry: str) -> tuple[str, str]:
    column, _, name = entry.rpartition("=")
    if not column:
        raise ValueError(entry)
    return column.strip(), name.strip()


def valid_range(entry: str) -> tuple[str, tuple[float, float]]:
    column, ends = _named(entry)
    low, high = ends.split(":")
    return column, (float(low or "-inf"), float(high or "inf"))


def _cost(entry: str) -> tuple[str, float]:
    if ":" not in entry.rpartition("=")[0]:
        raise ValueError(entry)
    return _valued(entry)


def _threshold(text: str) -> float | str:
    try:
        return text if text == "youden" else share(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither youden nor a probability") from None


def add_event_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--event", metavar="CLASS", help="the class to detect (default: the rarer of two)"
    )
    group.add_argument(
        "--threshold",
        type=_threshold,
        metavar="P|youden",
        help="predict the event from this probability; youden chooses it on held-out rows",
    )


def add_by_argument(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--by", metavar="COLUMN", help="also give the measures for each sex, site or period"
    )


def add_decision_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--priors",
        type=_priors,
        metavar="equal|A=0.3,B=0.7",
        help="each class's prior probability (default: its share of the rows)",
    )
    group.add_argument(
        "--costs",
        type=listing(_cost, "TRUE:PREDICTED=5"),
        action="extend",
        metavar="TRUE:PREDICTED=5",
        help="the cost of a mistake; the others cost 1",
    )
    add_event_arguments(group)
    group.add_argument(
        "--select",
        action="store_true",
        default=None,
        help="choose columns stepwise, afresh in each fold",
    )


def add_methods_argument(group: argparse._ActionsContainer, default: str) -> None:
    group.add_argument(
        "--methods",
        type=listing(str, "classical,auto"),
        action="extend",
        metavar="A,B",
        help=f"such as flexible,classical,mcd,mcd-quadratic (default: {default})",
    )


def add_validation_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("validation")
    group.add_argument(
        "--validation",
        choices=("cv", "loo", "split"),
        help="cross-validation (the default), leave-one-out, or the paper's repeated split",
    )
    group.add_argument(
        "--folds", type=int, metavar="K", help="for cv (default: 10, fewer if large)"
    )
    group.add_argument("--repeats", type=int, metavar="N", help="for split (default: 100)")
    group.add_argument("--split", type=share, metavar="SHARE", help="that trains (default: 0.7)")
    group.add_argument("--seed", type=int, metavar="N", help="for dealing the rows")
    return group


def given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def check_files(outputs: Mapping[str, Any], inputs: Iterable[Any] = ()) -> None:
    """Refuse outputs that cannot be written, before any work is done."""
    for flag, path in outputs.items():
        if path in ("-", ""):
            raise InputError(f"--{flag.replace('_', '-')} needs a file name.")
    check_outputs(outputs.values(), inputs)


def command_line(args: argparse.Namespace) -> str:
    return shlex.join(["robustda", *args.words])


def as_json(result: Mapping[str, Any]) -> str:
    """Strict JSON with a line for each key. A number that is not finite is null."""
    entries = (json.dumps({key: _plain(value)})[1:-1] for key, value in result.items())
    return "{\n  " + ",\n  ".join(entries) + "\n}"


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        if value.dtype.kind in "iub":
            return value.tolist()
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
