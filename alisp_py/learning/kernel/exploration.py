"""Taking one option of an evaluated menu: the best, or another to explore."""

from __future__ import annotations

from typing import Any

import numpy as np

from alisp_py.joint.schemes import EXTERNAL
from alisp_py.language.machine import MAX_SUBROUTINE_DEPTH
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import EXIT, KNOWN, NONE, NOWHERE, Core, Record
from alisp_py.learning.kernel.novelty import confidence_bonus, option_novelty, visits_of
from alisp_py.learning.kernel.trail import noted, retraced
from alisp_py.learning.kernel.values import count_of

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@compiled
def uniform(cursor: Record) -> float:
    """SplitMix64. Each cursor has its own stream, so evaluating never disturbs learning."""
    cursor.random += GOLDEN_GAMMA
    return _mixed(cursor.random)


@compiled
def runs_greedily(core: Core, level: Record, has_rivals: bool) -> bool:
    """Whether a call that is being made is to run without exploring, so that its caller learns where it really ends.

    A deep call with no rival does so less often: it is greedy within every greedy call above it, and the levels below
    must explore too.
    """
    cursor = core.cursor[0]
    chance = cursor.greedy_calls / (1 if has_rivals else max(1, cursor.depth))
    if not (cursor.seeks_novelty and cursor.exploring and core.bindings[level.binding + EXTERNAL] != NOWHERE):
        return uniform(cursor) < chance
    # Such a callee may head for rewards beyond its return, and so undo the way made towards what is novel.
    if core.options[level.option].sees_beyond:
        return False  # a plan takes its value from the callee
    episode = cursor.terminations + cursor.truncations  # each depth keeps its draw throughout one
    return _mixed(np.uint64(episode * MAX_SUBROUTINE_DEPTH + cursor.depth + 1) * GOLDEN_GAMMA) < chance


@compiled
def _mixed(seed: Any) -> float:
    bits = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@compiled
def _is_open(option: Record, may_exit: bool) -> bool:
    return option.callee != EXIT or (may_exit and option.rank > -np.inf)


@compiled
def pick(core: Core, menu: Record, may_exit: bool, explores: bool) -> int:
    """The index of an option. A menu that a call has just entered must not be left by an exit."""
    if menu.count == 1:
        return 0
    may_exit = may_exit and menu.exits
    index = retraced(core, menu.count)
    if index == NONE or not _is_open(core.options[menu.first + index], may_exit):
        index = _pick_anew(core, menu, may_exit, explores)
    return noted(core, index)


@compiled
def _pick_anew(core: Core, menu: Record, may_exit: bool, explores: bool) -> int:
    cursor = core.cursor[0]
    explores = explores and (menu.least_count != KNOWN or menu.calls or may_exit)  # frozen tables are followed
    if cursor.counts and ((explores and cursor.seeks_novelty and cursor.exploring) or not menu.least_count):
        return _most_novel(core, menu, may_exit)
    noise = cursor.standard_errors * core.situations[menu.situation].noise if explores and cursor.seeks_novelty else 0.0
    explores = explores and cursor.exploration + cursor.curiosity > 0
    if explores and cursor.boltzmann:
        return _boltzmann(core, menu, may_exit)
    at_random = False
    if explores:
        # The least tried option gets a chance that fades as it is tried; any option gets epsilon.
        draw = uniform(cursor)
        if (1 - draw) * (cursor.curiosity + menu.least_count) < cursor.curiosity:
            return menu.least_tried
        at_random = draw < cursor.exploration
        if at_random and cursor.curiosity:
            at_random = draw < cursor.exploration * max(cursor.well_tried / menu.least_count, cursor.least_share)
    if not (at_random or may_exit or noise) and (menu.ties == 1 or not cursor.learns):
        return menu.best
    if at_random and not menu.exits:
        return int(uniform(cursor) * menu.count)
    picked, top, ties = NONE, -np.inf, 0
    for index in range(menu.count):
        option = core.options[menu.first + index]
        if _is_open(option, may_exit):
            rank = 0.0 if at_random else option.rank
            if noise and option.callee != EXIT:
                rank += confidence_bonus(noise, visits_of(core, menu.binding + core.sizes[0].parts * index))
            if rank > top or cursor.learns or at_random:
                picked, top, ties = _break_ties(cursor, picked, top, ties, index, rank)
    return picked


@compiled
def _break_ties(cursor: Record, picked: int, top: float, ties: int, index: int, score: float) -> tuple[int, float, int]:
    """One step of an argmax that takes each of the tied options with equal chance."""
    if score > top:
        return index, score, 1
    if score == top:
        return index if uniform(cursor) * (ties + 1) < 1 else picked, top, ties + 1
    return picked, top, ties


@compiled
def _most_novel(core: Core, menu: Record, may_exit: bool) -> int:
    """An action that seemed to change nothing is repeated, the longer the more it has been tried.

    Where the state hides progress, as within a bucket, the least tried actions in turn would only undo each other.
    """
    cursor = core.cursor[0]
    last = np.int64(cursor.last_action) - np.int64(core.situations[menu.situation].slots)
    is_same = 0 <= last < menu.count and menu.least_count > 0
    if is_same and uniform(cursor) * visits_of(core, menu.binding + core.sizes[0].parts * last) > cursor.repeats_from:
        return int(last)
    picked, top, ties, child = NONE, -np.inf, 0, 0
    for index in range(menu.count):
        option = core.options[menu.first + index]
        child += option.callee == EXIT
        if _is_open(option, may_exit):
            if option.callee == EXIT:
                novelty = core.situations[core.ahead[child].situation].novelty
            else:
                novelty, _ = option_novelty(core, core.situations[menu.situation], index)
            picked, top, ties = _break_ties(cursor, picked, top, ties, index, novelty)
    return picked


@compiled
def _boltzmann(core: Core, menu: Record, may_exit: bool) -> int:
    """Boltzmann exploration that is greedy in the limit with infinite exploration (GLIE).

    After n visits the temperature is `exploration` / log n, and no weight is below 1/n, whose sum diverges.
    """
    cursor, visits, top = core.cursor[0], 3.0, -np.inf
    for index in range(menu.count):
        if _is_open(core.options[menu.first + index], may_exit):
            visits += count_of(core, menu.binding + core.sizes[0].parts * index) % KNOWN
            top = max(top, core.options[menu.first + index].rank)
    picked, weights = NONE, 0.0
    for index in range(menu.count):
        option = core.options[menu.first + index]
        if _is_open(option, may_exit):
            weight = max(np.exp((option.rank - top) * np.log(visits) / cursor.exploration), 1 / visits)
            weights += weight
            picked = index if uniform(cursor) * weights < weight else picked
    return picked
