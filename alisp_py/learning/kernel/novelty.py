"""The model-based learner's exploration: a second value function, whose reward is a count bonus.

An option's *novelty* is the discounted mean of 1 / (1 + visits) over it and all that may follow it, through calls,
returns and new episodes. No reward of the environment enters, so no scale of reward is needed.

Half of the steps maximise novelty. The rest maximise Q plus a confidence bonus, which spends them on near rivals.
"""

from __future__ import annotations

import math

from alisp_py.joint.schemes import EXTERNAL
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import EXIT, KNOWN, NONE, NOWHERE, START, TERMINAL, Core, Record
from alisp_py.learning.kernel.tables import entry_at

UNTRIED = 2.0  # above any novelty, so that each option is tried before any is tried again


@compiled
def count_bonus(visits: int) -> float:
    return 1 / (1 + visits)


@compiled
def _novelty(bonus: float, onward: float, share: float) -> float:
    """At least the bonus, or an option that is seldom tried would be lost in the mean of all that follows it."""
    return max(bonus, onward + share * (bonus - onward))


@compiled
def visits_of(core: Core, binding: int) -> int:
    """An option has the visits of its least visited entry."""
    visits = KNOWN
    for part in range(EXTERNAL + 1):
        visits = min(visits, entry_at(core, binding + part).visits)
    return visits


@compiled
def callee_external_helps(core: Core, call: Record, callee: Record) -> bool:
    """Whether a callee's situation tells something of what follows its return that the samples of the call do not."""
    external = core.bindings[callee.binding + core.sizes[0].parts * max(callee.best, 0) + EXTERNAL]
    return external != NOWHERE and (call.sees_beyond or not call.has_no_choice)


@compiled
def option_novelty(core: Core, situation: Record, index: int) -> tuple[float, float]:
    """Of an action or a call in a plain situation, and the inner part of that, which ends at the return."""
    slot, visits = core.slots[situation.slots + index], visits_of(core, situation.binding + core.sizes[0].parts * index)
    if not visits:
        return UNTRIED, UNTRIED
    bonus = count_bonus(visits)
    onward, inner = (slot.novelty, slot.inner_novelty) if slot.samples else (bonus, 0.0)
    onward_share = share = core.cursor[0].bonus_share
    if slot.callee:
        # A callee that its callers share would tell what follows all of them, and not what follows this call.
        callee, option = core.situations[slot.callee], core.options[core.menus[situation.menu].first + index]
        if option.sees_beyond or option.takes_total:
            onward, onward_share = callee.novelty, 0.0  # which is discounted already
        else:
            has_many_ends = slot.samples and core.edges[slot.edges].following
            helps = has_many_ends and callee_external_helps(core, option, callee)
            onward = max(onward, callee.novelty if helps else callee.inner_novelty)
        inner = max(inner, callee.inner_novelty)
    return _novelty(bonus, onward, onward_share), _novelty(bonus, inner, share)


@compiled
def add_exit_novelty(core: Core, situation: Record) -> None:
    """For a situation that is an earlier one with an exit."""
    before = core.situations[situation.before]
    situation.novelty = max(before.novelty, core.situations[situation.after].novelty)
    situation.inner_novelty = before.inner_novelty


@compiled
def update_novelty(core: Core, situation: Record) -> None:
    """That of a plain situation's most novel option."""
    menu, most, most_inner = core.menus[situation.menu], 0.0, 0.0
    for index in range(menu.count):
        if core.options[menu.first + index].callee != EXIT:
            novelty, inner = option_novelty(core, situation, index)
            most, most_inner = max(most, novelty), max(most_inner, inner)
    situation.novelty, situation.inner_novelty = min(most, 1.0), min(most_inner, 1.0)


@compiled
def _back_up(core: Core, slot: Record) -> None:
    total, inner, number = 0.0, 0.0, slot.edges
    while number:
        edge, after = core.edges[number], core.situations[core.edges[number].successor]
        total, inner = total + edge.weight * after.novelty, inner + edge.weight * after.inner_novelty
        number = edge.following
    slot.novelty, slot.inner_novelty, slot.is_recent = total / slot.weight, inner / slot.weight, False


@compiled
def confidence_bonus(noise: float, visits: int) -> float:
    """How much more an option may be worth than its mean. Where nothing is left to chance, it is 0."""
    return noise / math.sqrt(max(visits, 1))


@compiled
def _estimate_noise(core: Core, situation: Record) -> None:
    """The standard deviation of one sample of an option's value, pooled over the situation's options.

    The reward and the successor are taken as independent, as they are counted apart.
    """
    squares, freedom = 0.0, 0
    for index in range(core.menus[situation.menu].count):
        slot = core.slots[situation.slots + index]
        if slot.samples > 1:
            mean = square = 0.0
            number = slot.edges
            while number:
                edge, after = core.edges[number], core.situations[core.edges[number].successor]
                share, value = edge.weight / slot.weight, edge.discount * (after.total + after.pseudo)
                mean, square, number = mean + share * value, square + share * value * value, edge.following
            variance = (square - mean**2) + (slot.squared_rewards / slot.weight - (slot.rewards / slot.weight) ** 2)
            squares += slot.samples * max(variance, 0.0)
            freedom += slot.samples - 1
    situation.noise = (squares / freedom) ** 0.5 if freedom else 0.0


@compiled
def iterate_novelty(core: Core, tolerance: float, most: int) -> int:
    """Sweeps as value iteration does, and gives their number.

    The end of an episode is worth the next start. Otherwise exploring would avoid the goal.
    """
    count, sweep, settled = core.sizes[0].situations, 0, not core.slots[START].samples
    while sweep < most and not settled:
        settled = True
        _back_up(core, core.slots[START])
        core.situations[TERMINAL].novelty = core.slots[START].novelty
        for at in range(TERMINAL + 1, count):
            situation = core.situations[at if sweep % 2 else count - at]
            for index in range(core.menus[situation.menu].count if situation.exit == NONE else 0):
                slot = core.slots[situation.slots + index]
                if slot.samples:
                    _back_up(core, slot)
            before = situation.novelty
            if situation.exit == NONE:
                update_novelty(core, situation)
            else:
                add_exit_novelty(core, situation)
            settled = settled and abs(situation.novelty - before) <= tolerance * before
        sweep += 1
    for at in range(TERMINAL + 1, count):
        if core.situations[at].exit == NONE:
            _estimate_noise(core, core.situations[at])
    return sweep
