"""A model learnt from experience, pooled as the program's annotations suggest.

If an action's annotations mention only x and y, then what it did at some x and y, as a change of the
observation, is a good guess at what it does in every state with that x and y. The guess weighs as much
as the counts show it to deserve, and never more than a fixed number of steps, so a state's own counts
win in the end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from alisp_py.environments.model import Outcome
from alisp_py.environments.observations import Observation
from alisp_py.language.compilation.ir import Action, Function, Site
from alisp_py.language.library.expansion import symbols_in
from alisp_py.learning.graph import Graph
from alisp_py.learning.model_based.experience import Experience, Tally
from alisp_py.syntax.data import Symbol, Value, lisp_list

MAX_WEIGHT = 200


class LearntModel:
    """The model of the experience so far. An action that it knows nothing of has no outcomes."""

    def __init__(self, experience: Experience, graph: Graph) -> None:
        self.experience = experience
        self.states = experience.states
        self._standing = dict(experience.standing)  # guesses add to it
        self._starts = {**_likely_starts(experience), **experience.starts}
        self.start_count = len(self._starts)
        self._features = {} if experience.environment.continuous else _relevant_features(graph)
        members: defaultdict[tuple[Value, ...], list[Tally]] = defaultdict(list)
        for (observation, action), tally in experience.tallies.items():
            if action in self._features:
                changes = Tally({_change(observation, after): sums for after, sums in tally.items()})
                members[self._pool_of(observation, action)].append(changes)
        self._pools = {pool: _merged(tallies) for pool, tallies in members.items()}
        self._weights = {
            action: _weight((self._pools[pool], tallies) for pool, tallies in members.items() if pool[0] == action)
            for action in self._features
        }

    def starts(self) -> Iterable[tuple[float, Observation]]:
        total = sum(self._starts.values())
        return [(count / total, start) for start, count in self._starts.items()]

    def outcomes(self, observation: Observation, action: int) -> Sequence[Outcome]:
        observation = self._standing_for(observation)
        own = self.experience.tallies.get((observation, action)) or Tally()
        tally = _merged([own])
        pool = self._pools.get(self._pool_of(observation, action)) if self._weights.get(action, 0) >= 1 else None
        if pool and (others := pool.count - own.count):
            share = min(1, self._weights[action] / others)
            for change, (count, rewards) in pool.items():
                after = _changed(observation, change)
                own_count, own_rewards = own.get(after, (0, 0))
                if count > own_count and self._is_possible(after):
                    result = None if after is None else self._standing_for(after)
                    tally.add(result, share * (count - own_count), share * (rewards - own_rewards))
        total = tally.count
        return [
            (count / total, observation if after is None else after, rewards / count, after is None)
            for after, (count, rewards) in tally.items()
        ]

    def _standing_for(self, observation: Observation) -> Observation:
        return self._standing.setdefault(self.states.number(observation), observation)

    def _is_possible(self, after: Observation | None) -> bool:
        return after is None or after in self.states.numbers or self.experience.environment.layout.contains(after)

    def _pool_of(self, observation: Observation, action: int) -> tuple[Value, ...]:
        state = self.states.number(observation)
        return action, *(self.states.read(feature, state) for feature in self._features[action])


def _likely_starts(experience: Experience) -> dict[Observation, float]:
    """States whose every value has been seen in some start. Together they weigh as much as the starts that
    have come just once, which is Good and Turing's estimate of those that have not come yet."""
    states, starts = experience.states, experience.starts
    seen = [set(values) for values in zip(*map(states.values_of, starts), strict=True)]
    visited = dict.fromkeys(observation for observation, _ in experience.tallies if observation not in starts)
    likely = [each for each in visited if all(map(set.__contains__, seen, states.values_of(each)))]
    singles = sum(count == 1 for count in starts.values())
    return dict.fromkeys(likely, min(1, singles / len(likely))) if likely and singles else {}


def _relevant_features(graph: Graph) -> dict[int, list[Function]]:
    """For each action whose completion is annotated wherever it has been taken, the features that count there."""
    task, sites = graph.task, defaultdict[int, set[Site]](set)
    actions = {task.action_text(action): action for action in task.actions.met}
    written = {(each.name, site.index): site for each in task.linked.functions for site in each.sites}
    for number in np.unique(graph.learnt()[0]["table"]):
        table = graph.tables.items[number]
        if isinstance(site := written.get((table.function, table.site)), Action) and table.arguments in actions:
            sites[actions[table.arguments]].add(site)
    features = task.linked.features
    return {
        action: [feature for name, feature in features.items() if name in _named(graph, places)]
        for action, places in sites.items()
        if graph.source.scheme.annotated and all("completion" in site.annotations for site in places)
    }


def _named(graph: Graph, sites: set[Site]) -> set[Symbol]:
    """The names in the sites' reward and completion annotations, and in the functions that those call."""
    task = graph.task
    annotations = [
        site.annotations[part] for site in sites for part in ("reward", "completion") if part in site.annotations
    ]
    names = {name for annotation in annotations for name in symbols_in(lisp_list(annotation.items))}
    called = [
        task.definitions.operators[name]
        for name in names - task.definitions.features.keys()
        if name in task.definitions.operators
    ]
    return names | {definition.name for definition in task.compiler.used_by(called)}


def _change(before: Any, after: Any) -> Any:
    """A difference holds for other states too, whether variables are components or digits of one integer."""
    if after is None:
        return None
    return tuple(map(_change, before, after)) if type(before) is tuple else after - before


def _changed(before: Any, change: Any) -> Any:
    if change is None:
        return None
    return tuple(map(_changed, before, change)) if type(before) is tuple else before + change


def _merged(tallies: Iterable[Tally]) -> Tally:
    merged = Tally()
    for tally in tallies:
        for result, (count, rewards) in tally.items():
            merged.add(result, count, rewards)
    return merged


def _weight(pools: Iterable[tuple[Tally, list[Tally]]]) -> float:
    """How many of a state's own steps its pool is worth: a Dirichlet prior's strength, by the method of moments.

    Two steps from one state agree with chance (w * between + 1) / (w + 1), where `between` is the
    chance that steps from two states of a pool agree.
    """
    pairs = within = between = 0.0
    for pool, members in pools:
        size = pool.count
        for own in members:
            steps = own.count
            if 1 < steps < size:
                pairs += steps
                within += sum(count * (count - 1) for count, _ in own.values()) / (steps - 1)
                between += sum(count * (pool[change][0] - count) for change, (count, _) in own.items()) / (size - steps)
    return MAX_WEIGHT if within <= between + 1e-9 else min(MAX_WEIGHT, (pairs - within) / (within - between))
