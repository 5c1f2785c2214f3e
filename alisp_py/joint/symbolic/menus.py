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
from alisp_py.joint.symbolic.code import SymbolicWriter
from alisp_py.joint.symbolic.tracer import MAX_IN_MENU, TooManyExpressionsError, Tracer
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
    is_needed = has_blanks(task, scheme) and task.states.many and not scheme.flat
    return is_needed and not (shares or linked.uses_cells or task.threaded)


class SymbolicMenus(Menus):
    """They offer what ordinary menus do. Where symbols would not, or would not pay, they run the ordinary code."""

    def __init__(self, task: Task, scheme: Scheme) -> None:
        super().__init__(task, scheme)
        self.tracer = Tracer(task, Blanks(self.machine, self.varying, neural=scheme.neural), self._read)
        self.value = self.tracer.value
        self.is_symbolic = True  # until they fall back on ordinary code for good
        self._code = cache(self._symbolic_code)
        self._is_continuous = count_of(task.actions.shape) == float("inf")
        self._actions = 0  # since the menus were last forgotten
        # Of the menu that is being built: whether its code is symbolic, and the values with which each stop was met.
        self._traces = True
        self._met = defaultdict[End | None, list[Values]](list)

    def menu(self, frame: Frame, state: int, *, opening: bool = False) -> Menu:
        try:
            return Menus.menu(self, frame, state, opening=opening)
        except (ALispError, TooManyExpressionsError):
            if not self.is_symbolic:
                raise
        self.fall_back()
        return Menus.menu(self, frame, state, opening=opening)

    def fall_back(self) -> None:
        """After a fault too, as ordinary code knows the calls that lead to it."""
        self.is_symbolic = False
        self.forget()

    def forget(self) -> None:
        super().forget()
        self.tracer.forget()
        if self._actions < MIN_STEPS:
            self.is_symbolic = False
        self._actions = 0

    def action(self, step: Step, state: int) -> Action:
        self._actions += 1
        return self.value(step.action, state) if type(step.action) is Symbolic else step.action

    def deferred_items(self, step: Step, state: int) -> Items:
        given, globals_ = step.stop.items[0], step.frame.memory.globals
        if given or globals_:
            given, globals_ = substituted((given, globals_), lambda each: self.value(each, state))
        with self.reading(state, step.frame):
            return self.machine.deferred_items(step.site, given, globals_)

    def _seldom_repeats(self, probe: Any, value: Value) -> bool:
        return not self.is_symbolic if type(probe) is Symbolic else super()._seldom_repeats(probe, value)

    def _menu_from(self, frame: Frame, opening: bool, choosing: Choosing | None) -> Menu:
        """Ordinary code merges the ways that meet with equal values, so where they may, that is probed."""
        if not self.is_symbolic:
            self._traces = False
            return super()._menu_from(frame, opening, choosing)
        if not self._depth:
            self.tracer.budget = MAX_IN_MENU
        outer, self._traces, self._met = (self._traces, self._met), True, defaultdict(list)
        menu = self._build(frame, self._advance(frame), opening)
        if any(map(self._coincide, self._met.values())):
            self._traces = False
            menu = self._build(frame, self._advance(frame), opening)
        self._traces, self._met = outer
        return menu

    def _coincide(self, rows: list[Values]) -> bool:
        """Whether any rows that differ as expressions have the same values."""
        rows = list(dict.fromkeys(rows))
        columns = [column for column in dict.fromkeys(zip_longest(*rows)) if len(set(column)) > 1]
        return any(map(is_symbolic, columns)) and not self.tracer.probe(_are_distinct, len(rows), *chain(*columns))

    def _advance(self, frame: Frame) -> Stop:
        if not self._traces:
            if Symbolic in frame.types or Symbolic in frame.memory.types:
                values, globals_ = substituted((frame.values, frame.memory.globals), self.tracer.force)
                frame = with_values(frame, values, globals_, frame.caller)
            return self.machine.advance(frame)
        self.tracer.begin(self._state)
        stop = self.machine.advance(frame, self._code(frame.point.routine))
        is_computed_later = type(stop) is Acting and type(stop.action) is Symbolic
        self.tracer.probe_for_faults([stop.action] if is_computed_later else [])  # type: ignore[union-attr]
        if type(stop) is Choosing:
            kept = [value for each in stop.options for value in (*each.values, *each.memory.globals)]
            self._met[stop.end].append((*kept, *(stop.elements or ())))
        elif type(stop) is Returning:
            self._met[None].append((stop.value, *stop.memory.globals))
        return stop

    def _callee(self, stop: Calling) -> Menu:
        callee = super()._callee(stop)
        if callee.exits and self._traces:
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
        if isinstance(end, Call):  # the machine itself takes the function, and whatever goes into a list of arguments
            plain = len(end.callee.parameters) - end.callee.has_rest if end.callee and not end.spreads else 0
            return tuple(
                self._kept(variables[at], each) if 0 < at <= plain else tracer.force(each)
                for at, each in enumerate(values)
            )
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
    rows = columns if len(columns) == count else [columns[row::count] for row in range(count)]
    return len(set(rows)) == count
