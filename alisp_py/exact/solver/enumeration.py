"""Lists every joint state that some policy can reach, and joins them into a process.

The search alternates between two things. An *arrival* is a frame that an action or a return leads to. In a given
state it offers a menu, and so stands at a node. Each option of that node leads to a callee's node, or to an arrival.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.environments.actions import Action
from alisp_py.environments.model import Model, Outcome
from alisp_py.environments.observations import Observation
from alisp_py.exact.solver import limits
from alisp_py.exact.solver.limits import require_room, require_room_for_starts
from alisp_py.exact.solver.process import MachineState, Process
from alisp_py.exact.solver.size_estimate import estimate_size
from alisp_py.joint.menus import Exit, Menus, Step
from alisp_py.joint.states import States
from alisp_py.language.machine import Calling, Frame, Pending
from alisp_py.mdp.arrays import NONE, Ints, spans, starts_of
from alisp_py.mdp.decision_process import Mdp

INSTANT, BLOCKED = 0, 1  # in place of a pair: a call or an exit, and an exit that cannot be taken
SMALL_SPACE = 10_000  # observations: with fewer, only the machine's states can be too many, and those show early
ESTIMATED_STARTS = 30  # from which the size is estimated


class StateActionPairs:
    """The part of the model that the program reaches, in flat arrays. All joint states with one state share its pairs.

    Unless the episode ends, pair p leads to one of the states `following[first[p]:first[p + 1]]`.
    """

    def __init__(self, states: States) -> None:
        self._states = states
        self.numbers: defaultdict[Action, array[int]] = defaultdict(lambda: array("i"))  # by state; 0 until it is read
        self.first, self.following, self.chances = array("q", [0, 1, 1]), array("i", [0]), array("d", [1.0])
        self.rewards, self.ends = array("d", [0.0, 0.0]), array("b", [False, True])

    def add(self, outcomes: Iterable[Outcome]) -> int:
        total, size, ends = 0.0, 0.0, False
        for chance, observation, reward, terminated in outcomes:
            total += chance * reward
            size += abs(chance * reward)
            if terminated:
                ends = True
            else:
                self.following.append(self._states.number(observation))
                self.chances.append(chance)
        self.first.append(len(self.following))
        self.rewards.append(total if abs(total) > 1e-14 * size else 0.0)  # a fair gamble must be exactly fair
        self.ends.append(ends)
        return len(self.ends) - 1


class Nodes(dict[int, int]):
    """The nodes of a machine state or an arrival, by state. Each is found when it is first asked for."""

    def __init__(self, find: Callable[[int], int]) -> None:
        self.find = find

    def __missing__(self, state: int) -> int:
        node = self[state] = self.find(state)
        return node


class _Arrival(NamedTuple):
    frame: Frame
    opening: bool  # it is a start of root
    forced: bool  # the environment leads to it, so it must be able to act; otherwise its node is NONE where it cannot


class Enumerator:
    """`menus` must be `whole_menus`. As in the paper, `theta` is a machine state, or its number."""

    def __init__(self, menus: Menus, model: Model) -> None:
        self.menus, self.model, self.states, self.pairs = menus, model, menus.states, StateActionPairs(menus.states)
        self.machine_states: list[MachineState] = []
        self.at_machine_states: dict[MachineState, Nodes] = {}
        self.at_arrivals: dict[_Arrival, Nodes] = {}
        # For each option of a machine state: its action if it has one, and where it leads.
        self.leads: dict[int, list[tuple[Step | None, Nodes]]] = {}
        self.theta, self.state = array("i"), array("i")  # of each node
        # Nodes at new machine states go first, so that a variable without bound shows before its states multiply.
        self.urgent: list[int] = []
        self.waiting: list[int] = []
        # The nodes as they are expanded, their options' state-action pairs, and the nodes that those lead to.
        self.expanded, self.option_pairs, self.columns = array("i"), array("i"), array("i")
        self.searched: dict[int, Sequence[int]] = {}  # the successors of the nodes that were expanded out of turn

    def refuse_early(self) -> None:
        """Raises `TooLargeError` if a sample shows that there is no room. `run` goes on from what it has expanded."""
        starts = require_room_for_starts(self.menus, self.model)
        if self.menus.task.environment.layout.size > SMALL_SPACE:
            nodes = map(self._start_node, starts[:ESTIMATED_STARTS])
            require_room(self.menus, self.model, estimate_size(self, nodes, limits.MAX_JOINT_STATES))

    def run(self) -> Process:
        starts = [(self._start_node(self._start_state(start)), chance) for chance, start in self.model.starts()]
        while self.urgent or self.waiting:
            if (node := (self.urgent or self.waiting).pop()) not in self.searched:
                self._expand(node)
            require_room(self.menus, self.model, len(self.theta), len(self.columns))
        return self._assemble(starts)

    def _start_state(self, observation: Observation) -> int:
        return self.states.number(observation)

    def _start_node(self, state: int) -> int:
        return self._arrival(_Arrival(self.menus.machine.first, opening=True, forced=True))[state]

    def machine_state(self, node: int) -> MachineState:
        return self.machine_states[self.theta[node]]

    def observation(self, node: int) -> Observation:
        return self.states.observations[self.state[node]]

    def successors(self, node: int) -> Sequence[int]:
        """Expands the node out of turn."""
        if node not in self.searched:
            before = len(self.columns)
            self._expand(node)
            self.searched[node] = self.columns[before:]
        return self.searched[node]

    def _expand(self, node: int) -> None:
        theta, state = self.theta[node], self.state[node]
        self.expanded.append(node)
        if theta not in self.leads:
            self.leads[theta] = list(self._leads(self.machine_states[theta]))
        for action, nodes in self.leads[theta]:
            if action:
                self.option_pairs.append(self._act(state, action, nodes))
            elif nodes[state] == NONE:
                self.option_pairs.append(BLOCKED)
            else:
                self.option_pairs.append(INSTANT)
                self.columns.append(nodes[state])

    def _act(self, state: int, step: Step, nodes: Nodes) -> int:
        """Gives the action's state-action pair, and notes the nodes that it leads to."""
        pairs, numbers = self.pairs, self.pairs.numbers[step.action]
        if state >= len(numbers):
            numbers.frombytes(bytes(numbers.itemsize * (state + 1)))
        if not (pair := numbers[state]):
            pair = numbers[state] = pairs.add(self.model.outcomes(self.states.observations[state], step.action))
        self.columns.extend(map(nodes.__getitem__, pairs.following[pairs.first[pair] : pairs.first[pair + 1]]))
        return pair

    def _leads(self, theta: MachineState) -> Iterator[tuple[Step | None, Nodes]]:
        for option in theta.menu.options:
            if isinstance(option, Exit):
                yield None, Nodes(lambda _: NONE) if theta.must_act else self._after_exit(theta.caller, option)
            elif isinstance(option.stop, Calling):
                assert option.callee
                yield None, self._at(MachineState(option.callee, option.stop.pending, bool(option.callee.exits)))
            else:
                yield option, self._after_action(option.stop.after)

    def _after_action(self, frame: Frame) -> Nodes:
        return self._arrival(_Arrival(frame, opening=False, forced=True))

    def _after_exit(self, caller: Pending | None, exit_: Exit) -> Nodes:
        frame = self.menus.machine.resume(caller, exit_.returning)
        return self._arrival(_Arrival(frame, opening=caller is None, forced=False))

    def _arrival(self, arrival: _Arrival) -> Nodes:
        if (nodes := self.at_arrivals.get(arrival)) is None:
            nodes = self.at_arrivals[arrival] = Nodes(partial(self._arrive, arrival))
        return nodes

    def _arrive(self, arrival: _Arrival, state: int) -> int:
        caller, menu = arrival.frame.caller, self.menus.menu(arrival.frame, state, opening=arrival.opening)
        if menu.acts or any(self._after_exit(caller, each)[state] != NONE for each in menu.exits):
            return self._at(MachineState(menu, caller, False))[state]
        if not arrival.forced:
            return NONE
        while menu.exits:  # to where the program goes round
            menu, caller = self.menus.after_exit(caller, menu.exits[0].returning, state), caller and caller.caller
        raise self.menus.no_way_to_act(menu, state)

    def _at(self, theta: MachineState) -> Nodes:
        if (nodes := self.at_machine_states.get(theta)) is None:
            nodes = self.at_machine_states[theta] = Nodes(partial(self._new_node, len(self.machine_states)))
            self.machine_states.append(theta)
        return nodes

    def _new_node(self, theta: int, state: int) -> int:
        (self.waiting if theta in self.leads else self.urgent).append(node := len(self.theta))
        self.theta.append(theta)
        self.state.append(state)
        return node

    def _assemble(self, starts: list[tuple[int, float]]) -> Process:
        """Sorts the nodes by depth, machine state and state, and makes the matrix."""
        arrivals: list[tuple[Frame, Ints]] = [
            (each.frame, np.fromiter((state for state, node in nodes.items() if node != NONE), np.int32))
            for each, nodes in self.at_arrivals.items()
            if each.opening or each.forced
        ]
        self.at_machine_states, self.at_arrivals, self.leads = {}, {}, {}  # their memory is needed for the matrix
        theta, state = np.asarray(self.theta), np.asarray(self.state)
        order = np.lexsort((state, theta, np.array([each.depth for each in self.machine_states])[theta]))
        renumbered = np.argsort(order).astype(np.int32)
        first_nodes, shares = zip(*starts, strict=True)
        chances = np.bincount(renumbered[list(first_nodes)], shares, len(theta)).astype(float)
        mdp, discount = self._mdp(order, renumbered), self.menus.task.discount
        return Process(
            self.menus, self.model, mdp, discount, chances, self.machine_states, theta[order], state[order], arrivals
        )

    def _mdp(self, order: Ints, renumbered: Ints) -> Mdp:
        """The matrix is made with the options in the order in which they were found, and then its rows are sorted."""
        expanded, pairs, first = np.asarray(self.expanded), np.asarray(self.option_pairs), np.asarray(self.pairs.first)
        widths = np.array([len(each.menu.options) for each in self.machine_states])[np.asarray(self.theta)]
        rows = spans(starts_of(widths[expanded]), np.argsort(expanded)[order])
        chances, columns = np.asarray(self.pairs.chances)[spans(first, pairs)], renumbered[np.asarray(self.columns)]
        row_starts = starts_of(np.diff(first)[pairs]).astype(np.int32)
        transitions, pairs = (
            sparse.csr_array((chances, columns, row_starts), (len(pairs), len(order)))[rows],
            pairs[rows],
        )
        transitions.sum_duplicates()
        transitions.eliminate_zeros()
        rewards, ends = np.asarray(self.pairs.rewards)[pairs], np.asarray(self.pairs.ends, bool)[pairs]
        return Mdp(starts_of(widths[order]), transitions, rewards, ends, pairs != BLOCKED)
