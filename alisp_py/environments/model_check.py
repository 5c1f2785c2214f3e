"""Checks a model: plays the real environment, and compares all that happens with what the model says.

Random play is not enough, as a model may be wrong only where good play leads. So an expert plays first, and then an
explorer tries what the expert left out. What the model rules out ends the check at once. The frequencies of the rest
are tested at the end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from math import isclose, log

from alisp_py.environments.action_masks import unmasked
from alisp_py.environments.actions import Action
from alisp_py.environments.goodness_of_fit import against_distribution, against_forecasts
from alisp_py.environments.model import ModelError, Steppable
from alisp_py.environments.observations import Observation
from alisp_py.environments.probe_policies import Expert, Explorer
from alisp_py.environments.published_models import PublishedModel

MIN_STEPS = 1500  # for each policy
STEPS_PER_PAIR = 4  # more for the explorer, while something is untried
MAX_STEPS = 50_000  # for each policy
EPISODE_LENGTH = 500  # at least; a larger world gets as many steps as it has states
EPSILON = 0.15  # in the second half of the expert's play
MIN_STARTS = 300
SURVIVAL_EPISODES = 100  # a limit that none of them reaches hardly matters
FALSE_ALARM = 1e-6  # bounds the chance that a true model is rejected


def probe(model: PublishedModel, environment: Steppable, time_limit: int | None) -> None:
    """Raises ModelError if `environment` contradicts `model`."""
    episodes, table, expert = TransitionCheck(model, environment), model.table, Expert(model)
    expert_steps = min(MAX_STEPS, max(MIN_STEPS, 2 * len(table)))
    length = min(time_limit or max(EPISODE_LENGTH, len(table)), expert_steps)
    while episodes.steps < expert_steps:
        expert.epsilon = EPSILON if episodes.steps > expert_steps / 2 else 0
        episodes.play(expert, length)

    least = expert_steps + MIN_STEPS
    allowance = min(MAX_STEPS, 2 * MIN_STEPS + STEPS_PER_PAIR * len(table) * len(model.actions))
    explorer = Explorer(expert, episodes.tried, search_limit=4 * allowance)
    while episodes.steps < least + (allowance if explorer.unfinished else 0):
        explorer.follows_expert = episodes.steps > least + allowance / 2
        episodes.play(explorer, length)

    for _ in range(MIN_STARTS - episodes.start_counts.total()):
        episodes.start()
    tests = list(episodes.frequency_tests())
    log_e_value, subject = max(tests)
    if log_e_value > log(len(tests) / FALSE_ALARM):
        raise ModelError(f"{subject} do not come with the probabilities that the model gives them")


def own_time_limit(model: PublishedModel, environment: Steppable, longest: int) -> int | None:
    """The step at which `environment` truncates episodes by itself, if it is always the same and at most `longest`.

    A model says nothing of truncation, so this plays the policy that puts off termination the longest.
    """
    episodes, survivor = TransitionCheck(model, environment), Expert(model, survives=True)
    for _ in range(SURVIVAL_EPISODES):
        if episodes.steps < longest and len(episodes.truncations) < 2:
            episodes.play(survivor, longest)
    return episodes.truncations[0] if len(set(episodes.truncations)) == 1 else None


class TransitionCheck:
    """Refuses at once what the model calls impossible, and counts the rest."""

    def __init__(self, model: PublishedModel, environment: Steppable) -> None:
        self._model, self._environment = model, environment
        self._start_numbers = {start: number for number, (_, start) in enumerate(model.starts())}
        self.steps = 0
        self.truncations: list[int] = []  # the lengths of the episodes that were truncated
        self.tried: set[tuple[Observation, Action]] = set()
        self.start_counts: Counter[int] = Counter()
        self._counts: defaultdict[tuple[Observation, Action], Counter[int]] = defaultdict(Counter)

    def start(self) -> Observation:
        state = unmasked(self._environment.reset(None if self.start_counts else 0))
        if state not in self._start_numbers:
            raise ModelError(f"an episode started in state {state}, where the model says that none starts")
        self.start_counts[self._start_numbers[state]] += 1
        return state

    def play(self, policy: Callable[[Observation], Action | None], length: int) -> None:
        state = self.start()
        for step in range(1, length + 1):
            self.steps += 1
            if (action := policy(state)) is None:
                return
            observation, reward, terminated, truncated = self._environment.step(action)
            self._record(state, action, unmasked(observation), reward, terminated)
            if truncated and not terminated:
                self.truncations.append(step)
            if terminated or truncated:
                return
            state = unmasked(observation)

    def frequency_tests(self) -> Iterator[tuple[float, str]]:
        """Evidence against the model, and what about. Few pairs are tried often, so they are also tested together."""
        yield against_distribution([chance for chance, _ in self._model.starts()], self.start_counts), "the starts"
        alike: defaultdict[tuple[float, ...], Counter[int]] = defaultdict(Counter)
        forecasts: Counter[tuple[float, bool]] = Counter()
        for (state, action), counts in self._counts.items():
            chances = tuple(outcome[0] for outcome in self._model.outcomes(state, action))
            if counts.total() > 1:  # a single draw carries no evidence
                yield against_distribution(chances, counts), f"the outcomes of action {action} in state {state}"
            alike[chances].update(counts)
            likeliest = chances.index(max(chances))
            for index, count in counts.items():
                forecasts[chances[likeliest], index == likeliest] += count
        for chances, counts in alike.items():
            yield against_distribution(chances, counts), "the outcomes of its actions"
        yield against_forecasts(forecasts), "the likeliest outcomes of its actions"

    def _record(self, state: Observation, action: Action, to: Observation, reward: float, terminated: bool) -> None:
        self.tried.add((state, action))
        outcomes = self._model.outcomes(state, action)
        for index, (_, successor, expected, ends) in enumerate(outcomes):
            if to == successor and ends == terminated and isclose(reward, expected, rel_tol=1e-6, abs_tol=1e-12):
                if len(outcomes) > 1:
                    self._counts[state, action][index] += 1
                return
        allowed = " or ".join(_describe(*each[1:]) if at < 4 else "others" for at, each in enumerate(outcomes[:5]))
        raise ModelError(
            f"action {action} in state {state} led to {_describe(to, reward, terminated)}, but the model says {allowed}"
        )


def _describe(state: Observation, reward: float, terminated: bool) -> str:
    return f"state {state} with reward {reward:.7g}{' and the end' if terminated else ''}"
