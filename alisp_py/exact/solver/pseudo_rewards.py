"""What the subroutines pay themselves, as expected rewards of the options."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.process import Layer, Place, Process
from alisp_py.joint.menus import Exit, Step
from alisp_py.language.machine import Calling
from alisp_py.mdp.arrays import Floats


class PseudoRewards(NamedTuple):
    """What one layer earns by each option from that layer down."""

    paid: Floats  # by an action of its own, or by the exit that ends one of its calls
    final: Floats  # by a deeper action that ends the episode, and so its call


def pseudo_rewards(process: Process, layer: Layer) -> PseudoRewards:
    found = PseudoRewards(*np.zeros((2, len(process.template) - layer.options.start)))
    if not process.has_pseudo_rewards:
        return found
    pay = cache(process.menus.pseudo_reward)
    calls = {
        each.stop.pending: each for each in process.templates if isinstance(each, Step) and type(each.stop) is Calling
    }

    def payer(place: Place, option: Step | Exit) -> Step | None:
        """The action or call of this layer that the option belongs to."""
        waiting = [each for each in place.caller.stack() if each.depth == layer.depth + 1] if place.caller else []
        return calls.get(waiting[0]) if waiting else option if isinstance(option, Step) else None

    def expected(step: Step, action: int, only_endings: bool) -> float:
        return sum(p * pay(step, state) for p, state, ends in process.outcomes(action) if ends or not only_endings)

    for place in (each for each in process.places if each.depth >= layer.depth):
        for template, option in enumerate(place.menu.options, place.first_template):
            step, depth = payer(place, option), place.depth - layer.depth
            if not (step and step.site.pseudo_reward):
                continue
            options = process.options_in([template])
            for at, state in zip(options.tolist(), process.state[process.mdp.owner[options]].tolist(), strict=True):
                here = at - layer.options.start
                if isinstance(option, Exit):
                    found.paid[here] = pay(step, state) if depth == 1 and process.mdp.usable[at] else 0.0
                elif not option.callee and depth == 0:
                    found.paid[here] = expected(step, at, False)
                elif not option.callee and process.may_end[at]:
                    found.final[here] = process.discount * expected(step, at, True)
    return found
