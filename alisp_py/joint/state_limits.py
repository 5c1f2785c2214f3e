"""Stopping a program whose machine states grow without bound, and naming what makes them grow."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from alisp_py.diagnostics import ALispError, Span
from alisp_py.language.compilation.definitions import Definitions
from alisp_py.language.ir import Variable
from alisp_py.language.machine import Choosing, Frame, GrowthError, Stop
from alisp_py.language.runtime import visible
from alisp_py.syntax.data import Value, split

MAX_STOPS = 50_000  # choices, options and pauses of loops, between two actions
MAX_VALUES = 20_000  # of one variable
MAX_GROWTH = 1_000  # of a list in one variable; long values make every state slow long before they are many
MAX_FRAMES = 500_000
LIST_INTERVAL = 64  # frames between two checks of the lengths of lists
STACKS = "the call stacks"


class Factor(NamedTuple):
    """Something that multiplies the machine states."""

    values: int
    name: str
    span: Span | None

    def __str__(self) -> str:
        return f"{self.name} ({self.values:,} values)"


class FrameCounter:
    """Counts the frames that are met, and raises a GrowthError that names the cause if they never end."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.forget()

    def forget(self) -> None:
        self.frames: list[Frame] = []
        self._next_check = MAX_VALUES * 5 // 4
        self._lists: dict[tuple[str, Span | None], tuple[int, int]] = {}  # the longest yet, and its growth

    def count(self, frame: Frame) -> None:
        self.frames.append(frame)
        if len(self.frames) % LIST_INTERVAL == 0:
            self._refuse_growing_lists(frame)
        if len(self.frames) >= self._next_check:
            self._next_check = min(2 * len(self.frames), MAX_FRAMES)
            self._refuse_too_many_states()

    def factors(self, frames: Iterable[Frame]) -> list[Factor]:
        """The variables and the stacks that vary among the frames, those with the most values first."""
        values: defaultdict[tuple[str, Span | None], set[Value]] = defaultdict(set)
        for frame in frames:
            for factor, value in self._parts(frame):
                values[factor].add(value)
        found = [Factor(len(seen), *factor) for factor, seen in values.items() if len(seen) > 1]
        return sorted(found, key=lambda factor: factor.values, reverse=True)

    def _refuse_too_many_states(self) -> None:
        factors = self.factors(self.frames)
        variables = [factor for factor in factors if not factor.name.startswith(STACKS)]
        if variables and variables[0].values > MAX_VALUES:
            raise GrowthError(
                f"the program's state grows without bound: {variables[0]}, where {MAX_VALUES:,} is the limit",
                variables[0].span,
                hints=["every live variable is part of the state: bound it, as with `min` or `mod`"],
            )
        if len(self.frames) >= MAX_FRAMES:
            raise GrowthError(
                f"the program has more than {MAX_FRAMES:,} machine states, from {', '.join(map(str, factors[:3]))}",
                factors[0].span,
                hints=["a subroutine whose actions and calls are all annotated is shared by all its callers"],
            )

    def _refuse_growing_lists(self, frame: Frame) -> None:
        for factor, value in self._parts(frame):
            length = len(split(value)[0])
            longest, growth = self._lists.get(factor, (length, 0))
            # A list that is merely long sets one record, however long it is.
            growth += min(max(length - longest, 0), LIST_INTERVAL)
            self._lists[factor] = max(longest, length), growth
            if growth > MAX_GROWTH:
                raise GrowthError(
                    f"the program's state grows without bound: {factor[0]} has grown to {length:,} elements",
                    factor[1],
                    hints=["every live variable is part of the state: keep only the last few, as with `subseq`"],
                )

    def _parts(self, frame: Frame) -> Iterator[tuple[tuple[str, Span | None], Value]]:
        function = frame.point.routine.function
        for variable, value in zip(frame.point.live, frame.values, strict=True):
            yield _named(variable), (value, frame.memory.heap) if variable.boxed else value
        for name, index in self.definitions.globals.items():
            yield (f"`{name}`", self.definitions.variables[name].span), frame.memory.globals[index]
        yield (f"{STACKS} of `{function}`", visible(function.span)), frame.caller


def _named(variable: Variable) -> tuple[str, Span | None]:
    owner, name = variable.owner, variable.name
    unnamed = "an argument" if variable in owner.parameters else "a loop's counter or an unfinished value"
    what = f"`{name}`" if name and not name.name.startswith("#:") else unnamed
    return f"{what} in `{owner}`", visible(variable.span or owner.span)


def endless_idling(frame_counter: FrameCounter, stops: list[Stop], frames: Sequence[Frame] = ()) -> ALispError:
    """The error for a run between two actions that keeps reaching new states. If it never forks, `frames` tell why."""
    forks = [stop for stop in stops if isinstance(stop, Choosing) and stop.options]
    factors = frame_counter.factors([stop.options[0] for stop in forks] or frames)
    functions = (frame.point.routine.function for frame in frames)
    spans = Counter(visible(each.span) for each in [stop.end for stop in forks] or functions).most_common(1)
    return ALispError(
        f"this goes on without reaching an action, through more than {MAX_STOPS:,} states",
        spans[0][0] if spans else None,
        hints=[f"what keeps changing is {factor}" for factor in factors[:1]],
    )
