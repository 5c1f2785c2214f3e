import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from alisp_py import ALispError, loads

BOX = spaces.Box(-1, 1, (2,))


class Recorder(gym.Env):
    """Ends after one step, and pays the sum of an action's numbers."""

    observation_space = spaces.Dict({"note": spaces.Text(9), "place": spaces.Discrete(2)})

    def __init__(self, action_space, info=None):
        self.action_space, self.info = action_space, info or {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return {"note": "go", "place": 0}, self.info

    def step(self, action):
        assert self.action_space.contains(action)
        return {"note": "stop", "place": 1}, float(np.sum(action)), True, False, {}


def program(text, space, info=None):
    return loads(text, env=lambda: Recorder(space, info))


def first_action(form, space, head=""):
    return program(f"{head} (defun root () (action {form}))", space).agent().act({"note": "go", "place": 0})


@pytest.mark.parametrize(
    ("space", "form", "expected"),
    [
        (BOX, "(list 5 1/4)", [1.0, 0.25]),
        (spaces.Box(0, 9, (1, 2), np.int64), "'((-3 4))", [[0, 4]]),
        (spaces.Box(-1, 1, ()), "0.5", 0.5),
        (spaces.MultiDiscrete([3, 3], start=[1, 0]), "'(3 0)", [3, 0]),
        (spaces.MultiBinary(2), "'(0 1)", [0, 1]),
    ],
)
def test_an_array_is_a_list_and_a_box_clips(space, form, expected):
    action = first_action(form, space)
    assert space.contains(action)
    assert action.tolist() == expected


def test_tuples_nest_and_a_dict_goes_by_sorted_key():
    space = spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.Tuple([spaces.Discrete(3), BOX]))])
    action = first_action("'((up (0 0.5)) down)", space, "(defactions up down)")
    assert space.contains(action)
    assert (action["z"], action["a"][0], action["a"][1].tolist()) == (1, 0, [0, 0.5])


def test_text_is_a_string():
    assert first_action('(if (string= (note) "go") 1 0)', spaces.Discrete(2)) == 1


@pytest.mark.parametrize(
    ("space", "form", "cause"),
    [
        (BOX, "(list 0 0 0)", "a list of 2"),
        (BOX, "0.5", "a list of 2"),
        (BOX, "(list 0 'up)", "needs a number"),
        (spaces.Box(0, 9, (1,), np.int64), "(list 0.5)", "needs an integer"),
        (spaces.MultiDiscrete([3, 3]), "(list 0 3)", "0 to 2"),
    ],
)
def test_a_bad_action_is_an_error_at_its_form(space, form, cause):
    with pytest.raises(ALispError, match=cause) as caught:
        first_action(form, space, "\n")
    assert caught.value.diagnostics[0].span.line == 2


@pytest.mark.parametrize(("info", "best"), [(None, 4), ({"action_mask": ([1, 1, 0], [1, 1, 1])}, 3)])
def test_tables_learn_the_best_legal_action_with_several_parts(info, best):
    text = "(defun root () (action (list (choose a '(0 1 2)) (choose b '(0 1 2)))))"
    assert program(text, spaces.MultiDiscrete([3, 3]), info).train(300).value == pytest.approx(best)
