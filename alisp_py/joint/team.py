"""Threads and their order (Marthi, Russell, Latham and Guestrin, 2005).

A thread runs on the one machine, up to an action, a `spawn` or its end. The team then says whose turn it is. To a
thread, the others are part of the environment, so all that works on one stack works on each thread's.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import dataclass, field
from heapq import heappop, heappush

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import ALL_LEGAL, Masked
from alisp_py.environments.actions import Action
from alisp_py.environments.observations import Observation
from alisp_py.environments.pettingzoo import Departed
from alisp_py.joint.effectors import Barred, Effectors, Held
from alisp_py.language.ir import Finish, Spawn
from alisp_py.language.machine import Acting, Frame, Machine, Pending, backtrace
from alisp_py.language.runtime import View, trace_line
from alisp_py.syntax.data import Value

MAX_SPAWNS = 10_000  # in a row with no action given
MAX_THREAD_DEPTH = 1_000

Stack = tuple[Pending, ...]  # outermost first; a spawned thread's starts with its `spawn`


@dataclass(eq=False, slots=True)
class Thread:
    """`stack` and `frame` say where it goes on at its next turn."""

    effectors: Held
    parent: Thread | None
    stack: Stack
    frame: Frame
    children: dict[Thread, None] = field(default_factory=dict)
    awaited: int = 0  # its children that are not done with this step
    spawn: Value = None  # what it was spawned with, until it acts or the step ends

    def ancestors(self) -> Iterator[Thread]:
        thread = self.parent
        while thread:
            yield thread
            thread = thread.parent


class Team:
    """The threads of one episode. `running` is the one whose turn it is, or None once the action is whole.

    With `personal`, each effector has an observation of its own, and may be absent.
    """

    def __init__(self, machine: Machine, effectors: Effectors, observation: Observation, *, personal: bool) -> None:
        self.machine, self.effectors, self.personal = machine, effectors, personal
        self.root = Thread(effectors.all, None, (), machine.first)
        self.globals = machine.first.memory.globals
        self.observation: Observation = None
        self.departed: frozenset[int] = frozenset()
        self.observe(observation)

    def observe(self, observation: Observation | Masked) -> None:
        """Begins a step."""
        observation, self._masked = observation if type(observation) is Masked else (observation, ALL_LEGAL)
        self._masks = self.effectors.by_effector(self._masked) if self._masked else {}
        self.observation = self._note_departures(observation) if self.personal else observation
        self.actions: list[Action] = [None] * len(self.effectors.all)
        self._idle_spawns: frozenset[Value] = frozenset()
        self._spawn_count = 0
        self._ready: list[tuple[int, Thread]] = []  # a heap, by lowest effector
        threads = self.threads()
        for thread in threads:
            thread.spawn, thread.awaited = None, len(thread.children)
        for thread in threads:
            if not thread.children:
                self._wake(thread)
        self._next_turn()

    def observing(self, observation: Observation | Masked) -> Team:
        """A copy that has begun the next step."""
        team = self.copy()
        team.observe(observation)
        return team

    def threads(self) -> list[Thread]:
        """Each comes before its children."""
        found = [self.root]
        for thread in found:
            found += thread.children
        return found

    @property
    def action(self) -> Action:
        return self.effectors.joined(self.actions)

    def view(self, thread: Thread | None = None) -> View | Masked:
        """What a thread sees: by default, the running one."""
        thread = thread or self.running
        assert thread
        held = thread.effectors
        view = View(self.seen_by(held), held, not self.root.children, self)
        if self._masks or self._idle_spawns:
            masks = tuple([self._masks.get(each, ALL_LEGAL) for each in held])
            return Masked(view, Barred(self.effectors, held, masks, self._idle_spawns))  # type: ignore[arg-type]
        return view

    def seen_by(self, held: Held) -> Observation:
        if not self.personal:
            return self.observation
        return self.observation[held[0]] if len(held) == 1 else tuple([self.observation[each] for each in held])

    def present(self) -> list[int]:
        """The effectors that act in this step."""
        return [each for each in self.effectors.all if self._is_present(each)]

    def take(self, stack: Stack, stop: Acting) -> None:
        """Ends the running thread's turn with its action, its `spawn` or its return."""
        thread = self.running
        assert thread
        try:
            self.globals = self.machine.shared_globals(stop.after)
            thread.stack, thread.frame = stack, stop.after
            if type(stop.end) is Spawn:
                self._spawn(thread, stop)
            elif type(stop.end) is Finish:
                self._finish(thread)
            else:
                self._act(thread, stop.action)
        except ALispError as error:
            raise self._with_backtrace(error, thread, stop) from None
        self._next_turn()

    def copy(self) -> Team:
        team, twins = copy(self), {thread: copy(thread) for thread in self.threads()}
        for twin in twins.values():
            twin.parent = twin.parent and twins[twin.parent]
            twin.children = {twins[each]: None for each in twin.children}
        team.root, team.running, team.actions = twins[self.root], self.running and twins[self.running], [*self.actions]
        team._ready = [(lowest, twins[thread]) for lowest, thread in self._ready]
        return team

    def key(self) -> Hashable:
        """Equal for teams that are in the same joint state at the start of a turn."""
        ordered = self.ordered().items()
        threads = tuple((*self.continuation_of(each), depth, each.effectors, each.spawn) for each, depth in ordered)
        step = self.observation, self.departed, self._masked, self._idle_spawns
        return step, tuple(self.actions), self.globals, tuple(map(type, self.globals)), threads

    def continuation_of(self, thread: Thread) -> tuple[Stack, Frame]:
        """Where a thread goes on. The globals of its last turn are left out, as they mean nothing now."""
        return thread.stack, self.machine.with_globals(thread.frame, self.machine.first.memory.globals)

    def ordered(self) -> dict[Thread, int]:
        """Each thread's depth. It comes before its children, in an order that ignores when they were spawned."""
        lowest: dict[Thread, int] = {}
        for thread in reversed(self.threads()):
            lowest[thread] = min([*thread.effectors[:1], *map(lowest.__getitem__, thread.children)], default=0)
        found, todo = dict[Thread, int](), [self.root]
        while todo:
            thread = todo.pop()
            found[thread] = found[thread.parent] + 1 if thread.parent else 0
            todo += sorted(thread.children, key=lowest.__getitem__, reverse=True)
        return found

    def _act(self, thread: Thread, value: Value) -> None:
        for effector, action in zip(thread.effectors, self.effectors.split(value, thread.effectors), strict=True):
            self.actions[effector] = action if self._is_present(effector) else None
        thread.spawn, self._idle_spawns, self._spawn_count = None, frozenset(), 0
        self._mark_done(thread)

    def _spawn(self, thread: Thread, stop: Acting) -> None:
        handed = self.effectors.handed(stop.action.car, thread.effectors)
        self._spawn_count += 1
        depth = sum(1 for _ in thread.ancestors())
        is_deep_without_acting = self._spawn_count > depth >= MAX_THREAD_DEPTH
        if self._spawn_count > MAX_SPAWNS or is_deep_without_acting:
            raise spawns_for_ever()
        if depth >= MAX_THREAD_DEPTH:
            hint = "a thread that has handed on all its effectors waits for them: repeat with `loop` instead"
            raise ALispError(f"threads nest too deep, past {MAX_THREAD_DEPTH:,}", hints=[hint])
        base, frame = self.machine.spawn(stop)
        child = Thread(handed, thread, (base,), frame, spawn=stop.action)
        thread.effectors = tuple(sorted(set(thread.effectors).difference(handed)))
        thread.children[child] = None
        thread.awaited += 1
        self._wake(child)

    def _finish(self, thread: Thread) -> None:
        parent = thread.parent
        assert parent
        del parent.children[thread]
        if thread.spawn and not thread.children:
            self._idle_spawns |= {thread.spawn}
        for child in thread.children:
            child.parent, parent.children[child] = parent, None
        # A parent that is left with no agents and no children gets the departed ones, and so ends in its turn.
        returned = [each for each in thread.effectors if each not in self.departed or not parent.children]
        parent.effectors = tuple(sorted([*parent.effectors, *returned]))
        self._mark_done(thread)

    def _wake(self, thread: Thread) -> None:
        """Its descendants are done, so it may have its turn."""
        if self.departed and thread.effectors:
            living = tuple([each for each in thread.effectors if each not in self.departed])
            if living or not thread.parent:
                thread.effectors = living
            else:
                thread.frame = self.machine.abandoned(thread.frame)
                return heappush(self._ready, (thread.effectors[0], thread))
        if any(map(self._is_present, thread.effectors)):
            return heappush(self._ready, (thread.effectors[0], thread))
        return self._mark_done(thread)

    def _mark_done(self, thread: Thread) -> None:
        """It has no further turn in this step, which may be all that its parent waits for."""
        if parent := thread.parent:
            parent.awaited -= 1
            if not parent.awaited:
                self._wake(parent)

    def _next_turn(self) -> None:
        self.running = thread = heappop(self._ready)[-1] if self._ready else None
        if thread and self.globals:
            thread.frame = self.machine.with_globals(thread.frame, self.globals)

    def _is_present(self, effector: int) -> bool:
        return not self.personal or (self.observation[effector] is not None and effector not in self.departed)

    def _note_departures(self, observations: tuple[Observation, ...]) -> tuple[Observation, ...]:
        """An agent that has left keeps its last observation. One that has yet to come has None."""
        seen = []
        for effector, each in enumerate(observations):
            last = self.observation and self.observation[effector]
            if type(each) is Departed or (each is None and last is not None):
                self.departed |= {effector}
                each = last if each is None else each.observation
            seen.append(each)
        return tuple(seen)

    def _with_backtrace(self, error: ALispError, thread: Thread, stop: Acting) -> ALispError:
        lines = [trace_line(stop.end.function, stop.end.span), *backtrace(thread.stack[::-1])]
        for ancestor in thread.ancestors():
            lines += backtrace(ancestor.stack[:1])
        return error.at(stop.end.span, lines)


def spawns_for_ever() -> ALispError:
    return ALispError(
        "threads spawn for ever here without reaching an action",
        hints=["only actions take time, so a thread should act before it returns or spawns again"],
    )
