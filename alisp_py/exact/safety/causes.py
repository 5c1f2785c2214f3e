"""The annotation that is to blame for a counterexample, and the items that would mend it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alisp_py.diagnostics import Span
from alisp_py.exact.descriptions import choice_before, function_of
from alisp_py.exact.items.candidates import Candidates
from alisp_py.exact.items.separation import separate
from alisp_py.exact.safety.proof import SLACK
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.process import Process
from alisp_py.joint.menus import Step
from alisp_py.joint.schemes import COMPLETION, EXTERNAL, PSEUDO
from alisp_py.language.compilation.annotations import KEYWORDS
from alisp_py.language.ir import PARTS, PSEUDO_REWARD, Annotation
from alisp_py.mdp.arrays import NONE, Floats
from alisp_py.syntax.data import brief, lisp_list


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
    found, declared = process.offer(option), process.task.states.declared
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
