"""What the subroutines pay themselves, as expected rewards of the options."""

from __future__ import annotations

from functools import cache

import numpy as np

from alisp_py.exact.solver.process import Process
from alisp_py.joint.menus import Step
from alisp_py.language.machine import Calling
from alisp_py.mdp.arrays import Floats


def pseudo_rewards(process: Process) -> tuple[Floats, Floats]:
    """Two arrays of what each layer earns by each option.

    The first has what is *paid* by an action of its own, or by the exit that ends one of its calls. The second has the
    *final* payments, by a deeper action that ends the episode, and so the call.
    """
    paid, final = np.zeros((2, len(process.layers), len(process.template)))
    pay, steps = cache(process.menus.pseudo_reward), (each for each in process.templates if isinstance(each, Step))
    paying = {each.stop.pending: each for each in steps if isinstance(each.stop, Calling) and each.site.pseudo_reward}

    def expected(step: Step, action: int, *, only_endings: bool) -> float:
        return sum(p * pay(step, state) for p, state, ends in process.outcomes(action) if ends or not only_endings)

    for action in np.flatnonzero(process.is_action & process.pays_pseudo_reward).tolist():
        paid[process.place_of(action).depth, action] = expected(process.step(action), action, only_endings=False)
    if not paying:
        return paid, final
    for exit_ in np.flatnonzero(process.is_exit & process.mdp.usable).tolist():
        if (caller := process.place_of(exit_).caller) and caller in paying:
            paid[caller.depth - 1, exit_] = pay(paying[caller], process.state_of(exit_))
    for action in np.flatnonzero(process.is_action & process.may_end).tolist():
        caller = process.place_of(action).caller
        for each in filter(paying.__contains__, caller.stack() if caller else ()):
            final[each.depth - 1, action] = process.discount * expected(paying[each], action, only_endings=True)
    return paid, final
