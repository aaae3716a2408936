"""What a model remembers of the file that it was fitted on, so as to read new files alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from robustda.errors import InputError
from robustda.files.options import DECIMAL_MARKS


@dataclass(frozen=True)
class FileHabits:
    """The contents of `Model.source`. The mappings are by column.

    Attributes
    ----------
    low, units
        The value that bdl and its like were given, and the unit that followed the numbers.
    value_labels
        The label of each code.
    """

    target: str | None = None
    weights: str | None = None
    decimal: str | None = None
    dates: list[str] = field(default_factory=list)
    low: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    group: str | None = None
    group_by_stems: bool = False

    @staticmethod
    def of(source: Mapping[str, Any]) -> FileHabits:
        """Check what a model file says, which may have been edited."""
        names = (entry.name for entry in fields(FileHabits))
        habits = FileHabits(**{name: source[name] for name in names if source.get(name)})
        if not (
            _maps_to(
                {"target": habits.target, "weights": habits.weights, "group": habits.group},
                str | None,
            )
            and habits.decimal in (None, *DECIMAL_MARKS.values())
            and isinstance(habits.dates, list)
            and _maps_to(habits.low, float | int)
            and _maps_to(habits.units, str)
            and _maps_to(habits.value_labels, dict)
            and all(_maps_to(labels, str) for labels in habits.value_labels.values())
        ):
            raise InputError("The model file's 'source' section is damaged. Fit the model again.")
        return habits


def _maps_to(entries: object, kind: Any) -> bool:
    return isinstance(entries, dict) and all(isinstance(entry, kind) for entry in entries.values())
