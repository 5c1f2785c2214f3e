"""The joint process of a program and a model, as a decision process whose nodes are the joint states.

A *place* is a menu under one call stack, and a *node* is a place in a state. Its *options* are the menu's actions,
calls and exits. An action leads to nodes of the same subroutine. In no time, a call leads to its callee's opening,
and an exit to the caller's next menu.

A *level* is all that has one depth of stack. Nodes are sorted by level, so a subroutine's problem, with all that it
calls, is a tail of the arrays.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.task import Task
from alisp_py.language.machine import Frame, Pending
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, selection, without_rows
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import reachable
from alisp_py.mdp.markov_chain import Chain


@dataclass(eq=False, slots=True)
class Place:
    """A menu under one call stack. Its options have the *slots* from `first_slot` on, in every state."""

    menu: Menu
    caller: Pending | None
    must_act: bool  # it is a callee's opening, so its exits cannot be taken
    first_slot: int

    @property
    def depth(self) -> int:
        return self.caller.depth if self.caller else 0


class Level(NamedTuple):
    """The nodes and the options at one depth."""

    depth: int
    nodes: slice
    options: slice

    @property
    def size(self) -> int:
        return self.nodes.stop - self.nodes.start

    @property
    def nodes_below(self) -> slice:
        """Its nodes and all deeper ones."""
        return slice(self.nodes.start, None)

    @property
    def options_below(self) -> slice:
        return slice(self.options.start, None)

    def own(self, options_below: Bools) -> Bools:
        """Of some options from this level down, those that are at this level."""
        return options_below & (np.arange(len(options_below)) < self.options.stop - self.options.start)

    def relative(self, policy: Ints) -> Ints:
        """A policy of the whole process, as one of the process from this level down."""
        below = policy[self.nodes_below]
        return np.where(below == NONE, NONE, below - self.options.start)


@dataclass(eq=False)
class Process:
    menus: Menus
    mdp: Mdp
    starts: Floats  # the chance that an episode starts at each node
    places: list[Place]
    place: Ints  # of each node
    state: Ints  # of each node
    arrivals: list[tuple[Frame, Ints]]  # where the machine stands at a start or after an action, and in which states

    @property
    def task(self) -> Task:
        return self.menus.task

    @cached_property
    def slots(self) -> list[Step | Exit]:
        """The options of all the places."""
        return [option for place in self.places for option in place.menu.options]

    @cached_property
    def slot(self) -> Ints:
        """Of each option."""
        shift = np.array([place.first_slot for place in self.places])[self.place] - self.mdp.first[:-1]
        return (np.arange(len(self.mdp.rewards)) + shift[self.mdp.owner]).astype(np.int32)

    @cached_property
    def is_exit(self) -> Bools:
        return np.array([isinstance(each, Exit) for each in self.slots])[self.slot]

    @cached_property
    def is_call(self) -> Bools:
        return np.array([isinstance(each, Step) and each.action is None for each in self.slots])[self.slot]

    @cached_property
    def is_action(self) -> Bools:
        return ~(self.is_exit | self.is_call)

    @cached_property
    def drops(self) -> Bools:
        """The options whose external value counts as zero."""
        drops = self.menus.scheme.drops
        by_slot = [each.dropped if isinstance(each, Exit) else drops(each.site) for each in self.slots]
        return np.array(by_slot)[self.slot]

    @cached_property
    def gate(self) -> Ints:
        """The call that must return at once for each option to be reached, or NONE."""
        position = np.array([gate for place in self.places for gate in place.menu.gates])[self.slot]
        return np.where(position == NONE, NONE, position + self.mdp.first[self.mdp.owner])

    @cached_property
    def target(self) -> Ints:
        """Where each call and usable exit leads; NONE for the other options."""
        transitions, instant = self.mdp.transitions, ~self.is_action & self.mdp.usable
        found = np.full(len(instant), NONE, np.int32)
        found[instant] = transitions.indices[transitions.indptr[:-1][instant]]
        return found

    @cached_property
    def must_act(self) -> Bools:
        """The openings of callees that could have returned at once. Only a call leads to one."""
        return np.array([place.must_act for place in self.places])[self.place]

    @cached_property
    def levels(self) -> list[Level]:
        depths = np.array([place.depth for place in self.places])[self.place]
        nodes = np.searchsorted(depths, np.arange(depths[-1] + 2)).tolist()
        options = self.mdp.first[nodes].tolist()
        return [Level(at, slice(*nodes[at : at + 2]), slice(*options[at : at + 2])) for at in range(len(nodes) - 1)]

    def offer(self, option: int) -> Step | Exit:
        """An option, as its menu has it."""
        return self.slots[self.slot[option]]

    def options_in(self, slots: list[int]) -> Ints:
        """The options that have one of these slots, in order."""
        return np.sort(self._options_by_slot[slots].indices)

    @cached_property
    def _options_by_slot(self) -> sparse.csr_array:
        return selection(self.slot, np.arange(len(self.slot)), (len(self.slots), len(self.slot)))

    def step(self, option: int) -> Step:
        found = self.offer(option)
        assert isinstance(found, Step)
        return found

    def place_of(self, option: int) -> Place:
        return self.places[self.place[self.mdp.owner[option]]]

    def state_of(self, option: int) -> int:
        return int(self.state[self.mdp.owner[option]])

    def at(self, level: Level) -> Mdp:
        """The options of a level's nodes, for choosing among them. Its transitions lead to the whole process."""
        mdp, options = self.mdp, level.options
        first = mdp.first[level.nodes.start : level.nodes.stop + 1] - options.start
        return Mdp(first, mdp.transitions[options], mdp.rewards[options], mdp.ends[options], mdp.usable[options])

    def until_return(self, level: Level, usable: Bools) -> Mdp:
        """The process from a level down, which ends when the subroutine at that level returns."""
        mdp, options = self.mdp, level.options_below
        returns = level.own(self.is_exit[options])
        transitions = without_rows(mdp.transitions[options, level.nodes_below], returns)  # root's would start it again
        first = mdp.first[level.nodes_below] - options.start
        return Mdp(first, transitions, mdp.rewards[options], mdp.ends[options] | returns, usable[options])

    def deepest_first(self) -> Iterator[Level]:
        return reversed(self.levels)

    def with_callees(self, nodes: Bools, among: Bools) -> Bools:
        """These nodes, and the openings that they come to in no time by the calls among these options."""
        nodes, calls = nodes.copy(), among & self.is_call
        for level in self.levels:
            options = level.options
            nodes[self.target[options][calls[options] & nodes[self.mdp.owner[options]]]] = True
        return nodes

    def value(self, policy: Ints) -> tuple[float, bool]:
        """A policy's expected return, and whether the episode limit had to bound it."""
        # From each node, calls and exits are followed to the node that acts.
        acting = np.where(self.is_action[policy], np.arange(len(policy)), self.target[policy])
        while not self.is_action[policy[acting]].all():
            acting = acting[acting]
        transitions = self.mdp.transitions[policy[acting]]
        reached = reachable(transitions, self.starts > 0)
        chain = Chain(transitions[reached][:, reached], self.mdp.rewards[policy[acting]][reached])
        values = chain.values(1.0)  # the discount is in the transitions
        if values is None:
            return float(self.starts[reached] @ chain.values_within(self.task.episode_limit)[0]), True
        return float(self.starts[reached] @ values), False
