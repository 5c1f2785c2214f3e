"""P-, R- and C-equivalence: all members of a reward or completion entry have the same exact value."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alisp_py.exact.safety.proof import SLACK, Proof
from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.entries import Entries, Pool
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD
from alisp_py.mdp.arrays import Floats, Ints


class Unequal(NamedTuple):
    """Two members of one entry."""

    part: int
    lower: int
    higher: int
    values: tuple[float, float]


def unequal_rewards(entries: Entries, margins: Floats | float = 0.0) -> Iterator[Unequal]:
    """Counterexamples to P-equivalence, which needs no solving. `margins` allow for sampling error."""
    rewards = entries.process.mdp.rewards
    slack = 1e-6 * SLACK * np.abs(rewards).max()
    return _unequal_members(entries.stored[REWARD], REWARD, rewards, rewards - margins, rewards + margins, slack)


def unequal_under_any_ties(proof: Proof, margins: Parts | None = None) -> Iterator[Unequal]:
    """Counterexamples to R- and C-equivalence, however the ties fall."""
    return _unequal_claims(proof, proof.low, proof.high, margins)


def unequal_as_solved(proof: Proof) -> Iterator[Unequal]:
    """The same, with each tie given to the first option, as `solve` and `explain` give it."""
    return _unequal_claims(proof, proof.solved.parts, proof.solved.parts, None)


def unsettled(proof: Proof) -> Ints:
    """A member of each completion entry whose members are equal under some tie-breaks at most."""
    pool, viable = proof.solved.entries.stored[COMPLETION], proof.optimum.viable
    ceilings = pool.highest(np.where(viable, proof.high.completion, -np.inf))
    spread = ceilings - pool.lowest(np.where(viable, proof.low.completion, np.inf))
    return pool.members[pool.first[(pool.counts > 1) & (spread > proof.slack + SLACK * np.abs(ceilings))]]


def unbounded(proof: Proof) -> Iterator[tuple[int, int]]:
    """A part and an option, where a value without lower bound is dropped or pooled with one that has."""
    process, entries, viable = proof.process, proof.solved.entries, proof.optimum.viable
    doomed = process.mdp.usable & ~viable
    yield from ((EXTERNAL, int(option)) for option in np.flatnonzero(doomed & process.drops)[:1])
    for pool, part in [*_claims(entries), (entries.stored[EXTERNAL], EXTERNAL)]:
        mixed = doomed & (pool.read(pool.highest(viable.astype(float))) > 0)
        yield from ((part, int(option)) for option in np.flatnonzero(mixed)[:1])


def _claims(entries: Entries) -> list[tuple[Pool, int]]:
    """The pools whose members must be equal in the solution."""
    return [(entries.call_rewards, REWARD), (entries.stored[COMPLETION], COMPLETION)]


def _unequal_claims(proof: Proof, low: Parts, high: Parts, margins: Parts | None) -> Iterator[Unequal]:
    for pool, part in _claims(proof.solved.entries):
        margin = np.where(proof.optimum.viable, 0.0 if margins is None else margins[part], np.inf)
        values = proof.solved.parts[part]
        yield from _unequal_members(pool, part, values, low[part] - margin, high[part] + margin, proof.slack)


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
