"""Getting out of free circles at discount 1.

A circle of actions with no reward keeps the highest value that noise ever gave it, so the greedy policy
goes round it for ever, hoping for a prize. A discount cures that, but would also bias an honest "try
again until it works". So the learner first tests, by staying greedy for a while, whether it is really
stuck. Only then does it discount, only the steps with no reward, and ever less.
"""

from __future__ import annotations

from alisp_py.learning.kernel.exploration import uniform
from alisp_py.learning.kernel.jit import compiled
from alisp_py.learning.kernel.layout import Core, Record

TEST_CHANCE, TEST_STEPS = 0.1, 500
TAX, MAX_TAX = 1.0, 0.05  # over the cube root of the steps: 1% after a million


@compiled
def watch_for_circles(core: Core, level: Record, progressed: bool) -> None:
    """Call this after each action. Progress is a reward or the end."""
    cursor = core.cursor[0]
    if progressed:
        cursor.streak = cursor.testing = 0
        return
    if cursor.testing:
        cursor.testing -= 1
        cursor.was_stuck = not cursor.testing
    elif level.promising:
        is_back = cursor.streak > 1 and cursor.marked_frame == cursor.frame and cursor.marked_state == cursor.state
        if cursor.was_stuck:
            level.discount *= 1 - min(MAX_TAX, TAX * cursor.steps ** (-1 / 3))
        elif is_back and uniform(cursor) < TEST_CHANCE:
            cursor.testing = TEST_STEPS
    cursor.streak += 1
    if cursor.streak > 1 and not cursor.streak & (cursor.streak - 1):  # Brent's way to find a circle of any length
        cursor.marked_frame, cursor.marked_state = cursor.frame, cursor.state
        cursor.marked_at = cursor.episode_steps - 1
