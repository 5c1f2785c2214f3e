"""The arrays that the kernel works on, and the requests by which it asks Python for what it lacks.

Notation: a value Q is Qr + Qc + Qe, its reward, completion and external parts. Its *inside* is Qr + Qc, which is
earned before the subroutine returns, and its *total* is all three. docs/architecture.md has the glossary.
"""

from __future__ import annotations

from struct import Struct
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any


def record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def packer(dtype: np.dtype[Any]) -> Struct:
    """Writes one record into an array's bytes, several times as fast as NumPy does."""
    return Struct("".join(dtype[name].char for name in dtype.names or ()))


NONE = -1
ACTION, EXIT = -1, -2  # in place of an option's callee
NOWHERE = 0  # the entry of a part that is not stored: it is frozen at zero
KNOWN = 1 << 60  # the visits of a frozen entry
STATE_ROW = -1  # in place of a row: that of whichever state it is
# These two are unsigned as the arrays' numbers are, or numba would compile each function that takes them twice.
TERMINAL: Any = np.uint32(0)  # the situation after the end of an episode
START: Any = np.uint32(0)  # the slot whose successors are the starts of episodes

# What a link leads from. Its key is one of these with two numbers. Python supplies the first three.
TO_MENU, TO_FRAME, TO_PSEUDO_REWARD, TO_BINDING, TO_ENTRY, TO_SITUATION, TO_EDGE = range(1, 8)

# What the kernel returns. A missing link's request is its kind.
DONE = 0
NEED_OUTCOMES, NEED_ROOM, NEED_AHEAD, NO_WAY, TOO_DEEP, CHAIN_FULL, NEED_START = range(4, 11)
NEED_STEP = 11  # plus the index of the action

# Where the kernel goes on.
STARTING, STARTED, DECIDING, ACTING, STEPPED, ENDING = range(6)

TERMINATED, TRUNCATED = 1, 2
NEVER = (1 << 63) - 1  # as a number of steps
MAX_TRAIL = 1 << 18

# What an option is worth. `discount` and `pseudo` run until the subroutine returns. Options are compared by `rank`.
_VALUES = {"inside": "f8", "discount": "f8", "total": "f8", "pseudo": "f8", "rank": "f8"}

# Indexes are unsigned where they can be, which spares numba its test for negative ones.
INDEX, FLOAT = np.dtype("u4"), np.dtype("f8")
LINK = record(key="i8", value="u4", extra="u4")
# An entry's count is of the visits that its value rests on, and is negative if it is frozen.
ENTRY = record(value="f8", count="i8", visits="i8")
# For the step size of an entry: its falling schedule, and running means of its TD errors and of their sizes.
STEP_SIZE = record(scheduled="f8", mean_error="f8", mean_size="f8")
NAME = record(table="i4", row="i4")  # of an entry; it stands apart, so that more entries fit in the cache
MOVE = record(first="u4", count="i4")  # the outcomes of an action in a state; first is 0 until they are fetched
OUTCOME = record(threshold="f8", reward="f8", state="u4", ending="i4")  # thresholds are cumulative chances
MENU = record(
    first="u4",
    count="i4",
    shape="u4",  # the first menu that has the same entries, callees and gates, and so the same values
    calls="?",
    exits="?",
    gated="?",
    stateful="?",  # the row of some entry of it or of a callee is the state's
    # The rest is the last evaluation, of the options other than exits.
    idles="?",  # it would rather return at once
    binding="u4",  # where the numbers of its options' entries start
    situation="u4",
    best="i4",
    ties="i4",
    least_tried="i4",
    least_count="i8",
    stamp="i8",
    **_VALUES,
)
OPTION = record(
    callee="i4",
    action="i4",
    onward="i4",  # the frame after an action, the pending caller of a call, or the number of an exit
    gate="i4",
    is_gate="?",
    dropped="?",  # an exit after which everything counts as zero
    has_no_choice="?",  # a call whose callee cannot explore
    sees_beyond="?",  # a call whose callee's external values are neither pooled nor dropped
    has_pseudo_reward="?",
    takes_total="?",  # a call that stores no external value, as its callee's total is its own
    barred="?",
    passable="?",
    **_VALUES,
)
# A level of the stack holds the option under way there. Other runs may evaluate its menu meanwhile.
LEVEL = record(
    option="u4",
    menu="u4",
    binding="u4",
    slot="u4",
    last_action="u4",  # the slot of the action that the option took last
    pending="i4",
    under_way="?",
    greedy="?",  # this subroutine does not explore
    on_policy="?",  # nothing below it has explored
    discount="f8",  # over the steps that the option has taken
    expected_discount="f8",  # of a call, when it was made
    expected_total="f8",  # of its callee, likewise
    earned="f8",  # the discounted rewards of a call so far
    since="i8",
)
# The cursor's menu, or one that is reached from it by returning.
AHEAD = record(menu="u4", row="u4", depth="u4", frame="u4", children="u4", situation="u4", best="i4", **_VALUES)

# The counts of the model-based learner; see counts.py.
SITUATION = record(
    menu="u4",
    row="u4",
    binding="u4",
    slots="u4",
    exit="i4",
    before="u4",
    after="u4",
    best="i4",
    idles="?",
    novelty="f8",
    inner_novelty="f4",
    noise="f8",
    **_VALUES,
)
SLOT = record(
    edges="u4",  # the first of its list
    callee="u4",  # the situation that a call enters
    samples="i8",
    weight="f8",  # this and the next three are sums over its samples
    rewards="f8",
    squared_rewards="f8",
    pseudo_rewards="f8",
    shrinkage="f8",  # what a plan adds to `rewards`, to take out their luck
    expected="f8",  # means over a call's samples: its callee's total at the time,
    overestimate="f8",  # and by how much that was above what the call earned and led to
    novelty="f4",  # of what follows it
    inner_novelty="f4",
    is_recent="?",  # it has been taken since the last plan
    barred="?",
)
# The `sole_action` of a call that took one step is the slot of that action, and is else 0.
EDGE = record(slot="u4", successor="u4", sole_action="u4", following="u4", weight="f8", discount="f8")
MEAN = record(total="f8", weight="f8", samples="i8", members="i4", added="i4")  # of an entry, during a sweep

SIZES = record(
    links="i8",
    entries="i8",
    bindings="i8",
    situations="i8",
    slots="i8",
    edges="i8",
    parts="u4",  # entries for each option: three, or all of STORED
    factored="?",
    now="i8",  # a clock that ticks at each evaluation
    changed_at="i8",  # when a value last changed
)
CURSOR = record(
    # Settings.
    learns="?",
    counts="?",  # it learns by counting, for value iteration, and not by temporal differences
    simulates="?",  # a model stands in for the environment
    starts="i8",  # how many the model lists, at the head of its outcomes
    hierarchical_greedy="?",  # Hengst 2002, section 6.2: every step is decided from root
    seeks_novelty="?",
    boltzmann="?",
    exploration="f8",
    greedy_calls="f8",  # hyperparameters.py explains this and the next eight
    off_policy_weight="f8",
    bonus_share="f8",
    standard_errors="f8",
    max_imbalance="f8",
    repeats_from="f8",
    curiosity="f8",
    well_tried="f8",
    least_share="f8",
    rate="f8",
    rate_decays="?",
    discount="f8",
    power="f8",  # to which the last plan raised every counted discount
    expects_truncation="?",  # the discount is the chance that the time limit allows another step
    episode_limit="i8",
    actions="u4",
    stop_at="i8",
    # Progress.
    phase="i4",
    depth="u4",
    frame="u4",
    state="u4",
    reward="f8",
    truncated="?",
    last_action="u4",  # its slot
    steps="i8",
    episode_steps="i8",
    episode_reward="f8",
    ended_episodes="i8",  # these three are for the log
    ended_steps="i8",
    ended_reward="f8",
    terminations="i8",
    truncations="i8",
    truncated_at="i8",  # the length of the last of those
    greedy_truncations="i8",  # of episodes that did not seek novelty
    rewarded="?",
    exploring="?",  # for the present stretch of steps
    balance="i8",  # exploring steps less greedy ones
    random="u8",
    noted="u8",  # the length of the episode's trail
    retraces="u8",  # how much of the trail is given, and is to be followed
    wanted_a="i8",
    wanted_b="i8",
)


class Core(NamedTuple):
    """The graph met so far with its tables and counts, then one run's model, cursor, stack and trail."""

    sizes: Records
    links: Records
    menus: Records
    options: Records
    addresses: Records  # a name for each part of each option
    bindings: Records
    entries: Records
    step_sizes: Records
    names: Records
    pseudo_rewards: Records
    work: Records
    ahead: Records
    situations: Records
    slots: Records
    edges: Records
    moves: Records  # for each state, one for each action
    outcomes: Records
    cursor: Records
    stack: Records
    trail: Records


DTYPES = (
    *(SIZES, LINK, MENU, OPTION, NAME, INDEX, ENTRY, STEP_SIZE, NAME, FLOAT, INDEX, AHEAD),
    *(SITUATION, SLOT, EDGE, MOVE, OUTCOME, CURSOR, LEVEL, INDEX),
)

NODE = record(kind="i4", parent="i4", number="i4", depth="u4", reward="f8")
TRANSITION = record(source="i4", target="i4", chance="f8")
PROGRESS = record(nodes="i8", transitions="i8", done="i8")


class GreedyChain(NamedTuple):
    """A greedy policy's Markov chain, as far as it is built."""

    progress: Records
    links: Records
    nodes: Records
    transitions: Records
