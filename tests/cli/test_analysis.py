from pathlib import Path

import pytest

from alisp_py import Policy

LAKE = """(environment "FrozenLake-v1" :is-slippery nil) (discount 0.5)
(defun root () ((action (choose way '(0 1 2 3))) %s))"""


@pytest.fixture(autouse=True)
def lake(scratch):
    Path("lake.alisp").write_text(LAKE % ":external-depends-on '((obs))")


def test_a_solution_can_be_run(alisp):
    assert alisp("solve lake --method policy-iteration -o p --json").json["value"] == pytest.approx(0.5**5)
    assert alisp("run lake --policy p --json").json["lengths"] == [6]


def test_explain_takes_conditions(alisp):
    (state,) = alisp("explain lake --at way --where obs=14 --json").json["states"]
    assert [option["best"] for option in state["options"]] == [False, False, True, False]


def test_check_always_gives_a_verdict(alisp):
    Path("blind.alisp").write_text(LAKE % ":reward-depends-on nil")
    Path("stuck.alisp").write_text('(include "lake") (defun root () ((action (car (obs))) :depends-on nil))')
    lines = "stuck", "lake", "blind", "blind --static", "corridor", "worlds/taxi"
    outcomes = [(done.status, done.json["verdict"]) for done in (alisp(f"check {line} --json") for line in lines)]
    assert outcomes == [(1, "unproven"), (0, "safe"), (1, "unsafe"), (0, "unproven"), (0, "safe"), (0, "unproven")]


def test_check_gives_warnings_without_failing(alisp):
    Path("idle.alisp").write_text('(include "lake") (defun idle () 1)')
    done = alisp("check idle")
    assert (done.status, "warning" in done.err, "idle" in done.err) == (0, True, True)


def test_what_abstract_writes_is_safe_from_another_folder(alisp):
    Path("out").mkdir()
    assert alisp("abstract lake -o out/small.alisp --json").json["parameters"] > 0
    assert alisp("check out/small.alisp --json").json["verdict"] == "safe"


def test_abstract_records_the_options_and_may_write_in_place(alisp):
    given = "--env-arg is_slippery=false --env-arg map_name=8x8 --gamma 0.5"
    assert alisp(f"abstract lake -o lake.alisp --force {given} --json").json["diagnostics"] == []
    assert alisp("solve lake --abstracted --json").json["value"] == pytest.approx(0.5**13)


def test_a_solution_gives_its_subroutines_as_the_annotations_pool_them(alisp):
    alisp("solve taxi -o exact")
    alisp("solve taxi --abstracted -o pooled")
    for name in ("exact", "pooled"):
        assert alisp(f"train taxi-extended --steps 0 --transfer {name}:navigate -o {name} --force").status == 0
    exact, pooled = (Policy.load(name).tables for name in ("exact", "pooled"))
    assert exact.keys() == pooled.keys() != set()
    for name, table in exact.items():
        expected = dict(zip(pooled[name].rows, pooled[name].values, strict=True))
        assert dict(zip(table.rows, table.values, strict=True)) == pytest.approx(expected, abs=1e-5)
