"""Saving, resuming, limits and faults of the neural learner."""

import json
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

import alisp_py
from alisp_py import ALispError, Policy
from alisp_py.learning.neural import method

CARTPOLE = """(environment "CartPole-v1")
(defun root () (choice mode (call push) (action 0)))
(defun push () (dotimes (i 3) (action (choose way '(0 1)))))"""
FLAT = "(defun root () (action (choose way '(0 1))))"


def weights(policy):
    return [layer for network in policy.networks.values() for layer in network[3:]]


def test_a_resumed_run_goes_on_as_if_it_had_never_stopped(tmp_path):
    whole = alisp_py.loads(CARTPOLE).learner(seed=3)
    whole.practise(403).save(tmp_path / "p")
    resumed = alisp_py.loads(CARTPOLE).learner(resume=tmp_path / "p")
    for own, other in zip(weights(whole.practise(200)), weights(resumed.practise(200)), strict=True):
        np.testing.assert_array_equal(own, other)


def test_the_process_that_compiles_learns_the_same_weights_as_one_that_reads_the_cache(tmp_path):
    code = f"import sys, alisp_py; alisp_py.loads({CARTPOLE!r}).learner().practise(300).save(sys.argv[1])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    paths = tmp_path / "compiled", tmp_path / "cached"
    for path in paths:
        subprocess.run([sys.executable, "-c", code, path], env=environment, check=True)
    for own, other in zip(*(weights(Policy.load(path)) for path in paths), strict=True):
        np.testing.assert_array_equal(own, other)


def test_a_saved_policy_acts_as_before_and_resumes_without_its_memory(tmp_path):
    program = alisp_py.loads(CARTPOLE)
    policy = program.train(300).policy
    policy.memory.clear()
    policy.save(tmp_path / "p")
    assert program.run(tmp_path / "p", episodes=3).returns == program.run(policy, episodes=3).returns
    assert program.train(100, resume=tmp_path / "p").learner == "neural"


def test_the_replay_memory_wraps_round_at_its_cap(monkeypatch):
    small = method.HYPERPARAMETERS._replace(replay_transitions=500, replay_numbers=6000)
    monkeypatch.setattr(method, "HYPERPARAMETERS", small)
    program = alisp_py.loads(FLAT, env="CartPole-v1")
    training = program.train(3000)
    assert (len(training.policy.memory["replay"]["numbers"]), training.mean_return > 50) == (6000, True)
    assert program.train(50, resume=training.policy).steps == 50


def test_a_diverging_run_says_so_and_keeps_its_best_policy():
    learner = alisp_py.loads(FLAT, env="CartPole-v1").learner()
    before = learner.learn(1000).mean_return
    learner.graph.weights.array *= 100
    training = learner.learn(100)
    assert any("diverged" in each.message for each in training.diagnostics)
    assert training.mean_return > before / 2


def test_an_image_is_refused_at_the_form():
    def screen():
        pixels = gym.spaces.Box(0, 1, (40, 40, 3))
        return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda _: pixels.sample(), pixels)

    with pytest.raises(ALispError, match=r"(?s)too many for a small network.*defstate.*as_env") as caught:
        alisp_py.loads("\n" + FLAT, env=screen).train(10)
    assert caught.value.diagnostics[0].span.line == 2


def test_an_infinite_input_is_refused_at_the_form():
    def boundless():
        return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda each: each + np.inf, None)

    with pytest.raises(ALispError, match="must be finite") as caught:
        alisp_py.loads("\n" + FLAT, env=boundless).train(10, learner="neural")
    assert caught.value.diagnostics[0].span.line == 2


def test_a_network_of_the_wrong_shape_is_a_damaged_file(tmp_path):
    alisp_py.loads(CARTPOLE).train(10).policy.save(tmp_path / "p")
    document = json.loads((tmp_path / "p").read_text())
    document["networks"]["root"]["inputs"].pop()
    (tmp_path / "p").write_text(json.dumps(document))
    with pytest.raises(ALispError, match="damaged"):
        Policy.load(tmp_path / "p")


@pytest.mark.parametrize("column", ["outline", "menu", "index", "next_outline", "next_place"])
def test_an_index_out_of_range_in_the_replay_memory_is_refused(column):
    program = alisp_py.loads(CARTPOLE)
    policy = program.learner().practise(100)
    policy.memory["replay"]["transitions"][column] += 1000
    with pytest.raises(ALispError, match="damaged"):
        program.learner(resume=policy)


def test_too_many_options_are_refused_at_the_choice():
    text = "(defun root ()\n (action (list (choose torque (loop for i below 6000 collect (/ i 3000.0))))))"
    with pytest.raises(ALispError, match="more than 5,000 options") as caught:
        alisp_py.loads(text, env="Pendulum-v1").train(10, learner="neural")
    assert caught.value.diagnostics[0].span.line == 2


def test_a_transfer_keeps_the_networks_that_still_fit():
    policy = alisp_py.loads(CARTPOLE).learner().practise(100)
    edited = alisp_py.loads(CARTPOLE.replace("(action 0))", "(action 0) (action 1))"))
    learner = edited.learner(transfer=policy)
    assert learner.transfers[0].kept == ["the network push"]
    assert learner.transfers[0].dropped == ["the network root: `root` has changed"]
    np.testing.assert_array_equal(learner.policy.networks["push"].last, policy.networks["push"].last)
    assert set(learner.practise(50).networks) == {"root", "push"}
    assert list(edited.learner(transfer=[(policy, "push")]).policy.networks) == ["push"]
    with pytest.raises(ALispError, match="cannot be frozen"):
        edited.learner(transfer=policy, freeze=True)


def test_a_memory_with_discounts_in_place_of_steps_resumes():
    program = alisp_py.loads(FLAT, env="CartPole-v1")
    policy = program.learner().practise(100)
    saved = policy.memory["replay"]
    steps = saved["transitions"].pop("steps")
    saved["transitions"]["discount"] = (saved["progress"]["discount"] ** steps).astype(np.float32)
    np.testing.assert_array_equal(program.learner(resume=policy).run.replay.transitions["steps"][: len(steps)], steps)
