"""Explores a world that has too many states to list, by HEXQ's levels alone.

From the lowest level up, each option is tried at each place under every value of the next variable. The levels found
so far are the means of travel. This suits a hierarchy that is deep and narrow, as the Tower of Hanoi's is.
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
from hexq_compiler.levels import AbstractAction, Level, Place, is_complete, stacked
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
        options = (each for place in level.regions for each in product([place], level.options(place), following))
        wanted = [AbstractAction((*option.at(place), value), option.action) for place, option, value in options]
        if not (wanted := [each for each in wanted if tried[each] < found.tries]):
            if level.is_shattered:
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
        drifts, starts = never_differs if is_noisy else differs_by_state, np.array(list(experience.starts))
        self.model = PrefixModel(self.steps, starts, len(experience.actions), drifts, seek_goal=True)
        self.levels = stacked(self.model, range(1, min(count, len(self.order)) + 1), prize=0)
        self._ways_to = cache(_ways_to)

    def tries_made(self, width: int) -> Counter[AbstractAction]:
        prefixes, alike = as_states(self.steps.values[:width, self.steps.before]), Counter[AbstractAction]()
        for prefix, action, times in zip(prefixes, self.steps.action.tolist(), self.steps.weight.tolist(), strict=True):
            alike[AbstractAction(prefix, action)] += times
        return alike

    def distance(self, option: AbstractAction) -> list[bool]:
        """A slower variable is further away than any number of faster ones."""
        return [*map(ne, self.experience.state_in(self.order), option.state)][::-1]

    def take(self, option: AbstractAction) -> None:
        """Goes to its state and takes its action. It gives up if many episodes in a row do not lead there."""
        experience, resets = self.experience, self.experience.resets
        while option.state != self.model.goal and experience.resets < resets + SETTINGS.futile_resets:
            here = experience.state_in(self.order)
            step: AbstractAction | None = option
            for level in reversed(self.levels):
                if step and (place := level.place(here)) != (target := level.place(step.state)):
                    step = self._ways_to(level, target).get(place)
            if step and experience.is_legal(step.action):
                experience.step(step.action)
            elif step is not option:
                experience.reset()
            if step is option:
                return


def _ways_to(level: Level, target: Place) -> dict[Place, AbstractAction]:
    """The first option on a shortest way from each place."""
    backwards = nx.DiGraph()
    backwards.add_node(target)
    for place, predictions in level.predictions.items():
        for option in predictions:
            for chance, state in level.successors(place, option):
                if chance > backwards.get_edge_data(edge := level.place(state), place, {"chance": 0})["chance"]:
                    backwards.add_edge(edge, place, option=option, chance=chance)
    paths = nx.shortest_path(backwards, target, weight=lambda _, __, edge: 1 / edge["chance"])
    return {place: backwards[path[-2]][place]["option"] for place, path in paths.items() if place != target}
