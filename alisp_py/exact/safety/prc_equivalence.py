"""P-, R- and C-equivalence: all members of a reward or completion entry have the same exact value.

Each function lists the counterexamples to its condition. `margins` allow for sampling error.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from alisp_py.exact.safety.proof import SLACK, Proof
from alisp_py.exact.solver.entries import Entries, Pool
from alisp_py.joint.schemes import COMPLETION, DISCOUNT, EXTERNAL, FINAL_PSEUDO, PSEUDO, REWARD, STORED
from alisp_py.mdp.arrays import Bools, Floats

KEYED_AS_COMPLETION = COMPLETION, DISCOUNT, PSEUDO, FINAL_PSEUDO
NO_MARGINS = (0.0,) * len(STORED)


class Unequal(NamedTuple):
    """Two members of one entry."""

    part: int
    lower: int
    higher: int
    values: tuple[float, float]


def p_equivalence_violations(entries: Entries, margins: Floats | float = 0.0) -> Iterator[Unequal]:
    """Definition 1: the members of an action's reward entry have the same reward. It needs no solving."""
    rewards = entries.process.mdp.rewards
    slack = 1e-6 * SLACK * np.abs(rewards).max()
    return _unequal_members(entries.stored[REWARD], REWARD, rewards, rewards - margins, rewards + margins, slack)


def r_equivalence_violations(proof: Proof, *, any_ties: bool, margins: Floats | float = 0.0) -> Iterator[Unequal]:
    """Definition 2: the members of a call's reward entry have the same Q_r."""
    return _unequal_values(proof, proof.solved.entries.call_rewards, REWARD, any_ties, margins)


def c_equivalence_violations(
    proof: Proof, *, any_ties: bool, margins: Sequence[Floats | float] = NO_MARGINS
) -> Iterator[Unequal]:
    """C-equivalence, after Definition 2: likewise for Q_c, and for the discount and pseudo-rewards stored with it."""
    for part in KEYED_AS_COMPLETION:
        yield from _unequal_values(proof, proof.solved.entries.stored[part], part, any_ties, margins[part])


def rc_violations(proof: Proof, *, any_ties: bool, margins: Sequence[Floats | float] = NO_MARGINS) -> Iterator[Unequal]:
    yield from r_equivalence_violations(proof, any_ties=any_ties, margins=margins[REWARD])
    yield from c_equivalence_violations(proof, any_ties=any_ties, margins=margins)


def tie_dependent(proof: Proof) -> Iterator[int]:
    """A member of each completion entry whose members are equal under some tie-breaks at most."""
    for part in KEYED_AS_COMPLETION:
        if (pool := proof.solved.entries.stored[part]).pooled.any():
            known, (low, high) = counted(proof, part), proof.stored_range(part)
            ceilings = pool.highest(np.where(known, high, -np.inf))
            spread = ceilings - pool.lowest(np.where(known, low, np.inf))
            allowed = proof.slack_of(part) + SLACK * np.abs(np.nan_to_num(ceilings, posinf=0, neginf=0))
            yield from pool.members[pool.first[(pool.member_counts > 1) & (spread > allowed)]].tolist()


def unbounded(proof: Proof) -> Iterator[tuple[int, int]]:
    """A part and an option, where a value without lower bound is dropped or pooled with one that has."""
    process, entries, viable = proof.process, proof.solved.entries, proof.optimum.viable
    doomed = process.mdp.usable & ~viable
    yield from ((EXTERNAL, int(option)) for option in np.flatnonzero(doomed & process.drops)[:1])
    for part, pool in enumerate([entries.call_rewards, entries.stored[COMPLETION], entries.stored[EXTERNAL]]):
        mixed = doomed & (pool.read(pool.highest(viable)))
        yield from ((part, int(option)) for option in np.flatnonzero(mixed)[:1])


def counted(proof: Proof, part: int) -> Bools:
    """The options that have a value for the part. A call that never returns says nothing of what follows it."""
    return proof.optimum.viable & ((proof.high.factor > 0) | (part in (REWARD, FINAL_PSEUDO)))


def _unequal_values(proof: Proof, pool: Pool, part: int, any_ties: bool, margins: Floats | float) -> Iterator[Unequal]:
    """With `any_ties`, members that differ however ties are broken. Without, those that differ under `proof.policy`."""
    if not pool.pooled.any():
        return
    values, known = proof.parts.stored(part), counted(proof, part)
    low, high = proof.stored_range(part) if any_ties else (values, values)
    margins = np.where(known & (any_ties | (proof.parts.factor > 0)), margins, np.inf)
    yield from _unequal_members(pool, part, values, low - margins, high + margins, proof.slack_of(part))


def _unequal_members(
    pool: Pool, part: int, values: Floats, low: Floats, high: Floats, slack: float
) -> Iterator[Unequal]:
    """The plainest case in each table where no value lies within the bounds of all of an entry's members."""
    floors, ceilings = pool.highest(low), pool.lowest(high)
    gaps = floors - ceilings
    entries = np.flatnonzero(gaps > slack + SLACK * np.minimum(np.abs(floors), np.abs(ceilings)))
    entries = entries[np.argsort(-gaps[entries], kind="stable")]
    for entry in entries[np.sort(np.unique(pool.table[entries], return_index=True)[1])].tolist():
        members = pool.members_of(entry)
        lower, higher = int(members[np.argmin(high[members])]), int(members[np.argmax(low[members])])
        yield Unequal(part, lower, higher, (float(values[lower]), float(values[higher])))
