"""Steps for spectra and omics, which treat a run of columns as one measurement."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.columns.spread import LARGEST, middle
from robustda.core.expression import Cells, Expression, each, lifted, only_if, where
from robustda.data.fields import Fields
from robustda.data.transforms.bridging import bridged, expressed_bridged
from robustda.data.transforms.step import Step
from robustda.errors import InputError

# A row with more than this share of spikes is noisy all through, and no cell is to blame.
MOST_SPIKES = 0.1
# A spike is measured against the median of this many neighbours, so it can be three cells wide.
SPIKE_WINDOW = 7


@dataclass(frozen=True, eq=False)
class RunStep(Step):
    """A step on some columns, which for a spectrum are in the order of their wavelengths."""

    columns: Ints

    @abstractmethod
    def changed(self, run: Floats) -> Floats:
        """The columns' cells, changed. `run` is a copy, in which any unusable cell is NaN."""

    @abstractmethod
    def described(self) -> str:
        """What the step is, for a reader."""

    def undone(self, run: Floats, given: Floats) -> Floats:
        """The cells that would be changed into `run`, in rows like those given."""
        return run

    def written(self, name: str) -> str:
        return f"{self.kind}({name})"

    def forward(self, values: Floats) -> Floats:
        if not len(values):
            return values
        with np.errstate(all="ignore"):
            return self._with(values, self.changed(self._run(values)))

    def inverse(self, values: Floats, given: Floats | None) -> Floats:
        rows = values if given is None else given
        with np.errstate(all="ignore"):
            return self._with(values, self.undone(self._run(values), self._run(rows)))

    def formula(self, column: int, name: str) -> str:
        return self.written(name) if column in self._members else name

    def saved(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restored(cls, fields: Fields, n_columns: int) -> Self:
        columns = fields.positions("columns", n_columns)
        if not len(columns):
            raise InputError(f"the transform {cls.kind!r} has no columns")
        return cls(columns, *cls._settings(fields, len(columns)))

    @staticmethod
    def _settings(fields: Fields, width: int) -> tuple[Any, ...]:
        return ()

    @cached_property
    def _members(self) -> frozenset[int]:
        return frozenset(self.columns.tolist())

    def _run(self, values: Floats) -> Floats:
        run = values.take(self.columns, axis=1)
        run[np.abs(run) > LARGEST] = np.nan
        return run

    def _with(self, values: Floats, run: Floats) -> Floats:
        if np.array_equal(self.columns, np.arange(values.shape[1])):
            return run
        values = values.copy()
        values[:, self.columns] = run
        return values


@dataclass(frozen=True, eq=False)
class Logs(RunStep):
    """Natural logs. A cell under its column's floor, such as a zero, counts as the floor."""

    kind = "logs"
    floors: Floats

    def described(self) -> str:
        return "natural logs (a zero counts as half its column's least positive value)"

    def changed(self, run: Floats) -> Floats:
        return np.log(np.maximum(run, self.floors, out=run), out=run)

    def expressed(self, cells: Cells) -> Cells:
        return cells.changed(
            self.columns, cells.values[self.columns].at_least(self.floors).log().named("log")
        )

    def undone(self, run: Floats, given: Floats) -> Floats:
        return np.exp(run)

    def written(self, name: str) -> str:
        return f"log({name})"

    @staticmethod
    def _settings(fields: Fields, width: int) -> tuple[Any, ...]:
        return (fields.array("floors", width, least=5e-324),)


@dataclass(frozen=True, eq=False)
class Normalised(RunStep):
    """Each row over its median ratio to a reference row: probabilistic quotient normalisation."""

    kind = "normalised"
    reference: Floats

    def described(self) -> str:
        return "probabilistic quotient normalisation of each row"

    def changed(self, run: Floats) -> Floats:
        return run / self.dilutions(run)

    def undone(self, run: Floats, given: Floats) -> Floats:
        return run * self.dilutions(given)

    def dilutions(self, run: Floats) -> Floats:
        """(rows, 1), of the step's own columns."""
        among = (run > 0) & (self.reference > 0)
        ratios = np.divide(run, self.reference, out=np.full(run.shape, np.nan), where=among)
        ratios.sort()
        return np.nan_to_num(middle(ratios), nan=1.0)[:, None]

    def expressed(self, cells: Cells) -> Cells:
        run = cells.run(self.columns)
        dilution = self._expressed_dilution(run).named("dilution")
        return cells.changed(self.columns, (run.values / dilution).named("normalised"))

    def _expressed_dilution(self, run: Cells) -> Expression:
        if not (known := self.reference > 0).any():
            return lifted(1)
        run = run.run(known)
        among = ~run.blank & (run.values > 0)
        return only_if(among.any(), lambda: (run.values / self.reference[known]).median(among), 1)

    @staticmethod
    def _settings(fields: Fields, width: int) -> tuple[Any, ...]:
        return (fields.array("reference", width),)


@dataclass(frozen=True, eq=False)
class ByTotal(Normalised):
    """Each row scaled to the reference row's total, where too few features are in every row."""

    kind = "by total"

    def described(self) -> str:
        return "normalisation of each row to a common total"

    def written(self, name: str) -> str:
        return f"normalised({name})"

    def dilutions(self, run: Floats) -> Floats:
        seen = run >= 0
        ratios = np.where(seen, run, 0).sum(axis=1) / np.maximum(seen @ self.reference, 1e-300)
        return np.where(ratios > 0, ratios, 1.0)[:, None]

    def _expressed_dilution(self, run: Cells) -> Expression:
        seen = ~run.blank & (run.values >= 0)
        total, usual = (where(seen, own, 0).sum() for own in (run.values, self.reference))
        return where(total > 0, total / usual.at_least(1e-100), 1)


@dataclass(frozen=True, eq=False)
class Despiked(RunStep):
    """Blanks each cell of a spectrum that stands past its column's reach from its neighbours.

    Later steps would smear it over its neighbours, or over its whole row.
    """

    kind = "despiked"
    reach: Floats

    def described(self) -> str:
        return "removal of any narrow spikes"

    def changed(self, run: Floats) -> Floats:
        spikes = np.abs(jumps(run)) > self.reach
        run[spikes & (spikes.mean(axis=1, keepdims=True) <= MOST_SPIKES)] = np.nan
        return run

    def expressed(self, cells: Cells) -> Cells:
        run, width = cells.run(self.columns), len(self.columns)
        whole, mirrored = expressed_bridged(run), np.pad(range(width), SPIKE_WINDOW // 2, "reflect")
        usual = each("middle", *(whole[mirrored[k : k + width]] for k in range(SPIKE_WINDOW)))
        spikes = (~run.blank & (abs(run.values - usual) > self.reach)).named("spike")
        return cells.blanked(self.columns, spikes & (spikes.sum() / width <= MOST_SPIKES))

    def written(self, name: str) -> str:
        return name

    @staticmethod
    def _settings(fields: Fields, width: int) -> tuple[Any, ...]:
        return (fields.array("reach", width, least=0),)


@dataclass(frozen=True, eq=False)
class StandardNormalVariate(RunStep):
    """Each row less its mean, over its standard deviation. A flat row is blank."""

    kind = "snv"

    def described(self) -> str:
        return "the standard normal variate (SNV) of each row"

    def changed(self, run: Floats) -> Floats:
        level, size = self._level_and_size(run)
        return (run - level) / size

    def undone(self, run: Floats, given: Floats) -> Floats:
        level, size = self._level_and_size(given)
        return run * size + level

    def expressed(self, cells: Cells) -> Cells:
        run, width = cells.run(self.columns), len(self.columns)
        whole = expressed_bridged(run)
        gaps = whole - (level := whole.sum() / width)
        size = ((gaps * gaps).sum() / (width - 1)).sqrt()
        flat = size <= abs(level) * 1e-12
        return cells.changed(self.columns, (gaps / where(flat, 1, size)).named("snv")).blanked(
            self.columns, flat
        )

    @staticmethod
    def _level_and_size(run: Floats) -> tuple[Floats, Floats]:
        whole = bridged(run)
        level = whole.mean(axis=1, keepdims=True)
        size = np.sqrt(((whole - level) ** 2).sum(axis=1, keepdims=True) / (run.shape[1] - 1))
        return level, np.where(size > 1e-12 * np.abs(level), size, np.nan)


@dataclass(frozen=True, eq=False)
class SavitzkyGolay(RunStep):
    """The value, slope or curvature of a parabola through each cell's window, per column."""

    kind = "savitzky_golay"
    derivative: int
    window: int

    def described(self) -> str:
        what = ("smoothing", "first derivative", "second derivative")[self.derivative]
        return f"a Savitzky-Golay {what} (quadratic, {self.window} points)"

    def changed(self, run: Floats) -> Floats:
        from scipy.signal import savgol_filter

        whole = np.nan_to_num(bridged(run))
        return np.where(
            np.isnan(run), np.nan, savgol_filter(whole, self.window, 2, self.derivative)
        )

    def expressed(self, cells: Cells) -> Cells:
        whole, places = expressed_bridged(cells.run(self.columns)), np.arange(len(self.columns))
        starts = np.clip(places - self.window // 2, 0, len(places) - self.window)
        weights = self.changed(np.eye(self.window))[:, places - starts]
        terms = [whole[starts + k] * own for k, own in enumerate(weights)]
        return cells.changed(self.columns, sum(terms[1:], terms[0]).named("filtered"))

    def undone(self, run: Floats, given: Floats) -> Floats:
        """A slope does not say where a cell stood, so the given cells are the answer."""
        return bridged(given) if self.derivative else run

    def written(self, name: str) -> str:
        return f"derivative{self.derivative}({name})" if self.derivative else f"smooth({name})"

    @staticmethod
    def _settings(fields: Fields, width: int) -> tuple[Any, ...]:
        derivative, window = fields.value("derivative", int), fields.value("window", int)
        if derivative not in (0, 1, 2) or window not in range(3, width + 1, 2):
            raise InputError("its Savitzky-Golay filter does not fit its columns")
        return derivative, window


def jumps(run: Floats) -> Floats:
    """How far each cell stands from the running median of its row."""
    from scipy.ndimage import median_filter

    return run - median_filter(np.nan_to_num(bridged(run)), (1, SPIKE_WINDOW), mode="mirror")


RUN_STEPS = (Logs, Normalised, ByTotal, Despiked, StandardNormalVariate, SavitzkyGolay)
