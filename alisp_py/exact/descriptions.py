"""Joint states in the program's own words."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from alisp_py.diagnostics import ALispError
from alisp_py.exact.solver.process import Process
from alisp_py.joint.menus import Exit, Step
from alisp_py.joint.task import Task
from alisp_py.language.compilation.flow import Flow
from alisp_py.language.ir import Action, Choice, Function, Site, Variable
from alisp_py.language.machine import Acting, Memory, Pending
from alisp_py.language.runtime import visible
from alisp_py.syntax.data import Symbol, Value, brief, symbol


def is_named(variable: Variable) -> bool:
    return variable.name is not None and variable.name is symbol(variable.name.name) and not variable.boxed


def named(values: Iterable[tuple[Variable, Value]]) -> dict[str, Value]:
    return {str(variable.name): value for variable, value in values if is_named(variable)}


def live_names(site: Site, flow: Flow) -> list[Symbol]:
    """The locals that an annotation at a site can list without adding to the joint state."""
    in_reach = {variable: name for name, variable in site.scope.variables.items() if is_named(variable)}
    return [in_reach[each] for each in flow.saved(site) if each in in_reach]


def locals_at(process: Process, step: Step) -> dict[str, Value]:
    stop, site = step.stop, step.site
    if isinstance(stop, Acting):
        variables, values = stop.after.point.live, stop.after.values
    else:
        variables, values = process.menus.machine.routine(site.function).saved[site], stop.pending.values
    in_reach = set(site.scope.variables.values())
    return named((variable, value) for variable, value in zip(variables, values, strict=False) if variable in in_reach)


def memory_at(step: Step) -> Memory:
    return step.stop.after.memory if isinstance(step.stop, Acting) else step.stop.callee.memory


def globals_in(task: Task, memory: Memory) -> dict[str, Value]:
    return {name.name: memory.globals[index] for name, index in task.definitions.globals.items()}


def features_in(task: Task, state: int) -> dict[str, Value]:
    """The state's variables, then each other feature that has a value there."""
    found = dict(zip(task.states.variables, task.states.values(state), strict=True)) | task.states.turn(state)
    for name, feature in task.linked.features.items():
        with suppress(ALispError):
            found.setdefault(name.name, task.states.read(feature, state))
    return found


def caller_texts(stack: Iterable[Pending]) -> list[str]:
    sites = [each.site for each in stack]
    return [f"{site.function} (line {site.span.line})" if visible(site.span) else str(site.function) for site in sites]


def called_from(stack: list[str]) -> str:
    return f", called from {' from '.join(stack)}" if stack else ""


def listing(values: dict[str, Value]) -> str:
    return " ".join(f"{name}={brief(value)}" for name, value in values.items())


def joint_state_text(process: Process, option: int) -> str:
    """The joint state in which an option is offered."""
    task, state, found = process.task, process.state_of(option), process.template_of(option)
    values = features_in(task, state)
    if isinstance(found, Step):
        values |= globals_in(task, memory_at(found)) | locals_at(process, found)
    caller = process.machine_state_of(option).caller
    stack = caller_texts(caller.stack() if caller else ())
    return listing(values) + called_from(stack[:3])


def option_text(process: Process, option: int) -> str:
    found = process.template_of(option)
    if isinstance(found, Exit):
        return "returning"
    if isinstance(found.stop, Acting):
        assert found.action is not None
        name = process.task.action_text(found.action)
        is_named = type(found.site) is Action and name[0].isalpha()
        return f"(action '{name})" if is_named else f"({found.stop.end.operator} {name})"
    callee = found.stop.callee.point.routine.function
    return f"(call {' '.join([callee.name, *map(brief, found.stop.arguments)])})"


def choice_before(process: Process, option: int) -> Choice | None:
    return process.machine_state_of(option).menu.choices[option - process.mdp.first[process.mdp.owner[option]]]


def function_of(process: Process, option: int) -> Function:
    """The subroutine that offers an option."""
    found, caller = process.template_of(option), process.machine_state_of(option).caller
    if isinstance(found, Step):
        return found.site.function
    if choice := choice_before(process, option):
        return choice.targets[0].function
    return (caller and caller.site.callee) or process.menus.machine.root
