import gymnasium
import pytest

import alisp_py
from alisp_py.joint.team import Team
from alisp_py.learning.default_learner import MIN_STEPS, needs_networks


class Dice(gymnasium.Env):
    observation_space = gymnasium.spaces.MultiDiscrete([1000] * 3)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.integers(1000, size=3), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("root", "external", "expected"),
    [
        ("(call pick)", "nil", False),
        ("(call pick)", "'((first (obs)))", True),
        ("(choice c (call pick) (action 0))", "nil", True),
    ],
)
def test_integers_count_only_where_a_choice_depends_on_them(root, external, expected):
    text = f"""(defun root () {root})
               (defun pick () ((choice way (action 0) (action 1)) :depends-on nil :external-depends-on {external}))"""
    assert needs_networks(alisp_py.loads(text, env=Dice).task) == expected


def test_a_float_that_only_a_call_lists_needs_networks():
    text = """(defun root () ((call push (choose way '(0 1))) :depends-on '((third (obs)))))
              (defun push (way) (dotimes (i 5) ((action way) :depends-on nil)))"""
    assert needs_networks(alisp_py.loads(text, env="CartPole-v1").task)


def test_a_large_team_takes_few_steps_and_is_copied_once_in_each(monkeypatch):
    copies, copy = [], Team.copy
    monkeypatch.setattr(Team, "copy", lambda team: copies.append(1) or copy(team))
    assert not needs_networks(alisp_py.load("gathering", env_args={"workers": 100}).task)
    assert 0 < len(copies) <= MIN_STEPS
