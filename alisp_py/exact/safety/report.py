"""Counterexamples as diagnostics that a person can act on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError, Diagnostic
from alisp_py.exact.descriptions import choice_before, function_of, joint_state_text, option_text
from alisp_py.exact.items.candidates import Candidates
from alisp_py.exact.safety.causes import Cause, cause_of, mending_items
from alisp_py.exact.safety.counterexamples import Misled
from alisp_py.exact.safety.prc_equivalence import KEYED_AS_COMPLETION, Unequal
from alisp_py.exact.safety.proof import HARMLESS
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.schemes import COMPLETION, PSEUDO, REWARD, STORED
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.ir import PARTS
from alisp_py.mdp.arrays import NONE, Floats

NAMES = (*(f"{part} value" for part in PARTS), "expected discount", "pseudo-reward", "final pseudo-reward")  # of STORED


class Reporter:
    """`evidence` says how a model that is not exact was got."""

    def __init__(self, solved: Solved, evidence: str | None = None) -> None:
        self.solved, self.process, self.evidence = solved, solved.process, evidence

    def diagnostics(self, findings: Iterable[Unequal | Misled]) -> list[Diagnostic]:
        """One for each annotation and part, in source order."""
        found: dict[Cause, Diagnostic] = {}
        for each in findings:
            part, option = each.part, each.lower if isinstance(each, Unequal) else each.culprit
            if isinstance(each, Unequal) and part in KEYED_AS_COMPLETION:
                part = COMPLETION
            cause = cause_of(self.process, part, option)
            if cause not in found:
                found[cause] = self._unequal(cause, each) if isinstance(each, Unequal) else self._misled(cause, each)
        return sorted(found.values(), key=lambda each: each.span.start if each.span else 0)

    @cached_property
    def loss(self) -> tuple[float | None, list[str]]:
        """What the abstracted solution gives up, and that in words."""
        if self.evidence:
            return None, [self.evidence]
        solved, process = self.solved, self.process
        try:
            value = process.value(solved.policy)
        except ALispError:
            return None, []
        pools = solved.entries.pools_values
        equally = "with all members of each entry weighing equally" if pools else "from the start of an episode"
        if value is not None and solved.value - value <= HARMLESS * solved.scale:
            why = "but a learner does not weigh them so" if pools else "as good play avoids that state"
            return 0.0, [f"no value is lost {equally}, {why}"]
        within = f" within {process.task.episode_limit:,} steps, as episodes may never end" if value is None else ""
        value = process.mean_return(solved.policy) if value is None else value
        return solved.value - value, [f"{equally}, the value falls from {solved.value:.6g} to {value:.6g}{within}"]

    def _unequal(self, cause: Cause, finding: Unequal) -> Diagnostic:
        name, process = NAMES[finding.part], self.process
        is_action_reward = finding.part == REWARD and process.is_action[finding.lower]  # known even if no value is
        values = process.mdp.rewards if is_action_reward else self.solved.parts.stored(finding.part)
        message = f"{self._named(finding.lower)} has one {PARTS[cause.part]} entry for states whose {name}s differ"
        members = list(zip((finding.lower, finding.higher), finding.values, strict=True))
        return self._diagnostic(cause, finding.part, message, members, values)

    def _misled(self, cause: Cause, finding: Misled) -> Diagnostic:
        process, q = self.process, self.solved.optimum.q
        idles = finding.wrong == NONE
        wrong = "going round for ever" if idles else option_text(process, finding.wrong)
        worth = 0.0 if idles else q[finding.wrong]
        choice = choice_before(process, finding.right) or (None if idles else choice_before(process, finding.wrong))
        place = f"the choice `{choice.label}`" if choice else f"`{function_of(process, finding.right)}`"
        how = (
            f"the external value of {self._named(finding.culprit)} {'dropped' if finding.partner == NONE else 'pooled'}"
        )
        options = [each for each in (finding.culprit, finding.partner) if each != NONE and process.mdp.usable[each]]
        if finding.part == PSEUDO:
            how, options = "this pseudo-reward", []
        message = (
            f"with {how}, {place} can settle on {wrong}, "
            f"worth {worth:z.6g}, instead of {option_text(process, finding.right)}, worth {q[finding.right]:z.6g}"
        )
        state = joint_state_text(process, finding.right)
        details: dict[str, Any] = {"state": state, "best": option_text(process, finding.right), "chosen": wrong}
        members = [(option, float(finding.externals[option])) for option in options]
        details["regret"] = float(q[finding.right] - worth)
        return self._diagnostic(cause, finding.part, message, members, finding.externals, details)

    def _diagnostic(
        self,
        cause: Cause,
        part: int,
        message: str,
        members: list[tuple[int, float]],
        values: Floats,
        choice: dict[str, Any] | None = None,
    ) -> Diagnostic:
        states = [{"state": joint_state_text(self.process, option), "value": value} for option, value in members]
        hints = [f"it goes wrong at {choice['state']}"] if choice else []
        hints += [f"the {NAMES[part]} is {each['value']:z.6g} at {each['state']}" for each in states]
        mend = None
        if cause.annotation and cause.part != PSEUDO and not self.evidence:
            mend = mending_items(self.solved.entries, self._candidates, cause, values)
            hints.append(
                f"add {' and '.join(f'`{item}`' for item in mend)} to the list"
                if mend
                else f"nothing in reach is enough: leave the {PARTS[cause.part]} part without an annotation"
            )
        loss, notes = self.loss
        details = {"part": STORED[part], "members": states, "choice": choice, "mend": mend, "loss": loss}
        return Diagnostic(
            f"{cause} is unsafe: {message}", cause.span, hints=(*hints, *notes), details={"counterexample": details}
        )

    @cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self.process)

    def _named(self, option: int) -> str:
        choice, function = choice_before(self.process, option), function_of(self.process, option)
        label = f" (choice `{choice.label}`)" if choice and choice in choices_in(function) else ""
        return f"{option_text(self.process, option)} in `{function}`{label}"
