"""Pseudo-rewards for subroutines that earn nothing.

Such a subroutine has only its external value to choose by, so it must learn anew for each caller. If all that its
callers want is that it returns soon, a pseudo-reward says so, and the external value can be dropped.
"""

from __future__ import annotations

from collections.abc import Iterator

from alisp_py.diagnostics import Span
from alisp_py.exact.derive.placement import Placement
from alisp_py.exact.items.vocabulary import subforms, text_of_form
from alisp_py.syntax.annotations import with_annotations
from alisp_py.syntax.data import Cons, Located, Symbol, lisp_list


def with_pseudo_rewards(placement: Placement) -> Iterator[str]:
    """The text with a cost for each step of those subroutines, and then with a reward for leaving their loops.

    A cost is simpler and needs no discount, but it also rewards ending the episode.
    """
    earns = (placement.proof.parts.reward != 0) | (placement.proof.parts.completion != 0)
    rewarded = {each.site.function for each in placement.process.steps_among(earns)}
    choices = [
        choice
        for function in placement.functions
        if function.is_callee and not function.has_pseudo_reward and function not in rewarded
        for choice in placement.outermost_choices(function)
        if any(map(choice.holds, placement.sites))
    ]
    costs, bonuses = dict.fromkeys(choices, "-1"), {choice: _loop_bonus(placement, choice) for choice in choices}
    for forms in (costs, bonuses):
        if clauses := {choice: [f":pseudo-reward {form}"] for choice, form in forms.items() if form}:
            yield with_annotations(placement.source, clauses)


def _loop_bonus(placement: Placement, choice: Span) -> str | None:
    """A reward of 1 for meeting the test of the innermost loop round the choice."""
    bonus = None
    for form in subforms(lisp_list(placement.top_level.values())):
        match form:
            case Located(car=Symbol(name="loop"), cdr=Cons(car=Symbol(name=word), cdr=Cons(car=Cons() as test))):
                if word in ("until", "while") and form.span.holds(choice):
                    bonus = f"(if {text_of_form(test)} {'1 0' if word == 'until' else '0 1'})"
    return bonus
