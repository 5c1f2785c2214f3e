"""Counterexamples from a sampled model, kept only if they stand far outside its sampling error."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from alisp_py.exact.safety.counterexamples import Misled, refute
from alisp_py.exact.safety.e_equivalence import e_equivalence_suspects
from alisp_py.exact.safety.external_errors import Mixture
from alisp_py.exact.safety.prc_equivalence import Unequal, p_equivalence_violations, rc_violations
from alisp_py.exact.safety.proof import Proof
from alisp_py.exact.solver.sampled_model import SampledModel
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import STORED
from alisp_py.mdp.arrays import NONE, Floats
from alisp_py.mdp.policy_iteration import UnboundedError


def sampled_findings(solved: Solved, model: SampledModel, seed: int) -> list[Unequal | Misled]:
    proof: Proof | None = None
    misled: list[Misled] = []
    if not model.untried:  # else values rest on actions of which nothing is known
        with suppress(UnboundedError):
            proof = Proof(solved)
            misled = [each for each in refute(proof, e_equivalence_suspects(proof)) if each.wrong != NONE]
    is_unequal = any(p_equivalence_violations(solved.entries)) or (proof and any(rc_violations(proof, any_ties=True)))
    if not (misled or is_unequal):
        return []

    def measure(each: Solved) -> list[Floats]:
        """The actions' rewards; then, if there are values, their parts and each counterexample's leads."""
        if proof is None:
            return [each.process.mdp.rewards]
        try:
            return [each.process.mdp.rewards, *each.parts.all_stored(), *(_leads(each, finding) for finding in misled)]
        except UnboundedError:
            return [each.process.mdp.rewards, *[np.array(np.inf)] * (len(STORED) + len(misled))]

    rewards, *margins = model.margins(solved, measure, seed, rare_rewards=True)
    found: list[Unequal | Misled] = [*p_equivalence_violations(solved.entries, rewards)]
    if proof:
        found += rc_violations(proof, any_ties=True, margins=margins)
        leads = zip(misled, margins[len(STORED) :], strict=True)
        found += [each for each, margin in leads if all(_leads(solved, each) > margin)]
    return found


def _leads(solved: Solved, finding: Misled) -> Floats:
    """By how much the right option is better, and by how much the wrong one looks better."""
    proof = Proof(solved)
    mixture = Mixture(proof.errors, proof.policy, proof.parts.external, finding.members)
    errors = mixture.at_options + proof.parts.total_pseudo
    regret = solved.optimum.q[finding.right] - solved.optimum.q[finding.wrong]
    return np.array([regret, errors[finding.wrong] - errors[finding.right] - regret])
