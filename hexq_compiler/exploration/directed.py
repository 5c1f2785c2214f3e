"""The default method's exploration: fit the model, try what is new, follow the best policy, and again."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from alisp_py.mdp.arrays import NONE, Ints
from alisp_py.mdp.decision_process import NEARLY_ONE
from hexq_compiler.experience import Experience
from hexq_compiler.exploration import contexts
from hexq_compiler.exploration.search import Search, graph_of
from hexq_compiler.groups import keys_of
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.factored import FactoredModel
from hexq_compiler.model.optimum import FlatOptimum, winning_starts
from hexq_compiler.settings import SETTINGS

PATIENT = 0.999  # the discount to explore by, where none is declared and steps are free
SWEEPS = 3  # steps for each state and action, in search of a way to win from the starts that have none
RULE_TESTS = 150  # of one rule in one state, which take about as long as a step
SHORT_WALK = 6  # steps, for which no reset is tried
MINOR = 0.1  # a share of a round: steps outside the model that end it, or needed tries that do not put off a stop


def explore(experience: Experience) -> None:
    """Until the essential contexts have been tried and the best policy has stood for a while."""
    for _ in range(SETTINGS.least_round):
        experience.step(experience.random_action())
    for _ in range(SETTINGS.starts):
        experience.reset()
    standing = _StandingPolicy()
    while True:
        factored = FactoredModel(experience, SETTINGS.suspicion)
        model = FlatModel(factored, factored.with_causes(factored.controllable()), optimistic=True)
        round_, steps = _Round(model), experience.steps
        is_hopeful = _seeks_win(model, steps)
        optimum = None if is_hopeful else standing.challenge(model, steps)
        round_.pursue(contexts.essential(model))
        is_covered = not round_.is_over and experience.steps - steps <= MINOR * round_.length
        # What seldom comes within reach may keep contexts open for ever, so a policy that has held for long will do.
        least = SETTINGS.noisy_steps if model.noisy.any() else SETTINGS.cheap_steps
        if optimum and steps >= max(standing.since * SETTINGS.holding ** (1 if is_covered else 4), least):
            return
        round_.pursue(contexts.further(model))
        if is_hopeful or model.noisy.any() or steps < SETTINGS.cheap_steps:
            round_.pursue(contexts.repeated(model))
        if experience.steps == steps:
            return
        if optimum:
            round_.follow(optimum.policy)


def _seeks_win(model: FlatModel, steps: int) -> bool:
    """Whether a way to win is still to be looked for. Once some start has one, the others may simply have none."""
    wins = winning_starts(model)
    sweeps = SWEEPS if wins.any() else SETTINGS.most_tries
    return not wins.all() and steps < min(sweeps * model.legal.size, SETTINGS.persistence)


class _StandingPolicy:
    """The oldest policy that is still about as good as any, and the steps at which it was found."""

    def __init__(self) -> None:
        self.since = 0
        self._optimum: FlatOptimum | None = None

    def challenge(self, model: FlatModel, steps: int) -> FlatOptimum:
        """The best policy on a new model, which takes over if it is clearly better."""
        actions = _actions_in(model, self._optimum) if self._optimum else None
        optimum = FlatOptimum(model, _discount(model), actions)
        if actions is None or optimum.loss_of(actions) > SETTINGS.regret:
            self._optimum, self.since = optimum, steps
        return optimum


def _actions_in(model: FlatModel, old: FlatOptimum) -> Ints | None:
    """What an old policy does in each state of a model, or None if what matters in a state has changed since."""
    states, formers = np.zeros((old.model.factored.count, model.size), int), old.model.variables
    places = {(each.name, each.stride): place for place, each in enumerate(formers)}
    for index in model.tracked:
        variable = model.variables[index]
        if (place := places.get((variable.name, variable.stride))) is None:
            return None
        if place in old.model.tracked:
            numbers = {value: number for number, value in enumerate(formers[place].values)}
            states[place] = np.array([numbers.get(value, NONE) for value in variable.values])[model.values[index]]
    found = old.model.numbers_of(states)
    return np.where(found == NONE, NONE, old.policy[found]) if model.starts @ (found == NONE) < MINOR else None


def _discount(model: FlatModel) -> float:
    task = model.factored.experience.world.program.task
    if task.discount < 1:
        return task.discount
    return min(NEARLY_ONE if model.steps_cost else PATIENT, 1 - 1 / task.episode_limit if task.time_limited else 1)


class _Round:
    """Acts by one model, for a share of the steps so far."""

    def __init__(self, model: FlatModel) -> None:
        self.model, self.experience, self.graph = model, model.factored.experience, graph_of(model)
        # A model of many states and rules is slow to fit and to list, so it serves for longer.
        effort = max(self.experience.steps, model.size * sum(1 for _ in model.factored.rules()) / RULE_TESTS)
        self.length = max(SETTINGS.least_round, int(SETTINGS.round_share * effort))
        self._first, self._lost, self._latest = self.experience.steps, 0, NONE
        self._numbers = model.numbers_of(model.factored.met(model.tracked)).tolist()
        self._starts_all_over = np.count_nonzero(model.starts) > SETTINGS.common * model.size
        self._by_key = dict(zip(keys_of(model.values).tolist(), range(model.size), strict=True))
        self._codes = [{value: code for code, value in enumerate(each.values)} for each in model.variables]

    @property
    def is_over(self) -> bool:
        return self.experience.steps >= self._first + self.length or self._lost > MINOR * self.length

    def pursue(self, stages: Iterable[Iterable[contexts.Partition]]) -> None:
        """Makes the tries that each stage needs, until the round is over."""
        for stage in takewhile(lambda _: not self.is_over, stages):
            self._try(contexts.shortfall(self.model, stage))

    def _try(self, shortfall: contexts.Shortfall) -> None:
        experience = self.experience
        search, futile_resets = Search(self.graph, shortfall), 0 if len(shortfall.needed) else SETTINGS.futile_resets
        action, state = experience.random_action(), self._state()
        while not self.is_over and futile_resets < SETTINGS.futile_resets:
            if state == NONE:
                action = self._wander(action)
                state = self._state()
            elif (wanted := search.action(state, self._reach(futile_resets))) is None:
                experience.reset()
                state, futile_resets = self._state(), futile_resets + 1
            else:
                action, before, futile_resets = wanted, state, 0
                if experience.is_legal(action):  # otherwise finding that out is the try
                    experience.step(action)
                    self.model.tries[before, action] += 1
                search.note(before, action, state := self._state())

    def _reach(self, resets: int) -> int:
        """The longest walk to take. Where episodes begin all over, a few resets may save a long one."""
        world = self.experience.world
        limit = world.episode_limit - world.episode_steps
        return int(min(limit, SHORT_WALK * (1 + resets**2 / 16))) if self._starts_all_over else limit

    def _wander(self, last: int) -> int:
        """Outside the model, an action is repeated for as long as it leads to new states."""
        experience = self.experience
        is_new = experience.number == len(experience.states) - 1 and self._latest != experience.number
        self._latest = experience.number
        action = last if is_new and experience.is_legal(last) else experience.random_action()
        experience.step(action)
        self._lost += not is_new
        return action

    def follow(self, policy: Ints) -> None:
        """Plays episodes of a policy."""
        experience, actions = self.experience, policy.tolist()
        end = experience.steps + SETTINGS.greedy_share / (1 - SETTINGS.greedy_share) * (experience.steps - self._first)
        experience.reset()
        while experience.steps <= end:
            state = self._state()
            is_known = state != NONE and experience.is_legal(actions[state])
            experience.step(actions[state] if is_known else experience.random_action())

    def _state(self) -> int:
        """The model's number for the world's state, or NONE."""
        experience = self.experience
        if experience.number >= len(self._numbers):
            self._numbers += [None] * (experience.number + 1 - len(self._numbers))
        if self._numbers[experience.number] is None:
            codes = np.zeros(len(self._codes), int)
            for each in self.model.tracked:
                codes[each] = self._codes[each].get(self.model.variables[each].read(experience.values), NONE)
            self._numbers[experience.number] = self._by_key.get(int(keys_of(codes)), NONE)
        return self._numbers[experience.number]
