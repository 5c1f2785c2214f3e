"""The regions, the grouping and the two tests of stationarity, each alone."""

from random import Random

import numpy as np
import pytest
from hexq.factored_worlds import Factored
from scipy.special import gammaln

import alisp_py
from hexq_compiler import discover
from hexq_compiler.groups import Groups
from hexq_compiler.modelling.stationarity import Examination, log_evidence, proof_threshold
from hexq_compiler.pools import Pools
from hexq_compiler.regions import find_regions
from hexq_compiler.transitions import Tally


def test_states_that_only_lead_into_a_region_join_it():
    moves = {"r": {"load": ["taxi"]}, "g": {"load": ["taxi"]}, "taxi": {"unload": []}}
    assert find_regions(moves, [("taxi", "unload")]) == (dict.fromkeys(moves, 0), {("taxi", "unload")})


def test_a_move_that_may_not_be_undone_becomes_an_exit():
    moves = {1: {"on": [2], "out": []}, 2: {"back": [1], "risk": [1, 3]}, 3: {"out": []}}
    regions, exits = find_regions(moves, [(1, "out"), (3, "out")])
    assert regions == {1: 0, 2: 0, 3: 1}
    assert exits == {(1, "out"), (3, "out"), (2, "risk")}


def test_a_trap_keeps_its_moves_as_exits():
    assert find_regions({1: {"idle": [1]}}, []) == ({1: 0}, {(1, "idle")})


@pytest.mark.parametrize("spread", [3, 1000, 2**40])
def test_groups_are_numbered_in_order_of_appearance_however_large_the_values(spread):
    columns = np.random.default_rng(0).integers(3, size=(5, 400)) * (spread // 3)
    rows, numbers, groups = list(map(tuple, columns.T)), {}, Groups(*columns)
    assert groups.numbers.tolist() == [numbers.setdefault(row, len(numbers)) for row in rows]
    assert groups.firsts.tolist() == [rows.index(row) for row in numbers]


def test_the_evidence_is_the_ratio_of_two_mixtures_to_the_best_single_distribution():
    tables = np.array([[[5, 0, 1], [2, 2, 0], [0, 7, 3]], [[4, 1, 0], [0, 9, 0], [3, 0, 0]]])
    pool, part, outcome = np.nonzero(tables)
    found = log_evidence(Groups(pool), Groups(pool, part), Groups(pool, outcome), tables[pool, part, outcome])

    def mixture(counts):
        prior = np.full(len(counts), 1 / len(counts))
        return gammaln(counts + prior).sum() - gammaln(prior).sum() - gammaln(counts.sum() + 1)

    expected = []
    for table in tables[0], tables[1][:, :2]:
        whole = table.sum(axis=0)
        expected += [mixture(row) + mixture(whole - row) - whole @ np.log(whole / whole.sum()) for row in table]
    assert found == pytest.approx(expected, abs=1e-6)


def examine(counts, tests):
    """The verdict on an action whose rewards were counted in each context, which is the second variable."""
    cells = np.argwhere(counts)
    states = np.array([(0, context) for context in range(len(counts))])
    steps = np.array([(context, 0, context, reward, False) for context, reward in cells], float)
    pools = Pools(Tally.of(states, steps, np.array(counts)[*cells.T]), [0], states[:, 0])
    [only] = Examination(pools, [1], proof_threshold(tests)).verdicts()
    return only


def verdict(chances, tries, random):
    draws = [random.choices(range(3), weights, k=tries) for weights in chances]
    return examine([[each.count(reward) for reward in range(3)] for each in draws], 300 * len(chances))


def test_mere_noise_is_never_proved_a_dependence():
    random = Random(0)
    assert not any(verdict([(8, 1, 1)] * 20, 5, random).proved for _ in range(300))


def test_a_wall_in_one_context_of_twenty_is_doubted_and_then_proved():
    chances = [(8, 1, 1)] * 19 + [(0, 1, 9)]
    early, late = verdict(chances, 6, Random(0)), verdict(chances, 24, Random(0))
    assert early.depends and not early.proved and early.retries == [((19,), 0, 12)]
    assert late.proved and late.variable == 1


def test_a_suspicion_that_the_most_tries_do_not_bear_out_is_dropped():
    def judged(unlucky):
        return examine([(800, 200), unlucky], 10_000)

    assert judged((8, 12)).depends
    assert not judged((45, 35)).depends
    assert judged((30, 50)).proved


@pytest.mark.parametrize("method", ["directed", "paper"])
@pytest.mark.parametrize("differs", ["transition", "reward"])
def test_an_action_that_is_not_stationary_is_an_exit(method, differs):
    """On a ring of four, action 1 ends the task now and then at place 3, and at place 0 depends on the season."""

    def outcomes(state, action):
        place, season = state
        if action == 0:
            return [(1, ((place + 1) % 4, season), -1, False)]
        if place == 0 and season:
            return [(1, (2, season), -1, False) if differs == "transition" else (1, state, -5, False)]
        return [(0.01 * (place == 3), state, -1, True), (1 - 0.01 * (place == 3), state, -1, False)]

    world = alisp_py.loads("", env=Factored([4, 2], 2, [(0, 0)] * 3 + [(0, 1)], outcomes))
    found = discover(world, method=method, steps=6000)
    assert found.levels[0].graph.nodes[0,]["exits"] == ["action 1"]
