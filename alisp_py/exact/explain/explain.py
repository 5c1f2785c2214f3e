"""`explain`: Table 1 of the ALisp paper, for any choice in any state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from numbers import Real
from typing import Any

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.exact.explain.explanation import Explanation, StateValues
from alisp_py.exact.explain.option_values import SAMPLES, Appraiser, exactly, from_policy
from alisp_py.exact.explain.stops import stops_from
from alisp_py.exact.situations import callers, features_in, globals_in, listing, named
from alisp_py.joint.policy import Policy
from alisp_py.joint.task import Task
from alisp_py.language.compilation.ir import Choice
from alisp_py.language.machine import Choosing
from alisp_py.language.python_functions import to_lisp
from alisp_py.language.runtime import deep_stack
from alisp_py.syntax.data import Cons, Value, brief, equal, symbol
from alisp_py.syntax.reader import read_datum

MAX_LISTED = 1000


@deep_stack
def explain(task: Task, label: str, where: Mapping[str, Any], policy: Policy | None = None) -> Explanation:
    task = task.with_constants(policy.constants) if policy else task
    choices = task.require_root().choices
    choice = choices.get(symbol(label.lower()))
    if choice is None:
        labels = [each.name for each in choices]
        hints = suggest(label.lower(), labels) or [f"the labels are {', '.join(labels) or 'none'}"]
        raise ALispError(f"there is no choice labelled `{label}`", hints=hints)
    conditions = _read_conditions(task, choice, where)
    appraiser = exactly(task) if policy is None else from_policy(task, policy)
    states = list(islice(_matches(appraiser, choice, conditions), MAX_LISTED + 1))
    if not states:
        raise _no_match(appraiser, choice, conditions)
    source = "exact values" if policy is None else f"the values made by {policy.origin}"
    return Explanation(choice.label.name, source, states[:MAX_LISTED], len(states) <= MAX_LISTED)


def _read_conditions(task: Task, choice: Choice, where: Mapping[str, Any]) -> dict[str, Value]:
    function = choice.targets[0].function
    variables = [each.name for each in (*function.variables, *function.free) if each.name]
    names = {*task.states.variables, *map(str, (*task.linked.features, *task.definitions.globals, *variables))}
    names.update(task.states.turn_names)
    known = sorted(name for name in names if not name.startswith("#:"))
    conditions = {}
    for name, given in where.items():
        if name.lower() not in known:
            hints = suggest(name.lower(), known) or [f"these are: {', '.join(known)}"]
            raise ALispError(f"`{name}` is not a feature or a variable at the choice `{choice.label}`", hints=hints)
        try:
            value = read_datum(given) if isinstance(given, str) else to_lisp(given)
        except (ALispError, ValueError):
            raise ALispError(f"the value of `{name}` must be one piece of Lisp data, not {given!r}") from None
        is_quoted = isinstance(value, Cons) and value.car is symbol("quote")
        conditions[name.lower()] = value.cdr.car if is_quoted else value
    return conditions


def _choosings(appraiser: Appraiser, choice: Choice, state: int) -> Iterator[tuple[Choosing, dict[str, Value]]]:
    """Each way to stand at the choice in a state, with the values of its globals and live locals."""
    for stop in stops_from(appraiser.menus, appraiser.frames[state], state):
        if type(stop) is Choosing and type(stop.end) is Choice and stop.end.label is choice.label and stop.options:
            values = globals_in(appraiser.process.task, stop.options[0].memory)
            for frame in stop.options:
                values |= named(frame.point.live, frame.values)
            yield stop, values


def _matches(appraiser: Appraiser, choice: Choice, conditions: dict[str, Value]) -> Iterator[StateValues]:
    function = choice.targets[0].function
    shadowed = {str(each.name) for each in (*function.variables, *function.free)}
    for state in sorted(appraiser.frames):
        features = features_in(appraiser.process.task, state)
        if all(_same(features[name], conditions[name]) for name in features.keys() & conditions.keys() - shadowed):
            for choosing, variables in _choosings(appraiser, choice, state):
                values = features | variables
                if all(name in values and _same(values[name], value) for name, value in conditions.items()):
                    yield StateValues(values, callers(choosing.options[0].caller), appraiser.options(choosing, state))


def _no_match(appraiser: Appraiser, choice: Choice, conditions: dict[str, Value]) -> ALispError:
    met: dict[str, dict[str, None]] = {name: {} for name in conditions}
    for state in islice(appraiser.frames, 5 * MAX_LISTED):
        for _, variables in _choosings(appraiser, choice, state):
            for name, value in (features_in(appraiser.process.task, state) | variables).items():
                met.get(name, {})[brief(value)] = None
    hints = [
        f"there `{name}` is {', '.join(sorted(values)[:12])}{', ...' * (len(values) > 12)}"
        if values
        else f"`{name}` is no part of the state there, as nothing reads it afterwards"
        for name, values in met.items()
        if brief(conditions[name]) not in values
    ]
    how = "is never reached" if appraiser.process.task.environment.model else f"was not met in {SAMPLES:,} steps"
    with_values = f" with {listing(conditions)}" * bool(conditions)
    return ALispError(f"the choice `{choice.label}` {how}{with_values}", choice.span, hints=hints)


def _same(found: Value, wanted: Value) -> bool:
    return equal(found, wanted, lambda left, right: isinstance(left, Real) and left == right)
