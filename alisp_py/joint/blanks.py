"""The numbers in a machine state that may be new at every step. An entry's name has a blank, `*`, in their place."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from alisp_py.language.heap import Values
from alisp_py.language.ir import Operand, Variable
from alisp_py.language.library.primitives.registry import NUMBERS
from alisp_py.language.machine import Calling, Frame, Machine, Memory, Pending
from alisp_py.language.symbolic import Symbolic
from alisp_py.language.values import Closure
from alisp_py.syntax.data import Cons, Symbol, Value

BLANK = Symbol("*")


class Blanks:
    """`varying` is what `DataFlow` has found. Of their values, tables blank the floats, and networks all numbers."""

    def __init__(self, machine: Machine, varying: Collection[Hashable], *, neural: bool = False) -> None:
        self._machine, self._varying, self._kinds = machine, varying, NUMBERS if neural else {float}

    def varies(self, operand: Operand) -> bool:
        return isinstance(operand, Variable) and operand in self._varying

    def arguments(self, calling: Calling) -> Values:
        operands, arguments = calling.end.operands, calling.arguments
        if calling.end.spreads:
            return self._blanked(arguments, [any(map(self.varies, operands))] * len(arguments))
        return self._blanked(arguments, map(self.varies, operands[len(operands) - len(arguments) :]))

    def frame(self, frame: Frame) -> Values:
        return self._blanked(frame.values, map(self.varies, frame.point.live))

    def pending(self, pending: Pending) -> Values:
        """Cells do not say which variable they belong to, so all count as varying."""
        saved = self._machine.routine(pending.site.function).saved[pending.site][: len(pending.values)]
        values = pending.values + pending.heap
        return self._blanked(values, [*map(self.varies, saved), *[True] * (len(values) - len(saved))])

    def memory(self, memory: Memory) -> Values:
        varies = [index in self._varying for index in range(len(memory.globals))] + [True] * len(memory.heap)
        return self._blanked(memory.globals + memory.heap, varies)

    def _blanked(self, values: Values, varies: Iterable[bool]) -> Values:
        if not self._varying:
            return values
        return tuple(
            [self.blank(value) if is_varying else value for value, is_varying in zip(values, varies, strict=True)]
        )

    def blank(self, value: Value) -> Value:
        if type(value) in self._kinds:
            return BLANK
        if type(value) is Symbolic:
            return value.blanked
        if isinstance(value, Cons):
            return Cons(self.blank(value.car), self.blank(value.cdr))
        if isinstance(value, Closure):
            return Closure(value.function, tuple(map(self.blank, value.captured)))
        return value
