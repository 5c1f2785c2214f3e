"""Making saved counts again, in their first order, so that learning goes on as if it had never stopped."""

from __future__ import annotations

from alisp_py.learning.kernel.counts import add_situation, edge_of, with_exit
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import DONE, EXIT, NEED_ROOM, NONE, TERMINAL, Core, Records
from alisp_py.learning.kernel.tables import bind, has_room

DAMAGED = -1


@compiled
def restore_counts(core: Core, situations: Records, edges: Records) -> int:
    """Goes on until all are made, or a request. Python has checked that their numbers are in range."""
    sizes = core.sizes[0]
    while sizes.situations < len(situations):
        number = sizes.situations
        saved = situations[number]
        if saved.exit == NONE:
            menu = core.menus[saved.menu]
            for at in range(menu.first, menu.first + menu.count):
                if core.options[at].callee >= 0:
                    callee = core.menus[core.options[at].callee]
                    if not bind(core, callee, saved.row):
                        return NEED_ROOM
                    if not callee.situation:
                        return DAMAGED
            if not bind(core, menu, saved.row) or not (menu.situation or add_situation(core, menu, saved.row)):
                return NEED_ROOM
        elif TERMINAL < saved.before < number and TERMINAL < saved.after < number:
            menu = core.menus[core.situations[saved.before].menu]
            if not (0 <= saved.exit < menu.count and core.options[menu.first + saved.exit].callee == EXIT):
                return DAMAGED
            if not has_room(core, 1):
                return NEED_ROOM
            with_exit(core, saved.before, saved.exit, saved.after)
        if sizes.situations == number:
            return DAMAGED
    while sizes.edges < len(edges):
        number = sizes.edges
        if not has_room(core, 1):
            return NEED_ROOM
        if edges[number].slot < sizes.slots:
            edge_of(core, edges[number].slot, edges[number].successor, edges[number].sole_action)
        if sizes.edges == number:
            return DAMAGED
    return DONE
