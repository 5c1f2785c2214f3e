"""What a policy records of its program: enough to notice a change of meaning, and nothing of the layout."""

from __future__ import annotations

import json
import textwrap
import zlib
from collections.abc import Set
from itertools import accumulate
from os.path import commonprefix
from typing import NamedTuple

from alisp_py.diagnostics import ALispError
from alisp_py.environments.boundary import Environment
from alisp_py.joint.python_sources import helpers_of, source_text
from alisp_py.joint.schemes import Scheme
from alisp_py.joint.task import Task
from alisp_py.language.compilation.definitions import Definition, prelude
from alisp_py.language.compilation.linker import choices_in
from alisp_py.language.compilation.open_constants import Plain
from alisp_py.syntax.data import lisp_list, show, symbol


class Recorded(NamedTuple):
    text: str
    mentions: list[str]
    helpers: dict[str, str] | None = None  # of a Python function; files of version 1 do not record them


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
        if not scheme.flat:
            task.require_root()
            starts.append(task.definitions.operators[symbol("root")])
        recorded = {
            _key(definition): _recorded(definition, mentioned)
            for definition, mentioned in task.compiler.used_by(starts).items()
        }
        environment = task.environment
        actions = [*map(task.action_text, environment.actions)] if environment.numbers_actions else []
        actions = actions or [name.name for name in task.actions.names]
        state, constants = list(task.states.variables), {} if scheme.flat else task.constants
        spaces = environment.spaces
        if _fits_any_team(task, scheme):
            spaces, state = f"a team of any size, with actions {task.effectors.kinds_text}", state if names else []
        return cls(environment.name, spaces, task.discount, actions, state, recorded, constants)

    def require_fit(self, program: Fingerprint, *, to_learn: bool = False) -> None:
        """Refuses a program that the policy with this fingerprint was not made for."""
        if differences := self.differences(program, to_learn=to_learn):
            raise ALispError("the policy does not fit this program", hints=differences[:8])

    def require_functions(self, functions: Set[str]) -> None:
        """Refuses tables for functions that the program lacks. A local function's name starts with its parent's."""
        known = {"flat", *prelude(), *(key.partition(" ")[2] for key in self.definitions)}
        for function in sorted(functions):
            if known.isdisjoint(accumulate(function.split("/"), "{}/{}".format)):
                raise ALispError(f"the policy has tables for `{function}`, but its program has no such function")

    def differences(self, program: Fingerprint, *, to_learn: bool = False) -> list[str]:
        settings = [
            ("the environment", self.spaces, program.spaces),
            ("the actions", " ".join(self.actions), " ".join(program.actions)),
            ("the state", " ".join(self.state), " ".join(program.state)),
            ("the discount", self.discount, program.discount if to_learn else self.discount),
        ]
        differences = [f"{what}: the policy has {a}, the program {b}" for what, a, b in settings if a != b]
        for key in self.definitions | program.definitions:
            if text := difference(key, self.definitions.get(key), program.definitions.get(key)):
                differences.append(text)
        if not differences and self.constants != program.constants:
            differences.append(f"the constants: the policy has {self.constants}, the program {program.constants}")
        return differences


def checksum_of(environment: Environment) -> str:
    """Of its arguments, and of its code if a file is named. A policy fits any, but experience holds only for one."""
    recipe, spec = environment.recipe, environment.gym.unwrapped.spec
    arguments = {**(spec.kwargs if spec else {}), **recipe.arguments, "render_mode": None}
    code = helpers_of(recipe.factory) if ".py:" in recipe.name.lower() else {}
    text = json.dumps([sorted(arguments.items()), code], skipkeys=True, default=lambda each: type(each).__name__)
    return f"{zlib.crc32(text.encode()):08x}"


def _fits_any_team(task: Task, scheme: Scheme) -> bool:
    """Whether every choice is made by annotated values alone, which say nothing of how many threads there are."""
    return task.threaded and not scheme.flat and not any(map(choices_in, scheme.contextual(task.linked)))


def difference(key: str, ours: Recorded | None, theirs: Recorded | None) -> str | None:
    """How a definition in the policy differs from the program's, if it does."""
    name = key.partition(" ")[2]
    if ours is None or theirs is None:
        return f"`{name}` is used only by the {'program' if ours is None else 'policy'}"
    if ours.text != theirs.text:
        return _text_difference(name, ours.text, theirs.text)
    if ours.helpers is None or ours.helpers == theirs.helpers:
        return None
    changed = sorted({helper for helper, _ in ours.helpers.items() ^ (theirs.helpers or {}).items()})
    return f"`{name}` differs in the Python that it uses: {', '.join(changed)}"


def _text_difference(name: str, in_policy: str, in_program: str) -> str:
    start = max(0, len(commonprefix([in_policy, in_program])) - 25)  # noqa: RUF071
    ours, theirs = (
        ("..." if start else "") + textwrap.shorten(text[start:], 70, placeholder=" ...")
        for text in (in_policy, in_program)
    )
    return f"`{name}` differs: the policy has {ours}, the program {theirs}"


def _key(definition: Definition) -> str:
    return f"{definition.kind} {definition.name}"


def _recorded(definition: Definition, mentioned: list[Definition]) -> Recorded:
    mentions = [_key(each) for each in mentioned]
    if definition.python:
        return Recorded(source_text(definition.python), mentions, helpers_of(definition.python))
    return Recorded(show(lisp_list([definition.parameters, *definition.body])), mentions)
