"""The neural learner, as `Learner` drives it."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from alisp_py.diagnostics import ALispError, Diagnostic
from alisp_py.joint.keys import TableName
from alisp_py.joint.networks import Network
from alisp_py.joint.policy import Policy, Table
from alisp_py.language.machine import MAX_SUBROUTINE_DEPTH
from alisp_py.learning.kernel.layout import NONE
from alisp_py.learning.method import Method
from alisp_py.learning.neural import layout
from alisp_py.learning.neural.layout import Replay
from alisp_py.learning.neural.run import NeuralRun
from alisp_py.learning.neural.saved_replay import recall, remember
from alisp_py.learning.neural.settings import HYPERPARAMETERS

SEEN_BEFORE = 10_000  # how many inputs the statistics of a network with no memory are taken to rest on


class Neural(Method):
    # A step with its update costs several of an evaluation's, and a network's policy can get worse at any time.
    evaluation_share = 0.1

    def __init__(self, run: NeuralRun, learning_rate: float | None, epsilon: float | None) -> None:
        self.graph, self.weights, discount = run.graph, run.graph.weights, run.task.discount
        self.replay = run.replay = Replay(
            np.zeros(1, layout.PROGRESS),
            np.zeros(HYPERPARAMETERS.replay_transitions, layout.TRANSITION),
            np.zeros(HYPERPARAMETERS.replay_numbers, np.float32),
            np.full(MAX_SUBROUTINE_DEPTH + 1, NONE),
        )
        self._settings = {
            "learning_rate": learning_rate or HYPERPARAMETERS.learning_rate,
            "epsilon": -1 if epsilon is None else epsilon,
            "discount": discount if discount < 1 else HYPERPARAMETERS.discount,
            "diverged_at": 0,
        }
        run.set(greedy_calls=HYPERPARAMETERS.greedy_calls)
        self._set(random=run.get("random"), **self._settings)

    def snapshot(self) -> dict[str, Network]:
        return self.weights.export()

    def restore(self, snapshot: dict[str, Network]) -> None:
        self.weights.load(snapshot)

    def networks(self) -> dict[str, Network]:
        return self.weights.export()

    def take_up(self, policy: Policy) -> None:
        if "replay" in policy.memory:
            self.weights.number_as(json.loads(bytes(policy.memory["replay"]["names"]))["networks"])
        self.weights.start_from(policy.networks, SEEN_BEFORE)
        self._set(surprises=HYPERPARAMETERS.surprises, choices=policy.steps)

    def start_from(self, tables: dict[TableName, Table]) -> None:
        raise ALispError("networks cannot start from tables", hints=["name a tabular learner, such as model-based"])

    def memory(self) -> dict[str, Any]:
        return {"replay": remember(self.graph, self.replay)}

    def recall(self, memory: dict[str, Any]) -> None:
        recall(self.graph, self.replay, memory["replay"])
        self._set(**self._settings)

    def warnings(self) -> list[Diagnostic]:
        if not (steps := self.replay.progress["diverged_at"].item()):
            return []
        message = f"the networks diverged after {steps:,} steps, so they were not trained further"
        hints = "the policy is the best that was evaluated", "try a lower learning rate, or a lower discount"
        return [Diagnostic(message, severity="warning", hints=hints)]

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.replay.progress[name] = value
