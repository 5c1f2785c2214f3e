"""The one loop that acts and learns. It returns to Python only for what the arrays lack, and goes on from there."""

from __future__ import annotations

import numpy as np

from alisp_py.joint.schemes import COMPLETION, EXTERNAL
from alisp_py.learning.kernel.counts import add_exit_situations, count_option, count_transition, planned_discount
from alisp_py.learning.kernel.exploration import pick, runs_greedily, uniform
from alisp_py.learning.kernel.jit import compiled, inlined
from alisp_py.learning.kernel.layout import (
    ACTING,
    ACTION,
    DECIDING,
    DONE,
    ENDING,
    EXIT,
    NEED_OUTCOMES,
    NEED_ROOM,
    NEED_START,
    NEED_STEP,
    NO_WAY,
    NONE,
    NOWHERE,
    START,
    STARTED,
    STARTING,
    STEPPED,
    TERMINAL,
    TERMINATED,
    TO_PSEUDO_REWARD,
    TOO_DEEP,
    TRUNCATED,
    Core,
    Record,
)
from alisp_py.learning.kernel.lookahead import look_ahead
from alisp_py.learning.kernel.novelty import update_novelty
from alisp_py.learning.kernel.tables import follow, has_room, values_changed
from alisp_py.learning.kernel.trail import noted, retraced
from alisp_py.learning.kernel.updates import update_option

FIRST_FRAME = 0
# Without this, at discount 1, a move that gets nowhere can tie with one that arrives, and be repeated for ever.
MAX_DISCOUNT = 1 - 1e-9


@inlined
def run(core: Core, state: int, reward: float, ending: int) -> int:
    """Runs until `stop_at` steps or a request. The arguments answer a NEED_START or a NEED_STEP."""
    cursor = core.cursor[0]
    values_changed(core)  # another run may have been here
    while True:
        if cursor.phase == STARTING:
            if cursor.steps >= cursor.stop_at:
                return DONE
            cursor.phase, cursor.noted = STARTED, 0
            if not (cursor.simulates and cursor.starts):
                return NEED_START
            state = draw(core, 0, cursor.starts).state
        if cursor.phase == STARTED:
            _start_episode(core, state)
        if cursor.phase == DECIDING or cursor.phase == ENDING:
            request = decide(core)
            if request != DONE:
                return request
            cursor.phase = STARTING if cursor.truncated or cursor.phase == ENDING else ACTING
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
def _start_episode(core: Core, state: int) -> None:
    cursor = core.cursor[0]
    cursor.episode_steps, cursor.truncated, cursor.exploring = 0, False, cursor.balance <= 0
    cursor.last_action = START
    if cursor.expects_truncation and cursor.learns:
        cursor.discount = MAX_DISCOUNT * (1 - cursor.truncations / (cursor.steps + 1))
    _start_at_root(core, state)


@compiled
def _start_at_root(core: Core, state: int) -> None:
    cursor = core.cursor[0]
    cursor.phase, cursor.depth, cursor.frame, cursor.state = DECIDING, 0, FIRST_FRAME, state
    core.stack[0].under_way = core.stack[0].greedy = False


@compiled
def _arrive(core: Core, state: int, reward: float, ending: int) -> None:
    cursor = core.cursor[0]
    cursor.steps += 1
    cursor.episode_steps += 1
    cursor.state, cursor.reward, cursor.rewarded = state, reward, cursor.rewarded or reward != 0
    _total_episode(core, reward, ending)
    if cursor.seeks_novelty and not _only_explores(cursor):
        _share_steps(core)
    if ending == TERMINATED:
        cursor.phase = ENDING
        cursor.terminations += 1
        return
    cursor.phase, cursor.frame = DECIDING, core.options[core.stack[cursor.depth].option].onward
    cursor.truncated = ending == TRUNCATED or cursor.episode_steps >= cursor.episode_limit
    if cursor.truncated:
        cursor.truncations, cursor.truncated_at = cursor.truncations + 1, cursor.episode_steps
        cursor.greedy_truncations += not _is_exploring(core)
    if cursor.hierarchical_greedy:
        _start_at_root(core, state)


@compiled
def _total_episode(core: Core, reward: float, ending: int) -> None:
    cursor = core.cursor[0]
    cursor.episode_reward = reward + (cursor.episode_reward if cursor.episode_steps > 1 else 0.0)
    if ending or cursor.episode_steps >= cursor.episode_limit:
        cursor.ended_episodes += 1
        cursor.ended_steps += cursor.episode_steps
        cursor.ended_reward += cursor.episode_reward


@compiled
def _share_steps(core: Core) -> None:
    """Half of the steps explore and half are greedy, in whole episodes where these are short enough."""
    cursor = core.cursor[0]
    cursor.balance += 1 if _is_exploring(core) else -1
    if cursor.balance > cursor.max_imbalance * cursor.steps:
        cursor.exploring = False
    elif cursor.balance < -cursor.max_imbalance * cursor.steps:
        cursor.exploring = True
        for depth in range(cursor.depth + 1):
            core.stack[depth].greedy = False


@compiled
def _is_exploring(core: Core) -> bool:
    """Whether the last action was taken for its novelty."""
    cursor = core.cursor[0]
    return cursor.seeks_novelty and cursor.exploring and not core.stack[cursor.depth].greedy


@compiled
def _only_explores(cursor: Record) -> bool:
    """Until an episode has ended, there may be nothing for a greedy policy to head for."""
    return cursor.seeks_novelty and not cursor.terminations + cursor.truncations


@compiled
def decide(core: Core) -> int:
    """From the cursor's frame to the next action: learns from each option that has ended, returns, then calls.

    The end of an episode ends every pending call, with nothing after it.
    """
    cursor, here = core.cursor[0], core.ahead[0]
    while True:
        level, ended = core.stack[cursor.depth], cursor.phase == ENDING
        request = _look_at_nothing(core) if ended else _look_around(core, level)
        if request != DONE:
            return request
        if level.under_way:
            request = _end_option(core, level, here, ended)
            if request != DONE:
                return request
            if cursor.learns and not cursor.counts and level.menu == here.menu and not ended:
                continue  # its own values have just changed
        elif cursor.learns and cursor.counts and not cursor.episode_steps and not cursor.depth:
            count_transition(core, START, here.situation, START, 1.0, 1.0)
        if ended:
            if not cursor.depth:
                return DONE
            cursor.depth -= 1
            continue
        request = _take_option(core)
        if request == DONE and cursor.truncated and cursor.counts and cursor.learns:
            _count_unfinished_calls(core)
        if request != EXIT:
            return request


@compiled
def _count_unfinished_calls(core: Core) -> None:
    """A call that never returns would otherwise stay untried. Any return outweighs this."""
    for depth in range(core.cursor[0].depth):
        level = core.stack[depth]
        if level.since < core.cursor[0].steps:
            count_option(core, level, 0.0, 0.0, TERMINAL, 0.0)


@compiled
def _look_at_nothing(core: Core) -> int:
    here = core.ahead[0]
    here.inside, here.total, here.discount, here.pseudo, here.situation = 0.0, 0.0, 0.0, 0.0, TERMINAL
    return DONE if has_room(core, 1) else NEED_ROOM


@compiled
def _look_around(core: Core, level: Record) -> int:
    cursor, here = core.cursor[0], core.ahead[0]
    learns_external = cursor.learns and level.under_way and core.bindings[level.binding + EXTERNAL] != NOWHERE
    request = look_ahead(core, cursor.counts or learns_external)
    if request != DONE:
        return request
    if here.total == -np.inf:
        return NO_WAY
    return NEED_ROOM if cursor.counts and not add_exit_situations(core) else DONE


@compiled
def _end_option(core: Core, level: Record, after: Record, ended: bool) -> int:
    """Learns from the option that has just ended, and from what its subroutine is offered after it."""
    cursor, pseudo_reward = core.cursor[0], 0.0
    if cursor.learns:
        if core.options[level.option].has_pseudo_reward:
            link = follow(core, TO_PSEUDO_REWARD, level.option, cursor.state)
            if not link.key:
                return TO_PSEUDO_REWARD
            pseudo_reward = core.pseudo_rewards[link.value]
        if cursor.counts:
            count_option(core, level, cursor.reward, pseudo_reward, after.situation, after.total)
        elif level.on_policy:
            update_option(core, level, cursor.reward, pseudo_reward, after, ended)
    level.under_way = False
    if cursor.depth:
        caller = core.stack[cursor.depth - 1]
        earned = cursor.reward if core.options[level.option].callee == ACTION else level.earned
        caller.earned += planned_discount(cursor, caller) * earned
        caller.discount *= level.discount
        caller.last_action = level.last_action
        caller.on_policy = caller.on_policy and (level.on_policy or not cursor.counts)
    return DONE


@compiled
def _return_to(core: Core, caller: Record) -> int:
    """Gives EXIT, or a request. Counting has looked through all returns, and need not again at each forced one."""
    cursor = core.cursor[0]
    while True:
        cursor.frame, cursor.depth = caller.frame, caller.depth
        if not (cursor.counts and core.menus[caller.menu].count == 1 and core.menus[caller.menu].exits):
            return EXIT
        level = core.stack[cursor.depth]
        request = _end_option(core, level, caller, False) if level.under_way else DONE
        if request != DONE:
            return request
        caller = core.ahead[caller.children]


@compiled
def _take_option(core: Core) -> int:
    """Picks an option, and for a call an option of its callee, and so on down to an action. Gives EXIT to return."""
    cursor, number, may_exit, best = core.cursor[0], core.ahead[0].menu, True, core.ahead[0].rank
    while True:
        menu, level = core.menus[number], core.stack[cursor.depth]
        index = pick(core, menu, may_exit, not level.greedy)
        option = core.options[menu.first + index]
        if cursor.counts and option.rank < best:
            cursor.deviated = True
            if cursor.depth:
                core.stack[cursor.depth - 1].on_policy = False
        if option.callee == EXIT:
            child = 1
            for earlier in range(index):
                child += core.options[menu.first + earlier].callee == EXIT
            return _return_to(core, core.ahead[child])
        level.option, level.menu, level.binding = menu.first + index, number, menu.binding + core.sizes[0].parts * index
        level.under_way, level.since, level.on_policy = True, cursor.steps, True
        if cursor.counts:
            level.slot = core.situations[menu.situation].slots + index
            level.last_action = level.slot if option.callee == ACTION else START
        if option.callee == ACTION:
            level.discount, cursor.last_action = cursor.discount, level.last_action
            return DONE
        if cursor.depth + 1 == len(core.stack):
            return TOO_DEEP
        number, may_exit, best, greedy = option.callee, False, core.menus[option.callee].rank, level.greedy
        level.pending, level.discount, level.expected_discount = option.onward, 1.0, core.menus[number].discount
        level.expected_total, level.earned = core.menus[number].total, 0.0
        if cursor.learns and not greedy and core.bindings[level.binding + COMPLETION] != NOWHERE:
            greedy = runs_greedily(core, level, menu.count > 1) and not _only_explores(cursor)
            greedy = greedy or (option.has_no_choice and not cursor.counts)
            level.on_policy = greedy or cursor.counts
        if cursor.learns and cursor.counts:
            update_novelty(core, core.situations[core.menus[number].situation])
        cursor.depth += 1
        core.stack[cursor.depth].greedy = greedy
