import csv
import io
import json
import re
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustda
from robustda.cli import console
from robustda.cli.main import main
from robustda.estimators.evaluation import compare, validate
from robustda.progress import Job, track
from robustda.text.terminal import aligned, clip, width

EXAMPLES = Path(__file__).parents[2] / "examples"
CLEAN, SLIPS = EXAMPLES / "penguins.csv", EXAMPLES / "penguins_planted_slips.csv"
COMMAND = [sys.executable, "-m", "robustda"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")

    def call(*words, status=0):
        found = main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert found == status, err
        return json.loads(out, parse_constant=pytest.fail) if "--json" in words else out, err

    return call


def table(n=120, p=4, labels=("a", "b"), gap=3.0):
    y = np.arange(n) % len(labels)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, p)) + gap * rng.choice([-0.5, 0.5], (len(labels), p))[y]
    return pd.DataFrame(values.round(4)).add_prefix("v").assign(y=np.array(labels)[y])


def fit(run, frame, *words):
    frame.to_csv("data.csv", index=False)
    return run("fit", "data.csv", "--target", "y", *words)


def test_the_example_finds_its_planted_slips_and_shows_the_gain(run):
    planted = set(re.findall(r"\| (\d+) \| `(\w+)`", (EXAMPLES / "README.md").read_text()))
    differing = pd.read_csv(CLEAN).ne(pd.read_csv(SLIPS)).stack()
    assert {(str(i + 1), name) for i, name in differing[differing].index} == planted
    found, _ = run("fit", SLIPS, "--target", "species", "--json", "--suspects", "s.csv")
    assert found["rows"] == 342
    assert found["classes"] == {"Adelie": 151, "Chinstrap": 68, "Gentoo": 123}
    assert found["hit_ratio"]["auto"] > 97 > 90 > found["hit_ratio"]["classical"]
    assert planted <= {(str(s["row"]), s["column"]) for s in found["suspects"]}
    assert len(found["tables"]["eigenvalues"]) == 2
    written = csv.DictReader(Path("s.csv").read_text().splitlines())
    assert [int(row["row"]) for row in written] == [s["row"] for s in found["suspects"]]


def test_fit_prints_each_part_and_saves_a_rule_that_predicts(run):
    out, err = run("fit", SLIPS, "--target", "species", "--model", "m.json")
    for part in ("342 rows", "Rule: linear", "Confusion", "separation", "row 37: body_mass_g is"):
        assert part in out
    assert not err
    predicted = pd.read_csv(io.StringIO(run("predict", "m.json", CLEAN)[0]))
    assert (predicted["predicted"] == predicted["species"]).mean() > 0.97


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--select", "--folds", "4", "--seed", "3"], {"select": True, "folds": 4, "seed": 3}),
        (["--validation", "split", "--repeats", "5"], {"scheme": "split", "repeats": 5}),
        (["--group", "who"], {"groups": [f"s{i // 6}" for i in range(120)]}),
    ],
)
def test_python_gives_the_same_results(run, flags, options):
    frame = table(gap=1)
    extra = {"who": options["groups"]} if "groups" in options else {}
    found, _ = fit(run, frame.assign(**extra), "--json", "--costs", "a:b=2", *flags)
    model = robustda.RobustLDA(costs={("a", "b"): 2})
    expected = validate(model, frame.drop(columns="y"), frame["y"], **options)
    assert found["hit_ratio"] == pytest.approx(expected.to_frame()["hit_ratio"].to_dict())


def test_compare_agrees_with_python(run):
    found, _ = run("compare", SLIPS, "--target", "species", "--methods", "classical,auto", "--json")
    frame = pd.read_csv(SLIPS)
    expected = compare(frame.drop(columns="species"), frame["species"], ["classical", "auto"])
    assert list(found) == ["auto", "classical"]
    for name, row in expected.to_dict().items():
        assert found[name]["hit_ratio"] == pytest.approx(row["hit_ratio"])
        assert found[name]["standard_error"] == pytest.approx(row["standard_error"])


def test_priors_and_costs_reach_the_model_even_with_colons_in_labels(run):
    flags = "--priors", "a:1=0.2,b=80%", "--costs", "a:1:b=5", "--model", "m.json"
    fit(run, table(labels=("a:1", "b")), *flags)
    model = robustda.load("m.json").model_
    assert model.priors == pytest.approx([0.2, 0.8])
    assert model.costs.tolist() == [[0, 5], [1, 0]]


def test_the_report_and_the_workbook_are_written_and_try_the_other_form(run):
    found, _ = fit(run, table(), "--report", "r.html", "--workbook", "w.xlsx", "--json")
    assert "auto-quadratic" in found["hit_ratio"]
    assert "robustda fit data.csv --target y" in Path("r.html").read_text(encoding="utf-8")
    assert Path("w.xlsx").read_bytes().startswith(b"PK")


def test_blanks_give_one_notice_or_a_reason(run):
    frame = table()
    frame.loc[::5, "v0"] = np.nan
    found, err = fit(run, frame, "--json")
    assert list(found["hit_ratio"]) == ["auto", "reweighted", "classical"]
    assert err.count("96 complete rows of 120") == 1
    assert "classical" in fit(run, frame, "--method", "classical")[0]
    frame.loc[frame["y"] == "a", "v1"] = np.nan
    assert (
        "Left out: reweighted and classical. Too few rows are complete. Class 'a'"
        in fit(run, frame)[0]
    )


def test_a_test_file_is_scored(run):
    found, _ = run("fit", SLIPS, "--target", "species", "--test", CLEAN, "--json", "--model", "m")
    frame = pd.read_csv(CLEAN)
    expected = 100 * robustda.load("m").score(frame.drop(columns="species"), frame["species"])
    assert found["test"]["methods"]["auto"]["hit_ratio"] == pytest.approx(expected)


def test_a_streamed_table_is_fitted_whole_and_says_what_was_sampled(run):
    frame, flags = table(3000), ("--stream-above", "0.001")
    out, _ = fit(run, frame, *flags, "--method", "classical", "--model", "m.json")
    assert "fitted on all rows. A sample of" in out
    assert robustda.load("m.json").means_ == pytest.approx(frame.groupby("y").mean().to_numpy())
    _, err = run("fit", "data.csv", "--target", "y", *flags, "--method", "mcd", status=2)
    assert "needs all rows in memory" in err


@pytest.mark.parametrize("shape", [{"labels": tuple("abcdefghijklmnopqrstuvwxyz")}, {"p": 200}])
def test_large_shapes_stay_short(run, shape):
    lines = fit(run, table(n=520, **shape), "--folds", "2")[0].splitlines()
    assert len(lines) < 75
    assert max(map(len, lines)) <= 100


def test_users_text_is_shown_not_obeyed(run):
    out, err = fit(run, table(labels=("\x1b[2Jx", "漢字")).rename(columns={"v0": "a\x07\u202eb"}))
    assert not re.search("[\x1b\x07\u202e]", out + err)
    assert len({width(line) for line in out.split("\n\n")[1].splitlines()[:3]}) == 1


def test_wide_and_combining_characters_line_up():
    assert aligned([["漢字", 1], ["e\u0301", 22]]) == "  漢字   1\n  e\u0301     22"
    assert width(clip("漢" * 40, 11)) <= 11


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit none.csv --target y", "none.csv"),
        ("fit data.csv --target klass", "'class'"),
        ("fit data.csv --target one", "one class"),
        ("fit data.csv", "--target"),
        ("fit none.csv --target y --method atuo", "Did you mean 'auto'"),
        ("fit data.csv --target class --model data.csv", "over the input"),
        ("fit data.csv --target class --model m.json --report no/r.html", "does not exist"),
        ("fit data.csv --target class --priors a=0.5,c=0.5", "'c'"),
        ("fit data.csv --target class --costs a=2", "TRUE:PREDICTED"),
        ("fit data.csv --target class --pooling 0.5", "--quadratic"),
        ("fit data.csv --target class --shrinkage 2", "from 0 to 1"),
        ("fit data.csv --target class --repeats 5", "--validation split"),
        ("compare data.csv --target class --methods auto,nope", "no method 'nope'"),
        ("simulate claen", "Did you mean 'clean'"),
        ("simulate --replications 0", "replications"),
        ("simulate --kind cells", "--contamination"),
        ("fly", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(run, words, message):
    table().rename(columns={"y": "class"}).assign(one="x").to_csv("data.csv", index=False)
    out, err = run(*words.split(), status=2)
    assert not out
    assert err.count("robustda: error:") == 1
    assert message in err.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_simulate_prints_the_papers_tables_and_takes_a_design(run):
    out, _ = run("simulate", "clean", "table2-fit", "--replications", "3")
    assert all(part in out for part in ("Table 1", "Table 2", "81.1", "Separation"))
    flags = "--sizes", "40,60", "--contamination", "0,10%", "--replications", "1"
    found, _ = run("simulate", *flags, "--methods", "classical-quadratic", "--json")
    assert list(found) == ["custom 0%", "custom 10%"]
    assert found["custom 0%"]["classical-quadratic"]["standard_error"] is None


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--version"], {"numpy"}),
        (["fit", "--help"], {"polars", "scipy"}),
        (["fit", str(CLEAN), "--target", "species"], {"sklearn", "pandas", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(words, unwanted):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not unwanted & set(re.findall(r"\| +(\w+)", done.stderr))


def test_a_closed_pipe_is_silent():
    words = [*COMMAND, "simulate", "clean", "--replications", "2"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


def test_ctrl_c_stops_cleanly(run, monkeypatch, request):
    # A job that a shell starts in the background ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(
        "robustda.model.storage.json.dumps", lambda *_, **__: signal.raise_signal(2)
    )
    _, err = run("fit", CLEAN, "--target", "species", "--model", "m.json", status=130)
    assert err == "robustda: stopped.\n"
    assert not list(Path().iterdir())


def test_progress_shows_once_a_job_has_lasted_and_notices_come_once(monkeypatch):
    shown = threading.Event()

    class Log(io.StringIO):
        def flush(self):
            shown.set()

    monkeypatch.setattr(console, "QUIET_SECONDS", 0.01)
    with console.Console(log := Log()).watching():
        for _ in track(range(3), "Waiting"):
            assert shown.wait(30)
            warnings.warn("Mind the gap.", stacklevel=1)
    assert log.getvalue() == "Waiting: 0 of 3\nnote: Mind the gap.\n"


def test_progress_gives_the_time_left_of_the_job_that_has_lasted(monkeypatch):
    monkeypatch.setattr(console, "monotonic", lambda: 30.0)
    jobs = [Job("Validating", 10, started=0, done=2), Job("Fitting classes", 3, started=29.5)]
    assert console._progress(jobs, bar=False) == "Validating: 2 of 10, 02:00 left"


def test_our_own_fault_is_reported_as_ours(run, monkeypatch):
    monkeypatch.setattr("robustda.analysis.study.fit_all", lambda *_, **__: int("x"))
    words = "fit", CLEAN, "--target", "species"
    _, err = run(*words, status=1)
    assert "internal error: ValueError" in err
    assert "Traceback" not in err
    assert "Traceback" in run(*words, "--traceback", status=1)[1]


def test_noise_in_groups_gets_no_sure_calls(run):
    """A mixture can learn each subject, which says nothing of a new one."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(30), 12)
    cells = 2 * rng.normal(size=(30, 6))[who] + 0.5 * rng.normal(size=(360, 6))
    pd.DataFrame(cells).add_prefix("m").assign(who=who, kind=who % 2).to_csv("g.csv", index=False)
    run("fit", "g.csv", "--target", "kind", "--group", "who", "--folds", 5, "--model", "g.json")
    model = robustda.load("g.json")
    assert (model.form, model.form_) == ("auto", "linear")
    assert model.predict_proba(2 * rng.normal(size=(500, 6))).max() < 0.95
