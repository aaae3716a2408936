"""What a user can settle about how a file is read."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field

from robustda.errors import InputError
from robustda.workers import Workers

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "spaces": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}
CHOICES = {"letter_case": ("keep", "merge"), "na_text": ("keep", "blank")}

# In millions of cells. Below it a table is held whole, which is faster; at it a fit nears 1 GB.
STREAM_ABOVE = 22.0


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left as None is worked out from the file.

    `read_table` describes the options that are not described here.

    Parameters
    ----------
    stream_above : float
        Input of more than this many million cells is streamed, not held in memory.
    keep_blank_rows : bool
        Whether an empty row between rows of data counts, in a file of the expected columns alone.
    workers : Workers
        Where the files are read. On a cluster, input of any size is streamed.
    """

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    letter_case: str | None = None
    na_text: str | None = None
    numeric: Sequence[str] = ()
    categorical: Sequence[str] = ()
    stream_above: float = STREAM_ABOVE
    keep_blank_rows: bool = False
    workers: Workers = field(default_factory=Workers)

    def keeps_blank_rows(self, headings: Iterable[str], expected: Sized) -> bool:
        """A case with no measurement would still have its label or name, if the file had those."""
        return self.keep_blank_rows and sum(bool(h.strip()) for h in headings) <= len(expected)

    def __post_init__(self) -> None:
        delimiter = {**DELIMITERS, "\\t": "\t"}.get(self.delimiter or "", self.delimiter)
        object.__setattr__(self, "delimiter", delimiter)
        object.__setattr__(self, "decimal", DECIMAL_MARKS.get(self.decimal or "", self.decimal))
        for kind in ("numeric", "categorical"):
            names = getattr(self, kind) or ()
            object.__setattr__(
                self, kind, (names,) if isinstance(names, str) else tuple(map(str, names))
            )
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise InputError(f"--delimiter takes one character, or {', '.join(DELIMITERS)}.")
        if self.decimal not in (None, *DECIMAL_MARKS.values()):
            raise InputError("--decimal takes point or comma.")
        if (self.header_line or 0) < 0 or not self.stream_above >= 0:
            raise InputError("--header-line and --stream-above cannot be negative.")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"--{name.replace('_', '-')} takes {' or '.join(choices)}.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Try utf-8, utf-16, cp1252 or cp1251."
            ) from None
