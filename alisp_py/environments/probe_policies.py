"""Two policies for playing an environment while its model is checked: one plays well, and one goes everywhere.

Each is called with a state, and gives an action, or None to give up the episode.
"""

from __future__ import annotations

import random
from collections.abc import Set
from functools import cache
from operator import itemgetter

import numpy as np

from alisp_py.environments.actions import Action
from alisp_py.environments.observations import Observation
from alisp_py.environments.published_models import PublishedModel

DISCOUNT = 0.99


class Expert:
    """Plays what is best according to the model. If it `survives`, the best is what puts off termination."""

    def __init__(self, model: PublishedModel, *, survives: bool = False) -> None:
        from alisp_py.mdp.arrays import NONE  # SciPy is slow to import, and most commands never probe
        from alisp_py.mdp.counts import Counts
        from alisp_py.mdp.value_iteration import iterate_values

        self.epsilon = 0.0  # the chance of a random action, which leads along routes beside the best one
        self.model, self._random = model, random.Random(0)
        states, actions = ({each: at for at, each in enumerate(listed)} for listed in (model.table, model.actions))
        rows = [  # states beyond the table count as endings
            (at, actions[action], NONE if ends else states.get(to, NONE), not ends if survives else reward, chance)
            for at, row in enumerate(model.table.values())
            for action, outcomes in row.items()
            for chance, to, reward, ends in outcomes
        ]
        mdp = Counts(*map(np.array, zip(*rows, strict=True))).mdp(len(states), len(actions), DISCOUNT)
        best = (iterate_values(mdp, np.zeros(len(states), bool)) % len(actions)).tolist()
        self._best = {state: model.actions[at] for state, at in zip(states, best, strict=True)}

    def __call__(self, state: Observation) -> Action:
        is_greedy = state in self._best and self._random.random() >= self.epsilon
        return self._best[state] if is_greedy else self.random_action(state)

    def random_action(self, state: Observation) -> Action:
        return self._random.choice(list(self.model.table.get(state, ())) or self.model.actions)


class Explorer:
    """Tries what has not been tried, nearest first. All its searches together visit at most `search_limit` states."""

    def __init__(self, expert: Expert, tried: Set[tuple[Observation, Action]], search_limit: int) -> None:
        self._expert, self._table, self._tried, self._search_limit = expert, expert.model.table, tried, search_limit
        self.follows_expert = False  # between untried actions, as the shortest way may run along a cliff
        self.unfinished = {state for state, row in self._table.items() if any((state, a) not in tried for a in row)}
        self._untried, self._successors = cache(self._find_untried), cache(self._find_successors)
        self._route: dict[Observation, Action] = {}
        self._exhausted: set[Observation] = set()  # nothing untried can be reached from these

    def __call__(self, state: Observation) -> Action | None:
        if state in self.unfinished:
            self._route.clear()
            if len(self._untried(state)) == 1:
                self.unfinished.remove(state)
            return self._untried(state).pop()
        if self.follows_expert and self.unfinished:
            return self._expert(state)
        if state not in self._route:
            if not self.unfinished or self._search_limit <= 0 or state not in self._table:
                return self._expert.random_action(state)
            self._route |= self._search(state)  # a slip often lands on an earlier route
        return self._route.get(state)

    def _find_untried(self, state: Observation) -> list[Action]:
        """In the order for popping: first those that stay put, and last those that end the episode."""

        def urgency(action: Action) -> tuple[bool, bool]:
            _, to, _, terminated = max(self._table[state][action], key=itemgetter(0))
            return not terminated, to == state

        return sorted((each for each in self._table[state] if (state, each) not in self._tried), key=urgency)

    def _find_successors(self, state: Observation) -> dict[Observation, Action]:
        """Each successor, with the action that is likeliest to lead there."""
        row = self._table.get(state, {})
        edges = [(chance, to, action) for action in row for chance, to, _, ends in row[action] if not ends]
        return {to: action for _, to, action in sorted(edges, key=itemgetter(0))}

    def _search(self, origin: Observation) -> dict[Observation, Action]:
        """The action for each state on a shortest way to something untried; empty if there is none."""
        came_from, frontier, route = {origin: origin}, [origin], {}
        for state in frontier:
            if state in self.unfinished:
                while state != origin:
                    route[came_from[state]], state = self._successors(came_from[state])[state], came_from[state]
                return route
            if state not in self._exhausted:
                self._search_limit -= 1
                frontier += (new := [each for each in self._successors(state) if each not in came_from])
                came_from |= dict.fromkeys(new, state)
        self._exhausted.update(frontier)
        return route
