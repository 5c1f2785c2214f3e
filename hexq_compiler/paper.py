"""The paper's own procedure, as a baseline. It shares the model, the levels and the writer with the default.

It explores each level at random for a set time, tests for stationarity over windows of time
(section 6.1), and learns the sub-MDPs on-line by all-goals Q-learning (section 5).
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NoReturn

import numpy as np

from alisp_py.cached import cached_property
from hexq_compiler.exits import PrefixModel
from hexq_compiler.experience import BudgetSpent, Experience, Outcome
from hexq_compiler.levels import ARRIVED, AbstractAction, Level, Value, decompose, is_complete
from hexq_compiler.ordering import Changes, count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.stationarity import History
from hexq_compiler.transitions import State


class _Abandoned(Exception):
    """The episode is over, or a subroutine has left its region by an exit that was missed."""


class PaperMethod:
    """`level_steps` is the time to explore each level; the last entry serves all further ones."""

    def __init__(self, experience: Experience, level_steps: Sequence[int], trials: float) -> None:
        self.experience, self.level_steps, self.trials = experience, level_steps, trials
        self.history = History()
        self.levels: list[Level] = []
        self.is_built = False

    def run(self) -> NoReturn:
        """Goes on until the steps or the trials run out, which raises BudgetSpent."""
        self._explore(0, SETTINGS.ordering_steps)
        self._construct()
        self._rebuild(final=True)
        self.is_built, top = True, self.levels[-1]
        while True:
            with suppress(_Abandoned):
                self._reach(top, top.targets[0][0])

    def hierarchy(self) -> list[Level]:
        """The levels, with what has been learnt so far."""
        if not self.is_built:
            self._rebuild(final=True)
        return self.levels

    @cached_property
    def changes(self) -> Changes:
        """Counted once, when the order is first needed. The lowest level's walk is random too, so it helps."""
        return count_changes(self.experience.transitions(), evenly=False)

    @cached_property
    def order(self) -> list[int]:
        return self.changes.fastest_first

    def _construct(self) -> None:
        for depth in self.experience.variables:
            self._explore(depth, self.level_steps[min(depth, len(self.level_steps) - 1)])
            self._rebuild(final=False)
            above = self.levels[depth + 1 :]
            # One last variable has no exits to find. Only the way to a goal state must be known beforehand.
            if not above or (above[0].start == above[-1].width - 1 and not above[0].goal):
                return

    def _rebuild(self, *, final: bool) -> None:
        """Finds the levels anew. Those that span the same variables as before keep what they have learnt."""
        learnt = {(level.start, level.width): level.exit_q for level in self.levels}
        steps, starts = self.experience.transitions().over(self.order), np.array(list(self.experience.starts))
        test = partial(self.history.differs_by_time, order=self.order)
        model = partial(PrefixModel, steps, starts, len(self.experience.actions), test)
        levels = decompose(model(seek_goal=True))
        if final and not is_complete(levels):
            levels = decompose(model(seek_goal=False))
        for level in levels:
            level.exit_q = learnt.get((level.start, level.width), level.exit_q)
        self.levels = levels

    def _step(self, action: int) -> tuple[Outcome, bool]:
        experience = self.experience
        if len(experience.episode_lengths) >= self.trials:
            raise BudgetSpent
        for level in self.levels:
            level.forget_values()
        before = experience.number
        if not experience.is_legal(action):  # it is not sent, and counts as a costly wait so that it is given up
            return (experience.state, -1.0, False), False
        outcome, is_over = experience.step(action)
        self.history.note(experience.steps, before, action, *outcome[:2])
        return outcome, is_over

    def _explore(self, depth: int, steps: int) -> None:
        """Takes random actions, or at a higher level random exits of the level below."""
        experience = self.experience
        end = experience.steps + steps
        while experience.steps < end:
            if not depth:
                self._step(experience.random_action())
                continue
            below = self.levels[depth - 1]
            state, action = experience.random.choice(below.exits[below.region(experience.state_in(self.order))])
            with suppress(_Abandoned):
                self._reach(below, state)
                self._step(action if experience.is_legal(action) else experience.random_action())

    def _reach(self, level: Level, target: State) -> None:
        """Follows the greedy policy to a target, learning on the way."""
        while True:
            state = self.experience.state_in(self.order)
            here = level.abstract(state)
            if here not in level.regions or target not in level.targets[level.regions[here]]:
                self._step(self.experience.random_action())
                raise _Abandoned
            action = level.best(here, target, level.values_below(state))[0]
            if level.below:
                self._reach(level.below, action.prefix if action else target[: level.start])
            if action is None:
                return
            self._take(level, action)

    def _take(self, level: Level, action: AbstractAction) -> None:
        """Takes its primitive action, and learns from that."""
        before = self.experience.state_in(self.order)
        (state, reward, ended), is_over = self._step(action.primitive)
        after = tuple([state[each] for each in self.order])
        if after[level.width :] != before[level.width :] or level.region(after) != level.region(before):
            raise _Abandoned
        _all_goals_update(level, before, action, reward, after, ended)
        if is_over:
            raise _Abandoned


def _all_goals_update(
    level: Level, before: State, action: AbstractAction, reward: float, after: State, ended: bool
) -> None:
    """Section 5: one Q-learning update of the exit Q-function, for every sub-MDP that might have taken the action."""
    here = level.abstract(before)
    for target, value in level.values(after).items():
        if action in level.choices(here, target):
            completions = level.exit_q[target, here]
            old = completions.get(action, ARRIVED).reward
            new = reward + (0 if ended and level.is_top else value.reward)
            completions[action] = Value(old + SETTINGS.learning_rate * (new - old), 1.0)
