"""Stepping a program from choice to choice, for a person, an outside learner or a tool to make the choices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, count, islice
from random import Random
from typing import Any, NamedTuple

from alisp_py.breadth_first import breadth_first
from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.menus import Menus
from alisp_py.joint.state_limits import MAX_STOPS, endless_idling
from alisp_py.joint.team import Stack, Team
from alisp_py.language.display import option_texts
from alisp_py.language.ir import Choice
from alisp_py.language.machine import (
    MAX_SUBROUTINE_DEPTH,
    Acting,
    Calling,
    Choosing,
    Frame,
    GrowthError,
    Returning,
    Stop,
    backtrace,
    too_deep,
)
from alisp_py.language.runtime import deep_stack, visible

CACHE_SIZE = 50_000  # a bound keeps the memory flat
UNWATCHED = 20  # stops, before any is kept to find a cycle; most runs need fewer
SAMPLED_STARTS = 100
SNAPSHOT_CACHE_SIZE = 256  # a snapshot serves one step, and may hold an image or a team


@dataclass(slots=True)
class Position:
    """A joint state in which the program stands at a choice or before an action.

    With threads, the stack and the state are those of the thread whose turn it is, or that was the last to act.
    """

    stack: Stack
    stop: Choosing | Acting
    state: int
    team: Team | None = field(default=None, compare=False, repr=False)
    _hash: int = field(default=0, compare=False, repr=False)  # kept, as a choice may have thousands of options

    def __hash__(self) -> int:
        self._hash = self._hash or hash((self.stack, self.stop, self.state))
        return self._hash

    @property
    def frames(self) -> tuple[Frame, ...]:
        """Where each option of a choice goes on. An action has none."""
        return self.stop.options if isinstance(self.stop, Choosing) else ()

    @property
    def choosing(self) -> Choosing:
        """The stop, where it is known to be a choice."""
        assert isinstance(self.stop, Choosing)
        return self.stop

    @property
    def label(self) -> str | None:
        return self.stop.end.label.name if isinstance(self.stop.end, Choice) else None

    @property
    def options(self) -> list[str]:
        return option_texts(self.stop) if isinstance(self.stop, Choosing) else []


class Arrival(NamedTuple):
    """What `Stepper.arrive` takes: an observation, and the position whose action led to it, if any did."""

    observation: Observation
    acted: Position | None


class Stepper:
    """The program's moves. They take no time and need no environment, so they serve a model too.

    Without `revisits`, a position is left only once. Nothing is then cached, and a choice need not copy the team.
    """

    def __init__(self, menus: Menus, *, revisits: bool = True) -> None:
        self.menus, self.task, self.machine = menus, menus.task, menus.machine
        self.advance: Callable[[Frame], Stop] = self.machine.advance
        self._revisits = revisits
        self.is_transient = self.task.states.transient or (self.task.threaded and not self.task.environment.model)
        size = SNAPSHOT_CACHE_SIZE if self.is_transient else CACHE_SIZE
        self.cached = lru_cache(size if revisits else 0)  # for functions of a position
        self._run, self.allowed = self.cached(self._run_anew), self.cached(self._allowed)

    def arrive(self, observation: Observation, acted: Position | None = None) -> Position:
        """Where the program stops next, after an action or at the start of an episode."""
        if acted and acted.team:
            return self._take_turns(acted.team.observing(observation))
        if self.task.threaded:
            return self._take_turns(self.task.new_team(self.machine, observation))
        state = self.task.states.visit(observation)
        if acted and isinstance(acted.stop, Acting):
            return self._resume(acted.stack, acted.stop.after, state)
        return self._resume((), self.machine.first, state)

    def at(self, frame: Frame, state: int) -> Position | None:
        """Where a frame that knows its callers stops next."""
        return self._run(tuple(frame.caller.stack())[::-1] if frame.caller else (), frame, state)

    def choose(self, position: Position, index: int) -> Position | None:
        """Where an option leads: None if it goes round for ever."""
        onward = self._run(position.stack, position.frames[index], position.state)
        if onward is None or position.team is None:
            return onward
        must_copy = self._revisits and isinstance(onward.stop, Acting)
        return self._take_turns(position.team.copy() if must_copy else position.team, onward)

    def action(self, position: Position) -> Any:
        """What to send to the environment."""
        assert isinstance(position.stop, Acting)
        if position.team:
            return position.team.action
        try:
            return self.task.action(position.stop.action)
        except ALispError as error:
            raise error.at(position.stop.end.span, backtrace(position.stack[::-1])) from None

    def observation(self, position: Position) -> Observation:
        """The environment's, as its model takes it."""
        return position.team.observation if position.team else self.task.states.observation(position.state)

    def reachable(self, starts: Iterable[Position | None], barred: Iterable[Position] = ()) -> Iterator[Position]:
        """Every choice and action that these lead to in no time, in source order, without passing one that is barred.

        It stays in one thread, and is depth first and lazy, as choices may nest many deep above the first action.
        """
        todo, seen = [filter(None, starts)], set(barred)
        while todo:
            position = next(todo[-1], None)
            if position is None:
                todo.pop()
            elif position not in seen:
                yield position
                seen.add(position)
                todo.append(filter(None, self.successors(position)))
            if len(seen) > MAX_STOPS:
                raise endless_idling(self.menus.frame_counter, [each.stop for each in seen])

    def listed(self, most: int) -> list[Position] | None:
        """Every position that any choices lead to, if there is a model and they are no more than so many."""
        model, seen = self.task.environment.model, count(1)
        if model is None or model.start_count > most:
            return None

        def onward(position: Position) -> Iterable[Position]:
            if next(seen) > most:
                raise GrowthError("there are too many to list")
            if position.frames:
                return filter(None, (self.choose(position, index) for index in self.allowed(position)))
            outcomes = model.outcomes(self.observation(position), self.action(position))
            return (self.arrive(observation, position) for _, observation, _, ended in outcomes if not ended)

        with suppress(GrowthError):
            starts = [start for _, start in model.starts()]
            return None if self._opens_with_more(starts, most) else breadth_first(map(self.arrive, starts), onward)
        return None

    def _opens_with_more(self, starts: list[Observation], most: int) -> bool:
        """Whether a sample shows more than so many positions before the first action, so that listing is in vain."""
        sample = Random(0).sample(starts, min(len(starts), SAMPLED_STARTS))
        positions = chain.from_iterable(self.reachable([self.arrive(start)]) for start in sample)
        return any(islice(positions, most * len(sample) // len(starts), None))

    def can_act(self, position: Position | None, barred: Iterable[Position] = ()) -> bool:
        return any(isinstance(each.stop, Acting) for each in self.reachable([position], barred))

    def successors(self, position: Position) -> Iterator[Position | None]:
        """Where each option leads within its own thread."""
        return (self._run(position.stack, frame, position.state) for frame in position.frames)

    def _resume(self, stack: Stack, frame: Frame, state: int) -> Position:
        position = self._run(stack, frame, state)
        if position is None or not self.can_act(position):
            raise self.no_way_to_act(stack, frame, state)
        return position

    def no_way_to_act(self, stack: Stack, frame: Frame, state: int) -> ALispError:
        return self.menus.no_way_to_act(self.menus.menu(frame, state), state).at(None, backtrace(stack[::-1]))

    def _take_turns(self, team: Team, position: Position | None = None) -> Position:
        """Runs the threads in turn, from a position of the running one, until one must choose or all have acted."""
        while thread := team.running:
            position = position or self._resume(thread.stack, thread.frame, self.task.states.visit(team.view()))
            if isinstance(position.stop, Choosing):
                break
            team.take(position.stack, position.stop)
            if team.running:
                position = None
        assert position
        return Position(position.stack, position.stop, position.state, team)

    def _allowed(self, position: Position, passed: frozenset[Position] = frozenset()) -> list[int]:
        """The options that lead to an action without coming back here, or to a choice that was `passed`.

        Those that lead only to illegal actions are left out, unless there are no others.
        """
        barred, successors = passed | {position}, list(self.successors(position))
        acting = [index for index, each in enumerate(successors) if self.can_act(each, barred)]
        if not self.task.states.illegal_in(position.state):
            return acting
        return [at for at in acting if any(map(self._is_legal, self.reachable([successors[at]], barred)))] or acting

    def _is_legal(self, position: Position) -> bool:
        illegal = self.task.states.illegal_in(position.state)
        return isinstance(position.stop, Acting) and self.action(position) not in illegal

    def _run_anew(self, stack: Stack, frame: Frame, state: int) -> Position | None:
        with self.menus.reading(state, frame):
            found = self.next_stop(stack, frame)
        return found and Position(*found, state)

    def next_stop(self, stack: Stack, frame: Frame) -> tuple[Stack, Choosing | Acting] | None:
        """Runs through calls, returns and the pauses of long loops. None if it goes round for ever."""
        seen: dict[tuple[Stack, Frame], Stop] = {}
        for stops in range(MAX_STOPS + UNWATCHED):
            try:
                stop = self.advance(frame)
            except ALispError as error:
                raise error.at(visible(stack[-1].site.span) if stack else None, backtrace(stack[::-1])) from None
            if stops >= UNWATCHED and seen.setdefault((stack, frame), stop) is not stop:
                return None
            if isinstance(stop, Returning):
                stack, frame = stack[:-1], self.machine.resume(stack[-1] if stack else None, stop)
            elif isinstance(stop, Calling):
                if len(stack) >= MAX_SUBROUTINE_DEPTH:
                    raise too_deep(stop.end)
                stack, frame = (*stack, stop.pending), stop.callee
            elif isinstance(stop, Acting) or isinstance(stop.end, Choice):
                return stack, stop
            else:
                (frame,) = stop.options
        raise endless_idling(self.menus.frame_counter, list(seen.values()))


class Rollout:
    """One episode in an environment. It stands at a choice or before an action, until it is over."""

    @deep_stack
    def __init__(self, stepper: Stepper, environment: Environment, seed: int | None = None) -> None:
        self.stepper, self.task, self.environment = stepper, stepper.task, environment
        self.steps, self.total = 0, 0.0
        self.terminated = self.truncated = False
        self.arrival = Arrival(environment.reset(seed), None)
        self.position = stepper.arrive(*self.arrival)
        self._passed: frozenset[Position] = frozenset()

    @property
    def over(self) -> bool:
        return self.terminated or self.truncated

    @property
    def acting(self) -> bool:
        return not self.over and isinstance(self.position.stop, Acting)

    @deep_stack
    def allowed(self) -> list[int]:
        """The options that may be taken. There is one at least at a choice, and none elsewhere."""
        return [] if self.terminated else self.stepper.allowed(self.position, self._passed)

    @deep_stack
    def choose(self, index: int) -> None:
        position = self.stepper.choose(self.position, index)
        assert position
        self._passed = self._passed | {self.position} if position.state == self.position.state else frozenset()
        self.position = position

    @deep_stack
    def act(self) -> float:
        """Takes the action that it stands before, and gives the reward."""
        observation, reward, self.terminated, truncated = self.environment.step(self.stepper.action(self.position))
        self.steps += 1
        self.total += reward
        if not self.terminated:
            self.truncated = truncated or self.steps >= self.task.episode_limit
            self.arrival = Arrival(observation, self.position)
            self.position, self._passed = self.stepper.arrive(*self.arrival), frozenset()
        return reward
