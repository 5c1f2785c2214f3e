"""The forms that give a new file all that a loaded program has: its definitions, environment and discount."""

from __future__ import annotations

import re
from numbers import Real
from pathlib import Path

from alisp_py.diagnostics import ALispError, Source
from alisp_py.joint.task import Task
from alisp_py.syntax.data import Cons, Value, show, symbol
from alisp_py.syntax.paths import path_from, relocated
from alisp_py.syntax.reader import read

UNSAVED = Path("<string>")  # a program that is in no file has its paths from the working directory


def preamble(task: Task, destination: Path | None) -> str:
    source, target = task.source, destination or UNSAVED
    included = {*task.sources, (source.path or UNSAVED).resolve()} - {UNSAVED.resolve()}
    if target.resolve() in included:
        raise ALispError(f"cannot write {target}: the new program includes it", hints=["choose another name"])
    settings = overridden(task, target)
    if source.path and source.path.is_file():
        forms = [f"(include {show(path_from(target, source.path))})"]
    else:
        moved = Source(source.name, relocated(source, target))
        forms = [span.text for form, span in read(moved) if not _is_environment(form)]
        settings = {"environment": _environment(task, target)} | settings
    unwritable = ";; The environment cannot be written here: give it, and its arguments, when loading this."
    return "\n".join([*forms, *(text or unwritable for text in settings.values())])


def overridden(task: Task, destination: Path | None = None) -> dict[str, str | None]:
    """The top-level forms that say what was given from outside, by their names. None if no form can say it."""
    forms: dict[str, str | None] = {}
    if task.overrides.env is not None or task.overrides.env_args:
        forms["environment"] = _environment(task, destination or task.source.path or UNSAVED)
    if task.overrides.gamma is not None:
        forms["discount"] = f"(discount {show(float(task.discount))})"
    return forms


def _is_environment(form: Value) -> bool:
    return isinstance(form, Cons) and form.car is symbol("environment")


def _environment(task: Task, destination: Path) -> str | None:
    name, arguments, folder, _ = task.environment_request
    literals = {key: _literal(value) for key, value in arguments.items()}
    can_be_written = None not in literals.values() and all(re.fullmatch(r"[a-z0-9_]+", key) for key in literals)
    if not (isinstance(name, str) and can_be_written):
        return None
    file, _, factory = name.rpartition(":")
    text = show(f"{path_from(destination, folder / file)}:{factory}" if file.lower().endswith(".py") else name)
    pairs = [f":{key.replace('_', '-')} {literal}" for key, literal in literals.items()]
    return f"(environment {' '.join([text, *pairs])})"


def _literal(value: object) -> str | None:
    """An environment's argument as the `environment` form has it, if it can."""
    if value is None or isinstance(value, bool):
        return {None: "none", True: "t", False: "nil"}[value]
    if isinstance(value, list | tuple) and value:
        items = [_literal(item) for item in value]
        return None if None in items else f"({' '.join(map(str, items))})"
    if isinstance(value, Real):
        return show(float(value) if isinstance(value, float) else value)
    return show(value) if isinstance(value, str) else None
