"""The paper's own procedure, as a baseline. It shares the model, the levels and the writer with the default.

It explores each level at random for a set time, tests for stationarity over windows of time
(section 6.1), and learns the sub-MDPs on-line by all-goals Q-learning (section 5).
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from math import inf

from scipy.stats import binom, ks_2samp

from hexq_compiler.hierarchy.judge import Hierarchy
from hexq_compiler.hierarchy.levels import ARRIVED, Exit, Level, Value, decompose, is_complete
from hexq_compiler.modelling.experience import BudgetSpent, Experience, Outcome, State, projection
from hexq_compiler.modelling.model import Model
from hexq_compiler.modelling.pools import Pools
from hexq_compiler.modelling.stationarity import Verdict
from hexq_compiler.modelling.variables import count_changes, fastest_first

ORDERING_STEPS = 2000
LEARNING_RATE = 0.25
WINDOW = 20  # successive tries that are compared with the long-term average
CONFIDENCE = 1e-6  # the paper gives none; at 0.01, most moves of the noisy taxi become exits
REMEMBERED = 200  # tries of each state and action whose order in time is kept


class _Interrupted(Exception):
    """The episode is over, or a subroutine has left its region by an exit that was missed."""


class PaperSearch:
    """`level_steps` is the time to explore each level; the last entry serves all further ones."""

    def __init__(self, experience: Experience, level_steps: Sequence[int], trials: float = inf) -> None:
        self.experience, self.level_steps, self.trials = experience, level_steps, trials
        self.history: dict[tuple[int, int], list[tuple[int, Outcome]]] = defaultdict(list)
        self.levels: list[Level] = []

    def run(self) -> tuple[Hierarchy, bool]:
        """The hierarchy when the steps or the trials run out, and whether it was still being built."""
        try:
            try:
                self._explore(0, ORDERING_STEPS)
            finally:
                self.changes = count_changes(self.experience, evenly=False)
            self._construct()
        except BudgetSpent:
            self._rebuild(final=True)
            return Hierarchy(self.levels), True
        self._rebuild(final=True)
        top = self.levels[-1]
        with suppress(BudgetSpent):
            while True:
                with suppress(_Interrupted):
                    self._reach(top, top.targets[0][0])
        return Hierarchy(self.levels), False

    def _construct(self) -> None:
        for depth in self.experience.variables:
            self._explore(depth, self.level_steps[min(depth, len(self.level_steps) - 1)])
            self._rebuild(final=False)
            above = self.levels[depth + 1 :]
            # One last variable has no exits to find. Only the way to a goal state must be known beforehand.
            if not above or (above[0].start == above[-1].width - 1 and not above[0].goal):
                return

    def _rebuild(self, *, final: bool) -> None:
        learnt = {(level.start, level.width): level.completions for level in self.levels}
        order = fastest_first(self.changes.counts)
        self.levels = decompose(Model(self.experience, order, test=self._test))
        if final and not is_complete(self.levels):
            self.levels = decompose(Model(self.experience, order, seek_goal=False, test=self._test))
        for level in self.levels:
            level.completions = learnt.get((level.start, level.width), {})

    def _test(self, pools: Pools) -> list[Verdict]:
        return [self._test_one(pools, span) for span in pools.spans]

    def _test_one(self, pools: Pools, span: slice) -> Verdict:
        view, action = projection(pools.seen), int(pools.tries.action[span.start])
        tries = sorted(
            tried for state in set(pools.tries.before[span].tolist()) for tried in self.history[state, action]
        )
        nexts, rewards = [view(state) for _, (state, _, _) in tries], [reward for _, (_, reward, _) in tries]
        windows = [slice(start, start + WINDOW) for start in range(0, len(tries) - WINDOW + 1, WINDOW)]
        most: Counter[State] = Counter()
        for window in windows:
            most |= Counter(nexts[window])
        chances = [binom.sf(most[state] - 1, WINDOW, count / len(nexts)) for state, count in Counter(nexts).items()]
        if len(set(rewards)) > 1:
            chances += [ks_2samp(rewards[window], rewards, method="asymp").pvalue for window in windows]
        return Verdict(depends=min(chances) < CONFIDENCE)

    def _step(self, action: int) -> tuple[Outcome, bool]:
        experience = self.experience
        if len(experience.episode_lengths) >= self.trials:
            raise BudgetSpent
        history = self.history[experience.number, action]
        outcome, is_over = experience.step(action)
        if len(history) < REMEMBERED:
            history.append((experience.steps, outcome))
        return outcome, is_over

    def _explore(self, depth: int, steps: int) -> None:
        """Takes random actions, or at a higher level random exits of the level below."""
        experience = self.experience
        end = experience.steps + steps
        while experience.steps < end:
            action = experience.random.choice(experience.actions)
            with suppress(_Interrupted):
                if depth:
                    below = self.levels[depth - 1]
                    state, action = experience.random.choice(below.exits[below.region(self._here())])
                    self._reach(below, state)
                self._step(action)

    def _here(self) -> State:
        return self.levels[0].model.view(self.experience.state)

    def _reach(self, level: Level, target: State) -> None:
        while True:
            state = self._here()
            place = level.place(state)
            if place not in level.regions or target not in level.targets[level.regions[place]]:
                self._step(self.experience.random.choice(self.experience.actions))
                raise _Interrupted
            _, option = level.best(place, target, level.values_below(state))
            if level.below:
                self._reach(level.below, option.state if option else target[: level.start])
            if option is None:
                return
            self._take(level, option)

    def _take(self, level: Level, option: Exit) -> None:
        """Takes an option's action, and updates every sub-MDP that might have taken it."""
        before = self._here()
        (state, reward, ended), is_over = self._step(option.action)
        after, place = level.model.view(state), level.place(before)
        if after[level.width :] != before[level.width :] or level.region(after) != level.region(before):
            raise _Interrupted
        for target, value in level.values(after).items():
            if option in level.choices(place, target):
                old = level.completions.get((target, place, option), ARRIVED).reward
                new = reward + (0 if ended and level.is_top else value.reward)
                level.completions[target, place, option] = Value(old + LEARNING_RATE * (new - old), 1.0)
        if is_over:
            raise _Interrupted
