"""What a program's text must carry along when it is saved elsewhere: its settings, and paths that still lead right."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from alisp_py.diagnostics import ALispError, Source
from alisp_py.exact.derivation.rewriting import Edit, edited
from alisp_py.language.interpreter import find_program, folder_of
from alisp_py.syntax.data import Cons, Located, Symbol, Value, show, symbol
from alisp_py.syntax.reader import read

NAME_FILES = ("include", "import", "environment")


def with_settings(source: Source, settings: Mapping[str, str]) -> str:
    """Each of these forms replaces those of its name, or else stands before the first form."""
    forms = [form for form in _top_level(form for form, _ in read(source)) if isinstance(form, Located)]
    edits: list[Edit] = []
    for name, text in settings.items():
        replacing = [(form.span.start, form.span.end, text) for form in forms if form.car is symbol(name)]
        edits += replacing or [(forms[0].span.start, forms[0].span.start, f"{text}\n")]
    return edited(source.text, edits)


def relocated(source: Source, target: Path) -> str:
    """The text with the paths that it names made right for a file at `target`."""
    edits: list[Edit] = []
    for form in _top_level(form for form, _ in read(source)):
        match form:
            case Located(car=Symbol(name=kind), cdr=Located(car=str(name)) as rest) if kind in NAME_FILES:
                path, colon, factory = name.rpartition(":") if kind == "environment" else (name, "", "")
                is_program = kind == "include"
                if not is_program and not path.lower().endswith(".py"):
                    continue
                file = _find(path, folder_of(form.span), is_program)
                if file == target.resolve():
                    raise ALispError(f"cannot write {target}: the program needs that file")
                if not _leads_to(path, target, file, is_program):
                    moved = _relative(file, target.resolve().parent)
                    edits.append((rest.car_span.start, rest.car_span.end, show(moved + colon + factory)))
    return edited(source.text, edits)


def _find(name: str, folder: Path, is_program: bool) -> Path:
    return (find_program(name, folder) if is_program else folder / name).resolve()


def _relative(file: Path, folder: Path) -> str:
    return (Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file).as_posix()


def _leads_to(name: str, target: Path, file: Path, is_program: bool) -> bool:
    """Whether the name still leads to the file from `target`, once that exists."""
    folder = target.resolve().parent
    if target.resolve() in ((folder / name).resolve(), (folder / f"{name}.alisp").resolve()):
        return False
    try:
        return _find(name, folder, is_program) == file
    except ALispError:
        return False


def _top_level(forms: Iterable[Value]) -> Iterator[Value]:
    for form in forms:
        if isinstance(form, Cons) and form.car is symbol("progn"):
            yield from _top_level(form.cdr or ())
        else:
            yield form
