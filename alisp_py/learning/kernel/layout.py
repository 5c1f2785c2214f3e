"""The arrays that the kernel works on, and the requests by which it asks Python for what it lacks.

Notation: a value Q is reward + completion + external. Its *inside* is reward + completion, the part
earned before the subroutine returns, and its *total* is all three.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


NONE = -1
ACTION, EXIT = -1, -2  # in place of an option's callee
NOWHERE = 0  # the entry of a part that is not stored: it stays zero
KNOWN = 1 << 60  # the tries of a frozen entry, and of NOWHERE
STATE_ROW = -1  # in place of a row: that of whichever state it is

# What a link leads from. Its key is one of these with two numbers.
TO_MENU, TO_FRAME, TO_BINDING, TO_ENTRY = range(1, 5)

# What the kernel returns. A missing link's request is its kind.
DONE = 0
NEED_OUTCOMES, NEED_ROOM, NO_WAY, TOO_DEEP, CHAIN_FULL, NEED_START = range(5, 11)
NEED_STEP = 11  # plus the index of the action

# Where the kernel goes on.
STARTING, STARTED, DECIDING, ACTING, STEPPED = range(5)

TERMINATED, TRUNCATED = 1, 2
NEVER = (1 << 63) - 1  # as a number of steps
MAX_TRAIL = 1 << 18

# Indexes are unsigned where they can be, which spares numba its test for negative ones.
INDEX = np.dtype("u4")
LINK = _record(key="i8", value="u4", extra="u4")
# An entry's count is of its updates, and is negative if it is frozen. Its tries leave out the planned ones.
ENTRY = _record(value="f8", rate="f8", count="i8", tries="i8")
NAME = _record(table="i4", row="i4")  # of an entry; it stands apart, so that more entries fit in the cache
MOVE = _record(first="u4", count="i4")  # the outcomes of an action in a state; first is 0 until they are fetched
OUTCOME = _record(threshold="f8", reward="f8", state="u4", ending="i4")  # thresholds are cumulative chances
MENU = _record(
    first="u4",
    count="i4",
    calls="?",
    exits="?",
    gated="?",
    stateful="?",  # some entry's row is the state's
    # The rest is the last appraisal, of the options other than exits.
    idles="?",  # it would rather return at once
    binding="u4",  # where the numbers of its entries start, three for each option
    best="i4",
    ties="i4",
    least_tried="i4",
    least_tries="i8",
    stamp="i8",
    inside="f8",
    total="f8",
)
OPTION = _record(
    callee="i4",
    action="i4",
    onward="i4",  # the frame after an action, the pending caller of a call, or the number of an exit
    gate="i4",
    is_gate="?",
    dropped="?",
    has_no_choice="?",  # a call whose callee cannot explore
    barred="?",
    passable="?",
    inside="f8",
    total="f8",
    rank="f8",
)
# A level of the stack holds the option under way there. Other runs may appraise its menu meanwhile.
LEVEL = _record(
    option="u4",
    menu="u4",
    slots="u4",
    pending="i4",
    under_way="?",
    greedy="?",
    teaches="?",
    promising="?",
    discount="f8",
    since="i8",
)
# A menu that is reached by returning. Side by side, its two values would be copied in one move, which stalls.
AHEAD = _record(inside="f8", menu="u4", row="u4", depth="u4", frame="u4", children="u4", total="f8")
SIZES = _record(links="i8", entries="i8", bindings="i8", now="i8")
CURSOR = _record(
    # Settings.
    learns="?",
    simulates="?",  # a model stands in for the environment
    plans="?",  # that model is a learnt one
    starts="i8",  # how many the model lists, at the head of its outcomes
    reconsiders="?",  # every step is decided from root
    boltzmann="?",
    exploration="f8",
    curiosity="f8",
    optimism="f8",
    greedy_calls="f8",
    rate="f8",
    rate_decays="?",
    discount="f8",
    minds_circles="?",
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
    steps="i8",
    episode_steps="i8",
    streak="i8",  # greedy steps in a row with no reward
    marked_frame="u4",  # a place in that streak, to notice a return to it
    marked_state="u4",
    marked_at="i8",  # the episode's steps then
    testing="i8",  # the steps left of a test for a free circle
    was_stuck="?",
    random="u8",
    noted="u8",  # the length of the episode's trail
    retraces="u8",  # how much of the trail is given, and is to be followed
    wanted_a="i8",
    wanted_b="i8",
)


class Core(NamedTuple):
    """The graph met so far with its tables, then one run's model, cursor, stack and trail."""

    sizes: Records
    links: Records
    menus: Records
    options: Records
    addresses: Records  # three names for each option
    bindings: Records
    entries: Records
    names: Records
    work: Records
    ahead: Records
    moves: Records  # for each state, one for each action
    outcomes: Records
    cursor: Records
    stack: Records
    trail: Records


DTYPES = (SIZES, LINK, MENU, OPTION, NAME, INDEX, ENTRY, NAME, INDEX, AHEAD, MOVE, OUTCOME, CURSOR, LEVEL, INDEX)

NODE = _record(kind="i4", parent="i4", number="i4", depth="u4", reward="f8")
EDGE = _record(source="i4", target="i4", chance="f8")
PROGRESS = _record(nodes="i8", edges="i8", done="i8")


class Unrolled(NamedTuple):
    """A greedy policy's chain, as far as it is built."""

    progress: Records
    links: Records
    nodes: Records
    edges: Records
