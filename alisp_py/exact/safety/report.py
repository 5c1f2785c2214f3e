"""Counterexamples as diagnostics that a person can act on: the annotation to blame, and what would mend it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from alisp_py.cached import cached_property
from alisp_py.diagnostics import ALispError, Diagnostic, Span
from alisp_py.exact.descriptions import choice_before, function_of, joint_state_text, option_text
from alisp_py.exact.items.candidates import Candidates
from alisp_py.exact.items.separation import separate
from alisp_py.exact.safety.counterexamples import Misled
from alisp_py.exact.safety.prc_equivalence import KEYED_AS_COMPLETION, Unequal
from alisp_py.exact.safety.proof import HARMLESS, SLACK
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.solved import Solved
from alisp_py.joint.menus import Step
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, PSEUDO, REWARD, STORED
from alisp_py.language.compilation.annotations import KEYWORDS
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.ir import PARTS, PSEUDO_REWARD, Annotation
from alisp_py.mdp.arrays import NONE, Floats
from alisp_py.syntax.data import brief, lisp_list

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
        chooser = f"the choice `{choice.label}`" if choice else f"`{function_of(process, finding.right)}`"
        how = (
            f"the external value of {self._named(finding.culprit)} {'dropped' if finding.partner == NONE else 'pooled'}"
        )
        options = [each for each in (finding.culprit, finding.partner) if each != NONE and process.mdp.usable[each]]
        if finding.part == PSEUDO:
            how, options = "this pseudo-reward", []
        message = (
            f"with {how}, {chooser} can settle on {wrong}, "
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


class Cause(NamedTuple):
    """What pools, drops or adds a part: an annotation, or else the state itself."""

    part: int
    annotation: Annotation | None
    span: Span | None

    def __str__(self) -> str:
        if not self.annotation:
            return "`defstate`"
        keyword, items = self.annotation.keyword, self.annotation.items
        if self.part == PSEUDO:
            return f"`{keyword} {brief(items[0])}`"
        return f"`{keyword} '{brief(lisp_list(items))}`" if items else f"`{keyword} nil`"

    @property
    def placed(self) -> str:
        return f"{self} at {self.span}" if self.span else str(self)


def cause_of(process: Process, part: int, option: int) -> Cause:
    found, declared = process.template_of(option), process.task.states.declared
    if part == PSEUDO:  # it may stand at any later site of the subroutine
        sites = [*([found.site] if isinstance(found, Step) else []), *function_of(process, option).sites]
        annotation = next(site.annotations.get(PSEUDO_REWARD) for site in sites if site.pseudo_reward)
    else:
        annotation = found.site.annotations.get(PARTS[part]) if isinstance(found, Step) else _dropping(process, option)
    return Cause(part, annotation, annotation.span if annotation else declared and declared[1])


def _dropping(process: Process, exit_: int) -> Annotation:
    """An exit is dropped by the last choice before it, or else by a call that returned at once."""
    choice, function = choice_before(process, exit_), function_of(process, exit_)

    def remoteness(annotation: Annotation) -> tuple[bool, bool, int]:
        span, is_here = annotation.span, any(site.function is function for site in annotation.covers)
        return not (choice and span.holds(choice.span)), not is_here, span.end - span.start

    written = process.task.compiler.annotations
    return min((each for each in written if not each.items and "external" in KEYWORDS[each.keyword]), key=remoteness)


def mending_items(entries: Entries, candidates: Candidates, cause: Cause, values: Floats) -> list[str] | None:
    """The fewest further items with which the members of each of the annotation's entries have equal values."""
    process, part = entries.process, PARTS[cause.part]
    reached = dict.fromkeys(each.site for each in process.templates if isinstance(each, Step))
    sites = [site for site in reached if site.annotations.get(part) is cause.annotation]
    if not cause.annotation or not sites:
        return None
    if cause.part == EXTERNAL and not cause.annotation.items:  # nothing is stored, so there are only tables
        groups = entries.stored[COMPLETION].table[entries.stored[COMPLETION].entry]
    else:
        entry = entries.stored[cause.part].entry
        groups = np.where(entry == NONE, -1 - entries.call_rewards.entry, entry)
    options = process.options_of(sites)
    values, slack = values[None, options], SLACK * np.abs(values[options]).max()
    columns = candidates.columns(sites, options)
    found = separate(groups[options], values, values + slack, columns, plainest=True)
    return found[0] if found else None
