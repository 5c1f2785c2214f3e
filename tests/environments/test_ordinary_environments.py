"""Seeds, copies, recorders and time limits, as people really write them."""

import gc
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils import EzPickle

import alisp_py
from alisp_py import ALispError
from alisp_py.environments.boundary import open_environment

STAY = "(defun root () (action 0))"


class Still(gymnasium.Env):
    """Nothing ever happens."""

    metadata = {"render_modes": ["rgb_array", "ansi", "human"], "render_fps": 4}  # noqa: RUF012
    observation_space, action_space = spaces.Discrete(1000), spaces.Discrete(1000)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = 0
        return 0, {}

    def step(self, action):
        return 0, 1, False, False, {}


class LegacySeeded(Still):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.random.RandomState(seed).randint(1000), {}


class Sampling(Still):
    def reset(self, *, seed=None, options=None):
        return self.action_space.sample() // 2 + self.observation_space.sample() // 2, {}


@pytest.mark.parametrize("kind", [LegacySeeded, Sampling])
def test_one_seed_of_any_size_fixes_every_episode(kind):
    first, second, other = (open_environment(kind) for _ in range(3))
    starts = [(first.reset(seed), second.reset(seed), other.reset(seed and 1)) for seed in (2**62 + 5, *[None] * 5)]
    ours, again, others = zip(*starts, strict=True)
    assert ours == again != others
    assert len(set(ours)) > 3


def test_an_environment_that_seeds_itself_is_resumed_as_if_it_had_never_stopped():
    program = alisp_py.loads("(defun root () (action (choose way '(0 1))))", env=LegacySeeded, episode_limit=3)
    resumed = program.train(31, learner="alispq", resume=program.train(31, learner="alispq").policy).policy
    straight = program.train(62, learner="alispq").policy
    assert [sorted(table.rows) for table in resumed.tables.values()] == [
        sorted(straight.tables[name].rows) for name in resumed.tables
    ]


def test_a_reward_too_large_to_add_up_is_refused():
    with pytest.raises(ALispError, match=r"step\(0\) of `Still` gave the reward 1e\+308, too large"):
        alisp_py.loads(STAY, env=lambda: wrappers.TransformReward(Still(), lambda _: 1e308)).run()


def test_a_copy_keeps_what_was_changed_after_the_constructor():
    class Rebuilt(Still, EzPickle):
        def __init__(self):
            EzPickle.__init__(self)
            self.prize = 0

    changed = Rebuilt()
    changed.prize = 7
    assert open_environment(wrappers.TimeLimit(changed, 5)).twin().gym.unwrapped.prize == 7
    changed.engine = threading.Lock()
    with pytest.raises(ALispError, match="pass a factory"):
        open_environment(changed).twin()


def test_a_factory_that_records_keeps_its_model_and_only_the_original_records():
    recorded = []

    class Recorder(wrappers.RenderCollection):
        def render(self):
            recorded.append(self)

    def lake(render_mode="ansi"):
        assert render_mode == "ansi"
        return wrappers.RecordEpisodeStatistics(Recorder(gymnasium.make("FrozenLake-v1", render_mode=render_mode)))

    environment = open_environment(lake)
    assert environment.model is not None
    twin = environment.twin()
    twin.reset(0)
    assert "FHFH" in twin.gym.render()
    assert environment.twin("rgb_array").gym.render_mode == "rgb_array"
    assert not recorded


def test_a_twin_opens_no_window_and_is_closed():
    closed = []

    class Closing(Still):
        def close(self):
            closed.append(self.render_mode)

    environment = open_environment(Closing, {"render_mode": "human"})
    twin = environment.twin()
    inner = twin.around(twin.gym)
    del twin
    gc.collect()
    assert not closed
    del inner
    gc.collect()
    assert (closed, environment.gym.render_mode) == ([None], "human")


def test_the_episode_limit_lengthens_a_time_limit_without_changing_the_users_wrapper():
    given = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(Still(), 5))
    assert alisp_py.loads(STAY, env=given, episode_limit=9).run().lengths == [9]
    assert alisp_py.loads(STAY, env=given, episode_limit=3).run().lengths == [3]
    assert alisp_py.loads(STAY, env=given).run().lengths == [5]


class Timed(Still):
    def __init__(self, limit, modelled=False):
        self.limit, self.action_space = limit, spaces.Discrete(2)
        if modelled:
            self.P, self.initial_state_distrib = {0: [[(1, 0, 1, False)], [(1, 0, 5, True)]]}, [1]

    def step(self, action):
        self.clock += 1
        return 0, 5 if action else 1, action == 1, self.clock >= self.limit, {}


def test_an_environments_own_limit_is_respected_beyond_the_usual_cap():
    program = alisp_py.loads(STAY, env=lambda: Timed(15_000))
    assert program.run().lengths == [15_000]
    assert program.task.cap_warnings(15_000) == []


@pytest.mark.parametrize(("limit", "given", "expected"), [(7, None, 7), (3000, None, 3000), (7, 50, 7), (70, 50, 50)])
def test_the_own_limit_of_an_environment_with_a_model_is_found(limit, given, expected):
    task = alisp_py.loads(STAY, env=lambda: Timed(limit, modelled=True), episode_limit=given).task
    assert (task.episode_limit, task.time_limited) == (expected, True)


def test_our_own_cap_is_named():
    task = alisp_py.loads(STAY, env=Still).task
    assert (task.episode_limit, task.time_limited) == (10_000, False)
    assert "--episode-limit" in str(*task.cap_warnings(10_000))
