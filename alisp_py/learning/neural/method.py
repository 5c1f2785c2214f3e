"""The neural learner, as `Learner` drives it."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from alisp_py.diagnostics import Diagnostic, warning
from alisp_py.joint.networks import Network
from alisp_py.joint.policy import Policy
from alisp_py.joint.transfer import Transfer
from alisp_py.language.machine import MAX_SUBROUTINE_DEPTH
from alisp_py.learning.kernel.layout import NONE
from alisp_py.learning.method import Method
from alisp_py.learning.neural import layout
from alisp_py.learning.neural.layout import Replay
from alisp_py.learning.neural.run import NeuralRun
from alisp_py.learning.neural.saved_replay import recall, remember
from alisp_py.learning.neural.settings import HYPERPARAMETERS

SEEN_BEFORE = 10_000  # how many steps the statistics of a network with no memory are taken to rest on


class Neural(Method):
    # A step with its update costs several of an evaluation's, and a network's policy can get worse at any time.
    evaluation_share, significance = 0.1, 1.0

    def __init__(self, run: NeuralRun, learning_rate: float | None, epsilon: float | None) -> None:
        self.graph, self.weights, discount = run.graph, run.graph.weights, run.task.discount
        self.replay = run.replay = Replay(
            HYPERPARAMETERS,
            np.zeros(1, layout.PROGRESS),
            np.zeros(HYPERPARAMETERS.replay_transitions, layout.TRANSITION),
            np.zeros(HYPERPARAMETERS.replay_numbers, np.float32),
            np.full(MAX_SUBROUTINE_DEPTH + 1, NONE),
        )
        self._settings = {
            "learning_rate": learning_rate or HYPERPARAMETERS.learning_rate,
            "epsilon": -1 if epsilon is None else epsilon,
            "picks_discount": discount == 1,
            "stride": 1,
            "diverged_at": 0,
        }
        run.set(greedy_calls=HYPERPARAMETERS.greedy_calls)
        self._set(random=run.get("random"), discount=discount, **self._settings)

    def note_discount(self) -> None:
        self.discount = self.replay.progress["discount"].item()

    def snapshot(self) -> Any:
        return self.weights.export(), self.discount

    def restore(self, snapshot: Any) -> None:
        networks, self.discount = snapshot
        self.weights.restore(networks)

    def networks(self) -> dict[str, Network]:
        return self.weights.export()

    def take_up(self, policy: Policy) -> None:
        if "replay" in policy.memory:
            self.weights.number_as(json.loads(bytes(policy.memory["replay"]["names"]))["networks"])
        super().take_up(policy)
        self._set(choices=policy.steps)

    def start_from(self, values: Policy | Transfer) -> None:
        self.weights.start_from(values.networks, SEEN_BEFORE)
        for network in values.networks.values():
            mean_square = (network.unit * HYPERPARAMETERS.return_size) ** 2
            self._set(surprises=HYPERPARAMETERS.surprises, steps=SEEN_BEFORE, mean_square=mean_square)

    def memory(self) -> dict[str, Any]:
        return {"replay": remember(self.graph, self.replay)}

    def recall(self, memory: dict[str, Any]) -> None:
        recall(self.graph, self.replay, memory["replay"])
        self._set(**self._settings)

    def warnings(self) -> list[Diagnostic]:
        if not (steps := self.replay.progress["diverged_at"].item()):
            return []
        message = f"the networks diverged after {steps:,} steps, so they were not trained further"
        return [warning(message, "the policy is the best that was evaluated", "try a lower learning rate or discount")]

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.replay.progress[name] = value
