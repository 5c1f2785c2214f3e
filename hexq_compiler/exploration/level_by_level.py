"""Explores a world that has too many states to list, by HEXQ's levels alone.

From the lowest level up, each action is tried in each abstract state under every value of the next variable. The
levels found so far are the means of travel. This suits a hierarchy that is deep and narrow, as Hanoi's is.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache
from itertools import product
from operator import ne

import networkx as nx
import numpy as np

from hexq_compiler.exits import PrefixModel
from hexq_compiler.experience import Experience
from hexq_compiler.levels import AbstractAction, AbstractState, Level, is_complete, stacked
from hexq_compiler.ordering import count_changes
from hexq_compiler.settings import SETTINGS
from hexq_compiler.stationarity import differs_by_state, never_differs
from hexq_compiler.transitions import State, as_states


def explore_levels(experience: Experience) -> NarrowLevels | None:
    """None as soon as some level is not narrow."""
    width, by_order = 1, defaultdict[State, Counter[AbstractAction]](Counter)
    while True:
        found = NarrowLevels(experience, width + 1)
        level = found.levels[width - 1]
        if level.is_top:
            has_won = found.steps.ended.any() or (found.steps.reward > 0).any()
            return found if has_won and is_complete(found.levels) else None
        if level.exit_count > SETTINGS.most_exits + len(experience.actions):
            return None
        attempts = by_order[tuple(found.order[: width + 1])]  # which include those that were given up
        tried, following = found.tries_made(width + 1) | attempts, range(len(experience.codes[found.order[width]]))
        pairs = [(here, action) for here in level.regions for action in level.actions(here)]
        wanted = [AbstractAction((*a.at(here), value), a.primitive) for (here, a), value in product(pairs, following)]
        if not (wanted := [each for each in wanted if tried[each] < found.tries]):
            if level.saves_nothing:
                return None
            width += 1
        attempts.update(wanted)
        while wanted:
            wanted.remove(nearest := min(wanted, key=found.distance))
            found.take(nearest)


class NarrowLevels:
    """The lowest levels that the experience shows, with one variable each."""

    def __init__(self, experience: Experience, count: int) -> None:
        self.experience, self.changes = experience, count_changes(steps := experience.transitions(), evenly=True)
        self.order = self.changes.fastest_first
        self.steps, is_noisy = steps.over(self.order), steps.pairs().varies(steps.after).any()
        self.tries = SETTINGS.noisy_tries if is_noisy else 1
        test, starts = never_differs if is_noisy else differs_by_state, np.array(list(experience.starts))
        self.model = PrefixModel(self.steps, starts, len(experience.actions), test, seek_goal=True)
        self.levels = stacked(self.model, range(1, min(count, len(self.order)) + 1), pseudo_reward=0)
        self._policy_for = cache(_policy_for)

    def tries_made(self, width: int) -> Counter[AbstractAction]:
        prefixes, alike = as_states(self.steps.values[:width, self.steps.before]), Counter[AbstractAction]()
        for prefix, action, times in zip(prefixes, self.steps.action.tolist(), self.steps.weight.tolist(), strict=True):
            alike[AbstractAction(prefix, action)] += times
        return alike

    def distance(self, action: AbstractAction) -> list[bool]:
        """A slower variable is further away than any number of faster ones."""
        return [*map(ne, self.experience.state_in(self.order), action.prefix)][::-1]

    def take(self, action: AbstractAction) -> None:
        """Goes to its prefix and takes it. It gives up if many episodes in a row do not lead there."""
        experience, resets = self.experience, self.experience.resets
        while action.prefix != self.model.goal and experience.resets < resets + SETTINGS.futile_resets:
            state = experience.state_in(self.order)
            step: AbstractAction | None = action
            for level in reversed(self.levels):
                if step and (here := level.abstract(state)) != (target := level.abstract(step.prefix)):
                    step = self._policy_for(level, target).get(here)
            if step and experience.is_legal(step.primitive):
                experience.step(step.primitive)
            elif step is not action:
                experience.reset()
            if step is action:
                return


def _policy_for(level: Level, target: AbstractState) -> dict[AbstractState, AbstractAction]:
    """The first action on a shortest path from each abstract state. Of two with one result, the likelier counts."""
    pairs = [(here, action) for here, predictions in level.predictions.items() for action in predictions]
    edges = sorted((p, level.abstract(state), *pair) for pair in pairs for p, state in level.successors(*pair))
    backwards = nx.DiGraph([(after, here, {"action": action}) for _, after, here, action in edges])
    backwards.add_node(target)
    return {here: backwards[after][here]["action"] for after, here in nx.bfs_edges(backwards, target)}
