"""Bring any text input to one form that can be read in pieces: a UTF-8 file with LF or CRLF."""

from __future__ import annotations

import codecs
import gzip
import os
import platform
import re
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import IO

import chardet

from robustda.errors import InputError

# One accent in a table of numbers cannot tell the single-byte code pages apart, so only the
# commonest is tried. The others need --encoding, which the notice names.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 1 << 22
_LONE_CR = re.compile(rb"\r[^\n]")


class LocalFile:
    """A file to read. With no path it is a private scratch file, removed when no longer used."""

    def __init__(self, path: Path | None = None) -> None:
        self.is_copy = path is None
        self.size: int | None = None
        if path is None:
            handle, name = tempfile.mkstemp(prefix="robustda-")
            os.close(handle)
            path = Path(name)
            weakref.finalize(self, path.unlink, missing_ok=True)
        self.path = path.absolute()

    @classmethod
    def copy_of(cls, stream: IO[bytes] | gzip.GzipFile) -> LocalFile:
        file = cls()
        with file.path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return file

    def opened(self) -> LocalFile:
        """Note the size, by which `check` knows the file again."""
        self.size = self.path.stat().st_size
        return self

    def check(self, name: str) -> None:
        """Refuse to go on if this process, perhaps a worker's, does not find the same file."""
        try:
            with self.path.open("rb") as stream:
                size = stream.seek(0, os.SEEK_END)
        except OSError as error:
            what = f"{self.path}, a temporary copy of {name}," if self.is_copy else str(self.path)
            remedy = (
                "Set TMPDIR to a shared folder, or save the table there as Parquet or UTF-8 CSV."
                if self.is_copy
                else "Put the data in a folder that has the same path on every machine."
            )
            raise InputError(
                f"Cannot read {what} on {platform.node()}: {error.strerror}. With --scheduler, "
                f"every worker must see the files. {remedy}"
            ) from None
        if size != self.size:
            raise InputError(
                f"{name} changed while it was being read, or {platform.node()} has another file "
                f"at {self.path}. Try again."
            )

    def read(self, size: int, start: int = 0) -> bytes:
        with self.path.open("rb") as stream:
            stream.seek(start)
            return stream.read(size)


def unzipped(file: LocalFile, name: str) -> LocalFile:
    try:
        with gzip.open(file.path) as stream:
            return LocalFile.copy_of(stream)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file ({error}). Get a new copy.") from None


def as_utf8(file: LocalFile, name: str, encoding: str | None) -> tuple[LocalFile, str]:
    """Give the file, or a converted copy of it, and the encoding that it was in."""
    sample = file.read(_SAMPLE_BYTES)
    encoding = encoding or chardet.detect(
        sample, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES
    ).get("encoding")
    if encoding is None:
        raise InputError(
            f"{name} is not a table in a known format (CSV, xlsx, xls, ods, Parquet, SPSS, "
            "Stata, SAS or ARFF). If it is text, give its --encoding."
        )
    encoding = codecs.lookup(encoding).name
    if encoding in ("ascii", "utf-8", "utf-8-sig"):
        encoding = "utf-8"
        if not _LONE_CR.search(sample):
            return file, encoding
    copy = LocalFile()
    try:
        with file.path.open(encoding=encoding) as old, copy.path.open("w", encoding="utf-8") as new:
            shutil.copyfileobj(old, new)
    except UnicodeError:
        raise wrong_encoding(name, encoding) from None
    return copy, encoding


def decode(data: bytes, name: str, first_line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise wrong_encoding(f"Line {line} of {name}", "utf-8") from None


def wrong_encoding(what: str, encoding: str) -> InputError:
    return InputError(
        f"{what} is not {encoding.upper()} text. Give the file's --encoding, such as cp1252 "
        "(Western), cp1250 (Central European), cp1251 (Cyrillic) or cp932 (Japanese)."
    )
