"""The search for a counterexample to E-equivalence: a mixture for each entry under which a choice goes wrong."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from alisp_py.exact.proofs.mixtures import factored
from alisp_py.exact.proofs.proving import HARMLESS, Proof, Suspects
from alisp_py.exact.solver.decomposing import Parts, decompose
from alisp_py.exact.solver.mdp import NONE, Floats, Ints
from alisp_py.exact.solver.ranking import rank

MAX_TRIES, TRIES_A_SLOT = 40, 4
MAX_ASCENTS, MAX_TIE_ROUNDS = 12, 8


class Misled(NamedTuple):
    """With each pooled entry settled on one of `members`, the wrong option looks as good as the right one."""

    right: int
    wrong: int  # NONE: going round for ever
    culprit: int  # the option whose pooled or dropped external value does most of the harm
    partner: int  # the member on which its entry settled, or NONE if it is dropped
    externals: Floats  # the true ones
    members: Ints


class Mixture:
    """The errors when the learner follows a policy and each pooled entry settles on one member."""

    def __init__(self, proof: Proof, policy: Ints, externals: Floats, members: Ints) -> None:
        self.errors = errors = proof.errors
        self.externals, self.choice = externals, errors.choice(policy, members)
        self.members = self.choice[errors.vertices :]
        self.constants = errors.constants(externals, externals)
        self.solver = factored(errors.mdp.chain(self.choice))
        self.at_vertices = self.solver.solve(np.where(self.choice == NONE, 0.0, self.constants[self.choice]))
        self.at_options = errors.of_options(self.constants, self.at_vertices)

    def influences(self, right: int, wrong: int) -> Floats:
        """How much each vertex's error adds to the wrong option's lead."""
        rows, own_row = self.errors.mdp.transitions, self.errors.lifted.own_row
        form = -rows[[own_row[right]]].toarray()[0]
        if wrong != NONE:
            form += rows[[own_row[wrong]]].toarray()[0]
        return self.solver.solve(form, trans="T")

    def worse_members(self, right: int, wrong: int, slack: float) -> Ints:
        mdp = self.errors.mdp
        influences = self.influences(right, wrong)
        signs = np.sign(np.where(np.abs(influences) > 1e-12, influences, 0.0))
        harms = signs[mdp.owner] * (self.constants + mdp.transitions @ self.at_vertices)
        worst = mdp.greedy(harms, mdp.usable)[self.errors.vertices :]
        return np.where(harms[worst] > harms[self.members] + slack, worst, self.members)

    def partners(self) -> Ints:
        """For each pooled option, the member on which its entry has settled."""
        errors, found = self.errors, np.full(len(self.externals), NONE)
        found[errors.pooled] = errors.members[self.members[errors.entry[errors.pooled]] - len(errors.cut)]
        return found

    def harms(self, right: int, wrong: int) -> Floats:
        """What each option's own pooling or dropping adds to the wrong option's lead."""
        errors, rows = self.errors, self.choice[: self.errors.vertices]
        cut = (rows != NONE) & errors.cut[rows]
        weights = np.zeros(len(self.externals))
        weights[errors.lifted.option[rows[cut]]] = self.influences(right, wrong)[: errors.vertices][cut]
        weights[right] -= 1
        weights[wrong] += wrong != NONE
        held = np.where(errors.pooled, self.externals[self.partners()], 0.0)
        return np.where(errors.pooled | errors.dropped, weights * (held - self.externals), 0.0)


def refute(proof: Proof, suspects: Suspects) -> Iterator[Misled]:
    """Tries the likeliest suspects of each place in the program, taking the places in turn."""
    process = proof.process
    by_slot: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    slots = zip(process.slot[suspects.right].tolist(), process.slot[suspects.wrong].tolist(), strict=True)
    for at, pair in enumerate(slots):
        by_slot[pair].append(at)
    queue = [each[turn] for turn in range(TRIES_A_SLOT) for each in by_slot.values() if turn < len(each)]
    refuted = set()
    for at in queue[: max(3, min(MAX_TRIES, 4_000_000 // len(process.slot)))]:
        right, wrong = int(suspects.right[at]), int(suspects.wrong[at])
        caller = process.place_of(right).caller
        subroutine = caller and (caller.site.callee or caller.site)
        if subroutine not in refuted and (found := _mislead(proof, right, wrong)):
            refuted.add(subroutine)
            yield found


def _mislead(proof: Proof, right: int, wrong: int) -> Misled | None:
    process, mdp, policy = proof.process, proof.process.mdp, proof.policy
    members = proof.errors.first_members
    for _ in range(MAX_TIE_ROUNDS):
        parts = decompose(process, policy, proof.optimum.q)
        mixture = Mixture(proof, policy, parts.external, members)
        for _ in range(MAX_ASCENTS):
            members = mixture.worse_members(right, wrong, proof.slack)
            if np.array_equal(members, mixture.members):
                break
            mixture = Mixture(proof, policy, parts.external, members)
        # The learner settles ties among optimal options by its own values, so the policy must agree with them.
        held = Parts(parts.reward, parts.completion, parts.external + mixture.at_options)
        ranking = rank(process, held, np.where(proof.optimum.tied, proof.slack * mdp.marked(policy), -1e200))
        preferred = np.where(proof.optimum.tied[ranking.policy] & (policy != NONE), ranking.policy, policy)
        if np.array_equal(preferred, policy):
            break
        if np.isinf(mdp.distances(mdp.marked(preferred), preferred == NONE)).any():
            return None
        right, policy = int(preferred[mdp.owner[right]]) if policy[mdp.owner[right]] != NONE else right, preferred
    else:
        return None

    node = mdp.owner[right]
    if wrong == NONE:
        if ranking.totals[right] > proof.slack:
            return None
    else:
        best = np.where(proof.suboptimal[ranking.policy], -np.inf, ranking.totals[ranking.policy])
        tempting = ranking.eligible & proof.suboptimal & (ranking.totals >= best[mdp.owner] - proof.slack)
        tempting &= proof.optimum.viable & (proof.losses > 10 * HARMLESS * proof.solved.scale)
        # Where the gates leave no optimal option, the learner takes the best of the rest.
        tempting &= ~(np.isinf(best) & mdp.offers(ranking.eligible & ~proof.suboptimal))[mdp.owner]
        if not tempting.any():
            return None
        if not tempting[wrong]:
            wrong = int(np.argmax(np.where(tempting, proof.losses, -np.inf)))
        node = mdp.owner[wrong]
    right = int(policy[node] if policy[node] != NONE else proof.optimum.policy[node])
    culprit = int(np.argmax(mixture.harms(right, wrong))) if ranking.eligible[right] else _gate_exit(proof, right)
    return Misled(right, wrong, culprit, int(mixture.partners()[culprit]), parts.external, mixture.members)


def _gate_exit(proof: Proof, barred: int) -> int:
    """The dropped exit of the callee whose gate shuts an option out."""
    process, first = proof.process, proof.process.mdp.first
    is_gate = barred in process.gate[first[process.mdp.owner[barred]] : first[process.mdp.owner[barred] + 1]]
    opening = process.target[barred if is_gate else process.gate[barred]]
    return int(first[opening] + np.argmax((process.is_exit & process.drops)[first[opening] : first[opening + 1]]))
