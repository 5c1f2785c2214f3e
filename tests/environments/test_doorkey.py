import random
import re
import sys

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import open_environment

minigrid = pytest.importorskip("minigrid.envs")


def test_it_passes_gymnasiums_checker():
    check_env(gymnasium.make("alisp/DoorKey-v0").unwrapped)


def test_it_follows_minigrid_step_for_step():
    ours, theirs = open_environment("alisp/DoorKey-v0", {"size": 5}), minigrid.DoorKeyEnv(size=5)
    chance, arrivals = random.Random(0), 0
    for seed in range(12):
        ours.reset(seed), theirs.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            action = chance.randrange(5)
            observation, reward, terminated, truncated = ours.step(action)
            ours.check(observation)
            assert (reward, terminated, truncated) == (-1, *theirs.step((0, 1, 2, 3, 5)[action])[2:4])
            seen = dict(zip(ours.keys, observation, strict=True))
            assert (seen["x"], seen["y"], seen["direction"]) == (*theirs.agent_pos, theirs.agent_dir)
            assert theirs.grid.get(seen["door_x"], seen["door_y"]).is_open == seen["door_open"]
            assert theirs.grid.get(seen["key_x"], seen["key_y"]).type == ("wall" if seen["carrying"] else "key")
            ahead = theirs.grid.get(*theirs.front_pos)
            assert ("floor", "wall", "key", "door", "goal")[seen["ahead"]] == (ahead.type if ahead else "floor")
        arrivals += terminated
    assert arrivals > 0


def test_it_renders_text_and_pixels():
    text, pixels = (open_environment("alisp/DoorKey-v0", {"render_mode": mode}) for mode in ("ansi", "rgb_array"))
    text.reset(0), pixels.reset(0)
    assert re.search("[▶▼◀▲]", text.gym.render())
    assert pixels.gym.render().shape == (256, 256, 3)


def test_without_minigrid_the_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "alisp_py.environments.worlds.doorkey", raising=False)
    monkeypatch.setitem(sys.modules, "minigrid.envs", None)
    with pytest.raises(ALispError, match=r"pip install .*\[minigrid\]"):
        open_environment("alisp/DoorKey-v0")
