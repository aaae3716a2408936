"""Every export against `predict`, in Node, SQLite, DuckDB and LibreOffice."""

import shutil
from dataclasses import replace
from functools import cache

import engines
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from robustda import FisherLDA, InputError, RobustDA, RobustLDA, RobustQDA
from robustda.data.transforms import Transforms, whole_rows
from robustda.errors import muted
from robustda.estimators.inputs import new_values
from robustda.export import export_model, spreadsheet
from robustda.heldout.posteriors import Cap

X, Y = load_iris(return_X_y=True)
RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(X, columns=[*"abcd"])
MIXED = NUMBERS.assign(site=RNG.choice(["AA", "Aa", "O'Brien", '="', "01"], 150))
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
NAMES = MIXED.set_axis(["O'Brien", "</script>", 'a"b', "_r1", "__proto__"], axis=1)
WIDE = pd.DataFrame(
    np.exp(RNG.normal(size=(150, 320)) * 0.4 + np.eye(320)[Y] + RNG.normal(size=(150, 1)))
)
WIDE = WIDE.add_prefix("m")
ORDINARY = 8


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
    "names": lambda: fitted(RobustDA("additive"), NAMES),
    "known": lambda: fitted(
        RobustDA("linear", blanks="low", ranges={"a": (4.5, 30)}, event="b", threshold=0.05), MIXED
    ),
    "one direction": lambda: (RobustLDA("minimax").fit(NUMBERS, Y // 2).model_, NUMBERS),
    "wide": lambda: fitted(RobustDA(), WIDE),
    "panel": lambda: fitted(RobustDA(transforms="normalise+log", max_columns=3), WIDE.iloc[:, :30]),
    "totals": lambda: behind(whole_rows.ByTotal(RUN, SPECTRA.to_numpy()[0, RUN])),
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


@cache
def case(name):
    """A model, and rows: ordinary ones, then some with blanks, unseen levels and extreme values."""
    model, frame = CASES[name]()
    rng, rows = np.random.default_rng(0), frame[1::5].reset_index(drop=True)
    rows = rows.astype({c: object for c in rows if rows[c].dtype.kind not in "fb"})
    for i in range(ORDINARY, len(rows)):
        for column in rng.choice(rows.columns.drop("flag", errors="ignore"), 1 + (i % 4 == 0)):
            if rows[column].dtype == object:
                rows.loc[i, column] = rng.choice(
                    [None, "unseen", f" {rows.loc[i, column]}".upper()]
                )
            else:
                step = frame[column].std() * rng.choice([np.nan, np.nan, 4, -5, 7, 12, 1e4])
                rows.loc[i, column] = (
                    -9 if i == 9 and name == "stakes" else rows.loc[i, column] + step
                )
    return model, rows


def exported(name, path):
    with muted():
        export_model(case(name)[0], path)
    return path


def check(name, answers, least):
    """At least that share of the rows has an answer, and each of the others has a reason."""
    model, rows = case(name)
    with muted():
        values = new_values(rows, model.schema, "test")
        labels, chances = model.predict_labels(values), model.probabilities(values)
    scored = [i for i, (_, _, note) in enumerate(answers) if not note]
    assert len(scored) >= least * len(rows), [note for _, _, note in answers]
    assert [answers[i][0] for i in scored] == labels[scored].tolist()
    np.testing.assert_allclose([answers[i][1] for i in scored], chances[scored], rtol=0, atol=1e-9)
    assert not any(label or any(own or ()) for label, own, note in answers if note)


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize("name", CASES)
def test_the_module_scores_every_row(name, tmp_path):
    model, rows = case(name)
    check(name, engines.in_node(exported(name, tmp_path / "r.mjs"), rows, model.classes), 1)


#: A format may leave these rules' rows with blanks unscored.
LEAST = {"spectra": 0.25, "wide": 0.25}


@pytest.mark.parametrize("name", [name for name in CASES if name not in ("ensemble", "wide")])
def test_the_query_agrees(name, tmp_path):
    rows, path = case(name)[1], exported(name, tmp_path / "r.sql")
    for run in engines.in_sqlite, engines.in_duckdb:
        check(name, run(path, rows), LEAST.get(name, 0.7))


@pytest.mark.parametrize(("name", "why"), [("ensemble", "as trees do"), ("wide", "columns")])
def test_a_rule_that_sql_cannot_hold_is_refused_and_nothing_is_written(name, why, tmp_path):
    with pytest.raises(InputError, match=why):
        exported(name, tmp_path / "r.sql")
    assert not list(tmp_path.iterdir())


def test_the_sheets_agree(office, tmp_path, monkeypatch):
    for setting in "READY_ROWS", "LEAST_READY_ROWS":
        monkeypatch.setattr(spreadsheet, setting, 30)
    for name in CASES:
        rows = case(name)[1]
        rows = rows.assign(day=rows.day + 25_569) if name == "flags" else rows
        engines.type_rows(exported(name, tmp_path / f"{name}.xlsx"), rows)
    folder = office("xlsx", *tmp_path.glob("*.xlsx"))
    for name in CASES:
        check(
            name, engines.from_sheet(folder / f"{name}.xlsx", case(name)[1]), LEAST.get(name, 0.7)
        )


def test_text_or_a_huge_value_gets_a_note_and_no_class(tmp_path):
    rows = NUMBERS[:3].astype(object)
    rows.loc[0, "b"], rows.loc[1, "c"], rows.loc[2, "d"] = "five", 1e200, ""
    path = exported("classical", tmp_path / "r.sql")
    notes = [note for _, _, note in engines.in_sqlite(path, rows)]
    assert notes == ["b is not a number", "c is too large", None]
    if shutil.which("node"):
        found = engines.in_node(exported("classical", tmp_path / "r.mjs"), rows, LABELS[::50])
        assert [note for _, _, note in found] == notes
