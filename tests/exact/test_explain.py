import pytest
from exact.examples import FLAT, BlackBox, chain, corridor, corridor_world, taxi

import alisp_py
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


def test_parts_keep_their_meaning_under_a_discount_and_a_pseudo_reward():
    program = corridor(":pseudo-reward (if (= (place) 0) 100 0)", gamma=0.5)
    left, right = program.explain("way", where={"place": 2, "goal": 0}).states[0].options
    assert (parts(left), left.best) == (pytest.approx((-1, -0.5, 2.5)), True)
    assert parts(right) == pytest.approx((-1, -0.875, 0.625))


def test_an_option_without_a_lower_bound_has_no_numbers():
    trap = chain([[(1, 1, 5)], [(1, None, -3)]], [[(1, 1, -1)]] * 2)
    risk, end = alisp_py.loads(FLAT, env=trap).explain("c", where={"obs-0": 0}).states[0].options
    assert (risk.q, end.q, end.best) == (None, -3, True)


def test_values_that_only_the_time_limit_bounds_are_shown_at_a_discount():
    explanation = alisp_py.loads(FLAT, env=chain([[(1, 0, 1)], [(1, 0, 2)]]), episode_limit=10).explain("c")
    assert "unbounded without one" in explanation.source
    assert [option.best for option in explanation.states[0].options] == [False, True]
