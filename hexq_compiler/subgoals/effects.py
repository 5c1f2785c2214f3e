"""Finds the subgoals: the effects that some best policy brings about, each with its exits and its precondition.

Exits with one effect are combined, those that no best policy takes are pruned (as in HI-MAT, Mehta and others
2008), and a precondition names the variables that enable an effect (as in VISA, Jonsson and Barto 2006).
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from alisp_py.mdp.arrays import NONE, Bools, Ints, selection
from hexq_compiler.groups import Groups
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.model.optimum import FlatOptimum
from hexq_compiler.settings import SETTINGS
from hexq_compiler.transitions import Transitions

Condition = dict[int, frozenset[int]]  # the values that each of some variables must be among


def holds(condition: Condition, states: Ints) -> Bools:
    found = np.ones(states.shape[1], bool)
    for variable, values in condition.items():
        found &= np.isin(states[variable], list(values))
    return found


def shortened(condition: Condition, will_do: Callable[[Condition], bool], last: int = NONE) -> Condition:
    """The condition without the tests that it can spare. Vague ones go first, and otherwise the earlier ones."""
    for variable in sorted(condition, key=lambda each: (each == last, len(condition[each]) == 1)):
        if will_do(shorter := {each: values for each, values in condition.items() if each != variable}):
            condition = shorter
    return condition


class Navigation(NamedTuple):
    """The *position* is what the model's moves can change and change back.

    What they commonly change and cannot change back is a *resource*, such as fuel. `enablers` are the other variables
    that bear on moves, such as a door. `supplied` marks the states in which no resource has run out.
    """

    position: list[int]
    moves: list[int]
    resources: list[int]
    enablers: list[int]
    supplied: Bools


def navigations(model: FlatModel) -> Iterator[Navigation]:
    """Blind to the enablers, with them, and with no moves at all, as for switches that enable others."""
    steps, moves = model.transitions.take(~model.transitions.ended), np.flatnonzero(model.moves).tolist()
    changing = {each: steps.take(model.moves[steps.action] & steps.changes(each)) for each in model.tracked}
    position = [each for each in model.tracked if _is_reversible(changing[each], each)]
    resources = [each for each in model.tracked if each not in position and model.common_changes[each].any()]
    supplied = np.ones(model.size, bool)
    for each in resources:
        supplied &= np.isin(model.values[each], model.values[each][changing[each].before])
    if 0 < len(position) < len(model.tracked):
        yield Navigation(position, moves, resources, [], supplied)
        causes = set().union(*(model.factored.causes(each, moves) for each in position))
        if enablers := sorted(causes - {*position, *resources}):
            yield Navigation(position, moves, resources, enablers, supplied)
    yield Navigation([], [], [], [], np.ones(model.size, bool))


def _is_reversible(steps: Transitions, variable: int) -> bool:
    values = steps.values[variable]
    size = int(values.max()) + 1
    graph = selection(values[steps.before], values[steps.after], (size, size))
    return bool(connected_components(graph, connection="strong")[0] < size)


class Coordinate(NamedTuple):
    """A value of one variable of the position: the number of another variable's value, or 0 for NONE, plus so much."""

    anchor: int
    offset: int


Target = tuple[Coordinate, ...]  # empty where any position will do
Unguarded = tuple[tuple[Target, int], ...]  # exits, as targets and actions


def located(target: Target, states: Ints) -> Ints:
    """The target's position as seen from each state, by variable."""
    return np.array([states[anchor] * (anchor != NONE) + offset for anchor, offset in target])


class Exit(NamedTuple):
    """An action at a target. Where a subgoal has several, their guards may tell them apart."""

    target: Target
    action: int
    guard: Condition


@dataclass(eq=False)
class Subgoal:
    """To give a variable one of some values; or, if that is NONE, to end the task well. It can where `guard` holds."""

    variable: int
    values: list[int]
    guard: Condition
    exits: list[Exit]

    @property
    def effect(self) -> Condition | None:
        """The test that it has been achieved, if there is one."""
        return {self.variable: frozenset(self.values)} if len(self.values) == 1 else None


def find_subgoals(optimum: FlatOptimum, navigation: Navigation) -> list[Subgoal]:
    """In the order of their variables, and the ending last. There are none if they would have too many exits."""
    model, steps = optimum.model, optimum.model.transitions
    others = [each for each in model.tracked if each not in navigation.position]
    worth = steps.reward + optimum.discount * np.where(steps.ended, 0, optimum.values.take(steps.after, mode="clip"))
    is_good = optimum.good_pairs()[steps.before, steps.action]
    is_good &= worth >= optimum.q[steps.before, steps.action] - SETTINGS.rounding * optimum.scale  # and no mishap

    by_exits: dict[tuple[int, Unguarded], dict[int, Bools]] = defaultdict(dict)
    for variable, value, yields in _effects(model, navigation, others, is_good):
        exits = _exits(steps.take(yields), is_good[yields], navigation.position, others, model)
        if sum(len(each) for _, each in by_exits) + len(exits) > SETTINGS.most_exits:
            return []
        by_exits[variable, exits][value] = yields  # a counter's values share their exits

    changed = Counter(variable for (variable, _), values in by_exits.items() for _ in values)
    for variable, count in Counter(variable for variable, _ in by_exits).items():
        # With no moves, taking a variable from value to value spells out one route.
        if not navigation.position and model.factored.sizes[variable] > 2 and changed[variable] > 1:
            return []
        # A variable that a good policy takes round and round by different exits is for HEXQ's levels.
        if count > 2 and _is_reversible(steps.take(is_good & steps.changes(variable)), variable):
            return []
    return [_subgoal(model, navigation, *key, yields, is_good) for key, yields in by_exits.items()]


def _effects(
    model: FlatModel, navigation: Navigation, others: list[int], is_good: Bools
) -> Iterator[tuple[int, int, Bools]]:
    """Each variable and value that good steps bring about, with all the steps that do."""
    steps, is_move = model.transitions, np.isin(model.transitions.action, navigation.moves)
    changes = {each: steps.changes(each) & ~(is_move & (each in navigation.resources)) for each in others}
    # A step that changes several variables is named by a value that no start has, then by a flag, then by the slowest.
    rows, starts = np.flatnonzero(is_good & ~steps.ended), model.values[:, model.may_start]
    named, best = np.full(len(rows), NONE), np.zeros(len(rows))
    for variable in others:
        is_new = ~np.isin(steps.values[variable][steps.after[rows]], starts[variable])
        score = changes[variable][rows] * (is_new + 1 / model.factored.sizes[variable])
        named, best = np.where((score > 0) & (score >= best), variable, named), np.maximum(score, best)
    explained = np.zeros(len(steps.ended), bool)
    for variable in sorted(others, key=lambda each: model.variables[each].declared):
        new = steps.values[variable][steps.after]
        for value in np.unique(new[rows[named == variable]]).tolist():
            explained |= (yields := changes[variable] & (new == value))
            yield variable, value, yields
    # With noise even the best policy may come to a dead end, which is no subgoal while there is a way to win.
    wins = ((model.wins if model.wins.any() else steps.ended) | (steps.reward > 0)) & ~explained
    if (wins & is_good).any():
        wins &= steps.reward >= steps.reward[wins & is_good].min()
        yield NONE, NONE, wins


def _exits(steps: Transitions, is_good: Bools, position: list[int], others: list[int], model: FlatModel) -> Unguarded:
    """The targets and actions of the good ones among some steps that have one effect."""
    states = steps.values[:, steps.before]
    anchors = [NONE] * len(position)

    def exits_from(anchors: list[int]) -> Ints:
        offsets = (
            states[each] - states[anchor] * (anchor != NONE) for each, anchor in zip(position, anchors, strict=True)
        )
        return np.array([*offsets, steps.action])

    # A coordinate is measured from another variable, as from an object, if that halves the number of exits.
    for index in (index for index, each in enumerate(position) if model.variables[each].is_range):
        ranges = [each for each in others if model.variables[each].is_range and model.factored.sizes[each] > 2]
        tried = [[*anchors[:index], anchor, *anchors[index + 1 :]] for anchor in (NONE, *ranges)]
        anchors = min(tried, key=lambda each: len(Groups(*exits_from(each))) * (1 if each[index] == NONE else 2))
    is_fixed = all(anchor == NONE for anchor in anchors)
    if not position or (is_fixed and len(Groups(*states[position])) > len(Groups(*model.values[position])) / 2):
        return tuple(((), action) for action in np.unique(steps.action[is_good]).tolist())
    rows = np.unique(exits_from(anchors).T[is_good], axis=0).tolist()
    return tuple((tuple(map(Coordinate, anchors, row)), row[-1]) for row in rows)


def _subgoal(
    model: FlatModel, navigation: Navigation, variable: int, exits: Unguarded, yields: dict[int, Bools], is_good: Bools
) -> Subgoal:
    """`yields` has the steps that give the variable each of its values."""
    rows = np.any(list(yields.values()), axis=0)
    steps, states, is_good = model.transitions.take(rows), model.values, is_good[rows]
    before, untested = states[:, steps.before], {*navigation.position, *navigation.resources} - {variable}
    # Where two variables say the same, the one with fewer values is kept.
    tested = sorted((each for each in model.tracked if each not in untested), key=lambda v: -model.factored.sizes[v])

    def box(rows: Bools) -> Condition:
        """What opens the way to an exit, such as a door, must be as some best policy has it."""
        among = {each: rows & is_good if each in navigation.enablers else rows for each in tested}
        return {each: frozenset(np.unique(before[each, among[each]]).tolist()) for each in tested}

    taken = [
        (steps.action == action) & (not target or (located(target, before) == before[navigation.position]).all(axis=0))
        for target, action in exits
    ]
    whole = box(np.any(taken, axis=0))
    enabled = holds(whole, states)
    guard = shortened(whole, lambda shorter: np.array_equal(holds(shorter, states), enabled), last=variable)

    guards = _telling_apart(list(map(box, taken)), states[:, enabled])
    guarded = [Exit(target, action, each) for (target, action), each in zip(exits, guards, strict=True)]
    return Subgoal(variable, [] if variable == NONE else list(yields), guard, guarded)


def _telling_apart(guards: list[Condition], states: Ints) -> list[Condition]:
    """Just enough of each guard that no state passes two. If some state does already, the exit is left to choice."""
    passes = np.array([holds(guard, states) for guard in guards])
    if (passes.sum(axis=0) > 1).any():
        return [{} for _ in guards]

    def short(guard: Condition, others: Ints) -> Condition:
        return shortened(guard, lambda shorter: not holds(shorter, others).any())

    return [short(guard, states[:, passes.any(axis=0) & ~own]) for guard, own in zip(guards, passes, strict=True)]
