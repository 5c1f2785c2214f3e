"""The command, the files that it writes, and what it refuses."""

import json
import shutil
from pathlib import Path

import pytest

import alisp_py
from alisp_py.cli.app import run
from hexq_compiler import discover

CHUTE = '(environment "factored_worlds.py:chute")\n'


@pytest.fixture
def alisp(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).with_name("factored_worlds.py"), tmp_path)

    def command(*arguments):
        status = run([*map(str, arguments), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return command


def test_the_command_writes_a_formatted_program_its_policy_and_a_picture(alisp):
    status, found = alisp("discover", "worlds/hanoi", "--env-arg", "disks=2", "-o", "h.alisp", "--plot", "h.svg")
    assert status == 0 and [level["exits"] for level in found["levels"]] == [6, 0]
    assert alisp("fmt", "--check", "h.alisp") == (0, alisp("fmt", "h.alisp")[1])
    assert alisp_py.load("h.alisp").evaluate("h.policy").value == pytest.approx(-2.8125)
    assert alisp_py.Policy.load("h.policy").steps == found["steps"]
    assert "Level 2" in Path("h.svg").read_text()


def test_a_project_can_be_moved_and_a_program_kept_elsewhere_finds_its_world(alisp, tmp_path, monkeypatch):
    Path("project").mkdir()
    Path("elsewhere").mkdir()
    Path("factored_worlds.py").rename("project/factored_worlds.py")
    Path("project/world.alisp").write_text('(environment "factored_worlds.py:errands")')
    found = discover(alisp_py.load("project/world.alisp", env_args={"size": 2}, gamma=0.99))
    found.save("project/near.alisp")
    found.save("elsewhere/far.alisp")
    monkeypatch.chdir("elsewhere")
    far = alisp_py.load("far.alisp")
    (tmp_path / "project").rename(tmp_path / "moved")
    near = alisp_py.load("../moved/near.alisp")
    assert near.discount == far.discount == 0.99
    assert near.run("../moved/near.policy", episodes=9).returns == far.run("far.policy", episodes=9).returns


def test_names_that_the_world_uses_are_left_alone(alisp):
    names = "(defun reach-place () (nth 0 (obs))) (defvar to-place 3) (defvar finish 0) (defun root () (action 0))"
    features = "(deffeature place (reach-place)) (deffeature b (nth 1 (obs))) (deffeature c (list (nth 2 (obs))))"
    Path("world.alisp").write_text(f"{CHUTE} {names} {features} (defstate place b c)")
    paper = "--method", "paper", "--level-steps", 1000, "--steps", 9000
    assert "(to-place-2)" in alisp("discover", "world.alisp", *paper)[1]["text"]
    assert "(call finish-2)" in alisp("discover", "world.alisp", "-o", "found.alisp")[1]["text"]
    assert alisp("run", "found.alisp", "--policy", "found.policy", "--episodes", 50)[1]["mean"] > -13


def test_a_cut_is_a_warning(alisp):
    status, found = alisp("discover", "worlds/rooms", "--steps", 50)
    assert status == 0 and found["cut_short"] and "cut short" in found["diagnostics"][0]["message"]


@pytest.mark.parametrize(
    ("options", "step", "cut_short"),
    [
        ([], 900, True),
        (["--method", "paper"], 900, True),
        (["--method", "paper", "--level-steps", 500], 6000, False),
    ],
)
def test_ctrl_c_saves_what_was_found(alisp, options, step, cut_short):
    Path("world.alisp").write_text(f'(environment "factored_worlds.py:interrupted" :step {step})')
    status, found = alisp("discover", "world.alisp", "-o", "found.alisp", *options)
    assert (status, found["interrupted"], found["cut_short"], found["steps"]) == (130, True, cut_short, step - 1)
    assert "saved in found.alisp" in found["diagnostics"][0]["message"]
    assert len(alisp_py.load("found.alisp", env_args={"step": 0}, episode_limit=30).run("found.policy").returns) == 1


def test_a_crash_of_the_environment_is_an_error_and_saves_what_was_found(alisp):
    Path("world.alisp").write_text('(environment "factored_worlds.py:interrupted" :step 50 :crash t)')
    status, found = alisp("discover", "world.alisp", "-o", "found.alisp")
    fault, warning = (each["message"] for each in found["diagnostics"])
    assert status == 1 and "unplugged" in fault and "saved in found.alisp" in warning
    assert alisp_py.Policy.load("found.policy").steps == 49


def test_an_unfinished_discovery_replaces_nothing(alisp):
    Path("world.alisp").write_text('(environment "factored_worlds.py:interrupted" :step 50)')
    Path("found.alisp").write_text("finished")
    _, found = alisp("discover", "world.alisp", "-o", "found.alisp", "--force")
    assert (found["program"], found["policy"]) == ("found.partial.alisp", "found.partial.policy")
    assert Path("found.alisp").read_text() == "finished" and alisp_py.Policy.load(found["policy"]).steps == 49
    with pytest.raises(KeyboardInterrupt):  # from Python it is kept only on request, so that a loop of runs stops
        discover("world.alisp")


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ('(environment "CartPole-v1")', [], "defstate"),
        ('(environment "CartPole-v1") (deffeature angle (nth 2 (obs))) (defstate angle)', [], "`angle` is continuous"),
        ('(environment "factored_worlds.py:vault" :cost 1e200)', [], "too large"),
        (f"{CHUTE} (defstate)", [], "1 to 64 variables"),
        (f"{CHUTE} (discount 0.9)", ["--method", "paper"], "no discount"),
        (CHUTE, ["-o", "world.alisp"], "the program itself"),
        ('(include "inner")', ["-o", "inner.alisp", "--force"], "includes it"),
        (CHUTE, ["-o", "found.policy"], "NAME.alisp"),
        (CHUTE, ["-o", "missing/found.alisp"], "folder does not exist"),
    ],
)
def test_refusals_name_their_cause_and_harm_nothing(alisp, text, options, words):
    Path("inner.alisp").write_text(CHUTE)
    Path("world.alisp").write_text(text)
    status, result = alisp("discover", "world.alisp", *options)
    assert status == 1 and words in json.dumps(result["diagnostics"])
    assert (Path("world.alisp").read_text(), Path("inner.alisp").read_text()) == (text, CHUTE)
