"""What a study is made from: the data as they were read, and what the user asks of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from robustda.analysis.clean_up import Changes
from robustda.analysis.validation.hit_ratios import Strata
from robustda.core.arrays import Floats, Ints
from robustda.core.blocks import Block
from robustda.data.dataset import Dataset
from robustda.data.table import Categories, DataColumn, Table
from robustda.heldout.splits import Scheme, check_whole
from robustda.model.model import Model
from robustda.model.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Specification:
    """The rule to fit, and how to try it.

    Attributes
    ----------
    stepwise
        Whether to choose the columns stepwise.
    permutations
        How many times to run the whole procedure again with shuffled labels.
    other_form
        Whether to validate the quadratic rule beside a linear one, or the other way about.
    """

    recipe: Recipe
    scheme: Scheme = field(default_factory=Scheme)
    stepwise: bool = False
    permutations: int = 0
    other_form: bool = False

    def __post_init__(self) -> None:
        check_whole("permutations", self.permutations, 0)


@dataclass(frozen=True, eq=False)
class Provenance:
    """Where the rows came from. The arrays have an entry for each row of `Study.data`.

    `rows` counts data rows from 1, and `lines` is where each stands in its file. `study_file`
    gives the text of one, and `changes` are the user's corrections.
    """

    rows: Ints
    lines: Ints
    line_word: str = "row"
    name: str = ""
    target: str = ""
    description: str = ""
    notices: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    sampled: bool = False
    command: str = ""
    inputs: tuple[str, ...] = ()
    study_file: Callable[[], str] | None = None
    changes: Changes = field(default_factory=Changes)
    sampling_weights: bool = False
    file_names: Categories | None = None
    identifier: str | None = None
    identifiers: DataColumn | None = None
    column_labels: dict[str, str] = field(default_factory=dict)


class Unlabelled(NamedTuple):
    """The first of the rows that have no label, with their data-row numbers."""

    features: Table
    rows: Ints
    identifiers: DataColumn | None


class TestRows(NamedTuple):
    """Encoded rows, described. If they are a sample, `counts` has the whole table's classes."""

    block: Block
    description: str
    counts: Floats | None
    groups: Ints | None
    strata: Strata | None


@dataclass(frozen=True, eq=False)
class StudyData:
    """The labelled rows, and what came with them.

    Attributes
    ----------
    whole, held
        All the rows, and those in memory: the same, unless the table is streamed and sampled.
    habits
        Notes on the file that help to read new ones, for the model to keep.
    read_test
        Reads a separate table, as a model's training table was read.
    read_uncorrected
        Reads the rows in memory as they were before the corrections, with their numbers.
    strata
        A column of the rows in memory, for each value of which the measures are wanted.
    """

    whole: Dataset
    held: Dataset
    source: Provenance
    habits: dict[str, Any] = field(default_factory=dict)
    unlabelled: Unlabelled | None = None
    read_test: Callable[[Model], TestRows] | None = None
    read_uncorrected: Callable[[], tuple[Dataset, Ints]] | None = None
    strata: Strata | None = None
