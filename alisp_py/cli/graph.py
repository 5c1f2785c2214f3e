"""`alisp graph`."""

from pathlib import Path
from typing import Annotated

import typer

import alisp_py
from alisp_py.atomic_write import write_whole
from alisp_py.cli.options import loads_program
from alisp_py.cli.outputs import Force, Outputs
from alisp_py.cli.report import Report, written

DOT_SUFFIXES = (".dot", ".gv")
SUFFIXES = (".png", ".svg", ".pdf", *DOT_SUFFIXES)


@loads_program
def command(
    program: "alisp_py.Program",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Draw it: .png, .svg, .pdf, or .dot for Graphviz."),
    ] = None,
    force: Force = False,
) -> Report:
    """Show which subroutine calls which, down to the actions."""
    if output and output.suffix.lower() not in SUFFIXES:
        raise typer.BadParameter(f"the file's name must end in {', '.join(SUFFIXES)}", param_hint="--output")
    outputs = Outputs("graph", program, force)
    outputs.require(output)
    hierarchy = program.hierarchy()
    if output and output.suffix.lower() in DOT_SUFFIXES:
        write_whole(output, hierarchy.to_dot())
    elif output:
        from alisp_py.experiments.hierarchy_picture import save_picture

        save_picture(hierarchy, output)
    outputs.sign(output)
    return Report.of(hierarchy, *written(picture=output))
