"""Arguments that would tell a subroutine what only its callers know, for when the right option depends on that."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from alisp_py.breadth_first import breadth_first
from alisp_py.joint.stepper import Stack
from alisp_py.joint.task import Task
from alisp_py.language.ir import Call, Choice, Function
from alisp_py.language.library.expansion import symbols_in
from alisp_py.language.machine import Machine
from alisp_py.syntax.data import Located, Symbol, Value, elements, lisp_list, symbol


class Passed(NamedTuple):
    """What one call passes: a quoted name for that call, or else the caller's variable of that name."""

    name: Symbol
    saved_at: int | None = None  # the variable's index among those that the call saves


@dataclass(frozen=True, eq=False)
class Argument:
    """A new last parameter of the `receiver` and of the other `carriers`, which lead from it to the choice.

    Each call of the receiver passes what `passed` says. Carriers pass the parameter on, and other callers pass nil.
    """

    name: Symbol
    receiver: Function
    carriers: frozenset[Function]
    passed: Mapping[Call, Passed]
    calls: Sequence[Call]  # of all the carriers

    @property
    def distance(self) -> int:
        return len(self.carriers) - 1

    def value(self, stack: Stack) -> Value:
        for pending in reversed(stack):
            if isinstance(pending.site, Call) and pending.site.callee is self.receiver:
                name, saved_at = self.passed.get(pending.site, (None, None))
                return name if saved_at is None else pending.values[saved_at]
            if pending.site.function not in self.carriers:
                break
        return None

    def text(self, call: Call) -> str:
        """What a call of a carrier passes."""
        if call.callee is not self.receiver:
            return self.name.name if call.function in self.carriers else "nil"
        if call not in self.passed:
            return "nil"
        name, saved_at = self.passed[call]
        return f"'{name}" if saved_at is None else name.name


def arguments_for(machine: Machine, task: Task, choices: Sequence[Choice]) -> dict[Symbol, Argument]:
    """The arguments that could be passed down to a choice, from the nearest caller outwards."""
    home = choices[0].scope.function
    if any(each.scope.function is not home for each in choices):  # a macro has copied it into several functions
        return {}
    calls: defaultdict[Function, list[Call]] = defaultdict(list)
    for site in (site for function in task.linked.functions for site in function.sites):
        if isinstance(site, Call) and site.callee:
            calls[site.callee].append(site)
    above = breadth_first([home], lambda function: (call.function for call in calls[function]))
    found: dict[Symbol, Argument] = {}
    for receiver in above:
        carriers = frozenset(task.linked.reach([receiver])) & frozenset(above)
        if all(_can_take_more(task, each, calls[each]) for each in carriers):
            bodies = [task.definitions.operators[symbol(each.name)] for each in carriers]
            taken = {name for each in bodies for name in symbols_in(lisp_list([each.parameters, *each.body]))}
            for stem, passed in _passed(machine, receiver, calls[receiver], nearest=receiver is home):
                names = (symbol(f"{stem}-{number}" if number > 1 else stem) for number in count(1))
                name = next(each for each in names if each not in {*taken, *found, *task.definitions.variables})
                found[name] = Argument(name, receiver, carriers, passed, [c for each in carriers for c in calls[each]])
    return found


def _can_take_more(task: Task, function: Function, calls: Sequence[Call]) -> bool:
    """Whether its definition and all its calls stand in the text, with nothing optional among the parameters."""
    definition = task.definitions.operators.get(symbol(function.name))
    if not definition or function.parent or function is task.linked.root or function in task.linked.escaping:
        return False
    is_plain = function.minimum == function.maximum == len(elements(definition.parameters))
    is_written = definition.span.text[1:].lstrip().lower().startswith("defun")
    are_calls_written = all(isinstance(each.form, Located) and each.form.span == each.span for each in calls)
    return is_plain and is_written and are_calls_written


def _passed(
    machine: Machine, receiver: Function, calls: Sequence[Call], *, nearest: bool
) -> Iterator[tuple[str, Mapping[Call, Passed]]]:
    """A name for each thing that the receiver's callers know, with what each call would pass."""
    by_span = {call.span: call for call in sorted(calls, key=lambda call: call.span.start)}
    if len(by_span) > 1:
        totals, seen, names = Counter(call.function for call in by_span.values()), Counter[Function](), {}
        for span, call in by_span.items():
            seen[call.function] += 1
            names[span] = symbol(call.function.name + (f"-{seen[call.function]}" if totals[call.function] > 1 else ""))
        yield "caller" if nearest else f"{receiver}-caller", {call: Passed(names[call.span]) for call in calls}
    variables: defaultdict[Symbol, dict[Call, Passed]] = defaultdict(dict)
    for call in calls:
        for at, each in enumerate(machine.routine(call.function).saved.get(call, ())):
            is_named = each.name and each.name is symbol(each.name.name) and call.scope.variables.get(each.name) is each
            if each.name and is_named and not each.boxed:
                variables[each.name][call] = Passed(each.name, at)
    yield from ((name.name, passed) for name, passed in variables.items())
