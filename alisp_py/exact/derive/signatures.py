"""The numbers in which two options must agree if they are to share an entry.

Equal optimal values may be a coincidence, which learning has no use for while its policy is still poor. So the values
of an exploring policy must agree too.
"""

from __future__ import annotations

import numpy as np

from alisp_py.exact.safety.prc_equivalence import KEYED_AS_COMPLETION, counted
from alisp_py.exact.safety.proof import SLACK, Proof
from alisp_py.exact.solver.decomposition import Parts
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD
from alisp_py.mdp.arrays import NONE, Floats, Ints, ratio

EPSILON = 0.1  # enough for every option to show, and too little for a policy to lose its way
KEYED_AS = {COMPLETION: KEYED_AS_COMPLETION, EXTERNAL: (EXTERNAL,)}  # all that each annotation pools


class Signatures:
    """For each of the three parts, rows with a number for each option, or NaN where any number will do."""

    def __init__(self, proof: Proof) -> None:
        self.proof, exploring, rewards = proof, _exploring(proof), proof.process.mdp.rewards[None]
        self.are_estimates = False  # then the smallest tables would be those that hide differences in the noise
        self.rows = {REWARD: rewards}
        self.margins = {REWARD: 1e-7 * SLACK * np.abs(rewards).max() + SLACK / 100 * np.abs(rewards)}
        for part, keyed in KEYED_AS.items():
            rows = [
                np.where(counted(proof, each) & (values.factor > 0), values.stored(each), np.nan)
                for each in keyed
                if proof.solved.entries.stored[each].size
                for values in (proof.parts, exploring)
            ]
            self.rows[part] = np.array([*rows, proof.optimum.viable.astype(float)])
            rounding = SLACK / 10 * np.nanmax(np.abs(self.rows[part]), axis=1, keepdims=True, initial=0)
            self.margins[part] = np.broadcast_to(rounding, self.rows[part].shape)

    def ranges(self, part: int, options: Ints) -> tuple[Floats, Floats]:
        """Rows of lower and of upper bounds."""
        values, margins = self.rows[part][:, options], self.margins[part][:, options]
        is_free = np.isnan(values + margins)
        return np.where(is_free, -np.inf, values - margins), np.where(is_free, np.inf, values + margins)

    def keep_ties_apart(self) -> None:
        """An option whose value depends on how ties fall can share its entry with no other."""
        proof, entries = self.proof, self.proof.solved.entries.stored
        for part, keyed in KEYED_AS.items():
            varies = np.zeros(len(proof.process.template), bool)
            for each in (each for each in keyed if entries[each].size):
                low, high = proof.stored_range(each)
                varies |= counted(proof, each) & (high - low > proof.slack_of(each) / 10)
            self.rows[part] = np.vstack([self.rows[part], np.where(varies, entries[COMPLETION].entry, NONE)])
            self.margins[part] = np.vstack([self.margins[part], np.zeros(len(varies))])


def _exploring(proof: Proof) -> Parts:
    """The parts under an ε-greedy policy, which takes tied options equally often."""
    mdp = proof.process.mdp
    greedy, viable = (
        ratio(among.astype(float), np.bincount(mdp.owner[among], minlength=mdp.size)[mdp.owner].astype(float))
        for among in (proof.among, proof.optimum.viable)
    )
    stops = (proof.policy == NONE)[mdp.owner]
    return proof.solved.decomposition.of_random(np.where(stops, 0.0, (1 - EPSILON) * greedy + EPSILON * viable))
