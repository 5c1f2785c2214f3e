"""What discovery finds, and that the program it writes is worth what the best flat policy is."""

from functools import cache
from importlib.resources import files

import gymnasium as gym
import pytest
from hexq.factored_worlds import (
    Factored,
    chute,
    crossing,
    distracted,
    errands,
    free_rooms,
    lake,
    lights,
    moving_key,
    optimum,
    program_for,
    sighted,
    toll,
    vault,
)

import alisp_py
from hexq_compiler import discover
from hexq_compiler.settings import SETTINGS


@cache
def bundled(name, **arguments):
    return discover(alisp_py.load(f"worlds/{name}", env_args=arguments), seed=1)


def value(found):
    evaluation = found.program.evaluate(found.policy)
    assert evaluation.exact
    return evaluation.value


def shape(found):
    return [(" ".join(level.variables), level.regions, level.exits) for level in found.levels]


def test_the_taxi_has_the_hierarchy_of_the_paper():
    found = bundled("taxi")
    assert shape(found) == [("x y", 1, 8), ("pickup", 1, 4), ("dest", 1, 0)]
    assert [level.full_table for level in found.levels] == [600, 160, 16]
    assert found.parameters <= 776 and found.steps <= 12_000 and not found.cut_short
    assert value(found) > 0.95 * 5.148522
    assert found.subgoals == ["pickup-to-taxi", "finish"]
    assert str(found).startswith(f"mean return  {found.mean_return:.6g} (exact)")


def test_the_taxi_s_program_is_safe_and_loses_nothing():
    program = bundled("taxi").program
    assert program.check().verdict == "safe"
    assert program.solve().value == pytest.approx(5.148522)
    assert not program.warnings()


@pytest.mark.parametrize(("name", "arguments"), [("taxi", {}), ("hanoi", {"disks": 5}), ("office", {}), ("craft", {})])
def test_the_bundled_programs_are_what_the_compiler_writes(name, arguments):
    assert files("alisp_programs").joinpath(f"discovered-{name}.alisp").read_text() == bundled(name, **arguments).text


def test_a_slip_into_the_goal_does_not_shatter_hanoi():
    found = bundled("hanoi", disks=5)
    assert [level.regions for level in found.levels] == [1] * 5
    assert value(found) == pytest.approx(-25.94, abs=0.01)


def test_hanoi_grows_by_the_same_amount_for_each_disk():
    found = [bundled("hanoi-six", disks=disks) for disks in (2, 3, 4)]
    for small, middle, large in [[each.parameters for each in found], [len(each.text.split()) for each in found]]:
        assert large - middle == middle - small > 0


def test_a_world_with_too_many_states_to_list_is_explored_level_by_level():
    found = discover(alisp_py.load("worlds/hanoi-six", env_args={"disks": 11}))
    assert [level.exits for level in found.levels] == [6] * 10 + [0] and not found.cut_short
    agent, environment = found.program.agent(found.policy), found.program.environment
    pins, moves = (0,) * 11, 0
    environment.reset(0)
    while pins != (2,) * 11 and moves < 2**11:
        [(_, pins, _, _)] = environment.gym.unwrapped.outcomes(pins, agent.act(pins))
        moves += 1
    assert moves == 2**11 - 1


def test_resets_are_counted_and_do_not_stand_in_for_steps():
    class Counted(gym.Wrapper):
        def reset(self, **options):
            resets.append(None)
            return super().reset(**options)

    resets, world = [], alisp_py.loads("", env=lambda: Counted(errands(size=3)))
    world.environment.reset(0)
    before, found = len(resets), discover(world)
    assert found.resets == len(resets) - before < SETTINGS.starts + found.steps / 3


def test_a_door_that_needs_a_key_is_an_exit_between_regions():
    found = discover(program_for(vault()), method="paper", level_steps=4000, steps=12_000)
    assert shape(found) == [("v0", 2, 5), ("v1", 1, 2), ("v2", 1, 0)]
    assert dict(found.levels[0].graph.nodes(data="exits"))[11,] == ["action 1"]


@pytest.mark.parametrize(
    "world", [vault(way_round=True), chute(), toll(), errands(size=3)], ids=["door", "chute", "toll", "errands"]
)
def test_deterministic_worlds_get_a_safe_and_optimal_hierarchy(world):
    found = discover(program_for(world))
    assert len(found.levels) > 1
    assert value(found) == pytest.approx(optimum(world))
    assert found.program.check().verdict == "safe"


def test_subgoals_that_lose_nothing_are_preferred_to_levels_that_are_smaller():
    found = discover(program_for(vault(), gamma=0.98))
    assert found.subgoals == ["get-v1", "finish"] and "reach-" not in found.text


def test_noise_in_the_rewards_makes_no_exits():
    lowest = discover(alisp_py.loads("", env=vault(blur=0.5))).levels[0]
    assert lowest.variables == ["obs-0"] and 3 <= lowest.exits <= 5  # the key and two chests, and perhaps the door


@pytest.mark.parametrize("kind", ["clock", "colour"])
def test_a_variable_that_never_matters_is_dropped(kind):
    found = discover(program_for(distracted(kind)))
    assert [variable.name for variable in found.variables if not variable.used] == ["v3"]
    assert value(found) == pytest.approx(optimum(vault()))


def test_exits_with_one_effect_are_one_subroutine_that_pays_itself():
    found = bundled("office")
    assert found.subgoals == ["get-coffee", "get-mail", "finish"] and found.levels[0].exits > 3
    assert ":pseudo-reward" in found.text
    flat = found.world.extended("(defun root () (action (choose any '(n e s w))))")
    assert found.evaluation.value == pytest.approx(flat.solve().value, rel=0.03)


def test_a_subgoal_is_offered_only_where_its_causes_hold():
    found = discover(program_for(lights(), gamma=0.95))
    assert "(when (and (= (v0) 1) (= (v1) 1)" in found.text and found.parameters < 50
    assert value(found) == pytest.approx(optimum(lights(), 0.95))


def test_a_target_may_be_wherever_an_object_is_and_what_only_describes_it_is_dropped():
    found = discover(program_for(sighted()))
    assert "(call go-to (v2) (v3))" in found.text and "(- to-v0 (v0))" in found.text
    assert [variable.name for variable in found.variables if not variable.used] == ["v5"]
    assert value(found) == pytest.approx(optimum(moving_key(4)))


@pytest.mark.parametrize(("world", "gamma"), [(vault(), 0.9), (vault(cost=0), None), (free_rooms(), 0.95)])
def test_a_discount_or_free_moves_keep_the_hierarchy_and_its_annotations_true(world, gamma):
    found = discover(program_for(world, gamma=gamma))
    assert len(found.levels) > 1
    assert value(found) == pytest.approx(optimum(world, gamma or 1))
    assert found.program.check().verdict == "safe"


def test_a_packed_integer_is_unpacked_and_illegal_actions_are_never_tried():
    class Strict(gym.Wrapper):
        def step(self, action):
            assert self.unwrapped.action_mask(self.unwrapped.s)[action]
            return super().step(action)

    found = discover(alisp_py.loads("", env=lambda: Strict(gym.make("Taxi-v4"))))
    assert "(deffeature digit-2 (mod (floor (obs) 20) 5))" in found.text and found.parameters < 400
    assert found.mean_return == pytest.approx(7.93, abs=0.5)


def test_an_integer_whose_digits_save_nothing_stays_whole():
    found = discover(alisp_py.loads('(environment "CliffWalking-v1")'))
    assert "digit" not in found.text and (found.mean_return, found.parameters) == (-13, 37 * 4)


@pytest.mark.parametrize(("world", "reason"), [(lake(), "no subgoal"), (crossing(), "did worse")])
def test_what_does_not_decompose_is_flat_and_says_why(world, reason):
    found = discover(program_for(world, gamma=0.95), seed=1)
    assert len(found.levels) == 1 and reason in found.why_flat
    assert found.parameters == found.levels[0].states * world.action_space.n
    assert value(found) == pytest.approx(optimum(world, 0.95), rel=0.05)


def treadmill():
    """Action 0 pays 1 and goes on, and action 1 pays 6 and ends."""
    return Factored([2], 2, [(0,)], lambda state, action: [(1, state, 1 + 5 * action, action == 1)])


@pytest.mark.parametrize(("limit", "mean_return"), [(1, 6), (50, 50)])
def test_with_no_discount_the_time_limit_counts(limit, mean_return):
    found = discover(alisp_py.loads("", env=treadmill, episode_limit=limit))
    assert found.mean_return == mean_return and not found.unbounded


def test_a_value_with_no_bound_is_reported():
    assert discover(alisp_py.loads("", env=treadmill)).unbounded


@pytest.mark.parametrize("keys", [("root", "nil", "go-to"), ("T", "t", "finish"), (1, 2, "t")])
def test_awkward_keys_give_a_program_that_runs(keys):
    def keyed():
        inner = errands(size=3)
        space = gym.spaces.Dict(dict(zip((*keys, "z"), map(gym.spaces.Discrete, (9, 2, 2, 2)), strict=True)))
        return gym.wrappers.TransformObservation(inner, lambda obs: dict(zip((*keys, "z"), obs, strict=True)), space)

    found = discover(alisp_py.loads("", env=keyed))
    assert len(found.subgoals) == 4
    assert found.mean_return == pytest.approx(optimum(errands(size=3)), abs=0.4)


@pytest.mark.parametrize("method", ["directed", "paper"])
@pytest.mark.parametrize("steps", [1, 7, 900])
def test_a_search_that_is_cut_short_says_so_and_its_program_runs(method, steps):
    found = discover(alisp_py.load("worlds/taxi", episode_limit=30), steps=steps, method=method)
    assert found.cut_short and found.steps == steps
    assert len(found.program.run(found.policy, episodes=20).returns) == 20


def test_the_same_seed_gives_the_same_result():
    first, second = (discover(program_for(vault(0.2)), seed=4, steps=1500) for _ in range(2))
    assert (first.text, first.episode_lengths) == (second.text, second.episode_lengths)


def test_the_picture_names_each_level_and_exit():
    panels = bundled("taxi").figure().axes
    assert panels[0].get_title() == "Level 1: x, y\n1 region, 8 exits"
    assert [text.get_text() for text in panels[0].texts].count("load\nunload") == 4
