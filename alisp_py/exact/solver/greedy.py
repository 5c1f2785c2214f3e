"""The runtime's rule for choosing from tables, applied to every joint state at once.

An action's total is the sum of its three entries. A call has no reward entry: it takes the reward and completion of its
callee's best option, so totals are found from the deepest level up. An exit's total is that of the caller's next
choice, or zero if its external value is dropped, so the choices are then made from the top down.

A callee that drops its external value decides alone whether to act or to *idle*, which is to return at once. Its call
is a *gate*: if it idles, the call cannot be taken and the options behind it can; if it acts, the reverse.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.process import Level, Process
from alisp_py.joint.schemes import COMPLETION
from alisp_py.mdp.arrays import NONE, Bools, Floats, Ints
from alisp_py.mdp.decision_process import Mdp

NUDGE = 1e-9  # relative to the largest value
MAX_NUDGES = 50


class Ranking(NamedTuple):
    rewards: Floats  # a call's comes from its callee's best option
    totals: Floats
    eligible: Bools
    policy: Ints


class Gates(NamedTuple):
    """Of a level's options: those whose gates are all passable, and the calls that return at once."""

    reached: Bools
    passable: Bools

    @property
    def open(self) -> Bools:
        return self.reached & ~self.passable


def pass_gates(process: Process, level: Level, idles: Bools) -> Gates:
    """`idles` marks the callees' openings that would rather return at once."""
    gate = process.gate[level.options]
    behind = np.flatnonzero(gate != NONE)
    gates = gate[behind] - level.options.start
    reached, yielding = np.ones(len(gate), bool), np.zeros(len(gate), bool)
    yielding[gates] = idles[process.target[gate[behind]]]
    while (shut := reached[behind] & ~(reached & yielding)[gates]).any():
        reached[behind[shut]] = False
    return Gates(reached, reached & yielding)


def would_idle(mdp: Mdp, exits: Bools, best: Ints, totals: Floats) -> Bools:
    """The nodes at which an exit that is worth zero beats the best action or call."""
    first = mdp.earliest(exits)
    return (first != NONE) & ((totals < 0) | ((totals == 0) & (first < best)))


def rank(process: Process, stored: Parts, bias: Floats | None = None) -> Ranking:
    """Each option's total and each node's choice, given what the entries hold. `bias` settles near ties."""
    size = process.mdp.size
    bias = np.zeros(len(process.slot)) if bias is None else bias
    inside, total, idles, policy = np.zeros(size), np.zeros(size), np.zeros(size, bool), np.zeros(size, np.int64)
    rewards, totals, eligible = np.zeros(len(bias)), np.zeros(len(bias)), np.zeros(len(bias), bool)
    mdps = [process.at(level) for level in process.levels]
    for level in process.deepest_first():
        mdp, options, nodes = mdps[level.depth], level.options, level.nodes
        exits, unbarred = process.is_exit[options], pass_gates(process, level, idles).open
        rewards[options] = np.where(process.is_call[options], inside[process.target[options]], stored.reward[options])
        insides = rewards[options] + stored.completion[options]
        totals[options] = scores = insides + stored.external[options]
        eligible[options] = mdp.or_else(unbarred & mdp.usable, mdp.usable)
        best = mdp.greedy(scores + bias[options], mdp.or_else(unbarred & ~exits, ~exits))
        inside[nodes], total[nodes] = insides[best], scores[best]
        idles[nodes] = would_idle(mdp, exits & unbarred, best, np.where(unbarred[best], scores[best], -np.inf))
    for level in process.levels:
        options = level.options
        returns = np.where(process.drops[options], 0.0, total[process.target[options]])
        totals[options] = np.where(process.is_exit[options], returns, totals[options])
        best = mdps[level.depth].greedy(totals[options] + bias[options], eligible[options])
        policy[level.nodes] = options.start + best
        total[level.nodes] = totals[policy[level.nodes]]
    return Ranking(rewards, totals, eligible, policy)


def nudged(entries: Entries, values: list[Floats], policy: Ints) -> list[Floats]:
    """The entries' values, with the options that tie with the policy's put just below it.

    The runtime gives a tie to the first option, which may be a step into a wall; rounding gives it to any.
    """
    process, owner = entries.process, entries.process.mdp.owner
    values = [each.copy() for each in values]
    # An option's lever is the entry that lowers it. An exit is lowered by lowering what the caller does next.
    lever = entries.stored[COMPLETION].entry.copy()
    kept_exits = process.is_exit & process.mdp.usable & ~process.drops
    for level in process.levels:
        exits = level.options.start + np.flatnonzero(kept_exits[level.options])
        lever[exits] = lever[policy[process.target[exits]]]
    rivals = (lever != lever[policy][owner]) & (lever != NONE)
    for _ in range(MAX_NUDGES):
        ranking = rank(process, entries.read(values))
        chosen = ranking.totals[policy]
        nudge = NUDGE * (np.abs(chosen) + (1e-3 * np.median(np.abs(chosen)) or 1e-3))[owner]
        lead = ranking.totals - chosen[owner]
        close = rivals & ranking.eligible & (lead > -nudge / 2) & (lead < MAX_NUDGES * nudge)
        if not close.any():
            break
        lowering = np.zeros(len(values[COMPLETION]))
        np.maximum.at(lowering, lever[close], (lead + nudge)[close])
        values[COMPLETION] -= lowering
    return values
