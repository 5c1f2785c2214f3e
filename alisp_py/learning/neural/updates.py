"""One update of the networks: ALispQ's targets as n-step returns, on a batch from the replay memory."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD
from alisp_py.learning.kernel.handles import core_at
from alisp_py.learning.kernel.jit import compiled, inlined
from alisp_py.learning.kernel.layout import ACTION, NONE, Core, Record
from alisp_py.learning.kernel.lookahead import look_ahead
from alisp_py.learning.kernel.updates import completion_target, external_target
from alisp_py.learning.neural.jit import entry_point
from alisp_py.learning.neural.layout import AVERAGED, GRADIENT, ONLINE, NetworkArrays, Replay
from alisp_py.learning.neural.network import SECOND_GRADIENT, adam, backward, backward_output, forward, layers, output
from alisp_py.learning.neural.replay import draw_transition, transition_at
from alisp_py.learning.neural.values import batch_of, compute_outputs, fill_entries, list_rows, unit_of


def update(handle: int, nets: NetworkArrays, replay: Replay) -> None:
    rows = _draw_batch(handle, nets, replay)
    compute_outputs(nets, AVERAGED, rows, replay.numbers)
    rows = _complete_targets(handle, nets, replay)
    for network in range(len(nets.networks)):
        _descend(nets, replay, rows, network)


@entry_point
def _draw_batch(handle: int, nets: NetworkArrays, replay: Replay) -> int:
    """Lists the rows of the decisions where the samples' returns stop."""
    for sample in nets.samples:
        sample.transition, sample.needs_outputs = draw_transition(replay), False
        if sample.transition != NONE:
            _sum_rewards(replay, sample)
            _factor_out_discount(core_at(handle), replay, sample)
    return list_rows(nets, len(nets.samples), replay.numbers)


@entry_point
def _complete_targets(handle: int, nets: NetworkArrays, replay: Replay) -> int:
    """Lists the rows of the samples' own decisions: none if the values have diverged."""
    core, progress, unit = core_at(handle), replay.progress[0], nets.networks[0].unit
    largest, cost = 0.0, _familiarity_cost(replay) * unit
    for index, sample in enumerate(nets.samples):
        if sample.needs_outputs:
            # The density of its inputs under a normal distribution that is fitted to all that were seen.
            familiarity = np.exp(-0.5 * sample.squares / max(sample.inputs, 1))
            sample.targets[COMPLETION] -= cost * (1 - sample.discount) * familiarity
            largest = max(largest, abs(_bootstrap(core, nets, index)))
        taken = transition_at(replay, sample.transition)
        sample.outline, sample.at, sample.needs_outputs = taken.outline, taken.at, sample.transition != NONE
    if largest * (1 - progress.discount) > replay.settings.divergence * max(progress.largest_reward, unit):
        progress.diverged_at = core.cursor[0].steps
    return 0 if progress.diverged_at else list_rows(nets, len(nets.samples), replay.numbers)


@compiled
def _familiarity_cost(replay: Replay) -> float:
    """It fades with each surprise. Some worlds hold none, so in the end it fades with time too."""
    progress, settings = replay.progress[0], replay.settings
    unsurprised = max(1 - progress.surprises / settings.surprises, 0.0)
    return settings.familiarity_cost * unsurprised * min(settings.patience / progress.steps, 1.0) ** 2


@compiled
def _sum_rewards(replay: Replay, sample: Record) -> None:
    """Follows the greedy options after a transition, and leaves in the sample where to bootstrap from.

    Their rewards belong to its completion until its subroutine returns, and then to its external value.
    """
    last, targets, gamma = transition_at(replay, sample.transition), sample.targets, replay.progress[0].discount
    targets[:] = 0
    targets[REWARD], targets[PSEUDO] = last.reward, last.pseudo_reward
    discount, choices, returned, sees_beyond = gamma**last.steps, 1, False, True
    for _ in range(replay.settings.longest_return):
        following = transition_at(replay, last.following)
        choices += following.is_choice
        is_usable = last.following != NONE and following.complete and following.on_policy
        if choices > replay.settings.lookahead or not is_usable:
            break
        if last.returned and not returned:
            returned, targets[DISCOUNT] = True, discount
        if last.returned and (last.dropped or not sees_beyond):
            discount = 0.0
            break
        if returned:
            sees_beyond = sees_beyond and following.has_external
            targets[EXTERNAL] += discount * following.reward
        else:
            targets[COMPLETION] += discount * following.reward
            targets[PSEUDO] += discount * following.pseudo_reward
        discount, last = discount * gamma**following.steps, following
    sample.outline, sample.at, sample.place = last.next_outline, last.next_at, last.next_place
    sample.discount = 0.0 if last.next_outline == NONE else discount
    sample.needs_outputs, sample.returned, sample.sees_beyond = sample.discount != 0, returned, sees_beyond


@compiled
def _factor_out_discount(core: Core, replay: Replay, sample: Record) -> None:
    """What follows a call is learnt as E[γᴺV] / E[γᴺ]: the output for which γᴺ output - γᴺV is zero on average."""
    taken, sample.factor = transition_at(replay, sample.transition), 1.0
    if core.sizes[0].factored and core.options[core.menus[taken.menu].first + taken.index].callee != ACTION:
        sample.factor = replay.progress[0].discount ** taken.steps
        if taken.next_outline == NONE:
            sample.factor, sample.targets[PSEUDO], sample.targets[FINAL_PSEUDO] = 0.0, 0.0, taken.pseudo_reward


@inlined
def _bootstrap(core: Core, nets: NetworkArrays, index: int) -> float:
    """Adds the value of the best option where the sample's return stops, and gives it."""
    cursor, sample = core.cursor[0], nets.samples[index]
    fill_entries(core, nets, index)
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
        sample.targets[DISCOUNT] += sample.discount * best.discount
        sample.targets[PSEUDO] += sample.discount * best.pseudo
    return best.total


@entry_point
def _descend(nets: NetworkArrays, replay: Replay, rows: int, number: int) -> None:
    """One step of Adam for a network, on half the weighted squared error of the outputs of the samples' options."""
    network, count = nets.networks[number], 0
    for index in range(rows):
        query = nets.queries[nets.rows[index].query]
        if query.network != number:
            continue
        for each in nets.outputs[query.first_output :][: query.outputs]:
            if _is_taken(replay, nets.samples[nets.rows[index].sample], each):
                nets.chosen[count] = index
                count += 1
                break
    if not count:
        return
    first, second, last = layers(nets.weights[ONLINE], network)
    to_first, to_second, to_last = layers(nets.weights[GRADIENT], network)
    batch, hidden = batch_of(nets, network, count, replay.numbers), nets.hidden
    forward(first, second, batch, hidden)
    to_last[:], hidden[SECOND_GRADIENT, :count] = 0, 0
    for index in range(count):
        row = nets.rows[nets.chosen[index]]
        query, sample = nets.queries[row.query], nets.samples[row.sample]
        for each in nets.outputs[query.first_output :][: query.outputs]:
            if _is_taken(replay, sample, each):
                error = _error(sample, each, output(last, each.own, each.shared, hidden, index), unit_of(network, each))
                for head in (each.own, each.shared):
                    backward_output(last, to_last, head, hidden, index, each.weight * error / len(nets.samples))
    backward(second, to_first, to_second, batch, hidden)
    adam(nets.weights, network, replay.progress[0].learning_rate, replay.settings)


@compiled
def _is_taken(replay: Replay, sample: Record, output: Record) -> bool:
    taken = transition_at(replay, sample.transition)
    return output.menu == taken.menu and output.index == taken.index


@compiled
def _error(sample: Record, output: Record, value: float, unit: float) -> float:
    target = 0.0
    for part in range(len(sample.targets)):
        target += sample.targets[part] * (output.parts >> part & 1)
    return value * (1.0 if output.part in (REWARD, FINAL_PSEUDO) else sample.factor) - target / unit
