"""Which actions are exits (the paper's section 4.2, Definition 1).

A *prefix* is the values of the first few variables in order of frequency. An action at a prefix is predictable if
it changes no later variable, never ends the task and is stationary: one prediction then serves every state with
that prefix. Otherwise it is an exit there, and its tries are split by the next variable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import Bools, Ints
from hexq_compiler.groups import Groups
from hexq_compiler.transitions import State, Transitions, as_states


class Prediction(NamedTuple):
    """What an action does at a prefix: the chance of each new prefix, of which None ends the task, and the reward."""

    branches: list[tuple[float, State | None]]
    reward: float
    is_idle: bool  # it is known to change nothing

    def successors(self, state: State) -> list[tuple[float, State]]:
        """Where the action leads from a state that starts with the prefix, unless the task ends."""
        return [(chance, head + state[len(head) :]) for chance, head in self.branches if head is not None]


class Pools:
    """Steps by their action and their first `depth` values, for which `prefixes` has each state's number.

    `groups` groups the `steps` by pool, and `branches` by pool and result.
    """

    def __init__(self, steps: Transitions, depth: int, prefixes: Ints) -> None:
        self.depth, self.prefixes = depth, prefixes
        self.steps = steps = steps.take(np.argsort(Groups(prefixes[steps.before], steps.action).numbers, kind="stable"))
        self.groups = Groups(prefixes[steps.before], steps.action)
        self.branches = Groups(self.groups.numbers, np.where(steps.ended, 0, 1 + prefixes[steps.after]))

    def steps_of(self, chosen: Bools) -> Transitions:
        return self.steps.take(chosen[self.groups.numbers])

    def only(self, chosen: Bools) -> Pools:
        return Pools(self.steps_of(chosen), self.depth, self.prefixes)

    def keys(self) -> Iterator[tuple[State, int]]:
        """Each pool's prefix and action."""
        firsts = self.groups.firsts
        return zip(self._prefixes_of(self.steps.before[firsts]), self.steps.action[firsts].tolist(), strict=True)

    def predictions(self) -> Iterator[Prediction]:
        steps, groups, branches = self.steps, self.groups, self.branches
        chances = branches.sum(steps.weight) / groups.sum(steps.weight)[groups.numbers[branches.firsts]]
        afters, endings = self._prefixes_of(steps.after[branches.firsts]), steps.ended[branches.firsts].tolist()
        heads = [None if ended else after for after, ended in zip(afters, endings, strict=True)]
        in_turn = zip(chances.tolist(), heads, strict=True)
        return map(
            Prediction,
            (list(islice(in_turn, size)) for size in np.bincount(groups.numbers[branches.firsts]).tolist()),
            groups.mean(steps.reward, steps.weight).tolist(),
            (~groups.any(steps.ended | (self.prefixes[steps.before] != self.prefixes[steps.after]))).tolist(),
        )

    def _prefixes_of(self, states: Ints) -> list[State]:
        return as_states(self.steps.values[: self.depth, states])


class PrefixModel:
    """What each action does at each prefix. The steps' variables are in order, and `starts` numbers some states.

    `differs` is the test of stationarity. With `seek_goal`, a task that ends in just one state has that state as its
    `goal`, and arriving there is no exit: a slip into the goal would otherwise make an exit of every action near it.
    """

    def __init__(
        self,
        steps: Transitions,
        starts: Ints,
        actions: int,
        differs: Callable[[Pools], Bools],
        *,
        seek_goal: bool,
    ) -> None:
        self.actions, self.width = range(actions), len(steps.values)
        self._survey(steps, starts, seek_goal)
        if self.goal:
            steps = steps._replace(ended=np.zeros_like(steps.ended))
        self._untried = Prediction([(1.0, ())], float(steps.reward.min(initial=0)) or -1.0, is_idle=False)
        self._predictions: dict[tuple[State, int], Prediction | None] = {}  # None for an exit
        self.predictions_at = cache(self._predictions_at)
        prefixes = np.zeros_like(steps.values[0])
        for depth in range(1, self.width + 1):
            prefixes = Groups(prefixes, steps.values[depth - 1]).numbers
            pools = Pools(steps, depth, prefixes)
            is_exit = self._exits(pools, differs) if depth < self.width else np.zeros(len(pools.groups), bool)
            predictable = pools.only(~is_exit)
            self._predictions |= dict.fromkeys(pools.keys())
            self._predictions.update(zip(predictable.keys(), predictable.predictions(), strict=True))
            steps = pools.steps_of(is_exit)

    def _exits(self, pools: Pools, differs: Callable[[Pools], Bools]) -> Bools:
        """Definition 1: a later variable may change, the task may end, or the outcomes are not stationary."""
        steps, groups = pools.steps, pools.groups
        later = np.any([steps.changes(variable) for variable in range(pools.depth, self.width)], axis=0)
        is_exit = groups.any(later | steps.ended)
        is_tested = ~is_exit & (groups.varies(pools.branches.numbers) | groups.varies(steps.reward))
        if is_tested.any():
            is_exit[is_tested] = differs(pools.only(is_tested))
        return is_exit

    def _survey(self, steps: Transitions, starts: Ints, seek_goal: bool) -> None:
        """Finds the states that were met, and the goal if there is one."""
        alike = Groups(*steps.values).numbers
        met = np.concatenate([starts, steps.before, steps.after[~steps.ended]])
        self.met = steps.values[:, met[Groups(alike[met]).firsts]]  # by variable and state
        endings = steps.after[steps.ended]
        has_goal = seek_goal and len(Groups(alike[endings])) == 1 and alike[endings[0]] not in alike[met]
        self.goal: State | None = tuple(steps.values[:, endings[0]].tolist()) if has_goal else None

    def _predictions_at(self, prefix: State) -> list[Prediction | None]:
        """What each action does here, or None for an exit. One that was never tried stays, at the worst reward."""
        known = self.predictions_at(prefix[:-1]) if len(prefix) > 1 else [None for _ in self.actions]
        return [each or self._predictions.get((prefix, action), self._untried) for action, each in enumerate(known)]
