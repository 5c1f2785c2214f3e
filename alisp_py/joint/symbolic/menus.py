"""Menus whose options hold expressions in place of the numbers that their entries' names leave blank."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cache, partial
from itertools import chain, zip_longest
from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import Action, count_of
from alisp_py.joint.blanks import Blanks
from alisp_py.joint.menus import REMEMBERED, Menu, Menus, Step, has_blanks
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.states import Snapshot
from alisp_py.joint.symbolic.code import SymbolicWriter
from alisp_py.joint.symbolic.tracer import MAX_EXPRESSIONS, TooManyExpressionsError, Tracer
from alisp_py.joint.task import Task
from alisp_py.language.compilation.linker import instructions
from alisp_py.language.heap import Values
from alisp_py.language.ir import PARTS, Call, Choice, End, Op, Return
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.machine import Acting, Calling, Choosing, Frame, Items, Returning, Routine, Stop, with_values
from alisp_py.language.symbolic import Symbolic, is_symbolic, substituted
from alisp_py.syntax.data import Cons, Value, elements, lisp_list, split

MIN_STEPS = 2 * REMEMBERED  # before the remembered menus overflow; with fewer, ordinary code is faster


def may_be_symbolic(task: Task, scheme: Scheme) -> bool:
    """An expression can wait only if all that it computes with is among its operands."""
    linked = task.linked
    assigned = {each.detail for each in instructions(linked.functions) if each.op is Op.SET_GLOBAL}
    ordinary = instructions(each for each in linked.functions if not each.acts)
    shares = any(each.op in (Op.GET_GLOBAL, Op.SET_GLOBAL) and each.detail in assigned for each in ordinary)
    return has_blanks(task, scheme) and not (scheme.flat or shares or linked.uses_cells or task.threaded)


class SymbolicMenus(Menus):
    """They offer what ordinary menus do. Where symbols would not, or would not pay, they run the ordinary code."""

    def __init__(self, task: Task, scheme: Scheme) -> None:
        super().__init__(task, scheme)
        self.blanks = Blanks(self.machine, self.varying, neural=scheme.neural)
        self.tracer = Tracer(task, self.blanks, self._evaluate, self._read)
        self.value, self.is_symbolic = self._value, True
        self._code = cache(self._symbolic_code)
        self._is_continuous = count_of(task.actions.shape) == float("inf")
        self._met: defaultdict[End | None, list[Values]] | None = None  # None while ordinary code builds a menu
        self._actions = 0  # since the menus were last forgotten

    def _value(self, probe: Any, state: Any) -> Value:
        if type(probe) is not Symbolic:
            return self.states.read(probe, state)
        runtime = self.machine.runtime
        runtime.observation, runtime.deadline = state.observation, 0.0
        return probe.value(state.features)

    def menu(self, frame: Frame, state: int, *, opening: bool = False) -> Menu:
        try:
            return Menus.menu(self, frame, state, opening=opening)
        except (ALispError, TooManyExpressionsError):  # ordinary code knows the calls that lead to a fault
            if not self.is_symbolic:
                raise
        self.is_symbolic = False
        self.forget()
        return Menus.menu(self, frame, state, opening=opening)

    def action(self, step: Step, state: int) -> Action:
        self._actions += 1
        return self._value(step.action, state) if type(step.action) is Symbolic else step.action

    def deferred_items(self, step: Step, state: int) -> Items:
        given, globals_ = step.stop.items[0], step.frame.memory.globals
        if given or globals_:
            given, globals_ = substituted((given, globals_), partial(self._value, state=state))
        with self.reading(state, step.frame):
            return self.machine.deferred_items(step.site, given, globals_)

    def forget(self) -> None:
        super().forget()
        self.tracer.forget()
        self.is_symbolic, self._actions = self.is_symbolic and self._actions >= MIN_STEPS, 0

    def _evaluate(self, expression: Symbolic) -> Value:
        """What the expression reads is no part of the menu that is being built."""
        runtime = self.machine.runtime
        assert type(self._state) is Snapshot
        runtime.read, runtime.observation = runtime.sense, self._state.observation
        try:
            return expression.value(self._state.features)
        finally:
            runtime.read = self._read

    def _read(self, probe: Any) -> Value:
        if type(probe) is not Symbolic:
            return super()._read(probe)
        return self._reads.setdefault(probe, self._evaluate(probe))

    def _seldom_repeats(self, probe: Any, value: Value) -> bool:
        if type(probe) is not Symbolic:
            return super()._seldom_repeats(probe, value)
        return not self.is_symbolic

    def _menu_from(self, frame: Frame, opening: bool, choosing: Choosing | None) -> Menu:
        """Ordinary code merges the ways that meet with equal values, so where they may, that is probed."""
        if not self.is_symbolic:
            self._met = None
            return super()._menu_from(frame, opening, choosing)
        if not self._depth:
            self.tracer.budget = MAX_EXPRESSIONS
        outer, self._met = self._met, defaultdict(list)
        menu = self._build(frame, self._advance(frame), opening)
        met = [list(dict.fromkeys(each)) for each in self._met.values()]
        if not all(self._are_distinct(each) for each in met if len(each) > 1 and any(map(is_symbolic, each))):
            self._met = None
            menu = self._build(frame, self._advance(frame), opening)
        self._met = outer
        return menu

    def _are_distinct(self, rows: list[Values]) -> bool:
        columns = [column for column in dict.fromkeys(zip_longest(*rows)) if len(set(column)) > 1]
        return self._read(self.tracer.expression(_are_distinct, len(rows), *chain(*columns)))

    def _advance(self, frame: Frame) -> Stop:
        if self._met is None:
            values, globals_ = substituted((frame.values, frame.memory.globals), self.tracer.force)
            return self.machine.advance(with_values(frame, values, globals_, frame.caller))
        stop = self.machine.advance(frame, self._code(frame.point.routine))
        if type(stop) is Choosing:
            kept = [value for each in stop.options for value in (*each.values, *each.memory.globals)]
            self._met[stop.end].append((*kept, *(stop.elements or ())))
        elif type(stop) is Returning:
            self._met[None].append((stop.value, *stop.memory.globals))
        return stop

    def _callee(self, stop: Calling) -> Menu:
        callee = super()._callee(stop)
        if callee.exits and self._met is not None:
            self._met[stop.end].append((*stop.arguments, *stop.pending.values, *stop.callee.memory.globals))
        return callee

    def _action(self, stop: Acting) -> Action:
        if type(stop.action) is not Symbolic:
            return super()._action(stop)
        return self.tracer.expression(self.task.action, stop.action, place=(stop.end.function, stop.end.span))

    def _symbolic_code(self, routine: Routine) -> Callable[..., Any]:
        code, runtime = routine.generate(partial(SymbolicWriter, self.tracer)), self.machine.runtime

        def run(*arguments: Any) -> tuple[End, Values, Values, Items]:
            end, operands, saved, items = code(*arguments)
            runtime.globals = list(map(self._kept, range(len(runtime.globals)), runtime.globals))
            saved = tuple(map(self._kept, routine.saved.get(end, ()), saved))
            # Networks are shown the items at each step. Tables have them in their names.
            shown = len(PARTS) if end in self.machine.deferred else 0
            items = items[:shown] + substituted(items[shown:], self.tracer.force)
            return end, self._operands(end, operands), saved, items

        return run

    def _kept(self, variable: Hashable, value: Value) -> Value:
        return self.tracer.with_blanks(value) if variable in self.varying else self.tracer.force(value)

    def _operands(self, end: End, values: Values) -> Values:
        if not is_symbolic(values):
            return values
        variables, tracer = end.operands, self.tracer
        if isinstance(end, Call):
            is_fixed = end.callee and not (end.spreads or end.callee.has_rest)
            return tuple(map(self._kept, [None, *(variables[1:] if is_fixed else [None] * len(values))], values))
        if isinstance(end, Return):
            return (self._kept(variables[0], values[0]),)
        if isinstance(end, Choice):
            return (self._elements(self._kept(variables[0], values[0])),)
        # No mask can rule out a continuous action, so it need not be known until it is taken.
        return values if self._is_continuous and variables[0] in self.varying else (tracer.force(values[0]),)

    def _elements(self, listed: Value) -> Value:
        """The list of a `choose`, with an expression for each element."""
        if type(listed) is not Symbolic or not isinstance(listed.blanked, Cons) or split(listed.blanked)[1] is not None:
            return self.tracer.force(listed)
        count, nth = len(elements(listed.blanked)), PRIMITIVES["nth"]
        return lisp_list([self.tracer.expression(nth, index, listed) for index in range(count)])


def _are_distinct(count: int, *columns: Value) -> bool:
    """Whether so many rows all differ, given their columns end to end."""
    if len(columns) == count:
        return len(set(columns)) == count
    return len({columns[row::count] for row in range(count)}) == count
