"""Runs whose values come from networks. With a replay memory, they train them after every step."""

from __future__ import annotations

from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError
from alisp_py.joint.menus import Menu
from alisp_py.joint.symbolic.menus import SymbolicMenus
from alisp_py.learning.dynamics import Dynamics
from alisp_py.learning.neural.graph import NeuralGraph
from alisp_py.learning.neural.layout import AVERAGED, ONLINE, Replay
from alisp_py.learning.neural.steps import START, explore, remember_step
from alisp_py.learning.neural.updates import update
from alisp_py.learning.neural.values import compute_outputs, fill_decision, list_decision
from alisp_py.learning.outline_run import OutlineRun
from alisp_py.learning.team_run import Parked, TeamRun


class NeuralRun(OutlineRun):
    graph: NeuralGraph

    def __init__(self, graph: NeuralGraph, seed: int | list[int], dynamics: Dynamics, **settings: Any) -> None:
        super().__init__(graph, seed, dynamics, **settings)
        self.replay: Replay | None = None
        self._learns = self.cursor["learns"]

    def _decide(self, ahead: list[Menu], reward: float | None, ending: int) -> int:
        outline, replay = self._outline, self.replay if self._learns[0] else None
        try:
            inputs = np.array(self.graph.inputs_of(ahead, self._snapshot), np.float32)
        except ALispError:
            if isinstance(self.graph.source, SymbolicMenus):  # ordinary code gives the fault its callers
                self.graph.source.fall_back()
                self.execution.look_ahead(self._snapshot)
            raise
        nets = self.graph.network_arrays
        if len(inputs):  # while learning, the online weights act: they find out sooner that an option gets nowhere
            rows = list_decision(nets, outline.number, inputs, bool(replay))
            compute_outputs(nets, ONLINE if replay else AVERAGED, rows, inputs)
            fill_decision(self.core, nets)
        if replay is None:
            return super()._decide(ahead, reward, ending)
        explore(self.core, replay, bool(ahead) and outline.chooses)
        request = super()._decide(ahead, reward, ending)
        if remember_step(self.core, nets, replay, inputs, reward or 0.0, START if reward is None else ending):
            update(self.core, nets, replay)
        return request


class NeuralTeamRun(TeamRun, NeuralRun):
    """All threads share the networks and the replay memory, and each has its own transitions under way."""

    def _park(self, parked: Parked) -> None:
        super()._park(parked)
        if self.replay:
            parked.transitions = self.replay.levels[: len(parked.under_way)].copy()

    def _resume(self, parked: Parked, view: object, ending: int) -> int:
        if self.replay and parked.transitions is not None:
            self.replay.levels[: len(parked.transitions)] = parked.transitions
            self.replay.progress["depth"], self.replay.progress["stride"] = len(parked.transitions) - 1, parked.steps
        return super()._resume(parked, view, ending)

    def _step_discount(self) -> float:
        return self.replay.progress["discount"].item() if self.replay else super()._step_discount()
