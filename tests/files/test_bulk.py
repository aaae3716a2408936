"""Polars reads regular text in bulk. Whatever the text, it must give what the csv module gives."""

import warnings

import numpy as np
import pandas as pd
import pytest

from robustda import InputError, read_table

ODD = ["", " ", "NA", "-", "?", "nan", "inf", "1e3", "+2", " 7", "7 ", "1.234", "1,234", "<0.5"]
ODD += ["5%", "(3)", "0x10", "1_0", "bdl", "3+", "2-4", "#N/A", "é", '5"', "a\nb", "a;b", "007"]


def random_text(random):
    delimiter, mark = [(",", "."), (";", ","), ("\t", "."), ("|", ",")][random.integers(4)]
    n, dirt = 80, random.choice([0, 0.003, 0.05])
    columns = {
        "x": [f"{x:.2f}".replace(".", mark) for x in random.normal(size=n)],
        "count": random.integers(0, 2000, n).astype(str),
        "kind": random.choice(["wren", "blue tit", "NA"], n),
        "y": [f"{x:.1e}".replace(".", mark) for x in random.lognormal(size=n)],
    }
    names, quote_all = random.permutation(list(columns)), random.random() < 0.2

    def written(cell):
        cell = random.choice(ODD) if random.random() < dirt else cell
        if quote_all or set(cell) & {delimiter, "\n", '"'}:
            return '"' + cell.replace('"', '""') + '"'
        return cell

    lines = [delimiter.join(written(columns[name][row]) for name in names) for row in range(n)]
    if random.random() < 0.3:
        lines.insert(random.integers(30, n), random.choice(["", delimiter * 3, f"1{delimiter}2"]))
    return str(random.choice(["\n", "\r\n"])).join([delimiter.join(names), *lines, ""])


def outcome(path):
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        try:
            return read_table(path), [str(notice.message) for notice in notices]
        except InputError as error:
            return pd.DataFrame(), [str(error)]


@pytest.mark.parametrize("seed", range(60))
def test_bulk_and_cell_by_cell_agree(save, monkeypatch, seed):
    path = save(random_text(np.random.default_rng(seed)))
    expected, notices = outcome(path)
    monkeypatch.setattr("robustda.files.formats.delimited._BULK_BYTES", 200)
    monkeypatch.setattr("robustda.files.formats.delimited._PIECE_BYTES", 400)
    found, said = outcome(path)
    pd.testing.assert_frame_equal(found, expected)
    assert said == notices
