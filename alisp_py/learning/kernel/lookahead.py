"""Evaluating where the cursor stands: its menu, the menus of the callees, and those that it may return to."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.counts import add_situation
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import DONE, EXIT, NEED_AHEAD, NEED_ROOM, NONE, TO_FRAME, TO_MENU, Core, Record
from alisp_py.learning.kernel.tables import bind, follow
from alisp_py.learning.kernel.values import copy_values, evaluate_menu, offer_exit


@compiled
def _is_current(core: Core, menu: Record) -> bool:
    sizes = core.sizes[0]
    return menu.stamp == sizes.now or (not menu.stateful and menu.stamp > sizes.changed_at)


@compiled
def evaluate_with_callees(core: Core, number: int, row: int) -> bool:
    """Evaluates a menu after its callees' menus, each only once. False if that needs more room."""
    work, top = core.work, 0
    work[0] = number
    while top >= 0:
        menu, before = core.menus[work[top]], top
        if not _is_current(core, menu):
            for index in range(menu.first, menu.first + menu.count * menu.calls):
                callee = core.options[index].callee
                if callee >= 0 and not _is_current(core, core.menus[callee]):
                    top += 1
                    work[top] = callee
            if top > before:
                continue
            lacks_situation = core.cursor[0].counts and not menu.situation
            if (menu.stateful or not menu.stamp or lacks_situation) and not bind(core, menu, row):
                return False
            if core.cursor[0].counts and not menu.situation and not add_situation(core, menu, row):
                return False
            evaluate_menu(core, menu)
            menu.stamp = core.sizes[0].now
        top -= 1
    return True


@compiled
def look_ahead(core: Core, through_returns: bool) -> int:
    """Evaluates the cursor's menu into `ahead[0]`, with what its exits return to after it.

    Without `through_returns`, an exit that is the only option is not followed further than its frame.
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
        menu = core.menus[here.menu]
        if not _is_current(core, menu) and not evaluate_with_callees(core, here.menu, here.row):
            return NEED_ROOM
        here.best, here.situation = menu.best, menu.situation
        copy_values(here, menu)
        if not menu.exits and index == 0:
            return DONE
        for at in range(menu.first, menu.first + menu.count):
            if core.options[at].callee == EXIT:
                pending = core.stack[here.depth - 1].pending if here.depth else NONE
                link = follow(core, TO_FRAME, pending, core.options[at].onward)
                if not link.key:
                    return TO_FRAME
                if count == len(ahead):
                    return NEED_AHEAD
                caller = ahead[count]
                caller.frame, caller.depth, caller.total = link.value, max(np.int64(here.depth) - 1, 0), 0.0
                count += 1
        index += 1
        if not through_returns and menu.count == 1 and index == 1:
            break
    for earlier in range(index - 1, -1, -1):
        here = ahead[earlier]
        menu, child = core.menus[here.menu], here.children
        for at in range(menu.count):
            if core.options[menu.first + at].callee == EXIT:
                offer_exit(here, at, core.options[menu.first + at], ahead[child].total)
                child += 1
    return DONE
