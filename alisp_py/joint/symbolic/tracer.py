"""What symbolic code calls: it makes expressions, and probes them where the code needs more than that."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import Span
from alisp_py.joint.blanks import BLANK, Blanks
from alisp_py.joint.task import Task
from alisp_py.language.ir import Call, Function
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.runtime import Probe
from alisp_py.language.symbolic import Symbolic, is_symbolic
from alisp_py.syntax.data import Value

# Past these numbers of expressions, a loop over floats is faster as ordinary code.
MAX_BETWEEN_STOPS, MAX_IN_MENU = 200, 5_000
_INFALLIBLE = {PRIMITIVES[name] for name in "+-*"}  # on numbers, but for an overflow
_ARITHMETIC = {*_INFALLIBLE, PRIMITIVES["/"]}  # a float among the operands makes a float


class TooManyExpressionsError(Exception):
    pass


class Tracer:
    """`note` makes the menu that is being built depend on an expression, and gives its value."""

    def __init__(self, task: Task, blanks: Blanks, note: Callable[[Symbolic], Value]) -> None:
        self._states, self._runtime, self._blank, self._note = task.states, task.compiler.runtime, blanks.blank, note
        linked = task.linked
        self._reading = linked.with_callers(each for each in linked.functions if any(linked.probes([each])))
        self._expressions: dict[tuple[object, ...], Symbolic] = {}
        self._state: Any = None
        self._made: list[Symbolic] = []  # these two are since the last stop
        self._probed: list[Symbolic] = []
        self.budget = MAX_IN_MENU

    def forget(self) -> None:
        self._expressions = {}

    def value(self, probe: Any, state: Any) -> Value:
        """A snapshot keeps the values of expressions with those of its features."""
        if type(probe) is not Symbolic:
            return self._states.read(probe, state)
        if probe in (known := state.computed):
            return known[probe]
        runtime, self._state = self._runtime, state
        runtime.observation, runtime.deadline = state.observation, 0.0
        return probe.computed(known)

    def begin(self, state: int) -> None:
        """The code is about to run to its next stop."""
        self._state, self._made, self._probed = state, [], []

    def probe_for_faults(self, later: Iterable[Symbolic]) -> None:
        """What may fail is computed at every step, even if it is not used, unless it will be `later`."""
        covered = set(breadth_first([*self._probed, *later], Symbolic.inner))
        unchecked = [each for each in self._made if each not in covered and each.function not in _INFALLIBLE]
        if unchecked:
            self.probe(_ignore, *dict.fromkeys(unchecked))

    def expression(
        self,
        function: Callable[..., Any] | None,
        *operands: Value,
        blanked: Value = None,
        place: tuple[Function, Span] | None = None,
    ) -> Symbolic:
        """Equal ones are the same object."""
        key = function, operands, tuple(map(type, operands)), blanked, place
        return self._expressions.get(key) or self._expressions.setdefault(
            key, Symbolic(function, operands, blanked, place)
        )

    def probe(self, function: Callable[..., Any], *operands: Value) -> Any:
        self._probed.append(expression := self.expression(function, *operands))
        return self._note(expression)

    def read(self, probe: Probe | Symbolic) -> Value:
        probe = self.force(probe)
        if not self._states.varies(probe):
            return self._runtime.read(probe)
        if isinstance(probe, Function):
            return self._computed(self.expression(self._read, probe))
        # The space fixes the type of a component.
        is_number = self._blank(self._states.read(probe, self._state)) is BLANK
        return self.expression(self._runtime.sense, probe, blanked=BLANK if is_number else None)

    def compute(self, place: tuple[Function, Span], function: Callable[..., Value], *operands: Value) -> Value:
        if not is_symbolic(operands):
            return function(*operands)
        is_number = function in _ARITHMETIC and any(self._blank(each) is BLANK for each in operands)
        return self._computed(self.expression(function, *operands, blanked=BLANK if is_number else None, place=place))

    def call(self, site: Call, *operands: Value) -> Value:
        """A function that cannot act is not traced: its call is one expression."""
        if not is_symbolic(operands) and site.callee and site.callee not in self._reading:
            return self._call(site.spreads, *operands)
        return self._computed(self.expression(self._call, site.spreads, *operands, place=(site.function, site.span)))

    def is_nil(self, value: Value) -> bool:
        return self.probe(_is_nil, value) if type(value) is Symbolic else value is None

    def force(self, value: Value) -> Value:
        """The value itself. Its type is probed too, as 1 and 1.0 are one key."""
        return self.probe(_typed, value)[0] if type(value) is Symbolic else value

    def with_blanks(self, value: Value) -> Value:
        """All that an entry's name has of the value is probed. If that leaves no blank, it is the value itself."""
        if type(value) is not Symbolic or value.blanked is not None:
            return value
        blanked, has_blanks = self.probe(self.blanked, value)
        return self.expression(_same, value, blanked=blanked) if has_blanks else blanked

    def blanked(self, value: Value) -> tuple[Value, bool]:
        """The value with its blanks, and whether it has any."""
        blanked = self._blank(value)
        return blanked, blanked is not value and blanked != value

    def _computed(self, expression: Symbolic) -> Symbolic:
        """It is evaluated now, so that the code goes no further than a call of `error`."""
        self._made.append(expression)
        self.budget -= 1
        if self.budget < 0 or len(self._made) > MAX_BETWEEN_STOPS:
            raise TooManyExpressionsError
        self.value(expression, self._state)
        return expression

    def _read(self, probe: Probe) -> Value:
        return self._states.read(probe, self._state) if type(probe) is Function else self._runtime.sense(probe)

    def _call(self, spreads: bool, callee: Value, *arguments: Value) -> Value:
        """What the function reads is no part of a menu."""
        runtime = self._runtime
        reader, runtime.read = runtime.read, self._read
        try:
            if spreads:
                return runtime.apply(callee, arguments)
            closure = runtime.callee(callee, len(arguments))
            return closure.function.run(closure, *arguments)
        finally:
            runtime.read = reader


def _is_nil(value: Value) -> bool:
    return value is None


def _typed(value: Value) -> tuple[Value, type]:
    return value, type(value)


def _same(value: Value) -> Value:
    return value


def _ignore(*values: Value) -> None:
    pass
