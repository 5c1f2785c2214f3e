"""A run of the kernel for a team. Each turn of a thread is one decision, on that thread's own stack.

A thread learns from its own next turn, as its three parts are cut at its own calls and returns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from operator import attrgetter
from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import Action
from alisp_py.environments.boundary import Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.execution import Execution
from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.team import Team, Thread
from alisp_py.language.ir import Finish
from alisp_py.language.machine import Acting, Frame
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.kernel import layout
from alisp_py.learning.kernel.layout import (
    ACTING,
    DECIDING,
    ENDING,
    NEED_STEP,
    NEVER,
    STARTED,
    STARTING,
    STEPPED,
    TERMINATED,
    TRUNCATED,
)
from alisp_py.learning.outline_run import OutlineRun
from alisp_py.learning.outlines import OutlineGraph

_FRESH_LEVEL = np.zeros((), layout.LEVEL)


class Parked(Execution):
    """A thread between two of its turns, with its levels of the kernel's stack and what has happened since."""

    def __init__(self, menus: Menus, thread: Thread) -> None:
        super().__init__(menus)
        self.thread, self.base = thread, thread.stack[0] if thread.stack else None
        self.levels: Any = None
        self.transitions: Any = None  # of the replay memory, one for each level
        self.reward, self.discount, self.steps = 0.0, 1.0, 0
        self.deviations = 0  # of the whole team, up to its turn

    @property
    def frame(self) -> Frame:
        return self.thread.frame

    def end_turn(self, team: Team, step: Step) -> None:
        assert isinstance(step.stop, Acting)
        team.take(tuple(self.callers(len(self.under_way) - 1)), step.stop)


def copied(team: Team, parked: dict[Thread, Parked]) -> tuple[Team, dict[Thread, Parked]]:
    twin, twins = team.copy(), {}
    for thread, its_twin in zip(team.threads(), twin.threads(), strict=True):
        if thread in parked:
            twins[its_twin] = each = copy(parked[thread])
            each.thread, each.under_way = its_twin, [*each.under_way]
    return twin, twins


class TeamRun(OutlineRun):
    def __init__(self, graph: OutlineGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        if settings.get("hierarchical_greedy"):
            raise ALispError("a program with threads cannot decide every step from root: it would spawn them again")
        super().__init__(graph, seed, dynamics, **settings)
        self.team: Team
        self.parked: dict[Thread, Parked] = {}
        self.on_turn: Callable[[Thread], object] | None = None  # it is called while the thread's values are at hand
        self._finished: Parked | None = None  # a thread that has just returned, and is paid the next turn's value
        self._bytes = self.stack.data.cast("B")
        self._discounts, self._since = self.stack["discount"], self.stack["since"]
        self._phase, self._depth, self._state, self._reward, self._frame = (
            self.cursor[name] for name in ("phase", "depth", "state", "reward", "frame")
        )
        self._is_counted = False  # the kernel has counted the step that this turn follows
        self._deviated, self._mate_share = self.cursor["deviated"], self.cursor["mate_share"]
        self._deviations = 0  # turns on which a thread took an option other than its best

    def act(self, observation: Observation, reward: float | None = None) -> Action:
        if reward is None:
            self.start(self.task.new_team(self.graph.source.machine, observation))
        else:
            self._observe(observation, reward)
        return self.take_turns()

    def advance(self, environment: Environment, stop_at: int) -> None:
        for _ in range(stop_at - self.get("steps")):
            if self._phase[0] == STARTING:
                self.cursor["noted"] = 0
                self.act(self.reset(environment))
            observation, reward, terminated, truncated = environment.step(self.team.action)
            self._observe(observation, reward)
            if terminated or truncated or self.get("episode_steps") + 1 >= self.task.episode_limit:
                self._end_episode(terminated)
            else:
                self.take_turns()
                self._phase[0] = ACTING

    def start(self, team: Team, parked: dict[Thread, Parked] | None = None) -> None:
        """Goes to the start of a step. Without `parked`, that is the start of an episode."""
        self.team, self.parked, self._finished = team, parked or {}, None
        self._is_counted, self.cursor["stop_at"] = False, NEVER

    def take_turns(self, ending: int = 0) -> Action:
        team = self.team
        while thread := team.running:
            parked = self.parked.get(thread) or self.parked.setdefault(thread, Parked(self.graph.source, thread))
            self.execution = parked
            request = self._decided(self._resume(parked, team.view(), ending))
            step = parked.take(*self._outline.paths[request - NEED_STEP])
            if self.on_turn:
                self.on_turn(thread)
            self._park(parked)
            if self._finished:
                self._end_options(self._finished, float(self.graph.ahead[0]["total"]), team.view())
            parked.end_turn(team, step)
            self._finished = self.parked.pop(thread) if type(step.site) is Finish else None
        return team.action

    def answer(self, state: int, reward: float = 0.0, ending: int = 0) -> int:
        if self._is_counted:
            if self._phase[0] == STARTED:
                self._depth[0], self.stack[0] = 0, _FRESH_LEVEL
            self._phase[0] = ENDING if ending == TERMINATED else DECIDING
            self._state[0], self._reward[0], self._frame[0] = state, reward, 0
        return super().answer(state, reward, ending)

    def _decided(self, request: int) -> int:
        """After a truncation the kernel decides, but does not ask for the step."""
        if request >= NEED_STEP:
            return request
        return NEED_STEP + int(self.graph.options[self.stack[self._depth[0]]["option"]]["action"])

    def _observe(self, observation: Observation, reward: float) -> None:
        self.team.observe(observation)
        self._is_counted, discount = False, self._step_discount()
        for parked in self._waiting():
            parked.reward += parked.discount * reward
            parked.discount *= discount
            parked.steps += 1

    def _waiting(self) -> Iterable[Parked]:
        """Those that have yet to learn what followed their turn."""
        return [*self.parked.values(), self._finished] if self._finished else self.parked.values()

    def _end_episode(self, terminated: bool) -> None:
        """After a truncation the threads take one more turn, to bootstrap from. One that still waits has none."""
        self.cursor["stop_at"] = 0  # or the kernel would begin the next episode
        if not terminated:
            self.take_turns(TRUNCATED)
        for parked in sorted(self._waiting(), key=attrgetter("steps")):  # the first has just the last step's reward
            if parked.steps:
                self._end_options(parked, 0.0, self.team.view(parked.thread))
        self._phase[0] = STARTING

    def _end_options(self, parked: Parked, value: float, view: Any) -> None:
        """Ends all that a thread has under way, with this much more to come."""
        stop_at, self.cursor["stop_at"] = self.get("stop_at"), 0
        self.execution = parked
        parked.reward += parked.discount * value
        self._resume(parked, view, TERMINATED)
        self.cursor["stop_at"] = stop_at

    def _resume(self, parked: Parked, view: Any, ending: int) -> int:
        """Shows the kernel what has followed a turn. With no turn before, it starts afresh."""
        if parked.levels is None:
            self._phase[0], reward = STARTED, None
        else:
            self._unpark(parked)
            self._phase[0], reward = STEPPED, parked.reward
        request = self._arrive(view, reward, ending)
        self._is_counted = True
        return request

    def _park(self, parked: Parked) -> None:
        parked.levels = self._bytes[: (int(self._depth[0]) + 1) * layout.LEVEL.itemsize].tobytes()
        parked.reward, parked.discount, parked.steps = 0.0, 1.0, 0
        self._deviations += bool(self._deviated[0])
        parked.deviations, self._deviated[0] = self._deviations, False

    def _unpark(self, parked: Parked) -> None:
        self._bytes[: len(parked.levels)] = parked.levels
        self._depth[0] = depth = len(parked.levels) // layout.LEVEL.itemsize - 1
        self._discounts[depth] = parked.discount
        self._mate_share[0] = (self._deviations > parked.deviations) / max(len(self.parked) - 1, 1)
        if not parked.steps:
            self._since[: depth + 1] -= 1  # they were begun before this decision

    def _step_discount(self) -> float:
        return self.get("discount")
