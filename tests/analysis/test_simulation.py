import numpy as np
import pytest
from scipy import stats

from robustda.analysis.simulation.experiment import simulate
from robustda.analysis.simulation.scenarios import KINDS, Scenario

# Classical, reweighted and oracle: means of 4,000 replications by an independent program.
EXPECTED = {
    "clean": (99.7, 99.7, 99.7),
    "overlap": (80.2, 80.1, 80.2),
    "heavy-tails": (74.2, 77.2, 77.6),
    "gross-scale": (58.3, 78.5, 89.9),
    "unit-error": (54.6, 97.0, 97.2),
    "masking": (50.6, 50.9, 89.7),
    "table2-fit": (60.1, 81.9, 81.9),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_scenario_is_within_four_standard_errors(name):
    results = simulate(name, ["classical", "reweighted"]).outcomes[name].results
    for result, expected in zip(results.values(), EXPECTED[name], strict=True):
        assert abs(result.hit_ratio - expected) < 4 * result.standard_error


def test_large_groups_reach_the_bayes_rate_and_the_true_separation():
    scenario = Scenario(sizes=(4000, 4000), dimension=5, separation=2, split=0.5)
    result = simulate(scenario, "classical", replications=10).to_frame().loc["custom", "classical"]
    assert result["hit_ratio"] == pytest.approx(100 * stats.norm.cdf(1), abs=0.7)
    assert result["separation"] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_stated_share_is_spoiled(kind):
    clean, dirty = (
        Scenario(sizes=(50, 30), contamination=share, kind=kind).draw(np.random.default_rng(0))
        for share in (0, 0.1)
    )
    assert np.array_equal((clean.values != dirty.values).any(axis=1), dirty.spoiled)
    assert list(np.bincount(dirty.labels[dirty.spoiled])) == [5, 3]
    assert list(np.bincount(dirty.labels[dirty.training])) == [35, 21]


def test_a_sweep_shows_where_the_papers_rule_breaks():
    found = simulate(methods=["reweighted"], sweep=[0.2, 0.05], replications=10)
    curve = found.to_frame().xs("reweighted", level="method")
    assert list(curve["contamination"]) == [0.05, 0.2]
    assert curve["hit_ratio"].iloc[0] > 95 > 60 > curve["hit_ratio"].iloc[1]


def test_a_scenario_depends_on_the_seed_and_not_on_its_neighbours():
    def run(scenarios, seed):
        return simulate(scenarios, "classical", replications=3, seed=seed).to_dict()["overlap"]

    assert run("overlap", 1) == run(["clean", "overlap"], 1) != run("overlap", 2)


@pytest.mark.parametrize(
    "options", [{"sizes": (1, 5)}, {"contamination": 5}, {"kind": "x"}, {"split": 1}]
)
def test_impossible_scenarios_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))[:4]):
        Scenario(**options)
