"""What discovery finds, and that the program it writes is worth what the best flat policy is."""

from functools import cache
from importlib.resources import files

import pytest
from hexq.factored_worlds import chute, crossing, distracted, errands, lake, optimum, pits, program_for, toll, vault

import alisp_py
from hexq_compiler import discover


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
    assert found.program.evaluate(found.policy, hierarchical_greedy=True).value > 0.95 * 5.148522


def test_the_taxi_s_program_is_safe_and_loses_nothing():
    program = bundled("taxi").program
    assert program.check().verdict == "safe"
    assert program.solve().value == pytest.approx(5.148522)
    assert not program.warnings()


@pytest.mark.parametrize(("name", "arguments"), [("taxi", {}), ("hanoi", {"disks": 5})])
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


def test_a_door_that_needs_a_key_is_an_exit_between_regions():
    found = discover(program_for(vault()))
    assert shape(found) == [("v0", 2, 5), ("v1", 1, 2), ("v2", 1, 0)]
    assert dict(found.levels[0].graph.nodes(data="exits"))[11,] == ["action 1"]


@pytest.mark.parametrize(
    ("world", "levels"),
    [(vault(), 3), (vault(way_round=True), 3), (chute(), 3), (toll(), 3), (errands(size=3), 2)],
    ids=["door", "short cut", "chute", "toll", "errands"],
)
def test_deterministic_worlds_get_a_safe_and_optimal_hierarchy(world, levels):
    found = discover(program_for(world))
    assert len(found.levels) == levels
    assert value(found) == pytest.approx(optimum(world))
    assert found.program.check().verdict == "safe"


@pytest.mark.parametrize(
    "world",
    [vault(0.2, way_round=True, grip=0.6), toll(0.2), pits(), crossing()],
    ids=["vault", "toll", "pits", "light"],
)
def test_noisy_worlds_come_within_five_percent(world):
    assert value(discover(program_for(world))) == pytest.approx(optimum(world), rel=0.05)


def test_noise_in_the_rewards_makes_no_exits():
    assert shape(discover(alisp_py.loads("", env=vault(blur=0.5))))[0] == ("obs-0", 2, 5)


@pytest.mark.parametrize("kind", ["die", "clock", "colour", "weather", "radio"])
def test_a_variable_that_never_matters_is_dropped(kind):
    found = discover(program_for(distracted(kind)))
    assert [variable.name for variable in found.variables if not variable.used] == ["v3"]
    assert len(found.levels) == 3
    assert value(found) == pytest.approx(optimum(vault()))


def test_a_discount_keeps_the_hierarchy_and_its_annotations_true():
    found = discover(program_for(vault(), gamma=0.9))
    assert len(found.levels) == 3
    assert value(found) == pytest.approx(optimum(vault(), 0.9))
    assert found.program.check().verdict == "safe"


@pytest.mark.parametrize(
    ("world", "reason"), [(vault(cost=0), "cost nothing"), (lake(), "for certain"), (crossing(), "did worse")]
)
def test_what_does_not_decompose_is_flat_and_says_why(world, reason):
    found = discover(program_for(world, gamma=0.95))
    assert len(found.levels) == 1 and reason in found.why_flat
    assert value(found) == pytest.approx(optimum(world, 0.95), rel=0.05)


@pytest.mark.parametrize("method", ["directed", "paper"])
@pytest.mark.parametrize("steps", [1, 7, 100, 900])
def test_a_search_that_is_cut_short_says_so_and_its_program_runs(method, steps):
    found = discover(alisp_py.load("worlds/taxi", episode_limit=30), steps=steps, method=method)
    assert found.cut_short and found.steps == steps
    assert len(found.program.run(found.policy, episodes=50).returns) == 50


def test_the_same_seed_gives_the_same_result():
    first, second = (discover(program_for(vault(0.2)), seed=4, steps=1500) for _ in range(2))
    assert (first.text, first.episode_lengths) == (second.text, second.episode_lengths)


def test_the_method_of_the_paper_finds_the_taxi_s_hierarchy_and_goes_on_learning():
    found = discover("worlds/taxi", method="paper", level_steps=[20_000, 4000], trials=600)
    assert shape(found) == shape(bundled("taxi"))
    assert len(found.episode_lengths) == 600
    assert sum(found.episode_lengths[-200:]) / 200 < 18
    assert [variable.name for variable in found.variables[2:]] == ["pickup", "dest"]


def test_the_method_of_the_paper_orders_the_variables_by_all_its_random_walk():
    def order(steps):
        return [each.name for each in discover("worlds/hanoi", method="paper", seed=4, steps=steps).variables]

    disks = [f"obs-{disk}" for disk in range(4)]
    assert order(2000)[:4] != disks == order(12_000)[:4]


def test_the_picture_names_each_level_and_exit():
    panels = bundled("taxi").figure().axes
    assert panels[0].get_title() == "Level 1: x, y\n1 region, 8 exits"
    assert [text.get_text() for text in panels[0].texts].count("load\nunload") == 4
