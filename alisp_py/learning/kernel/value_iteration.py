"""Value iteration on the counts, over the three tables: the abstracted equations 4 to 7 of Andre and Russell 2002.

An entry becomes the mean of ALispQ's targets over all samples of all the slots that share it. That is the fixed
point that ALispQ would reach if it replayed the same experience for ever.
"""

from __future__ import annotations

from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD
from alisp_py.learning.kernel.jit import compiled, inlined
from alisp_py.learning.kernel.layout import ACTION, EXIT, NONE, NOWHERE, TERMINAL, Core, Record, Records
from alisp_py.learning.kernel.novelty import callee_external_helps
from alisp_py.learning.kernel.tables import entry_at, values_changed
from alisp_py.learning.kernel.updates import completion_target, external_target
from alisp_py.learning.kernel.values import copy_values, evaluate_menu, offer_exit

LAST_RESORT_WEIGHT = 1e-30  # of a one-step call by an action that is not the greedy one; beside any other it is lost


@compiled
def _prepare_entries(core: Core, means: Records, margin: float) -> None:
    """Counts the slots that each entry is the mean of, and lowers its value by the share `margin`.

    An entry that came with a count from elsewhere keeps its value until it has as many samples of its own.
    """
    sizes = core.sizes[0]
    for number in range(TERMINAL + 1, sizes.situations):
        situation = core.situations[number]
        for index in range(core.menus[situation.menu].count if situation.exit == NONE else 0):
            samples = core.slots[situation.slots + index].samples
            for part in range(sizes.parts if samples else 0):
                mean = means[core.bindings[situation.binding + sizes.parts * index + part]]
                mean.members += 1
                mean.samples += samples
    for number in range(sizes.entries):
        entry, mean = core.entries[number], means[number]
        if mean.members and 0 <= entry.count <= mean.samples:
            entry.count = mean.samples
            entry.value -= margin * abs(entry.value)
        else:
            mean.members = 0


@compiled
def _add(core: Core, means: Records, binding: int, total: float, weight: float) -> float:
    """Adds one slot's targets to an entry's mean. The last slot sets the entry. Gives the size of the change."""
    number = core.bindings[binding]
    mean, entry = means[number], core.entries[number]
    if not mean.members:
        return 0.0
    mean.total += total
    mean.weight += weight
    mean.added += 1
    if mean.added < mean.members:
        return 0.0
    before, entry.value = entry.value, mean.total / mean.weight if mean.weight else 0.0
    mean.total, mean.weight, mean.added = 0.0, 0.0, 0
    return abs(entry.value - before)


@compiled
def _between(value: float, one: float, other: float) -> float:
    return min(max(value, min(one, other)), max(one, other))


@compiled
def _after_call(core: Core, option: Record, slot: Record, sampled: float, weight: float) -> float:
    """The weighted value of all that follows a call, given what its samples say.

    Those tell where the callee's earlier policies led. By them alone, a change of value would propagate through only
    one call per visit, and a reward could count both inside the call and after it. The callee's own external value is
    for its present policy. If that is pooled, it has the error that the samples showed, less any change in it since.
    """
    callee = core.situations[slot.callee]
    factor = callee.discount if core.sizes[0].factored else 1.0
    if factor <= 0 or not callee_external_helps(core, option, callee):
        return sampled
    own = weight * (callee.total - callee.inside) / factor
    if option.sees_beyond:
        return own
    drift = abs(callee.total - slot.expected)
    error = slot.overestimate - _between(slot.overestimate, -drift, drift)
    corrected = _between(own - weight * error / factor, own, sampled)
    # With one successor so far, the policy may not matter. Take the larger estimate, which the next visit corrects.
    return corrected if core.edges[slot.edges].following else max(sampled, corrected)


@compiled
def _back_up(core: Core, means: Records, situation: Record, index: int, power: float, per_step: float) -> float:
    """The expected update of one option, and the size of the change.

    Every discount is raised to `power`. `per_step` is that of one step, which spares most edges the power.
    """
    sizes, slot = core.sizes[0], core.slots[situation.slots + index]
    option, binding = core.options[core.menus[situation.menu].first + index], situation.binding + sizes.parts * index
    completion = external = discount = pseudo = returned = 0.0
    number, counted, greedy = slot.edges, 0.0, greedy_slot(core, slot.callee)
    while number:
        edge = core.edges[number]
        samples = edge.weight * (LAST_RESORT_WEIGHT if edge.sole_action and edge.sole_action != greedy else 1)
        counted += samples
        if edge.successor != TERMINAL:
            after = core.situations[edge.successor]
            weight = samples * (per_step if edge.discount == core.cursor[0].discount else edge.discount**power)
            completion += completion_target(weight, after.inside)
            external += external_target(weight, after.inside, after.total)
            discount += weight * after.discount
            pseudo += weight * after.pseudo
            returned += weight
        number = edge.following
    is_factored = option.callee != ACTION and sizes.factored
    weight, counted_share = returned if is_factored else counted, counted / slot.weight
    rewards = slot.rewards + slot.shrinkage
    change = _add(core, means, binding + REWARD, rewards, weight)
    if option.callee != ACTION and core.bindings[binding + EXTERNAL] == NOWHERE and not external:
        completion = _after_call(core, option, slot, completion, weight)  # which is then all that follows
    change += _add(core, means, binding + COMPLETION, completion, weight)
    if core.bindings[binding + COMPLETION] == NOWHERE:  # values that are not decomposed
        external += rewards
    elif option.callee != ACTION:
        completion = weight * entry_at(core, binding + COMPLETION).value
        external = _after_call(core, option, slot, completion + external, weight) - completion
    change += _add(core, means, binding + EXTERNAL, external, weight)
    if sizes.parts > DISCOUNT:
        change += _add(core, means, binding + PSEUDO, counted_share * slot.pseudo_rewards + pseudo, weight)
        change += _add(core, means, binding + FINAL_PSEUDO, slot.rewards, slot.weight)
        change += _add(core, means, binding + DISCOUNT, discount, weight) * abs(situation.total)
    return change


@compiled
def _evaluate(core: Core, situation: Record) -> None:
    """Takes the values of the situation's best option, by the rule that acting uses."""
    menu = core.menus[situation.menu]
    if situation.exit != NONE:
        before, option = core.situations[situation.before], core.options[menu.first + situation.exit]
        situation.best, option.barred = before.best, core.slots[situation.slots + situation.exit].barred
        copy_values(situation, before)
        offer_exit(situation, situation.exit, option, core.situations[situation.after].total)
        return
    for index in range(menu.count * menu.calls):
        number = core.options[menu.first + index].callee
        if number >= 0:
            callee = core.situations[core.slots[situation.slots + index].callee]
            core.menus[number].idles = callee.idles
            copy_values(core.menus[number], callee)
    menu.binding = situation.binding
    evaluate_menu(core, menu)
    situation.best, situation.idles = menu.best, menu.idles
    copy_values(situation, menu)
    for index in range(menu.count * menu.gated):
        core.slots[situation.slots + index].barred = core.options[menu.first + index].barred


@inlined
def iterate_values(core: Core, means: Records, power: float, margin: float, tolerance: float, most: int) -> int:
    """Gauss-Seidel sweeps, in alternating directions, until no value changes by more than a share of its size.

    Gives the number of sweeps. Each value is first lowered by the share `margin`: with little or no discount, a
    cycle that pays nothing would otherwise keep the highest value that luck ever gave it.
    """
    _prepare_entries(core, means, margin)
    sizes, sweep, settled, per_step = core.sizes[0], 0, False, core.cursor[0].discount ** power
    while sweep < most and not settled:
        settled = sweep > 0  # the first only evaluates
        for at in range(TERMINAL + 1, sizes.situations):
            situation = core.situations[sizes.situations - at if sweep % 2 else at]
            menu, change, total = core.menus[situation.menu], 0.0, situation.total
            for index in range(menu.count if sweep and situation.exit == NONE else 0):
                if core.slots[situation.slots + index].samples:
                    change += _back_up(core, means, situation, index, power, per_step)
            _evaluate(core, situation)
            size = abs(situation.inside) + abs(situation.total) + abs(situation.pseudo)
            if max(change, abs(situation.total - total)) > tolerance * size:
                settled = False
        sweep += 1
    values_changed(core)
    return sweep


@compiled
def greedy_slot(core: Core, number: int) -> int:
    """The slot of the action that the greedy policy takes in a situation, after any returns and calls; or NONE."""
    while number != TERMINAL and core.situations[number].best != NONE:
        situation = core.situations[number]
        callee = core.options[core.menus[situation.menu].first + situation.best].callee
        if callee == ACTION:
            return situation.slots + situation.best
        if callee != EXIT:
            number = core.slots[situation.slots + situation.best].callee
        else:
            number = situation.after if situation.exit == situation.best else situation.before
    return NONE
