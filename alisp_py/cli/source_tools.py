"""The commands that work on Lisp with no environment: `eval`, `fmt` and `lsp`."""

import re
from os.path import commonprefix
from pathlib import Path
from typing import Annotated

import typer

from alisp_py.atomic_write import write_whole
from alisp_py.cli.report import Report
from alisp_py.diagnostics import ALispError, Faults, Source, Span, import_extra, warning


def eval(
    forms: Annotated[list[str] | None, typer.Argument(metavar="FORM...", help="Lisp, such as '(+ 1 2)'.")] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Evaluate this file's forms first.")
    ] = None,
) -> Report:
    """Evaluate Lisp forms, and print the value of each."""
    from alisp_py.language.interpreter import Interpreter
    from alisp_py.syntax.data import show
    from alisp_py.syntax.paths import find_program
    from alisp_py.syntax.reader import read_source

    for form in forms or ():
        if re.match(r"--[a-z]", form):
            raise typer.BadParameter(f"there is no option {form}")
        if form.endswith(".alisp") and Path(form).is_file():
            raise typer.BadParameter(f"{form} is a file: write --file {form}")
    if not (forms or file):
        raise typer.BadParameter("give a form, or --file")
    sources = [read_source(find_program(file, Path()))] if file else []
    sources += [Source(f"<form {number}>", form) for number, form in enumerate(forms or (), 1)]
    interpreter, results, faults = Interpreter(), list[str](), Faults()
    with faults:  # the values of the earlier arguments are still shown
        for source in sources:
            results += map(show, interpreter.evaluate(source))
    return Report("\n".join(results), {"results": [result.lower() for result in results]}, faults)


def fmt(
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


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> Report:  # some editors pass it
    """Serve an editor by the Language Server Protocol, on standard input and output."""
    import_extra("pygls", "lsp")
    from alisp_py.editor.server import server

    server.start_io()
    return Report()
