"""The forms that give a new file all that a loaded program has: its definitions, environment and discount."""

from __future__ import annotations

import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path

from alisp_py.diagnostics import ALispError
from alisp_py.joint.task import Task
from alisp_py.syntax.data import Cons, Symbol, show
from alisp_py.syntax.paths import bundled_folder, folder_of
from alisp_py.syntax.reader import read


def preamble(task: Task, destination: Path | None) -> str:
    """Files under the folder of the `destination` are named relative to it, and others by their whole path."""
    source = task.source
    if destination and destination.resolve() in _files_of(task):
        raise ALispError(f"cannot write {destination}: the new program includes it", hints=["choose another name"])
    is_file = source.path is not None and source.path.is_file()
    forms = [f"(include {_name(source.path, destination)})"] if source.path and is_file else [*_copy(task, destination)]
    settings = ({} if is_file else {"environment": _environment(task, destination)}) | overridden(task, destination)
    unwritable = ";; The environment cannot be written here: give it, and its arguments, when loading this."
    return "\n".join([*forms, *(text or unwritable for text in settings.values())])


def overridden(task: Task, destination: Path | None) -> dict[str, str | None]:
    """The top-level forms that say what was given from outside, by their names. None if no form can say it."""
    forms: dict[str, str | None] = {}
    if task.overrides.env is not None or task.overrides.env_args:
        forms["environment"] = _environment(task, destination)
    if task.overrides.gamma is not None:
        forms["discount"] = f"(discount {show(float(task.discount))})"
    return forms


def _files_of(task: Task) -> set[Path]:
    found = task.definitions
    spans = [each.span for each in (*found.operators.values(), *found.variables.values(), found.environment) if each]
    return {source.path.resolve() for source in (task.source, *(span.source for span in spans)) if source.path}


def _copy(task: Task, destination: Path | None) -> Iterator[str]:
    """The forms of a program that is in no file, but for its environment."""
    for form, span in read(task.source):
        match form:
            case Cons(car=Symbol(name="environment")):
                pass
            case Cons(car=Symbol(name="include" | "import" as head), cdr=Cons(car=str(name))):
                files = [path for end in ("", ".alisp") if (path := folder_of(span) / f"{name}{end}").is_file()]
                yield f"({head} {_name(files[0], destination)})" if files else span.text
            case _:
                yield span.text


def _name(file: Path, destination: Path | None, ending: str = "") -> str:
    file, folder = file.resolve(), destination and destination.resolve().parent
    if file.is_relative_to(bundled := bundled_folder().resolve()):
        name = file.relative_to(bundled)
        is_hidden = folder and folder != bundled and (folder / name).exists()
        if not is_hidden and not (destination and destination.name == name.as_posix()):
            return show(name.with_suffix("").as_posix())
    return show((file.relative_to(folder) if folder and file.is_relative_to(folder) else file).as_posix() + ending)


def _environment(task: Task, destination: Path | None) -> str | None:
    name, arguments, folder = task.overrides.env, dict(task.overrides.env_args or {}), Path()
    if name is None and (form := task.definitions.environment):
        name, arguments, folder = form.name, form.arguments | arguments, folder_of(form.span)
    literals = {key: _literal(value) for key, value in arguments.items()}
    if (
        not isinstance(name, str)
        or None in literals.values()
        or not all(re.fullmatch(r"[a-z0-9_]+", k) for k in literals)
    ):
        return None
    file, _, factory = name.rpartition(":")
    text = _name(folder / file, destination, f":{factory}") if file.lower().endswith(".py") else show(name)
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
