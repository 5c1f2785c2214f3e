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
STATE_ROW = -1  # in place of a row: that of whichever state it is

# What a link leads from. Its key is one of these with two numbers.
TO_MENU, TO_FRAME, TO_OUTCOMES, TO_BINDING, TO_ENTRY = range(1, 6)

# What the kernel returns. A missing link's request is its kind.
DONE = 0
NEED_ROOM, NO_WAY, TOO_DEEP, CHAIN_FULL, NEED_START, NEED_STEP = range(6, 12)  # NEED_STEP has the action's index added

# Where the kernel goes on.
STARTING, STARTED, DECIDING, ACTING, STEPPED = range(5)

TERMINATED, TRUNCATED = 1, 2

LINK = _record(key="i8", value="i4", extra="i4")
ENTRY = _record(value="f8", rate="f8", count="i8", table="i4", row="i4")
OUTCOME = _record(threshold="f8", reward="f8", state="i4", ending="i4")  # thresholds are cumulative chances
MENU = _record(
    first="i4",
    count="i4",
    calls="?",
    exits="?",
    gated="?",
    stateful="?",  # some entry's row is the state's
    # The rest is the last appraisal, of the options other than exits.
    idles="?",  # it would rather return at once
    binding="i4",  # where the numbers of its entries start, three for each option
    best="i4",
    ties="i4",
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
    barred="?",
    passable="?",
    inside="f8",
    total="f8",
    rank="f8",
    tables=("i4", 3),
    rows=("i4", 3),
)
# A level of the stack holds the option under way there.
LEVEL = _record(option="i4", menu="i4", slots="i4", pending="i4", greedy="?", teaches="?", discount="f8", since="i8")
# A menu that is reached by returning.
AHEAD = _record(menu="i4", row="i4", depth="i4", frame="i4", children="i4", inside="f8", total="f8")
SIZES = _record(links="i8", entries="i8", bindings="i8", starts="i8", now="i8")
CURSOR = _record(
    # Settings.
    learns="?",
    simulates="?",  # the model stands in for the environment
    reconsiders="?",  # every step is decided from root
    boltzmann="?",
    exploration="f8",
    greedy_calls="f8",
    rate="f8",
    rate_decays="?",
    discount="f8",
    episode_limit="i8",
    stop_at="i8",
    # Progress.
    phase="i4",
    depth="i4",
    frame="i4",
    state="i4",
    reward="f8",
    truncated="?",
    steps="i8",
    episode_steps="i8",
    random="u8",
    wanted_a="i8",
    wanted_b="i8",
)


class Core(NamedTuple):
    """The graph met so far, the tables, and one run's cursor and stack."""

    sizes: Records
    links: Records
    menus: Records
    options: Records
    bindings: Records
    entries: Records
    outcomes: Records
    work: Records
    ahead: Records
    cursor: Records
    stack: Records


NODE = _record(kind="i4", parent="i4", number="i4", depth="i4", reward="f8")
EDGE = _record(source="i4", target="i4", chance="f8")
PROGRESS = _record(nodes="i8", edges="i8", done="i8")


class Unrolled(NamedTuple):
    """A greedy policy's chain, as far as it is built."""

    progress: Records
    links: Records
    nodes: Records
    edges: Records
