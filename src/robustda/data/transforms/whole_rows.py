"""Steps for spectra and omics, which treat a run of columns as one measurement."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from robustda.core.arrays import Floats, Ints
from robustda.core.columns.spread import LARGEST, middle
from robustda.data.fields import Fields
from robustda.data.transforms.step import Step
from robustda.errors import InputError

# A row with more than this share of spikes is noisy all through, and no cell is to blame.
MOST_SPIKES = 0.1
# A spike is measured against the median of this many neighbours, so it can be three cells wide.
SPIKE_WINDOW = 7
# Across a longer gap than this a cubic may swing wide, so it is bridged by a straight line.
SHORT_GAP = 3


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
        ratios = np.where((run > 0) & (self.reference > 0), run / self.reference, np.nan)
        ratios.sort()
        return np.nan_to_num(middle(ratios), nan=1.0)[:, None]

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


def bridged(run: Floats) -> Floats:
    """Spectra with each gap drawn in from the cells on either side. An empty row stays blank.

    A short gap follows the cubic through four neighbours, since derivatives would see a kink.
    """
    blank = np.isnan(run)
    blank[blank.all(axis=1)] = False
    if not blank.any():
        return run
    seen, gaps, width = np.flatnonzero(run == run), np.flatnonzero(blank), run.shape[1]
    around = seen.searchsorted(gaps) + np.arange(-2, 2)[:, None]
    places = seen.take(around, mode="clip")
    inside = (places // width == gaps // width) & (around >= 0) & (around < len(seen))
    left, right = np.where(inside[1:3], places[1:3], places[2:0:-1])
    along = (gaps - left) / np.maximum(right - left, 1) * (right > left)
    cells = run.take(left) + along * (run.take(right) - run.take(left))
    short = inside.all(axis=0) & (right - left <= SHORT_GAP + 1)
    steps = places[:, short] - gaps[short]
    others = [np.delete(steps, k, axis=0) for k in range(4)]
    lagrange = [
        (other / (other - step)).prod(axis=0) for other, step in zip(others, steps, strict=True)
    ]
    cells[short] = (run.take(places[:, short]) * lagrange).sum(axis=0)
    whole = run.copy()
    whole.put(gaps, cells)
    return whole


RUN_STEPS = (Logs, Normalised, ByTotal, Despiked, StandardNormalVariate, SavitzkyGolay)
