import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import alisp_py
from alisp_py import ALispError

ANY_DOOR = "(defun root () (action (choose door '(0 1 2))))"


class Doors(gymnasium.Env):
    """Three rooms in a row. In room r, door r is locked and raises; any other pays its number."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(3)

    def __init__(self, says="info"):
        self.says = says
        if says == "method":
            self.action_masks = lambda: [door != self.room for door in range(3)]
        if says == "model":
            self.P = {r: {d: [(1, r + 1, d, r == 2)] for d in range(3) if d != r} for r in range(3)}
            self.initial_state_distrib = [1, 0, 0, 0]

    def info(self):
        return {"action_mask": (np.arange(3) != self.room).astype(np.int8)} if self.says == "info" else {}

    def reset(self, *, seed=None, options=None):
        self.room = 0
        return 0, self.info()

    def step(self, action):
        if action == self.room:
            raise ValueError("locked")
        self.room += 1
        return self.room, action, self.room == 3, False, self.info()


def program(text, says="info"):
    return alisp_py.loads(text, env=lambda: Doors(says))


@pytest.mark.parametrize("says", ["info", "method", "model"])
def test_learners_and_random_play_take_only_legal_actions(says):
    doors = program(ANY_DOOR, says)
    assert doors.train(600).value == 5
    assert set(doors.agent().play(60).returns) == {1, 2, 3, 4, 5}


def test_the_solver_takes_legality_from_the_model():
    assert program(ANY_DOOR, "model").solve().value == 5


@pytest.mark.parametrize("annotation", [":reward-depends-on nil", ":external-depends-on nil"])
def test_a_call_that_can_only_act_illegally_is_not_taken(annotation):
    text = f"""
        (defun try (door) ((choice whether (action door) nil) {annotation}))
        (defun enter (door) (action door))
        (defun root () (try 2) (choice which (enter 0) (enter 1)))"""
    doors = program(text, "model")
    assert doors.solve().value == 4
    assert min(doors.agent().play(40).returns) >= 1


def test_an_illegal_action_with_no_rival_is_sent_as_written():
    with pytest.raises(ALispError, match="locked"):
        program("(defun root () (action 0))").agent().play(1)
    with pytest.raises(ALispError, match="`P` has no entry"):
        program("(defun root () (action 0))", "model").solve()


def test_an_agent_heeds_the_mask_that_it_is_given():
    agent = program(ANY_DOOR).agent()
    assert {agent.act(0, {"action_mask": [0, 1, 0]}) for _ in range(30)} == {1}
    assert {agent.act(0) for _ in range(60)} == {0, 1, 2}
    with pytest.raises(ALispError, match="for each of the 3 actions"):
        agent.act(0, {"action_mask": [1, 1]})


def test_states_that_defstate_merges_keep_their_own_masks():
    doors = program(f"(deffeature nothing 0) (defstate nothing) {ANY_DOOR}")
    assert len(doors.agent().play(30).returns) == 30
