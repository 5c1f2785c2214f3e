"""What compiled code runs against: the globals, the observation and the clock. Its faults get their place here."""

from __future__ import annotations

import math
import time
import traceback
from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, NoReturn, ParamSpec, TypeAlias, TypeVar

from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.ir import Function, Whole
from alisp_py.language.library.primitives import PRIMITIVES
from alisp_py.language.values import Closure
from alisp_py.process_settings import MAX_CALL_DEPTH, deep_recursion, seldom_collecting
from alisp_py.syntax.data import Cons, Symbol, T, Value, brief, elements, lisp_list

MAX_SECONDS = 4  # of computing, between two actions
TICKS_BETWEEN_CLOCK_READS = 64
SLOW_SECONDS = 0.05  # if so many ticks take longer, the clock is read more often
ORIGIN = "__origin__"  # the name of its `Generated` in the globals of compiled code
PRELUDE_NAME = "<prelude>"

P = ParamSpec("P")
R = TypeVar("R")
Probe: TypeAlias = Function | int | Whole  # a feature, a component's index, or more of the observation


class Generated(NamedTuple):
    """The Python that a function was compiled to, with the span of each of its lines."""

    function: Function
    spans: list[Span | None]
    text: str


class View(NamedTuple):
    """What one thread of a team has in place of the observation."""

    observation: Any
    effectors: tuple[int, ...]
    alone: bool  # no spawned thread is alive
    team: Any


def deep_stack(function: Callable[P, R]) -> Callable[P, R]:
    """Lisp calls are Python calls, and recursion is how Lisp loops: this gives a function room for them."""

    @wraps(function)
    def with_room(*arguments: P.args, **options: P.kwargs) -> R:
        with deep_recursion, seldom_collecting:
            try:
                return function(*arguments, **options)
            except RecursionError as error:
                raise with_location(error) from None

    return with_room


def observed(observation: Any) -> Value:
    if type(observation) is not tuple:
        return observation
    value = None
    for part in reversed(observation):
        value = Cons(observed(part) if type(part) is tuple else part, value)
    return value


def visible(span: Span | None) -> Span | None:
    """The span, unless it is in the prelude: a fault there is reported at the program's own call."""
    return span if span and span.source.name != PRELUDE_NAME else None


def trace_line(function: Function, span: Span | None) -> str:
    return f"{function.name} at {span}" if visible(span) else function.name


class Runtime:
    def __init__(self, function_named: Callable[[Symbol], Function]) -> None:
        self.function_named = function_named
        self.globals: list[Value] = []
        self.observation: Any = None
        self.effector_count = 1
        self.read: Callable[[Probe], Value] = self.sense  # replaced by whoever wants to know what is read
        self.fuel = self._ticks = TICKS_BETWEEN_CLOCK_READS
        self._began = self._last_read = 0.0
        self.deadline = 0.0  # set back to 0 to give a computation its full time

    def sense(self, probe: Probe) -> Value:
        observation = view = self.observation
        if type(view) is View:
            observation = view.observation
        if type(probe) is int and type(observation) is tuple and probe < len(observation):
            component = observation[probe]
            return observed(component) if type(component) is tuple else component
        if observation is None:
            raise ALispError("there is no observation to read outside an episode")
        if isinstance(probe, Function):
            return probe.run(None)
        if probe is Whole.EFFECTORS:
            return lisp_list(view.effectors if type(view) is View else range(self.effector_count))
        if probe is Whole.ALONE:
            return T if view.alone else None
        whole = observed(observation)
        if probe is Whole.OBSERVATION:
            return whole
        if type(observation) is not tuple:
            raise ALispError(f"the observation is the number {whole}, not a list", hints=["(obs) alone reads it"])
        return PRIMITIVES["length"](whole) if probe is Whole.LENGTH else PRIMITIVES["nth"](probe, whole)

    def refuel(self) -> None:
        now = time.monotonic()
        slow = self.deadline and now - self._last_read > SLOW_SECONDS
        self._ticks = max(self._ticks // 16, 1) if slow else min(2 * self._ticks, TICKS_BETWEEN_CLOCK_READS)
        self.fuel, self._last_read = self._ticks, now
        if not self.deadline:
            self.deadline, self._began = math.inf, now
        elif now - self._began > SLOW_SECONDS:  # the thread's own clock is a system call, so short work is spared it
            used = time.thread_time()
            self.deadline = min(self.deadline, used + MAX_SECONDS)
            if used > self.deadline:
                raise ALispError(f"this has computed for {MAX_SECONDS} seconds without reaching an action or a result")

    def refuse_to_act(self) -> NoReturn:
        raise ALispError("actions and choices work only in an episode, under `root`", hints=["try `alisp run`"])

    def callee(self, value: Value, argument_count: int) -> Closure:
        if isinstance(value, Symbol):
            value = self.function_named(value).closure
        if not isinstance(value, Closure):
            raise ALispError(f"{brief(value)} is not a function")
        function = value.function
        if argument_count != function.minimum and (fault := function.arity_fault(argument_count)):
            raise ALispError(fault)
        return value

    def apply(self, value: Value, arguments: tuple[Value, ...]) -> Value:
        arguments = spread(arguments)
        closure = self.callee(value, len(arguments))
        return closure.function.run(closure, *arguments)

    def call(self, function: Function, *arguments: Value) -> Value:
        """Runs a function from outside any compiled code."""
        self.deadline = 0.0
        try:
            return function.run(function.closure, *arguments)
        except (ALispError, RecursionError) as error:
            raise with_location(error) from None


def spread(arguments: tuple[Value, ...]) -> tuple[Value, ...]:
    return (*arguments[:-1], *elements(arguments[-1]))


def with_location(error: ALispError | RecursionError) -> ALispError:
    """The error with the source position and the Lisp backtrace that its Python traceback shows."""
    calls = [
        (origin.function, origin.spans[line - 1])
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (origin := frame.f_globals.get(ORIGIN))
    ][::-1]
    if isinstance(error, RecursionError):
        ((function, count),) = Counter(function for function, _ in calls).most_common(1) or [(None, 0)]
        error = ALispError(
            f"calls nest too deep, past {MAX_CALL_DEPTH:,}: does `{function}` recurse without end?"
            if count > MAX_CALL_DEPTH // 100
            else "data is nested too deep"
        )
    span = next((span for _, span in calls if visible(span)), None)
    return error.with_traceback(None).at(span, (trace_line(*call) for call in calls))
