"""Writes HEXQ's levels as ALisp. The lines may be long: the formatter lays them out."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from hexq_compiler.emit.level_subroutines import LevelSubroutine
from hexq_compiler.emit.vocabulary import (
    annotated,
    call,
    conjunction,
    equals,
    in_words,
    is_among,
    item,
    listed,
    literal,
)
from hexq_compiler.levels import AbstractAction


def level_definitions(top: LevelSubroutine) -> list[str]:
    subroutines = top.with_lower_ones()
    parts = [] if top.is_root else [_root_for_goal(top)]
    parts += [f"{_comment(each)}\n{_definition(each)}" for each in subroutines]
    return parts + [_region_feature(each) for each in subroutines if each.level.region_count > 1]


def _root_for_goal(top: LevelSubroutine) -> str:
    form = call(top.name, map(literal, top.arguments(top.targets[0])))
    annotations = ":completion-depends-on nil :external-depends-on nil"
    return f";; The task ends in just one state: go there.\n(defun root ()\n({form} {annotations}))"


def _comment(subroutine: LevelSubroutine) -> str:
    own, below = in_words(subroutine.words.own_names(subroutine.level)), subroutine.below
    if subroutine.is_root and not below:
        return f";; The whole task: any action, by {own}."
    if subroutine.is_root:
        return f";; The whole task: by {own}, pick an exit, go to it and take it."
    if not below:
        return f";; Brings {own} to the target, by actions that change nothing else."
    lower = in_words(below.words.own_names(below.level))
    return f";; Brings {own} to the target by the exits of the level below, and then {lower}."


def _definition(subroutine: LevelSubroutine) -> str:
    all_vary = all(map(subroutine.reward_varies, subroutine.options))
    options = [_option(subroutine, option, all_vary) for option in subroutine.options]
    if subroutine.has_last_resort:
        options.append(_last_resort(subroutine))
    choice = "\n".join([f"(choice {subroutine.name}-choice", *options]) + ")"
    body, pseudo_reward = f"(loop\n{choice})", ""
    if not subroutine.is_root:
        tests = [equals(each, name) for each, name in zip(subroutine.variables, subroutine.parameters, strict=False)]
        pseudo_reward = f"(if {conjunction(tests)} {subroutine.prize:g} 0)" if subroutine.prize else ""
        if subroutine.level.detours:
            tests.append(f"(choice {subroutine.name}-stop t nil)")
        body = f"(loop until {conjunction(tests)} do\n{choice})" if options else ""
        if subroutine.below:
            body = f"({body}\n:pseudo-reward {pseudo_reward})" if pseudo_reward else body
            forms = filter(None, [body, call(subroutine.below.name, subroutine.handed_down)])
            body, pseudo_reward = "\n".join(["(progn", *forms]) + ")", ""
    items = [item(variable) for variable in subroutine.variables]
    reward = (items if all_vary else []) if options else None
    body = annotated(body, reward, [*subroutine.parameters, *items], pseudo_reward)
    return f"(defun {subroutine.name} ({' '.join(subroutine.parameters)})\n{body})"


def _option(subroutine: LevelSubroutine, option: AbstractAction, all_vary: bool) -> str:
    forms = [subroutine.words.action_form(option.action)]
    if subroutine.reward_varies(option) and not all_vary:
        forms = [f"({forms[0]} :reward-depends-on {listed([item(each) for each in subroutine.variables])})"]
    if below := subroutine.below:
        forms.insert(0, call(below.name, map(literal, below.arguments(option.state))))
    head = _guard(subroutine, option) or ("progn" if below else "")
    return f"({head} {' '.join(forms)})" if head else forms[0]


def _guard(subroutine: LevelSubroutine, option: AbstractAction) -> str:
    """The `when` or `unless` that keeps an option from where it is an exit, or out of reach."""
    level, variables = subroutine.level, subroutine.variables
    rows: dict[bool, list[tuple[Any, ...]]] = {True: [], False: []}
    for place in subroutine.places:
        rows[option in level.moves[place]].append(subroutine.words.place_values(level, place))
    if not rows[False]:
        return ""
    for columns in [*([index] for index in range(len(variables))), range(len(variables))]:
        allowed, barred = ({tuple(row[i] for i in columns) for row in rows[side]} for side in (True, False))
        if allowed.isdisjoint(barred):
            break
    tested = [variables[index] for index in columns]
    if len(allowed) <= len(barred):
        return f"when {is_among(tested, allowed)}"
    return f"unless {is_among(tested, barred)}"


def _last_resort(subroutine: LevelSubroutine) -> str:
    level, words = subroutine.level, subroutine.words
    known = is_among(subroutine.variables, [words.place_values(level, p) for p in subroutine.places if level.moves[p]])
    comment = ";; The search was cut short: this is for the states that it did not see."
    return f"{comment}\n(unless {known}\n{words.action_form(0)})"


def _region_feature(subroutine: LevelSubroutine) -> str:
    level, words = subroutine.level, subroutine.words
    members = defaultdict(list)
    for place, region in level.regions.items():
        members[region].append(words.place_values(level, place))
    *others, largest = sorted(members, key=lambda region: len(members[region]))
    clauses = "".join(f"({is_among(subroutine.variables, members[region])} {region})\n" for region in sorted(others))
    comment = f";; The regions of {in_words(words.own_names(level))}: only an exit leads from one to another."
    return f"{comment}\n(deffeature {words.region(level)[0].name}\n(cond {clauses}(t {largest})))"
