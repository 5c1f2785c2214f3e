from itertools import pairwise
from pathlib import Path

import pytest
from PIL import Image

from alisp_py.api.animation import Caption
from alisp_py.learning.agent import Decision, Moment

STEADY = "taxi --env-arg slip=0"


@pytest.fixture
def trained(alisp):
    alisp(f"train {STEADY} --steps 1e5 -o p")


def test_the_trace_adds_up_to_the_return(alisp, trained):
    result = alisp(f"run {STEADY} --policy p --trace --json").json
    assert len(result["trace"]) == result["lengths"][0]
    top = result["trace"][0]["stack"][0]
    assert top["form"] == "(get)"
    assert top["reward"] + top["completion"] + top["external"] == pytest.approx(result["mean"], abs=0.01)
    text = alisp(f"run {STEADY} --policy p --trace").out
    assert (text.count("(get)"), text.count("*(action ")) == (1, result["lengths"][0])


def test_watching_changes_nothing(alisp, trained):
    plain = alisp("run taxi --policy p --seed 4 --json").json["returns"]
    for option in ("--render", "--gif a.gif", "--trace"):
        assert alisp(f"run taxi --policy p --seed 4 --json {option}").json["returns"] == plain


def test_frames_follow_each_other_without_a_terminal(alisp):
    text = alisp("run corridor --env FrozenLake-v1 --render --episode-limit 1").out
    assert (text.count("SFFF"), "(root)" in text, "\x1b" in text) == (2, True, False)


def test_a_gif_has_a_frame_for_each_step_and_for_the_end(alisp, trained):
    (length,) = alisp(f"run {STEADY} --policy p --gif a.gif --json").json["lengths"]
    with Image.open("a.gif") as film:
        assert film.n_frames == length + 1


def test_a_long_gif_is_cut_and_says_so(alisp, monkeypatch):
    monkeypatch.setattr("alisp_py.api.animation.MAX_FRAMES", 2)
    assert "first 2 frames" in alisp("run taxi --gif a.gif --episode-limit 5").err


@pytest.mark.parametrize("option", ["--render", "--gif a.gif"])
def test_an_environment_that_cannot_render_is_refused(alisp, option):
    done = alisp(f"run corridor {option}")
    assert (done.status, "does not render" in done.err, Path("a.gif").exists()) == (1, True, False)


def test_hierarchical_greedy_execution_refuses_a_program_with_a_memory(alisp):
    Path("twice.alisp").write_text('(include "corridor") (defun root () (action 1) (action 0))')
    assert "lose the place" in alisp("run twice --hierarchical-greedy").err


def test_a_person_makes_the_choices(alisp):
    done = alisp("run corridor --interactive --json", typed="2\n1\nleft\n9\n2\n2\n2\n")
    assert (done.json["returns"], done.json["truncated"]) == ([-5], 0)
    assert done.err.count("type a number from 1 to 2") == 2


@pytest.mark.parametrize("ending", ["", "q\n"])
def test_a_person_may_leave(alisp, ending):
    result = alisp("run corridor --interactive --episodes 3 --json", typed=f"2\n{ending}").json
    assert (result["returns"], result["truncated"]) == ([-1], 1)


def test_taking_all_advice_is_optimal(alisp, trained):
    done = alisp(f"run {STEADY} --policy p --interactive --episodes 3 --json", typed="\n" * 200)
    assert done.json["truncated"] == 0
    assert [20 - length for length in done.json["lengths"]] == done.json["returns"]
    assert max(done.json["lengths"]) <= 18


def test_advice_looks_through_a_return_to_the_caller(alisp):
    Path("nested.alisp").write_text(
        '(include "corridor") (defun dawdle () (choice how (action 0) nil)) (defun root () (dawdle) (action 1))'
    )
    alisp("train nested --steps 5000 -o p")
    lines = alisp("run nested --policy p --interactive", typed="\n" * 3).out.splitlines()
    best = [(worse.split()[-4], better.split()[1:3]) for worse, better in pairwise(lines) if better.endswith("best")]
    assert [better for _, better in best] == [["nil", "-3.00"], ["nil", "-2.00"], ["nil", "-1.00"]]
    assert best[0][0] == "-4.00"


def test_a_gif_cannot_replace_a_file_of_another_kind(alisp):
    Path("p").write_text("a policy")
    assert (alisp("run taxi --gif p").status, Path("p").read_text()) == (2, "a policy")


def test_a_wide_frame_is_not_cut_off(alisp):
    row = "S" + "F" * 98 + "G"
    done = alisp("run corridor --env FrozenLake-v1 --render --episode-limit 1 --env-arg", f'desc=["{row}"]')
    assert f"{row}   episode 1, step 0" in done.out


def test_a_caption_wraps_the_state_and_keeps_the_innermost_calls():
    stack = [Decision("f", f"(f {depth})", None, True, 0, 0, 0) for depth in range(20)]
    heading, calls = Caption.of(Moment(0, 0, "door-x=1 door-y=2 key=3", stack, 0), 12, 8)
    assert heading[1:] == ["door-x=1", "door-y=2", "key=3", ""]
    assert calls == ["...", "  (f 18)", "    (f 19)"]
