"""The model-based learner's counts: for each option, what it paid, and what its subroutine was offered next.

The model's states are *situations*: all that the tables can tell of a joint state. A *plain* one is a menu with its
entries, and has a *slot* for each option. Any other is an earlier situation with one more of its menu's exits, and
the situation that this exit returns to. An *edge* counts how often a slot has led to one situation. Joint states that
the annotations pool are one situation, so they share their counts.
"""

from __future__ import annotations

from alisp_py.learning.kernel.hash_table import key_of, place_of
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import ACTION, EXIT, NONE, START, TERMINAL, TO_EDGE, TO_SITUATION, Core, Record
from alisp_py.learning.kernel.novelty import add_exit_novelty, update_novelty
from alisp_py.learning.kernel.tables import binding_link, entry_at, has_room
from alisp_py.learning.kernel.updates import td_update

LISTED_EDGES = 4  # so many of a slot's edges are found by a search, and any others by hashing


@compiled
def add_situation(core: Core, menu: Record, row: int) -> bool:
    """Gives a bound menu its plain situation, once its callees have theirs. False if that needs more room."""
    if not has_room(core, menu.count + 1):
        return False
    sizes = core.sizes[0]
    situation = core.situations[sizes.situations]
    situation.menu, situation.row, situation.binding = menu.shape, row if menu.stateful else 0, menu.binding
    situation.slots, situation.exit = sizes.slots, NONE
    for index in range(menu.count):
        callee = core.options[menu.first + index].callee
        core.slots[sizes.slots + index].callee = core.menus[callee].situation if callee >= 0 else 0
    update_novelty(core, situation)
    menu.situation = binding_link(core, menu, row).extra = sizes.situations
    sizes.situations += 1
    sizes.slots += menu.count
    return True


@compiled
def with_exit(core: Core, before: int, index: int, after: int) -> int:
    """The situation `before` with the exit at an index, which returns to the situation `after`."""
    key, sizes = key_of(TO_SITUATION, before, after), core.sizes[0]
    link = place_of(core.links, key)
    if not link.key:
        link.key, link.value = key, sizes.situations
        situation, earlier = core.situations[link.value], core.situations[before]
        situation.menu, situation.slots = earlier.menu, earlier.slots
        situation.exit, situation.before, situation.after = index, before, after
        add_exit_novelty(core, situation)
        sizes.situations += 1
        sizes.links += 1
    return link.value


@compiled
def add_exit_situations(core: Core) -> bool:
    """Adds the exits to the situations in `ahead`, and renews any novelty that is in use. False if that needs room."""
    cursor, last, index = core.cursor[0], 0, 0
    while index <= last:
        menu = core.menus[core.ahead[index].menu]
        for at in range(menu.first, menu.first + menu.count * menu.exits):
            last += core.options[at].callee == EXIT
        index += 1
    if not has_room(core, last + cursor.depth + 1):  # the rest is for the edges of the options that end
        return False
    for index in range(last, -1, -1):
        here = core.ahead[index]
        menu, child = core.menus[here.menu], here.children
        renews = cursor.learns and (cursor.exploring or not menu.least_count)
        if renews:
            update_novelty(core, core.situations[here.situation])
        for at in range(menu.count * menu.exits):
            if core.options[menu.first + at].callee == EXIT:
                here.situation = with_exit(core, here.situation, at, core.ahead[child].situation)
                if renews:
                    add_exit_novelty(core, core.situations[here.situation])
                child += 1
    return True


@compiled
def _is_edge(edge: Record, successor: int, sole_action: int) -> bool:
    return edge.successor == successor and edge.sole_action == sole_action


@compiled
def edge_of(core: Core, slot: int, successor: int, sole_action: int) -> Record:
    """The edge from a slot to a situation, made if it is new."""
    sizes, number, last, searched = core.sizes[0], core.slots[slot].edges, 0, 0
    while number and searched < LISTED_EDGES:
        if _is_edge(core.edges[number], successor, sole_action):
            return core.edges[number]
        number, last, searched = core.edges[number].following, number, searched + 1
    if searched == LISTED_EDGES:
        key = key_of(TO_EDGE, slot, successor)
        link = place_of(core.links, key)
        while link.key:
            if _is_edge(core.edges[link.value], successor, sole_action):
                return core.edges[link.value]
            key += 1  # several actions have led to this successor
            link = place_of(core.links, key)
        link.key, link.value = key, sizes.edges
        sizes.links += 1
    edge = core.edges[sizes.edges]
    edge.slot, edge.successor, edge.sole_action, edge.following = slot, successor, sole_action, number
    if last:
        core.edges[last].following = sizes.edges
    else:
        core.slots[slot].edges = sizes.edges
    sizes.edges += 1
    return edge


@compiled
def count_transition(core: Core, number: int, successor: int, sole_action: int, weight: float, discount: float) -> None:
    slot, edge = core.slots[number], edge_of(core, number, successor, sole_action)
    slot.samples += 1
    slot.weight += weight
    edge.weight += weight
    if edge.discount != discount:
        edge.discount += weight / edge.weight * (discount - edge.discount)
    # What lies beyond is visited as often as the slot is, so its novelty falls alike. Otherwise a cycle that looked
    # novel at the last plan would be repeated until the next.
    share, after = edge.weight / slot.weight, core.situations[successor]
    decay, slot.is_recent = slot.samples / (slot.samples + slot.is_recent), True
    slot.novelty = decay * (slot.novelty + share * (after.novelty - slot.novelty))
    slot.inner_novelty = decay * (slot.inner_novelty + share * (after.inner_novelty - slot.inner_novelty))


@compiled
def planned_discount(cursor: Record, level: Record) -> float:
    return float(level.discount**cursor.power if cursor.power > 1 else level.discount)


@compiled
def count_option(core: Core, level: Record, reward: float, pseudo_reward: float, successor: int, total: float) -> None:
    """Counts the option that has just ended. `total` is the present value of its successor.

    Where a call ends depends on its callee's policy, which improves. So a sample of a call weighs the cube of
    the time, for an effective sample size of 7/16 of them, and almost nothing if the callee explored.
    A call that always takes one step is counted by its action instead, so a plan can tell where any policy leads.
    What follows a thread's action depends on its mates, so it too weighs little if one of them explored. The more
    mates, the less one matters and the rarer a turn on which none explores, so such a sample then weighs more.
    """
    cursor, slot, weight, sole_action = core.cursor[0], core.slots[level.slot], 1.0, START
    if core.options[level.option].callee == ACTION:
        if cursor.mate_share:
            weight = cursor.off_policy_weight**cursor.mate_share
    else:
        if cursor.steps - level.since == 1 and slot.weight == slot.samples:  # as all earlier ones did, which weigh 1
            sole_action = level.last_action
        else:
            weight = float(cursor.steps) ** 3 * (1.0 if level.on_policy else cursor.off_policy_weight)
        if successor == TERMINAL and cursor.truncated:
            weight = cursor.off_policy_weight**2
        error = level.expected_total - level.earned - planned_discount(cursor, level) * total
        share = weight / (slot.weight + weight)
        slot.overestimate = td_update(slot.overestimate, error if level.on_policy else 0.0, share)
        slot.expected = td_update(slot.expected, level.expected_total, share)
        reward, pseudo_reward = 0.0, level.discount * pseudo_reward
        if successor == TERMINAL and core.sizes[0].factored:
            reward, pseudo_reward = pseudo_reward, 0.0  # a call has no reward, so its final pseudo-reward goes there
    slot.rewards += weight * reward
    slot.squared_rewards += weight * reward * reward
    slot.pseudo_rewards += weight * pseudo_reward
    count_transition(core, level.slot, successor, sole_action, weight, level.discount)
    for part in range(core.sizes[0].parts):
        entry = entry_at(core, level.binding + part)
        entry.visits += entry.count >= 0
