"""Counterexamples from a gathered model, kept only if they stand far outside its sampling error.

The error is measured by solving models redrawn from the same samples. It is allowed for at a level that is
shared among all the options, since any of them might have been picked.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import special

from alisp_py.exact.safety.counterexamples import Misled, refute
from alisp_py.exact.safety.e_equivalence import find_suspects
from alisp_py.exact.safety.external_errors import Mixture
from alisp_py.exact.safety.prc_equivalence import Unequal, unequal_rewards, unequal_under_any_ties
from alisp_py.exact.safety.proof import Proof
from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.enumeration import explore
from alisp_py.exact.solver.sampled_model import Gathered
from alisp_py.exact.solver.solved import Solved
from alisp_py.mdp.arrays import NONE, Floats
from alisp_py.mdp.policy_iteration import UnboundedError

REDRAWS = 24
RISK = 0.01  # of any false alarm


def sampled_findings(solved: Solved, model: Gathered, seed: int) -> list[Unequal | Misled]:
    proof: Proof | None = None
    misled: list[Misled] = []
    if not model.untried:  # else values rest on actions of which nothing is known
        with suppress(UnboundedError):
            proof = Proof(solved)
            misled = [each for each in refute(proof, find_suspects(proof)) if each.wrong != NONE]
    if not (misled or any(unequal_rewards(solved.entries)) or (proof and any(unequal_under_any_ties(proof)))):
        return []

    def measure(each: Solved) -> list[Floats]:
        """The actions' rewards; then, if there are values, their three parts and each counterexample's leads."""
        if proof is None:
            return [each.process.mdp.rewards]
        try:
            return [each.process.mdp.rewards, *each.parts, *(_leads(each, finding) for finding in misled)]
        except UnboundedError:
            return [each.process.mdp.rewards, *[np.array(np.inf)] * (3 + len(misled))]

    rewards, *margins = _margins(solved, model, seed, measure)
    found: list[Unequal | Misled] = [*unequal_rewards(solved.entries, rewards)]
    if proof:
        found += unequal_under_any_ties(proof, Parts(*margins[:3]))
        found += [each for each, margin in zip(misled, margins[3:], strict=True) if all(_leads(solved, each) > margin)]
    return found


def _margins(solved: Solved, model: Gathered, seed: int, measure: Callable[[Solved], list[Floats]]) -> list[Floats]:
    """How far sampling may have put each measure off: Student's t, with Bonferroni's correction."""
    noise, centres = np.random.default_rng(seed), measure(solved)
    squares = [np.zeros_like(each) for each in centres]
    for _ in range(REDRAWS):
        other = Solved(explore(solved.process.menus, model.redrawn(noise)))
        other.entries = solved.entries  # the same outcomes are possible, so the joint states are the same
        measures = zip(squares, measure(other), centres, strict=True)
        squares = [total + (each - centre) ** 2 for total, each, centre in measures]
    tails = 2 * len(Parts._fields) * len(solved.process.slot)
    return [-special.stdtrit(REDRAWS, RISK / tails) * np.sqrt(total / REDRAWS) for total in squares]


def _leads(solved: Solved, finding: Misled) -> Floats:
    """By how much the right option is better, and by how much the wrong one looks better."""
    proof = Proof(solved)
    errors = Mixture(proof.errors, proof.policy, solved.parts.external, finding.members).at_options
    regret = solved.optimum.q[finding.right] - solved.optimum.q[finding.wrong]
    return np.array([regret, errors[finding.wrong] - errors[finding.right] - regret])
