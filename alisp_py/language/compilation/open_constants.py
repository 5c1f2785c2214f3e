"""The constants that `tune` leaves open: their ranges, and the values that compiled code reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from typing import NamedTuple, TypeAlias

from alisp_py.diagnostics import ALispError, Span, suggest
from alisp_py.syntax.data import Symbol, Value, brief, show

MAX_BOUND = 2**53  # beyond it, floats cannot tell neighbouring integers apart

# A constant's value outside the language, as in a policy: a number, or the Lisp text of any other element of a list.
Plain: TypeAlias = int | float | str


def plain(value: Value) -> Plain:
    return value if type(value) in (int, float) else show(value)


class Bounds(NamedTuple):
    """Of integers if its bounds are integers, and otherwise of floats."""

    low: int | float
    high: int | float

    @classmethod
    def of(cls, low: Value, high: Value) -> Bounds:
        for bound in (low, high):
            if type(bound) not in (int, float, Fraction):
                raise ALispError(f"the bounds of `tune` must be numbers, not {brief(bound)}")
            if abs(bound) > MAX_BOUND:
                raise ALispError(f"the bounds of `tune` must lie between -2^53 and 2^53, unlike {brief(bound)}")
        if low > high:
            raise ALispError(f"the lower bound of `tune`, {brief(low)}, is above the upper one, {brief(high)}")
        return cls(low, high) if type(low) is type(high) is int else cls(float(low), float(high))

    @property
    def initial(self) -> Value:
        return (self.low + self.high) // 2 if isinstance(self.low, int) else (self.low + self.high) / 2

    def member(self, given: Value) -> Value:
        kind = Integral if isinstance(self.low, int) else Real
        if isinstance(given, bool) or not isinstance(given, kind) or not self.low <= float(given) <= self.high:
            raise ValueError(f"{'an integer' if kind is Integral else 'a number'} from {self.low} to {self.high}")
        return type(self.low)(float(given))


class Alternatives(NamedTuple):
    """The elements of a list, by their text."""

    elements: dict[str, Value]

    @property
    def initial(self) -> Value:
        return next(iter(self.elements.values()))

    def member(self, given: object) -> Value:
        text = given if isinstance(given, str) else show(given)
        if text not in self.elements:
            raise ValueError(f"one of {', '.join(self.elements):.200}")
        return self.elements[text]


@dataclass(eq=False)
class Tuned:
    """A value that depends on how the constants are set. Compiled code reads it by calling it."""

    owner: OpenConstants
    value: Value

    def __call__(self) -> Value:
        self.owner.reads += 1
        return self.value


@dataclass(eq=False)
class OpenConstant(Tuned):
    """One `tune` form."""

    label: Symbol
    domain: Bounds | Alternatives
    form: Value
    span: Span


class OpenConstants:
    """Those of one compiler. Counting the reads shows whether an evaluation has depended on one."""

    def __init__(self) -> None:
        self.reads = 0
        self.derived: dict[Symbol, Tuned] = {}  # each `defconstant` that depends on them, after those that it needs
        self._by_form: dict[tuple[int, Span], OpenConstant] = {}

    def declare(self, form: Value, span: Span, domain: Bounds | Alternatives) -> OpenConstant:
        """A macro may repeat its argument, and that is still one constant."""
        constant = OpenConstant(self, domain.initial, form.cdr.car, domain, form, span)
        return self._by_form.setdefault((id(form), span), constant)

    @contextmanager
    def unread(self, by: str) -> Iterator[None]:
        """For what is evaluated once, when the program is compiled."""
        before = self.reads
        yield
        if self.reads != before:
            raise ALispError(f"{by} cannot depend on the value of a `tune`, which training changes")


def assign(constants: Mapping[str, OpenConstant], values: Mapping[str, object]) -> None:
    """Those that `values` leaves out go back to their initial values."""
    for label in values:
        if label not in constants:
            raise ALispError(f"the program has no `tune` labelled `{label}`", hints=suggest(str(label), constants))
    for label, constant in constants.items():
        try:
            constant.value = constant.domain.member(values[label]) if label in values else constant.domain.initial
        except ValueError as wanted:
            raise ALispError(f"`{label}` must be {wanted}, not {values[label]!r:.60}", constant.span) from None
