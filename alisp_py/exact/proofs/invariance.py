"""The paper's SSR condition, which makes an abstraction hold while the policy is still bad.

Under every option, the states that share a reward entry have the same reward, and those that share a completion
entry have the same distribution over next entries. Callees are taken at their best.
"""

from __future__ import annotations

import numpy as np

from alisp_py.exact.solver.decomposing import stopping
from alisp_py.exact.solver.mdp import NONE
from alisp_py.exact.solver.process import relative
from alisp_py.exact.solver.solving import Solved
from alisp_py.joint.chains import solve_linear
from alisp_py.joint.schemes import COMPLETION, REWARD


def strongly_equivalent(solved: Solved) -> dict[str, bool]:
    """Whether each subroutine meets the condition."""
    process, (rewards, completions, _) = solved.process, solved.entries.stored
    mdp, policy = process.mdp, stopping(solved.optimum.policy, solved.optimum.stops)
    # Each node gets an arbitrary number that stands for its entries; distributions are compared by their means.
    noise = np.random.default_rng(0)
    tags = rewards.read(noise.random(rewards.size)) + completions.read(noise.random(completions.size))
    marks, means = np.zeros(mdp.size), np.zeros(len(tags))
    for level in process.deepest_first():
        here, options = process.at(level), level.options
        own = tags[options] + np.where(process.is_call[options], marks[process.target[options]], 0.0)
        marks[level.nodes] = np.add.reduceat(np.sin(7 * own), here.first[:-1])
        below = process.until_return(level, mdp.usable)
        passing, ending = relative(policy, level), np.zeros(below.size)
        passing[: here.size], ending[: here.size] = NONE, marks[level.nodes]
        means[options] = (below.transitions @ solve_linear(below.chain(passing), ending))[: len(own)]

    found = {str(process.step(option).site.function): True for option in _one_of_each(solved, COMPLETION)}
    for part, pool, values in ((REWARD, rewards, mdp.rewards), (COMPLETION, completions, means)):
        unequal = pool.highest(values) - pool.lowest(values) > 1e-9 * np.abs(values).max()
        found |= {str(process.step(option).site.function): False for option in _one_of_each(solved, part, unequal)}
    return found


def _one_of_each(solved: Solved, part: int, entries: np.ndarray | slice = slice(None)) -> list[int]:
    """A member from each table that has one of these entries."""
    pool = solved.entries.stored[part]
    return pool.members[pool.first[entries][np.unique(pool.table[entries], return_index=True)[1]]].tolist()
