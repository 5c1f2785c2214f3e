"""`alisp abstract`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alisp_py.cli.options import loads_program, require_outputs
from alisp_py.cli.report import Report, written

if TYPE_CHECKING:
    from alisp_py import Program


@loads_program
def command(
    program: "Program",
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PROGRAM", help="Where to write it; the program itself will do.")
    ],
) -> Report:
    """Derive safe annotations that make the tables small."""
    require_outputs(program, output, suffixes=(".py",), in_place=True)
    abstraction = program.abstract()
    abstraction.save(output)
    return Report.of(abstraction, *written(program=output), diagnostics=abstraction.diagnostics)
