import re

import pytest
from tiny_worlds import Deterministic, corridor, program

import alisp_py
from alisp_py import ALispError

WALK = """(deffeature half (floor (obs) 3)) (deffeature rest (mod (obs) 3))
          (defun root () (choice way (action 0) (action 1)))"""


@pytest.fixture(scope="module")
def walk():
    black_box = program(WALK, lambda: corridor(publish=False))
    return black_box, black_box.train(1000).policy


@pytest.fixture(scope="module")
def pole():
    balance = alisp_py.loads('(environment "CartPole-v1") (defun root () (choice push (action 0) (action 1)))')
    return balance, balance.train(300).policy


def test_values_need_no_model(walk):
    (state,) = walk[0].explain("way", where={"obs": 4}, policy=walk[1]).states
    assert [(each.q, each.best) for each in state.options] == [
        (pytest.approx(-4, abs=0.1), False),
        (pytest.approx(-2, abs=0.1), True),
    ]


def test_a_discount_that_the_learner_has_picked_is_named(walk):
    assert walk[0].explain("way", policy=walk[1]).source == "the values made by model-based"
    endless = program(WALK, lambda: Deterministic(1, 2, lambda s, a: (0, a)), episode_limit=20)
    for policy in (endless.train(2000, learner="alispq").policy, endless.solve().policy):
        explanation = endless.explain("way", policy=policy)
        discount = float(re.search(r"own discount of (\S+) in place of 1", str(explanation))[1])
        assert explanation.states[0].options[1].q == pytest.approx(1 / (1 - discount), rel=0.01)
    unlimited = program(WALK, lambda: Deterministic(1, 2, lambda s, a: (0, a)))
    assert "may be no returns" in unlimited.explain("way", policy=unlimited.train(100).policy).source


def test_a_map_has_the_best_option_and_its_value(walk, tmp_path):
    drawn = walk[0].choice_map("way", over=("rest", "half"), policy=walk[1])
    assert drawn.best == [["(action 1)"] * 3] * 2
    assert drawn.values == [pytest.approx([-6, -5, -4], abs=0.2), pytest.approx([-3, -2, -1], abs=0.2)]
    drawn.save(tmp_path / "map.svg")
    assert "(action 1)" in (tmp_path / "map.svg").read_text()
    with pytest.raises(ALispError, match="needs two variables"):
        walk[0].choice_map("way", policy=walk[1])


def test_a_network_is_asked_at_any_point_and_agrees_with_its_agent(pole):
    balance, policy = pole
    exported = {"__name__": "exported"}
    exec(balance.export(policy).text, exported)
    agents = balance.agent(policy), exported["Agent"]()
    for angle in (-0.125, 0.0, 0.125):
        observation = [0.0, 0.0, angle, 4 * angle]
        (state,) = balance.explain(
            "push", where={f"obs-{at}": each for at, each in enumerate(observation)}, policy=policy
        ).states
        assert {agent.act(observation) for agent in agents} == {[each.best for each in state.options].index(True)}


def test_a_trace_tells_every_choice_even_one_that_leads_to_no_action():
    text = """(defvar *mood* 0)
              (defun root () (choice mood (setq *mood* 0) (setq *mood* 1)) (action (choose a (list *mood*))))"""
    walker, made = program(text, corridor), []
    policy = walker.solve().policy
    choices = walker.choice_trace(policy)
    walker.run(policy, watch=lambda moment: made.append(choices(moment)))
    assert [[(each.label, each.taken) for each in step] for step in made] == [[("mood", 1), ("a", 0)]] * 6 + [[]]
    assert [each.q for each in made[1][0].options] == pytest.approx([-7, -5], abs=0.01)
