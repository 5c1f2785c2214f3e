"""Acts in the world by one model: to make the tries that are wanted, or to follow the best policy."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile

from alisp_py.mdp.arrays import NONE
from hexq_compiler.exploration.contexts import Contexts, Needs, needs_of
from hexq_compiler.exploration.nearest_try import NearestTry, edges_of
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.settings import SETTINGS


class Round:
    """It lasts for a share of the steps so far, or until many of its steps have fallen outside the model."""

    def __init__(self, model: FlatModel) -> None:
        self.model, self.experience, self.edges = model, model.factored.experience, edges_of(model)
        # A model of many states and rules is slow to fit and to list, so it serves for longer.
        effort = max(self.experience.steps, model.size * sum(1 for _ in model.factored.rules()) / SETTINGS.rule_tests)
        self.length = max(SETTINGS.least_round, int(SETTINGS.round_share * effort))
        self.tries = 0  # that were needed, as against the steps on the way to them
        self._end, self._outside = self.experience.steps + self.length, 0
        self._numbers = dict(enumerate(model.numbers_of(model.met).tolist()))
        self._codes = {each.key: each.numbers() for each in model.variables}

    @property
    def is_over(self) -> bool:
        return self.experience.steps >= self._end or self._outside > SETTINGS.minor * self.length

    def cover(self, stages: Iterable[Iterable[Contexts]], share: float = 1) -> int:
        """Makes the tries that each stage needs, until the round is over. Returns the steps that it took."""
        before = self.experience.steps
        for stage in takewhile(lambda _: not self.is_over, stages):
            self._try(needs_of(self.model, stage), before + share * self.length)
        return self.experience.steps - before

    def _try(self, needs: Needs, end: float) -> None:
        """It walks to each try, and resets only where no path leads to one."""
        experience, search = self.experience, NearestTry(self.edges, needs)
        futile_resets, most_resets = 0, SETTINGS.futile_resets if len(needs.tries) else 0
        while futile_resets < most_resets and not self.is_over and experience.steps < end:
            if (state := self._state()) == NONE:
                experience.step(experience.random_action())
                self._outside += 1
            elif (action := search.action(state)) is None:
                experience.reset()
                futile_resets += 1
            else:
                if experience.is_legal(action):  # otherwise finding that out is the try
                    experience.step(action)
                    self.model.tries[state, action] += 1
                self.tries += search.note(state, self._state())
                futile_resets = 0

    def follow(self, optimum: FlatOptimum, steps: float) -> bool:
        """Plays episodes of the policy. Returns whether all went as the model says, and abandons one that does not.

        If the model is right, the temporal-difference errors have a mean of 0. Where the policy waits for an outcome
        that never comes, they add up.
        """
        experience, actions, values = self.experience, optimum.policy.tolist(), optimum.values.tolist()
        end, is_right, errors, squares = experience.steps + steps, True, 0.0, 0.0
        experience.reset()
        while experience.steps <= end:
            state = self._state()
            is_known = state != NONE and experience.is_legal(actions[state])
            (_, reward, _), is_over = experience.step(actions[state] if is_known else experience.random_action())
            if is_over or not is_known or (after := self._state()) == NONE:
                errors = squares = 0.0
                continue
            error = reward + optimum.discount * values[after] - values[state]
            errors, squares = errors + error, squares + error**2
            if -errors > max(SETTINGS.deviations * squares**0.5, SETTINGS.regret * optimum.scale):
                experience.reset()
                is_right, errors, squares = False, 0.0, 0.0
        return is_right

    def _state(self) -> int:
        """The model's number for the world's state, or NONE."""
        number, values, codes = self.experience.number, self.experience.values, self._codes
        if number not in self._numbers:
            found = self.model.numbers_with(lambda each: [codes[each.key].get(each.read(values), NONE)])
            self._numbers[number] = found.item()
        return self._numbers[number]
