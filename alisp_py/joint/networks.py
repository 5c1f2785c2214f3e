"""The networks of a policy, and their forward pass in NumPy, for whatever reads a policy without the kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alisp_py.joint.menus import Menus, Step
from alisp_py.joint.network_inputs import CACHE_SIZE, NetworkInputs, Query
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

    def forward(self, inputs: NDArray[np.floating]) -> NDArray[np.float64]:
        values = np.minimum(np.maximum((inputs - self.mean) * self.scale, -CLIP), CLIP).astype(self.first.dtype)
        for layer in (self.first, self.second):
            values = np.maximum(layer[0] + values.dot(layer[1:]), 0)
        return self.unit * (self.last[:, 0] + self.last[:, 1:] @ values).astype(float)


class _Reading(NamedTuple):
    """How one of a step's parts follows from a network's outputs: the shared one, its own, and the parts before it."""

    part: int
    shared: int
    own: int
    divisor: float
    before: tuple[int, ...]


class NetworkReader:
    """Reads a step's values from a policy's networks. An input or an output that training never met counts as zero."""

    def __init__(self, menus: Menus, networks: Mapping[str, Network]) -> None:
        self._networks = networks
        self._indexes = {(name, each): at for name, net in networks.items() for at, each in enumerate(net.inputs)}
        self._inputs = NetworkInputs(menus, lambda network, name: self._indexes.get((network, name), -1))
        self._state = -1
        self._outputs: dict[Query, list[float]] = {}  # in that state
        self._plan = lru_cache(CACHE_SIZE)(self._plan_of)

    def __call__(self, step: Step, state: int) -> tuple[Sequence[Any], bool]:
        """The STORED parts, and that they count as tried. The external one is None if the callee knows it."""
        if state != self._state:
            self._state, self._outputs = state, {}
        values, queries = self._plan(step)
        values = values.copy()
        for query, readings in queries:
            outputs = self._outputs.get(query) or self._evaluate(query, step, state)
            for part, shared, own, divisor, before in readings:
                values[part] = (outputs[shared] + outputs[own]) / divisor
                for each in before:
                    values[part] -= values[each]
        return values, True

    def _plan_of(self, step: Step) -> tuple[list[Any], list[tuple[Query, list[_Reading]]]]:
        """The parts that no network gives, and where the others are found."""
        values: list[Any] = [0.0] * len(STORED)
        values[EXTERNAL] = None if self._inputs.takes_total(step) else 0.0
        queries = []
        for query, option, group in self._inputs.queries(step):
            if network := self._networks.get(query.network):
                rows, readings = {name: at for at, name in enumerate(network.outputs)}, []
                for head in group.heads:
                    shared, own = rows.get(head.name, -1), rows.get(f"{option}: {head.name}", -1)
                    divisor = network.unit if head.part == DISCOUNT else 1.0  # it is no amount of reward
                    readings.append(_Reading(head.part, shared, own, divisor, head.parts[:-1]))
                queries.append((query, readings))
        return values, queries

    def _evaluate(self, query: Query, step: Step, state: int) -> list[float]:
        """The last input and the last output stand for those that the network lacks."""
        network = self._networks[query.network]
        values = query.values + (self._inputs.state(state) if query.reads_state else ())
        indexes, numbers = self._inputs.encode(query.network, values, step.site)
        inputs = np.zeros(len(network.inputs) + 1, np.float32)
        inputs[indexes] = numbers
        return self._outputs.setdefault(query, [*network.forward(inputs[:-1]).tolist(), 0.0])
