"""Writes subroutines as ALisp. The lines may be long: the formatter lays them out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from hexq_compiler.emit.level_subroutines import Subroutine
from hexq_compiler.emit.vocabulary import Term, conjunction, in_words, is_among, literal
from hexq_compiler.levels import Exit


def write_definitions(top: Subroutine) -> str:
    subroutines = top.with_lower_ones()
    parts = [] if top.is_root else [_root_for_goal(top)]
    parts += [f"{_comment(each)}\n{_definition(each)}" for each in subroutines]
    parts += [_region_feature(each) for each in subroutines if each.level.region_count > 1]
    return "\n\n".join(parts) + "\n"


def _root_for_goal(top: Subroutine) -> str:
    call = _call(top, map(literal, top.arguments(top.targets[0])))
    return f";; The task ends in just one state: go there.\n(defun root ()\n({call} {_completion([])} {_EXTERNAL}))"


def _comment(subroutine: Subroutine) -> str:
    own, below = in_words(subroutine.words.own_names(subroutine.level)), subroutine.below
    if subroutine.is_root and not below:
        return f";; The whole task: any action, by {own}."
    if subroutine.is_root:
        return f";; The whole task: by {own}, pick an exit, go to it and take it."
    if not below:
        return f";; Brings {own} to the target, by actions that change nothing else."
    lower = in_words(below.words.own_names(below.level))
    return f";; Brings {own} to the target by the exits of the level below, and then {lower}."


def _definition(subroutine: Subroutine) -> str:
    all_vary = all(map(subroutine.reward_varies, subroutine.options))
    options = [_option(subroutine, option, all_vary) for option in subroutine.options]
    if subroutine.has_last_resort:
        options.append(_last_resort(subroutine))
    choice = "\n".join([f"(choice {subroutine.name}-choice", *options]) + ")"
    if subroutine.is_root:
        body = f"(loop\n{choice})"
    else:
        tests = [term.equals(name) for term, name in zip(subroutine.terms, subroutine.parameters, strict=False)]
        if subroutine.level.detours:
            tests.append(f"(choice {subroutine.name}-stop t nil)")
        body = f"(loop until {conjunction(tests)} do\n{choice})" if options else ""
        if subroutine.below:
            body = f"(progn\n{body}\n{_call(subroutine.below, subroutine.handed_down)})".replace("\n\n", "\n")
    items = [*subroutine.parameters, *(term.item for term in subroutine.completion_terms)]
    annotations = [_reward(subroutine.terms if all_vary else [])] * bool(options) + [_completion(items), _EXTERNAL]
    lines = "\n".join([body, *annotations])
    return f"(defun {subroutine.name} ({' '.join(subroutine.parameters)})\n({lines}))"


def _option(subroutine: Subroutine, option: Exit, all_vary: bool) -> str:
    forms = [subroutine.words.action_form(option.action)]
    if subroutine.reward_varies(option) and not all_vary:
        forms = [f"({forms[0]} {_reward(subroutine.terms)})"]
    if below := subroutine.below:
        forms.insert(0, _call(below, map(literal, below.arguments(option.state))))
    head = _guard(subroutine, option) or ("progn" if below else "")
    return f"({head} {' '.join(forms)})" if head else forms[0]


def _guard(subroutine: Subroutine, option: Exit) -> str:
    """The `when` or `unless` that keeps an option from where it is an exit, or out of reach."""
    level, terms = subroutine.level, subroutine.terms
    rows: dict[bool, list[tuple[Any, ...]]] = {True: [], False: []}
    for place in subroutine.places:
        rows[option in level.moves[place]].append(subroutine.words.place_values(level, place))
    if not rows[False]:
        return ""
    for columns in [*([index] for index in range(len(terms))), range(len(terms))]:
        allowed, barred = ({tuple(row[i] for i in columns) for row in rows[side]} for side in (True, False))
        if allowed.isdisjoint(barred):
            break
    tested = [terms[index] for index in columns]
    if len(allowed) <= len(barred):
        return f"when {is_among(tested, allowed)}"
    return f"unless {is_among(tested, barred)}"


def _last_resort(subroutine: Subroutine) -> str:
    level, words = subroutine.level, subroutine.words
    known = is_among(subroutine.terms, [words.place_values(level, p) for p in subroutine.places if level.moves[p]])
    comment = ";; The search was cut short: this is for the states that it did not see."
    return f"{comment}\n(unless {known}\n{words.action_form(0)})"


def _region_feature(subroutine: Subroutine) -> str:
    level, words = subroutine.level, subroutine.words
    members = defaultdict(list)
    for place, region in level.regions.items():
        members[region].append(words.place_values(level, place))
    *others, largest = sorted(members, key=lambda region: len(members[region]))
    clauses = "".join(f"({is_among(subroutine.terms, members[region])} {region})\n" for region in sorted(others))
    comment = f";; The regions of {in_words(words.own_names(level))}: only an exit leads from one to another."
    return f"{comment}\n(deffeature {words.region(level)[0].name}\n(cond {clauses}(t {largest})))"


def _call(subroutine: Subroutine, arguments: Iterable[str]) -> str:
    return f"(call {' '.join([subroutine.name, *arguments])})"


def _listed(items: Sequence[str]) -> str:
    return f"'({' '.join(items)})" if items else "nil"


def _reward(terms: Sequence[Term]) -> str:
    return f":reward-depends-on {_listed([term.item for term in terms])}"


def _completion(items: Sequence[str]) -> str:
    return f":completion-depends-on {_listed(items)}"


_EXTERNAL = ":external-depends-on nil"
