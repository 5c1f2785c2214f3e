"""The replay memory: a transition for each option that was taken, at every level of the stack."""

from __future__ import annotations

from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL
from alisp_py.learning.kernel.exploration import uniform
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import ACTION, NONE, NOWHERE, Core, Record, Records
from alisp_py.learning.neural.layout import NetworkArrays, Replay


@compiled
def transition_at(replay: Replay, number: int) -> Record:
    return replay.transitions[number % len(replay.transitions)]


@compiled
def _is_kept(replay: Replay, number: int) -> bool:
    return number >= replay.progress[0].oldest


@compiled
def keep_inputs(replay: Replay, inputs: Records) -> int:
    """Gives their position. The transitions whose inputs they overwrite are forgotten."""
    progress, capacity = replay.progress[0], len(replay.numbers)
    if progress.numbers % capacity + len(inputs) > capacity:
        progress.numbers += capacity - progress.numbers % capacity
    at = progress.numbers
    for index in range(len(inputs)):
        replay.numbers[at % capacity + index] = inputs[index]
    progress.numbers += len(inputs)
    lost = progress.numbers - capacity
    while progress.oldest < progress.transitions and transition_at(replay, progress.oldest).at < lost:
        progress.oldest += 1
    return at


@compiled
def add_step(replay: Replay, reward: float) -> None:
    """Every option under way has taken this step."""
    progress = replay.progress[0]
    for number in replay.levels[: progress.depth + 1]:
        if _is_kept(replay, number):
            transition = transition_at(replay, number)
            transition.reward += progress.discount**transition.steps * reward
            transition.steps += progress.stride


@compiled
def _close(core: Core, replay: Replay, number: int, outline: int, at: int, place: int) -> Record:
    transition = transition_at(replay, number)
    transition.complete, transition.next_outline, transition.next_at, transition.next_place = True, outline, at, place
    taken = core.menus[transition.menu].first + transition.index
    if core.options[taken].has_pseudo_reward:
        delay = 0 if core.options[taken].callee == ACTION else transition.steps  # a call's is paid at its return
        transition.pseudo_reward = core.pseudo_rewards[taken] * replay.progress[0].discount ** delay
        replay.progress[0].past_return += transition.pseudo_reward
        replay.progress[0].largest_reward = max(replay.progress[0].largest_reward, abs(transition.pseudo_reward))
    return transition


@compiled
def end_episode(core: Core, replay: Replay) -> None:
    """Termination ends every option under way, with nothing after it."""
    replay.progress[0].has_ends = True
    for number in replay.levels[: replay.progress[0].depth + 1]:
        if _is_kept(replay, number):
            _close(core, replay, number, NONE, 0, 0)


@compiled
def _is_greedy(core: Core, menu: Record, option: int, may_exit: bool) -> bool:
    best = menu.rank
    if may_exit:  # the menu's own rank leaves out its exits
        for other in range(menu.first, menu.first + menu.count):
            best = max(best, core.options[other].rank)
    return menu.count == 1 or core.options[option].rank >= best


@compiled
def _mark_exploration(replay: Replay, depth: int) -> None:
    """The calls above a depth would show their callers the value of exploring, so they are not learnt from."""
    for number in replay.levels[: max(depth, 0)]:
        if _is_kept(replay, number):
            transition_at(replay, number).on_policy = False


@compiled
def add_decision(core: Core, nets: NetworkArrays, replay: Replay, number: int, at: int, starts: bool) -> None:
    """Ends the transitions that the kernel has returned from, and begins those of the options that it has taken."""
    cursor, progress, outline = core.cursor[0], replay.progress[0], nets.outlines[number]
    places = nets.places[outline.first_place : outline.first_place + outline.places]
    base, arrival = cursor.depth + 0, 0
    while base and core.stack[base - 1].since == cursor.steps:
        base -= 1
    while places[arrival].menu != core.stack[base].menu:
        arrival += 1
    if not starts:
        _end_options(core, replay, places, arrival, base, number, at)
    progress.depth, progress.action = cursor.depth, core.stack[cursor.depth].option
    for depth in range(base, progress.depth + 1):
        level = core.stack[depth]
        if not _is_greedy(core, core.menus[level.menu], level.option, depth == base):
            _mark_exploration(replay, depth)
        replay.levels[depth] = _begin(core, replay, level, number, at) if _has_values(core, level) else NONE
    if cursor.truncated:
        _end_long_call(core, replay, base)


@compiled
def _end_options(core: Core, replay: Replay, places: Records, arrival: int, base: int, outline: int, at: int) -> None:
    """Goes back from the place where the kernel has taken an option, along the exits that led there."""
    progress, level, index = replay.progress[0], core.stack[base], arrival
    while index:
        place = places[index]
        if not _is_greedy(core, core.menus[places[place.parent].menu], place.exit, True):
            _mark_exploration(replay, progress.depth - place.returns + 1)
        index = place.parent
    goes_on = _has_values(core, level) and _is_greedy(core, core.menus[level.menu], level.option, True)
    index, dropped = arrival, False
    while index != NONE:
        place = places[index]
        if place.returns <= progress.depth and _is_kept(replay, replay.levels[progress.depth - place.returns]):
            transition = _close(core, replay, replay.levels[progress.depth - place.returns], outline, at, index)
            transition.following = progress.transitions if goes_on else NONE
            transition.returned, transition.dropped = index != arrival, dropped
            progress.has_ends = progress.has_ends or dropped
        if index:
            goes_on = goes_on and _is_greedy(core, core.menus[places[place.parent].menu], place.exit, True)
            dropped = dropped or core.options[place.exit].dropped
        index = place.parent


@compiled
def _end_long_call(core: Core, replay: Replay, depth: int) -> None:
    """A call with no choice may never return. One that has filled most of a truncated episode counts as its end."""
    cursor = core.cursor[0]
    for above in range(depth):
        level, number = core.stack[above], replay.levels[above]
        is_long = 2 * (cursor.steps - level.since) > cursor.episode_steps
        if is_long and core.options[level.option].has_no_choice and _is_kept(replay, number):
            _close(core, replay, number, NONE, 0, 0)


@compiled
def _has_values(core: Core, level: Record) -> bool:
    stored = core.bindings[level.binding + COMPLETION] or core.bindings[level.binding + EXTERNAL]
    return stored != NOWHERE or (core.sizes[0].parts > DISCOUNT and core.bindings[level.binding + DISCOUNT] != NOWHERE)


@compiled
def _begin(core: Core, replay: Replay, level: Record, outline: int, at: int) -> int:
    progress, menu, option = replay.progress[0], core.menus[level.menu], core.options[level.option]
    progress.transitions += 1
    progress.oldest = max(progress.oldest, progress.transitions - len(replay.transitions))
    new = transition_at(replay, progress.transitions - 1)
    new.outline, new.at, new.menu, new.index = outline, at, level.menu, level.option - menu.first
    new.reward, new.pseudo_reward, new.steps, new.following = 0.0, 0.0, 0, NONE
    new.is_choice = menu.count > 1 or (option.callee != ACTION and not option.has_no_choice)
    new.complete, new.on_policy = False, True
    new.has_external = option.takes_total or core.bindings[level.binding + EXTERNAL] != NOWHERE
    return progress.transitions - 1


@compiled
def draw_transition(replay: Replay) -> int:
    """One to learn from, or NONE."""
    progress = replay.progress[0]
    position = uniform(progress) ** (1 / replay.settings.recency)
    number = progress.oldest + int(position * (progress.transitions - progress.oldest))
    transition = transition_at(replay, number)
    return number if number < progress.transitions and transition.complete and transition.on_policy else NONE
