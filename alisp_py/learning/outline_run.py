"""A run of the kernel over outlines, beside the program's real execution."""

from __future__ import annotations

from typing import Any

from alisp_py.diagnostics import ALispError
from alisp_py.environments.actions import Action
from alisp_py.environments.boundary import Environment
from alisp_py.environments.observations import Observation
from alisp_py.joint.menus import Menu
from alisp_py.joint.symbolic.execution import execution_of
from alisp_py.language.machine import backtrace
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.kernel.layout import DONE, NEED_START, NEED_STEP, STARTED, TERMINATED, TRUNCATED
from alisp_py.learning.outlines import Outline, OutlineGraph
from alisp_py.learning.run import Run


class OutlineRun(Run):
    graph: OutlineGraph

    def __init__(self, graph: OutlineGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        super().__init__(graph, seed, dynamics, **settings)
        self.execution = execution_of(graph.source)
        self._hierarchical_greedy = settings.get("hierarchical_greedy", False)
        self._snapshot = 0
        self._outline = Outline(())

    @property
    def state(self) -> int:
        return self._snapshot

    def act(self, observation: Observation, reward: float | None = None) -> Action:
        if reward is None:
            self.cursor["phase"] = STARTED
        return self._action(self._arrive(observation, reward, 0))

    def advance(self, environment: Environment, stop_at: int) -> None:
        self.cursor["stop_at"] = stop_at
        request = self.answer(0)
        while request != DONE:
            if request == NEED_START:
                request = self._arrive(self.reset(environment), None, 0)
            else:
                observation, reward, terminated, truncated = environment.step(self._action(request))
                request = self._arrive(observation, reward, TERMINATED if terminated else TRUNCATED if truncated else 0)

    def menu_at(self, depth: int) -> tuple[Menu, int]:
        under_way = self.execution.under_way
        return under_way[depth] if depth < len(under_way) else super().menu_at(depth)

    def _arrive(self, observation: Observation, reward: float | None, ending: int) -> int:
        """Shows the kernel a start, which has no reward, or the result of a step. Gives its next request."""
        execution, graph = self.execution, self.graph
        self._snapshot = snapshot = self.task.states.snapshot(observation)
        if reward is None or self._hierarchical_greedy:
            execution.under_way.clear()
        elif graph.has_pseudo_rewards and self.get("learns"):
            for depth, option in enumerate(self.stack["option"][: len(execution.under_way)]):
                graph.pseudo_rewards[option] = graph.source.pseudo_reward(execution.step_at(depth), snapshot)
        ahead = [] if ending == TERMINATED else execution.look_ahead(snapshot)
        if ahead:
            self._outline = graph.outline(ahead)
        return self._decide(ahead, reward, ending)

    def _decide(self, ahead: list[Menu], reward: float | None, ending: int) -> int:
        return self.answer(self.graph.state(self._outline, self._snapshot) if ahead else 0, reward or 0.0, ending)

    def _action(self, request: int) -> Action:
        try:
            step = self.execution.take(*self._outline.paths[request - NEED_STEP])
            return self.graph.source.action(step, self._snapshot)
        except ALispError as error:
            raise error.at(None, backtrace(self.execution.callers(len(self.execution.under_way) - 1)[::-1])) from None

    def _with_callers(self, error: ALispError) -> ALispError:
        return self.execution.with_callers(error, min(self.get("depth"), len(self.execution.under_way) - 1))
