from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import alisp_py
from alisp_py import ALispError, Policy
from alisp_py.cli.app import run
from alisp_py.learning.tuning import tuner

AIM = "(defun root () (action (list (tune a -4.0 4.0) (tune b 0 20))))"
DOORS = "(defun root () (action (list (tune key '(0 1 2)) 0)) (action (list (choose door '(0 1 2)) 1)))"
LAKE = '(environment "FrozenLake-v1" :is-slippery nil) (discount 0.9)\n'


class Darts(gymnasium.Env):
    """Each of 1 to 5 throws costs its squared distance from (1.5, 3), with noise. It counts its steps."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.Box(-50, 50, (2,))
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(1, 6)
        return 0, {}

    def step(self, action):
        Darts.steps, self.left = Darts.steps + 1, self.left - 1
        return 0, -((action[0] - 1.5) ** 2) - (action[1] - 3) ** 2 + np.random.normal(0, 0.1), not self.left, False, {}


class Doors(gymnasium.Env):
    """Take a key, then open a door. Key 0 opens door 0 for 1, and key 2 opens door 1 for 5."""

    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.MultiDiscrete([3, 2])

    def reset(self, *, seed=None, options=None):
        self.key = None
        return 0, {}

    def step(self, action):
        if not action[1]:
            self.key = action[0]
        return 0, {(0, 0): 1, (2, 1): 5}.get((self.key, action[0]), 0) * action[1], bool(action[1]), False, {}


def test_it_finds_a_float_and_an_integer_in_just_the_steps_given():
    program, seen = alisp_py.loads(AIM, env=Darts), []
    tuner, before = program.learner(), Darts.steps
    with pytest.MonkeyPatch.context() as patch:  # the final evaluation is not training
        patch.setattr(tuner, "report", lambda *_: seen.append(Darts.steps - before))
        tuner.learn(3000)
    assert seen == [3000] == [tuner.steps]
    assert tuner.policy.constants == {"a": pytest.approx(1.5, abs=0.05), "b": 3}
    assert type(tuner.policy.constants["b"]) is int
    assert program.task.constants == {"a": 0.0, "b": 10}


def test_the_summary_the_curve_and_the_saved_policy(tmp_path):
    program = alisp_py.loads(AIM, env=Darts, constants={"a": 1.5})
    training = program.train(1000, evaluate_every=250)
    assert [steps for steps, _ in training.curve] == [250, 500, 750, 1000]
    assert training.to_json()["constants"] == {"a": 1.5, "b": 3}
    assert "constants    a = 1.5\n             b = 3" in repr(training)
    training.policy.save(tmp_path / "p")
    assert abs(alisp_py.loads(AIM, env=Darts).run(tmp_path / "p", episodes=20).mean) < 0.3


def test_a_search_that_is_stopped_goes_on_as_if_it_never_had(tmp_path):
    def scores(policy):
        return policy.memory["tuning"]["scores"]

    program = alisp_py.loads(AIM, env=Darts)
    whole, tuner = program.train(600, seed=4).policy, program.learner(seed=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("alisp_py.learning.tuning.tuner.SECONDS_BETWEEN_CALLBACKS", 0)
        tuner.learn(600, callback=lambda progress: progress.steps < 130)
    tuner.policy.save(tmp_path / "p")
    assert 130 <= tuner.steps < 140
    assert tuner.policy.memory["tuning"]["played"]
    resumed = program.train(600, resume=tmp_path / "p").policy
    assert scores(resumed)[: len(scores(whole))] == scores(whole)
    assert resumed.steps == tuner.steps + 600


def test_a_short_resumption_or_an_edit_loses_nothing():
    program = alisp_py.loads(AIM, env=Darts)
    policy = program.train(1500).policy
    assert program.train(8, resume=policy, seed=9).constants == policy.constants
    edited = alisp_py.loads(AIM.replace("b 0 20", "b 5 20"), env=Darts)
    assert edited.train(0, transfer=[policy]).constants == {"a": policy.constants["a"], "b": 12}


def test_an_interrupt_keeps_the_progress():
    def interrupt(progress):
        if progress.steps > 1500:
            raise KeyboardInterrupt

    training = alisp_py.loads(AIM, env=Darts).train(10**7, callback=interrupt)
    assert training.interrupted
    assert training.mean_return > -1


def test_a_restart_of_the_search_does_not_lose_the_best_constants_so_far(monkeypatch):
    monkeypatch.setattr(tuner, "SECONDS_BETWEEN_CALLBACKS", 0)
    learner, kept = alisp_py.loads(AIM, env=Darts).learner(), []

    def checkpoint(progress):
        if progress.steps > 1500:
            kept.append(learner.policy.constants)
        return progress.steps < 4200  # it has converged and restarted twice by then

    learner.learn(10**7, callback=checkpoint)
    assert all(each == {"a": pytest.approx(1.5, abs=0.5), "b": 3} for each in kept)


@pytest.mark.parametrize("damage", [{"scores": [[1.0]]}, {"played": [[0]]}, {"best_score": "high"}, {"seed": []}])
def test_a_damaged_memory_is_an_error(damage):
    program = alisp_py.loads(AIM, env=Darts)
    policy = program.train(100).policy
    with pytest.raises(ALispError, match="damaged"):
        program.learner(resume=replace(policy, memory={"tuning": policy.memory["tuning"] | damage}))


def test_the_result_does_not_depend_on_the_jobs():
    here, there = (alisp_py.load("inventory").train(1700, jobs=jobs) for jobs in (1, 2))
    assert (here.constants, here.curve, here.policy.memory) == (there.constants, there.curve, there.policy.memory)


@pytest.mark.parametrize("key", ["(tune key '(0 1 2))", "(min 2 (floor (tune key -1.0 3.0) 1))"])
def test_a_constant_that_pays_only_with_other_choices(key):
    program = alisp_py.loads(DOORS.replace("(tune key '(0 1 2))", f"(max 0 {key})"), env=Doors)
    training = program.train(3000)
    assert (training.mean_return, training.steps) == (5, 3000)
    assert program.train(300, resume=training.policy).mean_return == 5


def test_a_search_that_drew_its_candidates_in_another_way_starts_again_from_its_constants():
    program = alisp_py.loads(AIM, env=Darts)
    policy = program.train(300).policy
    older = replace(policy, memory={"tuning": policy.memory["tuning"] | {"version": 1}})
    memory = program.learner(resume=older).policy.memory["tuning"]
    assert (memory["start"], memory["scores"]) == (policy.constants, [])


def test_a_model_settles_a_few_constants_without_a_step():
    text = LAKE + "(defun root () (action (case (obs) (0 (tune first 0 3)) (14 (tune last 0 3)) ((4 9) 1) (t 2))))"
    training = alisp_py.loads(text).train(1000)
    assert (training.constants, training.steps, training.exact) == ({"first": 1, "last": 2}, 0, True)
    assert training.value == pytest.approx(0.9**5)


def test_a_fault_names_the_constants_that_led_to_it():
    with pytest.raises(ALispError, match=r"division by zero(.|\n)*this was with k = 0"):
        alisp_py.loads("(defun root () (action (list (/ 1 (tune k 0 2)) 0)))", env=Darts).train(100)


def test_too_many_constants_are_refused():
    gains = " ".join(f"(tune gain-{at} 0.0 1.0)" for at in range(501))
    with pytest.raises(ALispError, match="at most 500"):
        alisp_py.loads(f"(defun root () (action (list (+ {gains}) 0)))", env=Darts).train(10)


def test_too_few_steps_are_said_to_be_so():
    (warning,) = alisp_py.loads(AIM, env=Darts).train(10).diagnostics
    assert "hardly tuned" in warning.message


def test_exact_commands_take_the_constants_as_they_stand(tmp_path, capsys):
    (path := tmp_path / "lake.alisp").write_text(
        LAKE + "(defun root () (action (if (= (obs) 14) (tune last 0 3) (choose move '(0 1 2 3)))))"
    )
    assert run(["solve", str(path)]) == 0
    assert "untrained constants alone: last = 1" in capsys.readouterr().err
    assert run(["solve", str(path), "--constant", "last=2", "-o", str(tmp_path / "p")]) == 0
    assert "value        0.590490" in capsys.readouterr().out
    assert Policy.load(tmp_path / "p").constants == {"last": 2}
    assert "untrained constants alone" in alisp_py.load(path).abstract().diagnostics[0].message


@pytest.mark.parametrize(("domain", "verdict"), [("'(9 8)", "safe"), ("'(9 1)", "unsafe"), ("0.0 99.0", "unproven")])
def test_safe_holds_for_every_value_of_the_constants(domain, verdict):
    """The annotation is wrong, but only a constant below 5 leads to it."""
    text = f"""(defun root ()
                 (if (< (tune k {domain}) 5)
                     ((action (choose blind '(0 1 2 3))) :depends-on nil)
                     (action (choose seeing '(0 1 2 3)))))"""
    assert alisp_py.loads(LAKE + text).check().verdict == verdict
