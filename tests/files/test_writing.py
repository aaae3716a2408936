import datetime
import decimal
import errno
import os
import signal
import subprocess
import sys

import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from robustda.files.writing import write_table

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def test_only_a_file_with_accents_gets_a_byte_order_mark(tmp_path, monkeypatch):
    monkeypatch.setattr("robustda.files.writing._MOVED_BYTES", 4)
    for last, encoding in (("e", "utf-8"), ("é", "utf-8-sig")):
        write_table(tmp_path / "a.csv", [{"name": ["wren"]}, {"name": [last]}, {"name": [last]}])
        assert (tmp_path / "a.csv").read_bytes() == f"name\nwren\n{last}\n{last}\n".encode(encoding)


def test_booleans_and_bytes_in_csv(tmp_path):
    write_table(tmp_path / "a.csv", [{"flag": [True, None, False], "raw": [b"ab", b"\xff", None]}])
    assert (tmp_path / "a.csv").read_text().split() == ["flag,raw", "True,ab", ",ff", "False,"]


def test_types_in_a_sheet(tmp_path):
    days = [datetime.date(1899, 5, 4), datetime.date(2024, 1, 31)]
    frame = pl.DataFrame(
        {"day": days, "sum": [decimal.Decimal("1.25")] * 2, "raw": [b"ab", b"<r>x</r>"]}
    )
    write_table(tmp_path / "a.xlsx", [frame])
    sheet = CalamineWorkbook.from_path(tmp_path / "a.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python()[1:] == [["1899-05-04", 1.25, "ab"], [days[1], 1.25, "<r>x</r>"]]


def test_too_many_rows_are_refused_before_any_is_made(tmp_path):
    with pytest.raises(ValueError, match="a sheet holds"):
        write_table(tmp_path / "a.xlsx", iter(pytest.fail, None), rows=1_048_576)


def test_a_closed_pipe_on_windows(monkeypatch, capsys):
    def flush():
        monkeypatch.undo()
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys.stdout, "flush", flush)
    with pytest.raises(BrokenPipeError):
        write_table(None, [{"x": [1]}])


WRITER = """
import os, resource, signal, sys
from robustda.files.writing import write_table
from robustda.output import tidy_on_termination

def chunks():
    yield {"x": list(range(5000))}
    if sys.argv[1] != "full":
        signal.raise_signal(int(sys.argv[1]))

signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.argv[1] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
try:
    with tidy_on_termination():
        write_table("out.xlsx", chunks())
except (OSError, KeyboardInterrupt):
    sys.exit(2)
"""


@posix
@pytest.mark.parametrize(
    ("cause", "status"),
    [(f"{signal.SIGTERM:d}", 143), (f"{signal.SIGINT:d}", 2), ("full 9000", 2), ("full 242000", 2)],
)
def test_a_stopped_write_leaves_nothing(tmp_path, cause, status):
    command, settings = [sys.executable, "-c", WRITER, *cause.split()], {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (status, b"", [])
