"""A run of a program that has no choices, and so needs neither menus nor the kernel to act."""

from __future__ import annotations

from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.environments.action_masks import unmasked
from alisp_py.environments.actions import Action
from alisp_py.environments.observations import Observation
from alisp_py.joint.stepper import Stack, Stepper
from alisp_py.language.machine import Acting, Frame, backtrace
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.outline_run import OutlineRun
from alisp_py.learning.outlines import OutlineGraph


class DirectRun(OutlineRun):
    def __init__(self, graph: OutlineGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        super().__init__(graph, seed, dynamics, **settings)
        self._machine, self._stepper = graph.source.machine, Stepper(graph.source)
        self._goes_on: tuple[Stack, Frame] = (), self._machine.first

    def act(self, observation: Observation, reward: float | None = None) -> Action:
        if self.traced:
            return super().act(observation, reward)
        machine, runtime = self._machine, self._machine.runtime
        stack, frame = ((), machine.first) if reward is None or self._hierarchical_greedy else self._goes_on
        runtime.observation, runtime.deadline = unmasked(observation), 0.0
        machine.forget()
        found = self._stepper.next_stop(stack, frame)
        if found is None:
            raise self._stepper.no_way_to_act(stack, frame, self.task.states.visit(observation))
        stack, stop = found
        assert isinstance(stop, Acting)
        self._goes_on = stack, stop.after
        try:
            return self.task.action(stop.action)
        except ALispError as error:
            raise error.at(stop.end.span, backtrace(stack[::-1])) from None
