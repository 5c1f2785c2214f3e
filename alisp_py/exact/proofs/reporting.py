"""Counterexamples as diagnostics that a person can act on."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError, Diagnostic, Span
from alisp_py.exact.proofs.candidates import Candidates
from alisp_py.exact.proofs.proving import SLACK, Unequal
from alisp_py.exact.proofs.refuting import Misled
from alisp_py.exact.proofs.separating import labels_of, separate
from alisp_py.exact.solver.mdp import NONE, Floats
from alisp_py.exact.solver.situations import option_text, situation
from alisp_py.exact.solver.solving import Solved
from alisp_py.joint.menus import Step
from alisp_py.joint.schemes import EXTERNAL, REWARD
from alisp_py.language.compilation.ir import PARTS, Choice, Function
from alisp_py.language.compilation.linking import choices_in
from alisp_py.language.compilation.scope import Annotation
from alisp_py.syntax.data import brief, lisp_list


class Cause(NamedTuple):
    """What pools or drops a part: an annotation, or else the state itself."""

    part: int
    annotation: Annotation | None
    span: Span | None

    def __str__(self) -> str:
        if not self.annotation:
            return "`defstate`"
        items = self.annotation.items
        return f"`{self.annotation.keyword} " + (f"'{brief(lisp_list(items))}`" if items else "nil`")


class Reporter:
    """`evidence` says how a model that is not exact was got."""

    def __init__(self, solved: Solved, evidence: str | None = None) -> None:
        self.solved, self.process, self.evidence = solved, solved.process, evidence

    def diagnostics(self, findings: Iterable[Unequal | Misled]) -> list[Diagnostic]:
        """One for each annotation and part, in source order."""
        found: dict[Cause, Diagnostic] = {}
        for each in findings:
            cause = (
                self.cause(each.part, each.lower) if isinstance(each, Unequal) else self.cause(EXTERNAL, each.culprit)
            )
            if cause not in found:
                found[cause] = self._unequal(cause, each) if isinstance(each, Unequal) else self._misled(cause, each)
        return sorted(found.values(), key=lambda each: each.span.start if each.span else 0)

    def cause(self, part: int, option: int) -> Cause:
        task, found = self.process.task, self.process.slots[self.process.slot[option]]
        if isinstance(found, Step):
            annotation = found.site.annotations.get(PARTS[part])
        else:  # an exit is dropped by the last choice before it, or else by a call that returned at once
            choice, function = self._choice(option), self._function(option)
            dropping = [each for each in task.compiler.annotations if not each.items and "reward" not in each.keyword]
            dropping = [each for each in dropping if "completion" not in each.keyword]
            annotation = min(
                dropping,
                key=lambda each: (
                    not (choice and each.span.holds(choice.span)),
                    all(site.function is not function for site in each.covers),
                    each.span.end - each.span.start,
                ),
            )
        declared = task.states.declared
        return Cause(part, annotation, annotation.span if annotation else declared and declared[1])

    @cached_property
    def loss(self) -> tuple[float | None, list[str]]:
        """What the abstracted solution gives up, and that in words."""
        if self.evidence:
            return None, [self.evidence]
        solved, equally = self.solved, "with all members of each entry weighing equally"
        try:
            value, never_ends = self.process.value(solved.greedy(solved.abstracted))
        except ALispError:
            return None, []
        if not never_ends and solved.value - value <= 100 * SLACK * solved.scale:
            return 0.0, [f"no value is lost {equally}, but a learner does not weigh them so"]
        within = f" within {self.process.task.episode_limit:,} steps, as episodes may never end" * never_ends
        return solved.value - value, [f"{equally}, the value falls from {solved.value:.6g} to {value:.6g}{within}"]

    def _unequal(self, cause: Cause, finding: Unequal) -> Diagnostic:
        part, process = PARTS[finding.part], self.process
        values = process.mdp.rewards if finding.part == REWARD and process.is_action[finding.lower] else None
        message = f"{self._named(finding.lower)} has one {part} entry for states whose {part} values differ"
        members = list(zip((finding.lower, finding.higher), finding.values, strict=True))
        return self._diagnostic(cause, message, members, self.solved.parts[finding.part] if values is None else values)

    def _misled(self, cause: Cause, finding: Misled) -> Diagnostic:
        process, q = self.process, self.solved.optimum.q
        idles = finding.wrong == NONE
        wrong, worth = (
            ("going round for ever", 0.0) if idles else (option_text(process, finding.wrong), q[finding.wrong])
        )
        choice = self._choice(finding.right) or (None if idles else self._choice(finding.wrong))
        place = f"the choice `{choice.label}`" if choice else f"`{self._function(finding.right)}`"
        how = "dropped" if finding.partner == NONE else "pooled"
        message = (
            f"with the external value of {self._named(finding.culprit)} {how}, {place} can settle on {wrong}, "
            f"worth {worth:z.6g}, instead of {option_text(process, finding.right)}, worth {q[finding.right]:z.6g}"
        )
        options = [each for each in (finding.culprit, finding.partner) if each != NONE and process.mdp.usable[each]]
        state = situation(process, finding.right)
        details: dict[str, Any] = {"state": state, "best": option_text(process, finding.right), "chosen": wrong}
        members = [(option, float(finding.externals[option])) for option in options]
        details["regret"] = float(q[finding.right] - worth)
        return self._diagnostic(cause, message, members, finding.externals, details)

    def _diagnostic(
        self,
        cause: Cause,
        message: str,
        members: list[tuple[int, float]],
        values: Floats,
        choice: dict[str, Any] | None = None,
    ) -> Diagnostic:
        part = PARTS[cause.part]
        states = [{"state": situation(self.process, option), "value": value} for option, value in members]
        hints = [f"it goes wrong at {choice['state']}"] if choice else []
        hints += [f"the {part} value is {each['value']:z.6g} at {each['state']}" for each in states]
        mend = None if self.evidence else self._mend(cause, values)
        if mend:
            hints.append(f"add {' and '.join(f'`{item}`' for item in mend)} to the list")
        elif cause.annotation and not self.evidence:
            hints.append(f"no feature or variable in reach is enough: leave the {part} part without an annotation")
        loss, notes = self.loss
        details = {"part": part, "members": states, "choice": choice, "mend": mend, "loss": loss}
        return Diagnostic(
            f"{cause} is unsafe: {message}", cause.span, hints=(*hints, *notes), details={"counterexample": details}
        )

    def _mend(self, cause: Cause, values: Floats) -> list[str] | None:
        """The fewest further items with which the members of each of the annotation's entries are equal."""
        process, entries, name = self.process, self.solved.entries, PARTS[cause.part]
        covered = [
            isinstance(each, Step) and each.site.annotations.get(name) is cause.annotation for each in process.slots
        ]
        if not cause.annotation or not any(covered):
            return None
        options = np.flatnonzero(np.array(covered)[process.slot])
        pool = entries.stored[cause.part]
        groups = np.where(pool.entry == NONE, -1 - entries.call_rewards.entry, pool.entry)
        if cause.part == EXTERNAL and not cause.annotation.items:  # nothing is stored, so there are only tables
            completions = entries.stored[1]
            groups = completions.table[completions.entry]
        sites = list(
            dict.fromkeys(
                each.site for each, kept in zip(process.slots, covered, strict=True) if kept and isinstance(each, Step)
            )
        )
        labels = labels_of(values[options], SLACK * np.abs(values[options]).max())
        found = separate(groups[options], labels, self._candidates.columns(sites, options), by_items=True)
        return found[0] if found else None

    @cached_property
    def _candidates(self) -> Candidates:
        return Candidates(self.process)

    def _named(self, option: int) -> str:
        choice, function = self._choice(option), self._function(option)
        is_inside = choice is not None and choice in choices_in(function)
        return f"{option_text(self.process, option)} in `{function}`" + (
            f" (choice `{choice.label}`)" if choice and is_inside else ""
        )

    def _choice(self, option: int) -> Choice | None:
        place = self.process.place_of(option)
        return place.menu.choices[self.process.slot[option] - place.first_slot]

    def _function(self, option: int) -> Function:
        place, found = self.process.place_of(option), self.process.slots[self.process.slot[option]]
        if isinstance(found, Step):
            return found.site.function
        if choice := self._choice(option):
            return choice.targets[0].function
        return (place.caller and place.caller.site.callee) or self.process.menus.machine.root
