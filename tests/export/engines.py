"""Each export, run by the real program. A runner gives (predicted, probabilities, note) by row."""

import json
import re
import sqlite3
import subprocess
from xml.sax.saxutils import escape
from zipfile import ZipFile

import duckdb
import openpyxl

SCRIPT = """
import { readFileSync } from "node:fs";
const { predict, predictProba, classes } = await import(process.argv[1]);
const answers = JSON.parse(readFileSync(0, "utf8")).map((row) => {
  try {
    const found = Object.fromEntries(Object.entries(predictProba(row)));
    return [predict(row), JSON.parse(process.argv[2]).map((name) => found[name]), null];
  } catch (error) {
    return [null, null, error.message];
  }
});
console.log(JSON.stringify(answers));
"""


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def in_node(path, frame, classes):
    rows = json.dumps([dict(zip(frame.columns, row, strict=True)) for row in records(frame)])
    words = ["node", "--input-type=module", "-e", SCRIPT, path, json.dumps(list(map(str, classes)))]
    done = subprocess.run(words, input=rows, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def _answers(rows):
    return [(row[0], row[1:-1], row[-1]) for row in rows]


def in_sqlite(path, frame):
    base = sqlite3.connect(":memory:")
    frame.to_sql("data", base, index=False)
    return _answers(base.execute(path.read_text(encoding="utf-8")).fetchall())


def in_duckdb(path, frame):
    base = duckdb.connect()
    base.register("data", frame)
    return _answers(base.execute(path.read_text(encoding="utf-8")).fetchall())


def type_rows(path, frame):
    """Change the Score sheet's cells alone: saving by openpyxl would round the rule's numbers."""
    with ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    cells = {}
    for i, row in enumerate(records(frame), 2):
        for j, value in enumerate(row, 1):
            cell = f"><v>{value!r}</v>"
            if isinstance(value, str):
                cell = f' t="inlineStr"><is><t xml:space="preserve">{escape(value)}</t></is>'
            elif isinstance(value, bool):
                cell = f' t="b"><v>{value:d}</v>'
            if value is not None:
                place = f"{openpyxl.utils.get_column_letter(j)}{i}"
                cells[place] = f'<c r="{place}"{cell}</c>'
    sheet = parts["xl/worksheets/sheet1.xml"].decode()
    sheet = re.sub('<c r="([A-Z0-9]+)"[^>]*/>', lambda found: cells.get(found[1], found[0]), sheet)
    with ZipFile(path, "w") as book:
        for name, part in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            book.writestr(name, part)


def from_sheet(path, frame):
    """Of a workbook that has been recalculated."""
    lines = list(openpyxl.load_workbook(path, True, data_only=True)["Score"].values)
    found = _answers(line[frame.shape[1] :] for line in lines[1 : len(frame) + 1])
    empty = frame.isna().all(axis=1)
    return [
        (*own[:2], "an empty row") if none else own for own, none in zip(found, empty, strict=True)
    ]
