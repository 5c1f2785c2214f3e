"""What each option of a menu is worth, given the tables."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.hash_table import key_of, place_of, put
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import (
    DONE,
    EXIT,
    KNOWN,
    NEED_ROOM,
    NONE,
    NOWHERE,
    STATE_ROW,
    TO_BINDING,
    TO_ENTRY,
    TO_FRAME,
    TO_MENU,
    Core,
    Record,
)

BARRED = 1e12  # what a barred option loses in rank: it is taken only if there is no other


@compiled
def follow(core: Core, kind: int, a: int, b: int) -> Record:
    """A link. If its key is 0 it is missing, and the cursor says what to ask Python for."""
    link = place_of(core.links, key_of(kind, a, b))
    if not link.key:
        core.cursor[0].wanted_a, core.cursor[0].wanted_b = a, b
    return link


@compiled
def entry_of(core: Core, table: int, row: int) -> int:
    key, sizes = key_of(TO_ENTRY, table, row), core.sizes[0]
    link = place_of(core.links, key)
    if not link.key:
        link.key, link.value = key, sizes.entries
        core.names[link.value].table, core.names[link.value].row = table, row
        sizes.entries += 1
        sizes.links += 1
    return link.value


@compiled
def bind(core: Core, number: int, row: int) -> bool:
    """Finds the entries of a menu's options for a state's row. False if that needs more room."""
    menu, sizes = core.menus[number], core.sizes[0]
    key = key_of(TO_BINDING, number, row if menu.stateful else 0)
    link = place_of(core.links, key)
    if link.key:
        menu.binding = link.value
        return True
    need = 3 * menu.count
    if sizes.bindings + need > len(core.bindings) or sizes.entries + need > len(core.entries):
        return False
    if 2 * (sizes.links + need + 1) > len(core.links):
        return False
    menu.binding = sizes.bindings
    put(core.links, key, menu.binding, 0)
    sizes.links += 1
    for at in range(need):
        name = core.addresses[3 * menu.first + at]
        slot = NOWHERE if name.table == NONE else entry_of(core, name.table, row if name.row == STATE_ROW else name.row)
        core.bindings[menu.binding + at] = slot
    sizes.bindings += need
    return True


@compiled
def value_at(core: Core, at: int) -> float:
    return core.entries[core.bindings[at]].value


@compiled
def main_entry(core: Core, at: int) -> Record:
    """The entry that tells how well an action or call is known: its completion, if it has one."""
    return core.entries[core.bindings[at + 1] or core.bindings[at + 2]]


@compiled
def _pass_gates(core: Core, menu: Record, option: Record) -> None:
    reached = option.gate == NONE or core.options[menu.first + option.gate].passable
    option.passable = reached and option.is_gate and core.menus[option.callee].idles
    option.barred = option.passable or not reached


@compiled
def _score(core: Core, menu: Record) -> None:
    """Scores the actions and calls. A call's reward is the inside of its callee's best option (equation 1)."""
    # Fields are read once, as the compiler must assume that any write may change any of them.
    first, binding, gated, learns = menu.first, menu.binding, menu.gated, core.cursor[0].learns
    best, ties, top, first_exit = NONE, 0, -np.inf, NONE
    least_tried, least_tries = NONE, KNOWN
    for index in range(menu.count):
        option, at = core.options[first + index], binding + 3 * index
        if gated:
            _pass_gates(core, menu, option)
        callee, barred = option.callee, gated and option.barred
        if callee == EXIT:
            if first_exit == NONE and not barred:
                first_exit = index
            continue
        reward, completion, external = value_at(core, at), value_at(core, at + 1), value_at(core, at + 2)
        if callee >= 0:
            reward = core.menus[callee].inside
            if core.bindings[at + 1] == NOWHERE:
                external = core.menus[callee].total
        inside, entry = reward + completion, main_entry(core, at)
        rank = total = inside + external
        # Hope makes a learner try what it has no value for, but a policy that is being followed should not.
        tries, is_unknown = entry.tries, not learns and entry.tries != KNOWN and not entry.count
        if barred or is_unknown:
            rank -= BARRED * (barred + is_unknown)
        option.inside, option.total, option.rank = inside, total, rank
        ties = 1 if rank > top else ties + (rank == top)
        best = index if rank > top else best
        least_tried = index if tries < least_tries else least_tried
        top, least_tries = max(top, rank), min(least_tries, tries)
    menu.best, menu.ties, menu.least_tried, menu.least_tries = best, ties, least_tried, least_tries
    menu.idles = first_exit != NONE and (top < 0 or (top == 0 and first_exit < best))
    if best == NONE:
        menu.inside, menu.total = 0.0, -np.inf
    else:
        menu.inside, menu.total = core.options[menu.first + best].inside, core.options[menu.first + best].total


@compiled
def appraise(core: Core, number: int, row: int) -> bool:
    """Scores a menu after its callees' menus, each once for each tick of `now`. False if that needs more room."""
    now, work, top = core.sizes[0].now, core.work, 0
    work[0] = number
    while top >= 0:
        number, before = work[top], top
        menu = core.menus[number]
        if menu.stamp != now:
            for index in range(menu.first, menu.first + menu.count * menu.calls):
                callee = core.options[index].callee
                if callee >= 0 and core.menus[callee].stamp != now:
                    top += 1
                    work[top] = callee
            if top > before:
                continue
            if (menu.stateful or not menu.stamp) and not bind(core, number, row):
                return False
            _score(core, menu)
            menu.stamp = now
        top -= 1
    return True


@compiled
def survey(core: Core, look_ahead: bool) -> int:
    """Appraises where the cursor stands, into `ahead[0]`. An exit is worth the best of what it returns to.

    Without `look_ahead`, an exit that is the only option is not followed further than its frame.
    """
    cursor, ahead = core.cursor[0], core.ahead
    core.sizes[0].now += 1
    ahead[0].frame, ahead[0].depth = cursor.frame, cursor.depth
    count, index = 1, 0
    while index < count:
        here = ahead[index]
        link = follow(core, TO_MENU, here.frame, cursor.state)
        if not link.key:
            return TO_MENU
        here.menu, here.row, here.children = link.value, link.extra, count
        if not appraise(core, here.menu, here.row):
            return NEED_ROOM
        menu = core.menus[here.menu]
        here.inside, here.total = menu.inside, menu.total
        if not menu.exits and index == 0:
            return DONE
        for at in range(menu.first, menu.first + menu.count):
            if core.options[at].callee == EXIT:
                pending = core.stack[here.depth - 1].pending if here.depth else NONE
                link = follow(core, TO_FRAME, pending, core.options[at].onward)
                if not link.key:
                    return TO_FRAME
                if count == len(ahead):
                    return NEED_ROOM
                ahead[count].frame, ahead[count].depth, ahead[count].total = (
                    link.value,
                    max(np.int64(here.depth) - 1, 0),
                    0.0,
                )
                count += 1
        index += 1
        if not look_ahead and menu.count == 1 and index == 1:
            break
    for earlier in range(index - 1, -1, -1):
        _score_exits(core, ahead[earlier])
    return DONE


@compiled
def _score_exits(core: Core, here: Record) -> None:
    menu, child = core.menus[here.menu], here.children
    best = menu.best
    top = -np.inf if best == NONE else core.options[menu.first + best].rank
    for index in range(menu.count):
        option = core.options[menu.first + index]
        if option.callee == EXIT:
            after = core.ahead[child].total
            option.inside, option.total = 0.0, 0.0 if option.dropped and after > -np.inf else after
            option.rank = option.total - BARRED * option.barred
            if option.rank > top or (option.rank == top and index < best):
                best, top, here.inside, here.total = index, option.rank, 0.0, option.total
            child += 1
