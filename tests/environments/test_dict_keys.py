import gymnasium
import pytest
from gymnasium import spaces

import alisp_py


class Keyed(gymnasium.Env):
    """Shows 0, 1, 2... under its sorted keys, and pays the action."""

    action_space = spaces.Discrete(5)

    def __init__(self, keys):
        self.observation_space = spaces.Dict({key: spaces.Discrete(5) for key in keys})
        self.shown = {key: value for value, key in enumerate(sorted(keys, key=str))}

    def reset(self, *, seed=None, options=None):
        return self.shown, {}

    def step(self, action):
        return self.shown, action, True, False, {}


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        (["T", "t", "Up"], ["obs-0", "up", "obs-2"]),
        ([1, 2, "a"], ["1", "2", "a"]),
        (["action", "nil", "obs", "root"], ["action", "nil", "obs", "root"]),
        (["a-b", "a_b", ":c", "pick"], [":c", "a-b", "a_b", "pick"]),
    ],
)
def test_each_key_is_a_variable_that_its_form_reads(keys, names):
    def program(form):
        return alisp_py.loads(f"(defun pick () 4) (defun root () (action {form}))", env=lambda: Keyed(keys))

    assert program(0).state_names == names
    assert [program(form).agent().play(1).mean for form in program(0).state_forms] == list(range(len(keys)))
    if 1 in keys:  # numbers cannot be sorted with strings
        choices = program("(choose a '(0 1))").as_env()
        assert choices.reset(seed=0)[0] in choices.observation_space
