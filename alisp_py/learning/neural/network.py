"""One network: its forward pass, its gradient and Adam. `Network` in joint/networks.py describes its layers."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.networks import CLIP, WIDTH
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import Record, Records
from alisp_py.learning.neural.jit import multiply, vectorised
from alisp_py.learning.neural.layout import AVERAGED, GRADIENT, MOMENTUM, ONLINE, VARIANCE
from alisp_py.learning.neural.settings import Hyperparameters

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8  # Kingma and Ba 2015
TINY = 1e-12  # added to each gradient: the moments of a dead unit would turn denormal, which is very slow
FIRST, SECOND, FIRST_GRADIENT, SECOND_GRADIENT = range(4)  # in `hidden`: each layer's activations, and d loss / d those
f32 = np.float32


@compiled
def size_of(inputs: int, outputs: int) -> int:
    return (WIDTH + 1) * WIDTH + (inputs + 1) * WIDTH + outputs * (WIDTH + 1)


@compiled
def layers(weights: Records, network: Record) -> tuple[Records, Records, Records]:
    """The first, second and last layer, as views."""
    offset, inputs, outputs = network["offset"], network["inputs"], network["outputs"]
    first = offset + (WIDTH + 1) * WIDTH
    last = first + (inputs + 1) * WIDTH
    return (
        weights[first:last].reshape(inputs + 1, WIDTH),
        weights[offset:first].reshape(WIDTH + 1, WIDTH),
        weights[last : last + outputs * (WIDTH + 1)].reshape(outputs, WIDTH + 1),
    )


@vectorised
def standardise(row: Records, inputs: Records) -> None:
    """Turns raw inputs into z-scores. The first of the row is the bias's."""
    row[0] = 1
    for at in range(len(inputs)):
        row[at + 1] = min(max((row[at + 1] - inputs[at].mean) * inputs[at].scale, -CLIP), CLIP)


@vectorised
def track_inputs(row: Records, inputs: Records, seen: int) -> None:
    """Welford's running mean and variance. An input that has never varied says nothing yet."""
    for at in range(len(inputs)):
        own, value = inputs[at], row[at + 1]
        change = value - own.mean
        own.mean += change / seen
        own.squares += change * (value - own.mean)
        own.scale = np.sqrt(seen / own.squares) if own.squares > 0 else 0.0


@vectorised
def forward(first: Records, second: Records, batch: Records, hidden: Records) -> None:
    lower, upper = hidden[FIRST, : len(batch)], hidden[SECOND, : len(batch)]
    if not len(batch):
        return
    multiply(batch, first, lower)
    for row in range(len(batch)):
        for unit in range(WIDTH):
            lower[row, unit] = max(lower[row, unit], f32(0))
    multiply(lower, second[1:], upper)
    for row in range(len(batch)):
        for unit in range(WIDTH):
            upper[row, unit] = max(upper[row, unit] + second[0, unit], f32(0))


@vectorised
def output(last: Records, own: int, shared: int, hidden: Records, row: int) -> float:
    total = last[own, 0] + last[shared, 0]
    for unit in range(WIDTH):
        total += (last[own, unit + 1] + last[shared, unit + 1]) * hidden[SECOND, row, unit]
    return total


@vectorised
def backward_output(last: Records, gradient: Records, head: int, hidden: Records, row: int, error: float) -> None:
    """Adds the gradient of a loss whose derivative by one row of the last layer is `error`."""
    gradient[head, 0] += error
    for unit in range(WIDTH):
        gradient[head, unit + 1] += f32(error) * hidden[SECOND, row, unit]
    for unit in range(WIDTH):
        hidden[SECOND_GRADIENT, row, unit] += f32(error) * last[head, unit + 1]


@vectorised
def backward(second: Records, to_first: Records, to_second: Records, batch: Records, hidden: Records) -> None:
    """Back-propagates what `backward_output` has left, into the gradients of the first and second layer."""
    rows = len(batch)
    lower, upper = hidden[FIRST_GRADIENT, :rows], hidden[SECOND_GRADIENT, :rows]
    to_second[0] = 0
    for row in range(rows):
        for unit in range(WIDTH):
            upper[row, unit] *= f32(hidden[SECOND, row, unit] > 0)
        for unit in range(WIDTH):
            to_second[0, unit] += upper[row, unit]
    multiply(hidden[FIRST, :rows].T, upper, to_second[1:])
    multiply(upper, second[1:].T, lower)
    for row in range(rows):
        for unit in range(WIDTH):
            lower[row, unit] *= f32(hidden[FIRST, row, unit] > 0)
    multiply(batch.T, lower, to_first)


@vectorised
def adam(weights: Records, network: Record, learning_rate: float, settings: Hyperparameters) -> None:
    """One step down the gradient, after which the averaged weights follow."""
    network.updates += 1
    step = f32(learning_rate * np.sqrt(1 - BETA_2**network.updates) / (1 - BETA_1**network.updates))
    start, end = network.offset, network.offset + size_of(network.inputs, network.outputs)
    online, averaged, gradient = weights[ONLINE, start:end], weights[AVERAGED, start:end], weights[GRADIENT, start:end]
    momentum, variance = weights[MOMENTUM, start:end], weights[VARIANCE, start:end]
    for at in range(len(online)):
        slope = gradient[at] + f32(TINY)
        momentum[at] += f32(1 - BETA_1) * (slope - momentum[at])
        variance[at] += f32(1 - BETA_2) * (slope * slope - variance[at])
        online[at] *= f32(1 - learning_rate * settings.weight_decay)
        online[at] -= step * momentum[at] / (np.sqrt(variance[at]) + f32(EPSILON))
        averaged[at] += f32(settings.polyak) * (online[at] - averaged[at])
