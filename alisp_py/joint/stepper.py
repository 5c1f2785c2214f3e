"""Running a program from choice to choice, for someone else to make the choices: a person or an outside learner."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import Environment
from alisp_py.joint.menus import Menus
from alisp_py.joint.state_limits import MAX_STOPS, endless_idling
from alisp_py.language.compilation.ir import Choice
from alisp_py.language.display import option_texts
from alisp_py.language.machine import (
    MAX_SUBROUTINE_DEPTH,
    Acting,
    Calling,
    Choosing,
    Frame,
    Pending,
    Returning,
    Stop,
    backtrace,
    too_deep,
)
from alisp_py.language.runtime import deep_stack, visible

REMEMBERED = 50_000  # moves and masks; forgetting keeps the memory flat

Stack = tuple[Pending, ...]  # root first


@dataclass(frozen=True)
class Place:
    """The whole machine state, at a choice or at an action."""

    stack: Stack
    stop: Choosing | Acting

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Kept, as a choice may have thousands of options."""
        return hash((self.stack, self.stop))

    @property
    def frames(self) -> tuple[Frame, ...]:
        """Where each option of a choice goes on. An action has none."""
        return self.stop.options if isinstance(self.stop, Choosing) else ()

    @property
    def label(self) -> str | None:
        return self.stop.end.label.name if isinstance(self.stop.end, Choice) else None

    @property
    def options(self) -> list[str]:
        return option_texts(self.stop) if isinstance(self.stop, Choosing) else []


class Walker:
    """The program's moves. They take no time, so each is within one state of the environment."""

    def __init__(self, menus: Menus) -> None:
        self.menus, self.task, self.machine = menus, menus.task, menus.machine
        self._stop = lru_cache(REMEMBERED)(lambda frame, state: self.machine.advance(frame))
        self.settle = lru_cache(REMEMBERED)(self._settle)
        self.allowed = lru_cache(REMEMBERED)(self._allowed)

    def arrive(self, state: int, acted: Place | None = None) -> Place:
        """Where the program stops next, after an action or at the start of an episode."""
        stack: Stack = ()
        frame = self.machine.first
        if acted and isinstance(acted.stop, Acting):
            stack, frame = acted.stack, acted.stop.after
        place = self.settle(stack, frame, state)
        if place is None or not self._reaches_action(place, state, ()):
            raise self.menus.no_way_to_act(self.menus.menu(frame, state), state).at(None, backtrace(stack[::-1]))
        return place

    def onward(self, place: Place, state: int) -> Iterator[Place | None]:
        """Where each option leads: None if it goes round for ever."""
        return (self.settle(place.stack, frame, state) for frame in place.frames)

    def action(self, place: Place) -> int:
        assert isinstance(place.stop, Acting)
        try:
            return self.task.action(place.stop.action)
        except ALispError as error:
            raise error.at(place.stop.end.span, backtrace(place.stack[::-1])) from None

    def _allowed(self, place: Place, state: int, passed: frozenset[Place]) -> tuple[bool, ...]:
        """Which options lead to an action without coming back here, or to a choice that was `passed`."""
        barred = passed | {place}
        return tuple(
            each is not None and self._reaches_action(each, state, barred) for each in self.onward(place, state)
        )

    def _reaches_action(self, start: Place, state: int, barred: Iterable[Place]) -> bool:
        """Depth first: choices may nest many deep above the first action."""
        todo: list[Iterator[Place]] = [iter([start])]
        seen = set(barred)
        while todo:
            place = next(todo[-1], None)
            if place is None:
                todo.pop()
            elif isinstance(place.stop, Acting):
                return True
            elif place not in seen:
                seen.add(place)
                todo.append(filter(None, self.onward(place, state)))
            if len(seen) > MAX_STOPS:
                raise endless_idling(self.menus.census, [each.stop for each in seen])
        return False

    def _settle(self, stack: Stack, frame: Frame, state: int) -> Place | None:
        """Runs through calls, returns and the pauses of long loops."""
        seen: dict[tuple[Stack, Frame], Stop] = {}
        with self.menus.reading(state, frame):
            while (stack, frame) not in seen:
                if len(seen) > MAX_STOPS:
                    raise endless_idling(self.menus.census, list(seen.values()))
                stop = seen[stack, frame] = self._advance(stack, frame, state)
                if isinstance(stop, Calling):
                    if len(stack) >= MAX_SUBROUTINE_DEPTH:
                        raise too_deep(stop.end)
                    stack, frame = (*stack, stop.pending), stop.callee
                elif isinstance(stop, Returning):
                    stack, frame = stack[:-1], self.machine.resume(stack[-1] if stack else None, stop)
                elif isinstance(stop, Acting) or isinstance(stop.end, Choice):
                    return Place(stack, stop)
                else:
                    (frame,) = stop.options
        return None

    def _advance(self, stack: Stack, frame: Frame, state: int) -> Stop:
        try:
            return self._stop(frame, state)
        except ALispError as error:
            raise error.at(visible(stack[-1].site.span) if stack else None, backtrace(stack[::-1])) from None


class Walk:
    """One episode. It stands at a choice or before an action, until it is over."""

    place: Place
    state: int

    @deep_stack
    def __init__(self, walker: Walker, environment: Environment, seed: int | None = None) -> None:
        self.walker, self.task, self.environment = walker, walker.task, environment
        self.steps, self.total = 0, 0.0
        self.terminated = self.truncated = False
        self._arrive(self.task.states.number(environment.reset(seed)), None)

    @property
    def over(self) -> bool:
        return self.terminated or self.truncated

    @property
    def acting(self) -> bool:
        return not self.over and isinstance(self.place.stop, Acting)

    @deep_stack
    def allowed(self) -> list[int]:
        """The options that may be taken. There is one at least at a choice, and none elsewhere."""
        mask = () if self.terminated else self.walker.allowed(self.place, self.state, self._passed)
        return [index for index, is_open in enumerate(mask) if is_open]

    @deep_stack
    def choose(self, index: int) -> None:
        place = self.walker.settle(self.place.stack, self.place.frames[index], self.state)
        assert place
        self._passed |= {self.place}
        self.place = place

    @deep_stack
    def act(self) -> float:
        """Takes the action that it stands before, and gives the reward."""
        observation, reward, self.terminated, truncated = self.environment.step(self.walker.action(self.place))
        self.steps += 1
        self.total += reward
        if not self.terminated:
            self.truncated = truncated or self.steps >= self.task.episode_limit
            self._arrive(self.task.states.number(observation), self.place)
        return reward

    def _arrive(self, state: int, acted: Place | None) -> None:
        self.state, self.place = state, self.walker.arrive(state, acted)
        self._passed: frozenset[Place] = frozenset()
