"""One update of the networks: ALispQ's targets as n-step returns, on a batch from the replay memory."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.schemes import COMPLETION, EXTERNAL, PSEUDO, REWARD
from alisp_py.learning.kernel.jit import compiled, inlined
from alisp_py.learning.kernel.layout import NONE, Core, Record, Records
from alisp_py.learning.kernel.lookahead import look_ahead
from alisp_py.learning.kernel.updates import completion_target, external_target
from alisp_py.learning.neural.jit import vectorised
from alisp_py.learning.neural.layout import AVERAGED, GRADIENT, ONLINE, Model, Replay
from alisp_py.learning.neural.network import SECOND_GRADIENT, adam, backward, backward_output, forward, layers, output
from alisp_py.learning.neural.replay import draw_transition, transition_at
from alisp_py.learning.neural.settings import HYPERPARAMETERS
from alisp_py.learning.neural.values import batch_of, compute_outputs, fill_entries, list_rows

LOOKAHEAD, LONGEST_RETURN = HYPERPARAMETERS.lookahead, HYPERPARAMETERS.longest_return
SURPRISES, FAMILIARITY_COST = HYPERPARAMETERS.surprises, HYPERPARAMETERS.familiarity_cost
PATIENCE, DIVERGENCE = HYPERPARAMETERS.patience, HYPERPARAMETERS.divergence
DRAWS = 2  # for each place in a batch, as some transitions cannot be learnt from


@compiled
def update(core: Core, model: Model, replay: Replay) -> None:
    progress, count = replay.progress[0], 0
    for _ in range(DRAWS * len(model.samples)):
        number = draw_transition(replay) if count < len(model.samples) else NONE
        if number != NONE:
            sum_rewards(replay, number, model.samples[count])
            count += 1
    compute_outputs(model, model.weights[AVERAGED], list_rows(model, count, replay.numbers), replay.numbers)
    largest, cost = 0.0, familiarity_cost(progress) * model.networks[0].unit
    for index in range(count):
        sample = model.samples[index]
        if sample.discount:
            steps = (1 - sample.discount) / (1 - progress.discount)  # those that the return has summed, discounted
            sample.targets[COMPLETION] -= cost * steps * familiarity(sample) if cost else 0.0
            largest = max(largest, abs(_bootstrap(core, model, index)))
        taken = transition_at(replay, sample.transition)
        sample.outline, sample.at, sample.discount = taken.outline, taken.at, 1.0
    if largest * (1 - progress.discount) > DIVERGENCE * max(progress.largest_reward, model.networks[0].unit):
        progress.diverged_at = core.cursor[0].steps
    else:
        descend(model, replay, list_rows(model, count, replay.numbers), progress.learning_rate)


@compiled
def familiarity_cost(progress: Record) -> float:
    """It fades with each surprise. Some worlds hold none, so in the end it fades with time too."""
    return FAMILIARITY_COST * max(1 - progress.surprises / SURPRISES, 0.0) * min(PATIENCE / progress.steps, 1.0) ** 2


@compiled
def familiarity(sample: Record) -> float:
    """From 0 to 1: the density of its inputs under a normal distribution that is fitted to all that were seen."""
    return np.exp(-0.5 * sample.squares / max(sample.inputs, 1))


@compiled
def sum_rewards(replay: Replay, number: int, sample: Record) -> None:
    """Follows the greedy options after a transition, and leaves in the sample where to bootstrap from.

    Their rewards belong to its completion until its subroutine returns, and then to its external value.
    """
    last, targets = transition_at(replay, number), sample.targets
    targets[REWARD], targets[COMPLETION], targets[EXTERNAL], targets[PSEUDO] = last.reward, 0.0, 0.0, last.pseudo_reward
    discount, choices, returned, sees_beyond = float(last.discount), 1, False, True
    for _ in range(LONGEST_RETURN):
        following = transition_at(replay, last.following)
        choices += following.is_choice
        if last.following == NONE or choices > LOOKAHEAD or not (following.complete and following.on_policy):
            break
        if last.returned and (last.dropped or not sees_beyond):
            discount = 0.0
            break
        returned = returned or last.returned
        sees_beyond = following.has_external and (sees_beyond or last.returned) if returned else True
        targets[EXTERNAL if returned else COMPLETION] += discount * following.reward
        targets[PSEUDO] += 0.0 if returned else discount * following.pseudo_reward
        discount, last = discount * following.discount, following
    sample.transition = number
    sample.outline, sample.at, sample.place = last.next_outline, last.next_at, last.next_place
    sample.discount = 0.0 if last.next_outline == NONE else discount
    sample.returned, sample.sees_beyond = returned, sees_beyond


@compiled
def _bootstrap(core: Core, model: Model, index: int) -> float:
    """Adds the value of the best option where the sample's return stops, and gives it."""
    cursor, sample = core.cursor[0], model.samples[index]
    fill_entries(core, model, index)
    frame, depth, state = cursor.frame, cursor.depth, cursor.state
    cursor.frame, cursor.depth, cursor.state = 0, 0, sample.outline
    look_ahead(core, True)
    cursor.frame, cursor.depth, cursor.state = frame, depth, state
    best = core.ahead[sample.place]
    if sample.returned:
        sample.targets[EXTERNAL] += sample.discount * (best.total if sample.sees_beyond else best.inside)
    else:
        sample.targets[COMPLETION] += completion_target(sample.discount, best.inside)
        sample.targets[EXTERNAL] += external_target(sample.discount, best.inside, best.total)
        sample.targets[PSEUDO] += sample.discount * best.pseudo
    return best.total


@vectorised
def descend(model: Model, replay: Replay, rows: int, learning_rate: float) -> None:
    """Takes one step of Adam for each network that the samples' own options use."""
    for number in range(len(model.networks)):
        network, count = model.networks[number], 0
        for index in range(rows):
            row = model.rows[index]
            if model.queries[row.query].network == number and _serves(model, replay, row):
                model.chosen[count] = index
                count += 1
        if count:
            _find_gradient(model, replay, network, count)
            adam(model.weights, network, learning_rate)


@inlined
def _outputs(model: Model, row: Record) -> Records:
    query = model.queries[row.query]
    return model.outputs[query.first_output : query.first_output + query.outputs]


@vectorised
def _serves(model: Model, replay: Replay, row: Record) -> bool:
    taken = transition_at(replay, model.samples[row.sample].transition)
    for each in _outputs(model, row):  # noqa: SIM110  numba has no generators
        if each.menu == taken.menu and each.index == taken.index:
            return True
    return False


@vectorised
def _find_gradient(model: Model, replay: Replay, network: Record, count: int) -> None:
    """Of half the weighted squared error between each output and its target, as a mean over the batch."""
    first, second, last = layers(model.weights[ONLINE], network)
    to_first, to_second, to_last = layers(model.weights[GRADIENT], network)
    batch, hidden = batch_of(model, network, count, replay.numbers), model.hidden
    forward(first, second, batch, hidden)
    to_last[:], hidden[SECOND_GRADIENT, :count] = 0, 0
    for index in range(count):
        row = model.rows[model.chosen[index]]
        sample = model.samples[row.sample]
        taken = transition_at(replay, sample.transition)
        for each in _outputs(model, row):
            if each.menu == taken.menu and each.index == taken.index:
                target = 0.0
                for part in range(len(sample.targets)):
                    target += sample.targets[part] * (each.parts >> part & 1)
                error = output(last, each.own, each.shared, hidden, index) - target / network.unit
                backward_output(last, to_last, each.own, hidden, index, each.weight * error / len(model.samples))
                backward_output(last, to_last, each.shared, hidden, index, each.weight * error / len(model.samples))
    backward(second, to_first, to_second, batch, hidden)
