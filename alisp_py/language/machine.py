"""The machine: runs one subroutine from an immutable frame to its next stop.

A frame knows nothing of its callers unless it is asked to, so a subroutine that is called from a
million stacks still has few frames.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.language.compilation import codegen
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.compilation.linker import Linked
from alisp_py.language.heap import Values, freeze, thaw
from alisp_py.language.ir import (
    Action,
    Block,
    Call,
    Choice,
    End,
    Function,
    Repeat,
    Return,
    Site,
    Spawn,
    Variable,
    Whole,
)
from alisp_py.language.runtime import Runtime, spread, trace_line, visible, with_location
from alisp_py.language.values import Cell, Closure, Unwind
from alisp_py.syntax.data import Value, brief, elements, lisp_list, symbol

MAX_SUBROUTINE_DEPTH = 1000
FINISHED = symbol(":finished")  # the action of a thread that has returned
# In place of a point's index: root is to start, a thread has returned, or its agents have all left.
_STARTING, _FINISHING, _ABANDONED = -1, -2, -3

Items = tuple[Values | None, ...]  # what each part's annotation lists


class GrowthError(ALispError):
    """The machine states have passed a limit on their number or their size."""


@dataclass(eq=False, slots=True)
class Point:
    """A place where a subroutine can be entered or resumed."""

    routine: Routine
    index: int
    block: Block
    live: tuple[Variable, ...]


class Memory(NamedTuple):
    """What a frame shares with its callers: the globals, and a heap whose first cells are theirs too."""

    globals: Values
    heap: Values
    inherited: int
    types: tuple[type, ...]  # without them, 1 and 1.0 would be one state


class Frame(NamedTuple):
    point: Point
    values: Values
    types: tuple[type, ...]
    memory: Memory
    caller: Pending | None  # None for root, and for a subroutine that need not know


@dataclass(eq=False, slots=True)
class Pending:
    """A caller that waits for its callee, or the `spawn` beneath a thread's calls. Equal ones are the same object."""

    site: Call | Spawn
    values: Values  # its saved variables, then the cells that it inherited
    heap: Values  # the cells that the callee cannot reach
    caller: Pending | None
    depth: int
    picks: tuple[tuple[Choice, int], ...] = ()  # that led to the call, where its arguments cannot tell calls apart

    def stack(self) -> Iterator[Pending]:
        """It and the callers that it knows of, innermost first."""
        pending: Pending | None = self
        while pending:
            yield pending
            pending = pending.caller


class Choosing(NamedTuple):
    """At a choice. Or, with one way on, at a loop that has gone round for long or a call that could not act."""

    end: Choice | Repeat | Call
    elements: Values | None  # of a `choose`
    options: tuple[Frame, ...]


class Acting(NamedTuple):
    end: Action
    action: Value
    items: Items
    after: Frame


class Calling(NamedTuple):
    end: Call
    arguments: Values  # the function comes first if the site does not fix it
    items: Items
    callee: Frame
    pending: Pending


class Returning(NamedTuple):
    value: Value
    type: type
    memory: Memory


Stop = Choosing | Acting | Calling | Returning


class Routine:
    """A subroutine's resumable code, with the points where it starts and goes on."""

    def __init__(self, function: Function, runtime: Runtime) -> None:
        self.function = function
        flow = Flow(function)
        ends = [block.end for block in flow.blocks if codegen.suspends(block.end)]
        # Skipping jumps makes one point of all that lead to the same code.
        skipped = {block: flow.skip_jumps(block, repeats=True) for end in ends for block in end.targets}
        first = flow.skip_jumps(function.blocks[0])
        items = {end: end.begin_items.targets[0] for end in ends if isinstance(end, Site) and end.begin_items}
        entries = list(dict.fromkeys([first, *skipped.values(), *items.values()]))
        points = {block: Point(self, index, block, flow.live(block)) for index, block in enumerate(entries)}
        self.generate = partial(codegen.resumable, function, flow, entries, runtime)
        self.run = self.generate(codegen.Writer)
        self.saved = {end: flow.saved(end) for end in ends}
        self.item_code = {site: points[block] for site, block in items.items()}
        self.entry = _route(points[first], [*function.free, *function.parameters])
        self.thread_points = {at: Point(self, at, first, ()) for at in (_STARTING, _FINISHING, _ABANDONED)}
        self.routes = {
            end: [_route(points[skipped[block]], [*self.saved[end], end.result]) for block in end.targets]
            for end in ends
        }


def _route(point: Point, available: list[Variable | None]) -> tuple[Point, list[int]]:
    """A point, and where each of its live variables is among those available."""
    positions = {variable: position for position, variable in enumerate(available)}
    return point, [positions[variable] for variable in point.live]


def _frame(route: tuple[Point, list[int]], available: Values, memory: Memory, caller: Pending | None) -> Frame:
    values = tuple([available[position] for position in route[1]])
    return Frame(route[0], values, tuple(map(type, values)), memory, caller)


def with_values(frame: Frame, values: Values, globals_: Values, caller: Pending | None) -> Frame:
    _, heap, inherited, _ = frame.memory
    memory = Memory(globals_, heap, inherited, tuple(map(type, globals_ + heap)))
    return Frame(frame.point, values, tuple(map(type, values)), memory, caller)


class Machine:
    """`contextual` holds the subroutines whose frames are to know their callers."""

    def __init__(self, linked: Linked, contextual: Container[Function]) -> None:
        assert linked.root
        self.root = linked.root
        self.runtime = linked.compiler.runtime
        self.contextual = contextual
        self.uses_cells = linked.uses_cells
        self._routines: dict[Function, Routine] = linked.routines
        self.spawns = linked.spawns
        self.deferred: Container[End] = ()  # these sites give what `deferred_items` needs, in place of their items
        self._pending: dict[tuple[object, ...], Pending] = {}
        self.first = self._start(linked.initial_globals)

    def forget(self) -> None:
        """Frees the callers that nothing refers to. An equal one that is made later will be another object."""
        self._pending.clear()

    def routine(self, function: Function) -> Routine:
        if function not in self._routines:
            self._routines[function] = Routine(function, self.runtime)
        return self._routines[function]

    def advance(self, frame: Frame, code: Callable[..., Any] | None = None) -> Stop:
        """`code` may take the place of the subroutine's own."""
        point, values, _, memory, caller = frame
        if point.index < 0:
            return self._thread_stop(frame)
        runtime, routine = self.runtime, point.routine
        values, runtime.globals, cells = self._thaw(values, memory)
        try:
            end, operands, saved, items = (code or routine.run)(point.index, values, self.deferred)
        except (ALispError, RecursionError) as error:
            raise with_location(error) from None
        if type(end) is Call:
            return self._call(end, operands, saved, items, cells, caller)
        if type(end) is Return:
            (value,), memory = self._freeze(operands, runtime.globals, cells)
            return Returning(value, type(value), memory)
        available, memory = self._freeze(saved + operands, runtime.globals, cells)
        routes = routine.routes[end]
        if isinstance(end, Action):
            return Acting(end, available[-1], items, _frame(routes[0], available, memory, caller))
        if not operands:
            return Choosing(end, None, tuple([_frame(route, available, memory, caller) for route in routes]))
        kept, listed = available[:-1], _options(end, available[-1])
        return Choosing(end, listed, tuple([_frame(routes[0], (*kept, each), memory, caller) for each in listed]))

    def deferred_items(self, site: Site, variables: Values | None, globals_: Values) -> Items:
        """`variables` are what the site gave in place of its items."""
        routine, self.runtime.globals = self._routines[site.function], list(globals_)
        point, given = routine.item_code[site], dict(variables or ())
        try:
            return routine.run(point.index, map(given.get, point.live), ())[-1]
        except (ALispError, RecursionError) as error:
            raise with_location(error) from None

    def resume(self, pending: Pending | None, returning: Returning) -> Frame:
        """The caller's frame once its callee has returned. With no caller, root starts again."""
        (value,), globals_, cells = self._thaw((returning.value,), returning.memory)
        if pending is None:
            if isinstance(value, Unwind):
                raise ALispError("`return-from` names a block that has already ended", self.root.span)
            return self._start(globals_) if globals_ else self.first
        if isinstance(pending.site, Spawn):
            point = self.routine(pending.site.function).thread_points[_FINISHING]
            return Frame(point, (pending.site.finish.index,), (int,), self._freeze((), globals_, [])[1], None)
        values = thaw(pending.values, pending.heap, cells) if self.uses_cells else pending.values
        return self._deliver(pending.site, values, value, globals_, pending.caller)

    def spawn(self, stop: Acting) -> tuple[Pending, Frame]:
        """What lies beneath a new thread's calls, and its first frame."""
        site, (_, closure, *arguments) = stop.end, elements(stop.action)
        assert isinstance(site, Spawn)
        self._require_no_cells((closure, *arguments), stop.after.memory)
        base = self.interned(Pending(site, (), (), None, 1))
        memory = self._freeze((), list(stop.after.memory.globals), [])[1]
        return base, self._enter(
            closure, tuple(arguments), memory, base if closure.function in self.contextual else None
        )

    def abandoned(self, frame: Frame) -> Frame:
        """A frame that returns from every call, for a thread whose agents have all left."""
        return frame._replace(point=frame.point.routine.thread_points[_ABANDONED], values=(), types=())

    def shared_globals(self, frame: Frame) -> Values:
        self._require_no_cells(frame.memory.globals, frame.memory)
        return frame.memory.globals

    def with_globals(self, frame: Frame, globals_: Values) -> Frame:
        """A thread's frame with the globals as the other threads have left them."""
        return frame if frame.memory.globals is globals_ else with_values(frame, frame.values, globals_, frame.caller)

    def interned(self, pending: Pending) -> Pending:
        values = pending.values + pending.heap
        key = pending.site, pending.values, pending.heap, tuple(map(type, values)), pending.caller, pending.picks
        return self._pending.setdefault(key, pending)

    def _require_no_cells(self, values: Values, memory: Memory) -> None:
        if memory.heap and thaw(values, memory.heap, []) != values:
            raise ALispError(
                "threads cannot share a closure over a local variable that is assigned, or over a `block`",
                hints=["threads share globals: keep the value itself in a `defvar`"],
            )

    def _thread_stop(self, frame: Frame) -> Stop:
        routine = frame.point.routine
        if frame.point.index == _FINISHING:
            finish = routine.function.sites[frame.values[0]]
            assert isinstance(finish, Action)
            return Acting(finish, FINISHED, (None,) * len(finish.items), frame)
        if frame.point.index == _ABANDONED:
            (value,), memory = self._freeze((Unwind(None, None),), *self._thaw((), frame.memory)[1:])
            return Returning(value, Unwind, memory)
        if not self.runtime.read(Whole.ALONE):
            raise ALispError(
                "`root` has returned with only some of the effectors, while other threads hold the rest",
                self.root.span,
                hints=["root starts again only when it holds every effector: let it `loop`, or hand them all on"],
            ).at(None, [trace_line(self.root, self.root.span)])
        return self.advance(self._enter(self.root.closure, (), frame.memory, None))

    def _deliver(
        self, site: Call, values: Values, result: Value, globals_: list[Value], caller: Pending | None
    ) -> Frame:
        routine = self.routine(site.function)
        count = len(routine.saved[site])
        route = routine.routes[site][isinstance(result, Unwind)]
        available = (*values[:count], result)
        live, memory = self._freeze(tuple([available[at] for at in route[1]]), globals_, list(values[count:]))
        return Frame(route[0], live, tuple(map(type, live)), memory, caller)

    def _call(
        self, site: Call, operands: Values, saved: Values, items: Items, inherited: list[Cell], caller: Pending | None
    ) -> Stop:
        runtime, depth = self.runtime, caller.depth + 1 if caller else 1
        try:
            arguments = spread(operands[1:]) if site.spreads else operands[1:]
            closure = runtime.callee(operands[0], len(arguments))
            if not closure.function.acts:
                result = closure.function.run(closure, *arguments)
                after = self._deliver(site, (*saved, *inherited), result, runtime.globals, caller)
                return Choosing(site, None, (after,))
            if depth > MAX_SUBROUTINE_DEPTH:
                raise too_deep(site)
        except (ALispError, RecursionError) as error:
            raise with_location(error).at(visible(site.span), [trace_line(site.function, site.span)]) from None
        cells: list[Cell] = []
        passed, memory = self._freeze((closure, *arguments), runtime.globals, cells)
        if cells:  # the callee inherits every cell that it can reach
            memory = memory._replace(inherited=len(cells))
        values, heap = freeze((*saved, *inherited), cells, len(cells)) if self.uses_cells else (saved, ())
        pending = self.interned(Pending(site, values, heap, caller, depth))
        callee = self._enter(passed[0], passed[1:], memory, pending if closure.function in self.contextual else None)
        return Calling(site, passed[site.callee is not None and not closure.captured :], items, callee, pending)

    def _start(self, globals_: list[Value]) -> Frame:
        memory = self._freeze((), globals_, [])[1]
        if self.spawns:
            return Frame(self.routine(self.root).thread_points[_STARTING], (), (), memory, None)
        return self._enter(self.root.closure, (), memory, None)

    def _enter(self, closure: Closure, arguments: Values, memory: Memory, caller: Pending | None) -> Frame:
        function = closure.function
        if function.has_rest:
            fixed = len(function.parameters) - 1
            arguments = (*arguments[:fixed], lisp_list(arguments[fixed:]))
        return _frame(self.routine(function).entry, closure.captured + arguments, memory, caller)

    def _freeze(self, values: Values, globals_: list[Value], cells: list[Cell]) -> tuple[Values, Memory]:
        inherited, heap = len(cells), ()
        if self.uses_cells:
            frozen, heap = freeze((*values, *globals_), cells)
            values, globals_ = frozen[: len(values)], list(frozen[len(values) :])
        elif not globals_:
            return values, _NO_MEMORY
        return values, Memory(tuple(globals_), heap, inherited, tuple(map(type, (*globals_, *heap))))

    def _thaw(self, values: Values, memory: Memory) -> tuple[Values, list[Value], list[Cell]]:
        """The values, the globals, and the cells that the callers share."""
        if not memory.heap:
            return values, list(memory.globals), []
        cells: list[Cell] = []
        thawed = thaw(values + memory.globals, memory.heap, cells)
        return thawed[: len(values)], list(thawed[len(values) :]), cells[: memory.inherited]


_NO_MEMORY = Memory((), (), 0, ())


def _options(choice: End, value: Value) -> Values:
    try:
        return tuple(elements(value))
    except ALispError:
        raise ALispError(f"`choose` needs a list, but got {brief(value)}", choice.span) from None


def too_deep(site: Call) -> GrowthError:
    return GrowthError(
        f"subroutine calls nest too deep, past {MAX_SUBROUTINE_DEPTH:,}: does `{site.function}` recurse without end?",
        visible(site.span),
        hints=["every pending call is part of the state: repeat with `loop` instead"],
    )


def backtrace(stack: Iterable[Pending]) -> Iterator[str]:
    return (trace_line(pending.site.function, pending.site.span) for pending in stack)
