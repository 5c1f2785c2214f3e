import alisp_py
from alisp_py.joint.team import Team
from alisp_py.learning.default_learner import MIN_STEPS, needs_networks


def test_a_float_that_only_a_call_lists_needs_networks():
    text = """(defun root () ((call push (choose way '(0 1))) :depends-on '((third (obs)))))
              (defun push (way) (dotimes (i 5) ((action way) :depends-on nil)))"""
    assert needs_networks(alisp_py.loads(text, env="CartPole-v1").task)


def test_a_large_team_takes_few_steps_and_is_copied_once_in_each(monkeypatch):
    copies, copy = [], Team.copy
    monkeypatch.setattr(Team, "copy", lambda team: copies.append(1) or copy(team))
    assert not needs_networks(alisp_py.load("gathering", env_args={"workers": 100}).task)
    assert 0 < len(copies) <= MIN_STEPS
