"""Menus: all that a subroutine can do next, found by running through its choices without letting time pass.

A choice stores nothing and takes no time, so only where it leads matters: to an action, to a call that
acts, or out of the subroutine. Listing those once and for all removes every cycle of choices, and with
it any policy that idles.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import starmap
from typing import Any, NamedTuple

from alisp_py.diagnostics import ALispError, Span
from alisp_py.environments.action_masks import Illegal
from alisp_py.environments.actions import Action
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.state_limits import MAX_STOPS, FrameCounter, endless_idling
from alisp_py.joint.states import Snapshot
from alisp_py.joint.task import Task
from alisp_py.language.ir import Choice, Site
from alisp_py.language.machine import (
    MAX_SUBROUTINE_DEPTH,
    Acting,
    Calling,
    Choosing,
    Frame,
    Items,
    Machine,
    Pending,
    Returning,
    Stop,
    backtrace,
    too_deep,
)
from alisp_py.language.runtime import Probe, Runtime, trace_line, visible
from alisp_py.syntax.data import Cons, Value, brief

REMEMBERED = 2_000  # menus of snapshots; forgetting them keeps the memory flat
REMEMBERED_FOR_TEAMS = 20_000  # all their states are snapshots, even those that come again
SMALL_LIST = 4  # elements

Picks = tuple[tuple[Choice, int], ...]  # the choices on the way to an option, each with the index that was picked


@dataclass(eq=False, slots=True)
class Step:
    """An action, or a call whose callee acts before it returns. Equal ones are the same object."""

    stop: Acting | Calling
    action: Action | None
    callee: Menu | None
    picks: Picks = ()  # only where entries' names have blanks, which may leave nothing else to tell options apart

    @property
    def site(self) -> Site:
        return self.stop.end

    @property
    def frame(self) -> Frame:
        """The one that runs next."""
        return self.stop.after if isinstance(self.stop, Acting) else self.stop.callee


class Exit(NamedTuple):
    """A return. If the external value is dropped, what follows it counts as zero."""

    returning: Returning
    dropped: bool
    picks: Picks = ()


@dataclass(eq=False, slots=True)
class Menu:
    """Options in source order. Equal menus are the same object, in whichever states they are offered.

    A callee that drops its external value decides alone whether to act or to return at once. Its call is
    then a *gate*: `gates` gives, for each option, the index of the call that must return at once for the
    option to be reached, or -1.
    """

    options: tuple[Step | Exit, ...]
    gates: tuple[int, ...]
    choices: tuple[Choice | None, ...]  # the last choice before each option
    acts: bool
    exits: tuple[Exit, ...]
    idles_at: Span | None  # where a menu with no options goes round
    shape: Any = None  # these two are kept here by a graph of outlines, so that they are freed with the menu
    inputs: Any = None


class _Fork(NamedTuple):
    """In a tree of remembered menus: what the code read next, and what followed from each value."""

    probe: Probe
    branches: dict[Value, _Fork | Menu]


@dataclass(slots=True)
class _Reader:
    """Ends a run of the program's code in one state, and adds the callers to its faults."""

    runtime: Runtime
    caller: Pending | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.runtime.read = self.runtime.sense
        if isinstance(error, ALispError):
            raise error.at(None, backtrace(self.caller.stack()) if self.caller else ()) from None


def has_blanks(task: Task, scheme: Scheme) -> bool:
    """Whether entries' names leave out the numbers that may be new at every step."""
    return (scheme.neural or task.states.transient) and bool((task.flat if scheme.flat else task.linked).choices)


class Menus:
    """With `whole_stacks`, every frame knows its callers, even where the scheme lets them share it."""

    def __init__(self, task: Task, scheme: Scheme, *, whole_stacks: bool = False) -> None:
        self.task = task
        self.scheme = scheme
        self.states = task.states
        linked = task.flat if scheme.flat else task.require_root()
        self.machine = Machine(linked, set(linked.functions) if whole_stacks else scheme.contextual(linked))
        self.has_blanks = has_blanks(task, scheme)
        self.varying = self.states.data_flow.varying() if self.has_blanks else set()
        self.value: Callable[[Any, int], Value] = self.states.read  # of a probe
        self.frame_counter = FrameCounter(task.definitions)
        self._trees: tuple[dict[Frame | Choosing, _Fork | Menu], ...] = ({}, {})  # ordinary menus, and openings
        self._steps: dict[tuple[Stop, Menu | None, Picks], Step] = {}
        self._menus: dict[tuple[object, ...], Menu] = {}
        self._legal: dict[tuple[Menu, Illegal], Menu] = {}
        self._resumed: dict[tuple[Pending | None, Returning], Frame] = {}
        self._built = 0
        self._reader = _Reader(self.machine.runtime)
        self._state = 0
        self._reads: dict[Any, Value] = {}
        self._depth = 0

    def menu(self, frame: Frame, state: int, *, opening: bool = False) -> Menu:
        """An *opening* is a start of root. Its menu has no exits: it looks through them to the next start."""
        found = self._trees[opening].get(frame)
        while type(found) is _Fork:
            found = found.branches.get(self.value(found.probe, state))
        if type(found) is not Menu:
            if self._built > (REMEMBERED_FOR_TEAMS if self.task.threaded else REMEMBERED):
                self.forget()
            with self.reading(state, frame):
                found = self._remembered(frame, opening)
        return self._offered(found, state) if type(state) is not Snapshot or state.illegal else found

    def after_exit(self, pending: Pending | None, returning: Returning, state: int) -> Menu:
        """What the caller can do next. With no caller, root starts again."""
        frame = self._resumed.get((pending, returning))
        if frame is None:
            frame = self._resumed[pending, returning] = self.machine.resume(pending, returning)
            self._built += type(state) is Snapshot
        return self.menu(frame, state, opening=pending is None)

    def after_choice(self, choosing: Choosing, index: int, state: int) -> Menu:
        """What one option of a choice leads to without coming back to that choice."""
        with self.reading(state, frame := choosing.options[index]):
            menu = self._build(frame, self._advance(frame), False, choosing, self._picked((), choosing, index))
            return self._offered(menu, state)

    def advance(self, frame: Frame, state: int) -> Stop:
        with self.reading(state, frame):
            return self.machine.advance(frame)

    def action(self, step: Step, state: int) -> Action:
        return step.action

    def defers_items(self, site: Site) -> bool:
        return site in self.machine.deferred and site.begin_items is not None

    def deferred_items(self, step: Step, state: int) -> Items:
        with self.reading(state, step.frame):
            return self.machine.deferred_items(step.site, step.stop.items[0], step.frame.memory.globals)

    def pseudo_reward(self, step: Step, state: int) -> float:
        """What the subroutine pays itself for a step that has ended in this state, or in which the episode did."""
        stop, function, runtime = step.stop, step.site.pseudo_reward, self.machine.runtime
        if function is None:
            return 0.0
        with self.reading(state, step.frame):
            runtime.globals = list(step.frame.memory.globals)
            paid = runtime.call(function, *stop.items[-1] or ())
            if not isinstance(paid, int | float | Fraction) or not -sys.float_info.max <= paid <= sys.float_info.max:
                raise ALispError(f"a pseudo-reward must be a number, not {brief(paid)}", function.span)
        return float(paid)

    def reading(self, state: int, frame: Frame) -> _Reader:
        """For a `with` statement, inside which the program's code reads this state."""
        reader = self._reader
        self._state, self._reads, self._depth = state, {}, 0
        reader.runtime.read, reader.runtime.deadline, reader.caller = self._read, 0.0, frame.caller
        return reader

    def no_way_to_act(self, menu: Menu, state: int) -> ALispError:
        return ALispError(
            f"no action can be reached from here, in the state {self.states.describe(state)}",
            menu.idles_at or self.machine.root.span,
            hints=["only actions take time, so a program must always have a way to one"],
        )

    def _offered(self, menu: Menu, state: int) -> Menu:
        """Illegal actions are left out, unless there is no other option."""
        illegal = self.states.illegal_in(state)
        return legal if illegal and (legal := self._legal_part(menu, illegal)).options else menu

    def _legal_part(self, menu: Menu, illegal: Illegal) -> Menu:
        """The menu without its illegal actions, and without the calls that could only take one of those."""
        if (menu, illegal) not in self._legal:
            kept: dict[tuple[Step | Exit, int], Choice | None] = {}
            gate_now = {-1: -1}  # what stood behind a call that is left out stands behind that call's own gate
            for index, (option, gate, choice) in enumerate(zip(menu.options, menu.gates, menu.choices, strict=True)):
                legal, gate_now[index] = self._legal_option(option, illegal), gate_now[gate]
                if legal and (legal, gate_now[gate]) not in kept:
                    gate_now[index] = len(kept)
                    kept[legal, gate_now[gate]] = choice
            options, gates = tuple(option for option, _ in kept), tuple(gate for _, gate in kept)
            self._legal[menu, illegal] = self._intern(options, gates, tuple(kept.values()), menu.idles_at)
        return self._legal[menu, illegal]

    def _legal_option(self, option: Step | Exit, illegal: Illegal) -> Step | Exit | None:
        if isinstance(option, Exit):
            return option
        if option.callee is None:
            return None if option.action in illegal else option
        callee = self._legal_part(option.callee, illegal)
        return self._step(option.stop, callee, option.picks) if callee.acts else None

    def _read(self, probe: Any) -> Value:
        if probe not in self._reads:
            self._reads[probe] = self.value(probe, self._state)
        return self._reads[probe]

    def _remembered(self, frame: Frame, opening: bool, choosing: Choosing | None = None) -> Menu:
        """A menu depends only on what its code reads, so it is built once for all states that agree on that."""
        trees = self._trees[opening]
        found = trees.get(choosing or frame)
        is_snapshot = type(self._state) is Snapshot
        if found is None and not is_snapshot:
            self.frame_counter.count(frame)
        while type(found) is _Fork:
            found = found.branches.get(self._read(found.probe))
        if type(found) is Menu:
            return found
        outer, self._reads = self._reads, {}
        menu = self._menu_from(frame, opening, choosing)
        self._built += is_snapshot
        if not (is_snapshot and any(starmap(self._seldom_repeats, self._reads.items()))):
            branches: dict[Any, _Fork | Menu] = trees
            key: Any = choosing or frame
            for probe, value in self._reads.items():
                fork = branches.setdefault(key, _Fork(probe, {}))
                assert isinstance(fork, _Fork)
                branches, key = fork.branches, value
            branches[key] = menu
        if outer:
            self._reads = outer | self._reads
        return menu

    def _menu_from(self, frame: Frame, opening: bool, choosing: Choosing | None) -> Menu:
        """A snapshot's is also remembered from its first choice on, as many floats pass the same tests on the way."""
        stop = choosing or self._advance(frame)
        if type(self._state) is Snapshot and self._reads and type(stop) is Choosing:
            return self._remembered(frame, opening, stop)
        return self._build(frame, stop, opening)

    def _seldom_repeats(self, probe: Probe, value: Value) -> bool:
        """A few integers, such as a cell, come again even where whole observations never do."""
        return self.states.varies(probe) and not _is_small(value)

    def forget(self) -> None:
        """Whoever stands on a frame or a menu still holds it. Only the sharing of equal ones is lost."""
        self._trees, self._steps, self._menus, self._legal, self._resumed = ({}, {}), {}, {}, {}, {}
        self.machine.forget()
        self._built = 0

    def _with_picks(self, stop: Calling, picks: Picks) -> Calling:
        """Tables cannot see an argument that varies, so the callee's entries are told apart by the picks instead."""
        if not (picks and stop.callee.caller) or self.scheme.neural or self.varying.isdisjoint(stop.end.operands):
            return stop
        pending = self.machine.interned(replace(stop.pending, picks=picks))
        return stop._replace(pending=pending, callee=stop.callee._replace(caller=pending))

    def _picked(self, picks: Picks, choosing: Choosing, index: int) -> Picks:
        return (*picks, (choosing.end, index)) if self.has_blanks and type(choosing.end) is Choice else picks

    def _stays_apart(self, stop: Stop) -> bool:
        """Where names have blanks, each way to an action keeps its own entries, even if two numbers happen to agree."""
        return bool(self.varying) and (type(stop) is Acting or (type(stop) is Calling and not self._callee(stop).exits))

    def _advance(self, frame: Frame) -> Stop:
        return self.machine.advance(frame)

    def _build(self, start: Frame, stop: Stop, opening: bool, passed: Stop | None = None, picks: Picks = ()) -> Menu:
        """`stop` is the first after `start`."""
        machine, scheme = self.machine, self.scheme
        if type(stop) is Acting and not passed:  # the commonest case needs no search
            return self._intern((self._step(stop, None, picks),), (-1,), (None,), None)
        options: list[Step | Exit] = []
        gates: list[int] = []
        choices: list[Choice | None] = []
        seen: set[tuple[Stop | None, int]] = {(passed, -1)}
        last = passed.end if isinstance(passed, Choosing) and isinstance(passed.end, Choice) else None
        todo = [(start, last, scheme.drops(last), -1, picks)]
        frames: list[Frame] = []
        idles_at = None
        while todo:
            frame, choice, dropped, gate, picks = todo.pop()
            stop = self._advance(frame) if frames else stop
            if _passed(stop, gate, gates, seen) and not self._stays_apart(stop):
                idles_at = idles_at or (None if isinstance(stop, Returning) else visible(stop.end.span))
                continue
            frames.append(frame)
            if len(seen) > MAX_STOPS:
                raise endless_idling(self.frame_counter, [stop for stop, _ in seen if stop], frames)
            seen.add((stop, gate))
            option: Step | Exit | None = None
            if type(stop) is Choosing:
                if type(stop.end) is Choice:
                    choice, dropped = stop.end, scheme.drops(stop.end)
                    idles_at = idles_at if stop.options else stop.end.span
                for index in reversed(range(len(stop.options))):
                    todo.append((stop.options[index], choice, dropped, gate, self._picked(picks, stop, index)))
            elif type(stop) is Acting:
                option = self._step(stop, None, picks)
            elif type(stop) is Calling:
                stop = self._with_picks(stop, picks)
                callee = self._callee(stop)
                option = self._step(stop, callee, picks) if callee.acts else None
                idles_at = idles_at or callee.idles_at
                for exit_ in reversed(callee.exits):
                    behind = len(options) if option and exit_.dropped else gate
                    frame = machine.resume(stop.pending, exit_.returning)
                    todo.append((frame, choice, scheme.drops(stop.end), behind, picks + exit_.picks))
            elif type(stop) is Returning and opening:
                todo.append((machine.resume(None, stop), choice, dropped, gate, picks))
            elif type(stop) is Returning:
                option = Exit(stop, dropped, picks)
            if option:
                options.append(option)
                gates.append(gate)
                choices.append(choice)
        return self._intern(tuple(options), tuple(gates), tuple(choices), None if options else idles_at)

    def _intern(
        self,
        options: tuple[Step | Exit, ...],
        gates: tuple[int, ...],
        choices: tuple[Choice | None, ...],
        at: Span | None,
    ) -> Menu:
        key = options, gates, choices, at
        menu = self._menus.get(key)
        if menu is None:
            exits = tuple([option for option in options if type(option) is Exit])
            menu = self._menus[key] = Menu(options, gates, choices, len(exits) < len(options), exits, at)
        return menu

    def _callee(self, stop: Calling) -> Menu:
        if self._depth >= MAX_SUBROUTINE_DEPTH:
            raise too_deep(stop.end)
        self._depth += 1
        try:
            return self._remembered(stop.callee, False)
        except ALispError as error:
            raise error.at(visible(stop.end.span), backtrace([stop.pending])) from None
        finally:
            self._depth -= 1

    def _step(self, stop: Acting | Calling, callee: Menu | None, picks: Picks) -> Step:
        step = self._steps.get((stop, callee, picks))
        if step is None:
            action = self._action(stop) if isinstance(stop, Acting) else None
            step = self._steps[stop, callee, picks] = Step(stop, action, callee, picks)
        return step

    def _action(self, stop: Acting) -> Action:
        try:
            return self.task.action(stop.action)
        except ALispError as error:
            raise error.at(stop.end.span, [trace_line(stop.end.function, stop.end.span)]) from None


def _is_small(value: Value) -> bool:
    for _ in range(SMALL_LIST):
        if type(value) is not Cons or isinstance(value.car, float | Cons):
            break
        value = value.cdr
    return not isinstance(value, float | Cons)


def _passed(stop: Stop, gate: int, gates: list[int], seen: set[tuple[Stop | None, int]]) -> bool:
    """Whether the stop was reached before, behind the same gates or fewer."""
    while gate >= 0 and (stop, gate) not in seen:
        gate = gates[gate]
    return (stop, gate) in seen
