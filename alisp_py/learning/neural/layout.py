"""The arrays that the neural learner's compiled code works on."""

from __future__ import annotations

from typing import NamedTuple

from alisp_py.joint.schemes import STORED
from alisp_py.learning.kernel.layout import Records, record
from alisp_py.learning.neural.settings import Hyperparameters

ONLINE, AVERAGED, GRADIENT, MOMENTUM, VARIANCE = range(5)  # the rows of the weights

# A network's weights start at `offset`: its second layer, then its first, then its last.
NETWORK = record(offset="i8", first_input="i8", inputs="i8", outputs="i8", seen="i8", updates="i8", unit="f8")
INPUT = record(mean="f8", scale="f8", squares="f8")
# An outline has a query for each network that must be applied to some inputs, and a place for each menu ahead.
OUTLINE = record(first_query="i4", queries="i4", first_place="i4", places="i4", outputs="i4")
QUERY = record(network="i4", first_output="i4", outputs="i4")
# An output gives one part of one option. `parts` has a bit for each part that it sums, and `rank` is its position
# among those of its outline. `own` and `shared` are rows of the last layer, and `weight` is its weight in the loss.
OUTPUT = record(menu="i4", index="i4", rank="i4", part="i4", parts="i4", own="i4", shared="i4", weight="f4")
# A place is reached from its parent by an exit. `returns` counts the exits from the first place to it.
PLACE = record(menu="i4", parent="i4", exit="i4", returns="i4")

# An outline with its inputs, which start at `at`. For each query they are a count, then positions, then values.
_DECISION = {"outline": "i4", "at": "i8"}
# A decision to evaluate. In a batch, it comes with the transition and the return so far that it completes.
SAMPLE = record(
    **_DECISION,
    place="i4",
    transition="i8",
    needs_outputs="?",  # the networks are to be applied to its decision
    returned="?",
    sees_beyond="?",
    discount="f8",
    factor="f8",  # γᴺ of a call whose values are as of its return, and otherwise 1
    squares="f8",  # the sum of the squared z-scores of its inputs
    inputs="i8",  # how many there are
    targets=("f8", len(STORED)),
)
ROW = record(sample="i4", query="i4", at="i8")  # one query of one sample
# An option that was taken. `next_place` is where its subroutine went on; `following` is the transition that began then.
TRANSITION = record(
    **_DECISION,
    menu="i4",
    index="i4",
    next_outline="i4",
    next_place="i4",
    next_at="i8",
    following="i8",
    reward="f4",
    pseudo_reward="f4",
    steps="i4",
    is_choice="?",  # it had rivals, or it calls a subroutine that chooses
    has_external="?",
    complete="?",
    on_policy="?",  # nothing inside it explored
    returned="?",  # its subroutine returned before the following one began
    dropped="?",  # it returned by an exit after which everything counts as zero
)
PROGRESS = record(
    learning_rate="f8",
    epsilon="f8",  # negative for the falling one
    discount="f8",
    picks_discount="?",  # the program declares none below 1
    delay="i8",  # the steps since the last large surprise, or since the start
    mean_delay="f8",
    stride="i8",  # the steps since the last decision; only a thread waits for more or fewer than one
    random="u8",
    burst="i8",  # choices for which the random option is still held
    burst_random="u8",
    depth="i8",  # of the action under way
    oldest="i8",
    transitions="i8",  # ever kept; positions in the replay memory wrap round
    numbers="i8",
    steps="i8",
    choices="i8",
    surprises="i8",
    action="i8",  # the option under way
    first_rewards=("f8", 256),  # of each action, by its number modulo their count
    has_paid=("u1", 256),
    past_return="f8",  # the episode's rewards so far, discounted by their age
    mean_square="f8",  # of `past_return`, over all steps
    largest_reward="f8",
    largest_surprise="f8",
    diverged_at="i8",
)


class NetworkArrays(NamedTuple):
    """The networks, how they fill the outlines' entries, and room to work in."""

    weights: Records
    networks: Records
    inputs: Records
    outlines: Records
    queries: Records
    outputs: Records
    places: Records
    samples: Records
    rows: Records
    chosen: Records  # the rows that go through one network at once
    values: Records  # for each sample, its outputs
    batch: Records
    hidden: Records


class Replay(NamedTuple):
    settings: Hyperparameters
    progress: Records
    transitions: Records
    numbers: Records
    levels: Records  # the transition under way at each depth of the stack
