"""Finding entries and links in the arrays, and making sure that new ones fit."""

from __future__ import annotations

from alisp_py.learning.kernel.hash_table import key_of, place_of, put
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import NONE, NOWHERE, STATE_ROW, TO_BINDING, TO_ENTRY, Core, Record


@compiled
def follow(core: Core, kind: int, a: int, b: int) -> Record:
    """A link. If its key is 0 it is missing, and the cursor says what to ask Python for."""
    link = place_of(core.links, key_of(kind, a, b))
    if not link.key:
        core.cursor[0].wanted_a, core.cursor[0].wanted_b = a, b
    return link


@compiled
def has_room(core: Core, more: int) -> bool:
    """Whether so many more of everything fit. If not, the cursor says how many to ask Python for."""
    sizes = core.sizes[0]
    core.cursor[0].wanted_a = more
    return (
        2 * (sizes.links + more) <= len(core.links)
        and sizes.entries + more <= len(core.entries)
        and sizes.bindings + more <= len(core.bindings)
        and sizes.situations + more <= len(core.situations)
        and sizes.slots + more <= len(core.slots)
        and sizes.edges + more <= len(core.edges)
    )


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
def binding_link(core: Core, menu: Record, row: int) -> Record:
    """Its value is where the menu's entries for a state's row are listed, and its extra is their situation."""
    return place_of(core.links, key_of(TO_BINDING, menu.shape, row if menu.stateful else 0))


@compiled
def bind(core: Core, menu: Record, row: int) -> bool:
    """Finds the entries of a menu's options for a state's row. False if that needs more room."""
    link, sizes = binding_link(core, menu, row), core.sizes[0]
    if link.key:
        menu.binding, menu.situation = link.value, link.extra
        return True
    need = sizes.parts * menu.count
    if not has_room(core, need + 1):
        return False
    menu.binding, menu.situation = sizes.bindings, 0
    put(core.links, key_of(TO_BINDING, menu.shape, row if menu.stateful else 0), menu.binding, 0)
    sizes.links += 1
    for at in range(need):
        name = core.addresses[sizes.parts * menu.first + at]
        slot = NOWHERE if name.table == NONE else entry_of(core, name.table, row if name.row == STATE_ROW else name.row)
        core.bindings[menu.binding + at] = slot
    sizes.bindings += need
    return True


@compiled
def entry_at(core: Core, at: int) -> Record:
    return core.entries[core.bindings[at]]


@compiled
def values_changed(core: Core) -> None:
    core.sizes[0].changed_at = core.sizes[0].now
