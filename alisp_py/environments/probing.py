"""Puts a model on trial: plays the real environment, and compares all that happens with what the model says."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from math import isclose, log
from typing import TYPE_CHECKING

from alisp_py.environments.evidence import against_distribution, against_forecasts
from alisp_py.environments.model import ModelError, Outcome
from alisp_py.environments.observations import Observation
from alisp_py.environments.players import Expert, Explorer, Player, Table
from alisp_py.environments.published import PublishedModel

if TYPE_CHECKING:
    from alisp_py.environments.boundary import Environment

MIN_STEPS = 1500  # for each player
STEPS_PER_PAIR = 4  # more for the explorer, while something is untried
MAX_STEPS = 50_000  # for each player
EPISODE_LENGTH = 500  # at least; a larger world gets as many steps as it has states
FUMBLE = 0.15  # in the second half of the expert's play
MIN_STARTS = 300
MAX_LAZY_PAIRS = 50_000  # how much is read of a model that is computed on demand
FALSE_ALARM = 1e-6  # bounds the chance that a true model is rejected


def probe(model: PublishedModel, environment: Environment, time_limit: int | None) -> None:
    """Raises ModelError if `environment` contradicts `model`."""
    table, action_count = _reachable(model, environment.actions), len(environment.actions)
    trial = Trial(model, table, environment)
    length = time_limit or max(EPISODE_LENGTH, len(table))
    expert, steps = Expert(table, action_count), min(MAX_STEPS, max(MIN_STEPS, 2 * len(table)))
    while trial.steps < steps:
        expert.fumble = FUMBLE if trial.steps > steps / 2 else 0
        trial.play_episode(expert, min(length, steps))
    allowance = min(MAX_STEPS, 2 * MIN_STEPS + STEPS_PER_PAIR * len(table) * action_count)
    explorer = Explorer(table, action_count, trial.tried, search_limit=4 * allowance)
    while trial.steps < steps + MIN_STEPS + (0 if explorer.finished else allowance):
        explorer.escort = expert if trial.steps > steps + MIN_STEPS + allowance / 2 else None
        trial.play_episode(explorer, min(length, steps))
    for _ in range(MIN_STARTS - trial.start_counts.total()):
        trial.start()
    tests = list(trial.frequency_tests())
    evidence, subject = max(tests)
    if evidence > log(len(tests) / FALSE_ALARM):
        raise ModelError(f"{subject} do not come with the probabilities that the model gives them")


def _reachable(model: PublishedModel, actions: range) -> Table:
    table: Table = {}
    waiting = deque(start for _, start in model.starts())
    while waiting and (model.tabular or len(table) * len(actions) < MAX_LAZY_PAIRS):
        state = waiting.popleft()
        if state not in table:
            table[state] = row = [model.outcomes(state, action) for action in actions]
            waiting.extend([to for outcomes in row for _, to, _, terminated in outcomes if not terminated])
    return table


class Trial:
    """Refuses at once what the model calls impossible, and counts the rest."""

    def __init__(self, model: PublishedModel, table: Table, environment: Environment) -> None:
        self._model, self._table, self._environment = model, table, environment
        self._start_numbers = {start: number for number, (_, start) in enumerate(model.starts())}
        self.steps = 0
        self.tried: set[tuple[Observation, int]] = set()  # states with the index of an action
        self.start_counts: Counter[int] = Counter()
        self._counts: defaultdict[tuple[Observation, int], Counter[int]] = defaultdict(Counter)

    def start(self) -> Observation:
        state = self._environment.reset(None if self.start_counts else 0)
        if state not in self._start_numbers:
            raise ModelError(f"an episode started in state {state}, where the model says that none starts")
        self.start_counts[self._start_numbers[state]] += 1
        return state

    def play_episode(self, player: Player, length: int) -> None:
        state, actions = self.start(), self._environment.actions
        for _ in range(length):
            self.steps += 1
            index = player.choose(state)
            if index is None:
                return
            successor, reward, terminated, truncated = self._environment.step(actions[index])
            self._record(state, actions[index], successor, reward, terminated)
            self.tried.add((state, index))
            if terminated or truncated:
                return
            state = successor

    def frequency_tests(self) -> Iterator[tuple[float, str]]:
        """Evidence against the model, and what about. Few pairs are tried often, so they are also tested together."""
        yield against_distribution([chance for chance, _ in self._model.starts()], self.start_counts), "the starts"
        alike: defaultdict[tuple[float, ...], Counter[int]] = defaultdict(Counter)
        forecasts: Counter[tuple[float, bool]] = Counter()
        for (state, action), counts in self._counts.items():
            chances = tuple(outcome[0] for outcome in self._outcomes(state, action))
            if counts.total() > 1:  # a single draw carries no evidence
                yield against_distribution(chances, counts), f"the outcomes of action {action} in state {state}"
            alike[chances].update(counts)
            likeliest = chances.index(max(chances))
            for index, count in counts.items():
                forecasts[chances[likeliest], index == likeliest] += count
        for chances, counts in alike.items():
            yield against_distribution(chances, counts), "the outcomes of its actions"
        yield against_forecasts(forecasts), "the likeliest outcomes of its actions"

    def _outcomes(self, state: Observation, action: int) -> Sequence[Outcome]:
        row = self._table.get(state)
        return row[action - self._environment.actions.start] if row else self._model.outcomes(state, action)

    def _record(self, state: Observation, action: int, successor: Observation, reward: float, terminated: bool) -> None:
        outcomes = self._outcomes(state, action)
        for index, (_, to, expected, ends) in enumerate(outcomes):
            if to == successor and ends == terminated and isclose(reward, expected, rel_tol=1e-6, abs_tol=1e-12):
                if len(outcomes) > 1:
                    self._counts[state, action][index] += 1
                return
        allowed = " or ".join(_describe(*outcome[1:]) for outcome in outcomes[:4]) + " or others" * (len(outcomes) > 4)
        raise ModelError(
            f"action {action} in state {state} led to {_describe(successor, reward, terminated)}, "
            f"but the model says {allowed}"
        )


def _describe(state: Observation, reward: float, terminated: bool) -> str:
    return f"state {state} with reward {reward:.7g}{' and the end' if terminated else ''}"
