"""The paper's SSR condition, which makes an abstraction hold while the policy is still bad.

Under every option, the states that share a reward entry have the same reward, and those that share a completion
entry have the same distribution over next entries. Callees are taken at their best.
"""

from __future__ import annotations

import numpy as np

from alisp_py.exact.safety.proof import SLACK
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION, REWARD
from alisp_py.mdp.arrays import NONE, Bools, Floats
from alisp_py.mdp.markov_chain import factored


def strongly_equivalent(solved: Solved) -> dict[str, bool]:
    """Whether each subroutine meets the condition."""
    process = solved.process
    found = {str(process.step(option).site.function): True for option in _one_of_each(solved, COMPLETION)}
    for part, values in ((REWARD, process.mdp.rewards), (COMPLETION, _fingerprints(solved))):
        pool = solved.entries.stored[part]
        unequal = pool.highest(values) - pool.lowest(values) > SLACK * np.abs(values).max()
        found |= {str(process.step(option).site.function): False for option in _one_of_each(solved, part, unequal)}
    return found


def _fingerprints(solved: Solved) -> Floats:
    """A number for each option's distribution over next entries.

    Each node gets an arbitrary mark that stands for its entries. Distributions with the same mean mark are the same.
    """
    process, (rewards, completions, _) = solved.process, solved.entries.stored
    noise = np.random.default_rng(0)
    tags = rewards.read(noise.random(rewards.size)) + completions.read(noise.random(completions.size))
    marks, means = np.zeros(process.mdp.size), np.zeros(len(tags))
    for level in process.deepest_first():
        here, options = process.at(level), level.options
        own = tags[options] + np.where(process.is_call[options], marks[process.target[options]], 0.0)
        marks[level.nodes] = np.add.reduceat(np.sin(7 * own), here.first[:-1])  # not linear, so that pairings count
        # A call runs its callee until that comes back to this level.
        below = process.until_return(level, process.mdp.usable)
        passing, ending = level.relative(solved.optimum.ending_policy), np.zeros(below.size)
        passing[: here.size], ending[: here.size] = NONE, marks[level.nodes]
        means[options] = (below.transitions @ factored(below.chain(passing)).solve(ending))[: len(own)]
    return means


def _one_of_each(solved: Solved, part: int, entries: Bools | slice = slice(None)) -> list[int]:
    """A member from each table that has one of these entries."""
    pool = solved.entries.stored[part]
    return pool.members[pool.first[entries][np.unique(pool.table[entries], return_index=True)[1]]].tolist()
