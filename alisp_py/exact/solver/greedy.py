"""The runtime's rule for choosing from tables, applied to every joint state at once.

An action's total is the sum of its three entries. A call has no reward entry: it takes the reward and completion of its
callee's best option, so totals are found from the deepest layer up. An exit's total is that of the caller's next
choice, or zero if its external value is dropped, so the choices are then made from the top down.

A subroutine ranks its options by their totals plus its own pseudo-rewards, but passes on real values alone.

A callee that drops its external value decides alone whether to act or to *idle*, which is to return at once. Its call
is a *gate*: if it idles, the call cannot be taken and the options behind it can; if it acts, the reverse.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.decomposition import AS_OF_RETURN, Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.process import Layer, Process
from alisp_py.joint.schemes import COMPLETION
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.decision_process import Mdp

MARGIN = 1e-9  # by which a tied option is put behind the chosen one, relative to their value
MAX_MARGINS = 50  # by which ties may come to differ, as each round of breaking them adds one


class Ranking(NamedTuple):
    parts: Parts  # a call's reward and factor come from its callee's best option
    ranks: Floats
    eligible: Bools
    policy: Ints


class Gates(NamedTuple):
    """Of a layer's options: those whose gates are all passable, and the calls that return at once."""

    reached: Bools
    passable: Bools

    @property
    def open(self) -> Bools:
        return self.reached & ~self.passable


def pass_gates(process: Process, layer: Layer, idles: Bools) -> Gates:
    """`idles` marks the callees' openings that would rather return at once."""
    gate = process.gate[layer.options]
    behind = np.flatnonzero(gate != NONE)
    gates = gate[behind] - layer.options.start
    reached, callee_idles = np.ones(len(gate), bool), np.zeros(len(gate), bool)
    callee_idles[gates] = idles[process.target[gate[behind]]]
    while (shut := reached[behind] & ~(reached & callee_idles)[gates]).any():
        reached[behind[shut]] = False
    return Gates(reached, reached & callee_idles)


def would_idle(mdp: Mdp, exits: Bools, best: Ints, totals: Floats) -> Bools:
    """The nodes at which an exit that is worth zero beats the best action or call."""
    first = mdp.earliest(exits)
    return (first != NONE) & ((totals < 0) | ((totals == 0) & (first < best)))


def rank(process: Process, stored: Sequence[Floats], bias: Floats | None = None) -> Ranking:
    """Each option's values and each node's choice, given what each option's entries hold. `bias` settles near ties."""
    size, count = process.mdp.size, len(process.template)
    bias = np.zeros(count) if bias is None else bias
    parts = Parts._make([*(each.copy() for each in stored), np.ones(count)])
    # These are by node, and the next by option.
    inside, total, discount, idles = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size, bool)
    totals, ranks, eligible, policy = np.zeros(count), np.zeros(count), np.zeros(count, bool), np.zeros(size, np.int64)
    mdps = [process.at(layer) for layer in process.layers]
    # From the deepest layer up: the values of actions and calls, and whether each callee would idle.
    for layer in reversed(process.layers):
        mdp, options, nodes = mdps[layer.depth], layer.options, layer.nodes
        here = Parts._make(part[options] for part in parts)
        calls, exits = process.is_call[options], process.is_exit[options]
        openings, is_open = process.target[options][calls], pass_gates(process, layer, idles).open
        here.reward[calls] = inside[openings]  # equation 5
        if process.menus.scheme.factored:
            here.factor[calls] = discount[openings]
            for part in AS_OF_RETURN:
                here[part][calls] *= discount[openings]
        totals[options] = here.total
        ranks[options] = scores = totals[options] + here.total_pseudo
        eligible[options] = mdp.or_else(is_open & mdp.usable, mdp.usable)
        best = mdp.greedy(scores + bias[options], mdp.or_else(is_open & ~exits, ~exits))
        inside[nodes], discount[nodes] = here.reward[best] + here.completion[best], here.discount[best]
        total[nodes] = totals[options][best]
        idles[nodes] = would_idle(mdp, exits & is_open, best, np.where(is_open[best], scores[best], -np.inf))
    # From the top down: the values of exits, and each node's choice.
    for layer in process.layers:
        exits = layer.own(process.is_exit)
        returns = np.where(process.drops[exits], 0.0, total[process.target[exits]])
        parts.external[exits] = totals[exits] = ranks[exits] = returns
        best = mdps[layer.depth].greedy(ranks[layer.options] + bias[layer.options], eligible[layer.options])
        policy[layer.nodes] = layer.options.start + best
        total[layer.nodes] = totals[policy[layer.nodes]]
    return Ranking(parts, ranks, eligible, policy)


def break_ties(entries: Entries, values: list[Floats], policy: Ints, reach: float = MAX_MARGINS) -> list[Floats]:
    """The entries' values, with the options that tie with the policy's put just below it.

    The runtime gives a tie to the first option, which may be a step into a wall; rounding gives it to any. Options
    count as tied unless they are ahead by more than `reach` margins.
    """
    process, owner = entries.process, entries.process.mdp.owner
    values = [each.copy() for each in values]
    # An option is lowered through its completion entry, and an exit through that of the caller's next option.
    entry = entries.stored[COMPLETION].entry.copy()
    for layer in process.layers:
        exits = layer.own(process.is_kept_exit)
        entry[exits] = entry[policy[process.target[exits]]]
    others = (entry != entry[policy][owner]) & (entry != NONE)
    for _ in range(MAX_MARGINS):
        ranking = rank(process, entries.read(values))
        chosen, factor = ranking.ranks[policy], ranking.parts.factor
        margin = MARGIN * (np.abs(chosen) + (1e-3 * np.median(np.abs(chosen)) or 1e-3))[owner]
        lead = ranking.ranks - chosen[owner]
        close = others & ranking.eligible & (lead > -margin / 2) & (lead < reach * margin)
        close &= factor > 1e-3  # the entry of a call that seldom returns would have to move too far
        if not close.any():
            break
        lowering = np.zeros(len(values[COMPLETION]))
        np.maximum.at(lowering, entry[close], (lead + margin)[close] / factor[close])
        values[COMPLETION] -= lowering
    return values
