"""What symbolic code calls: it makes expressions, and probes them where the code needs more than that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from alisp_py.diagnostics import Span
from alisp_py.joint.blanks import BLANK, Blanks
from alisp_py.joint.task import Task
from alisp_py.language.ir import Call, Function, Op
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.runtime import Probe
from alisp_py.language.symbolic import Symbolic, is_symbolic
from alisp_py.syntax.data import Value

MAX_EXPRESSIONS = 2_000  # in one menu; a long loop over floats is faster as ordinary code
_ARITHMETIC = {PRIMITIVES[name] for name in "+-*/"}  # a float among the operands makes a float


class TooManyExpressionsError(Exception):
    pass


class Tracer:
    """`evaluate` gives an expression's value in the present state. `probe` also makes the menu depend on it."""

    def __init__(
        self, task: Task, blanks: Blanks, evaluate: Callable[[Symbolic], Value], probe: Callable[[Symbolic], Value]
    ) -> None:
        self._states, self._runtime, self._blank = task.states, task.compiler.runtime, blanks.blank
        self._evaluate, self._probe = evaluate, probe
        reading = (each for each in task.linked.functions if any(it.op is Op.READ for it in each.instructions))
        self._reading = task.linked.with_callers(reading)
        self._expressions: dict[tuple[object, ...], Symbolic] = {}
        self.budget = MAX_EXPRESSIONS

    def forget(self) -> None:
        self._expressions = {}

    def expression(
        self,
        function: Callable[..., Any] | None,
        *operands: Value,
        blanked: Value = None,
        place: tuple[Function, Span] | None = None,
    ) -> Symbolic:
        """Equal ones are the same object."""
        key = function, operands, tuple(map(type, operands)), blanked, type(blanked), place
        return self._expressions.get(key) or self._expressions.setdefault(
            key, Symbolic(function, operands, blanked, place)
        )

    def read(self, probe: Probe | Symbolic) -> Value:
        probe = self.force(probe)
        if not self._states.varies(probe):
            return self._runtime.read(probe)
        read = self.expression(self._runtime.sense, probe)
        value = self._evaluate(read)
        if type(probe) is int and self._blank(value) is BLANK:  # the space fixes a component's type
            return self.expression(self._runtime.sense, probe, blanked=BLANK)
        return read

    def compute(self, place: tuple[Function, Span], function: Callable[..., Value], *operands: Value) -> Value:
        if not is_symbolic(operands):
            return function(*operands)
        blanks = (each.blanked if type(each) is Symbolic else self._blank(each) for each in operands)
        blanked = BLANK if function in _ARITHMETIC and any(each is BLANK for each in blanks) else None
        return self._computed(self.expression(function, *operands, blanked=blanked, place=place))

    def call(self, site: Call, *operands: Value) -> Value:
        """A function that cannot act is run whole, and at every step, as it may be there only to check something."""
        run = self._apply if site.spreads else self._funcall
        if not is_symbolic(operands) and site.callee and site.callee not in self._reading:
            return run(*operands)
        return self.with_blanks(self._computed(self.expression(run, *operands, place=(site.function, site.span))))

    def is_nil(self, value: Value) -> bool:
        return self._probe(self.expression(_is_nil, value)) if type(value) is Symbolic else value is None

    def force(self, value: Value) -> Value:
        """The value itself. Its type is probed too, as 1 and 1.0 are one key."""
        return self._probe(self.expression(_typed, value))[0] if type(value) is Symbolic else value

    def with_blanks(self, value: Value) -> Value:
        """All that an entry's name has of the value is probed. If that leaves no blank, it is the value itself."""
        if type(value) is not Symbolic or value.blanked is not None:
            return value
        blanked, has_blanks = self._probe(self.expression(self.blanked, value))
        return self.expression(_same, value, blanked=blanked) if has_blanks else blanked

    def blanked(self, value: Value) -> tuple[Value, bool]:
        """The value with its blanks, and whether it has any."""
        blanked = self._blank(value)
        return blanked, blanked is not value and blanked != value

    def _computed(self, expression: Symbolic) -> Symbolic:
        """It is evaluated once now, so that a call of `error` is a fault even though nothing uses its value."""
        self.budget -= 1
        if self.budget < 0:
            raise TooManyExpressionsError
        self._evaluate(expression)
        return expression

    def _funcall(self, callee: Value, *arguments: Value) -> Value:
        closure = self._runtime.callee(callee, len(arguments))
        return closure.function.run(closure, *arguments)

    def _apply(self, callee: Value, *arguments: Value) -> Value:
        return self._runtime.apply(callee, arguments)


def _is_nil(value: Value) -> bool:
    return value is None


def _typed(value: Value) -> tuple[Value, type]:
    return value, type(value)


def _same(value: Value) -> Value:
    return value
