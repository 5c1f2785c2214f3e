"""Numbers for joint states, as a Gymnasium space needs them: with bounds that are known beforehand."""

from __future__ import annotations

import random
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice

from gymnasium import spaces

from alisp_py.diagnostics import ALispError, whole_number
from alisp_py.environments.factory import reproducibly
from alisp_py.environments.model import Model
from alisp_py.environments.observations import integers_of
from alisp_py.joint.menus import Menus
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.stepper import REMEMBERED, Place, Stack, Walk, Walker
from alisp_py.joint.task import Task
from alisp_py.language.compilation.linking import choices_in
from alisp_py.language.runtime import deep_stack

OVER, STARTING = 0, 1  # the numbers of the two places that are not choices
MAX_LISTED = 100_000  # joint states; more are sampled
SAMPLED = 10_000
SPARE_VALUES, SPARE_JOINT_STATES = 16, 100_000

Joint = tuple[Place, int]


class Numbers:
    """Numbers what it is shown, in order, up to a size."""

    def __init__(self, what: str, known: Iterable[Hashable], room: int | None) -> None:
        """By default there is room for as many again, and a few more."""
        self.what = what
        self.numbers = {item: number for number, item in enumerate(dict.fromkeys(known))}
        self.size = max(len(self.numbers) + (len(self.numbers) + SPARE_VALUES if room is None else room), 1)

    def __call__(self, item: Hashable) -> int:
        if item not in self.numbers and len(self.numbers) == self.size:
            raise ALispError(
                f"the observation space has room for {self.size:,} {self.what}, and there are more",
                hints=["`as_env(room=N)` leaves room for N more than were found beforehand"],
            )
        return self.numbers.setdefault(item, len(self.numbers))


class JointNumbering:
    """It lists the joint states from a model. Failing that it samples them, always alike, and leaves room for more."""

    @deep_stack
    def __init__(self, task: Task, *, tabular: bool, room: int | None) -> None:
        self.task, self.tabular = task, tabular
        self.walker = walker = Walker(Menus(task, Scheme()))
        self._remembered = lru_cache(REMEMBERED)(self._numbers)
        room = None if room is None else whole_number("the room", room, 0)
        task.states.require_discrete()
        listed = _listed(walker, task.environment.model)
        found = _sampled(walker) if listed is None else listed
        room = room if listed is None else 0
        choices = [(place, state) for place, state in found if place.frames]
        widths = [len(choice.targets) for function in task.linked.running() for choice in choices_in(function)]
        self.width = max([1, *widths, *(len(place.frames) for place, _ in choices)])
        if tabular:
            known = [OVER, STARTING, *((place, task.states.values(state)) for place, state in choices)]
            self._parts = [Numbers("joint states", known, SPARE_JOINT_STATES if room is None else room)]
            return
        places = dict.fromkeys(place for place, _ in choices)
        self._depth = max([1, *(len(place.stack) for place in places)])
        callers = [self._callers(stack) for stack in ((), *(place.stack for place in places))]
        self._parts = [Numbers("machine states", [OVER, STARTING, *(place.stop for place in places)], room)]
        self._parts += [Numbers("pending calls", level, room) for level in zip(*callers, strict=True)]
        rows = [task.states.values(state) for state in dict.fromkeys(state for _, state in found)]
        self._parts += [
            Numbers(f"values of `{name}`", declared or (row[at] for row in rows), 0 if declared else room)
            for at, (name, declared) in enumerate(zip(task.states.variables, _declared_values(task), strict=True))
        ]

    @property
    def sizes(self) -> list[int]:
        return [each.size for each in self._parts]

    def numbers(self, walk: Walk) -> list[int]:
        if walk.terminated:
            return [OVER] + [0] * (len(self._parts) - 1)
        return self._remembered(walk.place if walk.place.frames else OVER if walk.over else STARTING, walk.state)

    @deep_stack
    def _numbers(self, place: Place | int, state: int) -> list[int]:
        """Away from a choice the machine has no number of its own, but the state is still told."""
        values = self.task.states.values(state)
        items: list[Hashable]
        if isinstance(place, int):
            items = [place] if self.tabular else [place, *self._callers(()), *values]
        else:
            items = [(place, values)] if self.tabular else [place.stop, *self._callers(place.stack), *values]
        return [numbers(item) for numbers, item in zip(self._parts, items, strict=True)]

    def _callers(self, stack: Stack) -> list[Stack]:
        """Level by level, as whole stacks can be exponentially many. The last level holds all that are deeper."""
        return [*(stack[level : level + 1] for level in range(self._depth - 1)), stack[self._depth - 1 :]]


def _listed(walker: Walker, model: Model | None) -> list[Joint] | None:
    """Every joint state that can be reached, if there is a model and they are few enough."""
    if model is None or model.start_count > MAX_LISTED:
        return None
    states = walker.task.states

    def arrival(observation: Hashable, acted: Place | None) -> Joint:
        state = states.number(observation)
        return walker.arrive(state, acted), state

    found = list(dict.fromkeys(arrival(start, None) for _, start in model.starts()))
    seen = set(found)
    for place, state in found:
        if place.frames:
            later = [(onward, state) for onward in walker.onward(place, state) if onward]
        else:
            outcomes = model.outcomes(states.observations[state], walker.action(place))
            later = [arrival(observation, place) for _, observation, _, terminated in outcomes if not terminated]
        found += [each for each in dict.fromkeys(later) if each not in seen]
        seen.update(later)
        if len(found) > MAX_LISTED:
            return None
    return found


def _sampled(walker: Walker) -> list[Joint]:
    def wander() -> Iterator[Joint]:
        while True:
            walk = Walk(walker, environment, random.getrandbits(32))
            while not walk.over:
                yield walk.place, walk.state
                if walk.acting:
                    walk.act()
                else:
                    walk.choose(random.choice(walk.allowed()))

    with reproducibly(0), closing(walker.task.environment.twin()) as environment:
        return list(islice(wander(), 2 * SAMPLED))


def _declared_values(task: Task) -> list[range | None]:
    """The values of each variable of the state, where the environment's own space gives them."""
    space, parts = None if task.states.declared else task.environment.gym.observation_space, []
    if isinstance(space, spaces.Dict):
        parts = [space[key] for key in sorted(space, key=str)]
    elif isinstance(space, spaces.Tuple | spaces.MultiDiscrete):
        parts = [space[index] for index in range(len(task.states.variables))]
    elif isinstance(space, spaces.Discrete):
        parts = [space]
    ranges = [integers_of(part) if isinstance(part, spaces.Discrete) and part.n <= 10**6 else None for part in parts]
    return ranges or [None] * len(task.states.variables)
