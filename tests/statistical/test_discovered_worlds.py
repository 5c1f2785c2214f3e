"""Random worlds, whose discovered programs are held against the flat optimum."""

from copy import copy
from random import Random

import pytest
from hexq.factored_worlds import (
    Factored,
    Published,
    chain,
    chores,
    earned,
    market,
    optimum,
    pits,
    planted,
    program_for,
    quest,
    toll,
    vault,
)
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import alisp_py
from hexq_compiler import discover


@settings(max_examples=4, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(st.integers(3, 6), st.lists(st.integers(2, 3), min_size=1, max_size=2), st.integers(2, 4), st.integers(0, 9999))
def test_the_program_reads_back_and_is_safe_and_optimal(first, others, actions, seed):
    world = planted([first, *others], actions, Random(seed))
    found = discover(program_for(world), seed=seed)
    program = alisp_py.loads(found.text, env=lambda: Published(copy(world)))
    assert program.evaluate(found.policy).value == pytest.approx(optimum(world), rel=0.02, abs=0.1)
    assert program.check().verdict == "safe"
    assert not program.warnings()


@pytest.mark.parametrize("seed", [153, 162, 361])
def test_under_a_discount_levels_merge_until_nothing_depends_on_what_follows(seed):
    random = Random(seed)
    sizes = [random.randint(3, 7), *(random.randint(2, 4) for _ in range(random.randint(1, 3)))]
    slip, _ = random.choice([0, 0, 0, 0.2]), random.choice(range(4))
    found = discover(program_for(planted(sizes, random.randint(2, 4), random, slip), gamma=0.9), seed=seed)
    assert found.program.check().verdict == "safe"


@settings(max_examples=3, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(
    st.fixed_dictionaries(
        {
            "count": st.integers(1, 2),
            "slip": st.sampled_from([0, 0, 0.2]),
            "grip": st.sampled_from([1, 0.6]),
            "cost": st.sampled_from([0, 1]),
            "fuel": st.sampled_from([0, 0, 12]),
            "extra": st.sampled_from([None, "colour", "die"]),
        }
    ),
    st.integers(0, 9999),
)
@example({"count": 3, "cost": 1, "fuel": 12, "extra": "colour"}, 1)
@example({"count": 2, "slip": 0.2, "grip": 0.6, "extra": "die"}, 2)
def test_chores_with_prerequisites_resources_noise_and_distractions_come_within_five_percent(options, seed):
    world = chores(Random(seed), **options)
    found = discover(program_for(world, gamma=0.97), seed=seed)
    assert found.evaluation.value == pytest.approx(optimum(world, 0.97), rel=0.05)
    assert not found.cut_short


@pytest.mark.parametrize(
    "world", [vault(0.2, way_round=True, grip=0.6), toll(0.2), pits()], ids=["vault", "toll", "pits"]
)
def test_noisy_worlds_come_within_five_percent(world):
    assert discover(program_for(world)).mean_return == pytest.approx(optimum(world), rel=0.05)


def assert_near_the_optimum(world, seed):
    found = discover(alisp_py.loads("", env=lambda: copy(world)), seed=seed)
    assert earned(found, world) == pytest.approx(optimum(world), rel=0.05)
    assert not found.unbounded


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("spent", [False, True])
def test_a_small_prize_nearby_does_not_hide_a_chain_of_prerequisites(spent, seed):
    assert_near_the_optimum(quest(Random(seed), chain(4), spent=spent), seed)


def test_a_prize_that_depends_on_what_was_gathered_is_tried_with_all_of_it():
    assert_near_the_optimum(market(Random(0), [20, 30, 40]), 0)


@pytest.mark.parametrize("seed", [6, 21, 34])
def test_a_try_that_fails_by_chance_makes_no_false_prerequisite(seed):
    assert_near_the_optimum(quest(Random(seed), [[], [], []], grip=0.5, prize=60), seed)


def test_noise_in_the_rewards_makes_no_loop_look_profitable():
    assert_near_the_optimum(quest(Random(0), chain(2), cost=0, prize=1, blur=0.1, limit=200), 0)


def test_a_time_limit_that_nothing_declares_bounds_the_value():
    world = Factored([2], 2, [(0,)], lambda state, action: [(1, (action,), state[0], False)], limit=500)
    assert_near_the_optimum(world, 0)


@pytest.mark.parametrize("seed", [8, 144])
def test_a_wall_that_slips_hide_is_found_in_the_last_trial(seed):
    assert discover("worlds/taxi", seed=seed).mean_return > 0.95 * 5.13


def test_the_method_of_the_paper_finds_the_taxi_s_hierarchy_and_goes_on_learning():
    found = discover("worlds/taxi", method="paper", level_steps=[20_000, 4000], trials=600)
    assert [(" ".join(each.variables), each.regions, each.exits) for each in found.levels] == [
        ("x y", 1, 8),
        ("pickup", 1, 4),
        ("dest", 1, 0),
    ]
    assert len(found.episode_lengths) == 600
    assert sum(found.episode_lengths[-200:]) / 200 < 18
    assert [variable.name for variable in found.variables[2:]] == ["pickup", "dest"]


def test_the_method_of_the_paper_orders_the_variables_by_all_its_random_walk():
    def order(steps):
        return [each.name for each in discover("worlds/hanoi", method="paper", seed=4, steps=steps).variables]

    disks = [f"obs-{disk}" for disk in range(4)]
    assert order(2000)[:4] != disks == order(12_000)[:4]
