"""The one loop that acts and learns. It returns to Python only for what the arrays lack, and goes on from there."""

from __future__ import annotations

import numpy as np

from alisp_py.learning.kernel.circles import watch_for_circles
from alisp_py.learning.kernel.exploration import pick, uniform
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import (
    ACTING,
    ACTION,
    DECIDING,
    DONE,
    EXIT,
    NEED_OUTCOMES,
    NEED_START,
    NEED_STEP,
    NO_WAY,
    NONE,
    NOWHERE,
    STARTED,
    STARTING,
    STEPPED,
    TERMINATED,
    TOO_DEEP,
    TRUNCATED,
    Core,
    Record,
)
from alisp_py.learning.kernel.trail import noted, retraced
from alisp_py.learning.kernel.updates import back_up
from alisp_py.learning.kernel.values import survey

FIRST_FRAME = 0
PATIENCE = 2  # attempts for each option, on average, before a plan gives up on a state


@compiled
def run(core: Core, state: int, reward: float, ending: int) -> int:
    """Runs until `stop_at` steps or a request. The arguments answer a NEED_START or a NEED_STEP."""
    cursor = core.cursor[0]
    while True:
        if cursor.phase == STARTING:
            if cursor.steps >= cursor.stop_at:
                return DONE
            cursor.phase, cursor.noted = STARTED, 0
            if not (cursor.simulates and cursor.starts):
                return NEED_START
            state = draw(core, 0, cursor.starts).state
        if cursor.phase == STARTED:
            cursor.episode_steps, cursor.streak, cursor.truncated = 0, 0, False
            start_at_root(core, state)
        if cursor.phase == DECIDING:
            request = decide(core)
            if request != DONE:
                return request
            cursor.phase = STARTING if cursor.truncated else ACTING
        if cursor.phase == ACTING:
            if cursor.steps >= cursor.stop_at:
                return DONE
            action = core.options[core.stack[cursor.depth].option].action
            if not cursor.simulates:
                cursor.phase = STEPPED
                return NEED_STEP + action
            if not is_fetched(core, action):
                return NEED_OUTCOMES
            move = move_of(core, action)
            if not move.count:
                _pass_over(core)
                continue
            outcome = draw(core, move.first, move.count)
            state, reward, ending, cursor.phase = outcome.state, outcome.reward, outcome.ending, STEPPED
        if cursor.phase == STEPPED:
            _arrive(core, state, reward, ending)


@compiled
def move_of(core: Core, action: int) -> Record:
    cursor = core.cursor[0]
    return core.moves[cursor.state * cursor.actions + np.uint32(action)]


@compiled
def is_fetched(core: Core, action: int) -> bool:
    """Whether the model's outcomes for an action in the cursor's state are in the arrays."""
    cursor = core.cursor[0]
    if cursor.state * cursor.actions < len(core.moves) and move_of(core, action).first:
        return True
    cursor.wanted_a, cursor.wanted_b = cursor.state, action
    return False


@compiled
def _pass_over(core: Core) -> None:
    """A learnt model may know nothing of an action. The plan then tries another option, or another episode."""
    cursor = core.cursor[0]
    cursor.steps += 1
    number = core.stack[cursor.depth].menu
    menu = core.menus[number]
    index = int(uniform(cursor) * menu.count)
    for depth in range(cursor.depth):
        core.stack[depth].teaches = False
    gives_up = uniform(cursor) * PATIENCE * menu.count < 1 or core.options[menu.first + index].callee == EXIT
    if gives_up or _descend(core, number, index) != DONE:
        cursor.phase = STARTING


@compiled
def draw(core: Core, first: int, count: int) -> Record:
    if count == 1:
        return core.outcomes[first]
    index = retraced(core, count)
    if index == NONE:
        index, chance = 0, uniform(core.cursor[0])
        while count > 1:
            half = count // 2
            index += half * (core.outcomes[first + index + half - 1].threshold <= chance)
            count -= half
    return core.outcomes[first + noted(core, index)]


@compiled
def start_at_root(core: Core, state: int) -> None:
    cursor = core.cursor[0]
    cursor.phase, cursor.depth, cursor.frame, cursor.state = DECIDING, 0, FIRST_FRAME, state
    core.stack[0].under_way = core.stack[0].greedy = False


@compiled
def _arrive(core: Core, state: int, reward: float, ending: int) -> None:
    cursor = core.cursor[0]
    cursor.steps += 1
    cursor.episode_steps += 1
    if cursor.minds_circles:
        watch_for_circles(core, core.stack[cursor.depth], reward != 0 or ending == TERMINATED)
    if ending == TERMINATED:
        for depth in range(cursor.depth, -1, -1):
            if core.stack[depth].teaches:
                back_up(core, core.stack[depth], reward, 0.0, 0.0)
        cursor.phase = STARTING
        return
    cursor.phase, cursor.state, cursor.reward = DECIDING, state, reward
    cursor.frame = core.options[core.stack[cursor.depth].option].onward
    cursor.truncated = ending == TRUNCATED or cursor.episode_steps >= cursor.episode_limit
    if cursor.reconsiders:
        start_at_root(core, state)


@compiled
def decide(core: Core) -> int:
    """From the cursor's frame to the next action: learns from each option that has ended, returns, then calls."""
    cursor, here = core.cursor[0], core.ahead[0]
    while True:
        level = core.stack[cursor.depth]
        teaches = level.under_way and level.teaches
        request = survey(core, teaches and core.bindings[level.slots + 2] != NOWHERE)
        if request != DONE:
            return request
        if here.total == -np.inf:
            return NO_WAY
        if level.under_way:
            if cursor.depth:
                core.stack[cursor.depth - 1].discount *= level.discount
            level.under_way = False
            if teaches:
                back_up(core, level, cursor.reward, here.inside, here.total)
                if level.menu == here.menu:
                    continue  # its own values have just changed
        menu = core.menus[here.menu]
        index = pick(core, menu, True, not level.greedy)
        if core.options[menu.first + index].callee != EXIT:
            return _descend(core, here.menu, index)
        child = 1
        for earlier in range(index):
            child += core.options[menu.first + earlier].callee == EXIT
        cursor.frame, cursor.depth = core.ahead[child].frame, core.ahead[child].depth


@compiled
def _descend(core: Core, number: int, index: int) -> int:
    """Takes an option, and for a call an option of its callee, and so on down to an action.

    A callee that explores would teach its caller the value of exploring. So some calls run greedily and
    teach the caller; the others explore, and leave it alone. A deep call that has no rival runs
    greedily less often: it does so within every greedy call above it, and the levels below must explore too.
    """
    cursor = core.cursor[0]
    while True:
        menu, level = core.menus[number], core.stack[cursor.depth]
        option = core.options[menu.first + index]
        level.option, level.menu, level.slots = menu.first + index, number, menu.binding + 3 * index
        level.under_way, level.since, level.teaches = True, cursor.steps, cursor.learns
        cursor.streak *= option.total >= menu.total
        if option.callee == ACTION:
            level.discount, level.promising = cursor.discount, menu.total > 0
            return DONE
        if cursor.depth + 1 == len(core.stack):
            return TOO_DEEP
        level.pending, level.discount, greedy = option.onward, 1.0, level.greedy
        if cursor.learns and not greedy and core.bindings[level.slots + 1] != NOWHERE:
            odds = 1 if menu.count > 1 else max(1, cursor.depth)
            level.teaches = greedy = option.has_no_choice or uniform(cursor) * odds < cursor.greedy_calls
        cursor.depth += 1
        core.stack[cursor.depth].greedy = greedy
        number = option.callee
        index = pick(core, core.menus[number], False, not greedy)
