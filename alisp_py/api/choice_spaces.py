"""The spaces of `as_env`: joint states as observations, with bounds that are known beforehand."""

from __future__ import annotations

import math
import multiprocessing
import random
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from alisp_py.diagnostics import ALispError, whole_number
from alisp_py.environments.observations import integers_of
from alisp_py.environments.pettingzoo import Agents, Departed
from alisp_py.environments.seeds import reproducibly
from alisp_py.joint.menus import Menus
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import Position, Rollout, Stepper
from alisp_py.joint.task import Task
from alisp_py.joint.team import Stack
from alisp_py.joint.team_states import TeamStates
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.runtime import deep_stack, observed
from alisp_py.syntax.data import Cons, Value

OVER, STARTING = 0, 1  # the numbers of the two positions that are not choices
MAX_LISTED = 100_000  # joint states; more are sampled
SAMPLED = 20_000  # moves of random play
SAMPLED_FOR_NETWORKS = 2_000  # fewer do, as a variable that holds numbers takes one input however many they are
SPARE_VALUES, SPARE_JOINT_STATES = 16, 100_000


class BoundedNumbering:
    """Numbers what it is shown, in order, up to a size."""

    def __init__(self, what: str, known: Iterable[Hashable], room: int | None, spare: int | None = None) -> None:
        """`room` is the user's number of spare values. The default is `spare`, or a few more than are known."""
        self.what, self._is_room_given = what, room is not None
        self.numbers = {item: number for number, item in enumerate(dict.fromkeys(known))}
        spare = spare or len(self.numbers) + SPARE_VALUES
        self.size = max(len(self.numbers) + (spare if room is None else room), 1)

    def __call__(self, item: Hashable) -> int:
        if item in self.numbers:
            return self.numbers[item]
        if len(self.numbers) == self.size:
            raise ALispError(
                f"the observation space has room for {self.size:,} {self.what}, and there are more",
                hints=["`as_env(room=N)` leaves room for N more than were found beforehand"],
            )
        if multiprocessing.current_process().daemon and not self._is_room_given:  # a vector environment's worker
            raise ALispError(
                f"there are more {self.what} than were found beforehand, which processes would number differently",
                hints=["use a vector environment in one process", "`as_env(room=N)` lets each process number N more"],
            )
        return self.numbers.setdefault(item, len(self.numbers))


class ChoiceSpaces:
    """The spaces' sizes come from a model. With none they come from seeded random play, with room for more."""

    observation_space: spaces.Space[Any]

    def __init__(self, task: Task, room: int | None, samples: int) -> None:
        self.task, self.stepper = task, Stepper(Menus(task, Scheme()))
        room = None if room is None else whole_number("the room", room, 0)
        listed = self.stepper.listed(MAX_LISTED)
        found = _sampled(self.stepper, samples) if listed is None else listed
        choices = [choice for function in task.linked.running() for choice in choices_in(function)]
        self.width = max([1, *(len(choice.targets) for choice in choices)])
        self._build_space(map(self._note_width, found), room if listed is None else 0)

    def observe(self, position: Position | None, raw: Any) -> Any:
        """The position is None once the episode has terminated. `raw` is the environment's own observation."""
        raise NotImplementedError

    def _build_space(self, found: Iterable[Position], room: int | None) -> None:
        raise NotImplementedError

    def _note_width(self, position: Position) -> Position:
        self.width = max(self.width, len(position.frames))
        return position

    def _state(self, position: Position) -> tuple[Hashable, ...]:
        """The state's values. With threads, one more says where the others stand and what they have given."""
        states = self.task.states
        if isinstance(states, TeamStates):
            return *states.values(position.state), states.others_text(position.state) if position.frames else None
        return states.values(position.state)


class TabularSpaces(ChoiceSpaces):
    """One number for the whole joint state."""

    def _build_space(self, found: Iterable[Position], room: int | None) -> None:
        known = [OVER, STARTING, *(self._key(position) for position in found if position.frames)]
        self._numbering = BoundedNumbering("joint states", known, room, SPARE_JOINT_STATES)
        self._number = self.stepper.cached(lambda position: self._numbering(self._key(position)))
        self.observation_space = spaces.Discrete(self._numbering.size)

    def observe(self, position: Position | None, raw: Any) -> int:
        return OVER if position is None else self._number(position) if position.frames else STARTING

    def _key(self, position: Position) -> Hashable:
        return position.stack, position.stop, self._state(position)


class CategoricalSpaces(ChoiceSpaces):
    """A number for the choice with its live variables, one for each level of the stack, and one for each variable."""

    def _build_space(self, found: Iterable[Position], room: int | None) -> None:
        found = list(dict.fromkeys(found))
        choices = [position for position in found if position.frames]
        self._depth = max([1, *(len(position.stack) for position in choices)])
        callers = [self._callers(stack) for stack in dict.fromkeys([(), *(position.stack for position in choices)])]
        rows = [*map(self._state, {position.state: position for position in [*found, *choices]}.values())]
        variables = dict(zip(self.task.states.variables, _declared_values(self.task), strict=True))
        if self.task.threaded:
            variables["the other threads"] = None
        self._parts = [
            BoundedNumbering("machine states", [OVER, STARTING, *(position.stop for position in choices)], room)
        ]
        self._parts += [BoundedNumbering("pending calls", level, room) for level in zip(*callers, strict=True)]
        self._parts += [
            BoundedNumbering(f"values of `{name}`", declared or (row[at] for row in rows), 0 if declared else room)
            for at, (name, declared) in enumerate(variables.items())
        ]
        self._numbers = self.stepper.cached(self._numbers_anew)
        self.observation_space = spaces.MultiDiscrete([each.size for each in self._parts])

    def observe(self, position: Position | None, raw: Any) -> Any:
        return np.array([OVER] * len(self._parts) if position is None else self._numbers(position), np.int64)

    def _numbers_anew(self, position: Position) -> list[int]:
        stop, stack = (position.stop, position.stack) if position.frames else (STARTING, ())
        items = stop, *self._callers(stack), *self._state(position)
        return [numbering(item) for numbering, item in zip(self._parts, items, strict=True)]

    def _callers(self, stack: Stack) -> list[Stack]:
        """Level by level, as whole stacks can be exponentially many. The last level holds all that are deeper."""
        return [*(stack[level : level + 1] for level in range(self._depth - 1)), stack[self._depth - 1 :]]


class NetworkSpaces(ChoiceSpaces):
    """The environment's own observation, and beside it the machine state as the inputs of a network."""

    def _build_space(self, found: Iterable[Position], room: int | None) -> None:
        self._inputs = BoundedNumbering("inputs", (name for position in found for name, _ in _inputs(position)), room)
        own = self.task.environment.gym.observation_space
        if isinstance(own, Agents):
            if any(part != own[0] for part in own):
                raise ALispError("`raw` gives each thread its own agent's observation, so their spaces must be equal")
            own = own[0]
        # Learners take a Dict of one level, so one that is there already gets a further key.
        self._is_merged = isinstance(own, spaces.Dict) and "program" not in own.spaces
        parts = {str(key): own[key] for key in own} if self._is_merged else {"observation": own}  # type: ignore
        program = spaces.Box(-np.inf, np.inf, (self._inputs.size,))
        self.observation_space = spaces.Dict({**parts, "program": program})

    def observe(self, position: Position | None, raw: Any) -> Any:
        program = np.zeros(self._inputs.size, np.float32)
        for name, value in _inputs(position) if position else ():
            program[self._inputs(name)] = value
        if agents := self.task.environment.agents:
            thread = position and position.team and position.team.running
            raw = raw.get(agents.names[thread.effectors[0]] if thread else None, next(iter(raw.values())))
            raw = raw.observation if type(raw) is Departed else raw
        parts = {str(key): value for key, value in raw.items()} if self._is_merged else {"observation": raw}
        return {**parts, "program": program}


def is_open_ended(task: Task) -> bool:
    """Whether new joint states would keep turning up, so that no numbering could hold them."""
    states, environment = task.states, task.environment
    is_unbounded = environment.layout.size == math.inf and not states.declared
    return is_unbounded or (environment.continuous and states.transient) or (task.threaded and states.many)


@deep_stack
def choice_spaces(task: Task, *, tabular: bool, raw: bool, room: int | None) -> ChoiceSpaces:
    if raw and tabular:
        raise ALispError("an observation is either `raw` or `tabular`, not both")
    if raw:
        return NetworkSpaces(task, room, SAMPLED_FOR_NETWORKS)
    task.states.require_discrete()
    return (TabularSpaces if tabular else CategoricalSpaces)(task, room, SAMPLED)


def _inputs(position: Position) -> Iterator[tuple[Hashable, float]]:
    """A name and a value for each input that is not zero: the choice, the calls under way, and their variables."""
    if not position.frames:
        return
    for depth, pending in enumerate(position.stack):
        yield (depth, pending.site), 1.0
        yield from _encoded((depth, pending.site), (*pending.values, *pending.heap))
    end, first = position.stop.end, position.frames[0]
    live = {
        each: value for frame in position.frames for each, value in zip(frame.point.live, frame.values, strict=True)
    }
    live.pop(end.result, None)  # type: ignore[arg-type]
    yield end, 1.0
    for variable, value in live.items():
        yield from _encoded(variable, [value])
    yield from _encoded("memory", (*first.memory.globals, *first.memory.heap))
    if position.team and position.team.running:
        yield from ((("holds", effector), 1.0) for effector in position.team.running.effectors)
        for effector, action in enumerate(position.team.actions):
            if type(action) is int:
                yield ("gave", effector, action), 1.0
            elif action is not None:
                yield from _encoded(("gave", effector), [observed(action)])


def _encoded(name: Hashable, values: Iterable[Value]) -> Iterator[tuple[Hashable, float]]:
    """A number is an input, a list has inputs for its elements, and any other value is one-hot."""
    for index, value in enumerate(values):
        if isinstance(value, Real):
            yield (name, index), float(value)
        elif isinstance(value, Cons):
            yield from _encoded((name, index), [value.car, value.cdr])
        else:
            yield (name, index, value), 1.0


def _sampled(stepper: Stepper, count: int) -> Iterator[Position]:
    """Positions from seeded random play. They are not kept in a list, as each may hold an image."""

    def random_play() -> Iterator[Position]:
        while True:
            rollout = Rollout(stepper, environment, random.getrandbits(32))
            while not rollout.over:
                yield rollout.position
                if rollout.acting:
                    rollout.act()
                else:
                    rollout.choose(random.choice(rollout.allowed()))

    with reproducibly(0), closing(stepper.task.environment.twin()) as environment:
        yield from islice(random_play(), count)


def _declared_values(task: Task) -> list[range | None]:
    """The values of each variable of the state, where the environment's own space gives them."""
    space = None if task.states.declared or task.environment.agents else task.environment.gym.observation_space
    parts = []
    if isinstance(space, spaces.Dict):
        parts = [space[key] for key in sorted(space, key=str)]
    elif isinstance(space, spaces.Tuple | spaces.MultiDiscrete):
        parts = [space[index] for index in range(len(task.states.variables))]
    elif isinstance(space, spaces.Discrete):
        parts = [space]
    ranges = [integers_of(part) if isinstance(part, spaces.Discrete) and part.n <= 10**6 else None for part in parts]
    return ranges or [None] * len(task.states.variables)
