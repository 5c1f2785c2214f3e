"""The files that a program names: where they are found, and how a copy in another folder must name them."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path

from alisp_py.diagnostics import ALispError, Source, Span, suggest
from alisp_py.syntax.data import Located, Symbol, show
from alisp_py.syntax.edits import Edit, edited, top_level_forms
from alisp_py.syntax.reader import read

NAME_FILES = ("include", "import", "environment")


def bundled_folder() -> Path:
    return Path(str(files("alisp_programs")))


def find_program(name: str | Path, folder: Path) -> Path:
    """A file relative to `folder`, or else a bundled one. The suffix .alisp is optional."""
    bundled = bundled_folder()
    for path in (base / spelling for base in (folder, bundled) for spelling in (name, f"{name}.alisp")):
        if path.is_file() or path.is_fifo():
            return path
    if (folder / name).is_dir():
        raise ALispError(f"{name} is a folder, not a program")
    known = [path.relative_to(bundled).with_suffix("").as_posix() for path in bundled.rglob("*.alisp")]
    nearby = [str(Path(name).with_name(path.name)) for path in (folder / name).parent.glob("*.alisp")]
    raise ALispError(f"there is no program {name}", hints=suggest(str(name), known + nearby))


def folder_of(span: Span) -> Path:
    """Where paths in a source are looked up."""
    return span.source.path.parent if span.source.path else Path()


def relocated(source: Source, target: Path) -> str:
    """The text with the paths that it names made right for a file at `target`."""
    edits: list[Edit] = []
    for form in top_level_forms(form for form, _ in read(source)):
        match form:
            case Located(car=Symbol(name=kind), cdr=Located(car=str(name)) as rest) if kind in NAME_FILES:
                path, colon, factory = name.rpartition(":") if kind == "environment" else (name, "", "")
                is_program = kind == "include"
                if not is_program and not path.lower().endswith(".py"):
                    continue
                file = _find(path, folder_of(form.span), is_program)
                if file == target.resolve() or not _leads_to(path, target, file, is_program):
                    moved = path_from(target, file)
                    edits.append((rest.car_span.start, rest.car_span.end, show(moved + colon + factory)))
    return edited(source.text, edits)


def path_from(target: Path, file: Path) -> str:
    """How a program that is kept at `target` names a file."""
    file, folder, bundled = file.resolve(), target.resolve().parent, bundled_folder().resolve()
    if file == target.resolve():
        raise ALispError(f"cannot write {target}: the program needs that file", hints=["choose another name"])
    if file.is_relative_to(bundled) and file.suffix == ".alisp":
        name = file.relative_to(bundled).with_suffix("").as_posix()
        if _leads_to(name, target, file, is_program=True):
            return name
    return (Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file).as_posix()


def _find(name: str, folder: Path, is_program: bool) -> Path:
    return (find_program(name, folder) if is_program else folder / name).resolve()


def _leads_to(name: str, target: Path, file: Path, is_program: bool) -> bool:
    """Whether the name still leads to the file from `target`, once that exists."""
    folder = target.resolve().parent
    if target.resolve() in ((folder / name).resolve(), (folder / f"{name}.alisp").resolve()):
        return False
    try:
        return _find(name, folder, is_program) == file
    except ALispError:
        return False
