"""A run whose values come from networks. With a replay memory, it trains them after every step."""

from __future__ import annotations

from typing import Any

import numpy as np

from alisp_py.joint.menus import Menu
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.neural.graph import NeuralGraph
from alisp_py.learning.neural.layout import Replay
from alisp_py.learning.neural.steps import START, entry_point
from alisp_py.learning.outline_run import OutlineRun


class NeuralRun(OutlineRun):
    graph: NeuralGraph

    def __init__(self, graph: NeuralGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        super().__init__(graph, seed, dynamics, **settings)
        self.replay: Replay | None = None
        self._learns = self.cursor["learns"]

    def _decide(self, ahead: list[Menu], reward: float | None, ending: int) -> int:
        graph, outline = self.graph, self._outline
        replay = self.replay if self._learns[0] else None
        inputs = np.array(graph.inputs_of(ahead, self._snapshot), np.float32)
        model = graph.model
        if len(inputs):
            entry_point("evaluate", 0, model, 0, inputs)(self.core, model, outline.number, inputs)
        if replay is None:
            return super()._decide(ahead, reward, ending)
        entry_point("explore", 0, replay, True)(self.core, replay, bool(ahead) and outline.chooses)
        request = super()._decide(ahead, reward, ending)
        arguments = model, replay, outline.number, inputs, reward or 0.0, START if reward is None else ending
        entry_point("learn", 0, *arguments)(self.core, *arguments)
        return request
