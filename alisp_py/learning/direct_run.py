"""A run of a program that has no choices, and so needs neither menus nor the kernel to act."""

from __future__ import annotations

from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import unmasked
from alisp_py.environments.actions import Action
from alisp_py.environments.observations import Observation
from alisp_py.joint.stepper import Position, Stack, Stepper
from alisp_py.language.machine import Acting, Calling, Choosing, Returning, backtrace
from alisp_py.language.runtime import visible
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.outline_run import OutlineRun
from alisp_py.learning.outlines import OutlineGraph

SHORT = 50  # stops before an action, or calls on the stack; past that the stepper goes on, to tell what is endless


class DirectRun(OutlineRun):
    def __init__(self, graph: OutlineGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        super().__init__(graph, seed, dynamics, **settings)
        self._machine, self._stepper = graph.source.machine, Stepper(graph.source)
        self._acted: tuple[Stack, Acting] | None = None

    def act(self, observation: Observation, reward: float | None = None) -> Action:
        if self.traced:
            return super().act(observation, reward)
        acted = None if reward is None or self._hierarchical_greedy else self._acted
        self._acted = stack, stop = self._next_action(observation, acted) or self._slowly(observation, acted)
        try:
            return self.task.action(stop.action)
        except ALispError as error:
            raise error.at(stop.end.span, backtrace(stack[::-1])) from None

    def _next_action(self, observation: Observation, acted: tuple[Stack, Acting] | None) -> tuple[Stack, Acting] | None:
        machine, runtime = self._machine, self._machine.runtime
        stack, frame = (acted[0], acted[1].after) if acted else ((), machine.first)
        runtime.observation, runtime.deadline = unmasked(observation), 0.0
        try:
            for _ in range(SHORT if len(stack) < SHORT else 0):
                stop = machine.advance(frame)
                if type(stop) is Acting:
                    return stack, stop
                if type(stop) is Returning:
                    stack, frame = stack[:-1], machine.resume(stack[-1] if stack else None, stop)
                elif type(stop) is Calling:
                    stack, frame = (*stack, stop.pending), stop.callee
                    machine.forget()
                elif type(stop) is Choosing:  # a long loop has paused
                    (frame,) = stop.options
        except ALispError as error:
            raise error.at(visible(stack[-1].site.span) if stack else None, backtrace(stack[::-1])) from None
        return None

    def _slowly(self, observation: Observation, acted: tuple[Stack, Acting] | None) -> tuple[Stack, Acting]:
        position = self._stepper.arrive(observation, acted and Position(*acted, 0))
        assert isinstance(position.stop, Acting)
        return position.stack, position.stop
