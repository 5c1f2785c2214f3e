"""The networks of a policy, and their forward pass in NumPy, for whatever reads a policy without the kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.network_inputs import NetworkInputs, Query
from alisp_py.joint.schemes import DISCOUNT, EXTERNAL, STORED

WIDTH = 64  # of both hidden layers; a batch of updates then takes about 100 µs
CLIP = 5.0  # standard deviations; beyond them an input says no more


class Network(NamedTuple):
    """Two hidden layers of rectified linear units. A layer has a row for each of its inputs, after one for its bias."""

    inputs: list[str]
    outputs: list[str]
    unit: float  # the reward that an output of 1 stands for
    mean: NDArray[np.float64]  # of each input
    scale: NDArray[np.float64]  # 1 / its standard deviation
    first: NDArray[np.float32]
    second: NDArray[np.float32]
    last: NDArray[np.float32]  # transposed: it has a row for each output, which begins with its bias

    @property
    def parameters(self) -> int:
        return self.first.size + self.second.size + self.last.size

    def forward(self, inputs: NDArray[np.float64]) -> NDArray[np.float64]:
        values = np.clip((inputs - self.mean) * self.scale, -CLIP, CLIP)
        for layer in (self.first, self.second):
            values = np.maximum(layer[0] + values @ layer[1:], 0)
        return self.unit * (self.last[:, 0] + self.last[:, 1:] @ values)


class Networks:
    """Reads a step's values from a policy's networks. An input or an output that training never met counts as zero."""

    def __init__(self, menus: Menus, networks: Mapping[str, Network]) -> None:
        self._networks = networks
        self._slots = {(name, each): at for name, net in networks.items() for at, each in enumerate(net.inputs)}
        self._inputs = NetworkInputs(menus, lambda network, name: self._slots.get((network, name), -1))
        self._state = -1
        self._outputs: dict[Query, dict[str, float]] = {}  # in that state

    def __call__(self, step: Step, state: int) -> tuple[Sequence[Any], bool]:
        """The STORED parts, and that they count as tried. The external one is None if the callee knows it."""
        values: list[Any] = [0.0] * len(STORED)
        for query, option, heads in self._inputs.queries(step):
            outputs = self._evaluate(query, step, state)
            for head in heads:
                total = outputs.get(head.name, 0.0) + outputs.get(f"{option}: {head.name}", 0.0)
                if head.part == DISCOUNT and outputs:  # it is no amount of reward
                    total /= self._networks[query.network].unit
                values[head.part] = total - sum(values[part] for part in head.parts)
        if self._inputs.takes_total(step):
            values[EXTERNAL] = None
        return values, True

    def _evaluate(self, query: Query, step: Step, state: int) -> dict[str, float]:
        if state != self._state:
            self._state, self._outputs = state, {}
        if query not in self._outputs and (network := self._networks.get(query.network)):
            values = query.values + (self._inputs.state(state) if query.reads_state else ())
            slots, numbers = self._inputs.encode(query.network, values, step.site)
            inputs = np.zeros(len(network.inputs) + 1)  # the last takes those that it lacks
            inputs[slots] = np.array(numbers, np.float32)
            self._outputs[query] = dict(zip(network.outputs, network.forward(inputs[:-1]).tolist(), strict=True))
        return self._outputs.get(query, {})
