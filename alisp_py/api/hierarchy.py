"""A program's call hierarchy: its subroutines, what they call, and the actions at the bottom."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from alisp_py.breadth_first import breadth_first
from alisp_py.joint.task import Task
from alisp_py.language.compilation.linker import Linked, choices_in
from alisp_py.language.display import as_written
from alisp_py.language.ir import Action, Call, Constant, Function, Site, Spawn
from alisp_py.language.runtime import visible
from alisp_py.syntax.data import brief, elements, show, symbol


class Subroutine(NamedTuple):
    parameters: list[str]
    choices: list[str]  # their labels
    calls: list[str]
    spawns: list[str]
    actions: list[str]  # by name, or as the form that computes one


@dataclass(repr=False)
class Hierarchy:
    """A program's call graph. `subroutines` holds the ones that root can reach, root first."""

    subroutines: dict[str, Subroutine]

    @classmethod
    def of(cls, task: Task) -> Hierarchy:
        linked = task.require_root()
        assert linked.root
        functions = breadth_first([linked.root], lambda each: [*_callees(linked, each), *_spawned(each)])
        return cls({function.name: _describe(task, function) for function in functions})

    def heading(self, name: str) -> str:
        return f"({' '.join([name, *self.subroutines[name].parameters])})"

    def to_json(self) -> dict[str, Any]:
        return {"subroutines": [{"name": name, **each._asdict()} for name, each in self.subroutines.items()]}

    def to_dot(self) -> str:
        """The graph in Graphviz's language, which quotes strings as Lisp does."""
        lines = []
        for name, each in self.subroutines.items():
            node = show(self.heading(name))
            lines += [f"{node} [shape=box, style=rounded]"]
            lines += [f"{node} -> {show(self.heading(callee))}" for callee in each.calls]
            lines += [f"{node} -> {show(self.heading(callee))} [style=dashed]" for callee in each.spawns]
            lines += [f"{node} -> {show('action ' + action)}" for action in each.actions]
        for action in dict.fromkeys(action for each in self.subroutines.values() for action in each.actions):
            lines += [f"{show('action ' + action)} [label={show(action)}]"]
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def __repr__(self) -> str:
        return "\n".join(self._tree())

    def _tree(self) -> Iterator[str]:
        """A subroutine is unfolded only once, so that the tree grows no faster than the program."""
        # Each line to come: how it starts, the indent of the lines below it, and the subroutine that it names, if any.
        todo: list[tuple[str, str, str | None]] = [("", "", next(iter(self.subroutines)))]
        shown = set()
        while todo:
            start, indent, name = todo.pop()
            if name is None:
                yield start
            elif name in shown:
                yield f"{start}{self.heading(name)}, as above"
            else:
                shown.add(name)
                each = self.subroutines[name]
                choices = f"  chooses at {', '.join(each.choices)}" if each.choices else ""
                yield f"{start}{self.heading(name)}{choices}"
                children: list[tuple[str, str | None]] = [("", callee) for callee in each.calls]
                children += [("spawn ", callee) for callee in each.spawns]
                if each.actions:
                    children.append((f"action {', '.join(each.actions)}", None))
                todo += [(f"{indent}└─ {text}", indent + "   ", last) for text, last in children[-1:]]
                todo += [(f"{indent}├─ {text}", indent + "│  ", child) for text, child in reversed(children[:-1])]


def _callees(linked: Linked, function: Function) -> list[Function]:
    """The subroutines that a function calls. A built-in such as `mapcar` stands for those that it may be given."""

    def called_by(caller: Function) -> list[Function]:
        return [each for site in caller.sites if isinstance(site, Call) for each in linked.callees(site)]

    found = breadth_first(called_by(function), lambda each: () if visible(each.span) else called_by(each))
    return [callee for callee in found if visible(callee.span)]


def _spawned(function: Function) -> list[Function]:
    return [site.callee for site in function.sites if isinstance(site, Spawn)]


def _describe(task: Task, function: Function) -> Subroutine:
    definition = task.compiler.function_definition(symbol(function.name))
    return Subroutine(
        [brief(each, 20) for each in elements(definition and definition.parameters)],
        list(dict.fromkeys(choice.label.name for choice in choices_in(function))),
        [callee.name for callee in _callees(task.linked, function)],
        list(dict.fromkeys(callee.name for callee in _spawned(function))),
        list(dict.fromkeys(_action(task, site) for site in function.sites if type(site) is Action)),
    )


def _action(task: Task, site: Site) -> str:
    if isinstance(operand := site.operands[0], Constant):
        return task.action_text(task.action(operand.value))
    return as_written(site.form.cdr.car)
