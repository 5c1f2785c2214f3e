"""All the networks' weights in one array, which grows as networks, inputs and outputs are met."""

from __future__ import annotations

import zlib
from collections.abc import Mapping

import numpy as np

from alisp_py.joint.networks import WIDTH, Network
from alisp_py.learning.graph import Numbering
from alisp_py.learning.kernel.layout import Records
from alisp_py.learning.neural import layout
from alisp_py.learning.neural.layout import AVERAGED, ONLINE, VARIANCE
from alisp_py.learning.neural.network import layers, size_of


class Weights:
    """A new input or output has zero weights, so it changes no value."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.names = Numbering[str]()
        self.input_names: list[Numbering[str]] = []
        self.output_names: list[Numbering[str]] = []
        self.array = np.zeros((VARIANCE + 1, 0), np.float32)
        self.networks, self.inputs = np.zeros(0, layout.NETWORK), np.zeros(0, layout.INPUT)
        self.has_room = True

    def number(self, network: str) -> int:
        number = self.names(network)
        if number == len(self.input_names):
            self.input_names.append(Numbering())
            self.output_names.append(Numbering())
            self.has_room = False
        return number

    def input(self, network: str, name: str) -> int:
        return self._position(self.input_names[self.number(network)], name)

    def output(self, network: str, name: str) -> int:
        return self._position(self.output_names[self.number(network)], name)

    def listed_names(self) -> list[tuple[str, list[str], list[str]]]:
        names = zip(self.names.items, self.input_names, self.output_names, strict=True)
        return [(network, inputs.items, outputs.items) for network, inputs, outputs in names]

    def number_as(self, listed: list[tuple[str, list[str], list[str]]]) -> None:
        """Numbers everything as another's `listed_names` has it."""
        for network, inputs, outputs in listed:
            self.number(network)
            for name in inputs:
                self.input(network, name)
            for name in outputs:
                self.output(network, name)

    def make_room(self) -> None:
        if self.has_room:
            return
        old_array, old_networks, old_inputs = self.array, self.networks, self.inputs
        self.networks = networks = np.zeros(len(self.names.items), layout.NETWORK)
        networks["unit"], networks[: len(old_networks)] = 1.0, old_networks
        networks["inputs"] = [len(each.items) for each in self.input_names]
        networks["outputs"] = [len(each.items) for each in self.output_names]
        sizes = [size_of(each["inputs"], each["outputs"]) for each in networks]
        networks["offset"] = np.cumsum(sizes) - sizes
        networks["first_input"] = np.cumsum(networks["inputs"]) - networks["inputs"]
        self.array = np.zeros((len(old_array), sum(sizes)), np.float32)
        self.inputs = np.zeros(networks["inputs"].sum(), layout.INPUT)
        for number, old in enumerate(old_networks):
            self._inputs_of(number)[: old["inputs"]] = old_inputs[old["first_input"] :][: old["inputs"]]
            for row, old_row in enumerate(old_array):
                for layer, before in zip(self._layers(number, row), layers(old_row, old), strict=True):
                    layer[: len(before)] = before
        for number in range(len(old_networks), len(networks)):
            self._initialise(number)
        self.has_room = True

    def export(self) -> dict[str, Network]:
        """A copy of the averaged networks, which are the policy."""
        self.make_room()
        return {
            name: Network(
                list(self.input_names[number].items),
                list(self.output_names[number].items),
                float(self.networks["unit"][number]),
                *(self._inputs_of(number)[field].copy() for field in ("mean", "scale")),
                *(layer.copy() for layer in self._layers(number, AVERAGED)),
            )
            for number, name in enumerate(self.names.items)
        }

    def load(self, networks: Mapping[str, Network], rows: tuple[int, ...] = (AVERAGED,)) -> None:
        """Makes these the policy."""
        for name, network in networks.items():
            inputs = [self.input(name, each) for each in network.inputs]
            outputs = [self.output(name, each) for each in network.outputs]
            number = self.number(name)
            self.make_room()
            for row in rows:
                first, second, last = self._layers(number, row)
                first[:], last[:] = 0, 0
                first[[0, *(position + 1 for position in inputs)]] = network.first
                second[:], last[outputs] = network.second, network.last
            own = self._inputs_of(number)
            own["mean"][inputs], own["scale"][inputs] = network.mean, network.scale
            self.networks["unit"][number] = network.unit

    def restore(self, networks: Mapping[str, Network]) -> None:
        """Goes back to an earlier policy. A network that it lacks gives zeros."""
        self.make_room()
        self.array[AVERAGED] = 0
        self.load(networks)

    def start_from(self, networks: Mapping[str, Network], seen: int) -> None:
        """To go on learning from networks that come without their learner's memory."""
        self.load(networks, (ONLINE, AVERAGED))
        for number in map(self.number, networks):
            own, self.networks["seen"][number] = self._inputs_of(number), seen
            own["squares"] = np.divide(seen, own["scale"] ** 2, out=np.zeros(len(own)), where=own["scale"] > 0)

    def _position(self, names: Numbering[str], name: str) -> int:
        known = len(names.items)
        position = names(name)
        self.has_room = self.has_room and position < known
        return position

    def _layers(self, number: int, row: int) -> tuple[Records, Records, Records]:
        return layers(self.array[row], self.networks[number])

    def _inputs_of(self, number: int) -> Records:
        network = self.networks[number]
        return self.inputs[network["first_input"] :][: network["inputs"]]

    def _initialise(self, number: int) -> None:
        """Uniform within 1 / √inputs. The last layer stays zero, so that no option starts ahead."""
        random = np.random.default_rng([self._seed, zlib.crc32(self.names.items[number].encode())])
        first, second, _ = self._layers(number, ONLINE)
        first[:] = random.uniform(-1, 1, first.shape) / np.sqrt(max(len(first) - 1, 1))
        second[1:] = random.uniform(-1, 1, (WIDTH, WIDTH)) / np.sqrt(WIDTH)
        for layer, online in zip(self._layers(number, AVERAGED), (first, second), strict=False):
            layer[:] = online
