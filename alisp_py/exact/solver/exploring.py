"""Finding every joint state that some policy can reach, and joining them into a process."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from scipy import sparse

from alisp_py.diagnostics import ALispError
from alisp_py.environments.model import Model
from alisp_py.exact.solver.mdp import NONE, Ints, Mdp, spans, starts_of
from alisp_py.exact.solver.process import Place, Process
from alisp_py.joint.growth import Census, Factor
from alisp_py.joint.menus import Exit, Menu, Menus, Step
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.machine import Acting, Calling, Frame, Pending
from alisp_py.language.runtime import deep_stack

MAX_JOINT_STATES = 1_250_000
MAX_TRANSITIONS = 30_000_000
MAX_MACHINE_STATES = 60_000
SAMPLED_STARTS = 1009
INSTANT, BLOCKED = 0, 1  # the moves of a call or an exit, and of an exit that cannot be taken


class TooLargeError(ALispError):
    """The program may be faultless, but it is past the limits of exact solving."""


@dataclass(eq=False, slots=True)
class _Arrival:
    """A frame, with its node in each state: NONE where no action can be reached from it."""

    frame: Frame
    opening: bool
    nodes: dict[int, int] = field(default_factory=dict)


class _Moves:
    """The rows of the model that have been needed, each read once."""

    def __init__(self, task: Task, model: Model) -> None:
        self.states, self.model = task.states, model
        self.known: dict[int, array[int]] = {}  # by action, then by state; 0 until it is read
        self.first, self.following, self.chances = array("q", [0, 1, 1]), array("i", [0]), array("d", [1.0])
        self.rewards, self.ends = array("d", [0.0, 0.0]), array("b", [False, True])

    def of(self, action: int) -> array[int]:
        return self.known.setdefault(action, array("i"))

    def read(self, state: int, action: int) -> int:
        total, size, ends, number = 0.0, 0.0, False, self.states.number
        for chance, observation, reward, terminated in self.model.outcomes(self.states.observations[state], action):
            total += chance * reward
            size += abs(chance * reward)
            if terminated:
                ends = True
            else:
                self.following.append(number(observation))
                self.chances.append(chance)
        self.first.append(len(self.following))
        self.rewards.append(total if abs(total) > 1e-14 * size else 0.0)  # a fair gamble must be exactly fair
        self.ends.append(ends)
        known = self.known[action]
        if state >= len(known):
            known.frombytes(bytes(known.itemsize * (state + 1)))
        known[state] = move = len(self.ends) - 1
        return move


class _WholeCensus(Census):
    """With whole stacks, one menu of a deep program can take very many frames. That is size, and no fault."""

    def __init__(self, task: Task) -> None:
        super().__init__(task.definitions)
        self.task = task

    def count(self, frame: Frame) -> None:
        super().count(frame)
        self.task.compiler.runtime.deadline = 0.0
        if len(self.frames) > MAX_MACHINE_STATES:
            raise _too_large(f"{MAX_MACHINE_STATES:,} machine states", self, len(self.task.states.observations))


def _too_large(limit: str, census: Census, states: int) -> TooLargeError:
    factors = [Factor(states, "the environment's states", None), *census.factors(census.frames)]
    factors = sorted((each for each in factors if each.values > 1), key=lambda each: -each.values)[:3]
    return TooLargeError(
        f"this is too large to solve exactly: it has more than {limit}, from {', '.join(map(str, factors))}",
        next((factor.span for factor in factors if factor.span), None),
        hints=["a smaller instance of the environment may do", "`alisp train` needs only the states that it visits"],
    )


def whole_menus(task: Task, scheme: Scheme) -> Menus:
    menus = Menus(task, scheme, whole_stacks=True)
    menus.census = _WholeCensus(task)
    return menus


@deep_stack
def explore(menus: Menus, model: Model) -> Process:
    return _Explorer(menus, model).run()


class _Explorer:
    def __init__(self, menus: Menus, model: Model) -> None:
        self.menus, self.task, self.model = menus, menus.task, model
        self.moves = _Moves(menus.task, model)
        self.arrivals: dict[tuple[Frame, bool], _Arrival] = {}
        self.place_numbers: dict[tuple[Menu, Pending | None, bool], int] = {}
        self.places: list[Place] = []
        self.leads: dict[int, list[_Arrival | int]] = {}  # for each place, where each option goes
        self.slot_count = 0
        self.place, self.state = array("i"), array("i")
        # Nodes at new places go first, so that a variable without bound shows before its states multiply.
        self.urgent: list[int] = []
        self.waiting: list[int] = []
        self.expanded, self.option_moves, self.columns = array("i"), array("i"), array("i")

    def run(self) -> Process:
        if self.model.start_count > MAX_JOINT_STATES or self._opening_nodes() > MAX_JOINT_STATES:
            raise self._too_large(f"{MAX_JOINT_STATES:,} joint states")
        first, number = self._arrival(self.menus.machine.first, True), self.task.states.number
        starts = [(self._acting_node(first, number(start)), chance) for chance, start in self.model.starts()]
        while self.urgent or self.waiting:
            self._expand((self.urgent or self.waiting).pop())
            if len(self.place) > MAX_JOINT_STATES:
                raise self._too_large(f"{MAX_JOINT_STATES:,} joint states")
            if len(self.columns) > MAX_TRANSITIONS:
                raise self._too_large(f"{MAX_TRANSITIONS:,} transitions")
        return self._assemble(starts)

    def _opening_nodes(self) -> float:
        """About how many joint states there are before the first action, so that a refusal need not list them."""
        stride = self.model.start_count // SAMPLED_STARTS
        if stride < 10:
            return 0
        counts = []
        for _, start in islice(self.model.starts(), 0, None, stride):
            menus = {self.menus.menu(self.menus.machine.first, self.task.states.number(start), opening=True): None}
            for menu in (todo := list(menus)):
                callees = [each.callee for each in menu.options if isinstance(each, Step) and each.callee]
                todo += [each for each in dict.fromkeys(callees) if each not in menus]
                menus |= dict.fromkeys(callees)
            counts.append(len(menus))
        return float(np.mean(counts)) * self.model.start_count

    def _expand(self, node: int) -> None:
        number, state, moves, columns = self.place[node], self.state[node], self.moves, self.columns
        place = self.places[number]
        self.expanded.append(node)
        for option, lead in zip(place.menu.options, self.leads.get(number) or self._leads(number), strict=True):
            if isinstance(lead, int):
                target = NONE if lead == NONE else self._node(lead, state)
            elif isinstance(option, Exit):
                target = self._arrive(lead, state)
            else:
                assert option.action is not None
                known, nodes = moves.known[option.action], lead.nodes
                move = (state < len(known) and known[state]) or moves.read(state, option.action)
                for following in moves.following[moves.first[move] : moves.first[move + 1]]:
                    target = nodes.get(following, NONE)
                    columns.append(self._acting_node(lead, following) if target == NONE else target)
                self.option_moves.append(move)
                continue
            self.option_moves.append(BLOCKED if target == NONE else INSTANT)
            if target != NONE:
                columns.append(target)

    def _leads(self, number: int) -> list[_Arrival | int]:
        place = self.places[number]
        leads: list[_Arrival | int] = []
        for option in place.menu.options:
            if isinstance(option, Exit):
                leads.append(NONE if place.must_act else self._after_return(place.caller, option))
            elif isinstance(option.stop, Calling):
                assert option.callee
                leads.append(self._place(option.callee, option.stop.pending, bool(option.callee.exits)))
            else:
                assert option.action is not None
                self.moves.of(option.action)
                leads.append(self._arrival(option.stop.after, False))
        self.leads[number] = leads
        return leads

    def _after_return(self, caller: Pending | None, exit_: Exit) -> _Arrival:
        return self._arrival(self.menus.machine.resume(caller, exit_.returning), caller is None)

    def _arrival(self, frame: Frame, opening: bool) -> _Arrival:
        return self.arrivals.setdefault((frame, opening), _Arrival(frame, opening))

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
        node = self._arrive(arrival, state)
        if node != NONE:
            return node
        while (menu := self.menus.menu(arrival.frame, state, opening=arrival.opening)).exits:
            arrival = self._after_return(arrival.frame.caller, menu.exits[0])
        raise self.menus.no_way_to_act(menu, state)

    def _place(self, menu: Menu, caller: Pending | None, must_act: bool) -> int:
        number = self.place_numbers.setdefault((menu, caller, must_act), len(self.places))
        if number == len(self.places):
            self.places.append(Place(menu, caller, must_act, self.slot_count))
            self.slot_count += len(menu.options)
        return number

    def _node(self, place: int, state: int) -> int:
        nodes = self.places[place].nodes
        node = nodes.setdefault(state, len(self.place))
        if node == len(self.place):
            self.place.append(place)
            self.state.append(state)
            (self.urgent if len(nodes) == 1 else self.waiting).append(node)
        return node

    def _too_large(self, limit: str) -> TooLargeError:
        return _too_large(limit, self.menus.census, max(len(self.task.states.observations), self.model.start_count))

    def _assemble(self, starts: list[tuple[int, float]]) -> Process:
        after_actions = {each.stop.after for each in self._steps() if isinstance(each.stop, Acting)}
        arrivals: list[tuple[Frame, Ints]] = [
            (each.frame, np.fromiter((state for state, node in each.nodes.items() if node != NONE), np.int32))
            for each in self.arrivals.values()
            if each.opening or each.frame in after_actions
        ]
        for nodes_by_state in [each.nodes for each in self.arrivals.values()] + [each.nodes for each in self.places]:
            nodes_by_state.clear()
        place, expanded, moves = np.asarray(self.place), np.asarray(self.expanded), np.asarray(self.option_moves)
        order = np.lexsort((np.asarray(self.state), place, np.array([each.depth for each in self.places])[place]))
        renumbered = np.argsort(order).astype(np.int32)
        widths = np.array([len(each.menu.options) for each in self.places])[place]
        rows = spans(starts_of(widths[expanded]), np.argsort(expanded)[order])

        firsts, discount = np.asarray(self.moves.first), self.task.discount
        chances = np.asarray(self.moves.chances) * discount
        chances[INSTANT] = 1.0
        row_starts = starts_of(np.diff(firsts)[moves]).astype(np.int32)
        entries = chances[spans(firsts, moves)], renumbered[np.asarray(self.columns)], row_starts
        transitions = sparse.csr_array(entries, shape=(len(moves), len(place)))[rows]
        transitions.sum_duplicates()
        transitions.eliminate_zeros()
        moves = moves[rows]
        ends = np.asarray(self.moves.ends, bool)[moves] | ((moves != INSTANT) & (discount < 1))
        mdp = Mdp(starts_of(widths[order]), transitions, np.asarray(self.moves.rewards)[moves], ends, moves != BLOCKED)
        nodes, shares = zip(*starts, strict=True)
        first_nodes = np.bincount(renumbered[list(nodes)], shares, len(place)).astype(float)
        return Process(self.menus, mdp, first_nodes, self.places, place[order], np.asarray(self.state)[order], arrivals)

    def _steps(self) -> list[Step]:
        return [option for place in self.places for option in place.menu.options if isinstance(option, Step)]
