"""The regions, the grouping, the rules and the two tests of stationarity, each alone."""

from itertools import product

import numpy as np
import pytest
from hexq.factored_worlds import Factored

import alisp_py
from hexq_compiler import discover
from hexq_compiler.exits import PrefixModel
from hexq_compiler.groups import ColumnNumbering, Groups
from hexq_compiler.model.factored import Outcomes, without_blocked_slips
from hexq_compiler.model.rules import ZERO, learn, log_evidence
from hexq_compiler.regions import find_regions
from hexq_compiler.stationarity import differs_by_state
from hexq_compiler.transitions import Transitions


def test_states_that_only_lead_into_a_region_join_it():
    actions = {"r": {"load": ["taxi"]}, "g": {"load": ["taxi"]}, "taxi": {"unload": []}}
    assert find_regions(actions, [("taxi", "unload")]) == (dict.fromkeys(actions, 0), {("taxi", "unload")})


def test_a_move_that_may_not_be_undone_becomes_an_exit():
    actions = {1: {"on": [2], "out": []}, 2: {"back": [1], "risk": [1, 3]}, 3: {"out": []}}
    regions, exits = find_regions(actions, [(1, "out"), (3, "out")])
    assert regions == {1: 0, 2: 0, 3: 1}
    assert exits == {(1, "out"), (3, "out"), (2, "risk")}


def test_a_trap_keeps_its_actions_as_exits():
    assert find_regions({1: {"idle": [1]}}, []) == ({1: 0}, {(1, "idle")})


@pytest.mark.parametrize("spread", [3, 1000, 2**40])
def test_groups_are_numbered_in_order_of_appearance_however_large_the_values(spread):
    columns = np.random.default_rng(0).integers(3, size=(5, 400)) * (spread // 3)
    rows, numbers, groups = list(map(tuple, columns.T)), {}, Groups(*columns)
    assert groups.numbers.tolist() == [numbers.setdefault(row, len(numbers)) for row in rows]
    assert groups.firsts.tolist() == [rows.index(row) for row in numbers]


def test_an_index_keeps_its_numbers_as_it_grows():
    index = ColumnNumbering(np.array([[1, -2, 1], [0, 5, 0]]))
    before = index.find(asked := np.array([[1, -2, 0], [0, 5, 1]])).tolist()
    assert index.add(asked).tolist() == [[0], [1]]
    assert sorted(before) == [-1, 0, 1] and index.find(asked).tolist() == [*before[:2], 2]
    assert index.columns[:, index.find(asked)].tolist() == asked.tolist()


def test_the_evidence_is_an_even_mixture_of_certainty_and_chance():
    # Dirichlet(½, ½) gives two heads ½·¾, and a head and then a tail ½·¼.
    assert np.exp(log_evidence(np.array([2.0, 0.0]))) == pytest.approx((1 / 2 + 3 / 8) / 2)
    assert np.exp(log_evidence(np.array([1.0, 1.0]))) == pytest.approx(1 / 8 / 2)


def rules_for(outcome_of, repeats):
    """The tests of each rule learnt from three variables of six values."""
    columns = np.repeat(np.indices((6, 6, 6, 1)).reshape(4, -1), repeats, axis=1)
    features = {(column, ZERO): 1.0 for column in range(3)}
    found = learn(columns, outcome_of(*columns[:3]), np.ones(len(columns.T)), features, threshold=6, in_noise=False)
    return [sorted((test.column, test.low, test.high) for test in rule.tests) for rule in found.rules]


def test_an_exception_is_generalised_over_the_variables_that_do_not_matter():
    assert rules_for(lambda x, y, z: ((x == 2) & (z == 4)).astype(int), 1) == [[(0, 2, 2), (2, 4, 4)], []]


def test_a_common_exception_may_have_exceptions_of_its_own():
    rules = rules_for(lambda x, y, z: ((x == 2) & ((y != 3) | (z != 1))).astype(int), 1)
    assert rules == [[(0, 2, 2), (1, 3, 3), (2, 1, 1)], [(0, 2, 2)], []]


def test_noise_alone_makes_no_rule_and_hides_none():
    slips = np.random.default_rng(0).random(216 * 4) < 0.2
    assert rules_for(lambda x, y, z: slips.astype(int), 4) == [[]]
    assert rules_for(lambda x, y, z: (slips | (x == 2) & (y == 3)).astype(int), 4) == [[(0, 2, 2), (1, 3, 3)], []]


def test_a_slip_is_blocked_where_the_action_that_it_imitates_is():
    """On a line, action 0 goes right but not from place 1, and action 1 stays or slips right."""
    rows = [(place, 0, place + (place != 1), 1.0) for place in range(3)]
    rows += [(place, 1, place + step, chance) for place in range(3) for step, chance in ((0, 0.9), (1, 0.1))]
    before, action, after, chance = map(np.array, zip(*rows, strict=True))
    outcomes = Outcomes(before, action, after[None], np.zeros(9), np.zeros(9, bool), chance)
    kept = without_blocked_slips(outcomes, np.arange(3)[None])
    assert kept.chance[kept.action == 1].tolist() == [0.9, 0.1, 1, 0.9, 0.1]


def test_in_a_model_an_action_is_an_exit_where_its_chances_or_reward_differ_by_state():
    """Each of three actions leads from place 0 to place 0 or 1, in each of two seasons."""
    values = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    rows = []
    for season, action in product(range(2), range(3)):
        chance, reward = 0.7 if (action, season) == (1, 1) else 0.2, -2 if (action, season) == (2, 1) else -1
        rows += [(season, action, season, reward, 1 - chance), (season, action, season + 2, reward, chance)]
    before, action, after, reward, chance = map(np.array, zip(*rows, strict=True))
    steps = Transitions(values, before, action, after, reward, np.zeros(len(rows), bool), chance)
    model = PrefixModel(steps, np.arange(2), 3, differs_by_state, seek_goal=False)
    assert [each is None for each in model.predictions_at((0,))] == [False, True, True]


@pytest.mark.parametrize("differs", ["transition", "reward"])
def test_an_action_that_is_not_stationary_is_an_exit_by_the_paper_s_test(differs):
    """On a ring of four, action 1 ends the task now and then at place 3, and at place 0 depends on the season."""

    def outcomes(state, action):
        place, season = state
        if action == 0:
            return [(1, ((place + 1) % 4, season), -1, False)]
        if place == 0 and season:
            return [(1, (2, season), -1, False) if differs == "transition" else (1, state, -5, False)]
        return [(0.01 * (place == 3), state, -1, True), (1 - 0.01 * (place == 3), state, -1, False)]

    world = alisp_py.loads("", env=Factored([4, 2], 2, [(0, 0)] * 3 + [(0, 1)], outcomes))
    found = discover(world, method="paper", steps=6000)
    assert found.levels[0].graph.nodes[0,]["exits"] == ["action 1"]
