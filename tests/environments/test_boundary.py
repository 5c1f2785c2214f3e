import random
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import random_action
from alisp_py.environments.boundary import open_environment
from alisp_py.environments.python_files import load_python

NAN = float("nan")


class Scripted(gymnasium.Env):
    """Returns from `step` whatever it was given, or raises it."""

    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, space=None, result=None):
        self.observation_space, self.result = spaces.Discrete(2) if space is None else space, result

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        if isinstance(self.result, BaseException):
            raise self.result
        return self.result


def observed(space, raw):
    environment = open_environment(Scripted(space, (raw, np.float32(1), np.False_, 0, {})))
    observation, *rest = environment.step(0)
    assert repr(rest) == "[1.0, False, False]"
    environment.check(observation)
    return observation


@pytest.mark.parametrize(
    ("space", "raw", "plain"),
    [
        (spaces.Discrete(3, start=-1), np.int64(-1), -1),
        (spaces.Discrete(2), np.True_, 1),
        (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)]), [True, np.int8([0, 1])], (1, (0, 1))),
        (spaces.Dict(z=spaces.Discrete(5), a=spaces.Discrete(5)), {"z": 1, "a": 2}, (2, 1)),
        (spaces.Dict(only=spaces.Discrete(5)), {"only": 3}, (3,)),
        (spaces.MultiDiscrete([2, 3], start=[-1, 5]), np.array([-1.0, 7.0]), (-1, 7)),
        (spaces.Box(0, 9, (2, 1, 3), np.uint8), np.arange(6).reshape(2, 1, 3), (((0, 1, 2),), ((3, 4, 5),))),
        (spaces.Box(0, 1, (2,), bool), np.array([True, False]), (1, 0)),
        (spaces.Box(-0.7, 0.7, (2,)), [0, 0.7], (0.0, 0.7)),
        (spaces.Box(0, 1, ()), np.float32(0.5), 0.5),
    ],
)
def test_observations_become_plain_python(space, raw, plain):
    assert repr(observed(space, raw)) == repr(plain)


@pytest.mark.parametrize(
    ("space", "raw", "reason"),
    [
        (spaces.Discrete(2), 2, "outside its declared space Discrete"),
        (spaces.Discrete(2), 0.5, "not an integer"),
        (spaces.Discrete(2), NAN, "NaN"),
        (spaces.Discrete(2), None, "does not fit"),
        (spaces.Tuple([spaces.Discrete(2)] * 2), (0, 0, 0), "3 components"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": 0}, "no key 'a'"),
        (spaces.MultiDiscrete([2, 2]), [0, 2], "outside"),
        (spaces.Box(0, 9, (1,), np.uint8), [256], "outside"),
        (spaces.Box(0, 1, (2,)), [0.5], "shape"),
        (spaces.Box(0, 1, (2,)), [0.5, NAN], "NaN"),
        (spaces.Box(0, 1, (2,)), [0.5, 1.1], "outside"),
    ],
)
def test_observations_that_break_their_space_are_refused(space, raw, reason):
    with pytest.raises(ALispError, match=reason):
        observed(space, raw)


def test_an_array_changed_in_place_leaves_earlier_observations_alone():
    array = np.zeros(2, int)
    environment = open_environment(Scripted(spaces.MultiDiscrete([2, 2]), (array, 0, False, False, {})))
    first = environment.step(0)[0]
    array += 1
    assert (first, environment.step(0)[0]) == ((0, 0), (1, 1))


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (
            ConnectionError("gone"),
            r"step\(0\): ConnectionError: gone\n  hint: raised at .*test_boundary.py:\d+, in step",
        ),
        (SystemExit(3), "SystemExit: 3"),
        ((0, NAN, False, False, {}), "reward nan"),
        ((0, -np.inf, False, False, {}), "reward -inf"),
        ((0, None, False, False, {}), "reward None"),
        ((0, "1", False, False, {}), "reward '1'"),
        ((0, 1, np.zeros(2), False, {}), "as booleans"),
        ((0, 1, False, {}), "old Gym API"),
        (None, "must return .* not None"),
    ],
)
def test_faults_in_step_are_diagnostics(result, reason):
    with pytest.raises(ALispError, match=reason):
        open_environment(Scripted(result=result)).step(0)


def test_ctrl_c_is_not_a_fault():
    with pytest.raises(KeyboardInterrupt):
        open_environment(Scripted(result=KeyboardInterrupt())).step(0)


@pytest.mark.parametrize(("reset", "reason"), [(lambda seed: (0, 1), "must return"), (lambda: 0, "failed in reset")])
def test_the_old_reset_is_refused(reset, reason):
    env = Scripted()
    env.reset = reset
    with pytest.raises(ALispError, match=reason):
        open_environment(env).reset()


def test_what_the_boundary_says_of_an_environment():
    environment = open_environment(Scripted(spaces.Dict(b=spaces.Box(-1, 1, (2,)), a=spaces.Discrete(4))))
    assert (environment.actions, environment.keys, environment.width) == (range(-1, 2), ("a", "b"), 2)
    assert (environment.name, environment.continuous, environment.time_limit) == ("Scripted", True, None)
    assert environment.spaces == (
        "observations Dict(a: Discrete(4), b: Box(-1, 1, shape=[2])), actions Discrete(3, start=-1)"
    )
    taxi = open_environment("Taxi-v4", {"max_episode_steps": 9})
    assert (taxi.keys, taxi.width, taxi.continuous, taxi.time_limit) == (None, None, False, 9)
    assert taxi.reset(np.int64(3)) == taxi.reset(3)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "lake_name.py").write_text("NAME = 'FrozenLake-v1'")
    (tmp_path / "broken.py").write_text("def f(:\n")
    (tmp_path / "raising.py").write_text("import a_module_that_is_missing\n")
    (tmp_path / "mine.py").write_text(
        "import gymnasium\nfrom lake_name import NAME\n"
        "def lake(slippery=False): return gymnasium.make(NAME, is_slippery=slippery)\n"
        "def number(): return 3\n",
        encoding="utf-8-sig",
    )
    return tmp_path


@pytest.mark.parametrize(
    ("what", "arguments", "reason"),
    [
        ("Taxi-v3", {}, "use `Taxi-v4`"),
        ("Taxy-v4", {}, "Did you mean: `Taxi`"),
        ("", {}, "cannot make"),
        (7, {}, "an environment is an id"),
        ("Taxi-v4", {"rainy": True}, "no argument `rainy`\n  hint: did you mean `is_rainy`"),
        ("FrozenLake-v1", {"map_name": "9x9"}, "with map_name='9x9': KeyError"),
        ("absent.py:lake", {}, "cannot read .*absent.py"),
        ("mine.py", {}, "no factory"),
        ("mine.py:lakes", {}, "did you mean `lake`"),
        ("mine.py:lake", {"slipery": 1}, "did you mean `slippery`"),
        ("mine.py:number", {}, "not a gymnasium.Env"),
        ("broken.py:f", {}, "SyntaxError.*line 1"),
        ("raising.py:f", {}, "a_module_that_is_missing"),
        (gymnasium.Env, {}, "must set `action_space`"),
        (Scripted(spaces.Sequence(spaces.Discrete(2))), {}, "Sequence are not supported"),
        (Scripted(), {"size": 3}, "takes no arguments"),
    ],
)
def test_what_cannot_be_opened_is_refused_with_the_reason(folder, what, arguments, reason):
    with pytest.raises(ALispError, match=reason):
        open_environment(what, arguments, folder)


def test_a_files_factory_renders_though_it_takes_no_render_mode(folder):
    twin = open_environment("mine.py:lake", {}, folder).twin(render_mode="ansi")
    twin.reset(0)
    assert "FHFH" in twin.gym.render()


def test_a_python_file_is_read_afresh(folder):
    assert load_python(folder / "lake_name.py").NAME == "FrozenLake-v1"
    (folder / "lake_name.py").write_text("NAME = 'FrozenLake-v2'")
    assert load_python(folder / "lake_name.py").NAME == "FrozenLake-v2"


def test_a_random_map_follows_the_seed_and_is_shared_by_twins():
    first, again, other = (open_environment("FrozenLake-v1", {"map_name": None}, seed=seed) for seed in (0, 0, 1))
    maps = [environment.gym.unwrapped.desc.tobytes() for environment in (first, first.twin(), again, other)]
    assert maps[0] == maps[1] == maps[2] != maps[3]
    assert first.model is not None


@pytest.mark.parametrize("draw", [random.random, np.random.random, lambda: np.random.default_rng().random()])
def test_whatever_a_factory_draws_its_twin_draws_too(draw):
    random.seed(1)  # an earlier command may have left them at the seed that factories get
    np.random.seed(1)
    environment = open_environment(lambda: Scripted(result=draw()))
    assert environment.gym.result == environment.twin().gym.result != draw()


def test_the_twin_of_an_instance_shares_nothing_even_through_closures():
    env, calls = Scripted(), []
    env.step = lambda action: (calls.append(action) or 0, len(calls), False, False, {})
    twin = open_environment(lambda: env).twin()
    assert (twin.step(0)[1], twin.step(0)[1], calls) == (1, 2, [])


def test_gymnasiums_warnings_stay_inside(recwarn):
    sloppy = Scripted(result=(0.0, 1, 0, 0, {}))
    for what in ("CartPole-v0", "Taxi", lambda: gymnasium.wrappers.PassiveEnvChecker(sloppy)):
        environment = open_environment(what)
        environment.reset(0)
        environment.step(0)
    assert [str(warning.message) for warning in recwarn] == []


@pytest.mark.parametrize("name", [name for name in gymnasium.registry if not name.startswith(("MiniGrid", "BabyAI"))])
def test_every_registered_environment_works_or_is_refused_with_the_reason(name):
    try:
        environment = open_environment(name)
    except ALispError as error:
        assert "ImportError" in str(error) or any(
            reason in str(error).lower() for reason in ("discrete", "install", "no module", "moved", "no longer")
        )
        return
    environment.check(environment.reset(0))
    for action in [random_action(environment.action_shape, random.Random(seed)) for seed in range(5)]:
        observation, _, terminated, truncated = environment.step(action)
        environment.check(environment.reset() if terminated or truncated else observation)
    assert environment.twin().reset(1) == environment.reset(1)


def test_each_folder_imports_its_own_helper(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "own_helper.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "world.py").write_text("from own_helper import NAME")
    assert [load_python(tmp_path / name / "world.py").NAME for name in "aba"] == list("aba")


@pytest.mark.parametrize("outer", [gymnasium.Wrapper, lambda env: env], ids=["under another wrapper", "outermost"])
def test_the_shortest_time_limit_truncates_each_episode(outer):
    made = gymnasium.wrappers.TimeLimit(gymnasium.make("MountainCar-v0", max_episode_steps=3), 5)
    environment = open_environment(outer(made))
    for _ in range(2):
        environment.reset()
        assert [environment.step(0)[3] for _ in range(3)] == [False, False, True]
