"""The hierarchy: abstract states and actions, level upon level (the paper's sections 4.3 and 5)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import Ints
from hexq_compiler.exits import Prediction, PrefixModel
from hexq_compiler.groups import Groups
from hexq_compiler.regions import find_regions
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import State, as_states

AbstractState = tuple[int, ...]  # the region of the level below, then this level's variables
WHOLE_TASK: State = ()  # the target of a top level that has no goal state


class AbstractAction(NamedTuple):
    """To go to a prefix and take a primitive action there. The exits of one level are the actions of the next."""

    prefix: State
    primitive: int

    def at(self, abstract: AbstractState) -> State:
        """The longer prefix at which it is taken from an abstract state of the next level."""
        return self.prefix + abstract[1:]


class Value(NamedTuple):
    """The reward until a target is reached, the discount that has accrued by then, and the pseudo-reward."""

    reward: float
    discount: float
    pseudo: float = 0.0


ARRIVED = Value(0.0, 1.0)
Values = dict[State, Value]  # by target


class Level:
    """The variables from `start` up to `width` in the model's order, on top of the level `below`.

    In each abstract state, an abstract action is either `internal` to the region or one of its `exits`. Beyond
    Definition 1, an action with positive reward is an exit, as a sub-MDP might repeat it for ever. So is one with
    zero reward, if there is no `pseudo_reward` for arriving.

    There is a sub-MDP for each of a region's `targets`. It takes internal actions until it is at the target's abstract
    state, and then hands over to the level below. With `detours` it may also pass through that state.
    """

    def __init__(
        self, model: PrefixModel, below: Level | None, width: int, *, detours: bool = False, pseudo_reward: float = 0
    ) -> None:
        self.model, self.below, self.width, self.pseudo_reward = model, below, width, pseudo_reward
        self.start: int = below.width if below else 0
        self.is_top = width == model.width
        self.goal = model.goal[:width] if model.goal and (below or not self.is_top) else None
        self.predictions: dict[AbstractState, dict[AbstractAction, Prediction | None]] = {}
        self.internal: dict[AbstractState, dict[AbstractAction, Prediction]] = {}
        self.exits: dict[int, list[AbstractAction]] = defaultdict(list)  # by region
        # Equation 2, the exit Q-function: by target, abstract state and action, the value from its primitive onwards.
        self.exit_q: dict[tuple[State, AbstractState], dict[AbstractAction, Value]] = defaultdict(dict)
        self._values_below: dict[State, Values] = {}

        met = _abstract_states_met(model, below, width)
        alike = Groups(*met)
        graph = self._predict(as_states(met[:, alike.firsts]))
        if self.is_top and not self.goal:
            self.regions, self.leaving = dict.fromkeys(graph, 0), set[tuple[AbstractState, AbstractAction]]()
        else:
            self.regions, self.leaving = self._partition(graph)
        self.region_count = len(set(self.regions.values()))
        self.met_regions: Ints = np.array([*self.regions.values()])[alike.numbers]  # those that were met come first
        self._sort_actions()
        self.targets = {region: self._targets(region) for region in range(self.region_count)}
        self._arrivals = {target: self.abstract(target) for each in self.targets.values() for target in each if target}
        self.detours = detours and below is not None and any(map(self.internal.get, self._arrivals.values()))

    def abstract(self, state: State) -> AbstractState:
        """Equation 1, as a tuple."""
        return (self.below.region(state) if self.below else 0, *state[self.start : self.width])

    def region(self, state: State) -> int:
        return self.regions.get(self.abstract(state), 0) if self.region_count > 1 else 0

    def actions(self, abstract: AbstractState) -> list[AbstractAction]:
        return self.below.exits[abstract[0]] if self.below else [AbstractAction((), a) for a in self.model.actions]

    def successors(self, abstract: AbstractState, action: AbstractAction) -> list[tuple[float, State]]:
        prediction = self.predictions[abstract][action]
        return prediction.successors(action.at(abstract)) if prediction else []

    def _predict(self, met: list[AbstractState]) -> dict[AbstractState, dict[AbstractAction, list[AbstractState]]]:
        """Predicts each action in the abstract states that were met or are led to. Returns where each may lead."""
        found = list(dict.fromkeys([*met, self.abstract(self.goal)] if self.goal else met))
        graph: dict[AbstractState, dict[AbstractAction, list[AbstractState]]] = {each: {} for each in found}
        for here in found:
            self.predictions[here] = {}
            for action in self.actions(here):
                self.predictions[here][action] = self.model.predictions_at(action.at(here))[action.primitive]
                graph[here][action] = afters = []
                for _, state in self.successors(here, action):
                    afters.append(after := self.abstract(state))
                    if after not in graph and state != self.model.goal:
                        graph[after] = {}
                        found.append(after)
        return graph

    def _partition(
        self, graph: dict[AbstractState, dict[AbstractAction, list[AbstractState]]]
    ) -> tuple[dict[AbstractState, int], set[tuple[AbstractState, AbstractAction]]]:
        """Each abstract state's region, and the actions that are exits there."""
        goal = self.abstract(self.goal) if self.goal else None
        if self.is_top and goal:
            graph[goal] = {}

        def is_exit(prediction: Prediction | None) -> bool:
            return prediction is None or prediction.reward > 0 or not (prediction.reward or self.pseudo_reward)

        exits = {(here, action) for here in graph for action in graph[here] if is_exit(self.predictions[here][action])}
        return find_regions(graph, exits, goal)

    def _sort_actions(self) -> None:
        """Into exits and internal ones. Short of the whole task, one that changes nothing anywhere is left out."""
        useful = set()
        for here, predictions in self.predictions.items():
            self.internal[here] = {}
            for action, prediction in predictions.items():
                if prediction is None or (here, action) in self.leaving:
                    self.exits[self.regions[here]].append(AbstractAction(action.at(here), action.primitive))
                    continue
                self.internal[here][action] = prediction
                if not prediction.is_idle or (self.is_top and not self.goal):
                    useful.add(action)
        self.internal = {here: {a: each[a] for a in each if a in useful} for here, each in self.internal.items()}

    def _targets(self, region: int) -> list[State]:
        """The prefixes at which its exits are taken, and the goal."""
        if self.is_top:
            return [self.goal or WHOLE_TASK]
        goal = [self.goal] if self.goal and self.region(self.goal) == region else []
        return list(dict.fromkeys([*(each.prefix for each in self.exits[region]), *goal]))

    @property
    def saves_nothing(self) -> bool:
        """Whether it has nearly as many regions as states. This stands in for section 4's count of Q values."""
        return self.region_count > SETTINGS.most_regions * len(self.regions)

    @property
    def exit_count(self) -> int:
        return sum(map(len, self.exits.values()))

    @property
    def full_table(self) -> int:
        """The values for every target, abstract state and action, as the paper's section 7 counts them."""
        return sum(len(self.targets[region]) * len(self.actions(each)) for each, region in self.regions.items())

    def is_at(self, abstract: AbstractState, target: State) -> bool:
        return abstract == self._arrivals.get(target)

    def choices(self, abstract: AbstractState, target: State) -> list[AbstractAction | None]:
        """The actions of a target's sub-MDP. None stands for handing over to the level below."""
        internal = self.internal.get(abstract, {})
        return [None, *(internal if self.detours else ())] if self.is_at(abstract, target) else [*internal]

    def q(self, abstract: AbstractState, target: State, below: Values) -> dict[AbstractAction | None, Value]:
        """The value of each choice, given the values of the level below."""
        completions, found = self.exit_q.get((target, abstract), {}), {}
        for action in self.choices(abstract, target):
            reward, discount, _ = below.get(action.prefix if action else target[: self.start], ARRIVED)
            rest, rest_discount, pseudo = completions.get(action, ARRIVED) if action else ARRIVED
            found[action] = Value(reward + discount * rest, discount * rest_discount, discount * pseudo)
        return found

    def best(self, abstract: AbstractState, target: State, below: Values) -> tuple[AbstractAction | None, Value]:
        choices = self.q(abstract, target, below).items()
        return max(choices, key=lambda each: each[1].reward + each[1].pseudo, default=(None, ARRIVED))

    def values(self, state: State) -> Values:
        """Equation 3 for every target: `q` has its sum, and `best` its maximum."""
        here, below = self.abstract(state), self.values_below(state)
        return {target: self.best(here, target, below)[1] for target in self.targets[self.region(state)]}

    def values_below(self, state: State) -> Values:
        """They are remembered, so that the cost is linear in depth."""
        if (prefix := state[: self.start]) not in self._values_below:
            self._values_below[prefix] = self.below.values(state) if self.below else {}
        return self._values_below[prefix]

    def forget_values(self) -> None:
        """For when a lower level has learnt something."""
        self._values_below.clear()


def _abstract_states_met(model: PrefixModel, below: Level | None, width: int) -> Ints:
    """That of each state that was met, as a column."""
    if below is None:
        return np.vstack([np.zeros_like(model.met[0]), model.met[:width]])
    return np.vstack([below.met_regions, model.met[below.width : width]])


def decompose(
    model: PrefixModel,
    *,
    joined: Collection[int] = (),
    most_pairs: float = inf,
    detours: bool = False,
    pseudo_reward: float = 0,
) -> list[Level]:
    """The levels, lowest first (section 4); none if one would have too many pairs of an abstract state and action.

    A level that saves nothing takes in the next variable too, as does one whose width is `joined`.
    """
    levels: list[Level] = []
    for width in sorted(set(range(1, model.width + 1)).difference(joined)):
        below = levels[-1] if levels else None
        actions = below.exit_count / below.region_count if below else len(model.actions)
        if len(Groups(*_abstract_states_met(model, below, width))) * actions > most_pairs:
            return []
        level = Level(model, below, width, detours=detours, pseudo_reward=pseudo_reward)
        if level.is_top or not level.saves_nothing:
            levels.append(level)
    return levels


def stacked(model: PrefixModel, widths: Iterable[int], *, pseudo_reward: float) -> list[Level]:
    """Levels that end at these widths, whatever they save."""
    levels: list[Level] = []
    for width in widths:
        levels.append(Level(model, levels[-1] if levels else None, width, pseudo_reward=pseudo_reward))
    return levels


def is_complete(levels: list[Level]) -> bool:
    """Whether the top level can be carried out: one that seeks a goal must be sure to reach it."""
    return levels[-1].region_count == 1 and not levels[-1].exit_count
