"""`alisp fmt`."""

from os.path import commonprefix
from pathlib import Path
from typing import Annotated

import typer

from alisp_py.atomic_write import write_whole
from alisp_py.cli.report import Report
from alisp_py.diagnostics import ALispError, Faults, Span, warning


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Programs, or folders of .alisp files.")],
    check: Annotated[bool, typer.Option("--check", help="Change nothing: fail if a file is not formatted.")] = False,
) -> Report:
    """Indent programs in place, as Lisp is indented. Comments and line breaks stay."""
    paths = [path for given in files for path in (sorted(given.rglob("*.alisp")) if given.is_dir() else [given])]
    changed: list[str] = []
    diagnostics = Faults([] if paths else [warning("there is no .alisp file to format")])
    for path in dict.fromkeys(paths):
        with diagnostics:
            if _format(path, check=check):
                changed.append(str(path))
    return Report("\n".join(f"formatted {name}" for name in changed), {"changed": changed}, diagnostics)


def _format(path: Path, *, check: bool) -> bool:
    from alisp_py.syntax.formatter import format_source
    from alisp_py.syntax.reader import read_source

    source = read_source(path)
    formatted = format_source(source)
    if formatted == source.text:
        return False
    if check:
        at = len(commonprefix([source.text, formatted]))  # noqa: RUF071
        hint = f"`alisp fmt {path}` formats it"
        raise ALispError("the file is not formatted, from here on", Span(source, at, at + 1), hints=[hint])
    write_whole(path, formatted)
    return True
