import random
import threading
from collections import Counter
from math import log

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import TaxiEnv

from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import open_environment
from alisp_py.environments.goodness_of_fit import against_distribution, against_forecasts
from alisp_py.environments.worlds.taxi import Taxi

COIN = [[[(0.5, 0, 1, False), (0.5, 0, 0, True)]]]


class Table(gymnasium.Env):
    """Publishes `claimed` and `claimed_starts`, but follows `rows` and `starts`."""

    def __init__(self, rows, starts=(1.0,), claimed=None, claimed_starts=None, salt=0):
        self.rows, self.starts, self.salt, self.steps = rows, starts, salt, 0
        self.P, self.initial_state_distrib = claimed or rows, claimed_starts or starts
        self.observation_space, self.action_space = spaces.Discrete(len(rows)), spaces.Discrete(len(rows[0]))

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.chance = random.Random(seed + self.salt)
        (self.state,) = self.chance.choices(range(len(self.starts)), self.starts)
        return self.state, {}

    def step(self, action):
        self.steps += 1
        outcomes = self.rows[self.state][action]
        _, self.state, reward, terminated = self.chance.choices(outcomes, [o[0] for o in outcomes])[0]
        return self.state, reward, terminated, False, {}


def refusal(what, arguments=()):
    environment = open_environment(what, dict(arguments))
    assert environment.model is None
    with pytest.raises(ALispError, match="model") as caught:
        environment.require_model()
    return str(caught.value)


def random_rows(chance, states, blur=0.0):
    """Each pair has probabilities of its own. `blur` moves that share of the first outcome's to the second."""

    def outcomes():
        p = chance.uniform(0.6, 0.9)
        shares = (p * (1 - blur), 0.95 - p * (1 - blur), 0.05)
        return [(share, chance.randrange(states), i, i == 2) for i, share in enumerate(shares)]

    return [[outcomes() for _ in range(3)] for _ in range(states)]


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "CliffWalking-v1"])
def test_toy_text_models_are_tidy_plain_python(name):
    model = open_environment(name).require_model()
    assert model.start_count == len(list(model.starts())) == 1
    outcomes = model.outcomes(next(iter(model.starts()))[1], 0)
    assert len({outcome[1:] for outcome in outcomes}) == len(outcomes)
    assert {tuple(map(type, outcome)) for outcome in outcomes} == {(float, int, float, bool)}


@pytest.mark.parametrize("salt", range(20))
def test_true_models_are_accepted(salt):
    rows = random_rows(random.Random(salt), 12)
    assert open_environment(Table(rows, (0.2, 0.3, 0.5), salt=salt)).model is not None


@pytest.mark.parametrize("arguments", [{}, {"is_rainy": True}, {"fickle_probability": 0.05}])
def test_the_fickle_taxi_is_refused(arguments):
    assert "the model says" in refusal("Taxi-v4", {"fickle_passenger": True, **arguments})


@pytest.mark.parametrize("pair", [(1, 0), (97, 5), (258, 4), (479, 1), (333, 2), (418, 5)])
def test_one_wrong_pair_among_thousands_is_found(pair):
    class Toll(TaxiEnv):
        P = None  # claims the model as its own

        def step(self, action):
            toll = (self.s, action) == pair
            state, reward, *rest = super().step(action)
            return state, reward - toll, *rest

    assert f"action {pair[1]} in state {pair[0]}" in refusal(Toll)


def test_what_depends_on_the_clock_is_found():
    class Tiring(TaxiEnv):
        P = None  # claims the model as its own

        def reset(self, **options):
            self.clock = 0
            return super().reset(**options)

        def step(self, action):
            self.clock += 1
            state, reward, terminated, *rest = super().step(action)
            return state, reward, terminated or self.clock == 100, *rest

    assert "and the end" in refusal(Tiring)


def test_a_fault_at_the_end_of_a_long_lock_is_found():
    def rows(prize):
        return [[[(1, 0, 0, False)], [(1, min(s + 1, 299), prize * (s == 299), s == 299)]] for s in range(300)]

    assert "state 299" in refusal(Table(rows(1), claimed=rows(2)))


def test_wrong_frequencies_are_found():
    assert "probabilities" in refusal(Table(COIN, claimed=[[[(0.6, 0, 1, False), (0.4, 0, 0, True)]]]))
    honest, blurred = (random_rows(random.Random(0), 200, blur) for blur in (0, 0.15))
    assert "likeliest" in refusal(Table(blurred, claimed=honest))


def test_wrong_starts_are_found():
    rows = [[[(1, 0, 0, True)]]] * 2
    assert "started in state 1" in refusal(Table(rows, (0.5, 0.5), claimed_starts=(1, 0)))
    assert "the starts" in refusal(Table(rows, (0.7, 0.3), claimed_starts=(0.5, 0.5)))


@pytest.mark.parametrize(
    ("outcomes", "reason"),
    [
        ([(0.5, 0, 1, False)], "add up to 0.5"),
        ([], "no outcome of any action"),
        ([(1.5, 0, 1, False), (-0.5, 0, 0, True)], "probability -0.5"),
        ([(1, 0, float("nan"), True)], "reward nan"),
        ([(1, 7, 0, False)], "7 is outside"),
        ([(1, 0, 0)], "malformed for action 0 in state 0"),
    ],
)
def test_malformed_tables_are_refused(outcomes, reason):
    assert reason in refusal(Table(COIN, claimed=[[outcomes]]))


def test_malformed_or_missing_starts_are_refused():
    assert "starts are malformed" in refusal(Table(COIN, claimed_starts=(0.5,)))
    table = Table(COIN)
    del table.initial_state_distrib
    assert "no `initial_state_distrib`" in refusal(table)
    assert "publishes neither" in refusal("Blackjack-v1")


@pytest.mark.parametrize("name", ["FrozenLake-v1", "alisp/Taxi-v0"])
def test_only_observing_wrappers_keep_the_model(name):
    watched = wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(gymnasium.make(name)), 7)
    assert open_environment(watched).model is not None
    assert open_environment(watched).time_limit == 7
    assert "wrapper TransformReward" in refusal(wrappers.TransformReward(watched, abs))
    assert "wrapper Autoreset" in refusal(wrappers.Autoreset(watched))


def test_a_subclass_that_overrides_step_voids_the_model_that_it_inherits():
    class Generous(Taxi):
        def step(self, action):
            state, reward, terminated, *rest = super().step(action)
            return state, reward + terminated, terminated, *rest

    class Counting:
        def step(self, action):
            return super().step(action)

    class Renamed(TaxiEnv):
        def __init__(self):
            super().__init__(is_rainy=True)

    assert "Generous overrides `step`" in refusal(Generous)
    assert "Counting overrides `step`" in refusal(type("Mixed", (Counting, TaxiEnv), {}))
    assert open_environment(Renamed).model is not None
    patched = Table(COIN)
    patched.step = lambda action: Table.step(patched, action)
    assert "replaced" in refusal(patched)


def test_the_first_real_step_may_come_after_the_model():
    class Base(gymnasium.Env):
        __init__ = Table.__init__

        def step(self, action):
            raise NotImplementedError

    class Concrete(Base):
        reset, step = Table.reset, Table.step

    assert open_environment(Concrete(COIN)).model is not None


class Endless(gymnasium.Env):
    """Offers a model of its own, of more states than could be listed."""

    observation_space = spaces.Dict(far=spaces.Discrete(10**12), lap=spaces.Discrete(2))
    action_space = spaces.Discrete(40, start=1)
    start_count = 1

    def __init__(self, cost=1):
        self.transition_model, self.cost = self, cost

    def starts(self):
        return [(1, (0, 0))]

    def outcomes(self, observation, action):
        return [(1, (np.int64(observation[0] + action), 0), -1, False)]

    def reset(self, *, seed=None, options=None):
        self.far = 0
        return {"far": 0, "lap": 0}, {}

    def step(self, action):
        self.far += action
        return {"far": self.far, "lap": 0}, -self.cost, False, False, {}


def test_a_users_lazy_model_is_probed_and_used():
    outcomes = open_environment(Endless).require_model().outcomes((10**9, 0), 2)
    assert repr(outcomes) == "[(1.0, (1000000002, 0), -1.0, False)]"
    assert "reward -2" in refusal(Endless, {"cost": 2})


def test_probing_disturbs_nothing():
    table = Table(COIN)
    before = random.getstate(), np.random.get_state()[1].tolist()
    assert open_environment(table).model is not None
    assert (table.steps, random.getstate(), np.random.get_state()[1].tolist()) == (0, *before)


def test_an_instance_that_cannot_be_copied_has_no_model_but_still_steps():
    table = Table(COIN)
    table.lock = threading.Lock()
    assert "cannot be copied" in refusal(table)
    assert open_environment(table).reset(0) == 0


def test_e_values_average_one_under_the_model():
    """Summed exactly over all sequences of eight draws."""
    by_counts = by_forecasts = 0
    for draws in np.ndindex(*[2] * 8):
        likelihood = sum(log((0.8, 0.2)[draw]) for draw in draws)
        by_counts += np.exp(likelihood + against_distribution((0.8, 0.2), Counter(draws)))
        by_forecasts += np.exp(likelihood + against_forecasts(Counter((0.8, draw == 0) for draw in draws)))
    assert (by_counts, by_forecasts) == pytest.approx((1, 1))
