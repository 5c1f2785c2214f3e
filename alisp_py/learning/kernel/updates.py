"""ALispQ's update rules (Andre and Russell 2002, "The ALispQ learning algorithm")."""

from __future__ import annotations

from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import NOWHERE, Core, Record

UPDATES_AT_ONE_RATE = 64  # once an entry is old, its rate is recomputed this seldom


@compiled
def learning_rate(updates: int, rate: float, decays: bool) -> float:
    """The step size of an entry's n-th update. The second term keeps deep programs' upper levels moving."""
    return rate * max(10 / (9 + updates), updates**-0.6) if decays else rate


@compiled
def nudge(core: Core, slot: int, target: float) -> None:
    entry, cursor = core.entries[slot], core.cursor[0]
    if entry.count >= 0:
        if entry.count < UPDATES_AT_ONE_RATE or entry.count % UPDATES_AT_ONE_RATE == 0 or entry.rate == 0:
            age = entry.count - entry.count % UPDATES_AT_ONE_RATE or entry.count
            entry.rate = learning_rate(age + 1, cursor.rate, cursor.rate_decays)
        entry.count += 1
        entry.tries += not cursor.plans
        entry.value += entry.rate * (target - entry.value)


@compiled
def back_up(core: Core, level: Record, reward: float, inside: float, total: float) -> None:
    """Updates the option that has just ended, from the best that can follow it in the same subroutine.

    reward <- r;  completion <- discount * inside;  external <- discount * (total - inside).
    Where nothing is decomposed, the external entry takes the reward too, and insides are zero.
    """
    for_reward, for_completion, for_external = (
        core.bindings[level.slots],
        core.bindings[level.slots + 1],
        core.bindings[level.slots + 2],
    )
    if for_reward != NOWHERE:
        nudge(core, for_reward, reward)
    if for_completion != NOWHERE:
        nudge(core, for_completion, level.discount * inside)
    if for_external != NOWHERE:
        undivided = reward if for_completion == NOWHERE else 0.0
        nudge(core, for_external, undivided + level.discount * (total - inside))
