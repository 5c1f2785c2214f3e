"""What each option of a menu is worth, given the tables: equations 1 to 3 of Andre and Russell 2002."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.greedy import LAST_RESORT
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import EXIT, KNOWN, NONE, Core, Record
from alisp_py.learning.kernel.tables import entry_at


@compiled
def copy_values(target: Record, source: Record) -> None:
    target.inside, target.total, target.rank = source.inside, source.total, source.rank
    target.discount, target.pseudo = source.discount, source.pseudo


@compiled
def count_of(core: Core, binding: int) -> int:
    """How well an action or call is known: the count of its completion, or of its whole value."""
    count = core.entries[core.bindings[binding + COMPLETION] or core.bindings[binding + EXTERNAL]].count
    return KNOWN if count < 0 else count


@compiled
def _evaluate_option(core: Core, option: Record, binding: int) -> None:
    """Q = Qr + Qc + Qe. A call's Qr is Qr + Qc of its callee's best option (equation 1)."""
    reward, completion = entry_at(core, binding + REWARD).value, entry_at(core, binding + COMPLETION).value
    external, factor = entry_at(core, binding + EXTERNAL).value, 1.0
    if option.callee >= 0:
        callee = core.menus[option.callee]
        reward += callee.inside  # a call has a reward of its own only where its callee stores none
        if option.takes_total:
            external = callee.total - reward - completion
        if core.sizes[0].factored:
            factor = callee.discount
    option.inside = inside = reward + factor * completion
    option.total = option.rank = inside + factor * external
    if core.sizes[0].parts > DISCOUNT:
        option.discount = factor * entry_at(core, binding + DISCOUNT).value
        option.pseudo = factor * entry_at(core, binding + PSEUDO).value + entry_at(core, binding + FINAL_PSEUDO).value
        option.rank += option.pseudo


@compiled
def _pass_gates(core: Core, menu: Record, option: Record) -> None:
    reached = option.gate == NONE or core.options[menu.first + option.gate].passable
    option.passable = reached and option.is_gate and core.menus[option.callee].idles
    option.barred = option.passable or not reached


@compiled
def evaluate_menu(core: Core, menu: Record) -> None:
    """Evaluates the actions and calls of a bound menu whose callees have been evaluated, and finds the best."""
    # Fields are read once, as the compiler must assume that any write may change any of them.
    first, binding, gated, parts = menu.first, menu.binding, menu.gated, core.sizes[0].parts
    # Temporal differences start from the hope that an option with no value is worth 0. Nothing else does.
    hopes = core.cursor[0].learns and not core.cursor[0].counts
    best, ties, top, first_exit = NONE, 0, -np.inf, NONE
    least_tried, least_count = NONE, KNOWN
    for index in range(menu.count):
        option, at = core.options[first + index], binding + parts * index
        if gated:
            _pass_gates(core, menu, option)
        barred = gated and option.barred
        if option.callee == EXIT:
            if first_exit == NONE and not barred:
                first_exit = index
            continue
        _evaluate_option(core, option, at)
        count = count_of(core, at)
        is_unknown = not count and not hopes
        if barred or is_unknown:
            option.rank -= LAST_RESORT * (barred + is_unknown)
        rank = option.rank
        ties = 1 if rank > top else ties + (rank == top)
        best = index if rank > top else best
        least_tried = index if count < least_count else least_tried
        top, least_count = max(top, rank), min(least_count, count)
    menu.best, menu.ties, menu.least_tried, menu.least_count = best, ties, least_tried, least_count
    menu.idles = first_exit != NONE and (top < 0 or (top == 0 and first_exit < best))
    if best == NONE:
        menu.inside, menu.total, menu.rank = 0.0, -np.inf, -np.inf
    else:
        copy_values(menu, core.options[first + best])


@compiled
def offer_exit(here: Record, index: int, option: Record, after: float) -> None:
    """Lets an exit compete with the best option so far. All of its value is external: that of what it returns to."""
    option.inside, option.discount, option.pseudo = 0.0, 1.0, 0.0
    option.total = 0.0 if option.dropped and after > -np.inf else after
    option.rank = option.total - LAST_RESORT * option.barred
    if option.rank > here.rank or (option.rank == here.rank and index < here.best):
        here.best = index
        copy_values(here, option)
