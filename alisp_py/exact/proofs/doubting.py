"""Counterexamples from a gathered model, kept only if they stand far outside its sampling error.

The error is measured by solving models redrawn from the same samples. It is allowed for at a level that is
shared among all the options, since any of them might have been picked.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import special

from alisp_py.exact.proofs.proving import Proof, Unequal, unequal_rewards
from alisp_py.exact.proofs.refuting import Misled, Mixture, refute
from alisp_py.exact.solver.decomposing import Parts
from alisp_py.exact.solver.exploring import explore
from alisp_py.exact.solver.mdp import NONE, Floats
from alisp_py.exact.solver.optimising import UnboundedError
from alisp_py.exact.solver.sampling import Gathered
from alisp_py.exact.solver.solving import Solved

REDRAWS = 24
RISK = 0.01  # of any false alarm


def sampled_findings(solved: Solved, model: Gathered, seed: int) -> list[Unequal | Misled]:
    process, noise = solved.process, np.random.default_rng(seed)
    proof: Proof | None = None
    misled: list[Misled] = []
    if not model.untried:  # else values rest on actions of which nothing is known
        with suppress(UnboundedError):
            proof = Proof(solved)
            misled = [each for each in refute(proof, proof.suspects()) if each.wrong != NONE]
    if not (misled or any(unequal_rewards(solved.entries)) or (proof and any(proof.unequal()))):
        return []

    def redrawn() -> Iterator[Solved]:
        for _ in range(REDRAWS):
            other = Solved(explore(process.menus, model.redrawn(noise)))
            other.entries = solved.entries
            yield other

    def measures(each: Solved) -> list[Floats]:
        if proof is None:
            return [each.process.mdp.rewards]
        try:
            return [each.process.mdp.rewards, *each.parts, *(_leads(each, finding) for finding in misled)]
        except UnboundedError:
            return [each.process.mdp.rewards, *[np.array(np.inf)] * (3 + len(misled))]

    centres = measures(solved)
    squares: list[Floats] = [np.zeros_like(each) for each in centres]
    for other in redrawn():
        squares = [
            total + (each - centre) ** 2 for total, each, centre in zip(squares, measures(other), centres, strict=True)
        ]
    factor = -special.stdtrit(REDRAWS, RISK / (6 * len(process.slot)))
    rewards, *margins = (factor * np.sqrt(total / REDRAWS) for total in squares)
    found: list[Unequal | Misled] = [*unequal_rewards(solved.entries, rewards)]
    if proof:
        found += proof.unequal(Parts(*margins[:3]))
        found += [
            each for each, lead, margin in zip(misled, centres[4:], margins[3:], strict=True) if (lead > margin).all()
        ]
    return found


def _leads(solved: Solved, finding: Misled) -> Floats:
    """By how much the right option is better, and by how much the wrong one looks better."""
    proof = Proof(solved)
    errors = Mixture(proof, proof.policy, solved.parts.external, finding.members).at_options
    regret = solved.optimum.q[finding.right] - solved.optimum.q[finding.wrong]
    return np.array([regret, errors[finding.wrong] - errors[finding.right] - regret])
