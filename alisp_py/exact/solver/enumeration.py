"""Lists every joint state that some policy can reach, and joins them into a process.

The search alternates between two things. An *arrival* is a frame that an action or a return leads to. In a given
state it offers a menu, and so stands at a node. Each option of that node leads to a callee's node, or to an arrival.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from alisp_py.environments.model import Model
from alisp_py.environments.observations import Observation
from alisp_py.exact.solver import limits
from alisp_py.exact.solver.limits import require_room, require_room_for_starts
from alisp_py.exact.solver.moves import BLOCKED, INSTANT, Moves
from alisp_py.exact.solver.process import Place, Process
from alisp_py.exact.solver.size_estimate import Nodes, estimate_size
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.language.machine import Calling, Frame, Pending
from alisp_py.mdp.arrays import NONE, Ints, spans, starts_of
from alisp_py.mdp.decision_process import Mdp

SMALL_SPACE = 10_000  # observations: with fewer, only the machine's states can be too many, and those show early
ESTIMATED_STARTS = 30  # from which the size is estimated


@dataclass(eq=False, slots=True)
class _Arrival:
    frame: Frame
    opening: bool  # it is a start of root
    after_action: bool = False
    nodes: dict[int, int] = field(default_factory=dict)  # by state; NONE where no action can be reached


# An option's action, if it has one, and its arrival, or a callee's place, or NONE for an exit that cannot be taken.
_Lead = tuple[Step | None, _Arrival | int]


class Enumerator:
    """`menus` must be `whole_menus`."""

    def __init__(self, menus: Menus, model: Model) -> None:
        self.menus, self.model, self.moves = menus, model, Moves(menus.task, model)
        self.arrivals: dict[tuple[Frame, bool], _Arrival] = {}
        self.place_numbers: dict[tuple[Menu, Pending | None, bool], int] = {}
        self.places: list[Place] = []
        self.nodes_at: list[dict[int, int]] = []  # of each place, by state
        self.leads: dict[int, list[_Lead]] = {}  # of each place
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
            nodes = Nodes(self._successors, self._place_of, lambda node: observations[self.state[node]])
            size = estimate_size(nodes, map(self._start_node, starts[:ESTIMATED_STARTS]), limits.MAX_JOINT_STATES)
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
        return self._acting_node(self._arrival(self.menus.machine.first, True), state)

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
        for action, lead in self.leads.get(place) or self._find_leads(place):
            if isinstance(lead, int):
                move = self._instant(NONE if lead == NONE else self._node(lead, state))
            elif action is None:
                move = self._instant(self._arrive(lead, state))
            else:
                move = self._act(state, action, lead)
            self.option_moves.append(move)

    def _act(self, state: int, step: Step, arrival: _Arrival) -> int:
        """Gives the move, and notes the nodes that it leads to."""
        moves, known, nodes = self.moves, self.moves.known[step.action], arrival.nodes
        move = (state < len(known) and known[state]) or moves.read(state, step.action)
        for following in moves.following[moves.first[move] : moves.first[move + 1]]:
            target = nodes.get(following, NONE)
            self.columns.append(self._acting_node(arrival, following) if target == NONE else target)
        return move

    def _instant(self, target: int) -> int:
        if target == NONE:
            return BLOCKED
        self.columns.append(target)
        return INSTANT

    def _find_leads(self, number: int) -> list[_Lead]:
        place = self.places[number]
        self.leads[number] = leads = [self._lead(place, option) for option in place.menu.options]
        return leads

    def _lead(self, place: Place, option: Step | Exit) -> _Lead:
        if isinstance(option, Exit):
            return None, NONE if place.must_act else self._after_return(place.caller, option)
        if isinstance(option.stop, Calling):
            assert option.callee
            return None, self._place(option.callee, option.stop.pending, bool(option.callee.exits))
        arrival = self._arrival(option.stop.after, False)
        arrival.after_action = True
        return option, arrival

    def _after_return(self, caller: Pending | None, exit_: Exit) -> _Arrival:
        return self._arrival(self.menus.machine.resume(caller, exit_.returning), caller is None)

    def _arrival(self, frame: Frame, opening: bool) -> _Arrival:
        key = frame, opening
        return self.arrivals.get(key) or self.arrivals.setdefault(key, _Arrival(frame, opening))

    def _arrive(self, arrival: _Arrival, state: int) -> int:
        node = arrival.nodes.get(state)
        if node is None:
            caller = arrival.frame.caller
            menu = self.menus.menu(arrival.frame, state, opening=arrival.opening)
            acts = menu.acts or any(
                self._arrive(self._after_return(caller, each), state) != NONE for each in menu.exits
            )
            node = arrival.nodes[state] = self._node(self._place(menu, caller, False), state) if acts else NONE
        return node

    def _acting_node(self, arrival: _Arrival, state: int) -> int:
        """The node of an arrival that the environment can force on the program, which must then be able to act."""
        node = self._arrive(arrival, state)
        if node != NONE:
            return node
        while (menu := self.menus.menu(arrival.frame, state, opening=arrival.opening)).exits:
            arrival = self._after_return(arrival.frame.caller, menu.exits[0])
        raise self.menus.no_way_to_act(menu, state)

    def _place(self, menu: Menu, caller: Pending | None, must_act: bool) -> int:
        number = self.place_numbers.setdefault((menu, caller, must_act), len(self.places))
        if number == len(self.places):
            first_template = self.places[-1].first_template + len(self.places[-1].menu.options) if number else 0
            self.places.append(Place(menu, caller, must_act, first_template))
            self.nodes_at.append({})
        return number

    def _node(self, place: int, state: int) -> int:
        nodes = self.nodes_at[place]
        node = nodes.setdefault(state, len(self.place))
        if node == len(self.place):
            self.place.append(place)
            self.state.append(state)
            (self.urgent if len(nodes) == 1 else self.waiting).append(node)
        return node

    def _assemble(self, starts: list[tuple[int, float]]) -> Process:
        """Sorts the nodes by depth, place and state, and makes the matrix."""
        arrivals: list[tuple[Frame, Ints]] = [
            (each.frame, np.fromiter((state for state, node in each.nodes.items() if node != NONE), np.int32))
            for each in self.arrivals.values()
            if each.opening or each.after_action
        ]
        for nodes in (*(each.nodes for each in self.arrivals.values()), *self.nodes_at):
            nodes.clear()  # their memory is needed for the matrix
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
