"""The verdict on an exact model: a proof, or else counterexamples, or else the reason for doubt."""

from __future__ import annotations

from collections.abc import Iterator

from alisp_py.cached import cached_property
from alisp_py.diagnostics import Diagnostic
from alisp_py.exact.descriptions import joint_state_text, option_text
from alisp_py.exact.safety import prc_equivalence as prc
from alisp_py.exact.safety.counterexamples import Misled, refute
from alisp_py.exact.safety.e_equivalence import Suspects, e_equivalence_suspects
from alisp_py.exact.safety.proof import Proof
from alisp_py.exact.safety.report import Reporter, cause_of
from alisp_py.exact.safety.ssr import Violations, ssr_equivalence_violations
from alisp_py.exact.safety.uniqueness import second_fixed_point
from alisp_py.exact.solver.limits import TooLargeError
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION
from alisp_py.mdp.policy_iteration import UnboundedError


class Judgement:
    """Each test is made only when it is asked for."""

    def __init__(self, solved: Solved) -> None:
        self.solved = solved

    @cached_property
    def proof(self) -> Proof:
        return Proof(self.solved)

    @cached_property
    def suspects(self) -> Suspects:
        return e_equivalence_suspects(self.proof)

    @cached_property
    def ssr_violations(self) -> Violations:
        return ssr_equivalence_violations(self.solved)

    @cached_property
    def is_safe(self) -> bool:
        """Theorem 3 of the ALisp paper, under any mixture, and with no second fixed point."""
        process, entries = self.solved.process, self.solved.entries
        if any(prc.p_equivalence_violations(entries)):
            return False
        if not (process.drops.any() or process.has_pseudo_rewards or entries.pools_values or entries.call_rewards.size):
            return True
        # A call's reward is not stored, so how a learner settles ties cannot spoil it.
        return not any(prc.r_equivalence_violations(self.proof, any_ties=False)) and not self.doubt

    @cached_property
    def doubt(self) -> str | None:
        """What keeps C- and E-equivalence from a proof. It is worded for the case that no counterexample is found."""
        process = self.solved.process
        for part, option in prc.unbounded(self.proof):
            return f"{cause_of(process, part, option)} covers an option whose value, at gamma 1, has no lower bound"
        for option in prc.tie_dependent(self.proof):
            cause = cause_of(process, COMPLETION, option)
            return f"whether {cause.placed} holds depends on how ties between optimal options fall"
        for right in self.suspects.right[:1].tolist():
            return (
                f"pseudo-rewards, or pooled or dropped external values, may mislead the choice of "
                f"{option_text(process, right)} at {joint_state_text(process, right)}, but no counterexample was found"
            )
        if found := second_fixed_point(self.solved, self.ssr_violations):
            return (
                f"the optimum is stable, but a worse policy may be too: {cause_of(process, *found).placed} is right "
                "only while the choices are, and they depend on it in turn"
            )
        return None

    def findings(self) -> Iterator[prc.Unequal | Misled]:
        """The counterexamples, those that hold under any ties first."""
        yield from (rewards := list(prc.p_equivalence_violations(self.solved.entries)))
        try:
            yield from prc.rc_violations(self.proof, any_ties=True)
            yield from refute(self.proof, self.suspects)
            yield from prc.rc_violations(self.proof, any_ties=False)
        except (UnboundedError, TooLargeError):
            if not rewards:
                raise

    def counterexamples(self) -> list[Diagnostic]:
        return Reporter(self.solved).diagnostics(self.findings())
