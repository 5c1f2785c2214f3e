"""Lists every joint state that some policy can reach, and joins them into a process.

The search alternates between two things. An *arrival* is a frame that an action or a return leads to. In a given
state it offers a menu, and so stands at a node. Each option of that node leads to a callee's node, or to an arrival.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alisp_py.environments.model import Model
from alisp_py.environments.observations import Observation
from alisp_py.exact.solver import limits
from alisp_py.exact.solver.limits import require_room, require_room_for_starts
from alisp_py.exact.solver.moves import BLOCKED, INSTANT, Moves
from alisp_py.exact.solver.process import Place, Process
from alisp_py.exact.solver.size_estimate import Graph, estimate_size
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.language.machine import Calling, Frame, Pending
from alisp_py.mdp.arrays import NONE, Ints, spans, starts_of
from alisp_py.mdp.decision_process import Mdp

SMALL_SPACE = 10_000  # observations: with fewer, only the machine's states can be too many, and those show early
ESTIMATED_STARTS = 30  # from which the size is estimated


class Nodes(dict[int, int]):
    """The nodes of a place or an arrival, by state. Each is found when it is first asked for."""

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
    """`menus` must be `whole_menus`."""

    def __init__(self, menus: Menus, model: Model) -> None:
        self.menus, self.model, self.moves = menus, model, Moves(menus.task, model)
        self.places: list[Place] = []
        self.at_places: dict[tuple[Menu, Pending | None, bool], Nodes] = {}
        self.at_arrivals: dict[_Arrival, Nodes] = {}
        # For each option of a place: its action if it has one, and where it leads.
        self.leads: dict[int, list[tuple[Step | None, Nodes]]] = {}
        self.place, self.state = array("i"), array("i")  # of each node
        # Nodes at new places go first, so that a variable without bound shows before its states multiply.
        self.urgent: list[int] = []
        self.waiting: list[int] = []
        # The nodes as they are expanded, their options' moves, and the nodes that those lead to.
        self.expanded, self.option_moves, self.columns = array("i"), array("i"), array("i")
        self.searched: dict[int, Sequence[int]] = {}  # the successors of the nodes that were expanded out of turn

    def refuse_early(self) -> None:
        """Raises `TooLargeError` if a sample shows that there is no room. `run` goes on from what it has expanded."""
        starts, observations = require_room_for_starts(self.menus, self.model), self.menus.states.observations
        if self.menus.task.environment.layout.size > SMALL_SPACE:
            graph = Graph(self._successors, self._place_of, lambda node: observations[self.state[node]])
            size = estimate_size(graph, map(self._start_node, starts[:ESTIMATED_STARTS]), limits.MAX_JOINT_STATES)
            require_room(self.menus, self.model, size)

    def run(self) -> Process:
        starts = [(self._start_node(self._start_state(start)), chance) for chance, start in self.model.starts()]
        while self.urgent or self.waiting:
            if (node := (self.urgent or self.waiting).pop()) not in self.searched:
                self._expand(node)
            require_room(self.menus, self.model, len(self.place), len(self.columns))
        return self._assemble(starts)

    def _start_state(self, observation: Observation) -> int:
        return self.menus.states.number(observation)

    def _start_node(self, state: int) -> int:
        return self._arrival(_Arrival(self.menus.machine.first, opening=True, forced=True))[state]

    def _place_of(self, node: int) -> Place:
        return self.places[self.place[node]]

    def _successors(self, node: int) -> Sequence[int]:
        if node not in self.searched:
            before = len(self.columns)
            self._expand(node)
            self.searched[node] = self.columns[before:]
        return self.searched[node]

    def _expand(self, node: int) -> None:
        place, state = self.place[node], self.state[node]
        self.expanded.append(node)
        for action, nodes in self.leads.get(place) or self._find_leads(place):
            if action:
                self.option_moves.append(self._act(state, action, nodes))
            elif nodes[state] == NONE:
                self.option_moves.append(BLOCKED)
            else:
                self.option_moves.append(INSTANT)
                self.columns.append(nodes[state])

    def _act(self, state: int, step: Step, nodes: Nodes) -> int:
        """Gives the move, and notes the nodes that it leads to."""
        moves, known = self.moves, self.moves.known[step.action]
        move = (state < len(known) and known[state]) or moves.read(state, step.action)
        self.columns.extend(map(nodes.__getitem__, moves.following[moves.first[move] : moves.first[move + 1]]))
        return move

    def _find_leads(self, number: int) -> list[tuple[Step | None, Nodes]]:
        place = self.places[number]
        return self.leads.setdefault(number, [self._lead(place, option) for option in place.menu.options])

    def _lead(self, place: Place, option: Step | Exit) -> tuple[Step | None, Nodes]:
        if isinstance(option, Exit):
            return None, Nodes(lambda _: NONE) if place.must_act else self._arrival(self._return(place.caller, option))
        if isinstance(option.stop, Calling):
            assert option.callee
            return None, self._place(option.callee, option.stop.pending, must_act=bool(option.callee.exits))
        return option, self._after_action(option.stop.after)

    def _after_action(self, frame: Frame) -> Nodes:
        return self._arrival(_Arrival(frame, opening=False, forced=True))

    def _return(self, caller: Pending | None, exit_: Exit) -> _Arrival:
        return _Arrival(self.menus.machine.resume(caller, exit_.returning), opening=caller is None, forced=False)

    def _arrival(self, arrival: _Arrival) -> Nodes:
        if (nodes := self.at_arrivals.get(arrival)) is None:
            nodes = self.at_arrivals[arrival] = Nodes(partial(self._arrive, arrival))
        return nodes

    def _arrive(self, arrival: _Arrival, state: int) -> int:
        caller, menu = arrival.frame.caller, self.menus.menu(arrival.frame, state, opening=arrival.opening)
        if menu.acts or any(self._arrival(self._return(caller, each))[state] != NONE for each in menu.exits):
            return self._place(menu, caller, must_act=False)[state]
        if not arrival.forced:
            return NONE
        while menu.exits:  # to where the program goes round
            arrival = self._return(arrival.frame.caller, menu.exits[0])
            menu = self.menus.menu(arrival.frame, state, opening=arrival.opening)
        raise self.menus.no_way_to_act(menu, state)

    def _place(self, menu: Menu, caller: Pending | None, *, must_act: bool) -> Nodes:
        if (nodes := self.at_places.get((menu, caller, must_act))) is None:
            nodes = self.at_places[menu, caller, must_act] = Nodes(partial(self._new_node, len(self.places)))
            first_template = self.places[-1].first_template + len(self.places[-1].menu.options) if self.places else 0
            self.places.append(Place(menu, caller, must_act, first_template))
        return nodes

    def _new_node(self, place: int, state: int) -> int:
        (self.waiting if place in self.leads else self.urgent).append(node := len(self.place))
        self.place.append(place)
        self.state.append(state)
        return node

    def _assemble(self, starts: list[tuple[int, float]]) -> Process:
        """Sorts the nodes by depth, place and state, and makes the matrix."""
        arrivals: list[tuple[Frame, Ints]] = [
            (each.frame, np.fromiter((state for state, node in nodes.items() if node != NONE), np.int32))
            for each, nodes in self.at_arrivals.items()
            if each.opening or each.forced
        ]
        self.at_places, self.at_arrivals, self.leads = {}, {}, {}  # their memory is needed for the matrix
        place, state = np.asarray(self.place), np.asarray(self.state)
        order = np.lexsort((state, place, np.array([each.depth for each in self.places])[place]))
        renumbered = np.argsort(order).astype(np.int32)
        first_nodes, shares = zip(*starts, strict=True)
        chances = np.bincount(renumbered[list(first_nodes)], shares, len(place)).astype(float)
        mdp, discount = self._mdp(order, renumbered), self.menus.task.discount
        return Process(
            self.menus, self.model, mdp, discount, chances, self.places, place[order], state[order], arrivals
        )

    def _mdp(self, order: Ints, renumbered: Ints) -> Mdp:
        expanded, moves = np.asarray(self.expanded), np.asarray(self.option_moves)
        widths = np.array([len(each.menu.options) for each in self.places])[np.asarray(self.place)]
        rows = spans(starts_of(widths[expanded]), np.argsort(expanded)[order])
        chances, row_starts = self.moves.chances(moves)
        as_found = sparse.csr_array(
            (chances, renumbered[np.asarray(self.columns)], row_starts), (len(moves), len(order))
        )
        transitions, moves = as_found[rows], moves[rows]
        transitions.sum_duplicates()
        transitions.eliminate_zeros()
        first = starts_of(widths[order])
        return Mdp(first, transitions, self.moves.rewards(moves), self.moves.ends(moves), moves != BLOCKED)
