"""Expressions that stand for values, and their evaluation in one state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.ir import Function
from alisp_py.language.runtime import trace_line, visible, with_location
from alisp_py.syntax.data import Value

Known = dict[Any, Value]  # the values of expressions in one state


@dataclass(eq=False, slots=True)
class Symbolic:
    """A function of some operands. One with no function is a *register*: it holds a value from an earlier step."""

    function: Callable[..., Value] | None
    operands: tuple[Value, ...] = ()
    blanked: Value = None  # its value with blanks for numbers, if that is the same wherever it is met
    place: tuple[Function, Span] | None = None

    def value(self, known: Known) -> Value:
        if self in known:
            return known[self]
        operands = []
        for each in self.operands:  # a comprehension would cost a call
            operands.append(each.value(known) if type(each) is Symbolic else each)  # noqa: PERF401
        try:
            value = known[self] = self.function(*operands)  # type: ignore[misc]
        except (ALispError, RecursionError) as error:
            located = with_location(error)
            raise located.at(visible(self.place[1]), [trace_line(*self.place)]) if self.place else located from None
        return value


def substituted(value: Any, evaluate: Callable[[Symbolic], Value]) -> Any:
    """A value, or plain tuples of them, with each expression replaced."""
    if type(value) is tuple:
        return tuple([substituted(each, evaluate) for each in value])
    return evaluate(value) if type(value) is Symbolic else value


def is_symbolic(value: Any) -> bool:
    """Whether a value, or plain tuples of them, hold an expression."""
    return any(map(is_symbolic, value)) if type(value) is tuple else type(value) is Symbolic
