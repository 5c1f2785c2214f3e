"""The verdict on an exact model: a proof, or else counterexamples, or else the reason for doubt."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from alisp_py.diagnostics import Diagnostic
from alisp_py.exact.safety.causes import cause_of
from alisp_py.exact.safety.counterexamples import Misled, refute
from alisp_py.exact.safety.e_equivalence import Suspects, find_suspects
from alisp_py.exact.safety.prc_equivalence import (
    Unequal,
    unbounded,
    unequal_as_solved,
    unequal_rewards,
    unequal_under_any_ties,
    unsettled,
)
from alisp_py.exact.safety.proof import Proof
from alisp_py.exact.safety.report import Reporter
from alisp_py.exact.situations import option_text, situation
from alisp_py.exact.solver.limits import TooLargeError
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, REWARD, Scheme
from alisp_py.joint.task import Task
from alisp_py.mdp.policy_iteration import UnboundedError


class Judgement:
    """Each test is made only when it is asked for."""

    def __init__(self, task: Task) -> None:
        self.solved = Solved.of(task, Scheme())

    @cached_property
    def proof(self) -> Proof:
        return Proof(self.solved)

    @cached_property
    def suspects(self) -> Suspects:
        return find_suspects(self.proof)

    @property
    def is_safe(self) -> bool:
        entries = self.solved.entries
        if any(unequal_rewards(entries)):
            return False
        pools = entries.call_rewards, entries.stored[COMPLETION], entries.stored[EXTERNAL]
        if not self.solved.process.drops.any() and not any(pool.pooled.any() for pool in pools):
            return True
        proof = self.proof
        # A call's reward is not stored, so how a learner settles ties cannot spoil it.
        if any(each.part == REWARD for each in unequal_as_solved(proof)):
            return False
        return not (len(unsettled(proof)) or any(unbounded(proof)) or len(self.suspects.right))

    def findings(self) -> Iterator[Unequal | Misled]:
        """The counterexamples, those that hold under any ties first."""
        yield from (rewards := list(unequal_rewards(self.solved.entries)))
        try:
            yield from unequal_under_any_ties(self.proof)
            yield from refute(self.proof, self.suspects)
            yield from unequal_as_solved(self.proof)
        except (UnboundedError, TooLargeError):
            if not rewards:
                raise

    def counterexamples(self) -> list[Diagnostic]:
        return Reporter(self.solved).diagnostics(self.findings())

    def doubt(self) -> str:
        """Why there is no proof, when there is no counterexample either."""
        process = self.solved.process
        for part, option in unbounded(self.proof):
            return f"{cause_of(process, part, option)} covers an option whose value, at gamma 1, has no lower bound"
        for option in unsettled(self.proof).tolist():
            cause = cause_of(process, COMPLETION, option)
            place = f" at {cause.span}" * bool(cause.span)
            return f"whether {cause}{place} holds depends on how ties between optimal options fall"
        right = int(self.suspects.right[0])
        return (
            f"pooled or dropped external values may mislead the choice of {option_text(process, right)} "
            f"at {situation(process, right)}, but no counterexample was found"
        )
