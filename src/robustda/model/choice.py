"""What a search for the form and the transforms gained, as the model keeps it."""

from __future__ import annotations

from typing import Any, NamedTuple

from robustda.data.fields import Fields


class HeldOutResult(NamedTuple):
    """The percentage of hits, and the mean log loss."""

    hit_ratio: float
    log_loss: float


class Choice(NamedTuple):
    """Leave-one-out results on `rows` rows: of a linear rule on the columns as given, and ours.

    The choice was made on these rows, so they flatter it a little. Validation does not.
    """

    rows: int
    linear: HeldOutResult
    chosen: HeldOutResult

    def saved(self) -> dict[str, Any]:
        return {"rows": self.rows, "linear": self.linear._asdict(), "chosen": self.chosen._asdict()}

    @staticmethod
    def restored(fields: Fields) -> Choice:
        linear, chosen = (
            HeldOutResult(*map(fields.section(key).number, HeldOutResult._fields))
            for key in ("linear", "chosen")
        )
        return Choice(fields.value("rows", int), linear, chosen)
