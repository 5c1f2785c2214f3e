"""`alisp eval`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from alisp_py.cli.report import Report
from alisp_py.diagnostics import Faults, Source

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # -5 is a form


def command(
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
