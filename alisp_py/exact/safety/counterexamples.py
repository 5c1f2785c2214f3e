"""The search for a counterexample to E-equivalence: a mixture for each entry under which a choice goes wrong.

Given a suspect pair, each pooled entry is moved to the member that most favours the wrong option, until none does
more. The learner would settle ties by the values that result, so the policy is then made to agree with them, and the
search repeats. Only a mixture and a policy that agree are reported, so a counterexample is a true fixed point of
learning. The search is local, and may miss one: the verdict is then `unproven`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alisp_py.exact.safety.e_equivalence import Suspects
from alisp_py.exact.safety.external_errors import Mixture
from alisp_py.exact.safety.proof import Proof
from alisp_py.exact.solver.decomposition import Parts
from alisp_py.exact.solver.greedy import Ranking, rank
from alisp_py.exact.solver.process import Process
from alisp_py.joint.schemes import EXTERNAL, PSEUDO
from alisp_py.mdp.arrays import NONE, Floats, Ints
from alisp_py.mdp.graph import improper

TRIES = 8  # suspects, each from another pair of templates, likeliest first
MAX_ROUNDS = 12  # of moving the mixtures, and of settling the ties: either may go round in a cycle


class Misled(NamedTuple):
    """With each pooled entry settled on one of `members`, the wrong option looks as good as the right one."""

    right: int
    wrong: int  # NONE: going round for ever
    part: int  # EXTERNAL or PSEUDO
    culprit: int  # the option whose pooled or dropped external value, or whose pseudo-reward, does most of the harm
    partner: int  # the member on which its entry settled, or NONE if it is dropped
    externals: Floats  # the true ones, as entries hold them
    members: Ints


class _Learnt(NamedTuple):
    """What a learner may come to: a policy, its true parts, and the errors of one mixture."""

    policy: Ints
    parts: Parts
    mixture: Mixture

    @classmethod
    def of(cls, proof: Proof, policy: Ints, members: Ints) -> _Learnt:
        parts = proof.solved.decomposition.of(policy, proof.optimum.values)
        return cls(policy, parts, Mixture(proof.errors, policy, parts.external, members))


def refute(proof: Proof, suspects: Suspects) -> Iterator[Misled]:
    """At most one counterexample for each subroutine."""
    if not len(suspects.right):
        return
    start, refuted = _Learnt.of(proof, proof.policy, proof.errors.first_members), set()
    for right, wrong in _likeliest(proof.process, suspects):
        subroutine = proof.process.machine_state_of(right).subroutine
        if subroutine not in refuted and (found := _mislead(proof, start, right, wrong)):
            refuted.add(subroutine)
            yield found


def _likeliest(process: Process, suspects: Suspects) -> list[tuple[int, int]]:
    """The first suspect of each pair of templates."""
    templates = np.column_stack([process.template[suspects.right], process.template[suspects.wrong]])
    firsts = np.sort(np.unique(templates, axis=0, return_index=True)[1])[:TRIES]
    return list(zip(suspects.right[firsts].tolist(), suspects.wrong[firsts].tolist(), strict=True))


def _mislead(proof: Proof, learnt: _Learnt, right: int, wrong: int) -> Misled | None:
    mdp, tied = proof.process.mdp, proof.optimum.tied
    for _ in range(MAX_ROUNDS):
        policy, parts, mixture = learnt
        for _ in range(MAX_ROUNDS):
            members = mixture.worse_members(right, wrong, proof.slack)
            if np.array_equal(members, mixture.members):
                break
            mixture = Mixture(proof.errors, policy, parts.external, members)
        held = parts._replace(external=parts.external + mixture.at_options)
        ranking = rank(proof.process, held.all_stored(), np.where(tied, proof.slack * mdp.marked(policy), -1e200))
        preferred = np.where(tied[ranking.policy] & (policy != NONE), ranking.policy, policy)
        if np.array_equal(preferred, policy):
            return _counterexample(proof, _Learnt(policy, parts, mixture), ranking, right, wrong)
        if improper(mdp, preferred).any():
            break
        if policy[mdp.owner[right]] != NONE:
            right = int(preferred[mdp.owner[right]])
        learnt = _Learnt.of(proof, preferred, members)
        if not proof.errors.fits(learnt.parts):
            break
    return None


def _counterexample(proof: Proof, learnt: _Learnt, ranking: Ranking, right: int, wrong: int) -> Misled | None:
    """The suspect pair if it is out of order in this ranking, or else the worst pair that is."""
    mdp, (policy, parts, mixture) = proof.process.mdp, learnt
    if wrong == NONE:
        if ranking.ranks[right] > proof.slack:
            return None
    else:
        best = np.where(proof.suboptimal[ranking.policy], -np.inf, ranking.ranks[ranking.policy])
        mistaken = ranking.eligible & proof.suboptimal & (ranking.ranks >= best[mdp.owner] - proof.slack)
        mistaken &= proof.optimum.viable & (proof.losses > 10 * proof.harmless)
        mistaken &= proof.process.with_callees(~proof.process.must_act, ranking.eligible)[mdp.owner]
        # Where the gates leave no optimal option, the learner takes the best of the rest.
        mistaken &= ~(np.isinf(best) & mdp.offers(ranking.eligible & ~proof.suboptimal))[mdp.owner]
        if not mistaken.any():
            return None
        if not mistaken[wrong]:
            wrong = int(np.argmax(np.where(mistaken, proof.losses, -np.inf)))
    node = mdp.owner[right if wrong == NONE else wrong]
    right = int(policy[node] if policy[node] != NONE else proof.optimum.policy[node])
    harms, externals = mixture.harms(right, wrong), parts.stored(EXTERNAL)
    by_pseudo_rewards = (0.0 if wrong == NONE else parts.total_pseudo[wrong]) - parts.total_pseudo[right]
    if by_pseudo_rewards > max(harms.sum(), proof.slack):
        return Misled(right, wrong, PSEUDO, right, NONE, externals, mixture.members)
    culprit = int(np.argmax(harms)) if ranking.eligible[right] else _gate_exit(proof.process, right)
    return Misled(right, wrong, EXTERNAL, culprit, int(mixture.partners()[culprit]), externals, mixture.members)


def _gate_exit(process: Process, barred: int) -> int:
    """The dropped exit of the callee whose gate shuts an option out."""
    first, node = process.mdp.first, process.mdp.owner[barred]
    is_gate = barred in process.gate[first[node] : first[node + 1]]
    opening = process.target[barred if is_gate else process.gate[barred]]
    return int(first[opening] + np.argmax((process.is_exit & process.drops)[first[opening] : first[opening + 1]]))
