import pytest
from exact.examples import BlackBox, corridor, corridor_world, taxi

from alisp_py import ALispError


def parts(option):
    return option.reward, option.completion, option.external


def test_table_one():
    (state,) = taxi().explain("GET-CHOICE", where={"x": 3, "y": "3", "pickup": "r", "dest": "'g"}).states
    load, drive = state.options
    assert parts(drive) == pytest.approx((-8.049426, -1, 8.495348), abs=1e-6)
    assert (load.form, load.best, drive.best) == ("(action 'load)", False, True)
    assert load.q == pytest.approx(drive.q - 11)


def test_an_option_that_only_comes_back_has_no_value():
    (state,) = taxi().explain("get-choice", where={"x": 0, "y": 4, "pickup": "r", "dest": "g"}).states
    assert [option.q is None for option in state.options] == [False, True]


def test_locals_and_callers_tell_states_apart():
    explanation = taxi().explain("nav", where={"x": 2, "y": 2, "t": "b", "dest": "b"})
    assert sorted(state.callers[0].split()[0] for state in explanation.states) == ["get", "put"]
    assert explanation.to_json()["states"][0]["state"]["t"] == "b"


def test_a_return_is_all_external():
    program = corridor(more="(defun leave () (choice go nil (action 0)))")
    stay, move = program.explain("go", where={"place": 0, "goal": 0}).states[0].options
    assert (parts(stay), parts(move)) == ((0, 0, 10), (-1, 0, 10))
    assert stay.best


@pytest.mark.parametrize("learner", ["alispq", "smdp-q"])
def test_a_policy_on_a_black_box(learner):
    program = corridor(world=BlackBox(corridor_world()))
    policy = program.train(20_000, seed=1, learner=learner).policy
    left, right = program.explain("way", where={"place": 1, "goal": 1}, policy=policy).states[0].options
    assert (left.q, right.q, right.best) == (pytest.approx(-1, abs=0.1), pytest.approx(7, abs=0.1), True)


@pytest.mark.parametrize(
    ("label", "where", "words"),
    [
        ("wey", {}, "did you mean `way`"),
        ("way", {"plase": 1}, "did you mean `place`"),
        ("way", {"place": 0}, "`place` is 1, 2, 3"),
        ("way", {"place": "("}, "Lisp data"),
    ],
)
def test_faults(label, where, words):
    with pytest.raises(ALispError, match=words):
        corridor().explain(label, where=where)
