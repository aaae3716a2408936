"""What a search for the form and the transforms gained, as the model keeps it."""

from __future__ import annotations

from typing import Any, NamedTuple

from robustda.core.arrays import Floats
from robustda.data.fields import Fields
from robustda.heldout.calibration import Evidence, calibrate


class HeldOutResult(NamedTuple):
    """The percentage of hits, and the mean log loss."""

    hit_ratio: float
    log_loss: float

    @staticmethod
    def of(log_densities: Floats, evidence: Evidence) -> HeldOutResult:
        """Of out-of-fold scores, once they are calibrated."""
        (fit,) = calibrate([log_densities], evidence)
        hits = fit.scores(log_densities, evidence.log_shares).argmax(axis=0) == evidence.labels
        shares = evidence.weights / (evidence.weights.sum() + 1e-300)
        return HeldOutResult(float(100 * shares @ hits), float(shares @ fit.losses))


class Choice(NamedTuple):
    """Out-of-fold results on `rows` rows: of a linear rule on the columns as given, and ours.

    The choice was made on these rows, so they flatter it a little. Validation does not.
    `compared` names the forms that were tried, if there was a choice, and `richest` is the result
    of the last of them, unless that was chosen.
    """

    rows: int
    linear: HeldOutResult
    chosen: HeldOutResult
    compared: tuple[str, ...]
    richest: HeldOutResult | None = None

    def saved(self) -> dict[str, Any]:
        results = {"linear": self.linear, "chosen": self.chosen, "richest": self.richest}
        return self._asdict() | {key: own and own._asdict() for key, own in results.items()}

    @staticmethod
    def restored(fields: Fields) -> Choice:
        def result(key: str) -> HeldOutResult:
            return HeldOutResult(*map(fields.section(key).number, HeldOutResult._fields))

        compared = tuple(map(str, fields.value("compared", list)))
        richest = result("richest") if fields.has("richest") else None
        return Choice(
            fields.value("rows", int), result("linear"), result("chosen"), compared, richest
        )
