"""What a policy records of its program: enough to notice a change of meaning, and nothing of the layout."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable
from itertools import takewhile
from typing import Any, NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.compilation.definitions import Definition
from alisp_py.language.compilation.open_constants import Plain
from alisp_py.syntax.data import lisp_list, show, symbol


class Recorded(NamedTuple):
    text: str
    mentions: list[str]


class Fingerprint(NamedTuple):
    environment: str
    spaces: str
    discount: float
    actions: list[str]
    state: list[str]
    definitions: dict[str, Recorded]  # by "kind name"
    constants: dict[str, Plain]  # the value of each `tune`, by its label

    @classmethod
    def of(cls, task: Task, scheme: Scheme) -> Fingerprint:
        names = [symbol(name) for name in task.states.variables if task.states.declared]
        starts = [task.definitions.features[name] for name in names]
        starts += [] if scheme.flat else [task.definitions.operators[symbol("root")]]
        recorded = {
            _key(definition): Recorded(_text(definition), [_key(each) for each in mentioned])
            for definition, mentioned in task.compiler.used_by(starts).items()
        }
        environment = task.environment
        actions = [*map(task.action_text, environment.actions)] if environment.numbers_actions else []
        actions = actions or [name.name for name in task.actions.names]
        state, constants = list(task.states.variables), {} if scheme.flat else task.constants
        return cls(environment.name, environment.spaces, task.discount, actions, state, recorded, constants)

    def require_fit(self, program: Fingerprint, *, to_learn: bool = False) -> None:
        """Refuses a program that the policy with this fingerprint was not made for."""
        if differences := self.differences(program, to_learn=to_learn):
            raise ALispError("the policy does not fit this program", hints=differences[:8])

    def differences(self, program: Fingerprint, *, to_learn: bool = False) -> list[str]:
        differences = [
            f"{what}: the policy has {ours}, the program {theirs}"
            for what, ours, theirs in (
                ("the environment", self.spaces, program.spaces),
                ("the actions", " ".join(self.actions), " ".join(program.actions)),
                ("the state", " ".join(self.state), " ".join(program.state)),
                ("the discount", self.discount, program.discount if to_learn else self.discount),
            )
            if ours != theirs
        ]
        for key in dict.fromkeys([*self.definitions, *program.definitions]):
            ours, theirs = self.definitions.get(key), program.definitions.get(key)
            if ours is None or theirs is None or ours.text != theirs.text:
                differences.append(difference(key, ours and ours.text, theirs and theirs.text))
        if not differences and self.constants != program.constants:
            differences.append(f"the constants: the policy has {self.constants}, the program {program.constants}")
        return differences


def difference(key: str, in_policy: str | None, in_program: str | None) -> str:
    name = key.partition(" ")[2]
    if in_policy is None or in_program is None:
        return f"`{name}` is used only by the {'program' if in_policy is None else 'policy'}"
    common = len(list(takewhile(bool, map(str.__eq__, in_policy, in_program))))
    start = max(0, common - 25)
    ours, theirs = (
        "..." * bool(start) + textwrap.shorten(text[start:], 70, placeholder=" ...") for text in (in_policy, in_program)
    )
    return f"`{name}` differs: the policy has {ours}, the program {theirs}"


def _key(definition: Definition) -> str:
    return f"{definition.kind} {definition.name}"


def _text(definition: Definition) -> str:
    if definition.python:
        return _python_text(definition.python)
    return show(lisp_list([definition.parameters, *definition.body]))


def _python_text(function: Callable[..., Any]) -> str:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):  # typed at a prompt, or written in C
        return ""
    if not isinstance(tree, ast.FunctionDef):
        return ""
    return "; ".join(map(ast.unparse, [tree.args, *tree.body[ast.get_docstring(tree) is not None :]]))
