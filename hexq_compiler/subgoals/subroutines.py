"""Arranges subgoals as the subroutines of a program."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from alisp_py.mdp.arrays import NONE, Bools
from hexq_compiler.model.combinations import Combinations
from hexq_compiler.model.enumeration import FlatModel
from hexq_compiler.settings import SETTINGS
from hexq_compiler.subgoals.effects import Condition, Coordinate, Navigation, Subgoal, Target, holds, shortened


@dataclass(eq=False)
class Walk:
    """A subroutine that chooses among `actions` by the position and the `context`, until its subgoal is achieved.

    With no subgoal, it goes to the one of its `targets` that it is passed. If `relative`, it sees how far it is from
    its target rather than where it is.
    """

    subgoal: Subgoal | None
    actions: list[int]
    context: list[int]
    targets: list[Target]
    relative: bool


class Call(NamedTuple):
    callee: Walk | Subroutine
    target: Target = ()


Step = int | Call  # an action, or a call


class Alternative(NamedTuple):
    """Steps that may be taken where the guard holds. With no guard, it is a last resort for where no other may."""

    guard: Condition | None
    steps: tuple[Step, ...]


@dataclass(eq=False)
class Subroutine:
    """It takes alternatives until its subgoal is achieved, or just one if that has no test. The root has no subgoal.

    If `ordered`, it takes the first whose guard holds, and otherwise it chooses.
    """

    subgoal: Subgoal | None
    alternatives: list[Alternative]
    ordered: bool = field(init=False)

    @property
    def steps(self) -> list[Step]:
        """In the order of their sites."""
        return [step for alternative in self.alternatives for step in alternative.steps]

    def offered(self, model: FlatModel) -> Bools:
        """By state and alternative."""
        guards = [each.guard for each in self.alternatives]
        passes = np.array([holds(guard or {}, model.values) & (guard is not None) for guard in guards]).T
        if self.ordered:
            return passes & (passes.cumsum(axis=1) == 1)
        passes[:, -1] |= ~passes.any(axis=1)
        return passes


def with_callees(root: Subroutine) -> list[Subroutine | Walk]:
    """Callers come before their callees, and otherwise the order is that of the calls."""
    found: list[Subroutine | Walk] = [root]
    for each in found:
        found += [step.callee for step in each.steps if isinstance(step, Call)] if isinstance(each, Subroutine) else []
    return list(dict.fromkeys(reversed(found)))[::-1]


class Arrangements:
    """With `cut_short`, states that the model lacks must be provided for."""

    def __init__(self, model: FlatModel, navigation: Navigation, subgoals: list[Subgoal], *, cut_short: bool) -> None:
        self.model, self.navigation, self.subgoals, self.cut_short = model, navigation, subgoals, cut_short
        self.targets = list(dict.fromkeys(exit_.target for each in subgoals for exit_ in each.exits if exit_.target))
        self.prerequisites = {subgoal: dict(self._prerequisites(subgoal)) for subgoal in subgoals}
        try:
            self.causal_order = list(TopologicalSorter(self.prerequisites).static_order())
        except CycleError:
            self.causal_order = []
        self.depths = dict.fromkeys(subgoals, 0)  # the longest chain of prerequisites below each
        for subgoal in self.causal_order:
            self.depths[subgoal] = max((self.depths[each] + 1 for each in self.prerequisites[subgoal]), default=0)
        self.subgoals = sorted(subgoals, key=lambda each: (not each.values, self.depths[each]))

    def __iter__(self) -> Iterator[Subroutine]:
        """The root of each. Subgoals may share a walk or have their own, and may call their prerequisites or not."""
        has_anchor = any(anchor != NONE for target in self.targets for anchor, _ in target)
        can_nest = self.causal_order and any(self.prerequisites[each] for each in self.subgoals if each.values)
        for relative in (True, False) if has_anchor else (False,):
            go_to = Walk(None, self.navigation.moves, self.navigation.enablers, self.targets, relative)
            yield self._root({each: self._subroutine(each, self._exits(each, go_to)) for each in self.subgoals})
            if can_nest:
                yield self._nested(go_to)
            if self.targets and all(len(each.values) < 2 for each in self.subgoals):
                yield self._root({each: self._own_walk(each, relative) for each in self.subgoals})

    def _prerequisites(self, subgoal: Subgoal) -> Iterator[tuple[Subgoal, Condition]]:
        """The other subgoals that make a test of its guard true, each with the test that it is still needed."""
        for other in self.subgoals:
            wanted = subgoal.guard.get(other.variable, frozenset())
            is_own = other is subgoal or (other.variable == subgoal.variable and len(wanted) > 1)
            if other.values and other.values[-1] in wanted and not is_own:
                yield other, {other.variable: self._others(other.variable, wanted)}

    def _others(self, variable: int, values: frozenset[int]) -> frozenset[int]:
        return frozenset(range(self.model.factored.sizes[variable])) - values

    def _exits(self, subgoal: Subgoal, go_to: Walk) -> list[Alternative]:
        return [
            Alternative(guard, (Call(go_to, to), action) if to else (action,)) for to, action, guard in subgoal.exits
        ]

    def _own_walk(self, subgoal: Subgoal, relative: bool) -> Walk:
        """One that is relative sees where its object is from where it is, and nothing else of the layout."""
        variables, pairs = self.model.variables, zip(self.navigation.position, subgoal.exits[0].target, strict=False)
        target = tuple(
            Coordinate(anchor, 0 if anchor == NONE else variables[anchor].values[0] - variables[each].values[0])
            for each, (anchor, _) in pairs
        )
        targets = [target] if relative and any(anchor != NONE for anchor, _ in target) else []
        anchors = {anchor for exit_ in subgoal.exits for anchor, _ in exit_.target if anchor != NONE and not targets}
        context = anchors.union([] if targets else self.navigation.enablers, *(exit_.guard for exit_ in subgoal.exits))
        actions = sorted({*self.navigation.moves, *(exit_.action for exit_ in subgoal.exits)})
        return Walk(subgoal, actions, sorted(context), targets, bool(targets))

    def _root(self, callees: dict[Subgoal, Subroutine] | dict[Subgoal, Walk]) -> Subroutine:
        return self._subroutine(None, [Alternative(subgoal.guard, (Call(each),)) for subgoal, each in callees.items()])

    def _nested(self, go_to: Walk) -> Subroutine:
        """A subgoal calls its prerequisites. The ending's are left to the root."""
        callees: dict[Subgoal, Subroutine] = {}
        called: set[Subgoal] = set()
        guards: dict[Subgoal, Condition] = {}
        for subgoal in self.causal_order:
            needed = self.prerequisites[subgoal] if subgoal.effect else {}
            met = {each.variable: subgoal.guard[each.variable] for each in needed}
            calls = [Alternative(test, (Call(callees[each]),)) for each, test in needed.items()]
            exits = [exit_._replace(guard=met | (exit_.guard or {})) for exit_ in self._exits(subgoal, go_to)]
            callees[subgoal] = self._subroutine(subgoal, calls + exits)
            called.update(needed)
            guards[subgoal] = {each: values for each, values in subgoal.guard.items() if each not in met}
            if subgoal.effect and subgoal.variable not in guards[subgoal]:
                guards[subgoal][subgoal.variable] = self._others(subgoal.variable, frozenset(subgoal.values))
        tops = [Alternative(guards[each], (Call(callees[each]),)) for each in self.subgoals if each not in called]
        return self._subroutine(None, tops)

    def _subroutine(self, subgoal: Subgoal | None, alternatives: list[Alternative]) -> Subroutine:
        """It must always have something to do: by a last alternative that needs no test, or else by a last resort."""
        subroutine, states = Subroutine(subgoal, alternatives), self.model.values
        states = states[:, ~holds(subgoal.effect, states)] if subgoal and subgoal.effect else states
        passes = np.array([holds(alternative.guard or {}, states) for alternative in alternatives])
        is_leaf = all(isinstance(alternative.steps[-1], int) for alternative in alternatives)
        last = alternatives[-1].steps[-1]
        last_acts = isinstance(last, int) or not (last.callee.subgoal and last.callee.subgoal.effect)
        is_exclusive = all(each.guard for each in alternatives) if is_leaf else (passes.sum(axis=0) <= 1).all()
        subroutine.ordered = last_acts and bool(len(alternatives) == 1 or is_exclusive)
        if subroutine.ordered:
            left = np.ones(states.shape[1], bool)
            for index, (guard, steps) in enumerate(alternatives[:-1]):
                alternatives[index] = Alternative(guard if is_leaf else _given(guard or {}, states[:, left]), steps)
                left &= ~passes[index]
            alternatives[-1] = Alternative({}, alternatives[-1].steps)
        elif not is_leaf and (self.cut_short or not self._is_total(subroutine)):
            alternatives.append(Alternative(None, (self.subgoals[-1].exits[0].action,)))
        return subroutine

    def _is_total(self, subroutine: Subroutine) -> bool:
        """Whether some guard holds for every familiar combination of the values that the guards test."""
        guards = [alternative.guard or {} for alternative in subroutine.alternatives]
        guards += [subroutine.subgoal.effect] if subroutine.subgoal and subroutine.subgoal.effect else []
        tested = sorted(set().union(*guards))
        states = Combinations(self.model.values, tested).all_familiar(SETTINGS.most_pairs)
        return states is not None and bool(np.any([holds(guard, states) for guard in guards], axis=0).all())


def _given(guard: Condition, states: np.ndarray) -> Condition:
    """The guard without the tests that make no difference among these states."""
    passes = holds(guard, states)
    return shortened(guard, lambda shorter: bool(shorter) and np.array_equal(holds(shorter, states), passes))
