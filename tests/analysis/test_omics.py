import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from robustda import InputError, RobustDA, load, rank_columns, run_study
from robustda.cli.main import main

Y = np.repeat(["control", "case"], 30)


def amounts(seed=0, dilution=1.0, raised=0, p=80):
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, 0.4, (60, p)) + rng.normal(5, 1, p) + rng.normal(0, 0.5, (60, 1))
    logs[30:] += np.log(dilution)
    logs[30:, :raised] += 1
    return pd.DataFrame(np.exp(logs)).add_prefix("m")


def reads(seed, p, depth):
    rng = np.random.default_rng(seed)
    shares = np.exp(rng.normal(0, 2.2, p) + rng.normal(0, 1, (60, p)))
    depths = (depth * np.exp(rng.normal(0, 0.25, 60)) * np.repeat([1, 3], 30)).astype(int)
    return np.array([rng.multinomial(n, s / s.sum()) for n, s in zip(depths, shares, strict=True)])


def found(frame):
    return set(frame.index[frame.q_value <= 0.05])


def test_the_effects_are_the_textbooks():
    X = amounts(raised=2, p=6)
    ranked = rank_columns(X, Y)
    for name, row in ranked.iterrows():
        own = row.direction == Y
        assert row.p_value == pytest.approx(stats.kruskal(X[name][own], X[name][~own]).pvalue)
        assert row.auc == pytest.approx(roc_auc_score(own, X[name]))
        assert row.fold_change == pytest.approx(
            stats.gmean(X[name][own]) / stats.gmean(X[name][~own])
        )
    assert ranked.direction.iloc[0] == "case"


def test_dilution_is_a_finding_of_its_own_and_no_marker():
    X = amounts(dilution=3, raised=3)
    with pytest.warns(UserWarning, match="overall level is .* as high in class case"):
        ranked = rank_columns(X, Y)
    assert {"m0", "m1", "m2"} <= found(ranked)
    assert len(found(ranked)) < 6
    assert ranked.attrs["total"]["fold_change"] == pytest.approx(3, rel=0.3)
    assert len(found(rank_columns(X, Y, transforms=None))) > 70


def test_many_raised_columns_do_not_make_the_others_fall_where_rows_are_not_diluted():
    X = np.exp(np.random.default_rng(0).normal(5, 0.3, (60, 60)))
    X[30:, :20] *= 1.5
    ranked = rank_columns(X, Y)
    assert (ranked.direction[ranked.q_value <= 0.05] == "control").sum() <= 2


@pytest.mark.parametrize(("p", "depth"), [(120, 20_000), (500, 500)])
def test_depth_is_no_marker_in_dense_or_sparse_counts(p, depth):
    X = reads(0, p, depth)
    with pytest.warns(UserWarning, match="sequencing depth"):
        assert len(found(rank_columns(X, Y))) <= 1
    model = RobustDA().fit(X, Y)
    assert np.allclose(model.predict_proba(X), model.predict_proba(5 * X))


def test_ratings_and_pixels_are_not_taken_for_reads():
    rng = np.random.default_rng(0)
    pixels = (rng.random((60, 200)) < rng.beta(0.3, 2, 200)) * rng.integers(1, 400, (60, 200))
    for X in rng.integers(1, 6, (60, 200)), pixels.clip(max=255):
        assert not any(
            "by total" in step.kind for step in RobustDA().fit(X, Y).model_.transforms.steps
        )


def test_the_first_lines_give_the_hit_ratio_with_and_without_the_total(tmp_path, capsys):
    amounts(dilution=5).assign(kind=Y).to_csv(path := tmp_path / "t.csv", index=False)
    assert main(["fit", str(path), "--target", "kind", "--folds", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    ratios = result["hit_ratio_by_ablation"]["total"]
    assert ratios["with"] > 85
    assert ratios["without"] < 70
    assert result["total"]["direction"] == "case"


def test_a_marker_that_one_class_lacks_is_found_unless_blanks_are_random(tmp_path):
    X = amounts()
    X.iloc[:27, 0] = np.nan
    assert "m0" in found(rank_columns(X, Y))
    assert "m0" not in found(rank_columns(X, Y, blanks="random"))
    model = RobustDA().fit(X, Y)
    model.save(tmp_path / "m.json")
    new = X.median().to_frame().T
    new["m0"] = np.nan
    assert (load(tmp_path / "m.json").predict(new) == "control").all()


def test_scattered_blanks_are_not_taken_to_be_low():
    for seed in range(5):
        X = amounts(seed).mask(np.random.default_rng(seed).random((60, 80)) < 0.1)
        assert rank_columns(X, Y).equals(rank_columns(X, Y, blanks="random"))


@pytest.mark.parametrize("form", ["linear", "additive"])
def test_the_card_gives_a_low_blank_its_points(form):
    X = amounts(raised=1, p=2).mask(lambda t: t < t.quantile(0.2))
    model = RobustDA(form, transforms=None, blanks="low").fit(X, Y)
    card = model.scorecard()
    points = card[(card.value == "(blank)") | (card.column == "(constant)")][
        ["case", "control"]
    ].sum()
    assert points.control - points.case == pytest.approx(model.decision_function(X[:1] * np.nan)[0])


def aged(seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(np.repeat([50, 62], 30), 8)
    X = pd.DataFrame(rng.normal(size=(60, 60))).add_prefix("m")
    X.iloc[:, :20] += (age[:, None] - 56) / 5
    X.iloc[30:, 20] += 2.5
    return X.assign(age=age, sex=rng.choice(["f", "m"], 60))


def test_adjusted_tests_keep_their_level_and_effects_allow_for_the_covariates():
    tables = [rank_columns(aged(seed), Y, covariates=["age", "sex"]) for seed in range(8)]
    by_age = pd.concat(table.loc[[f"m{j}" for j in range(20)]] for table in tables)
    assert (by_age.p_value < 0.05).mean() < 0.1
    assert by_age.auc.mean() < 0.62
    assert all(table.index[0] == "m20" and "age" not in table.index for table in tables)


def test_a_study_says_what_the_markers_add_to_the_covariates(tmp_path):
    aged(0).assign(kind=Y).to_csv(tmp_path / "t.csv", index=False)
    study = run_study(
        data=tmp_path / "t.csv", target="kind", covariates=["AGE"], folds=3, max_columns=2
    )
    assert "with age alone" in str(study)
    assert {"age", "m20"} <= set(study.model.columns_)
    assert len(study.model.columns_) == 3
    study.model.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").covariates == ["age"]
    with pytest.raises(InputError, match="covariates names 'agee'"):
        RobustDA(covariates=["agee"]).fit(aged(0), Y)


def test_a_sparse_rule_is_normalised_by_the_whole_row(tmp_path, capsys):
    X = amounts(dilution=3, raised=3)
    model = RobustDA(transforms="normalise+log", max_columns=3).fit(X, Y)
    assert model.columns_ == ["m0", "m1", "m2"]
    assert np.allclose(model.predict_proba(X), model.predict_proba(7 * X))
    with pytest.raises(InputError, match="lacks"):
        model.predict(X[model.columns_])
    model.report(X, Y).save(tmp_path / "r.xlsx")
    X.assign(kind=Y).to_csv(data := str(tmp_path / "t.csv"), index=False)
    flags = ["--transform", "normalise+log", "--max-columns", "3", "--folds", "3", "--test", data]
    outputs = ["--model", str(tmp_path / "m.json"), "--report", str(tmp_path / "r.html")]
    assert main(["fit", data, "--target", "kind", *flags, *outputs]) == 0
    assert main(["predict", outputs[1], data, "-o", str(tmp_path / "p.csv")]) == 0
    expected = model.predict_proba(X)
    assert np.allclose(pd.read_csv(tmp_path / "p.csv").p_case, expected[:, 0])
    assert np.allclose(load(outputs[1]).predict_proba(X), expected)
    assert "Volcano plot" in (tmp_path / "r.html").read_text()


def spectra(grid):
    rng, grid = np.random.default_rng(0), np.asarray(grid)
    peaks = np.exp(-(((grid - np.array([[1050], [1120], [1200]])) / 30) ** 2))
    heights = rng.normal(2, 0.2, (60, 3)) + np.outer(Y == "case", [0, 0.5, 0])
    return pd.DataFrame(heights @ peaks, columns=[f"nm{place:g}" for place in grid])


def test_spectra_on_another_grid_are_interpolated(tmp_path, capsys):
    X = spectra(np.arange(1000, 1240, 2.0))
    X += np.random.default_rng(1).normal(0, 0.01, X.shape)
    model = RobustDA().fit(X.assign(site=np.resize(["a", "b"], 60)), Y)
    exact = model.predict_proba(spectra(np.arange(1000, 1240, 2.0)).assign(site="b"))
    shifted = spectra(np.arange(1240.7, 998, -1.9)).assign(site="b")
    with pytest.warns(UserWarning, match="interpolated"):
        assert np.allclose(model.predict_proba(shifted), exact, atol=0.02)
    model.save(tmp_path / "m.json")
    shifted.to_csv(tmp_path / "new.csv", index=False)
    assert (
        main(
            [
                "predict",
                *(str(tmp_path / n) for n in ("m.json", "new.csv")),
                "-o",
                str(tmp_path / "p.csv"),
            ]
        )
        == 0
    )
    assert "interpolated" in capsys.readouterr().err
    assert np.allclose(pd.read_csv(tmp_path / "p.csv").p_case, exact[:, 0], atol=0.02)
    with pytest.raises(InputError, match="too short or too coarse"):
        model.predict(spectra(np.arange(1051, 1240, 2.0)).assign(site="b"))


def test_peaks_at_other_masses_are_not_interpolated():
    masses = np.sort(np.random.default_rng(0).uniform(100, 900, 80))
    model = RobustDA().fit(amounts().set_axis([f"mz{m:.3f}" for m in masses], axis=1), Y)
    with pytest.raises(InputError, match="lacks"):
        model.predict(amounts().set_axis([f"mz{m + 0.01:.3f}" for m in masses], axis=1))
