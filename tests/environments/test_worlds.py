import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import open_environment
from alisp_py.environments.model_check import probe
from alisp_py.environments.published_models import read_model

WORLDS = ["alisp/Taxi-v0", "alisp/TaxiExtended-v0", "alisp/Hanoi-v0", "alisp/HanoiSix-v0", "alisp/Rooms-v0"]


def optimum(environment, discount=1.0):
    """Value iteration on the flat model."""
    model, width = environment.require_model(), len(environment.actions)
    states = [start for _, start in model.starts()]
    number, entries = {state: i for i, state in enumerate(states)}, []
    for i, state in enumerate(states):
        for action in environment.actions:
            for chance, to, reward, end in model.outcomes(state, action):
                if not end and to not in number:
                    number[to] = len(states)
                    states.append(to)
                entries.append((i * width + action, chance, number.get(to, 0), reward, discount * (not end)))
    pair, chance, to, reward, onward = map(np.array, zip(*entries, strict=True))
    values, previous = np.zeros(len(states)), np.ones(len(states))
    while np.abs(values - previous).max() > 1e-10:
        previous, values = values, np.bincount(pair, chance * (reward + onward * values[to])).reshape(-1, width).max(1)
    return sum(chance * values[number[start]] for chance, start in model.starts())


@pytest.mark.parametrize(
    ("name", "arguments", "discount", "value"),
    [
        ("alisp/Taxi-v0", {}, 1, 5.148522),
        ("alisp/Taxi-v0", {"slip": 0}, 1, 8.555),
        ("alisp/Taxi-v0", {}, 0.9, -1.872945),
        ("alisp/TaxiExtended-v0", {}, 1, 4.206029),
        ("alisp/Hanoi-v0", {}, 1, -105.881747),
        ("alisp/Hanoi-v0", {"slip": 0}, 1, -84.705398),
        ("alisp/HanoiSix-v0", {}, 1, -84.705398),
        ("alisp/Rooms-v0", {}, 1, -9.797980),
        ("Taxi-v4", {}, 1, 7.93),
        ("Taxi-v4", {"is_rainy": True}, 1, 3.954575),
        ("FrozenLake-v1", {}, 0.99, 0.542026),
        ("CliffWalkingSlippery-v1", {}, 1, -64.709176),
    ],
)
def test_models_have_the_known_optima(name, arguments, discount, value):
    assert optimum(open_environment(name, arguments), discount) == pytest.approx(value, abs=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WORLDS)
def test_worlds_pass_gymnasiums_checker_and_have_no_time_limit(name):
    check_env(gymnasium.make(name).unwrapped)
    assert open_environment(name).time_limit is None


@pytest.mark.parametrize("name", WORLDS)
def test_step_draws_from_the_model(name):
    environment = open_environment(name, {"slip": 0.3, **({"disks": 3} if "Hanoi" in name else {})})
    model = read_model(environment.gym.unwrapped, environment.layout, environment.actions)
    probe(model, environment, None)
    assert model.start_count == environment.model.start_count


def test_worlds_are_usable_from_gymnasium_alone():
    code = "import gymnasium; print(gymnasium.make('alisp_py.environments.worlds:alisp/Taxi-v0').action_space)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "Discrete(6)\n"


def test_the_taxis_blunders_and_walls():
    taxi = open_environment("alisp/Taxi-v0").model
    assert taxi.outcomes((1, 1, 0, 1), 4) == [(1, (1, 1, 0, 1), -11, False)]
    assert taxi.outcomes((0, 4, 4, 1), 5) == [(1, (0, 4, 4, 1), -11, False)]
    assert taxi.outcomes((4, 4, 4, 1), 5) == [(1, (4, 4, 1, 1), 19, True)]
    assert {to[:2]: p for p, to, _, _ in taxi.outcomes((1, 4, 0, 1), 1)} == pytest.approx({(1, 4): 0.9, (1, 3): 0.1})


@pytest.mark.parametrize(
    ("name", "arguments", "starts"),
    [("alisp/Hanoi-v0", {"disks": 39}, 3**39 - 1), ("alisp/Taxi-v0", {"size": 1000}, 16_000_000)],
)
def test_huge_worlds_are_never_enumerated(name, arguments, starts):
    environment = open_environment(name, arguments)
    state = environment.reset(1)
    environment.check(state)
    assert environment.step(0)[0] in [to for _, to, _, _ in environment.model.outcomes(state, 0)]
    assert environment.model.start_count == starts


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("alisp/Taxi-v0", "slip", 1.5),
        ("alisp/Taxi-v0", "slip", "wet"),
        ("alisp/Taxi-v0", "slip", float("nan")),
        ("alisp/Taxi-v0", "size", 4),
        ("alisp/Hanoi-v0", "disks", 0),
        ("alisp/Hanoi-v0", "disks", 2.5),
        ("alisp/Rooms-v0", "render_mode", "oil"),
    ],
)
def test_bad_arguments_are_named(name, key, value):
    with pytest.raises(ALispError, match=f"`{key}` must be"):
        open_environment(name, {key: value})


@pytest.mark.parametrize("mode", ["ansi", "rgb_array"])
@pytest.mark.parametrize("name", WORLDS)
def test_frames_differ_when_the_agent_moves(name, mode):
    environment, frames = open_environment(name).twin(render_mode=mode), {}
    for seed in range(4):
        state = environment.reset(seed)
        frames[state] = np.asarray(environment.gym.render())
    assert len({frame.tobytes() for frame in frames.values()}) == len(frames) > 1


def test_the_taxis_map_in_the_terminal():
    taxi = gymnasium.make("alisp/Taxi-v0").unwrapped
    taxi.state = (2, 2, 0, 3)
    assert re.sub(r"\x1b\[.*?m", "", taxi.text()).splitlines() == [
        "┏━━━━━━━┳━━━━━━━━━━━┓",
        "┃☺R   · ┃ ·   ·   G ┃",
        "┃       ┃           ┃",
        "┃ ·   · ┃ ·   ·   · ┃",
        "┃       ╹           ┃",
        "┃ ·   ·  ▟T▙  ·   · ┃",
        "┃   ╻       ╻       ┃",
        "┃ · ┃ ·   · ┃ ·   · ┃",
        "┃   ┃       ┃       ┃",
        "┃ Y ┃ ·   · ┃ B⚑  · ┃",
        "┗━━━┻━━━━━━━┻━━━━━━━┛",
        " ☺ at R, ⚑ at B",
    ]


def test_a_stretched_taxi_keeps_its_ranks_apart_by_the_same_walls():
    taxi = open_environment("alisp/Taxi-v0", {"size": 10, "slip": 0}).model
    ranks = [[(x, y) for x, y in np.ndindex(10, 10) if taxi.outcomes((x, y, k, 0), 4)[0][2] == -1] for k in range(4)]
    assert ranks == [[(0, 9)], [(9, 9)], [(0, 0)], [(6, 0)]]
    blocked = {(x, y) for x, y in np.ndindex(9, 10) if taxi.outcomes((x, y, 0, 0), 1)[0][1][0] == x}
    assert blocked == {(3, y) for y in range(6, 10)} | {(x, y) for x in (1, 5) for y in range(4)}
