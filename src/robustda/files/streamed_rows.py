"""Rows that are read from their files again for each pass."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from robustda.core.arrays import Floats, Mask
from robustda.core.blocks import Block, Summary
from robustda.core.rows import draw_rows
from robustda.data.dataset import Dataset
from robustda.data.schema import Schema
from robustda.data.table import Table
from robustda.files.columns.conversion import Conversion
from robustda.files.kept_rows import KeptRows, Labelling, Placed
from robustda.model.streamed import StreamedRows, reduce_part
from robustda.workers import Workers


@dataclass(frozen=True, eq=False)
class PieceEncoding:
    """All that is needed to make blocks of a piece. It can be pickled."""

    conversion: Conversion
    schema: Schema
    labelling: Labelling

    def load(self, part: Placed) -> Table:
        table = self.conversion.load(part.piece)
        rows = self.labelling.counting(table, part.positions)
        return table if len(rows) == len(table) else table.take(rows)

    def reduce(self, pass_: Callable[[Block], Summary], part: Placed, table: Table) -> Summary:
        encode, width = partial(self._encode, table), len(self.schema.owners)
        labels, weights = self.labelling.labels_of(table).codes, self.labelling.weights_of(table)
        return reduce_part(pass_, encode, width, labels, weights, part.positions)

    def _encode(self, table: Table, rows: slice) -> Floats:
        return self.schema.encode(table.take(rows))


class FileRows(StreamedRows):
    """The labelled rows of files, of which `sample` is the held block."""

    def __init__(
        self, encoding: PieceEncoding, held: KeptRows, sample: Block, workers: Workers
    ) -> None:
        super().__init__(len(encoding.schema.owners), held.totals)
        self.parts = [part for part in held.parts if part.positions]
        self._encoding, self._workers = encoding, workers
        self._held = Block(sample.values, sample.labels, None, held.positions)
        # Weighted rows are drawn by their weights, which the held sample was not.
        self._held_rates = held.rates if held.weights is None else None
        self._answers: dict[bytes, Any] = {}

    def reduce(self, pass_: Callable[[Block], Summary]) -> Summary:
        # Rival methods often start with the same pass, which need not read the files twice.
        question = pickle.dumps(pass_)
        if question not in self._answers:
            load, use = self._encoding.load, partial(self._encoding.reduce, pass_)
            answer = self._workers.total(load, use, self.parts, "Passing over the files")
            if isinstance(answer, list):  # Rows, not a summary: too large to keep.
                return answer
            self._answers[question] = answer
        return self._answers[question]

    def _draw(self, rates: Floats, whole: Mask) -> Block:
        if self._held_rates is None or (rates > self._held_rates).any():
            return super()._draw(rates, whole)
        rows = draw_rows(rates, whole, self._held)
        return self._held.take(rows[np.argsort(self._held.labels[rows], kind="stable")])


@dataclass(frozen=True, eq=False)
class FileDataset(Dataset):
    """A streamed table, which answers from what the first passes found wherever it can.

    Attributes
    ----------
    narrowed
        Gives the table of the features at those positions, which reads no other column.
    """

    has_blanks: bool
    narrowed: Callable[[Sequence[int]], Dataset]

    def select(self, features: Sequence[int]) -> Dataset:
        return self.narrowed(features)

    def complete_rows(self) -> Dataset:
        return super().complete_rows() if self.has_blanks else self
