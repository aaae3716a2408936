"""The Score sheet, recalculated by LibreOffice with rows typed into it."""

import re
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from robustda import FisherLDA, RobustDA, RobustLDA, RobustQDA
from robustda.data.transforms import STEPS, Transforms, whole_rows
from robustda.estimators.inputs import new_values
from robustda.heldout.posteriors import Cap
from robustda.report.sheets import scoring
from robustda.report.sheets.cells import Book
from robustda.report.sheets.scoring.steps import FORMULAS
from robustda.text.spreadsheet import new_workbook

X, Y = load_iris(return_X_y=True)
RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(X, columns=[*"abcd"])
MIXED = NUMBERS.assign(site=RNG.choice(["AA", "Aa", "a*", '="'], 150))
LABELS = np.array(["=1+1", "b", "漢字"])[Y]
STAKES = {"priors": [0.2, 0.7, 0.1], "costs": {("漢字", "b"): 40}}
OFFSETS = pd.DataFrame({"a": X[:, 0] + 1e9, "b": X[:, 1] * 1e-9, "c": X[:, 2] * 1e6 - 1e12})
CLUMPS = MIXED.assign(
    a=X[:, 0] + 6 * (np.arange(150) % 2), b=np.exp(3 * X[:, 1]), c=RNG.standard_t(2, 150) + Y
)
CROSSED = CLUMPS.assign(
    d=np.where(
        RNG.random(150) < 0.3 * (Y == 1) * (np.arange(150) % 7 != 1),
        np.nan,
        X[:, 3] * np.sign(X[:, 1] - 3.05),
    ),
    a=RNG.normal(size=150),
)
SPECTRA = pd.DataFrame(
    (3 + np.sin(np.arange(14) / 3 + X[:, :1] / 4) + RNG.normal(0, 0.1, (150, 14))) * X[:, 1:2]
).add_prefix("w")
RUN = np.delete(np.arange(14), 5)
SCALES = {"a": "log(x - 4)", "b": "-sqrt(5 - x)", "c": "clr", "d": "clr"}
FLAGS = NUMBERS.assign(
    day=np.round(19_000 + 100 * X[:, 0]),
    word=RNG.choice(["true", "false"], 150),
    flag=RNG.random(150) < 0.3 + 0.2 * Y,
)
ROWS = slice(1, None, 7)
FAULTS = {
    "b is blank": [5, None, 1.4, 0.2, "AA"],
    "c is impossible": [5, 3, 1400, 0.2, "AA"],
    "a is not a number": ["five", 3, 1.4, 0.2, "AA"],
    "site is not a known level": [5, 3, 1.4, 0.2, "aa"],
    "d is a code for not measured": [5, 3, 1.4, -9, "AA"],
}


def fitted(estimator, frame, **changes):
    return replace(estimator.fit(frame, LABELS).model_, **changes), frame


def behind(*steps):
    """A rule on spectra after those steps."""
    first = Transforms(steps)
    changed = pd.DataFrame(first.forward(SPECTRA.to_numpy()), columns=SPECTRA.columns)
    return RobustLDA().fit(changed, LABELS).model_.behind(first), SPECTRA


def tempered(estimator):
    model, frame = fitted(estimator, NUMBERS)
    posteriors = replace(model.posteriors, temperature=3.3, shifts=np.array([0.5, -1, 0.5]))
    posteriors = replace(posteriors, cap=Cap(3.0, np.array([0.2, 0.3, 0.5])))
    return replace(model, posteriors=posteriors), frame


CASES = {
    "classical": lambda: fitted(FisherLDA(priors=[0, 0.5, 0.5]), NUMBERS),
    "stakes": lambda: fitted(RobustLDA(missing=[-9, 99], **STAKES), MIXED),
    "quadratic": lambda: fitted(RobustQDA(**STAKES), MIXED),
    "one column": lambda: fitted(RobustQDA(), NUMBERS[["a"]]),
    "offsets": lambda: fitted(RobustLDA(), OFFSETS),
    "quadratic offsets": lambda: fitted(RobustQDA(), OFFSETS),
    "tempered": lambda: tempered(RobustLDA()),
    "tempered quadratic": lambda: tempered(RobustQDA()),
    "scales": lambda: fitted(RobustDA("linear", transforms=SCALES), NUMBERS),
    "mixture": lambda: fitted(RobustDA("mixture", **STAKES), CLUMPS),
    "mixture offsets": lambda: fitted(RobustDA("mixture"), OFFSETS),
    "additive": lambda: fitted(RobustDA("additive", **STAKES), CLUMPS),
    "additive ratios": lambda: fitted(RobustDA("additive", transforms=SCALES), NUMBERS),
    "ensemble": lambda: fitted(RobustDA("ensemble", **STAKES), CROSSED),
    "flags": lambda: fitted(RobustLDA(), FLAGS, source={"dates": ["day"]}),
    "omics": lambda: behind(
        whole_rows.Normalised(RUN, SPECTRA.to_numpy()[0, RUN]),
        whole_rows.Logs(RUN, np.full(13, 8.0)),
    ),
    "spectra": lambda: behind(
        whole_rows.Despiked(RUN, np.full(13, 5.0)),
        whole_rows.StandardNormalVariate(RUN),
        whole_rows.SavitzkyGolay(RUN, 1, 5),
    ),
}


def typed_rows(name, frame):
    if name == "flags":
        frame = frame.assign(day=frame.day + 25_569, word=frame.word == "true")
    rows = frame[ROWS].astype(object).to_numpy().tolist()
    if name == "spectra":
        rows.append([*rows[0][:3], 500.0, *rows[0][4:]])
    return rows + (list(FAULTS.values()) if name == "stakes" else [])


def type_rows(path, rows):
    """Change the Score sheet's cells alone: saving by openpyxl would round the rule's numbers."""
    with ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"].decode()
    for i, row in enumerate(rows, 2):
        for j, value in enumerate(row, 1):
            place, cell = f"{openpyxl.utils.get_column_letter(j)}{i}", f"><v>{value!r}</v>"
            if isinstance(value, str):
                cell = f' t="inlineStr"><is><t>{value}</t></is>'
            elif isinstance(value, bool):
                cell = f' t="b"><v>{value:d}</v>'
            if value is not None:
                sheet = re.sub(f'<c r="{place}"[^>]*/>', f'<c r="{place}"{cell}</c>', sheet)
    with ZipFile(path, "w") as book:
        for name, part in (parts | {"xl/worksheets/sheet1.xml": sheet}).items():
            book.writestr(name, part)


@pytest.fixture(scope="module")
def recalculated(office, tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("books"), {name: f() for name, f in CASES.items()}
    for name, (model, frame) in cases.items():
        with pytest.MonkeyPatch.context() as patch, new_workbook(folder / f"{name}.xlsx") as native:
            patch.setattr(scoring, "READY_ROWS", 30)
            patch.setattr(scoring, "LEAST_READY_ROWS", 30)
            book = Book(native)
            for tab in scoring.model_tabs(model):
                tab.write(book.sheet(tab.name))
        type_rows(folder / f"{name}.xlsx", typed_rows(name, frame))
    out = office("xlsx", *folder.glob("*.xlsx"))
    books = {n: openpyxl.load_workbook(out / f"{n}.xlsx", True, data_only=True) for n in CASES}
    return {name: (*cases[name], list(books[name]["Score"].values)[1:]) for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_formulas_agree_with_predict(recalculated, name):
    model, frame, lines = recalculated[name]
    values, n = new_values(frame[ROWS], model.schema, "test"), frame.shape[1]
    whole = np.flatnonzero(~model.as_used(values)[1].any(axis=1))
    assert len(whole) >= 20
    assert [lines[i][n] for i in whole] == model.predict_labels(values[whole]).tolist()
    found = [lines[i][n + 1 : n + 4] for i in whole]
    np.testing.assert_allclose(found, model.probabilities(values[whole]), rtol=0, atol=1e-9)
    assert not any(lines[-1])


def test_a_faulty_cell_gets_a_note_and_no_class(recalculated):
    for line, fault in zip(recalculated["stakes"][2][22:], FAULTS, strict=False):
        assert line[-1] == f"No class: {fault}"
        assert not any(line[5:-1])
    assert recalculated["spectra"][2][22][-1] == "No class: w3 is a spike"


def test_every_kind_of_step_has_formulas():
    assert set(STEPS) <= set(FORMULAS)
