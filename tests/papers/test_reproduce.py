import json
import sys

import numpy as np
import pytest

import alisp_py
from alisp_py.cli import app
from alisp_py.cli import reproduce as command
from alisp_py.papers import alisp_paper, hexq_paper, trials
from alisp_py.papers.reproduce import RESULTS, results_named


@pytest.fixture
def reproduced(tmp_path, capsys, monkeypatch):
    """Runs one result, with one run of each method, and gives our side of its claims and its table."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper/taxi.alisp").write_text("(not the bundled one")

    def run(name, files):
        assert app.run(["reproduce", name, "--quick", "--runs", "1", "-o", "out", "--json"]) == 0
        (result,) = json.loads(capsys.readouterr().out)["results"]
        assert {path.name for path in (tmp_path / "out").iterdir()} == {name + ending for ending in files}
        return [claim["ours"] for claim in result["claims"]], result["table"]

    return run


def test_results_are_chosen_by_name():
    assert results_named([]) == [*results_named(["alisp"]), *results_named(["HEXQ"])] == list(RESULTS)
    assert results_named(["alisp-figure-5", "alisp-figure-5-left"]) == ["alisp-figure-5-left", "alisp-figure-5-right"]
    assert ", ".join(RESULTS) in command.NAMES
    assert app.run(["reproduce", "hexq-fig"]) == 2


def test_table_1_has_the_equalities_of_the_paper(reproduced):
    ours, table = reproduced("alisp-table-1", [".csv"])
    assert ours == ["none", "1, 2", "1, 2, 3", "1, 3"]
    assert all(row["q"] == pytest.approx(row["reward"] + row["completion"] + row["external"]) for row in table[1::2])


def test_the_values_of_one_move(reproduced):
    _, table = reproduced("alisp-values", [".csv"])
    assert [row["with abstraction"] for row in table] == [1, 24 * 4, 5 * 4]
    assert table[1]["without"] == 24 * (16 + 4)


def test_hierarchical_optimality_costs_only_external_values(reproduced):
    _, table = reproduced("alisp-parameters", [".csv"])
    assert [row["hierarchical"] - row["recursive"] for row in table] == [0, 0, 4 * 20 + 2 * 16]


def test_abstraction_speeds_learning(reproduced, monkeypatch):
    monkeypatch.setattr(alisp_paper, "EVALUATE_EVERY", 50_000)
    _, table = reproduced("alisp-figure-5-left", [".csv", "-curves.csv", ".png"])
    steps = {row["method"]: row["median steps to within 5%"] for row in table}
    assert steps["program with SA"] < steps["Q-learning"]


def test_recursive_optimality_guesses_badly(reproduced, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr(alisp_paper, "STEPS", 50_000)
    monkeypatch.setattr(alisp_paper, "EVALUATE_EVERY", 50_000)
    (worst_hierarchical, best_recursive, _), _ = reproduced("alisp-figure-5-right", [".csv", "-curves.csv"])
    assert float(worst_hierarchical) > float(best_recursive) + 1


def test_the_location_changes_most_often(reproduced):
    _, table = reproduced("hexq-table-1", [".csv"])
    open_moves = (25 * 4 - 20 - 12) / (25 * 6)
    assert table[0]["our mean"] == pytest.approx(2000 * open_moves, rel=0.15)


def test_the_exits_are_those_of_the_paper(reproduced):
    ours, table = reproduced("hexq-regions", [".csv", ".png"])
    assert ours[0] == ours[1]
    assert [(row["state"], row["exits"]) for row in table[:4]] == [(str(at), "load, unload") for at in (0, 4, 20, 23)]


def test_hexq_stores_what_the_paper_counts(reproduced):
    ours, _ = reproduced("hexq-values", [".csv"])
    assert ours[:2] == ["776 = 600 + 160 + 16", "3000"]


def test_hexq_overtakes_the_flat_learner_before_it_breaks_even(reproduced, monkeypatch):
    monkeypatch.setattr(hexq_paper, "TAXI_TRIALS", 550)
    ours, _ = reproduced("hexq-figure-5", [".csv", "-curves.csv", ".png"])
    overtakes, breaks_even = (int(text.split()[-1]) for text in ours[:2])
    assert 1 < overtakes < breaks_even


def test_every_method_learns_hanoi(reproduced, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr(hexq_paper, "FLAT_HANOI_TRIALS", 3000)
    monkeypatch.setattr(hexq_paper, "HANOI_TRIALS", 350)
    _, table = reproduced("hexq-figure-6", [".csv", "-curves.csv"])
    assert [row["final length"] for row in table] == pytest.approx([table[0]["optimal"]] * 3, rel=0.2)
    assert table[2]["steps to converge"] < table[1]["steps to converge"] < table[0]["steps to converge"]


def test_trials_are_counted_to_the_step():
    lengths = trials.by_learner("worlds/hanoi", {"disks": 1, "slip": 0}, 200, 0, learner="flat-q")
    assert (len(lengths), min(lengths), np.median(lengths)) == (200, 1, 1)
    assert sum(lengths[:10]) > 10
    assert trials.trials_to_converge(np.array([[9, 1, 9, 2, 2, 2]]), bound=2, window=3) == 3


@pytest.mark.parametrize("name", ["taxi", "better", "taxi-extended"])
def test_the_annotations_of_the_figures_are_safe(name):
    assert alisp_py.load(f"paper/{name}").check().to_json()["verdict"] == "safe"
