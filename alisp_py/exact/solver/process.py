"""The joint process of a program and a model, as a decision process whose nodes are the joint states.

A *node* is a joint state ω of the ALisp paper: a machine state θ, which is a menu under one call stack, together with a
state s of the environment. Its *options* are the menu's actions, calls and exits; an option's *template* is that item
of the menu, whatever the state. An action leads to nodes of the same subroutine. In no time, a call leads to its
callee's first node, its *opening*, and an exit leads to the caller's next menu.

A *layer* is all that has one depth of stack. Nodes are sorted by layer, so a subroutine's problem, with all that it
calls, is a tail of the arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.cached import cached_property
from alisp_py.environments.model import Model
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.task import Task
from alisp_py.language.ir import Site
from alisp_py.language.machine import Frame, Pending
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints, spans, starts_of, without_rows
from alisp_py.mdp.decision_process import Mdp
from alisp_py.mdp.graph import reachable
from alisp_py.mdp.markov_chain import Chain
from alisp_py.mdp.optimum import Optimum, optimise


class MachineState(NamedTuple):
    menu: Menu
    caller: Pending | None
    must_act: bool  # it is a callee's opening, so its exits cannot be taken

    @property
    def depth(self) -> int:
        return self.caller.depth if self.caller else 0

    @property
    def subroutine(self) -> Hashable:
        """The function that was called, or the call if only running it tells which. Root has None."""
        return self.caller and (self.caller.site.callee or self.caller.site)


class Layer(NamedTuple):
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

    def own(self, among: Bools) -> Ints:
        """Its share of these options of the process."""
        return self.options.start + np.flatnonzero(among[self.options])


@dataclass(eq=False)
class Process:
    menus: Menus
    model: Model
    undiscounted: Mdp
    discount: float
    starts: Floats  # the chance that an episode starts at each node
    machine_states: list[MachineState]
    theta: Ints  # of each node: the number of its machine state
    state: Ints  # of each node
    arrivals: list[tuple[Frame, Ints]]  # where the machine stands at a start or after an action, and in which states

    @property
    def task(self) -> Task:
        return self.menus.task

    @cached_property
    def discounted(self) -> Mdp:
        """With the discount folded in, as a chance that each step ends the episode."""
        mdp = self.undiscounted
        if self.discount == 1:
            return mdp
        transitions = sparse.diags_array(np.where(self.takes_time, self.discount, 1.0)) @ mdp.transitions
        return replace(mdp, transitions=transitions.tocsr(), ends=mdp.ends | self.takes_time)

    @cached_property
    def mdp(self) -> Mdp:
        """With threads this is each thread's own process: `TeamProcess` overrides it and the next five members."""
        return self.discounted

    @property
    def takes_time(self) -> Bools:
        return self.is_action

    @property
    def may_end(self) -> Bools:
        """The actions whose step may end the episode."""
        return self.undiscounted.ends

    @property
    def onward(self) -> Ints:
        """Where each usable option that takes no time leads."""
        return self.target

    def optimise(self, method: str) -> Optimum:
        return optimise(self.discounted, method)

    def outcomes(self, option: int) -> list[tuple[float, int, bool]]:
        """The chance of each state that an action leads to, and whether the episode ends there."""
        states = self.task.states
        outcomes = self.model.outcomes(states.observations[self.state_of(option)], self.step(option).action)
        return [(chance, states.number(observation), ends) for chance, observation, _, ends in outcomes]

    @cached_property
    def templates(self) -> list[Step | Exit]:
        return [option for theta in self.machine_states for option in theta.menu.options]

    @cached_property
    def template(self) -> Ints:
        """Of each option."""
        widths = np.array([len(each.menu.options) for each in self.machine_states])
        return spans(starts_of(widths), self.theta).astype(np.int32)

    def where(self, holds: Callable[[Step | Exit], object]) -> Bools:
        """The options whose template passes a test."""
        return np.array([bool(holds(each)) for each in self.templates])[self.template]

    @cached_property
    def is_exit(self) -> Bools:
        return self.where(lambda each: isinstance(each, Exit))

    @cached_property
    def is_call(self) -> Bools:
        return self.where(lambda each: isinstance(each, Step) and each.action is None)

    @cached_property
    def is_action(self) -> Bools:
        return ~(self.is_exit | self.is_call)

    @cached_property
    def pays_pseudo_reward(self) -> Bools:
        return self.where(lambda each: isinstance(each, Step) and each.site.pseudo_reward)

    @cached_property
    def has_pseudo_rewards(self) -> bool:
        return bool(self.pays_pseudo_reward.any())

    @cached_property
    def has_choice(self) -> Bools:
        """The nodes with more than one usable option."""
        return np.bincount(self.mdp.owner[self.mdp.usable], minlength=self.mdp.size) > 1

    @cached_property
    def drops(self) -> Bools:
        """The options whose external value counts as zero."""
        drops = self.menus.scheme.drops
        return self.where(lambda each: each.dropped if isinstance(each, Exit) else drops(each.site))

    @cached_property
    def is_kept_exit(self) -> Bools:
        """The exits that are worth what the caller does next."""
        return self.is_exit & self.mdp.usable & ~self.drops

    @cached_property
    def gate(self) -> Ints:
        """The call that must return at once for each option to be reached, or NONE."""
        position = np.array([gate for theta in self.machine_states for gate in theta.menu.gates])[self.template]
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
        return np.array([theta.must_act for theta in self.machine_states])[self.theta]

    @cached_property
    def layers(self) -> list[Layer]:
        depths = np.array([theta.depth for theta in self.machine_states])[self.theta]
        nodes = np.searchsorted(depths, np.arange(depths[-1] + 2)).tolist()
        options = self.mdp.first[nodes].tolist()
        return [Layer(at, slice(*nodes[at : at + 2]), slice(*options[at : at + 2])) for at in range(len(nodes) - 1)]

    def template_of(self, option: int) -> Step | Exit:
        """An option, as its menu has it."""
        return self.templates[self.template[option]]

    def steps_among(self, options: Bools) -> list[Step]:
        """The actions and calls of these options, each once for a machine state."""
        found = (self.templates[each] for each in np.unique(self.template[options]).tolist())
        return [each for each in found if isinstance(each, Step)]

    def options_of(self, sites: Collection[Site]) -> Ints:
        return np.flatnonzero(self.where(lambda each: isinstance(each, Step) and each.site in sites))

    def step(self, option: int) -> Step:
        found = self.template_of(option)
        assert isinstance(found, Step)
        return found

    def machine_state_of(self, option: int) -> MachineState:
        return self.machine_states[self.theta[self.mdp.owner[option]]]

    def state_of(self, option: int) -> int:
        return int(self.state[self.mdp.owner[option]])

    def at(self, layer: Layer) -> Mdp:
        """The options of a layer's nodes, for choosing among them. Its transitions lead to the whole process."""
        mdp, options = self.mdp, layer.options
        first = mdp.first[layer.nodes.start : layer.nodes.stop + 1] - options.start
        return Mdp(first, mdp.transitions[options], mdp.rewards[options], mdp.ends[options], mdp.usable[options])

    def until_return(self, layer: Layer, usable: Bools) -> Mdp:
        """The process from a layer down, which ends when the subroutine at that layer returns."""
        mdp, options = self.mdp, layer.options_below
        returns = (self.is_exit & (self.mdp.owner < layer.nodes.stop))[options]
        transitions = without_rows(mdp.transitions[options, layer.nodes_below], returns)  # root's would start it again
        first = mdp.first[layer.nodes_below] - options.start
        return Mdp(first, transitions, mdp.rewards[options], mdp.ends[options] | returns, usable[options])

    def with_callees(self, nodes: Bools, among: Bools) -> Bools:
        """These nodes, and the openings that they come to in no time by the calls among these options."""
        nodes, calls = nodes.copy(), among & self.is_call
        for layer in self.layers:
            own = layer.own(calls)
            nodes[self.target[own[nodes[self.mdp.owner[own]]]]] = True
        return nodes

    def value(self, policy: Ints) -> float | None:
        """A policy's expected discounted return with no time limit. None if that is unbounded."""
        starts, chain = self._chain(policy)
        values = chain.values(self.discount)
        return None if values is None else float(starts @ values)

    def mean_return(self, policy: Ints) -> float:
        """A policy's expected undiscounted return within the episode limit."""
        starts, chain = self._chain(policy)
        return chain.within(starts, self.task.episode_limit).mean_return

    def _chain(self, policy: Ints) -> tuple[Floats, Chain]:
        """The start distribution, and the Markov chain from action to action."""
        acting = np.where(self.takes_time[policy], np.arange(len(policy)), self.onward[policy])
        while not self.takes_time[policy[acting]].all():
            acting = acting[acting]
        transitions = self.undiscounted.transitions[policy[acting]]
        reached = reachable(transitions, self.starts > 0)
        return self.starts[reached], Chain(
            transitions[reached][:, reached], self.undiscounted.rewards[policy[acting]][reached]
        )
