"""Programs on observations that never repeat: what they may read, what tables keep, and which learner is picked."""

import gc

import gymnasium as gym
import numpy as np
import pytest

import alisp_py
from alisp_py import ALispError
from alisp_py.environments.actions import Interval, shape_of
from alisp_py.language.machine import Frame

BLIND = "(deffeature blind 0) (defstate blind)"


class Target(gym.Env):
    """Shows a number, and pays for an action near its double. An episode has five steps."""

    action_space = gym.spaces.Box(-9, 9, (1,))

    def __init__(self, values=None, dtype=np.float64):
        self.observation_space, self.values = gym.spaces.Box(0, 10**9, (3,), dtype), values

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.show(), {}

    def show(self):
        drawn = self.np_random.integers(self.values, size=3) if self.values else self.np_random.random(3)
        self.shown = drawn.astype(self.observation_space.dtype)
        return self.shown

    def step(self, action):
        self.steps, reward = self.steps + 1, -abs(float(action[0]) - 2 * self.shown[0])
        return self.show(), reward, self.steps == 5, False, {}


@pytest.mark.parametrize("learner", [None, "alispq"])
@pytest.mark.parametrize(
    "body",
    [
        "(action (list (* (choose gain '(1 2 3)) (first (obs)))))",
        "(let ((gain (choose gain '(0.5 2.0 2.5)))) (loop (action (list (* gain (first (obs)))))))",
        "(call aim (* (choose gain '(1 2 3)) (first (obs))))",
        "(action (list (call pick)))",
    ],
)
def test_tables_learn_among_computed_actions(body, learner):
    helpers = "(defun aim (x) (action (list x))) (defun pick () (* (choose pick '(1 2 3)) (first (obs))))"
    training = alisp_py.loads(f"{BLIND} {helpers} (defun root () {body})", env=Target).train(1500, learner=learner)
    assert training.mean_return == pytest.approx(0, abs=1e-5)
    assert training.parameters <= 30


def test_an_action_is_computed_from_the_present_observation_though_its_menu_is_remembered():
    text = """(defun scaled (gain) (let ((x (first (obs)))) (if (< x 0.5) (* gain x) (- gain))))
              (defun root () (let ((gain (choose gain '(1 2)))) (action (list (scaled gain))) (action (list gain))))"""
    agent, gains = alisp_py.loads(text, env=Target).agent(), set()
    for x in [0.0, *np.random.default_rng(0).random(30)]:  # at 0, the two options give one action
        (first,), (gain,) = agent.act([x, 0, 0]), agent.act([0, 0, 0])
        assert first == pytest.approx(gain * x if x < 0.5 else -gain)
        gains.add(gain)
    assert gains == {1, 2} and len(agent.graph.source._menus) < 10


def test_a_network_on_large_integers_needs_few_menus_too():
    text = "(defun root () (action (list (/ (first (obs)) (choose by '(1e8 1e9))))))"
    program = alisp_py.loads(text, env=Target, env_args={"values": 10**9, "dtype": np.int64})
    agent = program.agent(program.train(50).policy)
    for x in range(10**8, 10**8 + 50):
        assert float(agent.act([x, 0, 0])[0]) in (pytest.approx(1.0, abs=1e-5), pytest.approx(0.1, abs=1e-5))
    assert len(agent.graph.source._menus) < 5


def test_a_fault_in_a_deferred_action_has_its_place_and_its_caller():
    text = "(defun root () (call aim))\n(defun aim ()\n (action (list (/ (choose gain '(1 2)) (first (obs))))))"
    agent = alisp_py.loads(text, env=Target).agent()
    agent.act([1.0, 0, 0])
    with pytest.raises(ALispError, match="division by zero") as caught:
        agent.act([0.0, 0, 0])
    (fault,) = caught.value.diagnostics
    assert (fault.span.line, [line.split()[0] for line in fault.backtrace]) == (3, ["aim", "root"])


AIM = """(defvar side 1) (defun root () (loop (setq side (- side)) (call aim (choose far '(0.5 2.0)))))
  (defun aim (far)
    (loop until (> (second (obs)) 0.7) do
      ((choice way (action (list far)) (action '(0.0)))
       :reward-depends-on '((if (< (first (obs)) 0.5) (* side far) (/ far (third (obs)))))
       :completion-depends-on '(far (second (obs))) :external-depends-on nil))
    (action '(1.0)))"""


def test_items_are_computed_at_each_step_though_their_menu_is_remembered():
    program = alisp_py.loads(AIM, env=Target)
    policy, shown = program.train(300).policy, []
    agent = program.agent(policy)
    agent.play(20, watch=shown.append)
    assert len(agent.graph.source._menus) < 30
    firsts = [each for each in shown if each.step == 0 and each.stack[-1].choice == "way"]
    for moment in firsts[-3:]:  # an explanation takes over a second
        where = {f"obs-{at}": value for at, value in enumerate(moment.observation)}
        states = program.explain("way", where=where, policy=policy).states
        values = [option.reward for state in states for option in state.options]
        assert pytest.approx(moment.stack[-1].reward, abs=1e-4) in values
    assert len({each.stack[-1].reward for each in firsts}) > 5


def test_a_fault_in_a_deferred_item_has_its_place():
    program = alisp_py.loads(AIM, env=Target)
    agent = program.agent(program.train(50).policy)
    with pytest.raises(ALispError, match="division by zero") as caught:
        agent.act([0.9, 0.0, 0.0])
    assert caught.value.diagnostics[0].span.line == 5


@pytest.mark.parametrize(
    "body",
    [
        "(action (list (* (first (obs)) (call gain))))",
        "(let ((x (first (obs)))) (flet ((times (by) (* by x))) (let ((by (call gain))) (action (list (times by))))))",
    ],
)
def test_a_network_is_shown_a_value_that_waits_in_no_variable(body):
    text = f"(defun gain () (action (list (choose wait '(0 1)))) 2) (defun root () {body})"
    inputs = alisp_py.loads(text, env=Target).train(100).policy.networks["gain"].inputs
    assert any(name.startswith("caller 1 root #") for name in inputs)


def test_a_pseudo_reward_may_read_floats():
    text = """(defun root () (call aim))
              (defun aim () (let ((far (choose far '(0.0 9.0))))
                ((action (list far)) :pseudo-reward (* far (+ 5 (first (obs)))) :external-depends-on nil)))"""
    assert alisp_py.loads(BLIND + text, env=Target).train(500).mean_return < -30


@pytest.mark.parametrize("push", ["1", "(choose push '(1 2))"])
def test_memory_is_flat_with_floats_and_a_counter(push):
    text = f"""(defun root () (loop for clock from 0 do (call go (+ clock (first (obs))))))
               (defun go (x) (action (list (* {push} (sin x)))) (action (list x)))"""
    agent, frames = alisp_py.loads(text, env=Target).agent(), []
    for _ in range(2):
        for observation in np.random.default_rng(len(frames)).random((6000, 3)):
            agent.act(observation)
        frames.append(sum(type(each) is Frame for each in gc.get_objects()))
    assert frames[1] < frames[0] + 6000 and not agent.task.states.observations


@pytest.mark.parametrize(
    ("head", "options", "expected"),
    [
        ("", {}, "neural"),
        ("(deffeature x (first (obs))) (defstate x)", {}, "neural"),
        ("(deffeature x (bucket (first (obs)) 0 1 4)) (defstate x)", {}, "model-based"),
        ("", {"values": 3}, "model-based"),
        ("", {"values": 3, "dtype": np.int64}, "model-based"),
        ("", {"values": 1000, "dtype": np.int64}, "neural"),
    ],
)
def test_networks_are_picked_only_where_tables_cannot_serve(head, options, expected):
    program = alisp_py.loads(head + "(defun root () (action (list (choose a '(0 1)))))", env=Target, env_args=options)
    assert program.learner().settings.learner == expected


def test_an_item_that_several_parts_list_counts_once():
    text = "(defun root () ((action (list (choose a '(0 1)))) :depends-on '(obs)))"
    program = alisp_py.loads(text, env=Target, env_args={"values": 15, "dtype": np.int64})
    assert program.learner().settings.learner == "model-based"


@pytest.mark.parametrize("choice", ["0", "(choose a '(0 1))"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("(action (list (/ 1 0)))", "division by zero"), ("(loop (obs))", "action")],
)
def test_a_fault_in_a_callee_names_its_caller(choice, fault, cause):
    text = f"(defun root () (call inner))\n(defun inner () (action (list {choice} ))\n{fault})"
    with pytest.raises(ALispError, match=cause) as caught:
        alisp_py.loads(text, env=Target).run()
    assert any("root" in line for line in caught.value.diagnostics[0].backtrace)


def zeros(shape):
    return str(max(shape.low, 0)) if isinstance(shape, Interval) else f"({' '.join(map(zeros, shape))})"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in gym.registry if not name.startswith(("MiniGrid", "BabyAI"))])
def test_every_environment_that_can_be_made_runs_under_some_program(name):
    try:
        space = gym.make(name).action_space
    except Exception as error:
        pytest.skip(f"Gymnasium cannot make it: {error}")
    program = alisp_py.loads(f"(defun root () (obs) (action '{zeros(shape_of(space))}))", env=name, episode_limit=3)
    assert 1 <= program.run().lengths[0] <= 3
