"""What the pages say."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest

from robustda import RobustDA
from robustda.analysis.simulation.experiment import simulate
from robustda.methods import NAMES, Huber
from robustda.model.recipe import Flexible
from robustda.report.contents import Contents, findings
from robustda.report.page import write_report
from robustda.report.simulation_page import write_simulation
from robustda.text.names import told_apart
from robustda.text.words import percent

RNG, LABELS = np.random.default_rng(0), np.arange(400) % 2
NOISE = RNG.normal(size=(3, 400))


def answers(study):
    return [finding.answer for finding in findings(study)]


def text_of(study, folder):
    write_report(study, folder / "r.html")
    return unescape((folder / "r.html").read_text(encoding="utf-8"))


def test_findings_follow_the_data(studied):
    rings = {"a": NOISE[0] * (1 + 4 * LABELS), "b": NOISE[1] * (1 + 4 * LABELS)}
    assert "A quadratic rule would do better." in answers(studied(rings, LABELS)[0])
    chance = studied({"a": NOISE[0], "b": NOISE[1]}, LABELS)[0]
    assert "not clearly better" in answers(chance)[0]
    signal = NOISE[2] + 4 * LABELS + 10
    signal[:20] *= 100
    found = answers(studied({"a": NOISE[0], "b": signal}, LABELS)[0])
    assert {"Robustness mattered.", "The column that matters most is b."} <= set(found)


def test_a_gain_from_shrinkage_is_not_put_down_to_robustness(studied):
    labels = np.arange(70) % 2
    values = np.random.default_rng(1).normal(size=(60, 70)) + 0.5 * labels
    values[0, 0] = 6
    study = studied({f"v{j}": column for j, column in enumerate(values)}, labels)[0]
    assert study.validation.difference("auto", "classical").real
    assert study.robustness.answer == "Robustness made no clear difference."
    assert "shrinkage" in study.robustness.evidence


def test_robustness_can_matter_for_the_probabilities_alone(studied):
    signal = NOISE[2] + 5 * LABELS
    signal[:8] += [40, 40, -40, -40] * 2
    study = studied({"b": signal}, LABELS)[0]
    assert study.robustness.answer == "Robustness mattered for the probabilities."


def test_a_heavy_loss_of_weight_comes_first(studied):
    signal = NOISE[2] + 5 * LABELS
    signal[1:120:2] = RNG.uniform(-1e4, 1e4, 60)
    study = studied({"a": NOISE[0] * np.where(abs(signal) > 20, 1e3, 1), "b": signal}, LABELS)[0]
    assert re.match(r"The fit took over a fifth .* class 1 \(3\d%\)", answers(study)[0])


def test_moved_priors_are_named_as_such(flowers, tmp_path):
    study = flowers[0].renamed(flowers[0].source, "")
    moved = replace(study.model.posteriors, priors=np.array([0.3, 0.3, 0.4]))
    vars(study)["models"] = study.models | {"auto": replace(study.model, posteriors=moved)}
    said = re.findall(r"priors (?:are )?(?=moved|from)(\w+)", text_of(study, tmp_path))
    assert said == ["moved"] * 3


@pytest.mark.parametrize("method", NAMES)
def test_each_work_that_the_methods_cite_is_listed(studied, method):
    study = studied(
        {"a": NOISE[0, :40] + LABELS[:40], "b": NOISE[1, :40]}, LABELS[:40], method=method
    )
    paragraph, references = Contents(study[0]).methods
    years = set(re.findall(r", (\d{4})[;)]", paragraph))
    assert years == set(re.findall(r"\((\d{4})\)", " ".join(references)))


def test_the_methods_say_what_was_run(studied):
    def paragraph(**recipe):
        columns = {"a": NOISE[0] * (1 + LABELS), "b": NOISE[1] + LABELS}
        return Contents(studied(columns, LABELS, **recipe)[0]).methods.paragraph

    assert "first set aside" in paragraph(method="huber")
    assert "first set aside" not in paragraph(method=Huber(gross=0))
    assert "reweighted up to 3 times" in paragraph(method="mwcd")
    assert "the weight 0.005" in paragraph(method="classical", quadratic=True, pooling=0.005)


def test_a_mixture_is_described_and_its_tables_say_whose_they_are(studied, tmp_path):
    place = np.where(LABELS, 6 * (np.arange(400) % 4 - 2), 0)
    columns = {"a": NOISE[0] + place + 100, "b": np.exp(NOISE[1] + LABELS)}
    study = studied(columns, LABELS, flexible=Flexible("mixture", {"b": "log"}))[0]
    text = text_of(study, tmp_path)
    assert "form is mixture, with 1 column transformed." in text
    assert "describe a linear rule" in text
    assert re.search(r"a is 10[56]\.?\d* against 9[34]", text)
    assert "Hastie, T." in text
    means = RobustDA("linear", transforms={1: "log"}).fit(np.c_[*columns.values()], LABELS)
    table = means.summary().group_statistics.loc["log(x1)"]
    assert table["mean (classical)"].iloc[0] == pytest.approx(NOISE[1, ::2].mean())


def test_folders_stay_off_the_page(flowers, tmp_path):
    command = "robustda fit '/home/a b/data.csv' --report=/srv/out/r.html --test ../up/t.csv"
    source = replace(
        flowers[0].source,
        name="/home/a b/data.csv",
        command=command,
        notices=("In /home/a b/data.csv.",),
    )
    text = text_of(flowers[0].renamed(source, ""), tmp_path)
    assert "robustda fit data.csv --report=r.html --test t.csv" in text
    assert "/home" not in text


@pytest.mark.parametrize("most", [12, 22, 32])
def test_long_names_stay_distinct(most):
    names = [
        f"{a} of dissolved {b} in the filtered sample, mg/l"
        for a in ("Mean", "漢字")
        for b in "KNS"
    ]
    names += ["x" * 40 + tail + "y" * 40 + end + "z" * 40 for tail in "ab" for end in "cd"]
    short = told_apart(names, most)
    assert len(set(short)) == len(names)
    assert max(map(len, short)) <= most


def test_percentages_are_plain():
    shares = 1, 0.9999, 0.0001, 0, 0.125
    assert [*map(percent, shares)] == ["100.0%", "over 99.9%", "under 0.1%", "0.0%", "12.5%"]


@pytest.mark.parametrize(
    ("p", "recipe", "figures"),
    [(1, {"method": "classical"}, 7), (3, {"quadratic": True}, 8), (400, {}, 8)],
)
def test_two_class_reports_of_any_shape(studied, tmp_path, p, recipe, figures):
    labels = np.arange(40) % 2
    values = np.random.default_rng(0).normal(size=(p, 40)) + labels
    study, _ = studied({f"v{j}": column for j, column in enumerate(values)}, labels, **recipe)
    write_report(study, tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert text.count("<figure") >= figures
    assert "ROC curve" in text
    assert not re.search(r"\bnan\b", text)


def test_simulation_has_the_papers_tables_and_four_figures(tmp_path):
    found = simulate(["clean", "overlap", "table2-fit"], replications=3)
    write_simulation(found, tmp_path / "s.html", "robustda simulate")
    text = unescape((tmp_path / "s.html").read_text(encoding="utf-8"))
    assert text.count("<figure") == 4
    assert text.count("matched by scenario") == 2
    assert f"<td>{found.outcomes['table2-fit'].results['reweighted'].hit_ratio:.1f}</td>" in text


def test_a_sweep_gives_a_breakdown_curve(tmp_path):
    found = simulate(methods=["classical", "reweighted"], replications=3, sweep=[0, 0.05, 0.3])
    write_simulation(found, tmp_path / "s.html")
    text = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "classical breaks at 5%, reweighted breaks at 30%" in text
    assert text.count("<figure") == 1
