"""`explain`: Table 1 of the ALisp paper, for any choice in any state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from alisp_py.diagnostics import ALispError, suggest
from alisp_py.exact.solver.decomposing import Parts
from alisp_py.exact.solver.entries import Entries
from alisp_py.exact.solver.exploring import explore, whole_menus
from alisp_py.exact.solver.mdp import Floats, Ints
from alisp_py.exact.solver.optimising import TIE
from alisp_py.exact.solver.process import Process
from alisp_py.exact.solver.ranking import rank
from alisp_py.exact.solver.sampling import gather
from alisp_py.exact.solver.situations import callers, features_in, globals_in, listing, named
from alisp_py.exact.solver.solving import Solved
from alisp_py.exact.walking import stops_from
from alisp_py.joint.fingerprint import Fingerprint
from alisp_py.joint.menus import Exit, Menu, Step
from alisp_py.joint.policy import Policy
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.compilation.ir import Choice
from alisp_py.language.machine import Acting, Choosing, Frame, Pending
from alisp_py.language.python_functions import to_lisp
from alisp_py.language.runtime import deep_stack
from alisp_py.language.wording import option_texts
from alisp_py.syntax.data import Cons, Value, brief, equal, show, symbol
from alisp_py.syntax.reader import read_datum

MAX_LISTED, MAX_PRINTED = 1000, 12
SAMPLES = 100_000  # steps by which states are found when there is no model


class OptionValue(NamedTuple):
    """The numbers are None for an option that leads to no action, or whose value has no lower bound."""

    form: str
    q: float | None = None
    reward: float | None = None
    completion: float | None = None
    external: float | None = None
    best: bool = False


class StateValues(NamedTuple):
    values: dict[str, Value]  # features, globals and live locals
    callers: list[str]
    options: list[OptionValue]


@dataclass(frozen=True)
class Explanation:
    label: str
    source: str
    states: list[StateValues]
    complete: bool  # otherwise more states match

    def to_json(self) -> dict[str, Any]:
        states = [
            {
                "state": {name: show(value) for name, value in state.values.items()},
                "callers": state.callers,
                "options": [option._asdict() for option in state.options],
            }
            for state in self.states
        ]
        return {"label": self.label, "source": self.source, "states": states, "complete": self.complete}

    def __str__(self) -> str:
        lines = [f"the choice `{self.label}`, with {self.source}; * marks the best option"]
        for state in self.states[:MAX_PRINTED]:
            width = max(len(option.form) for option in state.options)
            lines += ["", listing(state.values) + f", called from {' from '.join(state.callers)}" * bool(state.callers)]
            lines.append(" " * (width + 2) + "".join(f"{name:>12}" for name in OptionValue._fields[1:5]))
            for option in state.options:
                numbers = "".join(f"{'-':>12}" if each is None else f"{each:>z12.4f}" for each in option[1:5])
                lines.append(f"{' *'[option.best]} {option.form:<{width}}{numbers}")
        if len(self.states) > MAX_PRINTED:
            more = f"{'' if self.complete else 'over '}{len(self.states) - MAX_PRINTED:,}"
            lines += ["", f"and {more} more states: --where picks among them"]
        return "\n".join(lines)


@deep_stack
def explain(task: Task, label: str, where: Mapping[str, Any], policy: Policy | None = None) -> Explanation:
    choices = task.require_root().choices
    choice = choices.get(symbol(label.lower()))
    if choice is None:
        labels = [each.name for each in choices]
        hints = suggest(label.lower(), labels) or [f"the labels are {', '.join(labels) or 'none'}"]
        raise ALispError(f"there is no choice labelled `{label}`", hints=hints)
    conditions = _read_conditions(task, choice, where)
    appraiser = _exactly(task) if policy is None else _from_policy(task, policy)
    states = list(islice(_matches(appraiser, choice, conditions), MAX_LISTED + 1))
    if not states:
        raise _no_match(appraiser, choice, conditions)
    source = "exact values" if policy is None else f"the values made by {policy.origin}"
    return Explanation(choice.label.name, source, states[:MAX_LISTED], len(states) <= MAX_LISTED)


class _Appraiser:
    """Values the options of choices, from the values of the actions and calls that they lead to."""

    def __init__(self, process: Process, parts: Parts, bias: Floats, policy: Ints) -> None:
        self.process, self.menus, self.parts = process, process.menus, parts
        totals = parts.total
        self.tie = TIE * (np.abs(totals[np.isfinite(totals)]).max(initial=0) or 1.0)
        # Among equals the policy's option comes first, as it makes progress.
        self.ranks = totals + bias + 2 * self.tie * process.mdp.marked(policy)
        self.frames: defaultdict[int, list[Frame]] = defaultdict(list)
        for frame, states in process.arrivals:
            for state in states.tolist():
                self.frames[state].append(frame)

    def options(self, choosing: Choosing, state: int) -> list[OptionValue]:
        process, mdp = self.process, self.process.mdp
        offered: dict[Step | Exit, int] = {}
        for node in np.flatnonzero(process.state == state).tolist():
            for option in range(mdp.first[node], mdp.first[node + 1]):
                slot = process.slots[process.slot[option]]
                if slot not in offered or self.ranks[option] > self.ranks[offered[slot]]:
                    offered[slot] = option
        found = []
        for index, frame in enumerate(choosing.options):
            acts = any(type(stop) is Acting for stop in stops_from(self.menus, [frame], state, choosing))
            menu = self.menus.after_choice(choosing, index, state)
            found.append(self._best(menu, frame.caller, state, offered) if acts else None)
        top = max((each[0] for each in found if each), default=0.0)
        best = next((at for at, each in enumerate(found) if each and each[0] >= top - self.tie), None)
        return [
            OptionValue._make([form, sum(each[1]), *each[1], at == best])
            if each and np.isfinite(each[1]).all()
            else OptionValue(form, best=at == best)
            for at, (form, each) in enumerate(zip(option_texts(choosing), found, strict=True))
        ]

    def _best(
        self, menu: Menu, caller: Pending | None, state: int, offered: dict[Step | Exit, int]
    ) -> tuple[float, tuple[float, ...]] | None:
        """The rank and the three parts of a menu's best option."""
        found = []
        for option in menu.options:
            if isinstance(option, Step):
                at = offered[option]
                found.append((float(self.ranks[at]), tuple(float(part[at]) for part in self.parts)))
                continue
            frame = self.menus.machine.resume(caller, option.returning)
            onward = self._best(self.menus.menu(frame, state, opening=caller is None), frame.caller, state, offered)
            if onward:
                found.append((0.0, (0.0, 0.0, 0.0)) if option.dropped else (onward[0], (0.0, 0.0, sum(onward[1]))))
        return max(found, key=lambda each: each[0], default=None)


def _exactly(task: Task) -> _Appraiser:
    solved = Solved(explore(whole_menus(task, Scheme(annotated=False)), task.environment.require_model()))
    optimum, parts = solved.optimum, solved.parts
    parts = parts._replace(completion=np.where(optimum.viable, parts.completion, -np.inf))
    return _Appraiser(solved.process, parts, np.where(solved.process.mdp.usable, 0.0, -np.inf), optimum.policy)


def _from_policy(task: Task, policy: Policy) -> _Appraiser:
    if policy.scheme.flat:
        raise ALispError(f"this policy was made by {policy.origin}, which sets the program and its choices aside")
    policy.fingerprint.require_fit(Fingerprint.of(task, policy.scheme))
    process = explore(whole_menus(task, policy.scheme), task.environment.model or gather(task, SAMPLES, 0))
    entries = Entries(process)
    held = entries.read(entries.look_up(policy.tables))
    stored = Parts(*map(np.nan_to_num, held))
    # An option that learning never tried comes after all that it did.
    untried = np.isnan(held.completion if policy.scheme.decomposed else held.external)
    bias = -1e4 * (1 + np.abs(stored).max()) * untried
    if not policy.scheme.decomposed:  # an action's one entry holds its whole value, which reaches calls as reward
        stored = Parts(stored.external, stored.completion, stored.reward)
    ranking = rank(process, stored, bias)
    return _Appraiser(
        process, stored._replace(reward=ranking.rewards), np.where(ranking.eligible, bias, -np.inf), ranking.policy
    )


def _read_conditions(task: Task, choice: Choice, where: Mapping[str, Any]) -> dict[str, Value]:
    function = choice.targets[0].function
    variables = [each.name for each in (*function.variables, *function.free) if each.name]
    names = {*task.states.variables, *map(str, (*task.linked.features, *task.definitions.globals, *variables))}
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


def _choosings(appraiser: _Appraiser, choice: Choice, state: int) -> Iterator[tuple[Choosing, dict[str, Value]]]:
    """Each way to stand at the choice in a state, with the values of its globals and live locals."""
    for stop in stops_from(appraiser.menus, appraiser.frames[state], state):
        if type(stop) is Choosing and type(stop.end) is Choice and stop.end.label is choice.label and stop.options:
            values = globals_in(appraiser.process.task, stop.options[0].memory)
            for frame in stop.options:
                values |= named(frame.point.live, frame.values)
            yield stop, values


def _matches(appraiser: _Appraiser, choice: Choice, conditions: dict[str, Value]) -> Iterator[StateValues]:
    function = choice.targets[0].function
    shadowed = {str(each.name) for each in (*function.variables, *function.free)}
    for state in sorted(appraiser.frames):
        features = features_in(appraiser.process.task, state)
        if all(_same(features[name], conditions[name]) for name in features.keys() & conditions.keys() - shadowed):
            for choosing, variables in _choosings(appraiser, choice, state):
                values = features | variables
                if all(name in values and _same(values[name], value) for name, value in conditions.items()):
                    yield StateValues(values, callers(choosing.options[0].caller), appraiser.options(choosing, state))


def _no_match(appraiser: _Appraiser, choice: Choice, conditions: dict[str, Value]) -> ALispError:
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
