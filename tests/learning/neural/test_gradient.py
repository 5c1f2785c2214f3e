"""The gradient that a real update has used, against finite differences of its loss."""

import numpy as np
import pytest

import alisp_py
from alisp_py.learning.neural.layout import GRADIENT, ONLINE
from alisp_py.learning.neural.network import layers as layers_of

TEXT = """(environment "CartPole-v1")
(defun root () ((action (choose push '(0 1))) :reward-depends-on '((third (obs)))))"""


def loss(nets, replay, number, network):
    """In doubles, by the plain forward pass."""
    total = 0.0
    for row in nets.rows[: 2 * len(nets.samples)]:
        query, sample = nets.queries[row["query"]], nets.samples[row["sample"]]
        if query["network"] == number:
            count, inputs = int(replay.numbers[row["at"]]), np.zeros(len(network.inputs))
            slots, values = replay.numbers[row["at"] + 1 :][: 2 * count].reshape(2, count)
            inputs[slots.astype(int)] = values
            outputs, taken = network.forward(inputs), replay.transitions[sample["transition"]]
            for each in nets.outputs[query["first_output"] :][: query["outputs"]]:
                if (each["menu"], each["index"]) == (taken["menu"], taken["index"]):
                    target = sum(value for part, value in enumerate(sample["targets"]) if each["parts"] >> part & 1)
                    error = (outputs[each["own"]] + outputs[each["shared"]] - target) / network.unit
                    total += each["weight"] * error**2 / 2
    return total / len(nets.samples)


@pytest.mark.parametrize("number", [0, 1])
def test_the_gradient_agrees_with_finite_differences(number):
    learner = alisp_py.loads(TEXT).learner()
    learner.practise(150)
    replay = learner.run.replay
    replay.progress["learning_rate"] = 0  # the weights stay where the gradient is taken
    network = list(learner.practise(1).networks.values())[number]
    nets, random = learner.graph.network_arrays, np.random.default_rng(0)
    layers = [layer.astype(float) for layer in layers_of(nets.weights[ONLINE], nets.networks[number])]
    network = network._replace(first=layers[0], second=layers[1], last=layers[2])
    for layer, gradient in zip(layers, layers_of(nets.weights[GRADIENT], nets.networks[number]), strict=True):
        for direction in 1e-7 * random.standard_normal((3, *layer.shape)):
            layer += direction
            above = loss(nets, replay, number, network)
            layer -= 2 * direction
            slope = (above - loss(nets, replay, number, network)) / 2
            layer += direction
            assert slope != 0
            assert np.sum(gradient * direction) == pytest.approx(slope, rel=0.01, abs=1e-13)
